package gen

import (
	"go/types"
	"math/bits"
	"slices"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
)

// A sequence is calls, each of which may use the results of those before. One that has been run is never changed.
type sequence []guest.Step

func isVariable(v guest.Value) bool { return v.Kind >= guest.Variable && v.Kind <= guest.Content }

func cloneValues(values []guest.Value) []guest.Value {
	values = slices.Clone(values)
	for i := range values {
		values[i].Elems = cloneValues(values[i].Elems)
	}
	return values
}

func (s sequence) clone() sequence {
	s = slices.Clone(s)
	for i := range s {
		s[i].Args = cloneValues(s[i].Args)
	}
	return s
}

// A leaf is an argument, or a part of one.
type leaf struct {
	*guest.Value
	step int
}

func (s sequence) leaves() (all []leaf) {
	var visit func(values []guest.Value, step int)
	visit = func(values []guest.Value, step int) {
		for i := range values {
			all = append(all, leaf{&values[i], step})
			visit(values[i].Elems, step)
		}
	}
	for i := range s {
		visit(s[i].Args, i)
	}
	return all
}

func uses(values []guest.Value, is func(guest.Slot) bool) bool {
	return slices.ContainsFunc(values, func(v guest.Value) bool { return isVariable(v) && is(v.Bits) || uses(v.Elems, is) })
}

// needs reports whether some step uses a result.
func (s sequence) needs(slot guest.Slot) bool {
	return slices.ContainsFunc(s, func(step guest.Step) bool { return uses(step.Args, func(used guest.Slot) bool { return used == slot }) })
}

// without leaves out a step, and those that need it.
func (s sequence) without(step int) (rest sequence) {
	gone := []uint64{s[step].ID}
	for i, one := range s {
		if i == step || i > step && uses(one.Args, func(slot guest.Slot) bool { return slices.Contains(gone, slot/guest.MaxResults) }) {
			gone = append(gone, one.ID)
		} else {
			rest = append(rest, one)
		}
	}
	return rest
}

// parts divides a sequence into those that share no variable.
func (s sequence) parts() (parts []sequence) {
	for _, step := range s {
		var joined sequence
		parts = slices.DeleteFunc(parts, func(part sequence) bool {
			needed := uses(step.Args, func(slot guest.Slot) bool {
				return slices.ContainsFunc(part, func(other guest.Step) bool { return other.ID == slot/guest.MaxResults })
			})
			if needed {
				joined = append(joined, part...)
			}
			return needed
		})
		parts = append(parts, append(joined, step))
	}
	return parts
}

// size is about how much there is to read.
func (c *catalog) size(s sequence) int {
	var of func([]guest.Value) int
	of = func(values []guest.Value) (n int) {
		for _, v := range values {
			if n += 1 + len(v.Text) + of(v.Elems); v.Kind == guest.Scalar && !gotypes.IsBasic(c.types[v.Type].Type, types.IsFloat) {
				n += bits.Len64(min(v.Bits, -v.Bits)) / 4
			} else if v.Kind == guest.Scalar {
				n += bits.OnesCount64(v.Bits<<12) / 4
			}
		}
		return n
	}
	total := 0
	for _, step := range s {
		if total += 8 + of(step.Args); step.Op != guest.Make && c.ops[step.Op].hidden {
			total += 1000
		}
	}
	return total
}

func (c *catalog) resultsOf(step guest.Step) []parameter {
	if step.Op == guest.Make {
		return []parameter{{"", c.types[step.Args[0].Type]}}
	}
	return c.ops[step.Op].results
}

// opOf returns an op with no name for a step that only makes a value.
func (c *catalog) opOf(step guest.Step) *op {
	if step.Op == guest.Make {
		return &op{form: variable}
	}
	return c.ops[step.Op]
}

// isMutable reports whether a call can change a value of a type.
func isMutable(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Map:
		return true
	}
	return false
}
