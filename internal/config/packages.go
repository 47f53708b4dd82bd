package config

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/winnow/winnow/internal/gotool"
)

// matcher reads a pattern of packages. It returns nil unless that matches a folder of the module with a Go file in it.
func matcher(pattern, dir string) func(*gotool.Package) bool {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // without it no import path matches
	module := modfile.ModulePath(text)
	// The search starts where the pattern does, so it seldom reads more than one folder.
	fixed, _, wild := strings.Cut(pattern, "...")
	if wild {
		fixed = path.Dir(fixed)
	}
	byPath := "."
	if rest, ok := strings.CutPrefix(fixed, module+"/"); ok {
		byPath = rest
	}
	// People leave out the dot before a folder.
	for _, reading := range []struct{ pattern, from string }{{"./" + pattern, path.Clean(fixed)}, {pattern, byPath}} {
		matches, found := gotool.Matcher(reading.pattern, dir), false
		_ = fs.WalkDir(os.DirFS(dir), reading.from, func(name string, entry fs.DirEntry, err error) error { // what cannot be read holds no package
			if folder := path.Dir(name); err == nil && !entry.IsDir() && path.Ext(name) == ".go" {
				found = matches(&gotool.Package{ImportPath: path.Join(module, folder), Dir: filepath.Join(dir, folder)}) && !inOtherModule(dir, folder)
			}
			if found {
				return fs.SkipAll
			}
			return nil
		})
		if found {
			return matches
		}
	}
	return nil
}

// inOtherModule reports whether a folder of the module in dir belongs to a nested one, which has its own settings.
func inOtherModule(dir, folder string) bool {
	for ; folder != "."; folder = path.Dir(folder) {
		if _, err := os.Stat(filepath.Join(dir, folder, "go.mod")); err == nil {
			return true
		}
	}
	return false
}
