package source

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/digest"
)

const (
	externalSuffix = "_test"

	// nativeName stands, among a package's names, for its C and assembly.
	nativeName = "native code"
)

// A File is a Go file of a local package, with its imports resolved.
type File struct {
	*Summary
	Path         string
	ID           uint64 // names the file to the probes, on any machine
	Scope        string // the import path, with _test added for an external test
	Package      *Package
	Declarations []*Declaration

	statements func() ([]Stmt, error)

	content digest.Sum
	imports map[string]string // by the name that the file uses
	dots    []string
	salt    digest.Sum // what gives all of the file's code its meaning
}

// A Declaration is a Decl in its file.
type Declaration struct {
	*Decl
	File *File
	Key  string // unique in the scope: F, T.M, or for init and _ a place

	purity      sync.Once
	pure        bool
	startWrites []string // what working out its value may assign to
}

// An Index is the declarations of one scope.
type Index struct {
	Scope string
	Files []*File

	names   map[string][]*Declaration // methods are under "." and their name
	keys    map[string]*Declaration
	methods map[string][]*Declaration // by type
}

// Read returns the file's bytes, which are those that it was summarised from.
func (f *File) Read() ([]byte, error) { return readExactly(f.Path, f.content) }

func readExactly(path string, content digest.Sum) ([]byte, error) {
	src, err := os.ReadFile(path)
	if err == nil && digest.Bytes(src) != content {
		err = fmt.Errorf("%s changed while winnow was reading it", path)
	}
	return src, err
}

// DeclAt returns the index of the declaration whose code holds a position.
func (f *File) DeclAt(line, column int) int {
	return sort.Search(len(f.Decls), func(i int) bool { return cmp.Or(f.Decls[i].Line-line, f.Decls[i].Column-column) > 0 }) - 1
}

// IsTest reports whether the file is compiled only for its own package's tests.
func (f *File) IsTest() bool { return strings.HasSuffix(f.Path, "_test.go") }

// NameOf returns the name by which the file knows an import.
func (f *File) NameOf(imp Import) string {
	if imported := f.Package.tree.packages[imp.Path]; imp.Name == "" && imported != nil {
		return imported.Name
	} else if imp.Name == "" {
		return imp.Path // "C"
	}
	return imp.Name
}

// Blocks returns the blocks of a function, or of the function literals in a variable's initial value.
func (d *Declaration) Blocks() []Block { return d.File.Blocks[d.FirstBlock:d.EndBlock] }

// Pieces returns the declaration's header and blocks.
func (d *Declaration) Pieces() []*Code {
	pieces := []*Code{&d.Code}
	for i := range d.Blocks() {
		pieces = append(pieces, &d.Blocks()[i].Code)
	}
	return pieces
}

// Files returns the package's files without its tests.
func (p *Package) Files() ([]*File, error) {
	index, err := p.plain()
	return index.Files, err
}

func (p *Package) readPlain() (*Index, error) {
	files, err := p.readFiles(p.ImportPath, slices.Concat(p.GoFiles, p.CgoFiles))
	return newIndex(p.ImportPath, files), err
}

func (p *Package) readInternal() (*Index, error) {
	plain, plainErr := p.plain()
	files, err := p.readFiles(p.ImportPath, p.TestGoFiles)
	return newIndex(p.ImportPath, slices.Concat(plain.Files, files)), errors.Join(plainErr, err)
}

func (p *Package) readExternal() (*Index, error) {
	files, err := p.readFiles(p.ImportPath+externalSuffix, p.XTestGoFiles)
	return newIndex(p.ImportPath+externalSuffix, files), err
}

// readFiles returns the files that can be read, and an error for the others.
func (p *Package) readFiles(scope string, names []string) ([]*File, error) {
	files, err := Map(names, func(name string) (*File, error) { return p.readFile(scope, name) })
	return slices.DeleteFunc(files, func(f *File) bool { return f == nil }), err
}

func (p *Package) readFile(scope, name string) (*File, error) {
	path, content := filepath.Join(p.Dir, name), p.folder.file(name).Content
	if p.folder == nil { // in the module cache or GOROOT
		content, _ = digest.File(path)
	}
	key := new(digest.Builder).Strings("summary", Revision, name).Sums(content).Sum()
	summary := new(Summary)
	if !p.tree.store.Get(key, summary) {
		src, err := readExactly(path, content)
		if err == nil {
			summary, err = Summarize(name, src)
		}
		if err != nil {
			return nil, err
		}
		p.tree.store.Put(key, summary)
	}
	f := p.newFile(scope, name, summary)
	f.content, f.statements = content, sync.OnceValues(f.readStatements)
	return f, nil
}

