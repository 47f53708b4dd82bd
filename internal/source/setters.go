package source

import (
	"bytes"
	"go/ast"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
)

// An outline is what a library's text says of the state that it keeps. It leaves out methods,
// whose receivers cannot be told without types.
type outline struct {
	Variables []string            // the exported ones that more than an assignment can change, sorted
	Functions map[string]function // and variables, which may stand for one
}

// A function is what one function of a library does itself.
type function struct {
	_       struct{} `cbor:",toarray"`
	Assigns []string // the keys of the libraries whose variables it assigns to
	Lends   bool     // it lets a method, or its caller, at a variable of its own package
	Calls   []Ref    // each qualified by an import path
}

// exportsState reports whether a name of a library is a variable that can change where it stands.
func (p *Package) exportsState(name string) bool {
	_, found := slices.BinarySearch(p.outline().Variables, name)
	return found
}

// changingName matches the names of functions that, by convention, are called for what they change.
var changingName = regexp.MustCompile(`^(Must)?(Set|Unset|Reset|Add|Remove|Delete|Clear|Put|Register|Unregister|Deregister|Init|Setup|` +
	`Configure|Install|Enable|Disable|Activate|Deactivate|Use|Replace|Override|Load|Bind|Seed)([^a-z]|$)`)

// changedBy lists the state that a library's function changes, itself or through others in any package.
//
// Lending a variable is how libraries use their caches and locks, too. So that counts only in the function
// itself, unless its name says that it is a setter.
func (p *Package) changedBy(name string) []string {
	if known, ok := p.changes.Load(name); ok {
		return known.([]string)
	}
	root, isSetter, keys := Ref{Qualifier: p.ImportPath, Name: name}, changingName.MatchString(name), map[string]bool{}
	spread([]Ref{root}, func(ref Ref) []Ref {
		owner := p.tree.packages[ref.Qualifier]
		if owner == nil || owner.Local {
			return nil
		} else if owner.isTabled() {
			for _, key := range standardName(ref.Qualifier, ref.Name).changes {
				keys[key] = true
			}
			if isWatched(ref.Qualifier, ref.Name) && strings.HasPrefix(ref.Name, "Set") {
				keys[LibraryKey(ref.Qualifier)] = true
			}
			return nil
		}
		f := owner.outline().Functions[ref.Name]
		for _, key := range f.Assigns {
			keys[key] = true
		}
		if f.Lends && (isSetter || ref == root) {
			keys[owner.stateKey()] = true
		}
		return f.Calls
	})
	changes := slices.Sorted(maps.Keys(keys))
	p.changes.Store(name, changes)
	return changes
}

var plainFunction = regexp.MustCompile(`\nfunc [^(]`)

func (p *Package) readOutline() *outline {
	o, key := new(outline), new(digest.Builder).Strings("outline", Revision, p.stateKey()).Sums(p.deep).Sum()
	if p.tree.store.Get(key, o) {
		return o
	}
	var files []*File
	for _, name := range p.GoFiles {
		src, _ := os.ReadFile(filepath.Join(p.Dir, name)) // the build reports a file that cannot be read
		if len(src) > 64<<10 && bytes.Contains(src[:4096], []byte("Code generated")) ||
			!bytes.Contains(src, []byte("\nvar ")) && !plainFunction.Match(src) {
			continue // tables, unrolled code and methods, which take long to read
		}
		if summary, err := summarize(name, src, true); err == nil {
			files = append(files, p.newFile(p.ImportPath, name, summary))
		}
	}
	index := newIndex(p.ImportPath, files)
	o.Functions = map[string]function{}
	for d := range index.declarations {
		if d.Kind == Var && d.Traits&inert == 0 {
			o.Variables = append(o.Variables, slices.DeleteFunc(slices.Clone(d.Names), func(name string) bool { return !ast.IsExported(name) })...)
		}
		if f := index.outlineOf(d); f.Lends || len(f.Assigns)+len(f.Calls) > 0 {
			o.Functions[d.Key] = f
		}
	}
	slices.Sort(o.Variables)
	p.tree.store.Put(key, o)
	return o
}

func (x *Index) outlineOf(d *Declaration) (f function) {
	call := func(path, name string) {
		if ref := (Ref{Qualifier: path, Name: name}); !IsPure(path) && !slices.Contains(f.Calls, ref) {
			f.Calls = append(f.Calls, ref)
		}
	}
	own, pieces := d.File.Package, d.Pieces()
	if d.Kind != Var || d.Traits&callsMethod != 0 || slices.ContainsFunc(d.Uses, func(u Use) bool { return u&useCall != 0 }) {
		pieces = pieces[1:] // only a variable that is given a function by name stands for it
	}
	for _, code := range pieces {
		for _, use := range code.Uses {
			ref := d.File.Refs[use.Ref()]
			path := d.File.imports[ref.Qualifier]
			if path == "" && ref.Qualifier != "" {
				ref.Name = ref.Qualifier
			}
			switch target := x.keys[ref.Name]; {
			case own.tree.packages[path] != nil && use&useAssign != 0:
				f.Assigns = append(f.Assigns, own.tree.packages[path].stateKey())
			case path != "" && (use&useCall != 0 || code == &d.Code):
				call(path, ref.Name)
			case path != "" || target == nil:
			case target.Kind == Func || target.Kind == Var && use&useCall != 0 && ref.Qualifier == "" && use&useAssign == 0:
				call(x.Scope, ref.Name)
			case target.Kind != Var || code == &d.Code || mentions(target, "sync", "Pool"):
			case use&useAssign != 0, use&useMutate != 0 && (use&useMethod == 0 && mentions(d, "atomic", "") || mentions(target, "atomic", "")):
				f.Assigns = append(f.Assigns, own.stateKey())
			case use&useMutate != 0 && (target.Traits&inert == 0 || use&useMethod == 0),
				use&useMethod != 0 && target.Traits&inert == 0 && changingName.MatchString(d.Key):
				f.Lends = true
			case target.Traits&inert == 0 && len(d.Blocks()) == 1 && len(code.Uses) == 1 && use&useMethod == 0:
				f.Lends = true // it hands the variable out
			}
		}
	}
	slices.Sort(f.Assigns)
	f.Assigns = slices.Compact(f.Assigns)
	return f
}

// mentions reports whether a declaration spells qualifier.name, or with an empty name anything of that qualifier.
func mentions(d *Declaration, qualifier, name string) bool {
	return slices.ContainsFunc(d.Pieces(), func(code *Code) bool {
		return slices.ContainsFunc(code.Uses, func(u Use) bool {
			ref := d.File.Refs[u.Ref()]
			return ref.Qualifier == qualifier && (name == "" || ref.Name == name)
		})
	})
}
