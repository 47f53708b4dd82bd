package flow

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// apply returns an expression's text with some edits made.
func (l *lowering) apply(e ast.Expr, edits []*Edit) string {
	b, start := rewrite.NewBuffer([]byte(l.text(e))), l.offset(e.Pos())
	for _, edit := range edits {
		b.Replace(source.Span{Start: edit.Start - start, End: edit.End - start}, edit.Text)
	}
	return string(b.Bytes())
}

// calledObject returns what an expression names, apart from any type arguments.
func (l *lowering) calledObject(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return l.info.Uses[e]
	case *ast.SelectorExpr:
		return l.info.Uses[e.Sel]
	case *ast.IndexExpr:
		if gotypes.Is[*types.Signature](l.info.TypeOf(e.X)) {
			return l.calledObject(e.X)
		}
	case *ast.IndexListExpr:
		return l.calledObject(e.X)
	}
	return nil
}

// isCall tells a call from a conversion, a builtin or a constant.
func (l *lowering) isCall(call *ast.CallExpr) bool {
	return !l.info.Types[call.Fun].IsType() && gotypes.Builtin(l.info, call) == ""
}

// call lowers anything that looks like a call, and returns its results.
func (l *lowering) call(e *ast.CallExpr) []*value {
	switch {
	case l.info.Types[e.Fun].IsType():
		return []*value{l.conversion(e)}
	case gotypes.Builtin(l.info, e) != "":
		return []*value{l.callBuiltin(e)}
	case !gotypes.Is[*types.Signature](l.info.TypeOf(e.Fun)):
		return []*value{l.opaque(e)}
	}
	// A callee without source leaves no sign of having returned. It matters if another call follows.
	end := func(n *Node) *Node { return n }
	if fn, _ := l.calledObject(e.Fun).(*types.Func); e.End() < l.lastCall && l.canWrap(e) && (fn == nil || l.functions[fn.Origin()] == nil) {
		l.insert(e.Pos(), " _winnowPass(")
		end = func(n *Node) *Node {
			l.insert(e.End(), strings.TrimPrefix(l.report(n, Reached, " "), reporters[Reached]+"( "))
			return n
		}
	}
	c := l.prepare(e)
	results := l.invoke(c)
	if len(c.Results) == 1 {
		end(c.Results[0])
	}
	return results
}

// postponed lowers the call of a go or a defer, with a step between its operands and itself.
func (l *lowering) postponed(e *ast.CallExpr, between func([]Slot)) *Call {
	if gotypes.Builtin(l.info, e) == "" && gotypes.Is[*types.Signature](l.info.TypeOf(e.Fun)) {
		c := l.prepare(e)
		between(c.Args)
		l.invoke(c)
		return c
	}
	// A builtin is taken to act at once, and by class, which does not depend on when.
	v := new(value)
	var r reach
	for _, arg := range e.Args {
		l.use(v, arg)
		l.follow(&r, l.info.TypeOf(arg))
	}
	l.compute(v).Writes = r.mutable
	return nil
}

