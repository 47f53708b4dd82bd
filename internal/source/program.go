package source

import (
	"errors"
	"go/ast"
	"slices"

	"github.com/winnow/winnow/internal/digest"
)

// A Program is one package's test binary, with names resolved as they are in that binary.
// It reads packages as questions reach them, and is not safe for concurrent use.
type Program struct {
	Target *Package

	// Err is set once a file could not be read. Answers given since are not to be trusted.
	Err error

	withTests bool
	indexes   map[string]*Index
	symbols   map[[2]string]*Symbol
	facts     map[*Code]*Facts
	edges     map[*Declaration][]*Declaration
	calls     map[*Declaration][]*Declaration
	epoch     int
	start     *Start
	linked    []*Package
	seeded    *bool
	cDriver   *bool
	entrusted map[string][]string
}

// A Symbol is a name in a scope, whether or not anything is declared under it.
type Symbol struct {
	Unit    Unit
	Meaning []*Declaration // the declarations whose headers the unit's hash covers
	epoch   int
}

// Facts are what a piece of code names and does, as far as its text shows.
type Facts struct {
	Symbols []*Symbol
	Calls   []*Declaration // the functions that it calls or passes on, by name
	Methods []string       // the names of the methods that it calls

	// Keys of shared state: see [VariableKey].
	Reads   []string
	Writes  []string // what it looks like changing; the probes tell whether it did
	Changes []string // library state that it changes out of the probes' sight
	Watched []string // library state that it may change, in their sight
	Mutable []string // those of Reads that can be changed through an alias

	Effects Effect
	Unseen  string // if Effects has Unobserved, the name that is to blame

	invokes bool     // it calls something that is neither a builtin nor a conversion
	trusts  []string // those of Watched that it may give something to keep
	lends   bool     // it calls a method of a variable, which may take its address
}

// Program returns a fresh view of the package's test binary.
func (p *Package) Program() *Program { return p.view(true) }

func (p *Package) view(withTests bool) *Program {
	return &Program{
		Target: p, withTests: withTests, indexes: map[string]*Index{}, symbols: map[[2]string]*Symbol{},
		facts: map[*Code]*Facts{}, edges: map[*Declaration][]*Declaration{}, calls: map[*Declaration][]*Declaration{},
	}
}

// index returns the declarations of a scope, or nil if it is not local.
func (p *Program) index(scope string) *Index {
	index, known := p.indexes[scope]
	if known {
		return index
	}
	var err error
	switch pkg := p.Target.tree.packages[scope]; {
	case p.withTests && scope == p.Target.ImportPath:
		index, err = p.Target.internal()
	case p.withTests && scope == p.Target.ImportPath+externalSuffix:
		index, err = p.Target.external()
	case pkg != nil && pkg.Local:
		index, err = pkg.plain()
	}
	p.indexes[scope], p.Err = index, errors.Join(p.Err, err)
	return index
}

// Linked lists the binary's packages, each after its imports.
func (p *Program) Linked() []*Package {
	if p.linked == nil {
		p.linked = p.Target.Linked()
	}
	return p.linked
}

// Files lists the binary's local files.
func (p *Program) Files() []*File { return p.filesOf(p.Linked()) }

// filesOf lists the files of those packages that are local, and then the external tests.
func (p *Program) filesOf(packages []*Package) (files []*File) {
	for _, pkg := range packages {
		if pkg.Local {
			files = append(files, p.index(pkg.ImportPath).Files...)
		}
	}
	return append(files, p.index(p.Target.ImportPath+externalSuffix).Files...)
}

// TestFiles lists the target's test files, in go test's order.
func (p *Program) TestFiles() []*File {
	files := slices.Concat(p.index(p.Target.ImportPath).Files, p.index(p.Target.ImportPath+externalSuffix).Files)
	return slices.DeleteFunc(files, func(f *File) bool { return !f.IsTest() })
}

// Tests lists the tests, fuzz targets and examples in the order that the binary runs them.
// It passes over files that cannot be read.
func (p *Package) Tests() []*Declaration {
	var tests []*Declaration
	internal, _ := p.internal()
	external, _ := p.external()
	for _, f := range slices.Concat(internal.Files, external.Files) {
		for _, d := range f.Declarations {
			if d.Runs {
				tests = append(tests, d)
			}
		}
	}
	slices.SortStableFunc(tests, func(a, b *Declaration) int { return int(a.Kind) - int(b.Kind) })
	return tests
}

// SymbolOf returns the name under which a declaration is known.
func (p *Program) SymbolOf(d *Declaration) *Symbol { return p.symbol(d.File.Scope, d.Names[0]) }

// Namesakes returns a test's name in the package and in its external tests. A function in each runs under that one name.
func (p *Program) Namesakes(d *Declaration) []*Symbol {
	return []*Symbol{p.symbol(p.Target.ImportPath, d.Key), p.symbol(p.Target.ImportPath+externalSuffix, d.Key)}
}

func (p *Program) symbol(scope, name string) *Symbol {
	s := p.symbols[[2]string{scope, name}]
	if s != nil {
		return s
	}
	s = &Symbol{Unit: Unit{Kind: NameUnit, Scope: scope, Name: name}}
	p.symbols[[2]string{scope, name}] = s
	index := p.index(scope)
	if index == nil {
		return s
	}
	s.Meaning = index.meaning(name)
	var b digest.Builder
	for _, d := range s.Meaning {
		b.Sums(d.headerHash())
	}
	if name == nativeName {
		for _, f := range index.Files {
			b.Sums(f.Package.folder.native(), f.Preamble, f.Linknames)
		}
	}
	if len(s.Meaning) > 0 || name == nativeName {
		s.Unit.Hash = b.Sum()
	}
	return s
}

