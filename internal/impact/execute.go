package impact

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// An outcome is how a test fared in this session.
type outcome struct {
	runner.Test
	whole        bool // every test before it ran too
	changedFiles bool
}

// An execution takes one suite from its first binary to its report.
type execution struct {
	*run
	suite   *suite
	printer *printer
	last    *runner.Result
	elapsed time.Duration
}

const (
	// roundsBeforeWhole is how many runs may each turn up more affected tests before all of them run.
	roundsBeforeWhole = 2

	// maxSkipPattern keeps the binary's command line within what every system allows.
	maxSkipPattern = 24 << 10
)

func (r *run) execute(ctx context.Context, s *suite, b binary) {
	e := &execution{run: r, suite: s, printer: newPrinter(r, s)}
	if b.path != "" {
		r.slots <- struct{}{}
		defer func() { <-r.slots }()
		s.compiled, s.finished = true, nil
	}
	if ctx.Err() != nil || r.Args.FailFast && r.failed.Load() {
		r.done(s.pkg.ImportPath)
		return
	}
	for _, c := range s.imported {
		r.passed(c)
	}
	if b.path != "" && (!e.rounds(ctx, b) || !e.confirm(ctx)) && ctx.Err() == nil {
		r.handOver(ctx, []*suite{s})
		return
	}
	for _, t := range s.tests {
		if t.failed() && t.last != nil && t.last.Units != nil {
			// If nothing of its own changed, the cause is elsewhere, perhaps where winnow cannot see.
			t.record.NeedsAll = t.record.NeedsAll || t.last.NeedsAll && t.last.Confirmed != 0 ||
				t.last.Passed() && t.last.Always == "" && s.history.of(t.last.Suite).holds(t.last)
		}
	}
	e.report()
	if ctx.Err() == nil {
		s.save()
	}
	s.view, s.history, s.finished = nil, &history{}, nil
}

// rounds runs the selected tests, then those that their records show to be affected, until there
// are none. It reports false if a build fails.
func (e *execution) rounds(ctx context.Context, b binary) bool {
	s := e.suite
	for round := 1; len(s.selection()) > 0; round++ {
		if round > 1 {
			var ok bool
			if b, ok = e.rebuild(ctx, true); !ok {
				return false
			}
		}
		if len(strings.Join(e.skipped(b), "|")) > maxSkipPattern {
			s.selectAll("")
			if b.pruned {
				continue
			}
		}
		whole := !slices.ContainsFunc(s.tests, func(t *test) bool { return t.allowed && !t.selected && !t.isMain() })
		seen, result := e.observe(ctx, b)
		if seen.StartedSelf && b.pruned && ctx.Err() == nil {
			s.keepAll = true // the child may have asked for a test that was left out
			continue
		}
		e.take(seen, result, whole)
		if s.ranWhole = whole; whole || ctx.Err() != nil || e.Args.FailFast && result.Failed || !result.Finished && !e.crashedAsBefore() {
			break
		}
		s.afterRun = s.inputs.Again()
		if s.plan(); (round >= roundsBeforeWhole || !result.Finished) && len(s.selection()) > 0 {
			s.selectAll("")
		}
	}
	return true
}

// crashedAsBefore reports whether a serial test has ended the run just as it is known to end
// a full one. If so, go test would not reach the tests after it, and they are set aside.
func (e *execution) crashedAsBefore() bool {
	s := e.suite
	for i, t := range slices.Backward(s.tests[:len(s.tests)-1]) {
		if e.last.Tests[t.name] == nil {
			continue
		}
		if !t.failed() || t.record.Parallel || !t.failsAsBefore() {
			return false
		}
		for _, later := range s.tests[i+1:] {
			later.allowed, later.result = false, nil
		}
		return true
	}
	return false
}

func (t *test) failsAsBefore() bool {
	return t.last != nil && t.last.Confirmed != 0 && t.last.Confirmed == failureSum(t.result.Events)
}

func (e *execution) rebuild(ctx context.Context, probes bool) (built binary, ok bool) {
	e.build(ctx, []order{{e.suite.pkg, e.suite, func(b binary, fine bool) { built, ok = b, fine }}}, probes)
	return built, ok
}

func (e *execution) skipped(b binary) []string {
	var names []string
	for _, t := range e.suite.tests {
		if b.has[t.name] && !t.selected {
			names = append(names, t.name)
		}
	}
	return names
}

