package flow

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"hash/crc32"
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

// isInMemory reports whether an expression is a place with an address.
func (l *lowering) isInMemory(e ast.Expr) bool {
	e = ast.Unparen(e)
	if v := variableOf(l.info, e); v != nil {
		return l.inMemory[v] || isGlobal(v)
	}
	return l.info.Types[e].Addressable()
}

// A place is somewhere in memory, as the source names it.
type place struct {
	path    *value  // what decides where it is
	own     []Class // what a store there writes
	around  []Class // what else can have put a value there
	initial Class
	typ     types.Type

	at   Slot
	weak bool // a store adds to what is there
}

// locate lowers the operands of an expression that is in memory.
func (l *lowering) locate(e ast.Expr) *place {
	e = ast.Unparen(e)
	p := &place{path: new(value), typ: l.info.TypeOf(e)}
	within := func(outer ast.Expr) {
		if isAggregate(l.info.TypeOf(outer)) {
			o := l.locate(outer)
			p.path, p.around, p.initial = o.path, slices.Concat(o.own, o.around), o.initial
		} else {
			l.use(p.path, outer).risky = true
		}
	}
	switch e := e.(type) {
	case *ast.Ident:
		l.locateVariable(p, variableOf(l.info, e))
	case *ast.SelectorExpr:
		s := l.info.Selections[e]
		if s == nil {
			l.locateVariable(p, variableOf(l.info, e.Sel))
			break
		}
		within(e.X)
		l.descend(p, s.Recv(), s.Index())
		if !l.own[s.Obj().Pkg()] {
			p.own = append(p.own, World)
			l.noteForeign(p.typ)
		}
	case *ast.IndexExpr:
		within(e.X)
		l.use(p.path, e.Index).risky = true
		p.own = l.elements(p.typ)
	case *ast.StarExpr:
		l.use(p.path, e.X).risky = true
		p.own = l.targets(p.typ)
	default:
		l.use(p.path, e)
	}
	p.path.lines = append(p.path.lines, l.lineOf(e.Pos()), l.lineOf(e.End()-1))
	return p
}

func (l *lowering) locateVariable(p *place, v *types.Var) {
	if p.own = l.classesOf(v); !l.own[v.Pkg()] {
		p.own = append(p.own, World)
		if l.noteForeign(p.typ); gotypes.Is[*types.Pointer](p.typ) {
			l.detailName(UsesObject, v.Name(), nil)
		}
	} else if isGlobal(v) {
		p.initial = l.variable(v) + 1
	}
}

// descend goes down some fields. The embedded pointers on the way are read where no trace sees it.
func (l *lowering) descend(p *place, t types.Type, path []int) {
	for depth, i := range path {
		s, ok := gotypes.Core(gotypes.Pointee(t)).(*types.Struct)
		if !ok {
			return
		}
		if depth > 0 && gotypes.Is[*types.Pointer](t) {
			p.path.reads, p.path.risky = slices.Concat(p.path.reads, p.own, p.around), true
			p.path.reads, p.around, p.initial = append(p.path.reads, nonzero(p.initial)...), nil, 0
		}
		t = s.Field(i).Type()
		p.around, p.own = append(p.around, l.class(l.shape(s))), append(l.wholes(t), l.field(s, i))
	}
}

func nonzero(c Class) []Class {
	if c == 0 {
		return nil
	}
	return []Class{c}
}

// point lowers an expression that is in memory, and has a trace show its address.
func (l *lowering) point(e ast.Expr) *place {
	end := l.wrap(e, Pointed)
	p := l.locate(e)
	p.at = end(l.address()).Def
	return p
}

func (l *lowering) load(e ast.Expr) *value { return l.point(e).load(l) }

func (p *place) load(l *lowering) *value {
	n := l.node(Load, nil)
	n.At, n.Access, n.Initial, n.Def = p.at, slices.Concat(p.own, p.around), p.initial, l.temp()
	n.Aggregate = isAggregate(p.typ)
	v := held(n.Def, p.typ)
	v.add(p.path)
	v.loads = append(v.loads, pendingLoad{n, l.calls})
	return v
}

