package gen

import (
	"go/constant"
	"go/types"
	"math"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
)

func isBytes(t types.Type) bool {
	slice, ok := t.Underlying().(*types.Slice)
	return ok && types.Identical(slice.Elem(), types.Typ[types.Byte])
}

func isText(t types.Type) bool { return isBytes(t) || gotypes.IsBasic(t, types.IsString) }

// number returns the value of a numeric type that is nearest to one.
func (c *catalog) number(t *typ, n constant.Value) guest.Value {
	v, width := guest.Value{Kind: guest.Scalar, Type: t.number}, 8*c.Sizes.Sizeof(t.Type)
	f, _ := constant.Float64Val(constant.ToFloat(n)) // the nearest will do
	if gotypes.IsBasic(t.Type, types.IsFloat) {
		if width == 32 {
			f = float64(float32(f))
		}
		v.Bits = math.Float64bits(f + 0)
		return v
	}
	whole, exact := constant.Int64Val(constant.ToInt(n))
	if large, ok := constant.Uint64Val(constant.ToInt(n)); ok {
		whole = int64(large)
	} else if !exact {
		whole = int64(max(min(math.Round(f), 1<<62), -1<<62))
	}
	if v.Bits = uint64(whole << (64 - width) >> (64 - width)); gotypes.IsBasic(t.Type, types.IsUnsigned) {
		v.Bits = uint64(whole) << (64 - width) >> (64 - width)
	}
	return v
}

// amount is the opposite of number.
func (c *catalog) amount(v guest.Value) float64 {
	switch t := c.types[v.Type].Type; {
	case gotypes.IsBasic(t, types.IsFloat):
		return math.Float64frombits(v.Bits)
	case gotypes.IsBasic(t, types.IsUnsigned):
		return float64(v.Bits)
	}
	return float64(int64(v.Bits))
}

func (c *catalog) isNumber(v guest.Value) bool {
	return v.Kind == guest.Scalar && gotypes.IsBasic(c.types[v.Type].Type, types.IsInteger|types.IsFloat)
}

func (c *catalog) scalar(t *typ, k constant.Value) guest.Value {
	switch v := (guest.Value{Kind: guest.Scalar, Type: t.number}); k.Kind() {
	case constant.String:
		v.Text = constant.StringVal(k)
		return v
	case constant.Bool:
		if constant.BoolVal(k) {
			v.Bits = 1
		}
		return v
	}
	return c.number(t, k)
}

func (b *builder) chance(p float64) bool { return b.random.Float64() < p }

// words returns a dictionary that suits the present operation, nearest first.
func (b *builder) words() *dictionary {
	switch {
	case b.Unguided:
		return new(dictionary)
	case b.chance(0.12):
		return b.examples
	}
	for range 8 {
		o := b.op
		if o == nil || len(o.words) == 0 || b.chance(0.3) {
			if o = pick(b.random, b.ops); len(b.steps) > 0 && b.chance(0.8) {
				o = b.opOf(pick(b.random, b.whole()))
			}
		}
		if len(o.words) > 0 {
			return o.words[b.random.IntN(1+b.random.IntN(len(o.words)))]
		}
	}
	return b.examples
}

func (b *builder) word() string {
	switch words := b.words(); {
	case len(words.patterns) > 0 && b.chance(0.7):
		return matching(b.random, pick(b.random, words.patterns))
	case len(words.texts) > 0 && b.chance(0.7):
		return pick(b.random, words.texts)
	case b.chance(0.3):
		return string(rune(' ' + b.random.IntN(95)))
	}
	return pick(b.random, typical)
}

var edges = []int64{-1, -2, 10, 16, 31, 32, 63, 64, 100, 127, 128, 255, 256, 1000, 1 << 16, math.MaxInt32, math.MinInt32, 1 << 32, math.MaxInt64, math.MinInt64}

