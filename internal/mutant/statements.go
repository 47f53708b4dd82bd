package mutant

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// condition forces the condition of an if, a for, or a case of a switch without a tag.
func (f *finder) condition(n *node) {
	e, ok := n.Node.(ast.Expr)
	if !ok || n.constant != nil {
		return
	}
	wanted := [2]bool{true, true} // forced true, forced false
	switch s := n.parent.Node.(type) {
	case *ast.IfStmt:
		// To force it false may be only to delete its one statement.
		body := f.busy(s.Body.List)
		wanted[1] = s.Else != nil || len(body) != 1 || !isDeletable(body[0]) || f.hasCalls(e)
	case *ast.ForStmt:
		wanted[0] = false
	case *ast.CaseClause:
		if s, ok := n.breaks.Node.(*ast.SwitchStmt); !ok || s.Tag != nil {
			return
		}
	default:
		return
	}
	unused, _ := orphans(f, n.file, e)
	mutants := [2]int{absent, absent}
	for slot, value := range []string{"true", "false"} {
		if text := value; wanted[slot] && f.predeclared(e.Pos(), value) {
			if len(unused) > 0 {
				text += []string{" || ", " && "}[slot] + enclose(n.file.text(e), isLogical(e))
			}
			mutants[slot] = f.add(n, value, replace(e, text))
		}
	}
	site := n.wrap("(_winnowHit($0) || !_winnowHit($1) && (", ") == _winnowTrue)")
	if risks, ok := f.risks(n.file, e); ok {
		if risks != "" {
			risks = "(_winnowOn != -2 || !(" + escape(risks) + "!_winnowTrue) || _winnowBoth($0, $1)) && "
		}
		site = n.wrap("(_winnowOn == $0 || _winnowOn != $1 && "+risks+"_winnowIf($0, $1, (", ") == _winnowTrue))")
	}
	f.place(n, site, mutants[0], mutants[1])
}

// isDeletable reports whether a statement declares nothing and holds no others.
func isDeletable(s ast.Node) bool {
	switch s := s.(type) {
	case *ast.AssignStmt:
		return s.Tok != token.DEFINE
	case *ast.ExprStmt, *ast.IncDecStmt, *ast.SendStmt, *ast.GoStmt, *ast.DeferStmt:
		return true
	}
	return false
}

// removal returns the edit that stops neighbouring statements from running, and leaves every name in use.
func (f *finder) removal(file *file, list ...ast.Stmt) edit {
	e := edit{from: list[0].Pos(), to: list[len(list)-1].End()}
	if unused, variables := orphans(f, file, list...); !variables {
		e.text = "if false { " + string(file.bytes(e.from, e.to)) + " }"
	} else if len(unused) > 0 {
		e.text = discard(unused)
	}
	return e
}

func (f *finder) deletion(n *node) {
	if !n.listed || n.tail || !isDeletable(n.Node) || !f.predeclared(n.Pos(), "false") {
		return
	}
	change := f.removal(n.file, n.Node.(ast.Stmt))
	if change.text == "" && is[*ast.LabeledStmt](n.parent.Node) {
		change.text = "{}"
	}
	f.place(n, n.wrap("if !_winnowHit($0) { ", " }"), f.add(n, "", change), absent)
}

// clause empties a case.
func (f *finder) clause(n *node) {
	list, _ := source.StatementsOf(n.Node)
	if !source.IsClause(n.Node) || len(list) == 0 || n.tail || !f.predeclared(n.Pos(), "false") {
		return
	}
	body := f.busy(list)
	if len(body) == 0 || len(body) == 1 && (isDeletable(body[0]) || isBranch(body[0], token.BREAK) || n.repeats && isBranch(body[0], token.CONTINUE)) {
		return // that would change nothing, or only delete one statement
	}
	change := f.removal(n.file, list...)
	if change.text != "" && isBranch(body[len(body)-1], token.FALLTHROUGH) { // which cannot be nested
		change.text = "break; " + string(n.file.bytes(change.from, change.to))
	}
	f.place(n, &Site{Span: n.file.span(change.from, change.to), Open: "if _winnowHit($0) { break }; "}, f.add(n, "", change), absent)
}

// isBranch reports whether a statement is a given keyword and no more.
func isBranch(s ast.Stmt, keyword token.Token) bool {
	branch, ok := s.(*ast.BranchStmt)
	return ok && branch.Tok == keyword && branch.Label == nil
}

// branch swaps break and continue.
func (f *finder) branch(n *node) {
	s, ok := n.Node.(*ast.BranchStmt)
	if !ok || n.loop == nil || s.Tok != token.BREAK && s.Tok != token.CONTINUE {
		return
	}
	target := n.breaks
	if s.Label != nil {
		for target = n.loop; target != nil; target = target.parent.loop {
			if labeled, ok := target.parent.Node.(*ast.LabeledStmt); ok && labeled.Label.Name == s.Label.Name {
				break
			}
		}
	}
	// A loop that ends a function must not be left, and leaving a switch that ends a loop is continuing.
	if target == nil || target.tail || !isLoop(target.Node) && target.repeats {
		return
	}
	to := token.BREAK + token.CONTINUE - s.Tok
	f.place(n, nil, f.add(n, to.String(), edit{s.Pos(), s.Pos() + width(s.Tok), to.String()}), absent)
}

