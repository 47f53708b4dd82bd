//go:build go1.26

package guest

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A variable is a package-level variable whose value is compared between tests.
type variable struct {
	pointer any
	when    uint64
	touched bool // code that names it ran since it was last hashed

	initial, last uint64
	opaque        bool
	spent         int // steps of hashing, over all windows
}

// When a variable is compared, if not just when it was touched. See probe.When.
const (
	always     = 1
	whileClear = 2
	never      = 3
)

// How a value differs from what the previous test left.
const (
	changed  = 0
	restored = 1 // changed back to what the first test found
	hidden   = 2 // used, and impossible to compare
)

// A variable that has cost this many steps of hashing counts as opaque from then on.
// The allowance grows with the number of tests, so that only large values run out.
const (
	stepsAtFirst = 4 << 20
	stepsPerTest = 8 << 10
)

// inspectVariables reports the variables that the window changed. A test can only reach memory
// through a variable that it names, and then that variable changes too; so the others, which may
// share the memory, need hashing only if a named one did change.
func inspectVariables() {
	spread := begun == 0
	for f := files; f != nil && begun > 0; f = f.next {
		for i := range f.variables {
			if v := &f.variables[i]; (v.touched || v.when == always) && v.inspect(f, i) {
				spread = spread || v.touched || !v.opaque
			}
		}
	}
	for f := files; f != nil; f = f.next {
		for i := range f.variables {
			v := &f.variables[i]
			if spread && (begun == 0 || !v.touched && v.when != always && !v.opaque) {
				v.inspect(f, i)
			}
			v.touched = false
		}
	}
}

// inspect hashes a variable, and reports whether it may have changed.
func (v *variable) inspect(f *file, index int) bool {
	if v.when == never {
		return false
	}
	sum, steps, opaque := hashValue(v.pointer, stepsAtFirst+begun*stepsPerTest-v.spent)
	v.spent += steps
	if opaque && v.when == whileClear {
		v.when = never
		return false
	} else if opaque && v.spent >= stepsAtFirst {
		v.spent = 1 << 30
	}
	before, wasOpaque := v.last, v.opaque
	v.last, v.opaque = sum, opaque
	how := changed
	switch {
	case begun == 0:
		v.initial = sum
		return false
	case opaque || wasOpaque:
		how = hidden
	case sum == before:
		return false
	case sum == v.initial:
		how = restored
	}
	emit(newEvent('V').number(uint64(how)).number(f.id).number(uint64(index)))
	return true
}

var (
	lastEnviron             []string
	initialState, lastState map[string]string
)

// inspectProcess reports changes to the environment and to two settings, whose names no variable can have.
func inspectProcess() {
	environ := syscall.Environ()
	dir, _ := syscall.Getwd()
	processors := strconv.Itoa(runtime.GOMAXPROCS(0))
	if dir == lastState["=folder"] && processors == lastState["=processors"] && slices.Equal(environ, lastEnviron) {
		return
	}
	state := map[string]string{"=folder": dir, "=processors": processors}
	for _, setting := range environ {
		if name, _, _ := strings.Cut(setting, "="); name != "" {
			state[name] = setting
		}
	}
	if lastState == nil {
		initialState, lastState = state, state
	}
	report := func(name string) {
		how := changed
		if state[name] == initialState[name] {
			how = restored
		}
		emit(newEvent('N').number(uint64(how)).text(name))
	}
	for name, setting := range state {
		if lastState[name] != setting {
			report(name)
		}
	}
	for name := range lastState {
		if _, kept := state[name]; !kept {
			report(name)
		}
	}
	lastEnviron, lastState = environ, state
}
