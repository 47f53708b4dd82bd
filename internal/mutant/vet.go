package mutant

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"

	"github.com/winnow/winnow/internal/gotypes"
)

// offendsVet reports whether an edit inside && or || could fail vet's bools check. What that rejects,
// such as x == 1 && x == 2, is constant or says one thing twice, and so duplicates another mutant.
func (f *finder) offendsVet(n *node, e edit) bool {
	root := n.logic
	if root == nil || e.from < root.Pos() || e.to > root.End() {
		return false
	} else if root.End()-root.Pos() > longest {
		return true
	}
	variable := map[string]bool{}
	for part := range ast.Preorder(root) {
		if comparison, ok := part.(*ast.BinaryExpr); ok && isComparison(comparison.Op) {
			for _, side := range []ast.Expr{comparison.X, comparison.Y} {
				variable[types.ExprString(side)] = f.valueOf(side) == nil
			}
		}
	}
	mutated, err := parser.ParseExpr(n.file.edited(root, e))
	return err == nil && repetitions(mutated, variable) > repetitions(root, variable)
}

// repetitions counts the operands of && and || that repeat or contradict another.
func repetitions(root ast.Expr, variable map[string]bool) (count int) {
	var operands func(e ast.Expr, op token.Token, seen map[string]bool)
	operands = func(e ast.Expr, op token.Token, seen map[string]bool) {
		e = ast.Unparen(e)
		binary, _ := e.(*ast.BinaryExpr)
		if binary != nil && binary.Op == op {
			operands(binary.X, op, seen)
			operands(binary.Y, op, seen)
			return
		}
		key := types.ExprString(e)
		if binary != nil && (op == token.LAND && binary.Op == token.EQL || op == token.LOR && binary.Op == token.NEQ) {
			if x, y := types.ExprString(binary.X), types.ExprString(binary.Y); !variable[y] {
				key = "against a constant: " + x
			} else if !variable[x] {
				key = "against a constant: " + y
			}
		}
		if seen[key] {
			count++
		}
		seen[key] = true
		count += repetitions(e, variable)
	}
	ast.Inspect(root, func(n ast.Node) bool {
		if isLogical(n) {
			operands(n.(ast.Expr), n.(*ast.BinaryExpr).Op, map[string]bool{})
		}
		return !isLogical(n)
	})
	return count
}

// parameter returns the type of the parameter that takes an argument, and whether vet may read it as a printf format.
func (f *finder) parameter(call *ast.CallExpr, arg ast.Node) (t types.Type, format bool) {
	signature, ok := f.typeOf(call.Fun).Underlying().(*types.Signature)
	if !ok || signature.Params().Len() == 0 || gotypes.Builtin(f.Info, call) != "" {
		return nil, false
	}
	params := signature.Params()
	last := params.Len() - 1
	t = params.At(last).Type()
	if rest, ok := t.(*types.Slice); ok && signature.Variadic() {
		t = rest.Elem()
	}
	for i, e := range call.Args[:min(last, len(call.Args))] {
		if e == arg {
			return params.At(i).Type(), signature.Variadic() && i == last-1 && isAny(t) && all(params.At(i).Type(), types.IsString)
		}
	}
	return t, false
}

func isAny(t types.Type) bool {
	empty, ok := types.Unalias(t).(*types.Interface)
	return ok && empty.Empty()
}