func (b *builder) newNumber(t *typ) guest.Value {
	words, isFloat := b.words(), gotypes.IsBasic(t.Type, types.IsFloat)
	var v guest.Value
	switch name := t.String(); {
	case len(t.constants) > 0 && b.chance(0.9):
		return b.number(t, pick(b.random, t.constants).Val())
	case (name == "rune" || name == "byte") && b.chance(0.7):
		return b.number(t, constant.MakeInt64(int64([]rune(b.word() + "a")[0])))
	case len(words.numbers) > 0 && b.chance(0.3):
		v = b.number(t, pick(b.random, words.numbers))
	case isFloat && b.chance(0.05):
		return guest.Value{Kind: guest.Scalar, Type: t.number, Bits: math.Float64bits(pick(b.random, []float64{math.Inf(1), math.Inf(-1), math.NaN()}))}
	case isFloat && b.chance(0.5):
		return b.number(t, constant.MakeFloat64(float64(b.random.IntN(41)-20)/4*pick(b.random, []float64{1, 1, 1, 10, 1e3, 1e20, 1e-3, 1e-20})))
	case b.chance(0.2):
		v = b.number(t, constant.MakeInt64(pick(b.random, edges)))
	default:
		v = b.number(t, constant.MakeInt64(int64(b.random.IntN(pick(b.random, []int{3, 3, 9, 9, 70})))))
	}
	if b.op != nil && b.op.setbacks+b.op.slow/4 > 1 && math.Abs(b.amount(v)) > 1000 && b.chance(0.98) {
		return b.number(t, constant.MakeInt64(int64(b.random.IntN(9)))) // a large one is likely what runs away
	}
	return v
}

func (b *builder) newText(t *typ) guest.Value {
	v := guest.Value{Kind: guest.Scalar, Type: t.number}
	switch {
	case len(t.constants) > 0 && b.chance(0.9):
		return b.scalar(t, pick(b.random, t.constants).Val())
	case isBytes(t.Type) && b.chance(0.25):
		v.Text = strings.Repeat("\x00", pick(b.random, []int{1, 2, 3, 4, 5, 8, 16, 32, 64}))
		return v
	case b.chance(0.2):
		// What one call was given, another is often to look up.
		if others := slices.DeleteFunc(b.whole().leaves(), func(l leaf) bool { return l.Text == "" }); len(others) > 0 {
			v.Text = pick(b.random, others).Text
			return v
		}
	}
	for range pick(b.random, []int{0, 1, 1, 1, 1, 2, 2, 3, 5}) {
		v.Text += b.word()
	}
	return v
}

// literal writes a value of a type, which may use variables and add steps to make them.
func (b *builder) literal(t *typ, depth int) guest.Value {
	v := guest.Value{Kind: guest.List, Type: t.number}
	if !b.hasLiteral(t) || depth > 4 && !gotypes.IsBasic(t.Type, types.IsConstType) {
		return guest.Value{Type: t.number}
	}
	parts := func(n int, of ...types.Type) {
		for i := range n * len(of) {
			v.Elems = append(v.Elems, b.value(b.typeOf(of[i%len(of)]), depth+1))
		}
	}
	switch u := t.Underlying().(type) {
	case *types.Interface:
		return b.literal(pick(b.random, t.standIns), depth)
	case *types.Pointer:
		if !gotypes.Is[*types.Struct](u.Elem()) {
			return guest.Value{Kind: guest.Address, Type: t.number, Bits: b.hoist(b.literal(b.typeOf(u.Elem()), depth+1)).Bits}
		}
		v.Kind, v.Elems = guest.Pointer, []guest.Value{b.literal(b.typeOf(u.Elem()), depth)}
	case *types.Struct:
		share := pick(b.random, []float64{0, 0.5, 1, 2 / float64(u.NumFields()+1)})
		for field := range u.Fields() {
			known, _ := b.known.At(field.Type()).(*typ)
			if !field.Exported() || known == nil || holds(field.Type(), locks) {
				v.Elems = append(v.Elems, guest.Value{Type: -1})
			} else if v.Elems = append(v.Elems, guest.Value{Type: known.number}); b.chance(share) {
				v.Elems[len(v.Elems)-1] = b.value(known, depth+1)
			}
		}
	case *types.Signature:
		v.Kind = guest.Function
		for result := range u.Results().Variables() {
			v.Elems = append(v.Elems, b.behaviour(u, b.typeOf(result.Type())))
		}
	case *types.Map:
		parts(b.random.IntN(4), u.Key(), u.Elem())
	case *types.Array:
		parts(b.random.IntN(int(min(u.Len(), 16))+1), u.Elem())
	case *types.Slice:
		if isBytes(u) {
			return b.newText(t)
		}
		parts(pick(b.random, []int{0, 1, 1, 2, 2, 3, 4, 6})/(depth/2+1), u.Elem())
	default:
		return b.basic(t)
	}
	return v
}

func (b *builder) basic(t *typ) guest.Value {
	switch {
	case gotypes.IsBasic(t.Type, types.IsString):
		return b.newText(t)
	case gotypes.IsBasic(t.Type, types.IsBoolean):
		return b.scalar(t, constant.MakeBool(b.chance(0.5)))
	case gotypes.IsBasic(t.Type, types.IsComplex):
		return guest.Value{Type: t.number}
	}
	return b.newNumber(t)
}

