package mutate

import (
	"cmp"
	"slices"
	"strings"
)

// Merge joins the reports of a run's shards. A test that any of them found unreliable kills nothing,
// and a mutant that only such tests killed is undecided: the others may not have been tried.
func Merge(shards []*Report) *Report {
	all, files := &Report{Min: shards[0].Min, Matrix: shards[0].Matrix}, map[string]*File{}
	seen, excluded := map[Test]bool{}, map[Test]bool{}
	for _, r := range shards {
		all.Invalid, all.Reused, all.Weakness = all.Invalid+r.Invalid, all.Reused+r.Reused, cmp.Or(all.Weakness, r.Weakness)
		for _, e := range r.Excluded {
			if !excluded[e.Test] {
				excluded[e.Test], all.Excluded = true, append(all.Excluded, e)
			}
		}
		for _, t := range r.Tests {
			if !seen[*t] {
				seen[*t], all.Tests = true, append(all.Tests, t)
			}
		}
		for _, f := range r.Files {
			if known := files[f.Path]; known != nil {
				known.Results = append(known.Results, f.Results...)
			} else {
				files[f.Path], all.Files = f, append(all.Files, f)
			}
		}
	}
	slices.SortFunc(all.Files, func(a, b *File) int {
		return cmp.Or(strings.Compare(a.Package, b.Package), strings.Compare(a.Path, b.Path))
	})
	for _, f := range all.Files {
		slices.SortFunc(f.Results, func(a, b *Result) int { return a.Order - b.Order })
	}
	for _, r := range all.Results {
		killers := len(r.KilledBy)
		if r.KilledBy = slices.DeleteFunc(r.KilledBy, func(t *Test) bool { return excluded[*t] }); killers > 0 && len(r.KilledBy) == 0 {
			r.Status = Undecided
		}
	}
	return all
}
