package covering

import "slices"

// A builder adds rows one at a time, each with as many new combinations as it can find.
type builder struct {
	*space
	open   []bool
	left   []int   // open combinations in each set,
	demand [][]int // and with each value of each column
	rows   [][]int

	pinned []bool
	unset  []int32 // how many columns of each set the row has yet to choose
	gains  []int
}

// cover returns a whole solution: the seeds, then some rows mended to obey the rules, then as many more as are needed.
// A value that is out of range in those rows stands for any. The result is not whole if the context ends or the solver gives up.
// It is nil if a start still lacks rows when the time is up: only the first table is worth going over it for.
func (s *space) cover(effort *Effort, start [][]int) [][]int {
	b, ctx := newBuilder(s), effort.ctx
	for r, seed := range s.Seeds {
		row := s.solver.Complete(seed)
		if s.pin(r, b.pinned); row == nil {
			return b.rows
		}
		b.fill(row)
		b.add(row)
	}
	for _, given := range start {
		row := slices.Clone(given)
		for c, v := range row {
			if v >= s.Sizes[c] {
				row[c] = s.random.IntN(s.Sizes[c])
			}
		}
		if clear(b.pinned); ctx.Err() == nil && s.solver.Try(row, b.pinned, nil) {
			b.add(row)
		}
	}
	for ctx.Err() == nil {
		row := b.begin()
		if row == nil {
			break
		} else if start != nil && effort.isLate() {
			return nil
		}
		b.fill(row)
		b.add(row)
	}
	return b.rows
}

func newBuilder(s *space) *builder {
	b := &builder{
		space: s, open: slices.Clone(s.possible), left: make([]int, len(s.sets)), demand: make([][]int, len(s.Sizes)),
		pinned: make([]bool, len(s.Sizes)), unset: make([]int32, len(s.sets)), gains: make([]int, slices.Max(s.Sizes)),
	}
	for c, size := range s.Sizes {
		b.demand[c] = make([]int, size)
	}
	var values []int
	for i := range s.sets {
		set := &s.sets[i]
		b.left[i] = set.allowed
		for _, c := range s.Sets[i] {
			for v := range b.demand[c] {
				b.demand[c][v] += set.size / s.Sizes[c]
			}
		}
		for id := set.first; set.allowed < set.size && id < set.first+set.size; id++ {
			if !s.possible[id] {
				values = set.values(id, values[:0])
				for j, c := range s.Sets[i] {
					b.demand[c][values[j]]--
				}
			}
		}
	}
	return b
}

// begin returns a row with an open combination of the set that has the most, pinned. It is nil when no more rows are needed.
func (b *builder) begin() []int {
	clear(b.pinned)
	if len(b.left) == 0 || slices.Max(b.left) == 0 {
		if len(b.rows) > 0 {
			return nil
		}
		return b.solver.Complete(nil)
	}
	i := slices.Index(b.left, slices.Max(b.left))
	set := &b.sets[i]
	at := b.random.IntN(set.size)
	for !b.open[set.first+at] {
		at = (at + 1) % set.size
	}
	row := make([]int, len(b.Sizes))
	for c, size := range b.Sizes {
		row[c] = b.random.IntN(size)
	}
	var changed []int
	if len(b.Rules) > 0 && len(b.rows) > 0 {
		changed = b.Sets[i]
		copy(row, b.rows[b.random.IntN(len(b.rows))])
	}
	for j, v := range set.values(set.first+at, nil) {
		row[b.Sets[i][j]], b.pinned[b.Sets[i][j]] = v, true
	}
	if !b.solver.Mend(row, b.pinned, changed) {
		return nil
	}
	return row
}

// fill chooses the cells that are not pinned: each in view of those before it, and then again in view of them all.
func (b *builder) fill(row []int) {
	for i := range b.sets {
		b.unset[i] = int32(len(b.sets[i].digits))
	}
	settle := func(c int) {
		b.pinned[c] = true
		for _, l := range b.links[c] {
			b.unset[l.set]--
		}
	}
	var free []int
	for _, c := range b.random.Perm(len(row)) {
		if b.pinned[c] {
			settle(c)
		} else {
			free = append(free, c)
		}
	}
	slices.SortStableFunc(free, func(x, y int) int { return b.Sizes[y] - b.Sizes[x] })
	for _, c := range free {
		b.choose(row, c)
		settle(c)
	}
	for _, c := range free {
		b.choose(row, c)
	}
}

// choose gives a cell the value that completes the most open combinations, of those that the pinned cells allow.
func (b *builder) choose(row []int, c int) {
	gains, was, demand := b.gains[:b.Sizes[c]], row[c], b.demand[c]
	clear(gains)
	row[c], b.pinned[c] = 0, true
	for _, l := range b.links[c] {
		if b.unset[l.set] > 1 {
			continue
		}
		set := &b.sets[l.set]
		if b.left[l.set] > 0 {
			for v, id := 0, set.index(row); v < len(gains); v, id = v+1, id+int(l.stride) {
				gains[v] += count(b.open[id])
			}
		}
		// The solver would refuse these, but one at a time.
		if len(b.Rules) > 0 && set.allowed < set.size {
			for v, id := 0, set.index(row); v < len(gains); v, id = v+1, id+int(l.stride) {
				gains[v] -= (len(b.sets) + 1) * count(!b.possible[id])
			}
		}
	}
	for {
		best := b.random.IntN(len(gains))
		for v, gain := range gains {
			if gain > gains[best] || gain == gains[best] && demand[v] > demand[best] {
				best = v
			}
		}
		if row[c] = best; best == was || !b.solver.Binds(c) || b.solver.Try(row, b.pinned, []int{c}) {
			return
		}
		gains[best] = -1
	}
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// add keeps a row unless it is of no use.
func (b *builder) add(row []int) {
	useful := len(b.rows) < max(len(b.Seeds), 1)
	for i := range b.sets {
		if b.left[i] == 0 {
			continue
		} else if id := b.sets[i].index(row); b.open[id] {
			b.open[id], b.left[i], useful = false, b.left[i]-1, true
			for _, d := range b.sets[i].digits {
				b.demand[d.column][row[d.column]]--
			}
		}
	}
	if useful {
		b.rows = append(b.rows, row)
	}
}
