package impact

import (
	"context"
	"slices"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
)

// worthScouting is the seconds that a package's selected tests must take for a few to be tried before them, and scoutShare the part of that which those may take.
const (
	worthScouting = 0.5
	scoutShare    = 0.15
)

// scout serves -failfast. It tries the likeliest of the tests that share nothing with any other, and if one fails, that is all that runs.
func (e *execution) scout(ctx context.Context, b binary) {
	s, total := e.suite, 0.0
	for _, t := range s.selection() {
		if r := t.best(); r != nil && !r.Parallel {
			total += r.Elapsed
		}
	}
	if main := s.main().best(); !e.Args.FailFast || e.Args.Count != 0 || e.Args.Parallel == 1 || e.Args.Shuffle || s.isSplit() || s.covers() ||
		total < worthScouting || main == nil || !main.Contained || main.Elapsed > total*scoutShare || s.needsWhole() != "" {
		return
	}
	shares, forecast := s.sharing(), map[string]bool{}
	for _, t := range s.selection() {
		if t.forecast == nil && t.stale {
			return
		} else if t.forecast != nil {
			addAll(forecast, t.forecast.writes)
		}
	}
	alone := func(r *record.Test) bool {
		return r != nil && r.Units != nil && r.Contained && !r.NeedsAll && !shares(r) && !slices.ContainsFunc(slices.Collect(r.Keys), func(key string) bool { return forecast[key] })
	}
	likeliest, _ := likeliestFirst(s)
	job, room := e.job(b), total*scoutShare
	job.Skip, job.Spared = nil, nil
	for _, t := range likeliest {
		if r := t.best(); alone(r) && !t.alwaysRuns() && r.Elapsed <= room && len(job.Only) < 200 {
			job.Only, room = append(job.Only, t.name), room-max(r.Elapsed, Shortest)
		}
	}
	if job.Only == nil {
		return
	}
	probes := record.NewProbes(s.program())
	l := launch(ctx, job, probe.Plan{Tests: len(s.tests), KeepStderr: true, Watches: probes.Watches()})
	for _, r := range probes.Observe(l.trace, l.result, s.inputs).Tests {
		if got := l.result.Tests[r.Name]; got != nil && got.Verdict == runner.Fail && alone(r) {
			for _, t := range s.tests {
				if !t.isMain() && t.name != r.Name {
					t.allowed, t.selected = false, false
				}
			}
			return
		}
	}
}
