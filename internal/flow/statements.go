package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
)

func (l *lowering) list(statements []ast.Stmt) {
	for _, s := range statements {
		l.statement(s, "")
	}
}

// statement lowers a statement that stands in a list, with the label by which a break or a continue names it, if any.
func (l *lowering) statement(s ast.Stmt, label string) {
	switch s := s.(type) {
	case *ast.BlockStmt:
		l.list(s.List)
	case *ast.LabeledStmt:
		l.labelled(s)
	case *ast.IfStmt:
		l.ifStatement(s)
	case *ast.ForStmt:
		l.forStatement(s, label)
	case *ast.RangeStmt:
		l.rangeStatement(s, label)
	case *ast.SwitchStmt:
		l.switchStatement(s, label)
	case *ast.TypeSwitchStmt:
		l.typeSwitch(s, label)
	case *ast.SelectStmt:
		l.selectStatement(s, label)
	case *ast.BranchStmt:
		l.jump(s)
	case *ast.ReturnStmt:
		l.returnStatement(s)
	case *ast.DeferStmt:
		l.deferStatement(s)
	case *ast.DeclStmt:
		l.declaration(s)
	case *ast.EmptyStmt:
	default:
		l.simple(s, s.Pos(), s.End())
	}
}

// simple lowers a statement that holds no others. What reports on it goes before one position and, if
// there is room for it, after another.
func (l *lowering) simple(s ast.Stmt, before, after token.Pos) {
	l.start(Simple, s.Pos(), s.End(), s)
	l.announce(before)
	var reports []string
	switch s := s.(type) {
	case *ast.ExprStmt:
		call, isCall := ast.Unparen(s.X).(*ast.CallExpr)
		switch {
		case isCall && gotypes.Builtin(l.info, call) == "panic":
			l.stmt.Kind = Jump
			l.observed(Branch, call.Args[0], nil, &value{risky: true})
			l.returns, l.open, l.fallen = append(l.returns, l.open...), nil, l.open
		case isCall:
			l.call(call)
		default:
			l.compute(l.operand(s.X, nil))
		}
	case *ast.GoStmt:
		l.goStatement(s)
	case *ast.SendStmt:
		l.send(s)
	case *ast.IncDecStmt:
		reports = l.update(s.X, nil, after.IsValid())
	case *ast.AssignStmt:
		if s.Tok == token.ASSIGN || s.Tok == token.DEFINE {
			reports = l.assign(s.Lhs, s.Rhs, after.IsValid())
		} else {
			reports = l.update(s.Lhs[0], s.Rhs[0], after.IsValid())
		}
	}
	if after.IsValid() {
		l.reportAfter(after, reports)
		l.finish()
	}
}

func (l *lowering) reportAfter(pos token.Pos, reports []string) {
	if len(reports) > 0 {
		l.insert(pos, "; "+strings.Join(reports, "; ")+";")
	}
}

// send returns the channel.
func (l *lowering) send(s *ast.SendStmt) *place {
	p, to := l.channel(s.Chan), types.Type(nil)
	if c, ok := gotypes.Core(l.info.TypeOf(s.Chan)).(*types.Chan); ok {
		to = c.Elem()
	}
	// The receiver may go on before this statement is seen to end, so the store must come with an event.
	end := func(n *Node) *Node { return n }
	if l.canWrap(s.Value) {
		end = l.wrap(s.Value, Described)
	}
	end(p.store(l, l.convert(l.operand(s.Value, to), l.info.TypeOf(s.Value), nil)))
	return p
}

// A destination is the left side of an assignment, with its operands lowered.
type destination struct {
	syntax   ast.Expr
	variable *types.Var
	place    *place
	late     bool // its address is reported once the statement is over
}

