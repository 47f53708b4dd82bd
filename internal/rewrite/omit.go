package rewrite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/source"
)

// omissions are the tests of a file that a build leaves out.
type omissions map[*source.Declaration]bool

// CutTo leaves out the tests that are not wanted, unless something may still call them. Compiled says that the test files are known to compile.
func CutTo(p *source.Program, wanted func(*source.Declaration) bool, compiled bool) Cut {
	cut, named := Cut{Omit: source.Set{}, Checked: map[*source.File]bool{}}, map[string]bool{}
	for _, f := range p.TestFiles() {
		cut.Checked[f] = compiled
		for _, ref := range f.Refs {
			named[ref.Name] = true
		}
	}
	for _, f := range p.TestFiles() {
		for _, d := range f.Declarations {
			if d.Kind > source.Func && !named[d.Key] && len(p.SymbolOf(d).Meaning) <= 1 && !wanted(d) {
				cut.Omit[d] = true
			}
		}
	}
	return cut
}

// hide keeps tests out of the binary while the compiler and vet still check them.
func hide(b *Buffer, omitted omissions) {
	for d := range omitted {
		if d.Kind == source.Example || d.Kind == source.Fuzz {
			// Vet has rules for these that it applies by name.
			b.Insert(d.Body.Start, "if false {")
			b.Insert(d.Body.End, "}")
		} else {
			b.Replace(d.NameAt, "_")
		}
	}
}

// erase removes tests that are known to pass those checks, which is faster still.
func erase(b *Buffer, f *source.File, omitted omissions) {
	for d := range omitted {
		b.Replace(d.At, "func _() {"+strings.Repeat("\n", bytes.Count(b.text[d.At.Start:d.At.End], []byte("\n")))+"}")
	}
	used := map[string]bool{"_": true}
	for _, d := range f.Declarations {
		for _, code := range d.Pieces() {
			for _, use := range code.Uses {
				if !omitted[d] {
					used[f.Refs[use.Ref()].Qualifier] = true
				}
			}
		}
	}
	for _, v := range f.Variables() {
		if v.Import != "" && !used[v.Import] {
			used[v.Import] = true // by the probes, if there are any
			b.Insert(len(b.text), "\nvar _ = "+v.Address+"\n")
		}
	}
	for _, imp := range f.Imports {
		if !used[f.NameOf(imp)] {
			b.Replace(imp.NameAt, "_ ")
		}
	}
}

// canErase reports whether erase can tell which imports are still used, and leaves line numbers as they are.
func canErase(f *source.File, text []byte) bool {
	return !slices.ContainsFunc(f.Imports, func(imp source.Import) bool { return imp.Name == "." }) &&
		!bytes.Contains(text, []byte("//line ")) && !bytes.Contains(text, []byte("/*line "))
}
