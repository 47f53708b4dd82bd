// Package slice finds the lines that can affect a place in the code, or that it can affect.
//
// A static slice holds for every run. A dynamic one is of what some tests did, and lies within the static one.
package slice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
	"github.com/winnow/winnow/internal/trace"
)

// A Kind is a kind of slice.
type Kind string

// The kinds. All but the first are of a run.
const (
	Static    Kind = "static"
	Execution Kind = "execution" // all that ran
	Dynamic   Kind = "dynamic"   // what the value came from
	Relevant  Kind = "relevant"  // and the branches that could have changed it
)

// Options say what to slice.
type Options struct {
	Dir      string
	Words    []string // go test's flags; with -run, also the packages whose tests to run
	From, To flow.Criterion
	Forward  bool // To is then the far end of a chop, if it has a path
	Kind     Kind
	NoTests  bool // leave test files out of a static slice
	Edges    bool
	trace.Limits
}

// A Slice is some lines, in order of file and line.
type Slice struct {
	Kind    Kind
	Lines   []flow.Line
	Edges   []Edge
	Notes   []Note
	Code    int           // lines with a statement on them, in all the packages that were read
	Failed  []string      // tests that failed while they were traced
	Refused string        // what the sandbox refused one of those
	Traced  time.Duration // what the tests took
}

// An Edge is a dependence between two lines, or between a line and a class of memory, which has no file.
type Edge struct {
	From, To flow.Line
	Control  bool
}

// A Note says where a slice is not exact.
type Note struct {
	source.Place
	Why string
}

// An analysis is one question being answered.
type analysis struct {
	Options
	tree    *source.Tree
	args    *gotool.Args
	program *flow.Program
	home    *source.Package // of the criterion
	traced  []*source.Package
	in      map[int32]bool // lines
	edges   map[link]bool
}

// A link is an edge between the numbers of lines. A class of memory is numbered below -1, which is no place.
type link struct {
	from, to int32
	control  bool
}

// Run returns a slice.
func Run(ctx context.Context, o Options, st *store.Store) (*Slice, error) {
	a := &analysis{Options: o, in: map[int32]bool{}, edges: map[link]bool{}}
	if err := a.load(ctx, st); err != nil {
		return nil, err
	}
	s := &Slice{Kind: o.Kind}
	if o.Kind == Static {
		a.static()
	} else if err := a.dynamic(ctx, s); err != nil {
		return nil, err
	}
	a.gather(s)
	return s, nil
}

func (a *analysis) load(ctx context.Context, st *store.Store) error {
	tool, args, err := gotool.Open(ctx, a.Dir, a.Words, st)
	if a.args = args; err != nil {
		return err
	}
	criteria := []flow.Criterion{a.From}
	if a.To.Path != "" {
		criteria = append(criteria, a.To)
	}
	for _, c := range criteria {
		if _, err := os.Stat(c.Path); err != nil {
			return err
		}
	}
	named := a.args.Patterns
	a.args.Patterns = []string{"work", filepath.Dir(a.From.Path)}
	if a.tree, err = source.Load(ctx, tool, a.args, st, io.Discard); err != nil {
		return err
	}
	for _, p := range a.tree.Targets {
		if p.Dir == filepath.Dir(a.From.Path) && p.Local {
			a.home = p
		}
	}
	if a.home == nil {
		return fmt.Errorf("%s is not in a package of your modules", a.From.Path)
	}

	// Only code that links the criterion's package can run beside it.
	packages := []*source.Package{a.home}
	for _, p := range a.tree.Targets {
		if p != a.home && p.Local && !p.Incomplete && slices.Contains(p.Linked(), a.home) {
			packages = append(packages, p)
		}
	}
	if a.Kind != Static {
		if packages, err = a.withTests(packages, named); err != nil {
			return err
		}
	}
	typed, err := a.tree.CheckTogether(ctx, a.args, packages, !a.NoTests)
	if err != nil {
		return err
	}
	a.program = flow.Build(typed, flow.Options{Trace: a.Kind != Static, Criteria: criteria})
	for _, c := range criteria {
		if len(c.Nodes) == 0 {
			return a.nothingAt(c)
		}
	}
	if a.From = criteria[0]; len(criteria) > 1 {
		a.To = criteria[1]
	}
	return nil
}

