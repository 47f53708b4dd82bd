package gotool

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A Package is what go list says of one package, with its test variants folded in.
type Package struct {
	_          struct{} `cbor:",toarray"`
	ImportPath string
	Name       string
	Dir        string
	Standard   bool
	DepOnly    bool
	Incomplete bool // the package, its tests or something they import did not load
	Module     *Module

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles         []string
	Imports, TestImports, XTestImports                   []string
	EmbedPatterns, TestEmbedPatterns, XTestEmbedPatterns []string

	DefaultGODEBUG string // of the test binary
}

// A Module is the module that a package belongs to.
type Module struct {
	_                           struct{} `cbor:",toarray"`
	Path, Dir, GoMod, GoVersion string
}

const listFields = "ImportPath,Name,Dir,Standard,DepOnly,Incomplete,Module,ForTest,GoFiles,CgoFiles,TestGoFiles," +
	"XTestGoFiles,Imports,TestImports,XTestImports,EmbedPatterns,TestEmbedPatterns,XTestEmbedPatterns,DefaultGODEBUG,Match"

// List returns the packages that args names, in go test's order, then all that they and their tests import.
func (t *Tool) List(ctx context.Context, args *Args, stderr io.Writer) ([]*Package, error) {
	out, err := t.output(ctx, stderr, slices.Concat(
		[]string{"list", "-e", "-deps", "-test", "-json=" + listFields}, args.Build, []string{"-pgo=off", "--"}, args.Patterns))
	if err != nil {
		return nil, err
	}
	type listed struct {
		Package
		ForTest string
		Match   []string
	}
	var packages, variants []*listed
	byPath := map[string]*listed{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := new(listed)
		if err := decoder.Decode(p); err != nil {
			return nil, fmt.Errorf("reading go list: %w", err)
		}
		for _, imports := range [][]string{p.Imports, p.TestImports, p.XTestImports} {
			for i := range imports {
				imports[i], _, _ = strings.Cut(imports[i], " [")
			}
		}
		if tested, ok := strings.CutSuffix(p.ImportPath, ".test"); ok && p.Name == "main" && len(p.Match) == 0 {
			p.ForTest = tested
		}
		if p.ForTest != "" {
			variants = append(variants, p)
		} else {
			packages, byPath[p.ImportPath] = append(packages, p), p
		}
	}
	for _, v := range variants {
		tested := byPath[v.ForTest]
		if tested == nil {
			continue
		}
		tested.Incomplete = tested.Incomplete || v.Incomplete
		switch path, _, _ := strings.Cut(v.ImportPath, " ["); {
		case path == v.ForTest+".test":
			tested.DefaultGODEBUG = v.DefaultGODEBUG
		case path != v.ForTest+"_test" && byPath[path] == nil:
			// Only a test imports it, and only as recompiled for that test.
			v.ImportPath, v.DepOnly = path, true
			packages, byPath[path] = append(packages, v), v
		}
	}

	// -deps lists imports first; go test goes pattern by pattern.
	rank := func(p *listed) int {
		if p.DepOnly {
			return len(args.Patterns)
		}
		return slices.IndexFunc(args.Patterns, func(pattern string) bool {
			return slices.Contains(p.Match, pattern) || slices.Contains(p.Match, strings.TrimSuffix(pattern, "/"))
		})
	}
	slices.SortFunc(packages, func(a, b *listed) int {
		if order := rank(a) - rank(b); order != 0 {
			return order
		}
		return strings.Compare(a.ImportPath, b.ImportPath)
	})
	result := make([]*Package, len(packages))
	for i, p := range packages {
		result[i] = &p.Package
	}
	return result, nil
}
