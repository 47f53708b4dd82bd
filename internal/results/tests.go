// Package results holds what a run came to as plain data, which a shard can save and another job can join with the rest.
package results

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/runner"
)

// Tests are the results of winnow test. While it runs they are an [impact.Reporter].
type Tests struct {
	Packages []*Package // every one that the command names; those that are wholly another shard's have no events
	Summary  impact.Summary

	CoverMode, CoverScope string
	Typed                 bool // the toolchain gives output a type

	byPath map[string]*Package
}

// A Package is one package's results.
type Package struct {
	Path    string
	Dir     string // from the folder of the run
	Events  []runner.Event
	Profile coverage.Profile
}

// NewTests returns the results of a session that has yet to run.
func NewTests(s *impact.Session) *Tests {
	t := &Tests{CoverMode: s.Args.CoverMode, CoverScope: s.Args.CoverScope(), Typed: s.Tool.MarksErrors(), byPath: map[string]*Package{}}
	for _, target := range s.Tree.Targets {
		dir, _ := filepath.Rel(s.Tool.Dir, target.Dir) // empty for a package that has none
		p := &Package{Path: target.ImportPath, Dir: filepath.ToSlash(dir)}
		t.Packages, t.byPath[p.Path] = append(t.Packages, p), p
	}
	return t
}

// Events keeps events of a package.
func (t *Tests) Events(pkg string, events []runner.Event) {
	t.byPath[pkg].Events = append(t.byPath[pkg].Events, events...)
}

// Done does nothing.
func (*Tests) Done(string) {}

// Finish takes in the run's summary.
func (t *Tests) Finish(sum impact.Summary) {
	for _, p := range t.Packages {
		p.Profile = sum.Profiles[p.Path]
	}
	t.Summary, t.Summary.Profiles = sum, nil
}

// Profile returns the coverage of every package.
func (t *Tests) Profile() (all coverage.Profile) {
	for _, p := range t.Packages {
		all = append(all, p.Profile...)
	}
	return all
}

// A Case is a test or a subtest. One that never ended has failed.
type Case struct {
	Name    string
	Verdict string
	Elapsed float64
	Output  string // without the testing package's own lines
}

// Verdict returns the package's closing event, which is empty if it has none.
func (p *Package) Verdict() runner.Event {
	for _, e := range slices.Backward(p.Events) {
		if e.Test == "" && e.IsVerdict() {
			return e
		}
	}
	return runner.Event{}
}

// Cases lists the package's tests. If it failed and none of them did, TestMain stands for the cause.
func (p *Package) Cases() []Case {
	var cases []Case
	positions, outputs := map[string]int{}, map[string]*strings.Builder{"": {}}
	for _, e := range p.Events {
		if _, known := positions[e.Test]; !known && e.Test != "" {
			positions[e.Test], outputs[e.Test], cases = len(cases), new(strings.Builder), append(cases, Case{Name: e.Test})
		}
		switch {
		case (e.Action == runner.Output || e.Action == runner.BuildOutput) && e.Kind != runner.Frame && e.Kind != runner.Summary:
			outputs[e.Test].WriteString(e.Output)
		// With -count a test has several verdicts, and after a confirming run it has a better one.
		case e.Test != "" && e.IsVerdict() && (cases[positions[e.Test]].Verdict != runner.Fail || p.Verdict().Action != runner.Fail):
			cases[positions[e.Test]].Verdict, cases[positions[e.Test]].Elapsed = e.Action, e.Elapsed
		}
	}
	failed, blamed := p.Verdict().Action != runner.Pass && p.Verdict().Action != runner.Skip, false
	for i := range cases {
		c := &cases[i]
		if c.Output = outputs[c.Name].String(); c.Verdict == "" && failed {
			c.Verdict = runner.Fail
		} else if c.Verdict == "" {
			c.Verdict = runner.Pass // a benchmark has none
		}
		blamed = blamed || c.Verdict == runner.Fail
	}
	if failed && !blamed && len(p.Events) > 0 {
		cases = append(cases, Case{Name: "TestMain", Verdict: runner.Fail, Output: outputs[""].String()})
	}
	return cases
}
