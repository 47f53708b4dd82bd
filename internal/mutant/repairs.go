package mutant

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// Repair is the operator that undoes a likely slip: the wrong variable, or a statement left out. Its mutants are too many
// to judge tests by, and their replacements may leave a variable unused.
const Repair = "repair"

// maxRepairs is how many of each kind a place gets, the nearest in the source first.
const maxRepairs = 5

func (f *finder) repair(n *node) {
	if n.function == nil || n.statement == nil || f.options.Repairs == nil || !f.options.Repairs(n.file.Path, n.file.lines.PositionFor(n.statement.Pos(), false).Line) {
		return
	}
	if id, ok := n.Node.(*ast.Ident); ok {
		f.otherVariables(n, id)
	} else if n.listed && !is[*ast.LabeledStmt](n.parent.Node) && !is[*ast.LabeledStmt](n.Node) {
		f.otherStatements(n)
	}
}

// nearest returns the first few of the nodes in n's function that have a text, by distance, one for each text.
func nearest(n *node, text func(ast.Node) string) (texts []string) {
	distance := func(other ast.Node) int { return int(max(other.Pos()-n.Pos(), n.Pos()-other.Pos())) }
	for _, other := range slices.SortedStableFunc(ast.Preorder(n.function.Node), func(a, b ast.Node) int { return distance(a) - distance(b) }) {
		if code := text(other); code != "" && !slices.Contains(texts, code) {
			if texts = append(texts, code); len(texts) == maxRepairs {
				break
			}
		}
	}
	return texts
}

func (f *finder) otherVariables(n *node, id *ast.Ident) {
	v, ok := f.Info.Uses[id].(*types.Var)
	if !ok || v.IsField() || v.Parent() == f.Types.Scope() || v.Pkg() != f.Types || is[*types.Struct](v.Type().Underlying()) || is[*types.Array](v.Type().Underlying()) {
		return
	}
	outer, part := n.outer()
	address, _ := outer.Node.(*ast.UnaryExpr)
	if address != nil && address.Op == token.AND || is[*ast.SelectorExpr](outer.Node) && !is[*types.Pointer](v.Type()) {
		return
	}
	for _, name := range nearest(n, func(other ast.Node) string {
		if name, ok := other.(*ast.Ident); ok {
			if w, ok := f.Info.ObjectOf(name).(*types.Var); ok && w != v && !w.IsField() && types.Identical(w.Type(), v.Type()) && f.means(w, id.Pos()) {
				return name.Name
			}
		}
		return ""
	}) {
		site := n.wrap("_winnowConst1($0, "+name+", ", ")")
		if assignment, ok := outer.Node.(*ast.AssignStmt); ok && slices.Contains(assignment.Lhs, part.Node.(ast.Expr)) || is[*ast.IncDecStmt](outer.Node) || isAssigned(outer.Node, part.Node) {
			site = nil
		}
		f.place(n, site, f.add(n, name, replace(id, name)), absent)
	}
}

// otherStatements puts before a statement, and after the last of a list, one that the function has elsewhere.
func (f *finder) otherStatements(n *node) {
	for _, code := range nearest(n, func(other ast.Node) string {
		if !isDeletable(other) || is[*ast.DeferStmt](other) || is[*ast.GoStmt](other) || other == n.Node || other.End()-other.Pos() > 100 {
			return ""
		}
		for part := range ast.Preorder(other) {
			if name, ok := part.(*ast.Ident); ok && f.Info.Uses[name] != nil && f.Info.Uses[name].Parent() != nil && !f.means(f.Info.Uses[name], n.Pos()) && f.Info.Uses[name].Pkg() == f.Types || is[*ast.FuncLit](part) || isTypeSwitch(part) {
				return ""
			}
		}
		code, _ := oneLine(string(n.file.bytes(other.Pos(), other.End())))
		return code
	}) {
		on := "if _winnowHit($0) { " + escape(code) + " }"
		f.place(n, n.wrap(on+"; ", ""), f.add(n, "before "+code, edit{n.Pos(), n.Pos(), code + "; "}), absent)
		if n.next == nil && !n.tail && isDeletable(n.Node) {
			f.place(n, n.wrap("", "; "+on), f.add(n, "after "+code, edit{n.End(), n.End(), "; " + code}), absent)
		}
	}
}

func isTypeSwitch(n ast.Node) bool {
	assertion, ok := n.(*ast.TypeAssertExpr)
	return ok && assertion.Type == nil
}
