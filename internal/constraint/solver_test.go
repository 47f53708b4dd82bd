package constraint

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const columns, size = 5, 3

// randomRule returns a rule, and the same as a function.
func randomRule(random *rand.Rand, depth int) (Rule, func([]int) bool) {
	if depth == 0 {
		c, mask := random.IntN(columns), random.IntN(1<<size)
		return Where(c, size, func(v int) bool { return mask>>v&1 == 1 }), func(row []int) bool { return mask>>row[c]&1 == 1 }
	}
	a, f := randomRule(random, depth-1)
	b, g := randomRule(random, random.IntN(depth))
	switch random.IntN(4) {
	case 0:
		return Not(a), func(row []int) bool { return !f(row) }
	case 1:
		return All(a, b), func(row []int) bool { return f(row) && g(row) }
	}
	return Any(a, b), func(row []int) bool { return f(row) || g(row) }
}

func TestSolverAgreesWithEveryRow(t *testing.T) {
	sizes, conflicts := slices.Repeat([]int{size}, columns), 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		rules, tests := make([]Rule, 6), make([]func([]int) bool, 6)
		for i := range rules {
			rules[i], tests[i] = randomRule(random, 3)
		}
		partial := []int{random.IntN(size+1) - 1, -1, -1, -1, -1}
		obeys := func(row, which []int) bool {
			return (partial[0] < 0 || row[0] == partial[0]) && !slices.ContainsFunc(which, func(i int) bool { return !tests[i](row) })
		}
		solvable := func(which ...int) bool {
			for n := range size * size * size * size * size {
				if obeys([]int{n % 3, n / 3 % 3, n / 9 % 3, n / 27 % 3, n / 81}, which) {
					return true
				}
			}
			return false
		}
		all := []int{0, 1, 2, 3, 4, 5}
		if row := NewSolver(sizes, rules).Complete(partial); row != nil {
			if !obeys(row, all) {
				t.Fatalf("seed %d: %v breaks a rule", seed, row)
			}
			continue
		}
		guilty, err := Conflict(sizes, rules, partial)
		if conflicts++; err != nil || solvable(guilty...) {
			t.Fatalf("seed %d: rules %v do not conflict: %v", seed, guilty, err)
		}
		for i := range guilty {
			if !solvable(slices.Delete(slices.Clone(guilty), i, i+1)...) {
				t.Fatalf("seed %d: rule %d of %v can be spared", seed, guilty[i], guilty)
			}
		}
	}
	if conflicts < 200 || conflicts > 1800 {
		t.Errorf("%d conflicts leave one outcome hardly tested", conflicts)
	}
}
