package mutant_test

import (
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/bools"
	"golang.org/x/tools/go/analysis/passes/inspect"
	"golang.org/x/tools/go/analysis/passes/printf"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/source"
)

var (
	sweep      = flag.String("sweep", "", "a folder and package patterns whose mutants TestSweep type-checks, such as '. std'")
	unswitched = flag.Bool("sweep.unswitched", false, "list the mutants that need a build of their own")
	depth      = flag.Int("sweep.depth", 10, "how many mutants of each declaration a sweep tries")
	copied     = flag.String("sweep.copy", "container/list encoding/base32 encoding/csv text/tabwriter", "standard packages whose tests are run woven")
	repaired   = flag.String("sweep.repairs", "go/constant", "standard packages that are woven with every repair")
)

// imports provides what a package imports, and what a companion adds to that.
type imports struct{ of *types.Package }

func (i imports) Import(path string) (*types.Package, error) {
	added := types.NewPackage(path, filepath.Base(path))
	added.MarkComplete()
	seen := map[*types.Package]bool{}
	for next := slices.Clone(i.of.Imports()); len(next) > 0; next = next[1:] {
		if p := next[0]; p.Path() == path && p.Complete() {
			return p, nil
		} else if p.Path() == path { // known only by what other packages mention
			for _, name := range p.Scope().Names() {
				added.Scope().Insert(p.Scope().Lookup(name))
			}
			break
		} else if !seen[p] {
			next, seen[p] = append(next, p.Imports()...), true
		}
	}
	return added, nil
}

// complaints type-checks and vets another version of a package. Vet has no facts here, so it knows only the standard printf functions.
func complaints(p *source.Typed, files map[string]string, vet bool) error {
	var errs []error
	pass := &analysis.Pass{Fset: token.NewFileSet(), TypesSizes: p.Sizes}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		syntax, err := parser.ParseFile(pass.Fset, name, files[name], parser.SkipObjectResolution|parser.ParseComments)
		if err != nil {
			return err
		}
		pass.Files = append(pass.Files, syntax)
	}
	config := types.Config{Importer: imports{p.Types}, FakeImportC: true, GoVersion: p.Types.GoVersion(), Error: func(err error) { errs = append(errs, err) }}
	pass.TypesInfo = &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Instances: map[*ast.Ident]types.Instance{}, Implicits: map[ast.Node]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{}, FileVersions: map[*ast.File]string{},
	}
	if pass.Pkg, _ = config.Check(p.Types.Path(), pass.Fset, pass.Files, pass.TypesInfo); len(errs) > 0 || !vet {
		return errors.Join(errs[:min(len(errs), 5)]...)
	}
	pass.ResultOf = map[*analysis.Analyzer]any{inspect.Analyzer: inspector.New(pass.Files)}
	pass.Report = func(d analysis.Diagnostic) {
		errs = append(errs, fmt.Errorf("%v: %s", pass.Fset.Position(d.Pos), d.Message))
	}
	pass.ImportObjectFact = func(types.Object, analysis.Fact) bool { return false }
	pass.ExportObjectFact = func(types.Object, analysis.Fact) {}
	must(bools.Analyzer.Run(pass))
	must(printf.Analyzer.Run(pass))
	return errors.Join(errs...)
}

