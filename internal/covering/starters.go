package covering

import (
	"cmp"
	"math"
	"slices"
)

// A hunt looks for the starters of one symmetry, by the same kind of search as shrinks a table.
type hunt struct {
	*space
	symmetry
	orbit   []int32
	members [][]gap

	starters, frozen [][]int
	counts           []int32 // by orbit
	missing, place   []int32
	moved            [][2]int32
	steps            int
	spent, fewest    int // its work, and the fewest orbits that were ever missing, with this many starters
}

// maxSymmetric bounds the combinations, since each symmetry has a table of them.
const maxSymmetric = 300_000

// symmetric returns fewer rows than a given number that some symmetry makes, or nil. It is for columns of much the same size.
func (s *space) symmetric(rows, enough int, effort *Effort) (best [][]int) {
	even := Problem{Sizes: slices.Repeat([]int{slices.Max(s.Sizes)}, len(s.Sizes)), Sets: s.Sets}
	allowed := 0
	for i := range s.sets {
		allowed += s.sets[i].allowed
	}
	if !s.isComplete() || len(s.Seeds) > 0 || even.Combinations() > min(maxSymmetric, 1.25*float64(allowed)) || !effort.spend(0) {
		return nil
	}
	u := number(even)
	u.random = s.random
	var hunts []*hunt
	for _, g := range u.symmetries(effort) {
		hunts = append(hunts, &hunt{space: u, symmetry: g})
	}
	for rows > enough && effort.spend(0) {
		if hunts = slices.DeleteFunc(hunts, func(h *hunt) bool { return !h.aimBelow(rows) }); len(hunts) == 0 {
			break
		}
		if h := slices.MinFunc(hunts, func(a, b *hunt) int { return cmp.Compare(a.staleness(), b.staleness()) }); h.run(effort) {
			best = h.develop(h.starters)
			rows = len(best)
		}
	}
	return best
}

// staleness orders the hunts, so that those which come nearest get the most work.
func (h *hunt) staleness() float64 {
	return float64(h.spent) * float64(1+h.fewest) * float64(1+h.fewest)
}

// aimBelow takes the most starters that would make fewer rows than a number, and reports whether so many could do.
func (h *hunt) aimBelow(rows int) bool {
	n := (rows - 1 - len(h.given)) / h.order
	if n <= 0 || n*h.order+len(h.given) < h.sets[0].size {
		return false
	} else if n != len(h.starters) {
		h.starters, h.counts, h.spent = make([][]int, n), nil, 0
	}
	return true
}

func (h *hunt) restart() (work int) {
	if h.orbit == nil {
		h.orbit, h.members = h.orbits(h.space)
		work = 15 * len(h.orbit) * (1 + len(h.generators))
	}
	n := len(h.members)
	h.counts, h.place, h.missing = make([]int32, n), make([]int32, n), nil
	h.frozen = grid(len(h.starters), len(h.Sizes), func(int, []int) {})
	h.starters = grid(len(h.starters), len(h.Sizes), func(_ int, row []int) {
		for c := range row {
			row[c] = h.random.IntN(h.Sizes[c])
		}
	})
	for _, row := range slices.Concat(h.given, h.starters) {
		for i := range h.sets {
			h.counts[h.orbit[h.sets[i].index(row)]]++
		}
	}
	for o, count := range h.counts {
		if count == 0 {
			h.place[o], h.missing = int32(len(h.missing)), append(h.missing, int32(o))
		}
	}
	h.fewest = len(h.missing)
	return work + 2*len(h.sets)*(len(h.given)+len(h.starters))
}

// run searches for a short while, and reports whether nothing is missing.
func (h *hunt) run(effort *Effort) bool {
	const turn = 500_000
	if h.counts == nil {
		effort.spend(h.restart())
	}
	for end := h.spent + turn; len(h.missing) > 0 && h.spent < end; {
		work := h.step()
		h.spent, h.fewest = h.spent+work, min(h.fewest, len(h.missing))
		effort.spend(work)
	}
	return len(h.missing) == 0
}

// step makes the best change of one cell that would reach some missing orbit.
func (h *hunt) step() (work int) {
	h.steps++
	row, column, value := h.random.IntN(len(h.starters)), h.random.IntN(len(h.Sizes)), h.random.IntN(h.Sizes[0])
	least, ties := math.MaxInt, 0
	var buffer [maxDimension]int
	for _, g := range h.members[h.missing[h.random.IntN(len(h.missing))]] {
		columns, values := h.Sets[g.set], h.sets[g.set].values(int(g.id), buffer[:0])
		work += len(columns) * (2 + len(h.starters))
		for r, starter := range h.starters {
			differing, at := 0, 0
			for j, c := range columns {
				if starter[c] != values[j] {
					differing, at = differing+1, j
				}
			}
			c := columns[at]
			if differing != 1 || h.frozen[r][c] > h.steps {
				continue
			}
			cost := h.cost(starter, c, values[at])
			if work += 5 * len(h.links[c]); cost < least {
				least, ties = cost, 0
			}
			if ties += count(cost == least); cost == least && h.random.IntN(ties) == 0 {
				row, column, value = r, c, values[at]
			}
		}
	}
	h.change(h.starters[row], column, value)
	h.frozen[row][column] = h.steps + tenure + h.random.IntN(spread/2)
	return work + 30 + 4*len(h.links[column])
}

// cost returns how many orbits a change would lose, less those that it would gain. A row can meet one orbit twice,
// so the counts are changed and put back.
func (h *hunt) cost(row []int, c, v int) (cost int) {
	h.moved = h.moved[:0]
	for _, l := range h.links[c] {
		id := h.sets[l.set].index(row)
		from, to := h.orbit[id], h.orbit[id+(v-row[c])*int(l.stride)]
		h.counts[from]--
		cost += count(h.counts[from] == 0)
		cost -= count(h.counts[to] == 0)
		h.counts[to]++
		h.moved = append(h.moved, [2]int32{from, to})
	}
	for _, m := range h.moved {
		h.counts[m[0]]++
		h.counts[m[1]]--
	}
	return cost
}

func (h *hunt) change(row []int, c, v int) {
	for _, l := range h.links[c] {
		id := h.sets[l.set].index(row)
		from, to := h.orbit[id], h.orbit[id+(v-row[c])*int(l.stride)]
		if h.counts[from]--; h.counts[from] == 0 {
			h.place[from], h.missing = int32(len(h.missing)), append(h.missing, from)
		}
		if h.counts[to]++; h.counts[to] == 1 {
			last := h.missing[len(h.missing)-1]
			h.missing[h.place[to]], h.place[last] = last, h.place[to]
			h.missing = h.missing[:len(h.missing)-1]
		}
	}
	row[c] = v
}
