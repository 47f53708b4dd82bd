package criteria

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"

	"github.com/winnow/winnow/internal/probe"
)

func (g *graph) requireControl() {
	first := len(g.Requirements)
	for _, c := range g.choices {
		// MC/DC takes in the branches that no condition decides.
		criteria := Branch
		if !slices.ContainsFunc(c.edges, func(e *edge) bool { return e.from.condition }) {
			criteria |= MCDC
		}
		g.require(criteria, c.at, 0, standing(g.anyTaken(c.edges, g.arrival)), c.advice, g.flagsOf(c.edges)...)
	}
	for _, d := range g.decisions {
		g.requireConditions(d)
	}
	for _, l := range g.loops {
		g.requireTurns(l)
	}
	g.requireEntry(g.Requirements[first:])
}

// requireEntry asks for a call, for each criterion that would otherwise be met by a function whose statements never ran.
func (g *graph) requireEntry(others []Requirement) {
	criteria := Branch | Condition | MCDC
	for _, r := range others {
		if r.Standing != Infeasible {
			criteria &^= r.Criteria
		}
	}
	if criteria == 0 || g.nodes[len(g.nodes)-1] == g.entry {
		return
	}
	created := g.outer == nil || g.outer.arrival[g.created.id] != nil
	g.require(criteria, g.entry.at, g.exit.at, standing(created), "this function was never called", g.passed(g.entry.before))
	g.Requirements[len(g.Requirements)-1].Entry = true
}

func (g *graph) flagsOf(edges []*edge) (flags []int32) {
	for _, e := range edges {
		flags = append(flags, g.passed(e.spot))
	}
	return flags
}

// An evaluation is one way through a decision.
type evaluation struct {
	edges    []*edge
	deciding []*edge // those that are not masked
	value    bool
}

// evaluations lists the ways through an expression, or returns nil if there are too many.
// The left side of && or || is masked when the right side alone settles the result.
func (d *decision) evaluations(e ast.Expr) (all []evaluation) {
	e = ast.Unparen(e)
	if n := d.atoms[e]; n != nil {
		return []evaluation{{n.out[:1:1], n.out[:1:1], true}, {n.out[1:2:2], n.out[1:2:2], false}}
	} else if negation, ok := e.(*ast.UnaryExpr); ok {
		all = d.evaluations(negation.X)
		for i := range all {
			all[i].value = !all[i].value
		}
		return all
	}
	both := e.(*ast.BinaryExpr)
	settles, rights := both.Op == token.LOR, d.evaluations(both.Y)
	for _, left := range d.evaluations(both.X) {
		if left.value == settles {
			all = append(all, left)
			continue
		}
		for _, right := range rights {
			if right.edges = slices.Concat(left.edges, right.edges); right.value != settles {
				right.deciding = slices.Concat(left.deciding, right.deciding)
			}
			all = append(all, right)
		}
		if len(all) > Cap || rights == nil {
			return nil
		}
	}
	return all
}

func (g *graph) requireConditions(d *decision) {
	all := d.evaluations(d.Expr)
	flags, feasible := map[*edge][]int32{}, map[*edge]bool{}
	for i, flag := range g.tellApart(d, all) {
		s := g.arrival[d.order[0].id]
		for _, e := range all[i].edges {
			s = cross(e, s)
		}
		for _, e := range all[i].deciding {
			flags[e], feasible[e] = append(flags[e], flag), feasible[e] || s != nil
		}
	}
	texts := map[*node]string{}
	for e, n := range d.atoms {
		texts[n] = quote(e)
	}
	for _, n := range d.order {
		for _, e := range n.out {
			criteria, never := Condition, texts[n]+" was never "+e.brief
			if len(d.order) == 1 {
				criteria |= MCDC
			}
			switch g.require(criteria, n.at, 0, standing(g.taken(e, g.arrival) != nil), never, g.passed(e.spot)); {
			case len(d.order) == 1:
			case all == nil:
				g.require(MCDC, n.at, d.Pos(), Capped, fmt.Sprintf("this decision has more than %d ways through it", Cap))
			default:
				g.require(MCDC, n.at, d.Pos(), standing(feasible[e]), texts[n]+" never settled its decision by being "+e.brief, flags[e]...)
			}
		}
	}
}

// tellApart returns a flag for each way through a decision. The last edge tells most of them.
func (g *graph) tellApart(d *decision, all []evaluation) (flags []int32) {
	if len(all) <= len(d.yes)+len(d.no) {
		for _, way := range all {
			flags = append(flags, g.passed(way.edges[len(way.edges)-1].spot))
		}
		return flags
	}
	sum, weights := g.register(false), map[*edge]uint64{}
	for i, n := range d.order {
		if weights[n.out[0]] = g.salt(); i == 0 {
			g.put(n.out[0].spot, probe.Set, sum.address(), weights[n.out[0]])
			g.put(n.out[1].spot, probe.Set, sum.address(), 0)
		} else {
			g.put(n.out[0].spot, probe.Add, sum.address(), weights[n.out[0]])
		}
	}
	keys := make([]uint64, len(all))
	for i, way := range all {
		for _, e := range way.edges {
			keys[i] += weights[e]
		}
	}
	var ends []*spot
	for _, e := range slices.Concat(d.yes, d.no) {
		ends = append(ends, e.spot)
	}
	byKey := g.lookUp(ends, keys, string(sum))
	for _, key := range keys {
		flags = append(flags, byKey[key])
	}
	return flags
}

// requireTurns asks for a loop to be left after no turn and after one, and to begin a second.
func (g *graph) requireTurns(l *loop) {
	first := g.flags(3)
	for _, e := range l.ends {
		g.put(e.spot, probe.Pick, l.count.address(), 0, 2, first)
	}
	for _, n := range l.leaving {
		g.put(n.before, probe.Pick, l.count.address(), 0, 2, first)
	}
	g.put(l.turn.before, probe.Pick, l.count.address(), 2, 1, first+2)

	// Each search ends where a turn begins, or the loop is over.
	over := func(n *node) bool { return n == l.turn || n.id < l.start.id || n.id > l.last }
	before := g.explore(l.start.out, g.arrival[l.start.id], over)
	during := g.explore(l.turn.out, g.depart(l.turn, before[l.turn.id]), over)
	once := g.anyTaken(l.ends, during) && l.turns < 2 || slices.ContainsFunc(l.leaving, func(n *node) bool { return during[n.id] != nil })
	if len(l.ends) > 0 {
		g.require(Loop, l.Pos(), 0, standing(g.anyTaken(l.ends, before)), "this loop never ended without a turn", first)
	}
	g.require(Loop, l.Pos(), 0, standing(once), "this loop never ended after exactly one turn", first+1)
	g.require(Loop, l.Pos(), 0, standing(during[l.turn.id] != nil), "this loop never had more than one turn", first+2)
}
