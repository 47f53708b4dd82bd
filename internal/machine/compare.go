package machine

import (
	"slices"
	"strings"
)

// A Status says what a change of the machine means for a sequence (Leung and White).
type Status string

// The statuses.
const (
	Reusable   Status = "reusable"   // it meets nothing that changed
	Retestable Status = "retestable" // it can still be run, and meets a changed guard, action or state
	Obsolete   Status = "obsolete"   // one of its transitions is gone, or it stops where it now may not
	New        Status = "new"
)

// event returns a label without its guard and its action.
func event(label string) string {
	if end := strings.IndexAny(label, "[/"); end >= 0 {
		label = label[:end]
	}
	return strings.TrimSpace(label)
}

// Carry returns what has become of a sequence of an older machine and, unless it is obsolete, the same in this one.
// States are matched by name, and transitions by their ends and their event.
func (g *Goal) Carry(old *Machine, s Sequence) (Status, Sequence) {
	status, at := Reusable, 0
	var carried Sequence
	for _, i := range s {
		was := old.Transitions[i]
		to, known := g.byName[old.States[was.To].Name]
		next := slices.IndexFunc(g.from[at], func(t int) bool { return g.Transitions[t] == Transition{at, to, was.Label} })
		if next < 0 {
			status, next = Retestable, slices.IndexFunc(g.from[at], func(t int) bool {
				now := g.Transitions[t]
				return now.To == to && event(now.Label) == event(was.Label) && !old.known[Transition{was.From, was.To, now.Label}]
			})
		}
		if !known || next < 0 {
			return Obsolete, nil
		} else if g.States[to] != old.States[was.To] {
			status = Retestable
		}
		carried, at = append(carried, g.from[at][next]), to
	}
	if !g.mayEnd(at) {
		return Obsolete, nil
	}
	return status, carried
}
