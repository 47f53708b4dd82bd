//go:build go1.26

// Package guest is compiled into traced test binaries, and never into winnow.
//
// It writes one stream of events for all goroutines, in the order that they happen; package trace describes and reads it.
// It can be called before its own initialisation, so no variable has a computed initial value.
package guest

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// The events that are no node's. A node's number is its ID plus firstNode.
const (
	switched = iota
	entered
	exited
	firstNode
)

// margin is room for any event.
const margin = 1024

// A frame is one call of a traced function.
type frame struct {
	id     uint64
	thread *thread
	parent *frame
	panic  uintptr // the one under way when it began
	next   *frame  // that is free
}

type thread struct {
	g       uintptr
	current *frame
	next    *thread
}

// goroutine is the start of the runtime's own type, whose layout the linker relies on.
type goroutine struct {
	low, high, _, _, panic, _, machine uintptr
}

var (
	started bool
	output  handle
	writing bool

	root, home string // the folders of the module and of the binary

	locked  atomic.Bool
	buffer  [64 << 10]byte
	used    int
	last    *frame
	numbers [1 << 12]uint64
	frames  uint64
	free    *frame
	threads [4096]*thread
	tokens  uint64

	runningAt uintptr // the offset, in a machine, of its goroutine
)

//go:linkname pin runtime.procPin
func pin() int

//go:linkname unpin runtime.procUnpin
func unpin()

//go:linkname machine runtime.getm
func machine() uintptr

//go:linkname spanOf runtime.spanOfHeap
func spanOf(uintptr) unsafe.Pointer

//go:linkname processors runtime.gomaxprocs
var processors int32

//go:linkname getLabel runtime/pprof.runtime_getProfLabel
func getLabel() unsafe.Pointer

//go:linkname setLabel runtime/pprof.runtime_setProfLabel
func setLabel(unsafe.Pointer)

type exitHook struct {
	run       func()
	onFailure bool
}

//go:linkname addExitHook internal/runtime/exithook.Add
func addExitHook(exitHook)

