package trace

import (
	"context"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/flow"
)

// An Observer says what labels mean. Any of its functions but Join and Step may be nil.
type Observer struct {
	Join func(a, b Label) Label             // of two labels that differ, neither of them zero
	Step func(n *flow.Node, in Label) Label // gives a node's label from that of all it depends on

	// Relevant makes a branch a dependence of whatever its other ways could have changed.
	Relevant bool

	// Thin leaves out the dependences on branches, but for those in tests.
	Thin bool

	Value func(n *flow.Node, number uint64, text []byte) // the text is valid only during the call
	Edge  func(from, to *flow.Stmt, kind flow.Kind)
	Panic func(*flow.Stmt, Label) // a statement was cut short, and this is all that it was about to use
	Err   func() error            // asked now and then
}

// A frame is one call of a function. It is always part of the way through some statement.
type frame struct {
	*flow.Func
	slots  []slot
	times  []uint64 // when each branch last ran, by its slot
	stmt   *flow.Stmt
	next   int
	forced cell // what the present statement depends on for control, if it is a deferred call

	thread *thread
	parent *frame // on its goroutine, whether or not it is known by what call
	depth  int

	caller *frame
	direct bool // the caller's present call is of this function, and not of a library that calls it

	call     *flow.Call // the one under way
	entered  bool       // it has reached a callee with source
	returned []slot
	extra    Label // from the functions that a library called back

	saved   [][]slot
	spawned *launch
}

// A thread is a goroutine.
type thread struct{ current *frame }

// A slot is a cell, with those of its parts; or else a place in memory.
type slot struct {
	cell
	parts []part
	place
}

type place struct {
	address, size, element, key uint64
	isTable                     bool
}

// A launch is a call that may start goroutines.
type launch struct {
	frame *frame // until its statement is over
	call  *flow.Call
	args  []slot
	whole Label
}

// A replay follows a trace.
type replay struct {
	Observer
	*flow.Program
	shadow
	potential

	frames   []*frame // by number
	launches []*launch
	starts   map[flow.Class]*flow.Stmt
	startOf  map[*flow.Func]*frame
	running  *thread
	clock    uint64

	// Room that is used again and again.
	scratch    []part
	candidates []*flow.Call
	arguments  []slot

	// By class: all that was ever stored there, and what may have been stored anywhere in it.
	stored, changed []Label
}

// Replay takes an observer through a trace of a program.
func (r *Recording) Replay(ctx context.Context, p *flow.Program, o Observer) error {
	x := &replay{
		Observer: o, Program: p, shadow: shadow{pages: map[uint64]*page{}, tables: map[uint64]*table{}}, potential: r.potential.reset(),
		frames: []*frame{nil}, launches: []*launch{nil}, starts: map[flow.Class]*flow.Stmt{}, startOf: map[*flow.Func]*frame{},
		stored: make([]Label, p.Classes), changed: make([]Label, p.Classes),
	}
	var current *frame
	if err := r.read(ctx, func(s *stream) error {
		for s.more() {
			current = x.event(s, current)
		}
		if x.size > maxShadow {
			return errors.New("following the test's memory takes more than 2 GiB; choose a smaller test with -run")
		} else if o.Err != nil {
			return o.Err()
		}
		return nil
	}); err != nil {
		return err
	}
	for _, f := range x.frames {
		if f != nil && f.Decl == nil {
			x.finish(f)
		}
	}
	return nil
}

