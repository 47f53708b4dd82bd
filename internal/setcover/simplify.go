package setcover

import "slices"

// An instance is what is left of a problem, with its sets and elements numbered afresh.
type instance struct {
	*Problem
	holders [][]uint32
	origin  []int // of each set
}

func newInstance(p *Problem, origin []int) *instance { return &instance{p, p.Holders(), origin} }

func (in *instance) original(sets []int) []int {
	out := make([]int, len(sets))
	for i, j := range sets {
		out[i] = in.origin[j]
	}
	return out
}

// without leaves out some elements and sets, and the sets that then have nothing.
func (in *instance) without(sets, elements []bool) *instance {
	numbers, p, room := make([]uint32, in.Elements), new(Problem), make([]uint32, 0, in.Size())
	for e, gone := range elements {
		if !gone {
			numbers[e], p.Elements = uint32(p.Elements), p.Elements+1
		}
	}
	var origin []int
	for j, set := range in.Sets {
		start := len(room)
		for i := 0; i < len(set) && !sets[j]; i++ {
			if !elements[set[i]] {
				room = append(room, numbers[set[i]])
			}
		}
		if len(room) > start {
			p.Sets, p.Costs, origin = append(p.Sets, room[start:]), append(p.Costs, in.Costs[j]), append(origin, in.origin[j])
		}
	}
	return newInstance(p, origin)
}

// subsets calls found for lists of which the first is within the second, as far as a bounded effort shows them.
// Neither may be gone. The lists that have an entry are given by having.
func subsets(lists, having [][]uint32, gone []bool, found func(small, large int)) {
	prints, work := make([]uint64, len(lists)), 1<<24
	for i, list := range lists {
		for _, entry := range list {
			prints[i] |= 1 << (entry * 2654435761 >> 26)
		}
	}
	for i, list := range lists {
		if work += 16 * len(list); len(list) == 0 || gone[i] {
			continue
		}
		others := having[slices.MinFunc(list, func(a, b uint32) int { return len(having[a]) - len(having[b]) })]
		for n := 0; n < len(others) && work > 0 && !gone[i]; n++ {
			k := int(others[n])
			if work--; k == i || gone[k] || prints[i]&^prints[k] != 0 || len(lists[k]) < len(list) {
				continue
			}
			rest := lists[k]
			if !slices.ContainsFunc(list, func(entry uint32) bool {
				at, has := slices.BinarySearch(rest, entry)
				rest, work = rest[at:], work-2
				return !has
			}) {
				found(i, k)
			}
		}
	}
}

// simplify returns the sets that some best cover has, and the independent parts that are left, smallest first.
func simplify(in *instance) (taken []int, parts []*instance) {
	for before := -1; in.Size() != before && (before < 1<<20 || in.Size() < before-before/50); {
		before = in.Size()
		sets, elements := make([]bool, len(in.Sets)), make([]bool, in.Elements)
		for e, holders := range in.holders {
			if free := slices.IndexFunc(holders, func(j uint32) bool { return in.Costs[j] == 0 }); !elements[e] && (len(holders) == 1 || free >= 0) {
				taken = append(taken, in.origin[holders[max(free, 0)]])
				for _, met := range in.Sets[holders[max(free, 0)]] {
					elements[met] = true
				}
			}
			elements[e] = elements[e] || len(holders) == 0
		}
		// Whatever has the element with fewer holders has the other too.
		subsets(in.holders, in.Sets, elements, func(_, large int) { elements[large] = true })
		in = in.without(sets, elements)
		sets = make([]bool, len(in.Sets))
		subsets(in.Sets, in.holders, sets, func(small, large int) {
			// Of two that are alike, the earlier stays.
			sets[small] = in.Costs[large] < in.Costs[small] || in.Costs[large] == in.Costs[small] && (large < small || len(in.Sets[large]) > len(in.Sets[small]))
		})
		in = in.without(sets, make([]bool, in.Elements))
	}
	return taken, in.split()
}

func (in *instance) split() (parts []*instance) {
	seen, numbers := make([]bool, len(in.Sets)), make([]uint32, in.Elements) // from one
	for first := range in.Sets {
		if seen[first] {
			continue
		}
		p, members := new(Problem), []int{first}
		seen[first] = true
		for n := 0; n < len(members); n++ {
			var set []uint32
			for _, e := range in.Sets[members[n]] {
				if numbers[e] == 0 {
					p.Elements++
					numbers[e] = uint32(p.Elements)
					for _, j := range in.holders[e] {
						if !seen[j] {
							seen[j], members = true, append(members, int(j))
						}
					}
				}
				set = append(set, numbers[e]-1)
			}
			slices.Sort(set)
			p.Sets, p.Costs = append(p.Sets, set), append(p.Costs, in.Costs[members[n]])
		}
		parts = append(parts, newInstance(p, in.original(members)))
	}
	slices.SortStableFunc(parts, func(a, b *instance) int { return a.Elements - b.Elements })
	return parts
}
