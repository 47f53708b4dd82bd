package mutate

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/store"
)

// trialFormat is the version of the stored form of a [docket].
const trialFormat = "1"

// A trial is what came of one mutant meeting one tester's tests.
//
// It holds while all that its runs depended on holds, and so do the records that it rests on: for
// a kill those of its killers, and for the absence of more, those of every test that could be one.
type trial struct {
	_       struct{} `cbor:",toarray"`
	Key     digest.Sum
	ID      string
	Package string

	Reached, Infected *roaring.Bitmap
	Killers           []uint32
	Timeout           bool // the first killer did not end
	Exhausted         bool // no test is left to try
	Invalid           bool // the mutant does not build

	Shared []string // the state that its runs could change
	Basis  digest.Sum

	footprint *record.Test
	tester    *tester
}

// A docket is the stored form of a tester's trials.
type docket struct {
	Footprints *record.Suite // one for each trial
	Trials     []*trial
	Tests      []entry // by position
}

type entry struct {
	_           struct{} `cbor:",toarray"`
	Name        string
	Stamp       digest.Sum
	Why, Output string // if it is excluded
}

// A shelf holds a tester's trials.
type shelf struct {
	trials     map[digest.Sum]*trial
	favourites map[string]*test // by ID, the killers in trials that no longer hold
	validities map[*record.Suite]*record.Validity
	dirty      bool
}

func (t *tester) docketKey() digest.Sum {
	e := t.engine
	return new(digest.Builder).Strings("trials", trialFormat, mutant.Revision, e.session.Args.Run, e.session.Args.Skip).
		Strings(fmt.Sprint(e.Weak, e.Unboxed, e.Memory, e.session.Args.Verbose), os.Getenv("WINNOW_SANDBOX")).Sums(t.Key).Sum()
}

// load takes in the stored trials that still hold. Mutated are the subjects that the tester links.
func (t *tester) load(mutated map[string]*subject) {
	t.shelf = shelf{trials: map[digest.Sum]*trial{}, favourites: map[string]*test{}, validities: map[*record.Suite]*record.Validity{}}
	present := map[digest.Sum]*target{}
	for _, s := range mutated {
		for _, m := range s.all {
			present[m.key] = m
		}
	}
	for _, versions := range store.Recent(t.engine.store.Versions(t.docketKey()), t.Package.Source()) {
		for _, v := range versions {
			if d := new(docket); t.engine.store.Load(v, d) {
				t.take(d, mutated, present)
			}
		}
		if versions[0].Tag == t.Package.Source() {
			break
		}
	}
	for _, m := range t.targets {
		if tr := t.trials[m.key]; tr != nil && len(t.engine.IDs) > 0 {
			delete(t.trials, m.key)
		}
	}
}

func (t *tester) take(d *docket, mutated map[string]*subject, present map[digest.Sum]*target) {
	validity := record.Validate(d.Footprints, t.Package, t.program, t.engine.inputs)
	t.validities[d.Footprints] = validity
	now, same, moved := make([]*test, len(d.Tests)), make([]bool, len(d.Tests)), false
	for i, e := range d.Tests {
		now[i] = t.byName[e.Name]
		same[i], moved = now[i] != nil && now[i].stamp == e.Stamp, moved || now[i] == nil || int(now[i].position) != i
		if same[i] && e.Why != "" && !now[i].is(excluded) {
			now[i].exclude(e.Why, e.Output)
		}
	}
	move := func(set *roaring.Bitmap) *roaring.Bitmap {
		if !moved {
			return set
		}
		after := roaring.New()
		for _, position := range set.ToArray() {
			if now[position] != nil {
				after.Add(now[position].position)
			}
		}
		return after
	}
	for i, tr := range d.Trials {
		m, footprint := present[tr.Key], d.Footprints.Tests[i]
		if len(tr.Killers) > 0 && t.favourites[tr.ID] == nil {
			t.favourites[tr.ID] = now[tr.Killers[0]]
		}
		// The trials of packages that this run leaves alone are kept for a later one to check.
		if t.trials[tr.Key].complete(t.engine.Matrix) || m == nil && mutated[tr.Package] != nil || footprint.Units == nil || footprint.Always != "" || !validity.AllHold(footprint.Units) ||
			slices.ContainsFunc(tr.Killers, func(position uint32) bool { return !same[position] }) {
			continue
		}
		for k, position := range tr.Killers {
			tr.Killers[k] = now[position].position
		}
		footprint.Suite, tr.footprint, tr.tester, tr.Reached, tr.Infected = d.Footprints, footprint, t, move(tr.Reached), move(tr.Infected)
		tr.Exhausted = tr.Exhausted && (m == nil || t.basis(m, tr) == tr.Basis)
		t.trials[tr.Key] = tr
	}
}

