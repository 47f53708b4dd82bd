// Package locate ranks the lines that may be why tests fail.
//
// All the tests run once with a probe on each statement, which gives their spectra (spectra.go). Failures that one line
// cannot explain are put in clusters (cluster.go). A few of each cluster are traced, and sliced from the check that failed
// (slices.go). The likeliest lines are then mutated, to see what mends the tests (mutants.go). Each of these leaves
// signs on the lines, and the ranking is their weighted sum (signs.go).
package locate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// Options say where to look, and how.
type Options struct {
	Dir   string
	Words []string // go test's flags and packages

	Formula   string        // if not empty, rank by this alone
	NoHistory bool          // take no hint from what changed
	Budget    time.Duration // for running mutants
	Unboxed   bool          // without the sandbox
	Progress  func(task string)
}

// DefaultBudget is how long mutants are tried for, and then confirmed.
const DefaultBudget = 3 * time.Second

// A Report is the suspects for each cause of failure.
type Report struct {
	Clusters         []*Cluster
	Passed           int      // tests
	Lines, Functions int      // with a statement, in the code that the tests are linked with
	Notes            []string // on evidence that could not be had, and on the sandbox

	Folders []string // of the packages

	search *search
}

// A Cluster is failing tests that seem to have one cause.
type Cluster struct {
	Tests    []string
	Suspects []*Suspect // best first

	failing []*test
	byLine  map[*line]*Suspect
	traced  []*traced
}

// A Suspect is a line that a failing test ran or used.
type Suspect struct {
	source.Place
	Function, Code string

	Score      float64
	Rank, Tied int // the first of the places that it shares with others, from one, and how many share them

	Failed, Passed int // tests that run it
	Evidence       []string
	Fixes          []Fix

	line  *line
	user  *line // for a declaration, a statement that names it
	signs signs
	rows  string // how many of those run it, if they count
	hops  int    // from the failure, in its slice; zero if it is not there
}

// A Fix is a mutant with which every test passes.
type Fix struct {
	*mutant.Mutant
	Text []byte // of its file
}

// A line is one with a statement on it, or else one that a slice has.
type line struct {
	source.Place
	id   int
	decl *source.Declaration
	code string
	by   *roaring.Bitmap // the tests that run it
}

// A test is a test or a subtest that has none of its own to blame.
type test struct {
	index   int // in the search's tests
	pkg     *source.Package
	name    string
	failed  bool
	unended bool // it crashed or timed out, so it may have run more than is known
	output  string
	took    time.Duration
	lines   *roaring.Bitmap

	rows    []row
	outside *roaring.Bitmap // the lines that it runs outside those
}

// A search is one run of the command.
type search struct {
	Options
	*Report
	session *impact.Session
	args    *gotool.Args
	scratch string

	lines   []*line
	byPlace map[source.Place]*line // without a column
	tests   []*test

	typed   []*source.Typed
	program *flow.Program
}

// Run finds the failing tests and ranks the lines.
func Run(ctx context.Context, o Options, st *store.Store) (_ *Report, err error) {
	s := &search{Options: o, Report: new(Report), byPlace: map[source.Place]*line{}}
	if s.search = s; o.Formula != "" && formulas[o.Formula] == nil {
		return nil, fmt.Errorf("there is no formula %q", o.Formula)
	}
	if s.session, err = impact.OpenStrictly(ctx, impact.Options{Dir: o.Dir, Words: o.Words, Store: st, Stderr: io.Discard}); err != nil {
		return nil, err
	}
	for _, p := range s.session.Tree.Targets {
		s.Folders = append(s.Folders, p.Dir)
	}
	if !slices.ContainsFunc(s.session.Choices(), impact.Choice.Runs) {
		s.Passed = len(slices.DeleteFunc(s.session.Choices(), func(c impact.Choice) bool { return c.Class != impact.Reusable }))
		return s.Report, nil
	}
	if s.scratch, err = s.session.Tool.Scratch(); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(s.scratch) }() // the system clears its temporary folder
	s.args = new(*s.session.Args)
	s.args.Vet, s.args.Binary = "off", slices.DeleteFunc(slices.Clone(s.args.Binary), func(word string) bool { return word == "-test.failfast=true" })

	s.Progress("running the tests")
	if err := s.takeSpectra(ctx); err != nil {
		return nil, err
	}
	failing := slices.DeleteFunc(slices.Clone(s.tests), func(t *test) bool { return !t.failed })
	if s.Passed = len(s.tests) - len(failing); len(failing) == 0 {
		return s.Report, nil
	}
	if o.Formula != "" {
		s.Clusters = []*Cluster{s.ByFormula(o.Formula)}
		return s.Report, nil
	}
	s.investigate(ctx, failing)
	return s.Report, context.Cause(ctx)
}

