// Package probe is winnow's side of the code that runs inside test binaries: it supplies
// the guest's source, tells the guest what to watch, and reads what the guest saw.
//
// The guest appends events to a log. Each is a four-byte little-endian length, a letter, the
// process ID and some fields. Numbers are varints, and texts have their length in front.
//
//	A                            a process starts
//	B goroutines name            a test begins; tests are numbered in this order
//	E test parallel goroutines   a test ends
//	b name, e, g                 a subtest begins; it ends; its test's subtests are entangled
//	t name                       the turn passes to a test or a subtest, or to none
//	X                            the process exits
//	H file probe...              probes fired since the previous of those
//	V how file variable          a variable changed since then
//	N how name                   so did an environment variable, or the working folder
//	T steps nanoseconds          what was spent since then, in a trial
//	Z                            the trial's budget of steps ran out
//	letter test+1 once name ...  an input: see [InputKind]
package probe

import (
	"embed"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

//go:embed guest/*.go
var guest embed.FS

// Folder is where, in the user's module, the overlay puts the guest.
const Folder = "winnow_probe"

// The symbols that instrumented code links to.
const (
	Register     = "winnow.register"
	BeginTest    = "winnow.beginTest"
	BeginSubtest = "winnow.beginSubtest"
	BeginExample = "winnow.beginExample"
	EndExample   = "winnow.endExample"
	Step         = "winnow.step"
)

// Guest returns the guest's source files.
func Guest() fs.FS {
	files, _ := fs.Sub(guest, "guest") // the name is valid
	return files
}

// A Site is a probe or a variable: its file's ID, and its number there.
type Site struct {
	File  uint64
	Index int
}

// A Watch tells the guest when a variable needs looking at.
type Watch struct {
	Variable Site
	When     When
	Probes   []Site // those whose code names it
}

// When says after which tests the guest compares a variable.
type When int

// The guest has the same numbers.
const (
	WhenNamed When = iota
	Always         // a library can reach it, so no probe says when it is used
	// WhileClear is WhenNamed until part of the value is out of sight. A library's registry or client often
	// is, and to count that as a change would tie together all the tests that use the library.
	WhileClear
	Never
)

// A Plan is what the guest needs to know before the first test.
type Plan struct {
	Tests      int
	KeepStderr bool          // undo the testing package's merging of standard error into standard output
	Linger     time.Duration // how long to wait, before exiting, for goroutines that tests left running
	Turns      bool          // say whose turn it is, down to subtests, and watch no state
	Watches    []Watch
	Trial      *Trial
}

// A Trial is a run of a binary that counts its steps, and may hold mutants.
type Trial struct {
	Package uint64 // whose mutant is on
	Mutant  int    // its number there, or one of the constants
	Steps   int64  // the budget; zero for none

	// Until Patience has passed the budget grows as needed.
	Patience time.Duration
}

// What a trial can have in place of a mutant.
const (
	NoMutant = -1

	// In a Survey each package's switches fire like the probes of a file whose ID is the package's.
	// Number 2i says that mutant i was reached, and 2i+1 that it would have made a difference.
	Survey = -2
)

// Prepare gives binary another name, in a new folder under dir, by which its next run records itself.
func Prepare(binary, dir string, plan Plan) (string, error) {
	home, err := os.MkdirTemp(dir, "run")
	if err != nil {
		return "", err
	}
	own := filepath.Join(home, filepath.Base(binary))
	return own, errors.Join(os.Link(binary, own), os.WriteFile(own+".plan", plan.encode(), 0o600), os.WriteFile(own+".log", nil, 0o600))
}

func (p Plan) encode() []byte {
	var data []byte
	number := func(n int) { data = binary.AppendUvarint(data, uint64(n)) }
	site := func(s Site) { data = binary.AppendUvarint(data, s.File); number(s.Index) }
	flag := func(on bool) {
		if on {
			number(1)
		} else {
			number(0)
		}
	}
	if flag(p.Trial != nil); p.Trial != nil {
		site(Site{p.Trial.Package, p.Trial.Mutant - Survey})
		data = binary.AppendUvarint(data, uint64(p.Trial.Steps))
		data = binary.AppendUvarint(data, uint64(p.Trial.Patience))
	}
	flag(p.KeepStderr)
	flag(p.Turns)
	number(int(p.Linger))
	number(p.Tests)
	number(len(p.Watches))
	for _, w := range p.Watches {
		site(w.Variable)
		number(int(w.When))
		number(len(w.Probes))
		for _, probe := range w.Probes {
			site(probe)
		}
	}
	return data
}