func (l *lowering) prepare(e *ast.CallExpr) *Call {
	c := &Call{syntax: e, signature: gotypes.Core(l.info.TypeOf(e.Fun)).(*types.Signature)}
	first, receiver := new(value), operand{}
	selector, _ := ast.Unparen(e.Fun).(*ast.SelectorExpr)
	fn, _ := l.calledObject(e.Fun).(*types.Func)
	l.detailPrint(fn)
	switch s := l.info.Selections[selector]; {
	case s != nil && s.Kind() == types.MethodVal:
		if first, receiver.Type = l.receiver(selector, s); types.IsInterface(fn.Signature().Recv().Type()) {
			c.method, c.Dynamic = fn, true
		} else {
			c.static = fn.Origin()
		}
	case fn != nil && s == nil:
		c.static = fn.Origin()
	default:
		first = l.operand(e.Fun, nil)
		if c.Dynamic, first.risky = true, true; l.operandOf(e.Fun).function != nil && s == nil {
			c.Callees = []*Func{l.operandOf(e.Fun).function}
		}
	}
	c.Args, c.operands = []Slot{l.compute(first).Def}, []operand{receiver}

	// What goes straight to a library is not boxed for others to find.
	if boxed := len(l.boxed); c.static != nil && l.functions[c.static] == nil {
		defer func() { l.boxed = slices.DeleteFunc(l.boxed, l.isAmong(boxed, e.Args)) }()
	}
	params := c.signature.Params()
	fixed := params.Len()
	if c.signature.Variadic() && !e.Ellipsis.IsValid() {
		fixed--
	}
	typeOf := func(i int) types.Type {
		if i < fixed {
			return params.At(i).Type()
		} else if s, ok := gotypes.Core(params.At(params.Len() - 1).Type()).(*types.Slice); ok {
			return s.Elem()
		}
		return nil
	}
	var slots []Slot
	for i, arg := range e.Args {
		if tuple, ok := l.info.TypeOf(arg).(*types.Tuple); ok {
			values, kinds := l.several(arg, tuple.Len())
			for k := range values {
				slots, c.operands = append(slots, l.compute(l.convert(values[k], kinds[k], typeOf(k))).Def), append(c.operands, operand{Type: kinds[k]})
			}
		} else {
			n := l.observed(Compute, arg, typeOf(i), nil)
			n.Argument, slots, c.operands = true, append(slots, n.Def), append(c.operands, l.operandOf(arg))
		}
	}
	fixed = min(fixed, len(slots))
	if c.Args = append(c.Args, slots[:fixed]...); fixed < params.Len() {
		c.Args = append(c.Args, l.compute(&value{uses: slots[fixed:], implied: l.leaves(typeOf(fixed))}).Def)
	}
	return c
}

// isAmong returns a test, for use in order on the boxed types, of whether one was added since a point for one of some arguments.
func (l *lowering) isAmong(since int, args []ast.Expr) func(types.Type) bool {
	seen := 0
	return func(t types.Type) bool {
		seen++
		return seen > since && slices.ContainsFunc(args, func(e ast.Expr) bool { return l.info.TypeOf(e) == t })
	}
}

// operandOf describes an argument as a library would see it.
func (l *lowering) operandOf(e ast.Expr) operand {
	o := operand{Type: l.info.TypeOf(e)}
	e = ast.Unparen(e)
	if literal, ok := e.(*ast.FuncLit); ok {
		o.function = l.literals[literal]
	} else if literal := l.bound[variableOf(l.info, e)]; literal != nil {
		o.function = l.literals[literal]
	} else if fn, ok := l.calledObject(e).(*types.Func); ok {
		o.function = l.functions[fn.Origin()]
	} else if call, ok := e.(*ast.CallExpr); ok && len(call.Args) == 1 && l.info.Types[call.Fun].IsType() {
		o.function = l.operandOf(call.Args[0]).function
	}
	return o
}

// receiver lowers what a method is called on, and returns its type as the method has it.
func (l *lowering) receiver(e *ast.SelectorExpr, s *types.Selection) (*value, types.Type) {
	want, have, embedded := s.Obj().(*types.Func).Signature().Recv().Type(), s.Recv(), embeddedIn(s)
	if len(embedded) == 0 {
		switch {
		case takesAddress(s):
			return l.pointTo(l.locate(e.X)), types.NewPointer(have)
		case gotypes.Is[*types.Pointer](have) && !gotypes.Is[*types.Pointer](want) && !types.IsInterface(want):
			l.insert(e.X.Pos(), " "+reporters[Pointed]+"(")
			p := &place{path: l.operand(e.X, nil), own: l.targets(gotypes.Pointee(have)), typ: gotypes.Pointee(have)}
			at := l.address()
			l.insert(e.X.End(), strings.TrimPrefix(l.report(at, Pointed, " "), reporters[Pointed]+"( "))
			p.at, p.path.risky = at.Def, true
			return p.load(l), p.typ
		}
		return l.operand(e.X, have), have
	}
	// An embedded field is read where no trace sees it.
	p := &place{path: new(value)}
	if l.isInMemory(e.X) && isAggregate(have) {
		p = l.locate(e.X)
		p.around = append(p.around, p.own...)
	} else {
		l.use(p.path, e.X).risky = true
	}
	l.descend(p, have, s.Index()[:len(embedded)])
	if p.typ = embedded[len(embedded)-1].Type(); gotypes.Is[*types.Pointer](want) && !gotypes.Is[*types.Pointer](p.typ) {
		return l.pointTo(p), types.NewPointer(p.typ)
	}
	p.path.reads = slices.Concat(p.path.reads, p.own, p.around, nonzero(p.initial), l.leaves(p.typ))
	if !gotypes.Is[*types.Pointer](want) && gotypes.Is[*types.Pointer](p.typ) {
		p.path.reads = slices.Concat(p.path.reads, l.targets(gotypes.Pointee(p.typ)), l.leaves(gotypes.Pointee(p.typ)))
	}
	return p.path, p.typ
}

