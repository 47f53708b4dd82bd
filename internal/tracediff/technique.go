package tracediff

import (
	"context"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/store"
	"github.com/winnow/winnow/internal/trace"
)

// The ways to select tests by their traces on the base. None is safe, and they are here only to be compared with winnow's own.
const (
	defUse        = "def-use"
	dynamicSlice  = "dynamic slice"
	relevantSlice = "relevant slice"
)

// Techniques names the ways that [Select] tries.
func Techniques() []string { return []string{defUse, dynamicSlice, relevantSlice} }

// Select returns, for each of some tests, the techniques that select it. All select one whose trace is too long to follow.
func Select(ctx context.Context, o Options, st *store.Store, tests []*Test) (by [][]string, err error) {
	by = make([][]string, len(tests))
	c := &comparison{Options: o, store: st}
	return by, c.with(ctx, func() error {
		base := c.sides[Base]
		if err := base.build(ctx, c, tests); err != nil {
			return err
		}
		for i, t := range tests {
			if !base.has(t) || base.binaries[base.byPath[t.Package]] == "" {
				continue
			}
			if by[i], err = base.selecting(ctx, t); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *side) selecting(ctx context.Context, t *Test) (by []string, err error) {
	recording, err := s.trace(ctx, t)
	if recording != nil {
		defer recording.Remove()
	}
	if _, refused := errors.AsType[trace.TooLarge](err); refused || err == nil && recording.Size > longTrace {
		return Techniques(), nil
	} else if err != nil {
		return nil, err
	}
	changed := func(stmt *flow.Stmt) bool { return s.seeds[stmt.ID] || s.beside[stmt.ID] }
	selects := func(technique string) {
		if !slices.Contains(by, technique) {
			by = append(by, technique)
		}
	}
	for _, technique := range []string{dynamicSlice, relevantSlice} {
		err = errors.Join(err, recording.Replay(ctx, s.Program, trace.Observer{
			Relevant: technique == relevantSlice,
			Join:     func(a, b trace.Label) trace.Label { return a | b },
			Step: func(n *flow.Node, label trace.Label) trace.Label {
				if changed(n.Stmt) {
					label = affected
				}
				if label != 0 && n.IsObserved() {
					selects(technique)
				}
				return label
			},
			Edge: func(from, to *flow.Stmt, kind flow.Kind) {
				if kind == flow.Data && (changed(from) || changed(to)) {
					selects(defUse)
				}
			},
		}))
	}
	return by, err
}
