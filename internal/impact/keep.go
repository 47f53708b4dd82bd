package impact

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/runner"
)

// A keptBinary saves a package with tests that always run from being linked again when nothing changed.
type keptBinary struct {
	Source digest.Sum
	Name   string
	Tests  map[string]bool
	Pruned bool
	Data   []byte
}

// binaryKey is particular to the machine and the checkout, whose paths are in the binary.
func (s *suite) binaryKey() digest.Sum {
	return new(digest.Builder).Strings("binary", fmt.Sprint(s.Args.Verbose || s.Args.JSON), s.pkg.Dir).Sums(s.key, s.Tool.Setup).Sum()
}

// keep stores a new binary, in the background, if the package is likely to need it again.
func (r *run) keep(s *suite, b binary) {
	if b.kept || !slices.ContainsFunc(s.selection(), func(t *test) bool {
		return t.alwaysRuns() || t.last != nil && (t.last.Always != "" || t.last.Verdict == runner.Fail)
	}) {
		return
	}
	if data, err := os.ReadFile(b.path); err == nil {
		kept := keptBinary{s.source, filepath.Base(b.path), b.tests, b.pruned, data}
		r.work.Go(func() { r.Store.Put(s.binaryKey(), kept) })
	}
}

// kept returns a stored binary that can run the selected tests, if there is one.
func (r *run) kept(s *suite) (binary, bool) {
	var kept keptBinary
	if s.verified == nil || !r.Store.Get(s.binaryKey(), &kept) || kept.Source != s.source ||
		slices.ContainsFunc(s.selection(), func(t *test) bool {
			return !t.isMain() && !kept.Tests[t.name] || kept.Pruned && t.best() != nil && t.best().StartsSelf
		}) {
		return binary{}, false
	}
	dir, err := r.newFolder()
	if err != nil {
		return binary{}, false
	}
	b := binary{path: filepath.Join(dir, kept.Name), tests: kept.Tests, pruned: kept.Pruned, kept: true}
	// A process forked meanwhile would hold the file open for writing, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return b, os.WriteFile(b.path, kept.Data, 0o700) == nil //nolint:gosec // it is a program
}
