package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// Narrow leaves in the session only some of its packages.
func (s *Session) Narrow(keep func(*source.Package) bool) {
	s.suites = slices.DeleteFunc(s.suites, func(st *suite) bool { return !keep(st.pkg) })
}

// RunQuietly runs the tests for the sake of their records. It fails if any do not build.
func (s *Session) RunQuietly(ctx context.Context) (Summary, error) {
	var broken unbuilt
	summary := s.Run(ctx, &broken)
	if len(broken.packages) > 0 && ctx.Err() == nil {
		return summary, fmt.Errorf("go test cannot build %s", strings.Join(broken.packages, ", "))
	}
	return summary, context.Cause(ctx)
}

// unbuilt collects from a run the packages that go test could not build.
type unbuilt struct{ packages []string }

func (u *unbuilt) Events(pkg string, events []runner.Event) {
	if slices.ContainsFunc(events, func(e runner.Event) bool {
		return e.Kind == runner.Verbatim && (strings.Contains(e.Output, " [build failed]") || strings.Contains(e.Output, " [setup failed]"))
	}) {
		u.packages = append(u.packages, pkg)
	}
}

func (*unbuilt) Done(string) {}

// Records are what is known of one package's tests after a run.
type Records struct {
	Package *source.Package
	Key     digest.Sum // of the package and of all that shapes its runs

	// Tests are those that -run and -skip allow, in order, and last the binary itself under the empty name.
	// One that did not get to run has no verdict.
	Tests []*record.Test

	Plain string // why the package was left to go test, if it was

	// WithSetUp gives the position of a test, and those of the tests without which it would find or
	// leave other state than in a full run. It is not safe for concurrent use.
	WithSetUp func(position int) []int

	// Failures is from zero, for a test that has not failed lately, to one.
	Failures func(name string) float64
}

// Records returns, after a run, the records of each package that has tests.
func (s *Session) Records() []Records {
	var all []Records
	for _, st := range s.suites {
		if st.pkg.HasTests() {
			all = append(all, st.records())
		}
	}
	return all
}

func (s *suite) records() Records {
	records := Records{Package: s.pkg, Key: s.key, Plain: cmp.Or(s.plain, s.problem)}
	s.main().allowed = true
	recent := sync.OnceValue(func() *history { return openHistory(s) })
	records.Failures = func(name string) float64 { return recent().failures(name) }
	tests := slices.DeleteFunc(slices.Clone(s.tests), func(t *test) bool { return !t.allowed })
	for _, t := range tests {
		if t.selected = false; t.record == nil || s.plain != "" {
			t.record = &record.Test{Name: t.name}
		}
		t.record.Marked = t.alwaysRuns()
		records.Tests = append(records.Tests, t.record)
	}
	needs := sync.OnceValue(func() *pass {
		p := s.newPass()
		p.settled = true
		p.walk()
		return p
	})
	records.WithSetUp = func(position int) (all []int) {
		p, t := needs(), tests[position]
		if len(p.needs[t])+len(t.record.Writes) == 0 {
			return []int{position}
		}
		t.selected = true
		p.addSetUp()
		for i, other := range tests {
			if other.selected {
				all, other.selected = append(all, i), false
			}
		}
		return all
	}
	return records
}
