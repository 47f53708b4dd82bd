package tracediff

import (
	"context"
	"slices"
	"strconv"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/sequence"
	"github.com/winnow/winnow/internal/trace"
)

// An instance is one time that a point was passed.
type instance struct {
	point  int32
	node   int32 // for a statement's own point, its first
	number uint64
	text   *string
}

type item = sequence.Item[instance]

const (
	chunkSize = 1 << 13

	// agreement is how many values in a row must match for the traces to be in step again.
	agreement = 4

	// maxUnordered bounds the distinct values kept of the points whose order varies.
	maxUnordered = 1 << 20
)

// A ledger folds the instances that only one side has into a difference for each statement.
type ledger struct {
	*comparison
	list    []*Difference
	byPoint []*Difference
	byStmt  [2]map[*flow.Stmt]*Difference
	counts  [][2]int // by point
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
		counts: make([][2]int, len(wanted)), queues: make([][2][]*item, len(wanted)),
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
			var chunk []item
			add := func(point, node int32, number uint64, text []byte) {
				if wanted[point] == nil {
					return
				}
				one := item{Value: instance{point, node, number, nil}, Key: keyOf(point, number, text)}
				if text != nil {
					one.Value.text = new(string(text))
				}
				if wanted[point].unordered {
					loose[s.index] = append(loose[s.index], one)[:min(len(loose[s.index])+1, maxUnordered)]
				} else if chunk = append(chunk, one); len(chunk) == chunkSize {
					chunks[s.index] <- chunk
					select {
					case chunk = <-spare[s.index]:
					default:
						chunk = make([]item, 0, chunkSize)
					}
				}
			}
			defer func() { chunks[s.index] <- chunk }()
			return runs[s.index].Replay(ctx, s.Program, trace.Observer{
				Begin: func(stmt *flow.Stmt) { add(s.stmtPoints[stmt.ID], stmt.Nodes[0].ID, 0, nil) },
				Value: func(n *flow.Node, number uint64, text []byte) { add(s.nodePoints[n.ID], n.ID, number, text) },
			})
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
		if one != nil {
			l.counts[point][side]++
		}
	}
	if l.byPoint[point] != nil {
		return
	}
	var stmts [2]*flow.Stmt
	var values [2]string
	for side, s := range l.sides {
		if one := pair[side]; one != nil {
			n := s.Nodes[one.Value.node]
			stmts[side], values[side] = n.Stmt, show(n, one.Value)
		} else if i := slices.Index(s.nodePoints, point); i >= 0 {
			stmts[side] = s.Nodes[i].Stmt
		} else if i := slices.Index(s.stmtPoints, point); i >= 0 {
			stmts[side] = s.Stmts[i]
		}
	}
	known := len(l.list)
	if l.byPoint[point] = l.entry(stmts); len(l.list) > known {
		l.byPoint[point].Values = values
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

func show(n *flow.Node, one instance) string {
	switch {
	case one.text != nil:
		return *one.text
	case n.Event == flow.Decided || n.Constant != nil && n.Constant.Truth:
		return strconv.FormatBool(one.number == 1)
	case n.HasValue():
		return strconv.FormatInt(int64(one.number), 10)
	}
	return ""
}
