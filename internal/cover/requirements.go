package cover

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/source"
)

// choose lists the packages to measure, and their files.
func (m *measurement) choose(s *impact.Session) error {
	if err := s.Missing(); err != nil {
		return err
	}
	if m.Packages == nil {
		m.measured = s.Tree.Targets
	}
	for _, pattern := range m.Packages {
		own := slices.DeleteFunc(coverage.Matching(s.Tree, pattern), func(p *source.Package) bool { return !p.Local })
		if len(own) == 0 {
			return fmt.Errorf("%s matches no package of your modules that these tests link", pattern)
		}
		m.measured = append(m.measured, own...)
	}
	m.measured = slices.Compact(slices.SortedFunc(slices.Values(m.measured), func(a, b *source.Package) int { return strings.Compare(a.ImportPath, b.ImportPath) }))
	for _, p := range m.measured {
		if err := p.CheckProbeable(); err != nil {
			return err
		}
		files, err := p.Files()
		if err != nil {
			return err
		}
		for _, f := range files {
			m.Files = append(m.Files, &File{Package: p.ImportPath, Path: f.Path, source: f})
		}
	}
	return nil
}

// refiner returns a function that works out the requirements. Only the packages that changed are type-checked.
func (m *measurement) refiner(ctx context.Context) func(*impact.Session) (map[string]*probe.Finer, digest.Sum, error) {
	return func(s *impact.Session) (map[string]*probe.Finer, digest.Sum, error) {
		finer := map[string]*probe.Finer{}
		if err := m.choose(s); err != nil || m.Options.Criteria&^(criteria.Statement|criteria.WeakMutation) == 0 {
			return finer, 0, err
		}
		o := criteria.Options{Level: m.Options.Criteria.Level()}
		if o.Level == criteria.Paths {
			o.K = m.K
		}
		key := new(digest.Builder).Strings("criteria", criteria.Revision, fmt.Sprint(o))
		keyOf := func(p *source.Package) digest.Sum {
			return new(digest.Builder).Strings(source.Revision, p.ImportPath).Sums(key.Sum(), p.Compiled(), s.Tool.Target()).Strings(s.Args.Build...).Sum()
		}
		found := map[*source.Package]map[string]*criteria.File{} // by the name of a file
		unknown := slices.DeleteFunc(slices.Clone(m.measured), func(p *source.Package) bool {
			var stored map[string]*criteria.File
			known := m.store.Get(keyOf(p), &stored)
			found[p] = stored
			return known
		})
		// Syntax and types take a hundred times the room of the text.
		for some := range slices.Chunk(unknown, 256) {
			typed, err := s.Tree.CheckTogether(ctx, s.Args, some, false)
			if err != nil {
				return nil, 0, err
			}
			typed = slices.DeleteFunc(typed, func(t *source.Typed) bool { return !slices.Contains(some, t.Package) })
			var mu sync.Mutex
			source.Each(typed, func(t *source.Typed) {
				files := criteria.Find(t, o)
				m.store.Put(keyOf(t.Package), files)
				mu.Lock()
				defer mu.Unlock()
				found[t.Package] = files
			})
		}
		for _, f := range m.Files {
			if f.found = found[f.source.Package][filepath.Base(f.Path)]; f.found != nil {
				finer[f.Path], f.found.Finer.Alone = &f.found.Finer, !m.Lines
			}
		}
		key.Strings(fmt.Sprint(m.Lines))
		// A test's own package is always among those with probes. Others count only if they were asked for.
		for _, p := range m.measured {
			if m.Packages != nil {
				key.Strings(p.ImportPath)
			}
		}
		return finer, key.Sum(), nil
	}
}

