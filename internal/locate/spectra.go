package locate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// build builds the wanted tests of some packages with probes.
func (s *search) build(ctx context.Context, packages []*source.Package, o rewrite.Options, wanted func(*source.Declaration) bool, more func(*rewrite.Overlay) error) (map[*source.Package]gotool.Built, error) {
	dir, err := os.MkdirTemp(s.scratch, "build")
	if err != nil {
		return nil, err
	}
	o.Probes, o.Race, o.Quiet = true, s.args.BuildFlag("race") == "true", !s.args.Verbose
	overlay := rewrite.NewOverlay(dir, o)
	for _, p := range packages {
		program := p.Program()
		err = errors.Join(err, overlay.AddBinary(program, rewrite.CutTo(program, wanted, true)), program.Err)
	}
	if err = errors.Join(err, more(overlay)); err != nil {
		return nil, err
	}
	outcomes, err := overlay.Build(ctx, s.session.Tool, s.args)
	for _, p := range packages {
		if err == nil && !outcomes[p].OK {
			err = fmt.Errorf("the tests of %s do not build: %s", p.ImportPath, outcomes[p].Problem)
		}
	}
	return outcomes, err
}

// listLines numbers the lines that have a statement, and returns the line of each probe, by file. It is -1 for none.
func (s *search) listLines(packages []*source.Package) (map[uint64][]int, error) {
	byProbe := map[uint64][]int{}
	for _, p := range packages {
		for _, f := range p.Program().Files() {
			if f.IsTest() || byProbe[f.ID] != nil {
				continue
			}
			text, errText := f.Read()
			statements, err := f.Statements()
			if err = cmp.Or(errText, err); err != nil {
				return nil, err
			}
			starts := source.LineStartsOf(text)
			byProbe[f.ID] = slices.Repeat([]int{-1}, len(f.Probes)+len(statements))
			for i, statement := range statements {
				if statement.IsEnd(text) {
					continue
				}
				number, column := starts.Position(statement.At.Start)
				at := source.Place{Path: f.Path, Line: number}
				if s.byPlace[at] == nil {
					if s.Lines++; s.lines == nil || s.lines[len(s.lines)-1].decl != f.Declarations[statement.Decl] {
						s.Functions++
					}
					s.byPlace[at] = &line{at, len(s.lines), f.Declarations[statement.Decl], string(bytes.TrimSpace(text[starts[number-1]:starts[number]])), roaring.New()}
					s.byPlace[at].Column, s.lines = column, append(s.lines, s.byPlace[at])
				}
				byProbe[f.ID][len(f.Probes)+i] = s.byPlace[at].id
			}
		}
	}
	return byProbe, nil
}

// takeSpectra finds the lines that each test runs.
func (s *search) takeSpectra(ctx context.Context) error {
	var packages []*source.Package
	for _, p := range s.session.Tree.Targets {
		if err := p.CheckProbeable(); err != nil {
			return err
		} else if len(p.Tests()) > 0 {
			packages = append(packages, p)
		}
	}
	binaries, err := s.build(ctx, packages, rewrite.Options{Statements: true, Edit: markRows}, func(d *source.Declaration) bool { return d.Runs },
		func(overlay *rewrite.Overlay) error { return declareRows(overlay, packages) })
	if err != nil {
		return err
	}
	byProbe, err := s.listLines(packages)
	if err != nil {
		return err
	}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(s.args.Parallel)
	for _, p := range packages {
		group.Go(func() error {
			tests, complete, err := s.observe(ctx, p, binaries[p].Binary, byProbe)
			mu.Lock()
			defer mu.Unlock()
			if s.tests = append(s.tests, tests...); !complete {
				s.Notes = append(s.Notes, "some tests of "+p.ImportPath+" did not run, because too many before them crashed or timed out")
			}
			return err
		})
	}
	err = group.Wait()
	slices.SortStableFunc(s.tests, func(a, b *test) int { return strings.Compare(a.pkg.ImportPath, b.pkg.ImportPath) })
	for i, t := range s.tests {
		t.index = i
		t.lines.Iterate(func(id uint32) bool { s.lines[id].by.AddInt(i); return true })
	}
	return cmp.Or(err, context.Cause(ctx))
}

// A binary is started again past a test that ended it, but only so often. A timeout costs the whole time limit.
const (
	maxCrashes  = 50
	maxTimeouts = 2
)

