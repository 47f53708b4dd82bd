package impact

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/runner"
)

// handOver leaves packages to plain go test: together, but for those that other shards have a part of.
func (r *run) handOver(ctx context.Context, suites []*suite) {
	var whole []*suite
	var work sync.WaitGroup
	for _, s := range r.suites {
		var own []string
		for _, t := range s.tests {
			if t.allowed && !t.foreign && !t.isMain() {
				own = append(own, t.name)
			}
		}
		switch {
		case !slices.Contains(suites, s):
		case slices.ContainsFunc(s.tests, func(t *test) bool { return t.foreign }):
			work.Go(func() {
				r.plainSlots <- struct{}{}
				defer func() { <-r.plainSlots }()
				r.goTest(ctx, []*suite{s}, "-run=^("+strings.Join(own, "|")+")$")
			})
		default:
			whole = append(whole, s)
		}
	}
	r.goTest(ctx, whole)
	work.Wait()
}

func (r *run) goTest(ctx context.Context, suites []*suite, flags ...string) {
	var paths []string
	for _, s := range suites {
		paths = append(paths, s.pkg.ImportPath)
		defer r.done(s.pkg.ImportPath)
	}
	if len(paths) == 0 || ctx.Err() != nil || r.Args.FailFast && r.failed.Load() {
		return
	}
	named, relay, profile := paths, r.relay, ""
	if len(paths) == len(r.Tree.Targets) {
		named = r.Args.Patterns // a pattern that is wrong has no import path
	}
	if r.Detailed {
		flags, relay = append(flags, "-json"), r.relayEvents
	}
	var err error
	if r.Args.CoverMode != "" {
		var dir string
		dir, err = r.newFolder()
		profile = filepath.Join(dir, "cover.out")
		flags = append(flags, "-coverprofile="+profile)
	}
	status := 1
	if err == nil {
		lines, out := io.Pipe()
		var reading sync.WaitGroup
		reading.Go(func() { relay(lines, paths) })
		status, err = r.Tool.Test(ctx, append([]string{"-count=1"}, r.Args.For(named, flags...)...), out, r.Stderr)
		_ = out.Close() // closing a pipe cannot fail
		reading.Wait()
	}
	if err != nil {
		status = 1
		r.emit(paths[0], runner.Event{Action: runner.Output, Kind: runner.Verbatim, Output: "winnow: go test: " + err.Error() + "\n"})
	}
	text, _ := os.ReadFile(profile) // there is none without -cover, or if go test did not get far
	r.tally(func(sum *Summary) {
		sum.Plain, sum.Status, sum.Profiles[paths[0]] = sum.Plain+len(paths), max(sum.Status, status), coverage.Parse(text)
		for _, s := range suites {
			if status == 0 {
				sum.PlainWhy = cmp.Or(sum.PlainWhy, s.problem, strings.TrimSuffix(s.plain, ","))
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
		case line[0] == '\t' && len(fields) > 1 && fields[1] == "coverage:" && slices.Contains(paths, fields[0]):
			pass(fields[0])
		}
	}
}

var frame = regexp.MustCompile(`^(=== [A-Z]+ |--- (PASS|FAIL|SKIP): |(PASS|FAIL)\n)`)

// relayEvents passes on the output of go test -json as the events that winnow's own runs give.
func (r *run) relayEvents(from io.Reader, paths []string) {
	builds := map[string][]runner.Event{} // until a package says that it failed by them
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadBytes('\n')
		var e struct {
			runner.Event
			Package, ImportPath, FailedBuild, OutputType string
		}
		switch bad := json.Unmarshal(line, &e); {
		case err != nil && len(line) == 0:
			return
		case bad != nil:
			r.emit(paths[0], runner.Event{Action: runner.Output, Kind: runner.Verbatim, Output: string(line)})
		case e.ImportPath != "":
			if e.Key = e.ImportPath; !r.Args.JSON {
				_, _ = io.WriteString(r.Stderr, e.Output) // as go test would
			}
			builds[e.ImportPath] = append(builds[e.ImportPath], e.Event)
		default:
			isClosing := slices.ContainsFunc([]string{"ok  \t", "FAIL\t", "?   \t", "\t"}, func(start string) bool {
				return strings.HasPrefix(e.Output, start+e.Package)
			})
			if e.Kind = e.OutputType; e.Test == "" && isClosing {
				e.Kind = runner.Summary
			} else if frame.MatchString(e.Output) && (e.Test == "") == (len(e.Output) == len("PASS\n")) {
				e.Kind = runner.Frame
			}
			if e.Value = cmp.Or(e.FailedBuild, e.Value); !slices.Contains(paths, e.Package) {
				e.Package = paths[0]
			}
			r.emit(e.Package, append(slices.Clip(builds[e.FailedBuild]), e.Event)...)
		}
	}
}
