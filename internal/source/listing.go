package source

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/store"
)

// A listing is go list's answer, with what is needed to tell that it would answer the same again.
// Checking takes a few milliseconds; asking takes longer than a whole run in which nothing changed.
type listing struct {
	Packages []*gotool.Package
	Folders  map[string]*folder    // every folder that the user can edit
	Cached   map[string]digest.Sum // the content of each folder in the module cache
	Surveys  map[string]digest.Sum // by the root of a "..." pattern
	Settings map[string]digest.Sum // go.mod files and their like
}

// list returns a current listing, whose Folders were read just now.
func list(ctx context.Context, tool *gotool.Tool, args *gotool.Args, st *store.Store, stderr io.Writer) (*listing, error) {
	key := new(digest.Builder).Strings("listing", Revision).Sums(tool.Setup).Strings(args.Build...).Strings(args.Patterns...).Sum()
	old := new(listing)
	if st.Get(key, old) {
		now := *old
		if now.read(old); now.listsLike(old) {
			return &now, nil
		}
	}

	began := time.Now()
	packages, err := tool.List(ctx, args, stderr)
	if err != nil {
		return nil, err
	}
	l := &listing{Packages: packages}
	l.watch(tool, args)
	modified := l.read(old)
	l.hashCached(tool, old)
	if modified.Before(began) && !slices.ContainsFunc(packages, func(p *gotool.Package) bool { return p.Incomplete }) {
		st.Put(key, l)
	}
	return l, ctx.Err()
}

// watch chooses the folders and files on which the listing depends.
func (l *listing) watch(tool *gotool.Tool, args *gotool.Args) {
	l.Folders, l.Surveys, l.Settings = map[string]*folder{}, map[string]digest.Sum{}, map[string]digest.Sum{}
	watchModule := func(file string) {
		if file == "" || file == "off" {
			return
		}
		for _, name := range []string{file, strings.TrimSuffix(file, ".mod") + ".sum", filepath.Join(filepath.Dir(file), "vendor", "modules.txt")} {
			l.Settings[name] = 0
		}
	}
	watchModule(tool.Env["GOMOD"])
	watchModule(tool.Env["GOWORK"])
	if file := args.BuildFlag("modfile"); file != "" {
		watchModule(gotool.Absolute(tool.Dir, file))
	}
	var roots []string
	for _, p := range l.Packages {
		if p.Dir == "" || p.Standard || inside(tool.Env["GOMODCACHE"], p.Dir) {
			continue
		}
		l.Folders[p.Dir] = nil
		if !isLocal(tool, p) {
			continue
		}
		if !slices.Contains(roots, p.Module.Dir) {
			roots = append(roots, p.Module.Dir)
			watchModule(filepath.Join(p.Module.Dir, "go.mod"))
		}
		// A new go.mod on the way up would move the package to another module.
		for dir := p.Dir; dir != p.Module.Dir && inside(p.Module.Dir, dir); dir = filepath.Dir(dir) {
			l.Settings[filepath.Join(dir, "go.mod")] = 0
		}
	}
	modules := tool.Modules()
	roots = append(roots, modules...)
	// A module of which no package is used still has a say in the versions of the others.
	for _, dir := range slices.Concat(modules, tool.Replacements()) {
		watchModule(filepath.Join(dir, "go.mod"))
	}
	for _, pattern := range args.Patterns {
		prefix, _, wild := strings.Cut(pattern, "...")
		switch {
		case wild && (strings.HasPrefix(pattern, ".") || filepath.IsAbs(pattern)):
			base := gotool.Absolute(tool.Dir, filepath.Dir(prefix+"x"))
			l.Surveys[base] = 0
			for _, root := range roots {
				if inside(base, root) {
					l.Surveys[root] = 0
				}
			}
		case wild || !strings.ContainsAny(pattern, "./"): // such as "all" and "work"
			for _, root := range roots {
				l.Surveys[root] = 0
			}
		}
	}
}

