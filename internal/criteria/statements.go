package criteria

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

func (g *graph) list(statements []ast.Stmt) {
	for _, s := range statements {
		g.statement(s, place{at: s.Pos()})
	}
}

func (g *graph) statement(s ast.Stmt, p place) {
	switch s := s.(type) {
	case *ast.BlockStmt:
		g.list(s.List)
	case *ast.LabeledStmt:
		g.label(s.Label.Name).node = g.node(s.Pos(), "")
		switch s.Stmt.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt: // a break needs the label just where it is
			g.statement(s.Stmt, place{s.Pos(), s.Label.Name})
		default:
			g.statement(s.Stmt, place{at: s.Stmt.Pos()})
		}
	case *ast.IfStmt:
		g.header(p, s.Init)
		yes, no := g.decide(s.Cond)
		g.choice(s.Pos(), quote(s.Cond)+" was never true", yes...)
		g.choice(s.Pos(), quote(s.Cond)+" was never false", no...)
		g.pending = yes
		g.list(s.Body.List)
		if yes, g.pending = g.take(), no; s.Else != nil {
			// Every else if has been given braces of its own, unless its function has a goto.
			if _, chained := s.Else.(*ast.IfStmt); chained && !g.hasProbe(source.Else, s.Else.Pos()) {
				g.open(s.Else.Pos(), func() string { return "{" })
				defer g.close(s.End(), func() string { return "}" })
			}
			g.statement(s.Else, place{at: s.Else.Pos()})
		}
		g.pending = append(g.pending, yes...)
	case *ast.ForStmt:
		g.forStatement(s, p)
	case *ast.RangeStmt:
		g.rangeStatement(s, p)
	case *ast.SwitchStmt:
		g.switchStatement(s, p)
	case *ast.TypeSwitchStmt:
		g.typeSwitch(s, p)
	case *ast.SelectStmt:
		g.selectStatement(s, p)
	case *ast.BranchStmt:
		g.jump(s, g.step(p, s.Pos(), ""))
	case *ast.ReturnStmt:
		g.leave(g.simple(g.step(p, s.Pos(), "this return"), s, false), 0)
		g.lead(g.exit)
	case *ast.EmptyStmt:
	default:
		if n := g.simple(g.step(p, s.Pos(), describe(s)), s, true); g.panics(s) {
			g.leave(n, 0)
			g.lead(g.exit)
		}
	}
}

func (g *graph) hasProbe(form source.ProbeForm, at token.Pos) bool {
	return g.probed[source.Probe{Form: form, At: source.Span{Start: g.lines.Offset(at)}}]
}

func describe(s ast.Stmt) string {
	switch s.(type) {
	case *ast.AssignStmt, *ast.IncDecStmt, *ast.DeclStmt:
		return "this assignment"
	case *ast.ExprStmt, *ast.GoStmt, *ast.DeferStmt:
		return "this call"
	}
	return "this statement"
}

func (g *graph) panics(s ast.Stmt) bool {
	if s, ok := s.(*ast.ExprStmt); ok {
		call, ok := ast.Unparen(s.X).(*ast.CallExpr)
		return ok && gotypes.Builtin(g.info, call) == "panic"
	}
	return false
}

// header adds the simple statement that a compound one may start with.
func (g *graph) header(p place, s ast.Stmt) {
	if s != nil {
		g.simple(g.step(p, s.Pos(), describe(s)), s, false)
	}
}

// leave notes that a node jumps out of the statements from some depth on.
func (g *graph) leave(n *node, depth int) {
	for _, e := range g.exits[depth:] {
		if e.loop != nil {
			e.loop.leaving = append(e.loop.leaving, n)
		}
	}
}

func (g *graph) jump(s *ast.BranchStmt, n *node) {
	if s.Tok == token.GOTO {
		target, l := g.info.Uses[s.Label], g.label(s.Label.Name)
		for _, e := range g.exits {
			if e.loop != nil && target != nil && (target.Pos() < e.loop.Pos() || target.Pos() > e.loop.End()) {
				e.loop.leaving = append(e.loop.leaving, n)
			}
		}
		l.jumps = append(l.jumps, g.take()...)
		g.open(s.Pos(), func() (text string) {
			for _, s := range l.skipped {
				text += s.statements()
			}
			return text
		})
		return
	}
	for depth, e := range slices.Backward(g.exits) {
		switch {
		case s.Label != nil && s.Label.Name != e.label, s.Tok == token.CONTINUE && e.loop == nil:
			continue
		case s.Tok == token.CONTINUE:
			g.leave(n, depth+1)
			e.loop.continuing = append(e.loop.continuing, g.take()...)
			g.open(s.Pos(), e.loop.post.statements)
		case s.Tok == token.FALLTHROUGH:
			if e.fallen = g.take(); e.fell == "" {
				e.fell = g.register(false)
			}
			g.put(n.before, probe.Set, e.fell.address(), 1)
		default:
			g.leave(n, depth)
			if e.breaks = append(e.breaks, g.take()...); e.loop != nil && e.loop.isRange {
				g.open(s.Pos(), func() string { return g.call(probe.Set, e.loop.count.address(), broken) + ";" })
			}
		}
		return
	}
}

