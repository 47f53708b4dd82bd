package covering

import (
	"math"
	"slices"
)

const (
	// A cell that has changed stays so for at least tenure steps, and up to spread more.
	tenure, spread = 2, 6

	// One step in so many goes to a random row, to leave a corner that the others circle in.
	wander = 5000
)

// A search removes a row, and changes cells of the others until nothing is missing.
//
// Each step puts one missing combination into the row where that costs least. A cell that has just changed is
// left alone for a while, which leads the search out of local minima.
type search struct {
	*table
	steps  int
	frozen [][]int // until which step, for each cell
	dirty  map[int]bool
	work   int

	values, other []int
	near          [][]gap // for each cell of the combination in hand, the gaps that have it too
	matches       []uint8
	trial, chosen []int
	pinned        []bool
}

// shrink returns the smallest whole solution that it can get from another, which it leaves alone.
func (s *space) shrink(rows [][]int, enough int, effort *Effort) [][]int {
	if len(rows) <= enough || s.solver.Err != nil || !effort.spend(len(rows)*len(s.sets)) {
		return rows
	}
	width := len(s.Sizes)
	x := &search{
		table: newTable(s, rows), frozen: grid(len(rows), width, func(int, []int) {}), dirty: map[int]bool{}, near: make([][]gap, s.strength()),
		matches: make([]uint8, len(rows)), trial: make([]int, width), chosen: make([]int, width), pinned: make([]bool, width),
	}
	best := slices.Clone(rows)
	for {
		if len(x.missing) == 0 {
			best = best[:len(x.rows)]
			for r := range x.dirty {
				if r < len(best) {
					best[r] = slices.Clone(x.rows[r])
				}
			}
			if clear(x.dirty); len(best) <= enough {
				return best
			}
		}
		if !effort.spend(x.work) {
			return best
		}
		if x.work = 0; len(x.missing) > 0 {
			x.step()
			continue
		}
		unseeded := x.unique[len(s.Seeds):]
		r := len(s.Seeds) + slices.Index(unseeded, slices.Min(unseeded))
		x.remove(r)
		x.dirty[r], x.work = true, 4*len(s.sets)+len(x.rows)/2
	}
}

func (x *search) step() {
	x.steps++
	solverWork := x.solver.Work
	g := x.missing[x.random.IntN(len(x.missing))]
	columns := x.Sets[g.set]
	x.values = x.sets[g.set].values(int(g.id), x.values[:0])
	x.survey(columns)
	r := -1
	if x.random.IntN(wander) > 0 {
		for distance := 1; r < 0 && distance <= len(columns); distance++ {
			r = x.cheapest(columns, distance)
		}
	} else if some := x.random.IntN(len(x.rows)); x.fit(some, columns) {
		r = some
		copy(x.chosen, x.trial)
	}
	if r >= 0 {
		for c, v := range x.chosen {
			if v != x.rows[r][c] {
				x.frozen[r][c] = x.steps + tenure + x.random.IntN(spread)
			}
		}
		x.work += (3 + len(columns)) * x.rewrite(r, x.chosen)
		x.dirty[r] = true
	}
	x.work += 60 + len(x.chosen) + 2*(x.solver.Work-solverWork)
}

// survey finds how much of the combination in hand each row has, and which other gaps share a cell with it.
func (x *search) survey(columns []int) {
	matches := x.matches[:len(x.rows)]
	clear(matches)
	for j, c := range columns {
		x.near[j] = x.near[j][:0]
		want := int32(x.values[j])
		for r, v := range x.columns[c][:len(matches)] {
			matches[r] += uint8(count(v == want))
		}
	}
	for _, g := range x.missing {
		for at, d := range x.sets[g.set].digits {
			if j := slices.Index(columns, int(d.column)); j >= 0 {
				if x.other = x.sets[g.set].values(int(g.id), x.other[:0]); x.other[at] == x.values[j] {
					x.near[j] = append(x.near[j], g)
				}
			}
		}
	}
	x.work += len(columns) * (len(matches)/3 + 3*len(x.missing))
}

// cheapest returns the best of the rows that lack so many cells of the combination, with its new values in chosen, or else -1.
func (x *search) cheapest(columns []int, distance int) int {
	best, least, ties := -1, math.MaxInt, 0
	ruled := slices.ContainsFunc(columns, x.solver.Binds)
	for r, matches := range x.matches[:len(x.rows)] {
		if int(matches) != len(columns)-distance {
			continue
		}
		cost, free := x.cost(r, columns)
		if !free || cost > least {
			continue
		}
		if ruled {
			if !x.fit(r, columns) {
				continue
			}
			for c, v := range x.trial {
				if v != x.rows[r][c] && !x.pinned[c] {
					cost += x.loss[r][c]
				}
			}
		}
		if cost < least {
			least, ties = cost, 0
		}
		if ties += count(cost == least); cost == least && x.random.IntN(ties) == 0 {
			best, x.chosen, x.trial = r, x.trial, x.chosen
		}
	}
	if best >= 0 && !ruled {
		x.place(x.chosen, best, columns)
	}
	x.work += len(x.rows) / 3
	return best
}

// cost returns how many combinations a row would lose by taking the one in hand, less those that it would gain. It is exact for one cell.
func (x *search) cost(r int, columns []int) (cost int, free bool) {
	row := x.rows[r]
	for j, c := range columns {
		was := row[c]
		if was == x.values[j] {
			continue
		} else if x.frozen[r][c] > x.steps || x.isSeeded(r, c) {
			return 0, false
		}
		row[c], cost = x.values[j], cost+x.loss[r][c]
		for _, g := range x.near[j] {
			cost -= count(x.sets[g.set].index(row) == int(g.id))
		}
		row[c], x.work = was, x.work+6+2*len(x.near[j])
	}
	return cost, true
}

func (x *search) place(into []int, r int, columns []int) {
	copy(into, x.rows[r])
	for j, c := range columns {
		into[c] = x.values[j]
	}
}

// fit makes the trial a copy of a row with the combination in it, mended to obey the rules.
func (x *search) fit(r int, columns []int) bool {
	x.place(x.trial, r, columns)
	x.pin(r, x.pinned)
	x.work += 10 + len(x.trial)/2
	for _, c := range columns {
		if x.pinned[c] && x.trial[c] != x.rows[r][c] {
			return false
		}
		x.pinned[c] = true
	}
	return x.solver.Try(x.trial, x.pinned, columns)
}
