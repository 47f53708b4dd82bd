package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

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
		if err := RemoveAll(path); err != nil || !d.IsDir() {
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

func (c *workCopy) remove() error {
	c.changes.close()
	return RemoveAll(c.dir)
}

// RemoveAll also removes folders that a command made read-only.
func RemoveAll(path string) error {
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
