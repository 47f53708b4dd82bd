package impact

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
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
	Saved       time.Duration // the recorded time of the reused tests
	Plain       int           // packages that go test itself took
	PlainWhy    string        // if it found nothing wrong with them

	Overturned []Overturned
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
	failed  atomic.Bool
	scratch func() (string, error)

	mu       sync.Mutex
	reporter Reporter
	summary  Summary
}

// Run builds and runs the selected tests, reports every test, and stores the new records.
func (s *Session) Run(ctx context.Context, reporter Reporter) Summary {
	r := &run{Session: s, slots: make(chan struct{}, s.Args.Parallel), reporter: reporter}
	var root string
	r.scratch = sync.OnceValues(func() (_ string, err error) {
		root, err = os.MkdirTemp(s.Tool.Env["GOTMPDIR"], "winnow")
		return root, err
	})
	defer func() { _ = os.RemoveAll(root) }() // the system clears its temporary folder

	// Packages that fail to build go to go test together, which has the messages that users know.
	var work, building sync.WaitGroup
	var plain []*suite
	settle := func(st *suite, ok bool, then func()) {
		defer building.Done()
		if ok {
			work.Go(then)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		plain = append(plain, st)
	}
	building.Add(len(s.suites))
	orders, checks := r.orderChecks()
	for _, st := range r.slowestFirst() {
		switch {
		case st.plain != "":
			settle(st, false, nil)
		case st.needsBinary():
			orders = append(orders, order{st.pkg, st, func(b binary, ok bool) {
				if c := checks[st.pkg]; c != nil {
					r.settleCheck(c, ok)
				}
				settle(st, ok, func() { r.execute(ctx, st, b) })
			}})
		default:
			work.Go(func() { settle(st, r.awaitChecks(st), func() { r.execute(ctx, st, binary{}) }) })
		}
	}
	// Checks come last: they hold nothing up.
	slices.SortStableFunc(orders, func(a, b order) int { return boolOrder(a.suite == nil, b.suite == nil) })
	if len(orders) > 0 {
		r.build(ctx, orders, true)
	}
	building.Wait()
	r.handOver(ctx, plain)
	work.Wait()
	if ctx.Err() != nil {
		r.summary.Status = max(r.summary.Status, 1)
	}
	s.store.Tidy()
	return r.summary
}

func boolOrder(a, b bool) int {
	if a == b {
		return 0
	} else if a {
		return 1
	}
	return -1
}

// slowestFirst orders the suites so that the long ones do not start last. Failures come before all.
// With -p=1 the order stays, since users ask for that when their packages depend on it.
func (r *run) slowestFirst() []*suite {
	suites := slices.Clone(r.suites)
	if r.Args.Parallel == 1 {
		return suites
	}
	cost := map[*suite]float64{}
	for _, s := range suites {
		cost[s] = float64(len(s.selection())) / 1000
		for _, t := range s.selection() {
			if t.last != nil && t.last.Verdict == runner.Fail {
				cost[s] += 1e6
			} else if t.last != nil {
				cost[s] += t.last.Elapsed
			}
		}
	}
	slices.SortStableFunc(suites, func(a, b *suite) int { return cmp.Compare(cost[b], cost[a]) })
	return suites
}

// orderChecks arranges an answer to every check that a suite without a binary waits for.
// It returns the orders for those that no binary settles.
func (r *run) orderChecks() ([]order, map[*source.Package]*check) {
	built := map[*source.Package]*suite{}
	for _, s := range r.suites {
		if s.needsBinary() {
			built[s.pkg] = s
		}
	}
	// A package's test binary shows that it compiles alone, unless its test files could be lending a hand.
	for again := true; again; {
		again = false
		for _, s := range r.suites {
			if s.plain == "" && built[s.pkg] == nil && slices.ContainsFunc(s.imported, func(c *check) bool {
				return built[c.pkg] != nil && built[c.pkg].program().LeansOnTests()
			}) {
				if s.pkg.HasTests() {
					s.checkTests, built[s.pkg], again = true, s, true
				} else {
					s.checkOwn, s.imported = true, nil
				}
			}
		}
	}
	var orders []order
	checks := map[*source.Package]*check{}
	for _, s := range r.suites {
		if s.plain != "" || built[s.pkg] != nil {
			continue
		}
		if s.checkOwn {
			s.imported = append(s.imported, r.checkOf(s.pkg))
		}
		for _, c := range s.imported {
			if checks[c.pkg] != nil {
				continue
			}
			checks[c.pkg], c.done = c, make(chan struct{})
			if built[c.pkg] == nil {
				orders = append(orders, order{pkg: c.pkg, done: func(_ binary, ok bool) { r.settleCheck(c, ok) }})
			}
		}
	}
	return orders, checks
}

func (r *run) settleCheck(c *check, ok bool) {
	c.ok = ok
	close(c.done)
}

func (r *run) awaitChecks(s *suite) bool {
	for _, c := range s.imported {
		if <-c.done; !c.ok {
			return false
		}
	}
	return true
}

// handOver leaves packages to plain go test.
func (r *run) handOver(ctx context.Context, suites []*suite) {
	var paths []string
	for _, s := range r.suites {
		if slices.Contains(suites, s) {
			paths = append(paths, s.pkg.ImportPath)
		}
	}
	defer func() {
		for _, path := range paths {
			r.done(path)
		}
	}()
	if len(paths) == 0 || ctx.Err() != nil || r.Args.FailFast && r.failed.Load() {
		return
	}
	words := r.Args.For(paths)
	if len(paths) == len(r.suites) {
		words = r.Args.For(r.Args.Patterns) // a pattern that is wrong has no import path
	}
	lines, out := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() { r.relay(lines, paths) })
	status, err := r.Tool.Test(ctx, append([]string{"-count=1"}, words...), out, r.stderr)
	_ = out.Close() // closing a pipe cannot fail
	reading.Wait()
	if err != nil {
		status = 1
		r.emit(paths[0], runner.Event{Action: runner.Output, Kind: runner.Verbatim, Output: "winnow: go test: " + err.Error() + "\n"})
	}
	r.tally(func(sum *Summary) {
		sum.Plain, sum.Status = sum.Plain+len(paths), max(sum.Status, status)
		for _, s := range suites {
			if status == 0 {
				sum.PlainWhy = cmp.Or(sum.PlainWhy, s.problem, s.plain)
			}
		}
	})
}

// relay passes on go test's output, each part under the package that its closing line names.
func (r *run) relay(from io.Reader, paths []string) {
	var held strings.Builder
	pass := func(path string) {
		r.emit(path, runner.Event{Action: runner.Output, Kind: runner.Verbatim, Output: held.String()})
		held.Reset()
	}
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		held.WriteString(line)
		fields := strings.Fields(line)
		switch {
		case err != nil:
			// The reporter adds the closing FAIL for the run as a whole.
			if held.String() != "FAIL\n" {
				pass(paths[len(paths)-1])
			}
			return
		case r.Args.JSON, len(paths) == 1 && line != "FAIL\n":
			pass(paths[0])
		case len(fields) > 1 && slices.Contains([]string{"ok", "FAIL", "?"}, fields[0]) && slices.Contains(paths, fields[1]):
			pass(fields[1])
		}
	}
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
