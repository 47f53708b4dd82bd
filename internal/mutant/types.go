package mutant

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// typeOf returns the type that an expression has when the program runs.
func (f *finder) typeOf(e ast.Expr) types.Type {
	if t := f.Info.TypeOf(e); t != nil {
		return types.Default(t)
	}
	return types.Typ[types.Invalid]
}

func (f *finder) valueOf(e ast.Expr) constant.Value { return f.Info.Types[e].Value }

// equals reports whether an expression is a given constant number.
func (f *finder) equals(e ast.Expr, n int64) bool { return isNumber(f.valueOf(e), n) }

func isNumber(v constant.Value, n int64) bool {
	return v != nil && (v.Kind() == constant.Int || v.Kind() == constant.Float) && constant.Compare(v, token.EQL, constant.MakeInt64(n))
}

// all reports whether every type that t can stand for has one of some properties.
func all(t types.Type, properties types.BasicInfo) bool {
	if !is[*types.TypeParam](types.Unalias(t)) {
		return gotypes.IsBasic(t, properties)
	}
	var terms []*types.Term
	for _, basic := range types.Typ[types.Bool : types.String+1] {
		if basic.Info()&properties != 0 {
			terms = append(terms, types.NewTerm(true, basic))
		}
	}
	return types.Satisfies(t, types.NewInterfaceType(nil, []types.Type{types.NewUnion(terms)}).Complete())
}

// isBool reports whether an expression is a plain bool, and not of a type defined from it.
func (f *finder) isBool(e ast.Expr) bool { return types.Identical(f.typeOf(e), types.Typ[types.Bool]) }

// untyped reports whether an expression takes its type from its surroundings, which a switch would hide from it.
func (f *finder) untyped(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.BasicLit:
		return true
	case *ast.Ident:
		c, ok := f.Info.Uses[e].(*types.Const)
		return ok && all(c.Type(), types.IsUntyped)
	case *ast.SelectorExpr:
		return f.untyped(e.Sel)
	case *ast.UnaryExpr:
		return f.untyped(e.X)
	case *ast.CallExpr:
		return f.valueOf(e) != nil && source.Matches("min max real imag complex", gotypes.Builtin(f.Info, e))
	case *ast.BinaryExpr:
		known, ok := f.untypedness[e]
		if !ok {
			known = isComparison(e.Op) || f.untyped(e.X) && (isShift(e.Op) || f.untyped(e.Y))
			f.untypedness[e] = known
		}
		return known
	}
	return false
}

func isComparison(op token.Token) bool { return op.Precedence() == token.EQL.Precedence() }

func isShift(op token.Token) bool { return op == token.SHL || op == token.SHR }

// isCount reports whether an expression cannot be negative.
func (f *finder) isCount(e ast.Expr) bool {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	return ok && source.Matches("len cap", gotypes.Builtin(f.Info, call)) || all(f.typeOf(e), types.IsUnsigned)
}

// arrayOf returns the array that a type is or points to, or nil.
func arrayOf(t types.Type) *types.Array {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	array, _ := t.Underlying().(*types.Array)
	return array
}
