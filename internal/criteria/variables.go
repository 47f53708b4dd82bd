package criteria

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
)

// A variable is a local one. It is followed unless its address is taken, since a store through a pointer leaves no sign.
type variable struct {
	*types.Var
	owner *graph
	defs  []*def
	uses  []*use

	addressed bool
	captured  bool // a literal names it
	volatile  bool // and assigns it

	// Its registers, each made when first needed.
	holds  register     // the number of the definition
	sum    register     // the function's, at that time
	time   register     // the function's clock then
	chains [][]register // by length, less two

	turnHolds register // the number of the definition, in one turn of a loop
	renewedBy *loop

	counted map[int]int // by length, how many of those it takes
}

// A def is a statement's giving a variable a value.
type def struct {
	*variable
	number int
	node   *node
	at     token.Pos
	passed bool
	twice  bool // in one statement

	value  constant.Value // if that is known; nil, false and true are 0, 0 and 1
	step   int64          // of ++ or --
	inputs []*use         // of the same statement
	pairs  []*pair
}

// A use is a node's reading a variable.
type use struct {
	*variable
	node  *node
	at    token.Pos
	pairs []*pair
}

func (g *graph) variableOf(object types.Object) *variable {
	v, ok := object.(*types.Var)
	if !ok || v.IsField() || v.Pkg() == nil || v.Parent() == v.Pkg().Scope() || v.Name() == "_" {
		return nil
	}
	if g.byObject == nil {
		g.byObject = map[*types.Var]*variable{}
	}
	if g.byObject[v] == nil {
		g.byObject[v] = &variable{Var: v, owner: g, counted: map[int]int{}} // a variable is declared before it is named
		g.variables = append(g.variables, g.byObject[v])
	}
	g.byObject[v].captured = g.byObject[v].captured || g.byObject[v].owner != g
	return g.byObject[v]
}

func (g *graph) named(e ast.Expr) *variable {
	if name, ok := ast.Unparen(e).(*ast.Ident); ok {
		return g.variableOf(g.info.ObjectOf(name))
	}
	return nil
}

func (g *graph) define(n *node, name *ast.Ident) *def {
	return g.defineObject(n, g.info.ObjectOf(name), name.Pos())
}

func (g *graph) defineObject(n *node, object types.Object, at token.Pos) *def {
	v := g.variableOf(object)
	if v == nil {
		return nil
	} else if i := slices.IndexFunc(n.defs, func(d *def) bool { return d.variable == v }); i >= 0 {
		n.defs[i].twice = true
		return nil
	}
	d := &def{variable: v, number: len(v.defs), node: n, at: at}
	v.defs, n.defs, v.volatile = append(v.defs, d), append(n.defs, d), v.volatile || v.owner != g
	return d
}

func (g *graph) use(n *node, name *ast.Ident) {
	if v := g.variableOf(g.info.ObjectOf(name)); v != nil && !slices.ContainsFunc(n.uses, func(u *use) bool { return u.variable == v }) {
		u := &use{variable: v, node: n, at: name.Pos()}
		v.uses, n.uses = append(v.uses, u), append(n.uses, u)
	}
}

// holder returns the variable, if any, whose own bytes an expression is all or part of.
func (g *graph) holder(e ast.Expr) *ast.Ident {
	var outer ast.Expr
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		outer = e.X
	case *ast.IndexExpr:
		outer = e.X
	default:
		return nil
	}
	if t := g.info.TypeOf(outer); t != nil && mayHoldParts(t) {
		return g.holder(outer)
	}
	return nil
}

// mayHoldParts reports whether a type is a struct or an array, or a type parameter that names one among its types.
func mayHoldParts(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Struct, *types.Array:
		return true
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(t.EmbeddedTypes()), mayHoldParts)
	case *types.Union:
		return slices.ContainsFunc(slices.Collect(t.Terms()), func(term *types.Term) bool { return mayHoldParts(term.Type()) })
	}
	return false
}

func (g *graph) address(e ast.Expr) {
	if name := g.holder(e); name != nil && g.named(name) != nil {
		g.named(name).addressed = true
	}
}

// evaluate gives a node the uses in some syntax. The decisions there get nodes of their own.
func (g *graph) evaluate(n *node, syntax ast.Node) {
	ast.Inspect(syntax, func(part ast.Node) bool {
		e, _ := part.(ast.Expr)
		if tv := g.info.Types[e]; tv.Value != nil || tv.IsType() {
			return false
		} else if isLogical(e) {
			yes, no := g.decide(e)
			g.pending = slices.Concat(yes, no)
			return false
		}
		switch part := part.(type) {
		case *ast.Ident:
			g.use(n, part)
		case *ast.FuncLit:
			g.function(g, part, nil, part.Type, part.Body).created = n
			return false
		case *ast.CallExpr:
			n.calls = n.calls || gotypes.Builtin(g.info, part) == "" && !g.info.Types[part.Fun].IsType()
		case *ast.SendStmt:
			n.calls = true
		case *ast.UnaryExpr:
			if n.calls = n.calls || part.Op == token.ARROW; part.Op == token.AND {
				g.address(part.X)
			}
		case *ast.SliceExpr:
			if t := g.info.TypeOf(part.X); t != nil && !isSliceOrString(t) && !gotypes.Is[*types.Pointer](t) {
				g.address(part.X)
			}
		case *ast.SelectorExpr:
			if s := g.info.Selections[part]; s != nil && s.Kind() == types.MethodVal && !gotypes.Is[*types.Pointer](s.Recv()) {
				if receiver := s.Obj().(*types.Func).Signature().Recv(); receiver != nil && gotypes.Is[*types.Pointer](receiver.Type()) {
					g.address(part.X)
				}
			}
		}
		return true
	})
}

