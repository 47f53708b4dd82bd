package impact

import (
	"fmt"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/source"
)

// A Class says how a test stands to the records.
type Class string

// The classes.
const (
	New        Class = "new"        // it has no record
	Retestable Class = "retestable" // it has one, and must run all the same
	Reusable   Class = "reusable"   // its record holds
	Obsolete   Class = "obsolete"   // it has a record, and is gone from the source
)

// A Choice is what was decided about one test.
type Choice struct {
	Package, Test string
	Class         Class
	Reason        Reason
	Elapsed       time.Duration // as recorded
}

// Runs reports whether the test is selected.
func (c Choice) Runs() bool { return c.Class == New || c.Class == Retestable }

// A Reason is why a test runs, with the place of the change if it has one.
type Reason struct {
	Text  string
	Place source.Place
}

// Choices lists every test that -run and -skip allow, then the obsolete ones, package by package.
func (s *Session) Choices() []Choice {
	var choices []Choice
	for _, st := range s.suites {
		for _, t := range st.tests {
			c := Choice{Package: st.pkg.ImportPath, Test: t.name, Class: Reusable}
			if t.last != nil {
				c.Elapsed = seconds(t.last.Elapsed)
			}
			if t.selected {
				if c.Class, c.Reason = Retestable, t.reason(); t.last == nil && st.plain == "" {
					c.Class = New
				}
			}
			if len(t.spare) > 0 {
				c.Reason.Text += fmt.Sprintf("; %d of its %d subtests are reusable", len(t.spare), len(t.last.Subtests))
			}
			if t.allowed && !t.foreign && !t.isMain() {
				choices = append(choices, c)
			}
		}
		if newest := st.history.at(0); newest != nil && st.plain == "" && s.Shard.N == 0 {
			for _, r := range newest.Tests {
				if st.byName[r.Name] == nil && r.Verdict != "" && s.filter.Allows(r.Name) {
					choices = append(choices, Choice{Package: st.pkg.ImportPath, Test: r.Name, Class: Obsolete})
				}
			}
		}
	}
	return slices.Clip(choices)
}
