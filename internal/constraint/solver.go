package constraint

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sort"
)

// ErrTooHard is the error of a solver that gave up.
var ErrTooHard = errors.New("the constraints are too hard to solve; split the model, or list the allowed combinations as the values of one parameter")

const (
	// maxWasted bounds the work of one solver on questions that need much backtracking. It is some seconds' worth.
	maxWasted = 500_000_000

	// easy is how many dead ends a question may meet before its work counts as wasted, or before Try gives up.
	easy = 8
)

// A Solver mends rows. It branches only on rules that the row breaks, and propagates each choice, so its
// work goes with the size of the repair and not with that of the model.
type Solver struct {
	// Work counts the rules that it has looked at.
	Work int
	// Err is set once it has given up, after which no refusal is to be believed.
	Err error

	rules    []Rule
	touching [][]int // each column's rules
	out      [][]bool
	random   *rand.Rand
	wasted   int

	// The question in hand. The row's own value is never among those that are ruled out.
	row      []int
	pinned   []bool
	changed  []int
	trail    []removal
	pending  []int // columns whose rules may now force something
	deadEnds int
	patient  bool
	began    int
}

// A removal rules a value out, and remembers what the row had before.
type removal struct{ column, value, was int }

// NewSolver returns a solver for columns with these numbers of values.
func NewSolver(sizes []int, rules []Rule) *Solver {
	s := &Solver{touching: make([][]int, len(sizes)), out: make([][]bool, len(sizes)), random: rand.New(rand.NewPCG(1, 1))}
	if s.rules = []Rule{All(rules...)}; s.rules[0].kind == allOf {
		s.rules = s.rules[0].parts
	}
	for i := range s.rules {
		for _, c := range s.rules[i].Columns() {
			s.touching[c] = append(s.touching[c], i)
		}
	}
	for c, size := range sizes {
		s.out[c] = make([]bool, size)
	}
	return s
}

// Binds reports whether any rule looks at a column.
func (s *Solver) Binds(column int) bool { return len(s.touching[column]) > 0 }

// Allows reports whether a row obeys the rules that look at a column.
func (s *Solver) Allows(row []int, column int) bool { return s.brokenAt(row, column) == nil }

// Complete returns a row that obeys the rules and has the given values, where those are not negative. It is nil if there is none.
func (s *Solver) Complete(partial []int) []int {
	row, pinned := make([]int, len(s.out)), make([]bool, len(s.out))
	for c, v := range partial {
		row[c], pinned[c] = max(v, 0), v >= 0
	}
	if !s.Mend(row, pinned, nil) {
		return nil
	}
	return row
}

// Mend changes cells that are not pinned until the row obeys the rules. If that cannot be, it leaves the row alone.
// Unless changed is nil, the row must have obeyed them until those columns were set.
func (s *Solver) Mend(row []int, pinned []bool, changed []int) bool {
	return s.solve(row, pinned, changed, true)
}

// Try is Mend for a caller who would rather be refused than wait.
func (s *Solver) Try(row []int, pinned []bool, changed []int) bool {
	return s.solve(row, pinned, changed, false)
}

func (s *Solver) solve(row []int, pinned []bool, changed []int, patient bool) bool {
	s.row, s.pinned, s.changed, s.patient, s.deadEnds, s.began = row, pinned, changed, patient, 0, s.Work
	solved := s.search()
	if patient && s.deadEnds > easy {
		s.wasted += s.Work - s.began
	}
	if !solved {
		s.undo(0)
	}
	for _, r := range s.trail {
		s.out[r.column][r.value] = false
	}
	s.trail, s.pending = s.trail[:0], s.pending[:0]
	return solved
}

func (s *Solver) search() bool {
	for {
		broken := s.broken()
		switch {
		case broken == nil:
			return true
		case !s.force(broken) || !s.propagate():
			return false
		case broken.Holds(s.row):
			continue
		}
		test, mark := s.wish(broken), len(s.trail)
		if s.narrow(test, true) && s.propagate() && s.search() {
			return true
		}
		s.undo(mark)
		if s.deadEnds++; s.givesUp() || !s.narrow(test, false) || !s.propagate() {
			return false
		}
	}
}

func (s *Solver) givesUp() bool {
	if s.patient && s.wasted+s.Work-s.began > maxWasted {
		s.Err = ErrTooHard
	}
	return s.deadEnds > easy && (!s.patient || s.Err != nil)
}

