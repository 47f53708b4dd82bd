package source

import (
	"go/build/constraint"
	"go/version"
)

// A Raising is what it takes to let a file call generic functions.
type Raising struct {
	Needed      bool   // the file's language has no type parameters
	Constraints []Span // its build constraints, which have done their job
}

// Raising returns what one of the package's files needs.
func (t *Typed) Raising(file *File) (r Raising) {
	for _, f := range t.Files {
		if language := t.Info.FileVersions[f.Syntax]; f.File == file && language != "" && version.Compare(language, "go1.18") < 0 {
			r.Needed = true
			for _, group := range f.Syntax.Comments {
				for _, c := range group.List {
					if c.Pos() < f.Syntax.Package && (constraint.IsGoBuild(c.Text) || constraint.IsPlusBuild(c.Text)) {
						r.Constraints = append(r.Constraints, Span{Start: t.Fset.File(c.Pos()).Offset(c.Pos()), End: t.Fset.File(c.Pos()).Offset(c.End())})
					}
				}
			}
		}
	}
	return r
}