// basis sums up the tests that a mutant could affect.
func (t *tester) basis(m *target, tr *trial) (sum digest.Sum) {
	groups := t.groupsFor(m)
	for _, key := range tr.Shared {
		if t.readers[key] != nil {
			groups = append(groups, t.readers[key])
		}
	}
	for _, g := range groups {
		sum += g.stamp
	}
	return sum
}

// commit makes an attempt's trial the tester's.
func (a *attempt) commit() {
	t, tr := a.tester, a.trial
	t.mu.Lock()
	defer t.mu.Unlock()
	tr.footprint, tr.tester, tr.Basis = a.footprint.Record(tr.Package, a.mutant.Decls[0]), t, t.basis(a.mutant, tr)
	// What a test that must always run does with the mutant may be otherwise next time.
	rests := roaring.Or(tr.Reached, &t.unknown.tests)
	if !tr.Exhausted {
		rests = roaring.BitmapOf(tr.Killers...)
	}
	for one := range t.each(rests) {
		if one.Always != "" || one.Marked || one.Units == nil && one.Name != "" {
			tr.footprint.Always = one.title()
		}
	}
	t.trials[tr.Key], t.dirty = tr, true
}

func (t *tester) trialOf(m *target) *trial {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.trials[m.key]
}

// killers returns those that are not excluded.
func (tr *trial) killers() []*test {
	if tr == nil {
		return nil
	}
	var killers []*test
	for _, position := range tr.Killers {
		if one := tr.tester.tests[position]; !one.is(excluded) {
			killers = append(killers, one)
		}
	}
	return killers
}

// complete reports whether the tester has no more to say.
func (tr *trial) complete(matrix bool) bool {
	return tr != nil && (tr.Exhausted || tr.Invalid || !matrix && len(tr.killers()) > 0)
}

func (m *target) decided(matrix bool) bool {
	all := true
	for _, t := range m.testers {
		tr := t.trialOf(m)
		if tr != nil && tr.Invalid || !matrix && len(tr.killers()) > 0 {
			return true
		}
		all = all && tr.complete(matrix)
	}
	return all
}

func (e *engine) wants() (wants []store.Want) {
	for _, t := range e.testers {
		wants = append(wants, store.Want{Key: t.docketKey(), Tag: t.Package.Source()})
	}
	return wants
}

func (e *engine) push(ctx context.Context) {
	store.Push(ctx, e.store, e.wants(), func(_ int, d *docket) *docket {
		d.Footprints = d.Footprints.Redacted(e.inputs, false)
		for i, tr := range d.Trials {
			if d.Footprints.Tests[i].Units == nil {
				tr.Shared = nil
			}
		}
		for i, test := range d.Tests {
			if d.Tests[i].Output = ""; !slices.Contains([]string{"", Fails, Flaky, SkipsInSandbox}, test.Why) {
				d.Tests[i].Why = FailsInSandbox // a refusal quotes the test
			}
		}
		return d
	})
}

func (e *engine) save() {
	for _, t := range e.testers {
		t.save()
	}
}

func (t *tester) save() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.dirty {
		return
	}
	var d docket
	var footprints []*record.Test
	for _, tr := range t.trials {
		d.Trials, footprints = append(d.Trials, tr), append(footprints, tr.footprint)
	}
	for _, one := range t.tests {
		d.Tests = append(d.Tests, entry{Name: one.Name, Stamp: one.stamp, Why: one.why, Output: one.output})
	}
	d.Footprints = record.Gather(t.Package, footprints, func(from *record.Suite, id uint32) bool {
		return t.validities[from] == nil || t.validities[from].UnitHolds(id)
	})
	if t.dirty = false; t.footprints == nil || t.program().Err == nil {
		t.engine.store.Add(t.docketKey(), t.Package.Source(), &d)
	}
}
