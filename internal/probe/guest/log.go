//go:build go1.26

package guest

import (
	"encoding/binary"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	_ "unsafe" // for linkname
)

var (
	started    atomic.Bool
	executable string
	logFile    handle
	logging    bool
	isRoot     bool // winnow started this process, not a test
	pid        int
)

type exitHook struct {
	run       func()
	onFailure bool
}

//go:linkname addExitHook internal/runtime/exithook.Add
func addExitHook(exitHook)

// start opens the log. A copy of the binary that has no log beside it records nothing.
func start() {
	if started.Load() || !started.CompareAndSwap(false, true) {
		return
	}
	var err error
	if executable, err = os.Executable(); err != nil {
		return
	}
	if logFile, err = syscall.Open(executable+".log", syscall.O_WRONLY|syscall.O_APPEND|syscall.O_CLOEXEC, 0); err != nil {
		return
	}
	size, err := syscall.Seek(logFile, 0, 2)
	logging, isRoot, pid = true, err == nil && size == 0, syscall.Getpid()
	emit(newEvent('A'))
	os.Getenv("WINNOW_PROBE") // shows the reader that the hooks fire
	watchNetwork()
	addExitHook(exitHook{exit, true})
	if loadPlan(); next() == 1 {
		beginTrial()
	}
}

// An event is a log entry being put together: its length, kind and process, then its fields.
type event []byte

func newEvent(kind byte) event { return eventIn(make([]byte, 0, 64), kind) }

func eventIn(buffer []byte, kind byte) event {
	return event(append(buffer, 0, 0, 0, 0, kind)).number(uint64(pid))
}

func (e event) number(n uint64) event { return binary.AppendUvarint(e, n) }

func (e event) text(s string) event { return append(e.number(uint64(len(s))), s...) }

func (e event) flag(on bool) event {
	if on {
		return append(e, 1)
	}
	return append(e, 0)
}

// sealed fills in the event's length.
func (e event) sealed() []byte {
	binary.LittleEndian.PutUint32(e, uint32(len(e)-4))
	return e
}

func emit(e event) { write(e.sealed()) }

// write appends whole events with one write, so that processes sharing the log do not mix their entries.
// After a failed write it writes nothing more: no test whose events were lost is seen to end.
func write(events []byte) {
	if !logging || len(events) == 0 {
		return
	}
	hideSync()
	if n, err := syscall.Write(logFile, events); err != nil || n != len(events) {
		logging = false
	}
	showSync()
}

// plan is what is left to read of the file beside the executable, in which winnow says what it worked out before the run.
var plan []byte

func loadPlan() {
	hideSync()
	if fd, err := syscall.Open(executable+".plan", syscall.O_RDONLY|syscall.O_CLOEXEC, 0); err == nil {
		buffer := make([]byte, 32<<10)
		for n, _ := syscall.Read(fd, buffer); n > 0; n, _ = syscall.Read(fd, buffer) {
			plan = append(plan, buffer[:n]...)
		}
		_ = syscall.Close(fd) // only read
	}
	showSync()
}

// next takes a number from the plan.
func next() uint64 {
	n, size := binary.Uvarint(plan)
	if size <= 0 {
		logging = false // without the plan, changes to variables would go unseen
		return 0
	}
	plan = plan[size:]
	return n
}

// readPlan reads the part of the plan that must wait until every file is registered.
func readPlan() {
	if next() == 1 && os.Stderr == os.Stdout {
		os.Stderr = stderr // the testing package joins them for -json, which the user did not ask for
	}
	if takingTurns = next() == 1; takingTurns {
		keepReporting()
	}
	linger = time.Duration(next())
	marks = make([]mark, next())
	byID := map[uint64]*file{}
	for f := files; f != nil; f = f.next {
		byID[f.id] = f
		f.touches = make([][]*variable, len(f.hits))
	}
	for range next() {
		owner, index := byID[next()], next()
		var v *variable
		if owner != nil {
			v = &owner.variables[index]
		}
		if when := next(); v != nil {
			v.when = when
		}
		for range next() {
			if user, probe := byID[next()], next(); user != nil && v != nil {
				user.touches[probe] = append(user.touches[probe], v)
			}
		}
	}
}
