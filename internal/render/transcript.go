package render

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/winnow/winnow/internal/runner"
)

const indent = "    "

// A transcript turns one package's events into the text that its binary prints when it is not
// asked for JSON: a subtest's result stands indented under its parent's, and without -v only
// failures show, each with its log.
type transcript struct {
	verbose bool
	held    bool // the text is shown only if the package fails
	text    bytes.Buffer
	done    bool
	inLog   bool

	tests   map[string]*strings.Builder // what goes under each unfinished test's result line
	current string                      // the test whose name was printed last
}

func (t *transcript) add(e runner.Event) {
	switch {
	case e.Action == runner.Run:
		t.tests[e.Test] = new(strings.Builder)
	case e.Action != runner.Output:
	case e.Kind == runner.Summary && t.held && !strings.HasPrefix(e.Output, "FAIL"):
		t.text.Reset()
		t.text.WriteString(e.Output)
	case e.Kind == runner.Frame && strings.HasPrefix(e.Output, "--- "):
		t.result(e)
	case e.Kind == runner.Frame && e.Test != "":
		if t.current = e.Test; t.verbose {
			t.text.WriteString(e.Output)
		}
	case !t.isLog(e):
		t.text.WriteString(e.Output)
	case !t.verbose:
		t.tests[e.Test].WriteString(e.Output)
	default:
		if t.current != e.Test {
			t.text.WriteString("=== NAME  " + e.Test + "\n")
		}
		t.current = e.Test
		t.text.WriteString(e.Output)
	}
}

var logMessage = regexp.MustCompile(`^    \S.*:\d+: `)

// isLog tells what a test logged from what it printed. A message starts with its place, and its further lines are indented twice.
func (t *transcript) isLog(e runner.Event) bool {
	t.inLog = t.tests[e.Test] != nil && (logMessage.MatchString(e.Output) || t.inLog && strings.HasPrefix(e.Output, indent+indent))
	return t.inLog
}

func (t *transcript) result(e runner.Event) {
	text := e.Output
	if under := t.tests[e.Test]; under != nil {
		text += under.String()
	}
	delete(t.tests, e.Test)
	if !t.verbose && !strings.HasPrefix(text, "--- FAIL") {
		return
	}
	// A subtest's own name may hold slashes.
	for parent := e.Test; strings.Contains(parent, "/"); {
		parent = parent[:strings.LastIndex(parent, "/")]
		if under := t.tests[parent]; under != nil {
			for line := range strings.Lines(text) {
				under.WriteString(indent + line)
			}
			return
		}
	}
	t.current = e.Test
	t.text.WriteString(text)
}
