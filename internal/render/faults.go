package render

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/replay"
)

// Faults prints how well the bugs of a history were located.
func Faults(w io.Writer, r *replay.Faults, asJSON bool) error {
	if asJSON {
		return indentedJSON(w, r)
	}
	out := bufio.NewWriter(w)
	if table := newTable(out); len(r.Faults) > 0 {
		fmt.Fprintln(table, "commit\tline\tfunction\tochiai's line\ttime\tsubject")
		for _, f := range r.Faults {
			own := f.Standings[replay.DefaultRanking]
			fmt.Fprintf(table, "%.8s\t%4.4g\t%8.4g\t%13.4g\t%.1fs\t%s\n", f.Hash, own.Line, own.Function, f.Standings["ochiai"].Line, f.Seconds, clip(f.Subject, 60))
		}
		fmt.Fprintln(table, "\nranking\tline: top-1\ttop-5\tEXAM\tfunction: top-1\ttop-5\tEXAM")
		for _, one := range r.Rankings {
			fmt.Fprintf(table, "%s\t%11s\t%s\t%s\t%15s\t%s\t%s\n", one.Name, percent(one.Line.Top1), percent(one.Line.Top5), percent(one.Line.Exam),
				percent(one.Function.Top1), percent(one.Function.Top5), percent(one.Function.Exam))
		}
		fmt.Fprintln(table)
		_ = table.Flush() // out reports it
	}
	fmt.Fprintln(out, Count(len(r.Faults), "fault"), "put back")
	for _, why := range slices.Sorted(maps.Keys(r.PassedOver)) {
		fmt.Fprintf(out, "passed over %s: %s\n", Count(r.PassedOver[why], "commit"), why)
	}
	return out.Flush()
}

// FaultProgress shows progress as a bar on a terminal, and elsewhere as a line for each fault.
func FaultProgress(bar *Bar) func(replay.Progress) {
	return func(p replay.Progress) {
		if bar.fill(p.Done, p.Total, fmt.Sprintf("%.8s %s", p.Commit.Hash, p.Task)); bar.columns == 0 && p.Task == "" {
			fmt.Fprintf(bar, "winnow: %d/%d %.8s ranked in %.1fs\n", p.Done, p.Total, p.Commit.Hash, p.Commit.WinnowSeconds)
		}
	}
}
