package impact

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/journal"
	"github.com/winnow/winnow/internal/runner"
)

// noteWhy keeps a selected test's reason, which the next plan forgets.
func (t *test) noteWhy() {
	if t.why == "" && t.selected && t.reason != nil && !t.isMain() {
		reason := t.reason()
		if t.why = reason.Text; reason.Place.Path != "" {
			t.why = fmt.Sprintf("%s:%d: %s", filepath.Base(reason.Place.Path), reason.Place.Line, reason.Text)
		}
	}
}

// writeJournal notes why the tests ran, and which changed their verdicts for no reason. Runs with finer probes have other records.
func (s *suite) writeJournal() {
	if s.Refine != nil || !slices.ContainsFunc(s.tests, func(t *test) bool { return t.why != "" }) {
		return
	}
	entry, now := journal.Tests(s.Store, s.pkg.Dir), map[string]journal.Test{}
	before := entry.Read()
	for _, t := range s.tests {
		noted := before[t.name]
		if t.why != "" && t.result != nil {
			noted.When, noted.Why = time.Now().Unix(), t.why
			past := t.last != nil && t.last.Units != nil && t.last.Always == "" && t.last.Suite.Source == s.source && s.history.of(t.last.Suite) != nil
			if t.overturned || past && t.last.Verdict != "" && (t.last.Verdict == runner.Fail) != t.failed() && s.history.of(t.last.Suite).holds(t.last) {
				noted.Flaky++
			}
		}
		now[t.name] = noted
	}
	entry.Write(now)
}
