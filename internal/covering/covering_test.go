package covering

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/constraint"
)

func uniform(t, v, k int) Problem {
	sets, _ := Subsets(Upto(k), t)
	return Problem{Sizes: slices.Repeat([]int{v}, k), Sets: sets}
}

func little(t *testing.T, work int) *Effort { return &Effort{ctx: t.Context(), left: work} }

// seen returns the combinations that rows have, by a way that shares nothing with the solver's.
func seen(sets, rows [][]int) map[string]bool {
	found := map[string]bool{}
	for _, set := range sets {
		for _, row := range rows {
			var key []byte
			for _, c := range set {
				key = append(key, byte(c), byte(row[c]))
			}
			found[string(key)] = true
		}
	}
	return found
}

func TestConstructionsNeedNoToppingUp(t *testing.T) {
	check := func(name string, p Problem, rows [][]int, most int) {
		if got := len(seen(p.Sets, rows)); got != int(p.Combinations()) || len(rows) > most {
			t.Errorf("%s: %d rows with %d of %v combinations; want all in at most %d", name, len(rows), got, p.Combinations(), most)
		}
	}
	// The sizes are those that the theorems promise.
	for _, c := range [][4]int{{2, 2, 35, 8}, {2, 2, 36, 9}, {2, 7, 8, 49}, {2, 8, 9, 64}, {2, 9, 10, 81}, {2, 16, 17, 256}, {2, 27, 5, 729}, {3, 4, 6, 64}, {3, 5, 6, 125}, {3, 6, 4, 216}, {4, 5, 6, 625}} {
		p := uniform(c[0], c[1], c[2])
		check(fmt.Sprint("direct ", c), p, number(p).direct(c[3]), c[3])
	}
	p := uniform(3, 4, 12)
	s := number(p)
	s.random = rand.New(rand.NewPCG(1, 1))
	check("stacked", p, s.stacked(200, little(t, 3_000_000))[0], 2*64)

	p = uniform(2, 6, 9)
	s = number(p)
	s.random = rand.New(rand.NewPCG(1, 1))
	check("symmetric", p, s.symmetric(60, 46, little(t, 30_000_000)), 9*5+1)
}

func TestRandomProblemsAgainstEveryRow(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		p, forbidden := Problem{Sizes: make([]int, 3+random.IntN(4))}, [][4]int(nil)
		all := [][]int{nil}
		for c := range p.Sizes {
			p.Sizes[c] = 1 + random.IntN(4)
			var longer [][]int
			for _, row := range all {
				for v := range p.Sizes[c] {
					longer = append(longer, append(slices.Clip(row), v))
				}
			}
			all, p.Weights = longer, append(p.Weights, Upto(p.Sizes[c] + 1)[1:])
		}
		if p.Sets, _ = Subsets(Upto(len(p.Sizes)), 1+random.IntN(4)); seed%3 == 0 {
			p.Sets = slices.DeleteFunc(p.Sets, func([]int) bool { return random.IntN(3) > 0 })
		}
		for range random.IntN(8) {
			a, b := random.IntN(len(p.Sizes)), random.IntN(len(p.Sizes))
			f := [4]int{a, random.IntN(p.Sizes[a]), b, random.IntN(p.Sizes[b])}
			forbidden, p.Rules = append(forbidden, f), append(p.Rules, constraint.Not(constraint.All(constraint.Is(a, p.Sizes[a], f[1]), constraint.Is(b, p.Sizes[b], f[3]))))
		}
		breaks := func(row []int) bool {
			return slices.ContainsFunc(forbidden, func(f [4]int) bool { return row[f[0]] == f[1] && row[f[2]] == f[3] })
		}
		if all = slices.DeleteFunc(all, breaks); len(all) > 0 && seed%2 == 0 {
			p.Seeds = [][]int{slices.Clone(all[random.IntN(len(all))]), all[0]}
			p.Seeds[0][0] = -1
		}
		array, err := Solve(p, seed, little(t, 100_000))
		if len(all) == 0 && errors.Is(err, ErrNoRow) {
			continue
		} else if err != nil || slices.ContainsFunc(array.Rows, breaks) || !reflect.DeepEqual(seen(p.Sets, array.Rows), seen(p.Sets, all)) || len(array.Rows) < array.Bound {
			t.Fatalf("seed %d: %v, %v for %+v", seed, array, err, p)
		}
		for r, partial := range p.Seeds {
			if !slices.Equal(partial[1:], array.Rows[r][1:]) {
				t.Fatalf("seed %d: row %d is %v, and its seed %v", seed, r, array.Rows[r], partial)
			}
		}
		if again, _ := Solve(p, seed, little(t, 100_000)); !reflect.DeepEqual(array, again) {
			t.Fatalf("seed %d gave %v and then %v", seed, array, again)
		}
	}
}

func TestRelationsShareRows(t *testing.T) {
	// A ring of even length takes two colours, and the triple is apart from it and contains the last pair.
	p := Problem{Sizes: slices.Repeat([]int{6}, 43), Sets: [][]int{{0, 39}, {40, 41, 42}, {40, 41}}}
	copy(p.Sizes[40:], []int{3, 3, 4})
	for c := range 39 {
		p.Sets = append(p.Sets, []int{c, c + 1})
	}
	array, err := Solve(p, 1, little(t, 1))
	if err != nil || len(array.Rows) != 36 || array.Bound != 36 || len(seen(p.Sets, array.Rows)) != int(p.Combinations()) {
		t.Errorf("%d rows, bound %d, %v; want 36 with every combination", len(array.Rows), array.Bound, err)
	}
}

func TestTimeIsKeptTo(t *testing.T) {
	p, began := uniform(2, 6, 12), time.Now()
	array, err := Solve(p, 1, NewEffort(t.Context(), 50*time.Millisecond))
	if took := time.Since(began); err != nil || took > 5*time.Second || len(seen(p.Sets, array.Rows)) != int(p.Combinations()) {
		t.Errorf("%d rows in %v, %v", len(array.Rows), took, err)
	}
}

func TestCancellingEndsALongSearch(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Solve(uniform(2, 6, 12), 1, NewEffort(ctx, time.Hour)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