func (a *analysis) nothingAt(c flow.Criterion) error {
	where := fmt.Sprintf("%s:%d", c.Path, c.Line)
	switch {
	case !slices.ContainsFunc(a.program.Packages, func(p *source.Typed) bool {
		return slices.ContainsFunc(p.Files, func(f source.TypedFile) bool { return f.Path == c.Path })
	}):
		return fmt.Errorf("%s is not among the files that are built with this one; see -tags and -tests", c.Path)
	case c.Variable != "":
		return errors.New(where + " neither reads nor assigns a variable or field named " + c.Variable)
	}
	return errors.New(where + " has no statement")
}

// starts returns the nodes that a slice starts from. Going forward from a variable, that is its new value if it gets one.
func starts(c flow.Criterion, forward bool) []*flow.Node {
	switch {
	case !forward || c.Variable == "":
		return c.Nodes
	case len(c.Defs) > 0:
		return c.Defs
	}
	return c.Reads
}

func (a *analysis) static() {
	g := flow.NewGraph(a.program)
	in := g.Slice(starts(a.From, a.Forward), a.Forward)
	if a.To.Path != "" {
		for i, reaches := range g.Slice(a.To.Nodes, false) {
			in[i] = in[i] && reaches
		}
	}
	for _, n := range a.program.Nodes {
		if in[n.ID] {
			a.add(n)
		}
	}
	if !a.Edges {
		return
	}
	vertex := func(n *flow.Node, via flow.Class) int32 {
		if n == nil {
			return -int32(via) - 1
		}
		return a.program.LineOf(n.Stmt)
	}
	g.Edges(in, func(from, to *flow.Node, via flow.Class, kind flow.Kind) {
		if kind != flow.Crossing {
			a.link(vertex(from, via), vertex(to, via), kind == flow.Control || kind == flow.Entering && to == to.Stmt.Func.Entry)
		}
	})
}

// add takes in a node's lines. Going forward, those of the constants that it names are not affected.
func (a *analysis) add(n *flow.Node) {
	for _, line := range n.Lines {
		if !a.Forward || a.program.IsIn(line, n.Stmt) {
			a.in[line] = true
		}
	}
}

func (a *analysis) link(from, to int32, control bool) {
	if from != to && from != -1 && to != -1 {
		a.edges[link{from, to, control}] = true
	}
}

func compareLines(a, b flow.Line) int {
	if a.File == nil || b.File == nil {
		return cmp.Or(min(b.Column, 1)-min(a.Column, 1), a.Number-b.Number)
	}
	return cmp.Or(strings.Compare(a.File.Path, b.File.Path), a.Number-b.Number)
}

func (a *analysis) gather(s *Slice) {
	p := a.program
	for id := range a.in {
		s.Lines = append(s.Lines, p.Lines[id])
	}
	slices.SortFunc(s.Lines, compareLines)
	s.Code = len(p.Lines)

	read, written := map[int32]bool{}, map[int32]bool{} // a class of memory is shown if the slice does both
	for e := range a.edges {
		read[e.from], written[e.to] = read[e.from] || a.in[e.to], written[e.to] || a.in[e.from]
	}
	end := func(id int32) (flow.Line, bool) {
		if id < 0 {
			return flow.Line{Number: int(-id)}, read[id] && written[id]
		}
		return p.Lines[id], a.in[id]
	}
	for e := range a.edges {
		from, hasFrom := end(e.from)
		if to, hasTo := end(e.to); hasFrom && hasTo {
			s.Edges = append(s.Edges, Edge{from, to, e.control})
		}
	}
	slices.SortFunc(s.Edges, func(a, b Edge) int {
		return cmp.Or(compareLines(a.From, b.From), compareLines(a.To, b.To), strings.Compare(strconv.FormatBool(a.Control), strconv.FormatBool(b.Control)))
	})

	for _, note := range p.Notes {
		if id := p.LineOf(note.Node.Stmt); a.in[id] && !slices.Contains(s.Notes, Note{p.Lines[id].Place(), note.Why}) {
			s.Notes = append(s.Notes, Note{p.Lines[id].Place(), note.Why})
		}
	}
}
