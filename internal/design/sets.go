package design

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/pict"
)

const usualStrength = 2

// A setList gathers sets of columns, until there are too many.
type setList struct {
	sets  [][]int
	tried int
	err   error
}

func (l *setList) add(sets ...[]int) {
	if l.err == nil {
		l.sets = append(l.sets, sets...)
		l.err = covering.CheckSets(float64(len(l.sets)))
	}
}

func (l *setList) subsets(columns []int, t int) (sets [][]int) {
	if l.err == nil {
		sets, l.err = covering.Subsets(columns, t)
	}
	return sets
}

// across adds each way to take one column from each of some units. Units may overlap,
// but how two columns of one sub-model are combined is for that sub-model to say.
func (l *setList) across(units []pict.Submodel, taken []int, together map[[2]int]bool) {
	if l.tried++; l.err == nil {
		l.err = covering.CheckSets(float64(l.tried) / 10)
	}
	if len(units) == 0 {
		l.add(slices.Sorted(slices.Values(taken)))
		return
	}
	for _, c := range units[0].Columns {
		if l.err == nil && !slices.ContainsFunc(taken, func(other int) bool { return together[[2]int{c, other}] }) {
			l.across(units[1:], append(taken, c), together)
		}
	}
}

// bundled adds the sets of a model that has sub-models.
func (l *setList) bundled(units []pict.Submodel, strength int) {
	together := map[[2]int]bool{}
	for _, u := range units {
		l.add(l.subsets(u.Columns, u.Order)...)
		for i := 0; i < len(u.Columns) && l.err == nil; i++ {
			for _, other := range u.Columns {
				together[[2]int{u.Columns[i], other}] = true
			}
		}
	}
	for _, some := range l.subsets(covering.Upto(len(units)), strength) {
		l.across(covering.Pick(units, some), nil, together)
	}
}

// unitsOf returns a model's sub-models, and then one for each parameter that is in none.
func unitsOf(m *pict.Model, strength int) []pict.Submodel {
	units, bundled := slices.Clone(m.Submodels), make([]bool, len(m.Parameters))
	for i, u := range units {
		units[i].Order = cmp.Or(u.Order, strength, usualStrength)
		for _, c := range u.Columns {
			bundled[c] = true
		}
	}
	for c := range m.Parameters {
		if !bundled[c] {
			units = append(units, pict.Submodel{Columns: []int{c}, Order: 1})
		}
	}
	return units
}

// setsOf returns the sets of columns whose combinations a model asks for.
func setsOf(m *pict.Model, strength int) ([][]int, error) {
	var l setList
	units, most := unitsOf(m, strength), 0
	byOrder, usual := map[int][]int{}, usualStrength
	if len(m.Relations) > 0 {
		usual = 1
	}
	for c, p := range m.Parameters {
		order := 1
		if !p.IsResult() {
			order, most = cmp.Or(p.Order, strength, usual), most+1
		}
		byOrder[order] = append(byOrder[order], c)
	}
	what := "parameters"
	if len(m.Submodels) > 0 {
		most, what = len(units), "sub-models and other parameters"
	}
	if strength > most && strength != Exhaustive {
		return nil, fmt.Errorf("the strength %d is more than the number of %s, which is %d", strength, what, most)
	}
	if len(m.Submodels) > 0 {
		l.bundled(units, cmp.Or(strength, usualStrength))
		return distinct(l.sets), l.err
	}
	// As in PICT, each order applies among the parameters that have it or a higher one.
	var columns []int
	for _, order := range slices.Backward(slices.Sorted(maps.Keys(byOrder))) {
		columns = slices.Sorted(slices.Values(append(columns, byOrder[order]...)))
		l.add(slices.DeleteFunc(l.subsets(columns, order), func(set []int) bool {
			return !slices.ContainsFunc(set, func(c int) bool { _, has := slices.BinarySearch(byOrder[order], c); return has })
		})...)
	}
	for _, r := range m.Relations {
		l.add(l.subsets(r.Columns, cmp.Or(r.Order, Exhaustive))...)
	}
	return l.sets, l.err
}

func distinct(lists [][]int) [][]int {
	slices.SortFunc(lists, slices.Compare)
	return slices.CompactFunc(lists, slices.Equal)
}
