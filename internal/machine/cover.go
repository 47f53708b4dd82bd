package machine

import (
	"fmt"
	"maps"
	"slices"
)

// A Criterion says what sequences must cover.
type Criterion string

// The criteria. Entering the machine counts as a transition.
const (
	States      Criterion = "states"
	Transitions Criterion = "transitions"
	Pairs       Criterion = "pairs" // of a transition into a state and one out of it
)

// A Goal is what a criterion asks of one machine.
type Goal struct {
	routes
	criterion Criterion
	paths     []Sequence // for each requirement, one or two transitions that meet it
}

// A requirement is a state or a transition, after another transition or -1.
type requirement [2]int

// NewGoal returns the requirements that some sequence can meet.
func NewGoal(m *Machine, c Criterion) (*Goal, error) {
	g := &Goal{routes: m.routes(), criterion: c}
	for i, t := range m.Transitions {
		if !g.reaches(t.From) {
			continue
		} else if c == Transitions || c == States && g.into[t.To] == i || c == Pairs && t.From == 0 {
			g.paths = append(g.paths, Sequence{i})
		}
		for j := 0; c == Pairs && j < len(m.from[t.To]); j++ {
			g.paths = append(g.paths, Sequence{i, m.from[t.To][j]})
		}
		if len(g.paths) > MaxPairs {
			return nil, fmt.Errorf("the machine is over the limit of %d pairs of transitions; cover its transitions instead", MaxPairs)
		}
	}
	return g, nil
}

// Size returns how many requirements there are.
func (g *Goal) Size() int { return len(g.paths) }

// at returns the requirement that a step of a sequence meets.
func (g *Goal) at(s Sequence, step int) requirement {
	if g.criterion == States {
		return requirement{-1, g.Transitions[s[step]].To}
	} else if g.criterion == Pairs && step > 0 {
		return requirement{s[step-1], s[step]}
	}
	return requirement{-1, s[step]}
}

// A tally counts the steps that meet each requirement.
type tally map[requirement]int

func (g *Goal) count(t tally, sign int, sequences ...Sequence) tally {
	for _, s := range sequences {
		for step := range s {
			t[g.at(s, step)] += sign
		}
	}
	return t
}

// Covered returns how many requirements some sequences meet.
func (g *Goal) Covered(sequences []Sequence) int { return len(g.count(tally{}, 1, sequences...)) }

// Tour returns sequences that meet every requirement in few steps.
// For transitions and pairs, the steps and sequences together are as few as can be.
func (g *Goal) Tour() (sequences []Sequence, err error) {
	if g.criterion == States {
		return g.visit()
	}
	// For pairs, a node is the transition that was taken last. An edge back to node zero ends a sequence.
	var edges []edge
	nodes, stateAt := len(g.States), func(node int) int { return node }
	if g.criterion == Pairs {
		nodes, stateAt = len(g.Transitions)+1, func(node int) int { return g.Transitions[node-1].To }
	}
	entered := make([]bool, nodes)
	for _, path := range g.paths {
		last := path[len(path)-1]
		e := edge{g.Transitions[last].From, g.Transitions[last].To, 1}
		if g.criterion == Pairs {
			e = edge{(path[0] + 1) * (len(path) - 1), last + 1, 1}
		}
		edges, entered[e.to] = append(edges, e), true
	}
	for node := range nodes {
		if entered[node] && g.mayEnd(stateAt(node)) {
			edges = append(edges, edge{from: node})
		}
	}
	walk := postman(nodes, edges)
	if walk == nil {
		return nil, errTooLong
	}
	var s Sequence
	for _, i := range walk {
		if i < len(g.paths) {
			s = append(s, g.paths[i][len(g.paths[i])-1])
		} else {
			sequences, s = append(sequences, s), nil
		}
	}
	return sequences, nil
}

// visit goes to the nearest new state again and again. It leaves those with no way out until no other can be reached.
func (g *Goal) visit() (sequences []Sequence, err error) {
	seen, left, steps := make([]bool, len(g.States)), len(g.paths), 0
	for left > 0 {
		var s Sequence
		for at := 0; left > 0; at = g.Transitions[s[len(s)-1]].To {
			by, order := g.spread([]int{at}, g.from, func(t Transition) int { return t.To })
			order = slices.DeleteFunc(order[1:], func(state int) bool { return seen[state] })
			if len(order) == 0 {
				break
			}
			for _, t := range g.trace(by, order[max(slices.IndexFunc(order, func(state int) bool { return len(g.from[state]) > 0 }), 0)]) {
				if s = append(s, t); !seen[g.Transitions[t].To] {
					seen[g.Transitions[t].To], left = true, left-1
				}
			}
		}
		s = g.finish(s)
		if sequences, steps = append(sequences, s), steps+len(s); steps > MaxSteps {
			return nil, errTooLong
		}
	}
	return g.withoutSpare(sequences, nil), nil
}

// Short returns sequences that meet the requirements which some others do not. Each is a shortest one for some requirement.
func (g *Goal) Short(others []Sequence) ([]Sequence, error) {
	// The deepest go first, since the ways to them meet many of the rest.
	byDepth := map[int][]int{}
	for i, path := range g.paths {
		depth := g.depth[g.Transitions[path[0]].From] + len(path)
		byDepth[depth] = append(byDepth[depth], i)
	}
	seen, sequences, steps := g.count(tally{}, 1, others...), make([]Sequence, len(g.paths)), 0
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(byDepth))) {
		for _, i := range byDepth[depth] {
			if path := g.paths[i]; seen[g.at(path, len(path)-1)] == 0 {
				sequences[i] = g.finish(append(g.trace(g.into, g.Transitions[path[0]].From), path...))
				g.count(seen, 1, sequences[i])
			}
			if steps += len(sequences[i]); steps > MaxSteps {
				return nil, errTooLong
			}
		}
	}
	return g.withoutSpare(sequences, others), nil
}

// withoutSpare keeps the sequences that meet something which neither the rest nor some others do.
func (g *Goal) withoutSpare(sequences, others []Sequence) (kept []Sequence) {
	seen := g.count(tally{}, 1, slices.Concat(sequences, others)...)
	for _, s := range sequences {
		g.count(seen, -1, s)
		for step := range s {
			if seen[g.at(s, step)] == 0 {
				kept = append(kept, s)
				g.count(seen, 1, s)
				break
			}
		}
	}
	return kept
}

// Diverse returns the positions of n sequences that are least like each other, by the Jaccard distance of their requirements.
// It starts from the one that meets the most, and adds the one farthest from its nearest.
func (g *Goal) Diverse(sequences []Sequence, n int) (chosen []int) {
	sets, nearest := make([]tally, len(sequences)), make([]float64, len(sequences))
	meeting, shared := map[requirement][]int{}, make([]int, len(sequences))
	for i, s := range sequences {
		sets[i], nearest[i] = g.count(tally{}, 1, s), 1
		for r := range sets[i] {
			meeting[r] = append(meeting[r], i)
		}
	}
	for len(chosen) < min(n, len(sequences)) {
		next := 0
		for i, distance := range nearest {
			if distance > nearest[next] || distance == nearest[next] && len(sets[i]) > len(sets[next]) {
				next = i
			}
		}
		chosen, nearest[next] = append(chosen, next), -1
		clear(shared)
		for r := range sets[next] {
			for _, i := range meeting[r] {
				shared[i]++
			}
		}
		for i, set := range sets {
			nearest[i] = min(nearest[i], 1-float64(shared[i])/float64(len(set)+len(sets[next])-shared[i]))
		}
	}
	return chosen
}
