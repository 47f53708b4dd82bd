package tracediff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/source"
)

// checkOut puts a copy of the base in the scratch folder. It returns the files that may differ, from the top folder.
func (c *comparison) checkOut(ctx context.Context, work, base *side) (files []string, err error) {
	base.root = filepath.Join(c.scratch, "base")
	if info, err := os.Stat(c.Base); err == nil && info.IsDir() && c.Base != "HEAD" {
		return c.copyFolder(work, base)
	}
	return c.copyCommit(ctx, work, base)
}

func (c *comparison) copyFolder(work, base *side) (files []string, err error) {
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

func (c *comparison) copyCommit(ctx context.Context, work, base *side) (files []string, err error) {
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
	if err := r.Clone(ctx, base.root); err != nil {
		return nil, err
	}
	_, err = git.Run(ctx, base.root, "checkout", "--quiet", "--detach", commit)
	list := func(args ...string) []string {
		out, failure := git.Run(ctx, r.Root, args...)
		err = cmp.Or(err, failure)
		return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
	}
	files = slices.Concat(list("diff-index", "--name-only", "-z", commit, "--"), list("ls-files", "-z", "--others", "--exclude-standard"))
	missing := list("ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory")
	for _, entry := range list("ls-files", "-z", "--stage") {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, submoduleMode) && !slices.Contains(files, name) {
			missing = append(missing, name)
		}
	}
	if err != nil {
		return nil, err
	}
	return files, lendData(r.Root, base.root, missing)
}

const (
	submoduleMode = "160000 "

	// What git ignores can be far larger than what it tracks.
	maxLent      = 64 << 20
	smallestFile = 4 << 10
)

// lendData copies the data in some files and folders that no checkout has, smallest first. A test that reads them would otherwise differ.
func lendData(from, to string, missing []string) error {
	type group struct {
		modes map[string]fs.FileMode
		size  int64
	}
	var groups []group
	work := withoutGit{os.DirFS(from)}
	for _, top := range missing {
		g := group{modes: map[string]fs.FileMode{}}
		_ = fs.WalkDir(work, path.Clean(top), func(name string, e fs.DirEntry, err error) error { // what cannot be listed no test reads
			if err != nil || e.IsDir() && e.Name() == "vendor" {
				return fs.SkipDir
			} else if info, err := e.Info(); err == nil && info.Mode().IsRegular() && !source.IsBuildInput(e.Name()) {
				g.modes[name], g.size = info.Mode(), g.size+max(info.Size(), smallestFile)
			}
			if g.size > maxLent {
				return fs.SkipAll
			}
			return nil
		})
		groups = append(groups, g)
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.size, b.size) })
	base, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer base.Close()
	room := int64(maxLent)
	for _, g := range groups {
		if room -= g.size; room < 0 {
			break
		}
		for name, mode := range g.modes {
			// The base keeps what it has of its own there.
			if _, err := base.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
				continue
			} else if text, err := fs.ReadFile(work, name); err != nil {
				continue
			} else if err := errors.Join(base.MkdirAll(path.Dir(name), 0o777), base.WriteFile(name, text, mode.Perm())); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkApart refuses a base whose packages are not its own copies. It would hide changes, and lending would move the user's tests.
func checkApart(work, base *side) error {
	for p := range base.tree.Packages {
		if p.Local && !isWithin(base.root, p.Dir) && (base.byPath[p.ImportPath] != nil || isWithin(work.root, p.Dir)) {
			return fmt.Errorf("the base has no copy of %s, because GOWORK, an absolute path in go.work or go.mod, or a link leads out of it; "+
				"unset GOWORK, make the path relative, or name other packages", p.ImportPath)
		}
	}
	return nil
}

// isWithin goes by where links lead.
func isWithin(root, dir string) bool {
	root, errRoot := filepath.EvalSymlinks(root)
	dir, errDir := filepath.EvalSymlinks(dir)
	inside, err := filepath.Rel(root, dir)
	return errors.Join(errRoot, errDir, err) == nil && filepath.IsLocal(inside)
}

// lendTests puts the working tree's tests and their data in the base, whose own go to a folder until undo is called.
func lendTests(work, base *side, aside string) (undo func() error, err error) {
	var steps []func() error
	var errs []error
	for _, p := range work.packages {
		old := base.byPath[p.ImportPath]
		if old == nil {
			continue
		}
		errs = append(errs, os.MkdirAll(filepath.Join(aside, p.ImportPath), 0o777))
		lent := slices.Concat(p.TestGoFiles, p.XTestGoFiles, []string{"testdata"})
		// Nothing is written through a link that the base has by one of those names.
		for _, name := range slices.Concat(old.TestGoFiles, old.XTestGoFiles, lent) {
			if from, to := filepath.Join(old.Dir, name), filepath.Join(aside, p.ImportPath, "was "+name); exists(from) {
				errs, steps = append(errs, os.Rename(from, to)), append(steps, func() error { return os.Rename(to, from) })
			}
		}
		for _, name := range lent {
			from, to := filepath.Join(p.Dir, name), filepath.Join(old.Dir, name)
			if text, err := os.ReadFile(from); err == nil {
				errs = append(errs, os.WriteFile(to, text, 0o666))
			} else if _, err := os.Stat(from); err == nil {
				errs = append(errs, os.CopyFS(to, withoutGit{os.DirFS(from)}))
			}
			steps = append(steps, func() error { return os.RemoveAll(to) })
		}
	}
	return func() (err error) {
		for _, step := range slices.Backward(steps) {
			err = errors.Join(err, step())
		}
		return err
	}, errors.Join(errs...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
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
