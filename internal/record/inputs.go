package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/source"
)

// The kinds of unit that are not source. The numbers are stored.
const (
	EnvUnit     = source.FirstInputKind + iota // the variable Name, or all of them
	FileUnit                                   // the content of file or folder Name, under the root that Scope names
	StatUnit                                   // the same file's kind and size
	SettingUnit                                // a fact about the run or the machine
	StateUnit                                  // the version of shared state Name; Part is 1 if read while running in parallel
	DataUnit                                   // the entries of a folder, but for source and hidden files
	CoverUnit                                  // no input, but a statement of declaration Name; see covers.go
)

const (
	wholeEnvironment = "*"

	settingVerbose    = "-v"
	settingLocation   = "the path of the checkout"
	settingTimeout    = "-timeout"
	settingProcessors = "the number of processors"
	settingUser       = "the user"
	settingRoot       = "whether the user is root"
)

// Inputs gives the present hash of what tests read from outside. It is safe for concurrent use.
type Inputs struct {
	args   *gotool.Args
	roots  []root
	temp   []string
	hashes sync.Map // by unit without its hash
}

// A root is a folder whose place may differ from machine to machine.
type root struct {
	name, dir string
	module    bool
}

// NewInputs returns the inputs of a tree's tests.
func NewInputs(tree *source.Tree, args *gotool.Args) *Inputs {
	in := &Inputs{args: args}
	add := func(name, dir string, module bool) {
		for _, spelling := range spellings(dir) {
			in.roots = append(in.roots, root{name, spelling, module})
		}
	}
	for path, dir := range tree.Modules() {
		add(path, dir, true)
	}
	add("$GOROOT", tree.Tool.Env["GOROOT"], false)
	add("$GOMODCACHE", tree.Tool.Env["GOMODCACHE"], false)
	slices.SortStableFunc(in.roots, func(a, b root) int { return len(b.dir) - len(a.dir) })
	in.temp = slices.Concat(spellings(os.Getenv("GOTMPDIR")), spellings(os.TempDir()))
	return in
}

// spellings gives a folder as it is named, and as the system names it once inside.
func spellings(dir string) []string {
	if dir == "" {
		return nil
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && resolved != filepath.Clean(dir) {
		return []string{filepath.Clean(dir), resolved}
	}
	return []string{filepath.Clean(dir)}
}

// Again returns inputs that look at every file afresh.
func (in *Inputs) Again() *Inputs {
	return &Inputs{args: in.args, roots: in.roots, temp: in.temp}
}

// Before returns the entries of the folders near a package's tests. They are as the first call found them, which must precede a run.
func (in *Inputs) Before(p *source.Package) (units []source.Unit) {
	for _, dir := range []string{p.Dir, filepath.Join(p.Dir, "testdata")} {
		r, name := in.locate(dir)
		units = append(units, in.unit(DataUnit, r.name, name))
	}
	return units
}

// Holds reports whether an input still has the hash that it had.
func (in *Inputs) Holds(u source.Unit) bool { return in.unit(u.Kind, u.Scope, u.Name) == u }

func (in *Inputs) unit(kind source.UnitKind, scope, name string) source.Unit {
	u := source.Unit{Kind: kind, Scope: scope, Name: name}
	sum, known := in.hashes.Load(u)
	if !known {
		sum, _ = in.hashes.LoadOrStore(u, in.hash(u))
	}
	u.Hash, _ = sum.(digest.Sum)
	return u
}

func (in *Inputs) hash(u source.Unit) digest.Sum {
	switch {
	case u.Kind == FileUnit || u.Kind == StatUnit || u.Kind == DataUnit:
		return hashFile(in.Path(u), u.Kind)
	case u.Kind == EnvUnit && u.Name == wholeEnvironment:
		return digest.Strings(slices.Sorted(slices.Values(slices.DeleteFunc(os.Environ(), func(setting string) bool {
			name, _, _ := strings.Cut(setting, "=")
			return isShellNoise(name) || strings.HasPrefix(name, "WINNOW_")
		})))...)
	case u.Kind == EnvUnit:
		if value, set := os.LookupEnv(u.Name); set {
			return digest.Strings(u.Name, value)
		}
	case u.Name == settingVerbose && (in.args.Verbose || in.args.JSON):
		return 1
	case u.Name == settingLocation:
		return digest.Strings(in.Path(source.Unit{Scope: u.Scope}))
	case u.Name == settingTimeout:
		return digest.Sum(in.args.Timeout)
	case u.Name == settingProcessors:
		return digest.Sum(runtime.NumCPU())
	case u.Name == settingUser:
		return digest.Sum(os.Geteuid() + 1)
	case u.Name == settingRoot && os.Geteuid() == 0:
		return 1
	}
	return 0
}

// isShellNoise reports whether a variable says only where and how the command was typed.
func isShellNoise(name string) bool {
	return slices.Contains([]string{"PWD", "OLDPWD", "_", "SHLVL"}, name)
}

// Path returns where a file unit's file is on this machine.
func (in *Inputs) Path(u source.Unit) string {
	if i := slices.IndexFunc(in.roots, func(r root) bool { return r.name == u.Scope }); i >= 0 {
		return in.roots[i].dir + filepath.FromSlash("/"+u.Name)
	}
	return filepath.FromSlash(u.Name)
}

// Describe says what happened to an input that no longer holds, and where.
func (in *Inputs) Describe(u source.Unit) (string, source.Place) {
	switch {
	case u.Kind == EnvUnit && u.Name == wholeEnvironment:
		return "the environment changed, and the test reads all of it", source.Place{}
	case u.Kind == EnvUnit:
		return "$" + u.Name + " changed", source.Place{}
	case u.Kind == SettingUnit:
		return u.Name + " changed", source.Place{}
	}
	return "the test reads this, and it changed", source.Place{Path: filepath.Clean(in.Path(u))}
}

// locate names a path by the root that it is under, if any.
func (in *Inputs) locate(path string) (r root, name string) {
	for _, r := range in.roots {
		if rest, ok := under(r.dir, path); ok {
			return r, filepath.ToSlash(rest)
		}
	}
	return root{}, filepath.ToSlash(path)
}

func under(dir, path string) (string, bool) {
	if path == dir {
		return ".", true
	}
	return strings.CutPrefix(path, dir+string(filepath.Separator))
}

// hashFile is zero for a file that is not there. Times are left out, so that a fresh clone is the same.
func hashFile(path string, kind source.UnitKind) digest.Sum {
	content := kind != StatUnit
	var b digest.Builder
	link, linkErr := os.Readlink(path)
	info, err := os.Stat(path)
	switch b.Strings(link); {
	case errors.Is(err, fs.ErrNotExist) && linkErr != nil:
		return 0
	case err != nil:
		return b.Strings("unreadable").Sum()
	}
	b.Int(int(info.Mode()))
	switch {
	case info.Mode().IsRegular() && content:
		sum, _ := digest.File(path) // zero if it may not be read
		b.Sums(sum)
	case info.Mode().IsRegular():
		b.Int(int(info.Size()))
	case info.IsDir() && content:
		entries, _ := os.ReadDir(path) // none if it may not be read
		for _, entry := range entries {
			if name := entry.Name(); kind != DataUnit || !strings.HasSuffix(name, ".go") && name[0] != '.' {
				b.Strings(name).Int(int(entry.Type()))
			}
		}
	}
	return b.Sum()
}
