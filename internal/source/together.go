package source

import (
	"context"
	"errors"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/gotool"
)

// CheckTogether type-checks some local packages and the local ones that they import, so that each sees the
// others' own objects. The results are in order of import path, and an external test is one of them. A type error is a failure.
//
// With tests, the first packages include their test files. Two packages whose tests import each other cannot both
// have them here, as they never do in one binary. The later one goes without.
func (t *Tree) CheckTogether(ctx context.Context, args *gotool.Args, packages []*Package, tests bool) ([]*Typed, error) {
	imports, tested := map[*Package][]*Package{}, map[*Package]bool{}
	var libraries []string
	var add func(...*Package)
	add = func(some ...*Package) {
		for _, p := range some {
			if _, known := imports[p]; !known && p.Local {
				imports[p] = t.resolve(p.Imports)
				add(imports[p]...)
			} else if !p.Local {
				libraries = append(libraries, p.ImportPath)
			}
		}
	}
	add(packages...)
	for _, p := range packages {
		if more := t.resolve(p.TestImports); tests && p.Local {
			if add(more...); !leadsTo(imports, more, p) {
				imports[p], tested[p] = append(imports[p], more...), true
				add(t.resolve(p.XTestImports)...)
			}
		}
	}
	fset := token.NewFileSet()
	exported, err := t.readExports(ctx, args, fset, libraries)
	if err != nil {
		return nil, err
	}

	checks := map[string]func() (*Typed, error){}
	find := importFunc(func(path string) (*types.Package, error) {
		if checks[path] == nil {
			return exported.Import(path)
		}
		typed, err := checks[path]()
		if err != nil {
			return nil, err
		}
		return typed.Types, nil
	})
	var paths []string
	plan := func(p *Package, path string, read func() (*Index, error)) {
		paths, checks[path] = append(paths, path), sync.OnceValues(func() (*Typed, error) {
			index, err := read()
			if err != nil {
				return nil, err
			}
			return p.typeCheck(path, index.Files, fset, find)
		})
	}
	for p := range imports {
		switch {
		case p.Incomplete && leadsTo(imports, imports[p], p):
			return nil, errors.New(p.ImportPath + " is in an import cycle")
		case !tested[p]:
			plan(p, p.ImportPath, p.plain)
		default:
			if plan(p, p.ImportPath, p.internal); len(p.XTestGoFiles) > 0 {
				plan(p, p.ImportPath+externalSuffix, p.external)
			}
		}
	}
	slices.SortFunc(paths, strings.Compare)
	typed, err := Map(paths, func(path string) (*Typed, error) { return checks[path]() })
	if err != nil {
		return nil, err
	}
	return typed, FirstError(typed)
}

// FirstError returns the first type error of a package that has no C in it, where errors are to be expected.
func FirstError(packages []*Typed) error {
	for _, p := range packages {
		if len(p.Errors) > 0 && len(p.Package.CgoFiles) == 0 {
			return p.Errors[0]
		}
	}
	return nil
}

func leadsTo(imports map[*Package][]*Package, from []*Package, goal *Package) bool {
	return spread(from, func(p *Package) []*Package { return imports[p] })[goal]
}

type importFunc func(string) (*types.Package, error)

func (f importFunc) Import(path string) (*types.Package, error) { return f(path) }
