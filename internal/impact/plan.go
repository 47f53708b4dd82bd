package impact

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/config"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// A pass follows shared state through a package's tests, as a full run would take them.
//
// A test is reusable if some record of it holds and read the versions that it would read now.
// A test that must run casts doubt on all that it may write, and so selects its later readers.
// The tests that wrote what it reads run before it as set-up, and select nobody.
type pass struct {
	*suite
	state   *record.State
	doubted map[string]*test   // by the first selected test that may write it
	writers map[string]*writer // since it last had its initial value
	needs   map[*test][]need
	settled bool // the run is over: it only finds who needs whom
}

func (s *suite) newPass() *pass {
	return &pass{suite: s, state: record.NewState(), doubted: map[string]*test{}, writers: map[string]*writer{}, needs: map[*test][]need{}}
}

// A writer is one link in the list of tests that changed some state, latest first.
type writer struct {
	test     *test
	previous *writer
}

type need struct {
	key string
	by  *writer
}

// plan selects the tests that have no valid record, and their set-up.
// After a run, it selects those that the run has shown to need it.
func (s *suite) plan() {
	for _, t := range s.tests {
		t.selected, t.spare = false, nil
	}
	if s.Args.Count != 0 && s.afterRun == nil {
		s.selectAll(fmt.Sprintf("-count=%d runs everything", s.Args.Count))
		if s.countAllowed() < len(s.tests) {
			for _, t := range s.selection() {
				s.forecastOf(t) // for the sake of the tests that the filter leaves out
			}
		}
		return
	}
	var p *pass
	for again := true; again; {
		p = s.newPass()
		again = p.walk()
	}
	s.settleCoverage()
	for _, t := range s.tests {
		t.stale = t.selected
	}
	s.selectAudited()
	p.addSetUp()
	if why := s.needsWhole(); why != "" {
		s.selectAll(why)
	}
}

// walk reports whether it must be done again: a parallel test can turn out to be selected
// only after later tests were judged as if it were not.
func (p *pass) walk() (again bool) {
	var paused []*test
	kinds := p.laterKinds()
	for i, t := range p.tests {
		if i == kinds {
			again = p.resume(paused)
		}
		if !t.allowed {
			continue
		}
		if !t.selected && !p.settled {
			p.choose(t)
		}
		p.noteNeeds(t)
		if r := t.best(); t.selected {
			for _, key := range p.forecastOf(t).writes {
				if p.doubted[key] == nil {
					p.doubted[key] = t
				}
			}
			p.noteWrites(t, r)
		} else if r != nil {
			p.state.Apply(r)
			p.noteWrites(t, r)
		}
		if r := t.best(); r != nil && r.Parallel {
			paused = append(paused, t)
		}
	}
	return again
}

// laterKinds returns where the fuzz targets and examples begin, which wait for the parallel tests.
func (s *suite) laterKinds() int {
	return slices.IndexFunc(s.tests, func(t *test) bool { return !isTestFunction(t.name) })
}

func (p *pass) resume(paused []*test) (again bool) {
	for _, t := range paused {
		if !t.selected && !p.settled {
			if reason := p.conflict(t, t.best(), true); reason != nil && t.record != nil {
				t.selected, t.reason, again = true, reason, true
			}
		}
		p.noteNeeds(t)
	}
	for _, t := range paused {
		if !t.selected {
			p.state.Apply(t.best())
		}
	}
	return again
}

// best returns the record that says most about the test.
func (t *test) best() *record.Test {
	if t.record != nil {
		return t.record
	}
	return t.last
}

// choose finds a record that can stand for the test, or else selects it.
func (p *pass) choose(t *test) {
	if t.incomplete {
		t.selected, t.reason = true, because("its subtests may now affect one another")
		return
	}
	if t.result != nil {
		if t.record != nil {
			t.reason = p.conflict(t, t.record, false)
			t.selected = t.reason != nil
		}
		return
	}
	t.record, t.selected, t.reason = nil, true, nil
	if t.marked {
		t.reason = because("it is marked //winnow:always")
		return
	} else if t.pinned {
		t.reason = because(config.Name + " says that it always runs")
		return
	}
	for from := range p.history.all {
		r := from.byName[t.name]
		if r == nil || r.Verdict == "" {
			continue
		}
		reason, final := p.judge(t, from, r)
		if reason == nil {
			t.record, t.selected = r, false
			return
		}
		if t.reason == nil || final {
			t.reason = reason
		}
		if final {
			return
		}
	}
	if t.reason == nil {
		t.reason = because("it has no record")
	}
	t.spare = p.spare(t)
}

// judge says why a record cannot stand for its test, if so, and whether that settles it for older records too.
func (p *pass) judge(t *test, from *past, r *record.Test) (reason func() Reason, final bool) {
	holds := r.Units == nil || from.holds(r)
	switch {
	case r.Verdict == runner.Fail:
		return because("it failed last time"), holds
	case !holds:
		return func() Reason { return from.explain(r) }, false
	case r.Units == nil:
		return because("its last run could not be recorded"), true
	case r.Extra != t.extra:
		return because("the inputs that " + config.Name + " gives it changed"), false
	case r.Always != "":
		return because(r.Always), true
	case r.NeedsAll && p.isAsWide(r):
		return because("it failed among more tests than it then passed with"), true
	case slices.ContainsFunc(r.Untried, func(name string) bool { return p.byName[name] != nil && p.byName[name].allowed }):
		return because("since its edit it has not run with the tests that it may affect"), true
	case p.filesChanged(t, r):
		return because("a test that ran before it changed a file that it reads"), true
	}
	reason = p.conflict(t, r, false)
	return reason, reason != nil && p.doubt(r) != ""
}