// broken is the count of a range loop that a break has left.
const broken uint64 = math.MaxUint64

func (g *graph) push(p place, l *loop) *exit {
	g.exits = append(g.exits, &exit{label: p.label, loop: l})
	return g.exits[len(g.exits)-1]
}

func (g *graph) pop() {
	last := len(g.exits) - 1
	g.exits, g.pending = g.exits[:last], append(g.pending, g.exits[last].breaks...)
}

func (g *graph) newLoop(s ast.Stmt, p place) *loop {
	l := &loop{Stmt: s, count: g.register(false), start: g.step(p, s.Pos(), ""), post: new(spot)}
	g.loops = append(g.loops, l)
	g.put(l.start.before, probe.Set, l.count.address(), 0)
	return l
}

// body adds a loop's body, and leaves pending what goes round again.
func (g *graph) body(l *loop, p place, body *ast.BlockStmt, targets ...ast.Expr) {
	l.body, l.turn = body, g.node(body.Pos(), "")
	g.close(body.Lbrace+1, func() string { return g.declare(l.bank(), l.registers) + l.turn.before.statements() })
	g.put(l.turn.before, probe.Add, l.count.address(), 1)
	g.assign(l.turn, l.turn, targets...)
	g.push(p, l)
	g.list(body.List)
	g.open(body.Rbrace, after(l.post.statements))
	g.pending = append(g.pending, l.continuing...)
}

func (g *graph) forStatement(s *ast.ForStmt, p place) {
	g.header(p, s.Init)
	l := g.newLoop(s, p)
	if l.again = g.node(s.Pos(), ""); s.Cond != nil {
		g.pending, l.ends = g.decide(s.Cond)
		g.choice(s.Pos(), quote(s.Cond)+" was never true", g.pending...)
		g.choice(s.Pos(), quote(s.Cond)+" was never false", l.ends...)
	}
	if g.body(l, p, s.Body); s.Post != nil {
		n := g.node(s.Post.Pos(), describe(s.Post))
		n.before, n.after = l.post, l.post
		g.simple(n, s.Post, false)
	}
	g.lead(l.again)
	g.pending, l.last = slices.Clone(l.ends), len(g.nodes)-1
	g.pop()
}

// rangeStatement has one node for the first turn, which uses the operand, and one for the others.
func (g *graph) rangeStatement(s *ast.RangeStmt, p place) {
	l, over := g.newLoop(s, p), quote(s.X)
	first := g.predicate(s.Pos(), "this loop", s.X)
	some, none := g.branch(first, s.Pos(), "gave this loop a turn", "entered"), g.branch(first, s.Pos(), "left this loop without a turn", "skipped")
	l.again, l.isRange, first.calls = g.node(s.Pos(), ""), true, true
	more, done := g.branch(l.again, s.Pos(), "", "again"), g.branch(l.again, s.Pos(), "", "ended")
	g.claimRange(s.X, some, none, more, done)
	either := func(first, later *edge, test string) func() string {
		return func() string {
			return "if " + string(l.count) + " == 0 {" + first.statements() + "} else " + test + "{" + later.statements() + "};"
		}
	}
	g.close(s.Body.Lbrace+1, either(some, more, ""))
	g.pending, l.ends, l.again.calls = []*edge{some, more}, []*edge{none, done}, true
	g.choice(s.Pos(), "the loop over "+over+" never had a turn", some)
	g.choice(s.Pos(), "the loop over "+over+" never ran to its end", l.ends...)
	g.body(l, p, s.Body, s.Key, s.Value)
	g.lead(l.again)
	g.close(s.End(), after(either(none, done, "if "+string(l.count)+"+1 != 0 ")))
	g.pending, l.last = slices.Clone(l.ends), len(g.nodes)-1
	g.pop()
}

// clauses adds the bodies of a switch or a select. Enter leaves pending the edges into each.
func (g *graph) clauses(p place, body *ast.BlockStmt, enter func(clause ast.Stmt, e *exit)) {
	e, open := g.push(p, nil), []*edge(nil)
	for _, clause := range body.List {
		fallen := e.fallen
		e.fallen = nil
		enter(clause, e)
		g.pending = append(g.pending, fallen...)
		if c, ok := clause.(*ast.CaseClause); ok {
			g.list(c.Body)
		} else {
			g.list(clause.(*ast.CommClause).Body)
		}
		open = append(open, g.take()...)
	}
	g.pending = open
	g.pop()
}

const noneMatched = "this switch never went without a matching case"

func caseAdvice(c *ast.CaseClause) string {
	if c.List == nil {
		return "the default was never taken"
	}
	return "case " + quote(c.List...) + " was never taken"
}