func (x *replay) event(s *stream, f *frame) *frame {
	number := s.index(len(x.Nodes) + firstNode)
	switch {
	case number == switched:
		if f = x.frames[s.index(len(x.frames))]; f != nil {
			x.switchTo(f.thread)
		}
		return f
	case number == entered:
		function, id, parent := x.Funcs[s.index(len(x.Funcs))], s.index(len(x.frames)+1), x.frames[s.index(len(x.frames))]
		var from *launch
		if parent == nil {
			from = x.launches[s.index(len(x.launches))]
		}
		if id == len(x.frames) {
			x.frames = append(x.frames, new(frame))
		}
		if id > 0 {
			x.enter(x.frames[id], function, parent, from)
		}
		return x.frames[id]
	case f == nil || number > exited && x.Nodes[number-firstNode].Stmt.Func != f.Func:
		s.broken = s.more()
		return nil
	case number == exited:
		unwinding := s.number() == 1
		if !unwinding {
			x.resume(f)
		}
		x.exit(f, unwinding)
		f.thread.current = f.parent
		return nil
	}

	n := x.Nodes[number-firstNode]
	if n.Event == flow.Unwound && s.number() == 1 {
		x.abort(f)
		f.thread.current = f
	} else if f.thread.current != f {
		x.resume(f)
	}
	if n.Stmt != f.stmt || n.Index < f.next {
		x.begin(f, n.Stmt)
	}
	if f.next < n.Index {
		x.advance(f, n.Index)
	}
	f.next = n.Index + 1
	switch n.Event {
	case flow.Pointed, flow.Spanned, flow.Referred:
		at := place{address: s.changed(n.ID, s.number()), size: s.number(), element: s.number(), isTable: n.Event == flow.Referred}
		if n.Event == flow.Spanned {
			at.size *= at.element
		}
		f.slots[n.Def].place = at
	case flow.Keyed:
		f.slots[n.Def].key = s.number()
	case flow.Spawned:
		s.number()
		f.spawned = &launch{frame: f}
		x.launches = append(x.launches, f.spawned)
	case flow.Counted, flow.Decided:
		value := s.changed(n.ID, s.number())
		if x.run(f, n); x.Value != nil {
			x.Value(n, value, nil)
		}
	case flow.Described:
		text := s.text()
		if x.run(f, n); x.Value != nil {
			x.Value(n, 0, text)
		}
	default:
		if n.Op == flow.Result {
			x.run(f, n)
		}
	}
	return f
}

// resume passes control to a frame. Only a range over a function does that without a call or a return: the
// body runs in the loop's own frame, below the iterator's. Whichever is left must first catch up with what it did.
func (x *replay) resume(f *frame) {
	left := f.thread.current
	switch f.thread.current = f; {
	case left == nil || left.stmt == nil:
	case left.depth > f.depth:
		x.yield(left)
	case left.depth < f.depth:
		x.finish(left)
	}
}

// yield takes an iterator as far as the call by which it runs a loop's body, the last before it has more to report.
// The call's summary runs now for what it passes, and again in its turn for what it is told.
func (x *replay) yield(f *frame) {
	var summary *flow.Node
	for i := f.next; i < len(f.stmt.Nodes); i++ {
		if n := f.stmt.Nodes[i]; n.Op == flow.Guard {
			i = n.Skip - 1
		} else if n.Event != flow.Silent {
			break
		} else if n.Op == flow.Summary {
			summary = n
		}
	}
	if summary != nil {
		x.advance(f, summary.Index)
		x.run(f, summary)
	}
}

// switchTo passes to a goroutine. The one that is left may be waiting in a library, which has handed on what it was given, as a pipe does.
// That call's summary runs now for what it passes, and again in its turn.
func (x *replay) switchTo(t *thread) {
	left := x.running
	if x.running = t; left == nil || left == t || left.current == nil || left.current.stmt == nil {
		return
	}
	f := left.current
	for _, n := range f.stmt.Nodes[f.next:] {
		switch {
		case n.Op == flow.Summary:
			x.advance(f, n.Index)
			x.run(f, n)
			return
		case n.Event != flow.Silent || n.Drains || n.Op == flow.Result || n.Op == flow.Invoke && n.Call.Summary == nil:
			return // it cannot be known to have got that far
		}
	}
}

