package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
)

// operand lowers an expression whose value goes somewhere of a type. Between structs it is copied part by part.
func (l *lowering) operand(e ast.Expr, to types.Type) *value {
	v := l.evaluate(e)
	return l.convert(v, l.info.TypeOf(e), to)
}

func (l *lowering) convert(v *value, t, to types.Type) *value {
	if v.copy != 0 && (to == nil || !isAggregate(to) || !isAggregate(t)) {
		v.uses, v.copy = append(v.uses, v.copy), 0
	}
	if v.copy == 0 {
		v.implied = append(v.implied, l.leaves(t)...)
	}
	if box, ok := gotypes.Core(to).(*types.Interface); ok && t != nil && box.Empty() && !gotypes.Is[*types.Basic](t) {
		l.boxed = append(l.boxed, t)
	}
	return v
}

// use adds an expression's whole value to another.
func (l *lowering) use(into *value, expressions ...ast.Expr) *value {
	for _, e := range expressions {
		if e != nil && !l.info.Types[e].IsType() {
			into.add(l.operand(e, nil))
		}
	}
	return into
}

// held is the value of a slot, as an expression of a type.
func held(slot Slot, t types.Type) *value {
	if isAggregate(t) {
		return &value{copy: slot}
	}
	return from(slot)
}

func (l *lowering) evaluate(e ast.Expr) *value {
	end := l.detailLiteral(ast.Unparen(e))
	v := l.evaluateBare(ast.Unparen(e))
	end()
	v.lines = append(v.lines, l.lineOf(e.Pos()))
	// A criterion's variable stands for all that is selected from it, or else for all that it leads to.
	for _, name := range namesIn(e) {
		for c := range l.criteriaAt(name.Name, name.Pos()) {
			if tv := l.info.Types[e]; tv.IsValue() {
				l.markUse(c, name, v, tv.Type)
			}
		}
	}
	return v
}

// namesIn returns the variable and the fields of a path such as a.b[i].c.
func namesIn(e ast.Expr) (names []*ast.Ident) {
	for {
		switch path := ast.Unparen(e).(type) {
		case *ast.Ident:
			return append(names, path)
		case *ast.SelectorExpr:
			names, e = append(names, path.Sel), path.X
		case *ast.IndexExpr:
			e = path.X
		case *ast.StarExpr:
			e = path.X
		default:
			return names
		}
	}
}

// markUse makes a value the criterion for a name, in place of any shorter path from that name.
func (l *lowering) markUse(c *Criterion, name *ast.Ident, v *value, t types.Type) {
	whole := l.convert(&value{copy: v.copy}, t, nil)
	whole.add(v)
	var r reach
	l.follow(&r, t)
	whole.reads = append(whole.reads, r.mutable...)
	n := l.compute(whole)
	c.Nodes = append(slices.DeleteFunc(c.Nodes, func(other *Node) bool { return l.marked[other] == name }), n)
	onward := l.compute(nil)
	l.marked[n], v.uses, c.Reads = name, append(v.uses, onward.Def), append(c.Reads, onward)
}