func (l *lowering) destination(e ast.Expr, late bool) destination {
	d := destination{syntax: e, variable: variableOf(l.info, ast.Unparen(e))}
	index, isIndex := ast.Unparen(e).(*ast.IndexExpr)
	switch name, _ := ast.Unparen(e).(*ast.Ident); {
	case name != nil && name.Name == "_":
		d.variable = nil
	case d.variable != nil || name != nil:
	case isIndex && gotypes.Is[*types.Map](l.info.TypeOf(index.X)):
		d.place = l.entry(index)
		d.place.path.risky = true
	case !l.isInMemory(e):
		var r reach
		for _, name := range namesIn(e) {
			l.follow(&r, l.info.TypeOf(name))
		}
		d.place = &place{path: l.evaluate(e), own: append(r.mutable, World)}
	case late && l.isRepeatable(e):
		d.late = true
	case l.lastCall > e.End() && l.leadsThroughMemory(e):
		// A later call may change the way there, and the compiler takes the new one. Asking for the address would fix the old.
		l.silently(func() { d.place = l.locate(e) })
	default:
		d.place = l.point(e)
	}
	return d
}

// leadsThroughMemory reports whether a place is found by way of a pointer or a slice that is itself in memory.
func (l *lowering) leadsThroughMemory(e ast.Expr) (found bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		inner, ok := n.(ast.Expr)
		found = found || ok && inner != e && l.isInMemory(inner) && !isAggregate(l.info.TypeOf(inner))
		return !found
	})
	return found
}

// isRepeatable reports whether an expression can be written again on the same line, and evaluated again to no effect.
func (l *lowering) isRepeatable(e ast.Expr) bool {
	ok := !strings.ContainsAny(l.text(e), "\n/")
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			ok = ok && !l.isCall(n) && gotypes.Builtin(l.info, n) != "append"
		case *ast.UnaryExpr:
			ok = ok && n.Op != token.ARROW
		case *ast.FuncLit, *ast.CompositeLit:
			ok = false
		}
		return ok
	})
	return ok
}

// silently lowers code that cannot be edited. Its loads go by class.
func (l *lowering) silently(lower func()) {
	first, edits := len(l.stmt.Nodes), len(l.Edits[l.file.File])
	lower()
	if l.Trace {
		l.Edits[l.file.File] = l.Edits[l.file.File][:edits]
	}
	for _, n := range l.stmt.Nodes[first:] {
		if n.Event = Silent; n.Op == Load {
			n.Op, n.Reads, n.Access = Compute, slices.Concat(n.Access, nonzero(n.Initial)), nil
		} else if n.Op == Guard {
			n.Op, n.Def = Compute, 0
		}
	}
}

// put assigns a value of a type to a destination, and returns what must be reported once the statement is over.
func (l *lowering) put(d destination, v *value, t types.Type) (reports []string) {
	v = l.convert(v, t, l.info.TypeOf(d.syntax))
	var n *Node
	switch {
	case d.late:
		d.place = l.repeat(d.syntax, &reports)
		fallthrough
	case d.place != nil:
		if d.place.weak || gotypes.Is[*types.Map](l.mapOf(d.syntax)) {
			v = l.convert(v, t, nil)
		}
		if n = d.place.store(l, v); slices.Contains(d.place.own, World) {
			l.handed = append(l.handed, operand{Type: t})
		}
	case d.variable == nil:
		l.compute(v)
		return nil
	case l.inMemory[d.variable] || isGlobal(d.variable):
		reports = append(reports, l.bind(d.variable, v))
		n = l.stmt.Nodes[len(l.stmt.Nodes)-1]
	default:
		n = l.node(Compute, v)
		n.Def = l.slotOf(d.variable)
	}
	for _, name := range namesIn(d.syntax) {
		l.markDefinition(name.Name, name.Pos(), n)
	}
	if d.variable != nil {
		if event := l.valueEvent(d.variable.Type()); event != Silent {
			reports, n.Unsigned = append(reports, l.report(n, event, d.variable.Name())), gotypes.IsBasic(gotypes.Core(d.variable.Type()), types.IsUnsigned)
		}
	}
	return append(reports, l.detailTarget(d.syntax)...)
}

func (l *lowering) mapOf(e ast.Expr) types.Type {
	if index, ok := ast.Unparen(e).(*ast.IndexExpr); ok {
		return l.info.TypeOf(index.X)
	}
	return nil
}

