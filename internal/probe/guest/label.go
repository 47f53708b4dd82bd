//go:build go1.26

package guest

import "unsafe"

// A mark tells the goroutines of one test from those of others that run beside it.
// Goroutines inherit it as their profiler label, so it starts with an empty label set.
type mark struct {
	_    []struct{ _, _ string }
	name string
}

var marks []mark // by test number

//go:linkname getLabel runtime/pprof.runtime_getProfLabel
func getLabel() unsafe.Pointer

//go:linkname setLabel runtime/pprof.runtime_setProfLabel
func setLabel(unsafe.Pointer)

func label(number int, name string) {
	if number < len(marks) {
		marks[number].name = name
		setLabel(unsafe.Pointer(&marks[number]))
	}
}

// currentTest returns the number of the test that started this goroutine, if that is known.
func currentTest() (int, bool) {
	number := (uintptr(getLabel()) - uintptr(unsafe.Pointer(unsafe.SliceData(marks)))) / unsafe.Sizeof(mark{})
	return int(number), number < uintptr(len(marks))
}

func currentName() string { return (*mark)(getLabel()).name }
