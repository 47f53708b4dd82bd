package impact

import (
	"context"
	"os"
	"slices"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// An order is one package's part in a build.
type order struct {
	pkg   *source.Package
	suite *suite // nil to compile and vet the package without its tests
	done  func(binary, bool)
}

// A binary is a built test binary.
type binary struct {
	path   string
	tests  map[string]bool // those that it would run: false for one that has a name and no body
	pruned bool
	kept   bool // it came from the store
}

// build runs the go command once for all the orders. Each is told its outcome as soon as it is known.
func (r *run) build(ctx context.Context, orders []order, probes bool) {
	binaries := map[*source.Package]*binary{}
	byPath := map[string]order{}
	defer func() {
		for _, o := range byPath {
			o.done(binary{}, false)
		}
	}()
	for _, o := range orders {
		byPath[o.pkg.ImportPath], binaries[o.pkg] = o, new(binary)
	}
	dir, err := r.newFolder()
	if err != nil || len(orders) == 0 {
		return
	}
	overlay := rewrite.NewOverlay(dir, rewrite.Options{
		Probes: probes, Statements: r.covers(), Finer: r.finer,
		Race: r.Args.BuildFlag("race") == "true", Quiet: !r.Args.Verbose && !r.Args.JSON,
	})
	added, _ := source.Map(orders, func(o order) (bool, error) { // go test says what is wrong with the others
		if o.suite == nil {
			return overlay.AddWithoutTests(o.pkg) == nil, nil
		}
		return overlay.AddBinary(o.suite.program(), o.suite.cut(binaries[o.pkg])) == nil && o.suite.program().Err == nil, nil
	})
	build := gotool.Build{Args: r.Args, Dir: dir}
	for i, o := range orders {
		if added[i] {
			build.Packages = append(build.Packages, o.pkg.ImportPath)
			build.Largest = max(build.Largest, len(o.pkg.Linked()))
		}
	}
	if overlay.Finish(&build) != nil || len(build.Packages) == 0 {
		return
	}
	r.Tool.Build(ctx, build, func(built gotool.Built) {
		o := byPath[built.Package]
		delete(byPath, built.Package)
		b := *binaries[o.pkg]
		if b.path = built.Binary; !built.OK && o.suite != nil {
			o.suite.problem = built.Problem
		}
		// The overlay fixes the Go files. Anything else must still be as it was hashed.
		o.done(b, built.OK && (o.suite == nil || b.path != "") &&
			!slices.ContainsFunc(o.pkg.Linked(), func(p *source.Package) bool { return p.Unchanged() != nil }))
	})
}

func (r *run) newFolder() (string, error) {
	root, err := r.scratch()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(root, "build")
}

// cut leaves out of the binary the tests that are not selected, unless something may still call them.
func (s *suite) cut(b *binary) rewrite.Cut {
	keepAll := s.keepAll || slices.ContainsFunc(s.selection(), func(t *test) bool { return t.best() != nil && t.best().StartsSelf })
	cut := rewrite.CutTo(s.program(), func(d *source.Declaration) bool { return keepAll || d.Runs && s.byName[d.Key].selected }, true)
	if s.verified == nil && !s.compiled {
		cut.Checked = s.checked
	}
	b.tests, b.pruned = map[string]bool{}, len(cut.Omit) > 0
	for _, f := range s.program().TestFiles() {
		for _, d := range f.Declarations {
			if d.Kind > source.Func && (!cut.Omit[d] || d.Runs && d.Kind != source.Test) {
				b.tests[d.Key] = !cut.Omit[d]
			}
		}
	}
	return cut
}
