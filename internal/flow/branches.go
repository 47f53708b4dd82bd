package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
)

// An exit is a statement that a break or a continue can leave.
type exit struct {
	label             string
	loop, iterates    bool // the second if it ranges over a function
	breaks, continues []*Node
	throughs          []*Node
}

// A labelUse says which jumps name a label.
type labelUse struct{ byGoto, byExit bool }

// exitPrefix makes the name of the label that breaks and continues use in traced code.
const exitPrefix = "_winnow_"

// labelled splits a label in two. A goto must land before all that reports on the statement, and a break needs its label just before the keyword.
func (l *lowering) labelled(s *ast.LabeledStmt) {
	l.labels[s.Label.Name] = l.start(Implicit, s.Pos(), s.Pos())
	use, label := l.labelUses[l.info.Defs[s.Label]], ""
	if !use.byGoto {
		l.replace(s.Pos(), s.Colon+1, "")
	}
	if use.byExit {
		label = s.Label.Name
	}
	l.statement(s.Stmt, label)
}

// exitLabel returns the text to put before the keyword of a statement that has a label.
func exitLabel(label string) string {
	if label == "" {
		return ""
	}
	return exitPrefix + label + ": "
}

func (l *lowering) push(label string, loop bool) *exit {
	e := &exit{label: label, loop: loop}
	l.exits = append(l.exits, e)
	return e
}

func (l *lowering) pop(more ...*Node) {
	e := l.exits[len(l.exits)-1]
	l.exits, l.open = l.exits[:len(l.exits)-1], slices.Concat(l.open, e.breaks, more)
}

// jump lowers a jump as a branch that could also have gone on, so that what it skips depends on it (Ball and Horwitz).
func (l *lowering) jump(s *ast.BranchStmt) {
	l.start(Jump, s.Pos(), s.End())
	l.announce(s.Pos())
	n := l.node(Branch, nil)
	l.open, l.fallen = nil, l.open
	if s.Tok == token.GOTO {
		l.gotos[s.Label.Name] = append(l.gotos[s.Label.Name], n)
		stopIterators(n, l.exits)
		return
	} else if s.Label != nil {
		l.insert(s.Label.Pos(), exitPrefix)
	}
	for depth, e := range slices.Backward(l.exits) {
		switch {
		case s.Label != nil && s.Label.Name != e.label, s.Tok == token.CONTINUE && !e.loop:
			continue
		case s.Tok == token.BREAK:
			e.breaks = append(e.breaks, n)
			stopIterators(n, l.exits[depth:])
		case s.Tok == token.CONTINUE:
			e.continues = append(e.continues, n)
			stopIterators(n, l.exits[depth+1:])
		default:
			e.throughs = append(e.throughs, n)
		}
		return
	}
}

// stopIterators has a jump tell the functions that some loops range over that it leaves them.
func stopIterators(jump *Node, left []*exit) {
	if slices.ContainsFunc(left, func(e *exit) bool { return e.iterates }) {
		jump.Writes = []Class{World}
	}
}

// hoist makes the first statement of a header an ordinary one, by moving the keyword after it.
// The function that it returns closes the block that they are then in.
func (l *lowering) hoist(s ast.Stmt, init ast.Stmt, keyword string, next token.Pos, label string) (_ opening, closeBlock func()) {
	if init == nil {
		return opening{s.Pos(), exitLabel(label)}, func() {}
	}
	l.replace(s.Pos(), s.Pos()+token.Pos(len(keyword)), "{")
	l.simple(init, init.Pos(), init.End())
	return opening{next, exitLabel(label) + keyword + " "}, func() { l.insert(s.End(), "}") }
}

// An opening is where a header begins in traced code, with its label and any keyword that was moved there.
type opening struct {
	at   token.Pos
	text string
}

// header begins the statement for a header.
func (l *lowering) header(s ast.Stmt, o opening, end token.Pos, evaluated ...ast.Node) {
	l.start(Condition, s.Pos(), end, evaluated...)
	l.announce(o.at)
	l.insert(o.at, o.text)
}

