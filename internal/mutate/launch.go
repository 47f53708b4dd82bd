package mutate

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pbnjay/memory"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/sandbox"
)

// A pool shares out the processors and the sandboxes.
type pool struct {
	*sandbox.Pool
	workers    int // mutants being judged at once: more than processors, for those whose tests wait
	processors chan struct{}
	args       gotool.Args

	// Where the boxes share a network and a temporary folder, a test that leaves marks there runs alone.
	apart sync.RWMutex
}

const (
	maxWaiting = 14
	maxOutput  = 16 << 10
)

func (e *engine) newPool(ctx context.Context) (p *pool, err error) {
	args := *e.session.Args
	p = &pool{workers: args.Parallel, processors: make(chan struct{}, args.Parallel), args: args}
	if args.Parallel > 1 && e.Memory > 0 {
		p.workers += min(max(int(memory.TotalMemory()/uint64(e.Memory))-args.Parallel, 0), maxWaiting)
	}
	// Without a timer the runtime reports a deadlock at once.
	p.args.Timeout, p.args.Binary = 0, slices.DeleteFunc(slices.Clone(args.Binary), func(word string) bool {
		return strings.HasPrefix(word, "-test.timeout=") || strings.HasPrefix(word, "-test.failfast=") || strings.HasPrefix(word, "-test.shuffle=")
	})
	if p.Pool, err = sandbox.OpenPool(ctx, sandbox.Options{Roots: e.session.Tree.ModuleDirs(), Shared: e.scratch, Memory: e.Memory, Off: e.Unboxed}); err != nil {
		return nil, err
	}
	return p, nil
}

// takeProcessor waits for a processor. It is given back by the returned function, or after a time if that is not zero.
func (p *pool) takeProcessor(most time.Duration) (release func()) {
	p.processors <- struct{}{}
	giveBack := sync.OnceFunc(func() { <-p.processors })
	if most == 0 {
		return giveBack
	}
	timer := time.AfterFunc(most, giveBack)
	return func() { timer.Stop(); giveBack() }
}

// An order is one process to run.
type order struct {
	*batch
	binary   string
	trial    probe.Trial
	limit    time.Duration
	failFast bool
}

// A run is what came of an order.
type run struct {
	*runner.Result
	trace    *probe.Trace // nil for a plain binary
	timedOut bool
	box      *sandbox.Box // it may be running another order by now
}

func (r *run) overran() bool { return r.trace != nil && r.trace.Overran }

func (r *run) passed(t *test) bool {
	if t.Name == "" {
		return !r.Failed || r.Finished && slices.ContainsFunc(r.Events, func(e runner.Event) bool { return e.Action == runner.Fail })
	}
	return r.verdict(t) == runner.Pass || r.verdict(t) == runner.Skip
}

// verdict is empty for a test that did not end.
func (r *run) verdict(t *test) string {
	if got := r.Tests[t.Name]; got != nil {
		return got.Verdict
	}
	return ""
}

// launch runs an order in the sandbox. An error means that it could not be run to its end.
func (t *tester) launch(ctx context.Context, o order) (*run, error) {
	p := t.engine.pool
	// A run that takes much longer than it should is most likely blocked.
	defer p.takeProcessor(3*o.busy + 100*time.Millisecond)()
	room, err := p.Enter(ctx)
	if err != nil {
		return nil, err
	}
	defer p.Leave(room)
	if room.Private() || o.contained {
		p.apart.RLock()
		defer p.apart.RUnlock()
	} else {
		p.apart.Lock()
		defer p.apart.Unlock()
	}
	own, err := probe.Prepare(o.binary, room.Dir, probe.Plan{Tests: len(t.tests), KeepStderr: true, Watches: t.watches, Trial: &o.trial})
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(filepath.Dir(own)) }() // it goes with the scratch folder otherwise

	args := p.args
	if o.failFast {
		args.Binary = slices.Concat([]string{"-test.failfast"}, args.Binary)
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	job := runner.Job{Tool: t.engine.session.Tool, Args: &args, Binary: own, Dir: t.Package.Dir, Only: o.names, Skip: o.skip, Run: room.Run, MaxOutput: maxOutput}
	// The race detector waits a second at the exit, for the sake of goroutines that are still running.
	if race := args.BuildFlag("race") == "true"; race && !o.spawns {
		job.Run = func(ctx context.Context, cmd *exec.Cmd) error {
			cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
			return room.Run(ctx, cmd)
		}
	} else if race && o.limit > 0 {
		o.limit += time.Second
	}
	if o.limit > 0 {
		timer := time.AfterFunc(o.limit, cancel)
		defer timer.Stop()
		// A quick test that hangs need not wait out the time of the slow ones beside it.
		job.Watch = func(e runner.Event) {
			if own := o.limits[e.Test]; own > 0 && o.trial.Mutant >= 0 && e.Action == runner.Run {
				timer.Reset(own)
			} else if own > 0 && strings.HasPrefix(e.Output, "--- ") {
				timer.Reset(o.limit)
			}
		}
	}
	r := &run{Result: job.Execute(limited), box: room.Box}
	if _, ended := errors.AsType[*sandbox.Exit](r.Err); ctx.Err() != nil || r.Err != nil && !ended {
		return nil, errors.Join(context.Cause(ctx), r.Err)
	}
	if r.timedOut = r.Failed && limited.Err() != nil; !o.plain {
		r.trace, _ = probe.Read(own) // nil says it
	}
	return r, nil
}

// launchClean runs a batch without mutants, within the user's own time limit.
func (t *tester) launchClean(ctx context.Context, b *batch, mode int) (r *run, err error) {
	o := order{batch: b, binary: t.binary, trial: probe.Trial{Mutant: mode}, limit: t.engine.session.Args.Timeout}
	if b.plain {
		if o.binary, err = t.plainBinary(); err != nil {
			return nil, err
		}
	}
	if r, err = t.launch(ctx, o); err == nil {
		t.measure(b, r)
	}
	return r, err
}

// blame returns the tests that failed in a run. If it broke off, they are those that were running then.
func (t *tester) blame(r *run) (failed []*test) {
	if !r.Failed {
		return nil
	}
	var running []*test
	for _, e := range r.Events {
		switch one := t.byName[e.Test]; {
		case one == nil || one.Name == "":
		case e.Action == runner.Fail && !slices.Contains(failed, one):
			failed = append(failed, one)
		case r.Tests[e.Test].Verdict != "":
		case e.Action == runner.Run || e.Action == runner.Resumed:
			running = append(running, one)
		case e.Action == runner.Paused:
			running = slices.DeleteFunc(running, func(other *test) bool { return other == one })
		}
	}
	if failed = append(failed, running...); len(failed) == 0 {
		failed = []*test{t.main()}
	}
	return failed
}
