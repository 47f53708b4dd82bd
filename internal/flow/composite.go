package flow

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
)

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
