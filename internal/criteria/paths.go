package criteria

import (
	"fmt"
	"slices"
	"strings"
)

// maxSteps bounds a search for paths or contexts, most of whose steps may find none.
const maxSteps = 64 * Cap

// A path is one that meets a pair. Its key is the sum of the weights of its edges, which no other walk from the definition has.
type path struct {
	*pair
	way      []*edge // those of several
	key      uint64
	feasible bool
}

// requirePaths asks for every path from a definition to a use that has no other definition on it, and no node twice.
func (g *graph) requirePaths() {
	for _, v := range g.variables {
		if !v.isSteady(g) {
			continue
		}
		useful, byPair, salt := map[*node]bool{}, map[*pair][]path{}, g.salt()
		var mark func(*node)
		mark = func(n *node) {
			if !useful[n] {
				useful[n] = true
				for _, e := range n.in {
					if e.from.defines(v) == nil {
						mark(e.from)
					}
				}
			}
		}
		for _, u := range v.uses {
			if u.node.graph == g {
				mark(u.node)
			}
		}
		for _, d := range v.defs {
			paths, all := g.pathsFrom(d, useful, uint64(d.number)*salt)
			for _, p := range paths {
				byPair[p.pair] = append(byPair[p.pair], p)
			}
			for _, p := range d.pairs {
				if !all && p.use.node.graph == g && p.feasible {
					g.require(AllDUPaths, p.at(), d.at, Capped, fmt.Sprintf("%s has more than %d paths to its uses", d, Cap))
				}
			}
		}
		for _, u := range v.uses {
			for _, group := range u.bySpot() {
				var paths []path
				for _, p := range group {
					paths = append(paths, byPair[p]...)
				}
				g.requireEach(paths, salt)
			}
		}
	}
}

func (g *graph) pathsFrom(d *def, useful map[*node]bool, key uint64) (paths []path, all bool) {
	on, steps := map[*node]bool{}, 0
	var walk func(*node, []*edge, uint64, state)
	walk = func(from *node, way []*edge, key uint64, s state) {
		for _, e := range from.out {
			n, way, key, s := e.to, way, key, cross(e, s)
			if steps++; !useful[n] || on[n] || steps > maxSteps || len(paths) > Cap {
				continue
			}
			if e.spot != nil {
				g.weigh(from)
				way, key = append(slices.Clip(way), e), key+e.weight
			}
			if u := n.useOf(d.variable); u != nil {
				for _, p := range d.to(u) {
					paths = append(paths, path{p, way, key, s != nil && (p.edge == nil || cross(p.edge, s) != nil)})
				}
			}
			if n.defines(d.variable) == nil {
				on[n] = true
				walk(n, way, key, g.depart(n, s))
				on[n] = false
			}
		}
	}
	if walk(d.node, nil, key, g.depart(d.node, g.arrival[d.node.id])); steps > maxSteps || len(paths) > Cap {
		return nil, false
	}
	return paths, true
}

// weigh gives weights to all of a node's edges. A walk that leaves a path must not keep its sum.
func (g *graph) weigh(n *node) {
	if g.sum == "" {
		g.sum = g.register(false)
	}
	for _, e := range n.out {
		if e.weight == 0 {
			e.weight = g.salt()
		}
	}
}

// requireEach adds the paths that end at one spot.
func (g *graph) requireEach(paths []path, salt uint64) {
	var keys []uint64
	for _, p := range paths {
		if len(p.way) > 0 {
			keys = append(keys, p.key)
		}
	}
	var flags map[uint64]int32
	if keys != nil {
		v := paths[0].use.variable
		if v.sum == "" {
			v.sum = g.register(false)
		}
		flags = g.lookUp([]*spot{paths[0].spot()}, keys, fmt.Sprintf("%s-%s+%s*%d", g.sum, v.sum, v.held(), salt))
	}
	for _, p := range paths {
		advice, flag := p.def.String()+" "+p.never(), p.flag
		var way []string
		for _, e := range p.way {
			way = append(way, fmt.Sprint(g.line(e.at), " ", e.brief))
		}
		if way != nil {
			advice, flag = advice+" by way of line "+strings.Join(way, ", "), flags[p.key]
		}
		g.require(AllDUPaths, p.at(), p.def.at, standing(p.feasible), advice, flag)
	}
}
