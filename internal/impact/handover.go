package impact

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/runner"
)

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
