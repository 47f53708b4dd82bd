package setcover

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

// Within returns sets that cost at most a budget together, and have as many elements as it finds a way to in some time.
// A cover, if one is known, is a good place to start from.
func Within(ctx context.Context, p *Problem, budget float64, cover []int, limit time.Duration) (best []int) {
	most, end, random := -1, time.Now().Add(limit), rand.New(rand.NewPCG(1, 2))
	try := func(start []int) {
		left := budget*(1+1e-12) - p.Cost(start)
		if left < 0 {
			return
		}
		chosen := p.complete(start, p.All(), func(j int) bool {
			fits := p.Costs[j] <= left
			if fits {
				left -= p.Costs[j]
			}
			return fits
		})
		if n := p.Covered(chosen); n > most || n == most && p.Cost(chosen) <= p.Cost(best) {
			best, most = p.Prune(chosen), n
		}
	}
	try(nil)
	if cover != nil {
		order := GreedyAmong(p, cover)
		for spent, n := 0.0, 0; n <= len(order); n++ {
			if n == len(order) || spent+p.Costs[order[n]] > budget*(1+1e-12) {
				try(order[:n])
				break
			}
			spent += p.Costs[order[n]]
		}
	}
	// Greed is misled by a cheap set that leaves no room for a far better one.
	fitting := slices.DeleteFunc(p.All(), func(j int) bool { return p.Costs[j] > budget })
	if len(fitting) > 0 {
		try([]int{slices.MaxFunc(fitting, func(a, b int) int { return len(p.Sets[a]) - len(p.Sets[b]) })})
	}
	all := p.Covered(fitting)
	for idle := 0; most < all && idle < 2000 && time.Now().Before(end) && ctx.Err() == nil; idle++ {
		before, start := most, slices.Clone(best)
		random.Shuffle(len(start), func(a, b int) { start[a], start[b] = start[b], start[a] })
		start = start[min(random.IntN(3), len(start)):]
		if j := fitting[random.IntN(len(fitting))]; !slices.Contains(start, j) {
			start = append(start, j)
		}
		for p.Cost(start) > budget && len(start) > 1 {
			start = start[1:]
		}
		if try(start); most > before {
			idle = 0
		}
	}
	slices.Sort(best)
	return best
}

// A Point is some sets with their cost, and what they have of two kinds of element.
type Point struct {
	Chosen        []int
	Cost          float64
	First, Second int
}

// Front returns the choices that it finds which no other beats on cost and on both counts, cheapest first. The second problem has the
// same sets with other elements. Each point's Chosen shares its array with others'.
func Front(first, second *Problem, cover []int) (front []Point) {
	var points []Point
	for _, among := range [][]int{first.All(), cover} {
		// Each weight of the second kind against the first gives one greedy order, whose every beginning is a choice.
		for _, weight := range []float64{0, 0.05, 0.25, 1, 4, 1e6} {
			weight *= float64(first.Elements) / float64(max(second.Elements, 1))
			met, at := [2][]bool{make([]bool, first.Elements), make([]bool, second.Elements)}, Point{Chosen: make([]int, 0, len(among))}
			fresh := func(kind, j int, take bool) (n int) {
				for _, e := range []*Problem{first, second}[kind].Sets[j] {
					if !met[kind][e] {
						n, met[kind][e] = n+1, take
					}
				}
				return n
			}
			for j := range Ratio(among, first.Costs, func(j int) float64 { return float64(fresh(0, j, false)) + weight*float64(fresh(1, j, false)) }).All {
				at = Point{append(at.Chosen, j), at.Cost + first.Costs[j], at.First + fresh(0, j, true), at.Second + fresh(1, j, true)}
				points = append(points, at)
			}
			if second.Elements == 0 {
				break
			}
		}
	}
	slices.SortStableFunc(points, func(a, b Point) int {
		return compare(a.Cost, b.Cost, compare(float64(b.First), float64(a.First), b.Second-a.Second))
	})
	most := make([]int, second.Elements+2) // by a count of the second kind: one more than the most of the first that comes with at least that
	for _, p := range points {
		if p.First+1 > most[p.Second] {
			front = append(front, p)
			for n := p.Second; n >= 0 && most[n] <= p.First; n-- {
				most[n] = p.First + 1
			}
		}
	}
	return front
}
