package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"

	"golang.org/x/tools/go/gcexportdata"

	"github.com/winnow/winnow/internal/gotool"
)

// Typed is a local package as the type checker sees it.
type Typed struct {
	Package *Package
	Fset    *token.FileSet
	Files   []TypedFile
	Types   *types.Package
	Info    *types.Info
	Sizes   types.Sizes

	// Errors are the checker's complaints. Info has gaps around them, and wherever cgo is used.
	Errors []types.Error

	Importer types.Importer // has what the package imports, and any others that were asked for
}

// A TypedFile is a file with its text and syntax. The syntax has comments.
type TypedFile struct {
	*File
	Text   []byte
	Syntax *ast.File
}

// Check type-checks local packages, without their tests, against the export data of their imports, which it has the go
// command compile. A type error is no failure. The results share a FileSet and imported packages,
// but one that imports another sees its export data and not its [Typed.Types].
func (t *Tree) Check(ctx context.Context, args *gotool.Args, packages []*Package, others ...string) ([]*Typed, error) {
	paths := slices.Clone(others)
	for _, p := range packages {
		paths = append(paths, p.Imports...)
	}
	fset := token.NewFileSet()
	imported, err := t.readExports(ctx, args, fset, paths)
	if err != nil {
		return nil, err
	}
	return Map(packages, func(p *Package) (*Typed, error) {
		files, err := p.Files()
		if err != nil {
			return nil, err
		}
		return p.typeCheck(p.ImportPath, files, fset, imported)
	})
}

func (t *Tree) readExports(ctx context.Context, args *gotool.Args, fset *token.FileSet, paths []string) (importer, error) {
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "C" || path == "unsafe" })
	exports, err := t.Tool.Exports(ctx, args, paths)
	if err != nil {
		return nil, err
	}
	// Reading one package adds to those that it mentions, so all are read before any is used.
	imported := importer{"unsafe": types.Unsafe}
	for _, path := range paths {
		if file := exports[path]; file != "" {
			if err := imported.read(fset, path, file); err != nil {
				return nil, fmt.Errorf("reading the types of %s: %w; build winnow with %s", path, err, t.Tool.Language())
			}
		}
	}
	return imported, nil
}

type importer map[string]*types.Package

func (m importer) Import(path string) (*types.Package, error) {
	if p := m[path]; p != nil && p.Complete() {
		return p, nil
	}
	return nil, errors.New("it does not compile")
}

func (m importer) read(fset *token.FileSet, path, file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := gcexportdata.NewReader(bufio.NewReader(f)) //nolint:staticcheck // the supported toolchains give archives
	if err == nil {
		_, err = gcexportdata.Read(data, fset, m, path)
	}
	return err
}

func (p *Package) typeCheck(path string, files []*File, fset *token.FileSet, imported types.Importer) (*Typed, error) {
	t := &Typed{Package: p, Fset: fset, Importer: imported, Sizes: types.SizesFor("gc", p.tree.Tool.Env["GOARCH"]), Info: &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Instances:    map[*ast.Ident]types.Instance{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		FileVersions: map[*ast.File]string{},
	}}
	var trees []*ast.File
	for _, f := range files {
		text, err := f.Read()
		if err != nil {
			return nil, err
		}
		// The file was summarised, so any error is about syntax that this parser reads but does not know.
		syntax, _ := parser.ParseFile(fset, f.Path, text, parser.ParseComments|parser.SkipObjectResolution|parser.AllErrors)
		t.Files, trees = append(t.Files, TypedFile{f, text, syntax}), append(trees, syntax)
	}
	config := types.Config{
		Importer: imported, FakeImportC: true, Sizes: t.Sizes,
		GoVersion: "go1.16", // what the go command assumes of a module that names no version
		Error: func(err error) {
			if e, ok := errors.AsType[types.Error](err); ok {
				t.Errors = append(t.Errors, e)
			}
		},
	}
	if language := languageOf(p.Package); language != "" {
		config.GoVersion = "go" + language
	} else if p.Standard {
		config.GoVersion = ""
	}
	t.Types, _ = config.Check(path, fset, trees, t.Info) // the errors were collected
	return t, nil
}
