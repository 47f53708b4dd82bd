package design

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/constraint"
	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/pict"
)

// A plan divides a model into parts that share no row: first its positive values, then each negative one.
type plan struct {
	*pict.Model
	strength int
	whole    covering.Problem
	solver   *constraint.Solver
	parts    []*part // those that the constraints allow

	configurations [][][]int // of each sub-model, once the positive part is solved
}

// A part is a problem over some of each parameter's values, numbered afresh.
type part struct {
	covering.Problem
	values   [][]int // the model's numbers for them
	negative int     // the column that has only a negative value, or -1
	solver   *constraint.Solver
}

// maxNegativeWork bounds the negative values times the model's size, since each has a copy of the rules and of its sets.
const maxNegativeWork = 50_000_000

func newPlan(m *pict.Model, strength int) (p *plan, err error) {
	p = &plan{Model: m, strength: strength, whole: covering.Problem{Sizes: m.Sizes(), Rules: m.Rules()}}
	if p.whole.Sets, err = setsOf(m, strength); err != nil {
		return nil, err
	} else if err := p.whole.CheckSize(); err != nil {
		return nil, err
	}
	if p.solver = constraint.NewSolver(p.whole.Sizes, p.whole.Rules); p.solver.Complete(nil) == nil {
		return nil, p.contradiction("no row can meet", p.whole, p.solver)
	}
	positive, negative, size := make([][]int, len(m.Parameters)), [][2]int(nil), 100*len(m.Constraints)
	for c, parameter := range m.Parameters {
		for v, value := range parameter.Values {
			if size += 10; value.Negative {
				negative = append(negative, [2]int{c, v})
			} else {
				positive[c] = append(positive[c], v)
			}
		}
	}
	if len(negative)*size > maxNegativeWork {
		return nil, fmt.Errorf("the model is too large to have %d negative values; use fewer", len(negative))
	}
	first := p.restrict(positive, p.whole.Sets, -1)
	if p.parts = []*part{first}; first.solver.Complete(nil) == nil {
		return nil, p.contradiction("no row without a negative value can meet", first.Problem, first.solver)
	}
	var sets [][]int
	for i, n := range negative {
		values, c := slices.Clone(positive), n[0]
		if values[c] = n[1:]; i == 0 || negative[i-1][0] != c {
			sets = slices.DeleteFunc(slices.Clone(p.whole.Sets), func(set []int) bool { return !slices.Contains(set, c) })
		}
		if part := p.restrict(values, slices.Clone(sets), c); part.solver.Complete(nil) != nil {
			p.parts = append(p.parts, part)
		} else if part.solver.Err != nil {
			return nil, part.solver.Err
		}
	}
	return p, nil
}

func (p *plan) restrict(values, sets [][]int, negative int) *part {
	part := &part{Problem: covering.Problem{Sets: sets}, values: values, negative: negative}
	weighted := false
	for c, kept := range values {
		weights := make([]int, len(kept))
		for i, v := range kept {
			weights[i] = p.Parameters[c].Values[v].Weight
		}
		part.Sizes, part.Weights, weighted = append(part.Sizes, len(kept)), append(part.Weights, weights), weighted || slices.Max(weights) > 1
	}
	if !weighted {
		part.Weights = nil
	}
	part.Rules = constraint.Rewrite(p.whole.Rules, func(c int, passing []bool) constraint.Rule {
		return constraint.In(c, covering.Pick(passing, values[c]))
	})
	part.solver = constraint.NewSolver(part.Sizes, part.Rules)
	return part
}

func (p *plan) size() (combinations float64) {
	for _, part := range p.parts {
		combinations += part.Combinations()
	}
	return combinations
}

// outward returns a row with the model's numbers.
func (p *part) outward(row []int) []int {
	values := make([]int, len(row))
	for c, v := range row {
		values[c] = p.values[c][v]
	}
	return values
}

// inward is the reverse, for a row that may be partial. It is nil if the row has a value that the part has not.
func (p *part) inward(row []int) []int {
	values := slices.Clone(row)
	for c, v := range row {
		if v < 0 {
			continue
		} else if values[c] = slices.Index(p.values[c], v); values[c] < 0 {
			return nil
		}
	}
	return values
}

// home returns the part in which a row, perhaps partial, can be made to obey the constraints, and the row as that part has it.
func (p *plan) home(row []int) (*part, []int) {
	for _, part := range p.parts {
		if part.negative >= 0 && row[part.negative] != part.values[part.negative][0] {
			continue
		} else if values := part.inward(row); values != nil && part.solver.Complete(values) != nil {
			return part, values
		}
	}
	return nil, nil
}

func (p *plan) contradiction(what string, problem covering.Problem, solver *constraint.Solver) error {
	if solver.Err != nil {
		return solver.Err
	}
	guilty, err := constraint.Conflict(problem.Sizes, problem.Rules, nil)
	var list strings.Builder
	for _, c := range covering.Pick(p.Constraints, guilty) {
		fmt.Fprintf(&list, "\n  line %d: %s", c.Line, c.Text)
	}
	if len(guilty) == 1 {
		return cmp.Or(err, fmt.Errorf("%s this constraint; change it:%s", what, &list))
	}
	return cmp.Or(err, fmt.Errorf("%s these constraints, which contradict each other; change one:%s", what, &list))
}

// objection says why a row, perhaps partial, has no home.
func (p *plan) objection(row []int) string {
	if len(p.Negatives(row)) > 1 {
		return "it has more than one negative value"
	} else if p.solver.Complete(row) != nil {
		return "the constraints would need another, negative value beside it"
	}
	guilty, err := constraint.Conflict(p.whole.Sizes, p.whole.Rules, row)
	if err != nil {
		return "the constraints forbid it"
	}
	var lines []string
	for _, c := range covering.Pick(p.Constraints, guilty) {
		lines = append(lines, fmt.Sprint(c.Line))
	}
	if len(lines) == 1 {
		return "the model's constraint on line " + lines[0] + " forbids it"
	}
	return "the model's constraints on lines " + strings.Join(lines, ", ") + " forbid it"
}

// maxExplained bounds the warnings that name constraints, which takes some solving.
const maxExplained = 20

// unreachable warns of each value that no row can have.
func (p *plan) unreachable() (warnings []string) {
	blank := slices.Repeat([]int{-1}, len(p.Parameters))
	for c, size := range p.whole.Sizes {
		for v := 0; v < size && p.solver.Binds(c); v++ {
			blank[c] = v
			if slices.ContainsFunc(p.parts, func(part *part) bool {
				values := part.inward(blank)
				return values != nil && part.solver.Complete(values) != nil
			}) {
				continue
			}
			warning := fmt.Sprintf("no row has %s", setting(p.Model, c, v))
			if len(warnings) < maxExplained {
				warning += ", since " + p.objection(blank)
			}
			warnings = append(warnings, warning)
		}
		blank[c] = -1
	}
	return warnings
}

// openResults blanks each result that the row's inputs do not decide, and reports whether there was one.
func (p *plan) openResults(rows [][]int) (opened bool) {
	var results []int
	for c := range p.Parameters {
		if p.Parameters[c].IsResult() {
			results = append(results, c)
		}
	}
	for _, row := range rows {
		inputs := slices.Clone(row)
		for _, c := range results {
			inputs[c] = -1
		}
		for _, c := range results {
			for v := 0; v < p.whole.Sizes[c] && row[c] >= 0; v++ {
				if inputs[c] = v; v != row[c] && p.solver.Complete(inputs) != nil {
					row[c], opened = -1, true
				}
			}
			inputs[c] = -1
		}
	}
	return opened
}
