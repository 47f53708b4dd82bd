package record

import (
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// A Subtest is a part of a test that can be skipped while the rest runs.
type Subtest struct {
	_     struct{} `cbor:",toarray"`
	Name  string
	Units *roaring.Bitmap // beyond the test's frame
}

// entangling are the effects by which subtests could meet where the guest does not look.
const entangling = source.Spawns | source.Schedules | source.WritesFiles | source.MakesTemp | source.Goroutines | source.Talks

// divide splits a finished record into a frame and subtests, if nothing that one subtest did could reach another.
func (l *ledger) divide(r *Test, t *owner, common *account) {
	if t.run == nil || t.run.Parallel || t.run.Entangled || len(t.run.Subtests) == 0 || t.outside ||
		r.Always != "" || len(r.Writes)+len(r.Restores) > 0 || r.Effects&entangling != 0 ||
		// The testing package numbers subtests of one name in the order that they run.
		slices.ContainsFunc(t.run.Subtests, func(s probe.Subtest) bool { return strings.Contains(s.Name, "#") }) {
		return
	}
	unitsOf := func(hits []probe.Site) *roaring.Bitmap {
		a := l.open()
		for _, hit := range hits {
			for _, s := range l.files[hit.File].sites(hit.Index) {
				a.site(s)
			}
		}
		a.close(newOwner(nil))
		return roaring.And(bitmapOf(a.ids), r.Units)
	}
	hits, done := l.trace.Windows[t.run.First].Hits, 0
	var between []probe.Site
	onlyInSubtests := roaring.New()
	for _, s := range t.run.Subtests {
		between, done = append(between, hits[done:s.FirstHit]...), s.EndHit
		r.Subtests = append(r.Subtests, Subtest{Name: s.Name, Units: unitsOf(hits[s.FirstHit:s.EndHit])})
		onlyInSubtests.Or(r.Subtests[len(r.Subtests)-1].Units)
	}
	onlyInSubtests.AndNot(unitsOf(append(between, hits[done:]...)))
	onlyInSubtests.AndNot(bitmapOf(common.ids))
	r.Frame = roaring.AndNot(r.Units, onlyInSubtests)
	for _, s := range r.Subtests {
		s.Units.AndNot(r.Frame)
	}
}

// Complete adds to the new record of a test what its older one knew of the subtests that were
// skipped. It reports false if the run showed that skipping them was not safe after all.
func (t *Test) Complete(older *Test, skipped []string) bool {
	isSkipped := func(s Subtest) bool { return slices.Contains(skipped, s.Name) }
	ran := slices.DeleteFunc(slices.Clone(older.Subtests), isSkipped)
	if t.Frame == nil || len(ran) != len(t.Subtests) || slices.ContainsFunc(ran, func(old Subtest) bool {
		return !slices.ContainsFunc(t.Subtests, func(s Subtest) bool { return s.Name == old.Name })
	}) {
		return false
	}
	adopt := func(units *roaring.Bitmap) *roaring.Bitmap {
		adopted := roaring.New()
		units.Iterate(func(id uint32) bool {
			t.Depend(older.Suite.Units[id])
			adopted.Add(t.Suite.intern(older.Suite.Units[id]))
			return true
		})
		return adopted
	}
	t.Frame.Or(adopt(older.Frame))
	for _, s := range older.Subtests {
		if isSkipped(s) {
			t.Subtests = append(t.Subtests, Subtest{Name: s.Name, Units: adopt(s.Units)})
		}
	}
	known := slices.Collect(t.Keys)
	for key := range older.Keys {
		if !slices.Contains(known, key) {
			t.read(key)
		}
	}
	t.Effects, t.Sets = t.Effects|older.Effects, append(t.Sets, slices.DeleteFunc(slices.Clone(older.Sets), func(s Set) bool { return slices.Contains(t.Sets, s) })...)
	return true
}
