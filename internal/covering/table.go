package covering

import "slices"

// A table is rows that can be changed, and that know what each change would lose.
type table struct {
	*space
	rows    [][]int
	columns [][]int32 // the same cells, for scanning
	tallies []tally   // by combination
	missing []gap
	loss    [][]int // for each cell, how many combinations it is in that no other row has
	unique  []int   // how many such combinations each row has
}

// A tally counts the rows that have a combination.
type tally struct {
	count  int32
	holder int32 // the exclusive or of their numbers; if there are none, its place among the missing
}

// A gap is a combination that no row has.
type gap struct{ id, set int32 }

// newTable copies rows that have every possible combination.
func newTable(s *space, rows [][]int) *table {
	t := &table{space: s, tallies: make([]tally, len(s.possible)), columns: make([][]int32, len(s.Sizes)), unique: make([]int, len(rows))}
	t.rows = grid(len(rows), len(s.Sizes), func(r int, row []int) { copy(row, rows[r]) })
	t.loss = grid(len(rows), len(s.Sizes), func(int, []int) {})
	for _, row := range rows {
		for c, v := range row {
			t.columns[c] = append(t.columns[c], int32(v))
		}
	}
	for i := range s.sets {
		set := &s.sets[i]
		for r, row := range t.rows {
			n := &t.tallies[set.index(row)]
			n.count, n.holder = n.count+1, n.holder^int32(r)
		}
		for _, n := range t.tallies[set.first : set.first+set.size] {
			if n.count == 1 {
				t.charge(n.holder, set, 1)
			}
		}
	}
	return t
}

// charge notes that a row has become the only one with a combination or, with a sign of -1, has ceased to be.
func (t *table) charge(r int32, s *set, sign int) {
	t.unique[r] += sign
	loss := t.loss[r]
	for _, d := range s.digits {
		loss[d.column] += sign
	}
}

func (t *table) gain(r, set int32, id int) {
	n := &t.tallies[id]
	switch n.count++; n.count {
	case 1:
		last := t.missing[len(t.missing)-1]
		t.missing[n.holder], t.tallies[last.id].holder = last, n.holder
		t.missing, n.holder = t.missing[:len(t.missing)-1], 0
		t.charge(r, &t.sets[set], 1)
	case 2:
		t.charge(n.holder, &t.sets[set], -1)
	}
	n.holder ^= r
}

func (t *table) lose(r, set int32, id int) {
	n := &t.tallies[id]
	n.holder ^= r
	switch n.count--; n.count {
	case 0:
		n.holder, t.missing = int32(len(t.missing)), append(t.missing, gap{int32(id), set})
		t.charge(r, &t.sets[set], -1)
	case 1:
		t.charge(n.holder, &t.sets[set], 1)
	}
}

// rewrite gives a row new values. On the way it may have combinations that the rules forbid, and those are passed over.
func (t *table) rewrite(r int, values []int) (work int) {
	row := t.rows[r]
	for c, v := range values {
		step := v - row[c]
		if step == 0 {
			continue
		}
		for _, l := range t.links[c] {
			from := t.sets[l.set].index(row)
			if t.possible[from] {
				t.lose(int32(r), l.set, from)
			}
			if to := from + step*int(l.stride); t.possible[to] {
				t.gain(int32(r), l.set, to)
			}
		}
		row[c], t.columns[c][r], work = v, int32(v), work+len(t.links[c])
	}
	return work
}

// remove takes a row out, and puts the last in its place.
func (t *table) remove(r int) {
	last := len(t.rows) - 1
	for i := range t.sets {
		t.lose(int32(r), int32(i), t.sets[i].index(t.rows[r]))
		if r != last {
			t.tallies[t.sets[i].index(t.rows[last])].holder ^= int32(r ^ last)
		}
	}
	t.rows[r], t.loss[r], t.unique[r] = t.rows[last], t.loss[last], t.unique[last]
	t.rows, t.loss, t.unique = t.rows[:last], t.loss[:last], t.unique[:last]
	for c, column := range t.columns {
		column[r], t.columns[c] = column[last], column[:last]
	}
}

// favour draws again, by weight, each cell that coverage does not need. It returns the rows.
func (t *table) favour(weights [][]int) [][]int {
	for c, weights := range weights {
		if slices.Min(weights) == slices.Max(weights) {
			continue
		}
		for r := range t.rows {
			if t.loss[r][c] > 0 || t.isSeeded(r, c) {
				continue
			}
			row, total, chosen := slices.Clone(t.rows[r]), 0, 0
			for v, weight := range weights {
				if row[c] = v; !t.solver.Allows(row, c) {
					continue
				} else if total += weight; t.random.IntN(total) < weight {
					chosen = v
				}
			}
			row[c] = chosen
			t.rewrite(r, row)
		}
	}
	return t.rows
}
