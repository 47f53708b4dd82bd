package tracediff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/trace"
)

// A side is one version of the code.
type side struct {
	*flow.Program
	index      int
	root, home string // its top folder, and the working tree's
	dir        string // the counterpart of the current folder

	tree     *source.Tree
	args     *gotool.Args
	filter   *runner.Filter
	packages []*source.Package // those named whose tests link a change
	byPath   map[string]*source.Package
	binaries map[*source.Package]string
	recorder *trace.Recorder

	edited, opening map[name]bool // declarations; the second may read a data file

	// By statement.
	written, seeds, reached []bool // it is new or altered; it or what it names is; a test ran it
	beside                  []bool // a new statement now stands next to it
	pairs                   []int32

	points  []int32 // by node, from one; a statement's first node stands for its being run
	outputs []int32 // by node, from one: the same for the versions of a statement that prints
	static  func() []trace.Label
}

// A name is a declaration's.
type name struct{ scope, key string }

func nameOf(d *source.Declaration) name { return name{d.File.Scope, d.Key} }

func (s *side) place(stmt *flow.Stmt) *Place {
	line := s.Lines[s.LineOf(stmt)]
	p := &Place{line.Place(), line.Code(), stmt.Func.Name, s.seeds[stmt.ID], &line.File.Text}
	if short, err := filepath.Rel(s.root, p.Path); err == nil {
		p.Path = filepath.Join(s.home, short)
	}
	return p
}

func (s *side) list(ctx context.Context, c *comparison) error {
	tool, args, err := gotool.Open(ctx, s.dir, c.Words, c.store)
	if err != nil {
		return err
	}
	if s.args = args; s.args.Patterns == nil {
		s.args.Patterns = []string{"./..."}
	}
	if s.filter, err = runner.NewFilter(s.args.Run, s.args.Skip); err != nil {
		return err
	}
	s.tree, err = source.Load(ctx, tool, s.args, c.store, io.Discard)
	if s.byPath = map[string]*source.Package{}; err == nil {
		for _, p := range s.tree.Targets {
			if p.Local {
				s.byPath[p.ImportPath] = p
			} else if s.index == Work {
				return fmt.Errorf("%s is not a package of your modules", p.ImportPath)
			}
		}
	}
	return err
}

// load reads both sides, and reports whether anything that the tests link differs.
func (c *comparison) load(ctx context.Context) (changed bool, err error) {
	work, base := &side{index: Work, dir: c.Dir}, &side{index: Base}
	c.sides = [2]*side{base, work}
	if err := work.list(ctx, c); err != nil {
		return false, err
	}
	if c.scratch, err = work.tree.Tool.Scratch(); err != nil {
		return false, err
	}
	files, err := c.checkOut(ctx, work, base)
	if err != nil {
		return false, err
	}
	c.report.Narrowed = work.args.Run+work.args.Skip != "" || !slices.Equal(work.args.Patterns, []string{"./..."}) ||
		!slices.Equal(work.tree.Tool.Modules(), []string{c.Dir})
	inside, _ := filepath.Rel(work.root, c.Dir) // it is
	work.home, base.home, base.dir = work.root, work.root, filepath.Join(base.root, inside)
	if err := errors.Join(os.MkdirAll(base.dir, 0o777), base.list(ctx, c)); err != nil {
		return false, fmt.Errorf("in the base: %w", err)
	} else if err := checkApart(work, base); err != nil {
		return false, err
	}
	c.findInputs(files)
	for _, p := range work.tree.Targets {
		if old := base.byPath[p.ImportPath]; old == nil || old.Source() != p.Source() || c.reading[p.ImportPath] || c.rebuilt[p.ImportPath] {
			work.packages = append(work.packages, p)
		}
	}
	if len(work.packages) == 0 {
		return false, nil
	}
	return true, c.both(func(s *side) error {
		if s == work || !c.lending {
			return s.lower(ctx, work.packages)
		}
		// Both sides run today's tests, so that an edited test is no difference, and a new one shows what was mended.
		undo, err := lendTests(work, base, filepath.Join(c.scratch, "own"))
		if err != nil {
			return err
		} else if s.list(ctx, c) == nil && s.lower(ctx, work.packages) == nil {
			return nil
		}
		c.report.OwnTests = true
		if err = errors.Join(undo(), s.list(ctx, c)); err == nil {
			err = s.lower(ctx, work.packages)
		}
		if err != nil {
			return fmt.Errorf("in the base: %s", strings.ReplaceAll(err.Error(), base.root, work.root))
		}
		return nil
	})
}

// lower reads the side's counterparts of some packages.
func (s *side) lower(ctx context.Context, wanted []*source.Package) error {
	var packages []*source.Package
	for _, p := range wanted {
		if own := s.byPath[p.ImportPath]; own != nil {
			packages = append(packages, own)
		}
	}
	if s.Program = new(flow.Program); len(packages) == 0 {
		return nil
	}
	typed, err := s.tree.CheckTogether(ctx, s.args, packages, true)
	if err != nil {
		return err
	}
	s.Program = flow.Build(typed, flow.Options{Trace: true, Values: true, Details: true})
	return nil
}

// has reports whether the side has a test.
func (s *side) has(t *Test) bool {
	p := s.byPath[t.Package]
	return p != nil && slices.ContainsFunc(p.Tests(), func(d *source.Declaration) bool { return d.Key == t.Name })
}

func (s *side) trace(ctx context.Context, t *Test) (*trace.Recording, error) {
	p := s.byPath[t.Package]
	if !strings.Contains(s.args.Run, "/") {
		return s.recorder.Record(ctx, p, s.binaries[p], []string{t.Name})
	}
	// Naming the test would take the place of -run, which also chooses among its subtests.
	var others []string
	for _, d := range p.Tests() {
		if d.Key != t.Name && s.filter.Allows(d.Key) {
			others = append(others, d.Key)
		}
	}
	return s.recorder.Record(ctx, p, s.binaries[p], nil, others...)
}

func (s *side) build(ctx context.Context, c *comparison, tests []*Test) (err error) {
	var targets []*source.Package
	for _, t := range tests {
		if p := s.byPath[t.Package]; !slices.Contains(targets, p) && s.has(t) && slices.ContainsFunc(c.sides[Work].packages, func(named *source.Package) bool {
			return named.ImportPath == t.Package
		}) {
			targets = append(targets, p)
		}
	}
	if len(targets) == 0 {
		return nil
	}
	dir, err := os.MkdirTemp(c.scratch, "build")
	if err != nil {
		return err
	}
	if s.binaries, err = trace.Build(ctx, s.tree.Tool, s.args, s.Program, targets, trace.Everything, dir); err != nil {
		return err
	}
	s.recorder, err = trace.NewRecorder(ctx, s.tree, s.args, dir, c.Limits)
	return err
}