// invoke adds the nodes of a call whose operands are in their slots.
func (l *lowering) invoke(c *Call) (results []*value) {
	v := new(value)
	if c.Dynamic {
		v.uses = c.Args[:1]
	}
	if c.syntax != nil {
		v.lines = []int32{l.lineOf(c.syntax.Lparen)}
	}
	c.Invoke = l.node(Invoke, v)
	c.Invoke.Call, c.Invoke.Def = c, l.temp()
	l.calls++
	done := []Slot{c.Invoke.Def}
	if c.Callees == nil && l.functions[c.static] != nil {
		c.Callees = []*Func{l.functions[c.static]}
	} else if c.Callees == nil {
		c.Summary = l.node(Summary, from(append(slices.Clone(c.Args), c.Invoke.Def)...))
		c.Summary.Call, c.Summary.Def, done = c, l.temp(), append(done, Slot(l.fn.Slots))
		if slices.ContainsFunc(c.operands, func(o operand) bool { return gotypes.Is[*types.Signature](o.Type) }) && c.static != nil {
			l.spawns()
		}
	}
	for result := range c.signature.Results().Variables() {
		n := l.node(Result, from(done...))
		n.Call, n.Def, n.Element = c, l.temp(), len(c.Results)
		c.Results, results = append(c.Results, n), append(results, held(n.Def, result.Type()))
	}
	l.builder.calls = append(l.builder.calls, c)
	return results
}

func (l *lowering) conversion(e *ast.CallExpr) *value {
	to, arg := l.info.TypeOf(e), e.Args[0]
	t := l.info.TypeOf(arg)
	switch {
	case gotypes.Is[*types.Slice](t) && !gotypes.Is[*types.Slice](to) && !gotypes.Is[*types.Interface](to) && !gotypes.Is[*types.Pointer](to):
		v, at, elements := l.span(arg)
		v.add((&place{path: new(value), at: at, own: elements, typ: types.Typ[types.Int]}).load(l))
		v.implied = append(v.implied, l.leaves(to)...)
		return v
	case gotypes.Core(t) == types.Typ[types.UnsafePointer] && gotypes.Is[*types.Pointer](to):
		v := l.operand(arg, nil)
		l.unite(slices.Concat([]Class{l.class("unsafe")}, l.targets(gotypes.Pointee(to)), l.leaves(gotypes.Pointee(to)))...)
		n := l.compute(v)
		l.note(n, "unsafe: all the types that pointers are converted from and to are taken to overlap")
		return from(n.Def)
	case gotypes.Core(to) == types.Typ[types.UnsafePointer]:
		// Nothing may come between a number and its conversion to a pointer.
		var v *value
		if gotypes.Is[*types.Pointer](t) {
			l.unite(slices.Concat([]Class{l.class("unsafe")}, l.targets(gotypes.Pointee(t)), l.leaves(gotypes.Pointee(t)))...)
		}
		if v = new(value); l.lastCall < e.Pos() || l.lastCall > e.End() && l.isRepeatable(arg) {
			l.silently(func() { v = l.operand(arg, nil) })
			return v
		}
	case gotypes.Is[*types.Signature](t) && gotypes.Is[*types.Signature](to):
		if named, ok := types.Unalias(to).(*types.Named); ok && !l.own[named.Obj().Pkg()] {
			l.handed = append(l.handed, l.operandOf(arg))
		}
	}
	return l.operand(arg, to)
}

