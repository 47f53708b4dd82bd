package flow

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// Frame is the variable by which traced code knows the call that it is in.
const Frame = "_winnowFrame"

// A lowering turns one function into nodes, and queues the edits by which they show in a trace.
// Edits at one place take effect in the order that they are queued.
type lowering struct {
	*builder
	fn   *Func
	file *source.TypedFile
	info *types.Info

	slots     map[*types.Var]Slot
	addresses map[*types.Var]Slot // where a variable in memory was last seen
	results   []*types.Var

	stmt      *Stmt
	begin     *Edit     // announces the statement
	calls     int       // so far in the function
	lastCall  token.Pos // where the statement's last call ends,
	lastStart token.Pos // and where it starts

	open, fallen []*Node // lead to the next node
	returns      []*Node
	exits        []*exit
	labels       map[string]*Node
	gotos        map[string][]*Node
}

// A value is what an expression's result depends on.
type value struct {
	uses    []Slot
	copy    Slot
	reads   []Class
	implied []Class
	lines   []int32
	loads   []pendingLoad
	risky   bool
}

// A pendingLoad is a load whose value has yet to be used. The compiler leaves that until after the calls in between.
type pendingLoad struct {
	*Node
	calls int
}

func (v *value) add(other *value) {
	v.uses, v.reads, v.implied = append(v.uses, other.uses...), append(v.reads, other.reads...), append(v.implied, other.implied...)
	v.lines, v.loads, v.risky = append(v.lines, other.lines...), append(v.loads, other.loads...), v.risky || other.risky
}

func from(slots ...Slot) *value { return &value{uses: slots} }

func (b *builder) newLowering(f *Func) *lowering {
	return &lowering{
		builder: b, fn: f, info: f.Package.Info, slots: map[*types.Var]Slot{}, addresses: map[*types.Var]Slot{},
		labels: map[string]*Node{}, gotos: map[string][]*Node{},
	}
}

func (l *lowering) temp() Slot {
	l.fn.Slots++
	return Slot(l.fn.Slots)
}

func (l *lowering) slotOf(v *types.Var) Slot {
	if l.slots[v] == 0 {
		l.slots[v] = l.temp()
	}
	return l.slots[v]
}

// start begins a statement whose own text runs between two positions, and returns its first node.
func (l *lowering) start(kind StmtKind, pos, end token.Pos, evaluated ...ast.Node) *Node {
	l.stmt, l.begin, l.lastCall = &Stmt{ID: int32(len(l.Stmts)), line: -1, Func: l.fn, Kind: kind, Pos: pos, End: end}, nil, token.NoPos
	l.Stmts, l.fn.Stmts, l.lastStart = append(l.Stmts, l.stmt), append(l.fn.Stmts, l.stmt), token.NoPos
	if pos.IsValid() && kind != Implicit || pos < end {
		l.stmt.line = l.lineOf(pos)
	}
	for _, part := range evaluated {
		ast.Inspect(part, func(n ast.Node) bool {
			if call, ok := n.(*ast.CallExpr); ok && l.isCall(call) {
				l.lastCall, l.lastStart = max(l.lastCall, call.End()), max(l.lastStart, call.Pos())
			} else if receive, ok := n.(*ast.UnaryExpr); ok && receive.Op == token.ARROW {
				l.lastCall, l.lastStart = max(l.lastCall, receive.End()), max(l.lastStart, receive.Pos())
			}
			_, nested := n.(*ast.FuncLit)
			return !nested
		})
	}
	return l.node(Begin, nil)
}

// node adds a node that depends on a value.
func (l *lowering) node(op Op, v *value) *Node {
	if v == nil {
		v = new(value)
	}
	uses := slices.Clone(v.uses)
	for _, load := range v.loads {
		if load.calls != l.calls {
			again := l.node(load.Op, nil)
			again.At, again.Access, again.Reads, again.Def = load.At, load.Access, load.Reads, l.temp()
			uses = append(uses, again.Def)
		}
	}
	slices.Sort(uses)
	n := &Node{
		ID: int32(len(l.Nodes)), Index: len(l.stmt.Nodes), Stmt: l.stmt, Op: op, position: len(l.fn.Nodes), risky: v.risky,
		Uses: slices.Compact(uses), Copy: v.copy, Reads: slices.Clone(v.reads), Implied: slices.Clone(v.implied), Lines: slices.Clone(v.lines),
	}
	if op != Begin && op != Address && op != Load && op != Guard && l.stmt.Kind != Implicit {
		n.Lines = append(n.Lines, l.lineOf(l.stmt.Pos))
	}
	slices.Sort(n.Lines)
	n.Lines = slices.Compact(n.Lines)
	if op == Branch {
		n.Def = l.temp()
	}
	l.Nodes, l.fn.Nodes, l.stmt.Nodes = append(l.Nodes, n), append(l.fn.Nodes, n), append(l.stmt.Nodes, n)
	l.lead(n)
	l.open = []*Node{n}
	return n
}