// gather gives each file its lines and requirements, with the tests that meet them.
func (m *measurement) gather(ctx context.Context) error {
	type part struct {
		*File
		blocks []coverage.Placed
		err    error
	}
	parts := make([]*part, len(m.Files))
	for i, f := range m.Files {
		parts[i] = &part{File: f}
	}
	source.Each(parts, func(f *part) {
		if f.text, f.err = f.source.Read(); f.err == nil && m.Options.Criteria&criteria.Statement != 0 {
			f.blocks, _, f.err = coverage.Place(ctx, m.session.Tool, m.store, f.source)
		}
	})
	for _, f := range parts {
		var statements []source.Stmt
		if m.Lines && f.err == nil {
			statements, f.err = f.source.Statements()
		}
		if f.err != nil {
			return f.err
		}
		f.starts = source.LineStartsOf(f.text)
		function := func(decl int) string { return f.source.Declarations[decl].Key }
		for _, s := range statements {
			// Of several on a line the first says whether it is reached.
			if line, _ := f.starts.Position(s.At.Start); !s.IsEnd(f.text) && (f.Lines == nil || f.Lines[len(f.Lines)-1].Number != line) {
				f.Lines = append(f.Lines, Line{line, function(s.Decl), m.testsOf(record.StatementUnit(f.source, s))})
			}
		}
		for _, b := range f.blocks {
			r := criteria.Requirement{Criteria: criteria.Statement, Advice: "this statement never ran"}
			if b.Statements > 1 {
				r.Advice = fmt.Sprintf("the %d statements from here never ran", b.Statements)
			}
			if r.Line, r.Column = f.starts.Position(b.First.At.Start); b.Statements > 0 {
				_, end, _ := strings.Cut(b.Range, ",")
				_, _ = fmt.Sscanf(end, "%d.", &r.From) // the form is fixed
				f.Items = append(f.Items, &Item{r, function(b.First.Decl), b.Statements, m.testsOf(record.StatementUnit(f.source, b.First))})
			}
		}
		for _, r := range cmp.Or(f.found, new(criteria.File)).Requirements {
			if r.Criteria&m.Options.Criteria == 0 {
				continue
			}
			item := &Item{r, function(r.Decl), 1, roaring.New()}
			for _, flag := range r.Flags {
				if by := m.testsOf(record.FlagUnit(f.source, f.found.Finer.Flags[flag])); len(r.Flags) == 1 {
					item.By = by
				} else {
					item.By.Or(by)
				}
			}
			f.Items = append(f.Items, item)
		}
	}
	return nil
}

// narrow keeps what starts or ends on a changed line. A block of statements or a whole function may have it anywhere.
func (f *File) narrow(changes git.Changes) {
	path, _ := filepath.EvalSymlinks(f.Path) // it was just read
	f.Lines = slices.DeleteFunc(f.Lines, func(l Line) bool { return !changes.Touch(path, l.Number, l.Number) })
	f.Items = slices.DeleteFunc(f.Items, func(item *Item) bool {
		if item.Entry || item.Criteria&(criteria.Statement|criteria.WeakMutation) != 0 {
			return !changes.Touch(path, item.Line, item.From)
		}
		return !changes.Touch(path, item.Line, item.Line) && !changes.Touch(path, item.From, item.From)
	})
}

// Reaching returns the tests that reach a line. One on which no statement starts goes with the statement that it opens or continues.
func (r *Report) Reaching(path string, number int) ([]*Test, error) {
	i := slices.IndexFunc(r.Files, func(f *File) bool { return f.Path == path })
	if i < 0 {
		return nil, fmt.Errorf("%s is a test, or is not among the files that are built", path)
	}
	f, text := r.Files[i], ""
	at, found := slices.BinarySearchFunc(f.Lines, number, func(l Line, number int) int { return l.Number - number })
	if number < len(f.starts) {
		text = string(bytes.TrimSpace(f.text[f.starts[number-1]:f.starts[number]]))
	}
	if !found && !slices.ContainsFunc([]string{"func ", "case ", "default:", "} else"}, func(start string) bool { return strings.HasPrefix(text, start) }) {
		at--
	}
	if at < 0 || at == len(f.Lines) || !found && (text == "" || strings.HasPrefix(text, "//") ||
		f.source.Declarations[max(f.source.DeclAt(number, len(text)), 0)].Key != f.Lines[at].Function) {
		return nil, fmt.Errorf("%s:%d has no statement", path, number)
	}
	var tests []*Test
	for _, position := range f.Lines[at].By.ToArray() {
		tests = append(tests, r.Tests[position])
	}
	return tests, nil
}
