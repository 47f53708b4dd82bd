package tracediff

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/source"
)

// inputs are the changes that are in none of the module's Go declarations. Each set holds import paths.
type inputs struct {
	untraced map[string]bool // libraries that differ, and packages whose C or assembly does
	rebuilt  map[string]bool // packages whose tests link one of those, or get another language version or GODEBUG
	reading  map[string]bool // packages whose tests may read a data file that differs
}

func filesIn(root string) (files []string) {
	_ = fs.WalkDir(withoutGit{os.DirFS(root)}, ".", func(path string, e fs.DirEntry, err error) error { // what cannot be listed no test reads
		if err == nil && !e.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

// findInputs is given the files that may differ. It must see the base before tests are lent to it.
func (c *comparison) findInputs(files []string) {
	base, work := c.sides[Base], c.sides[Work]
	c.inputs = inputs{map[string]bool{}, map[string]bool{}, map[string]bool{}}
	byDir, was := map[string]*source.Package{}, map[string]*source.Package{}
	for p := range base.tree.Packages {
		was[p.ImportPath] = p
	}
	for p := range work.tree.Packages {
		if old := was[p.ImportPath]; p.Local {
			byDir[p.Dir] = p
		} else if old != nil && old.Compiled() != p.Compiled() {
			c.untraced[p.ImportPath] = true
		}
	}

	// A data file goes with the nearest package above it, and with any whose source spells its name or its folder's.
	holders, words := map[*source.Package]bool{}, map[string]bool{}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		path := filepath.Join(work.root, file)
		isCode := source.IsBuildInput(filepath.Base(file)) && !slices.Contains(strings.Split(file, "/"), "testdata")
		home := byDir[filepath.Dir(path)]
		if isCode && (home == nil || strings.HasPrefix(filepath.Base(file), "go.") || filepath.Ext(file) == ".go") || sameFiles(path, filepath.Join(base.root, file)) {
			continue
		} else if isCode {
			c.untraced[home.ImportPath] = true
			continue
		}
		for dir := filepath.Dir(path); home == nil && len(dir) > len(work.root); home = byDir[dir] {
			dir = filepath.Dir(dir)
		}
		holders[home], words[filepath.Base(file)] = true, true
		if folder := filepath.Base(filepath.Dir(file)); byDir[filepath.Dir(path)] == nil && folder != "." && folder != "testdata" {
			words[folder] = true
		}
	}
	for _, p := range byDir {
		holders[p] = holders[p] || len(words) > 0 && spellsAny(p, words)
	}
	for _, p := range work.tree.Targets {
		old := was[p.ImportPath]
		c.rebuilt[p.ImportPath] = old != nil && old.Local && (old.DefaultGODEBUG != p.DefaultGODEBUG || old.Module.GoVersion != p.Module.GoVersion)
		for _, linked := range p.Linked() {
			if c.rebuilt[p.ImportPath] = c.rebuilt[p.ImportPath] || c.untraced[linked.ImportPath]; holders[linked] {
				c.reading[p.ImportPath] = true
			}
		}
	}
}

func sameFiles(a, b string) bool {
	sumA, errA := digest.File(a)
	sumB, errB := digest.File(b)
	return sumA == sumB && (errA == nil) == (errB == nil)
}

// spellsAny reports whether a package's source has one of some words between quotes or slashes, as in a path.
func spellsAny(p *source.Package, words map[string]bool) bool {
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles, p.TestGoFiles, p.XTestGoFiles) {
		text, _ := os.ReadFile(filepath.Join(p.Dir, name)) // the build reports a file that cannot be read
		for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '"' || r == '`' || r == '/' }) {
			if words[string(word)] {
				return true
			}
		}
	}
	return false
}

// seedInputs marks the statements by which those changes come in.
func (c *comparison) seedInputs() {
	for _, s := range c.sides {
		s.opening = map[name]bool{}
		for _, n := range s.Nodes {
			if n.Op != flow.Summary || s.LineOf(n.Stmt) < 0 {
				continue
			}
			if n.Opens && len(c.reading) > 0 {
				s.seeds[n.Stmt.ID], s.opening[s.declarationOf(n.Stmt)] = true, true
			}
			if callee := n.Call.Static(); callee != nil && callee.Pkg() != nil && c.untraced[callee.Pkg().Path()] {
				s.seeds[n.Stmt.ID] = true
			}
		}
		for _, note := range s.Notes {
			if stmt := note.Node.Stmt; c.untraced[stmt.Func.Package.Package.ImportPath] {
				s.seeds[stmt.ID] = true // it may call C
			}
		}
	}
}
