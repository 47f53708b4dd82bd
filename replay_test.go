//go:build long

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/replay"
)

const replayedCode = `package m

const Limit = 1

func Sign(n int) int {
	if n < 0 {
		return -1
	}
	return 1
}

func Max() int { return Limit }
`

const replayedTests = `package m

import "testing"

func TestNegative(t *testing.T) { Sign(-1) }
func TestPositive(t *testing.T) { Sign(1) }
func TestNothing(t *testing.T)  {}
func TestMax(t *testing.T) {
	if Max() != 1 {
		t.Fail()
	}
}
`

const replayedDisputes = `package odd

import (
	"os"
	"testing"
)

func TestFlaky(t *testing.T) {
	if os.Mkdir(os.Getenv("OUTSIDE")+"/once", 0o777) == nil {
		t.Skip()
	}
}

func TestSpotsWinnow(t *testing.T) {
	if os.Getenv("WINNOW_CACHE") != os.Getenv("OUTSIDE") {
		t.Skip()
	}
}
`

// One history has every case, because each replay compiles the standard library afresh.
func TestReplay(t *testing.T) {
	t.Parallel()
	repo, temp, outside := t.TempDir(), t.TempDir(), t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", repo, "-c", "user.name=T", "-c", "user.email=t@example.com"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_DIR=.git", "GIT_WORK_TREE=.", "GIT_INDEX_FILE=.git/index")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	write := func(name, text string) {
		path := filepath.Join(repo, "module", name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	commit := func(subject, name, text string) {
		write(name, text)
		git("add", ".")
		git("commit", "-m", subject)
	}
	git("init")
	commit("before the module", "../README", "")
	write("go.mod", "module example.com/m\n\ngo 1.26\n")
	write("m_test.go", replayedTests)
	commit("first", "m.go", replayedCode)
	code := strings.Replace(replayedCode, "return -1", "return 0 - 1", 1)
	commit("one block", "m.go", code)
	commit("broken", "m.go", code+"var _ = missing\n")
	commit("a constant", "m.go", strings.Replace(code, "Limit = 1", "Limit = 2", 1))
	commit("disputes", "odd/odd_test.go", replayedDisputes)
	write("m.go", "not committed")
	status := git("status", "--porcelain", "--branch")

	cmd := exec.Command(filepath.Join(binDir, "winnow"), "replay", "-json", "-vet=off", "-html", filepath.Join(outside, "..", "replay.html"))
	var remarks strings.Builder
	cmd.Dir, cmd.Stderr = filepath.Join(repo, "module"), &remarks
	cmd.Env = append(cmd.Environ(), "TMPDIR="+temp, "TMP="+temp, "OUTSIDE="+outside, "WINNOW_CACHE="+outside)
	out, _ := cmd.Output() // the status is checked below
	var report replay.Report
	if err := json.Unmarshal(out, &report); err != nil || cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%v, %v\n%s%s", err, cmd.ProcessState, out, &remarks)
	}

	if page := readFile(t, filepath.Join(outside, "..", "replay.html")); !strings.Contains(string(page), "one block; ran 1 of 4 tests") {
		t.Error("the page lacks a commit")
	}
	var table strings.Builder
	if err := render.Replay(&table, &report, false); err != nil {
		t.Fatal(err)
	}
	// Of the 4 affected tests, 2 are new, 1 runs the edited block, and 1 fails by the constant.
	for _, want := range []string{
		`does not build: the current folder is not in this commit`,
		`x 4 4 100.0% 100.0% \(first run`,
		`x 4 1 25.0% \S+ one block`,
		`does not build: .*undefined: missing`,
		`x 4 \d 25.0% \S+ a constant`,
		`3 commits measured, 2 passed over`,
		`package 100.0% 40.0% .* 1 of 1`,
		`file 100.0% 50.0% .* 1 of 1`,
		`line 75.0% 100.0% .* 0 of 1`,
		`function 75.0% 75.0% .* 0 of 1`,
		`entity 100.0% 80.0% .* 1 of 1`,
		`minimised .* 1 of 1`,
		`def-use 100.0% 100.0% .* 1 of 1`,
		`dynamic slice 75.0% 100.0% .* 1 of 1`, // no test looks at what Sign returns
		`relevant slice 75.0% 100.0% .* 1 of 1`,
		`block \(winnow\) 100.0% 80.0% .* 1 of 1`, // a failure always runs again
		`tests fail under go test at 2 commits`,
		`odd TestFlaky: flaky`,
		`odd TestSpotsWinnow: DIFFERS \(go test: pass, winnow: skip\)`,
		`FAIL: 1 real difference`,
	} {
		if !regexp.MustCompile(strings.ReplaceAll(want, " ", " +")).MatchString(table.String()) {
			t.Errorf("want %s", want)
		}
	}
	if t.Failed() {
		t.Log("in:\n" + table.String())
	}

	if now := git("status", "--porcelain", "--branch"); now != status {
		t.Errorf("the user's tree went from\n%sto\n%s", status, now)
	}
	scratch, _ := filepath.Glob(filepath.Join(temp, "*")) // the patterns are well formed
	stored, _ := filepath.Glob(filepath.Join(outside, "v*"))
	if left := slices.Concat(scratch, stored); len(left) > 0 {
		t.Errorf("replay left %v", left)
	}
}
