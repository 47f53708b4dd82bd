//go:build go1.26

package guest

import (
	"math/bits"
	"os"
	"reflect"
	"runtime/debug"
	"strings"
	"unsafe"
)

// A layout is what hashing needs to know of a type.
type layout struct {
	typ    reflect.Type
	kind   reflect.Kind
	size   uintptr
	plain  bool // holds no pointers
	ignore bool // changes in ways that no program can observe
	file   bool
	fields []field
	key    *layout
	elem   *layout
}

type field struct {
	offset uintptr
	*layout
}

var layouts map[reflect.Type]*layout

func layoutOf(t reflect.Type) *layout {
	if l := layouts[t]; l != nil {
		return l
	}
	if layouts == nil {
		layouts = map[reflect.Type]*layout{}
	}
	l := &layout{typ: t, kind: t.Kind(), size: t.Size()}
	layouts[t] = l
	switch t.PkgPath() + "." + t.Name() {
	case "os.File":
		l.file = true
		return l
	case "sync.Pool", "time.Location", "regexp.Regexp", "strings.Replacer", "reflect.rtype",
		"internal/abi.Type", "testing.common", "testing.T", "github.com/stretchr/testify/suite.Suite":
		l.ignore = true
		return l
	}
	switch l.kind {
	case reflect.Map:
		l.key, l.elem = layoutOf(t.Key()), layoutOf(t.Elem())
	case reflect.Pointer, reflect.Slice:
		l.elem = layoutOf(t.Elem())
	case reflect.Array:
		l.elem = layoutOf(t.Elem())
		l.plain = l.elem.plain
	case reflect.Struct:
		plain := true
		for declared := range t.Fields() {
			f := field{declared.Offset, layoutOf(declared.Type)}
			l.fields, plain = append(l.fields, f), plain && f.plain
		}
		l.plain = plain
		// atomic.Pointer[T] keeps its type in its first field, a [0]*T. Those inside sync.Map point to more than they say.
		if t.PkgPath() == "sync/atomic" && strings.HasPrefix(t.Name(), "Pointer[") && !strings.HasPrefix(t.Name(), "Pointer[internal/") {
			l.fields = []field{{l.fields[2].offset, l.fields[0].elem}}
		}
	default:
		l.plain = l.kind <= reflect.Complex128
	}
	return l
}

// A walk hashes everything reachable from one variable. It reads memory directly, so it sees
// unexported fields, and writes made through any alias.
type walk struct {
	sum    uint64 // of the objects behind pointers, in any order
	steps  int
	limit  int
	opaque bool
	seen   map[object]struct{}
	queue  []object
}

// An object is memory that a pointer leads to. If its type is unknown it has only an address, which
// must never be kept as a pointer: the object may be free, and the collector aborts on finding one.
type object struct {
	at unsafe.Pointer
	*layout
	address uintptr
}

// maxDepth stops a slice or map that holds itself.
const maxDepth = 200

// hashValue hashes the variable that pointer points to, in at most limit steps.
// The value is opaque if part of it is out of sight.
func hashValue(pointer any, limit int) (sum uint64, steps int, opaque bool) {
	w := walk{limit: limit}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		// A goroutine that outlived its test can change the value under the walk.
		steps, opaque = w.steps, recover() != nil || w.opaque
	}()
	v := reflect.ValueOf(pointer)
	sum = w.value(1, v.UnsafePointer(), layoutOf(v.Type().Elem()), 0)
	for len(w.queue) > 0 && !w.opaque {
		o := w.queue[len(w.queue)-1]
		if w.queue = w.queue[:len(w.queue)-1]; o.layout == nil {
			w.sum += w.untyped(o.address)
		} else {
			w.sum += w.value(uint64(uintptr(o.at)), o.at, o.layout, 0)
		}
	}
	return mix(sum, w.sum), 0, false
}

func (w *walk) follow(o object) {
	if _, seen := w.seen[o]; seen {
		return
	}
	if w.seen == nil {
		w.seen = map[object]struct{}{}
	}
	w.steps += 8
	w.seen[o] = struct{}{}
	w.queue = append(w.queue, o)
}

