package watch

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/source"
)

// largeFile is the size from which a file is known by its time and size, and not by its content.
const largeFile = 1 << 20

// A tree is the content of the files under some folders. An event only says where to look again,
// so it does not matter how an editor saves, or in what order the system tells of it.
type tree struct {
	watcher *fsnotify.Watcher
	roots   []string
	lone    string // a file outside the roots: go.work
	store   string // winnow's own, which may lie under a root

	built  map[string]bool // the folders of modules and packages
	needed map[string]bool // those, and the folders above them

	files   map[string]digest.Sum
	folders map[string]bool
}

func newTree(watcher *fsnotify.Watcher, store string) tree {
	return tree{watcher: watcher, store: store, built: map[string]bool{}, needed: map[string]bool{}, files: map[string]digest.Sum{}, folders: map[string]bool{}}
}

// add watches everything under the folder of a module or a package, wherever that lies.
func (t *tree) add(dir string) error {
	t.built[dir] = true
	for at := dir; !t.needed[at]; at = filepath.Dir(at) {
		t.needed[at] = true
	}
	if t.folders[dir] {
		return nil
	}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if t.folders[filepath.Dir(at)] {
			return t.scan(at, t.files)
		}
	}
	if !slices.Contains(t.roots, dir) {
		t.roots = append(t.roots, dir)
	}
	return t.scan(dir, t.files)
}

// addLone watches one file, through its folder.
func (t *tree) addLone(path string) error {
	if t.covers(path) {
		return nil
	}
	t.lone = path
	return errors.Join(t.watch(filepath.Dir(path)), t.scan(path, t.files))
}

func (t *tree) covers(path string) bool {
	return t.folders[filepath.Dir(path)] || path == t.lone || slices.Contains(t.roots, path)
}

// within reports whether a folder, or one between it and the nearest module or package above, is of some kind.
func (t *tree) within(dir string, is func(dir string) bool) bool {
	for ; !t.built[dir] && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if is(dir) {
			return true
		}
	}
	return false
}

func (t *tree) skips(dir string) bool {
	return !t.needed[dir] && t.within(dir, func(dir string) bool {
		name := filepath.Base(dir)
		return name[0] == '.' || name == "node_modules" || dir == t.store
	})
}

func (t *tree) watch(dir string) error {
	err := t.watcher.Add(dir)
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EMFILE):
		return fmt.Errorf("cannot watch %s: the system allows no more watches; raise fs.inotify.max_user_watches on Linux, or ulimit -n elsewhere", dir)
	}
	return fmt.Errorf("cannot watch %s: %w", dir, err)
}

// scan reads what is at a path into files. It watches each folder before listing it, so that no file is missed.
func (t *tree) scan(path string, files map[string]digest.Sum) error {
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if info, err = os.Stat(path); err == nil && info.IsDir() && !t.needed[path] {
			return nil // a pattern of packages does not follow these either
		}
	}
	switch {
	case err != nil: // it has gone again
	case info.IsDir() && !t.skips(path):
		if err := t.watch(path); err != nil {
			return err
		}
		t.folders[path] = true
		entries, _ := os.ReadDir(path) // none if it may not be read
		for _, entry := range entries {
			if err := t.scan(filepath.Join(path, entry.Name()), files); err != nil {
				return err
			}
		}
	case !info.Mode().IsRegular() || isEditorFile(filepath.Base(path)):
	case info.Size() >= largeFile:
		files[path] = digest.Sums(digest.Sum(info.Size()), digest.Sum(info.ModTime().UnixNano()))
	default:
		content, _ := digest.File(path) // zero if it may not be read
		files[path] = digest.Sums(content, digest.Sum(info.Mode()))
	}
	return nil //nolint:nilerr // a file that has gone is no fault
}

// refresh looks at some paths again. It returns the files that changed, each with the sum that it
// had, which is zero for a new one.
func (t *tree) refresh(paths map[string]bool) (map[string]digest.Sum, error) {
	touched := func(path string) bool {
		for ; !paths[path]; path = filepath.Dir(path) {
			if path == filepath.Dir(path) {
				return false
			}
		}
		return true
	}
	// Most events name a file, and those must not cost a pass over the whole tree.
	candidates := maps.Keys(paths)
	if slices.ContainsFunc(slices.Collect(candidates), func(path string) bool { return t.folders[path] }) {
		candidates = maps.Keys(t.files)
		// A moved folder's watches would go on under their old names.
		for dir := range t.folders {
			if touched(dir) {
				delete(t.folders, dir)
				if _, err := os.Stat(dir); err != nil {
					_ = t.watcher.Remove(dir) // the system may have dropped it already
				}
			}
		}
	}
	now := map[string]digest.Sum{}
	for path := range paths {
		if !touched(filepath.Dir(path)) || slices.Contains(t.roots, path) {
			if err := t.scan(path, now); err != nil {
				return nil, err
			}
		}
	}
	changed := map[string]digest.Sum{}
	for path := range candidates {
		if sum, known := t.files[path]; known && now[path] == 0 && touched(path) {
			changed[path] = sum
			delete(t.files, path)
		}
	}
	for path, sum := range now {
		if t.files[path] != sum {
			changed[path] = t.files[path]
		}
	}
	maps.Copy(t.files, now)
	return changed, nil
}

// isSource reports whether a file may be part of a build.
func (t *tree) isSource(path string) bool {
	return source.IsBuildInput(filepath.Base(path)) &&
		(path == t.lone || !t.within(filepath.Dir(path), func(dir string) bool { return filepath.Base(dir) == "testdata" }))
}

// isEditorFile reports whether a name is one that editors give to swap files, backups and locks.
func isEditorFile(name string) bool {
	patterns := []string{"*~", ".*.sw?", "4913", "#*#", ".#*", "*___jb_???___", "*.kate-swp", ".goutputstream-*", ".DS_Store"}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are well formed
		return matches
	})
}

// moduleOf returns the folder of the nearest go.mod or go.work, or else dir. It asks nothing of
// the go command, which refuses to answer while either file is broken.
func moduleOf(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		for _, name := range []string{"go.mod", "go.work"} {
			if _, err := os.Stat(filepath.Join(at, name)); err == nil {
				return at
			}
		}
	}
	return dir
}
