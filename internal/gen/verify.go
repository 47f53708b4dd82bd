package gen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/runner"
)

// elsewhere are the surroundings in which every test must pass, each in a new process.
var elsewhere = [][]string{
	{"TZ=UTC", "GOMAXPROCS=1"},
	{"TZ=Pacific/Kiritimati", "GOMAXPROCS=4", "LANG=tr_TR.UTF-8", "USER=someone", "NO_COLOR=1"},
	{"TZ=America/St_Johns", "LANG=C", "TERM=dumb"},
}

const maxDrafts = 12

// verify returns a file that the real go command compiles and vets, and whose new tests pass again and again. It leaves out those that do not.
func (g *generator) verify(ctx context.Context, tests []*test) (text []byte, functions []*function, err error) {
	vet := "all"
	for range maxDrafts {
		g.progress("checking the tests")
		if functions = g.arrange(tests); functions == nil {
			return nil, nil, nil
		} else if text, err = g.file(functions); err != nil {
			return nil, nil, err
		}
		binary, complaints, err := g.compile(ctx, text, vet)
		bad := g.blamed(text, functions, complaints)
		switch {
		case err != nil:
			return nil, nil, err
		case binary == "" && bad == nil && vet == "off":
			return nil, nil, fmt.Errorf("its tests do not build: %s", strings.TrimSpace(complaints))
		case binary == "" && bad == nil:
			vet = "off" // the complaints are of other files
			continue
		case binary != "":
			if bad, err = g.rerun(ctx, binary, functions); err != nil {
				return nil, nil, err
			}
		}
		if bad == nil {
			return text, functions, nil
		}
		g.report.Dropped += len(bad)
		tests = slices.DeleteFunc(tests, func(t *test) bool { return slices.Contains(bad, t) })
	}
	return nil, nil, errors.New("the new tests go on failing, whichever are left out")
}

// compile returns the test binary, or else what the compiler or vet said.
func (g *generator) compile(ctx context.Context, text []byte, vet string) (binary, complaints string, err error) {
	dir, err := os.MkdirTemp(g.scratch, "verify")
	if err != nil {
		return "", "", err
	}
	overlay, build := rewrite.NewOverlay(dir, rewrite.Options{}), new(gotool.Build)
	if err := errors.Join(overlay.Put(fileOf(g.Package), text), overlay.Finish(build)); err != nil {
		return "", "", err
	}
	var out bytes.Buffer
	binary = filepath.Join(dir, "new.test.exe")
	status, err := g.tree.Tool.Test(ctx, slices.Concat([]string{"-c", "-o", binary, "-overlay", build.Overlay, "-vet=" + vet, "-ldflags=-s -w"}, g.args.Build, []string{g.Package.ImportPath}), &out, &out)
	if status != 0 {
		binary = ""
	}
	return binary, out.String(), errors.Join(err, context.Cause(ctx))
}

var (
	complaint    = regexp.MustCompile(`_winnow_test\.go:(\d+)`)
	functionLine = regexp.MustCompile(`^func (Test\S+)\(`)
)

func (g *generator) blamed(text []byte, functions []*function, complaints string) (bad []*test) {
	lines := strings.Split(string(text), "\n")
	for _, match := range complaint.FindAllStringSubmatch(complaints, -1) {
		number, _ := strconv.Atoi(match[1]) // it is digits
		for number = min(number, len(lines)); number > 0 && !functionLine.MatchString(lines[number-1]); {
			number--
		}
		for _, f := range functions {
			if number > 0 && f.name == functionLine.FindStringSubmatch(lines[number-1])[1] && !slices.Contains(bad, f.tests[0]) {
				bad = append(bad, f.tests...)
			}
		}
	}
	return bad
}

// namesPerRun keeps a command line short enough for every system.
const namesPerRun = 250

// rerun runs the new tests in the sandbox, and returns those that fail. If the others are quick, it does so among them too.
func (g *generator) rerun(ctx context.Context, binary string, functions []*function) (bad []*test, err error) {
	box, dir, err := g.openBox(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = box.Close(), os.RemoveAll(dir) }() // the system clears its temporary folder
	if binary, err = share(binary, dir); err != nil {
		return nil, err
	}
	var names []string
	for _, f := range functions {
		names = append(names, f.name)
	}
	run := func(round, count int, limit time.Duration, only, skip []string) *runner.Result {
		args := &gotool.Args{Binary: []string{fmt.Sprint("-test.timeout=", limit), fmt.Sprint("-test.shuffle=", round+1), fmt.Sprint("-test.count=", count)}}
		return runner.Job{Tool: g.tree.Tool, Args: args, Binary: binary, Dir: g.Package.Dir, Only: only, Skip: skip, MaxOutput: 1 << 20, Run: func(ctx context.Context, cmd *exec.Cmd) error {
			cmd.Env = append(cmd.Env, elsewhere[round%len(elsewhere)]...)
			return box.Run(ctx, cmd)
		}}.Execute(ctx)
	}
	for round := range elsewhere {
		for some := range slices.Chunk(names, namesPerRun) {
			result := run(round, 8, time.Minute, some, nil)
			failed := failedIn(result, functions)
			if bad = append(bad, failed...); result.Failed && failed == nil {
				output := runner.Text(result.Events)
				return nil, errors.Join(context.Cause(ctx), fmt.Errorf("its test binary fails outside the new tests: %s %s", output[max(len(output)-1000, 0):], box.Refused(output)))
			}
		}
		if bad != nil {
			return bad, nil
		}
	}
	quick := max(g.Time/6, 2*time.Second)
	if !g.Package.HasTests() || run(0, 1, quick, nil, names).Failed {
		return nil, context.Cause(ctx)
	}
	for round := len(elsewhere); round < len(elsewhere)+2 && bad == nil; round++ {
		// Twice through, so that each test also comes after every other.
		with := func(n int) *runner.Result { return run(round, 2, time.Minute+2*quick, nil, names[n:]) }
		result := with(len(names))
		if bad = failedIn(result, functions); !result.Failed || bad != nil || with(0).Failed {
			continue
		}
		// One of the user's fails. Find the fewest of the new ones, from the first, with which it does.
		bad = functions[sort.Search(len(names)-1, func(last int) bool { return with(last + 1).Failed })].tests
	}
	return bad, context.Cause(ctx)
}

// failedIn returns the rows that failed in a run, or all of a function's if no row did.
func failedIn(result *runner.Result, functions []*function) (bad []*test) {
	for _, e := range result.Events {
		if e.Action != runner.Fail {
			continue
		}
		name, row, isRow := strings.Cut(e.Test, "/#")
		at := slices.IndexFunc(functions, func(f *function) bool { return f.name == name })
		if at < 0 {
			continue
		}
		tests := functions[at].tests
		if number, _ := strconv.Atoi(row); isRow && number < len(tests) {
			tests = tests[number : number+1]
		}
		if !slices.ContainsFunc(tests, func(t *test) bool { return slices.Contains(bad, t) }) {
			bad = append(bad, tests...)
		}
	}
	return bad
}