// condition lowers a boolean that decides a branch, after some reports that had no other place.
func (l *lowering) condition(e ast.Expr, reports func() []string) *Node {
	begin := l.start(Condition, e.Pos(), e.End(), e)
	lead := l.insert(e.Pos(), "")
	prefix := []string{l.report(begin, Reached, "")}
	if reports != nil {
		for _, report := range reports() {
			prefix = append(prefix, "_winnowDone("+report+")")
		}
	}
	n := l.observed(Branch, e, nil, nil)
	if len(l.stmt.Nodes) > 2 || n.Event == Silent || n.risky {
		lead.Text = " " + strings.Join(prefix, " == _winnowTrue && ") + " == _winnowTrue && ("
		l.insert(e.End(), ")")
	}
	return n
}

func (l *lowering) ifStatement(s *ast.IfStmt) {
	o, closeBlock := l.hoist(s, s.Init, "if", s.Cond.Pos(), "")
	l.insert(o.at, o.text)
	branch := l.condition(s.Cond, nil)
	l.list(s.Body.List)
	open, fallen := l.open, l.fallen
	if l.open, l.fallen = []*Node{branch}, nil; s.Else != nil {
		l.statement(s.Else, "")
	}
	l.open, l.fallen = append(l.open, open...), append(l.fallen, fallen...)
	closeBlock()
}

func (l *lowering) forStatement(s *ast.ForStmt, label string) {
	// The loop's own variables are new on each turn. Those in memory are followed from one address to the next.
	var moving []*types.Var
	if assignment, ok := s.Init.(*ast.AssignStmt); ok {
		for _, e := range assignment.Lhs {
			if v := variableOf(l.info, e); v != nil && l.isInMemory(e) {
				moving = append(moving, v)
			}
		}
	}
	firsts := map[*types.Var]Slot{}
	if s.Init != nil {
		l.simple(s.Init, s.Pos(), token.NoPos)
		for _, n := range l.stmt.Nodes {
			for _, v := range moving {
				if n.Op == Store && n.At == l.addresses[v] {
					firsts[v] = l.temp()
					n.Op, n.Def, n.At, n.Access = Compute, firsts[v], 0, nil
				}
			}
		}
	}
	l.insert(s.Pos(), exitLabel(label))
	follow := func() (reports []string) {
		for _, v := range moving {
			last := l.node(Load, nil)
			last.At, last.Access, last.Def = l.addresses[v], l.classesOf(v), l.temp()
			reports = append(reports, l.bind(v, &value{uses: []Slot{last.Def, firsts[v]}, implied: l.leaves(v.Type())}))
		}
		return reports
	}

	var branch *Node
	if s.Cond != nil {
		branch = l.condition(s.Cond, follow)
	} else {
		l.start(Condition, s.Pos(), s.Pos()+token.Pos(len("for")))
		l.announce(s.Body.Lbrace + 1)
		l.reportAfter(s.Body.Lbrace+1, follow())
		branch = l.node(Branch, nil)
	}
	top, loop := l.stmt.Nodes[0], l.push(label, true)
	l.list(s.Body.List)
	if l.open = append(l.open, loop.continues...); s.Post != nil {
		l.insert(s.Post.Pos(), "func() {")
		if len(moving) > 0 {
			l.start(Implicit, s.Post.Pos(), s.Post.Pos())
			l.announce(s.Post.Pos())
			l.reportAfter(s.Post.Pos(), follow())
		}
		l.simple(s.Post, s.Post.Pos(), s.Post.End())
		l.insert(s.Post.End(), "}()")
	}
	if l.lead(top); s.Cond == nil {
		l.pop()
		l.fallen = append(l.fallen, branch)
	} else {
		l.pop(branch)
	}
}

