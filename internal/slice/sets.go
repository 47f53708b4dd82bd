package slice

import (
	"errors"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/trace"
)

// sets gives each distinct set of nodes one label. A run makes few of them however long it is, so a
// slice is worked out going forward and no graph of the run is kept (Zhang, Gupta and Zhang, 2004).
type sets struct {
	bits   []string // by label
	labels map[string]trace.Label
	size   int

	// Nodes that have the same lines share a bit.
	nodes     []*flow.Node
	positions map[string]int
	singles   []trace.Label // by node

	joined [1 << 16]struct{ a, b, both trace.Label }
	room   []byte
}

const maxSets = 2 << 30

func newSets() *sets {
	return &sets{bits: []string{""}, labels: map[string]trace.Label{}, positions: map[string]int{}}
}

func (s *sets) err() error {
	if s.size > maxSets {
		return errors.New("the slice takes more than 2 GiB to work out; choose a smaller test with -run")
	}
	return nil
}

func (s *sets) label(bits []byte) trace.Label {
	label, known := s.labels[string(bits)]
	if !known {
		label = trace.Label(len(s.bits))
		s.bits = append(s.bits, string(bits))
		s.labels[s.bits[label]], s.size = label, s.size+len(bits)+64
	}
	return label
}

func (s *sets) union(a, b trace.Label) trace.Label {
	if a == b || a == 0 || b == 0 {
		return max(a, b)
	}
	return s.join(a, b)
}

func (s *sets) join(a, b trace.Label) trace.Label {
	known := &s.joined[(uint32(a)*0x9e3779b1+uint32(b)*0x85ebca6b)>>16]
	if known.a != a || known.b != b {
		long, short := s.bits[a], s.bits[b]
		if len(long) < len(short) {
			long, short = short, long
		}
		s.room = append(s.room[:0], long...)
		for i := range len(short) {
			s.room[i] |= short[i]
		}
		known.a, known.b, known.both = a, b, s.label(s.room)
	}
	return known.both
}

// with adds a node to a set.
func (s *sets) with(set trace.Label, n *flow.Node) trace.Label {
	for len(s.singles) <= int(n.ID) {
		s.singles = append(s.singles, 0)
	}
	if s.singles[n.ID] == 0 {
		var key []rune
		for _, line := range n.Lines {
			key = append(key, line&0x3fff, line>>14)
		}
		position, known := s.positions[string(key)]
		if !known {
			position = len(s.nodes)
			s.positions[string(key)], s.nodes = position, append(s.nodes, n)
		}
		bits := make([]byte, position/8+1)
		bits[position/8] = 1 << (position % 8)
		s.singles[n.ID] = s.label(bits)
	}
	return s.union(set, s.singles[n.ID])
}

func (s *sets) members(set trace.Label) (nodes []*flow.Node) {
	for i, n := range s.nodes {
		if bits := s.bits[set]; i/8 < len(bits) && bits[i/8]>>(i%8)&1 == 1 {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
