// Package priority orders tests so that a fault shows early, and rates such orders. A test is a set of requirements with a cost.
package priority

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/setcover"
)

// A Suite is tests with what is known of their chances. The last three may be nil.
type Suite struct {
	*setcover.Problem
	Changed  []bool    // by requirement
	Failures []float64 // by test, from 0 for never to 1 for when it last ran
	Unknown  []bool    // by test: it may meet anything
}

// A Method is one way to order a suite.
type Method struct {
	Name  string
	Order func(context.Context, Suite) []int
}

// Methods are all there are. The first is winnow's own.
var Methods = []Method{
	{"likely", func(_ context.Context, s Suite) []int { return Likely(s) }},
	{"total", func(_ context.Context, s Suite) []int {
		return slices.SortedStableFunc(slices.Values(s.All()), func(a, b int) int { return len(s.Sets[b]) - len(s.Sets[a]) })
	}},
	{"additional", func(_ context.Context, s Suite) []int {
		return additional(&setcover.Problem{Sets: s.Sets, Elements: s.Elements, Costs: slices.Repeat([]float64{1}, len(s.Sets))}, nil, s.All())
	}},
	{"similarity", func(_ context.Context, s Suite) []int {
		order, _ := setcover.Spread(s.Problem, len(s.Sets))
		return order
	}},
	{"build-up", func(ctx context.Context, s Suite) []int {
		cover := setcover.Solve(ctx, s.Problem, time.Second).Chosen
		return additional(s.Problem, additional(s.Problem, nil, cover), without(s.All(), cover, len(s.Sets)))
	}},
	{"source", func(_ context.Context, s Suite) []int { return s.All() }},
}

func without(tests, gone []int, n int) []int {
	isGone := make([]bool, n)
	for _, j := range gone {
		isGone[j] = true
	}
	return slices.DeleteFunc(tests, func(j int) bool { return isGone[j] })
}

// maxPasses bounds how often all the requirements are taken as unmet again. Tests that are left then go by their size.
const maxPasses = 64

// additional appends some tests to an order, each time the one that adds most for its cost. When none adds anything, it starts afresh.
func additional(p *setcover.Problem, order, rest []int) []int {
	for pass := 0; len(rest) > 0 && pass < maxPasses; pass++ {
		next := setcover.GreedyAmong(p, rest)
		order, rest = append(order, next...), without(slices.Clone(rest), next, len(p.Sets))
	}
	slices.SortStableFunc(rest, func(a, b int) int {
		return cmp.Compare(float64(len(p.Sets[b]))*p.Costs[a], float64(len(p.Sets[a]))*p.Costs[b])
	})
	return append(order, rest...)
}

// exposure is the chance that a test which reaches a faulty change fails.
const exposure = 0.3

// Likely puts the risky tests first. The others follow by what they add for their cost.
func Likely(s Suite) []int {
	order := Risky(s)
	return additional(s.Problem, order, without(s.All(), order, len(s.Sets)))
}

// Risky orders the tests that failed lately, are new or reach changes, by their chance of failing for their cost.
// A change counts for less with each test that has reached it.
func Risky(s Suite) (order []int) {
	risks, changes := make([]float64, s.Elements), 0.0
	for e, changed := range s.Changed {
		if changed {
			risks[e], changes = exposure, changes+1
		}
	}
	for j := range setcover.Ratio(s.All(), s.Costs, func(j int) (chance float64) {
		for _, e := range s.Sets[j] {
			chance += risks[e]
		}
		if chance /= max(changes, 1); s.Unknown != nil && s.Unknown[j] {
			chance += exposure
		}
		if s.Failures != nil {
			chance += s.Failures[j]
		}
		return chance
	}).All {
		order = append(order, j)
		for _, e := range s.Sets[j] {
			// Tests that reach the same change are much alike, but the next is never worthless.
			risks[e] = max(risks[e]*(1-exposure), min(risks[e], 1e-9))
		}
	}
	return order
}

// Rate is the average percentage of a problem's elements that have been met as its sets go by in some order, from 0 to 1.
// Where the elements are faults it is APFD (Rothermel and others, 2001). By cost, it is APFDc.
func Rate(p *setcover.Problem, order []int, byCost bool) float64 {
	met := make([]bool, p.Elements)
	var elapsed, waited, found float64
	for _, j := range order {
		cost := 1.0
		if byCost {
			cost = p.Costs[j]
		}
		for _, e := range p.Sets[j] {
			if !met[e] {
				met[e], found, waited = true, found+1, waited+elapsed+cost/2
			}
		}
		elapsed += cost
	}
	if found == 0 || elapsed == 0 {
		return 0
	}
	return 1 - waited/found/elapsed
}
