package design

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/pict"
	"github.com/winnow/winnow/internal/textfile"
)

const maxSeeds = 20_000

// readSeeds gives each part its seeds. Partial ones that fit together share a row.
func (p *plan) readSeeds(path string) (warnings []string, err error) {
	t, err := textfile.ReadText(path, pict.MaxTableBytes, p.ParseTable)
	if err != nil {
		return nil, err
	} else if len(t.Rows) > maxSeeds {
		return nil, fmt.Errorf("%s: it is over the limit of %d seed rows", path, maxSeeds)
	}
	warnings = t.Warnings
	for _, stray := range t.Strays {
		warnings = append(warnings, stray+"; the rest of the row is used")
	}
	for r, row := range t.Rows {
		for c := range row {
			if p.Parameters[c].IsResult() {
				row[c] = -1
			}
		}
		if part, seed := p.home(row); part == nil {
			warnings = append(warnings, fmt.Sprintf("line %d: the row is skipped, since %s", t.Lines[r], p.objection(row)))
		} else if slices.Max(seed) >= 0 && !slices.ContainsFunc(part.Seeds, func(earlier []int) bool { return part.merge(earlier, seed) }) {
			part.Seeds = append(part.Seeds, seed)
		}
	}
	return warnings, nil
}

// merge adds a seed's values to an earlier one, if a row can have both.
func (p *part) merge(earlier, seed []int) bool {
	for c, v := range seed {
		if v >= 0 && earlier[c] >= 0 && v != earlier[c] {
			return false
		}
	}
	both := make([]int, len(seed))
	for c, v := range seed {
		both[c] = max(v, earlier[c])
	}
	return p.solver.Complete(both) != nil && copy(earlier, both) > 0
}

// A Verdict is what a table lacks.
type Verdict struct {
	Rows     int
	Required int         // combinations that the model asks for and allows
	Lacking  int         // of those
	Missing  [][]Setting // the first of them
	Faults   []string    // rows that are not the model's, and so cover nothing
	Warnings []string
}

const maxListed = 100_000

// Verify compares the table in a file with a model.
func Verify(m *pict.Model, strength int, path string) (*Verdict, error) {
	p, err := newPlan(m, strength)
	if err != nil {
		return nil, blame(m, err)
	}
	t, err := textfile.ReadText(path, pict.MaxTableBytes, m.ParseTable)
	if err != nil {
		return nil, err
	}
	v := &Verdict{Rows: len(t.Rows), Warnings: within(path, t.Warnings), Faults: t.Strays}
	for _, c := range t.Absent {
		v.Warnings = append(v.Warnings, fmt.Sprintf("%s: it has no column for %s", path, m.Parameters[c].Name))
	}
	rows := map[*part][][]int{}
	for r, row := range t.Rows {
		if part, values := p.home(row); part != nil {
			rows[part] = append(rows[part], values)
		} else if len(v.Faults) < maxExplained {
			v.Faults = append(v.Faults, fmt.Sprintf("line %d: the row is not allowed, since %s", t.Lines[r], p.objection(row)))
		} else {
			v.Faults = append(v.Faults, fmt.Sprintf("line %d: the row is not allowed", t.Lines[r]))
		}
	}
	v.Faults = within(path, v.Faults)
	repeats := repeatedValues(m)
	for _, part := range p.parts {
		// A result is printed only where it is decided, so no table can be asked to show each one.
		part.Sets = slices.DeleteFunc(part.Sets, func(set []int) bool {
			return slices.ContainsFunc(set, func(c int) bool { return m.Parameters[c].IsResult() })
		})
		required, err := covering.Missing(part.Problem, rows[part], func(columns, values []int) {
			for j, c := range columns {
				if repeats[c][part.values[c][values[j]]] {
					v.Required--
					return
				}
			}
			if v.Lacking++; v.Lacking > maxListed {
				return
			}
			settings := make([]Setting, len(columns))
			for j, c := range columns {
				settings[j] = setting(m, c, part.values[c][values[j]])
			}
			v.Missing = append(v.Missing, settings)
		})
		if v.Required += required; cmp.Or(err, part.solver.Err) != nil {
			return nil, blame(m, cmp.Or(err, part.solver.Err))
		}
	}
	return v, nil
}

// repeatedValues marks those that are spelled as an earlier one of their parameter, from which no table can tell them.
func repeatedValues(m *pict.Model) [][]bool {
	repeats := make([][]bool, len(m.Parameters))
	for c, p := range m.Parameters {
		seen := map[string]bool{}
		for v := range p.Values {
			repeats[c], seen[m.Cell(c, v, 0)] = append(repeats[c], seen[m.Cell(c, v, 0)]), true
		}
	}
	return repeats
}
