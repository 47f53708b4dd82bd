package covering

import "slices"

// A symmetry is a group that permutes columns and values. An array that it maps to itself is made by a few starter rows,
// which need only one combination from each orbit (Chateauneuf, Colbourn and Kreher; Meagher and Stevens).
type symmetry struct {
	generators []permutation
	order      int
	given      [][]int // rows that it maps among themselves, for the short orbits that would waste a starter
}

// A permutation says where each column and each value goes.
type permutation struct{ columns, values []int }

func (p permutation) apply(row []int) []int {
	image := make([]int, len(row))
	for c, v := range row {
		image[p.columns[c]] = p.values[v]
	}
	return image
}

// cycles turns the first of n things in so many cycles of one length, and fixes the rest.
func cycles(n, length, many int) []int {
	to := Upto(n)
	for i := range length * many {
		to[i] = i - i%length + (i+1)%length
	}
	return to
}

// symmetries returns the groups to try: a rotation of the columns, times a group on the values.
func (s *space) symmetries(effort *Effort) (groups []symmetry) {
	k, v := len(s.Sizes), s.Sizes[0]
	constant := grid(v, k, func(r int, row []int) { copy(row, slices.Repeat([]int{r}, k)) })
	acting := func(order int, given [][]int, maps ...[]int) symmetry {
		g := symmetry{order: order, given: given}
		for _, values := range maps {
			g.generators = append(g.generators, permutation{Upto(k), values})
		}
		return g
	}
	onValues := []symmetry{acting(v, nil, cycles(v, v, 1)), acting(v, constant, cycles(v, v, 1)), acting(v-1, constant[v-1:], cycles(v, v-1, 1))}
	for fixed := 2; fixed <= min(v/3, 4); fixed++ {
		among, _ := solve(Problem{Sizes: slices.Repeat([]int{fixed}, k), Sets: s.Sets}, s.random, effort.Part(0.04)) // it has no rules to fail on
		for r, row := range among.Rows {
			among.Rows[r] = Pick(Upto(v)[v-fixed:], row)
		}
		onValues = append(onValues, acting(v-fixed, among.Rows, cycles(v, v-fixed, 1)))
	}
	if f := fieldFrom(v); f != nil && f.order == v && v > 2 {
		onValues = append(onValues, acting(v*(v-1), constant, f.add[1], f.mul[f.root]))
	}
	if v > 2 {
		onValues = append(onValues, acting(1, constant))
	}
	for _, length := range slices.Compact([]int{k, k - 1, k / 2, k / 3, 1}) {
		for _, g := range onValues {
			if length > 1 {
				g.generators = append(slices.Clip(g.generators), permutation{cycles(k, length, k/length), Upto(v)})
			}
			if g.order *= length; g.order > 1 {
				groups = append(groups, g)
			}
		}
	}
	return groups
}

// develop returns the images of some starters, and the given rows.
func (g symmetry) develop(starters [][]int) [][]int {
	var rows [][]int
	seen := map[string]bool{}
	add := func(row []int) {
		key := make([]rune, len(row))
		for c, v := range row {
			key[c] = rune(v)
		}
		if !seen[string(key)] {
			seen[string(key)], rows = true, append(rows, slices.Clone(row))
		}
	}
	for _, row := range starters {
		add(row)
	}
	for done := 0; done < len(rows); {
		for _, p := range g.generators {
			add(p.apply(rows[done]))
		}
		done++
	}
	return append(rows, g.given...)
}

// orbits returns the orbit of each combination of a complete space, and the members of each.
func (g symmetry) orbits(s *space) (orbit []int32, members [][]gap) {
	classes, image := partition(Upto(len(s.possible))), make([]int, len(s.Sizes))
	var values []int
	for _, p := range g.generators {
		for i, columns := range s.Sets {
			moved := Pick(p.columns, columns)
			to, _ := slices.BinarySearchFunc(s.Sets, slices.Sorted(slices.Values(moved)), slices.Compare)
			for set, id := &s.sets[i], s.sets[i].first; id < set.first+set.size; id++ {
				values = set.values(id, values[:0])
				for j, c := range moved {
					image[c] = p.values[values[j]]
				}
				classes.unite(id, s.sets[to].index(image))
			}
		}
	}
	orbit = slices.Repeat([]int32{-1}, len(classes))
	for i, set := range s.sets {
		for id := set.first; id < set.first+set.size; id++ {
			leader := classes.leader(id)
			if orbit[leader] < 0 {
				orbit[leader], members = int32(len(members)), append(members, make([]gap, 0, g.order))
			}
			orbit[id] = orbit[leader]
			members[orbit[id]] = append(members[orbit[id]], gap{int32(id), int32(i)})
		}
	}
	return orbit, members
}
