//go:build go1.26

package guest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	_ "unsafe" // for linkname
)

// testLogger is internal/testlog.Interface, which package os tells of every variable and file it reads.
type testLogger interface {
	Getenv(string)
	Stat(string)
	Open(string)
	Chdir(string)
}

type inputHook struct{}

var hook testLogger = &inputHook{}

// The linker gives the standard library's variable this value, so the hook is in place before any package initialises.
//
//go:linkname logger internal/testlog.logger
var logger = &hook

//go:linkname statQuietly os.statNolog
func statQuietly(string) (os.FileInfo, error)

func (*inputHook) Getenv(name string) {
	if isNews('G', name) {
		var buffer [128]byte
		emit(input(buffer[:0], 'G', name))
	}
}

func (*inputHook) Stat(name string) { access('S', name) }

func (*inputHook) Open(name string) {
	switch {
	case calledFrom("os.StartProcess", 4):
		start()
		self, errSelf := statQuietly(executable)
		child, errChild := statQuietly(name)
		emit(input(nil, 'P', name).flag(errSelf == nil && errChild == nil && os.SameFile(self, child)))
	case calledFrom("os.Create", 4), calledFrom("os.WriteFile", 4):
		access('C', name)
	default:
		access('O', name)
	}
}

func (*inputHook) Chdir(dir string) {
	for i := range reported {
		reported[i] = 0 // relative names mean something else now
	}
	access('S', dir)
}

// access reports a file as it is just before the test sees it.
func access(kind byte, name string) {
	if name == "" || !isNews(kind, name) {
		return
	}
	if !filepath.IsAbs(name) {
		// Not filepath.Join, which would resolve ".." across symbolic links wrongly.
		dir, _ := syscall.Getwd()
		name = dir + string(os.PathSeparator) + name
	}
	e := input(nil, kind, name)
	if info, err := statQuietly(name); err == nil {
		e = e.flag(true).number(uint64(info.Size())).number(uint64(info.ModTime().UnixNano()))
	}
	emit(e)
}

// input starts an event about something from outside that the calling goroutine uses.
func input(buffer []byte, kind byte, name string) event {
	start()
	test, known := currentTest()
	if !known {
		test = -1
	}
	// What is read under a Once serves later callers too.
	return eventIn(buffer, kind).number(uint64(test + 1)).flag(calledFrom("sync.(*Once).doSlow", 32)).text(name)
}

// reported holds hashes of inputs that this window has logged. A lost update only repeats an event.
var reported [512]uint64

func isNews(kind byte, name string) bool {
	start()
	test, _ := currentTest()
	h := mixText(mix(uint64(kind), uint64(test)), name)
	slot := &reported[h%uint64(len(reported))]
	news := *slot != h
	*slot = h
	return news && logging
}

// calledFrom reports whether one of the nearest callers is a function whose name starts so.
func calledFrom(function string, depth int) bool {
	var callers [32]uintptr
	for _, pc := range callers[:runtime.Callers(2, callers[:depth])] {
		if strings.HasPrefix(runtime.FuncForPC(pc-1).Name(), function) {
			return true
		}
	}
	return false
}