// lead connects all that is waiting for the next node.
func (l *lowering) lead(n *Node) {
	for _, before := range l.open {
		before.next = append(before.next, n)
	}
	for _, before := range l.fallen {
		before.fallen = append(before.fallen, n)
	}
	l.open, l.fallen = nil, nil
}

// compute adds a node that puts a value in a new temporary.
func (l *lowering) compute(v *value) *Node {
	n := l.node(Compute, v)
	n.Def, n.Temporary = l.temp(), true
	return n
}

func (l *lowering) offset(pos token.Pos) int { return l.Fset.File(pos).Offset(pos) }

func (l *lowering) text(n ast.Node) string {
	return string(l.file.Text[l.offset(n.Pos()):l.offset(n.End())])
}

func (l *lowering) replace(pos, end token.Pos, text string) *Edit {
	if !l.Trace {
		return new(Edit)
	}
	e := &Edit{source.Span{Start: l.offset(pos), End: l.offset(end)}, text}
	l.Edits[l.file.File] = append(l.Edits[l.file.File], e)
	return e
}

func (l *lowering) insert(pos token.Pos, text string) *Edit { return l.replace(pos, pos, text) }

// reporters are the functions of a traced package that report each kind of event.
var reporters = [...]string{
	Reached: "_winnowAt", Pointed: "_winnowPoint", Spanned: "_winnowSpan", Referred: "_winnowRefer", Keyed: "_winnowKey",
	Counted: "_winnowCount", Decided: "_winnowTruth", Described: "_winnowDescribe", Spawned: "_winnowSpawn", Unwound: "_winnowUnwind",
}

// report gives a node an event, and returns the call that reports it. The call has an operand, if one is given.
func (l *lowering) report(n *Node, e Event, operand string) string {
	if n.Event = e; operand != "" {
		operand += ", "
	}
	return fmt.Sprintf("%s(%s%s, %d)", reporters[e], operand, Frame, n.ID)
}

// wrap passes an expression through the reporter of an event. The function that it returns is given the event's node.
func (l *lowering) wrap(e ast.Expr, event Event) func(*Node) *Node {
	open, end := " "+reporters[event]+"(", ")"
	if event == Pointed {
		open, end = " (*"+reporters[event]+"(&", "))"
	}
	l.insert(e.Pos(), open)
	return func(n *Node) *Node { return l.endWrap(e, n, event, end) }
}

func (l *lowering) endWrap(e ast.Expr, n *Node, event Event, end string) *Node {
	n.Event = event
	l.insert(e.End(), fmt.Sprintf(", %s, %d%s", Frame, n.ID, end))
	return n
}

// address adds a node whose slot an event fills with a place.
func (l *lowering) address() *Node {
	n := l.node(Address, nil)
	n.Def = l.temp()
	return n
}

// announce has a trace show that the present statement begins, by a statement put before a position.
func (l *lowering) announce(at token.Pos) {
	l.begin = l.insert(at, l.report(l.stmt.Nodes[0], Reached, "")+";")
}

// finish drops the announcement of a statement that always has another event, and cannot go wrong before it.
func (l *lowering) finish() {
	nodes := l.stmt.Nodes[1:]
	first := slices.IndexFunc(nodes, func(n *Node) bool { return n.Event != Silent })
	if l.begin != nil && first >= 0 && nodes[first].Op != Guard && l.stmt.Nodes[0].Event == Reached && !l.lastCall.IsValid() &&
		!slices.ContainsFunc(nodes, func(n *Node) bool { return n.risky }) && l.stmt.Kind == Simple {
		l.begin.Text = ""
	}
}

