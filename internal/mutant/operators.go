package mutant

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"
)

// An operator adds the mutants that it makes of a node, if it makes any.
type operator struct {
	name  string
	apply func(*finder, *node)
}

var operators []operator

func init() { // the operators refer to the table, for their names
	operators = []operator{
		{"arithmetic", func(f *finder, n *node) { f.calculation(n, token.ADD, token.REM) }},
		{"relational", (*finder).relational},
		{"boundary", (*finder).boundary},
		{"logical", (*finder).logical},
		{"bitwise", func(f *finder, n *node) { f.calculation(n, token.AND, token.AND_NOT) }},
		{"assignment", (*finder).assignment},
		{"condition", (*finder).condition},
		{"constant", (*finder).literal},
		{"statement", (*finder).deletion},
		{"return", func(f *finder, n *node) { f.result(n, false) }},
		{"error", func(f *finder, n *node) { f.result(n, true) }},
		{"loop", (*finder).branch},
		{"case", (*finder).clause},
		{Repair, (*finder).repair},
	}
}

// Operators returns the names of the operators.
func Operators() []string {
	names := make([]string, len(operators))
	for i, op := range operators {
		names[i] = op.name
	}
	return names[:len(names)-1] // repairs must be asked for
}

// A swap says what a Go operator becomes, and which function of the companion stands in for it.
type swap struct {
	to, boundary token.Token
	helper       string
	constraint   string
	differs      string // if comparing the two results will not do
}

var swaps = [...]swap{
	token.ADD:     {to: token.SUB, helper: "_winnowAdd", constraint: "Real"},
	token.SUB:     {to: token.ADD, helper: "_winnowSub", constraint: "Real"},
	token.MUL:     {to: token.QUO, helper: "_winnowMul", constraint: "Real", differs: "b == 0"},
	token.QUO:     {to: token.MUL, helper: "_winnowQuo", constraint: "Real", differs: "b == 0"},
	token.REM:     {to: token.MUL, helper: "_winnowRem", constraint: "Integer", differs: "b == 0"},
	token.AND:     {to: token.OR, helper: "_winnowAnd", constraint: "Integer"},
	token.OR:      {to: token.AND, helper: "_winnowOr", constraint: "Integer"},
	token.XOR:     {to: token.AND, helper: "_winnowXor", constraint: "Integer"},
	token.AND_NOT: {to: token.AND, helper: "_winnowAndNot", constraint: "Integer"},
	token.SHL:     {to: token.SHR, helper: "_winnowShl", constraint: "Integer", differs: "b < 0"},
	token.SHR:     {to: token.SHL, helper: "_winnowShr", constraint: "Integer", differs: "b < 0"},
	token.LAND:    {to: token.LOR},
	token.LOR:     {to: token.LAND},
	token.EQL:     {to: token.NEQ},
	token.NEQ:     {to: token.EQL},
	token.LSS:     {to: token.GEQ, boundary: token.LEQ, helper: "_winnowLss"},
	token.LEQ:     {to: token.GTR, boundary: token.LSS, helper: "_winnowLeq"},
	token.GTR:     {to: token.LEQ, boundary: token.GEQ, helper: "_winnowGtr"},
	token.GEQ:     {to: token.LSS, boundary: token.GTR, helper: "_winnowGeq"},
}

func width(op token.Token) token.Pos { return token.Pos(len(op.String())) }

