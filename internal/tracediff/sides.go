package tracediff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/git"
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

// checkOut puts a copy of the base in the scratch folder. It returns the files that may differ, from the top folder.
func (c *comparison) checkOut(ctx context.Context, work, base *side) (files []string, err error) {
	base.root = filepath.Join(c.scratch, "base")
	if info, err := os.Stat(c.Base); err == nil && info.IsDir() && c.Base != "HEAD" {
		from, _ := filepath.Abs(c.Base) // it could be found
		top := cmp.Or(strings.TrimSuffix(work.tree.Tool.Env["GOWORK"], "off"), work.tree.Tool.Env["GOMOD"])
		work.root = filepath.Dir(top)
		// The folder stands for the module's top, or else for the current folder.
		if inside, _ := filepath.Rel(work.root, c.Dir); !exists(filepath.Join(from, filepath.Base(top))) && inside != "." {
			from = strings.TrimSuffix(from, string(filepath.Separator)+inside)
		}
		if !exists(filepath.Join(from, filepath.Base(top))) {
			return nil, fmt.Errorf("-base %s has no %s", c.Base, filepath.Base(top))
		}
		if err := os.CopyFS(base.root, withoutGit{os.DirFS(from)}); err != nil {
			return nil, err
		}
		return slices.Concat(filesIn(base.root), filesIn(work.root)), nil
	}
	r, err := git.Find(ctx, c.Dir)
	if err != nil {
		return nil, fmt.Errorf("-base %s is no folder, and this is not in a git repository: %w", c.Base, err)
	}
	commit, err := git.Run(ctx, c.Dir, "rev-parse", "--verify", "--end-of-options", c.Base+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("-base %s is neither a folder nor a commit: %w", c.Base, err)
	}
	work.root = filepath.Clean(strings.TrimSuffix(c.Dir, filepath.Clean(r.Prefix)))
	if r.Prefix == "" {
		work.root = c.Dir
	}
	if _, err := git.Run(ctx, c.scratch, "clone", "--quiet", "--shared", "--no-checkout", "--", r.Root, base.root); err != nil {
		return nil, err
	}
	_, err = git.Run(ctx, base.root, "checkout", "--quiet", "--detach", commit)
	tracked, errTracked := git.Run(ctx, r.Root, "diff-index", "--name-only", "-z", commit, "--")
	added, errAdded := git.Run(ctx, r.Root, "ls-files", "--others", "--exclude-standard", "-z")
	return strings.FieldsFunc(tracked+added, func(r rune) bool { return r == 0 }), errors.Join(err, errTracked, errAdded)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// withoutGit hides the history, which is most of a checkout's size.
type withoutGit struct{ fs.FS }

func (w withoutGit) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.FS, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" || e.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }), err
}

func (w withoutGit) ReadLink(name string) (string, error)   { return fs.ReadLink(w.FS, name) }
func (w withoutGit) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(w.FS, name) }

func (s *side) list(ctx context.Context, c *comparison) error {
	tool, err := gotool.Find(ctx, s.dir, c.store)
	if err != nil {
		return err
	}
	if s.args = gotool.ParseArgs(tool.Env["GOFLAGS"], c.Words); s.args.Patterns == nil {
		s.args.Patterns = []string{"./..."}
	}
	if why := cmp.Or(s.args.HandOver, tool.Unsupported()); why != "" {
		return &gotool.HandOver{Why: why}
	}
	if s.filter, err = runner.NewFilter(s.args.Run, s.args.Skip); err != nil {
		return fmt.Errorf("bad -run or -skip: %w", err)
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
		if err := errors.Join(undo(), s.list(ctx, c), s.lower(ctx, work.packages)); err != nil {
			return fmt.Errorf("in the base: %s", strings.ReplaceAll(err.Error(), base.root, work.root))
		}
		return nil
	})
}

// lendTests puts the working tree's tests and their data in the base, whose own go to a folder until undo is called.
func lendTests(work, base *side, aside string) (undo func() error, err error) {
	var steps []func() error
	for _, p := range work.packages {
		old := base.byPath[p.ImportPath]
		if old == nil {
			continue
		}
		errs := []error{err, os.MkdirAll(filepath.Join(aside, p.ImportPath), 0o777)}
		for _, name := range slices.Concat(old.TestGoFiles, old.XTestGoFiles, []string{"testdata"}) {
			if from, to := filepath.Join(old.Dir, name), filepath.Join(aside, p.ImportPath, "was "+name); exists(from) {
				errs, steps = append(errs, os.Rename(from, to)), append(steps, func() error { return os.Rename(to, from) })
			}
		}
		for _, name := range slices.Concat(p.TestGoFiles, p.XTestGoFiles, []string{"testdata"}) {
			from, to := filepath.Join(p.Dir, name), filepath.Join(old.Dir, name)
			if text, err := os.ReadFile(from); err == nil {
				errs = append(errs, os.WriteFile(to, text, 0o666))
			} else if exists(from) {
				errs = append(errs, os.CopyFS(to, withoutGit{os.DirFS(from)}))
			}
			steps = append(steps, func() error { return os.RemoveAll(to) })
		}
		err = errors.Join(errs...)
	}
	return func() (err error) {
		for _, step := range slices.Backward(steps) {
			err = errors.Join(err, step())
		}
		return err
	}, err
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
	if err = cmp.Or(err, source.FirstError(typed)); err == nil {
		s.Program = flow.Build(typed, flow.Options{Trace: true, Values: true, Details: true})
	}
	return err
}

// has reports whether the side has a test.
func (s *side) has(t *Test) bool {
	p := s.byPath[t.Package]
	return p != nil && slices.ContainsFunc(p.Tests(), func(d *source.Declaration) bool { return d.Key == t.Name })
}

func (s *side) trace(ctx context.Context, t *Test) (*trace.Recording, error) {
	p := s.byPath[t.Package]
	return s.recorder.Record(ctx, p, s.binaries[p], []string{t.Name})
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
