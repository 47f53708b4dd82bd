// Package mutant finds the mutants of a package and writes them into one build, switched at run time.
//
// Each mutant has two forms that behave alike. Its Replacement, put in the source, gives a program
// that compiles and passes go test's vet checks. Its switch gives the same program while the mutant
// is on, and the original while it is off. In a survey run every switch is off and notes whether it
// was reached, and whether being on could have made a difference there; that may be noted needlessly,
// but is never missed. Switches move no line, and their size is linear in the source.
//
// [Find] needs types. The [Set] that it returns is plain data, and is woven without them.
package mutant

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/source"
)

// Revision changes whenever the same source would give another [Set].
const Revision = "2"

// A Mutant is one small change to a file.
type Mutant struct {
	ID       string // unique in a module, and unchanged by unrelated edits or by [Options]
	Operator string
	File     string      // base name
	Decls    []string    // the key of its declaration, then those of constants that repeat its expression
	Span     source.Span // the bytes replaced

	// Physical, from 1, in bytes. The end is exclusive.
	Line, Column, EndLine, EndColumn int

	Replacement string
	Switched    bool // false if only a separate build can hold it
}

// A Set is the mutants of one package, and what it takes to weave them.
// It lacks those that are known to be equivalent to the original, or to another.
type Set struct {
	Mutants []Mutant // in source order

	Files   map[string]*Plan // by base name
	Aliases []string         // the types that switches name by number
	Imports []string         // the packages that aliases name by number
}

// Options widen what is mutated.
type Options struct {
	Generated, Logging bool

	Repairs func(path string, line int) bool // says which statements get the mutants of [Repair]
}

// A finder holds what is known of a package while its mutants are collected.
type finder struct {
	*source.Typed
	options  Options
	set      *Set
	operator int // the one being applied

	nodes    []*node
	broken   map[*source.Declaration]bool // lacks type information
	shadowed map[string]bool              // predeclared names that the package declares somewhere
	uses     map[token.Pos]*usage
	constants
	untypedness map[ast.Expr]bool
	writes      map[ast.Node]map[types.Object]token.Pos
	ordinals    map[digest.Sum]int
	ids, usual  map[change]string // of this search, and of the same one without logging
	comparisons map[*node]*Site
	portable    bool // the companion's predeclared names mean what they should
}

// Find returns the mutants of a package.
func Find(p *source.Typed, o Options) *Set {
	var usual map[change]string
	if without := o; o.Logging {
		without.Logging = false
		usual = search(p, without, nil).ids
	}
	return search(p, o, usual).set
}

func search(p *source.Typed, o Options, usual map[change]string) *finder {
	f := &finder{
		Typed: p, options: o, ids: map[change]string{}, usual: usual, set: &Set{Files: map[string]*Plan{}},
		broken: map[*source.Declaration]bool{}, shadowed: map[string]bool{}, uses: map[token.Pos]*usage{},
		constants: newConstants(), untypedness: map[ast.Expr]bool{}, writes: map[ast.Node]map[types.Object]token.Pos{},
		ordinals: map[digest.Sum]int{}, comparisons: map[*node]*Site{},
		portable: !slices.ContainsFunc(strings.Fields(companionNeeds), func(name string) bool { return p.Types.Scope().Lookup(name) != nil }),
	}
	for _, file := range p.Files {
		f.read(file)
	}
	for _, n := range f.nodes {
		if n.quiet || f.broken[n.decl] {
			continue
		}
		for i, op := range operators {
			f.operator = i
			op.apply(f, n)
		}
	}
	f.set.sort()
	return f
}

// An edit is a mutant's change to the source.
type edit struct {
	from, to token.Pos
	text     string
}

func replace(n ast.Node, text string) edit { return edit{n.Pos(), n.End(), text} }

// absent stands for a mutant that does not exist or is not wanted. The switch never has this value.
const absent = -3

// add records a mutant of n, as yet without a switch, and returns its index or absent.
// What names the change, in the same way however the edit has to be spelled.
func (f *finder) add(n *node, what string, e edit) int {
	e = n.file.separate(e)
	if f.offendsVet(n, e) {
		return absent
	}
	id := f.identify(n, what) // before ignoring, which must not renumber the others
	start, end := n.file.lines.PositionFor(e.from, false), n.file.lines.PositionFor(e.to, false)
	if (n.ignored|n.file.ignoredOn[start.Line])&(1<<f.operator) != 0 {
		return absent
	}
	f.set.Mutants = append(f.set.Mutants, Mutant{
		ID: id, Operator: operators[f.operator].name, File: filepath.Base(n.file.Path),
		Decls: append([]string{n.decl.Key}, f.repeaters(n)...), Span: n.file.span(e.from, e.to), Replacement: e.text,
		Line: start.Line, Column: start.Column, EndLine: end.Line, EndColumn: end.Column,
	})
	return len(f.set.Mutants) - 1
}

// A change is what makes a mutant the same one in two searches of a package.
type change struct {
	ast.Node
	operator int
	what     string
}

// identify names a mutant by its first few tokens, so that few in a declaration need an ordinal to tell them apart.
// Those that only an option brings are numbered apart, or one name would mean different mutants with it and without.
func (f *finder) identify(n *node, what string) string {
	c := change{n.Node, f.operator, what}
	if id, ok := f.usual[c]; ok {
		return id
	}
	key, _, _ := strings.Cut(n.decl.Key, " ") // the key of init says where it stands
	b := new(digest.Builder).Strings(f.Package.ImportPath, key, operators[f.operator].name, what)
	if f.options.Logging {
		b.Strings("logging")
	}
	if n.file.generated {
		b.Strings("generated")
	}
	nodes := []ast.Node{n.Node}
	if _, isTable := n.parent.Node.(*ast.CompositeLit); n.constant != nil && !isTable {
		nodes = append(nodes, n.parent.Node)
	}
	for _, part := range nodes {
		end, left := part.End(), 16
		if clause, ok := part.(*ast.CaseClause); ok {
			end = clause.Colon
		} else if clause, ok := part.(*ast.CommClause); ok {
			end = clause.Colon
		}
		for kind, text := range tokens(n.file.bytes(part.Pos(), end)) {
			if left == 0 || kind == token.LBRACE {
				break
			} else if kind != token.COMMA && kind != token.SEMICOLON { // these come and go with line breaks
				b.Strings(text)
				left--
			}
		}
	}
	sum := b.Sum()
	f.ordinals[sum]++
	f.ids[c] = b.Int(f.ordinals[sum]).Sum().String()[:12]
	return f.ids[c]
}

// sort puts the mutants in source order, and each site before those inside it.
func (s *Set) sort() {
	found, order := slices.Clone(s.Mutants), make([]int, len(s.Mutants))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		return cmp.Or(strings.Compare(found[i].File, found[j].File), found[i].Span.Start-found[j].Span.Start)
	})
	moved := make([]int, len(order))
	for to, from := range order {
		s.Mutants[to], moved[from] = found[from], to
	}
	for _, plan := range s.Files {
		slices.SortStableFunc(plan.Sites, func(a, b *Site) int {
			// Nothing can come between a site that replaces an operator and its operands.
			return cmp.Or(a.Span.Start-b.Span.Start, b.Span.End-a.Span.End, min(len(a.Middle), 1)-min(len(b.Middle), 1))
		})
		for _, site := range plan.Sites {
			for slot, i := range site.Mutants {
				if i != absent {
					site.Mutants[slot], s.Mutants[moved[i]].Switched = moved[i], true
				}
			}
		}
	}
}