func isSliceOrString(t types.Type) bool {
	_, ok := t.Underlying().(*types.Slice)
	return ok || gotypes.IsBasic(t, types.IsString)
}

// assign returns a definition, or nil, for each target. Assigning a part of a struct or an array both uses and defines it.
func (g *graph) assign(reading, writing *node, targets ...ast.Expr) (defs []*def) {
	for _, e := range targets {
		var d *def
		if name := g.holder(e); e != nil && name != ast.Unparen(e) {
			if g.evaluate(reading, e); name != nil {
				g.define(writing, name)
			}
		} else if name != nil {
			d = g.define(writing, name)
		}
		defs = append(defs, d)
	}
	return defs
}

// simple fills in a statement's node. If there is room after it, its definitions are noted there.
func (g *graph) simple(n *node, s ast.Stmt, room bool) *node {
	var targets, values []ast.Expr
	zeros, step := 0, int64(0)
	switch s := s.(type) {
	case *ast.AssignStmt:
		if targets, values = s.Lhs, s.Rhs; s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
			values = slices.Concat(s.Lhs, s.Rhs)
		}
	case *ast.IncDecStmt:
		targets, values, step = []ast.Expr{s.X}, []ast.Expr{s.X}, map[token.Token]int64{token.INC: 1, token.DEC: -1}[s.Tok]
	case *ast.DeclStmt:
		if specs := s.Decl.(*ast.GenDecl).Specs; s.Decl.(*ast.GenDecl).Tok == token.VAR && len(specs) > 0 {
			for i, spec := range specs[:len(specs)-1] {
				// The statement has no room inside, so what comes earlier in it is noted before.
				g.simple(n, &ast.DeclStmt{Decl: &ast.GenDecl{Tok: token.VAR, Specs: []ast.Spec{spec}}}, false)
				n = g.step(place{at: s.Pos()}, specs[i+1].Pos(), n.what)
			}
			spec := specs[len(specs)-1].(*ast.ValueSpec)
			for _, name := range spec.Names {
				targets = append(targets, name)
			}
			if values = spec.Values; values == nil {
				zeros = len(targets)
			}
		}
	case *ast.ReturnStmt:
		for _, name := range g.results {
			if s.Results == nil {
				g.useResult(n, name, s.Pos())
			} else {
				targets = append(targets, name)
			}
		}
		values = s.Results
	default:
		g.evaluate(n, s)
		if later, ok := s.(*ast.DeferStmt); ok {
			if _, direct := later.Call.Fun.(*ast.FuncLit); direct {
				g.functions[slices.IndexFunc(g.functions, func(literal *graph) bool { return literal.created == n })].deferred = true
			}
		}
	}
	for _, e := range values {
		g.evaluate(n, e)
	}
	writing := n
	if room && len(targets) > 0 {
		// Its decisions come in between.
		if n.after = new(spot); n != g.nodes[len(g.nodes)-1] || slices.ContainsFunc(targets, hasDecision) {
			writing = &node{graph: g, at: n.at, before: new(spot), after: n.after}
			n.after = n.before
		}
	}
	defs := g.assign(n, writing, targets...)
	if writing != n {
		joined := g.node(n.at, "")
		joined.defs, joined.after, writing = writing.defs, writing.after, joined
	}
	if room && len(targets) > 0 {
		g.close(s.End(), after(writing.after.statements))
	}
	for _, d := range writing.defs {
		d.node, d.inputs = writing, n.uses
		if _, returns := s.(*ast.ReturnStmt); returns {
			d.at = s.Pos()
		}
	}
	for i, d := range defs {
		if i < zeros {
			d.zero()
		} else if d != nil && len(values) == len(targets) && !d.twice {
			d.step, d.value = step, g.constantFor(d.variable, values[i])
		}
	}
	return n
}

func (g *graph) useResult(n *node, name *ast.Ident, at token.Pos) {
	known := len(n.uses)
	if g.use(n, name); len(n.uses) > known {
		n.uses[known].at = at
	}
}

func hasDecision(e ast.Expr) bool {
	for part := range ast.Preorder(e) {
		if e, ok := part.(ast.Expr); ok && isLogical(e) {
			return true
		}
	}
	return false
}

// settleVariables forgets those that cannot be followed.
func (f *file) settleVariables() {
	f.variables = slices.DeleteFunc(f.variables, func(v *variable) bool { return v.addressed || len(v.defs) == 0 })
	for _, g := range f.functions {
		for _, n := range g.nodes {
			lost := func(u *use) bool { return u.addressed || len(u.defs) == 0 }
			n.uses, n.defs = slices.DeleteFunc(slices.Clone(n.uses), lost), slices.DeleteFunc(n.defs, func(d *def) bool { return d.addressed })
			for _, d := range n.defs {
				d.inputs = slices.DeleteFunc(slices.Clone(d.inputs), lost)
			}
		}
	}
}

// isSteady reports whether only a function's own statements can change a variable while it runs.
func (v *variable) isSteady(g *graph) bool {
	return v != nil && v.owner == g && !v.volatile && !v.addressed
}

func (n *node) defines(v *variable) *def {
	if i := slices.IndexFunc(n.defs, func(d *def) bool { return d.variable == v }); i >= 0 {
		return n.defs[i]
	}
	return nil
}

func (n *node) useOf(v *variable) *use {
	if i := slices.IndexFunc(n.uses, func(u *use) bool { return u.variable == v }); i >= 0 {
		return n.uses[i]
	}
	return nil
}
