// Package reduce finds the cheapest tests that keep a suite's coverage, and the best order to run them all in. It changes nothing.
package reduce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/cover"
	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/matrix"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/priority"
	"github.com/winnow/winnow/internal/setcover"
	"github.com/winnow/winnow/internal/store"
)

// Options say where a suite comes from: some files, or else Go packages.
type Options struct {
	Matrix, Faults string

	cover.Options
	Kills   bool          // the killed mutants are requirements too
	Judging time.Duration // how long mutants may be judged for, if they are only to be counted

	Progress func(task string)
}

// A Test has no package if it is a matrix's.
type Test struct{ Package, Name string }

func (t Test) String() string {
	if t.Package == "" {
		return t.Name
	}
	return t.Package + " " + t.Name
}

// A Suite is tests with the requirements that they meet.
type Suite struct {
	Tests []Test
	priority.Suite

	Faults   *setcover.Problem // what each test finds, if that is known
	Unjudged int               // mutants that there was no time for
	Mutated  bool              // the faults are mutants
	Timed    bool              // costs are seconds

	// As in a report of mutate's.
	Excluded []mutate.Excluded
	Weakness string

	options Options
	store   *store.Store
	report  *cover.Report
	items   []int // by requirement: its place among the report's
	at      []int // by test: its place among the report's
}

// Open reads a matrix, or else measures the tests.
func Open(ctx context.Context, o Options, st *store.Store) (s *Suite, err error) {
	s = &Suite{options: o, store: st}
	if o.Matrix != "" {
		err = s.readMatrix()
	} else {
		err = s.measure(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s, s.readFaults()
}

func problemOf(m *matrix.Matrix) *setcover.Problem {
	p := &setcover.Problem{Costs: m.Costs, Elements: len(m.Requirements)}
	for _, meets := range m.Meets {
		p.Sets = append(p.Sets, meets.ToArray())
	}
	return p
}

func (s *Suite) readMatrix() error {
	m, err := matrix.Read(s.options.Matrix)
	if err != nil {
		return err
	}
	for _, name := range m.Tests {
		s.Tests = append(s.Tests, Test{Name: name})
	}
	s.Problem = problemOf(m)
	return nil
}

func (s *Suite) readFaults() error {
	if s.options.Faults == "" {
		return nil
	}
	m, err := matrix.Read(s.options.Faults)
	if err != nil {
		return err
	}
	byName := map[string][]uint32{}
	for i, name := range m.Tests {
		byName[name] = m.Meets[i].ToArray()
	}
	s.Faults, s.Mutated = &setcover.Problem{Costs: s.Costs, Elements: len(m.Requirements)}, false
	for _, t := range s.Tests {
		s.Faults.Sets = append(s.Faults.Sets, byName[t.String()])
	}
	if s.Faults.Size() == 0 {
		return fmt.Errorf("%s names none of the tests: it has %q, and they have names like %q", s.options.Faults, m.Tests[0], s.Tests[0])
	}
	return nil
}

func (s *Suite) measure(ctx context.Context) (err error) {
	s.options.Progress("running the tests")
	asked := s.options.Options
	if asked.Criteria == 0 {
		asked.Criteria = criteria.Statement
	}
	if s.report, err = cover.Run(ctx, asked, s.store); err != nil {
		return err
	}
	s.Problem, s.Timed = new(setcover.Problem), true
	for i, t := range s.report.Tests {
		if t.Name != cover.Outside {
			s.Tests, s.at = append(s.Tests, Test{t.Package, t.Name}), append(s.at, i)
			s.Costs, s.Failures = append(s.Costs, max(t.Seconds, impact.Shortest)), append(s.Failures, t.Failures)
		}
	}
	if s.Sets = make([][]uint32, len(s.Tests)); s.Tests == nil {
		return errors.New("the packages have no tests")
	}
	item := 0
	for _, one := range s.report.Each(s.options.Criteria) {
		if s.add(s.Problem, one.By) {
			s.items = append(s.items, item)
		}
		item++
	}
	if s.options.Kills {
		return s.judge(ctx, 0)
	}
	return nil
}

// add makes a requirement of what some of the report's tests meet, unless it is met whichever tests run, or never.
func (s *Suite) add(p *setcover.Problem, by *roaring.Bitmap) bool {
	var tests []int
	for _, position := range by.ToArray() {
		j, isTest := slices.BinarySearch(s.at, int(position))
		if tests = append(tests, j); !isTest {
			return false
		}
	}
	for _, j := range tests {
		p.Sets[j] = append(p.Sets[j], uint32(p.Elements))
	}
	p.Elements += min(len(tests), 1)
	return tests != nil
}

// judge takes the mutants that the tests kill for faults, in all the time that it takes if there is no limit.
func (s *Suite) judge(ctx context.Context, limit time.Duration) error {
	s.options.Progress("judging mutants")
	limited := ctx
	if limit > 0 {
		var cancel func()
		limited, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	killers, unjudged, err := s.report.Killers(limited, s.options.Options, s.store)
	if limited.Err() != nil {
		err = context.Cause(ctx)
	}
	s.Excluded, s.Weakness = s.report.Excluded, s.report.Weakness
	s.Faults, s.Unjudged, s.Mutated = &setcover.Problem{Costs: s.Costs, Sets: make([][]uint32, len(s.Tests))}, unjudged, true
	if killers == nil && limited.Err() != nil {
		s.Faults = nil // Mutated alone says that there was no time for any
	}
	for _, by := range killers {
		if s.add(s.Faults, by) && s.options.Kills {
			s.add(s.Problem, by)
		}
	}
	return err
}

// FindFaults judges mutants for a while, if no faults are known yet.
func (s *Suite) FindFaults(ctx context.Context) error {
	if s.Faults != nil || s.report == nil || s.options.Judging == 0 {
		return nil
	}
	return s.judge(ctx, s.options.Judging)
}

// Recorded returns the suite as the records have it, with a requirement for each block. It runs tests only if none has a record.
func Recorded(ctx context.Context, o Options, st *store.Store) (*Suite, error) {
	for ran := false; ; ran = true {
		session, err := impact.OpenStrictly(ctx, impact.Options{Dir: o.Dir, Words: o.Words, Store: st, Stderr: io.Discard})
		if err != nil {
			return nil, err
		}
		s := &Suite{options: o, store: st, Timed: true}
		var tests []impact.Choice
		tests, s.Suite = session.Prospects()
		for _, t := range tests {
			s.Tests = append(s.Tests, Test{t.Package, t.Test})
		}
		if tests == nil {
			return nil, errors.New("the packages have no tests")
		} else if ran || slices.ContainsFunc(tests, func(t impact.Choice) bool { return t.Class != impact.New }) {
			return s, s.readFaults()
		}
		o.Progress("running the tests")
		if _, err := session.RunQuietly(ctx); err != nil {
			return nil, err
		}
	}
}
