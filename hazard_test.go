package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"
)

var checkHazards = flag.Bool("check-hazards", false, "have go test confirm what each hazard is said to fail")

// TestHazards takes each module in testdata/hazards through edits that could make winnow skip a test wrongly.
//
// A module is a txtar archive whose tests pass. Its comment is a series of steps with blank lines between
// them. Each starts from the archive's files and the records of their first run, and has these lines:
//
//	# text                  what the hazard is
//	edit FILE "old" "new"   replace text that occurs once; the strings are in Go's syntax
//	move OLD NEW            rename a file or a folder
//	env NAME=VALUE          set a variable
//	first FLAG...           run winnow test with these flags, and ignore the result
//	fails TEST...           the tests that fail now
//	unforeseen TEST...      the same, where only running other tests shows it, so select may leave them out
//	breaks                  the run fails, though no test does
//	rejected                the compiler or vet rejects the module
//
// No edit may select TestBystander. Archives named *_unix.txtar do not run on Windows.
func TestHazards(t *testing.T) { takeHazards(t, "testdata/hazards") }

func takeHazards(t *testing.T, dir string) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(dir, "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no hazards: %v", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		t.Run(name, func(t *testing.T) {
			if strings.HasSuffix(name, "_unix") && runtime.GOOS == "windows" {
				t.Skip("needs Unix")
			}
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			m, files := newTrial(t), map[string]string{}
			for _, f := range archive.Files {
				files[f.Name] = string(f.Data)
			}
			m.write(files)
			if (&hazard{trial: *m}).judge("before any edit"); t.Failed() {
				return
			}
			for step := range strings.SplitSeq(strings.TrimSpace(string(archive.Comment)), "\n\n") {
				h := hazard{trial: *m}
				h.useCopyOfStore()
				h.take(step)
				for _, undo := range slices.Backward(h.undo) {
					undo()
				}
			}
		})
	}
}

// A hazard is one step being taken.
type hazard struct {
	trial
	undo     []func()
	failing  []string
	broken   bool
	fallback string // one that is expected
}

// useCopyOfStore keeps a step's failures from selecting tests in the next, where they could hide a miss.
func (h *hazard) useCopyOfStore() {
	store := h.t.TempDir()
	h.must(os.CopyFS(store, os.DirFS(h.store)))
	h.store = store
}

var stepWord = regexp.MustCompile("\"(\\\\.|[^\"\\\\])*\"|`[^`]*`|\\S+")

func (h *hazard) take(step string) {
	var foreseen []string
	for line := range strings.Lines(step) {
		words := stepWord.FindAllString(line, -1)
		for i, word := range words {
			if text, err := strconv.Unquote(word); err == nil {
				words[i] = text
			}
		}
		switch verb, args := words[0], words[1:]; {
		case verb == "#":
		case verb == "edit" && len(args) == 3:
			text, err := os.ReadFile(filepath.Join(h.dir, args[0]))
			h.must(err)
			if n := strings.Count(string(text), args[1]); n != 1 {
				h.t.Fatalf("%s holds %q %d times", args[0], args[1], n)
			}
			h.write(map[string]string{args[0]: strings.Replace(string(text), args[1], args[2], 1)})
			h.undo = append(h.undo, func() { h.write(map[string]string{args[0]: string(text)}) })
		case verb == "move" && len(args) == 2:
			from, to := filepath.Join(h.dir, args[0]), filepath.Join(h.dir, args[1])
			h.must(os.Rename(from, to))
			h.undo = append(h.undo, func() { h.must(os.Rename(to, from)) })
		case verb == "env":
			h.env = slices.Concat(h.env, args)
		case verb == "first":
			h.run("winnow", append([]string{"test"}, args...)...)
		case verb == "fails":
			h.failing, foreseen = append(h.failing, args...), append(foreseen, args...)
		case verb == "unforeseen":
			h.failing = append(h.failing, args...)
		case verb == "breaks":
			h.broken = true
		case verb == "rejected":
			h.broken, h.fallback = true, "plain"
		default:
			h.t.Fatalf("cannot read %q", line)
		}
	}

	if slices.Contains(h.selects(step, foreseen), "TestBystander") {
		h.t.Errorf("%s\nselect takes in a bystander:\n%s", step, h.run("winnow", "select", "-why").stdout)
	}
	h.judge(step)
	h.selects(step+"\nafter the run,", h.failing)
}

// selects returns the words that winnow select prints, which must include some tests.
func (h *hazard) selects(step string, tests []string) []string {
	selection := h.run("winnow", "select")
	words := strings.Fields(selection.stdout)
	for _, name := range tests {
		if !slices.Contains(words, name) {
			h.t.Errorf("%s\nselect leaves out %s:\n%s%s", step, name, selection.stdout, selection.stderr)
		}
	}
	return words
}

