//go:build go1.26

package guest

import (
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	_ "unsafe" // for linkname
)

// parts follows the subtests of the serial test that is running, as long as they look independent.
var parts struct {
	test    *testing.T // nil once they do not
	running bool
	count   int
	began   time.Time
	suite   uint64 // the hash of a suite's receiver
}

// Subtests quicker than this, on average over the first few, cost more to record than to run.
const (
	worthwhile = 2 * time.Millisecond
	firstFew   = 16
)

func followSubtests(t *testing.T) {
	parts.test, parts.running, parts.count, parts.began = t, false, 0, time.Now()
}

// beginSubtest is the first statement of a function that may be a subtest.
// Shared points to the variables that it captured.
//
//go:linkname beginSubtest winnow.beginSubtest
func beginSubtest(holder any, shared ...any) {
	t, direct := holder.(*testing.T)
	if suite, ok := holder.(interface{ T() *testing.T }); ok {
		t, shared = suite.T(), []any{&holder}
	}
	lock()
	defer unlock()
	parent := parts.test
	if parent == nil || t == nil || !strings.HasPrefix(t.Name(), parent.Name()+"/") {
		return
	}
	if isParallel(parent) || parts.running || parts.count == firstFew && time.Since(parts.began) < firstFew*worthwhile {
		giveUpSubtests()
		return
	}
	endWindow(false)
	before, clean := fingerprint(shared)
	// A suite's set-up methods run between its subtests, and must leave it as it was.
	if !clean || !direct && parts.count > 0 && before != parts.suite {
		giveUpSubtests()
		return
	}
	parts.running, parts.count, parts.suite = true, parts.count+1, before
	emit(newEvent('b').text(t.Name()))

	t.Cleanup(func() {
		lock()
		defer unlock()
		if parts.test != parent {
			return
		}
		endWindow(false)
		if isParallel(t) {
			giveUpSubtests()
		} else if after, clean := fingerprint(shared); !clean || after != before {
			giveUpSubtests()
		} else {
			parts.running = false
			emit(newEvent('e'))
		}
	})
}

func giveUpSubtests() {
	parts.test = nil
	emit(newEvent('g'))
}

func isParallel(t any) bool { return reflect.ValueOf(t).Elem().FieldByName("isParallel").Bool() }

// fingerprint hashes some variables. It is clean if they can be compared, and if what
// the test has used of package-level state is as it was when the test began.
func fingerprint(shared []any) (sum uint64, clean bool) {
	const limit = 1 << 16
	for _, pointer := range shared {
		one, _, opaque := hashValue(pointer, limit)
		if sum = mix(sum, one); opaque {
			return 0, false
		}
	}
	for f := files; f != nil; f = f.next {
		for i := range f.variables {
			if v := &f.variables[i]; v.touched && v.when != never || v.when == always {
				if now, _, opaque := hashValue(v.pointer, limit); opaque || now != v.last {
					return 0, false
				}
			}
		}
	}
	dir, _ := syscall.Getwd()
	return sum, dir == lastState["=folder"] && slices.Equal(syscall.Environ(), lastEnviron)
}
