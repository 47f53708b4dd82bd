//go:build go1.26

package guest

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"slices"
)

var errorType = reflect.TypeFor[error]()

// FailingWriter does what the tests' type of that purpose does.
type FailingWriter struct{}

func (FailingWriter) Write([]byte) (int, error) { return 0, errors.New("write failed") }

func isReference(v reflect.Value) bool {
	return v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface || v.Kind() == reflect.Func || v.Kind() == reflect.Chan
}

func (x *run) typeOf(v Value) reflect.Type { return x.types[v.Type] }

// build makes an argument. A value that does not fit panics, which ends the sequence as illegal.
func (x *run) build(v Value, t reflect.Type) reflect.Value {
	out := reflect.New(t).Elem()
	switch {
	case v.Kind >= Variable && v.Kind <= Content:
		variable := x.values[slices.Index(x.slots, v.Bits)]
		switch {
		case !variable.IsValid():
			halt(Illegal, "")
		case v.Kind == Address:
			variable = variable.Addr()
		case v.Kind == Content:
			variable = variable.Elem()
		}
		out.Set(variable)
	case v.Kind == Zero:
	case t.Kind() == reflect.Interface:
		out.Set(x.build(v, x.typeOf(v)))
	case v.Kind == Pointer:
		out.Set(x.build(v.Elems[0], t.Elem()).Addr())
	case v.Kind == Function:
		out.Set(reflect.MakeFunc(t, func(args []reflect.Value) (results []reflect.Value) {
			for i, result := range v.Elems {
				results = append(results, x.work(result, args, t.Out(i)))
			}
			return results
		}))
	case v.Kind == Scalar:
		setScalar(out, v)
	case t.Kind() == reflect.Map:
		out.Set(reflect.MakeMap(t))
		for pair := range slices.Chunk(v.Elems, 2) {
			key := x.build(pair[0], t.Key())
			if out.MapIndex(key).IsValid() {
				halt(Illegal, "") // the literal would not compile
			}
			out.SetMapIndex(key, x.build(pair[1], t.Elem()))
		}
	case t.Kind() == reflect.Struct:
		for i, field := range v.Elems {
			if field.Kind != Zero {
				out.Field(i).Set(x.build(field, t.Field(i).Type))
			}
		}
	default:
		if t.Kind() == reflect.Slice {
			out.Set(reflect.MakeSlice(t, len(v.Elems), len(v.Elems)))
		}
		for i, element := range v.Elems {
			out.Index(i).Set(x.build(element, t.Elem()))
		}
	}
	return out
}

func setScalar(out reflect.Value, v Value) {
	switch {
	case out.CanInt():
		out.SetInt(int64(v.Bits))
	case out.CanUint():
		out.SetUint(v.Bits)
	case out.CanFloat():
		out.SetFloat(math.Float64frombits(v.Bits))
	case out.Kind() == reflect.Bool:
		out.SetBool(v.Bits != 0)
	case out.Kind() == reflect.String:
		out.SetString(v.Text)
	default:
		out.SetBytes(slices.Clip([]byte(v.Text)))
	}
}

// work gives one result of a function that was passed to the package.
func (x *run) work(v Value, args []reflect.Value, t reflect.Type) reflect.Value {
	switch v.Kind {
	case Echo:
		return args[v.Bits]
	case Less:
		return reflect.ValueOf(order(args[0], args[1]) < 0)
	case Equal:
		return reflect.ValueOf(order(args[0], args[1]) == 0)
	case Compare:
		return reflect.ValueOf(int(args[0].Int() - args[1].Int()))
	case Above:
		return reflect.ValueOf(order(args[0], x.build(v.Elems[0], args[0].Type())) > 0)
	case Sum:
		if t.Kind() == reflect.String {
			return reflect.ValueOf(args[0].String() + args[1].String()).Convert(t)
		}
		return reflect.ValueOf(args[0].Int() + args[1].Int()).Convert(t)
	}
	return x.build(v, t)
}

// order compares two values of one ordered type.
func order(a, b reflect.Value) int {
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	}
	return cmp.Compare(a.String(), b.String())
}