// swapOperator adds the mutant in which a binary expression has another operator. It returns
// absent unless the mutant needs a switch from the caller.
func (f *finder) swapOperator(n *node, to token.Token) int {
	e := n.Node.(*ast.BinaryExpr)
	looser := func(operand ast.Node, than int) bool {
		binary, ok := operand.(*ast.BinaryExpr)
		return ok && binary.Op.Precedence() < than
	}
	left, right := looser(e.X, to.Precedence()), looser(e.Y, to.Precedence()+1)
	p, whole := n.parent.Node.(*ast.BinaryExpr)
	whole = whole && (to.Precedence() < p.Op.Precedence() || to.Precedence() == p.Op.Precedence() && p.Y == e)
	change := edit{e.OpPos, e.OpPos + width(e.Op), to.String()}
	if left || right || whole {
		if e.End()-e.Pos() > longest {
			return absent
		}
		change = replace(e, enclose(enclose(n.file.text(e.X), left)+" "+to.String()+" "+enclose(n.file.text(e.Y), right), whole))
	}
	if n.constant != nil {
		f.vary(n, variant{what: to.String(), edit: change, op: to})
		return absent
	}
	return f.add(n, to.String(), change)
}

func enclose(text string, needed bool) string {
	if needed {
		return "(" + text + ")"
	}
	return text
}

// calculable reports whether swapping an operator between x and y gives a mutant that compiles and can differ.
func (f *finder) calculable(x ast.Expr, op token.Token, y ast.Expr) bool {
	zero := f.equals(y, 0)
	equivalent := zero && (op == token.ADD || op == token.SUB || isShift(op)) || isShift(op) && f.equals(x, 0) ||
		(op == token.MUL || op == token.QUO) && (f.equals(y, 1) || f.equals(y, -1))
	return all(f.typeOf(x), types.IsNumeric) && (op != token.MUL || !zero) && !equivalent
}

func (f *finder) calculation(n *node, first, last token.Token) {
	if e, ok := n.Node.(*ast.BinaryExpr); ok && first <= e.Op && e.Op <= last && f.calculable(e.X, e.Op, e.Y) {
		if i := f.swapOperator(n, swaps[e.Op].to); i != absent {
			f.place(n, f.call(n, "$0"), i, absent)
		}
	}
}

// call returns the site that turns a binary expression into a call of its helper, or nil if that would change its meaning.
func (f *finder) call(n *node, indexes string) *Site {
	e := n.Node.(*ast.BinaryExpr)
	helper := swaps[e.Op].helper
	if f.untyped(e.X) && (isShift(e.Op) || f.untyped(e.Y)) {
		name := f.spell(f.typeOf(e.X), e.OpPos)
		if helper += "[" + name + "]"; name == "" {
			return nil
		}
	}
	if !f.passable(e.X, e.Op, e.Y) || f.readsEarly(n) {
		return nil
	}
	return &Site{
		Span: n.file.span(e.Pos(), e.End()), Open: helper + "(" + indexes + ", ", Close: ")",
		Operator: n.file.span(e.OpPos, e.OpPos+width(e.Op)), Middle: ",",
	}
}

// passable reports whether the helper for an operator accepts two operands.
func (f *finder) passable(x ast.Expr, op token.Token, y ast.Expr) bool {
	if isShift(op) && f.untyped(y) {
		literal, ok := y.(*ast.BasicLit)
		return all(f.typeOf(y), types.IsInteger) && (!ok || literal.Kind != token.FLOAT)
	}
	return all(f.typeOf(x), types.IsOrdered)
}

func (f *finder) relational(n *node) {
	if e, ok := n.Node.(*ast.BinaryExpr); ok && (e.Op == token.EQL || e.Op == token.NEQ) {
		f.place(n, negation(n), f.swapOperator(n, swaps[e.Op].to), absent)
	} else if ok && isComparison(e.Op) {
		f.compare(n, 0, f.swapOperator(n, swaps[e.Op].to))
	}
}

// negation returns the site that inverts a boolean, and leaves it untyped.
func negation(n *node) *Site { return n.wrap("((", ") != _winnowHit($0))") }

func (f *finder) boundary(n *node) {
	e, ok := n.Node.(*ast.BinaryExpr)
	if !ok || swaps[e.Op].boundary == token.ILLEGAL {
		return
	}
	// A count that is compared with zero would give the same answer every time.
	low, high := e.X, e.Y
	if e.Op == token.GTR || e.Op == token.LEQ {
		low, high = high, low
	}
	if constant := f.equals(low, 0) && f.isCount(high); !constant && !f.isClamp(n, e) {
		f.compare(n, 1, f.swapOperator(n, swaps[e.Op].boundary))
	}
}