// behaviour chooses how a function that is passed in works out one of its results.
func (b *builder) behaviour(f *types.Signature, result *typ) guest.Value {
	options := []guest.Value{{Type: result.number}}
	offer := func(holds bool, kind guest.Kind, bits int, elems ...guest.Value) {
		if holds {
			v := guest.Value{Kind: kind, Type: result.number, Bits: uint64(bits), Elems: elems}
			options = append(options, v, v)
		}
	}
	if gotypes.IsBasic(result.Type, types.IsConstType) {
		options[0] = b.basic(result)
	} else if result.Type == gotypes.Error && b.chance(0.3) || result.Type != gotypes.Error && b.chance(0.7) {
		options[0] = b.value(result, 2)
	}
	for i := range f.Params().Len() {
		offer(types.Identical(f.Params().At(i).Type(), result.Type), guest.Echo, i)
	}
	if f.Params().Len() > 0 && gotypes.IsBasic(f.Params().At(0).Type(), types.IsOrdered) && b.known.At(f.Params().At(0).Type()) != nil {
		first, isBool := b.typeOf(f.Params().At(0).Type()), result.Type == types.Typ[types.Bool]
		isPair, isInt := f.Params().Len() > 1 && types.Identical(f.Params().At(1).Type(), first.Type), first.Type == types.Typ[types.Int]
		offer(isBool && first.nameable, guest.Above, 0, b.basic(first))
		offer(isBool && isPair, guest.Less, 0)
		offer(isBool && isPair, guest.Equal, 0)
		offer(isPair && isInt && result == first, guest.Compare, 0)
		offer(isPair && result == first && (isInt || gotypes.IsBasic(first.Type, types.IsString)), guest.Sum, 0)
	}
	return pick(b.random, options)
}

// vary changes a literal a little.
func (b *builder) vary(v guest.Value) guest.Value {
	switch t := b.types[v.Type]; {
	case v.Kind == guest.Scalar && isText(t.Type) && b.chance(0.9):
		for range 1 + b.random.IntN(3)*b.random.IntN(2) {
			v.Text = b.varyText(v.Text)
		}
	case b.isNumber(v) && len(t.constants) == 0 && b.chance(0.5):
		if n := b.amount(v); math.Abs(n) < 1<<50 {
			return b.number(t, constant.MakeFloat64(pick(b.random, []float64{n + 1, n - 1, n * 2, -n, n / 2, n + 3, float64(int64(n) ^ 1<<b.random.IntN(8))})))
		}
	case v.Kind == guest.List && len(v.Elems) > 0 && gotypes.Is[*types.Slice](t.Type) && b.chance(0.8):
		at, element := b.random.IntN(len(v.Elems)), b.typeOf(t.Underlying().(*types.Slice).Elem())
		switch {
		case b.chance(0.25):
			v.Elems = slices.Delete(v.Elems, at, at+1)
		case b.chance(0.4):
			v.Elems = append(v.Elems, cloneValues(v.Elems[at:at+1])...)
		default:
			v.Elems = slices.Insert(v.Elems, at+b.random.IntN(2), b.value(element, 1))
		}
	default:
		return b.literal(t, 1)
	}
	return v
}

func (b *builder) varyText(text string) string {
	from := pick(b.random, []int{0, len(text), b.random.IntN(len(text) + 1), b.random.IntN(len(text) + 1), b.random.IntN(len(text) + 1)})
	to := from + b.random.IntN(min(len(text)-from, pick(b.random, []int{1, 1, 4, 20}))+1)
	middle := ""
	switch n := b.random.IntN(20); {
	case n < 7:
		middle, to = b.word(), from
	case n < 11:
		middle = b.word()
	case n < 12:
		middle = string([]byte{byte(b.random.IntN(256))})
	case n < 14:
		middle = strings.Repeat(text[from:to], pick(b.random, []int{2, 2, 2, 3, 8, 40}))
	case n < 17 && len(b.texts) > 0:
		other := pick(b.random, b.texts)
		start := b.random.IntN(len(other)) * b.random.IntN(2)
		middle = other[start:max(len(other)-b.random.IntN(len(other))*b.random.IntN(2), start)]
	}
	text = text[:from] + middle + text[to:]
	return text[:min(len(text), 2*maxWord)]
}
