package runner

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/gotool"
)

// execute runs a job whose binary prints some text, a byte at a time, with ^ for the mark of a frame.
func execute(t *testing.T, j Job, release, text string, err error) *Result {
	j.Tool, j.Args = &gotool.Tool{Env: map[string]string{"GOVERSION": release}}, gotool.ParseArgs("", []string{"."})
	j.Run = func(_ context.Context, cmd *exec.Cmd) error {
		for _, c := range []byte(strings.ReplaceAll(text, "^", "\x16")) {
			if n, err := cmd.Stdout.Write([]byte{c}); n != 1 || err != nil {
				t.Fatalf("wrote %d bytes: %v", n, err)
			}
		}
		return err
	}
	return j.Execute(t.Context())
}

func describe(events []Event) string {
	var lines []string
	for _, e := range events {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(e.Action, e.Test, e.Kind, e.Key, strings.ReplaceAll(e.Value, " ", "_"))), " "))
	}
	return strings.Join(lines, "; ")
}

func TestEvents(t *testing.T) {
	for text, want := range map[string]string{
		"^=== RUN   TestA\nno newline^--- PASS: TestA (0.00s)\nlate\n^PASS\n": "run TestA; output TestA frame; output TestA; output TestA frame; output TestA; pass TestA; output frame",
		"^=== PAUSE TestA\n^=== CONT  TestB\n^=== NAME  TestA\nx\n":           "output TestA frame; pause TestA; cont TestB; output TestB frame; output TestA",
		"^=== ATTR  TestA key two words\n":                                    "attr TestA key two_words; output TestA frame",
		"^--- SKIP: TestA (0.00s)\n^=== RUN   TestB\n":                        "output TestA frame; skip TestA; run TestB; output TestB frame",
		"--- FAIL: TestA (0.00s)\n^\n^===\n^other":                            "output; output; output; output",
	} {
		if got := describe(execute(t, Job{}, "go1.26", text, nil).Events); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestErrorMarksCameWithGo127(t *testing.T) {
	const text = "\x0fone\ntwo\x0e\na\x1b\x16b\x1b\x1b\x1b[0m\n"
	events := execute(t, Job{}, "go1.27", text, nil).Events
	if describe(events) != "output error; output error-continue; output" || Text(events) != "one\ntwo\na\x16b\x1b\x1b[0m\n" {
		t.Errorf("got %s, with the text %q", describe(events), Text(events))
	}
	if got := Text(execute(t, Job{}, "go1.26", "\x0fone\n", nil).Events); got != "\x0fone\n" {
		t.Errorf("under Go 1.26 the text is %q", got)
	}
}

func TestResultDividesOutputAmongTests(t *testing.T) {
	r := execute(t, Job{}, "go1.26", "before\n^=== RUN   TestA\n^--- FAIL: TestA/sub (0.10s)\n^--- FAIL: TestA (1.25s)\n^=== NAME\nbetween\n^FAIL\nafter", nil)
	a := r.Tests["TestA"]
	got := [...]string{Text(r.Before), Text(a.Events), Text(r.After), a.Verdict}
	want := [...]string{"before\n", "--- FAIL: TestA/sub (0.10s)\n--- FAIL: TestA (1.25s)\nbetween\n", "after\n", Fail}
	if got != want || a.Elapsed != 1.25 || !r.Finished || len(r.Tests) != 1 {
		t.Errorf("got %q in %+v, want %q", got, r, want)
	}
}

func TestWarningOfNoTestsIsNobodysOutput(t *testing.T) {
	r := execute(t, Job{}, "go1.26", "testing: warning: no tests to run\n^PASS\n", nil)
	if !Mentions(r.Events, NoTests) || r.Before != nil || r.Startup != 0 || !r.Finished {
		t.Errorf("got %+v", r)
	}
}

func TestRunEndsWithItsPackageVerdict(t *testing.T) {
	r := execute(t, Job{}, "go1.26", "^=== RUN   TestA\n^--- PASS: TestA (0s)\n^PASS\nafter\n", nil)
	if Text(r.After) != "after\n" || r.Startup <= 0 || r.Startup > r.Elapsed {
		t.Errorf("got %+v", r)
	}
}

func TestFailures(t *testing.T) {
	crash := errors.New("signal: killed")
	for _, c := range []struct {
		text string
		err  error
		want string
	}{
		{"^--- PASS: TestA (0s)\n^--- SKIP: TestB (0s)\n", nil, ""},
		{"^--- PASS: TestA (0s)\n", crash, "TestMain"},
		{"^--- FAIL: TestB (0s)\n^--- PASS: TestB (0s)\n^=== RUN   TestA\n^--- PASS: TestA/sub (0s)\n", crash, "TestA TestB"},
	} {
		r := execute(t, Job{}, "go1.26", c.text, c.err)
		if got := strings.Join(r.Failures(), " "); got != c.want || r.Finished || Mentions(r.Events, "killed") != (c.err != nil) {
			t.Errorf("%q: got %q, want %q; it printed %q", c.text, got, c.want, Text(r.Events))
		}
	}
}

func TestMaxOutputKeepsFrames(t *testing.T) {
	r := execute(t, Job{MaxOutput: 4}, "go1.26", "one\ntwo\n^--- FAIL: TestA (0s)\n", nil)
	if got := Text(r.Events); got != "one\n--- FAIL: TestA (0s)\n" {
		t.Errorf("got %q", got)
	}
}

func TestSparedSubtestsAreReportedBeforeTheirTestEnds(t *testing.T) {
	var seen []Event
	execute(t, Job{
		Spared: map[string]Spared{"TestA": {Events: []Event{{Action: Pass, Test: "TestA/old"}}}},
		Watch:  func(e Event) { seen = append(seen, e) },
	}, "go1.26", "^=== RUN   TestA\n^--- PASS: TestA (0s)\n", nil)
	if got := describe(seen); got != "run TestA; output TestA frame; pass TestA/old; output TestA frame; pass TestA" {
		t.Errorf("got %s", got)
	}
}

func TestArguments(t *testing.T) {
	for _, c := range []struct {
		job        Job
		line, want string
	}{
		{Job{}, "-run=A", "-test.run=A"},
		{Job{Only: []string{"TestA", "TestB"}}, "-run=A -short", "-test.run=^(TestA|TestB)$ -test.short=true"},
		{Job{Skip: []string{"TestA", "TestB"}}, "", "-test.skip=^(TestA|TestB)$"},
		{Job{Skip: []string{"TestA"}}, "-skip=Slow", "-test.skip=Slow|^(TestA)$"},
		{Job{Spared: map[string]Spared{"TestA": {Subtests: []string{"TestA/1+1", "TestA/b"}}}}, "", `-test.skip=^TestA$/^(1\+1|b)$`},
	} {
		c.job.Args = gotool.ParseArgs("", strings.Fields(c.line))
		got := slices.DeleteFunc(c.job.arguments(), func(word string) bool { return word == "-test.timeout=10m0s" })
		if want := "-test.paniconexit0 -test.v=test2json " + c.want; strings.Join(got, " ") != want || !c.job.Fits() {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	if (Job{Args: new(gotool.Args), Only: []string{strings.Repeat("x", MaxPattern)}}).Fits() {
		t.Error("a pattern of the greatest length fits, with more beside it")
	}
}
