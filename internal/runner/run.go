package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/process"
)

// A Job is one run of a test binary.
type Job struct {
	Tool   *gotool.Tool
	Args   *gotool.Args
	Binary string
	Dir    string
	Only   []string          // if not nil, the tests or subtests to run, in place of -run
	Skip   []string          // top-level tests that are in the binary and must not run
	Spared map[string]Spared // by test
	Watch  func(Event)       // if set, sees each event as it happens

	// For code that nobody wrote on purpose.
	Run       func(context.Context, *exec.Cmd) error // in place of [process.Run]
	MaxOutput int                                    // bytes of what the tests print to keep; zero for all
}

// Spared are subtests that must not run, and the events that stand in for them just before their test ends.
type Spared struct {
	Subtests []string // full names
	Events   []Event
}

// A Result is what a run printed.
type Result struct {
	Events []Event
	Tests  map[string]*Test // the top-level ones that began

	Before, After []Event // printed outside the tests, such as by TestMain

	Binary    string
	Began     time.Time
	Elapsed   time.Duration
	Startup   time.Duration // until the first test began
	Processor time.Duration // spent computing
	Failed    bool
	Err       error // how it failed
	Finished  bool  // the testing package gave its verdict: there was no panic, timeout or early exit
}

// A Test is the part of a result that belongs to one top-level test.
type Test struct {
	Verdict string // empty if it never ended
	Elapsed float64
	Events  []Event
}

// NoTests is what a binary prints when no test matches.
const NoTests = "testing: warning: no tests to run\n"

