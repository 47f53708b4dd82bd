//go:build long

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	completion = regexp.MustCompile(`winnow completion \w+`)
	namedFile  = regexp.MustCompile("(?s)<!-- (\\S+) -->\n```\\w*\n(.*?)```")

	// These set up the user's machine, or need another program or a sandbox that it may lack.
	notRun = regexp.MustCompile(`^go (install|run|test \./)|WINNOW_SANDBOX=|gotestsum`)
)

// prepare makes the example a quick repository with a change, and gives it the files that the manual's commands name.
const prepare = `sed -i.old 's/time.Sleep(\(.*\))/time.Sleep(0)/' */*_test.go && rm */*.old
	git init -q && git add . && git -c user.name=T -c user.email=t@example.com -c commit.gpgsign=false commit -qm first
	git update-ref refs/remotes/origin/main HEAD
	git clone -q . ../old
	sed -i.old 's/return 499/return 500 - 1/' price/price.go && rm price/*.old
	printf 'test,requirement\na,1\nb,2\n' | tee coverage.csv > faults.csv`

// TestManual runs the commands of each page in turn, in a copy of the example. A block after <!-- NAME --> is a file.
func TestManual(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join("docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range append(pages, "README.md") {
		text := string(readFile(t, page))
		var lines []string
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			for line := range strings.Lines(block[1]) {
				if line = strings.TrimSpace(line); line != "" && !notRun.MatchString(line) {
					lines = append(lines, line)
				}
			}
		}
		if lines == nil {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			m, sh := shop(t)
			for _, file := range namedFile.FindAllStringSubmatch(text, -1) {
				m.must(os.WriteFile(filepath.Join(m.dir, file[1]), []byte(file[2]), 0o666))
			}
			sh(prepare)
			for _, line := range lines {
				if setting, ok := strings.CutPrefix(line, "export WINNOW_REMOTE="); ok {
					address, _ := startSeaweed(t)
					m.useServer("http://"+address, "writer", "WINNOW_REMOTE="+strings.Replace(setting, "bucket", "records", 1))
				} else {
					sh(runnable(line))
				}
			}
		})
	}
}

// runnable makes of a line of the manual a script that ends, and that fails if the line is wrong.
func runnable(line string) string {
	switch {
	case strings.Contains(line, "winnow watch"):
		command, _, _ := strings.Cut(line, "#")
		return `log=$(mktemp); ` + command + ` >"$log" 2>&1 &
			until grep -q 'waiting for changes' "$log"; do kill -0 $!; sleep 0.1; done
			kill $!; wait $!; cat "$log"; grep -q '^ok' "$log"; rm "$log"`
	case strings.Contains(line, "winnow replay"):
		// A replay compiles the standard library afresh, which is for TestReplay. Here it gets as far as the history.
		return "{ (" + line + "\n) || true; } 2>&1 | grep -E 'a history of two commits|no commit gives a fault'"
	case strings.Contains(line, "winnow completion"):
		// Only bash is sure to be there, and the user's own files are left alone.
		return completion.FindString(line) + " | grep __complete"
	case strings.Contains(line, "-shard 2/4"):
		line = "for k in 1 2 3 4; do " + strings.NewReplacer("2/4", "$k/4", "2.winnow", "$k.winnow").Replace(line) + "\ndone"
	}
	// A gate that is missed exits with 1. A command that is wrong exits with 2.
	return "(" + line + "\n) || test $? = 1"
}
