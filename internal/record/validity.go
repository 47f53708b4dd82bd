package record

import (
	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/source"
)

// A Validity is a stored suite, with what is known so far of whether its units hold.
// It reads source only for a unit that is asked about, and whose package has changed.
type Validity struct {
	*Suite
	program func() *source.Program
	inputs  *Inputs

	unknown *roaring.Bitmap // the units that may not hold, and have not been looked at
	broken  *roaring.Bitmap
}

// Validate prepares to check a suite of target's against the present source and inputs.
func Validate(stored *Suite, target *source.Package, program func() *source.Program, inputs *Inputs) *Validity {
	v := &Validity{Suite: stored, program: program, inputs: inputs, unknown: stored.Stale.Clone(), broken: roaring.New()}
	changed := map[string]bool{}
	for scope, sum := range stored.Scopes {
		changed[scope] = target.ScopeSum(scope) != sum
	}
	for id, u := range stored.Units {
		if u.Kind < source.FirstInputKind && changed[u.Scope] || u.Kind >= source.FirstInputKind && u.Kind != StateUnit {
			v.unknown.Add(uint32(id))
		}
	}
	return v
}

// AllHold reports whether each of some units still has its hash.
func (v *Validity) AllHold(units *roaring.Bitmap) bool {
	if units.Intersects(v.unknown) {
		for _, id := range roaring.And(units, v.unknown).ToArray() {
			v.UnitHolds(id)
		}
	}
	return !units.Intersects(v.broken)
}

// UnitHolds reports whether one unit does.
func (v *Validity) UnitHolds(id uint32) bool {
	if v.unknown.CheckedRemove(id) {
		u := v.Units[id]
		if u.Kind >= source.FirstInputKind && !v.inputs.Holds(u) || u.Kind < source.FirstInputKind && !v.program().Holds(u) {
			v.broken.Add(id)
		}
	}
	return !v.broken.Contains(id)
}

// Broken lists those of some units that have been found not to hold.
func (v *Validity) Broken(units *roaring.Bitmap) []uint32 {
	return roaring.And(units, v.broken).ToArray()
}
