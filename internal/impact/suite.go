package impact

import (
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/source"
)

// A suite is one package's tests on their way through a session.
type suite struct {
	*Session
	pkg     *source.Package
	key     digest.Sum
	source  digest.Sum
	history *history
	view    *source.Program
	layout  *coverage.Layout // nil without coverage

	elsewhere bool // other shards have all of it

	// plain, if not empty, is why the package is left to go test.
	plain   string
	problem string // what stopped its build

	tests    []*test // in the order that they run; the last is the binary itself
	byName   map[string]*test
	declared map[string][]*source.Declaration

	compiled bool // in this session
	keepAll  bool // no test may be left out of the binary
	ranWhole bool
	afterRun *record.Inputs // as the latest run left them

	finished *record.Suite // what to store, once nothing more will change it

	// What the compiler and vet must see, if the source is new.
	verified    *past // a suite from this very source; if there is one, they need see nothing
	own         digest.Sum
	fileKeys    map[*source.File]digest.Sum
	checked     map[*source.File]bool
	checkTests  bool     // test files need it, so the binary must be built
	checkOwn    bool     // the package's other files do
	imported    []*check // local packages under it that are not known to compile
	linkPlainly bool     // the linker, which probes make lenient, must accept a new go:linkname
}

// A test is one top-level test, or under the empty name the binary's start and end.
type test struct {
	name    string
	marked  bool
	allowed bool // by -run and -skip, and by the shard unless it must take on others' tests
	foreign bool // another shard reports it

	// From the configuration.
	pinned bool // it always runs
	extra  digest.Sum

	last   *record.Test // the newest record, valid or not
	record *record.Test // the one that stands for it now
	fresh  bool         // that record is from this session
	result *outcome     // if it ran in this session

	followsRun bool // a test before it ran in this session

	selected bool
	stale    bool          // it is selected because its record will not do, and not as set-up
	reason   func() Reason // worked out only if someone asks
	forecast *forecast

	why        string // it ran in this session
	overturned bool   // it failed, and then passed

	spare      []string // subtests that need not run with it
	incomplete bool     // it ran without them, and should not have

	audited      *record.Test // the record to compare it with
	auditedParts map[string]bool
	affected     bool // it was stale in any round
}

func (t *test) isMain() bool { return t.name == "" }

func (t *test) alwaysRuns() bool { return t.marked || t.pinned }

func because(text string) func() Reason { return func() Reason { return Reason{Text: text} } }

func (s *suite) program() *source.Program {
	if s.view == nil {
		s.view = s.pkg.Program()
	}
	return s.view
}

func (s *suite) main() *test { return s.tests[len(s.tests)-1] }

// decide lists the package's tests and selects among them.
func (s *suite) decide() {
	s.history, s.byName = &history{}, map[string]*test{}
	switch {
	case s.Plain != "":
		s.plain = s.Plain
	case !s.pkg.Local && !s.pkg.Incomplete:
		s.plain = "its package is not in a module that winnow can instrument"
	case s.pkg.Incomplete:
		s.plain = "its package, or one that it imports, does not load"
	default:
		s.source = s.pkg.Source()
		s.history = openHistory(s)
		s.verified = s.history.exact()
	}
	if s.verified != nil {
		for _, r := range s.verified.Tests {
			s.addTest(r.Name, r.Marked)
		}
	} else {
		for _, d := range s.pkg.Tests() {
			s.addTest(d.Key, d.Always)
		}
		s.addTest("", false)
	}
	if s.elsewhere = s.Shard.N > 0 && !s.takeShare(); s.elsewhere {
		return
	}
	if s.plain == "" && s.scope != nil {
		s.layOut()
	}
	if s.plain == "" && s.verified == nil {
		s.planChecks()
	}
	if s.plain == "" && s.pkg.HasTests() {
		s.widen()
		s.plan()
	}
	if s.view != nil && s.view.Err != nil && s.plain == "" {
		s.plain = "winnow cannot read the source: " + s.view.Err.Error()
	}
	if s.plain != "" {
		s.selectAll(s.plain)
	}
	if !s.needsBinary() {
		s.release()
	}
}

// release lets go of the resolved program, which in a large module is most of the memory.
func (s *suite) release() {
	if s.verified == nil && s.plain == "" {
		s.finished = s.gather()
	}
	s.view = nil
}

func (s *suite) addTest(name string, marked bool) {
	if t := s.byName[name]; t != nil {
		t.marked = t.marked || marked // a package and its external tests may each have one of that name
		return
	}
	t := &test{name: name, marked: marked, allowed: name == "" || s.filter.Allows(name)}
	if s.pkg.Local && name != "" {
		c := s.configs[s.pkg.Module.Dir]
		t.pinned, t.extra = c.AlwaysRuns(s.pkg.Package, name), c.Extra(s.pkg.Package, name)
	}
	if newest := s.history.at(0); newest != nil {
		if r := newest.byName[name]; r != nil && r.Verdict != "" {
			t.last = r
		}
	}
	s.tests, s.byName[name] = append(s.tests, t), t
}

func (s *suite) selectAll(why string) {
	for _, t := range s.tests {
		if t.spare = nil; t.allowed && (!t.selected || s.plain != "") {
			t.selected, t.reason = true, because(why)
		}
	}
}

func (s *suite) selection() []*test {
	return slices.DeleteFunc(slices.Clone(s.tests), func(t *test) bool { return !t.selected })
}

func (s *suite) needsBinary() bool {
	return s.plain == "" && (s.checkTests || slices.ContainsFunc(s.tests, func(t *test) bool { return t.selected }))
}

// gather makes the suite to store: every test's best record, for the present source.
func (s *suite) gather() *record.Suite {
	var records []*record.Test
	for _, t := range s.tests {
		r := record.Test{}
		if t.record != nil {
			r = *t.record
		} else if t.last != nil {
			r = *t.last
		}
		r.Name, r.Marked = t.name, t.marked
		records = append(records, &r)
	}
	stored := record.Gather(s.pkg, records, func(from *record.Suite, id uint32) bool {
		p := s.history.of(from)
		return p == nil || p.UnitHolds(id)
	})
	if s.verified != nil {
		stored.Own, stored.Checked, stored.Linknames = s.verified.Own, s.verified.Checked, s.verified.Linknames
	} else {
		stored.Own, stored.Checked, stored.Linknames = s.own, slices.Sorted(maps.Values(s.fileKeys)), s.program().Linknames()
	}
	return stored
}

// save stores the suite, unless the store's newest says the same already.
func (s *suite) save() {
	newest := s.history.at(0)
	if s.verified != nil && s.verified == newest && !slices.ContainsFunc(s.tests, func(t *test) bool {
		return t.record != nil && t.record.Suite != newest.Suite
	}) {
		return
	}
	if s.finished == nil {
		s.finished = s.gather()
	}
	if s.view == nil || s.view.Err == nil {
		s.Store.Add(s.key, s.source, s.finished)
	}
}
