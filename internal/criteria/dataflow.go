package criteria

import (
	"fmt"
	"go/token"
	"slices"
	"strconv"

	"github.com/winnow/winnow/internal/probe"
)

// A pair is a definition that may reach a use and, if that is in a predicate, one of its outcomes.
type pair struct {
	def      *def
	use      *use
	edge     *edge
	feasible bool
	flag     int32
}

func (p *pair) spot() *spot {
	if p.edge != nil {
		return p.edge.spot
	}
	return p.use.node.before
}

// at is the use, unless the outcome has a clause of its own.
func (p *pair) at() token.Pos {
	if p.edge != nil && p.edge.at != p.use.node.at {
		return p.edge.at
	}
	return p.use.at
}

// never words a pair's not happening.
func (p *pair) never() string {
	if p.edge != nil {
		return "never " + p.edge.outcome
	}
	return "never reached " + p.use.what()
}

func (u *use) what() string {
	if u.node.what == "" {
		return "this statement"
	}
	return u.node.what
}

func (d *def) String() string {
	if d.passed {
		return "the value passed as `" + d.Name() + "`"
	}
	return fmt.Sprintf("the value given to `%s` at line %d", d.Name(), d.node.graph.line(d.at))
}

// live lists the nodes that some edges lead to, without passing a definition of a variable.
func live(v *variable, from ...*edge) (nodes []*node) {
	seen := map[*node]bool{}
	for pending := slices.Clone(from); len(pending) > 0; pending = pending[1:] {
		if n := pending[0].to; !seen[n] {
			if seen[n], nodes = true, append(nodes, n); v == nil || n.defines(v) == nil {
				pending = append(pending, n.out...)
			}
		}
	}
	return nodes
}

// pairUp pairs a definition with the uses among some nodes, given the states in which it gets there.
func (d *def) pairUp(nodes []*node, arrival []state) {
	for _, n := range nodes {
		u := n.useOf(d.variable)
		if u == nil || slices.ContainsFunc(u.pairs, func(p *pair) bool { return p.def == d }) {
			continue
		}
		pairs := []*pair{{def: d, use: u, feasible: arrival[n.id] != nil}}
		if n.predicate {
			pairs = nil
			for _, e := range n.out {
				pairs = append(pairs, &pair{def: d, use: u, edge: e, feasible: n.graph.taken(e, arrival) != nil})
			}
		}
		d.pairs, u.pairs = append(d.pairs, pairs...), append(u.pairs, pairs...)
	}
}

func (f *file) findPairs() {
	for _, v := range f.variables {
		for _, d := range v.defs {
			g := d.node.graph
			nodes, arrival := live(v, d.node.out...), g.arrival
			if v.isSteady(g) && len(g.scales) > 0 && len(nodes)*len(f.variables) < maxEffort {
				arrival = g.explore(d.node.out, g.depart(d.node, g.arrival[d.node.id]), func(n *node) bool { return n.defines(v) != nil })
			}
			if d.pairUp(nodes, arrival); v.captured {
				f.pairAcross(d, nodes)
			}
		}
	}
}

// chances lists the nodes of a variable's owner during which a literal may run.
func (g *graph) chances(owner *graph) []*node {
	for g.outer != owner {
		g = g.outer
	}
	if g.deferred {
		return []*node{owner.exit}
	}
	return slices.DeleteFunc(append(live(nil, g.created.out...), g.created), func(n *node) bool { return !n.calls && n != owner.exit })
}

// pairAcross pairs a definition with the uses in other functions, and in other calls of its own.
// It is in force at some nodes of its own function.
func (f *file) pairAcross(d *def, inForce []*node) {
	v, home := d.variable, d.node.graph
	if home != v.owner {
		if !slices.ContainsFunc(inForce, func(n *node) bool { return n.calls || n == home.exit }) {
			return
		}
		var edges []*edge
		for _, n := range home.chances(v.owner) {
			if n.defines(v) == nil {
				edges = append(edges, n.out...)
			}
		}
		inForce = slices.Concat(live(v, edges...), home.chances(v.owner))
		d.pairUp(live(v, edges...), v.owner.arrival)
	}
	for _, u := range v.uses {
		g := u.node.graph
		if g != v.owner && (g != home || !g.deferred) && (len(v.defs) == 1 || slices.ContainsFunc(g.chances(v.owner), func(n *node) bool { return slices.Contains(inForce, n) })) {
			d.pairUp(live(v, g.entry.out...), g.arrival)
		}
	}
}

