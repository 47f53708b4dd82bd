package replay

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/winnow/winnow/internal/git"
)

// A clone is a scratch checkout with a build cache of its own.
type clone struct {
	root  string
	dir   string // what the user's current folder is in it
	cache string
	env   []string

	aged time.Time // the latest time given to its files
}

func newClone(ctx context.Context, from git.Repository, home string) (*clone, error) {
	c := &clone{
		root: filepath.Join(home, "src", filepath.Base(from.Root)), cache: filepath.Join(home, "cache"),
		aged: time.Now().Add(-24 * time.Hour).Truncate(time.Second),
	}
	c.dir = filepath.Join(c.root, from.Prefix)
	temp := filepath.Join(home, "tmp") // an interrupted go command leaves its work behind
	c.env = append(git.Environment("GOCACHEPROG", "WINNOW_OFF", "WINNOW_REMOTE", "GITHUB_ACTIONS"), "GOCACHE="+c.cache, "GOTMPDIR="+temp, "PWD="+c.dir)
	c.env = append(c.env, "GOWORK="+c.workspace(from))
	if err := errors.Join(os.MkdirAll(temp, 0o777), os.MkdirAll(c.cache, 0o777)); err != nil {
		return nil, err
	}
	return c, from.Clone(ctx, c.root)
}

// workspace is what GOWORK must say in the clone. The user's own would lead back to the user's files.
func (c *clone) workspace(from git.Repository) string {
	work := os.Getenv("GOWORK")
	if !filepath.IsAbs(work) {
		return work
	} else if name, err := filepath.Rel(from.Root, work); err == nil && filepath.IsLocal(name) {
		return filepath.Join(c.root, name)
	}
	return "off"
}

// checkOut makes the tree exactly that of a commit. Files that are right already keep their times.
func (c *clone) checkOut(ctx context.Context, hash string) error {
	if _, err := git.Run(ctx, c.root, "checkout", "--quiet", "--force", "--detach", hash); err != nil {
		return err
	}
	if _, err := git.Run(ctx, c.root, "clean", "--quiet", "-ffdx"); err != nil {
		return err
	}
	if aged, err := c.age(); err != nil || !aged {
		return err
	}
	// Otherwise the next checkout takes the aged files for edited ones, and writes them again.
	_, err := git.Run(ctx, c.root, "update-index", "-q", "--refresh")
	return err
}

// age backdates what was just written. go test caches no result that rests on a file under two
// seconds old, which would count against it here as it seldom does in life. Each call gives
// another time, since that cache tells files apart by time and size.
func (c *clone) age() (aged bool, err error) {
	c.aged = c.aged.Add(time.Second)
	err = filepath.WalkDir(c.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.ModTime().After(c.aged) {
			aged, err = true, os.Chtimes(path, c.aged, c.aged)
		}
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	return aged, err
}

// duplicate makes folder to a copy of from, by hard links where it can. That suits Go's build
// cache and winnow's store, in which a file once written keeps its meaning.
func duplicate(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + path[len(from):]
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o777)
		}
		return os.Link(path, target)
	})
	if err == nil {
		return nil
	}
	return errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from)))
}
