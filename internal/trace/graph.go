package trace

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/flow"
)

// A Graph is every step of one run, with what it depended on. Steps are numbered in order of time, from one.
type Graph struct {
	Steps  []Step
	Cut    bool             // they are only the first
	Values map[Label]string // of the steps that have one

	// Panicked is the statement in which the last panic began, with all that it was about to use.
	Panicked *flow.Stmt
	Cause    Label
}

// A Step is one time that a node ran or, without a node, two dependences together.
type Step struct {
	Node int32 // from one
	From [2]Label
}

// maxSteps keeps a graph within a few hundred megabytes.
const maxSteps = 1 << 23

var errFull = errors.New("the graph is full")

// A Width is which dependences a graph has.
type Width int

// The widths. Only a dynamic graph has values.
const (
	Thin Width = iota
	Dynamic
	Relevant
)

// Graph returns the dependences of the run.
func (r *Recording) Graph(ctx context.Context, p *flow.Program, width Width) (*Graph, error) {
	g, unwinding := &Graph{Steps: make([]Step, 1), Values: map[Label]string{}}, 0
	add := func(s Step) Label {
		g.Steps = append(g.Steps, s)
		return Label(len(g.Steps) - 1)
	}
	var last Label
	err := r.Replay(ctx, p, Observer{
		Relevant: width == Relevant, Thin: width == Thin,
		Join: func(a, b Label) Label { return add(Step{0, [2]Label{a, b}}) },
		Step: func(n *flow.Node, in Label) Label {
			last = add(Step{n.ID + 1, [2]Label{in}})
			return last
		},
		Value: func(n *flow.Node, number uint64, text []byte) {
			if width == Dynamic && g.Steps[last].Node == n.ID+1 {
				g.Values[last] = Show(n, number, text)
			}
		},
		Panic: func(s *flow.Stmt, cause Label) {
			// The callers are cut short too, straight after.
			if g.Panicked == nil || len(g.Steps)-unwinding > 1000 {
				g.Panicked, g.Cause = s, cause
			}
			unwinding = len(g.Steps)
		},
		Err: func() error {
			if len(g.Steps) > maxSteps {
				return errFull
			}
			return nil
		},
	})
	if g.Cut = r.Cut || errors.Is(err, errFull); errors.Is(err, errFull) {
		err = nil
	}
	return g, err
}

// Slice marks the steps that some others depend on, and those too.
func (g *Graph) Slice(from ...Label) []bool {
	in, latest := make([]bool, len(g.Steps)), Label(0)
	for _, step := range from {
		in[step], latest = true, max(latest, step)
	}
	for i := latest; i > 0; i-- {
		if in[i] {
			in[g.Steps[i].From[0]], in[g.Steps[i].From[1]] = true, true
		}
	}
	return in
}
