package impact

import (
	"math"
	"math/rand/v2"

	"github.com/winnow/winnow/internal/source"
)

// A Discrepancy is a test that would have been skipped, and whose verdict is not the recorded one.
type Discrepancy struct{ Package, Test, Recorded, Got string }

// audit selects a random share of the tests that would be skipped, wholly or in part.
func (s *Session) audit() {
	type candidate struct {
		*suite
		*test
	}
	var skipped []candidate
	for _, st := range s.suites {
		for _, t := range st.tests {
			if t.allowed && !t.foreign && !t.isMain() && (!t.selected && t.record != nil || len(t.spare) > 0) {
				skipped = append(skipped, candidate{st, t})
			}
		}
	}
	rand.Shuffle(len(skipped), func(i, j int) { skipped[i], skipped[j] = skipped[j], skipped[i] })
	var suites []*suite
	seen := map[*suite]bool{}
	for _, c := range skipped[:int(math.Ceil(float64(len(skipped))*s.Audit/100))] {
		for _, name := range c.spare {
			if c.auditedParts == nil {
				c.auditedParts = map[string]bool{}
			}
			c.auditedParts[name] = true
		}
		if c.audited = c.best(); !seen[c.suite] {
			seen[c.suite], suites = true, append(suites, c.suite)
		}
	}
	source.Each(suites, (*suite).plan)
}

// selectAudited adds the tests under audit that have yet to run.
func (s *suite) selectAudited() {
	for _, t := range s.tests {
		if t.affected = t.affected || t.stale; t.audited != nil && t.result == nil {
			if t.spare = nil; !t.selected {
				t.selected, t.reason = true, because("it is audited")
			}
		}
	}
}

// discrepancies compares the audited tests with their records. Of a test that an edit reaches, only the subtests that would have been skipped count.
func (s *suite) discrepancies() (audited int, found []Discrepancy) {
	for _, t := range s.tests {
		if t.audited == nil || t.result == nil || t.record == nil {
			continue
		}
		audited++
		if t.auditedParts == nil && !t.affected && t.record.Verdict != t.audited.Verdict {
			found = append(found, Discrepancy{s.pkg.ImportPath, t.name, t.audited.Verdict, t.record.Verdict})
		}
		was := map[string]string{}
		for _, e := range t.audited.Events() {
			if e.IsVerdict() && t.auditedParts[e.Test] {
				was[e.Test] = e.Action
			}
		}
		for _, e := range t.result.Events {
			if e.IsVerdict() && was[e.Test] != "" && was[e.Test] != e.Action {
				found = append(found, Discrepancy{s.pkg.ImportPath, e.Test, was[e.Test], e.Action})
			}
		}
	}
	return audited, found
}
