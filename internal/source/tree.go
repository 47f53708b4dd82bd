package source

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/store"
)

// A Tree is the packages that a command names and all that they import, as they were when it was loaded.
// It reads source only when asked, and is safe for concurrent use.
type Tree struct {
	Tool    *gotool.Tool
	Targets []*Package

	packages map[string]*Package
	listing  *listing
	store    *store.Store
}

// A Package is one package of a Tree.
type Package struct {
	*gotool.Package

	// Local packages get probes. The others are libraries, which count as a whole.
	Local bool

	// EmbedsSource is set if it embeds Go files that a build may see with probes in them.
	EmbedsSource bool

	tree   *Tree
	folder *folder
	embeds map[string]digest.Sum

	own, ownTests digest.Sum // this package's files
	deep          digest.Sum // own, and the same of all that it imports

	// Read on first use. The indexes are for local packages; the facts, outline and effects for libraries.
	plain, internal, external func() (*Index, error)
	facts                     func() *libraryFacts
	outline                   func() *outline
	textEffects               func() Effect
	foundation                func() (digest.Sum, error)

	changes sync.Map // by the name of a library's function
}

// Load lists the packages that args names. The go command's remarks go to stderr.
func Load(ctx context.Context, tool *gotool.Tool, args *gotool.Args, st *store.Store, stderr io.Writer) (*Tree, error) {
	l, err := list(ctx, tool, args, st, stderr)
	if err != nil {
		return nil, err
	}
	t := &Tree{Tool: tool, packages: make(map[string]*Package, len(l.Packages)), listing: l, store: st}
	for _, listed := range l.Packages {
		p := &Package{Package: listed, Local: isLocal(tool, listed), tree: t, folder: l.Folders[listed.Dir]}
		p.plain = sync.OnceValues(p.readPlain)
		p.internal = sync.OnceValues(p.readInternal)
		p.external = sync.OnceValues(p.readExternal)
		p.facts = sync.OnceValue(p.readFacts)
		p.outline = sync.OnceValue(p.readOutline)
		p.textEffects = sync.OnceValue(p.readEffects)
		p.foundation = sync.OnceValues(p.readFoundation)
		if t.packages[p.ImportPath] = p; !p.DepOnly {
			t.Targets = append(t.Targets, p)
		}
	}
	all := slices.Collect(maps.Values(t.packages))
	Each(all, (*Package).hashOwn)
	for _, p := range all {
		p.hashDeep()
	}
	return t, nil
}

// Packages yields the targets and all that they or their tests import, in no order.
func (t *Tree) Packages(yield func(*Package) bool) { maps.Values(t.packages)(yield) }

// Folders lists the folders whose files can change the tree.
func (t *Tree) Folders() []string { return slices.Sorted(maps.Keys(t.listing.Folders)) }

// Modules maps the path of each local module to its folder.
func (t *Tree) Modules() map[string]string {
	modules := map[string]string{}
	for _, p := range t.packages {
		if p.Local {
			modules[p.Module.Path] = p.Module.Dir
		}
	}
	return modules
}

// ModuleDirs returns the folders of the local modules, sorted.
func (t *Tree) ModuleDirs() []string {
	return slices.Sorted(maps.Values(t.Modules()))
}

func (p *Package) hashOwn() {
	if p.folder == nil {
		p.own = new(digest.Builder).Strings(p.ImportPath).Sums(p.tree.listing.Cached[p.Dir]).Sum()
		return
	}
	// What a qualifier means depends on the name that the imported package gives itself.
	names := func(b *digest.Builder, imports ...[]string) digest.Sum {
		for _, imported := range p.tree.resolve(imports...) {
			b.Strings(imported.Name)
		}
		return b.Sum()
	}
	p.own = names(new(digest.Builder).Sums(contentOf(p.Package, p.folder)), p.Imports)
	var goFolders []string
	p.embeds, goFolders = embedded(p.Dir, p.EmbedPatterns, p.TestEmbedPatterns, p.XTestEmbedPatterns)
	p.EmbedsSource = slices.ContainsFunc(goFolders, func(dir string) bool { return p.tree.listing.Folders[dir] != nil })
	tests := new(digest.Builder).Sums(p.own).Strings(p.DefaultGODEBUG)
	addFiles(tests, p.folder, p.TestGoFiles, p.XTestGoFiles)
	for _, pattern := range slices.Concat(p.TestEmbedPatterns, p.XTestEmbedPatterns) {
		tests.Sums(p.embeds[pattern])
	}
	p.ownTests = names(tests, p.TestImports, p.XTestImports)
}

func (p *Package) hashDeep() digest.Sum {
	if p.deep == 0 {
		p.deep = p.own // ends an import cycle, which the build reports
		if !p.Standard {
			p.deep = p.tree.hashWith(p.own, p.Imports)
		}
	}
	return p.deep
}

func (t *Tree) hashWith(own digest.Sum, imports ...[]string) digest.Sum {
	b := new(digest.Builder).Sums(own)
	for _, imported := range t.resolve(imports...) {
		b.Sums(imported.hashDeep())
	}
	return b.Sum()
}

// resolve finds imported packages. It leaves out "C".
func (t *Tree) resolve(imports ...[]string) []*Package {
	var found []*Package
	for _, paths := range imports {
		for _, path := range paths {
			if p := t.packages[path]; p != nil {
				found = append(found, p)
			}
		}
	}
	return found
}

// Compiled hashes every byte that goes into the package and its imports, without their tests.
func (p *Package) Compiled() digest.Sum { return p.deep }

// Source hashes every byte that goes into the package's test binary.
func (p *Package) Source() digest.Sum {
	return p.tree.hashWith(p.ownTests, p.Imports, p.TestImports, p.XTestImports)
}

// HasTests reports whether the package has test files.
func (p *Package) HasTests() bool { return len(p.TestGoFiles)+len(p.XTestGoFiles) > 0 }

// ScopeSum hashes the files behind the units of one scope of the package's test binary.
// While it stays the same, so do those units.
func (p *Package) ScopeSum(scope string) digest.Sum {
	switch other := p.tree.packages[scope]; {
	case scope == p.ImportPath || scope == p.ImportPath+externalSuffix:
		return p.ownTests
	case other != nil && other.Local:
		return other.own
	case scope == "":
		return p.Source()
	}
	return 0
}

// Unchanged fails if a file of the package has changed since the tree was loaded.
func (p *Package) Unchanged() error {
	if p.folder == nil {
		return nil
	}
	if embeds, _ := embedded(p.Dir, p.EmbedPatterns, p.TestEmbedPatterns, p.XTestEmbedPatterns); !maps.Equal(p.embeds, embeds) ||
		listFolder(p.Dir).stamp != p.folder.stamp {
		return fmt.Errorf("%s changed while winnow was reading it", p.Dir)
	}
	return nil
}

// CheckProbeable says why a package cannot be given probes, if it cannot.
func (p *Package) CheckProbeable() error {
	switch {
	case p.Incomplete:
		return fmt.Errorf("%s does not load; go vet says why", p.ImportPath)
	case !p.Local:
		return fmt.Errorf("%s is not in a module that winnow can instrument", p.ImportPath)
	}
	return nil
}
