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
	var fresh []machine.Sequence
	var status machine.Status
	if o.Base == "" {
		fresh, err = o.sequences(goal)
	} else {
		var old *machine.Machine
		var earlier []machine.Sequence
		if old, earlier, err = o.older(); err != nil {
			return nil, err
		}
		for _, was := range earlier {
			if status, path := goal.Carry(old, was); path == nil {
				add(old, was, nil, status)
			} else {
				add(m, path, path, status)
			}
		}
		fresh, err = goal.Short(paths)
		status = machine.New
	}
	if err != nil {
		return nil, err
	}
	for _, path := range fresh {
		add(m, path, path, status)
	}
	if o.Budget > 0 {
		chosen := suite.afford(goal, paths, o.Budget)
		suite.Sequences, paths = covering.Pick(suite.Sequences, chosen), covering.Pick(paths, chosen)
	}
	suite.Covered = goal.Covered(paths)
	return suite, nil
}

func (o SequenceOptions) sequences(goal *machine.Goal) ([]machine.Sequence, error) {
	if o.Short || o.Budget > 0 {
		return goal.Short(nil)
	}
	return goal.Tour()
}

func (o SequenceOptions) older() (old *machine.Machine, sequences []machine.Sequence, err error) {
	if old, err = textfile.ReadText(o.Base, maxBytes, machine.Parse); err != nil {
		return nil, nil, err
	}
	goal, err := machine.NewGoal(old, o.Criterion)
	if err == nil {
		sequences, err = o.sequences(goal)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.Base, err)
	}
	return old, sequences, nil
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