func (w *walk) value(h uint64, p unsafe.Pointer, l *layout, depth int) uint64 {
	if w.steps++; w.steps > w.limit || depth > maxDepth {
		w.opaque = true
	}
	if l.file {
		// The system keeps an open file's position. Output streams and pipes have none.
		name := (*os.File)(p).Name()
		w.opaque = w.opaque || !strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "|") && name != os.DevNull
	}
	if w.opaque || l.ignore || l.file {
		return h
	}
	if l.plain {
		return w.elements(h, p, l, 1, depth)
	}
	switch l.kind {
	case reflect.Struct:
		for _, f := range l.fields {
			h = w.value(h, unsafe.Add(p, f.offset), f.layout, depth)
		}
		return h
	case reflect.Array:
		return w.elements(h, p, l.elem, l.typ.Len(), depth)
	case reflect.String:
		s := *(*string)(p)
		if len(s) > 64 {
			// Strings are immutable, so the same address is the same text.
			return mix(mix(h, uint64(uintptr(unsafe.Pointer(unsafe.StringData(s))))), uint64(len(s)))
		}
		return mixText(h, s)
	}

	word := *(*unsafe.Pointer)(p)
	if word == nil {
		return mix(h, 0)
	}
	switch l.kind {
	case reflect.Slice:
		// Up to the capacity, since an append can write there, and another slice may see it.
		slice := *(*[]byte)(p)
		return w.elements(mix(h, uint64(len(slice))+1), word, l.elem, cap(slice), depth+1)
	case reflect.Map:
		return mix(h, w.entries(word, l, depth+1))
	case reflect.Interface:
		return w.boxed(h, p, l, depth+1)
	case reflect.Pointer:
		w.follow(object{at: word, layout: l.elem})
	case reflect.Func, reflect.UnsafePointer:
		w.followUntyped(uintptr(word))
	default:
		w.opaque = true // behind a channel there may be a goroutine with state of its own
	}
	return mix(h, uint64(uintptr(word)))
}

func (w *walk) elements(h uint64, p unsafe.Pointer, l *layout, n, depth int) uint64 {
	if size := int(l.size) * n; l.plain {
		if w.steps += size / 32; w.steps > w.limit {
			w.opaque = true
			return h
		}
		return mixText(h, unsafe.String((*byte)(p), size))
	}
	for i := 0; i < n && !w.opaque; i++ {
		h = w.value(h, unsafe.Add(p, uintptr(i)*l.size), l, depth)
	}
	return h
}

// boxed hashes the non-nil interface value at p.
func (w *walk) boxed(h uint64, p unsafe.Pointer, l *layout, depth int) uint64 {
	words := *(*[2]unsafe.Pointer)(p)
	if l.typ.NumMethod() > 0 {
		words[0] = (*[2]unsafe.Pointer)(words[0])[1] // from the method table to the type
	}
	held := layoutOf(reflect.TypeOf(*(*any)(unsafe.Pointer(&words))))
	h = mix(h, uint64(uintptr(words[0])))
	if isPointerShaped(held) {
		return w.value(h, unsafe.Add(p, unsafe.Sizeof(p)), held, depth)
	}
	return w.value(h, words[1], held, depth)
}

// isPointerShaped reports whether an interface holds such a value itself, and not a pointer to it.
func isPointerShaped(l *layout) bool {
	if l.size != unsafe.Sizeof(uintptr(0)) {
		return false
	}
	// The zero value of such a type is a nil word; any other value is boxed.
	zero := reflect.Zero(l.typ).Interface()
	return (*[2]unsafe.Pointer)(unsafe.Pointer(&zero))[1] == nil
}

// mapHeader is internal/runtime/maps.Map.
type mapHeader struct {
	_       uint64
	_       uintptr
	_       unsafe.Pointer
	_       int
	_, _    uint8
	writing uint8
	_       uint64
}

