package covering

import (
	"slices"

	"github.com/winnow/winnow/internal/constraint"
)

// A group is some columns that share no set or rule with the others, as a problem of its own.
type group struct {
	Problem
	columns      []int
	combinations float64
	rows         [][]int
}

// A partition holds classes of numbers, as a forest.
type partition []int

func (p partition) leader(i int) int {
	for p[i] != i {
		p[i], i = p[p[i]], p[i]
	}
	return i
}

func (p partition) unite(members ...int) {
	for _, m := range members {
		p[p.leader(m)] = p.leader(members[0])
	}
}

func split(p Problem) []group {
	classes := partition(Upto(len(p.Sizes)))
	for _, set := range p.Sets {
		classes.unite(set...)
	}
	for i := range p.Rules {
		classes.unite(p.Rules[i].Columns()...)
	}
	var groups []group
	home, place, byLeader := make([]int, len(p.Sizes)), make([]int, len(p.Sizes)), map[int]int{}
	for c, size := range p.Sizes {
		at, known := byLeader[classes.leader(c)]
		if !known {
			at, byLeader[classes.leader(c)], groups = len(groups), len(groups), append(groups, group{})
		}
		g := &groups[at]
		home[c], place[c], g.columns, g.Sizes = at, len(g.columns), append(g.columns, c), append(g.Sizes, size)
	}
	for _, set := range p.Sets {
		g := &groups[home[set[0]]]
		g.Sets, g.combinations = append(g.Sets, Pick(place, set)), g.combinations+product(p.Sizes, set)
	}
	for i, rule := range constraint.Rewrite(p.Rules, func(c int, values []bool) constraint.Rule { return constraint.In(place[c], values) }) {
		g := &groups[home[append(p.Rules[i].Columns(), 0)[0]]] // a rule about no column may go anywhere
		g.Rules = append(g.Rules, rule)
	}
	for i := range groups {
		for _, seed := range p.Seeds {
			groups[i].Seeds = append(groups[i].Seeds, Pick(seed, groups[i].columns))
		}
	}
	return groups
}

// Pick returns what is at some positions of a list.
func Pick[T any](list []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, at := range positions {
		picked[i] = list[at]
	}
	return picked
}

// join puts the groups' rows side by side. A group that runs out starts again.
func join(groups []group, height, width int) [][]int {
	return grid(height, width, func(r int, row []int) {
		for _, g := range groups {
			for i, c := range g.columns {
				row[c] = g.rows[r%len(g.rows)][i]
			}
		}
	})
}

func grid(height, width int, fill func(r int, row []int)) [][]int {
	rows := make([][]int, height)
	for r := range rows {
		rows[r] = make([]int, width)
		fill(r, rows[r])
	}
	return rows
}

// coloured colours the graph in which columns are neighbours if they share a set. Columns of one colour can hold the
// same values, so it solves the smaller problem that has a column for each colour (Cheng, Dumitrescu and Schroeder).
// It returns nil if no two columns can share.
func (s *space) coloured(effort *Effort) [][]int {
	if s.isComplete() {
		return nil
	}
	order := Upto(len(s.Sizes))
	slices.SortStableFunc(order, func(a, b int) int { return s.Sizes[b]*len(s.links[b]) - s.Sizes[a]*len(s.links[a]) })
	var merged Problem
	colours := slices.Repeat([]int{-1}, len(s.Sizes))
	for _, c := range order {
		taken := make([]bool, len(merged.Sizes)+1)
		for _, l := range s.links[c] {
			for _, other := range s.Sets[l.set] {
				if colours[other] >= 0 {
					taken[colours[other]] = true
				}
			}
		}
		if colours[c] = slices.Index(taken, false); colours[c] == len(merged.Sizes) {
			merged.Sizes = append(merged.Sizes, 0)
		}
		merged.Sizes[colours[c]] = max(merged.Sizes[colours[c]], s.Sizes[c])
	}
	if len(merged.Sizes) == len(s.Sizes) {
		return nil
	}
	for _, set := range s.Sets {
		merged.Sets = append(merged.Sets, slices.Sorted(slices.Values(Pick(colours, set))))
	}
	if merged.CheckSize() != nil {
		return nil
	}
	array, _ := solve(merged, s.random, effort) // with no rules it fails only when cancelled, which the caller sees too
	for r, row := range array.Rows {
		array.Rows[r] = Pick(row, colours)
	}
	return array.Rows
}
