package mutant

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// isCall reports whether a call is more than a conversion or a builtin that only computes.
func (f *finder) isCall(call *ast.CallExpr) bool {
	return !f.Info.Types[call.Fun].IsType() && f.valueOf(call) == nil && !source.Matches("len cap min max", gotypes.Builtin(f.Info, call))
}

// hasCalls reports whether an expression calls, receives or has a function literal.
func (f *finder) hasCalls(e ast.Expr) bool {
	for n := range ast.Preorder(e) {
		call, isCall := n.(*ast.CallExpr)
		unary, isUnary := n.(*ast.UnaryExpr)
		if isCall && f.isCall(call) || isUnary && unary.Op == token.ARROW || is[*ast.FuncLit](n) {
			return true
		}
	}
	return false
}

// risks returns a condition, ending in ||, that holds whenever evaluating an expression would panic.
// It is empty if that cannot happen, and ok is false if there is no such condition or there are other effects.
// A mutant that skips the expression differs by those, whatever the value.
func (f *finder) risks(file *file, e ast.Expr) (condition string, ok bool) {
	if e.End()-e.Pos() > longest/4 {
		return "", false
	}
	var guards []string
	guard := func(text string, skippable bool, operands ...ast.Expr) bool {
		// Reading shared memory that the original skips could be a data race.
		shared := slices.ContainsFunc(operands, func(e ast.Expr) bool {
			id, _ := e.(*ast.Ident)
			v, ok := f.Info.Uses[id].(*types.Var)
			return f.valueOf(e) == nil && (!ok || v.Kind() == types.PackageVar)
		})
		if !slices.Contains(guards, text) {
			guards, condition = append(guards, text), condition+text+" || "
		}
		return !skippable || !shared
	}
	var safe func(e ast.Expr, skippable bool) bool
	safe = func(e ast.Expr, skippable bool) bool {
		if f.valueOf(e) != nil {
			return true
		}
		switch e := ast.Unparen(e).(type) {
		case *ast.Ident:
			return true
		case *ast.UnaryExpr:
			return e.Op != token.ARROW && safe(e.X, skippable)
		case *ast.BinaryExpr:
			return !f.mayFail(e) && safe(e.X, skippable) && safe(e.Y, skippable || isLogical(e))
		case *ast.CallExpr:
			return !f.isCall(e) && all(f.typeOf(e), types.IsConstType) && !slices.ContainsFunc(e.Args, func(e ast.Expr) bool { return !safe(e, skippable) })
		case *ast.SelectorExpr:
			s := f.Info.Selections[e]
			return s == nil || s.Kind() == types.FieldVal && safe(e.X, skippable) &&
				(!s.Indirect() || len(s.Index()) == 1 && guard(file.text(e.X)+" == nil", skippable, e.X))
		case *ast.IndexExpr:
			t := f.typeOf(e.X).Underlying()
			return (is[*types.Slice](t) || is[*types.Array](t) || is[*types.Basic](t)) && safe(e.X, skippable) && safe(e.Index, skippable) &&
				(f.valueOf(e.Index) != nil || !f.untyped(e.Index)) &&
				guard("uint64("+file.text(e.Index)+") >= uint64(len("+file.text(e.X)+"))", skippable, e.X, e.Index)
		}
		return false
	}
	if !safe(e, false) || !f.predeclared(e.Pos(), "nil", "len", "uint64") {
		return "", false
	}
	return oneLine(condition)
}

// mayFail reports whether an operator can panic on operands that did not.
func (f *finder) mayFail(e *ast.BinaryExpr) bool {
	switch e.Op {
	case token.QUO, token.REM, token.SHL, token.SHR:
		return f.valueOf(e.Y) == nil
	case token.EQL, token.NEQ:
		plain := func(e ast.Expr) bool {
			t := f.typeOf(e).Underlying()
			return is[*types.Basic](t) || is[*types.Pointer](t) || f.Info.Types[e].IsNil()
		}
		return !plain(e.X) && !plain(e.Y)
	}
	return false
}

// readsEarly reports whether a switch round n could change a value that it reads. The compiler makes
// the calls of a statement before it reads variables, as "return x + 1, fill(&x)" relies on, and a switch is a call.
func (f *finder) readsEarly(n *node) bool {
	written, ok := f.writes[n.region]
	if !ok && n.region != nil {
		written = f.handedOver(n.region)
		f.writes[n.region] = written
	}
	if len(written) == 0 {
		return false
	} else if n.End()-n.Pos() > longest {
		return true
	}
	for part := range ast.Preorder(n.Node) {
		if id, ok := part.(*ast.Ident); ok && written[f.Info.Uses[id]] >= n.End() {
			return true
		}
	}
	return false
}

// handedOver maps each variable that a call in a region is given the means to change to the last such call.
func (f *finder) handedOver(region ast.Node) (written map[types.Object]token.Pos) {
	ast.Inspect(region, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		if !ok || !f.isCall(call) {
			return !is[*ast.FuncLit](n)
		}
		operands := slices.DeleteFunc(slices.Clone(call.Args), func(e ast.Expr) bool { return !is[*types.Pointer](f.typeOf(e).Underlying()) })
		if method, ok := f.callee(call).(*types.Func); ok && method.Signature().Recv() != nil && is[*types.Pointer](method.Signature().Recv().Type()) {
			operands = append(operands, call.Fun)
		}
		for _, operand := range operands {
			for part := range ast.Preorder(operand) {
				if id, ok := part.(*ast.Ident); ok {
					if v, ok := f.Info.Uses[id].(*types.Var); ok {
						if written == nil {
							written = map[types.Object]token.Pos{}
						}
						written[v] = call.Pos()
					}
					break // the first name is the one that the rest select from
				}
			}
		}
		return true
	})
	return written
}
