// Package design makes tests from models: a table from parameters and their values, or from a Go function,
// and sequences from a state machine.
//
// A table has every combination that its model asks for and its constraints allow. A negative value shares its row with
// no other, and that row counts only for the combinations that have the negative value.
package design

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/machine"
	"github.com/winnow/winnow/internal/pict"
	"github.com/winnow/winnow/internal/textfile"
)

// Exhaustive is the strength that asks for every combination of all parameters.
const Exhaustive = math.MaxInt32

const maxBytes = 4 << 20 // of a model

// Options say how to make a table.
type Options struct {
	Strength int // zero for pairs or, if the model has relations, for those alone
	Time     time.Duration
	Seed     uint64
	SeedRows string // a file of rows to start from
}

// A Table is the tests of a model.
type Table struct {
	Model        *pict.Model
	Rows         [][]string // as PICT would print them
	Values       [][]int    // the same; -1 for a result that the constraints leave open
	Combinations int        // of positive values, whether the constraints allow them or not, as PICT counts
	Bound        int        // no table has fewer rows; zero if that is not known
	Warnings     []string   // besides those of the model
	Took         time.Duration
}

// Read returns the model or the state machine that a file holds.
func Read(path string, syntax pict.Syntax) (model *pict.Model, m *machine.Machine, err error) {
	_, err = textfile.ReadText(path, maxBytes, func(text string) (_ struct{}, err error) {
		if m, err = machine.Parse(text); errors.Is(err, machine.ErrNotMachine) {
			model, err = pict.Parse(text, syntax)
		}
		return struct{}{}, err
	})
	if model != nil {
		model.Source, model.Warnings = path, within(path, model.Warnings)
	}
	return model, m, err
}

func within(path string, messages []string) (named []string) {
	for _, message := range messages {
		named = append(named, path+": "+message)
	}
	return named
}

// Generate returns a small table for a model.
func Generate(ctx context.Context, m *pict.Model, o Options) (*Table, error) {
	began, effort := time.Now(), covering.NewEffort(ctx, o.Time)
	p, err := newPlan(m, o.Strength)
	if err != nil {
		return nil, blame(m, err)
	}
	t := &Table{Model: m, Combinations: int(p.parts[0].Combinations())}
	t.Warnings = p.unreachable()
	if o.SeedRows != "" {
		warnings, err := p.readSeeds(o.SeedRows)
		if t.Warnings = append(t.Warnings, within(o.SeedRows, warnings)...); err != nil {
			return nil, err
		}
	}
	left := p.size()
	for _, part := range p.parts {
		size := part.Combinations()
		array, err := p.solve(part, o.Seed, effort.Part(size/max(left, 1)))
		if err != nil {
			return nil, blame(m, err)
		}
		for _, row := range array.Rows {
			t.Values = append(t.Values, part.outward(row))
		}
		t.Bound, left = t.Bound+array.Bound, left-size
	}
	if len(m.Submodels) > 0 || o.SeedRows != "" {
		t.Bound = 0 // it would hold only for this choice of configurations, or of seeds to merge
	}
	if p.openResults(t.Values) {
		// Rows that differed only in a result which is not decided are now one test.
		t.Values, t.Bound = withoutRepeats(t.Values, func(row []int) string { return fmt.Sprint(row) }), 0
	}
	t.Rows, t.Took = spell(m, t.Values), time.Since(began)
	return t, blame(m, p.solver.Err)
}

// withoutRepeats keeps the first of the items that have each key.
func withoutRepeats[T any](items []T, key func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		k := key(item)
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}

// blame names the model in an error, if there is one.
func blame(m *pict.Model, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", m.Source, err)
}

// spell names each value, and lets the names of one take turns.
func spell(m *pict.Model, values [][]int) [][]string {
	rows, turns := make([][]string, len(values)), map[[2]int]int{}
	for r, row := range values {
		for c, v := range row {
			cell := "?"
			if v >= 0 {
				cell = m.Cell(c, v, turns[[2]int{c, v}])
				turns[[2]int{c, v}]++
			}
			rows[r] = append(rows[r], cell)
		}
	}
	return rows
}

// A Setting is a parameter with one of its values.
type Setting struct{ Parameter, Value string }

func (s Setting) String() string { return fmt.Sprintf("%s: %s", s.Parameter, s.Value) }

func setting(m *pict.Model, column, value int) Setting {
	return Setting{m.Parameters[column].Name, m.Cell(column, value, 0)}
}