// broken returns a rule that the row breaks, or nil. It looks first at the latest changes, where a dead end is likeliest.
func (s *Solver) broken() *Rule {
	for _, r := range slices.Backward(s.trail) {
		if r.value != r.was {
			continue
		} else if rule := s.brokenAt(s.row, r.column); rule != nil {
			return rule
		}
	}
	for _, c := range s.changed {
		if rule := s.brokenAt(s.row, c); rule != nil {
			return rule
		}
	}
	for i := 0; s.changed == nil && i < len(s.rules); i++ {
		if s.Work++; !s.rules[i].Holds(s.row) {
			return &s.rules[i]
		}
	}
	return nil
}

func (s *Solver) brokenAt(row []int, column int) *Rule {
	for _, i := range s.touching[column] {
		if s.Work += 1 + len(s.rules[i].parts); !s.rules[i].Holds(row) {
			return &s.rules[i]
		}
	}
	return nil
}

// wish returns a test that fails but could pass, and would help a rule that fails but could hold.
func (s *Solver) wish(r *Rule) *Rule {
	for r.kind != cell {
		i := s.random.IntN(len(r.parts))
		for r.parts[i].Holds(s.row) || !s.possible(&r.parts[i]) {
			i = (i + 1) % len(r.parts)
		}
		r = &r.parts[i]
	}
	return r
}

// possible reports whether a rule could hold, judging each of its tests alone.
func (s *Solver) possible(r *Rule) bool {
	if s.Work++; r.kind != cell {
		for i := range r.parts {
			if s.possible(&r.parts[i]) == (r.kind == anyOf) {
				return r.kind == anyOf
			}
		}
		return r.kind == allOf
	}
	if passes := r.values[s.row[r.column]]; passes || s.pinned[r.column] {
		return passes
	}
	for v, out := range s.out[r.column] {
		if r.values[v] && !out {
			return true
		}
	}
	return false
}

// force rules out what a rule plainly forbids, and reports whether it can still hold.
func (s *Solver) force(r *Rule) bool {
	if r.kind == cell {
		return s.narrow(r, true)
	}
	var only *Rule
	for i := range r.parts {
		switch part := &r.parts[i]; {
		case r.kind == allOf:
			if !s.force(part) {
				return false
			}
		case !s.possible(part):
		case only != nil:
			return true
		default:
			only = part
		}
	}
	return r.kind == allOf || only != nil && s.force(only)
}

// narrow leaves a column only the values for which a test comes out one way.
func (s *Solver) narrow(test *Rule, outcome bool) bool {
	c, out := test.column, s.out[test.column]
	if s.Work++; s.pinned[c] {
		return test.values[s.row[c]] == outcome
	}
	next := s.row[c]
	if test.values[next] != outcome {
		next = s.random.IntN(len(out))
	}
	for tried := 0; out[next] || test.values[next] != outcome; next = (next + 1) % len(out) {
		if tried++; tried == len(out) {
			return false
		}
	}
	mark, from, to := len(s.trail), 0, len(out)
	if outcome {
		from, to = test.fails[0], test.fails[1] // often a single value, of hundreds
	}
	for v := from; v < to; v++ {
		if !out[v] && test.values[v] != outcome {
			out[v], s.trail = true, append(s.trail, removal{c, v, s.row[c]})
		}
	}
	// A rule for each value of a column would otherwise have them all looked at once for each.
	if s.row[c] = next; len(s.trail) > mark && (len(s.pending) == 0 || s.pending[len(s.pending)-1] != c) {
		s.pending = append(s.pending, c)
	}
	return true
}

func (s *Solver) propagate() bool {
	for len(s.pending) > 0 {
		column := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		for _, i := range s.touching[column] {
			if !s.force(&s.rules[i]) {
				return false
			}
		}
	}
	return true
}

func (s *Solver) undo(mark int) {
	for _, r := range slices.Backward(s.trail[mark:]) {
		s.out[r.column][r.value], s.row[r.column] = false, r.was
	}
	s.trail, s.pending = s.trail[:mark], s.pending[:0]
}

// Conflict returns the positions of some rules that no completion of a partial row obeys, and of which none can be spared.
// It is for rules that are known to have such a conflict.
func Conflict(sizes []int, rules []Rule, partial []int) ([]int, error) {
	var needed []int
	var kept []Rule
	var err error
	conflicts := func(first int) bool {
		s := NewSolver(sizes, slices.Concat(kept, rules[:first]))
		found := s.Complete(partial) == nil
		if s.Err != nil {
			err = s.Err
		}
		return found
	}
	// The last rule of the shortest run that conflicts is needed, and those after it are not.
	for end := len(rules); err == nil; {
		if end = sort.Search(end, conflicts) - 1; end < 0 {
			break
		}
		needed, kept = append(needed, end), append(kept, rules[end])
	}
	slices.Reverse(needed)
	return needed, err
}
