package cover

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/store"
)

// mutants has the report's tests meet the mutants of its files. It yields each with a function that gives the positions of tests.
func (r *Report) mutants(ctx context.Context, o Options, st *store.Store, each func(*File, *mutate.Result, func([]*mutate.Test) *roaring.Bitmap)) error {
	files, positions, asked := map[string]*File{}, map[mutate.Test]uint32{}, gotool.ParseArgs("", o.Words)
	var packages []string
	for _, f := range r.Files {
		files[f.Path], packages = f, append(packages, f.Package)
	}
	for i, t := range r.Tests {
		positions[mutate.Test{Package: t.Package, Name: t.Name}], o.Mutants.Tests = uint32(i), append(o.Mutants.Tests, t.Package)
	}
	if asked.Patterns = []string{"."}; packages == nil {
		return nil
	}
	o.Mutants.Dir, o.Mutants.Since, o.Mutants.Words = o.Dir, o.Since, asked.For(slices.Compact(packages))
	o.Mutants.Tests = slices.Compact(append(o.Mutants.Tests, packages[0]))
	found, err := mutate.Run(ctx, o.Mutants, st)
	if err != nil {
		return err
	}
	r.Weakness, r.Excluded = found.Weakness, slices.DeleteFunc(found.Excluded, func(e mutate.Excluded) bool { return e.Why == mutate.Fails })
	for f, m := range found.Results {
		each(files[f.Path], m, func(tests []*mutate.Test) *roaring.Bitmap {
			set := roaring.New()
			for _, t := range tests {
				if position, known := positions[*t]; known && (o.Packages != nil || t.Package == f.Package) {
					set.Add(position)
				}
			}
			return set
		})
	}
	return context.Cause(ctx)
}

func (m *measurement) addMutants(ctx context.Context) error {
	m.Mutants.Weak = true
	return m.mutants(ctx, m.Options, m.store, func(f *File, r *mutate.Result, positions func([]*mutate.Test) *roaring.Bitmap) {
		f.Items = append(f.Items, &Item{criteria.Requirement{
			Criteria: criteria.WeakMutation, Line: r.Line, Column: r.Column, From: r.EndLine,
			Advice: fmt.Sprintf("%s mutant %s never made a difference here; winnow mutate -show prints it", r.Operator, r.ID),
		}, r.Decls[0], 1, positions(r.InfectedBy)})
	})
}

// Killers returns all the tests that kill each mutant, for those that any does. If ctx ends, it also counts the mutants that are left.
func (r *Report) Killers(ctx context.Context, o Options, st *store.Store) (faults []*roaring.Bitmap, unjudged int, err error) {
	o.Mutants.Matrix = true
	err = r.mutants(ctx, o, st, func(_ *File, m *mutate.Result, positions func([]*mutate.Test) *roaring.Bitmap) {
		if killers := positions(m.KilledBy); m.Status == mutate.Undecided {
			unjudged++
		} else if !killers.IsEmpty() {
			faults = append(faults, killers)
		}
	})
	return faults, unjudged, err
}
