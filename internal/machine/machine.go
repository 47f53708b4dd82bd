// Package machine reads state machines, and finds sequences of transitions that test them.
//
// Every sequence begins at the start, and goes on to a final state if one can be reached. Guards are not evaluated.
package machine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/textfile"
)

// The limits of a machine.
const (
	MaxTransitions = 5000
	MaxPairs       = 100_000
	MaxSteps       = 2_000_000 // in all its sequences
)

// ErrNotMachine is the error for text that does not claim to be a state machine.
var ErrNotMachine = errors.New("it is not a state machine in Mermaid or DOT")

var (
	errTooLarge = fmt.Errorf("the machine is over the limit of %d states or transitions", MaxTransitions)
	errTooLong  = fmt.Errorf("the sequences are over the limit of %d steps; cover less, or divide the machine", MaxSteps)
)

// A Machine is states and the transitions between them. The first state is the start, which nothing enters.
type Machine struct {
	States      []State
	Transitions []Transition

	byName map[string]int
	known  map[Transition]bool
	from   [][]int // each state's transitions
}

// A State is a place in which a machine can be.
type State struct {
	Name, Description string
	Final             bool
}

// A Transition has a label in UML's form: "event [guard] / action", with any of the three left out.
type Transition struct {
	From, To int
	Label    string
}

// A Sequence is transitions, by their positions in a machine.
type Sequence []int

// terminal is Mermaid's name for both the start and the end.
const terminal = "[*]"

func newMachine() *Machine {
	return &Machine{States: []State{{Name: terminal}}, byName: map[string]int{}, known: map[Transition]bool{}, from: [][]int{nil}}
}

// state returns the state with a name, which it adds if need be.
func (m *Machine) state(name string) int {
	if _, known := m.byName[name]; !known {
		m.byName[name], m.States, m.from = len(m.States), append(m.States, State{Name: name}), append(m.from, nil)
	}
	return m.byName[name]
}

func (m *Machine) connect(t Transition) error {
	if !m.known[t] {
		m.known[t], m.from[t.From], m.Transitions = true, append(m.from[t.From], len(m.Transitions)), append(m.Transitions, t)
	}
	if max(len(m.Transitions), len(m.States)) > MaxTransitions {
		return errTooLarge
	}
	return nil
}

// oneLine makes a name or a label fit in a table's cell.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Parse reads a Mermaid state diagram or a DOT digraph. What comes before it, such as a title or Markdown, is passed over.
func Parse(text string) (m *Machine, err error) {
	header := regexp.MustCompile(`(?mi)^[ \t]*(?:/\*.*\*/ *)?(?:(stateDiagram(?:-v2)?)[ \t;]*(?:%%.*)?$|` +
		`((?:strict\s+)?digraph)(?:\s*(?:"[^"]*"|[\pL\d_.]*)\s*\{|[ \t]+[\pL\d_]+[ \t]*$)|` +
		`(?:flowchart|graph)[ \t]+(?:TD|TB|BT|LR|RL)\b[^:,\n]*$|(?:strict\s+)?graph\s*[\pL\d_]*[ \t]*\{)`).FindStringSubmatchIndex(text)
	if header == nil {
		return nil, ErrNotMachine
	} else if err := textfile.CheckPrintable(text); err != nil {
		return nil, err
	}
	above := strings.Count(text[:header[0]], "\n")
	body, _, _ := strings.Cut(text[header[0]:], "\n```")
	switch {
	case header[2] >= 0:
		m, err = parseMermaid(strings.Split(body, "\n")[1:], above+2)
	case header[4] >= 0:
		m, err = parseDot(strings.Repeat("\n", above) + body)
	default:
		return nil, fmt.Errorf("line %d: a state machine is a stateDiagram in Mermaid, or a digraph in DOT", above+1)
	}
	switch {
	case err != nil:
		return nil, err
	case len(m.Transitions) == 0:
		return nil, fmt.Errorf("line %d: the machine has no transitions", above+1)
	case len(m.from[0]) == 0:
		err = m.connect(Transition{To: m.Transitions[0].From})
	}
	return m, err
}

// Unreachable returns the names of the states to which no sequence leads.
func (m *Machine) Unreachable() (names []string) {
	for s, by := range m.routes().into {
		if s > 0 && by < 0 {
			names = append(names, m.States[s].Name)
		}
	}
	return names
}

// routes are the shortest ways to each state, and from each to a final one.
type routes struct {
	*Machine
	into, onward []int // for each state, the last step of the one and the first of the other, or -1
	depth        []int // the length of the first
}

func (m *Machine) routes() routes {
	var finals []int
	entering := make([][]int, len(m.States))
	for i, t := range m.Transitions {
		entering[t.To] = append(entering[t.To], i)
	}
	for s, state := range m.States {
		if state.Final {
			finals = append(finals, s)
		}
	}
	into, order := m.spread([]int{0}, m.from, func(t Transition) int { return t.To })
	onward, _ := m.spread(finals, entering, func(t Transition) int { return t.From })
	depth := make([]int, len(m.States))
	for _, s := range order[1:] {
		depth[s] = depth[m.Transitions[into[s]].From] + 1
	}
	return routes{m, into, onward, depth}
}

// spread searches breadth first. It returns the transition by which it found each state, or -1, and the states as it found them.
func (m *Machine) spread(origins []int, transitions [][]int, farEnd func(Transition) int) (by, order []int) {
	by, order = slices.Repeat([]int{-1}, len(m.States)), origins
	seen := make([]bool, len(m.States))
	for _, s := range origins {
		seen[s] = true
	}
	for i := 0; i < len(order); i++ {
		for _, t := range transitions[order[i]] {
			if s := farEnd(m.Transitions[t]); !seen[s] {
				seen[s], by[s], order = true, t, append(order, s)
			}
		}
	}
	return by, order
}

// trace returns the way by which a forward search found a state.
func (m *Machine) trace(by []int, state int) (way Sequence) {
	for ; by[state] >= 0; state = m.Transitions[by[state]].From {
		way = append(way, by[state])
	}
	slices.Reverse(way)
	return way
}

func (r routes) reaches(state int) bool { return state == 0 || r.into[state] >= 0 }

// mayEnd reports whether a state is final, or has no way to one that is.
func (r routes) mayEnd(state int) bool { return state > 0 && r.onward[state] < 0 }

// finish extends a sequence to where it may end.
func (r routes) finish(s Sequence) Sequence {
	for state := r.Transitions[s[len(s)-1]].To; !r.mayEnd(state); state = r.Transitions[s[len(s)-1]].To {
		s = append(s, r.onward[state])
	}
	return s
}
