package trace

import (
	"slices"

	"github.com/winnow/winnow/internal/flow"
)

func (x *replay) join(a, b Label) Label {
	if a == b || b == 0 {
		return a
	} else if a == 0 {
		return b
	}
	return x.Join(a, b)
}

// flat returns the label of a whole value.
func (x *replay) flat(s *slot) Label {
	label := s.label
	for i := range s.parts {
		label = x.join(label, s.parts[i].label)
	}
	return label
}

func (x *replay) edge(from int32, to *flow.Node, kind flow.Kind) {
	if x.Edge != nil && from != 0 && from != to.Stmt.ID+1 {
		x.Edge(x.Stmts[from-1], to.Stmt, kind)
	}
}

// inputs joins all that a node depends on, but for the parts of what it copies. For control that is the branch that ran last.
func (x *replay) inputs(f *frame, n *flow.Node) Label {
	control, when := f.Entry, uint64(0)
	for _, branch := range n.Control {
		if f.times[branch.Def] > when {
			control, when = branch, f.times[branch.Def]
		}
	}
	decided := f.slots[control.Def].cell
	if f.forced.from != 0 {
		decided = f.forced
	}
	label := decided.label
	if x.Thin && (f.Decl == nil || !f.Decl.File.IsTest()) {
		label = 0
	}
	x.edge(decided.from, n, flow.Control)
	for _, s := range n.Uses {
		label = x.join(label, x.flat(&f.slots[s]))
		x.edge(f.slots[s].from, n, flow.Data)
	}
	if n.Copy != 0 {
		label = x.join(label, f.slots[n.Copy].label)
		x.edge(f.slots[n.Copy].from, n, flow.Data)
	}
	for _, c := range n.Reads {
		label = x.join(label, x.read(c))
	}
	return label
}

// read returns all that was stored in a class. If that is a variable's first value, it is worked out now at the latest.
func (x *replay) read(c flow.Class) Label {
	if s := x.starts[c]; s != nil {
		delete(x.starts, c)
		switch f := x.startOf[s.Func]; {
		case f.stmt == s:
			x.finish(f)
		case x.stored[c] == 0:
			// It has had no event, and so calls nothing. The frame may be in the middle of another statement.
			aside := *f
			aside.stmt, aside.spawned = nil, nil
			x.begin(&aside, s)
			x.finish(&aside)
		}
	}
	return x.stored[c]
}

// write notes a store to somewhere in a class.
func (x *replay) write(c flow.Class, label Label) {
	x.stored[c], x.changed[c] = x.join(x.stored[c], label), x.join(x.changed[c], label)
}

func (x *replay) run(f *frame, n *flow.Node) {
	switch n.Op {
	case flow.Load, flow.Next:
		x.load(f, n)
		return
	case flow.Summary:
		if f.entered && !n.Call.Wrapped {
			f.slots[n.Def] = slot{}
			return
		}
	}
	label := x.inputs(f, n)
	var parts []part
	switch {
	case n.Copy != 0:
		parts = f.slots[n.Copy].parts
	case n.Op == flow.Summary:
		label = x.join(label, f.extra)
	case n.Op == flow.Result && n.Element < len(f.returned):
		result := &f.returned[n.Element]
		label, parts = x.join(label, result.label), result.parts
		x.edge(result.from, n, flow.Data)
	case n.Op == flow.Restore && len(f.saved) > 0:
		saved := f.saved[len(f.saved)-1]
		for i, s := range n.Saved[:min(len(n.Saved), len(saved)-1)] {
			f.slots[s] = saved[i]
		}
		f.saved, f.forced = f.saved[:len(f.saved)-1], saved[len(saved)-1].cell
		label = f.forced.label
	}
	own := cell{x.Step(n, label), n.Stmt.ID + 1}
	for _, c := range n.Writes {
		x.write(c, own.label)
	}
	if s := &f.slots[n.Def]; n.Def != 0 {
		s.cell, s.parts = own, parts
	}

	switch n.Op {
	case flow.Branch:
		x.clock++
		if f.times[n.Def] = x.clock; x.Relevant {
			x.couldHave(f, n, own.label)
		}
	case flow.Invoke:
		f.call, f.entered, f.returned, f.extra = n.Call, false, f.returned[:0], 0
		if f.spawned != nil && (n.Call.Go || len(n.Call.Callbacks) > 0) {
			*f.spawned = x.launchOf(f, n.Call, n.Call.Go && len(n.Call.Callbacks) == 0, nil)
			f.spawned.frame = f
		}
		if x.Relevant && n.Call.Dynamic {
			x.couldHave(f, n, own.label)
		}
	case flow.Result:
		if n.Element == len(n.Call.Results)-1 {
			f.call = nil
		}
	case flow.Restore:
		f.forced = own
	case flow.Save:
		saved := make([]slot, 0, len(n.Saved)+1)
		for _, s := range n.Saved {
			saved = append(saved, f.slots[s])
		}
		f.saved = append(f.saved, append(saved, slot{cell: own}))
	case flow.Part:
		whole := &f.slots[n.At]
		whole.parts = append(whole.parts, part{uint64(n.Offset), uint64(n.Size), own})
		for _, p := range parts {
			whole.parts = append(whole.parts, part{uint64(n.Offset) + p.offset, p.size, cell{x.join(own.label, p.label), own.from}})
		}
		x.noteStore(f, n, own.label, parts)
	case flow.Store:
		x.store(f, n, own, parts)
	case flow.Move:
		x.move(f, n, own)
	}
}

