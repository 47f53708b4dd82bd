package design

import (
	"cmp"
	"context"
	"fmt"
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/pict"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// A Function is a Go function as a model, whose values are Go expressions.
type Function struct {
	*types.Func
	Key     string // F or T.M
	Model   *pict.Model
	Inputs  []Input           // for each of the model's parameters
	Imports map[string]string // names by path, of packages that the values may mention
}

// An Input is the receiver or a parameter, or a field of one that is a struct or points to one.
type Input struct {
	Formal, Field *types.Var
}

// Type returns that of the input's values.
func (in Input) Type() types.Type { return cmp.Or(in.Field, in.Formal).Type() }

// Formals returns a function's receiver, if it has one, and its parameters.
func (f *Function) Formals() []*types.Var {
	formals := slices.Collect(f.Signature().Params().Variables())
	if receiver := f.Signature().Recv(); receiver != nil {
		return slices.Insert(formals, 0, receiver)
	}
	return formals
}

// Spell returns a type as the function's package writes it, and notes what that imports.
func (f *Function) Spell(t types.Type) string { return types.TypeString(t, f.qualifier) }

func (f *Function) qualifier(p *types.Package) string {
	if p == f.Pkg() {
		return ""
	}
	f.Imports[p.Path()] = p.Name()
	return p.Name()
}

// ReadFunction makes a model of a function that is named as pkg.Func or pkg.Type.Method.
// The package is a folder, an import path or the end of one; without it, it is the current folder's.
func ReadFunction(ctx context.Context, dir, name string, words []string, st *store.Store) (*Function, error) {
	tool, args, err := gotool.Open(ctx, dir, words, st)
	if tool == nil || args.HandOver != "" || tool.Unsupported() == gotool.NoModule { // the other reasons are about running tests
		return nil, err
	} else if word := cmp.Or(append(args.Patterns, args.Unknown)...); word != "" {
		return nil, fmt.Errorf("-func takes build flags, but no model and no %s; see winnow design -h", word)
	}
	args.Patterns = []string{"work"}
	tree, err := source.Load(ctx, tool, args, st, io.Discard)
	if err != nil {
		return nil, err
	}
	home, key, err := locate(tree.Targets, dir, strings.NewReplacer("(*", "", "(", "", ")", "").Replace(name))
	if err != nil {
		return nil, err
	}
	typed, err := tree.CheckTogether(ctx, args, []*source.Package{home}, false)
	if err != nil {
		return nil, err
	}
	program := flow.Build(typed, flow.Options{})
	bodies := bodiesOf(typed)
	for _, f := range program.Funcs {
		if f.Package.Package != home || f.Outer != nil || f.Name != key {
			continue
		}
		for object, b := range bodies {
			if b.info == f.Package.Info && keyOf(object) == key {
				return model(object, bodies, flow.NewGraph(program), f)
			}
		}
	}
	return nil, fmt.Errorf("%s has no function %s; write pkg.Func or pkg.Type.Method", home.ImportPath, key)
}

func keyOf(f *types.Func) string {
	if receiver := f.Signature().Recv(); receiver != nil {
		if named, ok := types.Unalias(gotypes.Pointee(receiver.Type())).(*types.Named); ok {
			return named.Obj().Name() + "." + f.Name()
		}
	}
	return f.Name()
}

// locate divides a name into a package and the rest. The longest prefix that names a package is taken for one.
func locate(packages []*source.Package, dir, name string) (home *source.Package, key string, err error) {
	for cut := len(name); cut >= 0; {
		prefix := "."
		if cut = strings.LastIndex(name[:cut], "."); cut > 0 {
			prefix = name[:cut]
		} else if strings.Contains(name, "/") {
			break
		}
		var exact, loose []*source.Package
		for _, p := range packages {
			if p.ImportPath == prefix || p.Dir == filepath.Join(dir, prefix) {
				exact = append(exact, p)
			} else if p.Name == prefix || strings.HasSuffix(p.ImportPath, "/"+prefix) {
				loose = append(loose, p)
			}
		}
		if found := slices.Concat(exact, loose); len(exact) > 0 || len(found) == 1 {
			return found[0], name[cut+1:], nil
		} else if len(found) > 1 {
			return nil, "", fmt.Errorf("%s could be %s or %s; give its import path", prefix, found[0].ImportPath, found[1].ImportPath)
		}
	}
	return nil, "", fmt.Errorf("%s is in no package of your modules; write pkg.Func or pkg.Type.Method", name)
}

// A body is a function's source.
type body struct {
	*ast.FuncDecl
	info *types.Info
}

func bodiesOf(packages []*source.Typed) map[*types.Func]body {
	bodies := map[*types.Func]body{}
	for _, p := range packages {
		for _, file := range p.Files {
			for _, d := range file.Syntax.Decls {
				if d, ok := d.(*ast.FuncDecl); ok && d.Body != nil {
					if object, ok := p.Info.Defs[d.Name].(*types.Func); ok {
						bodies[object] = body{d, p.Info}
					}
				}
			}
		}
	}
	return bodies
}

func model(object *types.Func, bodies map[*types.Func]body, graph *flow.Graph, lowered *flow.Func) (*Function, error) {
	f := &Function{Func: object, Key: lowered.Name, Model: &pict.Model{Source: lowered.Name}, Imports: map[string]string{}}
	if s := object.Signature(); s.TypeParams().Len()+s.RecvTypeParams().Len() > 0 {
		return nil, fmt.Errorf("%s is generic; name a function that calls it with the types that you want", lowered.Name)
	}
	uses := surveyUses(f, bodies)
	for i, formal := range f.Formals() {
		name := formal.Name()
		if name == "" || name == "_" {
			name = fmt.Sprint("arg", i+1)
		}
		for _, in := range uses.inputsOf(formal) {
			p := pict.Parameter{Name: name}
			if in.Field != nil {
				p.Name += "." + in.Field.Name()
			}
			for _, text := range uses.propose(in) {
				p.Values = append(p.Values, pict.Value{Names: []string{text}, Weight: 1})
			}
			f.Inputs, f.Model.Parameters = append(f.Inputs, in), append(f.Model.Parameters, p)
		}
	}
	if len(f.Inputs) == 0 {
		return nil, fmt.Errorf("%s has no inputs to combine", lowered.Name)
	}
	f.relate(graph, lowered, uses)
	return f, nil
}

// PackageIn returns the name for a test's package in a folder: that of the Go files there, or else the folder's.
func PackageIn(dir string) string {
	p, _ := build.ImportDir(dir, 0) // with no Go files it has no name
	if name := cmp.Or(p.Name, strings.ToLower(filepath.Base(dir))); token.IsIdentifier(name) && name != "_" {
		return name
	}
	return "main"
}
