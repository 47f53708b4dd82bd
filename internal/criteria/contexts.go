package criteria

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/probe"
)

// context returns the uses whose definitions make up a node's context (Laski and Korel).
func (n *node) context() []*use {
	return slices.DeleteFunc(slices.Clone(n.uses), func(u *use) bool { return !u.isSteady(n.graph) })
}

// contextsOf lists the definitions that can be in force together at a node, in each order that they can be made, latest first.
func contextsOf(n *node, uses []*use) (found [][]*def, all bool) {
	type visit struct {
		*node
		defs string
	}
	seen, steps := map[visit]bool{}, 0
	var back func(*node, []*def, string)
	back = func(to *node, defs []*def, name string) {
		for _, e := range to.in {
			at, defs, name := e.from, defs, name
			for i, u := range uses {
				if d := at.defines(u.variable); d != nil && !slices.ContainsFunc(defs, func(other *def) bool { return other.variable == u.variable }) {
					defs, name = append(slices.Clip(defs), d), name+string([]rune{rune(i), rune(d.number & 0x3fff), rune(d.number >> 14)})
				}
			}
			if len(defs) == len(uses) {
				at = nil
			}
			if steps++; seen[visit{at, name}] || steps > maxSteps || len(found) > Cap {
				continue
			}
			if seen[visit{at, name}] = true; at == nil {
				found = append(found, defs)
			} else {
				back(at, defs, name)
			}
		}
	}
	back(n, nil, "")
	return found, steps <= maxSteps && len(found) <= Cap
}

func (g *graph) requireContexts() {
	for _, n := range g.nodes {
		uses := n.context()
		if len(uses) < 2 {
			continue
		}
		found, all := contextsOf(n, uses)
		if !all {
			g.require(Context|OrderedContext, n.at, 0, Capped, uses[0].what()+" has more contexts than are told apart")
			continue
		}
		// Unordered, the contexts are in the order of the uses.
		var sets [][]*def
		orders := map[int][]int{}
		for i, defs := range found {
			set := slices.Clone(defs)
			slices.SortFunc(set, func(a, b *def) int {
				return slices.Index(uses, n.useOf(a.variable)) - slices.Index(uses, n.useOf(b.variable))
			})
			k := slices.IndexFunc(sets, func(other []*def) bool { return slices.Equal(other, set) })
			if k < 0 {
				k, sets = len(sets), append(sets, set)
			}
			orders[k] = append(orders[k], i)
		}
		flags := g.flagContexts(n, uses, found, len(sets) < len(found))
		for k, set := range sets {
			open := standing(!slices.ContainsFunc(set, func(d *def) bool {
				return !slices.ContainsFunc(d.to(n.useOf(d.variable)), func(p *pair) bool { return p.feasible })
			}))
			criteria, anyOrder := Context, []int32(nil)
			for _, i := range orders[k] {
				if anyOrder = append(anyOrder, flags[i]...); len(orders[k]) == 1 {
					criteria |= OrderedContext
					continue
				}
				defs := slices.Clone(found[i])
				slices.Reverse(defs)
				g.require(OrderedContext, n.at, defs[0].at, open, uses[0].what()+" never ran with "+g.wordDefs(defs, ", then "), flags[i]...)
			}
			g.require(criteria, n.at, set[0].at, open, uses[0].what()+" never ran with "+g.wordDefs(set, " and "), anyOrder...)
		}
	}
}

func (g *graph) wordDefs(defs []*def, between string) string {
	var words []string
	for _, d := range defs {
		words = append(words, fmt.Sprintf("`%s` from line %d", d.Name(), g.line(d.at)))
	}
	return strings.Join(words, between)
}

// flagContexts returns the flags for each context. Its key is made of the numbers of the definitions and, if need be, of which came before which.
func (g *graph) flagContexts(n *node, uses []*use, found [][]*def, ordered bool) (flags [][]int32) {
	spots := []*spot{n.before}
	if n.predicate {
		spots = nil
		for _, e := range n.out {
			spots = append(spots, e.spot)
		}
	}
	if len(found) <= 1 {
		var passed []int32
		for _, s := range spots {
			passed = append(passed, g.passed(s))
		}
		return [][]int32{passed}
	}
	keys, terms := make([]uint64, len(found)), []string(nil)
	position := func(defs []*def, u *use) int {
		return slices.IndexFunc(defs, func(d *def) bool { return d.variable == u.variable })
	}
	for i, u := range uses {
		salt := g.salt()
		terms = append(terms, fmt.Sprintf("%s*%d", u.held(), salt))
		for k, defs := range found {
			keys[k] += uint64(defs[position(defs, u)].number) * salt
		}
		for _, other := range uses[:i] {
			if !ordered {
				break
			}
			salt := g.salt()
			terms = append(terms, g.call(probe.Less, g.timeOf(u.variable), g.timeOf(other.variable), salt))
			for k, defs := range found {
				if own, theirs := position(defs, u), position(defs, other); own > theirs && defs[own].node != defs[theirs].node {
					keys[k] += salt
				}
			}
		}
	}
	byKey := g.lookUp(spots, keys, strings.Join(terms, "+"))
	for _, key := range keys {
		flags = append(flags, []int32{byKey[key]})
	}
	return flags
}

func (g *graph) timeOf(v *variable) register {
	if g.clock == "" {
		g.clock = g.register(false)
	}
	if v.time == "" {
		v.time = g.register(false)
	}
	return v.time
}
