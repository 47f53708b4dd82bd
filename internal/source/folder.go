package source

import (
	"bytes"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/digest"
)

// A folder is the source files of one directory, whether or not the build uses them.
type folder struct {
	_     struct{} `cbor:",toarray"`
	Files []folderFile

	modified time.Time // the latest change to it or to a file in it
	stamp    digest.Sum
}

type folderFile struct {
	_       struct{} `cbor:",toarray"`
	Name    string
	Content digest.Sum
	Header  digest.Sum // the part that go list reads
}

var sourceExtensions = strings.Fields(".go .c .cc .cpp .cxx .m .h .hh .hpp .hxx .f .F .for .f90 .s .S .sx .swig .swigcxx .syso")

// listFolder names the source files in dir, and stamps their sizes and times, without reading them.
func listFolder(dir string) *folder {
	f := new(folder)
	entries, _ := os.ReadDir(dir) // go list reports a folder that cannot be read
	if info, err := os.Stat(dir); err == nil {
		f.modified = info.ModTime()
	}
	var stamp digest.Builder
	for _, entry := range entries {
		name := entry.Name()
		if isHidden(name) || !slices.Contains(sourceExtensions, filepath.Ext(name)) {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			f.Files = append(f.Files, folderFile{Name: name})
			stamp.Strings(name).Sums(digest.Sum(info.Size()), digest.Sum(info.ModTime().UnixNano()))
			if info.ModTime().After(f.modified) {
				f.modified = info.ModTime()
			}
		}
	}
	f.stamp = stamp.Sum()
	return f
}

// readFolder hashes the source files in dir. It parses only those that differ from before, which may be nil.
func readFolder(dir string, before *folder) *folder {
	f := listFolder(dir)
	for i := range f.Files {
		file := &f.Files[i]
		src, err := os.ReadFile(filepath.Join(dir, file.Name))
		if err != nil {
			continue
		}
		file.Content = digest.Bytes(src)
		if old := before.file(file.Name); old.Content == file.Content {
			file.Header = old.Header
		} else if file.Header = file.Content; strings.HasSuffix(file.Name, ".go") {
			file.Header = headerOf(src)
		}
	}
	return f
}

func (f *folder) file(name string) folderFile {
	if f != nil {
		if i, ok := slices.BinarySearchFunc(f.Files, name, func(f folderFile, name string) int { return strings.Compare(f.Name, name) }); ok {
			return f.Files[i]
		}
	}
	return folderFile{}
}

// listsLike reports whether go list would say the same of both folders.
func (f *folder) listsLike(other *folder) bool {
	return slices.EqualFunc(f.Files, other.Files, func(a, b folderFile) bool { return a.Name == b.Name && a.Header == b.Header })
}

// native hashes the files that are not Go.
func (f *folder) native() digest.Sum {
	var sum digest.Sum
	for _, file := range f.Files {
		if !strings.HasSuffix(file.Name, ".go") {
			sum = new(digest.Builder).Sums(sum, file.Content).Strings(file.Name).Sum()
		}
	}
	return sum
}

func headerOf(src []byte) digest.Sum {
	syntax, err := parser.ParseFile(token.NewFileSet(), "", src, parser.ImportsOnly|parser.SkipObjectResolution)
	if err != nil {
		return digest.Bytes(src)
	}
	b := new(digest.Builder).Strings(syntax.Name.Name)
	for _, spec := range syntax.Imports {
		b.Strings(spec.Path.Value)
	}
	// Whether a build constraint counts depends on the comments and blank lines around it.
	if top := src[:syntax.Package-1]; bytes.Contains(top, []byte("build")) || bytes.Contains(top, []byte("go:debug")) {
		b.Strings(string(top))
	}
	if bytes.Contains(src, []byte("//go:embed")) {
		for line := range bytes.Lines(src) {
			if bytes.Contains(line, []byte("//go:embed")) {
				b.Strings(string(line))
			}
		}
	}
	return b.Sum()
}

func isHidden(name string) bool { return name[0] == '.' || name[0] == '_' }

// survey finds the folders under root that could match a "..." pattern, and the latest change to any.
func survey(root string) (sum digest.Sum, modified time.Time, dirs []string) {
	var visit func(dir string)
	visit = func(dir string) {
		entries, _ := os.ReadDir(dir) // go list reports a folder that cannot be read
		if info, err := os.Stat(dir); err == nil && info.ModTime().After(modified) {
			modified = info.ModTime()
		}
		if dir != root && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "go.mod" }) {
			return
		}
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), ".go") }) {
			dirs = append(dirs, dir)
		}
		for _, e := range entries {
			if e.IsDir() && !isHidden(e.Name()) && e.Name() != "testdata" && e.Name() != "vendor" {
				visit(filepath.Join(dir, e.Name()))
			}
		}
	}
	visit(root)
	return digest.Strings(dirs...), modified, dirs
}

// embedded hashes, for each go:embed pattern, the files that it may match. It also says where the Go files among them are.
func embedded(dir string, patterns ...[]string) (sums map[string]digest.Sum, goFolders []string) {
	for _, pattern := range slices.Concat(patterns...) {
		var b digest.Builder
		files := os.DirFS(dir)
		matches, _ := fs.Glob(files, strings.TrimPrefix(pattern, "all:")) // the build reports a bad pattern
		for _, match := range matches {
			_ = fs.WalkDir(files, match, func(path string, entry fs.DirEntry, err error) error { // likewise a bad file
				if err == nil && entry.Type().IsRegular() {
					content, _ := digest.File(filepath.Join(dir, path))
					if b.Strings(path).Sums(content); strings.HasSuffix(path, ".go") {
						goFolders = append(goFolders, filepath.Join(dir, filepath.Dir(path)))
					}
				}
				return nil
			})
		}
		if sums == nil {
			sums = map[string]digest.Sum{}
		}
		sums[pattern] = b.Sum()
	}
	return sums, goFolders
}

// IsBuildInput reports whether the go command may read a file of this name, other than to embed it.
func IsBuildInput(name string) bool {
	return slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt", "default.pgo"}, name) ||
		slices.Contains(sourceExtensions, filepath.Ext(name)) && !isHidden(name)
}