// mapCursor has room for the runtime's iterator, which starts with the current key and element.
type mapCursor struct {
	key, elem unsafe.Pointer
	_         [2]unsafe.Pointer
}

//go:linkname mapStart reflect.mapiterinit
func mapStart(typ unsafe.Pointer, m *mapHeader, cursor *mapCursor)

//go:linkname mapNext reflect.mapiternext
func mapNext(cursor *mapCursor)

// entries hashes a map whatever its order. It walks a copy of the header, because the runtime
// aborts the program, and the race detector reports, if the real one is written meanwhile.
func (w *walk) entries(m unsafe.Pointer, l *layout, depth int) uint64 {
	header := *(*mapHeader)(m)
	if header.writing != 0 {
		w.opaque = true
		return 0
	}
	sum := uint64(1)
	var cursor mapCursor
	typ := (*[2]unsafe.Pointer)(unsafe.Pointer(&l.typ))[1]
	for mapStart(typ, &header, &cursor); cursor.key != nil && !w.opaque; mapNext(&cursor) {
		sum += w.value(w.value(1, cursor.key, l.key, depth), cursor.elem, l.elem, depth)
	}
	return sum
}

//go:linkname spanOf runtime.spanOfHeap
func spanOf(p uintptr) unsafe.Pointer

//go:linkname findObject runtime.findObject
func findObject(p, _, _ uintptr) (base uintptr, span unsafe.Pointer, index uintptr)

//go:linkname isStaticData runtime.isGoPointerWithoutSpan
func isStaticData(p uintptr) bool

// objectAt returns the start of the heap object that holds an address, or zero.
func objectAt(address uintptr) (base uintptr) {
	if spanOf(address) != nil { // findObject aborts the program on a stale address
		base, _, _ = findObject(address, 0, 0)
	}
	return base
}

// wordsIn measures a heap object by searching for its end.
func wordsIn(base uintptr) int {
	span := spanOf(base)
	within := func(words int) bool {
		// The next span may be on its way to being freed, so it is not asked.
		address := base + uintptr(words)*unsafe.Sizeof(base)
		return spanOf(address) == span && objectAt(address) == base
	}
	low, high := 0, 1
	for within(high) {
		low, high = high, high*2
	}
	for low+1 < high {
		if middle := (low + high) / 2; within(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

// followUntyped follows a word that may be a pointer, such as one that a closure captured.
func (w *walk) followUntyped(word uintptr) {
	if base := objectAt(word); base != 0 {
		w.follow(object{address: base})
	} else if isStaticData(word) {
		w.opaque = true // nothing says how far the value extends
	}
}

// untyped hashes a heap object as bytes, and follows whatever in it looks like a pointer.
func (w *walk) untyped(base uintptr) uint64 {
	words := wordsIn(base)
	if w.steps += words; w.steps > w.limit {
		w.opaque = true
		return 0
	}
	h := uint64(base)
	for i := range uintptr(words) {
		word := peek(base + i*unsafe.Sizeof(base))
		h = mix(h, uint64(word))
		w.followUntyped(word)
	}
	return h
}

// peek reads a word. It has no point at which it can be stopped while the address looks like a pointer.
//
//go:nosplit
//go:noinline
func peek(address uintptr) uintptr { return **(**uintptr)(unsafe.Pointer(&address)) }

// mix folds x into h. The guest has its own hash because the library's need initialising, and weigh on every link.
func mix(h, x uint64) uint64 {
	h = (h ^ x) * 0x9e3779b97f4a7c15
	return bits.RotateLeft64(h, 29)*0xd6e8feb86659fd93 + 1
}

func mixText(h uint64, s string) uint64 {
	h = mix(h, uint64(len(s)))
	for ; len(s) >= 8; s = s[8:] {
		h = mix(h, uint64(s[0])|uint64(s[1])<<8|uint64(s[2])<<16|uint64(s[3])<<24|
			uint64(s[4])<<32|uint64(s[5])<<40|uint64(s[6])<<48|uint64(s[7])<<56)
	}
	for i := range len(s) {
		h = mix(h, uint64(s[i]))
	}
	return h
}
