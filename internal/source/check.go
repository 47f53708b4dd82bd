package source

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/digest"
)

// A check key covers all that decides whether some files compile and pass vet: their own tokens,
// and the headers of the names that they use. Files whose key once passed need no second look.
// An edit inside one function therefore leaves its importers alone.

// CheckKey returns the check key of the package without its tests.
func (p *Package) CheckKey() (digest.Sum, error) {
	view := p.view(false)
	foundation, err := p.foundation()
	b := new(digest.Builder).Strings(p.ImportPath).Sums(foundation, p.folder.native())
	for _, pattern := range p.EmbedPatterns {
		b.Sums(p.embeds[pattern])
	}
	key := view.checkKey(b, view.index(p.ImportPath).Files...)
	return key, errors.Join(err, view.Err)
}

// CheckKeys returns the check key of each of the target's test files.
func (p *Program) CheckKeys() map[*File]digest.Sum {
	target := p.Target
	base, err := target.tree.foundationOf(p.TestFiles(), append([]*Package{target}, target.tree.resolve(target.TestImports, target.XTestImports)...))
	p.Err = errors.Join(p.Err, err)
	keys, clashes := map[*File]digest.Sum{}, p.clashes()
	for _, f := range p.TestFiles() {
		keys[f] = p.checkKey(new(digest.Builder).Sums(base, clashes[f]), f)
	}
	return keys
}

// clashes hashes, for each test file, the package's other files that spell a name which it declares.
// To them it is an import or a builtin, and only a build with the tests shows whether they can bear it.
func (p *Program) clashes() map[*File]digest.Sum {
	index, sums := p.index(p.Target.ImportPath), map[*File]digest.Sum{}
	for _, f := range index.Files {
		if f.IsTest() {
			continue
		}
		names := slices.Collect(maps.Keys(f.imports))
		for _, ref := range f.Refs {
			names = append(names, cmp.Or(ref.Qualifier, ref.Name))
		}
		for _, name := range names {
			for _, d := range index.names[name] {
				if d.File.IsTest() {
					sums[d.File] += f.Tokens // in any order
				}
			}
		}
	}
	return sums
}

// LeansOnTests reports whether the target might compile only together with its test files.
func (p *Program) LeansOnTests() bool {
	index := p.index(p.Target.ImportPath)
	declaredByTest := func(name string) bool {
		return slices.ContainsFunc(index.names[name], func(d *Declaration) bool { return d.File.IsTest() })
	}
	for _, f := range index.Files {
		if !f.IsTest() && slices.ContainsFunc(f.Refs, func(r Ref) bool {
			return r.Qualifier == "" && declaredByTest(r.Name) || declaredByTest(r.Qualifier)
		}) {
			return true
		}
		if f.IsTest() && slices.ContainsFunc(f.Decls, func(d Decl) bool { return d.Kind == Method && !declaredByTest(d.Receiver) }) {
			return true
		}
	}
	return false
}

func (p *Program) checkKey(b *digest.Builder, files ...*File) digest.Sum {
	var facts Facts
	for _, f := range files {
		b.Strings(f.Scope).Sums(digest.Sum(f.ID), f.Tokens, f.salt)
		for _, ref := range f.Refs {
			if !p.isLibrary(f.imports[ref.Qualifier]) {
				p.resolve(&facts, f, ref, 0)
			}
		}
		// The names that a file declares or imports can clash with another file's.
		for _, imp := range f.Imports {
			b.Strings(f.NameOf(imp))
			facts.Symbols = append(facts.Symbols, p.symbol(f.Scope, f.NameOf(imp)))
		}
		for _, d := range f.Declarations {
			for _, name := range d.Names {
				facts.Symbols = append(facts.Symbols, p.symbol(f.Scope, name))
			}
		}
		for _, dot := range f.dots {
			b.Sums(p.Target.ScopeSum(dot))
		}
	}
	var names digest.Sum
	p.Closure(facts.Symbols, func(s *Symbol) []*Symbol {
		names += s.Unit.Hash // in any order
		return nil
	})
	return b.Sums(names).Sum()
}

// readFoundation hashes what a check depends on beyond the names that it uses: the libraries
// underneath, and the bodies of functions that vet may treat as printf wrappers.
func (p *Package) readFoundation() (digest.Sum, error) {
	if !p.Local {
		return p.deep, nil
	}
	files, filesErr := p.Files()
	sum, err := p.tree.foundationOf(files, p.tree.resolve(p.Imports))
	return sum, errors.Join(filesErr, err)
}

func (t *Tree) foundationOf(files []*File, imports []*Package) (digest.Sum, error) {
	var b digest.Builder
	for _, d := range printfWrappers(files) {
		b.Sums(d.Whole)
	}
	empty := new(digest.Builder).Sum()
	for _, imported := range imports {
		if imported.Standard {
			continue // the toolchain is in every key
		}
		sum, err := imported.foundation()
		if err != nil {
			return 0, err
		}
		if sum != empty {
			b.Sums(sum)
		}
	}
	return b.Sum(), nil
}

// printfWrappers lists the declarations from which vet may conclude that a function, a variable, a field or an
// interface's method is a wrapper. The last it does where a type with such a method is assigned to the interface.
func printfWrappers(files []*File) (found []*Declaration) {
	receivers, inType := map[string]bool{}, false
	for _, f := range files {
		for _, d := range f.Declarations {
			if d.Kind == Method && d.Traits&printfLike != 0 {
				receivers[d.Receiver] = true
			}
			inType = inType || d.Kind == Type && d.Traits&printfLike != 0
		}
	}
	for _, f := range files {
		for _, d := range f.Declarations {
			if d.Kind >= Var && slices.ContainsFunc(d.Pieces(), func(code *Code) bool {
				return code.Traits&printfLike != 0 || inType && (code != &d.Code || d.Kind == Var) &&
					slices.ContainsFunc(code.Uses, func(u Use) bool { return receivers[f.Refs[u.Ref()].Name] })
			}) {
				found = append(found, d)
			}
		}
	}
	return found
}
