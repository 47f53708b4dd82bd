package impact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
)

// take makes a run's results the tests' own.
func (e *execution) take(seen *record.Observation, result *runner.Result, whole bool) {
	s := e.suite
	records := map[string]*record.Test{"": seen.Main}
	for _, r := range seen.Tests {
		records[r.Name] = r
	}
	ran, raced := false, result.Failed && runner.Mentions(result.Events, dataRace)
	for _, t := range s.tests {
		t.followsRun = t.followsRun || ran
		t.noteWhy()
		got := resultOf(t, result)
		if got == nil {
			if t.selected {
				t.result, t.record, t.fresh = new(outcome), nil, false // it never began
			}
			continue
		}
		ran, t.result = true, &outcome{*got, whole, seen.ChangedFiles[t.name], t.spare, false}
		// A valid record that passed again stays, so that whoever relies on its version still can.
		keep := t.record != nil && t.record.Passed() && got.Verdict == t.record.Verdict && !t.stale &&
			(!s.covers() || !t.record.Parallel) // its claims on statements go with those of the tests beside it
		if t.fresh = t.fresh || !keep; keep {
			records[t.name] = t.record
			continue
		}
		r := records[t.name]
		if r == nil {
			r = &record.Test{Name: t.name}
		}
		t.complete(r)
		r.Verdict, r.Elapsed, t.record = got.Verdict, got.Elapsed+t.sparedTime(), r
		r.Ran, r.Extra, r.Sum = result.Began.UnixNano(), t.extra, r.Sum+t.extra
		if r.Elapsed >= worthMoving {
			r.Busy = min(result.Processor.Seconds()/r.Elapsed, 1)
		} else if r.Elapsed < worthDividing {
			r.Frame, r.Subtests = nil, nil
		}
		if r.Verdict == "" {
			r.Verdict = runner.Fail
		}
		if result.Failed && r.Passed() {
			r.Always = cmp.Or(r.Always, e.masked(r, raced))
		}
		r.SetEvents(got.Events)
	}

	state := record.NewState()
	var paused []*record.Test
	visit := func(r *record.Test, late bool) {
		if r != nil && r.Suite != nil && r.Suite == seen.Suite {
			state.Note(r, late)
		}
	}
	resume := func() {
		for _, r := range paused {
			visit(r, true)
		}
		for _, r := range paused {
			state.Apply(r)
		}
		paused = nil
	}
	for _, began := range seen.Tests {
		if !isTestFunction(began.Name) {
			resume()
		}
		r := records[began.Name]
		visit(r, false)
		if state.Apply(r); r.Parallel {
			paused = append(paused, r)
		}
	}
	resume()
	visit(records[""], false)
}

// resultOf returns a test's part of a result, or nil if it did not begin.
// The binary itself fails if it ends badly and no test is to blame.
func resultOf(t *test, result *runner.Result) *runner.Test {
	if !t.isMain() {
		return result.Tests[t.name]
	}
	main := &runner.Test{Verdict: runner.Pass, Elapsed: result.Startup.Seconds(), Events: slices.Concat(result.Before, []runner.Event{{}}, result.After)}
	main.Events = slices.DeleteFunc(main.Events, func(e runner.Event) bool { return strings.HasPrefix(e.Output, "-test.shuffle ") })
	blamed := false
	for _, other := range result.Tests {
		blamed = blamed || other.Verdict == runner.Fail
	}
	if result.Failed && (!blamed || !result.Finished) {
		main.Verdict = runner.Fail
	}
	return main
}
