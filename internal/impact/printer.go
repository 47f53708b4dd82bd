package impact

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/runner"
)

// holdBack is how long a binary's output waits before it is shown live. A shorter run is shown
// once its verdicts are final. In a longer one, a test whose verdict changes later is shown again.
const holdBack = time.Second

// A printer merges one package's fresh and recorded output, in the order of a full run.
type printer struct {
	run   *run
	suite *suite

	// passing is whether the user sees the output of a package that passes.
	passing bool

	coverage string // the line about it, if any

	started  bool
	preamble bool              // what came before the first test has been shown
	shown    map[string]string // verdicts, by test
	next     int               // no test before this one is still to be shown from its record
	position map[string]int
	paused   []runner.Event
	closed   bool           // the present run has given its verdict
	last     *runner.Result // the final run, once it is known

	mu      sync.Mutex
	live    bool
	backlog []runner.Event
	showing map[string]bool // the tests of the present run that are being shown
}

func newPrinter(r *run, s *suite) *printer {
	return &printer{run: r, suite: s, passing: r.Args.Verbose || r.Args.JSON || len(r.Args.Patterns) == 0, shown: map[string]string{}}
}

func (p *printer) emit(events ...runner.Event) {
	if !p.started {
		p.started = true
		p.run.emit(p.suite.pkg.ImportPath, runner.Event{Action: runner.Started})
	}
	if p.run.Shard.N > 0 {
		events = slices.DeleteFunc(slices.Clone(events), func(e runner.Event) bool { return p.suite.hides(e.Top()) })
	}
	p.run.emit(p.suite.pkg.ImportPath, events...)
}

// watch returns a function for a run's events, and one to call when the run is over.
func (p *printer) watch() (event func(runner.Event), stop func()) {
	wasLive := p.started
	p.live, p.backlog, p.showing = false, nil, map[string]bool{}
	if !p.passing || wasLive || slices.ContainsFunc(p.suite.tests, func(t *test) bool { return t.foreign && t.allowed }) {
		return nil, func() {}
	}
	over := false
	timer := time.AfterFunc(holdBack, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !over {
			p.live = true
			p.showAll(p.backlog)
		}
	})
	event = func(e runner.Event) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.backlog = append(p.backlog, e); p.live {
			p.showAll(p.backlog[len(p.backlog)-1:])
		}
	}
	return event, func() {
		timer.Stop()
		p.mu.Lock()
		defer p.mu.Unlock()
		over = true
	}
}

// showAll shows a run's events up to its closing verdict, with the tests that it left out in their places.
func (p *printer) showAll(events []runner.Event) {
	for _, e := range events {
		top := e.Top()
		switch {
		case top == "" && (p.closed || e.IsPackageVerdict()):
			p.closed = true
		case top == "":
			if e.Output != runner.NoTests && (!p.preamble || len(p.showing) > 0) {
				p.emit(e)
			}
		default:
			p.closed = false // TestMain may run the tests twice
			if e.Test == top && e.Action == runner.Resumed {
				p.showOthersBefore(p.suite.tests[p.suite.laterKinds()].name)
			}
			if _, begun := p.showing[top]; !begun {
				p.preamble = true
				p.showOthersBefore(top)
				verdict, shown := p.shown[top]
				p.showing[top] = !shown || verdict != p.suite.verdictOf(top)
			}
			if p.showing[top] {
				if p.emit(e); e.Test == top && (e.IsVerdict() || e.Action == runner.Run) {
					p.shown[top] = e.Action
				}
			}
		}
	}
}

func (s *suite) verdictOf(name string) string {
	if t := s.byName[name]; t != nil && t.result != nil {
		return t.result.Verdict
	}
	return ""
}

// showOthersBefore shows the tests up to the named one that are not in the present run.
func (p *printer) showOthersBefore(name string) {
	if p.position == nil {
		p.position = map[string]int{}
		for i, t := range p.suite.tests {
			p.position[t.name] = i
		}
	}
	for end := p.position[name]; p.next < end; p.next++ {
		t := p.suite.tests[p.next]
		if _, inRun := p.showing[t.name]; inRun || !t.allowed || t.selected && p.live || p.last != nil && p.last.Tests[t.name] != nil {
			continue
		}
		verdict, shown := p.shown[t.name]
		switch {
		case t.result != nil && (!shown || verdict != t.result.Verdict):
			p.replay(t.name, t.result.Events)
			p.shown[t.name] = t.result.Verdict
		case t.result == nil && !shown && t.record != nil:
			p.replay(t.name, t.record.Events())
			p.shown[t.name] = t.record.Verdict
		}
	}
	if !isTestFunction(name) {
		p.resume()
	}
}

// replay shows a test from its events. A parallel one goes on after the serial ones, as it did.
func (p *printer) replay(name string, events []runner.Event) {
	if !isTestFunction(name) {
		p.resume()
	}
	if i := slices.IndexFunc(events, func(e runner.Event) bool { return e.Action == runner.Resumed && e.Test == name }); i >= 0 {
		events, p.paused = events[:i], append(p.paused, events[i:]...)
	}
	p.emit(events...)
}

