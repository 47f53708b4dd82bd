package reduce

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/cover"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/setcover"
)

// A Reduction is the tests to keep, in the suite's order.
type Reduction struct {
	Method string
	Kept   []int
	Bound  float64 // no tests that meet every requirement cost less; zero if that was not asked
	Added  int     // of those kept, how many are there for another reason than their requirements
	Took   time.Duration
}

func (r *Reduction) keeps(test int) bool {
	_, found := slices.BinarySearch(r.Kept, test)
	return found
}

// Exact names the default method.
const Exact = "exact"

// Methods names them all.
func Methods() []string {
	names := []string{Exact}
	for _, h := range setcover.Heuristics {
		names = append(names, h.Name)
	}
	return names
}

// Effort is the time that the search gets unless the user says.
func (s *Suite) Effort() time.Duration {
	return 2*time.Second + min(time.Duration(s.Size()/1_000_000)*4*time.Second, 18*time.Second)
}

// Reduce chooses by one method, and no more.
func (s *Suite) Reduce(ctx context.Context, method string, effort time.Duration) *Reduction {
	r, began := &Reduction{Method: method}, time.Now()
	if at := slices.Index(Methods(), method); at > 0 {
		r.Kept = slices.Sorted(slices.Values(setcover.Heuristics[at-1].Choose(s.Problem)))
	} else {
		solution := setcover.Solve(ctx, s.Problem, effort)
		r.Kept, r.Bound = solution.Chosen, solution.Bound
	}
	r.Took = time.Since(began)
	return r
}

// Within chooses the tests that meet most for at most some cost, that of their set-up included.
func (s *Suite) Within(ctx context.Context, budget float64, effort time.Duration) *Reduction {
	whole := setcover.Solve(ctx, s.Problem, effort/2).Chosen
	for room := budget; ; {
		r := &Reduction{Method: "budget", Kept: setcover.Within(ctx, s.Problem, room, whole, effort/2)}
		s.addSetUp(r)
		over := s.Cost(r.Kept) - budget
		if over <= 1e-9*budget || len(r.Kept) == 0 {
			return r
		}
		room, effort = max(room-max(over, room/20), 0), effort/2
	}
}

// Front returns the trade-offs between cost, requirements and faults: those that are known, or else one for each test that has failed lately.
func (s *Suite) Front(ctx context.Context, effort time.Duration) (front []setcover.Point, faults int) {
	second := s.Faults
	if s.options.Faults == "" {
		second = &setcover.Problem{Sets: make([][]uint32, len(s.Tests))}
		for j, failures := range s.Failures {
			if failures > 0 {
				second.Sets[j], second.Elements = []uint32{uint32(second.Elements)}, second.Elements+1
			}
		}
	}
	return setcover.Front(s.Problem, second, setcover.Solve(ctx, s.Problem, effort).Chosen), second.Covered(second.All())
}

func (s *Suite) keep(r *Reduction, tests ...int) {
	before := len(r.Kept)
	r.Kept = slices.Compact(slices.Sorted(slices.Values(append(r.Kept, tests...))))
	r.Added += len(r.Kept) - before
}

func (s *Suite) addSetUp(r *Reduction) {
	var needed []int
	for i := 0; i < len(r.Kept) && s.report != nil; i++ {
		for _, position := range s.report.Tests[s.at[r.Kept[i]]].WithSetUp() {
			if j, isTest := slices.BinarySearch(s.at, position); isTest {
				needed = append(needed, j)
			}
		}
	}
	s.keep(r, needed...)
}

