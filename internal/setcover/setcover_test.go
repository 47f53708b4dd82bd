package setcover

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func randomProblem(r *rand.Rand, sets, elements int) *Problem {
	p, density, kind := &Problem{Elements: elements}, 0.1+0.3*r.Float64(), r.IntN(4)
	for range sets {
		var set []uint32
		for e := range elements {
			if r.Float64() < density {
				set = append(set, uint32(e))
			}
		}
		p.Sets, p.Costs = append(p.Sets, set), append(p.Costs, []float64{1, float64(r.IntN(9)), r.Float64(), 1e-13 * r.Float64()}[kind])
	}
	return p
}

// choices yields every subset of a problem's sets.
func choices(p *Problem) func(func([]int) bool) {
	return func(yield func([]int) bool) {
		for mask := 0; mask < 1<<len(p.Sets) && yield(slices.DeleteFunc(p.All(), func(j int) bool { return mask>>j&1 == 0 })); {
			mask++
		}
	}
}

func TestAgainstEveryChoice(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for n := range 150 {
		p := randomProblem(r, 4+r.IntN(8), 3+r.IntN(24))
		all, budget := p.Covered(p.All()), p.Cost(p.All())/4
		least, most := math.Inf(1), 0
		for chosen := range choices(p) {
			if p.Covered(chosen) == all {
				least = min(least, p.Cost(chosen))
			}
			if p.Cost(chosen) <= budget {
				most = max(most, p.Covered(chosen))
			}
		}
		s := Solve(t.Context(), p, time.Minute)
		if p.Covered(s.Chosen) != all || math.Abs(s.Cost-least) > 1e-9*least || s.Bound != s.Cost {
			t.Errorf("problem %d: got %+v, and the least cost is %v", n, s, least)
		}
		if got := Within(t.Context(), p, budget, s.Chosen, time.Minute); p.Cost(got) > budget*(1+1e-9) || p.Covered(got) < most-1 {
			t.Errorf("problem %d: %v costs %v of %v and has %d elements, where %d is possible", n, got, p.Cost(got), budget, p.Covered(got), most)
		}
		for _, h := range Heuristics[:len(Heuristics)-1] {
			if chosen := h.Choose(p); p.Covered(chosen) != all {
				t.Errorf("problem %d: %s gives %v, which is no cover", n, h.Name, chosen)
			}
		}
		second := randomProblem(r, len(p.Sets), 4)
		front := Front(p, second, s.Chosen)
		for i, a := range front {
			if a.First != p.Covered(a.Chosen) || a.Second != second.Covered(a.Chosen) || slices.ContainsFunc(front[:i], func(b Point) bool { return b.First >= a.First && b.Second >= a.Second }) {
				t.Errorf("problem %d: %+v is miscounted or beaten", n, a)
			}
		}
	}
}

// These are too large for the reductions to finish, and have a planted cover that greed passes over.
func TestFindsAPlantedCover(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for n := range 5 {
		p := &Problem{Elements: 120}
		for part := range slices.Chunk(r.Perm(p.Elements), 8) {
			p.Sets = append(p.Sets, nil)
			for _, e := range part {
				p.Sets[len(p.Sets)-1] = append(p.Sets[len(p.Sets)-1], uint32(e))
			}
		}
		for range 200 {
			p.Sets = append([][]uint32{nil}, p.Sets...)
			for _, e := range r.Perm(p.Elements)[:8] {
				p.Sets[0] = append(p.Sets[0], uint32(e))
			}
		}
		for _, set := range p.Sets {
			slices.Sort(set)
			p.Costs = append(p.Costs, 1)
		}
		if s := Solve(t.Context(), p, time.Minute); s.Cost != 15 || s.Bound != 15 || p.Covered(s.Chosen) != p.Elements || len(Greedy(p)) == 15 {
			t.Errorf("problem %d: got cost %v and bound %v, and greedy %d", n, s.Cost, s.Bound, len(Greedy(p)))
		}
	}
}

// There are more kinds of set than any is compared with, and each kind comes thrice.
func TestSpreadTakesOneOfEachKindFirst(t *testing.T) {
	const kinds = 3 * maxCompared / 2
	p := &Problem{Elements: kinds}
	for j := range uint32(3 * kinds) {
		p.Sets = append(p.Sets, []uint32{j % kinds})
	}
	order, nearest := Spread(p, kinds)
	if got := p.Covered(order); len(order) != kinds || got < kinds-2 { // a kind can straddle two groups of neighbours
		t.Errorf("the first %d sets are of %d kinds, want %d", len(order), got, kinds)
	}
	for j, centre := range nearest {
		if !slices.Contains(order, centre) {
			t.Fatalf("the nearest to %d is %d, which was not taken", j, centre)
		}
	}
}
