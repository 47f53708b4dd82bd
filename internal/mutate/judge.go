package mutate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/source"
)

// An attempt is one mutant meeting one tester's tests.
type attempt struct {
	*tester
	mutant *target
	trial  *trial

	queue     []*test         // likeliest killer first
	ran       *roaring.Bitmap // those that have left it
	last      *roaring.Bitmap // the latest process's tests
	favourite *test           // it killed the mutant before
	rounds    int             // of the aftermath
	footprint *record.Footprint

	builds  map[bool]string // the mutant's own binaries, by whether they are plain
	folders []string
}

const (
	// firstAllowance is the test time that is worth as much as starting another process.
	firstAllowance = time.Millisecond
	buildTime      = 300 * time.Millisecond

	// endless is enough for all the tests, and can still grow without overflow. Each crash takes a round, so there may be many.
	endless time.Duration = 1 << 60

	roundsBeforeWhole = 2
)

// errAgain says that a test's standing changed, which may change whom a mutant should meet.
var errAgain = errors.New("judge again")

// cost foresees the time that a mutant will take, for the estimate of time left.
func (m *target) cost() time.Duration {
	if !m.woven && len(m.testers) > 0 {
		return buildTime
	}
	return 10 * firstAllowance
}

// judge runs a mutant against ever slower batches of tests, until one kills it or none is left.
func (e *engine) judge(ctx context.Context, m *target) error {
	var attempts []*attempt
	defer func() {
		for _, a := range attempts {
			for _, dir := range a.folders {
				_ = os.RemoveAll(dir) // it goes with the scratch folder otherwise
			}
		}
	}()
	for _, t := range m.testers {
		if !t.trialOf(m).complete(e.Matrix) {
			attempts = append(attempts, t.begin(m))
		}
	}
	open, over := slices.Clone(attempts), e.Weak
	for allowance := firstAllowance; len(open) > 0 && !over; allowance = min(4*allowance, endless) {
		for _, a := range open {
			if over {
				break
			} else if err := a.advance(ctx, allowance); errors.Is(err, errAgain) {
				return e.judge(ctx, m)
			} else if err != nil {
				return err
			}
			over = a.trial.Invalid || len(a.trial.Killers) > 0 && !e.Matrix
		}
		open = slices.DeleteFunc(open, func(a *attempt) bool { return a.trial.Exhausted })
	}
	for _, a := range attempts {
		a.trial.Exhausted = a.trial.Exhausted || e.Weak
		a.commit()
	}
	return nil
}

