package gen

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

//go:embed guest/*.go
var guestFiles embed.FS

const guestFolder = "winnow_gen"

// glue joins the guest to the probes' hash of values, and to the mutants' switches, which the harness sets itself.
const glue = `//go:build go1.26

package guest

import _ "unsafe"

func init() { Hash = hashValue }

//go:linkname mutants winnow.mutants
func mutants(uint64, []bool) int { return noMutant }
`

const harnessText = rewrite.Raised + `package %s

import _winnowGuest %q
%s
func TestWinnow(t *%s.T) {
	h := &_winnowGuest.Harness{
%s	}
	t.Log(h.Serve())
}
`

// A variant is one build of a package's harness.
type variant struct {
	name   string
	edit   func(*source.File, []byte, *rewrite.Buffer)
	extra  map[string][]byte // files, by path
	fields string            // of the harness
	has    func(expression string) bool
}

// harness returns the test file that gives the guest a package's operations and types.
func (g *generator) harness(v variant, guestPath string) []byte {
	sp := &speller{catalog: g.catalog, imports: map[string]string{}, prefix: "_winnow"}
	var fields strings.Builder
	list := func(name, of string, n int, item func(int) string) {
		fmt.Fprintf(&fields, "%s: []%s{\n", name, of)
		for i := range n {
			text := item(i)
			if text == "" || v.has != nil && !v.has(text) {
				text = "nil"
			}
			fields.WriteString(text + ",\n")
		}
		fields.WriteString("},\n")
	}
	list("Ops", "interface{}", len(g.ops), func(i int) string { return sp.function(g.ops[i]) })
	list("Types", "interface{}", len(g.types), func(i int) string {
		if !g.types[i].nameable {
			return ""
		}
		return "(*" + sp.typ(g.types[i].Type) + ")(nil)"
	})
	list("Errors", "error", len(g.errors), func(i int) string { return sp.object(g.errors[i]) })
	if state, lazy := g.variables(); v.has == nil {
		list("State", "interface{}", len(state), func(i int) string { return "&" + state[i] })
		list("Lazy", "interface{}", len(lazy), func(i int) string { return "&" + lazy[i] })
	}
	fmt.Fprintf(&fields, "Blocks: %d, Sites: %d,\n%s", len(g.blocks), len(g.sites), v.fields)
	body, imports := sp.resolve(fields.String() + "\x00‹testing›")
	body, testing, _ := strings.Cut(body, "\x00")
	return fmt.Appendf(nil, harnessText, g.Types.Name(), guestPath, imports, testing, body)
}

// function spells an operation as a function's value.
func (sp *speller) function(o *op) string {
	if o.banned {
		return ""
	}
	var params, args, results []string
	for i, p := range o.params {
		params, args = append(params, fmt.Sprintf("_winnow%d %s", i, sp.typ(p.Type))), append(args, fmt.Sprint("_winnow", i))
	}
	for _, result := range o.results {
		if results = append(results, sp.typ(result.Type)); !result.nameable && o.form > method {
			return ""
		}
	}
	switch o.form {
	case call:
		return sp.object(o.object) + sp.typeArgs(o.typeArgs)
	case method:
		return "(" + sp.typ(o.params[0].Type) + ")." + o.name
	case snippet:
		return helpers[o.name].harness
	}
	if o.variadic {
		args[len(args)-1] += "..."
	}
	statement := sp.operation(o, args)
	if results != nil {
		statement = "return " + statement
	}
	return fmt.Sprintf("func(%s) (%s) { %s }", strings.Join(params, ", "), strings.Join(results, ", "), statement)
}

// searching counts blocks and reports comparisons.
func (g *generator) searching(compares bool) variant {
	return variant{name: "search", edit: func(f *source.File, _ []byte, b *rewrite.Buffer) {
		b.Raise(g.Raising(f))
		g.edit(f, b, compares)
	}}
}

// mutating counts blocks and has the mutants' switches.
func (g *generator) mutating() variant {
	name, text := g.mutants.Companion(g.Package, 0, false)
	return variant{
		name: "mutants", extra: map[string][]byte{filepath.Join(g.Package.Dir, name): text}, fields: "Mutant: &_winnowOn, Seen: _winnowSeen[:],\n",
		edit: func(f *source.File, text []byte, b *rewrite.Buffer) {
			g.edit(f, b, false)
			g.mutants.Weave(f, text, b, func(i int) bool { return g.wanted[g.mutantGoal(i)] })
		},
	}
}

// build returns the path of a variant's binary.
func (g *generator) build(ctx context.Context, v variant) (string, error) {
	dir, err := os.MkdirTemp(g.scratch, v.name)
	if err != nil {
		return "", err
	}
	p, guestPath := g.Package, g.Package.Module.Path+"/"+guestFolder
	overlay := rewrite.NewOverlay(dir, rewrite.Options{Edit: func(f *source.File, text []byte, b *rewrite.Buffer) {
		if f.Package == p && v.edit != nil {
			v.edit(f, text, b)
		}
	}})
	files, _ := fs.Sub(guestFiles, "guest") // the name is valid
	hash, err := fs.ReadFile(probe.Guest(), "value.go")
	err = errors.Join(err, overlay.AddHarness(p, "0+winnow_gen_test.go", g.harness(v, guestPath)),
		overlay.Put(filepath.Join(p.Dir, "0+winnow_gen.go"), fmt.Appendf(nil, companion, g.Types.Name(), guestPath)),
		overlay.PutAll(filepath.Join(p.Module.Dir, guestFolder), files),
		overlay.Put(filepath.Join(p.Module.Dir, guestFolder, "value.go"), hash), overlay.Put(filepath.Join(p.Module.Dir, guestFolder, "glue.go"), []byte(glue)))
	for path, text := range v.extra {
		err = errors.Join(err, overlay.Put(path, text))
	}
	if err != nil {
		return "", err
	}
	args := *g.args
	args.Vet = "off"
	outcomes, err := overlay.Build(ctx, g.tree.Tool, &args, guestPath)
	if err == nil && !outcomes[p].OK {
		err = fmt.Errorf("its harness does not build: %s", outcomes[p].Problem)
	}
	return outcomes[p].Binary, err
}

func (sp *speller) typeArgs(args []types.Type) string {
	if args == nil {
		return ""
	}
	var names []string
	for _, arg := range args {
		names = append(names, sp.typ(arg))
	}
	return "[" + strings.Join(names, ", ") + "]"
}