func (p *place) store(l *lowering, v *value) *Node {
	where := l.compute(p.path)
	v.uses = append(v.uses, where.Def)
	n := l.node(Store, v)
	if n.At, n.Access, n.Weak = p.at, p.own, p.weak; len(p.path.uses) > 0 {
		n.Where = where.Def
	}
	if p.at == 0 || slices.Contains(p.own, World) {
		n.Writes = p.own // a trace does not say where, or a library may be looking
	}
	return n
}

// addressOf lowers a pointer to an expression. Whatever is stored through such a pointer may end up there.
func (l *lowering) addressOf(e ast.Expr) *value {
	if literal, ok := ast.Unparen(e).(*ast.CompositeLit); ok {
		return l.composite(literal, true)
	}
	return l.pointTo(l.locate(e))
}

func (l *lowering) pointTo(p *place) *value {
	if !isAggregate(p.typ) {
		l.unite(slices.Concat(l.targets(p.typ), p.own, p.around)...)
	}
	p.path.reads = append(p.path.reads, nonzero(p.initial)...)
	return p.path
}

// refer lowers a map or a channel, and has a trace show which one it is.
func (l *lowering) refer(e ast.Expr) *place {
	t, end := l.info.TypeOf(e), l.wrap(e, Referred)
	p := &place{path: l.operand(e, nil), own: l.entries(t), weak: true, typ: types.Typ[types.Int]}
	p.at = end(l.address()).Def
	return p
}

// channel lowers a channel, whose other end a library may have.
func (l *lowering) channel(e ast.Expr) *place {
	p := l.refer(e)
	p.path.risky = true
	return p
}

// drain notes that a value is taken from a channel, as something decided.
func (p *place) drain(l *lowering, why *value) {
	taken := *p
	taken.path = why
	taken.store(l, new(value)).Drains = true
}

// entry lowers an element of a map.
func (l *lowering) entry(e *ast.IndexExpr) *place { return l.keyed(l.refer(e.X), e.X, e.Index) }

func (l *lowering) keyed(p *place, m, key ast.Expr) *place {
	keys := gotypes.Core(l.info.TypeOf(m)).(*types.Map).Key()
	// Keys of different types can look alike.
	p.weak = gotypes.Is[*types.Interface](keys)
	switch value := l.info.Types[key].Value; {
	case value != nil:
		l.use(p.path, key)
		n := l.node(Address, nil)
		n.Def, n.From, n.Offset = p.at, p.at, int64(constantKey(value))
		p.weak = p.weak || n.Offset == 0
	case l.canWrap(key):
		end := l.wrap(key, Keyed)
		l.use(p.path, key)
		n := end(l.node(Address, nil))
		n.Def, n.From = p.at, p.at
	default:
		l.use(p.path, key)
		p.weak = true
	}
	return p
}

// constantKey hashes a key as a traced program does. Zero stands for any key.
func constantKey(v constant.Value) uint64 {
	switch v.Kind() {
	case constant.String:
		text := constant.StringVal(v)
		return uint64(len(text))<<33 | uint64(crc32.ChecksumIEEE([]byte(text)))<<1 | 1
	case constant.Int:
		if n, exact := constant.Int64Val(v); exact {
			return uint64(n)<<1 | 1
		}
	}
	return 0
}

// span lowers a slice, and has a trace show where its elements are.
func (l *lowering) span(e ast.Expr) (v *value, at Slot, elements []Class) {
	s, ok := gotypes.Core(l.info.TypeOf(e)).(*types.Slice)
	if !ok || !l.canWrap(e) {
		v = l.operand(e, nil)
		l.reachInto(v, l.info.TypeOf(e))
		return v, 0, nil
	}
	end := l.wrap(e, Spanned)
	v = l.operand(e, nil)
	return v, end(l.address()).Def, l.elements(s.Elem())
}

// maxParts bounds the elements of a literal that are told apart.
const maxParts = 256

