package setcover

import (
	"container/heap"
	"math/rand/v2"
	"slices"
)

// A Heuristic is a published way to reduce a suite. All but the last cover every element.
type Heuristic struct {
	Name   string
	Choose func(*Problem) []int
}

// Heuristics are there to be compared with [Solve].
var Heuristics = []Heuristic{
	{"greedy", Greedy},
	{"hgs", harroldGuptaSoffa},
	{"ge", func(p *Problem) []int { return p.complete(p.essential(), p.All(), nil) }},
	{"gre", greedyRedundantEssential},
	{"build-up", func(p *Problem) []int { return p.Prune(Greedy(p)) }},
	{"build-down", buildDown},
	{"clusters", func(p *Problem) []int { return Clustered(p, len(Greedy(p)), rand.New(rand.NewPCG(1, 2))) }},
}

// A Queue gives sets by a worth that can only fall, which it works out again only for the one in front.
type Queue[K any] struct {
	entries []queued[K]
	worth   func(set int) (K, bool)
	compare func(a, b K) int
}

type queued[K any] struct {
	set int
	key K
}

// NewQueue queues some sets. Those for which worth says false are dropped. The greatest comes first, and of equals the lowest numbered.
func NewQueue[K any](sets []int, worth func(set int) (K, bool), compare func(a, b K) int) *Queue[K] {
	q := &Queue[K]{worth: worth, compare: compare}
	for _, j := range sets {
		if key, ok := worth(j); ok {
			q.entries = append(q.entries, queued[K]{j, key})
		}
	}
	heap.Init(q)
	return q
}

func (q *Queue[K]) Len() int      { return len(q.entries) }
func (q *Queue[K]) Swap(a, b int) { q.entries[a], q.entries[b] = q.entries[b], q.entries[a] }
func (q *Queue[K]) Push(any)      {}

func (q *Queue[K]) Pop() any {
	q.entries = q.entries[:len(q.entries)-1]
	return nil
}

func (q *Queue[K]) Less(a, b int) bool {
	order := q.compare(q.entries[a].key, q.entries[b].key)
	return order > 0 || order == 0 && q.entries[a].set < q.entries[b].set
}

// All yields the sets in turn.
func (q *Queue[K]) All(yield func(int) bool) {
	for len(q.entries) > 0 {
		first := &q.entries[0]
		j := first.set
		key, ok := q.worth(j)
		if ok && q.compare(key, first.key) < 0 {
			first.key = key
			heap.Fix(q, 0)
		} else if heap.Pop(q); ok && !yield(j) {
			return
		}
	}
}

// Ratio orders the sets that add something by what they add for their cost.
func Ratio(sets []int, costs []float64, gain func(set int) float64) *Queue[float64] {
	return NewQueue(sets, func(j int) (float64, bool) {
		g := gain(j)
		return g / max(costs[j], 1e-12), g > 0
	}, func(a, b float64) int { return compare(a, b, 0) })
}

// Greedy takes again and again the set with most new elements for its cost.
func Greedy(p *Problem) []int { return GreedyAmong(p, p.All()) }

// GreedyAmong is Greedy with only some of the sets to choose from.
func GreedyAmong(p *Problem, sets []int) []int { return p.complete(nil, sets, nil) }

// complete goes on greedily from the chosen sets, among those that fit if fits is set. Fits may take it that a set which does is taken.
func (p *Problem) complete(chosen, among []int, fits func(set int) bool) []int {
	counts := p.Counts(chosen)
	for j := range Ratio(among, p.Costs, func(j int) (n float64) {
		for _, e := range p.Sets[j] {
			n += float64(1 - min(counts[e], 1))
		}
		return n
	}).All {
		if fits == nil || fits(j) {
			chosen = append(chosen, j)
			for _, e := range p.Sets[j] {
				counts[e]++
			}
		}
	}
	return chosen
}

// essential lists the sets that alone have some element.
func (p *Problem) essential() []int {
	counts := p.Counts(p.All())
	return slices.DeleteFunc(p.All(), func(j int) bool {
		return !slices.ContainsFunc(p.Sets[j], func(e uint32) bool { return counts[e] == 1 })
	})
}

// harroldGuptaSoffa prefers the set with most of the elements that have fewest holders. It knows nothing of costs.
func harroldGuptaSoffa(p *Problem) (chosen []int) {
	holders := p.Counts(p.All())
	for j := range NewQueue(p.All(), func(j int) (rarities []int32, _ bool) {
		for _, e := range p.Sets[j] {
			if holders[e] > 0 {
				rarities = append(rarities, -holders[e])
			}
		}
		slices.SortFunc(rarities, func(a, b int32) int { return int(b - a) })
		return rarities, rarities != nil
	}, slices.Compare).All {
		chosen = append(chosen, j)
		for _, e := range p.Sets[j] {
			holders[e] = 0
		}
	}
	return chosen
}

// greedyRedundantEssential is Chen and Lau's: drop the sets within others, take the essential ones, and be greedy only when neither helps.
// On a large problem it makes several greedy choices at a time.
func greedyRedundantEssential(p *Problem) (chosen []int) {
	for in := newInstance(p, p.All()); len(in.Sets) > 0; {
		sets, elements := make([]bool, len(in.Sets)), make([]bool, in.Elements)
		subsets(in.Sets, in.holders, sets, func(small, large int) { sets[small] = in.Costs[large] <= in.Costs[small] })
		in = in.without(sets, elements)
		essential := in.essential()
		next := in.complete(essential, in.All(), nil)
		next = next[:min(max(len(essential), 1, len(next)*in.Size()>>21), len(next))]
		for e, n := range in.Counts(next) {
			elements[e] = n > 0
		}
		chosen, in = append(chosen, in.original(next)...), in.without(make([]bool, len(in.Sets)), elements)
	}
	return chosen
}

// buildDown drops the set with least for its cost, for as long as nothing is lost by that.
func buildDown(p *Problem) []int {
	costs := make([]float64, len(p.Sets))
	for j, set := range p.Sets {
		costs[j] = p.Costs[j] / float64(len(set)+1)
	}
	return (&Problem{p.Sets, costs, p.Elements}).Prune(p.All())
}
