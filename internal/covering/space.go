package covering

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/winnow/winnow/internal/constraint"
)

// A space numbers the combinations of a problem whose longest sets come first, and knows which the rules allow.
type space struct {
	Problem
	sets     []set
	links    [][]link // each column's sets
	possible []bool   // by combination
	bound    int
	solver   *constraint.Solver
	random   *rand.Rand
}

// A set's combinations have consecutive numbers, with a digit for each column.
type set struct {
	digits               []digit
	first, size, allowed int
}

type digit struct{ column, stride int32 }

type link struct{ set, stride int32 }

// index returns the number of the combination that a row has.
func (s *set) index(row []int) int {
	id := s.first
	for _, d := range s.digits {
		id += row[d.column] * int(d.stride)
	}
	return id
}

// values appends those of a combination.
func (s *set) values(id int, values []int) []int {
	rest := uint32(id - s.first)
	for _, d := range s.digits {
		values, rest = append(values, int(rest/uint32(d.stride))), rest%uint32(d.stride)
	}
	return values
}

// number returns a space in which every combination counts as possible.
func number(p Problem) *space {
	s := &space{Problem: p, sets: make([]set, len(p.Sets)), links: make([][]link, len(p.Sizes))}
	total, length := 0, 0
	for _, columns := range p.Sets {
		length += len(columns)
	}
	digits := make([]digit, length)
	for i, columns := range p.Sets {
		size := 1
		for j, c := range slices.Backward(columns) {
			digits[j], s.links[c] = digit{int32(c), int32(size)}, append(s.links[c], link{int32(i), int32(size)})
			size *= p.Sizes[c]
		}
		s.sets[i], digits, total = set{digits[:len(columns)], total, size, size}, digits[len(columns):], total+size
	}
	s.possible = slices.Repeat([]bool{true}, total)
	return s
}

func newSpace(p Problem, random *rand.Rand) (*space, error) {
	s := number(p)
	s.solver, s.random, s.bound = constraint.NewSolver(p.Sizes, p.Rules), random, max(len(p.Seeds), 1)
	witness := s.solver.Complete(nil)
	if witness == nil || slices.ContainsFunc(p.Seeds, func(seed []int) bool { return s.solver.Complete(seed) == nil }) {
		return nil, cmp.Or(s.solver.Err, ErrNoRow)
	}
	if len(p.Rules) > 0 {
		s.exclude(witness)
	} else if s.strength() == 2 && s.isComplete() {
		s.bound = max(s.bound, binaryRows(len(p.Sizes)))
	}
	for i := range s.sets {
		s.bound = max(s.bound, s.sets[i].allowed)
	}
	return s, s.solver.Err
}

func (s *space) strength() int {
	if len(s.Sets) == 0 {
		return 0
	}
	return len(s.Sets[0])
}

// isComplete reports whether the sets are all those of one length.
func (s *space) isComplete() bool {
	return len(s.Sets) > 0 && len(s.Sets[len(s.Sets)-1]) == s.strength() && float64(len(s.Sets)) >= binomial(len(s.Sizes), s.strength())
}

// exclude finds the combinations that no row can have. Only a set's columns under rules matter, so sets share answers.
func (s *space) exclude(witness []int) {
	known := map[string][]bool{}
	var values []int
	for i, columns := range s.Sets {
		ruled := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return !s.solver.Binds(c) })
		key := fmt.Sprint(ruled)
		allowed := known[key]
		if allowed == nil {
			if allowed = s.allowedIn(ruled, witness); len(ruled) < len(columns) {
				known[key] = allowed
			}
		}
		if !slices.Contains(allowed, false) {
			continue
		}
		set := &s.sets[i]
		for id := set.first; id < set.first+set.size; id++ {
			at := 0
			values = set.values(id, values[:0])
			for j, c := range columns {
				if s.solver.Binds(c) {
					at = at*s.Sizes[c] + values[j]
				}
			}
			if !allowed[at] {
				s.possible[id], set.allowed = false, set.allowed-1
			}
		}
	}
}

// allowedIn says of each combination of some columns whether a row can have it. The witness obeys the rules, before and after.
func (s *space) allowedIn(columns, witness []int) []bool {
	allowed, pinned, was := make([]bool, int(product(s.Sizes, columns))), make([]bool, len(witness)), make([]int, len(columns))
	for at := range allowed {
		rest := at
		for j, c := range slices.Backward(columns) {
			was[j], witness[c], pinned[c], rest = witness[c], rest%s.Sizes[c], true, rest/s.Sizes[c]
		}
		if allowed[at] = s.solver.Mend(witness, pinned, columns); !allowed[at] {
			for j, c := range columns {
				witness[c] = was[j]
			}
		}
	}
	return allowed
}

// pin marks the cells of a row that a seed fixes, and no others.
func (s *space) pin(r int, pinned []bool) {
	if clear(pinned); r < len(s.Seeds) {
		for c, v := range s.Seeds[r] {
			pinned[c] = v >= 0
		}
	}
}

func (s *space) isSeeded(r, column int) bool { return r < len(s.Seeds) && s.Seeds[r][column] >= 0 }
