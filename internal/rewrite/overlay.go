package rewrite

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// Options hold for all of an overlay.
type Options struct {
	Probes bool
	Steps  bool // with probes: count calls and turns of loops, and stop at the plan's budget
	Race   bool

	Statements bool // with probes: give one to each statement as well, numbered after the others

	Finer map[string]*probe.Finer // with those: more probes, by the path of a file

	// Edit, if set, makes a command's own changes to a file, after the probes are queued.
	Edit func(f *source.File, text []byte, b *Buffer)

	// Quiet makes testing.Verbose say no. Winnow runs every binary verbosely, to learn each test's result.
	Quiet bool
}

// A Cut says what to leave out of a package's test binary.
type Cut struct {
	Omit    source.Set            // tests and benchmarks that nothing else names
	Checked map[*source.File]bool // files known to compile and pass vet
}

// An Overlay collects the altered files for one run of the go command. It is safe for concurrent use.
type Overlay struct {
	dir     string
	options Options

	mu       sync.Mutex
	replace  map[string]string
	packages map[*source.Package]func() error
	targets  []*source.Package
	guests   map[string]*source.Package // by module
}

// NewOverlay returns an overlay that keeps its files in dir.
func NewOverlay(dir string, options Options) *Overlay {
	return &Overlay{
		dir: dir, options: options,
		replace: map[string]string{}, packages: map[*source.Package]func() error{}, guests: map[string]*source.Package{},
	}
}

// AddBinary adds what a package's test binary is built from.
func (o *Overlay) AddBinary(p *source.Program, cut Cut) error {
	err := errors.Join(o.addPackages(p.Linked()), o.addFiles(p.TestFiles(), cut))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.guests[p.Target.Module.Path], o.targets = p.Target, append(o.targets, p.Target)
	return err
}

// AddHarness adds a package's test binary, with one file in place of all its tests.
func (o *Overlay) AddHarness(p *source.Package, name string, text []byte) error {
	o.targets = append(o.targets, p)
	return errors.Join(o.AddWithoutTests(p), o.Put(filepath.Join(p.Dir, name), text))
}

// AddWithoutTests adds a package as if it had no test files, so that go test compiles and vets it and links nothing.
func (o *Overlay) AddWithoutTests(p *source.Package) error {
	err := o.addPackages(p.Linked())
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range slices.Concat(p.TestGoFiles, p.XTestGoFiles) {
		o.replace[filepath.Join(p.Dir, name)] = ""
	}
	return err
}

func (o *Overlay) addPackages(packages []*source.Package) error {
	for _, p := range packages {
		if !p.Local {
			continue
		}
		o.mu.Lock()
		add := o.packages[p]
		if add == nil {
			add = sync.OnceValue(func() error {
				files, err := p.Files()
				return errors.Join(err, o.addFiles(files, Cut{}))
			})
			o.packages[p] = add
		}
		o.mu.Unlock()
		if err := add(); err != nil {
			return err
		}
	}
	return nil
}

func (o *Overlay) addFiles(files []*source.File, cut Cut) error {
	byScope := map[string][]*source.File{}
	for _, f := range files {
		byScope[f.Scope] = append(byScope[f.Scope], f)
		if _, err := o.options.probesOf(f); err != nil {
			return err
		}
	}
	for _, group := range byScope {
		if name, text := companion(group, o.options); o.options.Probes {
			if err := o.Put(filepath.Join(group[0].Package.Dir, name), text); err != nil {
				return err
			}
		}
	}
	for _, f := range files {
		text, err := f.Read()
		if err != nil {
			return err
		}
		b, omitted := NewBuffer(text), omissions{}
		for _, d := range f.Declarations {
			if cut.Omit[d] {
				omitted[d] = true
			}
		}
		if len(omitted) > 0 && cut.Checked[f] && canErase(f, text) {
			erase(b, f, omitted)
		} else {
			hide(b, omitted)
		}
		if o.options.Probes {
			instrument(b, f, omitted, o.options)
		}
		if o.options.Edit != nil {
			o.options.Edit(f, text, b)
		}
		for _, call := range f.Verbose {
			if o.options.Quiet {
				b.Replace(source.Span{Start: call.Start, End: call.Start + 1}, "("+string(text[call.Start]))
				b.Replace(source.Span{Start: call.End - 1, End: call.End}, ") && false)")
			}
		}
		if err := o.Put(f.Path, b.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// Put adds or replaces a file.
func (o *Overlay) Put(path string, text []byte) error {
	o.mu.Lock()
	copied := filepath.Join(o.dir, strconv.Itoa(len(o.replace))+"-"+filepath.Base(path))
	o.replace[path] = copied
	o.mu.Unlock()
	return os.WriteFile(copied, text, 0o600)
}

// Finish writes the overlay's description and fills in what a build needs to know of it.
func (o *Overlay) Finish(build *gotool.Build) error {
	modules := map[string]bool{}
	for p := range o.packages {
		modules[p.Module.Path] = true
	}
	build.Modules = slices.Sorted(maps.Keys(modules))
	for _, p := range o.guests {
		if o.options.Probes {
			build.Probe = append(build.Probe, ProbePath(p))
			if err := o.PutAll(filepath.Join(p.Module.Dir, probe.Folder), probe.Guest()); err != nil {
				return err
			}
		}
	}
	description, err := json.Marshal(struct{ Replace map[string]string }{o.replace})
	build.Overlay = filepath.Join(o.dir, "overlay.json")
	return errors.Join(err, os.WriteFile(build.Overlay, description, 0o600))
}

// Build builds the test binaries that were added, and returns the outcome for each. The guests are the import paths of any but winnow's probes.
func (o *Overlay) Build(ctx context.Context, tool *gotool.Tool, args *gotool.Args, guests ...string) (map[*source.Package]gotool.Built, error) {
	build, byPath := gotool.Build{Args: args, Dir: o.dir, Probe: guests}, map[string]*source.Package{}
	for _, p := range o.targets {
		build.Packages, build.Largest, byPath[p.ImportPath] = append(build.Packages, p.ImportPath), max(build.Largest, len(p.Linked())), p
	}
	outcomes := map[*source.Package]gotool.Built{}
	if err := o.Finish(&build); err != nil || len(o.targets) == 0 {
		return outcomes, err
	}
	tool.Build(ctx, build, func(built gotool.Built) {
		built.OK, built.Problem = built.OK && built.Binary != "", strings.ReplaceAll(built.Problem, o.dir+string(os.PathSeparator), "")
		outcomes[byPath[built.Package]] = built
	})
	return outcomes, context.Cause(ctx)
}

// PutAll adds some files under a folder.
func (o *Overlay) PutAll(dir string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(files, name)
		return errors.Join(err, o.Put(filepath.Join(dir, name), text))
	})
}
