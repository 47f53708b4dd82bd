// Package tracediff finds where tests behave differently on two versions of the code.
//
// The base is a copy (base.go). Statements are paired across the versions (align.go), and one that takes in a changed
// file or library counts as changed (inputs.go). Each test that can reach a changed one is traced on both, and the change
// is followed forward through each trace (run.go). At the statements that it affects on either side, the values, the
// dependences and the order of the output are compared (compare.go), and listed (itemise.go). What also varies between
// runs of one version is no difference.
package tracediff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
	"github.com/winnow/winnow/internal/trace"
)

// Options say what to compare.
type Options struct {
	Dir   string
	Words []string // go test's flags and packages
	Base  string   // a revision or a folder
	trace.Limits
	Progress func(done, total int)
}

// The sides, as indexes.
const (
	Base = iota
	Work
)

// A Report is what a change does.
type Report struct {
	Traced    int
	Tests     []*Test // those that differ
	Failing   []string
	Hindered  string  // what the sandbox refused one of those
	Refused   []error // for the tests whose traces are too large
	Unreached []Place // changed statements that no test runs
	Narrowed  bool    // the command line or the folder leaves out some of the module's tests
	OwnTests  bool    // the base ran its own tests, since today's do not compile with it
}

// A Test is one that behaves differently.
type Test struct {
	Package, Name string
	Verdicts      [2]string
	Differences   []*Difference // the first divergence first
	Change        *Place        // the first changed statement that it runs
}

// A Place is a statement, as if it were in the working tree.
type Place struct {
	source.Place
	Code     string
	Function string
	Changed  bool
	Text     *[]byte // of its file, on its side
}

// A Difference is all that one statement does differently.
type Difference struct {
	Places [2]*Place  // nil on a side that has no such statement
	Values [2]string  // the first that differ; empty where the statement did not run then, or has no value
	Times  [2]int     // how often it did what the other side did not
	From   [2][]Place // the statements whose values reach it on only that side
}

// Place returns the statement in the working tree, or else in the base.
func (d *Difference) Place() *Place {
	return cmp.Or(d.Places[Work], d.Places[Base])
}

// A comparison is one run of the command.
type comparison struct {
	Options
	store    *store.Store
	lending  bool // the base runs the working tree's tests
	scratch  string
	sides    [2]*side
	points   []point
	report   Report
	patience patience
	inputs
}

// both calls f for each side at once.
func (c *comparison) both(f func(*side) error) error {
	var group errgroup.Group
	for _, s := range c.sides {
		group.Go(func() error { return f(s) })
	}
	return group.Wait()
}

// with reads and aligns the sides, and calls f if they differ.
func (c *comparison) with(ctx context.Context, f func() error) error {
	defer func() { _ = os.RemoveAll(c.scratch) }() // the system clears its temporary folder
	if changed, err := c.load(ctx); err != nil || !changed {
		return err
	}
	defer func() {
		for _, s := range c.sides {
			if s.recorder != nil {
				s.recorder.Close()
			}
		}
	}()
	c.align()
	return f()
}

// Run compares the working tree with the base.
func Run(ctx context.Context, o Options, st *store.Store) (*Report, error) {
	c := &comparison{Options: o, store: st, lending: true}
	return &c.report, c.with(ctx, func() error { return c.compareAll(ctx) })
}

func (c *comparison) compareAll(ctx context.Context) error {
	tests := c.affected()
	if err := c.both(func(s *side) error { return s.build(ctx, c, tests) }); err != nil {
		return err
	}
	for i, t := range tests {
		c.Progress(i, len(tests))
		differs, err := c.compare(ctx, t)
		if refusal, ok := errors.AsType[trace.TooLarge](err); ok {
			c.report.Refused = append(c.report.Refused, fmt.Errorf("%s was not compared: %w", t.Name, refusal))
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
		if c.report.Traced++; t.Verdicts[Work] == runner.Fail {
			c.report.Failing = append(c.report.Failing, t.Package+" "+t.Name)
		}
		if differs {
			c.report.Tests = append(c.report.Tests, t)
		}
	}
	if c.report.Refused == nil {
		c.findUnreached()
	}
	return nil
}

// affected lists the working tree's tests that can reach a change on either side.
func (c *comparison) affected() (tests []*Test) {
	work := c.sides[Work]
	for _, p := range work.packages {
		reaches := map[string]bool{}
		for _, s := range c.sides {
			if own := s.byPath[p.ImportPath]; own != nil && own.HasTests() {
				s.findReaching(own, c.inputs, reaches)
			}
		}
		for _, d := range p.Tests() {
			if reaches[d.Key] && work.filter.Allows(d.Key) {
				tests, reaches[d.Key] = append(tests, &Test{Package: p.ImportPath, Name: d.Key}), false
			}
		}
	}
	return tests
}

func (s *side) findReaching(p *source.Package, in inputs, reaches map[string]bool) {
	program := p.Program()
	changed := func(roots ...*source.Declaration) bool {
		for d := range program.Reach(roots...) {
			if s.edited[nameOf(d)] || in.reading[p.ImportPath] && s.opening[nameOf(d)] {
				return true
			}
		}
		return false
	}
	all := in.rebuilt[p.ImportPath] || changed(program.Start().Roots...)
	for _, d := range p.Tests() {
		reaches[d.Key] = reaches[d.Key] || all || changed(d)
	}
}

// findUnreached lists the first line of each run of changed statements that no test began.
func (c *comparison) findUnreached() {
	work := c.sides[Work]
	var missed []*flow.Stmt
	for _, s := range work.Stmts {
		if line := work.LineOf(s); work.written[s.ID] && !work.reached[s.ID] && s.Kind != flow.Implicit && s.Func.Decl != nil && !work.Lines[line].File.IsTest() {
			missed = append(missed, s)
		}
	}
	for i, s := range missed {
		if i == 0 || missed[i-1].Func.Decl != s.Func.Decl || slices.ContainsFunc(work.Stmts[missed[i-1].ID:s.ID], func(between *flow.Stmt) bool {
			return between.Kind != flow.Implicit && (work.reached[between.ID] || !work.written[between.ID])
		}) {
			c.report.Unreached = append(c.report.Unreached, *work.place(s))
		}
	}
	slices.SortStableFunc(c.report.Unreached, func(a, b Place) int { return strings.Compare(a.Path, b.Path) })
}