func (l *lowering) rangeStatement(s *ast.RangeStmt, label string) {
	l.header(s, opening{s.Pos(), exitLabel(label)}, s.X.End(), s.X)
	t := l.info.TypeOf(s.X)
	var turn func() (shape, item *value)
	var over Slot
	var table *place
	switch u := gotypes.Core(gotypes.Pointee(t)).(type) {
	case *types.Slice:
		v, at, elements := l.span(s.X)
		over = l.compute(v).Def
		turn = func() (shape, item *value) {
			next := l.node(Next, nil)
			next.At, next.Access, next.Aggregate, next.Def = at, elements, isAggregate(u.Elem()), l.temp()
			return new(value), held(next.Def, u.Elem())
		}
	case *types.Map, *types.Chan:
		table = l.refer(s.X)
		over = l.compute(table.path).Def
		turn = func() (shape, item *value) {
			table.path = new(value)
			return table.load(l), new(value)
		}
	case *types.Signature:
		// The iterator is called with a function that has no source. What it yields goes by way of the world.
		c := &Call{Args: []Slot{l.compute(l.operand(s.X, nil)).Def, l.compute(&value{reads: []Class{World}}).Def}, Dynamic: true, signature: u}
		l.noteForeign(u)
		l.invoke(c)
		over = c.Args[0]
		turn = func() (shape, item *value) { return &value{reads: []Class{World}}, new(value) }
	default:
		v := new(value)
		if array, ok := u.(*types.Array); !ok || s.Value != nil || l.lastCall.IsValid() {
			if l.reachInto(l.use(v, s.X), t); ok && gotypes.Is[*types.Pointer](t) {
				v.reads = append(v.reads, l.leaves(array)...)
			}
		}
		over = l.compute(v).Def
		turn = func() (shape, item *value) { return new(value), new(value) }
	}
	var shape *value
	if gotypes.Is[*types.Slice](t) {
		shape = new(value)
	} else {
		shape, _ = turn()
	}
	shape.uses = append(shape.uses, over)
	first := l.node(Branch, shape)

	top := l.start(Condition, s.Pos(), s.X.End())
	l.announce(s.Body.Lbrace + 1)
	shape, item := turn()
	shape.uses = append(shape.uses, over)
	branch := l.node(Branch, shape)
	item.uses, branch.Unsteady = append(item.uses, branch.Def), gotypes.Is[*types.Map](t) || gotypes.Is[*types.Chan](t)
	if gotypes.Is[*types.Chan](t) {
		table.drain(l, from(branch.Def))
	}
	l.received(s.Body.Lbrace+1, []ast.Expr{s.Key, s.Value}, from(branch.Def), item)

	loop := l.push(label, true)
	loop.iterates = gotypes.Is[*types.Signature](t)
	if l.list(s.Body.List); loop.iterates {
		branch.Writes = []Class{World} // the iterator is told whether to go on
	}
	l.open = append(l.open, loop.continues...)
	l.lead(top)
	l.pop(first, branch)
}

// received assigns values to the targets in a header, and reports on them at the start of its body.
func (l *lowering) received(body token.Pos, targets []ast.Expr, values ...*value) {
	var reports []string
	for i, e := range targets {
		if e == nil {
			continue
		}
		var d destination
		if variableOf(l.info, e) != nil || l.isInMemory(e) && l.isRepeatable(e) {
			d = l.destination(e, true)
		} else {
			l.silently(func() { d = l.destination(e, false) })
			if d.place != nil {
				d.place.at = 0
			}
		}
		reports = append(reports, l.put(d, values[i], l.info.TypeOf(e))...)
	}
	l.reportAfter(body, reports)
}

// clauses lowers the bodies of a switch or a select. Each is entered from the branch that enter returns for it.
func (l *lowering) clauses(body *ast.BlockStmt, label string, enter func(i int, clause ast.Stmt), none ...*Node) {
	e := l.push(label, false)
	var open, fallen []*Node
	for i, clause := range body.List {
		l.open, l.fallen, e.throughs = e.throughs, nil, nil
		enter(i, clause)
		if c, ok := clause.(*ast.CaseClause); ok {
			if l.list(c.Body); c.List == nil {
				none = nil
			}
		} else {
			l.list(clause.(*ast.CommClause).Body)
		}
		open, fallen = append(open, l.open...), append(fallen, l.fallen...)
	}
	l.open, l.fallen = open, fallen
	l.pop(none...)
}

func (l *lowering) switchStatement(s *ast.SwitchStmt, label string) {
	next := s.Body.Lbrace
	if s.Tag != nil {
		next = s.Tag.Pos()
	}
	o, closeBlock := l.hoist(s, s.Init, "switch", next, label)
	defer closeBlock()
	if s.Tag == nil {
		l.header(s, o, s.Pos()+token.Pos(len("switch")))
		last := []*Node{l.node(Branch, nil)}
		branches := make([][]*Node, len(s.Body.List))
		for i, clause := range s.Body.List {
			for _, e := range clause.(*ast.CaseClause).List {
				last = []*Node{l.condition(e, nil)}
				branches[i] = append(branches[i], last...)
			}
		}
		l.clauses(s.Body, label, func(i int, _ ast.Stmt) {
			if l.open = append(l.open, branches[i]...); branches[i] == nil {
				l.open = append(l.open, last...)
			}
		}, last...)
		return
	}
	evaluated := []ast.Node{s.Tag}
	for _, clause := range s.Body.List {
		for _, e := range clause.(*ast.CaseClause).List {
			evaluated = append(evaluated, e)
		}
	}
	l.header(s, o, s.Tag.End(), evaluated...)
	v := from(l.observed(Compute, s.Tag, nil, nil).Def)
	for _, e := range evaluated[1:] {
		l.use(v, e.(ast.Expr))
	}
	branch := l.node(Branch, v)
	l.clauses(s.Body, label, func(int, ast.Stmt) { l.open = append(l.open, branch) }, branch)
}

