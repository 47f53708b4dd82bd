package design

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
)

const maxLength = 1 << 16

// propose returns Go expressions for an input: both sides of each test that it meets, or else some ordinary values.
func (u *uses) propose(in Input) []string {
	tests := slices.Clone(u.tests[in])
	for _, rival := range u.rivals[in] {
		tests = append(tests, u.tests[rival]...)
	}
	values := u.valuesOf(in.Type(), tests)
	if u.mayBeNil[in] {
		values = append(values, "nil")
	}
	return withoutRepeats(values, func(text string) string { return text })
}

func (u *uses) valuesOf(t types.Type, tests []test) (values []string) {
	switch under := t.Underlying().(type) {
	case *types.Basic:
		if named := u.constantsOf(t); len(named) > 1 && !slices.ContainsFunc(tests, func(t test) bool { return t.op != token.EQL }) {
			return named
		}
		switch info := under.Info(); {
		case info&types.IsBoolean != 0:
			return []string{"false", "true"}
		case info&types.IsString != 0:
			return u.texts(t, tests)
		case info&types.IsNumeric != 0:
			return numbers(under, tests, false)
		}
	case *types.Slice:
		for _, length := range lengths(tests) {
			if length == 0 {
				values = append(values, "nil")
			} else {
				values = append(values, fmt.Sprintf("make(%s, %d)", u.Spell(t), length))
			}
		}
		return values
	case *types.Map:
		return []string{"nil", u.Spell(t) + "{}"}
	case *types.Pointer:
		return []string{"new(" + u.Spell(under.Elem()) + ")"}
	case *types.Struct, *types.Array:
		return []string{u.Spell(t) + "{}"}
	case *types.Interface:
		if t.String() == "context.Context" {
			u.Imports["context"] = "context"
			return []string{"context.Background()"}
		} else if t.String() == "error" {
			u.Imports["errors"] = "errors"
			return []string{"nil", `errors.New("failed")`}
		}
	}
	return []string{"nil"}
}

// constantsOf returns the names of an enumeration, in the order of their declarations. A library's units, such as time's, are not one.
func (u *uses) constantsOf(t types.Type) (names []string) {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.String() == "time.Duration" {
		return nil
	}
	home := named.Obj().Pkg()
	constants := slices.DeleteFunc(gotypes.Constants(named), func(c *types.Const) bool { return !c.Exported() && home != u.Pkg() })
	slices.SortStableFunc(constants, func(a, b *types.Const) int { return int(a.Pos() - b.Pos()) })
	for _, c := range constants {
		names = append(names, strings.TrimPrefix(u.qualifier(home)+"."+c.Name(), "."))
	}
	return names
}

func (u *uses) texts(t types.Type, tests []test) []string {
	values := []string{`""`}
	for _, test := range tests {
		if test.value.Kind() == constant.String {
			if values = append(values, test.value.ExactString()); test.op == token.ADD {
				text := constant.StringVal(test.value)
				values = append(values, strconv.Quote(text+"a"+text))
			}
		}
	}
	for _, length := range lengths(tests) {
		text := strconv.Quote(strings.Repeat("x", length))
		if length > 16 {
			u.Imports["strings"], text = "strings", fmt.Sprintf(`strings.Repeat("x", %d)`, length)
			if !types.Identical(t, types.Typ[types.String]) {
				text = u.Spell(t) + "(" + text + ")"
			}
		}
		values = append(values, text)
	}
	return values
}

func lengths(tests []test) []int {
	found := []int{0}
	for _, text := range numbers(types.Typ[types.Int], tests, true) {
		if n, err := strconv.Atoi(text); err == nil && n > 0 && n <= maxLength {
			found = append(found, n)
		}
	}
	if len(found) == 1 {
		return []int{0, 1}
	}
	return found
}

// numbers returns, in rising order, those of a type on each side of the tests of a value, or of its length.
func numbers(t *types.Basic, tests []test, ofLength bool) (texts []string) {
	var found []constant.Value
	add := func(v constant.Value, offsets ...int64) {
		for _, offset := range offsets {
			if n := constant.BinaryOp(v, token.ADD, constant.MakeInt64(offset)); fits(t, n) {
				found = append(found, n)
			}
		}
	}
	var equal constant.Value // the greatest that it is tested for
	var limits []constant.Value
	for _, test := range tests {
		v := constant.ToFloat(test.value)
		if t.Info()&types.IsInteger != 0 {
			v = constant.ToInt(test.value)
		}
		switch {
		case test.ofLength != ofLength || v.Kind() == constant.Unknown:
		case test.op == token.LSS || test.op == token.GEQ:
			add(v, -1, 0)
			limits = append(limits, v)
		case test.op == token.EQL:
			if add(v, 0); equal == nil || constant.Compare(v, token.GTR, equal) {
				equal = v
			}
		default:
			add(v, 0, 1)
			limits = append(limits, v)
		}
	}
	if equal != nil {
		if add(equal, 1); !fits(t, constant.BinaryOp(equal, token.ADD, constant.MakeInt64(1))) {
			add(equal, -1)
		}
	}
	if found == nil {
		add(constant.MakeInt64(0), 0, 1)
	}
	rising := func(a, b constant.Value) int { return constant.Sign(constant.BinaryOp(a, token.SUB, b)) }
	slices.SortFunc(limits, rising)
	// A step of one passes over a narrower range.
	for i := 1; i < len(limits) && t.Info()&types.IsFloat != 0; i++ {
		if gap := constant.BinaryOp(limits[i], token.SUB, limits[i-1]); constant.Compare(gap, token.LEQ, constant.MakeInt64(1)) {
			add(constant.BinaryOp(limits[i-1], token.ADD, constant.BinaryOp(gap, token.QUO, constant.MakeInt64(2))), 0)
		}
	}
	slices.SortFunc(found, rising)
	for _, n := range found {
		if real, _ := constant.Float64Val(n); t.Info()&types.IsInteger == 0 {
			texts = append(texts, strconv.FormatFloat(real, 'g', -1, 64))
		} else {
			texts = append(texts, n.ExactString())
		}
	}
	return slices.Compact(texts)
}

// fits reports whether a type can hold a number, on a machine of 64 bits.
func fits(t *types.Basic, n constant.Value) bool {
	if t.Info()&types.IsInteger == 0 {
		real, _ := constant.Float64Val(n)
		return math.Abs(real) <= math.MaxFloat32 || t.Kind() == types.Float64 && !math.IsInf(real, 0)
	}
	bits := 8 * int(types.SizesFor("gc", "amd64").Sizeof(t))
	if t.Info()&types.IsUnsigned != 0 {
		return constant.Sign(n) >= 0 && constant.BitLen(n) <= bits
	} else if constant.Sign(n) < 0 {
		n = constant.BinaryOp(n, token.ADD, constant.MakeInt64(1))
	}
	return constant.BitLen(n) < bits
}
