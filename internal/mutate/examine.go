package mutate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/runner"
)

// evidence is what speaks for a test's being reliable.
type evidence struct {
	passes      int
	controls    int // runs without mutants, with only its set-up
	controlTime time.Duration
}

const (
	// A test that fails one run in ten has about one chance in seventy of passing this often first.
	enoughPasses = 40

	controlTime = 100 * time.Millisecond // for each test, beyond its first control
	inquiryTime = 2 * time.Second
)

// accuse decides whether a test's failure is the mutant's doing, and if so counts the kill.
// Until a test is known to be reliable, it must fail again with the mutant and pass without it.
func (a *attempt) accuse(ctx context.Context, one *test, b *batch, r *run) error {
	if one.is(excluded) || slices.Contains(a.trial.Killers, one.position) {
		return nil
	}
	a.mu.Lock()
	known := one.evidence
	a.mu.Unlock()
	alone := a.batch(roaring.BitmapOf(one.position))
	repeats := r.overran() && !b.racy || known.passes >= enoughPasses && !r.timedOut
	needed := alone
	for _, again := range []*batch{alone, b, b} {
		if repeats {
			break
		}
		second, err := a.try(ctx, again)
		if second == nil {
			return err
		}
		// In a crash among parallel tests, any of them can seem the one to blame.
		if needed, repeats = again, slices.Contains(a.blame(second), one) || second.Failed && !second.Finished && one.Parallel; repeats {
			r = second
		}
	}
	if !repeats {
		// Either the test is flaky or the mutant makes it so, and rarely.
		if failed, _, err := a.repeat(ctx, one, b); err != nil || failed == nil {
			return err
		}
		a.exclude(one, Flaky, r.output(one))
		return errAgain
	}

	if !needed.tests.Equals(alone.tests) || known.controls == 0 || known.passes < enoughPasses && known.controlTime < controlTime {
		control, err := a.launchClean(ctx, needed, probe.NoMutant)
		if err != nil {
			return err
		}
		if !control.passed(one) && control.Failed {
			if err := a.examine(ctx, one, needed, control); err != nil {
				return err
			}
			return errAgain
		}
		a.mu.Lock()
		one.controls, one.controlTime = one.controls+1, one.controlTime+control.Elapsed
		a.mu.Unlock()
	}
	a.convict(one, r)
	return nil
}

func (a *attempt) convict(one *test, r *run) {
	if len(a.trial.Killers) == 0 {
		a.trial.Timeout = r.timedOut || r.overran()
	}
	a.trial.Killers = append(a.trial.Killers, one.position)
	a.mu.Lock()
	defer a.mu.Unlock()
	at := a.mutant.place()
	if a.kills[at] == nil {
		a.kills[at] = map[*test]int{}
	}
	a.kills[at][one]++
}

// examine finds out why a test failed without a mutant, and raises its standing.
func (t *tester) examine(ctx context.Context, one *test, b *batch, first *run) error {
	standing := one.standing.Load()
	t.inquiry.Lock()
	defer t.inquiry.Unlock()
	if !one.is(standing) || standing == excluded {
		return nil // someone else has just found out
	}
	// Errors such as the sandbox causes are also what many a passing test logs.
	refused := first.box.Refused(first.output(one))
	for tried := standing; tried < excluded && refused == ""; tried++ {
		if one.standing.Store(tried); tried > standing {
			b = t.batch(roaring.BitmapOf(one.position))
		}
		switch failed, passed, err := t.repeat(ctx, one, b); {
		case err != nil:
			one.standing.Store(standing)
			return err
		case passed && failed == nil && tried > standing:
			return nil
		case passed:
			t.exclude(one, Flaky, first.output(one))
			return nil
		}
	}
	why := Fails
	if !t.engine.Unboxed && one.Passed() {
		why = cmp.Or(first.box.Refused(runner.Text(first.Events)), FailsInSandbox)
	}
	t.exclude(one, cmp.Or(refused, why), first.output(one))
	return nil
}

// repeat runs a batch without mutants until a test has both passed and failed, or it seems that it will not.
func (t *tester) repeat(ctx context.Context, one *test, b *batch) (failed *run, passed bool, err error) {
	for n, began := 0, time.Now(); (failed == nil || !passed) && (n == 0 || n < enoughPasses && time.Since(began) < inquiryTime); n++ {
		r, err := t.launchClean(ctx, b, probe.NoMutant)
		if err != nil {
			return nil, false, err
		}
		if r.passed(one) {
			passed = true
		} else {
			failed = r
		}
	}
	return failed, passed, nil
}

func (t *tester) exclude(one *test, why, output string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	one.exclude(why, output)
	t.dirty = true
}

func (t *test) exclude(why, output string) {
	t.why, t.output = why, output
	t.standing.Store(excluded)
}

func (r *run) output(t *test) string {
	if got := r.Tests[t.Name]; got != nil {
		return runner.Text(got.Events)
	}
	return runner.Text(slices.Concat(r.Before, r.After))
}
