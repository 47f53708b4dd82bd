package flow

import "slices"

// findControl gives each node the branches that decide whether it runs: those with one way that
// must lead to it, and another that need not (Ferrante, Ottenstein and Warren).
func (f *Func) findControl() {
	nodes := f.Nodes
	if len(nodes) == 0 {
		return
	}
	last := len(nodes) - 1
	after := make([][]int, len(nodes))
	before := make([][]int, len(nodes))
	for i, n := range nodes {
		for _, next := range slices.Concat(n.next, n.fallen) {
			after[i], before[next.position] = append(after[i], next.position), append(before[next.position], i)
		}
	}

	// Post-dominators, by Cooper, Harvey and Kennedy's method on the reversed graph.
	rank, order := make([]int, len(nodes)), []int(nil)
	var visit func(int)
	visit = func(i int) {
		rank[i] = -1
		for _, earlier := range before[i] {
			if rank[earlier] == 0 {
				visit(earlier)
			}
		}
		order = append(order, i)
		rank[i] = len(order)
	}
	visit(last)
	dominator := slices.Repeat([]int{-1}, len(nodes))
	dominator[last] = last
	for changed := true; changed; {
		changed = false
		for _, i := range slices.Backward(order[:len(order)-1]) {
			best := -1
			for _, next := range after[i] {
				if dominator[next] >= 0 && best < 0 {
					best = next
				}
				for dominator[next] >= 0 && best != next {
					if rank[best] < rank[next] {
						best = dominator[best]
					} else {
						next = dominator[next]
					}
				}
			}
			changed, dominator[i] = changed || dominator[i] != best, best
		}
	}

	for i, branch := range nodes {
		if len(after[i]) < 2 || branch == f.Entry {
			continue
		}
		for _, at := range after[i] {
			for ; at >= 0 && at != dominator[i] && at != last; at = dominator[at] {
				if n := nodes[at]; !slices.Contains(n.Control, branch) {
					n.Control = append(n.Control, branch)
				}
			}
		}
	}
}

// Decides lists, for each branch of a function, the nodes that depend on it directly or through other branches.
func (f *Func) Decides() map[*Node][]*Node {
	direct, all := map[*Node][]*Node{}, map[*Node][]*Node{}
	for _, n := range f.Nodes {
		for _, branch := range n.Control {
			direct[branch] = append(direct[branch], n)
		}
	}
	for branch := range direct {
		seen := map[*Node]bool{}
		for pending := slices.Clone(direct[branch]); len(pending) > 0; pending = pending[1:] {
			if n := pending[0]; !seen[n] {
				seen[n], all[branch], pending = true, append(all[branch], n), append(pending, direct[n]...)
			}
		}
	}
	return all
}
