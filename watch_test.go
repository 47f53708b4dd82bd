//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A watching is winnow watch at work in a folder. Scripts cannot follow the output of a command that still runs.
type watching struct {
	*testing.T
	dir   string
	lines chan string
}

func startWatch(t *testing.T, folder string, files map[string]string) *watching {
	t.Parallel()
	w := &watching{t, t.TempDir(), make(chan string, 1000)}
	w.write("go.mod", "module example.com/m\n\ngo 1.26\n")
	for name, text := range files {
		w.write(name, text)
	}
	from, to, err := os.Pipe()
	w.check(err)
	cmd := exec.Command(filepath.Join(binDir, "winnow"), "watch", "./...")
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(w.dir, folder), to, to
	cmd.Env = append(cmd.Environ(), "WINNOW_CACHE="+t.TempDir(), "WINNOW_OFF=", "OUTSIDE="+t.TempDir())
	w.check(cmd.Start())
	w.check(to.Close())
	go func() {
		defer close(w.lines)
		for lines := bufio.NewScanner(from); lines.Scan(); {
			w.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		w.check(cmd.Process.Signal(os.Interrupt))
		w.check(cmd.Wait())
	})
	return w
}

func (w *watching) check(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *watching) path(name string) string { return filepath.Join(w.dir, name) }

// write saves a file by rename, as many editors do.
func (w *watching) write(name, text string) {
	w.check(os.MkdirAll(filepath.Dir(w.path(name)), 0o777))
	w.check(os.WriteFile(w.path(name+"~"), []byte(text), 0o666))
	w.check(os.Rename(w.path(name+"~"), w.path(name)))
}

// prints requires the output up to the next pause to match a pattern.
func (w *watching) prints(pattern string) {
	w.Helper()
	text := ""
	for deadline := time.After(3 * time.Minute); !strings.HasSuffix(text, "waiting for changes\n"); {
		select {
		case line, ok := <-w.lines:
			if text += line + "\n"; !ok {
				w.Fatalf("winnow ended after:\n%s", text)
			}
		case <-deadline:
			w.Fatalf("no pause after:\n%s", text)
		}
	}
	if !regexp.MustCompile("(?s)" + pattern).MatchString(text) {
		w.Fatalf("want %s in:\n%s", pattern, text)
	}
}

func watchedTest(pkg, imports, body string) string {
	return "package " + pkg + "\nimport (\"testing\";" + imports + ")\nfunc TestIt(t *testing.T) {\n" + body + "\n}\n"
}

func TestWatchFollowsEdits(t *testing.T) {
	const good = "package z\nfunc One() int { return 1 }\n"
	w := startWatch(t, ".", map[string]string{
		"a/a_test.go":   watchedTest("a", `"os"`, `if b, _ := os.ReadFile("testdata/in"); string(b) != "ok" { t.Error("bad input") }`),
		"a/testdata/in": "ok",
		"z/z.go":        good,
		"z/z_test.go":   watchedTest("z", "", `if One() != 1 { t.Error("not one") }`),
	})
	w.prints(`ran 2 of 2`)

	// None of these is worth a run.
	w.write("z/.z.go.swp", "swap")
	w.write("README", "no test reads this")
	w.write("z/z.go", good)
	time.Sleep(200 * time.Millisecond)
	w.write("z/z.go", strings.Replace(good, "1", "2", 1))
	w.prints(`^\nwinnow: z/z.go changed\n.*not one.*ran 1 of 2`)

	w.write("z/z.go", "package z\nfunc One() int { return two }\n")
	w.prints(`undefined: two`)
	w.write("z/z.go", strings.Replace(good, "1", "3 - 2", 1))
	w.prints(`ok  \texample.com/m/z.*ok  \texample.com/m/a`) // the last failure comes first

	w.write("a/testdata/in", "spoilt")
	w.prints(`a/testdata/in changed.*bad input`)
	w.write("a/testdata/in", "ok")
	w.prints(`ok  \texample.com/m/a`)

	w.write("go.mod", "nonsense\n")
	w.prints(`unknown directive`)
	w.write("go.mod", "module example.com/m\n\ngo 1.26\n")
	w.prints(`ran 0 of 2`)
}

