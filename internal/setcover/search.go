package setcover

import "slices"

// A walk is a local search that stays cheaper than the best cover, and weighs each element more the longer it goes uncovered
// (after Gao, Yao, Weise and Li, 2015).
type walk struct {
	*instance
	members, uncovered list

	counts, sums []uint32 // by element: how many members have it, and their numbers added up
	weights      []int64
	stakes       []int64 // by set: the weight that would be lost without it, or gained with it
	moved        []int   // the step at which it last came or went
	rested       []bool  // a neighbour has moved since it went
	cost         float64
	step, work   int
}

// A list can be sampled, and loses any entry in one step.
type list struct {
	entries []uint32
	at      []int32 // from one
}

func (l *list) add(n uint32) {
	l.entries = append(l.entries, n)
	l.at[n] = int32(len(l.entries))
}

func (l *list) remove(n uint32) {
	last := l.entries[len(l.entries)-1]
	l.entries[l.at[n]-1], l.at[last] = last, l.at[n]
	l.entries, l.at[n] = l.entries[:len(l.entries)-1], 0
}

func (w *walk) add(j uint32) {
	stake := w.stakes[j]
	for _, e := range w.Sets[j] {
		switch w.counts[e] {
		case 0:
			w.uncovered.remove(e)
			w.share(e, -w.weights[e])
		case 1:
			w.stakes[w.sums[e]] -= w.weights[e]
		}
		w.counts[e], w.sums[e] = w.counts[e]+1, w.sums[e]+j
	}
	w.members.add(j)
	w.stakes[j], w.moved[j], w.cost, w.work = stake, w.step, w.cost+w.Costs[j], w.work+len(w.Sets[j])
}

func (w *walk) remove(j uint32) {
	stake := w.stakes[j]
	for _, e := range w.Sets[j] {
		if w.counts[e], w.sums[e] = w.counts[e]-1, w.sums[e]-j; w.counts[e] == 0 {
			w.uncovered.add(e)
			w.share(e, w.weights[e])
		} else if w.counts[e] == 1 {
			w.stakes[w.sums[e]] += w.weights[e]
		}
	}
	w.members.remove(j)
	w.stakes[j], w.moved[j], w.rested[j], w.cost, w.work = stake, w.step, false, w.cost-w.Costs[j], w.work+len(w.Sets[j])
}

func (w *walk) share(e uint32, weight int64) {
	for _, j := range w.holders[e] {
		w.stakes[j], w.rested[j] = w.stakes[j]+weight, true
	}
	w.work += len(w.holders[e])
}

// before reports whether one set has less at stake for its cost than another, or if sign is -1 more. Ties go to the one that has waited longer.
func (w *walk) before(a, b uint32, sign float64) bool {
	return compare(sign*float64(w.stakes[a])*w.Costs[b], sign*float64(w.stakes[b])*w.Costs[a], w.moved[a]-w.moved[b]) < 0
}

// sampled is how many members are looked at, where there are far more.
const sampled = 64

func (s *solver) improve(in *instance, start []int) {
	w := &walk{
		instance: in, members: list{at: make([]int32, len(in.Sets))}, uncovered: list{at: make([]int32, in.Elements)},
		counts: make([]uint32, in.Elements), sums: make([]uint32, in.Elements), weights: slices.Repeat([]int64{1}, in.Elements),
		stakes: make([]int64, len(in.Sets)), moved: make([]int, len(in.Sets)), rested: make([]bool, len(in.Sets)),
	}
	for e := range uint32(in.Elements) {
		w.uncovered.add(e)
		w.share(e, 1)
	}
	for _, j := range start {
		w.add(uint32(j))
	}
	// A cover is copied only when the walk is about to lose it, since on a large problem they come one after another.
	var since []uint32 // the moves since the best cover that is not copied yet
	unsaved, aim := false, s.aim()
	save := func() {
		members := map[uint32]bool{}
		for _, j := range slices.Concat(w.members.entries, since) {
			members[j] = !members[j]
		}
		var chosen []int
		for j, is := range members {
			if is {
				chosen = append(chosen, in.origin[j])
			}
		}
		slices.Sort(chosen)
		s.offer(chosen)
		unsaved, since = false, nil
	}
	note := func(j uint32) {
		if unsaved {
			since = append(since, j)
		}
	}
	for w.step = 1; w.work < s.work && (w.step%256 != 0 || !s.isLate()); w.step++ {
		if len(w.uncovered.entries) == 0 && w.cost <= aim {
			unsaved, since, aim = true, since[:0], w.cost-s.unit+1e-10*w.cost
		} else if len(since) > len(w.members.entries) {
			save()
		}
		if len(w.uncovered.entries) > 0 {
			holders := in.holders[w.uncovered.entries[s.random.IntN(len(w.uncovered.entries))]]
			best := holders[s.random.IntN(len(holders))]
			for _, j := range holders {
				if w.rested[j] && (!w.rested[best] || w.before(j, best, -1)) {
					best = j
				}
			}
			w.add(best)
			note(best)
		}
		for w.cost > aim && len(w.members.entries) > 0 {
			members := w.members.entries
			worst, n := members[s.random.IntN(len(members))], min(len(members), 4*sampled)
			if n < len(members) {
				n = sampled
			}
			for i := range n {
				j := members[i]
				if n < len(members) {
					j = members[s.random.IntN(len(members))]
				}
				if isNew := w.moved[j] >= w.step-1; !isNew && (w.moved[worst] >= w.step-1 || w.before(j, worst, 1)) {
					worst = j
				}
			}
			w.remove(worst)
			note(worst)
			w.work += n
		}
		for _, e := range w.uncovered.entries {
			w.weights[e]++
			for _, j := range in.holders[e] {
				w.stakes[j]++
			}
			w.work += len(in.holders[e])
		}
	}
	if unsaved {
		save()
	}
}