func (l *lowering) typeSwitch(s *ast.TypeSwitchStmt, label string) {
	o, closeBlock := l.hoist(s, s.Init, "switch", s.Assign.Pos(), label)
	defer closeBlock()
	l.header(s, o, s.Assign.End(), s.Assign)
	v := new(value)
	ast.Inspect(s.Assign, func(n ast.Node) bool {
		assertion, ok := n.(*ast.TypeAssertExpr)
		if ok {
			l.use(v, assertion.X)
		}
		return !ok
	})
	for _, clause := range s.Body.List {
		v.lines = append(v.lines, l.lineOf(clause.Pos()))
	}
	branch := l.node(Branch, v)
	l.clauses(s.Body, label, func(_ int, clause ast.Stmt) {
		c := clause.(*ast.CaseClause)
		l.open = append(l.open, branch)
		if variable, ok := l.info.Implicits[c].(*types.Var); ok {
			l.start(Condition, c.Pos(), c.Colon)
			l.announce(c.Colon + 1)
			if l.inMemory[variable] {
				l.reportAfter(c.Colon+1, []string{l.bind(variable, from(branch.Def))})
			} else {
				l.node(Compute, from(branch.Def)).Def = l.slotOf(variable)
			}
		}
	}, branch)
}

// selectStatement takes every send to happen, since its receiver may be seen before its clause is.
func (l *lowering) selectStatement(s *ast.SelectStmt, label string) {
	var evaluated []ast.Node
	for _, clause := range s.Body.List {
		if comm := clause.(*ast.CommClause).Comm; comm != nil {
			evaluated = append(evaluated, comm)
		}
	}
	l.header(s, opening{s.Pos(), exitLabel(label)}, s.Body.Lbrace, evaluated...)
	v, received, channels := new(value), map[ast.Stmt]*value{}, map[ast.Stmt]*place{}
	for _, comm := range evaluated {
		var receive ast.Expr
		switch comm := comm.(type) {
		case *ast.SendStmt:
			to := l.send(comm)
			v.uses, to.path = append(v.uses, l.stmt.Nodes[len(l.stmt.Nodes)-1].Uses...), new(value)
			v.add(to.load(l)) // whether there is room
			continue
		case *ast.ExprStmt:
			receive = comm.X
		case *ast.AssignStmt:
			receive = comm.Rhs[0]
		}
		p := l.channel(ast.Unparen(receive).(*ast.UnaryExpr).X)
		channels[comm.(ast.Stmt)], received[comm.(ast.Stmt)] = p, p.load(l)
	}
	l.calls++
	for _, comm := range evaluated {
		if got := received[comm.(ast.Stmt)]; got != nil {
			got.lines = append(got.lines, l.lineOf(comm.Pos()))
			received[comm.(ast.Stmt)] = from(l.compute(got).Def)
			v.add(received[comm.(ast.Stmt)])
		}
	}
	branch := l.node(Branch, v)
	branch.Unsteady = true
	l.clauses(s.Body, label, func(_ int, clause ast.Stmt) {
		c := clause.(*ast.CommClause)
		l.open = append(l.open, branch)
		l.start(Condition, c.Pos(), c.Colon)
		l.announce(c.Colon + 1)
		if p := channels[c.Comm]; p != nil {
			p.drain(l, from(branch.Def))
		}
		if assignment, ok := c.Comm.(*ast.AssignStmt); ok {
			l.received(c.Colon+1, assignment.Lhs, from(received[c.Comm].uses...), from(received[c.Comm].uses...))
		}
	})
	l.fallen = append(l.fallen, branch)
}