func (t *tester) begin(m *target) *attempt {
	reached, infected := t.witnesses(m)
	suspects := infected.Clone()
	for one := range t.each(&t.unknown.tests) {
		if one.opaque() {
			suspects.Add(one.position)
		}
	}
	a := &attempt{
		tester: t, mutant: m, ran: roaring.New(), builds: map[bool]string{}, queue: slices.Collect(t.each(suspects)),
		trial: &trial{Key: m.key, ID: m.ID, Package: m.subject.pkg.ImportPath, Reached: reached, Infected: infected},
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	a.footprint, a.favourite = t.footprints.New(), t.favourites[m.ID]
	// The best test has the most chance of a kill for its time. Mutants of one function tend to have the same killers.
	kills := t.kills[m.place()]
	price := func(one *test) float64 {
		if one == a.favourite {
			return 0
		}
		return float64(a.costOf(one)+firstAllowance/4) / float64(1+4*kills[one])
	}
	slices.SortStableFunc(a.queue, func(x, y *test) int { return cmp.Compare(price(x), price(y)) })
	return a
}

func (a *attempt) costOf(one *test) time.Duration {
	if one.is(delicate) {
		return buildTime + one.duration()
	}
	return one.duration()
}

// advance runs the next tests that fit an allowance, if there are any.
func (a *attempt) advance(ctx context.Context, allowance time.Duration) error {
	if len(a.queue) == 0 {
		a.queue = a.aftermath()
		a.trial.Exhausted, allowance = len(a.queue) == 0, endless
	} else if !a.mutant.woven && len(a.builds) == 0 && a.tester != a.mutant.testers[0] && allowance < buildTime {
		return nil
	}
	chosen := roaring.New()
	a.mu.Lock()
	allowance = max(allowance, a.startup.took/2)
	for _, one := range a.queue {
		if cost := a.costOf(one); cost <= allowance || one == a.favourite {
			allowance -= cost
			chosen.Add(one.position)
		}
	}
	a.mu.Unlock()
	if chosen.IsEmpty() {
		return nil
	}

	b := a.batch(chosen)
	r, err := a.try(ctx, b)
	if r == nil {
		return err
	}
	blamed := a.blame(r)
	for _, one := range blamed {
		if !a.engine.Matrix && len(a.trial.Killers) > 0 {
			return nil
		} else if err := a.accuse(ctx, one, b, r); err != nil {
			return err
		}
	}
	// Tests that a failure kept from running wait for another process, unless they would fare no better there.
	before := len(a.queue)
	a.drop(func(one *test) bool {
		return r.passed(one) && b.tests.Contains(one.position) || slices.Contains(blamed, one)
	})
	if len(a.queue) == before || !r.Failed {
		a.drop(func(one *test) bool { return chosen.Contains(one.position) })
	}
	a.last = b.tests
	return nil
}

func (a *attempt) drop(done func(*test) bool) {
	a.queue = slices.DeleteFunc(a.queue, func(one *test) bool {
		is := done(one)
		if is {
			a.ran.Add(one.position)
		}
		return is
	})
}

// aftermath returns the tests to run together at the end, if any: a mutant that harms no test which
// runs it may still leave state that a later one reads.
func (a *attempt) aftermath() []*test {
	// A run that killers cut short would never seem complete.
	if a.rounds++; a.ran.IsEmpty() || a.rounds > 1 && len(a.trial.Killers) > 0 {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	keys := a.footprint.Changed()
	all, first, shares := a.ran.Clone(), a.ran.Minimum(), false
	for one := range a.each(a.ran) {
		keys = slices.Concat(keys, one.Writes, one.Restores) // the mutant may have left these unwritten
	}
	// Nearly every test reads this key. Where only tests assign to such variables, a mutant can reach no more
	// than what is behind them, and each library has a key of its own for that.
	seen := map[string]bool{source.LibraryVariables: !a.footprint.SetsLibraries()}
	follow := func(g *group) {
		for one := range a.each(&g.tests) {
			if one.position > first || one.Parallel {
				if shares = true; all.CheckedAdd(one.position) {
					keys = slices.Concat(keys, one.Writes, one.Restores)
				}
			}
		}
	}
	follow(&a.unknown)
	a.trial.Shared = nil
	for i := 0; i < len(keys); i++ { //nolint:intrange // the list grows
		if key := keys[i]; !seen[key] {
			if seen[key], a.trial.Shared = true, append(a.trial.Shared, key); a.readers[key] != nil {
				follow(a.readers[key])
			}
		}
	}
	tests := slices.Collect(a.each(all))
	if !shares || !slices.ContainsFunc(tests, func(one *test) bool { return !a.last.Contains(one.position) }) {
		return nil
	} else if a.rounds > roundsBeforeWhole {
		return slices.Collect(a.each(roaring.Flip(roaring.New(), 0, uint64(len(a.tests)))))
	}
	return tests
}

// try runs a batch with the mutant on. It returns nothing if the mutant turns out not to compile.
func (a *attempt) try(ctx context.Context, b *batch) (*run, error) {
	m := a.mutant
	o := order{
		batch: b, binary: a.binary, limit: timeLimit(b.took, b.busy), failFast: !a.engine.Matrix,
		trial: probe.Trial{Package: m.subject.id, Mutant: m.index, Steps: b.budget(), Patience: b.patience()},
	}
	if !m.woven || b.plain {
		var err error
		if o.binary, err = a.ownBinary(ctx, b.plain); o.binary == "" {
			return nil, err
		}
	}
	r, err := a.launch(ctx, o)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for one := range a.each(b.tests) {
		if r.passed(one) {
			one.passes++
		}
	}
	a.footprint.Add(r.trace, r.Result, r.box.Outside)
	return r, nil
}

// ownBinary builds the tests with the mutant's replacement in the source.
func (a *attempt) ownBinary(ctx context.Context, plain bool) (string, error) {
	if path := a.builds[plain]; path != "" {
		return path, nil
	}
	dir, built, err := a.buildAlone(ctx, recipe{probes: !plain, applied: a.mutant})
	switch a.folders = append(a.folders, dir); {
	case err != nil:
		return "", err
	case built.OK:
		a.builds[plain] = built.Binary
		return built.Binary, nil
	case !complaint.MatchString(built.Problem):
		return "", fmt.Errorf("building mutant %s: %s", a.mutant.ID, cmp.Or(built.Problem, "the go command failed"))
	}
	// The tests, or another package, need the code as it is.
	a.trial.Invalid = true
	a.footprint.Blind()
	return "", nil
}
