package source

import (
	"bytes"
	"go/ast"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/winnow/winnow/internal/digest"
)

// libraryFacts are what a library outside the standard one may do unseen. Libraries get no probes,
// since the go command refuses an overlay in the module cache, so this comes from their text.
type libraryFacts struct {
	Effects   Effect
	Changers  []string // exported functions that change the package's variables, sorted
	Variables []string // exported variables that a method call may change, sorted

	key   string
	reads []string
}

func (l *libraryFacts) name(name string, use Use) libraryName {
	n := libraryName{effects: l.Effects | Impure, reads: l.reads}
	_, isChanger := slices.BinarySearch(l.Changers, name)
	if _, isVariable := slices.BinarySearch(l.Variables, name); isChanger || isVariable && use&useMutate != 0 {
		n.changes = l.key
	}
	return n
}

func (p *Package) readFacts() *libraryFacts {
	// The packages of one module share their state and their habits.
	family := spreadPackages(p, func(q *Package) bool { return q.Module != nil && p.Module != nil && q.Module.Path == p.Module.Path })
	key := new(digest.Builder).Strings("library", Revision).Sums(p.deep).Sum()
	facts := new(libraryFacts)
	if !p.tree.store.Get(key, facts) {
		for _, relative := range family {
			facts.Effects |= relative.textEffects()
		}
		facts.findChangers(p)
		p.tree.store.Put(key, facts)
	}
	facts.key = LibraryKey(p.ImportPath)
	for _, relative := range family {
		facts.reads = append(facts.reads, LibraryKey(relative.ImportPath))
		for _, imported := range p.tree.resolve(relative.Imports) {
			if !imported.Standard || (imported.ImportPath == "flag" || standardEffects[imported.ImportPath][changesState] != "") && !slices.Contains(ambient, imported.ImportPath) {
				facts.reads = append(facts.reads, LibraryKey(imported.ImportPath))
			}
		}
	}
	slices.Sort(facts.reads)
	facts.reads = slices.Compact(facts.reads)
	return facts
}

// ambient are the standard packages that nearly every library imports, and whose settings change no library's results.
var ambient = []string{"os/signal", "runtime", "runtime/debug", "syscall"}

// spreadPackages lists root and what it imports, directly or not, through packages that belong.
func spreadPackages(root *Package, belongs func(*Package) bool) []*Package {
	found := []*Package{root}
	for i := 0; i < len(found); i++ {
		for _, imported := range root.tree.resolve(found[i].Imports) {
			if belongs(imported) && !slices.Contains(found, imported) {
				found = append(found, imported)
			}
		}
	}
	return found
}

var effectsByText = map[string]Effect{
	"os.Environ(": Environ, "syscall.Environ(": Environ, "syscall.Getenv(": Environ,
	"runtime.Caller": Positions, "runtime.FuncForPC(": Positions, "debug.Stack(": Positions,
	"runtime.Stack(": Positions | Goroutines, "runtime.NumGoroutine(": Goroutines,
	"testing.AllocsPerRun(": Allocations, "os.Setenv(": SetsEnv, "os.Chdir(": SetsFolder,
	"net.Dial": Talks, "tls.Dial": Talks, "http.Client": Talks, "http.Default": Talks, "http.Get(": Talks, "http.Post": Talks, "sql.DB": Talks,
}

func (p *Package) textEffects() Effect {
	var effects Effect
	if len(p.CgoFiles) > 0 {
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
		effects &^= Positions | Talks // it wants positions for the message of a test that has already failed
	}
	return effects
}

var plainFunction = regexp.MustCompile(`\nfunc [^(]`)

// findChangers finds the exported functions that assign to a variable of the package, themselves
// or through other functions, and those that hand their work to a default instance.
func (l *libraryFacts) findChangers(p *Package) {
	var files []*File
	for _, name := range p.GoFiles {
		src, _ := os.ReadFile(filepath.Join(p.Dir, name)) // the build reports a file that cannot be read
		if len(src) > 64<<10 && bytes.Contains(src[:4096], []byte("Code generated")) ||
			!bytes.Contains(src, []byte("\nvar ")) && !plainFunction.Match(src) {
			continue // tables, unrolled code and methods, which take long to read
		}
		if summary, err := summarize(name, src, true); err == nil {
			files = append(files, p.newFile(p.ImportPath, name, summary))
		}
	}
	index := newIndex(p.ImportPath, files)
	var writers []*Declaration
	changers, callers := Set{}, map[*Declaration][]*Declaration{}
	for d := range index.declarations {
		if d.Kind == Var && d.Traits&inert == 0 {
			l.Variables = append(l.Variables, slices.DeleteFunc(slices.Clone(d.Names), func(name string) bool { return !ast.IsExported(name) })...)
		}
		for _, block := range d.Blocks() {
			for _, use := range block.Uses {
				ref := d.File.Refs[use.Ref()]
				if path := d.File.imports[ref.Qualifier]; path != "" {
					continue
				} else if ref.Qualifier != "" {
					ref.Name = ref.Qualifier
				}
				switch target := index.keys[ref.Name]; {
				case target == nil || d.Kind != Func:
				case target.Kind == Func:
					callers[target] = append(callers[target], d)
				case target.Kind != Var || mentions(target, "sync", "Pool"):
				case use&useAssign != 0, use&useMutate != 0 && (use&useMethod == 0 && mentions(d, "atomic", "") || mentions(target, "atomic", "")):
					writers = append(writers, d)
				case use&useMutate != 0 && (target.Traits&inert == 0 || use&useMethod == 0):
					changers[d] = true
				case target.Traits&inert == 0 && len(d.Blocks()) == 1 && len(block.Uses) == 1 && use&useMethod == 0:
					changers[d] = true // it hands the variable out
				}
			}
		}
	}
	for d := range spread(writers, func(d *Declaration) []*Declaration { return callers[d] }) {
		changers[d] = true
	}
	for d := range changers {
		if ast.IsExported(d.Key) {
			l.Changers = append(l.Changers, d.Key)
		}
	}
	slices.Sort(l.Changers)
	slices.Sort(l.Variables)
}

// mentions reports whether a declaration spells qualifier.name, or with an empty name anything of that qualifier.
func mentions(d *Declaration, qualifier, name string) bool {
	return slices.ContainsFunc(d.Pieces(), func(code *Code) bool {
		return slices.ContainsFunc(code.Uses, func(u Use) bool {
			ref := d.File.Refs[u.Ref()]
			return ref.Qualifier == qualifier && (name == "" || ref.Name == name)
		})
	})
}