// valueEvent returns the event that shows a value of a type, if values are wanted.
func (l *lowering) valueEvent(t types.Type) Event {
	basic, isBasic := gotypes.Core(t).(*types.Basic)
	switch {
	case !l.Values || isBasic && (basic.Kind() == types.Invalid || basic.Kind() == types.UntypedNil) || gotypes.Is[*types.Tuple](t) || gotypes.Is[*types.Signature](t):
		return Silent
	case isBasic && basic.Info()&types.IsInteger != 0 && basic.Kind() != types.Uintptr:
		return Counted
	case types.Identical(types.Default(t), types.Typ[types.Bool]):
		return Decided
	}
	return Described
}

// canWrap reports whether passing an expression through a generic function leaves its type and its time of evaluation alone.
func (l *lowering) canWrap(e ast.Expr) bool {
	tv := l.info.Types[e]
	if tv.Type == nil || tv.IsNil() || gotypes.Core(tv.Type) == types.Typ[types.Invalid] || gotypes.Is[*types.Tuple](tv.Type) {
		return false
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		if e.Op.Precedence() <= token.EQL.Precedence() {
			return tv.Value == nil && types.Identical(types.Default(tv.Type), types.Typ[types.Bool])
		} else if e.Op == token.SHL || e.Op == token.SHR {
			return l.info.Types[e.X].Value == nil && l.canWrap(e.X)
		}
		return tv.Value == nil && (l.canWrap(e.X) || l.canWrap(e.Y))
	case *ast.UnaryExpr:
		return e.Op == token.AND || e.Op == token.ARROW || l.canWrap(e.X)
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.IndexListExpr:
		if gotypes.Is[*types.Signature](tv.Type) {
			return false // it may be generic
		}
	}
	return tv.Value == nil
}

// observed adds a node that takes an expression to somewhere of a type, and shows its value in a trace.
func (l *lowering) observed(op Op, e ast.Expr, to types.Type, also *value) *Node {
	end, known := func(n *Node) *Node { return n }, l.constantOf(e)
	if event := l.valueEvent(l.info.TypeOf(e)); event != Silent && l.canWrap(e) && (e.End() > l.lastStart || l.isSettled(e)) {
		end = l.wrap(e, event)
	} else if l.Details && known != nil && isAbridged(known.Text) && types.Default(l.info.TypeOf(e)) == types.Typ[types.String] {
		end, known = l.wrap(e, Described), nil
	}
	v := l.operand(e, to)
	if also != nil {
		v.add(also)
	}
	n := l.node(op, v)
	n.Def, n.Temporary, n.Constant, n.Unsigned = l.temp(), true, known, gotypes.IsBasic(gotypes.Core(l.info.TypeOf(e)), types.IsUnsigned)
	return end(n)
}

// isAbridged reports whether a traced program may word a string otherwise than by quoting it. Such a constant
// must go through the program, or it would differ from a variable that holds the same.
func isAbridged(quoted []byte) bool { return len(quoted) > 60 || bytes.Contains(quoted, []byte("0x")) }

func (l *lowering) constantOf(e ast.Expr) *Constant {
	tv := l.info.Types[e]
	switch event := l.valueEvent(tv.Type); {
	case l.Values && tv.IsNil():
		return &Constant{Text: []byte("nil")}
	case tv.Value == nil || event == Silent:
		return nil
	case event == Counted:
		signed, _ := constant.Int64Val(constant.ToInt(tv.Value))
		unsigned, exact := constant.Uint64Val(constant.ToInt(tv.Value))
		if !exact {
			unsigned = uint64(signed)
		}
		return &Constant{Number: unsigned}
	case event == Decided && constant.BoolVal(tv.Value):
		return &Constant{Number: 1, Truth: true}
	case event == Decided:
		return &Constant{Truth: true}
	case tv.Value.Kind() == constant.String:
		return &Constant{Text: strconv.AppendQuote(nil, constant.StringVal(tv.Value))}
	case tv.Value.Kind() == constant.Float || tv.Value.Kind() == constant.Int:
		number, _ := constant.Float64Val(tv.Value)
		return &Constant{Text: strconv.AppendFloat(nil, number, 'g', -1, 64)}
	}
	return &Constant{Text: []byte(tv.Value.String())}
}

// isSettled reports whether no later call can change an expression's value.
func (l *lowering) isSettled(e ast.Expr) bool {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && l.isCall(call) {
		return true
	}
	settled := true
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			v := variableOf(l.info, n)
			settled = settled && (v == nil || !l.inMemory[v] && !isGlobal(v))
		case *ast.SelectorExpr, *ast.IndexExpr, *ast.StarExpr:
			settled = false
		}
		return settled
	})
	return settled
}