// start runs on the main goroutine, before any other of the program's.
func start() {
	started = true
	root, _ = syscall.Getenv("WINNOW_TRACE_ROOT")
	home, _ = syscall.Getenv("WINNOW_TRACE_HOME")
	if path, ok := syscall.Getenv("WINNOW_TRACE"); ok {
		_ = syscall.Unsetenv("WINNOW_TRACE") // a child would write into the same stream
		var err error
		output, err = syscall.Open(path, syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
		writing = err == nil
	}
	drain := func() { lock(); flush(); unlock() }
	addExitHook(exitHook{drain, true})
	// No hook runs when the tests time out, and one that is stuck would never fill the buffer.
	timeout, _ := syscall.Getenv("WINNOW_TRACE_TIMEOUT")
	if limit, _ := time.ParseDuration(timeout); limit > 0 { // it is zero for none
		defer time.AfterFunc(limit-limit/10, drain)
	}

	// Of the goroutines that a machine points to, the running one has this function's variables on its stack.
	pin()
	m := machine()
	here := uintptr(unsafe.Pointer(&m))
	for offset := uintptr(0); offset < 1024 && runningAt == 0; offset += unsafe.Sizeof(m) {
		if p := *at[uintptr](m + offset); p%8 == 0 && spanOf(p) != nil && spanOf(p+unsafe.Sizeof(goroutine{})) != nil {
			if g := at[goroutine](p); g.machine == m && g.low <= here && here < g.high {
				runningAt = offset
			}
		}
	}
	unpin()
	if runningAt == 0 {
		panic("winnow cannot trace programs built by " + runtime.Version())
	}
}

func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// running needs the goroutine to stay on its machine.
func running() uintptr { return *at[uintptr](machine() + runningAt) }

// lock pins the goroutine. With one processor nothing else can then run, and their number cannot change meanwhile.
func lock() {
	pin()
	for processors > 1 && !locked.CompareAndSwap(false, true) { //nolint:revive // it spins
	}
}

func unlock() {
	if used >= len(buffer)-margin {
		flush()
	}
	if processors > 1 {
		locked.Store(false)
	}
	unpin()
}

func flush() {
	for done := 0; writing && done < used; {
		n, err := write(output, buffer[done:used])
		done, writing = done+max(n, 0), err == nil || err == syscall.EINTR //nolint:errorlint // it is a number
	}
	used = 0
}

func put(n uint64) { used = putAt(used, n) }

// putAt returns where the number ends. The mask spares a bounds check.
func putAt(i int, n uint64) int {
	for ; n >= 0x80; n >>= 7 {
		buffer[i&(len(buffer)-1)] = byte(n) | 0x80
		i++
	}
	buffer[i&(len(buffer)-1)] = byte(n)
	return i + 1
}

// change returns how a number differs from the node's last, which in a loop is much the same each time.
func change(node, n uint64) uint64 {
	previous := &numbers[node%uint64(len(numbers))]
	by := n - *previous
	*previous = n
	return by<<1 ^ uint64(int64(by)>>63)
}

// begin starts an event of a frame, which the stream names only when it changes.
func begin(f *frame, event uint64) {
	if lock(); f != last {
		put(switched)
		put(f.id)
		last, f.thread.current = f, f
	}
	put(event)
}

// A token is a profiler label, and so starts with an empty label set. Goroutines inherit it.
type token struct {
	_      []struct{ _, _ string }
	self   *token
	number uint64
}

// isCalm reports whether an event can be written at once by a function that has no stack check.
// Signals do not preempt a traced program, so with one processor nothing else runs until that returns.
func isCalm() bool { return processors == 1 && used < len(buffer)-margin }

//go:linkname enter winnow.trace.enter
//go:nosplit
func enter(function uint64) *frame {
	f, parent := free, last
	if f == nil || parent == nil || !isCalm() || parent.thread.g != running() || parent.thread.current != parent {
		return enterAny(function)
	}
	free, f.thread, f.parent, f.panic = f.next, parent.thread, parent, at[goroutine](parent.thread.g).panic
	used = putAt(putAt(putAt(putAt(used, entered), function), f.id), parent.id)
	last, f.thread.current = f, f
	return f
}

func enterAny(function uint64) *frame {
	if !started {
		start()
	}
	lock()
	g := running()
	bucket := &threads[g>>6%uintptr(len(threads))]
	t := *bucket
	for t != nil && t.g != g {
		t = t.next
	}
	if t == nil {
		t = &thread{g: g, next: *bucket}
		*bucket = t
	}
	f := free
	if f == nil {
		frames++
		f = &frame{id: frames}
	}
	free, f.thread, f.parent, f.panic = f.next, t, t.current, at[goroutine](g).panic
	put(entered)
	put(function)
	put(f.id)
	if f.parent != nil {
		put(f.parent.id)
	} else {
		put(0)
		put(inherited())
	}
	last, t.current = f, f
	unlock()
	return f
}

// inherited returns the number of the goroutine's token. The program may have put a label of its own in its place.
func inherited() uint64 {
	label := getLabel()
	if label != nil && spanOf(uintptr(label)+unsafe.Sizeof(token{})) != nil && (*token)(label).self == (*token)(label) {
		return (*token)(label).number
	}
	return 0
}

func putUnwinding(f *frame) bool {
	unwinding := at[goroutine](running()).panic != f.panic
	if unwinding {
		put(1)
	} else {
		put(0)
	}
	return unwinding
}

//go:linkname exit winnow.trace.exit
//go:nosplit
func exit(f *frame) {
	if f != last || f.parent == nil || !isCalm() || at[goroutine](f.thread.g).panic != f.panic || f.thread.g != running() {
		exitAny(f)
		return
	}
	used = putAt(putAt(putAt(putAt(used, exited), 0), switched), f.parent.id)
	last, f.thread.current = f.parent, f.parent
	free, f.next = f, free
}

func exitAny(f *frame) {
	begin(f, exited)
	if putUnwinding(f) {
		flush() // the program may be about to die
	}
	last, f.thread.current = nil, f.parent
	free, f.next = f, free
	unlock()
}

//go:linkname reached winnow.trace.reached
//go:nosplit
func reached(f *frame, node uint64) bool {
	if f == last && isCalm() {
		put(node + firstNode)
		return true
	}
	begin(f, node+firstNode)
	unlock()
	return true
}

//go:linkname count winnow.trace.count
//go:nosplit
func count(f *frame, node, n uint64) {
	if f == last && isCalm() {
		used = putAt(putAt(used, node+firstNode), change(node, n))
		return
	}
	begin(f, node+firstNode)
	put(change(node, n))
	unlock()
}

// place reports an address with a size, or with a length and the size of an element.
//
//go:linkname place winnow.trace.place
//go:nosplit
func place(f *frame, node uint64, p unsafe.Pointer, size, element uintptr) {
	if f == last && isCalm() {
		used = putAt(putAt(putAt(putAt(used, node+firstNode), change(node, uint64(uintptr(p)))), uint64(size)), uint64(element))
		return
	}
	placeAny(f, node, p, size, element)
}

func placeAny(f *frame, node uint64, p unsafe.Pointer, size, element uintptr) {
	begin(f, node+firstNode)
	used = putAt(putAt(putAt(used, change(node, uint64(uintptr(p)))), uint64(size)), uint64(element))
	unlock()
}

//go:linkname spawn winnow.trace.spawn
func spawn(f *frame, node uint64) {
	t := new(token)
	begin(f, node+firstNode)
	tokens++
	t.self, t.number = t, tokens
	put(tokens)
	unlock()
	setLabel(unsafe.Pointer(t))
}

//go:linkname unwind winnow.trace.unwind
func unwind(f *frame, node uint64) {
	begin(f, node+firstNode)
	putUnwinding(f)
	unlock()
}
