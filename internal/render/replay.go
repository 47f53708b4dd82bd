package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/replay"
)

// Replay prints a replay's report.
func Replay(w io.Writer, r *replay.Report, asJSON bool) error {
	if asJSON {
		return indentedJSON(w, r)
	}
	out := bufio.NewWriter(w)
	replayCommits(out, r)
	if len(r.Commits) > r.PassedOver {
		fmt.Fprintln(out)
		replayTechniques(out, r.Techniques)
	}
	fmt.Fprintln(out)
	replayVerdicts(out, r)
	return out.Flush()
}

func replayCommits(out *bufio.Writer, r *replay.Report) {
	table := newTable(out)
	fmt.Fprintln(table, "commit\tgo test\twinnow\tspeedup\ttests\tran\tselected\tof time\tsubject")
	row := func(name string, m replay.Measure, remark string) {
		fmt.Fprintf(table, "%.8s\t%6.2fs\t%5.2fs\t%6.2fx\t%5d\t%3d\t%8s\t%7s\t%s\n",
			name, m.GoSeconds, m.WinnowSeconds, m.Speedup, m.Tests, m.Ran, percent(m.TestShare), percent(m.TimeShare), remark)
	}
	if r.First != nil {
		row(r.First.Hash, r.First.Measure, "(first run, not in the total)")
	}
	for _, c := range r.Commits {
		if c.Broken != "" {
			fmt.Fprintf(table, "%.8s\t\t\t\t\t\t\t\t(does not build: %s)\n", c.Hash, clip(c.Broken, 80))
		} else {
			row(c.Hash, c.Measure, clip(c.Subject, 50))
		}
	}
	row("total", r.Total, fmt.Sprintf("%s measured, %d passed over", Count(len(r.Commits)-r.PassedOver, "commit"), r.PassedOver))
	_ = table.Flush() // out reports it
}

func replayTechniques(out *bufio.Writer, techniques []replay.Technique) {
	table := newTable(out)
	fmt.Fprintln(table, "technique\trecall\tprecision\tselected\tof time\tbinaries\tchanged verdicts")
	for i, t := range techniques {
		if i == len(techniques)-1 {
			t.Name += " (winnow)"
		}
		fmt.Fprintf(table, "%s\t%6s\t%9s\t%8s\t%7s\t%8s\t%d of %d\n", t.Name, percent(t.Recall), percent(t.Precision),
			percent(t.TestShare), percent(t.TimeShare), percent(t.BinaryShare), t.FlipsSelected, t.Flips)
	}
	_ = table.Flush() // out reports it
}

var causes = map[replay.Cause]string{
	replay.Real:  "DIFFERS",
	replay.Flaky: "flaky",
	replay.Stale: "stale in go test's cache",
}

func replayVerdicts(out io.Writer, r *replay.Report) {
	failing := slices.DeleteFunc(slices.Clone(r.Commits), func(c replay.Commit) bool { return len(c.Failing) == 0 })
	if len(failing) > 0 {
		last := failing[len(failing)-1]
		fmt.Fprintf(out, "tests fail under go test at %s, last in %s at %.8s; neither side reuses a failure, which weighs on the times\n",
			Count(len(failing), "commit"), last.Failing[0], last.Hash)
	}
	explained := ""
	for _, c := range r.All() {
		for _, d := range c.Differences {
			fmt.Fprintf(out, "%.8s %s: %s (go test: %s, winnow: %s)\n", c.Hash, strings.TrimSpace(d.Package+" "+d.Test), causes[d.Cause], d.Go, d.Winnow)
			explained = "other "
		}
	}
	if n := r.RealDifferences(); n > 0 {
		fmt.Fprintf(out, "FAIL: %s from go test\n", Count(n, "real difference"))
	} else {
		fmt.Fprintf(out, "no %sverdict differs\n", explained)
	}
}

// ReplayProgress shows progress as a bar on a terminal, and elsewhere as a line for each commit.
func ReplayProgress(bar *Bar) func(replay.Progress) {
	return func(p replay.Progress) {
		switch c := p.Commit; {
		case bar.columns > 0:
			bar.fill(p.Done, p.Total, fmt.Sprintf("%.8s %s", c.Hash, p.Task))
		case p.Task != "":
		case c.Broken != "":
			fmt.Fprintf(bar, "winnow: %d/%d %.8s does not build\n", p.Done, p.Total, c.Hash)
		default:
			fmt.Fprintf(bar, "winnow: %d/%d %.8s go test %.2fs, winnow %.2fs\n", p.Done, p.Total, c.Hash, c.GoSeconds, c.WinnowSeconds)
		}
	}
}