// Facts resolves the names in a header or block of d.
func (p *Program) Facts(d *Declaration, code *Code) *Facts {
	facts := p.facts[code]
	if facts != nil {
		return facts
	}
	facts = new(Facts)
	p.facts[code] = facts
	if code.Traits&spawns != 0 {
		facts.Effects |= Spawns
	}
	facts.invokes = code.Traits&callsMethod != 0
	for _, use := range code.Uses {
		ref := d.File.Refs[use.Ref()]
		p.resolve(facts, d.File, ref, use)
		if ref.Name == "DefaultTransport" && code.Stores() {
			facts.Changes = append(facts.Changes, LibraryKey("net/http")) // its connections keep it from being watched
		}
	}
	if !code.Stores() {
		// Most code that names the default client only sends a request with it.
		facts.Watched = slices.DeleteFunc(facts.Watched, func(key string) bool { return key == LibraryKey("net/http") })
	}
	return facts
}

func (p *Program) resolve(facts *Facts, f *File, ref Ref, use Use) {
	switch path := f.imports[ref.Qualifier]; {
	case ref.Qualifier == member:
		if !ast.IsExported(ref.Name) {
			facts.Symbols = append(facts.Symbols, p.symbol(f.Scope, member+ref.Name))
		}
		if use&useCall != 0 {
			facts.Methods = append(facts.Methods, ref.Name)
			facts.add(libraryName{effects: methodEffects[ref.Name]}, "a method named "+ref.Name)
		}
	case ref.Qualifier == exemplified:
		facts.Symbols = append(facts.Symbols, p.symbol(f.Package.ImportPath, ref.Name), p.symbol(f.Scope, ref.Name))
	case path == "C":
		p.resolveName(facts, f.Scope, nativeName, use&^useAssign)
		facts.add(libraryName{effects: Unobserved | Impure, changes: []string{"state in C"}}, "C."+ref.Name)
	case path != "":
		p.resolveName(facts, path, ref.Name, use)
	default:
		name := ref.Name
		if ref.Qualifier != "" {
			name = ref.Qualifier // a variable or a type, then its field or method
			facts.invokes = facts.invokes || use&useCall != 0
		}
		p.resolveName(facts, f.Scope, name, use)
		for _, dot := range f.dots {
			if ast.IsExported(name) && len(p.symbol(f.Scope, name).Meaning) == 0 {
				p.resolveName(facts, dot, name, use)
			}
		}
	}
}

func (p *Program) resolveName(facts *Facts, scope, name string, use Use) {
	if p.isLibrary(scope) {
		pkg := p.Target.tree.packages[scope]
		facts.invokes = facts.invokes || use&useCall != 0
		facts.add(p.libraryName(pkg, name, use), pkg.Name+"."+name)
		if use&(useAssign|useAddress) != 0 {
			facts.Writes = append(facts.Writes, pkg.stateKey(), LibraryVariables)
		}
		if isWatched(scope, name) {
			if facts.Watched = append(facts.Watched, LibraryKey(scope)); !Matches("Lookup Parse Set", name) {
				facts.trusts = append(facts.trusts, LibraryKey(scope))
			}
		}
		return
	}
	s := p.symbol(scope, name)
	facts.Symbols = append(facts.Symbols, s)
	for _, d := range s.Meaning {
		switch {
		case d.Kind == Var:
			facts.invokes = facts.invokes || use&useCall != 0
			for _, declared := range d.Names {
				if declared != name && name != nativeName {
					continue
				}
				key := VariableKey(scope, declared)
				if facts.Reads = append(facts.Reads, key); d.Traits&inert == 0 || use&useAddress != 0 {
					facts.Mutable = append(facts.Mutable, key)
				}
				facts.lends = facts.lends || use&useMethod != 0
				if use&useAssign != 0 || use&useMutate != 0 && (d.Traits&inert == 0 || use&useMethod == 0) {
					facts.Writes = append(facts.Writes, key)
				}
			}
		case d.Kind >= Func:
			facts.invokes = facts.invokes || use&useCall != 0
			facts.Calls = append(facts.Calls, d)
			if d.FirstBlock == d.EndBlock {
				p.resolveName(facts, scope, nativeName, 0) // assembly has no probes to say what it uses
			}
		}
	}
}

// Closure calls visit once for each symbol that the meaning of some code rests on: those in
// roots, those that their declarations' headers name, and so on. Visit may return more roots.
func (p *Program) Closure(roots []*Symbol, visit func(*Symbol) []*Symbol) {
	p.epoch++
	for pending := slices.Clone(roots); len(pending) > 0; {
		s := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; s.epoch == p.epoch {
			continue
		}
		s.epoch = p.epoch
		pending = append(pending, visit(s)...)
		for _, d := range s.Meaning {
			for _, next := range p.Facts(d, &d.Code).Symbols {
				if next.epoch != p.epoch {
					pending = append(pending, next)
				}
			}
		}
	}
}

func (p *Program) isLibrary(path string) bool {
	pkg := p.Target.tree.packages[path]
	return pkg != nil && !pkg.Local
}
