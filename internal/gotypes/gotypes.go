// Package gotypes answers the small questions about typed Go code that go/types leaves to its users.
package gotypes

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"
)

// Error is the predeclared type.
var Error = types.Universe.Lookup("error").Type()

// Core returns the underlying type, or the one that all of a parameter's types share.
func Core(t types.Type) types.Type {
	if t == nil {
		return types.Typ[types.Invalid]
	}
	if _, ok := types.Unalias(t).(*types.TypeParam); !ok {
		return t.Underlying()
	}
	var find func(types.Type) types.Type
	find = func(t types.Type) types.Type {
		switch u := t.Underlying().(type) {
		case *types.Interface:
			for embedded := range u.EmbeddedTypes() {
				if found := find(embedded); found != nil {
					return found
				}
			}
			return nil
		case *types.Union:
			if u.Len() > 1 {
				return nil
			}
			return find(u.Term(0).Type())
		}
		return t.Underlying()
	}
	if found := find(t); found != nil {
		return found
	}
	return t
}

// Is reports whether a type's core is of one kind, such as *types.Slice.
func Is[T types.Type](t types.Type) bool { _, ok := Core(t).(T); return ok }

// Pointee returns what a pointer points to, and any other type as it is.
func Pointee(t types.Type) types.Type {
	if p, ok := Core(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// IsBasic reports whether a type is a basic one, underneath, with any of some properties. A type parameter is not.
func IsBasic(t types.Type, properties types.BasicInfo) bool {
	if t == nil {
		return false
	}
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&properties != 0
}

// Constants lists those that a type's own package declares of it, by name.
func Constants(t *types.Named) (constants []*types.Const) {
	scope := t.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && types.Identical(c.Type(), t) {
			constants = append(constants, c)
		}
	}
	return constants
}

// Builtin returns the name of the builtin that is called, if one is.
func Builtin(info *types.Info, call *ast.CallExpr) string {
	if b, ok := typeutil.Callee(info, call).(*types.Builtin); ok {
		return b.Name()
	}
	return ""
}

// Mirrored gives, for each comparison, the one that says the same with its sides exchanged.
var Mirrored = map[token.Token]token.Token{
	token.LSS: token.GTR, token.GTR: token.LSS, token.LEQ: token.GEQ, token.GEQ: token.LEQ, token.EQL: token.EQL, token.NEQ: token.NEQ,
}