// read fills in the present state of all that the listing watches, and returns the time of the latest change.
func (l *listing) read(before *listing) (modified time.Time) {
	surveys := slices.Collect(maps.Keys(l.Surveys))
	settings := slices.Collect(maps.Keys(l.Settings))
	dirs := slices.Collect(maps.Keys(l.Folders))
	l.Surveys, l.Settings, l.Folders = map[string]digest.Sum{}, map[string]digest.Sum{}, map[string]*folder{}
	var mu sync.Mutex
	note := func(when time.Time, set func()) {
		mu.Lock()
		defer mu.Unlock()
		if set(); when.After(modified) {
			modified = when
		}
	}
	Each(surveys, func(root string) {
		sum, when, dirs := survey(root)
		note(when, func() {
			// A folder whose files the build ignores today may be a package tomorrow.
			for _, dir := range dirs {
				l.Folders[dir] = nil
			}
			l.Surveys[root] = sum
		})
	})
	for _, dir := range dirs {
		l.Folders[dir] = nil
	}
	Each(slices.Collect(maps.Keys(l.Folders)), func(dir string) {
		f := readFolder(dir, before.Folders[dir])
		note(f.modified, func() { l.Folders[dir] = f })
	})
	Each(settings, func(path string) {
		sum, err := digest.File(path)
		var when time.Time
		if !errors.Is(err, os.ErrNotExist) {
			if info, err := os.Stat(path); err == nil {
				when = info.ModTime()
			}
		}
		note(when, func() { l.Settings[path] = sum })
	})
	return modified
}

func (l *listing) listsLike(other *listing) bool {
	return maps.Equal(l.Surveys, other.Surveys) && maps.Equal(l.Settings, other.Settings) &&
		maps.EqualFunc(l.Folders, other.Folders, (*folder).listsLike)
}

// hashCached hashes the packages in the module cache, which never change. Going by content and
// not by version, an upgrade affects only the binaries that link a package which it really changed.
func (l *listing) hashCached(tool *gotool.Tool, before *listing) {
	l.Cached = map[string]digest.Sum{}
	var mu sync.Mutex
	Each(l.Packages, func(p *gotool.Package) {
		if p.Standard || !inside(tool.Env["GOMODCACHE"], p.Dir) {
			return
		}
		sum, known := before.Cached[p.Dir]
		if !known {
			sum = contentOf(p, readUsed(p))
		}
		mu.Lock()
		defer mu.Unlock()
		l.Cached[p.Dir] = sum
	})
}

// readUsed hashes the files of a library that its build reads.
func readUsed(p *gotool.Package) *folder {
	f := listFolder(p.Dir)
	for i, file := range f.Files {
		if !strings.HasSuffix(file.Name, ".go") || slices.Contains(p.GoFiles, file.Name) || slices.Contains(p.CgoFiles, file.Name) {
			f.Files[i].Content, _ = digest.File(filepath.Join(p.Dir, file.Name)) // the build reports a file that cannot be read
		}
	}
	return f
}

// contentOf hashes all that the compiler reads of a package, leaving out its tests.
func contentOf(p *gotool.Package, f *folder) digest.Sum {
	b := new(digest.Builder).Strings(p.ImportPath, languageOf(p)).Sums(f.native())
	addFiles(b, f, p.GoFiles, p.CgoFiles)
	embeds, _ := embedded(p.Dir, p.EmbedPatterns)
	for _, pattern := range p.EmbedPatterns {
		b.Sums(embeds[pattern])
	}
	return b.Sum()
}

func addFiles(b *digest.Builder, f *folder, names ...[]string) {
	for _, name := range slices.Concat(names...) {
		b.Strings(name).Sums(f.file(name).Content)
	}
}

func languageOf(p *gotool.Package) string {
	if p.Module == nil {
		return ""
	}
	return p.Module.GoVersion
}

// isLocal reports whether p is the user's own: in a main module, or in one replaced by a folder.
func isLocal(tool *gotool.Tool, p *gotool.Package) bool {
	return !p.Standard && p.Module != nil && p.Module.Dir != "" && inside(p.Module.Dir, p.Dir) &&
		!inside(tool.Env["GOMODCACHE"], p.Dir) && p.ImportPath != "command-line-arguments"
}

// inside reports whether path is dir or lies under it. Both are clean.
func inside(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == filepath.Separator || os.IsPathSeparator(dir[len(dir)-1]))
}
