// Package record holds what each test depended on, and builds that from a trace.
//
// A record is a set of units, each with the hash that it had: source, files, environment
// variables, and versions of the state that tests share. It is valid while every hash holds.
// No path outside a module, no time and no commit is part of one, so records survive branch
// switches and fresh clones.
package record

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// Format is the version of the stored form of a [Suite].
const Format = "1"

// A Suite is the records of one package's tests, as of one version of its source.
type Suite struct {
	Source digest.Sum // the binary's source, which compiled and passed vet
	Tests  []*Test    // every test in that source, in order, then the binary itself under the empty name

	Units  []source.Unit
	Scopes map[string]digest.Sum // while a scope's sum is the same, its units hold, unless they are stale
	Stale  *roaring.Bitmap

	Own       digest.Sum   // check keys: of the package,
	Checked   []digest.Sum // and of its test files, sorted
	Linknames digest.Sum

	index map[source.Unit]uint32
}

// A Test is the record of one top-level test. It has no verdict if the test has never run.
type Test struct {
	Name    string
	Marked  bool    `cbor:",omitempty"` // its source says //winnow:always
	Verdict string  `cbor:",omitempty"`
	Elapsed float64 `cbor:",omitempty"`
	Output  []byte  `cbor:",omitempty"` // encoded events
	Ran     int64   `cbor:",omitempty"` // when its process began, in nanoseconds; it only ranks records of one source

	Units  *roaring.Bitmap `cbor:",omitempty"` // nil if what it depended on is unknown
	Sum    digest.Sum      `cbor:",omitempty"` // of those units
	Always string          `cbor:",omitempty"` // why they do not tell the whole story
	Extra  digest.Sum      `cbor:",omitempty"` // of the inputs that the configuration adds

	Covers *roaring.Bitmap `cbor:",omitempty"` // the statements that it ran, if they had probes

	// If its subtests can be skipped one by one, Units is the frame and all of theirs.
	Frame    *roaring.Bitmap `cbor:",omitempty"`
	Subtests []Subtest       `cbor:",omitempty"`

	Parallel bool     `cbor:",omitempty"`
	Reads    []uint32 `cbor:",omitempty"` // state units
	Writes   []string `cbor:",omitempty"` // keys of state that it left changed,
	Restores []string `cbor:",omitempty"` // or left as the first test found it
	Sets     []Set    `cbor:",omitempty"`
	// Foreseen is state that an edit looked like making it change, and Untried the tests that read some, and have not run with it since.
	Foreseen, Untried []string `cbor:",omitempty"`

	Effects    source.Effect `cbor:",omitempty"`
	StartsSelf bool          `cbor:",omitempty"` // it runs the test binary, and may ask it for any test
	Contained  bool          `cbor:",omitempty"` // neither it nor the start changes anything that another process could notice
	Busy       float64       `cbor:",omitempty"` // for a slow test, the most that it can have used of one processor

	// For a failure.
	Confirmed digest.Sum `cbor:",omitempty"` // its output, if the test is known to fail in the whole package too
	NeedsAll  bool       `cbor:",omitempty"` // other tests may have a part in it, so it is tried again among them all
	Among     int        `cbor:",omitempty"` // how many tests the run allowed; a pass among fewer keeps this and NeedsAll

	Suite *Suite `cbor:"-"`
}

// A Set is an assignment to shared state that a test ran, whether or not the value stayed.
type Set struct {
	_       struct{} `cbor:",toarray"`
	Key, By string
}

// Load reads a version of a suite, or returns nil if it is damaged.
func Load(st *store.Store, v store.Version) *Suite {
	s := new(Suite)
	if !st.Load(v, s) || s.Stale == nil {
		return nil
	}
	for _, t := range s.Tests {
		t.Suite = s
	}
	return s
}

// Events returns what the test printed.
func (t *Test) Events() []runner.Event {
	var events []runner.Event
	_ = store.Decode(t.Output, &events) // it was checksummed, and none is fine
	return events
}