func (p *Package) newFile(scope, name string, summary *Summary) *File {
	f := &File{
		Summary: summary, Path: filepath.Join(p.Dir, name), ID: uint64(digest.Strings(scope, name)),
		Scope: scope, Package: p, imports: map[string]string{},
	}
	for _, imp := range f.Imports {
		if imp.Name == "." {
			f.dots = append(f.dots, imp.Path)
		} else if imp.Name != "_" {
			f.imports[f.NameOf(imp)] = imp.Path
		}
	}
	f.salt = new(digest.Builder).Strings(summary.Package, summary.Language, languageOf(p.Package)).Strings(f.dots...).Sum()
	unnamed := 0
	declarations := make([]Declaration, len(f.Decls))
	for i := range f.Decls {
		d := &declarations[i]
		d.Decl, d.File, d.Key = &f.Decls[i], f, f.Decls[i].Names[0]
		if d.Kind == Method {
			d.Key = d.Receiver + "." + d.Key
		}
		if d.Key == "init" || d.Names[0] == "_" {
			unnamed++
			d.Key = fmt.Sprintf("%s #%d of %s", d.Key, unnamed, name)
		}
		f.Declarations = append(f.Declarations, d)
	}
	return f
}

func newIndex(scope string, files []*File) *Index {
	x := &Index{
		Scope: scope, Files: files,
		names: map[string][]*Declaration{}, keys: map[string]*Declaration{}, methods: map[string][]*Declaration{},
	}
	var methods []*Declaration
	for d := range x.declarations {
		if x.keys[d.Key] = d; d.Kind == Method {
			methods = append(methods, d)
			continue
		}
		for _, name := range d.Names {
			if name != "_" && name != "init" {
				x.names[name] = append(x.names[name], d)
			}
		}
	}
	slices.SortStableFunc(methods, func(a, b *Declaration) int { return strings.Compare(a.Key, b.Key) })
	for _, d := range methods {
		owner := d.Receiver
		for hops := 0; hops < len(x.keys) && x.keys[owner] != nil && x.keys[owner].Kind == Type && x.keys[owner].Receiver != ""; hops++ {
			owner = x.keys[owner].Receiver // an alias
		}
		x.methods[owner] = append(x.methods[owner], d)
		x.names[member+d.Names[0]] = append(x.names[member+d.Names[0]], d)
	}
	return x
}

func (x *Index) declarations(yield func(*Declaration) bool) {
	for _, f := range x.Files {
		for _, d := range f.Declarations {
			if !yield(d) {
				return
			}
		}
	}
}

// meaning returns the declarations whose headers fix what a name means. For a type these include its
// exported methods, which reflection and any library's interfaces can find. An unexported method
// matters only to code that spells its name.
func (x *Index) meaning(name string) []*Declaration {
	if name == nativeName {
		// Assembly and C can use any of the package's types, constants and variables.
		return slices.DeleteFunc(slices.Collect(x.declarations), func(d *Declaration) bool { return d.Kind > Var || d.File.IsTest() })
	}
	found := slices.Clip(x.names[name])
	for _, method := range x.methods[name] {
		if ast.IsExported(method.Names[0]) {
			found = append(found, method)
		}
	}
	return found
}

// hash completes a hash of the file's tokens with what the file's imports make of the names in it.
func (f *File) hash(tokens digest.Sum, pieces ...*Code) digest.Sum {
	var paths []string
	for _, code := range pieces {
		for _, use := range code.Uses {
			if qualifier := f.Refs[use.Ref()].Qualifier; f.imports[qualifier] != "" {
				paths = append(paths, qualifier+" "+f.imports[qualifier])
			}
		}
	}
	slices.Sort(paths)
	return new(digest.Builder).Sums(tokens, f.salt).Strings(slices.Compact(paths)...).Sum()
}

// headerHash covers a declaration without its function bodies, and with the files that it embeds.
func (d *Declaration) headerHash() digest.Sum {
	sum := d.File.hash(d.Hash, &d.Code)
	p := d.File.Package
	for _, directive := range d.Embeds {
		for _, pattern := range slices.Concat(p.EmbedPatterns, p.TestEmbedPatterns, p.XTestEmbedPatterns) {
			if strings.Contains(directive, pattern) || strings.Contains(directive, `\`) {
				sum = digest.Sums(sum, p.embeds[pattern])
			}
		}
	}
	return sum
}