func (e *execution) start(ctx context.Context, b binary) *runner.Result {
	job := runner.Job{Tool: e.Tool, Args: e.Args, Binary: b.path, Dir: e.suite.pkg.Dir, Skip: e.skipped(b)}
	var stop func()
	job.Watch, stop = e.printer.watch()
	e.last = job.Execute(ctx)
	stop()
	e.elapsed += e.last.Elapsed
	return e.last
}

// observe runs a binary that has probes. If they fail to report, the observation is empty.
func (e *execution) observe(ctx context.Context, b binary) (*record.Observation, *runner.Result) {
	defer func() { _ = os.RemoveAll(filepath.Dir(b.path)) }() // it goes with the session's folder otherwise
	s := e.suite
	probes := record.NewProbes(s.program())
	err := probe.Prepare(b.path, probe.Plan{Tests: len(s.tests), KeepStderr: !e.Args.JSON, Watches: probes.Watches()})
	result := e.start(ctx, b)
	var trace *probe.Trace
	if err == nil {
		trace, err = probe.Read(b.path)
	}
	if err != nil {
		return new(record.Observation), result
	}
	return probes.Observe(trace, result, s.inputs), result
}

// take makes a run's results the tests' own.
func (e *execution) take(seen *record.Observation, result *runner.Result, whole bool) {
	s := e.suite
	records := map[string]*record.Test{"": seen.Main}
	for _, r := range seen.Tests {
		records[r.Name] = r
	}
	ran := false
	for _, t := range s.tests {
		t.followsRun = t.followsRun || ran
		got := resultOf(t, result)
		if got == nil {
			if t.selected {
				t.result, t.record, t.fresh = new(outcome), nil, false // it never began
			}
			continue
		}
		ran, t.result = true, &outcome{*got, whole, seen.ChangedFiles[t.name]}
		// A valid record that passed again stays, so that whoever relies on its version still can.
		keep := t.record != nil && t.record.Passed() && got.Verdict == t.record.Verdict && !t.stale
		if t.fresh = t.fresh || !keep; keep {
			records[t.name] = t.record
			continue
		}
		r := records[t.name]
		if r == nil {
			r = &record.Test{Name: t.name}
		}
		r.Verdict, r.Elapsed, t.record = got.Verdict, got.Elapsed, r
		if r.Verdict == "" {
			r.Verdict = runner.Fail
		}
		r.SetEvents(got.Events)
	}

	state := record.NewState()
	var paused []*record.Test
	visit := func(r *record.Test, late bool) {
		if r != nil && r.Suite != nil && r.Suite == seen.Suite {
			state.Note(r, late)
		}
	}
	resume := func() {
		for _, r := range paused {
			visit(r, true)
		}
		for _, r := range paused {
			state.Apply(r)
		}
		paused = nil
	}
	for _, began := range seen.Tests {
		if !isTestFunction(began.Name) {
			resume()
		}
		r := records[began.Name]
		visit(r, false)
		if state.Apply(r); r.Parallel {
			paused = append(paused, r)
		}
	}
	resume()
	visit(records[""], false)
}

func isTestFunction(name string) bool { return strings.HasPrefix(name, "Test") }

// resultOf returns a test's part of a result, or nil if it did not begin.
// The binary itself fails if it ends badly and no test is to blame.
func resultOf(t *test, result *runner.Result) *runner.Test {
	if !t.isMain() {
		return result.Tests[t.name]
	}
	main := &runner.Test{Verdict: runner.Pass, Events: slices.Concat(result.Before, []runner.Event{{}}, result.After)}
	main.Events = slices.DeleteFunc(main.Events, func(e runner.Event) bool { return strings.HasPrefix(e.Output, "-test.shuffle ") })
	blamed := false
	for _, other := range result.Tests {
		blamed = blamed || other.Verdict == runner.Fail
	}
	if result.Failed && (!blamed || !result.Finished) {
		main.Verdict = runner.Fail
	}
	return main
}

func (t *test) failed() bool {
	return t.result != nil && t.record != nil && t.record.Verdict == runner.Fail
}

