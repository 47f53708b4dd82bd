package flow

import (
	"slices"

	"github.com/winnow/winnow/internal/source"
)

// A Graph is a system dependence graph (Horwitz, Reps and Binkley). Its vertices are a program's nodes, then its classes of memory.
//
// A slice goes up into callers before it goes down into callees, and crosses calls by their summary edges,
// so it never enters a function by one call and leaves by another. Memory has no such context.
type Graph struct {
	*Program
	sources, sinks [][]link
}

// A link is one end of a dependence.
type link struct {
	vertex int32
	kind   Kind
}

// A Kind says how one node depends on another.
type Kind uint8

// The kinds of dependence.
const (
	Data Kind = iota
	Control
	Entering // a callee depends on its caller
	Leaving  // and the caller on the callee
	Shared   // one end is a class of memory
	Crossing // a call's result depends on an argument, by way of the callee
)

// Operands returns a call's slots as one of its callees takes them.
func (c *Call) Operands(f *Func) []Slot {
	return c.Args[max(len(c.Args)-len(f.Formals), 0):] // a method expression has its receiver among the arguments
}

// NewGraph works out a program's dependences.
func NewGraph(p *Program) *Graph {
	g := &Graph{Program: p, sources: make([][]link, len(p.Nodes)+p.Classes)}
	source.Each(p.Funcs, g.linkWithin)
	temps := map[*Func]map[Slot]*Node{}
	for _, f := range p.Funcs {
		temps[f] = map[Slot]*Node{}
		for _, n := range f.Nodes {
			temps[f][n.Def] = n
			g.linkMemory(n)
		}
		if f.Exposed && f.Entry != nil {
			for _, n := range append(slices.Clone(f.Formals), f.Entry) {
				g.link(n.ID, g.vertex(World), Shared)
			}
			for _, n := range f.Results {
				g.link(g.vertex(World), n.ID, Shared)
			}
		}
	}
	for _, n := range p.Nodes {
		if n.Op == Invoke {
			g.linkCall(n.Call, temps[n.Stmt.Func])
		}
	}
	g.summarise(temps)
	g.sinks = make([][]link, len(g.sources))
	for to, links := range g.sources {
		for _, from := range links {
			g.sinks[from.vertex] = append(g.sinks[from.vertex], link{int32(to), from.kind})
		}
	}
	return g
}

func (g *Graph) vertex(c Class) int32 { return int32(len(g.Nodes)) + int32(c) }

func (g *Graph) link(to, from int32, kind Kind) {
	g.sources[to] = append(g.sources[to], link{from, kind})
}

// linkWithin adds control dependences, and those on the definitions of slots that can reach each use.
func (g *Graph) linkWithin(f *Func) {
	defs, uses := make([][]*Node, f.Slots+1), make([][]*Node, f.Slots+1)
	reads := func(n *Node, s Slot) bool { return n.Copy == s || slices.Contains(n.Uses, s) }
	var restored *Node
	for _, n := range f.Nodes {
		if n.Op != Address {
			defs[n.Def] = append(defs[n.Def], n)
		}
		for _, s := range append(slices.Clip(n.Uses), n.Copy) {
			uses[s] = append(uses[s], n)
		}
		for _, branch := range n.Control {
			g.link(n.ID, branch.ID, Control)
		}
		if n != f.Entry {
			g.link(n.ID, f.Entry.ID, Control)
		}
		if n.Op == Restore {
			restored = n
		} else if n.Op == Invoke && restored != nil && restored.Stmt == n.Stmt {
			g.link(n.ID, restored.ID, Control)
		}
	}
	seen, round := make([]int, len(f.Nodes)), 0
	for s := Slot(1); int(s) <= f.Slots; s++ {
		for _, def := range defs[s] {
			if len(defs[s]) == 1 || def.Op == Guard || defs[s][0].Op == Guard {
				for _, use := range uses[s] {
					g.link(use.ID, def.ID, Data)
				}
				continue
			}
			round++
			for pending := slices.Clone(def.next); len(pending) > 0; {
				n := pending[len(pending)-1]
				if pending = pending[:len(pending)-1]; seen[n.position] == round {
					continue
				}
				if seen[n.position] = round; reads(n, s) {
					g.link(n.ID, def.ID, Data)
				}
				if n.Def != s {
					pending = append(pending, n.next...)
				}
			}
		}
	}
}

