// Package criteria works out what each adequacy criterion requires of a package, and the probes that show when it is met.
//
// A requirement is met when any one of its flags is set, and a flag is set only by a run that really did what it stands for.
// Each function becomes a graph whose nodes and edges have a spot in the text for probes (graph.go). What happened
// earlier in the same call is kept in registers, which are local variables: the definition that a variable holds
// (dataflow.go), or a sum that tells paths apart (paths.go). Requirements that no run can meet are found by following
// what the conditions say of each variable (facts.go). That errs only towards calling a requirement feasible.
package criteria

import (
	"go/ast"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// Revision changes whenever the same source would give other requirements or probes.
const Revision = "3"

// A Set is some criteria.
type Set uint32

// The criteria. The first and the last are measured by other packages.
const (
	Statement Set = 1 << iota
	Branch
	Condition
	MCDC
	Loop
	AllDefs
	AllCUses
	AllPUses
	AllCSomeP
	AllPSomeC
	AllUses
	Reach
	AllDUPaths
	KTuples
	Context
	OrderedContext
	WeakMutation

	All = WeakMutation<<1 - 1
)

// Names are those of the criteria, in order.
var Names = []string{
	"statement", "branch", "condition", "mcdc", "loop",
	"all-defs", "all-c-uses", "all-p-uses", "all-c-uses-some-p-uses", "all-p-uses-some-c-uses", "all-uses", "reach",
	"all-du-paths", "k-tuples", "context", "ordered-context", "weak-mutation",
}

// Named returns the criterion with a name, or none.
func Named(name string) Set {
	if i := slices.Index(Names, name); i >= 0 {
		return 1 << i
	}
	return 0
}

// Each yields the criteria of a set, with their names.
func (s Set) Each(yield func(Set, string) bool) {
	for i, name := range Names {
		if s>>i&1 == 1 && !yield(1<<i, name) {
			return
		}
	}
}

// A Level is how much is instrumented. One run serves all the criteria up to its level.
type Level int

// The levels.
const (
	Control Level = iota
	Pairs
	Paths
)

// Level returns the least that measures the criteria.
func (s Set) Level() Level {
	switch s &^= WeakMutation; {
	case s >= AllDUPaths:
		return Paths
	case s >= AllDefs:
		return Pairs
	}
	return Control
}

// Options say what to work out.
type Options struct {
	Level Level
	K     int // the most statements in a chain of k-tuples
}

// Cap is the most paths, chains or contexts that are told apart for one decision, definition or use.
const Cap = 512

// A Standing says whether a requirement can be met.
type Standing uint8

// The standings.
const (
	Open       Standing = iota
	Infeasible          // no run can meet it
	Capped              // it stands for more than can be told apart, and is never met
)

// A Requirement is one thing that some test should do.
type Requirement struct {
	_            struct{} `cbor:",toarray"`
	Criteria     Set
	Line, Column int
	From         int // the line where it starts, if it spans several
	Decl         int
	Advice       string // says what has not happened
	Standing     Standing
	Flags        []int32
	Entry        bool // it asks only that a function be called; From is then its last line
}

// A File is the requirements of one file, with their probes.
type File struct {
	Finer        probe.Finer
	Requirements []Requirement
}

// Find returns those of a package's files, by base name. A generated file has none.
func Find(p *source.Typed, o Options) map[string]*File {
	files := map[string]*File{}
	for i := range p.Files {
		if ast.IsGenerated(p.Files[i].Syntax) {
			continue
		}
		f := &file{File: new(File), Options: o, syntax: &p.Files[i], info: p.Info, lines: p.Fset.File(p.Files[i].Syntax.Pos()), numbered: map[int]int{}}
		f.prefix, f.probed = probe.Prefix(f.syntax.ID), map[source.Probe]bool{}
		for _, other := range f.syntax.Probes {
			other.At.End = 0
			f.probed[other] = true
		}
		ast.Inspect(f.syntax.Syntax, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				if n.Body != nil && n.Name.Name != "_" {
					f.examine(n, n.Recv, n.Type, n.Body)
				}
			case *ast.FuncLit:
				f.examine(n, nil, n.Type, n.Body)
			default:
				return true
			}
			return false
		})
		files[filepath.Base(f.syntax.Path)] = f.File
	}
	return files
}

// examine takes in a function that is inside no other, with its literals.
func (f *file) examine(syntax ast.Node, receiver *ast.FieldList, header *ast.FuncType, body *ast.BlockStmt) {
	at := f.lines.PositionFor(body.Pos(), false)
	f.decl, f.functions, f.variables, f.byObject, f.insertions, f.salts = f.syntax.DeclAt(at.Line, at.Column), nil, nil, nil, nil, 0
	f.function(nil, syntax, receiver, header, body)
	f.settleVariables()
	for _, g := range f.functions {
		g.findFacts()
		g.requireControl()
	}
	if f.Level >= Pairs {
		f.findPairs()
		f.requirePairs()
	}
	for _, g := range f.functions {
		if f.Level >= Paths {
			g.requirePaths()
			g.requireChains()
			g.requireContexts()
		}
	}
	for _, g := range f.functions {
		g.recordDefinitions()
	}
	f.emit()
}
