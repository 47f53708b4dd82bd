package machine

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A diagram is a Mermaid state diagram as it is written, with states inside states.
type diagram struct {
	*Machine
	arrows   []arrow
	open     []int // the composite states around the line in hand
	parents  map[int]int
	children map[int][]int
	skipTo   string // the end of a note or a description

	arrow, declaration, description, ignored *regexp.Regexp
}

// An arrow is a transition as it is drawn.
type arrow struct {
	Transition
	line     int
	entering bool // from the [*] inside its composite state
}

const maxNesting = 50

func parseMermaid(lines []string, first int) (*Machine, error) {
	const name = `(\[\*\]|[^\s:{}"<>]+?)(?::::[\w-]+)?`
	d := &diagram{
		Machine: newMachine(), parents: map[int]int{}, children: map[int][]int{},
		arrow:       regexp.MustCompile(`^` + name + `\s*-->\s*` + name + `\s*(?::(.*))?$`),
		declaration: regexp.MustCompile(`(?i)^state\s+(?:"([^"]*)"\s+as\s+)?` + name + `\s*(?:<<(\w+)>>|\[\[(\w+)\]\])?\s*(\{|:.*)?$`),
		description: regexp.MustCompile(`^` + name + `\s*(?::(.*))?$`),
		ignored:     regexp.MustCompile(`(?i)^((direction|classDef|class|style|click|hide|scale|note|title)\s+[^:\s]|acc(Title|Descr)\s*[:{])`),
	}
	for i, text := range lines {
		text, _, _ = strings.Cut(text, "%%")
		if err := d.read(oneLine(strings.TrimRight(text, "; \t")), first+i); err != nil {
			return nil, fmt.Errorf("line %d: %w", first+i, err)
		}
	}
	if last := first + len(lines) - 1; d.skipTo != "" {
		return nil, fmt.Errorf("line %d: the diagram ends without %q", last, d.skipTo)
	} else if len(d.open) > 0 {
		return nil, fmt.Errorf("line %d: the diagram ends without the } of state %s", last, d.States[d.open[len(d.open)-1]].Name)
	}
	return d.Machine, d.flatten()
}

func (d *diagram) read(text string, line int) error {
	lower := strings.ToLower(text)
	switch {
	case max(len(d.States), len(d.arrows)) > MaxTransitions:
		return errTooLarge
	case d.skipTo != "":
		if strings.HasSuffix(lower, d.skipTo) {
			d.skipTo = ""
		}
	case text == "":
	case text == "--":
		return errors.New("regions that run at the same time are not supported; give each a diagram of its own")
	case text == "}" && len(d.open) > 0:
		d.open = d.open[:len(d.open)-1]
	case d.arrow.MatchString(text):
		parts := d.arrow.FindStringSubmatch(text)
		from := d.source(parts[1])
		d.arrows = append(d.arrows, arrow{Transition{from, d.target(parts[2]), oneLine(parts[3])}, line, parts[1] == terminal})
	case d.declaration.MatchString(text):
		return d.declare(d.declaration.FindStringSubmatch(text))
	case d.ignored.MatchString(text):
		if strings.HasPrefix(lower, "note") && !strings.ContainsAny(text, `:"`) {
			d.skipTo = "end note"
		} else if strings.HasPrefix(lower, "accdescr") && strings.Contains(text, "{") && !strings.Contains(text, "}") {
			d.skipTo = "}"
		}
	case d.description.MatchString(text) && !strings.HasPrefix(text, terminal):
		parts := d.description.FindStringSubmatch(text)
		d.describe(d.target(parts[1]), parts[2])
	default:
		return fmt.Errorf(`%.60q is not a state or a transition, which is written "From --> To : event"`, text)
	}
	return nil
}

func (d *diagram) declare(parts []string) error {
	if kind := strings.ToLower(parts[3] + parts[4]); kind != "" && kind != "choice" {
		return fmt.Errorf("a %s state is not supported, since a sequence is in one state at a time", kind)
	} else if len(d.open) == maxNesting {
		return fmt.Errorf("states are nested over %d deep", maxNesting)
	} else if parts[2] == terminal {
		return errors.New("[*] cannot be declared")
	}
	state := d.target(parts[2])
	if d.describe(state, parts[1]); parts[5] != "{" {
		d.describe(state, strings.TrimPrefix(parts[5], ":"))
	} else {
		d.open = append(d.open, state)
	}
	return nil
}

func (d *diagram) describe(state int, text string) {
	if was := &d.States[state].Description; len(*was) < 1<<12 {
		*was = oneLine(*was + " " + text)
	}
}

// source takes the [*] inside a composite state for that state itself, so that entering it is a step.
func (d *diagram) source(name string) int {
	if name != terminal {
		return d.target(name)
	} else if len(d.open) > 0 {
		return d.open[len(d.open)-1]
	}
	return 0
}

func (d *diagram) target(name string) int {
	if len(d.open) == 0 {
		state := d.state(name)
		d.States[state].Final = name == terminal
		return state
	}
	parent := d.open[len(d.open)-1]
	if name == terminal {
		name = d.endOf(parent)
	}
	state := d.state(name)
	if d.parents[state] == 0 && !d.holds(state, parent) {
		d.parents[state], d.children[parent] = parent, append(d.children[parent], state)
	}
	return state
}

func (d *diagram) endOf(composite int) string { return d.States[composite].Name + ":" + terminal }

// holds reports whether one state is another, or is around it.
func (d *diagram) holds(outer, inner int) bool {
	for inner != 0 && inner != outer {
		inner = d.parents[inner]
	}
	return inner == outer
}

// leaves returns the simple states at or within one, but for those at or within an inner one that is excepted.
func (d *diagram) leaves(state int, excepted func(int) bool) (leaves []int) {
	if d.children[state] == nil {
		return []int{state}
	}
	for _, child := range d.children[state] {
		if !excepted(child) {
			leaves = append(leaves, d.leaves(child, excepted)...)
		}
	}
	return leaves
}

// flatten makes transitions of the arrows. One without a label leaves a composite state from its end, if it has one.
// Any other leaves from each state within, but for those that an inner arrow with that label leaves.
func (d *diagram) flatten() error {
	own, entered := map[Transition]bool{}, map[int]bool{}
	for _, a := range d.arrows {
		if a.entering {
			entered[a.From] = true
		} else {
			own[Transition{From: a.From, Label: a.Label}] = true
		}
	}
	for _, a := range d.arrows {
		if d.children[a.To] != nil && !entered[a.To] {
			return fmt.Errorf(`line %d: %s has states within it, but no "[*] -->" to say which comes first`, a.line, d.States[a.To].Name)
		}
		sources := []int{a.From}
		if end, ends := d.byName[d.endOf(a.From)]; ends && !a.entering && a.Label == "" {
			sources[0] = end
		} else if !a.entering && d.children[a.From] != nil {
			sources = d.leaves(a.From, func(s int) bool { return a.Label != "" && own[Transition{From: s, Label: a.Label}] })
		}
		for _, from := range sources {
			if err := d.connect(Transition{from, a.To, a.Label}); err != nil {
				return fmt.Errorf("line %d: %w", a.line, err)
			}
		}
	}
	return nil
}
