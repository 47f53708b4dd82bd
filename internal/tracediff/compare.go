package tracediff

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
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
}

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
	p := s.byPath[t.Package]
	if r.Recording, err = s.recorder.Record(ctx, p, s.binaries[p], []string{t.Name}); err != nil {
		return nil, err
	}
	add := func(point int32, number uint64, text []byte) {
		key, sum := keyOf(point, number, text), &r.tallies[point]
		sum.count, sum.ordered, sum.bag = sum.count+1, sum.ordered*0x100000001b3+key, sum.bag+key
	}
	return r, r.Replay(ctx, s.Program, trace.Observer{
		Join: func(a, b trace.Label) trace.Label { return a | b },
		Step: func(n *flow.Node, label trace.Label) trace.Label {
			if s.seeds[n.Stmt.ID] {
				label |= affected
			}
			if n.Unsteady {
				label |= unsteady
			}
			r.labels[n.Stmt.ID] |= label
			return label
		},
		Begin: func(stmt *flow.Stmt) {
			if s.reached[stmt.ID] = true; s.stmtPoints[stmt.ID] != 0 {
				add(s.stmtPoints[stmt.ID], 0, nil)
			}
		},
		Value: func(n *flow.Node, number uint64, text []byte) { add(s.nodePoints[n.ID], number, text) },
		Edge: func(from, to *flow.Stmt, kind flow.Kind) {
			if kind == flow.Data && !slices.Contains(r.sources[to.ID], from.ID) {
				r.sources[to.ID] = append(r.sources[to.ID], from.ID)
			}
		},
	})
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

// compare fills in a test's verdicts and differences.
func (c *comparison) compare(ctx context.Context, t *Test) error {
	pair := func() (runs [2]*run, err error) {
		err = c.both(func(s *side) (err error) {
			runs[s.index], err = s.record(ctx, c, t)
			return err
		})
		return runs, err
	}
	remove := func(runs [2]*run) {
		for _, r := range runs {
			if r != nil && r.Recording != nil {
				r.Remove()
			}
		}
	}
	began := time.Now()
	first, err := pair()
	defer remove(first)
	if err != nil {
		return err
	}
	if t.Verdicts = [2]string{first[Base].verdict(t.Name), first[Work].verdict(t.Name)}; t.Verdicts[Base] == "" {
		return nil
	}

	labels := c.labelsOf(first)
	suspects, rewired := map[int32]*suspect{}, c.rewired(first)
	chance := len(rewired) > 0
	for id := int32(1); int(id) <= len(c.points); id++ {
		if labels[id]&affected != 0 && first[Base].tallies[id] != first[Work].tallies[id] {
			suspects[id], chance = new(suspect), chance || labels[id]&unsteady != 0
		}
	}
	tells := func() bool {
		for id := range suspects {
			if c.points[id-1].telling {
				return true
			}
		}
		return len(rewired) > 0
	}
	for n := 0; n < repeats && tells() && (time.Since(began) < repeatTime || chance && n < 2); n++ {
		again, err := pair()
		if remove(again); err != nil {
			return err
		}
		for id, s := range suspects {
			for side := range again {
				was, is := first[side].tallies[id], again[side].tallies[id]
				if s.unordered = s.unordered || was != is; was.bag != is.bag || s.unordered && first[Base].tallies[id].bag == first[Work].tallies[id].bag {
					delete(suspects, id)
				}
			}
		}
		still := c.rewired(again)
		rewired = slices.DeleteFunc(rewired, func(r rewiring) bool { return !slices.Contains(still, r) })
	}
	if !tells() {
		return nil
	}
	t.Differences, err = c.itemise(ctx, first, suspects, rewired)
	return err
}

// labelsOf returns, by point, the labels that its statements had on either side.
func (c *comparison) labelsOf(runs [2]*run) []trace.Label {
	labels := make([]trace.Label, len(c.points)+1)
	for side, s := range c.sides {
		for _, stmt := range s.Stmts {
			if label := runs[side].labels[stmt.ID]; label != 0 {
				labels[s.stmtPoints[stmt.ID]] |= label
				for _, n := range stmt.Nodes {
					labels[s.nodePoints[n.ID]] |= label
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