// conflict says why a record's test would not find shared state as it did then, or is nil.
func (p *pass) conflict(t *test, r *record.Test, late bool) func() Reason {
	if key := p.doubt(r); key != "" && p.doubted[key] != t {
		by := p.doubted[key]
		return func() Reason {
			return Reason{fmt.Sprintf("it reads %s, which %s may change", key, by.name), by.reason().Place}
		}
	}
	if key := p.state.Mismatch(r, late); key != "" {
		return because("it reads " + key + ", which earlier tests now leave otherwise")
	}
	return nil
}

func (p *pass) doubt(r *record.Test) string {
	if len(p.doubted) > 0 {
		for key := range r.Keys {
			if p.doubted[key] != nil {
				return key
			}
		}
	}
	return ""
}

// filesChanged catches what the hooks cannot report, such as a removal, by looking again after a run.
func (p *pass) filesChanged(t *test, r *record.Test) bool {
	return p.afterRun != nil && t.followsRun && r.ReadsChanged(p.afterRun)
}

func (p *pass) noteNeeds(t *test) {
	if len(p.writers) == 0 {
		return
	}
	note := func(key string) {
		if w := p.writers[key]; w != nil {
			p.needs[t] = append(p.needs[t], need{key, w})
		}
	}
	if r := t.best(); r != nil {
		for key := range r.Keys {
			note(key)
		}
	}
	if t.selected {
		for _, key := range p.forecastOf(t).reads {
			note(key)
		}
	}
}

func (p *pass) noteWrites(t *test, r *record.Test) {
	if r == nil {
		return
	}
	for _, key := range slices.Concat(r.Writes, r.Restores) {
		if p.writers[key] = (&writer{test: t, previous: p.writers[key]}); !t.selected && p.state.Version(key) == 0 {
			delete(p.writers, key)
		}
	}
}

// addSetUp selects the earlier tests without which a selected one would find other state than in a full run.
func (p *pass) addSetUp() {
	pending, included := p.selection(), map[*writer]bool{}
	include := func(t *test, reason func() Reason) {
		if !t.selected {
			t.selected, t.reason, pending = true, reason, append(pending, t)
		}
	}
	for len(pending) > 0 {
		for len(pending) > 0 {
			t := pending[0]
			pending = pending[1:]
			for _, n := range p.needs[t] {
				for w := n.by; w != nil && !included[w]; w = w.previous {
					included[w] = true
					include(w.test, because(fmt.Sprintf("it sets up %s for %s", n.key, t.title())))
				}
			}
		}
		// What these tests change, the tests that put it back must put back.
		changed := map[string]*test{}
		for _, t := range p.tests {
			r := t.best()
			if r == nil || !t.allowed {
				continue
			}
			for _, key := range r.Restores {
				if by := changed[key]; by != nil {
					include(t, because(fmt.Sprintf("it puts back %s after %s", key, by.name)))
					delete(changed, key)
				}
			}
			for _, key := range r.Writes {
				if t.selected {
					changed[key] = t
				}
			}
		}
	}
}

func (t *test) title() string {
	if t.isMain() {
		return "TestMain"
	}
	return t.name
}

// needsWhole says why no test of the package may be skipped, or is empty.
func (s *suite) needsWhole() string {
	var total float64
	shared := false
	for _, t := range s.tests {
		r := t.best()
		if r == nil || !t.allowed || t.isMain() {
			continue
		}
		if r.NeedsAll && t.selected && t.result == nil {
			return t.name + " failed, and other tests may have had a part in it"
		}
		if shared = shared || len(r.Writes) > 0; !r.Parallel || r.Elapsed > total {
			total += r.Elapsed
		}
	}
	switch {
	case s.ranWhole:
	case s.mainIsEdited():
		return "TestMain may look at what the tests leave, and code that it uses changed"
	case s.Args.Timeout > 0 && seconds(total) > s.Args.Timeout*4/5:
		return "the package's tests together come close to -timeout"
	case s.Args.Shuffle && shared:
		return "-shuffle changes the order of tests that share state"
	}
	return ""
}

// mainIsEdited reports whether something that TestMain reaches is among what broke the binary's own record.
func (s *suite) mainIsEdited() bool {
	main := s.main()
	if !main.selected || main.result != nil || main.last == nil || main.last.Units == nil {
		return false
	}
	from := s.history.of(main.last.Suite)
	if from == nil || from.holds(main.last) {
		return false
	}
	reach := s.program().Reach(s.testMain()...)
	return slices.ContainsFunc(from.Broken(main.last.Units), func(id uint32) bool {
		return from.Units[id].Kind < source.FirstInputKind && reach[s.program().Declaration(from.Units[id])]
	})
}

func (s *suite) testMain() []*source.Declaration {
	return slices.DeleteFunc(slices.Clone(s.program().Start().Roots), func(d *source.Declaration) bool { return d.Key != "TestMain" })
}

// declarations returns the functions that go by the test's name.
func (s *suite) declarations(t *test) []*source.Declaration {
	if s.declared == nil {
		s.declared = map[string][]*source.Declaration{}
		for _, d := range s.pkg.Tests() {
			s.declared[d.Key] = append(s.declared[d.Key], d)
		}
	}
	return s.declared[t.name]
}
