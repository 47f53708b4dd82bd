package trace

import (
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/flow"
)

// potential holds what each branch could have changed by going another way (Agrawal and others, 1993).
// It is of the program alone, so the replays of one recorder's traces share it, one at a time.
type potential struct {
	decides map[*flow.Func]map[*flow.Node][]*flow.Node
	effects map[*flow.Node]*effects
}

type effects struct {
	slots   []flow.Slot
	classes []flow.Class
	last    Label // what the classes were last given in this replay
}

func newPotential() potential {
	return potential{map[*flow.Func]map[*flow.Node][]*flow.Node{}, map[*flow.Node]*effects{}}
}

// reset readies it for another replay.
func (p potential) reset() potential {
	for _, e := range p.effects {
		e.last = 0
	}
	return p
}

// couldHave charges a branch, or the choice of a callee, to all that it decides. A variable sheds that when it is next assigned.
func (x *replay) couldHave(f *frame, n *flow.Node, label Label) {
	e := x.effectsOf(n)
	for _, s := range e.slots {
		f.slots[s].label = x.join(f.slots[s].label, label)
	}
	if label != e.last {
		e.last = label
		for _, c := range e.classes {
			x.write(c, label)
		}
	}
}

func (p potential) effectsOf(n *flow.Node) *effects {
	if p.effects[n] != nil {
		return p.effects[n]
	}
	f, e := n.Stmt.Func, new(effects)
	if p.decides[f] == nil {
		p.decides[f] = f.Decides()
	}
	nodes := slices.Clone(p.decides[f][n])
	for _, decided := range nodes {
		if decided.Def != 0 && decided.Op == flow.Compute && !decided.Temporary && !slices.Contains(e.slots, decided.Def) {
			e.slots = append(e.slots, decided.Def)
		}
	}
	if n.Op == flow.Invoke {
		nodes = append(nodes, n)
	}
	classes, seen := map[flow.Class]bool{}, map[*flow.Func]bool{}
	for ; len(nodes) > 0; nodes = nodes[1:] {
		m := nodes[0]
		for _, c := range m.Writes {
			classes[c] = true
		}
		if m.Panics {
			classes[flow.Panics] = true
		}
		for _, c := range m.Access {
			// A literal is new memory, which changes none that is there already.
			if m.Op == flow.Store || m.Op == flow.Move {
				classes[c] = true
			}
		}
		if m.Op != flow.Invoke {
			continue
		}
		for _, callee := range slices.Concat(m.Call.Callees, m.Call.Callbacks) {
			if !seen[callee] {
				seen[callee], nodes = true, append(nodes, callee.Nodes...)
			}
		}
	}
	e.classes, p.effects[n] = slices.Sorted(maps.Keys(classes)), e
	return e
}
