package impact

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/journal"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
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

// A Known is a test as its newest record has it.
type Known struct {
	Package *source.Package
	Name    string
	Record  *record.Test // nil if there is none
	Stale   *Reason      // why it would run now, if that is because of a change
	Blocks  []BlockAt    // that it ran, as far as they are still there
}

// A BlockAt is a block of some file, by its position there.
type BlockAt struct {
	File  *source.File
	Block *source.Block
}

// Known yields each test. It runs none.
func (s *Session) Known(yield func(Known) bool) {
	for _, st := range s.suites {
		places := map[*record.Suite]map[uint32]BlockAt{}
		for _, t := range st.tests {
			k := Known{Package: st.pkg, Name: t.name, Record: t.best()}
			if r := k.Record; r != nil && r.Units != nil && t.allowed {
				if past := st.history.of(r.Suite); t.stale && past != nil && !past.holds(r) {
					k.Stale = new(t.reason())
				}
				if places[r.Suite] == nil {
					places[r.Suite] = st.blocksOf(r.Suite)
				}
				for _, id := range r.Units.ToArray() {
					if at, ok := places[r.Suite][id]; ok {
						k.Blocks = append(k.Blocks, at)
					}
				}
			}
			if t.allowed && st.pkg.HasTests() && !yield(k) {
				return
			}
		}
		st.view = nil
	}
}

func (s *suite) blocksOf(stored *record.Suite) map[uint32]BlockAt {
	blocks := map[uint32]BlockAt{}
	for id, u := range stored.Units {
		if u.Kind != source.BlockUnit {
			continue
		} else if d := s.program().Declaration(u); d != nil && d.Block(u.Part) != nil {
			blocks[uint32(id)] = BlockAt{d.File, d.Block(u.Part)}
		}
	}
	return blocks
}