// held returns an expression for the number of the definition that a variable holds.
func (v *variable) held() string {
	if len(v.defs) == 1 {
		return "0"
	} else if v.holds == "" {
		v.holds = v.owner.register(v.captured)
	}
	return string(v.holds)
}

// bySpot divides a use's pairs by where they are noted.
func (u *use) bySpot() (groups [][]*pair) {
	for _, p := range u.pairs {
		if i := slices.IndexFunc(groups, func(group []*pair) bool { return group[0].edge == p.edge }); i >= 0 {
			groups[i] = append(groups[i], p)
		} else {
			groups = append(groups, []*pair{p})
		}
	}
	return groups
}

// flagPairs needs no register where only one definition can arrive.
func (f *file) flagPairs(u *use) {
	for _, group := range u.bySpot() {
		if len(u.defs) == 1 || len(group) == 1 && !u.captured {
			group[0].flag = f.passed(group[0].spot())
			continue
		}
		least := group[0].def.number
		count := group[len(group)-1].def.number - least + 1
		first := f.flags(count)
		f.put(group[0].spot(), probe.Pick, u.holding().address(), least, count, first)
		for _, p := range group {
			p.flag = first + int32(p.def.number-least)
		}
	}
}

// requireAny adds a requirement that any of some pairs meets.
func (f *file) requireAny(criteria Set, at token.Pos, advice string, pairs []*pair) {
	var flags []int32
	for _, p := range pairs {
		flags = append(flags, p.flag)
	}
	f.require(criteria, at, pairs[0].def.at, standing(slices.ContainsFunc(pairs, func(p *pair) bool { return p.feasible })), advice, flags...)
}

// to returns the pairs of a definition and a use.
func (d *def) to(u *use) []*pair {
	return slices.DeleteFunc(slices.Clone(u.pairs), func(p *pair) bool { return p.def != d })
}

// reaching lists the definitions that may reach a use.
func (u *use) reaching() (defs []*def) {
	for _, p := range u.pairs {
		defs = append(defs, p.def)
	}
	return slices.Compact(defs)
}

func (f *file) requirePairs() {
	for _, v := range f.variables {
		for _, u := range v.uses {
			f.flagPairs(u)
			for _, d := range u.reaching() {
				criteria := Reach
				if len(u.node.context()) < 2 || !v.isSteady(u.node.graph) {
					criteria |= Context | OrderedContext
				}
				f.requireAny(criteria, u.at, d.String()+" never reached "+u.what(), d.to(u))
			}
		}
		for _, d := range v.defs {
			var open Set
			for _, p := range d.pairs {
				criteria := AllCUses | AllCSomeP
				if p.edge != nil {
					criteria = AllPUses | AllPSomeC
				}
				if p.feasible {
					open |= criteria
				}
				if criteria |= AllUses | KTuples; !v.isSteady(p.use.node.graph) {
					criteria |= AllDUPaths
				}
				f.requireAny(criteria, p.at(), d.String()+" "+p.never(), []*pair{p})
			}
			// Where a definition has no use of the one kind, the mixed criteria ask for one of the other.
			if len(d.pairs) > 0 {
				f.requireAny(AllDefs|(AllCSomeP|AllPSomeC)&^open, d.at, d.String()+" was never used", d.pairs)
			}
		}
	}
}

// recordDefinitions has each definition fill the registers that have come to be needed, and each edge add its weight.
// These go after all the probes that read them.
func (g *graph) recordDefinitions() {
	for _, n := range g.nodes {
		g.extendChains(n)
		if slices.ContainsFunc(n.defs, func(d *def) bool { return d.time != "" }) {
			g.put(n.after, probe.Add, g.clock.address(), 1)
		}
		for _, d := range n.defs {
			number := register(strconv.Itoa(d.number))
			for _, set := range [][2]register{{d.holds, number}, {d.turnRegister(), number}, {d.sum, g.sum}, {d.time, g.clock}} {
				if set[0] != "" {
					g.put(n.after, probe.Set, set[0].address(), set[1])
				}
			}
		}
		for _, e := range n.out {
			if e.weight != 0 {
				g.put(e.spot, probe.Add, g.sum.address(), e.weight)
			}
		}
	}
}
