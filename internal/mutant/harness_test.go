package mutant_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// standIn is a package that provides winnow.mutants.
const standIn = `package standin

import (
	"os"
	"strconv"
	_ "unsafe"
)

var Seen []bool

//go:linkname mutants winnow.mutants
func mutants(id uint64, seen []bool) int {
	Seen = seen
	on, _ := strconv.Atoi(os.Getenv("MUTANT"))
	return on
}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// module writes a module named m, given the name and text of each file in turn.
func module(t *testing.T, language string, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(append(files, "go.mod", "module m\ngo "+language, "standin/standin.go", standIn), 2) {
		write(t, filepath.Join(dir, file[0]), file[1])
	}
	return dir
}

func fixture(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func load(t *testing.T, dir string, patterns ...string) []*source.Typed {
	t.Helper()
	t.Setenv("WINNOW_CACHE", t.TempDir())
	st, args := must(store.Open()), gotool.ParseArgs("", patterns)
	tree := must(source.Load(t.Context(), must(gotool.Find(t.Context(), dir, st)), args, st, io.Discard))
	return must(tree.Check(t.Context(), args, tree.Targets))
}

func run(t *testing.T, dir, on string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MUTANT="+on)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v with MUTANT=%s: %v\n%s", words, on, err, out)
	}
	return string(out)
}

// woven returns the files of a package with all of its switches, from a set that has been through the store's encoding.
func woven(p *source.Typed, found *mutant.Set, race bool) map[string]string {
	set := new(mutant.Set)
	must(0, store.Decode(must(store.Encode(found)), set))
	name, text := set.Companion(p.Package, 1, race)
	files := map[string]string{name: string(text)}
	for _, f := range p.Files {
		b := rewrite.NewBuffer(f.Text)
		for _, probe := range f.Probes { // where winnow's own statements go
			if probe.Form == source.Statement {
				b.Insert(probe.At.Start, "{};")
			}
		}
		b.Insert(len(f.Text), "\nvar _ = 0\n")
		set.Weave(f.File, f.Text, b, func(int) bool { return true })
		files[filepath.Base(f.Path)] = string(b.Bytes())
	}
	return files
}

// applied returns the files of a package with the replacements of some mutants.
func applied(p *source.Typed, mutants ...mutant.Mutant) map[string]string {
	files := map[string]string{}
	for _, f := range p.Files {
		b, name := rewrite.NewBuffer(f.Text), filepath.Base(f.Path)
		for _, m := range mutants {
			if m.File == name {
				b.Replace(m.Span, m.Replacement)
			}
		}
		files[name] = string(b.Bytes())
	}
	return files
}

// rounds divides mutants so that no round has two of one declaration. One build can then try a whole round.
func rounds(mutants []mutant.Mutant) (all [][]mutant.Mutant) {
	taken := map[string]int{}
	for _, m := range mutants {
		i := taken[m.Decls[0]]
		if taken[m.Decls[0]]++; i == len(all) {
			all = append(all, nil)
		}
		all[i] = append(all[i], m)
	}
	return all
}
