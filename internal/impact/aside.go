package impact

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
)

// A slow test that shares nothing with the others runs aside: in a process of its own, beside them.
// Its last record says that it can, and its new one must say so too, or the package runs again in order.

const (
	// worthMoving is the seconds that a test must take to run aside.
	worthMoving = 0.5

	// A test that uses less than this share of a processor mostly waits, and needs no slot of -p.
	idleShare = 0.25
	maxIdle   = 8
)

// aside returns the selected tests that are to run aside, slowest first.
func (s *suite) aside() (tests []*test) {
	main, args := s.main().best(), s.Args
	if args.Count != 0 || args.Parallel == 1 || args.FailFast || args.Shuffle || strings.Contains(args.Run, "/") ||
		main == nil || !main.Contained || s.needsWhole() != "" {
		return nil
	}
	shares, rest := s.sharing(), 0.0
	for _, t := range s.selection() {
		switch r := t.best(); {
		case r == nil || t.isMain():
		case r.Contained && r.Passed() && !r.Parallel && !t.alwaysRuns() && r.Elapsed >= max(worthMoving, 4*main.Elapsed) && !shares(r):
			tests = append(tests, t)
		default:
			rest += r.Elapsed
		}
	}
	slices.SortStableFunc(tests, func(a, b *test) int { return cmp.Compare(b.best().Elapsed, a.best().Elapsed) })
	if rest < worthMoving && len(tests) > 0 {
		return tests[1:] // the others would otherwise be over at once
	}
	return tests
}

// sharing returns a function that says whether a test reads what another changes, or the other way round.
func (s *suite) sharing() func(*record.Test) bool {
	read, changed := map[string]bool{}, map[string]bool{}
	for _, t := range s.tests {
		r := t.best()
		if r == nil || !t.allowed {
			continue
		}
		for key := range r.Keys {
			read[key] = true
		}
		addAll(changed, r.Writes)
		for _, set := range r.Sets {
			// Another process sees a file even if it is there only for a while.
			changed[set.Key] = changed[set.Key] || record.IsFileKey(set.Key)
		}
	}
	return func(r *record.Test) bool {
		return slices.ContainsFunc(r.Writes, func(key string) bool { return read[key] }) ||
			slices.ContainsFunc(slices.Collect(r.Keys), func(key string) bool { return changed[key] })
	}
}

// runAside starts some tests, each as soon as there is room for it. The function that it returns
// lends them the caller's own slot, and waits for them all.
func (e *execution) runAside(ctx context.Context, b binary, plan probe.Plan, tests []*test) (wait func() []launched) {
	runs := make([]launched, len(tests))
	busy, idle, over := make(chan int, len(tests)), make(chan int, len(tests)), make(chan struct{})
	for i, t := range tests {
		if t.best().Busy < idleShare {
			idle <- i
		} else {
			busy <- i
		}
	}
	close(busy)
	close(idle)
	job := e.job(b)
	job.Skip = nil
	drain := func(queue chan int) {
		for i := range queue {
			own := job
			own.Only = []string{tests[i].name}
			runs[i] = launch(ctx, own, plan)
		}
	}
	var workers sync.WaitGroup
	for range min(len(idle), maxIdle) {
		workers.Go(func() { drain(idle) })
	}
	for range min(len(busy), e.Args.Parallel-1) {
		workers.Go(func() {
			select {
			case e.slots <- struct{}{}:
				drain(busy)
				<-e.slots
			case <-over:
			case <-ctx.Done():
			}
		})
	}
	return func() []launched {
		drain(busy)
		close(over)
		workers.Wait()
		return runs
	}
}

// takeAside makes the result of a run aside its test's own. It reports whether the test kept to itself.
func (e *execution) takeAside(t *test, seen *record.Observation, result *runner.Result) bool {
	selection := e.suite.selection()
	for _, other := range selection {
		other.selected = other == t
	}
	e.take(seen, result, false)
	for _, other := range selection {
		other.selected = other != t
	}
	return t.failed() || !result.Failed && len(seen.Tests) == 1 && seen.Tests[0].Contained && seen.Main != nil && seen.Main.Contained
}

func (s *suite) anyShares(tests []*test) bool {
	shares := s.sharing()
	return slices.ContainsFunc(tests, func(t *test) bool { return t.record == nil || shares(t.record) })
}

// distrust voids the records of a run whose processes may have met, and selects every test again.
// After a failure it selects none: that must be confirmed, not quietly tried once more.
func (s *suite) distrust() {
	failed := slices.ContainsFunc(s.tests, (*test).failed)
	for _, t := range s.tests {
		if t.selected = false; t.fresh {
			r := t.record
			r.Units, r.Covers, r.Reads, r.Frame, r.Subtests, r.Contained, t.stale = nil, nil, nil, nil, nil, false, true
		}
	}
	if !failed {
		s.selectAll("")
	}
}
