package trace

import (
	"context"
	"strconv"

	"github.com/winnow/winnow/internal/flow"
)

// A Passage is one time that a node ran, with its value. A statement's first node stands for its beginning.
type Passage struct {
	Node   int32
	text   int32 // from one
	Number uint64
}

// A Batch is some passages in order.
type Batch struct {
	Passages []Passage
	texts    [][]byte
}

// Text returns the value of a passage, or nil if that is a number.
func (b *Batch) Text(p Passage) []byte {
	if p.text == 0 {
		return nil
	}
	return b.texts[p.text-1]
}

func (b *Batch) add(node int32, number uint64, text []byte) {
	p := Passage{Node: node, Number: number}
	if text != nil {
		b.texts = append(b.texts, text)
		p.text = int32(len(b.texts))
	}
	b.Passages = append(b.Passages, p)
}

// Show words a node's value. It is empty if the node has none.
func Show(n *flow.Node, number uint64, text []byte) string {
	switch {
	case text != nil:
		return string(text)
	case n.Event == flow.Decided || n.Constant != nil && n.Constant.Truth:
		return strconv.FormatBool(number == 1)
	case n.HasValue() && n.Unsigned:
		return strconv.FormatUint(number, 10)
	case n.HasValue():
		return strconv.FormatInt(int64(number), 10)
	}
	return ""
}

// Scan passes on the values of some nodes, and returns the statements that ran, in order of their first time.
// It follows no dependence, and is several times as fast as a replay. A batch is valid only during the call.
func (r *Recording) Scan(ctx context.Context, p *flow.Program, wanted func(*flow.Node) bool, take func(*Batch)) (ran []*flow.Stmt, err error) {
	type entry struct {
		stmt, index int32
		event       flow.Event
		wanted, met bool
	}
	type statement struct {
		opening []*flow.Node // what is known as soon as it begins
		ran     bool
	}
	nodes, stmts := make([]entry, len(p.Nodes)), make([]statement, len(p.Stmts))
	// A statement is looked at when it is first met, so that a short trace of a large program is quick.
	meet := func(s *flow.Stmt) {
		guarded := 0
		for _, n := range s.Nodes {
			guarded, nodes[n.ID] = max(guarded, n.Skip), entry{s.ID, int32(n.Index), n.Event, wanted(n), true}
			if nodes[n.ID].wanted && (n.Op == flow.Begin || n.Constant != nil && n.Index >= guarded) {
				stmts[s.ID].opening = append(stmts[s.ID].opening, n)
			}
		}
	}
	var b Batch
	frames, current := []entry{{}}, 0 // each frame's last event
	err = r.read(ctx, func(s *stream) error {
		for s.more() {
			number := s.index(len(nodes) + firstNode)
			switch number {
			case switched:
				current = s.index(len(frames))
				continue
			case entered:
				s.number()
				if current = s.index(len(frames) + 1); current == len(frames) {
					frames = append(frames, entry{})
				}
				if frames[current].stmt = -1; s.number() == 0 {
					s.number()
				}
				continue
			case exited:
				s.number()
				continue
			}
			id := int32(number - firstNode)
			if !nodes[id].met {
				meet(p.Nodes[id].Stmt)
			}
			n, last := nodes[id], &frames[current]
			if n.stmt != last.stmt || n.index <= last.index {
				begun := &stmts[n.stmt]
				if !begun.ran {
					begun.ran, ran = true, append(ran, p.Stmts[n.stmt])
				}
				for _, known := range begun.opening {
					if known.Constant == nil {
						b.add(known.ID, 0, nil)
					} else {
						b.add(known.ID, known.Constant.Number, known.Constant.Text)
					}
				}
			}
			switch *last = n; n.event {
			case flow.Counted, flow.Decided:
				if value := s.changed(id, s.number()); n.wanted {
					b.Passages = append(b.Passages, Passage{Node: id, Number: value})
				}
			case flow.Described:
				if text := s.text(); n.wanted {
					b.add(id, 0, text)
				}
			case flow.Pointed, flow.Spanned, flow.Referred:
				s.changed(id, s.number())
				s.number()
				s.number()
			case flow.Keyed, flow.Spawned, flow.Unwound:
				s.number()
			}
		}
		take(&b)
		b.Passages, b.texts = b.Passages[:0], b.texts[:0]
		return nil
	})
	return ran, err
}