func (s *search) investigate(ctx context.Context, failing []*test) {
	s.Progress("tracing the failures")
	traces, err := s.trace(ctx, failing)
	if err != nil {
		why, _, _ := strings.Cut(err.Error(), ";") // the remedy is another command's
		s.Notes = append(s.Notes, "the ranking has no slices: "+why)
	}
	changes := s.changes(ctx, failing)
	for _, tests := range s.cluster(failing, traces) {
		c := s.newCluster(tests)
		for _, t := range tests {
			if traces[t] != nil {
				c.traced = append(c.traced, traces[t])
			}
		}
		s.weighSlices(c)
		s.weighSpectra(c)
		s.weighTexts(c)
		c.weighChanges(changes)
		c.rank((*Suspect).sum)
		s.Clusters = append(s.Clusters, c)
	}
	if s.Budget > 0 && s.typed != nil {
		s.Progress("trying small changes")
		if err := s.mutate(ctx); err != nil {
			s.Notes = append(s.Notes, "the ranking has no mutants: "+err.Error())
		}
	}
	for _, c := range s.Clusters {
		c.rank((*Suspect).sum)
		c.explain(len(s.Clusters) == 1)
	}
}

func (s *search) passing() *roaring.Bitmap {
	passing := roaring.New()
	for i, t := range s.tests {
		if !t.failed {
			passing.AddInt(i)
		}
	}
	return passing
}

// newCluster suspects the lines that some failing tests run.
func (s *search) newCluster(failing []*test) *Cluster {
	c, counts := &Cluster{failing: failing, byLine: map[*line]*Suspect{}}, map[uint32]int{}
	for _, t := range failing {
		c.Tests = append(c.Tests, t.name)
		for _, id := range t.lines.ToArray() {
			counts[id]++
		}
	}
	passing := s.passing()
	helping := map[*source.Package]bool{}
	for _, p := range packagesOf(failing) {
		helping[p] = false
	}
	for id, l := range s.lines {
		if failed := counts[uint32(id)]; failed > 0 && (l.decl == nil || !helpsTests(l.decl.File.Package, helping)) {
			c.suspect(l, failed, int(l.by.AndCardinality(passing)))
		}
	}
	return c
}

// helpsTests reports whether a package is there for others' tests to call, as one of assertions is.
func helpsTests(p *source.Package, known map[*source.Package]bool) bool {
	if _, ok := known[p]; !ok {
		files, _ := p.Files() // they have been built
		known[p] = slices.ContainsFunc(files, func(f *source.File) bool {
			return slices.ContainsFunc(f.Refs, func(r source.Ref) bool {
				return r.Qualifier == "testing" && source.Matches("T TB", r.Name) || r.Name == "TestingT"
			})
		})
	}
	return known[p]
}

func (c *Cluster) suspect(l *line, failed, passed int) *Suspect {
	one := &Suspect{Place: l.Place, Code: l.code, Failed: failed, Passed: passed, line: l}
	if l.decl != nil {
		one.Function = l.decl.Key
	}
	c.Suspects, c.byLine[l] = append(c.Suspects, one), one
	return one
}

// rank sorts the suspects by a score. Those with the same share their places, and stay in the order of the source.
func (c *Cluster) rank(score func(*Suspect) float64) {
	for _, one := range c.Suspects {
		one.Score = score(one)
	}
	slices.SortStableFunc(c.Suspects, func(a, b *Suspect) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Path, b.Path), a.Line-b.Line)
	})
	for first := 0; first < len(c.Suspects); {
		end := first + 1
		for end < len(c.Suspects) && c.Suspects[end].Score == c.Suspects[first].Score {
			end++
		}
		for _, one := range c.Suspects[first:end] {
			one.Rank, one.Tied = first+1, end-first
		}
		first = end
	}
}
