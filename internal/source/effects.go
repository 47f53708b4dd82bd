package source

import (
	"slices"
	"strings"
)

// An Effect is something that code may do which neither probes nor hooks report.
type Effect uint32

// The effects.
const (
	Impure        Effect = 1 << iota // uses a library that may keep state, or read the time zone
	Unobserved                       // reaches outside the process by a way that has no hook
	Positions                        // looks at file names, line numbers or function names
	Location                         // asks for the path of its folder or its source
	TagsLogs                         // has a logger add positions to its messages
	Talks                            // may use a connection that is open already
	Deadline                         // asks how long the tests may take
	Allocations                      // counts allocations, which depend on code that never ran
	Environ                          // reads the whole environment
	Verbosity                        // asks whether -v was given
	Processors                       // asks how many processors there are
	Identity                         // asks who the user is
	Goroutines                       // looks at what goroutines there are
	Spawns                           // starts a goroutine
	Schedules                        // has a function called later, on another goroutine
	MakesTemp                        // makes a temporary file or folder
	SetsEnv                          // changes the environment
	SetsFolder                       // changes the working folder
	RemovesFiles                     // makes one go
	FileTimes                        // asks when a file was modified
	ArrangesFiles                    // makes a file or folder appear without opening it
	WritesFiles                      // creates, changes or removes files
	FileNames                        // may look at the name of its caller's file, but not at lines
)

// LibraryVariables is the key for libraries' exported variables, which any library may read.
const LibraryVariables = "a library's variable"

// LibraryKey names what a library package keeps to itself as shared state.
func LibraryKey(path string) string { return "the state of " + path }

// A libraryName is what it means to use one name of a library.
type libraryName struct {
	effects Effect
	reads   []string
	changes []string
}

func (f *Facts) add(n libraryName, spelling string) {
	f.Effects |= n.effects
	f.Reads, f.Changes = append(append(f.Reads, n.reads...), n.changes...), append(f.Changes, n.changes...)
	if n.effects&Unobserved != 0 {
		f.Unseen = spelling
	}
}

// pureStandard are the standard packages that compute from their arguments alone.
var pureStandard = strings.Fields(`bufio bytes cmp container/heap container/list container/ring embed encoding encoding/base32
	encoding/base64 encoding/binary encoding/hex errors fmt hash hash/adler32 hash/crc32 hash/crc64 hash/fnv io iter maps math
	math/big math/bits math/cmplx net/netip net/url path reflect regexp slices sort strconv strings sync sync/atomic testing
	unicode unicode/utf16 unicode/utf8 unsafe`)

// IsPure reports whether a package is one of those.
func IsPure(path string) bool { return slices.Contains(pureStandard, path) }

// changesState is no effect of its own. It marks the names that change their package's state.
const changesState Effect = 1 << 31

// standardEffects lists names by package. A name that ends in * is a prefix.
var standardEffects = map[string]map[Effect]string{
	"crypto":            {changesState: "RegisterHash"},
	"database/sql":      {changesState: "Register", Talks: "*"},
	"encoding/gob":      {changesState: "Register*"},
	"expvar":            {changesState: "New* Publish"},
	"fmt":               {Impure: "Print* Scan*"},
	"image":             {changesState: "RegisterFormat"},
	"archive/zip":       {changesState: "Register*"},
	"context":           {Schedules: "AfterFunc"},
	"io/fs":             {Unobserved: "ReadLink"},
	"io/ioutil":         {MakesTemp: "Temp*", WritesFiles: "WriteFile"},
	"log":               {Positions | TagsLogs: "Lshortfile Llongfile"},
	"log/slog":          {changesState: "Set*", Positions | TagsLogs: "HandlerOptions Source* Record"},
	"mime":              {changesState: "AddExtensionType"},
	"net":               {Unobserved: "Interface* Lookup*", changesState: "DefaultResolver", Talks: "Conn Dial* TCPConn UDPConn UnixConn"},
	"net/http":          {changesState: "Handle HandleFunc DefaultServeMux", Talks: "Get Head Post* Client DefaultClient Transport DefaultTransport RoundTripper"},
	"net/http/httptest": {Talks: "Server NewServer NewTLSServer NewUnstartedServer"},
	"net/http/httputil": {Talks: "ReverseProxy NewSingleHostReverseProxy"},
	"net/smtp":          {Talks: "*"},
	"net/rpc":           {changesState: "Register* HandleHTTP DefaultServer", Talks: "Client Dial*"},
	"os/signal":         {changesState: "*"},
	"os/user":           {Unobserved: "*"},
	"path/filepath":     {Location: "Abs"},
	"plugin":            {Unobserved: "*"},
	"runtime/debug":     {Positions: "Stack PrintStack", changesState: "Set*", Unobserved: "ReadBuildInfo", Allocations: "ReadGCStats"},
	"runtime/metrics":   {Allocations | Goroutines: "*"},
	"runtime/pprof":     {Positions | Goroutines | Allocations: "Lookup Profile* Write* Start*"},
	"testing":           {Allocations: "AllocsPerRun Benchmark", Verbosity: "Verbose"},
	"time":              {Schedules: "AfterFunc"},
	"os": {
		Environ: "Environ", Unobserved: "Readlink Symlink Link", Identity: "Getuid Geteuid Getgid Getegid Getgroups",
		SetsEnv: "Setenv Unsetenv Clearenv", Location: "Getwd", SetsFolder: "Chdir", MakesTemp: "MkdirTemp CreateTemp",
		WritesFiles:                 "WriteFile Create OpenFile Chmod Truncate CopyFS",
		WritesFiles | ArrangesFiles: "Mkdir MkdirAll", WritesFiles | RemovesFiles: "Remove*",
		WritesFiles | ArrangesFiles | RemovesFiles: "Rename",
	},
	"runtime": {
		Positions: "Callers* FuncForPC", Positions | Location: "Caller", Positions | Goroutines: "Stack GoroutineProfile", Goroutines: "NumGoroutine",
		Allocations: "ReadMemStats MemProfile", Processors: "NumCPU GOMAXPROCS",
		Schedules: "SetFinalizer AddCleanup", changesState: "SetBlock* SetMutex*",
	},
	"syscall": {
		Environ: "Environ", Identity: "Getuid Geteuid Getgid Getegid", SetsEnv: "Setenv Unsetenv Clearenv", SetsFolder: "Chdir",
		changesState: "Umask Setrlimit",
		Unobserved: "Getenv Open Openat Creat Stat Lstat Statfs Access Faccessat Readlink* ReadDirent Getdents Socket Connect Bind " +
			"Exec ForkExec StartProcess Syscall* RawSyscall* Uname Sysinfo Sysctl* Getxattr Listxattr Getrlimit Mount Ioctl* " +
			"CreateFile* LoadDLL MustLoadDLL NewLazy*",
	},
}

