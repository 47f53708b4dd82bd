package relax

import (
	"math"
	"math/rand/v2"
	"testing"
)

// Each system is made around a hidden solution, in bands too narrow for chance.
func TestSolvesCoupledPredicates(t *testing.T) {
	random, solved := rand.New(rand.NewPCG(1, 2)), 0
	const systems = 200
	for n := range systems {
		whole := n%2 == 0
		number := func(limit int) float64 { return float64(random.IntN(2*limit) - limit) }
		hidden, k := []float64{number(500), number(500), number(500)}, []float64{number(9), number(9), number(9), number(9)}
		forms := func(x []float64) (a, b, c float64) {
			return x[0] + k[0]*x[1] + k[1]*x[2], k[2]*x[0] + x[1] + k[3]*x[2], x[0]*x[1] + x[2]*x[2]
		}
		a0, b0, c0 := forms(hidden)
		p := Path{Start: []float64{1, 2, 3}, Integer: []bool{whole, whole, whole}, Wanted: []Signs{Positive, Negative, Positive, Negative, Positive, Negative}}
		p.Residuals = func(x []float64) []float64 {
			a, b, c := forms(x)
			return []float64{a - a0 + 2, a - a0 - 2, b - b0 + 2, b - b0 - 2, c - c0 + 50, c - c0 - 50}
		}
		switch x, outcome := Solve(p, random); {
		case outcome == Contradictory:
			t.Errorf("system %d has the solution %v, and is called contradictory", n, hidden)
		case outcome == Solved && (p.violation(p.Residuals(x)) != 0 || whole && x[0] != math.Round(x[0])):
			t.Errorf("%v does not solve system %d", x, n)
		case outcome == Solved:
			solved++
		}
	}
	if solved < systems*8/10 {
		t.Errorf("solved %d of %d", solved, systems)
	}
}

func TestOnlyLinearPredicatesContradict(t *testing.T) {
	for want, second := range map[Outcome]func(float64) float64{
		Contradictory: func(x float64) float64 { return 2*x - 6 },
		Solved:        func(x float64) float64 { return x - 3 - x*x*x/1e4 },
		NotFound:      func(x float64) float64 { return x * x },
	} {
		p := Path{[]float64{1}, []bool{true}, []Signs{Positive, Negative}, func(x []float64) []float64 { return []float64{x[0] - 5, second(x[0])} }}
		if _, got := Solve(p, rand.New(rand.NewPCG(1, 2))); got != want {
			t.Errorf("got outcome %d, want %d", got, want)
		}
	}
}
