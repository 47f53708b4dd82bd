package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/process"
	"github.com/winnow/winnow/internal/runner"
)

// A name is a test or a subtest, or without one the package itself.
type name struct{ pkg, test string }

func (n name) top() name {
	top, _, _ := strings.Cut(n.test, "/")
	return name{n.pkg, top}
}

// An outcome is what one run of go test -json or winnow test -json came to.
type outcome struct {
	wall     time.Duration
	verdicts map[name]string
	seconds  map[name]float64 // of each top-level test
	cached   map[string]bool  // by package
	broken   string           // why something did not build
	remarks  string           // standard error
}

// timed runs a test command in the clone. Its output goes to files, so that reading it is not timed.
func (c *clone) timed(ctx context.Context, cmd *exec.Cmd, env ...string) (*outcome, error) {
	if _, err := os.Stat(c.dir); err != nil {
		return &outcome{broken: "the current folder is not in this commit"}, context.Cause(ctx)
	}
	home := filepath.Dir(c.cache)
	stdout, err := os.Create(filepath.Join(home, "stdout"))
	if err != nil {
		return nil, err
	}
	stderr, err := os.Create(filepath.Join(home, "stderr"))
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.dir, slices.Concat(c.env, env), stdout, stderr
	began := time.Now()
	err = process.Run(ctx, cmd)
	wall := time.Since(began)
	status, ran := process.ExitCode(err)
	if ran {
		err = nil
	}
	events, outErr := os.ReadFile(stdout.Name())
	remarks, errErr := os.ReadFile(stderr.Name())
	if err := errors.Join(err, outErr, errErr, stdout.Close(), stderr.Close(), context.Cause(ctx)); err != nil {
		return nil, err
	}
	o := parse(events)
	if o.wall, o.remarks = wall, string(remarks); status != 0 && len(o.verdicts) == 0 && o.broken == "" {
		o.broken = cmp.Or(strings.Join(strings.Fields(o.remarks), " "), "exit status "+strconv.Itoa(status))
	}
	return o, nil
}

func parse(events []byte) *outcome {
	o := &outcome{verdicts: map[name]string{}, seconds: map[name]float64{}, cached: map[string]bool{}}
	complaint := ""
	for line := range bytes.Lines(events) {
		var e struct {
			Action, Package, Test, Output, FailedBuild string
			Elapsed                                    float64
		}
		if json.Unmarshal(line, &e) != nil {
			continue
		}
		switch n := (name{e.Package, e.Test}); e.Action {
		case "build-output":
			if complaint == "" && !strings.HasPrefix(e.Output, "#") {
				complaint = strings.TrimSpace(e.Output)
			}
		case runner.Output:
			if e.Test == "" && strings.HasPrefix(e.Output, "ok  \t") && strings.Contains(e.Output, "\t(cached)") {
				o.cached[e.Package] = true
			}
		case runner.Run, runner.Pass, runner.Fail, runner.Skip:
			if o.verdicts[n] = e.Action; e.Action == runner.Run {
				o.verdicts[n] = runner.Fail // unless it comes to an end
			}
			if e.Test != "" {
				// A test's own time leaves out that of its parallel subtests.
				o.seconds[n.top()] = max(o.seconds[n.top()], e.Elapsed, impact.Shortest)
			}
			if e.FailedBuild != "" {
				o.broken = cmp.Or(complaint, e.FailedBuild+" does not build")
			}
		}
	}
	return o
}

var summaryLine = regexp.MustCompile(`(?m)^winnow: ran \d+ of \d+`)

// reused reads from winnow's summary how many tests it reported without running them.
func (o *outcome) reused() int {
	words := strings.Fields(summaryLine.FindString(o.remarks))
	if len(words) == 0 {
		return 0
	}
	ran, _ := strconv.Atoi(words[2]) // the pattern lets only digits through
	all, _ := strconv.Atoi(words[4])
	return all - ran
}