// watchedStandard is the state of standard packages that the probes can compare between tests, as they
// do the user's variables. Tests borrow it so often that it is worth seeing that they put it back.
var watchedStandard = []struct{ path, names, address string }{
	{"log", "Set* Default", "%s.Default()"},
	{"flag", "Set Lookup Parse CommandLine Var Bool* String* Int* Uint* Float64* Duration* Func TextVar", "&%s.CommandLine"},
	{"net/http", "DefaultClient", "&%s.DefaultClient"},
}

func isWatched(path, name string) bool {
	for _, w := range watchedStandard {
		if path == w.path && Matches(w.names, name) {
			return true
		}
	}
	return false
}

// methodEffects go by a method's name alone, since its receiver's type is unknown.
var methodEffects = map[string]Effect{
	"Environ": Environ, "Deadline": Deadline, "ModTime": FileTimes, "TempDir": MakesTemp,
	"Readlink": Unobserved, "ReadLink": Unobserved, "Symlink": Unobserved,
}

// readsStandard lists the standard packages whose behaviour depends on another's state.
var readsStandard = map[string][]string{
	"log": {"log/slog"}, "log/slog": {"log"}, "net/http": {"mime", "net"}, "net/http/httptest": {"net/http"},
	"net/http/httputil": {"net/http"}, "os": {"syscall"},
}

// Matches reports whether a name is among some with spaces between. One that ends in * is a prefix.
func Matches(names, name string) bool {
	for pattern := range strings.FieldsSeq(names) {
		if prefix, isPrefix := strings.CutSuffix(pattern, "*"); pattern == name || isPrefix && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// isSystemLibrary reports whether a package is another spelling of package syscall.
func isSystemLibrary(path string) bool {
	return path == "golang.org/x/sys/unix" || path == "golang.org/x/sys/windows"
}

// isTabled reports whether what a library's names do comes from the tables here, and not from its text.
func (p *Package) isTabled() bool { return p.Standard || isSystemLibrary(p.ImportPath) }

func standardName(path, name string) libraryName {
	var n libraryName
	if isSystemLibrary(path) {
		path = "syscall"
	}
	for effect, names := range standardEffects[path] {
		if Matches(names, name) {
			n.effects |= effect
		}
	}
	if n.effects&changesState != 0 {
		n.effects, n.changes = n.effects&^changesState, []string{LibraryKey(path)}
	}
	if !slices.Contains(pureStandard, path) {
		n.effects |= Impure
		n.reads = []string{LibraryKey(path)}
		for _, other := range readsStandard[path] {
			n.reads = append(n.reads, LibraryKey(other))
		}
	}
	return n
}

func (p *Program) libraryName(pkg *Package, name string, use Use) (n libraryName) {
	if pkg.isTabled() {
		n = standardName(pkg.ImportPath, name)
	} else {
		n = pkg.libraryName(name, use)
	}
	switch {
	case pkg.ImportPath == "math/rand" && use&useCall != 0 && !strings.HasPrefix(name, "New") && p.seedsRandom():
		n.changes = []string{LibraryKey("math/rand")} // once seeded, each number drawn decides the next
	case slices.Contains(n.reads, LibraryKey("database/sql")) && p.hasCDriver():
		n.effects |= Unobserved
	}
	return n
}

// hasCDriver reports whether a library that could be a database's driver has C in it.
func (p *Program) hasCDriver() bool {
	if p.cDriver == nil {
		p.cDriver = new(slices.ContainsFunc(p.Linked(), isCLibrary))
	}
	return *p.cDriver
}

func isCLibrary(p *Package) bool { return !p.Standard && len(p.CgoFiles) > 0 }

func (p *Program) seedsRandom() bool {
	if p.seeded == nil {
		p.seeded = new(slices.ContainsFunc(p.Files(), func(f *File) bool {
			return slices.ContainsFunc(f.Refs, func(r Ref) bool { return r.Name == "Seed" && f.imports[r.Qualifier] == "math/rand" })
		}))
	}
	return *p.seeded
}
