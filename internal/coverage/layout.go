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

// A Layout is the blocks that a test binary reports, with the statement that stands for each.
type Layout struct {
	blocks Profile
	units  []source.Unit
	has    func() map[source.Unit]bool
}

// Has reports whether a block depends on a statement.
func (l *Layout) Has(u source.Unit) bool { return l.has()[u] }

// Profile returns the blocks, counted once if their statements are covered.
func (l *Layout) Profile(covered map[source.Unit]bool) Profile {
	p := slices.Clone(l.blocks)
	for i, u := range l.units {
		if covered[u] {
			p[i].Count = 1
		}
	}
	return p
}

// A Scope says which packages each test binary of a command reports on. It is safe for concurrent use.
type Scope struct {
	chosen []*source.Package // by -coverpkg
	all    func() (*Layout, error)
	own    func(*source.Package) (*Layout, error)
}

// NewScope applies the patterns of -coverpkg, if any, to all that a tree's tests link. Warnings go to stderr.
func NewScope(ctx context.Context, tree *source.Tree, patterns []string, st *store.Store, stderr io.Writer) *Scope {
	s := &Scope{own: func(p *source.Package) (*Layout, error) { return layOut(ctx, tree.Tool, st, p) }}
	if patterns == nil {
		return s
	}
	chosen := map[*source.Package]bool{}
	for _, pattern := range patterns {
		matches, matched := gotool.Matcher(pattern, tree.Tool.Dir), false
		for p := range tree.Packages {
			if matches(p.Package) || pattern == "work" && p.Local && slices.Contains(tree.Tool.Modules(), p.Module.Dir) {
				if matched = true; !chosen[p] && len(p.GoFiles)+len(p.CgoFiles) > 0 {
					chosen[p], s.chosen = true, append(s.chosen, p)
				}
			}
		}
		if !matched {
			fmt.Fprintf(stderr, "warning: no packages being tested depend on matches for pattern %s\n", pattern)
		}
	}
	slices.SortFunc(s.chosen, func(a, b *source.Package) int { return strings.Compare(a.ImportPath, b.ImportPath) })
	s.all = sync.OnceValues(func() (*Layout, error) { return layOut(ctx, tree.Tool, st, s.chosen...) })
	return s
}

// Of returns what go test reports for a package. One without tests reports itself, if it is in the scope.
func (s *Scope) Of(p *source.Package) (*Layout, error) {
	switch {
	case s.all != nil && p.HasTests():
		return s.all()
	case s.all != nil && !slices.Contains(s.chosen, p):
		return new(Layout), nil
	}
	return s.own(p)
}

func layOut(ctx context.Context, tool *gotool.Tool, st *store.Store, packages ...*source.Package) (*Layout, error) {
	type part struct {
		*source.File
		blocks []placed
		err    error
	}
	var parts []*part
	for _, p := range packages {
		if !p.Local {
			return nil, fmt.Errorf("-coverpkg takes in %s, which winnow cannot instrument", p.ImportPath)
		}
		files, err := p.Files()
		if err != nil {
			return nil, err
		}
		for _, f := range slices.SortedFunc(slices.Values(files), func(a, b *source.File) int { return strings.Compare(a.Path, b.Path) }) {
			parts = append(parts, &part{File: f})
		}
	}
	source.Each(parts, func(p *part) { p.blocks, p.err = place(ctx, tool, st, p.File) })
	l := new(Layout)
	for _, p := range parts {
		if p.err != nil {
			return nil, p.err
		}
		for _, b := range p.blocks {
			l.blocks = append(l.blocks, Block{Place: p.Scope + "/" + filepath.Base(p.Path) + ":" + b.Range, Statements: b.Statements})
			l.units = append(l.units, record.StatementUnit(p.File, b.First))
		}
	}
	l.has = sync.OnceValue(func() map[source.Unit]bool {
		has := map[source.Unit]bool{}
		for _, u := range l.units {
			has[u] = true
		}
		return has
	})
	return l, nil
}

// A placed is a block with the first statement that runs when it does.
type placed struct {
	_ struct{} `cbor:",toarray"`
	gotool.CoverBlock
	First source.Stmt
}

func place(ctx context.Context, tool *gotool.Tool, st *store.Store, f *source.File) (blocks []placed, err error) {
	key := new(digest.Builder).Strings("cover blocks", source.Revision, tool.Env["GOVERSION"]).Sums(f.Content()).Sum()
	if st.Get(key, &blocks) {
		return blocks, nil
	}
	text, err := f.Read()
	if err != nil {
		return nil, err
	} else if bytes.Contains(text, []byte("\n//line ")) || bytes.Contains(text, []byte("/*line ")) {
		return nil, fmt.Errorf("%s has line directives, which releases of Go cover differently", filepath.Base(f.Path))
	}
	found, err := tool.CoverBlocks(ctx, f.Path, text)
	statements, errStatements := f.Statements()
	if err = errors.Join(err, errStatements); err != nil {
		return nil, err
	}
	for _, b := range found {
		i := sort.Search(len(statements), func(i int) bool { return statements[i].At.Start >= b.Counter })
		if i == len(statements) {
			return nil, fmt.Errorf("%s has no statement at %s", f.Path, b.Range)
		}
		blocks = append(blocks, placed{CoverBlock: b, First: statements[i]})
	}
	slices.SortStableFunc(blocks, func(a, b placed) int { return cmp.Compare(a.Counter, b.Counter) })
	st.Put(key, blocks)
	return blocks, nil
}
