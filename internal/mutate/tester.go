package mutate

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// A tester is a test binary that links a mutated package. Sets of its tests hold their positions.
type tester struct {
	impact.Records
	engine  *engine
	tests   []*test // the last stands for the binary's start and end
	byName  map[string]*test
	targets []*target

	reach   map[place]*group
	unknown group             // the tests whose records are missing or incomplete, which may reach anything
	readers map[string]*group // by key of shared state

	binary      string // with the switches; empty if it cannot be built
	plainBinary func() (string, error)
	watches     []probe.Watch

	inquiry sync.Mutex // held while a test is examined

	mu         sync.Mutex // for the rest, and for what changes in the tests
	footprints *record.Footprints
	program    func() *source.Program
	sightings  map[*target]*sighting
	startup    spending // outside the tests, and among the parallel ones
	parallel   spending
	kills      map[place]map[*test]int
	shelf
}

// A place is a declaration: its code if it is a function, or else its name.
type place struct {
	scope, key string
	function   bool
}

func (m *target) place() place { return place{m.subject.pkg.ImportPath, m.Decls[0], m.function} }

// A group is some tests, with the sum of their stamps.
type group struct {
	tests roaring.Bitmap
	stamp digest.Sum
}

func (g *group) add(t *test) {
	if g.tests.CheckedAdd(t.position) {
		g.stamp += t.stamp
	}
}

func join[K comparable](groups map[K]*group, key K, t *test) {
	if groups[key] == nil {
		groups[key] = new(group)
	}
	groups[key].add(t)
}

// A test is a top-level test, or under the empty name the binary itself.
type test struct {
	*record.Test
	position uint32
	stamp    digest.Sum // changes with all that it depends on, shared state included

	standing atomic.Int32
	why      string // it is excluded
	output   string

	setUp    *roaring.Bitmap
	measured bool
	spending
	evidence
}

// spending is what a run without mutants took.
type spending struct {
	steps int64
	took  time.Duration
}

func (s *spending) raise(to spending) {
	if s.steps = max(s.steps, to.steps); s.took == 0 || to.took < s.took {
		s.took = to.took // the least is the one that the machine's load has least to do with
	}
}

// A standing says what it takes for a test to pass without mutants. Once settled, it only rises.
const (
	ordinary = iota
	ordered  // all the tests before it
	delicate // those, and a binary without probes or switches
	excluded // it does not pass reliably
)

func (t *test) is(standing int32) bool { return t.standing.Load() == standing }

// opaque reports whether the test may have started the binary again, and that process crashed or was killed
// before its probes were read. Nothing is known of what it reached, or of its steps.
func (t *test) opaque() bool { return t.StartsSelf && t.Always != "" }

func (t *test) title() string { return cmp.Or(t.Name, "TestMain") }

func (t *tester) main() *test { return t.tests[len(t.tests)-1] }

// each yields the tests of a set that are not excluded, in order.
func (t *tester) each(set *roaring.Bitmap) func(yield func(*test) bool) {
	return func(yield func(*test) bool) {
		set.Iterate(func(position uint32) bool { return t.tests[position].is(excluded) || yield(t.tests[position]) })
	}
}

// prepare indexes the records, and reads the stored trials.
func (t *tester) prepare() {
	t.byName, t.reach, t.readers = map[string]*test{}, map[place]*group{}, map[string]*group{}
	t.sightings, t.kills, t.program = map[*target]*sighting{}, map[place]map[*test]int{}, sync.OnceValue(t.Package.Program)
	mutated := map[string]*subject{}
	for _, p := range t.Package.Linked() {
		if s := t.engine.byID[subjectID(p)]; s != nil && s.pkg == p && p.Local {
			mutated[p.ImportPath] = s
		}
	}
	groups := map[*record.Suite][]*group{} // by unit
	blamed := false
	for i, r := range t.Tests {
		one := &test{Test: r, position: uint32(i), stamp: t.stampOf(r)}
		t.tests, t.byName[r.Name] = append(t.tests, one), one
		// A test's crash fails the binary too, and the parallel tests that had yet to end.
		if r.Verdict == runner.Fail && (r.Name != "" || !blamed) {
			events := r.Events()
			did := func(action string) bool {
				return slices.ContainsFunc(events, func(e runner.Event) bool { return e.Test == r.Name && e.Action == action })
			}
			if blamed = true; did(runner.Fail) || !did(runner.Paused) {
				one.exclude(Fails, runner.Text(events))
			}
		}
		if r.Units == nil || one.opaque() {
			t.unknown.add(one)
		}
		if r.Units == nil {
			continue
		}
		for key := range r.Keys {
			join(t.readers, key, one)
		}
		if groups[r.Suite] == nil {
			groups[r.Suite] = t.groupsOf(r.Suite, mutated)
		}
		byUnit := groups[r.Suite]
		r.Units.Iterate(func(id uint32) bool {
			if g := byUnit[id]; g != nil {
				g.add(one)
			}
			return true
		})
	}
	for _, s := range t.engine.subjects {
		for _, m := range s.targets {
			if mutated[s.pkg.ImportPath] == nil {
				break
			} else if len(t.groupsFor(m)) > 0 {
				t.targets = append(t.targets, m)
			}
		}
	}
	t.load(mutated)
}

func (t *tester) stampOf(r *record.Test) digest.Sum {
	b := new(digest.Builder).Strings(r.Name, r.Verdict).Sums(r.Sum)
	if r.Units == nil {
		return b.Sums(t.Package.Source()).Sum()
	}
	for _, id := range r.Reads {
		b.Sums(r.Suite.Units[id].Hash)
	}
	return b.Sum()
}

func (t *tester) groupsOf(suite *record.Suite, mutated map[string]*subject) []*group {
	groups := make([]*group, len(suite.Units))
	for id, u := range suite.Units {
		if at := (place{u.Scope, u.Name, u.Kind != source.NameUnit}); u.Kind <= source.WholeUnit && mutated[u.Scope] != nil {
			if t.reach[at] == nil {
				t.reach[at] = new(group)
			}
			groups[id] = t.reach[at]
		}
	}
	return groups
}

// groupsFor returns the tests whose records name a mutant's declaration, and those that have none.
func (t *tester) groupsFor(m *target) []*group {
	groups := []*group{&t.unknown}
	for _, key := range m.Decls {
		// A variable can hold a function, and so have code.
		groups = append(groups, t.reach[place{m.subject.pkg.ImportPath, key, true}])
		if name, _, _ := strings.Cut(key, " "); !m.function {
			groups = append(groups, t.reach[place{m.subject.pkg.ImportPath, name, false}])
		}
	}
	return slices.DeleteFunc(groups, func(g *group) bool { return g == nil || g.tests.IsEmpty() })
}

// mayReach returns the tests that may run a mutant's code, or use its value.
func (t *tester) mayReach(m *target) *roaring.Bitmap {
	all := roaring.New()
	for _, g := range t.groupsFor(m) {
		all.Or(&g.tests)
	}
	return all
}
