package impact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/source"
)

// layOut finds the blocks that the package reports. It leaves to go test a package whose coverage would not be exact.
func (s *suite) layOut() {
	var err error
	if s.layout, err = s.scope.Of(s.pkg); err != nil {
		s.plain = err.Error()
	} else if s.verified == nil && slices.ContainsFunc(s.program().Files(), func(f *source.File) bool {
		return slices.ContainsFunc(f.Refs, func(r source.Ref) bool {
			return r.Qualifier == "testing" && (r.Name == "CoverMode" || r.Name == "Coverage")
		})
	}) {
		s.plain = "its tests ask about coverage"
	} else if s.verified == nil && s.seemsToStartItself() {
		s.plain = "its tests start their own binary, whose coverage only go test can count"
	}
}

var startsItself = regexp.MustCompile(`exec\.Command\w*\([^"\n]*os\.Args\[0\]|os\.Executable\(\)`)

// seemsToStartItself knows the usual ways. A run finds the others, but for those that start a copy of the binary.
func (s *suite) seemsToStartItself() bool {
	return slices.ContainsFunc(s.pkg.Linked(), func(p *source.Package) bool { return strings.HasSuffix(p.ImportPath, "/testscript") }) ||
		slices.ContainsFunc(s.program().Files(), func(f *source.File) bool {
			if !f.IsTest() || !slices.ContainsFunc(f.Refs, func(r source.Ref) bool { return r.Qualifier == "exec" }) {
				return false
			}
			text, _ := f.Read() // the build says so if it cannot be read
			return startsItself.Match(text)
		})
}

// covering returns the records that stand for the tests, and whether each says what it covers.
func (s *suite) covering() (records []*record.Test, known bool) {
	known, stopped := true, false
	for _, t := range s.tests {
		switch {
		case !t.allowed || t.record == nil:
		case stopped && !t.isMain() && !strings.HasPrefix(t.name, "Example"): // -failfast lets examples run
		case t.record.Covers == nil:
			known = false
		default:
			records = append(records, t.record)
			stopped = stopped || s.Args.FailFast && t.failed() && !t.record.Parallel
		}
	}
	return records, known
}

// settleCoverage selects the tests that must run for coverage to be known. The parallel ones that may be
// the only ones left to run a statement wait until nothing else is selected.
func (s *suite) settleCoverage() {
	wanted := func(source.Unit) bool { return true }
	if s.layout != nil {
		wanted = s.layout.Has
	} else if s.finer == nil {
		return
	}
	for _, t := range s.tests {
		if t.allowed && !t.selected && t.result == nil && t.record != nil && t.record.Covers == nil {
			t.selected, t.reason = true, because("its coverage could not be recorded")
		}
	}
	selection := s.selection()
	if len(selection) == 1 && selection[0].isMain() {
		if i := slices.IndexFunc(s.tests, func(t *test) bool { return t.allowed }); !s.tests[i].isMain() {
			s.tests[i].selected, s.tests[i].reason = true, because("coverage needs a test between the binary's start and its end")
		}
	}
	if len(selection) > 0 {
		return
	}
	records, _ := s.covering()
	_, doubtful := record.Covered(records, wanted)
	for _, r := range doubtful {
		t := s.byName[r.Name]
		t.selected, t.reason = true, because("it may cover code that it was recorded beside another test as running")
	}
}

// lacksCoverage reports whether go test would have a profile of the run, and winnow has none.
func (e *execution) lacksCoverage() bool {
	if _, known := e.suite.covering(); e.scope != nil && e.last != nil && e.last.Finished && !known {
		e.suite.problem = "a test's coverage could not be recorded"
		return true
	}
	return false
}

func (s *suite) profile() coverage.Profile {
	records, _ := s.covering()
	covered, _ := record.Covered(records, s.layout.Has)
	return s.layout.Profile(covered)
}
