package tracediff

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/sequence"
	"github.com/winnow/winnow/internal/trace"
)

// An instance is one time that a point was passed.
type instance struct {
	point  int32
	node   int32 // for a statement's own point, its first
	time   int   // among the instances of its side
	number uint64
	text   *[]byte
}

type item = sequence.Item[instance]

const (
	// MaxTimes is where counting the differences of one statement stops.
	MaxTimes = 100_000

	// agreement is how many values in a row must match for the traces to be in step again.
	agreement = 4

	// maxUnordered bounds the distinct values kept of the points whose order varies.
	maxUnordered = 1 << 20
)

// A ledger folds the instances that only one side has into a difference for each statement.
type ledger struct {
	*comparison
	list    []*Difference
	times   map[*Difference]int
	byPoint []*Difference
	byStmt  [2]map[*flow.Stmt]*Difference
	counts  [][2]int // by point
	enough  []atomic.Bool
	queues  [][2][]*item
}

// itemise goes through both traces again, and lists what differs at some points in the order that it happened.
func (c *comparison) itemise(ctx context.Context, runs [2]*run, suspects map[int32]*suspect, rewired []rewiring) ([]*Difference, error) {
	wanted := make([]*suspect, len(c.points)+1)
	for id, s := range suspects {
		wanted[id] = s
	}
	l := &ledger{
		comparison: c, byPoint: make([]*Difference, len(wanted)), byStmt: [2]map[*flow.Stmt]*Difference{{}, {}},
		times: map[*Difference]int{}, counts: make([][2]int, len(wanted)), enough: make([]atomic.Bool, len(wanted)),
		queues: make([][2][]*item, len(wanted)),
	}
	var chunks, spare [2]chan []item
	var loose [2][]item
	for side := range chunks {
		chunks[side], spare[side] = make(chan []item, 16), make(chan []item, 32)
	}
	replayed := make(chan error)
	go func() {
		replayed <- c.both(func(s *side) error {
			defer close(chunks[s.index])
			time, turns := 0, make([]uint64, len(wanted))
			_, err := runs[s.index].Scan(ctx, s.Program, func(n *flow.Node) bool { return wanted[s.points[n.ID]] != nil }, func(b *trace.Batch) {
				var chunk []item
				select {
				case chunk = <-spare[s.index]:
				default:
				}
				for _, passage := range b.Passages {
					point, text := s.points[passage.Node], b.Text(passage)
					if time++; l.enough[point].Load() {
						continue
					}
					one := item{Value: instance{point, passage.Node, time, passage.Number, nil}, Key: keyOf(point, passage.Number, text)}
					// Where both sides pass a point equally often, a value that comes a turn late is another value, and no missed turn.
					if turns[point]++; !wanted[point].unordered && runs[Base].tallies[point].count == runs[Work].tallies[point].count {
						one.Key = keyOf(point, one.Key+turns[point], nil)
					}
					if text != nil {
						one.Value.text = new(slices.Clone(text))
					}
					if !wanted[point].unordered {
						chunk = append(chunk, one)
					} else if len(loose[s.index]) < maxUnordered {
						loose[s.index] = append(loose[s.index], one)
					}
				}
				chunks[s.index] <- chunk
			})
			return err
		})
	}()
	receive := func(side int) func(func([]item) bool) {
		return func(yield func([]item) bool) {
			for chunk := range chunks[side] {
				yield(chunk) // it reads to the end
				spare[side] <- chunk[:0]
			}
		}
	}
	sequence.Diff(receive(Base), receive(Work), agreement, l.differ)
	if err := <-replayed; err != nil {
		return nil, err
	}
	l.differ(surplus(loose[Base], loose[Work]), surplus(loose[Work], loose[Base]))
	if len(loose[Base])+len(loose[Work]) > 0 {
		for _, d := range l.list {
			if d.Place().Changed {
				l.times[d] = 0 // which of several equal values is the odd one is not known, but the change comes first
			}
		}
		slices.SortStableFunc(l.list, func(a, b *Difference) int { return l.times[a] - l.times[b] })
	}

	for point, d := range l.byPoint {
		if d != nil {
			d.Times = [2]int{max(d.Times[Base], l.counts[point][Base]), max(d.Times[Work], l.counts[point][Work])}
		}
	}
	for _, r := range rewired {
		s := c.sides[r.side]
		var stmts [2]*flow.Stmt
		stmts[r.side], stmts[1-r.side] = s.Stmts[r.to], c.sides[1-r.side].Stmts[slices.Index(c.sides[1-r.side].pairs, s.pairs[r.to])]
		d := l.entry(stmts)
		d.From[r.side] = append(d.From[r.side], *s.place(s.Stmts[r.from]))
	}
	return l.list, nil
}

// surplus returns the items of one list that the other has fewer of.
func surplus(list, other []item) (more []item) {
	counts := map[uint64]int{}
	for _, one := range other {
		counts[one.Key]++
	}
	for _, one := range list {
		if counts[one.Key]--; counts[one.Key] < 0 {
			more = append(more, one)
		}
	}
	return more
}

// differ takes in a stretch in which the traces are out of step. Within it, each point's instances are paired in order.
func (l *ledger) differ(base, work []item) {
	for side, items := range [2][]item{base, work} {
		for i := range items {
			queue := &l.queues[items[i].Value.point][side]
			*queue = append(*queue, &items[i])
		}
	}
	taken := func(point int32) (pair [2]*item) {
		for side := range pair {
			if queue := &l.queues[point][side]; len(*queue) > 0 {
				pair[side], *queue = (*queue)[0], (*queue)[1:]
			}
		}
		return pair
	}
	for i := range max(len(base), len(work)) {
		for _, items := range [2][]item{work, base} {
			if i >= len(items) {
				continue
			}
			if pair := taken(items[i].Value.point); pair != [2]*item{} && (pair[Base] == nil || pair[Work] == nil || pair[Base].Key != pair[Work].Key) {
				l.note(items[i].Value.point, pair)
			}
		}
	}
}

func (l *ledger) note(point int32, pair [2]*item) {
	for side, one := range pair {
		if one != nil && l.counts[point][side] < MaxTimes {
			l.counts[point][side]++
		} else if one != nil {
			l.enough[point].Store(true)
		}
	}
	if l.byPoint[point] != nil {
		return
	}
	var stmts [2]*flow.Stmt
	values, time := [2]string{}, math.MaxInt
	for side, s := range l.sides {
		if one := pair[side]; one != nil {
			n := s.Nodes[one.Value.node]
			// Where the other side did not run the call, one of its arguments says little.
			if stmts[side], time = n.Stmt, min(time, one.Value.time); pair[1-side] != nil || !n.Argument {
				values[side] = trace.Show(n, one.Value.number, *cmp.Or(one.Value.text, new([]byte)))
			}
		} else if i := slices.Index(s.points, point); i >= 0 {
			stmts[side] = s.Nodes[i].Stmt
		}
	}
	known := len(l.list)
	d := l.entry(stmts)
	if l.byPoint[point] = d; len(l.list) > known {
		l.times[d] = time
	}
	if d.Values == [2]string{} {
		d.Values = values
	}
}

// entry returns the difference of a pair of statements.
func (l *ledger) entry(stmts [2]*flow.Stmt) *Difference {
	for side, stmt := range stmts {
		if d := l.byStmt[side][stmt]; d != nil {
			return d
		}
	}
	d := new(Difference)
	for side, stmt := range stmts {
		if stmt != nil {
			d.Places[side], l.byStmt[side][stmt] = l.sides[side].place(stmt), d
		}
	}
	l.list = append(l.list, d)
	return d
}