func hasDefault(body *ast.BlockStmt) bool {
	return slices.ContainsFunc(body.List, func(s ast.Stmt) bool { return s.(*ast.CaseClause).List == nil })
}

func (g *graph) switchStatement(s *ast.SwitchStmt, p place) {
	if g.header(p, s.Init); s.Tag != nil {
		operands := []ast.Expr{s.Tag}
		for _, clause := range s.Body.List {
			operands = append(operands, clause.(*ast.CaseClause).List...)
		}
		g.cases(s, p, s.Body, g.predicate(s.Pos(), "this switch", operands...), func(c *ast.CaseClause, e *edge) {
			e.claim = g.claimCase(s.Tag, c.List, operands[1:])
		})
		return
	}
	into := map[ast.Stmt][]*edge{}
	for _, clause := range s.Body.List {
		for _, e := range clause.(*ast.CaseClause).List {
			yes, no := g.decide(e)
			into[clause], g.pending = append(into[clause], yes...), no
		}
	}
	none, choosing := g.take(), len(into) > 0
	g.clauses(p, s.Body, func(clause ast.Stmt, _ *exit) {
		if g.pending = into[clause]; g.pending == nil {
			g.pending, none = none, nil
		}
		if choosing {
			g.choice(clause.Pos(), caseAdvice(clause.(*ast.CaseClause)), g.pending...)
		}
	})
	if g.pending = append(g.pending, none...); choosing && !hasDefault(s.Body) {
		g.choice(s.Pos(), noneMatched, none...)
	}
}

// cases gives a switch's node an edge into each clause, and one past them all.
func (g *graph) cases(s ast.Stmt, p place, body *ast.BlockStmt, n *node, each func(*ast.CaseClause, *edge)) {
	var past []*edge
	if !hasDefault(body) {
		e, keyword := g.branch(n, s.Pos(), "matched no case of this switch", "no case"), "default:"
		if g.hasProbe(source.Default, body.Lbrace+1) {
			keyword = ""
		}
		g.open(body.Lbrace+1, func() string { return keyword + e.statements() })
		g.choice(s.Pos(), noneMatched, e)
		each(new(ast.CaseClause), e)
		past = []*edge{e}
	}
	g.clauses(p, body, func(clause ast.Stmt, from *exit) {
		c := clause.(*ast.CaseClause)
		e := g.branch(n, c.Pos(), "led to this clause", "taken")
		g.close(c.Colon+1, func() string {
			if from.fell == "" {
				return e.statements()
			}
			return "if " + string(from.fell) + " == 0 {" + e.statements() + "};" + string(from.fell) + " = 0;"
		})
		g.choice(c.Pos(), caseAdvice(c), e)
		g.pending = []*edge{e}
		each(c, e)
	})
	g.pending = append(g.pending, past...)
}

func (g *graph) typeSwitch(s *ast.TypeSwitchStmt, p place) {
	g.header(p, s.Init)
	var assertion ast.Expr
	if named, ok := s.Assign.(*ast.AssignStmt); ok {
		assertion = named.Rhs[0]
	} else {
		assertion = s.Assign.(*ast.ExprStmt).X
	}
	g.cases(s, p, s.Body, g.predicate(s.Pos(), "this switch", ast.Unparen(assertion).(*ast.TypeAssertExpr).X), func(c *ast.CaseClause, _ *edge) {
		if v, ok := g.info.Implicits[c].(*types.Var); ok {
			n := g.node(c.Pos(), "")
			g.close(c.Colon+1, n.before.statements)
			g.defineObject(n, v, c.Pos())
		}
	})
}

func (g *graph) selectStatement(s *ast.SelectStmt, p place) {
	n := g.step(p, s.Pos(), "this select")
	for _, clause := range s.Body.List {
		if assignment, ok := clause.(*ast.CommClause).Comm.(*ast.AssignStmt); ok {
			g.evaluate(n, assignment.Rhs[0])
		} else if comm := clause.(*ast.CommClause).Comm; comm != nil {
			g.evaluate(n, comm)
		}
	}
	n = g.node(s.Pos(), "")
	n.calls, g.pending = true, nil
	g.clauses(p, s.Body, func(clause ast.Stmt, _ *exit) {
		c, advice := clause.(*ast.CommClause), "this case of the select was never taken"
		if c.Comm == nil {
			advice = "the default was never taken"
		}
		e := g.branch(n, c.Pos(), "", "taken")
		g.close(c.Colon+1, e.statements)
		g.choice(c.Pos(), advice, e)
		g.pending = []*edge{e}
		if assignment, ok := c.Comm.(*ast.AssignStmt); ok {
			received := g.node(c.Pos(), "this assignment")
			g.close(c.Colon+1, received.before.statements)
			g.assign(received, received, assignment.Lhs...)
		}
	})
}

// A decision is a condition, or several joined by && and ||.
type decision struct {
	ast.Expr
	atoms   map[ast.Expr]*node // each has an edge for true, then one for false
	order   []*node
	yes, no []*edge
}
