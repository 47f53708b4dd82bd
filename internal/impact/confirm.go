package impact

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// confirm runs a failure again if it could be of winnow's making: if it came among fewer tests
// than go test would have run, or if probes could have caused it. It reports false if the build fails.
func (e *execution) confirm(ctx context.Context) bool {
	s := e.suite
	failures := slices.DeleteFunc(slices.Clone(s.tests), func(t *test) bool { return !t.failed() })
	doubtful := slices.DeleteFunc(slices.Clone(failures), func(t *test) bool { return !e.doubtful(t) })
	switch {
	case ctx.Err() != nil || len(doubtful) == 0 && !s.linkPlainly:
		return true
	case slices.ContainsFunc(failures, func(t *test) bool { return runner.Mentions(t.result.Events, dataRace) }):
		return true // a race that showed once is real
	case slices.ContainsFunc(failures, func(t *test) bool { return t.result.changedFiles }):
		// A test that rewrites its own golden file would pass the second time.
		for _, t := range doubtful {
			t.record.NeedsAll = true
		}
		return true
	}

	// Later tests cannot have caused a failure. But parallel ones come after all the serial ones.
	wanted, end := len(doubtful) > 0, 0
	for i, t := range s.tests {
		if wanted && t.failed() {
			end = i + 1
		}
	}
	if slices.ContainsFunc(s.tests[:end], func(t *test) bool {
		return (t.allowed || t.foreign) && (t.best() == nil || t.best().Units == nil || t.best().Parallel)
	}) {
		end = max(end, s.laterKinds())
	}
	if wanted && e.Args.FailFast {
		end = len(s.tests) // the failure has kept the rest from running, and will do so again if it is real
	}
	for i, t := range s.tests {
		t.selected, t.spare = (t.allowed || t.foreign) && i < end, nil
	}
	s.keepAll = s.keepAll || slices.ContainsFunc(s.selection(), func(t *test) bool { return t.best() == nil || t.best().Units == nil })
	b, ok := e.rebuild(ctx, false)
	if ok && wanted {
		before := e.last
		// Another shard's test that breaks the run off is that shard's to report.
		if result := e.start(ctx, b); s.isSplit() && slices.ContainsFunc(failures, func(t *test) bool { return resultOf(t, result) == nil }) {
			e.last = before
		} else {
			e.settle(result)
		}
	}
	return ok
}

func (e *execution) doubtful(t *test) bool {
	r := t.record
	switch sum := failureSum(t.result.Events); {
	case t.failsAsBefore() && (e.last.Finished || !e.suite.main().allowed):
		r.Confirmed = sum
		return false
	case !t.result.whole || e.suite.isSplit() || r.Effects&source.Allocations != 0 || e.probesMayHaveCrashed():
		return true
	default:
		r.Confirmed = sum
		return false
	}
}

// probesMayHaveCrashed reports whether the run ended in a way that the guest's reading of memory could cause.
func (e *execution) probesMayHaveCrashed() bool {
	events := e.last.Events
	return runner.Mentions(events, probe.Folder+"/") ||
		!e.last.Finished && runner.Mentions(events, "fatal error: ") && !runner.Mentions(events, "fatal error: concurrent map")
}

var number = regexp.MustCompile(`0x[0-9a-f]+|\d+`)

// failureSum hashes what a failed test said, but for its numbers and any stack trace: times, lines and addresses vary.
// It is zero if the test said nothing.
func failureSum(events []runner.Event) digest.Sum {
	var sum digest.Sum
	for _, event := range events {
		if strings.HasPrefix(event.Output, "goroutine ") {
			break
		} else if event.Action == runner.Output && event.Kind != runner.Frame {
			sum += digest.Strings(number.Split(event.Output, -1)...)
		}
	}
	return sum
}

// settle makes the verdicts of a run without probes final.
func (e *execution) settle(result *runner.Result) {
	s, overturned := e.suite, false
	for _, t := range s.selection() {
		got, failedBefore := resultOf(t, result), t.failed()
		if got == nil || !t.allowed {
			continue
		}
		before := t.result
		t.result = &outcome{Test: *got, whole: true, confirming: before == nil}
		passed := got.Verdict == runner.Pass || got.Verdict == runner.Skip
		if passed && !failedBefore {
			continue
		}
		r := &record.Test{Name: t.name}
		if t.fresh && t.record.Suite != nil && s.history.of(t.record.Suite) == nil {
			r = t.record
		}
		t.record, t.fresh = r, true
		r.SetEvents(got.Events)
		r.Ran = cmp.Or(r.Ran, result.Began.UnixNano())
		if !passed {
			r.Verdict, r.Confirmed = runner.Fail, failureSum(got.Events)
			continue
		}
		// Something that the record does not show made the difference, so it holds only for this very source.
		// The statements that it has are those of the run that failed.
		if s.finer == nil {
			r.Covers = nil
		}
		if r.Verdict, r.Elapsed = got.Verdict, got.Elapsed; r.Units != nil {
			r.Depend(s.program().SourceUnit())
		}
		if !t.isMain() || !overturned { // a test's crash fails the binary too
			overturned, t.overturned = true, true
			e.tally(func(sum *Summary) {
				sum.Overturned = append(sum.Overturned, Overturned{s.pkg.ImportPath, t.title(), runner.Text(before.Events)})
			})
		}
	}
}

// crashedAsBefore reports whether a serial test has ended the run just as it is known to end
// a full one. If so, go test would not reach the tests after it, and they are set aside.
func (e *execution) crashedAsBefore() bool {
	s := e.suite
	for i, t := range slices.Backward(s.tests[:len(s.tests)-1]) {
		if e.last.Tests[t.name] == nil {
			continue
		}
		if !t.failed() || t.record.Parallel || !t.failsAsBefore() {
			return false
		}
		for _, later := range s.tests[i+1:] {
			later.allowed, later.result = false, nil
		}
		return true
	}
	return false
}

func (t *test) failsAsBefore() bool {
	return t.last != nil && t.last.Confirmed != 0 && t.last.Confirmed == failureSum(t.result.Events)
}
