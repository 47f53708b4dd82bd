// Package constraint holds rules about the cells of a row, and mends rows so that they obey them.
//
// A row has one value in each column, as a number from zero.
package constraint

import "slices"

// A Rule is a test of one cell, or else all or any of some other rules. The zero Rule always holds.
type Rule struct {
	kind   kind
	column int
	values []bool
	fails  [2]int // the values that fail are within this range
	parts  []Rule
}

type kind uint8

const (
	allOf kind = iota
	anyOf
	cell
)

// In holds if a column has one of the values that are marked.
func In(column int, values []bool) Rule {
	r := Rule{kind: cell, column: column, values: values}
	if first := slices.Index(values, false); first >= 0 {
		for r.fails = [2]int{first, len(values)}; values[r.fails[1]-1]; {
			r.fails[1]--
		}
	}
	return r
}

// Where holds if a column of some size has a value that passes a test.
func Where(column, size int, test func(value int) bool) Rule {
	values := make([]bool, size)
	for v := range values {
		values[v] = test(v)
	}
	return In(column, values)
}

// Is holds if a column of some size has one value.
func Is(column, size, value int) Rule {
	return Where(column, size, func(v int) bool { return v == value })
}

// All holds if each part does.
func All(parts ...Rule) Rule { return join(allOf, parts) }

// Any holds if some part does.
func Any(parts ...Rule) Rule { return join(anyOf, parts) }

func join(k kind, parts []Rule) Rule {
	r := Rule{kind: k}
	for _, part := range parts {
		if part.kind == k {
			r.parts = append(r.parts, part.parts...)
		} else {
			r.parts = append(r.parts, part)
		}
	}
	if len(r.parts) == 1 {
		return r.parts[0]
	}
	return r
}

// Not holds if r does not.
func Not(r Rule) Rule {
	if r.kind == cell {
		return Where(r.column, len(r.values), func(v int) bool { return !r.values[v] })
	}
	parts := make([]Rule, len(r.parts))
	for i, part := range r.parts {
		parts[i] = Not(part)
	}
	if r.kind == allOf {
		return Any(parts...)
	}
	return All(parts...)
}

// Holds reports whether a row obeys the rule.
func (r *Rule) Holds(row []int) bool {
	if r.kind == cell {
		return r.values[row[r.column]]
	}
	for i := range r.parts {
		if r.parts[i].Holds(row) == (r.kind == anyOf) {
			return r.kind == anyOf
		}
	}
	return r.kind == allOf
}

// Rewrite returns rules in which each test of a cell is replaced, for a table with other columns or values.
func Rewrite(rules []Rule, replace func(column int, values []bool) Rule) []Rule {
	rewritten := make([]Rule, len(rules))
	for i, r := range rules {
		if r.kind == cell {
			rewritten[i] = replace(r.column, r.values)
		} else {
			rewritten[i] = join(r.kind, Rewrite(r.parts, replace))
		}
	}
	return rewritten
}

// Columns returns those that the rule looks at, in order.
func (r *Rule) Columns() []int {
	if r.kind == cell {
		return []int{r.column}
	}
	var columns []int
	for i := range r.parts {
		columns = append(columns, r.parts[i].Columns()...)
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}
