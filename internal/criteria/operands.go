package criteria

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/probe"
)

// decide adds a decision, and returns the edges by which it is true and false.
func (g *graph) decide(e ast.Expr) (yes, no []*edge) {
	d := &decision{Expr: e, atoms: map[ast.Expr]*node{}}
	d.yes, d.no = g.operand(d, e)
	g.decisions = append(g.decisions, d)
	return slices.Clone(d.yes), slices.Clone(d.no)
}

func isLogical(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return e.Op == token.NOT && isLogical(e.X)
	case *ast.BinaryExpr:
		return e.Op == token.LAND || e.Op == token.LOR
	}
	return false
}

func (g *graph) operand(d *decision, e ast.Expr) (yes, no []*edge) {
	if e = ast.Unparen(e); isLogical(e) {
		if negation, ok := e.(*ast.UnaryExpr); ok {
			no, yes = g.operand(d, negation.X)
			return yes, no
		}
		both := e.(*ast.BinaryExpr)
		if yes, no = g.operand(d, both.X); both.Op == token.LAND {
			g.pending = yes
			rightYes, rightNo := g.operand(d, both.Y)
			return rightYes, append(no, rightNo...)
		}
		g.pending = no
		rightYes, rightNo := g.operand(d, both.Y)
		return append(yes, rightYes...), rightNo
	}
	g.open(e.Pos(), func() string { return " ((" })
	n, text := g.predicate(e.Pos(), "this condition", e), quote(e)
	holds, fails := g.branch(n, e.Pos(), "made "+text+" true", "true"), g.branch(n, e.Pos(), "made "+text+" false", "false")
	holds.claim, fails.claim = g.claimCondition(e, true), g.claimCondition(e, false)
	d.atoms[e], d.order, n.condition = n, append(d.order, n), true
	// A comparison is untyped, so the whole keeps the type of the condition.
	g.close(e.End(), func() string {
		truth := g.prefix + probe.True
		chain := func(e *edge) string { return "(" + strings.Join(append(slices.Clip(e.calls), truth), " && ") + ")" }
		return ") && " + chain(holds) + " == " + truth + " || " + chain(fails) + " != " + truth + ")"
	})
	return []*edge{holds}, []*edge{fails}
}

// predicate adds a node that branches by some expressions, after any decisions inside them.
func (g *graph) predicate(at token.Pos, what string, operands ...ast.Expr) *node {
	gathered := &node{graph: g}
	for _, e := range operands {
		g.evaluate(gathered, e)
	}
	n := g.node(at, what)
	n.uses, n.calls, n.predicate = gathered.uses, gathered.calls, true
	for _, u := range n.uses {
		u.node = n
	}
	for _, literal := range g.functions {
		if literal.created == gathered {
			literal.created = n
		}
	}
	return n
}