// Settle adds to a reduction of Go tests those that fail, that could not be measured, or that set up state for a kept one.
// It then measures the kept tests alone, since parallel tests share the credit for what they ran, and adds more until nothing is lost.
func (s *Suite) Settle(ctx context.Context, r *Reduction) error {
	if s.report == nil {
		return nil
	}
	shared, needed := false, []int(nil)
	for j, position := range s.at {
		t := s.report.Tests[position]
		if shared = shared || t.Parallel; t.Failed || slices.Contains(s.report.Unmeasured, t.Name) {
			needed = append(needed, j)
		}
	}
	s.keep(r, needed...)
	holders := s.Holders()
	for more := 1; ; more *= 2 {
		if s.addSetUp(r); !shared || len(r.Kept) == len(s.Tests) || len(r.Kept) == 0 || s.options.Criteria == 0 {
			return nil
		}
		unproven, err := s.unproven(ctx, r)
		if err != nil {
			return err
		}
		needed = nil
		for _, e := range unproven {
			others := slices.DeleteFunc(slices.Clone(holders[e]), func(j uint32) bool { return r.keeps(int(j)) })
			for _, j := range others[:min(len(others), more)] {
				needed = append(needed, int(j))
			}
		}
		if needed == nil {
			return nil
		}
		s.keep(r, needed...)
	}
}

// unproven runs the kept tests alone, and returns the requirements that they were credited with and are not seen to meet.
// A pattern also runs their namesakes in other packages. What one of those meets proves nothing, since it may share the credit.
func (s *Suite) unproven(ctx context.Context, r *Reduction) (requirements []int, err error) {
	s.options.Progress("running the kept tests alone")
	alone, asked := s.options.Options, gotool.ParseArgs("", s.options.Words)
	alone.Words = asked.For(asked.Patterns, "-count=1", "-run="+s.Pattern(r.Kept))
	report, err := cover.Run(ctx, alone, s.store)
	if err != nil {
		return nil, err
	}
	kept := map[Test]bool{}
	for _, j := range r.Kept {
		kept[s.Tests[j]] = true
	}
	var sure, namesakes roaring.Bitmap
	for position, t := range report.Tests {
		if t.Name != cover.Outside && !kept[Test{t.Package, t.Name}] {
			namesakes.AddInt(position)
		} else if !t.Parallel {
			sure.AddInt(position)
		}
	}
	counts, item := s.Counts(r.Kept), 0
	for _, one := range report.Each(s.options.Criteria) {
		if e, wanted := slices.BinarySearch(s.items, item); wanted && counts[e] > 0 && (!one.Met() || one.By.Intersects(&namesakes) && !one.By.Intersects(&sure)) {
			requirements = append(requirements, e)
		}
		item++
	}
	return requirements, nil
}

// Pattern is a value for -run that matches some tests, and any in other packages that share their names.
func (s *Suite) Pattern(tests []int) string {
	var names []string
	for _, j := range tests {
		names = append(names, regexp.QuoteMeta(s.Tests[j].Name))
	}
	slices.Sort(names)
	return "^(" + strings.Join(slices.Compact(names), "|") + ")$"
}

// A Drop is a test that is not kept, with a few kept ones that meet what it does, and how much of that none does.
type Drop struct {
	Test int
	By   []int
	Lost int
}

// Drops explains the tests that a reduction leaves out.
func (s *Suite) Drops(r *Reduction) (drops []Drop) {
	kept := &setcover.Problem{Sets: make([][]uint32, len(s.Sets)), Elements: s.Elements}
	for _, j := range r.Kept {
		kept.Sets[j] = s.Sets[j]
	}
	holders := kept.Holders()
	for j, set := range s.Sets {
		if r.keeps(j) {
			continue
		}
		d, own, numbers := Drop{Test: j}, &setcover.Problem{Elements: len(set)}, map[uint32]int{}
		var tests []int
		for i, e := range set {
			if len(holders[e]) == 0 {
				d.Lost++
			}
			for _, k := range holders[e][:min(len(holders[e]), math.MaxUint8)] {
				if _, known := numbers[k]; !known {
					numbers[k], tests, own.Sets, own.Costs = len(tests), append(tests, int(k)), append(own.Sets, nil), append(own.Costs, 1)
				}
				own.Sets[numbers[k]] = append(own.Sets[numbers[k]], uint32(i))
			}
		}
		for _, k := range setcover.Greedy(own) {
			d.By = append(d.By, tests[k])
		}
		drops = append(drops, d)
	}
	return drops
}
