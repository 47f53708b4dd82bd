package machine

import (
	"math"
	"slices"
)

// An edge is a step that a walk may take, and must take so many times.
type edge struct{ from, to, times int }

// postman returns a shortest closed walk from node zero that takes each edge often enough, as positions of edges.
// It is nil if that would be over [MaxSteps].
// All edges must be reachable from that node, and it from them, and those that must be taken must hang together with it.
//
// This is the directed Chinese postman problem: a flow of least cost adds steps until each node is left
// as often as it is entered, and the walk is then an Euler circuit.
func postman(nodes int, edges []edge) []int {
	f := &flow{edges: edges, extra: make([]int, len(edges)), surplus: make([]int, nodes), at: make([][]int, nodes)}
	for i, e := range edges {
		if e.from != e.to {
			f.surplus[e.to], f.surplus[e.from] = f.surplus[e.to]+e.times, f.surplus[e.from]-e.times
			f.at[e.from], f.at[e.to] = append(f.at[e.from], i), append(f.at[e.to], i)
		}
	}
	for slices.Max(f.surplus) > 0 {
		f.measure()
		for node := range nodes {
			for f.surplus[node] > 0 && f.push(node) {
				if f.surplus[node]--; f.added > MaxSteps {
					return nil
				}
			}
		}
	}
	unused := make([][]int, nodes)
	for i, e := range slices.Backward(edges) {
		unused[e.from] = append(unused[e.from], slices.Repeat([]int{i}, e.times+f.extra[i])...)
	}
	var walk, stack []int
	for node := 0; len(stack) > 0 || len(unused[node]) > 0; {
		if last := len(unused[node]) - 1; last >= 0 {
			i := unused[node][last]
			unused[node], stack, node = unused[node][:last], append(stack, i), edges[i].to
		} else {
			i := stack[len(stack)-1]
			stack, walk, node = stack[:len(stack)-1], append(walk, i), edges[i].from
		}
	}
	slices.Reverse(walk)
	return walk
}

// A flow is extra steps. It grows only along shortest paths, so it stays the cheapest of its size.
type flow struct {
	edges    []edge
	extra    []int
	added    int     // their sum, which never falls from one push to the next
	surplus  []int   // how much more often each node is entered than left
	at       [][]int // each node's edges, both ways
	distance []int
	busy     []bool // on the path in hand, or known to lead nowhere
}

// cross returns where an edge leads from one of its ends, and at what cost. Going backwards undoes an extra step.
func (f *flow) cross(i, node int) (far, cost int, ok bool) {
	if e := f.edges[i]; e.from == node {
		return e.to, 1, true
	}
	return f.edges[i].from, -1, f.extra[i] > 0
}

// measure finds how far each node is from one with a surplus.
func (f *flow) measure() {
	f.distance, f.busy = slices.Repeat([]int{math.MaxInt}, len(f.at)), make([]bool, len(f.at))
	var queue []int
	for node, surplus := range f.surplus {
		if surplus > 0 {
			f.distance[node], f.busy[node], queue = 0, true, append(queue, node)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		node := queue[0]
		f.busy[node] = false
		for _, i := range f.at[node] {
			if far, cost, ok := f.cross(i, node); ok && f.distance[node]+cost < f.distance[far] {
				if f.distance[far] = f.distance[node] + cost; !f.busy[far] {
					f.busy[far], queue = true, append(queue, far)
				}
			}
		}
	}
}

// push sends one step's worth from a node to one that is short, along a shortest path.
func (f *flow) push(node int) bool {
	if f.surplus[node] < 0 {
		f.surplus[node]++
		return true
	}
	f.busy[node] = true
	for _, i := range f.at[node] {
		if far, cost, ok := f.cross(i, node); ok && !f.busy[far] && f.distance[far] == f.distance[node]+cost && f.push(far) {
			f.extra[i], f.added, f.busy[node] = f.extra[i]+cost, f.added+cost, false
			return true
		}
	}
	return false
}