// composite lowers a literal, or a pointer to one.
func (l *lowering) composite(e *ast.CompositeLit, pointer bool) *value {
	t := l.info.TypeOf(e)
	elided := e.Type == nil
	if gotypes.Is[*types.Pointer](t) {
		t, pointer = gotypes.Pointee(t), true
	}
	offsets := l.layout(e, t)
	// An inner literal without its type cannot be passed to a function.
	inMemory := pointer || gotypes.Is[*types.Slice](t)
	if offsets == nil || inMemory && elided || pointer && !isAggregate(t) {
		v := new(value)
		for i, element := range e.Elts {
			key, element, to := l.element(t, i, element)
			if gotypes.Is[*types.Map](t) {
				v.add(l.convert(l.operand(key, gotypes.Core(t).(*types.Map).Key()), nil, nil))
			}
			v.add(l.convert(l.operand(element, to), l.info.TypeOf(element), nil))
		}
		return v
	}

	end := func(n *Node) *Node { return n }
	if pointer {
		end = l.wrap(e, Pointed)
	} else if inMemory {
		end = l.wrap(e, Spanned)
	}
	whole := l.compute(&value{lines: []int32{l.lineOf(e.Pos())}})
	for i, element := range e.Elts {
		_, element, to := l.element(t, i, element)
		part := l.node(Part, l.operand(element, to))
		part.At, part.Offset, part.Size = whole.Def, offsets[i].offset, l.fn.Package.Sizes.Sizeof(to)
		if s, ok := gotypes.Core(t).(*types.Struct); ok {
			part.Access = append(l.wholes(to), l.field(s, offsets[i].index))
			if !l.own[s.Field(offsets[i].index).Pkg()] {
				part.Writes = []Class{World}
			}
		} else {
			part.Access = l.elements(to)
		}
	}
	if !inMemory {
		return &value{copy: whole.Def}
	}
	at := end(l.address())
	l.node(Store, &value{copy: whole.Def}).At = at.Def
	return new(value)
}

// element returns the key and value of a literal's element, and the type that the value takes.
func (l *lowering) element(t types.Type, i int, e ast.Expr) (key, element ast.Expr, to types.Type) {
	if pair, ok := e.(*ast.KeyValueExpr); ok {
		key, e = pair.Key, pair.Value
	}
	switch u := gotypes.Core(t).(type) {
	case *types.Struct:
		if name, ok := key.(*ast.Ident); ok {
			i = fieldIndex(u, name.Name)
		}
		if i >= 0 && i < u.NumFields() {
			if to = u.Field(i).Type(); !l.own[u.Field(i).Pkg()] {
				l.handed = append(l.handed, l.operandOf(e))
			}
		}
	case interface{ Elem() types.Type }:
		to = u.Elem()
	}
	return key, e, to
}

func fieldIndex(s *types.Struct, name string) int {
	return slices.IndexFunc(slices.Collect(s.Fields()), func(f *types.Var) bool { return f.Name() == name })
}

type position struct {
	index  int
	offset int64
}

// layout returns where each element of a literal goes, or nil if that is not known.
func (l *lowering) layout(e *ast.CompositeLit, t types.Type) []position {
	if len(e.Elts) == 0 || len(e.Elts) > maxParts {
		return nil
	}
	sizes, positions := l.fn.Package.Sizes, make([]position, len(e.Elts))
	var offsets []int64
	var stride int64
	switch u := gotypes.Core(t).(type) {
	case *types.Struct:
		if !hasSize(u) {
			return nil
		}
		offsets = sizes.Offsetsof(slices.Collect(u.Fields()))
	case *types.Slice, *types.Array:
		element := u.(interface{ Elem() types.Type }).Elem()
		if !hasSize(element) {
			return nil
		}
		stride = sizes.Sizeof(element)
	default:
		return nil
	}
	index := -1
	for i, element := range e.Elts {
		index++
		if pair, ok := element.(*ast.KeyValueExpr); ok && offsets != nil {
			name, _ := pair.Key.(*ast.Ident)
			index = fieldIndex(gotypes.Core(t).(*types.Struct), name.String())
		} else if ok && l.info.Types[pair.Key].Value != nil {
			at, _ := constant.Int64Val(constant.ToInt(l.info.Types[pair.Key].Value))
			index = int(at)
		}
		if positions[i] = (position{index, int64(index) * stride}); index < 0 || offsets != nil && index >= len(offsets) {
			return nil
		} else if offsets != nil {
			positions[i].offset = offsets[index]
		}
	}
	return positions
}

// hasSize reports whether a type's size is the same in every instance of the code.
func hasSize(t types.Type) bool {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return false
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		return !slices.ContainsFunc(slices.Collect(u.Fields()), func(f *types.Var) bool { return !hasSize(f.Type()) })
	case *types.Array:
		return hasSize(u.Elem())
	}
	return t.Underlying() != types.Typ[types.Invalid]
}
