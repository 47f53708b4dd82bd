package record

import (
	"slices"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// Probes cannot tell which parallel test ran a statement, so each that could have gets a claim on it, which says how many
// claims there are. The statement is known to be covered while all those records stand, and then nobody can say.

// noteCovers gives each record the statements that its test ran.
func (o *observer) noteCovers(records map[*owner]*Test) {
	ids := map[*Test][]uint32{}
	claim := func(u source.Unit, by ...*owner) {
		if len(by) > 1 {
			u.Part = uint32(len(by))
		}
		for _, t := range by {
			if r := records[t]; r != nil {
				ids[r] = append(ids[r], o.Suite.intern(u))
			}
		}
	}
	parallel, entered := o.parallel(), map[*source.Declaration][]*owner{}
	for _, t := range parallel {
		for _, s := range t.sites {
			if by := entered[s.in]; len(by) == 0 || by[len(by)-1] != t {
				entered[s.in] = append(by, t)
			}
		}
	}
	// go test takes its profile when the tests end, before TestMain goes on.
	windows := o.trace.Windows
	if o.trace.Exited && len(windows) > 1 {
		windows = windows[:len(windows)-1]
	}
	for i, w := range windows {
		for _, hit := range w.Hits {
			f := o.files[hit.File]
			if hit.Index < len(f.Probes) {
				continue
			}
			var statements []source.Stmt
			if finer := o.Finer[f.Path]; finer == nil || !finer.Alone {
				statements, _ = f.Statements() // they were read for the build
			}
			var d *source.Declaration
			var u source.Unit
			if number := hit.Index - len(f.Probes); number < len(statements) {
				d, u = f.Declarations[statements[number].Decl], StatementUnit(f.File, statements[number])
			} else {
				flag := o.Finer[f.Path].Flags[number-len(statements)]
				d, u = f.Declarations[flag.Decl], FlagUnit(f.File, flag)
			}
			switch {
			case !w.Shared:
				claim(u, o.ownersOf(i, nil)[0])
			case len(entered[d]) > 0:
				claim(u, entered[d]...)
			default:
				claim(u, parallel...)
			}
		}
	}
	// Without a test, nothing divides TestMain's set-up from its tear-down.
	undivided := len(o.trace.Runs) == 0 && slices.ContainsFunc(o.start.sites, func(s site) bool { return s.in.Key == "TestMain" })
	for _, r := range records {
		// Whether go test counts what a child runs depends on the child's environment, and on how it ends.
		if r != nil && (!r.StartsSelf && !undivided || o.Finer != nil) {
			// What a subtest covers is not told apart.
			r.Covers, r.Frame, r.Subtests = bitmapOf(ids[r]), nil, nil
		}
	}
}

// StatementUnit names a statement in a way that holds for as long as the record of any test that ran it.
func StatementUnit(f *source.File, s source.Stmt) source.Unit {
	return source.Unit{Kind: CoverUnit, Scope: f.Scope, Name: f.Declarations[s.Decl].Key, Hash: s.Path}
}

// FlagUnit does the same for a finer probe. Such a record depends on the whole of each function that it entered.
func FlagUnit(f *source.File, flag probe.Flag) source.Unit {
	return source.Unit{Kind: CoverUnit, Scope: f.Scope, Name: f.Declarations[flag.Decl].Key, Hash: digest.Sum(flag.Number)}
}

// Covered returns the statements that some tests are known to run, each with those that may have. Doubtful are the
// tests that may run others that are wanted, and must run again to settle it.
func Covered(tests []*Test, wanted func(source.Unit) bool) (covered map[source.Unit][]*Test, doubtful []*Test) {
	byID := map[*Suite][][]*Test{}
	for _, t := range tests {
		if byID[t.Suite] == nil {
			byID[t.Suite] = make([][]*Test, len(t.Suite.Units))
		}
		by := byID[t.Suite]
		t.Covers.Iterate(func(id uint32) bool {
			by[id] = append(by[id], t)
			return true
		})
	}
	type claim struct {
		source.Unit
		run int64
	}
	covered = map[source.Unit][]*Test{}
	claims := map[claim][]*Test{}
	for suite, lists := range byID {
		for id, by := range lists {
			if u := suite.Units[id]; u.Part == 0 && by != nil {
				covered[u] = append(covered[u], by...)
			} else {
				for _, t := range by {
					claims[claim{u, t.Ran}] = append(claims[claim{u, t.Ran}], t)
				}
			}
		}
	}
	plain := func(c claim) source.Unit { c.Part = 0; return c.Unit }
	for c, by := range claims {
		if len(by) == int(c.Part) {
			covered[plain(c)] = append(covered[plain(c)], by...)
		}
	}
	inDoubt := map[*Test]bool{}
	for c, by := range claims {
		for _, t := range by {
			inDoubt[t] = inDoubt[t] || covered[plain(c)] == nil && wanted(plain(c))
		}
	}
	return covered, slices.DeleteFunc(slices.Clone(tests), func(t *Test) bool { return !inDoubt[t] })
}
