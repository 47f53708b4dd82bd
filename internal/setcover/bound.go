package setcover

import (
	"math"
	"slices"
	"time"
)

// A bound puts a price on each element in place of the need to cover it. No cover costs less than its value.
type bound struct {
	value   float64
	prices  []float64
	reduced []float64 // each set's cost less the prices of its elements
	taken   []float64 // how often each was worth taking, which is near its share in the linear relaxation
}

func (in *instance) firstPrices() []float64 {
	prices := slices.Repeat([]float64{math.Inf(1)}, in.Elements)
	for j, set := range in.Sets {
		for _, e := range set {
			prices[e] = min(prices[e], in.Costs[j]/float64(len(set)))
		}
	}
	return prices
}

// ascend raises the bound by subgradient steps. At the root it also tries the covers that the prices suggest.
func (s *solver) ascend(in *instance, prices []float64, spent float64, steps int, isRoot bool) bound {
	best := bound{value: math.Inf(-1), taken: make([]float64, len(in.Sets))}
	reduced, slope, direction := make([]float64, len(in.Sets)), make([]float64, in.Elements), make([]float64, in.Elements)
	pace, idle, size, end := 0.5, 0, in.Size(), time.Now().Add(time.Until(s.end)/3)
	for step := 0; step < steps && pace > 1e-4 && best.value <= s.aim() && (step == 0 || !isRoot || time.Now().Before(end) && s.ctx.Err() == nil); step++ {
		value := spent
		for e, price := range prices {
			value, slope[e] = value+price, 1
		}
		for j, set := range in.Sets {
			r := in.Costs[j]
			for _, e := range set {
				r -= prices[e]
			}
			if reduced[j], best.taken[j] = r, 0.9*best.taken[j]; r < 0 {
				value, best.taken[j] = value+r, best.taken[j]+0.1
				for _, e := range set {
					slope[e]--
				}
			}
		}
		if s.work, idle = s.work-size/4, idle+1; value > best.value {
			best.value, best.prices, best.reduced, idle = value, append(best.prices[:0], prices...), append(best.reduced[:0], reduced...), 0
		} else if idle > max(steps/60, 4) {
			pace, idle = pace*0.6, 0
		}
		if isRoot && step%40 == 39 {
			s.offer(in.original(in.Prune(in.suggested(reduced))))
		}
		length := 0.0
		for e := range direction {
			if direction[e] = slope[e] + 0.7*direction[e]; prices[e] == 0 && direction[e] < 0 {
				direction[e] = 0
			}
			length += direction[e] * direction[e]
		}
		for e := 0; e < len(prices) && length > 0; e++ {
			prices[e] = max(prices[e]+pace*(1.02*s.cost-value)/length*direction[e], 0)
		}
	}
	return best
}

// suggested takes the sets that are worth their cost, and covers the rest greedily.
func (in *instance) suggested(reduced []float64) (chosen []int) {
	for j, r := range reduced {
		if r < 0 {
			chosen = append(chosen, j)
		}
	}
	return in.complete(chosen, in.All(), nil)
}

// core keeps the sets that a better cover is likeliest to have, and those of the best so far.
func (in *instance) core(b bound, aim float64, best []int) (core *instance, start []int) {
	const each = 8
	gone, inBest := slices.Repeat([]bool{true}, len(in.Sets)), map[int]bool{}
	for _, holders := range in.holders {
		nearest := slices.SortedFunc(slices.Values(holders), func(x, y uint32) int { return compare(b.reduced[x], b.reduced[y], int(x)-int(y)) })
		for n, j := range nearest {
			// A weak bound is a poor guide.
			gone[j] = gone[j] && (b.value+b.reduced[j] > aim || n >= each && b.value > 0.9*aim)
		}
	}
	for _, j := range best {
		inBest[j] = true
	}
	for j := range gone {
		gone[j] = gone[j] && !inBest[in.origin[j]]
	}
	core = in.without(gone, make([]bool, in.Elements))
	for j, original := range core.origin {
		if inBest[original] {
			start = append(start, j)
		}
	}
	return core, start
}

// branch reports whether it has ruled out every better cover that has some sets.
func (s *solver) branch(in *instance, prices []float64, chosen []int) bool {
	if in.Elements == 0 {
		s.offer(chosen)
		return true
	} else if slices.ContainsFunc(in.holders, func(holders []uint32) bool { return len(holders) == 0 }) {
		return true
	} else if s.work -= 2 * in.Size(); s.work < 0 || s.isLate() {
		return false
	}
	b := s.ascend(in, prices, s.whole.Cost(chosen), 40, false)
	if b.value > s.aim() {
		return true
	}
	sets, elements, pivot := make([]bool, len(in.Sets)), make([]bool, in.Elements), -1
	take := func(j int, sets, elements []bool, chosen []int) []int {
		sets[j] = true
		for _, e := range in.Sets[j] {
			elements[e] = true
		}
		return append(slices.Clip(chosen), in.origin[j])
	}
	doubt := func(j int) float64 { return in.Costs[j] * min(b.taken[j], 1-b.taken[j]) }
	for j, r := range b.reduced {
		switch {
		case b.value+r > s.aim():
			sets[j] = true
		case b.value-r > s.aim() || slices.ContainsFunc(in.Sets[j], func(e uint32) bool { return len(in.holders[e]) == 1 }):
			chosen = take(j, sets, elements, chosen)
		case pivot < 0 || doubt(j) > doubt(pivot):
			pivot = j
		}
	}
	descend := func(sets, elements []bool, chosen []int) bool {
		var left []float64
		for e, price := range b.prices {
			if !elements[e] {
				left = append(left, price)
			}
		}
		return s.branch(in.without(sets, elements), left, chosen)
	}
	if pivot >= 0 {
		if with := slices.Clone(elements); !descend(sets, with, take(pivot, sets, with, chosen)) {
			return false
		}
	}
	return descend(sets, elements, chosen)
}
