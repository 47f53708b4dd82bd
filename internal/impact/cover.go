package impact

import (
	"slices"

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
	}
}

// covering returns the records that stand for the tests, and whether each says what it covers.
func (s *suite) covering() (records []*record.Test, known bool) {
	known = true
	for _, t := range s.tests {
		if t.allowed && t.record != nil && t.record.Covers != nil {
			records = append(records, t.record)
		} else if t.allowed && t.record != nil {
			known = false
		}
	}
	return records, known
}

// settleCoverage selects, once nothing else is, the parallel tests that may be the only ones left to run a statement.
func (s *suite) settleCoverage() {
	if s.layout == nil || len(s.selection()) > 0 {
		return
	}
	records, _ := s.covering()
	_, doubtful := record.Covered(records, s.layout.Has)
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
