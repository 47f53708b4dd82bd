//go:build go1.26

package guest

import (
	"hash/crc32"
	"hash/maphash"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

var (
	seed     maphash.Seed
	seedOnce sync.Once
)

func checksum(s string) uint64 {
	return uint64(crc32.ChecksumIEEE(unsafe.Slice(unsafe.StringData(s), len(s))))
}

// key hashes a map's key. Zero stands for any.
//
//go:linkname key winnow.trace.key
func key(f *frame, node uint64, k any) {
	var hash uint64
	switch v := reflect.ValueOf(k); {
	case !v.IsValid() || v.CanFloat() || v.CanComplex() || !v.Comparable():
	case v.CanInt():
		hash = uint64(v.Int())<<1 | 1
	case v.CanUint():
		hash = v.Uint()<<1 | 1
	case v.Kind() == reflect.String:
		hash = uint64(v.Len())<<33 | checksum(v.String())<<1 | 1
	default:
		seedOnce.Do(func() { seed = maphash.MakeSeed() })
		hash = maphash.Comparable(seed, k) | 1
	}
	begin(f, node+firstNode)
	put(hash)
	unlock()
}

const (
	maxText   = 80
	maxString = 60
	maxDepth  = 3
	maxShown  = 8 // elements at each end
)

// describe reports a value as a short text that holds no address. It calls none of the program's methods.
// It looks through so many levels of pointers and maps.
//
//go:linkname describe winnow.trace.describe
func describe(f *frame, node uint64, value any, levels int) {
	var room [2 * maxText]byte
	text := room[:0]
	if truth, ok := value.(bool); ok {
		text = strconv.AppendBool(text, truth)
	} else if text = show(text, reflect.ValueOf(value), maxDepth, levels); len(text) > maxText {
		text = shorten(text, maxText-12, checksum(string(text)))
	}
	begin(f, node+firstNode)
	put(uint64(len(text)))
	used += copy(buffer[used:], text)
	unlock()
}

func shorten(text []byte, to int, sum uint64) []byte {
	for to > 0 && text[to]&0xc0 == 0x80 {
		to--
	}
	return strconv.AppendUint(append(text[:to], "…#"...), sum, 36)
}

func show(text []byte, v reflect.Value, depth, levels int) []byte {
	switch kind := v.Kind(); {
	case !v.IsValid() || kind >= reflect.Chan && kind <= reflect.Slice && v.IsNil():
		return append(text, "nil"...)
	case kind == reflect.Bool:
		return strconv.AppendBool(text, v.Bool())
	case v.CanInt():
		return strconv.AppendInt(text, v.Int(), 10)
	case v.CanUint() && kind != reflect.Uintptr:
		return strconv.AppendUint(text, v.Uint(), 10)
	case v.CanFloat():
		return strconv.AppendFloat(text, v.Float(), 'g', -1, 64)
	case v.CanComplex():
		return append(text, strconv.FormatComplex(v.Complex(), 'g', -1, 128)...)
	case kind == reflect.String:
		return showString(text, v.String())
	case kind == reflect.Interface:
		return show(text, v.Elem(), depth, levels)
	case kind == reflect.Pointer && levels > 0:
		return show(append(text, '&'), v.Elem(), maxDepth, levels-1)
	case kind == reflect.Map && levels > 0:
		return showMap(text, v, levels-1)
	case kind == reflect.Map:
		return append(strconv.AppendInt(append(text, "map of "...), int64(v.Len()), 10), "…"...)
	case kind == reflect.Pointer && (v.Type().String() == "*errors.errorString" || strings.HasPrefix(v.Type().String(), "*fmt.wrapError")):
		return showString(append(text, "error "...), v.Elem().Field(0).String())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return showString(append(text, "bytes "...), unsafe.String(unsafe.SliceData(v.Bytes()), v.Len()))
	case depth > 0 && (kind == reflect.Slice || kind == reflect.Array):
		text = append(text, '[')
		for i := 0; i < v.Len(); i++ {
			if i == maxShown && v.Len() > 2*maxShown {
				i = v.Len() - maxShown
				text = append(strconv.AppendInt(append(text, '('), int64(i-maxShown), 10), " more) "...)
			}
			text = append(show(text, v.Index(i), depth-1, levels), ' ')
		}
		return append(trim(text), ']')
	case depth > 0 && kind == reflect.Struct && v.Type().PkgPath() != "reflect" && v.Type().PkgPath() != "sync":
		text = append(text, '{')
		for i := range v.NumField() { //nolint:modernize // the iterator allocates
			text = append(show(text, v.Field(i), depth-1, levels), ' ')
		}
		return append(trim(text), '}')
	case kind == reflect.Pointer:
		return append(text, "&…"...)
	}
	return append(text, "…"...)
}

func showMap(text []byte, v reflect.Value, levels int) []byte {
	var entries []string
	for i := v.MapRange(); i.Next(); {
		entries = append(entries, string(show(append(show(nil, i.Key(), maxDepth, 0), ':'), i.Value(), maxDepth, levels)))
	}
	slices.Sort(entries)
	return append(text, "map["+strings.Join(entries, " ")+"]"...)
}

func trim(text []byte) []byte {
	if text[len(text)-1] == ' ' {
		return text[:len(text)-1]
	}
	return text
}

// withoutAddresses drops the digits of long hexadecimal numbers, as in a stack trace or from %p.
func withoutAddresses(s string) string {
	if !strings.Contains(s, "0x") {
		return s
	}
	parts := strings.Split(s, "0x")
	for i, after := range parts[1:] {
		if rest := strings.TrimLeft(after, "0123456789abcdef"); len(after)-len(rest) >= 6 && len(after)-len(rest) <= 12 {
			parts[i+1] = rest
		}
	}
	return strings.Join(parts, "0x")
}

// showString leaves out addresses and the paths of the checkout and the binary, which differ between the versions that are compared.
func showString(text []byte, s string) []byte {
	// A long text may be passed about often, so it is read through only if its ends show the need.
	const most = 4 << 10
	ends := func(s string) string {
		if len(s) > most {
			return s[:most/2] + s[len(s)-most/2:]
		}
		return s
	}
	length, seen := len(s), ends(s)
	if root != "" && (strings.Contains(seen, root) || strings.Contains(seen, home) || withoutAddresses(seen) != seen) {
		s = withoutAddresses(strings.ReplaceAll(strings.ReplaceAll(s, root, "."), home, "…"))
		length, seen = len(s), ends(s)
	}
	s = seen
	if len(s) <= maxString {
		return strconv.AppendQuote(text, s)
	}
	text = strconv.AppendQuote(text, s[:maxString-12])
	return shorten(text, len(text)-1, checksum(s)+uint64(length))
}
