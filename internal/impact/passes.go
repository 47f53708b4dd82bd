package impact

import (
	"cmp"
	"slices"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// A pass can be owed to a failure in the same run, or to the absence of the tests that spoil it. Such a pass must not stand for the test.

const dataRace = "WARNING: DATA RACE"

// masked says why a new record's pass proves nothing, in a run in which another test failed. It is empty if the pass stands.
func (e *execution) masked(r *record.Test, raced bool) string {
	switch {
	case e.Args.FailFast && r.Parallel:
		return "-failfast may have kept its subtests from running"
	case raced && (r.Parallel || r.Effects&(source.Spawns|source.Schedules|source.Talks) != 0):
		return "it ran beside a data race, and each is reported only once"
	}
	return ""
}

// suspectPasses keeps tests that passed from being skipped while TestMain may have something against them:
// if it failed the run, or if it looks for leaked goroutines and another failure kept it from that.
func (e *execution) suspectPasses() {
	main := e.suite.main()
	if !e.last.Failed || main.record == nil {
		return
	}
	for _, t := range e.suite.tests {
		if r := t.record; t.fresh && r != nil && r.Passed() && !t.isMain() && (main.failed() && e.last.Finished ||
			main.record.Effects&source.Goroutines != 0 && slices.Contains(r.Writes, record.Goroutines)) {
			r.Always = cmp.Or(r.Always, "TestMain has not passed since it last ran")
		}
	}
}

// recovered reports whether a test that failed has passed, and no change of its own need be the reason.
func (s *suite) recovered(t *test) bool {
	r := t.last
	if r == nil || r.Among == 0 || t.result == nil || t.record == nil || !t.record.Passed() {
		return false
	}
	return r.NeedsAll || r.Units == nil || s.history.of(r.Suite).holds(r) || runner.Mentions(r.Events(), dataRace)
}

// isAsWide reports whether this run allows as many tests as the one in which a record's test failed.
func (s *suite) isAsWide(r *record.Test) bool { return s.countAllowed() >= min(r.Among, len(s.tests)) }

func (s *suite) countAllowed() (n int) {
	for _, t := range s.tests {
		if t.allowed {
			n++
		}
	}
	return n
}

// selectForRecovered selects every test if one that recovered must show that it passes among them.
func (s *suite) selectForRecovered() {
	if i := slices.IndexFunc(s.tests, func(t *test) bool { return s.recovered(t) && s.isAsWide(t.last) }); i >= 0 {
		s.selectAll(s.tests[i].name + " now passes, and other tests may have had a part in its failure")
	}
}

// noteFailures says in the new records what it will take to believe a later pass.
func (e *execution) noteFailures() {
	s, allowed := e.suite, e.suite.countAllowed()
	for _, t := range s.tests {
		switch r, before := t.record, cmp.Or(t.last, new(record.Test)); {
		case t.isMain() && t.failed() && !e.last.Finished: // a test's crash fails the binary too
		case t.failed():
			r.Among = max(allowed, before.Among)
			// If nothing of its own changed, the cause is elsewhere, perhaps where winnow cannot see.
			r.NeedsAll = r.NeedsAll || before.Units != nil && (before.NeedsAll && before.Confirmed != 0 ||
				before.Passed() && before.Always == "" && s.history.of(before.Suite).holds(before))
		case t.fresh && s.recovered(t) && (!t.result.whole || !s.isAsWide(before)):
			r.NeedsAll, r.Among = true, before.Among
		}
	}
}
