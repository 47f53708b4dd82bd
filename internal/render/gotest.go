// Package render prints what commands return.
package render

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/runner"
)

// A GoTest prints events as go test would with the same flags.
type GoTest struct {
	out     *bufio.Writer
	session *impact.Session

	// Text comes package by package, in order. Later packages wait their turn.
	order   []string
	waiting map[string]*transcript
}

// NewGoTest returns a printer for a session's run.
func NewGoTest(w io.Writer, session *impact.Session) *GoTest {
	g := &GoTest{out: bufio.NewWriterSize(w, 64<<10), session: session, order: session.Packages(), waiting: map[string]*transcript{}}
	for _, pkg := range g.order {
		g.waiting[pkg] = &transcript{verbose: session.Args.Verbose, tests: map[string]*strings.Builder{}}
	}
	return g
}

// Events prints events of a package, or keeps them for the package's turn.
func (g *GoTest) Events(pkg string, events []runner.Event) {
	for _, e := range events {
		if g.session.Args.JSON {
			g.printJSON(pkg, e)
		} else {
			g.waiting[pkg].add(e)
		}
	}
	g.flush()
}

// Done lets the next package have its turn.
func (g *GoTest) Done(pkg string) {
	g.waiting[pkg].done = true
	g.flush()
}

// Close ends the output of a run that had the given exit status.
func (g *GoTest) Close(status int) error {
	if args := g.session.Args; status != 0 && !args.JSON && len(args.Patterns) > 0 {
		_, _ = g.out.WriteString("FAIL\n") // Flush reports it
	}
	return g.out.Flush()
}

func (g *GoTest) flush() {
	for len(g.order) > 0 {
		t := g.waiting[g.order[0]]
		_, _ = t.text.WriteTo(g.out) // Close reports it
		if !t.done {
			break
		}
		delete(g.waiting, g.order[0])
		g.order = g.order[1:]
	}
	_ = g.out.Flush() // likewise
}

func (g *GoTest) printJSON(pkg string, e runner.Event) {
	if e.Kind == runner.Verbatim {
		_, _ = g.out.WriteString(e.Output) // Close reports it
		return
	}
	line := struct {
		Time            time.Time
		Action, Package string
		Test            string   `json:",omitempty"`
		Elapsed         *float64 `json:",omitempty"`
		Output          string   `json:",omitempty"`
		OutputType      string   `json:",omitempty"`
		Key, Value      string   `json:",omitempty"`
	}{Time: time.Now(), Action: e.Action, Package: pkg, Test: e.Test, Output: e.Output, Key: e.Key, Value: e.Value}
	if e.IsVerdict() {
		line.Elapsed = &e.Elapsed
	}
	if g.session.Tool.MarksErrors() && e.Kind != runner.Summary {
		line.OutputType = e.Kind
	} else if g.session.Tool.MarksErrors() && strings.HasPrefix(e.Output, "FAIL") {
		line.OutputType = runner.Frame
	}
	_ = json.NewEncoder(g.out).Encode(line) // likewise
}
