package sandbox

import (
	"context"
	"errors"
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
