package config

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
)

// Inputs are what some tests depend on where winnow cannot see it.
type Inputs struct {
	Tests
	Files []string `toml:"files"`
	Env   []string `toml:"env"`

	sum func() digest.Sum
}

// check returns the first value that will not do, and why.
func (in *Inputs) check() (value, problem string) {
	for _, pattern := range in.Files {
		if !doublestar.ValidatePattern(pattern) || path.IsAbs(pattern) || strings.Contains(pattern, `\`) {
			return pattern, fmt.Sprintf("%q is not a pattern of files relative to the module, with / between folders", pattern)
		}
	}
	for _, name := range in.Env {
		if name == "" || strings.ContainsAny(name, "$%=,* \t") {
			return name, fmt.Sprintf("%q is not the bare name of one environment variable", name)
		}
	}
	return "", ""
}

// Extra hashes a test's extra inputs. It is zero if there are none.
func (c *Config) Extra(p *gotool.Package, test string) (sum digest.Sum) {
	for _, in := range c.Inputs {
		if in.include(p, test) {
			sum += in.sum()
		}
	}
	return sum
}

func (in *Inputs) hash(dir string) digest.Sum {
	b := new(digest.Builder)
	for _, name := range in.Env {
		value, set := os.LookupEnv(name)
		b.Strings(name, value, fmt.Sprint(set))
	}
	var folders []os.FileInfo // those being read, which a link may lead back to
	var add func(name string)
	add = func(name string) {
		// What cannot be read cannot be a test's input.
		switch info, err := os.Stat(filepath.Join(dir, name)); {
		case err != nil:
		case info.Mode().IsRegular():
			content, _ := digest.File(filepath.Join(dir, name))
			b.Strings(name).Sums(content)
		case info.IsDir() && !slices.ContainsFunc(folders, func(above os.FileInfo) bool { return os.SameFile(above, info) }):
			entries, _ := os.ReadDir(filepath.Join(dir, name))
			folders = append(folders, info)
			for _, entry := range entries {
				add(path.Join(name, entry.Name()))
			}
			folders = folders[:len(folders)-1]
		}
	}
	for _, pattern := range in.Files {
		base, rest := doublestar.SplitPattern(path.Clean(pattern))
		matches, _ := doublestar.Glob(os.DirFS(filepath.Join(dir, base)), rest) // the pattern is valid
		if rest == ".." {
			matches = []string{rest} // a file system does not reach above its root
		}
		for _, match := range matches {
			add(path.Join(base, match))
		}
	}
	return b.Sum()
}
