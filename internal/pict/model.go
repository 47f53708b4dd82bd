// Package pict reads the model files of Microsoft's PICT, and tables like those that it prints.
//
// A model that PICT reads means the same here, unless it holds a control character or has plainly been saved with other
// separators. Every error and warning names its line.
package pict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/winnow/winnow/internal/constraint"
)

// The limits of a model.
const (
	MaxParameters = 2000
	MaxValues     = 2000 // of one parameter
)

// A Syntax is the choices that PICT's options make. The zero value has its defaults.
type Syntax struct {
	Separator, Alias, Negative string // one character each
	MatchCase                  bool
}

// A Model is parameters, and what is asked of their combinations.
type Model struct {
	Syntax
	Source      string // where it came from, for errors; whoever reads it sets this
	Parameters  []Parameter
	Submodels   []Submodel
	Relations   []Relation
	Constraints []Constraint
	Warnings    []string

	byName map[string]int
}

// A Parameter is a column.
type Parameter struct {
	Name   string
	Values []Value
	Order  int // its own strength, or zero
	Line   int
}

// A Value has one name or several, which take turns.
type Value struct {
	Names    []string
	Weight   int
	Negative bool
}

// A Submodel is parameters that are combined first, and then stand as one.
type Submodel struct {
	Columns []int // in rising order
	Order   int   // zero for the model's
}

// A Relation names the inputs on which an output depends. PICT has none.
type Relation struct {
	Output  string
	Columns []int // in rising order
	Order   int   // zero for all their combinations
}

// A Constraint is a rule, with how and where it was written.
type Constraint struct {
	constraint.Rule
	Line int
	Text string
}

// IsResult reports whether the parameter is an expected result, which the constraints decide.
func (p *Parameter) IsResult() bool { return strings.HasPrefix(p.Name, "$") }

// Numbers returns the values as numbers, or nil unless they all are.
func (p *Parameter) Numbers() []float64 {
	numbers := make([]float64, len(p.Values))
	for i, v := range p.Values {
		var ok bool
		if numbers[i], ok = number(v.Names[0]); !ok {
			return nil
		}
	}
	return numbers
}

func number(text string) (float64, bool) {
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0" // C, and so PICT, takes hexadecimal without an exponent
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && !strings.Contains(text, "_")
}

// Sizes returns how many values each parameter has.
func (m *Model) Sizes() []int {
	sizes := make([]int, len(m.Parameters))
	for c, p := range m.Parameters {
		sizes[c] = len(p.Values)
	}
	return sizes
}

// Rules returns those of the constraints.
func (m *Model) Rules() []constraint.Rule {
	rules := make([]constraint.Rule, len(m.Constraints))
	for i, c := range m.Constraints {
		rules[i] = c.Rule
	}
	return rules
}

// Negatives returns the columns in which a row, perhaps partial, has a negative value.
func (m *Model) Negatives(row []int) (columns []int) {
	for c, v := range row {
		if v >= 0 && m.Parameters[c].Values[v].Negative {
			columns = append(columns, c)
		}
	}
	return columns
}

// Cell returns a value as a table has it, by the name whose turn it is.
func (m *Model) Cell(column, value, turn int) string {
	v := m.Parameters[column].Values[value]
	if v.Negative {
		return m.Negative + v.Names[turn%len(v.Names)]
	}
	return v.Names[turn%len(v.Names)]
}

func (m *Model) fold(text string) string {
	if text = norm.NFC.String(text); m.MatchCase {
		return text
	}
	return strings.ToUpper(text)
}

func (m *Model) column(name string) (c int, ok bool) {
	c, ok = m.byName[m.fold(strings.TrimSpace(name))]
	return c, ok
}

// columns returns, in rising order, those that a list names.
func (m *Model) columns(list, separator string) (columns []int, unknown string, ok bool) {
	for name := range strings.SplitSeq(list, separator) {
		c, ok := m.column(name)
		if !ok {
			return nil, strings.TrimSpace(name), false
		}
		columns = append(columns, c)
	}
	slices.Sort(columns)
	return slices.Compact(columns), "", true
}

func (m *Model) warn(line int, format string, args ...any) {
	m.Warnings = append(m.Warnings, errorAt(line, format, args...).Error())
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