func (p *printer) resume() {
	p.emit(p.paused...)
	p.paused = nil
}

// report finishes the package's output, and adds it to the summary.
func (e *execution) report() {
	p, s, last := e.printer, e.suite, e.last
	path := s.pkg.ImportPath
	defer e.done(path)
	var profile coverage.Profile
	if s.layout != nil && (last == nil || last.Finished) {
		profile = s.profile()
		p.coverage = profile.Percent(e.Args.CoverScope())
		e.tally(func(sum *Summary) { sum.Profiles[path] = profile })
	}
	if !s.pkg.HasTests() && len(profile) > 0 {
		p.emit(runner.Event{Action: runner.Output, Kind: runner.Summary, Output: "\t" + path + "\t\t" + profile.Percent("") + "\n"}, runner.Event{Action: runner.Pass})
		return
	} else if !s.pkg.HasTests() {
		p.emit(runner.Closing(runner.Skip, path, "[no test files]", 0)...)
		return
	}

	failed := slices.ContainsFunc(s.tests, (*test).failed) || last != nil && last.Failed && !slices.ContainsFunc(s.tests, func(t *test) bool {
		return !t.allowed && t.foreign && last.Tests[t.name] != nil && last.Tests[t.name].Verdict == runner.Fail
	})
	cutShort := last != nil && (!last.Finished || failed && e.Args.FailFast)
	var ran, reused, confirming int
	var saved float64
	for _, t := range s.tests {
		if s.hides(t.name) {
			continue
		}
		if t.result != nil && len(t.result.Events) > 0 && !t.isMain() {
			if ran, saved = ran+1, saved+t.sparedTime(); t.result.confirming {
				confirming++
			}
		} else if t.result == nil && t.allowed && t.record != nil && !t.isMain() {
			reused, saved = reused+1, saved+t.record.Elapsed
		}
	}
	noTests := reused == 0 && (ran == 0 && !cutShort || last != nil && runner.Mentions(last.Events, runner.NoTests))
	if p.passing || failed || e.Detailed {
		p.finish(last, failed, cutShort, noTests)
	}

	took, remark := fmt.Sprintf("%.3fs", e.elapsed.Seconds()), ""
	if last == nil {
		took = "(cached)"
	}
	if p.coverage != "" && len(e.Args.Patterns) > 0 { // go test keeps no copy of what it streams
		remark = "\t" + p.coverage
	}
	if noTests {
		remark += " [no tests to run]"
	}
	if failed {
		e.failed.Store(true)
		p.emit(runner.Closing(runner.Fail, path, took, e.elapsed)...)
	} else {
		p.emit(runner.Closing(runner.Pass, path, took+remark, e.elapsed)...)
	}
	audited, discrepancies := s.discrepancies()
	e.tally(func(sum *Summary) {
		sum.Ran, sum.Reused, sum.Saved = sum.Ran+ran, sum.Reused+reused, sum.Saved+seconds(saved)
		sum.Confirming += confirming
		sum.Audited, sum.Discrepancies = sum.Audited+audited, append(sum.Discrepancies, discrepancies...)
		if failed || len(discrepancies) > 0 {
			sum.Status = max(sum.Status, 1)
		}
	})
}

// finish shows whatever has not been shown live.
func (p *printer) finish(last *runner.Result, failed, cutShort, noTests bool) {
	var after []runner.Event
	p.last = last
	switch main := p.suite.main().record; {
	case last != nil && p.live:
		p.next, after = 0, last.After // tests that ran aside were passed over
	case last != nil:
		p.closed, p.next, after = false, 0, last.After
		p.showAll(last.Events)
	case main != nil:
		events := main.Events()
		split := max(slices.Index(events, runner.Event{}), 0)
		p.emit(events[:split]...)
		after = events[min(split+1, len(events)):]
	}
	if p.live = false; !cutShort {
		p.showOthersBefore("")
	}
	if last != nil && !last.Finished {
		return
	}
	if noTests {
		p.emit(runner.Event{Action: runner.Output, Output: runner.NoTests})
	}
	// The testing package's verdict is on the tests; TestMain can still fail after a PASS.
	verdict := "PASS\n"
	if slices.ContainsFunc(p.suite.tests, func(t *test) bool { return t.failed() && !t.isMain() }) ||
		failed && slices.Contains(last.Events, runner.Event{Action: runner.Output, Kind: runner.Frame, Output: "FAIL\n"}) {
		verdict = "FAIL\n"
	}
	p.emit(runner.Event{Action: runner.Output, Kind: runner.Frame, Output: verdict})
	if p.coverage != "" {
		p.emit(runner.Event{Action: runner.Output, Output: p.coverage + "\n"})
	}
	p.emit(after...)
}
