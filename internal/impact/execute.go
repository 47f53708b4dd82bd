package impact

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
)

// An outcome is how a test fared in this session.
type outcome struct {
	runner.Test
	whole        bool // every test before it ran too
	changedFiles bool
	spared       []string // subtests that stand in it from their record
	confirming   bool     // it ran only because another failed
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

	// worthDividing is the seconds that a test must take for its subtests to get records of their own.
	worthDividing = 0.05

	maxLinger = time.Second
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
	if b.path != "" && (!e.rounds(ctx, b) || !e.confirm(ctx) || e.lacksCoverage()) && ctx.Err() == nil {
		r.handOver(ctx, []*suite{s})
		return
	}
	if e.last != nil {
		e.noteFailures()
		e.suspectPasses()
		s.carryForecasts()
	}
	e.report()
	if ctx.Err() == nil {
		s.writeJournal()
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
		if s.leavesOut() && !e.job(b).Fits() {
			s.selectAll("")
			if b.pruned {
				continue
			}
		}
		var aside []*test
		if round == 1 {
			e.scout(ctx, b)
			aside = s.aside()
		}
		whole := len(aside) == 0 && !s.leavesOut()
		e.keep(s, b)
		seen, apart := e.observe(ctx, b, aside)
		if seen.StartedSelf && b.pruned && ctx.Err() == nil {
			s.keepAll = true // the child may have asked for a test that was left out
			continue
		}
		result := e.last
		e.take(seen, result, whole)
		if ctx.Err() == nil && s.widen() {
			whole = false
		}
		if s.ranWhole = whole; whole || ctx.Err() != nil || e.Args.FailFast && result.Failed || !result.Finished && !e.crashedAsBefore() {
			break
		}
		s.afterRun = s.inputs.Again()
		if len(aside) > 0 && (!apart || s.anyShares(aside)) {
			s.distrust()
		} else if s.plan(); (round >= roundsBeforeWhole || !result.Finished) && len(s.selection()) > 0 {
			s.selectAll("")
		} else {
			s.selectForRecovered()
		}
	}
	return true
}

// leavesOut reports whether any test or subtest that go test would run is not selected.
func (s *suite) leavesOut() bool {
	return slices.ContainsFunc(s.tests, func(t *test) bool { return t.allowed && !t.selected && !t.isMain() || len(t.spare) > 0 })
}

func (e *execution) rebuild(ctx context.Context, probes bool) (built binary, ok bool) {
	e.build(ctx, []order{{e.suite.pkg, e.suite, func(b binary, fine bool) { built, ok = b, fine }}}, probes)
	return built, ok
}

// job returns the run of the selected tests, but for some.
func (e *execution) job(b binary, but ...*test) runner.Job {
	job := runner.Job{Tool: e.Tool, Args: e.Args, Binary: b.path, Dir: e.suite.pkg.Dir, Spared: e.suite.spared()}
	for _, t := range e.suite.tests {
		if _, present := b.tests[t.name]; present && (!t.selected || slices.Contains(but, t)) {
			job.Skip = append(job.Skip, t.name)
		}
	}
	return job
}

// start runs a binary without probes.
func (e *execution) start(ctx context.Context, b binary) *runner.Result {
	job := e.job(b)
	var stop func()
	job.Watch, stop = e.printer.watch()
	defer stop()
	e.last = job.Execute(ctx)
	e.elapsed += e.last.Elapsed
	return e.last
}

// A launched is a finished run of a binary with probes. It has no trace if they failed to report.
type launched struct {
	result *runner.Result
	trace  *probe.Trace
}

func launch(ctx context.Context, job runner.Job, plan probe.Plan) (l launched) {
	own, err := probe.Prepare(job.Binary, filepath.Dir(job.Binary), plan)
	if err == nil {
		job.Binary = own
	}
	if l.result = job.Execute(ctx); err == nil {
		l.trace, _ = probe.Read(own) // nil says it
	}
	return l
}

// observe runs the selected tests with probes. It takes the results of those that run aside, reports
// whether they kept apart from the others, and returns what those others did.
func (e *execution) observe(ctx context.Context, b binary, aside []*test) (seen *record.Observation, apart bool) {
	defer func() { _ = os.RemoveAll(filepath.Dir(b.path)) }() // it goes with the session's folder otherwise
	s, began := e.suite, time.Now()
	s.inputs.Before(s.pkg)
	probes := record.NewProbes(s.program())
	probes.Statements, probes.Finer = s.covers(), s.finer
	plan := probe.Plan{Tests: len(s.tests), KeepStderr: !e.Args.JSON, Linger: s.linger(), Watches: probes.Watches()}
	wait, job := e.runAside(ctx, b, plan, aside), e.job(b, aside...)
	var stop func()
	job.Watch, stop = e.printer.watch()
	main := launch(ctx, job, plan)
	stop()
	others := wait()
	e.last, e.elapsed, apart = main.result, e.elapsed+time.Since(began), true
	for i, l := range others {
		apart = e.takeAside(aside[i], probes.Observe(l.trace, l.result, s.inputs), l.result) && apart
	}
	return probes.Observe(main.trace, main.result, s.inputs), apart
}

// linger is how long the skipped tests would have let an edited goroutine go on after its own test.
func (s *suite) linger() time.Duration {
	var skipped time.Duration
	edited := false
	for _, t := range s.tests {
		if t.selected {
			edited = edited || t.forecast != nil && t.forecast.spawns
		} else if edited && t.allowed && t.record != nil {
			skipped += max(seconds(t.record.Elapsed), time.Millisecond)
		}
	}
	return min(skipped, maxLinger)
}

func isTestFunction(name string) bool { return strings.HasPrefix(name, "Test") }

func (t *test) failed() bool {
	return t.result != nil && t.record != nil && t.record.Verdict == runner.Fail
}
