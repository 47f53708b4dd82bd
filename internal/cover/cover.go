// Package cover says what the tests have not tried, by any of the adequacy criteria.
//
// Package criteria supplies the requirements and their probes. The tests then run as winnow test would run them,
// with those probes as well, so a test whose record holds is not run again. Statements are the toolchain's own blocks.
package cover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// Options say what to measure.
type Options struct {
	Dir      string
	Words    []string // go test's flags, and the packages whose tests run
	Packages []string // patterns for those to measure, by all these tests; none for each by its own
	Criteria criteria.Set
	Lines    bool // also find the tests that reach each line
	K        int
	Since    string

	Mutants mutate.Options // for weak mutation and for power
	Stderr  io.Writer
}

// A Report is the requirements of some packages, with the tests that meet them.
type Report struct {
	Criteria criteria.Set
	Files    []*File
	Tests    []*Test
	Summary  impact.Summary
	Min      map[string]float64 // by criterion, from the configuration

	Unmeasured []string // the tests that ended before they could say what they had covered

	// Of the mutants' run, if there was one.
	Excluded []mutate.Excluded // the tests that passed, and yet count for nothing there
	Weakness string            // of the sandbox
}

// A Test is a top-level test. TestMain stands for all that a binary does outside its tests.
type Test struct {
	Package, Name string
	Failed        bool
	Seconds       float64

	Parallel  bool         // it shares the credit for what it met with the tests beside it
	Failures  float64      // from zero, if it has not failed lately, to one
	WithSetUp func() []int `json:"-"` // its position in the report, and those of the tests that leave it state
}

// Outside is the name for all that a binary does outside its tests.
const Outside = "TestMain"

// A File is a source file with what is asked of it, in order.
type File struct {
	Package, Path string
	Lines         []Line // those on which a statement starts
	Items         []*Item

	source *source.File
	text   []byte
	starts source.LineStarts
	found  *criteria.File
}

// A Line is a line with the tests that reach it, as positions in the report's.
type Line struct {
	Number   int
	Function string
	By       *roaring.Bitmap
}

// An Item is a requirement with the tests that meet it.
type Item struct {
	criteria.Requirement
	Function string
	Weight   int // for a block of statements, how many
	By       *roaring.Bitmap
}

// Met reports whether any test meets the requirement.
func (i *Item) Met() bool { return !i.By.IsEmpty() }

// Counts reports whether the requirement is part of the total.
func (i *Item) Counts() bool { return i.Standing != criteria.Infeasible || i.Met() }

// A Total sums up one criterion.
type Total struct {
	Criterion       string
	Met, Required   int
	Infeasible      int      // set aside
	CappedFunctions []string `json:",omitempty"`
}

// Percent is 100 if nothing is required.
func (t Total) Percent() float64 {
	if t.Required == 0 {
		return 100
	}
	return 100 * float64(t.Met) / float64(t.Required)
}

// Each yields the requirements of some criteria.
func (r *Report) Each(of criteria.Set) func(func(*File, *Item) bool) {
	return func(yield func(*File, *Item) bool) {
		for _, f := range r.Files {
			for _, item := range f.Items {
				if item.Criteria&of != 0 && !yield(f, item) {
					return
				}
			}
		}
	}
}

// Totals sums up each of some criteria, for one package or else for all.
func (r *Report) Totals(of criteria.Set, pkg string) (totals []Total) {
	own := &Report{Files: slices.DeleteFunc(slices.Clone(r.Files), func(f *File) bool { return pkg != "" && f.Package != pkg })}
	for criterion, name := range of.Each {
		t := Total{Criterion: name}
		for _, item := range own.Each(criterion) {
			switch {
			case !item.Counts():
				t.Infeasible++
			case item.Met():
				t.Met, t.Required = t.Met+item.Weight, t.Required+item.Weight
			default:
				if t.Required += item.Weight; item.Standing == criteria.Capped && !slices.Contains(t.CappedFunctions, item.Function) {
					t.CappedFunctions = append(t.CappedFunctions, item.Function)
				}
			}
		}
		totals = append(totals, t)
	}
	return totals
}

// A measurement is one run of the command.
type measurement struct {
	Options
	*Report
	store    *store.Store
	session  *impact.Session
	measured []*source.Package
	by       map[source.Unit]*roaring.Bitmap
}

// Run measures the criteria.
func Run(ctx context.Context, o Options, st *store.Store) (*Report, error) {
	m := &measurement{Options: o, Report: &Report{Criteria: o.Criteria}, store: st, by: map[source.Unit]*roaring.Bitmap{}}
	m.Lines = o.Lines || o.Criteria&criteria.Statement != 0
	asked := gotool.ParseArgs("", o.Words)
	if asked.CoverMode != "" {
		return nil, errors.New("-cover, -covermode and -coverprofile are for winnow test; see winnow cover -h")
	}
	m.Words = asked.For(asked.Patterns, "-cover=false")
	var changes git.Changes
	var err error
	if o.Since != "" {
		if changes, err = git.Since(ctx, o.Dir, o.Since); err != nil {
			return nil, err
		}
	}
	if m.session, err = impact.OpenStrictly(ctx, impact.Options{Dir: o.Dir, Words: m.Words, Store: st, Stderr: o.Stderr, Refine: m.refiner(ctx)}); err != nil {
		return nil, err
	}
	if m.Packages != nil {
		measured := map[*source.Package]bool{}
		for _, p := range m.measured {
			measured[p] = true
		}
		m.session.Narrow(func(p *source.Package) bool {
			return slices.ContainsFunc(p.Linked(), func(linked *source.Package) bool { return measured[linked] })
		})
	}
	if m.Summary, err = m.session.RunQuietly(ctx); err != nil {
		return nil, err
	}
	m.Min = m.session.Config().Min.Cover
	if err := errors.Join(m.readRecords(), m.gather(ctx)); err != nil {
		return nil, err
	}
	if o.Criteria&criteria.WeakMutation != 0 {
		if err := m.addMutants(ctx); err != nil {
			return nil, err
		}
	}
	for _, f := range m.Files {
		slices.SortStableFunc(f.Items, func(a, b *Item) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
		if changes != nil {
			f.narrow(changes)
		}
	}
	return m.Report, nil
}

func (m *measurement) readRecords() error {
	for _, records := range m.session.Records() {
		path := records.Package.ImportPath
		if records.Plain != "" {
			return fmt.Errorf("%s cannot be measured: %s", path, strings.TrimSuffix(records.Plain, ","))
		}
		positions, known := map[*record.Test]uint32{}, []*record.Test(nil)
		for i, r := range records.Tests {
			name, first := cmp.Or(r.Name, Outside), len(m.Tests)-i
			positions[r], m.Tests = uint32(len(m.Tests)), append(m.Tests, &Test{path, name, r.Verdict == runner.Fail, r.Elapsed, r.Parallel, records.Failures(r.Name), func() []int {
				all := records.WithSetUp(i)
				for k := range all {
					all[k] += first
				}
				return all
			}})
			if r.Covers != nil {
				known = append(known, r)
			} else if r.Name != "" {
				m.Unmeasured = append(m.Unmeasured, name)
			}
		}
		covered, _ := record.Covered(known, func(source.Unit) bool { return false })
		for u, tests := range covered {
			if m.Packages == nil && u.Scope != path {
				continue
			}
			by := m.testsOf(u)
			for _, r := range tests {
				by.Add(positions[r])
			}
		}
	}
	return nil
}

func (m *measurement) testsOf(u source.Unit) *roaring.Bitmap {
	if m.by[u] == nil {
		m.by[u] = roaring.New()
	}
	return m.by[u]
}