func (x *replay) begin(f *frame, s *flow.Stmt) {
	x.finish(f)
	f.stmt, f.next = s, 1
}

// finish takes the frame to the end of its statement.
func (x *replay) finish(f *frame) {
	if f.stmt != nil && f.next < len(f.stmt.Nodes) {
		x.advance(f, len(f.stmt.Nodes))
	}
	if f.spawned != nil {
		f.spawned.frame, f.spawned = nil, nil
	}
	f.stmt, f.call, f.forced = nil, nil, cell{}
}

// advance runs the nodes of the present statement that come before one, and that had no event of their own.
func (x *replay) advance(f *frame, to int) {
	for f.next < to {
		n := f.stmt.Nodes[f.next]
		switch f.next++; {
		case n.Op == flow.Guard && n.Skip <= to:
			f.next, f.slots[n.Def] = n.Skip, slot{}
		case n.Op == flow.Guard:
		case n.Op != flow.Address:
			if x.run(f, n); n.Constant != nil && x.Value != nil {
				x.Value(n, n.Constant.Number, n.Constant.Text)
			}
		case n.From != 0:
			f.slots[n.Def].key = uint64(n.Offset)
		default:
			f.slots[n.Def].place = place{}
		}
	}
}

// abort ends a statement that panicked. What it was about to use is the cause.
func (x *replay) abort(f *frame) {
	if f.stmt == nil {
		return
	}
	if x.Panic != nil {
		defer func(stmt *flow.Stmt) {
			var label Label
			for _, n := range stmt.Nodes {
				label = x.join(label, x.inputs(f, n))
			}
			x.Panic(stmt, label)
		}(f.stmt)
	}
	for _, n := range f.stmt.Nodes[max(f.next-1, 0):] {
		if n.Panics && (f.call == nil || n.Op == flow.Summary && !f.entered) {
			x.write(flow.Panics, x.Step(n, x.inputs(f, n)))
			break
		} else if n.Index >= f.next && (n.Op == flow.Load || n.Op == flow.Compute && n.Temporary) {
			x.run(f, n)
		}
	}
	f.next = len(f.stmt.Nodes)
	x.finish(f)
}

// callOf takes a frame as far as the call by which it reaches a function, and reports whether that is the callee itself.
func (x *replay) callOf(f *frame, callee *flow.Func) (c *flow.Call, direct bool) {
	if f.stmt == nil {
		return nil, false
	}
	candidates := x.candidates[:0]
	if f.call != nil {
		candidates = append(candidates, f.call)
	}
	// Another call can have begun only if nothing before it is still to report.
	for i := f.next; i < len(f.stmt.Nodes); i++ {
		if n := f.stmt.Nodes[i]; n.Op == flow.Guard {
			i = n.Skip - 1
		} else if n.Op == flow.Invoke {
			candidates = append(candidates, n.Call)
		} else if n.Op == flow.Result && n.Event == flow.Reached && n.Call.Summary != nil && len(n.Call.Callees)+len(n.Call.Callbacks) > 0 && f.stmt.Kind != flow.Condition {
			break
		}
	}
	x.candidates = candidates
	has := func(list []*flow.Func) bool {
		_, found := slices.BinarySearchFunc(list, callee, func(a, b *flow.Func) int { return a.ID - b.ID })
		return found
	}
	for _, candidate := range candidates {
		if direct = has(candidate.Callees) && (candidate != f.call || !f.entered); direct || has(candidate.Callbacks) {
			c = candidate
			break
		}
	}
	if i := slices.IndexFunc(candidates, func(c *flow.Call) bool { return c.Summary != nil }); c == nil && i >= 0 && !callee.Exposed && !callee.IsStarted() {
		c = candidates[i]
	}
	if c != nil && c != f.call {
		x.advance(f, c.Invoke.Index+1)
	}
	return c, direct
}