// result replaces a returned error, or any other result, by its zero value.
func (f *finder) result(n *node, errors bool) {
	s, ok := n.parent.Node.(*ast.ReturnStmt)
	if !ok || signatureOf(n.parent.function).Results.NumFields() != len(s.Results) {
		return
	}
	e := n.Node.(ast.Expr)
	declared := resultType(signatureOf(n.parent.function), slices.Index(s.Results, e))
	t := f.typeOf(declared)
	if types.Identical(t, gotypes.Error) != errors || n.wording {
		return
	}
	zero := f.zero(n, declared)
	if zero == "" || f.isZero(e, t) || errors && f.skipsToNil(n.parent) {
		return
	}
	change := n.file.separate(replace(e, zero))
	mutated := n.file.edited(s, change)
	if unused, variables := orphans(f, n.file, e); !variables {
		change = replace(s, "if false { _ = "+n.file.text(e)+" }; "+mutated)
		if f.untyped(e) || is[*types.Signature](t.Underlying()) { // these can need the result's type
			change.text = "if false { " + n.file.text(s) + " }; " + mutated
		}
	} else if len(unused) > 0 {
		change = replace(s, discard(unused)+"; "+mutated)
	}
	on := "_winnowHit($0)"
	if differs := f.nonzero(n, t, zero); differs != "" {
		on = "_winnowOn == $0 || _winnowOn == -2 && _winnowNote($0, " + escape(differs) + ")"
	}
	f.fork(n.parent, on, mutated, f.add(n, "zero", change))
}

func resultType(signature *ast.FuncType, index int) ast.Expr {
	for _, field := range signature.Results.List {
		if index -= max(1, len(field.Names)); index < 0 {
			return field.Type
		}
	}
	return nil
}

// zero spells the zero value of a declared type at n, or returns nothing if a local name is in the way.
func (f *finder) zero(n *node, declared ast.Expr) string {
	if !f.predeclared(n.Pos(), "nil", "false") {
		return ""
	}
	t, text := f.typeOf(declared), n.file.text(ast.Unparen(declared))
	switch underlying := t.Underlying(); {
	case is[*types.TypeParam](types.Unalias(t)) && f.predeclared(n.Pos(), "new"):
		text = "*new(" + text + ")"
	case is[*types.TypeParam](types.Unalias(t)):
		return ""
	case is[*types.Struct](underlying) || is[*types.Array](underlying):
		text += "{}"
	case all(t, types.IsBoolean):
		return "false"
	case all(t, types.IsNumeric):
		return "0"
	case all(t, types.IsString):
		return strconv.Quote("")
	default:
		return "nil"
	}
	for part := range ast.Preorder(declared) {
		id, _ := part.(*ast.Ident)
		if object := f.Info.Uses[id]; object != nil && (object.Pkg() == f.Types || object.Pkg() == nil) && !f.means(object, n.Pos()) {
			return ""
		}
	}
	return text
}

// isZero reports whether a result is zero already, or becomes zero in a mutant of its literal.
func (f *finder) isZero(e ast.Expr, t types.Type) bool {
	if f.Info.Types[e].IsNil() {
		return true
	} else if types.IsInterface(t) && !types.Identical(t, f.typeOf(e)) {
		return false
	}
	v := f.valueOf(e)
	switch e := ast.Unparen(e).(type) {
	case *ast.BasicLit:
		return e.Kind == token.STRING || isNumber(v, 0) || isNumber(v, 1)
	case *ast.CompositeLit:
		return len(e.Elts) == 0 && (is[*types.Struct](t.Underlying()) || is[*types.Array](t.Underlying()))
	case *ast.Ident:
		if local, ok := f.Info.Uses[e].(*types.Var); ok && local.Kind() == types.LocalVar {
			return !f.uses[local.Pos()].touched
		} else if v != nil && e.Name == "true" {
			return true
		}
	}
	return v != nil && (isNumber(v, 0) || v.Kind() != constant.Int && source.Matches(`false ""`, v.ExactString()))
}

// skipsToNil reports whether a statement is the first return in "if c { return err }; return nil".
// To drop that error is to force the condition false.
func (f *finder) skipsToNil(statement *node) bool {
	check := statement.parent.parent
	s, ok := check.Node.(*ast.IfStmt)
	next, returns := check.next.(*ast.ReturnStmt)
	return ok && returns && s.Else == nil && len(s.Body.List) == 1 && len(next.Results) == 1 && f.Info.Types[next.Results[0]].IsNil() &&
		!f.hasCalls(s.Cond)
}

// nonzero returns a condition that holds whenever a result differs from zero, or nothing if there is no cheap one.
func (f *finder) nonzero(n *node, t types.Type, zero string) string {
	e := n.Node.(ast.Expr)
	exact := zero == "nil" && !is[*types.Signature](t.Underlying()) || all(t, types.IsInteger|types.IsString|types.IsBoolean) // a float has two zeros
	if !exact || n.constant != nil || !types.Identical(t, f.typeOf(e)) || f.untyped(e) && zero != "false" ||
		slices.ContainsFunc(n.parent.Node.(*ast.ReturnStmt).Results, f.hasCalls) {
		return ""
	}
	risks, safe := f.risks(n.file, e)
	if text, ok := oneLine(risks + "(" + n.file.text(e) + ") != " + zero); ok && safe {
		return text
	}
	return ""
}