// confirm runs a failure again if it could be of winnow's making: if it came among fewer tests
// than go test would have run, or if probes could have caused it. It reports false if the build fails.
func (e *execution) confirm(ctx context.Context) bool {
	s := e.suite
	failures := slices.DeleteFunc(slices.Clone(s.tests), func(t *test) bool { return !t.failed() })
	doubtful := slices.DeleteFunc(slices.Clone(failures), func(t *test) bool { return !e.doubtful(t) })
	switch {
	case ctx.Err() != nil || len(doubtful) == 0 && !s.linkPlainly:
		return true
	case slices.ContainsFunc(failures, func(t *test) bool { return runner.Mentions(t.result.Events, "WARNING: DATA RACE") }):
		return true // a race that showed once is real
	case slices.ContainsFunc(failures, func(t *test) bool { return t.result.changedFiles }):
		// A test that rewrites its own golden file would pass the second time.
		for _, t := range doubtful {
			t.record.NeedsAll = true
		}
		return true
	}

	// Later tests cannot have caused a failure. But parallel ones come after all the serial ones.
	wanted, end := len(doubtful) > 0, 0
	for i, t := range s.tests {
		if wanted && t.failed() {
			end = i + 1
		}
	}
	if slices.ContainsFunc(s.tests[:end], func(t *test) bool {
		return t.allowed && (t.best() == nil || t.best().Units == nil || t.best().Parallel)
	}) {
		end = max(end, s.laterKinds())
	}
	for i, t := range s.tests {
		t.selected = t.allowed && i < end
	}
	s.keepAll = s.keepAll || slices.ContainsFunc(s.selection(), func(t *test) bool { return t.best() == nil || t.best().Units == nil })
	b, ok := e.rebuild(ctx, false)
	if ok && wanted {
		e.settle(e.start(ctx, b))
	}
	return ok
}

func (e *execution) doubtful(t *test) bool {
	r := t.record
	switch sum := failureSum(t.result.Events); {
	case t.failsAsBefore() && (e.last.Finished || !e.suite.main().allowed):
		r.Confirmed = sum
		return false
	case !t.result.whole || r.Effects&source.Allocations != 0 || runner.Mentions(t.result.Events, probe.Folder+"/"):
		return true
	default:
		r.Confirmed = sum
		return false
	}
}

var number = regexp.MustCompile(`0x[0-9a-f]+|\d+`)

// failureSum hashes what a failed test said, but for its numbers and any stack trace: times, lines and addresses vary.
// It is zero if the test said nothing.
func failureSum(events []runner.Event) digest.Sum {
	var sum digest.Sum
	for _, event := range events {
		if strings.HasPrefix(event.Output, "goroutine ") {
			break
		} else if event.Action == runner.Output && event.Kind != runner.Frame {
			sum += digest.Strings(number.Split(event.Output, -1)...)
		}
	}
	return sum
}

// settle makes the verdicts of a run without probes final.
func (e *execution) settle(result *runner.Result) {
	s := e.suite
	for _, t := range s.selection() {
		got, failedBefore := resultOf(t, result), t.failed()
		if got == nil {
			continue
		}
		before := t.result
		t.result = &outcome{Test: *got, whole: true}
		passed := got.Verdict == runner.Pass || got.Verdict == runner.Skip
		if passed && !failedBefore {
			continue
		}
		r := &record.Test{Name: t.name}
		if t.fresh && t.record.Suite != nil && s.history.of(t.record.Suite) == nil {
			r = t.record
		}
		t.record, t.fresh = r, true
		r.SetEvents(got.Events)
		if !passed {
			r.Verdict, r.Confirmed = runner.Fail, failureSum(got.Events)
			continue
		}
		// Something that the record does not show made the difference, so it holds only for this very source.
		if r.Verdict, r.Elapsed = got.Verdict, got.Elapsed; r.Units != nil {
			r.Depend(s.program().SourceUnit())
		}
		if !t.isMain() || !slices.ContainsFunc(e.summaryOf(), func(o Overturned) bool { return o.Package == s.pkg.ImportPath }) {
			e.tally(func(sum *Summary) {
				sum.Overturned = append(sum.Overturned, Overturned{s.pkg.ImportPath, t.title(), textOf(before.Events)})
			})
		}
	}
}

func (e *execution) summaryOf() (overturned []Overturned) {
	e.tally(func(s *Summary) { overturned = slices.Clone(s.Overturned) })
	return overturned
}

func textOf(events []runner.Event) string {
	var text strings.Builder
	for _, e := range events {
		if !strings.HasPrefix(e.Output, "=== ") {
			text.WriteString(e.Output)
		}
	}
	return text.String()
}