func (x *replay) enter(f *frame, function *flow.Func, parent *frame, from *launch) {
	slots, times := slices.Grow(f.slots[:0], function.Slots+1)[:function.Slots+1], slices.Grow(f.times[:0], function.Slots+1)[:function.Slots+1]
	clear(slots)
	clear(times)
	*f = frame{Func: function, slots: slots, times: times, returned: f.returned[:0], parent: parent}
	if parent == nil {
		f.thread = new(thread)
	} else {
		f.thread, f.depth = parent.thread, parent.depth+1
	}
	f.thread.current = f
	x.switchTo(f.thread)

	var given launch
	switch {
	case parent != nil:
		if c, direct := x.callOf(parent, function); c != nil {
			f.caller, f.direct, parent.entered = parent, direct, parent.entered || direct
			given = x.launchOf(parent, c, direct, x.arguments[:0])
			x.arguments = given.args
		}
	case from != nil:
		if from.frame != nil {
			x.callOf(from.frame, function)
		}
		if c := from.call; c != nil && c.Go && slices.Contains(c.Callees, function) {
			given, f.direct = *from, true
		} else if c != nil && slices.Contains(c.Callbacks, function) {
			given = *from
		}
	}
	var source int32
	if given.call != nil {
		source = given.call.Invoke.Stmt.ID + 1
	} else if function.Exposed {
		given.whole = x.stored[flow.World]
	}

	x.begin(f, function.Entry.Stmt)
	f.next = function.Entry.Index + 1 + len(function.Formals)
	entry := x.Step(function.Entry, given.whole)
	f.slots[function.Entry.Def].cell = cell{entry, function.Entry.Stmt.ID + 1}
	x.edge(source, function.Entry, flow.Control)
	args := given.args[max(len(given.args)-len(function.Formals), 0):]
	for i, formal := range function.Formals {
		var value slot
		if f.direct && i < len(args) {
			value = args[i]
		}
		for _, c := range formal.Implied {
			if given.call == nil || given.call.Dynamic || !f.direct {
				value.label = x.join(value.label, x.stored[c])
			}
		}
		f.slots[formal.Def] = slot{cell: cell{x.Step(formal, x.join(entry, value.label)), formal.Stmt.ID + 1}, parts: value.parts}
	}
	f.slots[0] = slot{}
	if function.Decl == nil {
		x.startOf[function] = f
		for _, s := range function.Stmts {
			for _, c := range s.Initial {
				x.starts[c] = s
			}
		}
	}
}

// launchOf returns what a call that has begun gives to a function: its arguments, or for one that a library calls, all of them together.
func (x *replay) launchOf(f *frame, c *flow.Call, direct bool, args []slot) launch {
	l := launch{call: c, args: args, whole: f.slots[c.Invoke.Def].label}
	if !direct {
		l.whole = x.Step(c.Summary, x.join(x.inputs(f, c.Summary), f.extra))
		return l
	}
	for _, s := range c.Args {
		l.args = append(l.args, f.slots[s])
	}
	return l
}

func (x *replay) exit(f *frame, unwinding bool) {
	if unwinding {
		x.abort(f)
		return
	}
	x.begin(f, f.Exit)
	x.finish(f)
	for _, n := range f.Results {
		switch result := f.slots[n.Def]; {
		case f.caller != nil && f.direct:
			f.caller.returned = append(f.caller.returned, result)
		case f.caller != nil:
			f.caller.extra = x.join(f.caller.extra, x.flat(&result))
		case f.Exposed:
			x.write(flow.World, x.flat(&result))
		}
	}
	if c := f.caller; c != nil && f.direct && c.call != nil {
		// The call is over, and what it gave must be taken before another begins.
		end := c.call.Invoke.Index + 1 + len(c.call.Results)
		if c.call.Summary != nil {
			end++
		}
		if !c.call.Wrapped && c.stmt != nil && c.stmt.Nodes[end-1].Event == flow.Silent {
			x.advance(c, end)
			c.call = nil
		}
	}
}
