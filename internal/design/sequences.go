package design

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/machine"
	"github.com/winnow/winnow/internal/textfile"
)

// SequenceOptions say how to test a state machine.
type SequenceOptions struct {
	Criterion machine.Criterion
	Short     bool   // many short sequences, and not the fewest steps
	Budget    int    // the most sequences to run, or zero; they are then short
	Base      string // a file with an older machine
}

// A Suite is the tests of a state machine.
type Suite struct {
	Criterion         machine.Criterion
	Sequences         []Sequence
	Covered, Required int
	Unreachable       []string
	Compared          bool // with an older machine
}

// A Sequence is one test.
type Sequence struct {
	Number int            // an older machine's sequences keep theirs
	Status machine.Status `json:",omitempty"`
	Steps  []Step
}

// A Step is one transition.
type Step struct{ From, Event, To string }

// Sequences returns the tests of a machine.
func Sequences(m *machine.Machine, o SequenceOptions) (*Suite, error) {
	goal, err := machine.NewGoal(m, o.Criterion)
	if err != nil {
		return nil, err
	}
	suite := &Suite{Criterion: o.Criterion, Required: goal.Size(), Unreachable: m.Unreachable(), Compared: o.Base != ""}
	var paths []machine.Sequence // of each of the suite's sequences; nil if it is obsolete
	add := func(in *machine.Machine, shown, path machine.Sequence, status machine.Status) {
		s := Sequence{Number: len(paths) + 1, Status: status}
		for _, t := range covering.Pick(in.Transitions, shown) {
			s.Steps = append(s.Steps, Step{in.States[t.From].Name, t.Label, in.States[t.To].Name})
		}
		suite.Sequences, paths = append(suite.Sequences, s), append(paths, path)
	}
	if o.Base == "" {
		for _, path := range o.sequences(goal) {
			add(m, path, path, "")
		}
	} else {
		old, err := o.older()
		if err != nil {
			return nil, err
		}
		for _, was := range o.sequences(old) {
			if status, path := goal.Carry(old.Machine, was); path == nil {
				add(old.Machine, was, nil, status)
			} else {
				add(m, path, path, status)
			}
		}
		for _, path := range goal.Short(paths) {
			add(m, path, path, machine.New)
		}
	}
	if o.Budget > 0 {
		chosen := suite.afford(goal, paths, o.Budget)
		suite.Sequences, paths = covering.Pick(suite.Sequences, chosen), covering.Pick(paths, chosen)
	}
	suite.Covered = goal.Covered(paths)
	return suite, nil
}

func (o SequenceOptions) sequences(goal *machine.Goal) []machine.Sequence {
	if o.Short || o.Budget > 0 {
		return goal.Short(nil)
	}
	return goal.Tour()
}

func (o SequenceOptions) older() (*machine.Goal, error) {
	old, err := textfile.ReadText(o.Base, maxBytes, machine.Parse)
	if err != nil {
		return nil, err
	}
	goal, err := machine.NewGoal(old, o.Criterion)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Base, err)
	}
	return goal, nil
}

// afford returns the positions of the sequences to run. Reusable ones get only what the others leave of the budget.
func (s *Suite) afford(goal *machine.Goal, paths []machine.Sequence, budget int) (chosen []int) {
	for _, reusable := range []bool{false, true} {
		pool := slices.DeleteFunc(covering.Upto(len(paths)), func(i int) bool {
			return paths[i] == nil || (s.Sequences[i].Status == machine.Reusable) != reusable
		})
		chosen = append(chosen, covering.Pick(pool, goal.Diverse(covering.Pick(paths, pool), budget-len(chosen)))...)
	}
	return chosen
}
