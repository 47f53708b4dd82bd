package record

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/source"
)

// Keys of shared state, beside those of variables and libraries.
const (
	HiddenState   = "state behind a channel, or too large to compare"
	WorkingFolder = "the working folder"
	Processors    = "GOMAXPROCS"
	Listeners     = "a network listener"
	Goroutines    = "the goroutines left running"
	ScratchFiles  = "a temporary file"
	Environment   = "the environment" // read by tests that list it

	// AliasedState is written with any variable, and read with HiddenState. Its version adds up its writers, so they need not read it.
	AliasedState = "a variable that state behind a channel may point to"

	// Nothing is recorded as writing these two. They stand for any variable and any file, in predictions.
	AnyVariable = "an environment variable"
	AnyFile     = "a file"
)

const filePrefix = "file "

func fileKey(r root, name string) string {
	return filePrefix + filepath.ToSlash(filepath.Join(r.name, name))
}

// IsFileKey reports whether a key stands for one file.
func IsFileKey(key string) bool { return strings.HasPrefix(key, filePrefix) }

// MayWrite lists the state that some code looks like changing.
func MayWrite(facts *source.Facts) []string {
	keys := slices.Concat(facts.Writes, facts.Changes, facts.Watched)
	if facts.Effects&source.SetsEnv != 0 {
		keys = append(keys, AnyVariable)
	}
	if facts.Effects&source.SetsFolder != 0 {
		keys = append(keys, WorkingFolder)
	}
	return keys
}

// State follows the versions of shared state through a sequence of tests.
//
// A version says how a value came to be, not what it is: it hashes the records of the tests
// that changed it, and the versions that they read. Zero is the value that the first test finds.
// Since tests are deterministic, the same version is the same value.
//
// A parallel test counts as reading and writing twice: when it begins, and after the serial tests.
type State struct {
	versions map[string]digest.Sum
	parallel map[string]bool // a parallel test writes it, at some time yet to come
}

// NewState returns the state before the first test.
func NewState() *State { return &State{map[string]digest.Sum{}, map[string]bool{}} }

// Version returns the present version of some state.
func (s *State) Version(key string) digest.Sum { return s.versions[key] }

// Apply moves past a test.
func (s *State) Apply(t *Test) {
	if len(t.Writes)+len(t.Restores) == 0 {
		return
	}
	stamp := t.Sum
	for _, id := range t.Reads {
		key := t.Suite.Units[id].Name
		stamp += new(digest.Builder).Strings(key).Sums(s.versions[key]).Sum()
	}
	for _, key := range t.Writes {
		if key == AliasedState {
			s.versions[key] += stamp
		} else {
			s.versions[key], s.parallel[key] = stamp, s.parallel[key] || t.Parallel
		}
	}
	for _, key := range t.Restores {
		if delete(s.versions, key); s.parallel[key] {
			s.versions[key] = stamp
		}
	}
}

// Mismatch returns a key that the test read in another version than the present one, or is empty.
func (s *State) Mismatch(t *Test, late bool) string {
	for _, id := range t.Reads {
		if u := t.Suite.Units[id]; (u.Part == 1) == late && u.Hash != s.versions[u.Name] {
			return u.Name
		}
	}
	return ""
}

// Note fills in the versions that a new record's test read.
func (s *State) Note(t *Test, late bool) {
	for i, id := range t.Reads {
		if u := t.Suite.Units[id]; (u.Part == 1) == late {
			u.Hash = s.versions[u.Name]
			t.Reads[i] = t.Suite.intern(u)
		}
	}
}

// Keys lists the state that the test read.
func (t *Test) Keys(yield func(string) bool) {
	for _, id := range t.Reads {
		if u := t.Suite.Units[id]; u.Part == 0 && !yield(u.Name) {
			return
		}
	}
}

func (t *Test) read(key string) {
	t.Reads = append(t.Reads, t.Suite.intern(source.Unit{Kind: StateUnit, Name: key}))
	if t.Parallel {
		t.Reads = append(t.Reads, t.Suite.intern(source.Unit{Kind: StateUnit, Name: key, Part: 1}))
	}
}