// Execute runs the job to its end. A binary that cannot start is a failed run that says why.
func (j Job) Execute(ctx context.Context) *Result {
	r := &Result{Tests: map[string]*Test{}, Binary: j.Binary, Began: time.Now()}
	var latest *Test
	p := &parser{marked: j.Tool.MarksErrors(), room: cmp.Or(j.MaxOutput, math.MaxInt), emit: func(e Event) {
		events := []Event{e}
		if e.Kind == Frame && strings.HasPrefix(e.Output, "--- ") {
			events = append(slices.Clip(j.Spared[e.Test].Events), e)
		}
		if e.Action == Run && r.Startup == 0 {
			r.Startup = time.Since(r.Began)
		}
		for _, e := range events {
			if r.add(e, &latest); j.Watch != nil {
				j.Watch(e)
			}
		}
	}}
	cmd := exec.Command(j.Binary, j.arguments()...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = j.Dir, j.Tool.TestEnv(j.Dir), p, p

	// As in go test, this is a last resort for a binary whose own alarm cannot fire.
	limited, limit := ctx, time.Duration(0)
	if j.Args.Timeout > 0 {
		cmd.WaitDelay = max(j.Args.Timeout/10, 5*time.Second)
		limit = j.Args.Timeout + max(cmd.WaitDelay, time.Minute)
		var cancel func()
		limited, cancel = context.WithTimeoutCause(ctx, limit, process.Signal{Signal: syscall.SIGQUIT})
		defer cancel()
	}
	if j.Run == nil {
		j.Run = process.Run
	}
	err := j.Run(limited, cmd)
	r.Elapsed, r.Failed, r.Err = time.Since(r.Began), err != nil, err
	if state := cmd.ProcessState; state != nil {
		r.Processor = state.UserTime() + state.SystemTime()
	}
	if len(p.pending) > 0 {
		p.pending = append(p.pending, '\n')
	}
	p.close()

	p.test = ""
	if limited.Err() != nil && ctx.Err() == nil {
		p.output(fmt.Sprintf("*** Test killed with quit: ran too long (%v).\n", limit))
	} else if errors.Is(err, exec.ErrWaitDelay) {
		p.output(fmt.Sprintf("*** Test I/O incomplete %v after exiting.\n", cmd.WaitDelay))
	}
	// go test keeps no copy of what it streams for the current folder, and so takes it for silence.
	exit, ok := errors.AsType[*exec.ExitError](err)
	if err != nil && (!ok || !exit.Exited() || j.isSilent(r.Events) || len(j.Args.Patterns) == 0) {
		p.output(err.Error() + "\n")
	}
	return r
}

// isSilent reports whether the binary would have printed nothing with the user's own flags.
func (j Job) isSilent(events []Event) bool {
	return !slices.ContainsFunc(events, func(e Event) bool {
		return j.Args.Verbose || j.Args.JSON || e.Action == Fail || e.IsPackageVerdict() ||
			e.Action == Output && e.Kind != Frame && !strings.HasPrefix(e.Output, "    ")
	})
}

// MaxPattern is the length of -test.run and -test.skip that keeps a command line within what every system allows.
const MaxPattern = 24 << 10

// Fits reports whether the job's command line is short enough.
func (j Job) Fits() bool { return len(strings.Join(j.arguments(), "")) <= MaxPattern }

func (j Job) arguments() []string {
	skip := j.Args.Skip
	if len(j.Skip) > 0 {
		skip = strings.TrimPrefix(skip+"|^("+strings.Join(j.Skip, "|")+")$", "|")
	}
	for test, spared := range j.Spared {
		var names []string
		for _, name := range spared.Subtests {
			names = append(names, regexp.QuoteMeta(strings.TrimPrefix(name, test+"/")))
		}
		skip = strings.TrimPrefix(skip+"|^"+test+"$/^("+strings.Join(names, "|")+")$", "|")
	}
	arguments := []string{"-test.paniconexit0", "-test.v=test2json"}
	if skip != "" {
		arguments = append(arguments, "-test.skip="+skip)
	}
	if j.Only == nil {
		return slices.Concat(arguments, j.Args.Binary)
	}
	var tops, patterns []string
	for _, name := range j.Only {
		if strings.Contains(name, "/") {
			patterns = append(patterns, "^"+strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^")+"$")
		} else {
			tops = append(tops, name)
		}
	}
	if tops != nil || patterns == nil {
		patterns = append(patterns, "^("+strings.Join(tops, "|")+")$")
	}
	return slices.Concat(arguments, []string{"-test.run=" + strings.Join(patterns, "|")},
		slices.DeleteFunc(slices.Clone(j.Args.Binary), func(word string) bool { return strings.HasPrefix(word, "-test.run=") }))
}

// IsPackageVerdict reports whether the event is the testing package's own closing PASS or FAIL.
func (e Event) IsPackageVerdict() bool { return e.Kind == Frame && e.Test == "" }

func (r *Result) add(e Event, latest **Test) {
	r.Events = append(r.Events, e)
	top := e.Top()
	switch {
	case e.IsPackageVerdict():
		r.Finished = true
	case e.Test == "" && e.Output == NoTests:
	case e.Test == "" && r.Finished:
		r.After = append(r.After, e)
	case e.Test == "" && *latest == nil:
		r.Before = append(r.Before, e)
	case e.Test == "":
		(*latest).Events = append((*latest).Events, e)
	default:
		if r.Tests[top] == nil {
			r.Tests[top] = new(Test)
		}
		t := r.Tests[top]
		t.Events, *latest = append(t.Events, e), t
		if e.Test == top && e.IsVerdict() && t.Verdict != Fail {
			t.Verdict, t.Elapsed = e.Action, e.Elapsed
		}
	}
}

// Failures names the top-level tests that failed or never ended, or TestMain if the run failed without them.
func (r *Result) Failures() (names []string) {
	for name, t := range r.Tests {
		if t.Verdict != Pass && t.Verdict != Skip {
			names = append(names, name)
		}
	}
	if slices.Sort(names); names == nil && r.Failed {
		return []string{"TestMain"}
	}
	return names
}

// Text returns what some events printed, less the lines that only say which test is running.
func Text(events []Event) string {
	var text strings.Builder
	for _, e := range events {
		if !strings.HasPrefix(e.Output, "=== ") {
			text.WriteString(e.Output)
		}
	}
	return text.String()
}

// Mentions reports whether any of the events' output holds text.
func Mentions(events []Event, text string) bool {
	return slices.ContainsFunc(events, func(e Event) bool { return strings.Contains(e.Output, text) })
}