// SetEvents keeps what the test printed.
func (t *Test) SetEvents(events []runner.Event) {
	t.Output, _ = store.Encode(events) // strings and numbers always encode
}

// Passed reports whether the test ended without failing.
func (t *Test) Passed() bool { return t.Verdict == runner.Pass || t.Verdict == runner.Skip }

// Depend adds a unit to a record that is not stored yet.
func (t *Test) Depend(u source.Unit) {
	if t.Units.CheckedAdd(t.Suite.intern(u)) {
		t.Sum += weigh(u)
	}
}

// ReadsChanged reports whether a file that the test read is otherwise now.
func (t *Test) ReadsChanged(now *Inputs) (changed bool) {
	if slices.ContainsFunc(t.Reads, func(id uint32) bool { return t.Suite.Units[id].Name == AnyFile }) {
		t.Units.Iterate(func(id uint32) bool {
			u := t.Suite.Units[id]
			changed = (u.Kind == FileUnit || u.Kind == StatUnit) && !now.Holds(u)
			return !changed
		})
	}
	return changed
}

// weigh gives a unit's share in the sum of a set of units.
func weigh(u source.Unit) digest.Sum {
	return new(digest.Builder).Int(int(u.Kind)).Strings(u.Scope, u.Name).Sums(u.Hash).Sum()
}

func (s *Suite) intern(u source.Unit) uint32 {
	id, known := s.index[u]
	if !known {
		if s.index == nil {
			s.index = map[source.Unit]uint32{}
		}
		id = uint32(len(s.Units))
		s.index[u], s.Units = id, append(s.Units, u)
	}
	return id
}

// Gather makes a suite of records from any number of others, for target's present source.
// Holds says whether a unit of one of those suites is valid for that source.
func Gather(target *source.Package, tests []*Test, holds func(*Suite, uint32) bool) *Suite {
	s := gather(tests, target.ScopeSum, holds)
	s.Source = target.Source()
	return s
}

func gather(tests []*Test, scopeSum func(string) digest.Sum, holds func(*Suite, uint32) bool) *Suite {
	s := &Suite{Scopes: map[string]digest.Sum{}, Stale: roaring.New()}
	moved := map[*Suite][]uint32{} // new numbers, plus one
	for _, old := range tests {
		from, t := old.Suite, *old
		t.Suite, s.Tests = s, append(s.Tests, &t)
		if t.Units == nil {
			t.Covers = nil
			continue
		}
		if moved[from] == nil {
			moved[from] = make([]uint32, len(from.Units))
		}
		numbers := moved[from]
		move := func(ids []uint32) []uint32 {
			for i, id := range ids {
				if u := from.Units[id]; numbers[id] == 0 {
					numbers[id] = s.intern(u) + 1
					if u.Kind < source.FirstInputKind {
						if _, known := s.Scopes[u.Scope]; !known {
							s.Scopes[u.Scope] = scopeSum(u.Scope)
						}
						if !holds(from, id) {
							s.Stale.Add(numbers[id] - 1)
						}
					}
				}
				ids[i] = numbers[id] - 1
			}
			return ids
		}
		t.Units, t.Reads = bitmapOf(move(t.Units.ToArray())), move(slices.Clone(t.Reads))
		if t.Covers != nil {
			t.Covers = bitmapOf(move(t.Covers.ToArray()))
		}
		if t.Frame != nil {
			t.Frame, t.Subtests = bitmapOf(move(t.Frame.ToArray())), slices.Clone(t.Subtests)
			for i, sub := range t.Subtests {
				t.Subtests[i].Units = bitmapOf(move(sub.Units.ToArray()))
			}
		}
	}
	return s
}

func bitmapOf(ids []uint32) *roaring.Bitmap {
	var words []uint64
	for _, id := range ids {
		if need := int(id/64) + 1; need > len(words) {
			words = append(words, make([]uint64, need-len(words))...)
		}
		words[id/64] |= 1 << (id % 64)
	}
	bitmap := roaring.FromDense(words, false)
	bitmap.RunOptimize()
	return bitmap
}
