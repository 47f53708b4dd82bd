//go:build go1.26

// Package guest is compiled into users' test binaries, and never into winnow.
//
// It appends what the binary does to a log beside the executable; package probe describes
// the log and reads it. The guest must stay invisible to the tests:
//
//   - It is compiled without the race detector, and hides its own synchronisation from it.
//     The runtime's maps, append and copy still report accesses, so whatever two goroutines
//     can reach at once lives in plain arrays and linked lists.
//   - It can be called before its own initialisation, so no variable has a computed initial value.
package guest

import (
	"os"
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

// A file is one instrumented source file.
type file struct {
	id        uint64
	hits      []bool
	variables []variable
	touches   [][]*variable // by probe: the variables that its code names
	next      *file
}

var (
	files *file

	boundary atomic.Bool // a lock, held while a window ends
	open     int         // tests that have begun and not ended
	begun    int
	stderr   *os.File

	linger            time.Duration
	goroutinesAtFirst int
)

func init() {
	stderr = os.Stderr
	start()
}

// register is called once by each instrumented file, during package initialisation.
//
//go:linkname register winnow.register
func register(id uint64, hits []bool, variables []any) bool {
	// Package syscall may not be ready yet, so the log opens only when there is something to say.
	watchNetwork()
	f := &file{id: id, hits: hits, variables: make([]variable, len(variables)), next: files}
	for i, pointer := range variables {
		f.variables[i].pointer = pointer
	}
	files = f
	return true
}

var watchingNetwork bool

func watchNetwork() {
	if !watchingNetwork {
		watchingNetwork = true
		hookNetwork()
	}
}

// beginTest is the first statement of each test and fuzz target.
//
//go:linkname beginTest winnow.beginTest
func beginTest(value any, name string) {
	t, ok := value.(interface {
		Name() string
		Cleanup(func())
	})
	if !ok || !isRoot || reflect.ValueOf(value).IsNil() || t.Name() != name {
		return // another test calls this one as a helper
	}
	if _, labelled := currentTest(); labelled && currentName() == name {
		return
	}
	number := begin(name)
	label(number, name)
	listen(value, name)
	if t, ok := value.(*testing.T); ok && !takingTurns {
		followSubtests(t)
	}
	// The first cleanup runs last, after all subtests.
	t.Cleanup(func() { end(number, isParallel(value)) })
}

// beginExample is the first statement of each example, which defers endExample.
//
//go:linkname beginExample winnow.beginExample
func beginExample(name string) int {
	if !isRoot || open > 0 {
		return -1
	}
	return begin(name)
}

//go:linkname endExample winnow.endExample
func endExample(number int) {
	if number >= 0 {
		end(number, false)
	}
}

func begin(name string) int {
	lock()
	defer unlock()
	if begun == 0 {
		goroutinesAtFirst = runtime.NumGoroutine() - 1
		readPlan()
	}
	endWindow(true)
	emit(newEvent('B').number(uint64(runtime.NumGoroutine())).text(name))
	open++
	begun++
	return begun - 1
}

func end(number int, parallel bool) {
	lock()
	defer unlock()
	open--
	// Variables cannot be read while parallel tests are still changing them.
	endWindow(!parallel || open == 0)
	emit(newEvent('E').number(uint64(number)).flag(parallel).number(uint64(runtime.NumGoroutine())))
}

func exit() {
	// Skipped tests would have given the goroutines that are still running time to go wrong.
	for deadline := time.Now().Add(linger); open == 0 && runtime.NumGoroutine() > goroutinesAtFirst && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	lock()
	defer unlock()
	endWindow(false)
	emit(newEvent('X'))
}

// endWindow reports and resets the probes that fired since the last call and, if asked, what state changed.
func endWindow(inspect bool) {
	var all []byte // written at once, since a window ends several times for each subtest
	for f := files; f != nil; f = f.next {
		var hits event
		for i := nextHit(f.hits, 0); i >= 0; i = nextHit(f.hits, i+1) {
			f.hits[i] = false
			if hits == nil {
				hits = newEvent('H').number(f.id)
			}
			hits = hits.number(uint64(i))
			if i < len(f.touches) {
				for _, v := range f.touches[i] {
					v.touched = true
				}
			}
		}
		if hits != nil {
			all = append(all, hits.sealed()...)
		}
	}
	write(all)
	reportSpending()
	if inspect && !takingTurns {
		inspectVariables()
		inspectProcess()
	}
	for i := range reported {
		reported[i] = 0
	}
}

func nextHit(hits []bool, from int) int {
	for ; from+8 <= len(hits); from += 8 {
		if *(*[8]byte)(unsafe.Pointer(&hits[from])) != [8]byte{} {
			break
		}
	}
	for ; from < len(hits); from++ {
		if hits[from] {
			return from
		}
	}
	return -1
}

func lock() {
	hideSync()
	for !boundary.CompareAndSwap(false, true) {
		runtime.Gosched()
	}
	showSync()
}

func unlock() {
	hideSync()
	boundary.Store(false)
	showSync()
}
