package mutate

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/source"
)

// A subject is a package that is mutated.
type subject struct {
	found
	pkg     *source.Package
	id      uint64 // names it to the guest
	all     []*target
	targets []*target // those that the run is about
}

func subjectID(p *source.Package) uint64 { return uint64(digest.Strings("mutants", p.ImportPath)) }

// found is what the store keeps of a subject.
type found struct {
	Set    *mutant.Set
	Faulty bool // it may not compile
}

// A target is one mutant on its way to a verdict.
type target struct {
	*mutant.Mutant
	subject  *subject
	index    int
	file     *source.File
	function bool       // it is in one
	key      digest.Sum // changes with any of its declaration

	testers []*tester // those with a test that may reach it, its own package first
	woven   bool      // the testers' binaries hold it
	reused  bool
}

// findSubjects finds the mutants of the named packages. Only those that changed are type-checked.
func (e *engine) findSubjects(ctx context.Context, named *source.Tree) error {
	wanted := map[string]bool{}
	for _, p := range named.Targets {
		wanted[p.ImportPath] = true
	}
	keyOf := func(p *source.Package) digest.Sum {
		return new(digest.Builder).Strings("mutants", mutant.Revision, source.Revision, p.ImportPath, fmt.Sprint(e.Options.Options)).
			Sums(p.Compiled(), e.session.Tool.Target()).Strings(e.session.Args.Build...).Sum()
	}
	var unknown []*source.Package
	for _, p := range e.session.Tree.Targets {
		if !wanted[p.ImportPath] {
			continue
		}
		s := &subject{pkg: p, id: subjectID(p)}
		e.subjects, e.byID[s.id] = append(e.subjects, s), s
		switch _, unreadable := p.Files(); {
		case !p.Local && !p.Incomplete:
			return fmt.Errorf("%s is not in a module that winnow can instrument, so it cannot be mutated", p.ImportPath)
		case p.Incomplete || unreadable != nil:
			s.found = found{new(mutant.Set), true} // go test has the message
		case !e.store.Get(keyOf(p), &s.found):
			unknown = append(unknown, p)
		}
	}
	// Syntax and types take a hundred times the room of the text.
	for some := range slices.Chunk(unknown, 64) {
		e.Progress(Progress{Task: "finding mutants"})
		typed, err := e.session.Tree.Check(ctx, e.session.Args, some)
		if err != nil {
			return err
		}
		source.Each(typed, func(t *source.Typed) {
			s := e.byID[subjectID(t.Package)]
			if s.found = (found{mutant.Find(t, e.Options.Options), len(t.Errors) > 0}); !s.Faulty {
				e.store.Put(keyOf(s.pkg), s.found)
			}
		})
	}
	source.Each(e.subjects, (*subject).locate)
	return nil
}

func (s *subject) locate() {
	files, _ := s.pkg.Files() // one that cannot be read has no mutants
	declared, wholes := map[string]*source.Declaration{}, map[string]digest.Sum{}
	for _, f := range files {
		for _, d := range f.Declarations {
			declared[d.Key], wholes[d.Key] = d, d.WholeUnit().Hash
		}
	}
	for i := range s.Set.Mutants {
		m := &s.Set.Mutants[i]
		d := declared[m.Decls[0]]
		key := new(digest.Builder).Strings(m.ID).Strings(m.Decls...).Sums(wholes[d.Key]).Sum()
		s.all = append(s.all, &target{Mutant: m, subject: s, index: i, file: d.File, function: d.Kind >= source.Method, key: key})
	}
}

// filesOf returns the base names of the files that the user named, by their package.
func (e *engine) filesOf(paths []string) (map[*subject][]string, error) {
	named := map[*subject][]string{}
	for _, path := range paths {
		name := filepath.Base(path)
		i := slices.IndexFunc(e.subjects, func(s *subject) bool {
			return s.pkg.Dir == filepath.Dir(path) && (s.Faulty || slices.Contains(s.pkg.GoFiles, name) || slices.Contains(s.pkg.CgoFiles, name))
		})
		if i < 0 {
			return nil, fmt.Errorf("%s is a test, or is not among the files that are built", path)
		}
		named[e.subjects[i]] = append(named[e.subjects[i]], name)
	}
	return named, nil
}

// choose keeps the mutants that the user asked for. Files, if a package has any among them, narrow that package.
func (e *engine) choose(ctx context.Context, files []string) (err error) {
	var changes git.Changes
	if e.Since != "" {
		if changes, err = git.Since(ctx, e.Dir, e.Since); err != nil {
			return err
		}
	}
	named, err := e.filesOf(files)
	if err != nil {
		return err
	}
	for _, s := range e.subjects {
		dir, err := filepath.EvalSymlinks(s.pkg.Dir)
		if err != nil {
			return err
		}
		s.targets = slices.DeleteFunc(slices.Clone(s.all), func(m *target) bool {
			return named[s] != nil && !slices.Contains(named[s], m.File) ||
				len(e.Operators) > 0 && !slices.Contains(e.Operators, m.Operator) ||
				len(e.IDs) > 0 && !slices.Contains(e.IDs, m.ID) ||
				e.Since != "" && !changes.Touch(filepath.Join(dir, m.File), m.Line, m.EndLine)
		})
		e.targets = append(e.targets, s.targets...)
	}
	asked := new(digest.Builder).Sums(e.session.Identity()).Strings(fmt.Sprint(e.Matrix))
	for _, m := range e.targets {
		asked.Strings(m.ID)
	}
	e.identity = asked.Sum()
	if missing := slices.DeleteFunc(slices.Clone(e.IDs), func(id string) bool {
		return slices.ContainsFunc(e.targets, func(m *target) bool { return m.ID == id })
	}); len(missing) > 0 {
		return fmt.Errorf("there is no mutant %s here; its code may have changed", strings.Join(missing, ", "))
	}
	elsewhere := func(m *target) bool { return !e.Shard.Takes(m.ID) }
	e.targets = slices.DeleteFunc(e.targets, elsewhere)
	for _, s := range e.subjects {
		s.targets = slices.DeleteFunc(s.targets, elsewhere)
	}
	return nil
}
