package gen

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/source"
)

// code is what is known of a package's source.
type code struct {
	*source.Typed
	linked  map[string]*source.Package
	reasons map[types.Object]string
	setUp   map[*types.Var]bool // fields that some code gives a value

	declarations []*declaration
	byObject     map[types.Object]*declaration
	byMethod     map[string][]*declaration

	blocks []*block
	sites  []*site
	edits  map[*source.File][]edit
}

// A declaration is a function, or one line of variables or constants.
type declaration struct {
	ast.Node
	file           source.TypedFile
	blocks         []int
	named, reached []*declaration
	words          *dictionary
}

func newCode(typed *source.Typed, tests [][]byte) *code {
	c := &code{
		Typed: typed, linked: map[string]*source.Package{}, reasons: map[types.Object]string{}, setUp: map[*types.Var]bool{},
		byObject: map[types.Object]*declaration{}, byMethod: map[string][]*declaration{}, edits: map[*source.File][]edit{},
	}
	for _, p := range typed.Package.Linked() {
		c.linked[p.ImportPath] = p
	}
	for _, f := range typed.Files {
		ast.Inspect(f.Syntax, func(n ast.Node) bool {
			d := &declaration{Node: n, file: f}
			switch n := n.(type) {
			case *ast.FuncDecl:
				if c.byObject[c.Info.Defs[n.Name]] = d; n.Recv != nil {
					c.byMethod[n.Name.Name] = append(c.byMethod[n.Name.Name], d)
				}
			case *ast.ValueSpec:
				for _, name := range n.Names {
					c.byObject[c.Info.Defs[name]] = d
				}
			default:
				return true
			}
			c.declarations = append(c.declarations, d)
			return false
		})
	}
	delete(c.byObject, nil)
	c.taintVariables()
	c.taintFromTests(tests)
	for _, d := range c.declarations {
		c.instrument(d)
		c.noteSetUp(d)
	}
	return c
}

func (c *code) declarationOf(object types.Object) *declaration {
	if f, ok := object.(*types.Func); ok {
		object = f.Origin()
	}
	return c.byObject[object]
}

// reach returns a declaration with all that it may call or read, nearest first.
func (c *code) reach(from *declaration) []*declaration {
	if from == nil {
		return nil
	} else if from.reached != nil {
		return from.reached
	}
	list, seen := []*declaration{from}, map[*declaration]bool{from: true, nil: true}
	for i := 0; i < len(list); i++ {
		for _, d := range c.namedBy(list[i]) {
			if !seen[d] {
				seen[d], list = true, append(list, d)
			}
		}
	}
	from.reached = list
	return list
}

func (c *code) namedBy(d *declaration) []*declaration {
	if d.named == nil {
		d.named = []*declaration{nil}
		for node := range ast.Preorder(d.Node) {
			if name, ok := node.(*ast.Ident); ok {
				d.named = append(d.named, c.implementing(c.Info.Uses[name])...)
			}
		}
	}
	return d.named
}

// implementing returns the declaration of an object, or for an interface's method all that have its name.
func (c *code) implementing(object types.Object) []*declaration {
	if d := c.declarationOf(object); d != nil {
		return []*declaration{d}
	} else if f, ok := object.(*types.Func); ok && f.Signature().Recv() != nil && types.IsInterface(f.Signature().Recv().Type()) {
		return c.byMethod[f.Name()]
	}
	return nil
}

// packageVariable returns the one that an expression is part of. A test file has no types, so there it goes by the name.
func (c *code) packageVariable(e ast.Expr) *types.Var {
	for {
		switch n := ast.Unparen(e).(type) {
		case *ast.IndexExpr:
			e = n.X
		case *ast.SelectorExpr:
			if e = n.X; types.ExprString(e) == c.Types.Name() && c.Info.Uses[n.Sel] == nil {
				e = n.Sel
			}
		case *ast.Ident:
			object := c.Info.ObjectOf(n)
			if object == nil && n.Obj == nil { // the parser's own resolution is enough to know a local variable
				object = c.Types.Scope().Lookup(n.Name)
			}
			if v, ok := object.(*types.Var); ok && v.Parent() == c.Types.Scope() {
				return v
			}
			return nil
		default:
			return nil
		}
	}
}

func (c *code) assignedIn(body ast.Node) (variables []*types.Var) {
	for node := range ast.Preorder(body) {
		if assignment, ok := node.(*ast.AssignStmt); ok {
			for _, target := range assignment.Lhs {
				if v := c.packageVariable(target); v != nil {
					variables = append(variables, v)
				}
			}
		}
	}
	return variables
}

// variables divides the package's into those that are state, and those whose change shows that something is being set up.
func (c *code) variables() (state, lazy []string) {
	setIfNil := map[*types.Var]bool{}
	for _, d := range c.declarations {
		for node := range ast.Preorder(d.Node) {
			if branch, ok := node.(*ast.IfStmt); ok {
				if test, ok := branch.Cond.(*ast.BinaryExpr); ok && test.Op == token.EQL && c.Info.Types[test.Y].IsNil() && slices.Contains(c.assignedIn(branch.Body), c.packageVariable(test.X)) {
					setIfNil[c.packageVariable(test.X)] = true
				}
			}
		}
	}
	for _, name := range c.Types.Scope().Names() {
		if v, ok := c.Types.Scope().Lookup(name).(*types.Var); ok && (setIfNil[v] || holds(v.Type(), "sync.Once")) {
			lazy = append(lazy, name)
		} else if ok {
			state = append(state, name)
		}
	}
	return state, lazy
}

// holds reports whether a value of a type has in it, not behind a pointer, one of some types.
func holds(t types.Type, names string) bool {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil && source.Matches(names, named.Obj().Pkg().Path()+"."+named.Obj().Name()) {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return holds(t.Elem(), names)
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return holds(f.Type(), names) })
	}
	return false
}

// namedIn returns the named type that a type is, or points to.
func namedIn(t types.Type) *types.Named {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

func typeName(t types.Type) string {
	if named := namedIn(t); named != nil {
		return named.Obj().Name()
	}
	return ""
}
