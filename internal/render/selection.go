package render

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/source"
)

// Selection prints the selected tests, one a line. With why it prints every test, with its class and reason.
// Places are relative to dir.
func Selection(w io.Writer, choices []impact.Choice, dir string, why, asJSON bool) error {
	out := bufio.NewWriter(w)
	for _, c := range choices {
		switch reason := c.Reason.Text; {
		case !why && !c.Runs():
		case asJSON:
			_ = json.NewEncoder(out).Encode(struct { // Flush reports it
				Package, Test string
				Class         impact.Class
				Reason        string `json:",omitempty"`
				File          string `json:",omitempty"`
				Line, Column  int    `json:",omitempty"`
			}{c.Package, c.Test, c.Class, reason, relative(dir, c.Reason.Place.Path), c.Reason.Place.Line, c.Reason.Place.Column})
		case !why:
			fmt.Fprintln(out, c.Package, c.Test)
		case reason == "":
			fmt.Fprintf(out, "%s %s\t%s\n", c.Package, c.Test, c.Class)
		default:
			fmt.Fprintf(out, "%s %s\t%s\t%s\n", c.Package, c.Test, c.Class, At(dir, c.Reason.Place, strings.ReplaceAll(reason, "\n", "; ")))
		}
	}
	return out.Flush()
}

// At puts a place before text in the form that editors can jump to.
func At(dir string, place source.Place, text string) string {
	if place.Path == "" {
		return text
	}
	return fmt.Sprintf("%s:%d:%d: %s", relative(dir, place.Path), max(place.Line, 1), max(place.Column, 1), text)
}

func relative(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil {
		return rel
	}
	return path
}

// Summary prints the failures that a second run overturned, and one line on what ran.
func Summary(w io.Writer, s impact.Summary, count int) {
	for _, o := range s.Overturned {
		fmt.Fprintf(w, "winnow: %s %s failed, then passed with the tests before it and no probes. It is flaky, or relies on something that winnow cannot see. The failure:\n", o.Package, o.Test)
		for line := range strings.Lines(o.Output) {
			fmt.Fprint(w, indent, line)
		}
	}
	for _, d := range s.Discrepancies {
		fmt.Fprintln(w, "winnow: AUDIT FAILED:", discrepancy(d))
	}
	line := tally(s)
	if count != 0 {
		line += fmt.Sprintf(" (-count=%d runs everything)", count)
	}
	if s.Confirming > 0 {
		line += fmt.Sprintf("; %d ran only to confirm a failure", s.Confirming)
	}
	if s.Audited > 0 {
		line += fmt.Sprintf("; audited %d, of which %d differed", s.Audited, len(s.Discrepancies))
	}
	if s.Plain > 0 {
		line += fmt.Sprintf("; left %s to go test", Count(s.Plain, "package"))
	}
	if s.PlainWhy != "" {
		line += " (" + s.PlainWhy + ")"
	}
	fmt.Fprintln(w, "winnow:", line)
}

func tally(s impact.Summary) string {
	return fmt.Sprintf("ran %d of %s, skipped %v of test time", s.Ran, Count(s.Ran+s.Reused, "test"), s.Saved.Round(10*time.Millisecond))
}

func discrepancy(d impact.Discrepancy) string {
	return fmt.Sprintf("%s %s would have been reported as %q from its record, and its verdict is %q. It is flaky, or relies on something that winnow cannot see; mark it //winnow:always, or name its inputs in winnow.toml.",
		d.Package, d.Test, d.Recorded, d.Got)
}

// Count gives a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