func (x *replay) load(f *frame, n *flow.Node) {
	at := f.slots[n.At].place
	if n.Op == flow.Next {
		f.slots[n.At].key++
		at.address, at.size = at.address+at.key*at.element, at.element
	}
	var got slot
	for _, c := range n.Access {
		got.label = x.join(got.label, x.changed[c])
	}
	x.scratch = x.scratch[:0]
	switch t := x.tables[at.address]; {
	case at.address == 0 || at.isTable && t == nil:
	case !at.isTable:
		x.scratch = x.shadow.read(x.scratch, at.address, at.size)
	case at.key == 0:
		x.scratch = append(x.scratch, part{cell: t.all})
	default:
		x.scratch = append(x.scratch, part{cell: t.entries[at.key]}, part{cell: t.unkeyed})
	}
	for i := range x.scratch {
		if p := &x.scratch[i]; p.from == 0 && n.Initial != 0 {
			parts := x.scratch
			x.scratch = nil
			p.label = x.read(n.Initial)
			x.scratch = parts
		}
		if x.edge(x.scratch[i].from, n, flow.Data); !n.Aggregate {
			got.label = x.join(got.label, x.scratch[i].label)
		}
	}
	if n.Aggregate {
		got.parts = slices.Clone(x.scratch)
	}
	f.slots[n.Def] = got
}

// noteStore adds a value to the classes that it went to. If it could have gone elsewhere in them, what decided that is relevant.
func (x *replay) noteStore(f *frame, n *flow.Node, label Label, parts []part) {
	label = x.flat(&slot{cell: cell{label: label}, parts: parts})
	for _, c := range n.Access {
		if x.stored[c] = x.join(x.stored[c], label); x.Relevant && n.Where != 0 {
			x.write(c, f.slots[n.Where].label)
		}
	}
}

// destination returns the place that a node stores to.
func destination(f *frame, n *flow.Node) place {
	at := f.slots[n.At].place
	skipped := min(f.slots[n.After].size, at.size)
	if at.address, at.size = at.address+skipped, at.size-skipped; n.Element > 0 {
		at.address, at.size = at.address+uint64(n.Element-1)*at.element, at.element
	}
	return at
}

func (x *replay) store(f *frame, n *flow.Node, own cell, parts []part) {
	at := destination(f, n)
	switch x.noteStore(f, n, own.label, parts); {
	case at.address == 0:
	case n.Drains:
		t := x.table(at.address)
		t.all.label = x.join(t.all.label, own.label)
	case at.isTable:
		t, with := x.table(at.address), func(c cell) cell { return cell{x.join(c.label, own.label), own.from} }
		if t.all = with(t.all); at.key == 0 {
			t.unkeyed = with(t.unkeyed)
		} else if x.size += 32 * (1 - min(int(t.entries[at.key].from), 1)); n.Weak {
			t.entries[at.key] = with(t.entries[at.key])
		} else {
			t.entries[at.key] = own
		}
	default:
		x.shadow.write(at.address, at.size, own)
		for _, p := range parts {
			if p.offset < at.size {
				x.shadow.write(at.address+p.offset, min(p.size, at.size-p.offset), cell{x.join(own.label, p.label), own.from})
			}
		}
	}
}

// move copies the cells of a span. A string has none, and how much of one was copied is not known.
func (x *replay) move(f *frame, n *flow.Node, own cell) {
	to, from := destination(f, n), f.slots[n.From].place
	growing := n.Aggregate
	switch {
	case to.address == 0 || growing && (from.size == 0 || to.address == from.address):
		return
	case n.From == 0 && !n.Weak:
		x.shadow.write(to.address, to.size, own)
		x.noteStore(f, n, own.label, nil)
		return
	case n.From == 0:
		from = to
	}
	x.scratch = x.shadow.read(x.scratch[:0], from.address, min(from.size, to.size))
	for _, p := range x.scratch {
		if !growing {
			x.edge(p.from, n, flow.Data)
			p.cell = cell{x.join(own.label, p.label), own.from}
		}
		x.shadow.write(to.address+p.offset, p.size, p.cell)
	}
	x.noteStore(f, n, own.label, x.scratch)
}