func (l *lowering) callBuiltin(e *ast.CallExpr) *value {
	v, args := new(value), e.Args
	var first types.Type
	if len(args) > 0 {
		first = l.info.TypeOf(args[0])
	}
	if gotypes.Is[*types.Tuple](first) {
		return l.opaque(e)
	}
	switch name := gotypes.Builtin(l.info, e); {
	case name == "recover":
		l.fn.recovers, v.reads = true, []Class{Panics}
	case name == "append" && gotypes.Is[*types.Slice](first):
		return l.appending(e)
	case name == "copy":
		to, at, elements := l.span(args[0])
		source, from, _ := l.span(args[1])
		v.add(to)
		v.add(source)
		move := l.node(Move, v)
		move.At, move.From, move.Access, move.Def, move.Weak = at, from, elements, l.temp(), true
		move.Where = move.Def
	case name == "delete" && gotypes.Is[*types.Map](first):
		l.keyed(l.refer(args[0]), args[0], args[1]).store(l, v)
		if l.constantOf(args[1]) != nil {
			l.detailIndex(args[1])
		}
	case name == "clear" && gotypes.Is[*types.Slice](first):
		p := new(place)
		p.path, p.at, p.own = l.span(args[0])
		p.store(l, v)
	case (name == "clear" || name == "close") && (gotypes.Is[*types.Map](first) || gotypes.Is[*types.Chan](first)):
		l.refer(args[0]).store(l, v)
	case name == "len" && (gotypes.Is[*types.Map](first) || gotypes.Is[*types.Chan](first)):
		return l.refer(args[0]).load(l)
	case name == "new" && !l.info.Types[args[0]].IsType():
		l.use(v, args[0])
	case name == "print" || name == "println":
		for _, arg := range args {
			v.uses = append(v.uses, l.observed(Compute, arg, nil, nil).Def)
		}
		n := l.compute(v)
		n.Output, n.Emits = true, true
	default:
		l.use(v, args...)
		l.reachInto(v, first)
		v.risky = v.risky || name == "make" || name == "panic"
		if strings.HasPrefix(name, "S") || name == "Add" { // of package unsafe
			var r reach
			l.follow(&r, first)
			l.follow(&r, l.info.TypeOf(e))
			l.unite(append(r.mutable, l.class("unsafe"))...)
			v.reads = append(v.reads, r.mutable...)
			l.note(l.compute(v), "unsafe: all the types that pointers are converted from and to are taken to overlap")
		}
	}
	return v
}

// appending lowers append, whose result depends on the elements only when they are read.
func (l *lowering) appending(e *ast.CallExpr) *value {
	element := gotypes.Core(l.info.TypeOf(e)).(*types.Slice).Elem()
	end := l.wrap(e, Spanned)
	v, old, elements := l.span(e.Args[0])
	elements = append(elements, l.elements(element)...)
	var items []Slot
	var spread Slot
	if e.Ellipsis.IsValid() {
		more, at, _ := l.span(e.Args[1])
		v.add(more)
		spread = at
	} else {
		for _, arg := range e.Args[1:] {
			items = append(items, l.observed(Compute, arg, element, nil).Def)
		}
	}
	header := l.compute(v)
	at := end(l.address()).Def
	grown := l.node(Move, nil)
	grown.At, grown.From, grown.Lines, grown.Aggregate = at, old, nil, true
	if e.Ellipsis.IsValid() {
		move := l.node(Move, from(header.Def))
		move.At, move.From, move.After, move.Access, move.Where = at, spread, old, elements, header.Def
	}
	for i, item := range items {
		part := held(item, element)
		part.uses = append(part.uses, header.Def)
		store := l.node(Store, part)
		store.At, store.After, store.Element, store.Access, store.Where = at, old, i+1, elements, header.Def
	}
	return from(header.Def)
}
