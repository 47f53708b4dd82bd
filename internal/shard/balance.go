package shard

import (
	"cmp"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/digest"
)

// A Group is tests of one package that stay together. A package without tests is one empty group.
type Group struct {
	Package string
	Source  digest.Sum
	Tests   []string
	Seconds float64
	Runs    bool // some of them will
}

// linkSeconds is what it costs a shard to have any test of another package.
const linkSeconds = 0.3

// Balance deals out groups, longest first, each to the shard that would then be done soonest.
// Groups that will be skipped are balanced apart, so that the plan also suits shards that have no records.
func Balance(groups []Group, shards int) *Plan {
	p := &Plan{Format: planFormat, Packages: map[string]*Package{}}
	groups = slices.Clone(groups)
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Seconds, a.Seconds) })
	linked := map[string][]bool{}
	for _, runs := range []bool{true, false} {
		loads := make([]float64, shards)
		for _, g := range groups {
			if g.Runs != runs {
				continue
			}
			if linked[g.Package] == nil {
				linked[g.Package] = make([]bool, shards)
			}
			best, soonest := 0, math.Inf(1)
			for k, load := range loads {
				if !linked[g.Package][k] {
					load += linkSeconds
				}
				if load < soonest {
					best, soonest = k, load
				}
			}
			loads[best], linked[g.Package][best] = soonest+g.Seconds, true
			p.assign(g, best+1)
		}
		if runs {
			for _, load := range loads {
				p.Seconds = append(p.Seconds, math.Round(100*load)/100)
			}
		}
	}
	return p
}

func (p *Plan) assign(g Group, shard int) {
	pkg := p.Packages[g.Package]
	if pkg == nil {
		pkg = &Package{Source: g.Source.String(), Shard: shard, Tests: map[string]int{}}
		p.Packages[g.Package] = pkg
	}
	for _, name := range g.Tests {
		if shard != pkg.Shard {
			pkg.Tests[name] = shard
		}
	}
}
