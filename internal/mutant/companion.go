package mutant

import (
	"fmt"
	"go/token"

	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// companionNeeds lists the predeclared names that the companion uses. A package that redeclares one gets no switches.
const companionNeeds = "bool string int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 uintptr float32 float64 true false"

// Companion returns the file that declares what a package's switches use. Its name sorts before
// the user's, so the package asks which mutant is on before it initialises anything else.
//
// It asks winnow.mutants, which returns an index in Mutants, or -1 for none, or -2 for a survey.
// A survey sets seen[2*i] when mutant i is reached, and seen[2*i+1] when it could make a difference.
func (s *Set) Companion(p *source.Package, id uint64, race bool) (name string, text []byte) {
	text = fmt.Appendf(nil, "%spackage %s\n\nimport _ \"os\"\nimport _ \"unsafe\"\n", rewrite.Raised, p.Name)
	for i, path := range s.Imports {
		text = fmt.Appendf(text, "import _winnowImport%d %q\n", i, path)
	}
	for i, t := range s.Aliases {
		text = fmt.Appendf(text, "type _winnowType%d = %s\n", i, t)
	}
	pragma := ""
	if race {
		pragma = "//go:norace\n"
	}
	text = fmt.Appendf(text, basics, 2*len(s.Mutants), id, pragma)
	for i, swap := range swaps {
		op, count, differs := token.Token(i), "T", swap.differs
		if isShift(op) {
			count = "U"
		}
		if differs != "" {
			differs += " || "
		}
		if swap.constraint == "Real" { // zeros that are equal can differ in sign
			differs += fmt.Sprintf("T(1)/2 != 0 && a %s b == 0 || ", op)
		}
		if swap.constraint != "" {
			params := map[string]string{"T": "T", "U": "T, U"}[count]
			text = fmt.Appendf(text, calculation, swap.helper, params, swap.constraint, count, op, swap.to, differs)
		} else if swap.helper != "" {
			text = fmt.Appendf(text, ordering, swap.helper, op, swap.to, swap.boundary)
		}
	}
	return "0+winnow_mutants.go", text
}

// A flag is read before it is written, so that processors do not fight over its cache line.
const basics = `
//go:linkname _winnowMutants winnow.mutants
func _winnowMutants(id uint64, seen []bool) int

var _winnowSeen [%d]bool
var _winnowOn = _winnowMutants(%#x, _winnowSeen[:])

const _winnowTrue = true

type _winnowInteger interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}
type _winnowReal interface{ _winnowInteger | ~float32 | ~float64 }
type _winnowOrdered interface{ _winnowReal | ~string }

//go:noinline
%sfunc _winnowNote(i int, differs bool) bool {
	if seen := _winnowSeen[:]; i >= 0 {
		if !seen[2*i] {
			seen[2*i] = true
		}
		if differs && !seen[2*i+1] {
			seen[2*i+1] = true
		}
	}
	return false
}

//go:noinline
func _winnowBoth(i, j int) bool { return !_winnowNote(i, true) && !_winnowNote(j, true) }

//go:noinline
func _winnowHit(i int) bool { return _winnowOn == i || _winnowOn == -2 && _winnowNote(i, true) }

//go:noinline
func _winnowIf(i, j int, c bool) bool {
	if _winnowOn == -2 {
		_winnowNote(i, !c)
		_winnowNote(j, c)
	}
	return c
}

//go:noinline
func _winnowConst1[T interface{}](i int, a, original T) T {
	if _winnowOn == i || _winnowOn == -2 && _winnowNote(i, true) {
		return a
	}
	return original
}

//go:noinline
func _winnowConst2[T interface{}](i int, a T, j int, b, original T) T {
	switch _winnowOn {
	case i:
		return a
	case j:
		return b
	case -2:
		_winnowBoth(i, j)
	}
	return original
}
`

const calculation = `
//go:noinline
func %[1]s[%[2]s _winnow%[3]s](i int, a T, b %[4]s) T {
	switch _winnowOn {
	case i:
		return a %[6]s b
	case -2:
		_winnowNote(i, %[7]sa %[5]s b != a %[6]s b)
	}
	return a %[5]s b
}
`

const ordering = `
//go:noinline
func %[1]s[T _winnowOrdered](i, j int, a, b T) bool {
	switch _winnowOn {
	case i:
		return a %[3]s b
	case j:
		return a %[4]s b
	case -2:
		_winnowNote(i, (a %[2]s b) != (a %[3]s b))
		_winnowNote(j, a == b)
	}
	return a %[2]s b
}
`
