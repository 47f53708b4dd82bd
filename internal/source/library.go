package source

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/digest"
)

// libraryFacts are what a library outside the standard one may do unseen. Libraries get no probes,
// since the go command refuses an overlay in the module cache, so this comes from their text.
type libraryFacts struct {
	Effects Effect
	Reads   []string
}

// stateKey names what a library keeps to itself. The packages of one module share their state.
func (p *Package) stateKey() string {
	if p.Module == nil || p.Standard {
		return LibraryKey(p.ImportPath)
	}
	return LibraryKey(p.Module.Path)
}

func (p *Package) libraryName(name string, use Use) libraryName {
	facts := p.facts()
	n := libraryName{effects: facts.Effects | Impure, reads: facts.Reads, changes: p.changedBy(name)}
	if use&useMutate != 0 && p.exportsState(name) {
		n.changes = append(slices.Clip(n.changes), p.stateKey())
	}
	return n
}

// inherited are the effects that a library has from any other under it. The rest it has only from its
// own module: some corner of nearly every large graph of imports lists the environment or asks for a position.
const inherited = Unobserved | Talks

func (p *Package) readFacts() *libraryFacts {
	facts, key := new(libraryFacts), new(digest.Builder).Strings("library", Revision, p.stateKey()).Sums(p.deep).Sum()
	if p.tree.store.Get(key, facts) {
		return facts
	}
	reads := map[string]bool{}
	under := spread([]*Package{p}, func(q *Package) (libraries []*Package) {
		for _, imported := range p.tree.resolve(q.Imports) {
			if path := imported.ImportPath; !imported.isTabled() {
				libraries = append(libraries, imported)
			} else if (path == "flag" || standardEffects[path][changesState] != "") && !slices.Contains(ambient, path) {
				reads[LibraryKey(path)] = true
			}
		}
		return libraries
	})
	Each(slices.Collect(maps.Keys(under)), func(q *Package) { q.textEffects() })
	for q := range under {
		if reads[q.stateKey()] = true; q.stateKey() == p.stateKey() {
			facts.Effects |= q.textEffects()
		} else {
			facts.Effects |= q.textEffects() & inherited
		}
	}
	facts.Reads = slices.Sorted(maps.Keys(reads))
	p.tree.store.Put(key, facts)
	return facts
}

// ambient are the standard packages that nearly every library imports, and whose settings change no library's results.
var ambient = []string{"os/signal", "runtime", "runtime/debug", "syscall"}

var effectsByText = map[string]Effect{
	"os.Environ(": Environ, "syscall.Environ(": Environ, "syscall.Getenv(": Environ,
	"runtime.Caller": Positions, "runtime.FuncForPC(": Positions, "debug.Stack(": Positions,
	"runtime.Stack(": Positions | Goroutines, "runtime.NumGoroutine(": Goroutines,
	"testing.AllocsPerRun(": Allocations, "os.Setenv(": SetsEnv, "os.Chdir(": SetsFolder,
	"net.Dial": Talks, "tls.Dial": Talks, "http.Client": Talks, "http.Default": Talks, "http.Get(": Talks, "http.Post": Talks, "sql.DB": Talks,
}

func (p *Package) readEffects() Effect {
	var effects Effect
	if isCLibrary(p) {
		effects |= Unobserved
	}
	helpsTests := slices.Contains(p.Imports, "testing")
	for _, name := range p.GoFiles {
		src, _ := os.ReadFile(filepath.Join(p.Dir, name)) // the build reports a file that cannot be read
		helpsTests = helpsTests || bytes.Contains(src, []byte("TestingT interface"))
		for text, effect := range effectsByText {
			if effects&effect != effect && bytes.Contains(src, []byte(text)) {
				effects |= effect
			}
		}
	}
	if helpsTests {
		// It wants lines only for the message of a test that has already failed, but may name a snapshot after the test's file.
		if effects&Positions != 0 {
			effects |= FileNames
		}
		effects &^= Positions | Talks
	}
	return effects
}