// repeat lowers a place by evaluating it again once the statement is over, with the edits made to that copy.
func (l *lowering) repeat(e ast.Expr, reports *[]string) *place {
	first := len(l.Edits[l.file.File])
	p := l.point(e)
	if l.Trace {
		edits := l.Edits[l.file.File]
		*reports, l.Edits[l.file.File] = append(*reports, "_ = &"+l.apply(e, edits[first:])), edits[:first]
	}
	return p
}

func (l *lowering) assign(targets, sources []ast.Expr, roomAfter bool) (reports []string) {
	// The compiler finds where a value goes only after the calls that make it, and taking the address first would not.
	late := roomAfter && len(targets) == 1 && l.lastCall > targets[0].End()
	destinations := make([]destination, len(targets))
	for i, e := range targets {
		destinations[i] = l.destination(e, late)
	}
	values, kinds := make([]*value, len(targets)), make([]types.Type, len(targets))
	for i, e := range sources[:min(len(sources), len(targets))] {
		to := l.info.TypeOf(targets[i])
		switch d := destinations[i]; {
		case len(sources) < len(targets):
			values, kinds = l.several(e, len(targets))
		case d.variable != nil && len(targets) == 1:
			values[i], kinds[i] = l.evaluate(e), l.info.TypeOf(e)
		case d.place == nil && !d.late:
			values[i], kinds[i] = held(l.compute(l.operand(e, to)).Def, to), to
		default:
			values[i], kinds[i] = held(l.observed(Compute, e, to, nil).Def, to), to
		}
	}
	for i, d := range destinations {
		if values[i] == nil {
			values[i] = new(value)
		}
		reports = append(reports, l.put(d, values[i], kinds[i])...)
	}
	return reports
}

// several lowers an expression that has more than one value.
func (l *lowering) several(e ast.Expr, n int) (values []*value, kinds []types.Type) {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && gotypes.Is[*types.Tuple](l.info.TypeOf(call)) {
		values = l.call(call)
	} else {
		v := l.evaluate(e)
		if v.risky = false; v.copy != 0 {
			v.uses, v.copy = append(v.uses, v.copy), 0
		}
		values = []*value{from(l.compute(v).Def)}
	}
	tuple, _ := l.info.TypeOf(e).(*types.Tuple)
	for i := range n {
		if kinds = append(kinds, nil); i < tuple.Len() {
			kinds[i] = tuple.At(i).Type()
		}
		if i >= len(values) {
			values = append(values, from(values[0].uses...))
		}
	}
	return values, kinds
}

// update lowers an assignment that also reads its target.
func (l *lowering) update(target, operand ast.Expr, roomAfter bool) []string {
	d := l.destination(target, roomAfter && l.lastCall > target.End())
	v := new(value)
	if operand != nil && d.variable == nil {
		v = from(l.observed(Compute, operand, nil, nil).Def)
	} else {
		l.use(v, operand)
	}
	v.risky = v.risky || operand != nil && l.info.Types[operand].Value == nil && strings.ContainsAny(string(l.file.Text[l.offset(target.End()):l.offset(operand.Pos())]), "/%")
	var reports []string
	if d.late || d.variable != nil && l.isInMemory(target) {
		d = destination{syntax: target, variable: d.variable, place: l.repeat(target, &reports)}
	}
	if d.place != nil {
		v.add(d.place.load(l))
	} else if d.variable != nil {
		v.uses = append(v.uses, l.slotOf(d.variable))
	}
	return append(reports, l.put(d, v, l.info.TypeOf(target))...)
}

func (l *lowering) declaration(s *ast.DeclStmt) {
	d := s.Decl.(*ast.GenDecl)
	if d.Tok != token.VAR {
		return
	}
	// Each name of a group is in scope for the next, so they become declarations of their own.
	if d.Lparen.IsValid() {
		l.replace(d.Pos(), d.Lparen+1, "")
		l.replace(d.Rparen, d.Rparen+1, "")
	}
	for _, spec := range d.Specs {
		spec := spec.(*ast.ValueSpec)
		l.start(Simple, spec.Pos(), spec.End(), spec)
		if d.Lparen.IsValid() {
			l.announce(spec.Pos())
			l.insert(spec.Pos(), "var ")
		} else {
			l.announce(d.Pos())
		}
		l.reportAfter(spec.End(), l.assign(expressions(spec.Names), spec.Values, true))
	}
}

