// Package journal keeps in the store what commands found, for the report. Nothing else reads it, and it never leaves the machine.
package journal

import (
	"time"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/store"
)

// Format changes with any type here.
const Format = "1"

// An Entry is where one kind of value is kept.
type Entry[T any] struct {
	store *store.Store
	key   digest.Sum
}

func entry[T any](st *store.Store, names ...string) Entry[T] {
	return Entry[T]{st, digest.Strings(append([]string{"journal", Format}, names...)...)}
}

// Read returns the zero value if there is none.
func (e Entry[T]) Read() (value T) {
	if !e.store.Get(e.key, &value) {
		return *new(T)
	}
	return value
}

// Write replaces the value. Of two commands that write at once, one is forgotten.
func (e Entry[T]) Write(value T) { e.store.Put(e.key, value) }

// A Run is one of winnow test.
type Run struct {
	When        int64 // in seconds
	Ran, Reused int
	Took, Saved time.Duration
	Failed      bool
}

// MaxRuns is how many are kept.
const MaxRuns = 60

// Runs are those in the module in a folder, oldest first.
func Runs(st *store.Store, module string) Entry[[]Run] { return entry[[]Run](st, "runs", module) }

// A Test is what the records do not say of one.
type Test struct {
	When  int64
	Why   string // it last ran
	Flaky int    // times that it has changed its verdict when nothing that it depends on had changed
}

// Tests are those of the package in a folder, by name.
func Tests(st *store.Store, dir string) Entry[map[string]Test] {
	return entry[map[string]Test](st, "tests", dir)
}

// A Finding is what one command said of one package.
type Finding struct {
	When          int64
	Source        digest.Sum // of the Go files in its folder
	Met, Required int
	Files         map[string]*File // by base name
}

// A File has marks that hold while its content does.
type File struct {
	Content digest.Sum
	Marks   []Mark
}

// A Mark is something to say of a line.
type Mark struct {
	Line int
	Text string
	Rank int `cbor:",omitempty" json:",omitempty"`
}

// The kinds of finding, beside the names of the criteria.
const (
	Mutants  = "mutants"
	Suspects = "suspects"
)

// Findings is the latest of a kind for the package in a folder.
func Findings(st *store.Store, kind, dir string) Entry[*Finding] {
	return entry[*Finding](st, "finding", kind, dir)
}
