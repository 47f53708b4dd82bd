package report

import (
	"fmt"
	"strings"

	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/journal"
	"github.com/winnow/winnow/internal/reduce"
	"github.com/winnow/winnow/internal/replay"
	"github.com/winnow/winnow/internal/setcover"
	"github.com/winnow/winnow/internal/slice"
	"github.com/winnow/winnow/internal/tracediff"
)

// OfSlice lights a slice, and opens at the line that it is from.
func OfSlice(s *slice.Slice, from flow.Criterion, dir string) *Page {
	p, files := newPage(fmt.Sprint("A ", s.Kind, " slice"), dir), map[string]*File{}
	chart := &Chart{Title: "Lines in the slice", Kind: "bars", Wide: true, Missing: "The slice is empty."}
	for _, l := range s.Lines {
		if files[l.File.Path] == nil {
			files[l.File.Path] = p.addFile(l.File.Path, l.File.Text)
			chart.Rows = append(chart.Rows, Row{Label: files[l.File.Path].Path, Values: []float64{0}, Link: fmt.Sprint("file/", files[l.File.Path].Path, ":", l.Number)})
		}
		f := files[l.File.Path]
		f.Marks[lit] = append(f.Marks[lit], journal.Mark{Line: l.Number, Text: "in the slice"})
		chart.Rows[len(chart.Rows)-1].Values[0]++
	}
	for _, note := range s.Notes {
		if f := files[note.Path]; f != nil {
			f.Marks[lit] = append(f.Marks[lit], journal.Mark{Line: note.Line, Text: note.Why})
		}
	}
	if f := files[from.Path]; f != nil {
		p.Title, p.Start = fmt.Sprintf("%s of %s:%d", p.Title, f.Path, from.Line), fmt.Sprint("file/", f.Path, ":", from.Line)
	}
	p.Layers, p.Charts, p.Facts = []string{lit}, []*Chart{chart}, [][2]string{{fmt.Sprint(len(s.Lines)), "lines"}, {fmt.Sprint(len(p.Files)), "files"}}
	return p
}

// OfDiff sets the two runs of each test side by side.
func OfDiff(r *tracediff.Report, dir string) *Page {
	p, numbers := newPage("What the change does", dir), map[*[]byte]int{}
	file := func(at *tracediff.Place, side int) int {
		if _, known := numbers[at.Text]; !known {
			numbers[at.Text] = len(p.Files)
			p.addFile(at.Path, *at.Text).Base = side == tracediff.Base
		}
		return numbers[at.Text]
	}
	for _, t := range r.Tests {
		split := Split{Test: t.Package + " " + t.Name, Verdicts: t.Verdicts}
		for _, d := range t.Differences {
			var sides [2]*Side
			for side, at := range d.Places {
				if at != nil {
					sides[side] = &Side{file(at, side), at.Line, d.Times[side], d.Values[side]}
				}
			}
			split.Places = append(split.Places, sides)
		}
		p.Splits = append(p.Splits, split)
	}
	unreached := &Chart{Title: "Changed, and reached by none of the tests", Kind: "list", Wide: true}
	for _, at := range r.Unreached {
		where := fmt.Sprint(p.Files[file(&at, tracediff.Work)].Path, ":", at.Line)
		unreached.Rows = append(unreached.Rows, Row{Label: where, Note: at.Code, Link: "file/" + where})
	}
	if unreached.Rows != nil {
		p.Charts = append(p.Charts, unreached)
	}
	for _, err := range r.Refused {
		p.Notes = append(p.Notes, err.Error())
	}
	p.Facts = [][2]string{{fmt.Sprint(r.Traced), "tests traced"}, {fmt.Sprint(len(r.Tests)), "behave differently"}, {fmt.Sprint(len(r.Failing)), "fail now"}}
	return p
}

// OfReplay charts the time at each commit.
func OfReplay(r *replay.Report) *Page {
	p := newPage("winnow against go test", "")
	times := &Chart{Title: "Time for each commit", Kind: "pairs", Unit: "s", Series: []string{"go test", "winnow"}, Wide: true, Missing: "No commit was measured."}
	for _, c := range r.Commits {
		if c.Broken == "" {
			times.Rows = append(times.Rows, Row{Label: c.Hash[:8], Values: []float64{c.GoSeconds, c.WinnowSeconds}, Note: fmt.Sprintf("%s; ran %d of %d tests", c.Subject, c.Ran, c.Tests)})
		}
	}
	cost, recall := &Chart{Title: "Test time that each technique selects", Kind: "bars", Unit: "%"}, &Chart{Title: "Affected tests that it selects", Kind: "bars", Unit: "%"}
	for _, t := range r.Techniques {
		cost.Rows, recall.Rows = append(cost.Rows, Row{Label: t.Name, Values: []float64{100 * t.TimeShare}}), append(recall.Rows, Row{Label: t.Name, Values: []float64{100 * t.Recall}})
	}
	if p.Charts = []*Chart{times, cost, recall}; r.Interrupted {
		p.Notes = append(p.Notes, "The replay was interrupted.")
	}
	p.Facts = [][2]string{
		{fmt.Sprintf("%.2f×", r.Total.Speedup), "as fast"}, {fmt.Sprint(len(times.Rows)), "commits"}, {fmt.Sprint(r.PassedOver), "do not build"}, {fmt.Sprint(r.RealDifferences()), "verdicts differ"},
	}
	return p
}

// OfFaults charts how each ranking did.
func OfFaults(r *replay.Faults) *Page {
	p := newPage("Locating real faults", "")
	p.Charts = []*Chart{{Title: "The right line is in the first five", Kind: "bars", Unit: "%"}, {Title: "The right function is first", Kind: "bars", Unit: "%"}}
	for _, one := range r.Rankings {
		for i, share := range []float64{one.Line.Top5, one.Function.Top1} {
			p.Charts[i].Rows = append(p.Charts[i].Rows, Row{Label: one.Name, Values: []float64{100 * share}})
		}
	}
	p.Facts = [][2]string{{fmt.Sprint(len(r.Faults)), "faults"}}
	return p
}

// OfFront plots the choices that no other beats.
func OfFront(s *reduce.Suite, front []setcover.Point, failures int) *Page {
	p, c := newPage("Time against coverage", ""), &Chart{Title: "The front", Kind: "points", Series: []string{"cost", "% of requirements", "past failures"}, Wide: true, Missing: "No test meets a requirement."}
	if s.Timed {
		c.Series[0] = "seconds"
	}
	for _, at := range front {
		var names []string
		for _, j := range at.Chosen {
			names = append(names, s.Tests[j].String())
		}
		c.Rows = append(c.Rows, Row{Label: fmt.Sprint(len(at.Chosen), " of the tests"), Values: []float64{at.Cost, 100 * float64(at.First) / float64(s.Elements), float64(at.Second)}, Note: strings.Join(names, "\n")})
	}
	p.Charts, p.Facts = []*Chart{c}, [][2]string{{fmt.Sprint(len(s.Tests)), "tests"}, {fmt.Sprint(s.Elements), "requirements"}, {fmt.Sprint(failures), "past failures"}}
	return p
}
