package mutate

import (
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// A batch is the tests of one process, with what they took without mutants.
type batch struct {
	tests *roaring.Bitmap
	names []string // nil if there are too many to list: all run but those in skip
	skip  []string

	plain     bool // it needs a binary without probes or switches
	contained bool // it changes nothing that another process could notice
	spawns    bool // it may leave goroutines running
	racy      bool // its steps may depend on timing
	measured  bool
	limits    map[string]time.Duration // for each serial test, with a mutant on
	spending
	busy time.Duration // the part of took that is not waiting
}

// batch returns some tests with their set-up.
func (t *tester) batch(chosen *roaring.Bitmap) *batch {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := &batch{tests: roaring.BitmapOf(t.main().position), names: []string{}, contained: true, measured: true, spending: t.startup}
	for one := range t.each(chosen) {
		b.tests.Or(t.setUpOf(one))
		b.plain = b.plain || one.is(delicate)
	}
	length := 0
	for one := range t.each(b.tests) {
		length += len(one.Name) + 1
	}
	tooLong := length > runner.MaxPattern-1<<10
	if tooLong {
		b.tests.AddRange(0, uint64(len(t.tests)))
	}
	b.busy, b.limits = b.took, map[string]time.Duration{}
	parallel := false
	for _, position := range b.tests.ToArray() {
		one := t.tests[position]
		if one.Name != "" && (one.is(excluded) || one.is(delicate) && !b.plain) {
			b.tests.Remove(position)
			b.skip = append(b.skip, one.Name)
			continue
		} else if one.Name != "" {
			b.names, b.measured = append(b.names, one.Name), b.measured && one.measured && !one.opaque()
			if !one.Parallel && one.Units != nil {
				b.limits[one.Name] = timeLimit(one.duration(), one.busy())
			}
			b.steps, b.took, b.busy = b.steps+one.steps, b.took+one.duration(), b.busy+one.busy()
		}
		parallel, b.contained = parallel || one.Parallel, b.contained && one.Contained
		b.spawns = b.spawns || one.Units == nil || one.Effects&(source.Spawns|source.Schedules) != 0
	}
	if b.racy = b.spawns || parallel; parallel {
		b.steps += t.parallel.steps
	}
	if tooLong {
		b.names = nil
	} else {
		b.skip = nil
	}
	return b
}

func (t *tester) setUpOf(one *test) *roaring.Bitmap {
	if one.setUp == nil {
		one.setUp = roaring.New()
		for _, position := range t.WithSetUp(int(one.position)) {
			one.setUp.AddInt(position)
		}
	}
	switch {
	case one.is(ordinary) && one.Units != nil, one.is(ordinary) && one.Name == "":
		return one.setUp
	case one.Parallel: // it goes on after all the serial tests
		return roaring.Flip(roaring.New(), 0, uint64(len(t.tests)))
	}
	return roaring.Flip(roaring.New(), 0, uint64(one.position)+1)
}

func (t *test) duration() time.Duration {
	if t.measured {
		return t.took
	}
	return time.Duration(t.Elapsed * float64(time.Second))
}

func (t *test) busy() time.Duration {
	if t.Busy == 0 {
		return t.duration() // it is quick, so nobody looked
	}
	return time.Duration(t.Busy * float64(t.duration()))
}

const (
	// A mutant counts as endless once it has taken this many times the steps of a clean run, and some more.
	slowdown   = 10
	spareSteps = 1 << 16

	// Steps can be very cheap, and a loop that has lost its early exit may need millions. So it also gets this long.
	leastTime = 30 * time.Millisecond

	// spareTime is for a loaded machine. It is spent only by a mutant that blocks, or loops inside a library.
	spareTime = 2 * time.Second
)

// budget is zero if nothing is known of the steps.
func (b *batch) budget() int64 {
	if !b.measured {
		return 0
	}
	return slowdown*b.steps + spareSteps
}

func (b *batch) patience() time.Duration {
	if b.racy {
		return leastTime + 3*b.took
	}
	return leastTime
}

func timeLimit(took, busy time.Duration) time.Duration { return 2*took + 2*slowdown*busy + spareTime }
