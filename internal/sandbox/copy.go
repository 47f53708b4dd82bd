package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A workCopy is a disposable copy of the roots, with empty home and temporary folders beside it.
// Each file lies at its whole real path below tree, so relative paths between roots hold.
type workCopy struct {
	settings
	dir, tree, home, temp string

	spelled map[string]string // the user's name for each root, by its copy
	goEnv   map[string]string
	entries map[string]*entry // what dir must hold
	order   []string          // their paths, outer before inner
	changes changes
}

// An entry is a folder, unless it has a source or a link.
type entry struct {
	source, link string
	made         fs.FileInfo // as it was when made
}

func newCopy(ctx context.Context, s settings, spelled []string) (*workCopy, error) {
	dir, err := os.MkdirTemp(s.Shared, "") // a short name, since the path of a socket has little room
	if err != nil {
		return nil, err
	}
	c := &workCopy{
		settings: s, dir: dir, tree: filepath.Join(dir, "src"), home: filepath.Join(dir, "home"), temp: filepath.Join(dir, "tmp"),
		spelled: map[string]string{}, goEnv: goSettings(),
	}
	c.entries = map[string]*entry{c.dir: {}, c.tree: {}, c.home: {}, c.temp: {}}
	for _, root := range spelled {
		c.spelled[c.inside(root)] = root
	}
	for _, root := range s.Roots {
		err = errors.Join(err, filepath.WalkDir(root, c.plan))
		c.planAncestors(root)
	}
	c.order = slices.Sorted(maps.Keys(c.entries))
	if err == nil {
		err = c.restore(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.remove())
	}
	return c, nil
}

func (c *workCopy) twin(path string) string {
	volume := filepath.VolumeName(path)
	return filepath.Join(c.tree, strings.TrimSuffix(volume, ":"), path[len(volume):])
}

// inside gives the path in the copy for one in a root, and any other path as it is.
func (c *workCopy) inside(path string) string {
	if resolved, err := realPath(path); err == nil && c.inRoots(resolved) && !within(c.Shared, resolved) {
		return c.twin(resolved)
	}
	return path
}

func (c *workCopy) outside(path string) string {
	for _, root := range slices.Backward(slices.Sorted(maps.Keys(c.spelled))) { // inner before outer
		if theirs, ok := rebase(path, root, c.spelled[root]); ok {
			return theirs
		}
	}
	path, _ = rebase(path, c.tree, string(filepath.Separator))
	return path
}

func (c *workCopy) plan(path string, d fs.DirEntry, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist): // tests could not read it either
	case err != nil:
		return err
	case path == c.Shared:
		return fs.SkipDir
	case d.Name() == ".git":
		// It is large, and a link is safe only where writes through it are refused.
		if c.Level == landlocked {
			c.entries[c.twin(path)] = &entry{link: path}
		}
		if d.IsDir() {
			return fs.SkipDir
		}
	case d.IsDir():
		c.entries[c.twin(path)] = &entry{}
	case d.Type().IsRegular():
		c.entries[c.twin(path)] = &entry{source: path}
	case d.Type() == fs.ModeSymlink:
		link, err := os.Readlink(path)
		if err != nil {
			return err
		}
		if filepath.IsAbs(link) {
			link = c.inside(link)
		} else if target := filepath.Join(filepath.Dir(path), link); !c.inRoots(target) {
			link = c.inside(target)
		}
		c.entries[c.twin(path)] = &entry{link: link}
	}
	return nil
}

// planAncestors adds the folders above a root. Under Landlock they link to the rest of the root's repository,
// from which tests may read fixtures.
func (c *workCopy) planAncestors(root string) {
	var above []string
	for dir := root; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		above = append(above, dir)
		c.entries[c.twin(dir)] = &entry{}
	}
	top := slices.IndexFunc(above, func(dir string) bool {
		_, err := os.Lstat(filepath.Join(dir, ".git"))
		return c.Level == landlocked && err == nil
	})
	for _, dir := range above[:top+1] {
		siblings, _ := os.ReadDir(dir) // tests could not list it either
		for _, sibling := range siblings {
			if path := filepath.Join(dir, sibling.Name()); c.entries[c.twin(path)] == nil {
				c.entries[c.twin(path)] = &entry{link: path}
			}
		}
	}
}

// restore removes whatever is not as it was made, and then makes whatever is missing.
func (c *workCopy) restore(ctx context.Context) error {
	if c.changes.none() {
		return nil
	}
	intact := map[string]bool{}
	err := filepath.WalkDir(c.dir, func(path string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		if intact[path] = c.entries[path].matches(d); intact[path] {
			return nil
		}
		if err := removeAll(path); err != nil || !d.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	var dirs []string
	for _, path := range c.order {
		e := c.entries[path]
		if err == nil && !intact[path] {
			err = errors.Join(context.Cause(ctx), e.create(path))
		}
		if e.made != nil && e.made.IsDir() {
			dirs = append(dirs, path)
		}
	}
	if err != nil {
		c.changes.close()
		return err
	}
	c.changes.watch(dirs)
	return nil
}

// matches can go by times because files carry those of their sources, which any write replaces.
func (e *entry) matches(d fs.DirEntry) bool {
	now, err := d.Info()
	return err == nil && e != nil && e.made != nil && now.Mode() == e.made.Mode() &&
		(now.IsDir() || os.SameFile(now, e.made) && now.Size() == e.made.Size() && now.ModTime().Equal(e.made.ModTime()))
}

func (e *entry) create(path string) (err error) {
	switch {
	case e.link != "":
		err = os.Symlink(e.link, path)
	case e.source == "":
		err = os.Mkdir(path, 0o755)
	default:
		if err = copyFile(e.source, path); errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			return nil // tests could not read the source either
		}
	}
	if err == nil {
		e.made, err = os.Lstat(path)
	}
	return err
}

func copyFile(source, target string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()), os.Chmod(target, info.Mode().Perm()))
}

// redirect moves a program into the copy.
func (c *workCopy) redirect(p program) program {
	p.Dir = c.inside(p.Dir)
	moved := map[string]string{
		"PWD": p.Dir, "TMPDIR": c.temp, "TMP": c.temp, "TEMP": c.temp, "HOME": c.home, "USERPROFILE": c.home,
	}
	kept := maps.Clone(c.goEnv)
	var env []string
	for _, pair := range p.Env {
		switch name, value, _ := strings.Cut(pair, "="); strings.ToUpper(name) {
		case "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "APPDATA", "LOCALAPPDATA":
			moved[name] = c.home
		case "GOTMPDIR":
			moved[name] = c.temp
		case "GOENV", "GOCACHE", "GOPATH":
			if value != "" {
				kept[name] = value
			}
		default:
			if _, ok := moved[name]; !ok {
				env = append(env, pair)
			}
		}
	}
	maps.Copy(moved, kept)
	for _, name := range slices.Sorted(maps.Keys(moved)) {
		env = append(env, name+"="+moved[name])
	}
	p.Env = env
	return p
}

func (c *workCopy) remove() error {
	c.changes.close()
	return removeAll(c.dir)
}

// removeAll also removes folders that a command made read-only.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, err error) error { // what fails here shows below
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
