package gen

import (
	"go/constant"
	"go/types"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
)

// shrink returns the simplest sequence that it finds of which something still holds.
func (g *generator) shrink(s sequence, holds func(sequence) bool) sequence {
	for pass, changed := 0, true; changed && pass < 3; pass++ {
		changed = false
		for i := len(s) - 1; i >= 0 && !g.isLate(); i-- {
			if i < len(s) && len(s.without(i)) > 0 && holds(s.without(i)) {
				s, changed = s.without(i), true
			}
		}
		for i, step := range s {
			for k, v := range step.Args {
				if plain := (guest.Value{Kind: guest.Scalar, Type: g.typeOf(simple[0]).number, Bits: uint64(i + 1)}); step.Op != guest.Make && isAny(g.ops[step.Op].params[k].Type) && v.Type != plain.Type && !g.isLate() {
					other := s.clone()
					if other[i].Args[k] = plain; holds(other) {
						s, changed = other, true
					}
				}
			}
		}
		for i := 0; i < len(s.leaves()) && !g.isLate(); i++ {
			for again := true; again && !g.isLate(); {
				again = false
				for v := range g.simpler(*s.leaves()[i].Value) {
					other := s.clone()
					if *other.leaves()[i].Value = v; holds(other) {
						s, again, changed = other, true, true
						break
					}
				}
			}
		}
	}
	return s
}

// simpler yields values that are easier to read than one, the simplest first.
func (c *catalog) simpler(v guest.Value) iter.Seq[guest.Value] {
	return func(yield func(guest.Value) bool) {
		switch {
		case c.isNumber(v) && len(c.types[v.Type].constants) == 0:
			n := c.amount(v)
			options := []float64{0, 1, 2, -1, 3, 10, 100, math.Abs(n), math.Trunc(n / 1e6), math.Trunc(n / 2)}
			if c.types[v.Type].String() == "rune" || c.types[v.Type].String() == "byte" {
				options = []float64{'a', ',', '0'}
			}
			for digits := range 8 {
				rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'e', digits, 64), 64) // it was just written
				options = append(options, rounded)
			}
			for _, option := range options {
				if !math.IsNaN(option) && !math.IsInf(option, 0) {
					if other := c.number(c.types[v.Type], constant.MakeFloat64(option)); c.oddness(other) < c.oddness(v) && !yield(other) {
						return
					}
				}
			}
		case v.Kind == guest.Scalar && isText(c.types[v.Type].Type) && len(c.types[v.Type].constants) == 0:
			for text := range simplerTexts(v.Text) {
				if !yield(guest.Value{Kind: v.Kind, Type: v.Type, Text: text}) {
					return
				}
			}
		case v.Kind == guest.List:
			_, isMap := c.types[v.Type].Underlying().(*types.Map)
			for i := range v.Elems {
				other := guest.Value{Kind: v.Kind, Type: v.Type, Elems: cloneValues(v.Elems)}
				switch {
				case isMap && i%2 == 0:
					other.Elems = slices.Delete(other.Elems, i, i+2)
				case isMap || gotypes.Is[*types.Struct](c.types[v.Type].Type) && v.Elems[i].Kind == guest.Zero:
					continue
				case gotypes.Is[*types.Struct](c.types[v.Type].Type):
					other.Elems[i] = guest.Value{Type: v.Elems[i].Type}
				default:
					other.Elems = slices.Delete(other.Elems, i, i+1)
				}
				if !yield(other) {
					return
				}
			}
		}
	}
}

// oddness orders numbers by how hard they are to read.
func (c *catalog) oddness(v guest.Value) float64 {
	n := c.amount(v)
	if name := c.types[v.Type].String(); (name == "rune" || name == "byte") && n >= ' ' && n <= '~' {
		return float64(strings.IndexRune("0,a", rune(n))) * -1
	} else if math.IsNaN(n) || math.IsInf(n, 0) {
		return 1e3
	}
	digits, _, _ := strings.Cut(strconv.FormatFloat(n, 'e', -1, 64), "e")
	return 2 + float64(len(digits)) + math.Log10(1+math.Abs(n)) + math.Abs(math.Log10(max(min(math.Abs(n), 1), 1e-300)))*min(math.Abs(n)*1e300, 1)
}

func simplerTexts(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for size := len(text); size > 0 && (size > len(text)/16 || size < 3); size /= 2 {
			for at := 0; at < len(text); at += size {
				if shorter := text[:at] + text[min(at+size, len(text)):]; (utf8.ValidString(shorter) || !utf8.ValidString(text)) && !yield(shorter) {
					return
				}
			}
		}
		isPlain := func(r rune) bool { return r >= 'a' && r <= 'z' || r >= '0' && r <= '9' }
		if len(text) > 8 && strings.Trim(text, "a") != "" && !yield(strings.Repeat("a", len(text))) {
			return
		}
		for at, r := range text[:min(len(text), 40)] {
			if _, size := utf8.DecodeRuneInString(text[at:]); !isPlain(r) && !yield(text[:at]+string(rune('a'+at%26))+text[at+size:]) {
				return
			}
		}
	}
}
