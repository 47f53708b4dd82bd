package impact

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/runner"
)

// A Reporter is told what go test would print. Calls come one at a time.
type Reporter interface {
	// Events reports events of a package. The package's own verdict comes last.
	Events(pkg string, events []runner.Event)

	// Done says that nothing more will come of a package.
	Done(pkg string)
}

// A Summary is what a session's run came to.
type Summary struct {
	Status int // as go test would exit

	Ran, Reused int
	Confirming  int           // of those that ran, how many did only to confirm a failure
	Saved       time.Duration // the recorded time of the reused tests
	Plain       int           // packages that go test itself took
	PlainWhy    string        // if it found nothing wrong with them

	Overturned []Overturned

	Audited       int
	Discrepancies []Discrepancy

	Profiles map[string]coverage.Profile // by package
}

// Add takes in another shard's summary, but for its profiles.
func (s *Summary) Add(other Summary) {
	s.Status, s.PlainWhy = max(s.Status, other.Status), cmp.Or(s.PlainWhy, other.PlainWhy)
	s.Ran, s.Reused, s.Saved = s.Ran+other.Ran, s.Reused+other.Reused, s.Saved+other.Saved
	s.Plain, s.Audited, s.Confirming = s.Plain+other.Plain, s.Audited+other.Audited, s.Confirming+other.Confirming
	s.Overturned, s.Discrepancies = append(s.Overturned, other.Overturned...), append(s.Discrepancies, other.Discrepancies...)
}

// An Overturned is a failure that did not happen again in the whole package, without probes.
type Overturned struct {
	Package, Test string
	Output        string
}

// A run is a session being carried out.
type run struct {
	*Session
	slots   chan struct{} // one for each binary that may be running
	work    sync.WaitGroup
	failed  atomic.Bool
	scratch func() (string, error)

	plainSlots chan struct{} // for runs of go test on a shard's part of a package

	mu       sync.Mutex
	reporter Reporter
	summary  Summary
}

// Run builds and runs the selected tests, reports every test, and stores the new records.
func (s *Session) Run(ctx context.Context, reporter Reporter) Summary {
	r := &run{Session: s, slots: make(chan struct{}, s.Args.Parallel), reporter: reporter}
	r.plainSlots, r.summary.Profiles = make(chan struct{}, s.Args.Parallel), map[string]coverage.Profile{}
	var root string
	r.scratch = sync.OnceValues(func() (_ string, err error) {
		root, err = s.Tool.Scratch()
		return root, err
	})
	defer func() { _ = os.RemoveAll(root) }() // the system clears its temporary folder

	// Packages that fail to build go to go test together, which has the messages that users know.
	var building sync.WaitGroup
	var plain []*suite
	settle := func(st *suite, ok bool, then func()) {
		defer building.Done()
		if ok {
			r.work.Go(then)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		plain = append(plain, st)
	}
	building.Add(len(s.suites))
	var orders []order
	lone, checks := r.orderChecks()
	for _, st := range r.ordered() {
		switch {
		case st.plain != "":
			settle(st, false, nil)
		case st.needsBinary():
			done := func(b binary, ok bool) {
				if c := checks[st.pkg]; c != nil {
					r.settleCheck(c, ok)
				}
				settle(st, ok, func() { r.execute(ctx, st, b) })
			}
			if b, ok := r.kept(st); ok {
				done(b, true)
			} else {
				orders = append(orders, order{st.pkg, st, done})
			}
		default:
			r.work.Go(func() { settle(st, r.awaitChecks(st), func() { r.execute(ctx, st, binary{}) }) })
		}
	}
	// Checks come last: they hold nothing up.
	if orders = append(orders, lone...); len(orders) > 0 {
		r.build(ctx, orders, true)
	}
	building.Wait()
	r.handOver(ctx, plain)
	r.work.Wait()
	if ctx.Err() != nil {
		r.summary.Status = max(r.summary.Status, 1)
	}
	if s.Plain == "" {
		s.Push(ctx)
	}
	s.Store.Tidy()
	return r.summary
}

// ordered puts first the suites with the tests likeliest to fail. Before those go any that would otherwise end last, unless a failure is to end the run.
// With -p=1 the order stays, since users ask for that when their packages depend on it.
func (r *run) ordered() []*suite {
	busy := slices.DeleteFunc(slices.Clone(r.suites), func(s *suite) bool { return len(s.selection()) == 0 })
	if r.Args.Parallel == 1 || len(busy) < 2 {
		return r.suites
	}
	cost, total, failed := map[*suite]float64{}, 0.0, map[*suite]bool{}
	for _, s := range busy {
		for _, t := range s.selection() {
			if cost[s] += Shortest; t.last != nil {
				cost[s], failed[s] = cost[s]+t.last.Elapsed, failed[s] || t.last.Verdict == runner.Fail
			}
		}
		total += cost[s]
	}
	_, likeliest := likeliestFirst(busy...)
	rank := map[*suite]float64{}
	for i, s := range slices.Backward(likeliest) {
		rank[s] = 1 / float64(i+1)
	}
	for _, s := range busy {
		if failed[s] {
			rank[s] += 4
		} else if !r.Args.FailFast && cost[s] > total/float64(4*r.Args.Parallel) && cost[s] > worthMoving {
			rank[s] = 2 + cost[s]/total
		}
	}
	return slices.SortedStableFunc(slices.Values(r.suites), func(a, b *suite) int { return cmp.Or(cmp.Compare(rank[b], rank[a]), cmp.Compare(cost[b], cost[a])) })
}

func (r *run) emit(pkg string, events ...runner.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reporter.Events(pkg, events)
}

func (r *run) done(pkg string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reporter.Done(pkg)
}

func (r *run) tally(update func(*Summary)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	update(&r.summary)
}
