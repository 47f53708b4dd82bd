package tracediff

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"strconv"
	"time"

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
}

// maxOutputs bounds how many prints have their order compared.
const maxOutputs = 1 << 20

var seed = maphash.MakeSeed()

func keyOf(point int32, number uint64, text []byte) uint64 {
	if text != nil {
		number = maphash.Bytes(seed, text)
	}
	key := (number + uint64(point)*0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	return key ^ key>>31
}

func (s *side) record(ctx context.Context, c *comparison, t *Test) (r *run, err error) {
	r = &run{tallies: make([]tally, len(c.points)+1), labels: make([]trace.Label, len(s.Stmts)), sources: make([][]int32, len(s.Stmts))}
	if !s.has(t) {
		return r, nil
	}
	if r.Recording, err = s.trace(ctx, t); err != nil {
		return r, err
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
	return r, err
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

func (r *run) verdict(name string) string {
	if r.Recording == nil {
		return ""
	} else if got := r.Tests[name]; got != nil && got.Verdict != "" && !r.Failed {
		return got.Verdict
	}
	return runner.Fail
}

// A suspect is a point that differs, unless further runs show that it varies anyway.
type suspect struct {
	unordered bool // its values come in an order that varies
}

// Each side runs again this often, for as long as that is quick or the differences may be chance.
const (
	repeats    = 4
	repeatTime = 2 * time.Second
)

// trusts reports whether one rerun is enough for a difference that is not known to rest on chance.
// Reruns are most of the time where many tests differ, and by then they have shown whether the suite varies.
func (c *comparison) trusts() bool { return c.steadyReruns >= 8*repeats && !c.varied }

// compare fills in a test's verdicts and differences.
func (c *comparison) compare(ctx context.Context, t *Test) error {
	long := false
	pair := func(follow bool) (runs [2]*run, err error) {
		if err = c.both(func(s *side) (err error) {
			runs[s.index], err = s.record(ctx, c, t)
			return err
		}); err != nil || !follow || runs[Base].Recording == nil || runs[Base].seed == nil && runs[Work].seed == nil && !c.seedsAtStart() {
			return runs, err
		}
		long = max(runs[Base].Size, runs[Work].Size) > longTrace
		return runs, c.both(func(s *side) error {
			if long {
				runs[s.index].labels = s.static()
				return nil
			}
			return s.follow(ctx, runs[s.index])
		})
	}
	remove := func(runs [2]*run) {
		for _, r := range runs {
			if r != nil && r.Recording != nil {
				r.Remove()
			}
		}
	}
	began := time.Now()
	first, err := pair(true)
	defer remove(first)
	if err != nil {
		return err
	}
	if t.Verdicts = [2]string{first[Base].verdict(t.Name), first[Work].verdict(t.Name)}; t.Verdicts[Base] == "" {
		return nil
	}

	for side, r := range first {
		if r.seed != nil {
			t.Change = c.sides[side].place(r.seed)
		}
	}
	labels := c.labelsOf(first)
	suspects, rewired := map[int32]*suspect{}, c.rewired(first)
	overtaken := c.overtaken(first)
	chance := len(rewired) > 0 || overtaken != nil
	for id := int32(1); int(id) <= len(c.points); id++ {
		if labels[id]&affected != 0 && first[Base].tallies[id] != first[Work].tallies[id] {
			suspects[id], chance = new(suspect), chance || labels[id]&unsteady != 0
		}
	}
	tells := func() bool {
		for id := range suspects {
			if p := c.points[id-1]; p.telling && (p.effect || first[Base].tallies[id].count == first[Work].tallies[id].count) {
				return true
			}
		}
		return len(rewired) > 0 || t.Verdicts[Base] != t.Verdicts[Work]
	}
	for n := 0; n < repeats && (tells() || overtaken != nil) && (time.Since(began) < repeatTime || chance && (n == 0 || n == 1 && !long)); n++ {
		again, err := pair(len(rewired) > 0)
		if remove(again); err != nil {
			return err
		}
		for side := range again {
			c.varied = c.varied || !chance && !slices.Equal(first[side].tallies, again[side].tallies)
		}
		for id, s := range suspects {
			for side := range again {
				was, is := first[side].tallies[id], again[side].tallies[id]
				if s.unordered = s.unordered || was != is; was.bag != is.bag || s.unordered && first[Base].tallies[id].bag == first[Work].tallies[id].bag {
					delete(suspects, id)
				}
			}
		}
		if !slices.Equal(first[Base].outputs, again[Base].outputs) || !slices.Equal(first[Work].outputs, again[Work].outputs) {
			overtaken = nil
		}
		still := c.rewired(again)
		rewired = slices.DeleteFunc(rewired, func(r rewiring) bool { return !slices.Contains(still, r) })
		if !chance {
			if c.steadyReruns++; c.trusts() {
				break
			}
		}
	}
	if tells() {
		t.Differences, err = c.itemise(ctx, first, suspects, rewired)
	}
	if len(t.Differences) == 0 && overtaken != nil {
		t.Differences = []*Difference{overtaken}
	}
	return err
}

// overtaken returns the first place at which the sides make the same prints in another order, if the change has a part in that.
func (c *comparison) overtaken(runs [2]*run) *Difference {
	var orders [2][]int32
	for side, s := range c.sides {
		for _, node := range runs[side].outputs {
			orders[side] = append(orders[side], s.outputs[node])
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(orders[Base])), slices.Sorted(slices.Values(orders[Work]))) {
		return nil
	}
	for i := range orders[Base] {
		if orders[Base][i] == orders[Work][i] {
			continue
		}
		d, labels := &Difference{Times: [2]int{1, 1}}, trace.Label(0)
		for side, s := range c.sides {
			stmt := s.Nodes[runs[side].outputs[i]].Stmt
			d.Places[side], d.Values[side], labels = s.place(stmt), "is output number "+strconv.Itoa(i+1), labels|runs[side].labels[stmt.ID]
		}
		if labels&affected != 0 {
			return d
		}
	}
	return nil
}

// seedsAtStart reports whether a variable's first value or a function's header changed, which no trace shows as a statement.
func (c *comparison) seedsAtStart() bool {
	return slices.ContainsFunc(c.sides[:], func(s *side) bool {
		return slices.ContainsFunc(s.Stmts, func(stmt *flow.Stmt) bool {
			return s.seeds[stmt.ID] && (stmt.Func.Decl == nil || stmt.Kind == flow.Implicit)
		})
	})
}

// labelsOf returns, by point, the labels that its statements had on either side.
func (c *comparison) labelsOf(runs [2]*run) []trace.Label {
	labels := make([]trace.Label, len(c.points)+1)
	for side, s := range c.sides {
		for _, stmt := range s.Stmts {
			if label := runs[side].labels[stmt.ID]; label != 0 {
				for _, n := range stmt.Nodes {
					labels[s.points[n.ID]] |= label
				}
			}
		}
	}
	return labels
}

// A rewiring is a dependence between two unchanged statements that only one side has.
type rewiring struct {
	side     int
	from, to int32 // statements of that side
}

// rewired passes over a statement that the other side feeds from changed code, which may be the same thing rewritten.
func (c *comparison) rewired(runs [2]*run) (found []rewiring) {
	var byPair [2]map[int32]int32
	for side, s := range c.sides {
		byPair[side] = map[int32]int32{}
		for to, sources := range runs[side].sources {
			if len(sources) > 0 {
				byPair[side][s.pairs[to]] = int32(to)
			}
		}
	}
	for side, s := range c.sides {
		other := c.sides[1-side]
		for pair, to := range byPair[side] {
			twin, ran := byPair[1-side][pair]
			if pair == 0 || !ran || s.Stmts[to].Kind == flow.Implicit || (runs[side].labels[to]|runs[1-side].labels[twin])&affected == 0 {
				continue
			}
			for _, from := range runs[side].sources[to] {
				if s.pairs[from] != 0 && s.Stmts[from].Kind == flow.Simple && !slices.ContainsFunc(runs[1-side].sources[twin], func(theirs int32) bool {
					return other.pairs[theirs] == 0 || other.pairs[theirs] == s.pairs[from]
				}) {
					found = append(found, rewiring{side, from, to})
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b rewiring) int { return cmp.Or(a.side-b.side, int(a.to-b.to), int(a.from-b.from)) })
	return found
}
