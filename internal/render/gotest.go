// Package render prints what commands return.
package render

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/results"
	"github.com/winnow/winnow/internal/runner"
)

// A Format says how go test would print a run.
type Format struct {
	Packages      []string
	Verbose, JSON bool
	Named         bool // the packages were, so what those that pass print is not shown
	Typed         bool // output has a type in JSON
	Detailed      bool // events come even if they are not to be shown
}

// FormatOf returns a session's format.
func FormatOf(s *impact.Session) Format {
	return Format{s.Packages(), s.Args.Verbose, s.Args.JSON, len(s.Args.Patterns) > 0, s.Tool.MarksErrors(), s.Detailed}
}

// Results prints a finished run.
func Results(w io.Writer, t *results.Tests, f Format) error {
	for _, p := range t.Packages {
		f.Packages = append(f.Packages, p.Path)
	}
	f.Named, f.Typed, f.Detailed = true, t.Typed, true
	g := NewGoTest(w, f)
	for _, p := range t.Packages {
		for _, e := range p.Events {
			if e.Action == runner.BuildOutput && !f.JSON {
				g.waiting[p.Path].text.WriteString(e.Output)
			}
		}
		g.Events(p.Path, p.Events)
		g.Done(p.Path)
	}
	return g.Close(t.Summary.Status)
}

// A GoTest prints events as go test would with the same flags.
type GoTest struct {
	out    *bufio.Writer
	format Format

	// Text comes package by package, in order. Later packages wait their turn.
	order   []string
	waiting map[string]*transcript
}

// NewGoTest returns a printer for a run.
func NewGoTest(w io.Writer, f Format) *GoTest {
	g := &GoTest{out: bufio.NewWriterSize(w, 64<<10), format: f, order: f.Packages, waiting: map[string]*transcript{}}
	for _, pkg := range g.order {
		g.waiting[pkg] = &transcript{verbose: f.Verbose, held: f.Detailed && f.Named && !f.Verbose, tests: map[string]*strings.Builder{}}
	}
	return g
}

// Events prints events of a package, or keeps them for the package's turn.
func (g *GoTest) Events(pkg string, events []runner.Event) {
	for _, e := range events {
		if g.format.JSON {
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
	if status != 0 && !g.format.JSON && g.format.Named {
		_, _ = g.out.WriteString("FAIL\n") // Flush reports it
	}
	return g.out.Flush()
}

func (g *GoTest) flush() {
	for len(g.order) > 0 {
		t := g.waiting[g.order[0]]
		if !t.held || t.done {
			_, _ = t.text.WriteTo(g.out) // Close reports it
		}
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
	if e.Action == runner.BuildOutput || e.Action == runner.BuildFail {
		_ = json.NewEncoder(g.out).Encode(struct { // likewise
			ImportPath, Action string
			Output             string `json:",omitempty"`
		}{e.Key, e.Action, e.Output})
		return
	}
	line := struct {
		Time            time.Time
		Action, Package string
		Test            string   `json:",omitempty"`
		Elapsed         *float64 `json:",omitempty"`
		Output          string   `json:",omitempty"`
		OutputType      string   `json:",omitempty"`
		FailedBuild     string   `json:",omitempty"`
		Key, Value      string   `json:",omitempty"`
	}{Time: time.Now(), Action: e.Action, Package: pkg, Test: e.Test, Output: e.Output, Key: e.Key, Value: e.Value}
	if e.IsVerdict() {
		line.Elapsed, line.FailedBuild, line.Value = &e.Elapsed, e.Value, ""
	}
	if g.format.Typed && e.Kind != runner.Summary {
		line.OutputType = e.Kind
	} else if g.format.Typed && strings.HasPrefix(e.Output, "FAIL") {
		line.OutputType = runner.Frame
	}
	_ = json.NewEncoder(g.out).Encode(line) // likewise
}
