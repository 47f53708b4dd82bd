package source

import (
	"fmt"
	"slices"
	"strings"
)

// A Variable is a package-level variable that the probes watch.
type Variable struct {
	Address string   // an expression for a pointer to it
	Keys    []string // the shared state that changes with it
	Import  string   // the name of its library's import, if it is not the file's own
	// Named is its [VariableKey], if only code that names it can change it, or so it must be taken.
	// Otherwise it is compared after every test.
	Named string
}

// Variables lists those that the file declares, then those of libraries that it could change.
func (f *File) Variables() []Variable {
	var list []Variable
	for _, d := range f.Decls {
		for _, name := range d.Names {
			if d.Kind == Var && name != "_" {
				list = append(list, Variable{Address: "&" + name, Keys: []string{VariableKey(f.Scope, name)}, Named: VariableKey(f.Scope, name)})
			}
		}
	}
	for _, ref := range f.Shared {
		if owner := f.libraryOf(ref); owner != nil {
			keys := []string{owner.stateKey(), LibraryVariables}
			list = append(list, Variable{Address: "&" + ref.Qualifier + "." + ref.Name, Keys: keys, Import: ref.Qualifier})
		}
	}
	for _, ref := range f.Refs {
		if key := f.lentVariable(ref); key != "" && !slices.Contains(f.Shared, ref) {
			list = append(list, Variable{Address: "&" + ref.Qualifier + "." + ref.Name, Keys: []string{f.libraryOf(ref).stateKey()}, Import: ref.Qualifier, Named: key})
		}
	}
	for _, w := range watchedStandard {
		if i := slices.IndexFunc(f.Refs, func(r Ref) bool { return f.imports[r.Qualifier] == w.path && Matches(w.names, r.Name) }); i >= 0 {
			name := f.Refs[i].Qualifier
			list = append(list, Variable{Address: fmt.Sprintf(w.address, name), Keys: []string{LibraryKey(w.path)}, Import: name})
		}
	}
	return list
}

// libraryOf returns the library that a name is taken from, or nil.
func (f *File) libraryOf(ref Ref) *Package {
	if owner := f.Package.tree.packages[f.imports[ref.Qualifier]]; owner != nil && !owner.Local {
		return owner
	}
	return nil
}

// lentVariable returns the key of a variable of a library outside the standard one, if a name is one that could be changed through an alias.
func (f *File) lentVariable(ref Ref) string {
	if owner := f.libraryOf(ref); owner != nil && !owner.isTabled() && owner.exportsState(ref.Name) {
		return VariableKey(owner.ImportPath, ref.Name)
	}
	return ""
}

// VariableKey names a package-level variable as shared state.
func VariableKey(scope, name string) string { return variablePrefix + scope + "." + name }

// IsVariableKey reports whether a key came from [VariableKey].
func IsVariableKey(key string) bool { return strings.HasPrefix(key, variablePrefix) }

const variablePrefix = "variable "

// VariableUses calls use for each block of a file and each watched variable that the block names.
func (p *Program) VariableUses(f *File, use func(key string, b *Block)) {
	keys := make([][]string, len(f.Refs))
	for i, ref := range f.Refs {
		if key := f.lentVariable(ref); key != "" {
			keys[i] = []string{key}
		} else if ref.Qualifier != member && !p.isLibrary(f.imports[ref.Qualifier]) {
			var facts Facts
			p.resolve(&facts, f, ref, 0)
			keys[i] = facts.Reads
		}
	}
	for i := range f.Blocks {
		for _, u := range f.Blocks[i].Uses {
			for _, key := range keys[u.Ref()] {
				use(key, &f.Blocks[i])
			}
		}
	}
}