func expressions(names []*ast.Ident) (list []ast.Expr) {
	for _, name := range names {
		list = append(list, name)
	}
	return list
}

// globals lowers the first values of package-level variables. Naming one would change the order in
// which they get them, so each is kept by class, for the loads that find that nothing has been stored since.
func (l *lowering) globals(d *ast.GenDecl) {
	for _, spec := range d.Specs {
		spec, ok := spec.(*ast.ValueSpec)
		if !ok || d.Tok != token.VAR {
			continue
		}
		l.open = []*Node{l.fn.Entry}
		l.start(Simple, spec.Pos(), spec.End(), spec)
		l.lastCall = token.Pos(math.MaxInt32) * min(l.lastCall, 1) // so that every call into a library is seen to end
		values := make([]*value, len(spec.Names))
		if len(spec.Values) == 1 && len(spec.Names) > 1 {
			values, _ = l.several(spec.Values[0], len(spec.Names))
		}
		for i, name := range spec.Names {
			if len(spec.Values) == len(spec.Names) {
				values[i] = l.operand(spec.Values[i], l.info.TypeOf(name))
			} else if values[i] == nil {
				values[i] = new(value)
			}
			values[i].lines = append(values[i].lines, l.lineOf(name.Pos()))
			n := l.compute(l.convert(values[i], l.info.TypeOf(name), nil))
			if v := variableOf(l.info, name); v != nil {
				n.Writes, l.stmt.Initial = []Class{l.variable(v) + 1}, append(l.stmt.Initial, l.variable(v)+1)
			}
			l.markDefinition(name.Name, name.Pos(), n)
		}
		l.returns = append(l.returns, l.open...)
	}
}

func (l *lowering) returnStatement(s *ast.ReturnStmt) {
	l.start(Return, s.Pos(), s.End(), s)
	l.announce(s.Pos())
	values := make([]*value, len(l.results))
	if len(s.Results) == 1 && len(l.results) > 1 {
		several, kinds := l.several(s.Results[0], len(l.results))
		for i, v := range l.results {
			values[i] = l.convert(several[i], kinds[i], v.Type())
		}
	} else {
		for i, e := range s.Results[:min(len(s.Results), len(l.results))] {
			values[i] = held(l.observed(Compute, e, l.results[i].Type(), nil).Def, l.results[i].Type())
		}
	}
	for i, v := range l.results {
		if values[i] != nil && l.inMemory[v] {
			l.storeIn(v, values[i])
		} else if values[i] != nil {
			l.node(Compute, values[i]).Def = l.slotOf(v)
		}
	}
	stopIterators(l.node(Branch, nil), l.exits)
	l.returns, l.open, l.fallen = append(l.returns, l.open...), nil, l.open
}

// deferStatement lowers the operands where they stand, and the call as a statement of its own.
// Another deferred call, which runs just before it, says when its time has come.
func (l *lowering) deferStatement(s *ast.DeferStmt) {
	l.start(Simple, s.Pos(), s.End(), s)
	l.announce(s.Pos())
	later := func(args []Slot) {
		save := l.node(Save, nil)
		l.start(Implicit, s.Pos(), s.Pos())
		l.insert(s.End(), "; defer "+l.report(l.stmt.Nodes[0], Unwound, "")+";")
		restore := l.node(Restore, nil)
		save.Saved, restore.Saved, restore.Lines = args, args, []int32{l.lineOf(s.Pos())}
		l.stmt.Kind, l.stmt.line, l.stmt.End = Simple, l.lineOf(s.Pos()), s.End()
	}
	if c := l.postponed(s.Call, later); c != nil {
		l.fn.deferred = append(l.fn.deferred, c)
	}
}

func (l *lowering) goStatement(s *ast.GoStmt) {
	if c := l.postponed(s.Call, func([]Slot) {}); c != nil {
		c.Go, c.Invoke.Unsteady = true, true
		l.spawns()
	}
}

// spawns has the present statement's announcement give a token to the goroutines that it starts.
func (l *lowering) spawns() {
	if l.begin != nil {
		l.begin.Text = l.report(l.stmt.Nodes[0], Spawned, "") + ";"
	}
}