// verify checks that a package compiles woven, and with a seeded sample of replacements.
func verify(t *testing.T, p *source.Typed, set *mutant.Set, depth int) {
	t.Helper()
	if err := complaints(p, woven(p, set, false), false); err != nil {
		t.Errorf("%s, woven: %v", p.Package.ImportPath, err)
	}
	ids := map[string]bool{}
	for _, m := range set.Mutants {
		ids[m.ID] = true
	}
	if len(ids) != len(set.Mutants) {
		t.Errorf("%s: %d identifiers for %d mutants", p.Package.ImportPath, len(ids), len(set.Mutants))
	}
	vet := len(p.Package.CgoFiles) == 0 && complaints(p, applied(p), true) == nil
	var try func([]mutant.Mutant)
	try = func(round []mutant.Mutant) {
		if err := complaints(p, applied(p, round...), vet); err != nil && len(round) > 1 {
			try(round[:len(round)/2])
			try(round[len(round)/2:])
		} else if m := round[0]; err != nil {
			t.Errorf("%s/%s:%d:%d: %s %.80q: %v", p.Package.Dir, m.File, m.Line, m.Column, m.Operator, m.Replacement, err)
		}
	}
	sample := slices.Clone(set.Mutants)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(sample), func(i, j int) { sample[i], sample[j] = sample[j], sample[i] })
	// Constants that change together can clash, and bisecting them would be slow.
	fixed := slices.DeleteFunc(slices.Clone(sample), func(m mutant.Mutant) bool { return m.Switched })
	all := rounds(slices.DeleteFunc(sample, func(m mutant.Mutant) bool { return !m.Switched }))
	for _, round := range slices.Concat(all[:min(depth, len(all))], slices.Collect(slices.Chunk(fixed[:min(4*depth, len(fixed))], 4))) {
		try(round)
	}
	for _, m := range fixed {
		if *unswitched {
			t.Logf("%s/%s:%d:%d: %s %.40q", p.Package.Dir, m.File, m.Line, m.Column, m.Operator, m.Replacement)
		}
	}
	t.Logf("%s: %d mutants, %d unswitched", p.Package.ImportPath, len(set.Mutants), len(fixed))
}

func TestSweep(t *testing.T) {
	words := strings.Fields(*sweep)
	if len(words) == 0 {
		t.Skip("no -sweep")
	}
	source.Each(load(t, words[0], words[1:]...), func(p *source.Typed) {
		if set := mutant.Find(p, mutant.Options{}); len(p.Errors) == 0 && len(set.Mutants) > 0 {
			verify(t, p, set, *depth)
		}
	})
}

func TestStandardPackagesPassWoven(t *testing.T) {
	dir, root := module(t, "1.26"), strings.TrimSpace(run(t, ".", "", "go", "env", "GOROOT"))
	var patterns []string
	for path := range strings.FieldsSeq(*copied) {
		must(0, os.CopyFS(filepath.Join(dir, path), os.DirFS(filepath.Join(root, "src", path))))
		patterns = append(patterns, "./"+path)
	}
	for _, p := range load(t, dir, patterns...) {
		set := mutant.Find(p, mutant.Options{})
		verify(t, p, set, *depth)
		files := woven(p, set, false)
		files["standin_test.go"] = "package " + p.Package.Name + "\nimport _ \"m/standin\""
		for name, text := range files {
			write(t, filepath.Join(p.Package.Dir, name), text)
		}
		for _, name := range p.Package.XTestGoFiles { // these import the real package
			must(0, os.Remove(filepath.Join(p.Package.Dir, name)))
		}
	}
	run(t, dir, "-2", append([]string{"go", "test", "-short", "-trimpath"}, patterns...)...)
}

func TestRepairsCompileWoven(t *testing.T) {
	dir := module(t, "1.26")
	for name := range strings.FieldsSeq(*repaired) {
		for _, path := range must(filepath.Glob(filepath.Join(strings.TrimSpace(run(t, dir, "", "go", "env", "GOROOT")), "src", name, "*.go"))) {
			if !strings.HasSuffix(path, "_test.go") {
				write(t, filepath.Join(dir, name, filepath.Base(path)), string(must(os.ReadFile(path))))
			}
		}
	}
	for _, p := range load(t, dir, "./...") {
		set := mutant.Find(p, mutant.Options{Repairs: func(string, int) bool { return true }})
		if !slices.ContainsFunc(set.Mutants, func(m mutant.Mutant) bool { return m.Operator == mutant.Repair && m.Switched }) {
			t.Errorf("%s has no repair", p.Package.ImportPath)
		} else if err := complaints(p, woven(p, set, false), false); err != nil {
			t.Errorf("%s: %v", p.Package.ImportPath, err)
		}
	}
}
