package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/runner"
)

// Merge joins parts. It fails unless they are each shard of one run, once.
func Merge(parts []*Part) (*Part, error) {
	slices.SortStableFunc(parts, func(a, b *Part) int { return a.Shard.K - b.Shard.K })
	first, have := parts[0], map[int]*Part{}
	for _, p := range parts {
		switch other := have[p.Shard.K]; {
		case (p.Tests == nil) != (first.Tests == nil):
			return nil, fmt.Errorf("%s and %s are from different commands; merge tests and mutants apart", first.path, p.path)
		case p.Run != first.Run || p.Shard.N != first.Shard.N:
			return nil, fmt.Errorf("%s and %s are from runs that differ in source, packages, flags, plan or number of shards", first.path, p.path)
		case other != nil:
			return nil, fmt.Errorf("%s and %s are both shard %d/%d", other.path, p.path, p.Shard.K, p.Shard.N)
		}
		have[p.Shard.K] = p
	}
	var missing []string
	for k := 1; k <= first.Shard.N; k++ {
		if have[k] == nil {
			missing = append(missing, fmt.Sprintf("%d/%d", k, first.Shard.N))
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("missing: shard %s", strings.Join(missing, ", "))
	} else if first.Tests == nil {
		var reports []*mutate.Report
		for _, p := range parts {
			reports = append(reports, p.Mutants)
		}
		return &Part{Mutants: mutate.Merge(reports)}, nil
	}
	return &Part{Tests: mergeTests(parts)}, nil
}

func mergeTests(parts []*Part) *Tests {
	first := parts[0].Tests
	all := &Tests{CoverMode: first.CoverMode, CoverScope: first.CoverScope, Typed: first.Typed}
	shares := map[string][]*Package{}
	for _, part := range parts {
		all.Summary.Add(part.Tests.Summary)
		for _, p := range part.Tests.Packages {
			if len(p.Events) > 0 {
				shares[p.Path] = append(shares[p.Path], p)
			}
		}
	}
	for _, p := range first.Packages {
		if some := shares[p.Path]; len(some) == 1 {
			p = some[0]
		} else if len(some) > 1 {
			p = all.join(some)
		}
		all.Packages = append(all.Packages, p)
	}
	return all
}

// join makes one run of the shards' runs of a package.
func (t *Tests) join(shares []*Package) *Package {
	p := &Package{Path: shares[0].Path, Dir: shares[0].Dir, Events: []runner.Event{{Action: runner.Started}}}
	// A shard that had to run another's test reports it only if it fails.
	reporter := map[string]*Package{}
	closing, cached := runner.Event{Action: runner.Pass}, true
	for _, share := range shares {
		for _, e := range share.Events {
			if e.Test != "" && (reporter[e.Top()] == nil || e.Action == runner.Fail) {
				reporter[e.Top()] = share
			}
			cached = cached && (e.Kind != runner.Summary || strings.Contains(e.Output, "\t(cached)"))
		}
		end := share.Verdict()
		if closing.Elapsed, closing.Value = closing.Elapsed+end.Elapsed, cmp.Or(closing.Value, end.Value); end.Action != runner.Pass {
			closing.Action = runner.Fail
		}
		p.Profile = append(p.Profile, share.Profile...).Merged(t.CoverMode)
	}
	if closing.Value != "" {
		return shares[slices.IndexFunc(shares, func(share *Package) bool { return share.Verdict().Value != "" })] // it does not build
	}
	for _, share := range shares {
		for _, e := range share.Events {
			if e.Test != "" && reporter[e.Top()] == share ||
				e.Test == "" && e.Action == runner.Output && e.Kind != runner.Frame && e.Kind != runner.Summary && !strings.HasPrefix(e.Output, "coverage: ") {
				p.Events = append(p.Events, e)
			}
		}
	}
	rest := fmt.Sprintf("%.3fs", closing.Elapsed)
	if cached {
		rest = "(cached)"
	}
	p.Events = append(p.Events, runner.Event{Action: runner.Output, Kind: runner.Frame, Output: strings.ToUpper(closing.Action) + "\n"})
	if line := p.Profile.Percent(t.CoverScope); t.CoverMode != "" {
		if p.Events = append(p.Events, runner.Event{Action: runner.Output, Output: line + "\n"}); closing.Action == runner.Pass {
			rest += "\t" + line
		}
	}
	p.Events = append(p.Events, runner.Closing(closing.Action, p.Path, rest, time.Duration(closing.Elapsed*float64(time.Second)))...)
	return p
}