func TestWatchFollowsFolders(t *testing.T) {
	w := startWatch(t, ".", map[string]string{"m.go": "package m\n"})
	w.prints(`no test files`)
	w.write("new/deep/d.go", "package deep\n")
	w.prints(`m/new/deep\t`)
	w.check(os.Rename(w.path("new"), w.path("moved")))
	w.prints(`m/moved/deep\t`)
	w.write("moved/deep/d.go", "package deep\nvar _ = missing\n")
	w.prints(`moved/deep/d.go changed.*undefined: missing`)

	// A branch switch removes folders and makes them again.
	w.check(os.RemoveAll(w.path("moved")))
	w.write("moved/deep/d.go", "package deep\n")
	w.prints(`m/moved/deep\t\[no test files`)
	w.write("moved/deep/d.go", "package deep\nvar _ = absent\n")
	w.prints(`undefined: absent`)
}

func TestWatchFollowsImportsAndEmbeds(t *testing.T) {
	w := startWatch(t, "app", map[string]string{
		"app/go.mod":          "module app\ngo 1.26\nrequire lib v0.0.0\nreplace lib => ../lib\n",
		"app/a_test.go":       watchedTest("app", `"lib";"app/.gen/g";"app/testdata/d"`, `t.Error(lib.Text, g.Text, d.Text)`),
		"app/.gen/g/g.go":     "package g\nconst Text = 1\n",
		"app/testdata/d/d.go": "package d\nconst Text = 2\n",
		"lib/go.mod":          "module lib\ngo 1.26\n",
		"lib/lib.go":          "package lib\nimport _ \"embed\"\n//go:embed text/*.txt\nvar Text string\n",
		"lib/text/a.txt":      "before",
	})
	w.prints(`before`)
	w.write("lib/text/a.txt", "after")
	w.prints(`after 1 2`)

	// Imported packages count wherever they lie.
	w.write("app/.gen/g/g.go", "package g\nconst Text = 3\n")
	w.prints(`after 3 2`)
	w.write("app/testdata/d/d.go", "package d\nconst Text = 4\n")
	w.prints(`after 3 4`)
}

func TestWatchCancelsOutdatedRun(t *testing.T) {
	began := filepath.Join(t.TempDir(), "began")
	w := startWatch(t, ".", map[string]string{
		"m_test.go": watchedTest("m", `"os";"time"`, "os.WriteFile(`"+began+"`, nil, 0o666); time.Sleep(time.Hour)"),
	})
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(began); err == nil {
			break
		}
	}
	w.write("m_test.go", watchedTest("m", "", ""))
	w.prints(`^\nwinnow: m_test.go changed\nok .*ran 1 of 1`)
}

func TestWatchOutlastsTestsThatWrite(t *testing.T) {
	for name, file := range map[string]string{"data": `"out.txt"`, "source": `"stamp.go"`, "new files": `fmt.Sprint("f", now, ".go")`} {
		t.Run(name, func(t *testing.T) {
			w := startWatch(t, ".", map[string]string{
				"stamp.go": "package m\n",
				"m_test.go": watchedTest("m", `"fmt";"os";"time"`, `now := time.Now().UnixNano(); os.ReadFile("out.txt"); os.ReadDir(".")
					os.WriteFile(`+file+`, fmt.Appendln(nil, "package m //", now), 0o666); t.Fail()`),
			})
			w.prints(`the tests seem to write`)
			select {
			case line := <-w.lines:
				t.Errorf("after the pause came %q", line)
			case <-time.After(300 * time.Millisecond):
			}
		})
	}
}
