package flow

import (
	"go/ast"
	"go/constant"
	"go/types"
	"hash/crc32"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
)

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