func (l *lowering) evaluateBare(e ast.Expr) *value {
	v := new(value)
	tv, known := l.info.Types[e]
	if name, ok := e.(*ast.Ident); ok && !known {
		tv.Type = l.info.TypeOf(name)
	}
	switch {
	case tv.Value != nil:
		l.defining(v, e, l.info, map[types.Object]bool{})
		return v
	case tv.IsType() || tv.IsNil():
		return v
	case gotypes.Core(tv.Type) == types.Typ[types.Invalid]:
		return l.opaque(e)
	case l.isInMemory(e):
		return l.load(e)
	}
	switch e := e.(type) {
	case *ast.Ident:
		if variable := variableOf(l.info, e); variable != nil {
			return held(l.slotOf(variable), variable.Type())
		}
		l.noteValue(l.info.Uses[e], tv.Type)
	case *ast.FuncLit:
		f := l.literals[e]
		f.Outer = l.fn
		l.addValue(tv.Type, f)
		l.lowerFunc(f, l.file, nil, e.Type, e.Body)
	case *ast.CompositeLit:
		return l.composite(e, false)
	case *ast.SelectorExpr:
		if s := l.info.Selections[e]; s != nil && s.Kind() == types.FieldVal {
			return l.use(v, e.X) // of a struct that has no address
		} else if s != nil && s.Kind() == types.MethodVal {
			v, _ = l.receiver(e, s)
			v = l.convert(v, s.Recv(), nil)
		}
		l.noteValue(l.info.Uses[e.Sel], tv.Type)
	case *ast.IndexExpr:
		switch t := l.info.TypeOf(e.X); {
		case gotypes.Is[*types.Map](t):
			return l.entry(e).load(l)
		case gotypes.Is[*types.Signature](t):
			l.noteValue(l.calledObject(e), tv.Type)
		default:
			l.reachInto(v, t)
			l.use(v, e.X, e.Index).risky = true
		}
	case *ast.IndexListExpr:
		l.noteValue(l.calledObject(e), tv.Type)
	case *ast.SliceExpr:
		if gotypes.Is[*types.Array](l.info.TypeOf(e.X)) {
			v = l.addressOf(e.X)
		} else {
			l.use(v, e.X)
		}
		l.use(v, e.Low, e.High, e.Max).risky = true
	case *ast.TypeAssertExpr:
		l.use(v, e.X).risky = true
	case *ast.UnaryExpr:
		switch e.Op {
		case token.AND:
			return l.addressOf(e.X)
		case token.ARROW:
			from := l.channel(e.X)
			v = from.load(l)
			from.drain(l, from.path)
			l.calls++ // the value comes only once the wait is over
			return v
		}
		l.use(v, e.X)
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return l.shortCircuit(e)
		}
		l.use(v, e.X, e.Y)
		v.risky = v.risky || (e.Op == token.QUO || e.Op == token.REM) && l.info.Types[e.Y].Value == nil
	case *ast.CallExpr:
		if results := l.call(e); len(results) > 0 {
			return results[0]
		}
	}
	return v
}

// defining adds the lines that give a constant expression its value.
func (l *lowering) defining(v *value, e ast.Expr, info *types.Info, seen map[types.Object]bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.BasicLit:
			v.lines = append(v.lines, l.lineOf(n.Pos()))
		case *ast.Ident:
			if d, ok := l.constants[info.Uses[n]]; ok && !seen[info.Uses[n]] {
				seen[info.Uses[n]], v.lines = true, append(v.lines, l.lineOf(d.name.Pos()), l.lineOf(d.value.Pos()))
				l.defining(v, d.value, d.info, seen)
			}
		}
		return true
	})
}

// opaque lowers what has no type, as with cgo. It may do anything with the variables that it names.
func (l *lowering) opaque(e ast.Expr) *value {
	v := &value{reads: []Class{World}}
	var r reach
	ast.Inspect(e, func(n ast.Node) bool {
		if literal, ok := n.(*ast.FuncLit); ok {
			l.literals[literal].Exposed = true
			l.lowerFunc(l.literals[literal], l.file, nil, literal.Type, literal.Body)
			return false
		}
		name, _ := n.(ast.Expr)
		if variable := variableOf(l.info, name); variable != nil {
			if l.follow(&r, variable.Type()); l.inMemory[variable] || isGlobal(variable) {
				r.mutable = slices.Concat(r.mutable, l.classesOf(variable), l.leaves(variable.Type()))
			} else {
				v.uses = append(v.uses, l.slotOf(variable))
			}
		}
		return true
	})
	v.reads = append(v.reads, r.mutable...)
	n := l.compute(v)
	n.Writes, n.Unsteady = slices.Concat(r.mutable, []Class{World}), true
	l.note(n, "code in C, or with a type error, is taken to read and change all that it is given")
	return from(n.Def)
}

// reachInto allows for an operation on a value of a type parameter, which may be a slice or a map.
func (l *lowering) reachInto(v *value, t types.Type) {
	if gotypes.Is[*types.TypeParam](t) {
		var r reach
		l.follow(&r, t)
		v.reads = append(v.reads, r.mutable...)
	}
}

func (l *lowering) shortCircuit(e *ast.BinaryExpr) *value {
	left := l.node(Branch, l.operand(e.X, nil))
	guard := l.node(Guard, nil)
	l.insert(e.Y.Pos(), " ("+l.report(guard, Reached, "")+" == _winnowTrue && ")
	right := l.compute(l.operand(e.Y, nil))
	l.insert(e.Y.End(), ")")
	guard.Def, guard.Skip, l.open = right.Def, len(l.stmt.Nodes), append(l.open, left)
	return from(left.Def, right.Def)
}
