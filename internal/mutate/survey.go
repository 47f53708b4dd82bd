package mutate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
)

// A sighting is what the survey saw of one mutant.
type sighting struct {
	reached, infected roaring.Bitmap

	// The same, where it is not known by whom.
	shared, outside [2]bool
}

const (
	// Quick tests are surveyed several times. That shows flaky ones, and values that vary from run to run.
	surveyRepeats = 8
	surveyTime    = 200 * time.Millisecond

	// A test that takes this long is surveyed beside the others.
	slowTest = 500 * time.Millisecond
)

// survey runs, with no mutant on, the tests that may reach a mutant that the tester has yet to see.
func (t *tester) survey(ctx context.Context) error {
	quick := roaring.BitmapOf(t.main().position)
	for m, seen := range t.sightings {
		if seen == nil {
			t.sightings[m] = new(sighting)
			quick.Or(t.mayReach(m))
		}
	}
	var sets []*roaring.Bitmap
	for one := range t.each(quick.Clone()) {
		if alone := roaring.BitmapOf(one.position); one.Name != "" && !one.Parallel && one.duration() >= slowTest && t.batch(alone).took < 2*one.duration() {
			sets = append(sets, alone)
			quick.Remove(one.position)
		}
	}
	return each(ctx, append(sets, quick), t.engine.pool.workers, t.surveySome)
}

func (t *tester) surveySome(ctx context.Context, set *roaring.Bitmap) error {
	skipped := map[*test]*run{} // nil once it has passed
	for began, passes := time.Now(), 0; passes == 0 || passes < surveyRepeats && time.Since(began) < surveyTime; {
		// What delicate tests reach is taken from their records.
		chosen := roaring.New()
		for one := range t.each(set) {
			if !one.is(delicate) {
				chosen.Add(one.position)
			}
		}
		if chosen.IsEmpty() {
			break
		}
		b := t.batch(chosen)
		r, err := t.launchClean(ctx, b, probe.Survey)
		if err != nil {
			return err
		}
		passes++
		for _, one := range t.blame(r) {
			if !one.is(excluded) {
				passes = 0
				if err := t.examine(ctx, one, b, r); err != nil {
					return err
				}
			}
		}
		for one := range t.each(b.tests) {
			if _, seen := skipped[one]; r.verdict(one) == runner.Pass {
				skipped[one] = nil
			} else if r.verdict(one) == runner.Skip && !seen {
				skipped[one] = r
			}
		}
		if t.noteSightings(r.trace); r.trace == nil && passes > 0 {
			for one := range t.each(chosen) {
				one.standing.Store(delicate) // the probes do not report
			}
		}
	}
	// A test that skips for want of what the sandbox withholds would let every mutant through, and say nothing.
	for one, r := range skipped {
		if r != nil && one.Verdict == runner.Pass && !t.engine.Unboxed && !one.is(excluded) {
			t.exclude(one, cmp.Or(r.box.Refused(r.output(one)), SkipsInSandbox), r.output(one))
		}
	}
	return nil
}

func (t *tester) noteSightings(trace *probe.Trace) {
	if trace == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range trace.Windows {
		for _, hit := range w.Hits {
			s := t.engine.byID[hit.File]
			if s == nil {
				continue
			}
			switch seen, kind := t.sightings[s.all[hit.Index/2]], hit.Index%2; {
			case seen == nil:
			case w.Run != nil && t.byName[w.Run.Name] != nil:
				[]*roaring.Bitmap{&seen.reached, &seen.infected}[kind].Add(t.byName[w.Run.Name].position)
			case w.Shared:
				seen.shared[kind] = true
			default:
				seen.outside[kind] = true
			}
		}
	}
}

// witnesses returns the tests that reach a mutant, and those of them in which it may change a value.
func (t *tester) witnesses(m *target) (reached, infected *roaring.Bitmap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen, may := t.sightings[m], t.mayReach(m)
	if !m.woven {
		return may, may.Clone()
	}
	sets := [2]*roaring.Bitmap{seen.reached.Clone(), seen.infected.Clone()}
	for kind, set := range sets {
		inTests := !set.IsEmpty() || seen.shared[kind]
		for one := range t.each(may) {
			// What a test's goroutines do after it shows in the tests that follow.
			if seen.outside[kind] || one.is(delicate) || seen.shared[kind] && (one.Parallel || one.Units == nil) ||
				inTests && slices.Contains(one.Writes, record.Goroutines) {
				set.Add(one.position)
			}
		}
	}
	return sets[0], sets[1]
}

// measure notes what each test took in a run without mutants.
func (t *tester) measure(b *batch, r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for one := range t.each(b.tests) {
		if r.passed(one) {
			one.passes++
		}
	}
	if r.trace == nil || r.Failed && !r.Finished {
		return
	}
	spent := map[*probe.Run]spending{}
	startup, shared := spending{took: r.Elapsed}, spending{}
	for _, w := range r.trace.Windows {
		switch own := spent[w.Run]; {
		case w.Run != nil:
			spent[w.Run], startup.took = spending{own.steps + w.Steps, own.took + w.Took}, startup.took-w.Took
		case w.Shared:
			shared, startup.took = spending{shared.steps + w.Steps, shared.took + w.Took}, startup.took-w.Took
		default:
			startup.steps += w.Steps
		}
	}
	t.startup.raise(startup)
	t.parallel.raise(shared)
	for _, traced := range r.trace.Runs {
		if one, own := t.byName[traced.Name], spent[traced]; one != nil && r.Tests[one.Name] != nil {
			if traced.Parallel {
				// The time that a test reports leaves out its parallel subtests.
				own.took += max(time.Duration(r.Tests[one.Name].Elapsed*float64(time.Second)), shared.took/time.Duration(len(r.trace.Runs)))
			}
			one.raise(own)
			one.measured = true
		}
	}
}