// enter adds the nodes for a function's receiver and parameters.
func (l *lowering) enter(receiver *ast.FieldList, header *ast.FuncType, body *ast.BlockStmt) {
	if header == nil {
		l.start(Implicit, token.NoPos, token.NoPos)
		l.fn.Entry = l.node(Branch, nil)
		return
	}
	l.start(Implicit, header.Pos(), body.Lbrace)
	l.fn.Entry = l.node(Branch, &value{lines: []int32{l.lineOf(header.Pos())}})
	signature := l.fn.signature
	if signature == nil {
		signature = new(types.Signature)
	}
	formals := slices.Insert(slices.Collect(signature.Params().Variables()), 0, signature.Recv())
	for _, v := range formals {
		n := l.node(Compute, nil)
		if l.fn.Formals = append(l.fn.Formals, n); v != nil {
			n.Def, n.Lines = l.slotOf(v), []int32{l.lineOf(v.Pos())}
			l.markDefinition(v.Name(), v.Pos(), n)
		}
	}
	if receiver != nil && signature.Recv() != nil && !gotypes.Is[*types.Pointer](signature.Recv().Type()) {
		l.fn.Receiver = append(l.targets(signature.Recv().Type()), l.leaves(signature.Recv().Type())...)
	}
	for v := range signature.Results().Variables() {
		l.results = append(l.results, v)
		l.node(Compute, &value{lines: []int32{l.lineOf(max(v.Pos(), header.Pos()))}}).Def = l.slotOf(v)
	}
	for _, v := range slices.Concat(formals, l.results) {
		if v != nil && l.inMemory[v] {
			l.insert(body.Lbrace+1, l.bind(v, &value{copy: l.slotOf(v)})+";")
		}
	}
}

// bind stores a value in a variable that is in memory, and returns the call that reports where it is.
func (l *lowering) bind(v *types.Var, held *value) string {
	at := l.node(Address, nil)
	if l.addresses[v] == 0 {
		l.addresses[v] = l.temp()
	}
	at.Def = l.addresses[v]
	l.storeIn(v, held)
	return l.report(at, Pointed, "&"+v.Name())
}

func (l *lowering) storeIn(v *types.Var, held *value) {
	store := l.node(Store, held)
	store.At, store.Access = l.addresses[v], l.classesOf(v)
}

// classesOf returns the classes that an assignment to a variable in memory writes.
func (l *lowering) classesOf(v *types.Var) []Class {
	if l.escapes[v] || isGlobal(v) {
		return append(l.wholes(v.Type()), l.variable(v))
	}
	return []Class{l.variable(v)}
}

// leave adds the nodes that take a function's results, once its deferred calls are over.
func (l *lowering) leave(end token.Pos) {
	for label, jumps := range l.gotos {
		for _, jump := range jumps {
			if l.labels[label] != nil {
				jump.next = append(jump.next, l.labels[label])
			}
		}
	}
	l.open = append(l.open, l.returns...)
	l.start(Implicit, end, end)
	l.fn.Exit = l.stmt
	for _, v := range l.results {
		held := &value{copy: l.slotOf(v)}
		if l.inMemory[v] {
			load := l.node(Load, nil)
			load.At, load.Access, load.Aggregate, load.Def = l.addresses[v], l.classesOf(v), isAggregate(v.Type()), l.temp()
			held.copy = load.Def
		}
		l.fn.Results = append(l.fn.Results, l.compute(held))
	}
}

// criteriaAt yields the criteria that name a variable at a position.
func (l *lowering) criteriaAt(name string, pos token.Pos) func(func(*Criterion) bool) {
	return func(yield func(*Criterion) bool) {
		for i := range l.Criteria {
			if c := &l.Criteria[i]; c.Variable == name && name != "" && c.Path == l.file.Path && c.Line == l.Fset.PositionFor(pos, false).Line && !yield(c) {
				return
			}
		}
	}
}

func (l *lowering) markDefinition(name string, pos token.Pos, n *Node) {
	for c := range l.criteriaAt(name, pos) {
		c.Nodes, c.Defs = append(c.Nodes, n), append(c.Defs, n)
	}
}