func (h *hazard) judge(step string) {
	runs := map[string]report{"winnow": h.test("winnow")}
	if *checkHazards {
		runs["go"] = h.test("go", "-count=1")
	}
	slices.Sort(h.failing)
	for program, got := range runs {
		if !slices.Equal(got.failures(), h.failing) || (got.status != 0) != (h.broken || len(h.failing) > 0) ||
			got.fallback != "" && got.fallback != h.fallback {
			h.t.Errorf("%s\n%s test fails %v with status %d, want %v:\n%s", step, program, got.failures(), got.status, h.failing, got.text)
		}
	}
}

// A trial is a module on disk with a store of its own.
type trial struct {
	t     *testing.T
	dir   string
	store string
	env   []string
}

func newTrial(t *testing.T) *trial {
	root := t.TempDir()
	m := &trial{t: t, dir: filepath.Join(root, "m"), store: filepath.Join(root, "store")}
	m.env = append(os.Environ(), "WINNOW_OFF=", "GOFLAGS=", "GOWORK=off", "GOTOOLCHAIN=local", "TZ=UTC")
	m.write(map[string]string{"go.mod": "module example.com/m\n\ngo 1.26\n"})
	return m
}

func (m *trial) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *trial) write(files map[string]string) {
	for name, text := range files {
		path := filepath.Join(m.dir, name)
		m.must(os.MkdirAll(filepath.Dir(path), 0o777))
		m.must(os.WriteFile(path, []byte(text), 0o666))
	}
}

// run runs go or winnow on all of the module's packages.
func (m *trial) run(program string, args ...string) result {
	return m.command(program, append(args, "./...")...)
}

func (m *trial) command(program string, args ...string) result {
	if program == "winnow" {
		program = filepath.Join(binDir, program)
	}
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(m.t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = m.dir, append(slices.Clip(m.env), "WINNOW_CACHE="+m.store), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		m.must(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// A report is what one run said of the top-level tests, whose names are unique in the module.
type report struct {
	verdicts map[string]string
	values   map[string]string // what each logged after the word "value"
	profile  []byte
	status   int
	ran      int    // by winnow's own count
	fallback string // one that winnow took, which would hide a fault
	text     string
}

var (
	loggedValue = regexp.MustCompile(`: value (.*)`)
	ranCount    = regexp.MustCompile(`winnow: ran (\d+) of`)
)

func (m *trial) test(program string, flags ...string) report {
	return m.read(program, m.run(program, append([]string{"test", "-json"}, flags...)...))
}

func (m *trial) read(program string, out result) report {
	r := report{verdicts: map[string]string{}, values: map[string]string{}, status: out.status}
	var text strings.Builder
	for line := range strings.Lines(out.stdout) {
		var event struct{ Action, Test, Output string }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			m.t.Fatalf("%s test printed %q: %v", program, line, err)
		}
		text.WriteString(event.Output)
		if value := loggedValue.FindStringSubmatch(event.Output); value != nil {
			r.values[event.Test] += value[1]
		}
		if event.Test != "" && !strings.Contains(event.Test, "/") && slices.Contains([]string{"pass", "fail", "skip"}, event.Action) {
			r.verdicts[event.Test] = event.Action
		}
	}
	r.text = text.String() + out.stderr
	if count := ranCount.FindStringSubmatch(out.stderr); count != nil {
		r.ran, _ = strconv.Atoi(count[1]) // it matched digits
	} else if program == "winnow" {
		m.t.Fatalf("winnow did not say how many tests ran:\n%s", r.text)
	}
	for name, message := range fallbacks {
		if message.MatchString(out.stderr) {
			r.fallback = name
		}
	}
	return r
}

func (r report) failures() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.verdicts)), func(name string) bool { return r.verdicts[name] != "fail" })
}

// differenceFrom says how winnow's report departs from go test's. It is empty if they agree.
func (r report) differenceFrom(want report) string {
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(want.verdicts)) {
		if r.verdicts[name] != want.verdicts[name] || r.values[name] != want.values[name] {
			faults = append(faults, fmt.Sprintf("%s: winnow says %q with value %s, go test %q with value %s",
				name, r.verdicts[name], r.values[name], want.verdicts[name], want.values[name]))
		}
	}
	if len(r.verdicts) != len(want.verdicts) || r.status != want.status {
		faults = append(faults, fmt.Sprintf("winnow reports %d tests and exits with %d, go test %d and %d",
			len(r.verdicts), r.status, len(want.verdicts), want.status))
	}
	if differences := diff.Diff("go test", want.profile, "winnow", r.profile); differences != nil {
		faults = append(faults, string(differences))
	}
	if r.fallback != "" {
		faults = append(faults, fmt.Sprintf("winnow fell back (%s):\n%s", r.fallback, r.text))
	}
	return strings.Join(faults, "\n")
}
