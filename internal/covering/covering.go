// Package covering builds covering arrays: few rows that between them have every allowed combination of values
// in each of some sets of columns.
//
// Every row that it returns obeys the rules, and every combination that some such row could have is in one.
// Columns that have nothing to do with each other are solved apart and joined. For each group, a greedy table and those
// that algebra gives are shrunk by local search, and the smallest wins. Constructions know nothing of rules,
// seeds or uneven sizes: their rows are mended and topped up, so a poor fit costs rows and never coverage.
package covering

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/constraint"
)

// A Problem says what a table must have. Values are numbers from zero.
type Problem struct {
	Sizes   []int   // how many values each column has
	Sets    [][]int // each in rising order
	Rules   []constraint.Rule
	Seeds   [][]int // the first rows, which must be able to obey the rules; free cells are negative
	Weights [][]int // of each column's values, for cells that coverage leaves free; nil if they are all alike
}

// An Array is a solution.
type Array struct {
	Rows  [][]int
	Bound int // no solution has fewer rows
}

// ErrNoRow says that the rules allow no row at all, or none with the values of a seed.
var ErrNoRow = errors.New("no row meets the constraints")

// Solve returns a small array. With an effort that is not timed, it depends only on the problem and the seed.
func Solve(p Problem, seed uint64, effort *Effort) (Array, error) {
	if err := p.CheckSize(); err != nil {
		return Array{}, err
	}
	// A timed search begins with the usual one, so that asking for more time does not give more rows.
	began, random, usual := time.Now(), rand.New(rand.NewPCG(seed, 0)), effort.Part(1)
	usual.open = false
	array, err := solve(p, random, usual)
	if err != nil || len(array.Rows) == array.Bound || !effort.open || time.Until(effort.deadline) < time.Since(began) {
		return array, err
	}
	longer, err := solve(p, random, effort)
	if len(longer.Rows) < len(array.Rows) {
		array = longer
	}
	return array, err
}

func solve(p Problem, random *rand.Rand, effort *Effort) (Array, error) {
	p.Sets = essential(withoutConstants(p.Sets, p.Sizes), len(p.Sizes))
	groups, left := split(p), p.Combinations()
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b.combinations, a.combinations) })
	var whole Array
	height := 1
	for i := range groups {
		g := &groups[i]
		s, err := newSpace(g.Problem, random)
		if err != nil {
			return whole, err
		}
		whole.Bound = max(whole.Bound, s.bound)
		if g.rows, err = s.smallest(max(s.bound, height), effort.Part(g.combinations/max(left, 1))); err != nil {
			return whole, err
		}
		height, left = max(height, len(g.rows)), left-g.combinations
	}
	if whole.Rows = join(groups, height, len(p.Sizes)); p.Weights != nil {
		s, err := newSpace(p, random)
		if err != nil {
			return whole, err
		}
		whole.Rows = newTable(s, whole.Rows).favour(p.Weights)
	}
	return whole, effort.ctx.Err()
}

// smallest returns the best of several starts, each shrunk, and stops at one that is small enough.
func (s *space) smallest(enough int, effort *Effort) ([][]int, error) {
	best := s.cover(effort, nil)
	effort = effort.fitted(len(s.possible), len(best)*len(s.sets))
	consider := func(start [][]int, share float64) {
		if start == nil || len(best) <= enough || effort.ctx.Err() != nil {
			return
		}
		// Rows from algebra have many cells to spare when columns are uneven, so a somewhat larger start may yet win.
		if rows := s.cover(effort, start); rows != nil && len(rows) < len(best)+len(best)/4 {
			if rows = s.shrink(rows, enough, effort.Part(share)); len(rows) < len(best) {
				best = rows
			}
		}
	}
	if len(best) > enough {
		consider(s.direct(len(best)), 0.15)
	}
	best = s.shrink(best, enough, effort.Part(0.12))
	if len(best) > enough && !effort.isLate() {
		consider(s.coloured(effort.Part(0.3)), 0.1)
		for _, start := range s.stacked(len(best), effort.Part(0.15)) {
			consider(start, 0.1)
		}
	}
	if len(best) > enough {
		consider(s.symmetric(len(best), enough, effort.Part(0.65)), 0.3)
	}
	best = s.shrink(best, enough, effort)
	return best, cmp.Or(effort.ctx.Err(), s.solver.Err)
}

// Missing calls found with each allowed combination that no row has, and returns how many are allowed.
// The rows must be able to obey the rules, and have -1 for no value. The values are good only during the call.
func Missing(p Problem, rows [][]int, found func(columns, values []int)) (allowed int, err error) {
	if err := p.CheckSize(); err != nil {
		return 0, err
	}
	p.Sets = essential(p.Sets, len(p.Sizes))
	s, err := newSpace(p, nil)
	if err != nil {
		return 0, err
	}
	open := slices.Clone(s.possible)
	for _, row := range rows {
		whole := !slices.Contains(row, -1)
		for i, columns := range p.Sets {
			if whole || !slices.ContainsFunc(columns, func(c int) bool { return row[c] < 0 }) {
				open[s.sets[i].index(row)] = false
			}
		}
	}
	var values []int
	for i := range s.sets {
		set := &s.sets[i]
		allowed += set.allowed
		for id := set.first; id < set.first+set.size; id++ {
			if open[id] {
				values = set.values(id, values[:0])
				found(p.Sets[i], values)
			}
		}
	}
	return allowed, nil
}
