package coverage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// A Layout is the blocks that a test binary reports, package by package.
type Layout struct{ packages []*blocks }

// blocks are those of one package, with the statement that stands for each.
type blocks struct {
	profile Profile
	units   []source.Unit
	has     map[source.Unit]bool
}

// Has reports whether a block depends on a statement.
func (l *Layout) Has(u source.Unit) bool {
	return slices.ContainsFunc(l.packages, func(p *blocks) bool { return p.has[u] })
}

// Profile returns the blocks, counted once if their statements are covered.
func (l *Layout) Profile(covered map[source.Unit][]*record.Test) (all Profile) {
	for _, p := range l.packages {
		for i, b := range p.profile {
			if covered[p.units[i]] != nil {
				b.Count = 1
			}
			all = append(all, b)
		}
	}
	return all
}

// A Scope says which packages each test binary of a command reports on. It is safe for concurrent use.
type Scope struct {
	chosen map[*source.Package]bool // by -coverpkg; nil without it
	blocks map[*source.Package]func() (*blocks, error)
}

// NewScope applies the patterns of -coverpkg, if any, to all that a tree's tests link. Warnings go to stderr.
func NewScope(ctx context.Context, tree *source.Tree, patterns []string, st *store.Store, stderr io.Writer) *Scope {
	s := &Scope{blocks: map[*source.Package]func() (*blocks, error){}}
	for p := range tree.Packages {
		s.blocks[p] = sync.OnceValues(func() (*blocks, error) { return layOut(ctx, tree.Tool, st, p) })
	}
	if patterns != nil {
		s.chosen = map[*source.Package]bool{}
	}
	for _, pattern := range patterns {
		matched := Matching(tree, pattern)
		for _, p := range matched {
			s.chosen[p] = true
		}
		if len(matched) == 0 {
			fmt.Fprintf(stderr, "warning: no packages being tested depend on matches for pattern %s\n", pattern)
		}
	}
	return s
}

// Matching returns the packages that a pattern of -coverpkg chooses, in no order.
func Matching(tree *source.Tree, pattern string) (packages []*source.Package) {
	matches := gotool.Matcher(pattern, tree.Tool.Dir)
	for p := range tree.Packages {
		if matches(p.Package) || pattern == "work" && p.Local && slices.Contains(tree.Tool.Modules(), p.Module.Dir) {
			packages = append(packages, p)
		}
	}
	return packages
}

// Of returns what go test reports for a package. With -coverpkg, that is the chosen packages which
// its binary links or the command names. A package without tests reports only itself.
func (s *Scope) Of(target *source.Package) (*Layout, error) {
	packages := []*source.Package{target}
	if s.chosen != nil && target.HasTests() {
		packages = target.Linked()
		for p := range s.chosen {
			if !p.DepOnly {
				packages = append(packages, p)
			}
		}
		slices.SortFunc(packages, func(a, b *source.Package) int { return strings.Compare(a.ImportPath, b.ImportPath) })
	}
	l := new(Layout)
	for _, p := range slices.Compact(packages) {
		if s.chosen == nil || s.chosen[p] {
			b, err := s.blocks[p]()
			if err != nil {
				return nil, err
			}
			l.packages = append(l.packages, b)
		}
	}
	return l, nil
}

func layOut(ctx context.Context, tool *gotool.Tool, st *store.Store, p *source.Package) (*blocks, error) {
	if !p.Local {
		return nil, fmt.Errorf("-coverpkg takes in %s, which winnow cannot instrument", p.ImportPath)
	}
	type part struct {
		*source.File
		placed []Placed
		err    error
	}
	files, err := p.Files()
	var parts []*part
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b *source.File) int { return strings.Compare(a.Path, b.Path) }) {
		parts = append(parts, &part{File: f})
	}
	source.Each(parts, func(f *part) {
		var directed bool
		if f.placed, directed, f.err = Place(ctx, tool, st, f.File); directed {
			f.err = fmt.Errorf("%s has line directives, which releases of Go cover differently", filepath.Base(f.Path))
		}
	})
	all := &blocks{has: map[source.Unit]bool{}}
	for _, f := range parts {
		err = cmp.Or(err, f.err)
		for _, b := range f.placed {
			u := record.StatementUnit(f.File, b.First)
			all.profile = append(all.profile, Block{Place: f.Scope + "/" + filepath.Base(f.Path) + ":" + b.Range, Statements: b.Statements})
			all.units, all.has[u] = append(all.units, u), true
		}
	}
	return all, err
}

// Placed is a block with the first statement that runs when it does.
type Placed struct {
	_ struct{} `cbor:",toarray"`
	gotool.CoverBlock
	First source.Stmt
}

// Place returns a file's blocks. If it has line directives, their ranges cannot be relied on.
func Place(ctx context.Context, tool *gotool.Tool, st *store.Store, f *source.File) (blocks []Placed, directed bool, err error) {
	key := new(digest.Builder).Strings("cover blocks", source.Revision, tool.Env["GOVERSION"]).Sums(f.Content()).Sum()
	if st.Get(key, &blocks) {
		return blocks, false, nil
	}
	text, err := f.Read()
	if err != nil {
		return nil, false, err
	}
	directed = bytes.Contains(text, []byte("\n//line ")) || bytes.Contains(text, []byte("/*line "))
	found, err := tool.CoverBlocks(ctx, f.Path, text)
	statements, errStatements := f.Statements()
	if err = errors.Join(err, errStatements); err != nil {
		return nil, directed, err
	}
	for _, b := range found {
		i := sort.Search(len(statements), func(i int) bool { return statements[i].At.Start >= b.Counter })
		if i == len(statements) {
			return nil, directed, fmt.Errorf("%s has no statement at %s", f.Path, b.Range)
		}
		blocks = append(blocks, Placed{CoverBlock: b, First: statements[i]})
	}
	slices.SortStableFunc(blocks, func(a, b Placed) int { return cmp.Compare(a.Counter, b.Counter) })
	if !directed {
		st.Put(key, blocks)
	}
	return blocks, directed, nil
}
