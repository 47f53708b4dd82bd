package machine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func arrows(m *Machine) string {
	var all []string
	for _, t := range m.Transitions {
		all = append(all, fmt.Sprintf("%s-%s>%s%s", m.States[t.From].Name, t.Label, m.States[t.To].Name, map[bool]string{true: "!"}[m.States[t.To].Final]))
	}
	return strings.Join(all, " ")
}

var samples = map[string]string{
	"# Door\n```mermaid\n---\ntitle: x\n---\nstateDiagram-v2\n direction LR\n [*] --> A %% start\n state \"Open\" as B\n A:::red --> B : go [ok]\n note left of A\n A --> Z\n end note\n B-->[*]\n```\ntext": "[*]->A A-go [ok]>B B->[*]!",
	"stateDiagram\n[*] --> On\nstate On {\n[*] --> A\nA --> B : x\nB --> A : stop\nB --> [*]\n}\nOn --> Off : stop\nOn --> Done":                                                                             "[*]->On On->A A-x>B B-stop>A B->On:[*] A-stop>Off On:[*]-stop>Off On:[*]->Done",
	"// c\ndigraph \"a: b\" {\n s [shape=point]; s -> A; edge [label=e]; A -> {B C} -> \"D d\"; A -> A [label=\"x\\ny\"]; B -> C [style=invis]; \"D d\" [shape=doublecircle] }":                              "[*]->A A-e>B A-e>C B-e>D d! C-e>D d! A-x y>A",
	"stateDiagram\nstate On {\n[*] --> Mid\nstate Mid {\n[*] --> A\n}\nMid --> B : stop\n}\nOn --> Off : stop":                                                                                               "On->Mid Mid->A A-stop>B B-stop>Off [*]->On",
	"digraph { B -> A }": "B->A [*]->B",
}

func TestParse(t *testing.T) {
	for text, want := range samples {
		if m, err := Parse(text); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := arrows(m); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"Graph: bar, pie\ndigraph: yes, no":              ErrNotMachine.Error(),
		"\nstateDiagram\nA -> B":                         "line 3: \"A -> B\" is not a state",
		"stateDiagram\nstate F <<fork>>":                 "line 2: a fork state is not supported",
		"stateDiagram\nstate A {\nB --> C":               "line 3: the diagram ends without the }",
		"stateDiagram\n[*] --> A\nstate A {\nB --> C\n}": "line 2: A has states within it",
		"Title\ndigraph {\nA -> ;\n}":                    "line 3: expected",
		"flowchart LR\nA --> B":                          "line 1: a state machine is",
	} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// met follows sequences through a machine, and returns what they meet.
func met(t *testing.T, m *Machine, c Criterion, sequences []Sequence) map[[2]int]bool {
	found := map[[2]int]bool{}
	for _, s := range sequences {
		at, before := 0, -1
		for _, i := range s {
			if m.Transitions[i].From != at {
				t.Fatalf("%v is no path of %s", s, arrows(m))
			}
			at = m.Transitions[i].To
			found[map[Criterion][2]int{States: {at}, Transitions: {i}, Pairs: {before, i}}[c]], before = true, i
		}
		if !m.routes().mayEnd(at) {
			t.Fatalf("%v stops short in %s", s, arrows(m))
		}
	}
	return found
}

// cheapest searches all walks for the fewest steps and sequences that take each of so many transitions.
func cheapest(m *Machine, transitions int) int {
	type place struct{ state, taken, count int }
	r, cost := m.routes(), map[place]int{{}: 0}
	for queue := []place{{}}; ; queue = queue[1:] {
		p := queue[0]
		if p.state == 0 && p.count == transitions {
			return cost[p]
		}
		var next []place
		if r.mayEnd(p.state) {
			next = append(next, place{0, p.taken, p.count})
		}
		for _, i := range m.from[p.state] {
			next = append(next, place{m.Transitions[i].To, p.taken | 1<<i, p.count + 1 - p.taken>>i&1})
		}
		for _, q := range next {
			if _, known := cost[q]; !known {
				cost[q], queue = cost[p]+1, append(queue, q)
			}
		}
	}
}

func TestRandomMachines(t *testing.T) {
	for seed := range uint64(300) {
		random, text := rand.New(rand.NewPCG(seed, 0)), "stateDiagram\n[*] --> 0\n"
		for range 9 {
			text += fmt.Sprintf("%d --> %s\n", random.IntN(5), []string{"0", "1", "2", "3", "4", "5", "[*]"}[random.IntN(7)])
		}
		m, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []Criterion{States, Transitions, Pairs} {
			g, _ := NewGoal(m, c)
			tour, _ := g.Tour()
			short, _ := g.Short(nil)
			if a, b := len(met(t, m, c, tour)), len(met(t, m, c, short)); a != g.Size() || b != g.Size() {
				t.Fatalf("%s of %s: %d and %d of %d", c, arrows(m), a, b, g.Size())
			} else if got := len(tour) + len(slices.Concat(tour...)); c == Transitions && got != cheapest(m, g.Size()) {
				t.Fatalf("%s: the tour costs %d, and the best %d", arrows(m), got, cheapest(m, g.Size()))
			}
		}
	}
}

func TestOnlyTooManyStepsAreRefused(t *testing.T) {
	var chain, fan strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&chain, "%d --> %d\n", i, i+1)
	}
	for i := range 1000 {
		fmt.Fprintf(&fan, "2500 --> end%d\n", i)
	}
	for text, want := range map[string]error{chain.String(): nil, chain.String() + fan.String(): errTooLong} {
		m, _ := Parse("stateDiagram\n" + text)
		g, _ := NewGoal(m, Transitions)
		_, tour := g.Tour()
		if _, short := g.Short(nil); !errors.Is(tour, want) || !errors.Is(short, want) {
			t.Errorf("%d transitions: got %v and %v, want %v", len(m.Transitions), tour, short, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := Parse(text); err == nil {
			g, _ := NewGoal(m, Transitions)
			if tour, err := g.Tour(); err == nil && len(met(t, m, Transitions, tour)) != g.Size() {
				t.Fatalf("the tour of %s is not whole", arrows(m))
			}
		}
	})
}
