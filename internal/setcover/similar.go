package setcover

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A sketch has a byte of the least hash of a set, for each of 64 hashes. Sets agree in about their Jaccard similarity of those.
type sketch [8]uint64

func sketchOf(set []uint32) (s sketch) {
	var least [64]uint32
	for _, e := range set {
		first := (uint64(e) + 1) * 0x9e3779b97f4a7c15
		first = (first ^ first>>29) * 0xbf58476d1ce4e5b9
		h, stride := uint32(first>>32), uint32(first^first>>21)|1
		for i := range least {
			h += stride
			least[i] = max(least[i], h)
		}
	}
	for i, h := range least {
		s[i/8] |= uint64(h*2654435761>>24) << (i % 8 * 8)
	}
	return s
}

func (s *sketch) distance(other *sketch) (n int) {
	const low = 0x7f7f7f7f7f7f7f7f
	for i := range s {
		x := s[i] ^ other[i]
		n += bits.OnesCount64((x&low + low | x) &^ low)
	}
	return n
}

// maxCompared is how many sets any one is compared with: first among all, and then among its neighbours.
const maxCompared = 1024

// A spreading knows of each set the nearest of those taken before it, and how far that is.
type spreading struct {
	*Problem
	sketches     []sketch
	far, nearest []int
}

func (s *spreading) farther(a, b int) int {
	return cmp.Or(s.far[b]-s.far[a], len(s.Sets[b])-len(s.Sets[a]), a-b)
}

// take moves n of some sets to their front, each time the farthest from those before.
func (s *spreading) take(sets []int, n int) {
	if n == 0 {
		return
	}
	next := slices.Index(sets, slices.MinFunc(sets, s.farther))
	for i := range n {
		sets[i], sets[next] = sets[next], sets[i]
		next = i + 1
		for at := next; at < len(sets); at++ {
			j := sets[at]
			if d := s.sketches[j].distance(&s.sketches[sets[i]]); d < s.far[j] {
				s.far[j], s.nearest[j] = d, sets[i]
			}
			if s.far[j] >= s.far[sets[next]] && s.farther(j, sets[next]) < 0 {
				next = at
			}
		}
	}
}

// Spread orders n of the sets so that each is the least like those before it, from the largest on.
// It also gives each set's nearest among those. Past the first [maxCompared], a set is compared only
// with those and with the sets that lie by the same one of them, which keeps the work linear.
func Spread(p *Problem, n int) (order, nearest []int) {
	s := &spreading{p, make([]sketch, len(p.Sets)), slices.Repeat([]int{math.MaxInt32}, len(p.Sets)), p.All()}
	for j, set := range p.Sets {
		s.sketches[j] = sketchOf(set)
	}
	order = p.All()
	if s.take(order, min(n, maxCompared)); n > maxCompared {
		rest := order[maxCompared:]
		slices.SortFunc(rest, func(a, b int) int { return cmp.Or(s.nearest[a]-s.nearest[b], a-b) })
		for neighbours := range slices.Chunk(rest, maxCompared) {
			s.take(neighbours, len(neighbours))
		}
		slices.SortFunc(rest, s.farther)
	}
	// A set's nearest comes before it, and stands in for its own if it is not among the n.
	for i, j := range order {
		if i < n {
			s.nearest[j] = j
		} else {
			s.nearest[j] = s.nearest[s.nearest[j]]
		}
	}
	return order[:n], s.nearest
}

// Clustered divides the sets into n groups of like ones, and draws one from each.
func Clustered(p *Problem, n int, random *rand.Rand) (chosen []int) {
	centres, nearest := Spread(p, n)
	groups := map[int][]int{}
	for j, centre := range nearest {
		groups[centre] = append(groups[centre], j)
	}
	for _, centre := range centres {
		chosen = append(chosen, groups[centre][random.IntN(len(groups[centre]))])
	}
	return chosen
}