// observe runs a package's tests one at a time, and reports whether all had their turn.
func (s *search) observe(ctx context.Context, p *source.Package, binary string, byProbe map[uint64][]int) (tests []*test, complete bool, err error) {
	args := *s.args
	args.Binary = slices.Insert(slices.DeleteFunc(slices.Clone(args.Binary), func(word string) bool { return strings.HasPrefix(word, "-test.parallel=") }), 0, "-test.parallel=1")
	filter, _ := runner.NewFilter(args.Run, args.Skip) // the session has checked them
	var pending, over []string
	for _, d := range p.Tests() {
		if filter.Allows(d.Key) {
			pending = append(pending, d.Key)
		}
	}
	job := runner.Job{Tool: s.session.Tool, Args: &args, Dir: p.Dir}
	for crashes, timeouts := 0, 0; crashes < maxCrashes && timeouts < maxTimeouts && ctx.Err() == nil && job.Fits(); {
		if job.Binary, err = probe.Prepare(binary, s.scratch, probe.Plan{Tests: len(p.Tests()), KeepStderr: true, Turns: true}); err != nil {
			return nil, false, err
		}
		result, stalled := executeSerially(ctx, job)
		lines, err := linesByTurn(job.Binary, byProbe)
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w\n%s", p.ImportPath, err, runner.Text(result.Events))
		}
		ended := testsOf(p, result, lines)
		if stalled != nil {
			together, err := s.observeTogether(ctx, p, binary, stalled, byProbe)
			if err != nil {
				return nil, false, err
			}
			ended = append(slices.DeleteFunc(ended, func(t *test) bool { return slices.Contains(stalled, t.top()) }), together...)
		}
		done := map[string]bool{}
		for _, t := range ended {
			done[t.top()] = true
		}
		switch tests = append(tests, ended...); {
		case !result.Finished && (len(ended) == 0 || ended[0].name == startName):
			return tests, true, nil // no later test can begin either
		case runner.Mentions(result.Events, "panic: test timed out"):
			timeouts++
		case !result.Finished:
			crashes++
		}
		pending = slices.DeleteFunc(pending, func(name string) bool {
			return done[name] || result.Finished && (job.Only == nil || slices.Contains(job.Only, name))
		})
		if len(pending) == 0 {
			return tests, true, nil
		}
		over = slices.AppendSeq(over, maps.Keys(done))
		job = resumed(job, over, pending)
	}
	return tests, false, nil
}

// resumed skips the tests that are over. If they are too many for a command line it names the next ones,
// unless that would take the place of a -run that chooses among subtests.
func resumed(job runner.Job, over, pending []string) runner.Job {
	if job.Skip, job.Only = over, nil; job.Fits() || strings.Contains(job.Args.Run, "/") {
		return job
	}
	for job.Skip, job.Only = nil, slices.Clone(pending); !job.Fits() && len(job.Only) > 1; {
		job.Only = job.Only[:len(job.Only)/2]
	}
	return job
}

// stall is how long a parallel test may go on alone before it is taken to be waiting for the others.
const stall = 2 * time.Second

// executeSerially ends a run that stalls, and then also returns the top-level tests that must run together.
func executeSerially(ctx context.Context, job runner.Job) (_ *runner.Result, stalled []string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var paused []string
	current, timer := "", time.AfterFunc(time.Hour, cancel)
	timer.Stop()
	job.Watch = func(e runner.Event) {
		switch {
		case e.Action == runner.Paused:
			paused = append(paused, e.Test)
		case e.Action == runner.Resumed:
			if current, paused = e.Test, slices.DeleteFunc(paused, func(name string) bool { return name == e.Test }); len(paused) > 0 {
				timer.Reset(stall)
			}
		case e.IsVerdict() && e.Test == current:
			timer.Stop()
		}
	}
	result := job.Execute(ctx)
	if timer.Stop(); result.Finished || ctx.Err() == nil {
		return result, nil
	}
	for _, name := range append(paused, current) {
		stalled = append(stalled, topOf(name))
	}
	if top := stalled[len(stalled)-1]; slices.Index(stalled, top) < len(stalled)-1 {
		return result, []string{top} // its own subtests are the likeliest to be awaited
	}
	return result, stalled
}

// observeTogether runs some tests in parallel, as go test would. Each is then taken to have run what any did.
func (s *search) observeTogether(ctx context.Context, p *source.Package, binary string, names []string, byProbe map[uint64][]int) ([]*test, error) {
	own, err := probe.Prepare(binary, s.scratch, probe.Plan{Tests: len(p.Tests()), KeepStderr: true, Turns: true})
	if err != nil {
		return nil, err
	}
	result := runner.Job{Tool: s.session.Tool, Args: s.args, Dir: p.Dir, Binary: own, Only: names}.Execute(ctx)
	lines, err := linesByTurn(own, byProbe)
	if err != nil {
		return nil, err
	}
	return testsOf(p, result, map[string]*roaring.Bitmap{startName: roaring.FastOr(slices.Collect(maps.Values(lines))...)}), nil
}

func (t *test) top() string { return topOf(t.name) }

func topOf(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}

// startName stands for all that a binary does before its first test.
const startName = "TestMain"

