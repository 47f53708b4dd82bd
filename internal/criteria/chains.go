package criteria

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/probe"
)

// A chain is definitions in different statements, each of which uses the one before (Ntafos).
//
// A variable has a register for each way that its value can have come about, which holds the key of the chain that
// really took that way. A definition fills them from the registers, one shorter, of the variables that it uses.
type chain struct {
	defs     []*def
	key      uint64
	feasible bool
}

const (
	chainFactor  = 0x100000001b3
	maxRegisters = 64
)

func (d *def) steadyInputs() []*use {
	return slices.DeleteFunc(slices.Clone(d.inputs), func(u *use) bool { return !u.isSteady(d.node.graph) })
}

// linkKey tells the inputs of all a variable's definitions apart.
func linkKey(d *def, input int) uint64 {
	return (uint64(d.number)<<16 + uint64(input) + 1) * 0x9e3779b97f4a7c15
}

// chainsTo lists the chains of some length that end in a definition. It stops once there are too many.
func chainsTo(d *def, length int) (all []chain) {
	if length == 1 {
		return []chain{{[]*def{d}, uint64(d.number), true}}
	}
	for i, u := range d.steadyInputs() {
		for _, earlier := range u.reaching() {
			for _, c := range chainsTo(earlier, length-1) {
				if !slices.ContainsFunc(c.defs, func(other *def) bool { return other.node == d.node }) {
					all = append(all, chain{append(slices.Clip(c.defs), d), c.key*chainFactor + linkKey(d, i), c.feasible && earlier.to(u)[0].feasible})
				}
			}
			if len(all) > Cap {
				return all
			}
		}
	}
	return all
}

// ways counts the registers that a variable needs for chains of some length.
func (v *variable) ways(length int) (most int) {
	if length == 1 {
		return 1
	} else if known, ok := v.counted[length]; ok {
		return known
	}
	for _, d := range v.defs {
		n := 0
		for _, u := range d.steadyInputs() {
			n += u.ways(length - 1)
		}
		if most = max(most, n); most > maxRegisters {
			break
		}
	}
	v.counted[length] = most
	return most
}

// chainKeys returns an expression for each of them.
func (v *variable) chainKeys(length int) (keys []string) {
	if length == 1 {
		return []string{v.held()}
	}
	for len(v.chains) < length-1 {
		v.chains = append(v.chains, nil)
	}
	if v.chains[length-2] == nil {
		for range v.ways(length) {
			v.chains[length-2] = append(v.chains[length-2], v.owner.register(false))
		}
		for _, d := range v.defs {
			for _, u := range d.steadyInputs() {
				u.chainKeys(length - 1)
			}
		}
	}
	for _, r := range v.chains[length-2] {
		keys = append(keys, string(r))
	}
	return keys
}

func (g *graph) requireChains() {
	for _, n := range g.nodes {
		for _, u := range n.uses {
			for length := 2; length < g.K && u.isSteady(g); length++ {
				for _, group := range u.bySpot() {
					g.requireChainsTo(group, length)
				}
			}
		}
	}
}

func (g *graph) requireChainsTo(pairs []*pair, length int) {
	u, chains, keys := pairs[0].use, map[*pair][]chain{}, []uint64(nil)
	for _, p := range pairs {
		chains[p] = slices.DeleteFunc(chainsTo(p.def, length), func(c chain) bool {
			return slices.ContainsFunc(c.defs, func(d *def) bool { return slices.Contains(d.inputs, u) })
		})
		for _, c := range chains[p] {
			keys = append(keys, c.key)
		}
		if len(keys) > Cap || len(keys) > 0 && u.ways(length) > maxRegisters {
			g.require(KTuples, p.at(), 0, Capped, fmt.Sprintf("the value of `%s` can come about in more ways than are told apart", u.Name()))
			return
		}
	}
	if keys == nil {
		return
	}
	flags := g.lookUp([]*spot{pairs[0].spot()}, keys, u.chainKeys(length)...)
	for _, p := range pairs {
		for _, c := range chains[p] {
			var way []string
			for _, d := range c.defs[1:] {
				way = append(way, fmt.Sprintf("`%s` at line %d", d.Name(), g.line(d.at)))
			}
			advice := fmt.Sprintf("%s, going on through %s, %s", c.defs[0], strings.Join(way, " and "), p.never())
			g.require(KTuples, p.at(), c.defs[0].at, standing(c.feasible && p.feasible), advice, flags[c.key])
		}
	}
}

// extendChains fills the longest first, since they are made from the shorter ones as they were.
func (g *graph) extendChains(n *node) {
	for length := g.K - 1; length >= 2; length-- {
		for _, d := range n.defs {
			if len(d.chains) < length-1 || d.chains[length-2] == nil {
				continue
			}
			var values []string
			for i, u := range d.steadyInputs() {
				for _, key := range u.chainKeys(length - 1) {
					values = append(values, fmt.Sprintf("%s*%d+%d", key, uint64(chainFactor), linkKey(d, i)))
				}
			}
			for i, r := range d.chains[length-2] {
				g.put(n.after, probe.Set, r.address(), append(values, "0")[min(i, len(values))])
			}
		}
	}
}
