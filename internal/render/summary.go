package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/impact"
)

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
