package tracediff

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/trace"
)

// A suspect is a point that differs, unless further runs show that it varies anyway.
type suspect struct {
	unordered bool // its values come in an order that varies
}

// findings are the ways in which a test's first runs differ, less those that reruns have shown to vary.
type findings struct {
	first     [2]*run
	suspects  map[int32]*suspect // by point
	rewired   []rewiring
	overtaken *Difference
	verdict   bool // the verdicts differ
	chance    bool // some of that may rest on chance
}

// compare fills in a test's verdicts and differences, and reports whether it behaves differently.
func (c *comparison) compare(ctx context.Context, t *Test) (differs bool, err error) {
	began := time.Now()
	first, err := c.recordBoth(ctx, t, true)
	defer remove(first)
	if err != nil {
		return false, err
	}
	c.report.Hindered = cmp.Or(c.report.Hindered, first[Work].Refused)
	if t.Verdicts = [2]string{first[Base].verdict, first[Work].verdict}; t.Verdicts[Base] == "" {
		return false, nil
	}
	for side, r := range first {
		if r.seed != nil {
			t.Change = c.sides[side].place(r.seed)
		}
	}
	f := c.find(first)
	for done := 0; (f.tell(c.points) || f.overtaken != nil) && c.patience.allows(done, f.chance, isLong(first), time.Since(began)); done++ {
		again, err := c.recordBoth(ctx, t, len(f.rewired) > 0)
		if remove(again); err != nil {
			return false, err
		}
		if !f.chance {
			c.patience.note(slices.Equal(first[Base].tallies, again[Base].tallies) && slices.Equal(first[Work].tallies, again[Work].tallies))
		}
		f.dropVarying(again, c.rewired(again))
	}
	if f.tell(c.points) {
		t.Differences, err = c.itemise(ctx, first, f.suspects, f.rewired)
	}
	if len(t.Differences) == 0 && f.overtaken != nil {
		t.Differences = []*Difference{f.overtaken}
	}
	return len(t.Differences) > 0 || f.verdict, err
}

func (c *comparison) find(first [2]*run) *findings {
	f := &findings{first: first, suspects: map[int32]*suspect{}, rewired: c.rewired(first), overtaken: c.overtaken(first)}
	// No label shows what the scheduler decided.
	f.chance = len(f.rewired) > 0 || f.overtaken != nil || first[Base].concurrent || first[Work].concurrent
	labels := c.labelsOf(first)
	for id := int32(1); int(id) <= len(c.points); id++ {
		if labels[id]&affected != 0 && first[Base].tallies[id] != first[Work].tallies[id] {
			f.suspects[id], f.chance = new(suspect), f.chance || labels[id]&unsteady != 0
		}
	}
	explained := f.tell(c.points)
	f.verdict = first[Base].verdict != first[Work].verdict
	f.chance = f.chance || f.verdict && !explained
	return f
}

// tell reports whether the findings are a difference of behaviour, apart from the order of the output.
func (f *findings) tell(points []point) bool {
	for id := range f.suspects {
		if p := points[id-1]; p.telling && (p.effect || f.first[Base].tallies[id].count == f.first[Work].tallies[id].count) {
			return true
		}
	}
	return len(f.rewired) > 0 || f.verdict
}

// dropVarying drops what went another way in a rerun of the same side.
func (f *findings) dropVarying(again [2]*run, rewired []rewiring) {
	for side, first := range f.first {
		for id, s := range f.suspects {
			was, is := first.tallies[id], again[side].tallies[id]
			if s.unordered = s.unordered || was != is; was.bag != is.bag || s.unordered && f.first[Base].tallies[id].bag == f.first[Work].tallies[id].bag {
				delete(f.suspects, id)
			}
		}
		if !slices.Equal(first.outputs, again[side].outputs) {
			f.overtaken = nil
		}
		f.verdict = f.verdict && first.verdict == again[side].verdict
	}
	f.rewired = slices.DeleteFunc(f.rewired, func(r rewiring) bool { return !slices.Contains(rewired, r) })
}

const (
	maxReruns     = 4
	rerunTime     = 2 * time.Second
	trustedReruns = 32
)

// patience decides how often the sides run again. It knows of the reruns for differences that are not known to rest on chance.
// Those are most of the time where many tests differ, and soon show whether the suite varies.
type patience struct {
	steady int
	varied bool
}

func (p *patience) note(steady bool) { p.steady, p.varied = p.steady+1, p.varied || !steady }

// allows reports whether a test that has had some reruns, and taken some time, gets another.
func (p *patience) allows(done int, chance, long bool, spent time.Duration) bool {
	switch {
	case done == maxReruns || done > 0 && !chance && p.steady >= trustedReruns && !p.varied:
		return false
	case spent < rerunTime:
		return true
	}
	return chance && (done == 0 || done == 1 && !long)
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