// isClamp reports whether a comparison is that of "if a < b { a = b }", where equal integers make no difference.
func (f *finder) isClamp(n *node, e *ast.BinaryExpr) bool {
	s, ok := n.parent.Node.(*ast.IfStmt)
	if !ok || s.Else != nil || len(s.Body.List) != 1 || !all(f.typeOf(e.X), types.IsInteger) {
		return false
	}
	set, ok := s.Body.List[0].(*ast.AssignStmt)
	if !ok || set.Tok != token.ASSIGN || len(set.Lhs) != 1 || f.hasCalls(e) {
		return false
	}
	x, y, to, from := types.ExprString(e.X), types.ExprString(e.Y), types.ExprString(set.Lhs[0]), types.ExprString(set.Rhs[0])
	return x == to && y == from || x == from && y == to
}

// compare switches a mutant of an ordering. Its negation and its boundary share a site.
func (f *finder) compare(n *node, slot, i int) {
	if i == absent {
		return
	} else if site := f.comparisons[n]; site != nil {
		site.Mutants[slot] = i
		return
	}
	site, mutants := f.call(n, "$0, $1"), [2]int{absent, absent}
	if site != nil && !f.isBool(n.Node.(ast.Expr)) {
		site.Open, site.Close = "("+site.Open, ") == _winnowTrue)"
	}
	mutants[slot], f.comparisons[n] = i, site
	f.place(n, site, mutants[0], mutants[1])
}

func (f *finder) logical(n *node) {
	var site *Site
	if e, ok := n.Node.(*ast.UnaryExpr); ok && e.Op == token.NOT {
		change := edit{e.OpPos, e.OpPos + 1, ""}
		if n.constant != nil {
			f.vary(n, variant{edit: change, op: token.ADD})
			return
		} else if f.isBool(e) {
			site = negation(n)
		}
		f.place(n, site, f.add(n, "", change), absent)
	} else if e, ok := n.Node.(*ast.BinaryExpr); ok && isLogical(e) {
		if f.isBool(e) {
			// By De Morgan's law, which keeps the second operand as lazy as it should be.
			site = n.wrap("(((", ") != (_winnowOn == $0)) != (_winnowOn == $0))")
			site.Operator, site.Middle = n.file.span(e.OpPos, e.OpPos+2), ") != _winnowHit($0) "+e.Op.String()+" ("
		}
		f.place(n, site, f.swapOperator(n, swaps[e.Op].to), absent)
	}
}

func (f *finder) assignment(n *node) {
	var x, y ast.Expr
	var op token.Token
	var change edit
	end := ")"
	switch s := n.Node.(type) {
	case *ast.IncDecStmt:
		if x, op, end = s.X, token.ADD, "1)"; s.Tok == token.DEC {
			op = token.SUB
		}
		change = edit{s.TokPos, s.End(), strings.Repeat(swaps[op].to.String(), 2)}
	case *ast.AssignStmt:
		x, op, y = s.Lhs[0], s.Tok-token.ADD_ASSIGN+token.ADD, s.Rhs[0]
		if op < token.ADD || op > token.AND_NOT || !f.calculable(x, op, y) {
			return
		}
		change = edit{s.TokPos, s.TokPos + width(s.Tok), swaps[op].to.String() + "="}
	default:
		return
	}
	var site *Site
	if f.passable(x, op, y) && !f.hasCalls(x) && n.file.line(x.Pos()) == n.file.line(x.End()) {
		site = &Site{
			Span: n.file.span(change.from, n.End()), Close: end, Target: n.file.span(x.Pos(), x.End()),
			Operator: n.file.span(change.from, change.to), Middle: "= " + swaps[op].helper + "($0, $x, ",
		}
	}
	f.place(n, site, f.add(n, change.text, change), absent)
}
