package tracediff

import (
	"context"
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/trace"
)

// The bits of a label.
const (
	affected trace.Label = 1 << iota // by the change
	unsteady                         // by something that may vary from run to run
)

// A tally sums up what one point did in a run.
type tally struct {
	count        int
	ordered, bag uint64 // hashes of its values
}

// A run is the sum of one trace.
type run struct {
	*trace.Recording
	tallies []tally       // by point, from one
	labels  []trace.Label // by statement
	sources [][]int32     // by statement, those whose values reached it
	outputs []int32       // the nodes that printed, in order
	seed    *flow.Stmt    // the first changed statement that ran

	verdict    string // empty if the side lacks the test
	concurrent bool
}

// maxOutputs bounds how many prints have their order compared.
const maxOutputs = 1 << 20

var seed = maphash.MakeSeed()

func keyOf(point int32, number uint64, text []byte) uint64 {
	if text != nil {
		number = numberOf(text)
	}
	key := (number + uint64(point)*0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	return key ^ key>>31
}

// numberOf gives a text that says a number or a truth the value that it would have outside an interface.
func numberOf(text []byte) uint64 {
	switch {
	case string(text) == "false":
		return 0
	case string(text) == "true":
		return 1
	case len(text) > 0 && (text[0] == '-' || '0' <= text[0] && text[0] <= '9'):
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return uint64(n)
		} else if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
			return n
		}
	}
	return maphash.Bytes(seed, text)
}

// recordBoth traces a test on both sides and, if asked to, follows the change through the traces.
func (c *comparison) recordBoth(ctx context.Context, t *Test, follow bool) (runs [2]*run, err error) {
	if err = c.both(func(s *side) (err error) {
		runs[s.index], err = s.record(ctx, c, t)
		return err
	}); err != nil || !follow || runs[Base].Recording == nil || runs[Base].seed == nil && runs[Work].seed == nil && !c.seedsAtStart() {
		return runs, err
	}
	return runs, c.both(func(s *side) error {
		if isLong(runs) {
			runs[s.index].labels = s.static()
			return nil
		}
		return s.follow(ctx, runs[s.index])
	})
}

func isLong(runs [2]*run) bool { return max(runs[Base].Size, runs[Work].Size) > longTrace }

func remove(runs [2]*run) {
	for _, r := range runs {
		if r.Recording != nil {
			r.Remove()
		}
	}
}

func (s *side) record(ctx context.Context, c *comparison, t *Test) (r *run, err error) {
	r = &run{tallies: make([]tally, len(c.points)+1), labels: make([]trace.Label, len(s.Stmts)), sources: make([][]int32, len(s.Stmts))}
	if !s.has(t) {
		return r, nil
	}
	if r.Recording, err = s.trace(ctx, t); err != nil {
		return r, err
	}
	r.verdict = runner.Fail
	if got := r.Tests[t.Name]; got != nil && got.Verdict != "" && !r.Failed {
		r.verdict = got.Verdict
	}
	ran, err := r.Scan(ctx, s.Program, func(n *flow.Node) bool { return s.points[n.ID] != 0 || s.outputs[n.ID] != 0 }, func(b *trace.Batch) {
		for _, passage := range b.Passages {
			point := s.points[passage.Node]
			if s.outputs[passage.Node] != 0 && len(r.outputs) < maxOutputs {
				r.outputs = append(r.outputs, passage.Node)
			}
			if point == 0 {
				continue
			}
			key, sum := keyOf(point, passage.Number, b.Text(passage)), &r.tallies[point]
			sum.count, sum.ordered, sum.bag = sum.count+1, sum.ordered*0x100000001b3+key, sum.bag+key
		}
	})
	for _, stmt := range ran {
		if s.reached[stmt.ID] = true; r.seed == nil && s.seeds[stmt.ID] && stmt.Kind != flow.Implicit {
			r.seed = stmt
		}
	}
	r.concurrent = slices.ContainsFunc(ran, isConcurrent)
	return r, err
}

// isConcurrent reports whether a statement may let goroutines run side by side.
func isConcurrent(s *flow.Stmt) bool {
	return slices.ContainsFunc(s.Nodes, func(n *flow.Node) bool {
		return n.Unsteady && s.Nodes[0].Event == flow.Spawned ||
			n.Op == flow.Summary && n.Call.Static() != nil && n.Call.Static().Name() == "Parallel"
	})
}

// longTrace is the size from which following a change through a trace takes seconds. The static slice then stands in for that.
const longTrace = 64 << 20

// follow finds the statements that the change affected in a run, and the data that flowed between statements.
func (s *side) follow(ctx context.Context, r *run) error {
	return r.Replay(ctx, s.Program, trace.Observer{
		Join: func(a, b trace.Label) trace.Label { return a | b },
		Step: func(n *flow.Node, label trace.Label) trace.Label {
			label |= s.own(n)
			r.labels[n.Stmt.ID] |= label
			return label
		},
		Edge: func(from, to *flow.Stmt, kind flow.Kind) {
			if kind == flow.Data && !slices.Contains(r.sources[to.ID], from.ID) {
				r.sources[to.ID] = append(r.sources[to.ID], from.ID)
			}
		},
	})
}

// own returns the label that a node has of itself.
func (s *side) own(n *flow.Node) (label trace.Label) {
	if s.seeds[n.Stmt.ID] {
		label |= affected
	}
	if n.Unsteady {
		label |= unsteady
	}
	return label
}

func (s *side) followStatically() []trace.Label {
	g, labels := flow.NewGraph(s.Program), make([]trace.Label, len(s.Stmts))
	for _, bit := range []trace.Label{affected, unsteady} {
		for id, in := range g.Slice(slices.DeleteFunc(slices.Clone(s.Nodes), func(n *flow.Node) bool { return s.own(n)&bit == 0 }), true) {
			if in {
				labels[s.Nodes[id].Stmt.ID] |= bit
			}
		}
	}
	return labels
}

// seedsAtStart reports whether a variable's first value or a function's header changed, which no trace shows as a statement.
func (c *comparison) seedsAtStart() bool {
	return slices.ContainsFunc(c.sides[:], func(s *side) bool {
		return slices.ContainsFunc(s.Stmts, func(stmt *flow.Stmt) bool {
			return s.seeds[stmt.ID] && (stmt.Func.Decl == nil || stmt.Kind == flow.Implicit)
		})
	})
}
