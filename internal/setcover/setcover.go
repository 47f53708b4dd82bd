// Package setcover chooses sets whose union has every element, as cheaply as it can, and says how much cheaper any choice could be.
//
// Dominance and forced choices shrink the problem and split it (simplify.go). Each part then gets a Lagrangian bound
// (bound.go), and a local search (search.go) takes turns with branch and bound until the two meet or the time is up.
// Turns are measured in work and not by the clock, so more time only ever continues the same search.
package setcover

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A Problem has sets of elements below some number, each in rising order and with a cost that is not negative.
// An element that no set has does not count.
type Problem struct {
	Sets     [][]uint32
	Costs    []float64
	Elements int
}

// Size counts the elements of all the sets.
func (p *Problem) Size() (n int) {
	for _, set := range p.Sets {
		n += len(set)
	}
	return n
}

// Cost adds up that of some sets.
func (p *Problem) Cost(chosen []int) (sum float64) {
	for _, j := range chosen {
		sum += p.Costs[j]
	}
	return sum
}

// All lists the sets.
func (p *Problem) All() []int {
	all := make([]int, len(p.Sets))
	for j := range all {
		all[j] = j
	}
	return all
}

// Counts says for each element how many of some sets have it.
func (p *Problem) Counts(chosen []int) []int32 {
	counts := make([]int32, p.Elements)
	for _, j := range chosen {
		for _, e := range p.Sets[j] {
			counts[e]++
		}
	}
	return counts
}

// Covered counts the elements that some sets have.
func (p *Problem) Covered(chosen []int) int {
	return len(slices.DeleteFunc(p.Counts(chosen), func(n int32) bool { return n == 0 }))
}

// Holders returns for each element the sets that have it.
func (p *Problem) Holders() [][]uint32 {
	holders, room := make([][]uint32, p.Elements), make([]uint32, p.Size())
	for e, n := range p.Counts(p.All()) {
		holders[e], room = room[:0:n], room[n:]
	}
	for j, set := range p.Sets {
		for _, e := range set {
			holders[e] = append(holders[e], uint32(j))
		}
	}
	return holders
}

// Prune drops the sets that the others make redundant, the dearest first.
func (p *Problem) Prune(chosen []int) []int {
	counts, order := p.Counts(chosen), slices.Clone(chosen)
	slices.SortStableFunc(order, func(a, b int) int { return compare(p.Costs[b], p.Costs[a], len(p.Sets[a])-len(p.Sets[b])) })
	return slices.DeleteFunc(order, func(j int) bool {
		if slices.ContainsFunc(p.Sets[j], func(e uint32) bool { return counts[e] == 1 }) {
			return false
		}
		for _, e := range p.Sets[j] {
			counts[e]--
		}
		return true
	})
}

func compare(a, b float64, ifEqual int) int {
	if a < b {
		return -1
	} else if a > b {
		return 1
	}
	return ifEqual
}

// unit returns the least by which two covers' costs can differ.
func (p *Problem) unit() float64 {
	const scale = 1e6
	var common int64
	for _, cost := range p.Costs {
		whole := math.Round(cost * scale)
		if math.Abs(whole-cost*scale) > 1e-6*min(whole, 1) || whole > 1<<52 {
			return 1e-9 * slices.Max(p.Costs)
		}
		for n := int64(whole); n != 0; {
			common, n = n, common%n
		}
	}
	return float64(max(common, 1)) / scale
}

// A Solution is a cover, in rising order. None costs less than Bound.
type Solution struct {
	Chosen      []int
	Cost, Bound float64
}

// Solve returns the best cover that it finds in about some time. It is sooner if it proves that one is the best.
func Solve(ctx context.Context, p *Problem, limit time.Duration) (s Solution) {
	end := time.Now().Add(limit)
	taken, parts := simplify(newInstance(p, p.All()))
	s.Chosen, s.Bound = taken, p.Cost(taken)
	left := 0
	for _, part := range parts {
		left += part.Size()
	}
	for _, part := range parts {
		share := time.Duration(float64(time.Until(end)) * math.Sqrt(float64(part.Size())/float64(left)))
		one := &solver{ctx: ctx, whole: p, unit: part.unit(), cost: math.Inf(1), end: time.Now().Add(share), random: rand.New(rand.NewPCG(1, 2))}
		s.Bound += one.solve(part)
		s.Chosen, left = append(s.Chosen, one.best...), left-part.Size()
	}
	s.Chosen = p.Prune(s.Chosen)
	slices.Sort(s.Chosen)
	if s.Cost = p.Cost(s.Chosen); s.Bound > s.Cost*(1-1e-9) {
		s.Bound = s.Cost
	}
	return s
}

// A solver works on one part of a problem.
type solver struct {
	ctx    context.Context
	whole  *Problem
	unit   float64
	end    time.Time
	random *rand.Rand

	best []int // numbered as in the whole problem
	cost float64
	work int // that is left of this turn
}

func (s *solver) isLate() bool { return time.Now().After(s.end) || s.ctx.Err() != nil }

func (s *solver) offer(chosen []int) {
	if cost := s.whole.Cost(chosen); cost < s.cost-s.unit/2 {
		s.best, s.cost = slices.Clone(chosen), cost
	}
}

// aim is the most that a better cover can cost, with room for rounding.
func (s *solver) aim() float64 { return s.cost - s.unit + 1e-10*s.cost }

// solve returns a lower bound.
func (s *solver) solve(in *instance) float64 {
	s.offer(in.original(in.Prune(Greedy(in.Problem))))
	s.work = math.MaxInt
	root := s.ascend(in, in.firstPrices(), 0, 1000, true)
	for turn := max(1<<18, 4*in.Size()); root.value <= s.aim() && !s.isLate(); turn *= 2 {
		s.work = turn
		s.improve(in.core(root, s.aim(), s.best))
		// Proof is out of reach while the gap is wide.
		if s.work = turn; root.value < 0.9*s.cost {
			s.work /= 8
		}
		if s.branch(in, slices.Clone(root.prices), nil) {
			return s.cost
		}
	}
	return min(math.Ceil(root.value/s.unit-1e-6)*s.unit, s.cost)
}
