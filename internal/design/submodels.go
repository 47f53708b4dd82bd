package design

import (
	"cmp"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/constraint"
	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/pict"
)

// solve returns the rows of a part.
//
// With sub-models, the rows first keep to a few configurations of each. Constraints between sub-models, or a parameter
// that they share, can leave a combination that those cannot make. Free rows are added for such as these.
func (p *plan) solve(part *part, seed uint64, effort *covering.Effort) (covering.Array, error) {
	problem := part.Problem
	if len(p.Submodels) > 0 {
		first := p.configured
		if part.negative < 0 {
			first = p.bundled
		}
		if array, err := first(part, seed, effort.Part(0.9)); err == nil {
			problem.Seeds = array.Rows
		} else if !errors.Is(err, covering.ErrNoRow) {
			return array, err
		}
	}
	return covering.Solve(problem, seed, effort)
}

// bundled solves each sub-model alone, and then combines their rows as if they were the values of one parameter each.
func (p *plan) bundled(part *part, seed uint64, effort *covering.Effort) (array covering.Array, err error) {
	units := unitsOf(p.Model, p.strength)
	top := covering.Problem{Seeds: make([][]int, len(part.Seeds))}
	if top.Sets, err = covering.Subsets(covering.Upto(len(units)), cmp.Or(p.strength, usualStrength)); err != nil {
		return array, err
	}
	var seeds [][]int // whole, so that two sub-models do not complete one in ways that clash
	for _, partial := range part.Seeds {
		seeds = append(seeds, part.solver.Complete(partial))
	}
	for i, u := range units {
		choices, err := part.configure(u, seeds, seed, effort.Part(0.5/float64(max(len(p.Submodels)-i, 1))))
		if err != nil {
			return array, err
		}
		p.configurations, top.Sizes = append(p.configurations, choices), append(top.Sizes, len(choices))
		for r, row := range seeds {
			top.Seeds[r] = append(top.Seeds[r], slices.IndexFunc(choices, func(choice []int) bool { return slices.Equal(choice, covering.Pick(row, u.Columns)) }))
		}
		if part.Weights != nil && len(u.Columns) == 1 {
			top.Weights = append(top.Weights, part.Weights[u.Columns[0]])
		} else if part.Weights != nil {
			top.Weights = append(top.Weights, slices.Repeat([]int{1}, len(choices)))
		}
	}
	top.Rules = p.lift(part, units)
	if array, err = covering.Solve(top, seed, effort); err != nil {
		return array, err
	}
	for r, choices := range array.Rows {
		array.Rows[r] = make([]int, len(part.Sizes))
		for i, u := range units {
			for j, c := range u.Columns {
				array.Rows[r][c] = p.configurations[i][choices[i]][j]
			}
		}
	}
	return array, nil
}

// configure returns the distinct rows of a sub-model. Each can be part of a row that obeys all the rules.
func (p *part) configure(u pict.Submodel, seeds [][]int, seed uint64, effort *covering.Effort) (choices [][]int, err error) {
	if len(u.Columns) == 1 {
		for v := range p.Sizes[u.Columns[0]] {
			choices = append(choices, []int{v})
		}
		return choices, nil
	}
	problem := covering.Problem{Sizes: p.Sizes, Rules: p.Rules, Weights: p.Weights, Seeds: distinct(slices.Clone(seeds))}
	if problem.Sets, err = covering.Subsets(u.Columns, u.Order); err != nil {
		return nil, err
	}
	array, err := covering.Solve(problem, seed, effort)
	for _, row := range array.Rows {
		choices = append(choices, covering.Pick(row, u.Columns))
	}
	return distinct(choices), err
}

// lift returns a part's rules as rules about configurations, and adds that units agree on the parameters which they share.
func (p *plan) lift(part *part, units []pict.Submodel) []constraint.Rule {
	type place struct{ unit, at int }
	places := make([][]place, len(part.Sizes))
	for i, u := range units {
		for j, c := range u.Columns {
			places[c] = append(places[c], place{i, j})
		}
	}
	where := func(in place, test func(value int) bool) constraint.Rule {
		choices := p.configurations[in.unit]
		return constraint.Where(in.unit, len(choices), func(i int) bool { return test(choices[i][in.at]) })
	}
	rules := constraint.Rewrite(part.Rules, func(c int, passing []bool) constraint.Rule {
		return where(places[c][0], func(v int) bool { return passing[v] })
	})
	for c, shared := range places {
		for _, other := range shared[1:] {
			for value := range part.Sizes[c] {
				is := func(v int) bool { return v == value }
				rules = append(rules, constraint.Any(constraint.Not(where(shared[0], is)), where(other, is)))
			}
		}
	}
	return rules
}

// configured solves a negative part with the positive part's configurations, in the sub-models that lack its negative value.
func (p *plan) configured(part *part, seed uint64, effort *covering.Effort) (covering.Array, error) {
	problem := part.Problem
	problem.Rules = slices.Clone(part.Rules)
	for i, u := range p.Submodels {
		if slices.Contains(u.Columns, part.negative) {
			continue
		}
		var choices []constraint.Rule
		for _, choice := range p.configurations[i] {
			var cells []constraint.Rule
			for j, c := range u.Columns {
				cells = append(cells, constraint.Is(c, part.Sizes[c], choice[j]))
			}
			choices = append(choices, constraint.All(cells...))
		}
		problem.Rules = append(problem.Rules, constraint.Any(choices...))
	}
	return covering.Solve(problem, seed, effort)
}
