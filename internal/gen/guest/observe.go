//go:build go1.26

package guest

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"slices"
)

// What is larger than this is too much to read in a test, and only its length is seen.
const (
	maxText  = 240
	maxNodes = 32
)

// observe returns as much of a result as a test can state.
func (x *run) observe(v reflect.Value) Value {
	room := maxNodes
	switch kind := v.Kind(); {
	case isReference(v) && v.IsNil():
		return Value{}
	case v.Type() == errorType:
		return x.failure(v.Interface().(error))
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 && v.Len() <= maxText:
		return Value{Kind: Scalar, Text: string(v.Bytes())}
	case (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		return Value{Kind: Sized}
	case v.CanFloat():
		return Value{Kind: Scalar, Bits: floatBits(v.Float())}
	}
	if whole, ok := x.describe(v, &room); ok {
		return whole
	}
	switch v.Kind() {
	case reflect.Slice, reflect.Map, reflect.String:
		return Value{Kind: Sized, Bits: uint64(v.Len())}
	case reflect.Pointer:
		for i, other := range x.values {
			if other.IsValid() && other.Type() == v.Type() && other.Pointer() == v.Pointer() && v.Type().Elem().Size() > 0 {
				return Value{Kind: Same, Bits: x.slots[i]}
			}
		}
	}
	if isReference(v) {
		return Value{Kind: Opaque}
	}
	return Value{Kind: Hidden}
}

func (x *run) failure(err error) Value {
	text := err.Error()
	if i := slices.IndexFunc(x.Errors, func(known error) bool { return errors.Is(err, known) }); i >= 0 {
		return Value{Kind: Failure, Bits: uint64(i + 1)}
	} else if len(text) > maxText {
		return Value{Kind: Opaque}
	}
	return Value{Kind: Failure, Text: text}
}

func floatBits(f float64) uint64 {
	if f == 0 {
		return 0
	} else if math.IsNaN(f) {
		f = math.NaN()
	}
	return math.Float64bits(f)
}

// describe returns the literal that is deeply equal to a value, if there is a small one.
func (x *run) describe(v reflect.Value, room *int) (out Value, ok bool) {
	var parts []reflect.Value
	switch *room--; {
	case *room < 0:
		return out, false
	case v.CanInt():
		return Value{Kind: Scalar, Bits: uint64(v.Int())}, true
	case v.CanUint():
		return Value{Kind: Scalar, Bits: v.Uint()}, v.Kind() != reflect.Uintptr
	case v.CanFloat():
		return Value{Kind: Scalar, Bits: floatBits(v.Float())}, !math.IsNaN(v.Float())
	case v.Kind() == reflect.String:
		return Value{Kind: Scalar, Text: v.String()}, v.Len() <= maxText
	case v.Kind() == reflect.Bool && v.Bool():
		return Value{Kind: Scalar, Bits: 1}, true
	case v.Kind() == reflect.Bool:
		return Value{Kind: Scalar}, true
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if parts = append(parts, value); !field.IsExported() {
				return out, false
			}
		}
	case v.Kind() != reflect.Array && v.IsZero():
		return out, true
	case v.Kind() == reflect.Interface:
		number, known := x.numbers[v.Elem().Type()]
		out, ok = x.describe(v.Elem(), room)
		out.Type = number
		return out, ok && known && out.Kind != Zero
	case v.Kind() == reflect.Pointer:
		out, ok = x.describe(v.Elem(), room)
		return Value{Kind: Pointer, Elems: []Value{out}}, ok && (v.Elem().Kind() == reflect.Struct || *room == maxNodes-2 && out.Kind == Scalar)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return Value{Kind: Scalar, Text: string(v.Bytes()[:min(v.Len(), maxText)])}, v.Len() <= maxText
	case v.Kind() != reflect.Map && v.Kind() != reflect.Slice && v.Kind() != reflect.Array || v.Len() > *room:
		return out, false
	case v.Kind() == reflect.Map:
		keys := v.MapKeys()
		if key := reflect.Zero(v.Type().Key()); !key.CanInt() && !key.CanUint() && key.Kind() != reflect.String && len(keys) > 1 {
			return out, false
		}
		slices.SortFunc(keys, order)
		for _, key := range keys {
			parts = append(parts, key, cmp.Or(v.MapIndex(key), reflect.ValueOf(math.NaN())))
		}
	default:
		for _, element := range v.Seq2() {
			parts = append(parts, element)
		}
	}
	out = Value{Kind: List, Elems: make([]Value, len(parts))}
	for i, part := range parts {
		if out.Elems[i], ok = x.describe(part, room); !ok {
			return out, false
		}
	}
	return out, true
}

// admits reports whether a test that states one observation passes on another.
func (v Value) admits(other Value) bool {
	switch v.Kind {
	case Hidden:
		return true
	case Opaque:
		return other.Kind != Zero
	case Sized:
		return other.Kind == Sized && other.Bits == v.Bits || v.Bits > 0 && (len(other.Elems) == int(v.Bits) || len(other.Text) == int(v.Bits))
	}
	return v.Equal(other)
}

// Equal reports whether two values are the same in every part.
func (v Value) Equal(other Value) bool {
	return v.Kind == other.Kind && v.Type == other.Type && v.Bits == other.Bits && v.Text == other.Text && slices.EqualFunc(v.Elems, other.Elems, Value.Equal)
}