func linesByTurn(binary string, byProbe map[uint64][]int) (map[string]*roaring.Bitmap, error) {
	lines, whose, begun := map[string]*roaring.Bitmap{startName: roaring.New()}, startName, false
	var ids []uint32
	// A bitmap is far quicker to fill in order, so a turn's lines are added when it ends.
	settle := func() {
		if lines[whose] == nil {
			lines[whose] = roaring.New()
		}
		slices.Sort(ids)
		lines[whose].AddMany(ids)
		ids = ids[:0]
	}
	err := probe.ReadTurns(binary, func(turn string, file uint64, probes []int) {
		if begun = begun || turn != ""; begun && turn != whose {
			settle()
			whose = turn
		}
		if lineOf := byProbe[file]; lineOf != nil {
			for _, i := range probes {
				if lineOf[i] >= 0 {
					ids = append(ids, uint32(lineOf[i]))
				}
			}
		}
	})
	settle()
	return lines, err
}

// testsOf returns the tests of a run that got a verdict or ended it. Each has run what its parents and the binary's start did.
func testsOf(p *source.Package, result *runner.Result, lines map[string]*roaring.Bitmap) (tests []*test) {
	var names []string
	rows := takeRows(lines)
	verdicts, took, outputs, current := map[string]string{}, map[string]float64{}, map[string]*strings.Builder{"": {}}, ""
	for _, e := range result.Events {
		if outputs[e.Test] == nil {
			names, outputs[e.Test] = append(names, e.Test), new(strings.Builder)
		}
		switch {
		case e.Action == runner.Run || e.Action == runner.Resumed:
			current = e.Test
		case e.IsVerdict() && e.Test != "":
			verdicts[e.Test], took[e.Test] = e.Action, e.Elapsed
		case e.Kind != runner.Frame && outputs[e.Test].Len() < 64<<10:
			outputs[e.Test].WriteString(e.Output)
		}
	}
	// A crash is the fault of whichever test had its turn, and its message comes last.
	if whole := runner.Text(result.Events); !result.Finished && current == "" {
		return []*test{{pkg: p, name: startName, failed: result.Failed, unended: true, output: whole, lines: lines[startName]}}
	} else if !result.Finished {
		for verdicts[current] != "" && verdicts[current] != runner.Fail && strings.Contains(current, "/") {
			current = current[:strings.LastIndex(current, "/")]
			outputs[current] = cmp.Or(outputs[current], new(strings.Builder))
		}
		at := max(strings.Index(whole, "\npanic: "), strings.Index(whole, "fatal error: "), 0)
		verdicts[current] = runner.Fail
		outputs[current].WriteString(whole[at:min(len(whole), at+64<<10)])
	}
	parents, blamed := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		for i := range name {
			if name[i] == '/' {
				parents[name[:i]], blamed[name[:i]] = true, blamed[name[:i]] || verdicts[name] == runner.Fail
			}
		}
	}
	outside := map[string]*roaring.Bitmap{}
	for name, own := range rows {
		outside[name] = cmp.Or(lines[name], roaring.New())
		lines[name] = outside[name].Clone()
		for _, r := range own {
			lines[name].Or(r.lines)
		}
	}
	// A test that failed after its subtests had passed has run what they did.
	below := map[string][]*roaring.Bitmap{}
	for name, own := range lines {
		for i := range name {
			if name[i] == '/' && verdicts[name[:i]] == runner.Fail && !blamed[name[:i]] {
				below[name[:i]] = append(below[name[:i]], own)
			}
		}
	}
	for _, name := range names {
		failed := verdicts[name] == runner.Fail
		if verdicts[name] != runner.Pass && !failed || blamed[name] || parents[name] && !failed {
			continue
		}
		t := &test{
			pkg: p, name: name, failed: failed, unended: !result.Finished && name == current,
			output: outputs[name].String(), took: time.Duration(took[name] * float64(time.Second)), lines: lines[startName].Clone(),
		}
		for i := range name {
			if name[i] == '/' && lines[name[:i]] != nil {
				t.lines.Or(lines[name[:i]])
			}
		}
		if own := rows[name]; len(own) > 1 && !parents[name] {
			t.rows, t.outside, own[len(own)-1].said = own, roaring.Or(t.lines, outside[name]), own[len(own)-1].said || t.unended
		}
		if lines[name] != nil {
			t.lines.Or(lines[name])
		}
		for _, own := range below[name] {
			t.lines.Or(own)
		}
		tests = append(tests, t)
	}
	// TestMain can fail a run in which every test passed, as a check for leaks does. Any line may be why.
	if result.Failed && !slices.ContainsFunc(tests, func(t *test) bool { return t.failed }) {
		tests = append(tests, &test{pkg: p, name: startName, failed: true, output: runner.Text(result.After), lines: roaring.FastOr(slices.Collect(maps.Values(lines))...)})
	}
	return tests
}
