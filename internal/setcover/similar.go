package setcover

import (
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

// maxCompared bounds the pairs of sets that are compared.
const maxCompared = 1 << 28

// Spread orders n of the sets so that each is the least like those before it, from the largest on.
// It also gives each set's nearest among those. Past a bound on the work, the rest are taken as they then stand.
func Spread(p *Problem, n int) (order, nearest []int) {
	sketches, far := make([]sketch, len(p.Sets)), make([]int, len(p.Sets))
	for j, set := range p.Sets {
		sketches[j], far[j] = sketchOf(set), 100
	}
	nearest, rest := p.All(), p.All()
	farther := func(a, b int) int { return compare(float64(far[b]), float64(far[a]), len(p.Sets[b])-len(p.Sets[a])) }
	for len(order) < n && len(order)*len(p.Sets) < maxCompared {
		next := slices.MinFunc(rest, farther)
		order, nearest[next] = append(order, next), next
		rest = slices.DeleteFunc(rest, func(j int) bool {
			if d := sketches[j].distance(&sketches[next]); d < far[j] && j != next {
				far[j], nearest[j] = d, next
			}
			return j == next
		})
	}
	slices.SortStableFunc(rest, farther)
	for _, j := range rest[:n-len(order)] {
		order, nearest[j] = append(order, j), j
	}
	return order, nearest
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