func (g *Graph) linkMemory(n *Node) {
	reads, writes := slices.Concat(n.Reads, n.Implied, nonzero(n.Initial)), n.Writes
	if n.Op == Load || n.Op == Next {
		reads = append(reads, n.Access...)
	} else {
		writes = slices.Concat(writes, n.Access)
	}
	if n.Panics {
		writes = append(slices.Clip(writes), Panics)
	}
	for _, c := range reads {
		g.link(n.ID, g.vertex(c), Shared)
	}
	for _, c := range writes {
		g.link(g.vertex(c), n.ID, Shared)
	}
}

func (g *Graph) linkCall(c *Call, temps map[Slot]*Node) {
	for _, f := range c.Callees {
		if f.Entry == nil {
			continue
		}
		g.link(f.Entry.ID, c.Invoke.ID, Entering)
		for i, s := range c.Operands(f) {
			g.link(f.Formals[i].ID, temps[s].ID, Entering)
		}
		for i, result := range f.Results[:min(len(f.Results), len(c.Results))] {
			g.link(c.Results[i].ID, result.ID, Leaving)
		}
	}
	for _, f := range c.Callbacks {
		for _, n := range append(slices.Clone(f.Formals), f.Entry) {
			g.link(n.ID, c.Summary.ID, Entering)
		}
		for _, result := range f.Results {
			g.link(c.Summary.ID, result.ID, Leaving)
		}
	}
}

// summarise adds an edge from each argument to each result of its call that may depend on it, until there are no more.
func (g *Graph) summarise(temps map[*Func]map[Slot]*Node) {
	callers := map[*Func][]*Call{}
	for _, n := range g.Nodes {
		if n.Op == Invoke {
			for _, f := range n.Call.Callees {
				callers[f] = append(callers[f], n.Call)
			}
		}
	}
	seen, round := make([]int, len(g.Nodes)), 0
	crossed, queued := map[[2]*Node]bool{}, map[*Func]bool{}
	for pending := slices.Clone(g.Funcs); len(pending) > 0; pending = pending[1:] {
		f := pending[0]
		queued[f] = false
		for r, result := range f.Results {
			round++
			for within := []int32{result.ID}; len(within) > 0; within = within[1:] {
				for _, from := range g.sources[within[0]] {
					if (from.kind == Data || from.kind == Control || from.kind == Crossing) && seen[from.vertex] != round {
						seen[from.vertex], within = round, append(within, from.vertex)
					}
				}
			}
			for i, formal := range f.Formals {
				if seen[formal.ID] != round || crossed[[2]*Node{result, formal}] {
					continue
				}
				crossed[[2]*Node{result, formal}] = true
				for _, c := range callers[f] {
					caller, operands := c.Invoke.Stmt.Func, c.Operands(f)
					if r >= len(c.Results) || i >= len(operands) {
						continue
					}
					if edge := [2]*Node{c.Results[r], temps[caller][operands[i]]}; !crossed[edge] {
						crossed[edge] = true
						if g.link(edge[0].ID, edge[1].ID, Crossing); !queued[caller] {
							queued[caller], pending = true, append(pending, caller)
						}
					}
				}
			}
		}
	}
}

// Slice marks the nodes that can affect some others or, going forward, that those can affect.
func (g *Graph) Slice(from []*Node, forward bool) []bool {
	links, up, down := g.sources, Entering, Leaving
	if forward {
		links, up, down = g.sinks, Leaving, Entering
	}
	// A vertex that was reached inside a callee may not be left for any caller.
	const inCallee, free = 1, 2
	state, pending := make([]uint8, len(links)), []int32(nil)
	for _, n := range from {
		state[n.ID], pending = free, append(pending, n.ID)
	}
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, next := range links[at] {
			reached := state[at]
			switch next.kind {
			case up:
				reached &= free
			case down:
				reached = inCallee
			case Shared:
				reached = free
			}
			if reached > state[next.vertex] {
				state[next.vertex], pending = reached, append(pending, next.vertex)
			}
		}
	}
	in := make([]bool, len(g.Nodes))
	for i := range in {
		in[i] = state[i] != 0
	}
	return in
}

// Edges yields the dependences between some nodes. One through memory is given once for each class, from and to nil.
func (g *Graph) Edges(in []bool, yield func(from, to *Node, via Class, kind Kind)) {
	for to, links := range g.sources {
		for _, from := range links {
			switch v := int(from.vertex); {
			case to < len(in) && v < len(in) && in[to] && in[v]:
				yield(g.Nodes[v], g.Nodes[to], 0, from.kind)
			case to < len(in) && v >= len(in) && in[to]:
				yield(nil, g.Nodes[to], Class(v-len(in)), from.kind)
			case to >= len(in) && in[v]:
				yield(g.Nodes[v], nil, Class(to-len(in)), from.kind)
			}
		}
	}
}
