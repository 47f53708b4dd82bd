package render

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/winnow/winnow/internal/locate"
)

// A Ranking prints what locate found: places on Out, one a line, and all else on Remarks.
type Ranking struct {
	*locate.Report
	Out, Remarks io.Writer
	Dir          string
	Top          int
}

func (r Ranking) at(one *locate.Suspect, text string) string {
	if one.Line == 0 {
		return printable(one.Path) + ": " + text // a requirement of a matrix
	}
	return At(r.Dir, one.Place, text)
}

func (r Ranking) suspect(label string, one *locate.Suspect) {
	if label += fmt.Sprint("#", one.Rank); one.Tied > 1 {
		label += fmt.Sprintf("-%d (tied)", one.Rank+one.Tied-1)
	}
	evidence := strings.Join(one.Evidence, "; ")
	if len(one.Fixes) > 0 {
		_, after := changedLines(one.Fixes[0].Text, one.Fixes[0].Mutant)
		evidence += "; possible fix: " + painter(r.Out)(green, cmp.Or(clip(printable(after), 100), "delete it"))
	}
	fmt.Fprintln(r.Out, r.at(one, strings.TrimSpace(label+" "+clip(printable(one.Code), 60))+"  ←  "+evidence))
}

// EachCause heads each cluster, and calls f with what to put before its ranks.
func (r Ranking) EachCause(f func(label string, c *locate.Cluster) error) error {
	for i, c := range r.Clusters {
		label, heading := "", "failing"
		if len(r.Clusters) > 1 {
			label, heading = fmt.Sprintf("cause %d ", i+1), fmt.Sprintf("failing for cause %d", i+1)
		}
		fmt.Fprintf(r.Remarks, "winnow: %s: %s\n", heading, printable(some(c.Tests)))
		if len(c.Suspects) == 0 {
			fmt.Fprintln(r.Remarks, "winnow: no statement outside the test files is run")
		} else if err := f(label, c); err != nil {
			return err
		}
	}
	return nil
}

// Best prints the first suspects of a cluster.
func (r Ranking) Best(label string, c *locate.Cluster) error {
	shown := c.Suspects[:min(len(c.Suspects), r.Top)]
	for _, one := range shown {
		r.suspect(label, one)
	}
	if last := shown[len(shown)-1]; last.Rank+last.Tied-1 > len(shown) {
		fmt.Fprintf(r.Remarks, "winnow: the tie goes on for %s; -top %d shows it whole\n", Count(last.Rank+last.Tied-1-len(shown), "more line"), last.Rank+last.Tied-1)
	}
	return nil
}

// Steps prints a cluster's stages, each cut to the first suspects.
func (r Ranking) Steps(label string, c *locate.Cluster) error {
	for i, stage := range r.Stages(c) {
		fmt.Fprintf(r.Remarks, "winnow: step %d, %s: %s\n", i+1, Count(len(stage.Suspects), "line"), stage.Title)
		for _, one := range stage.Suspects[:min(len(stage.Suspects), r.Top)] {
			r.suspect(fmt.Sprintf("%sstep %d ", label, i+1), one)
		}
	}
	return nil
}

// Question asks whether a value is right.
func (r Ranking) Question(q locate.Question) {
	when := ""
	if q.Times > 1 {
		when = fmt.Sprintf(" (time %d of %d)", q.Time, q.Times)
	}
	fmt.Fprintf(r.Remarks, "%s\n%sIn %s this gives %s%s. Is that right? [y]es, [n]o, [?] unsure, [q]uit; %s left: ",
		r.at(q.Suspect, clip(printable(q.Code), 100)), indent, printable(q.Test), printable(q.Value), when, Count(q.Left, "line"))
}

// Bisected prints the suspects that the answers leave.
func (r Ranking) Bisected(label string, b *locate.Bisection) {
	fmt.Fprintf(r.Remarks, "winnow: %s left after %s (the matrix has %s and %s of lines)\n",
		Count(len(b.Suspects), "line"), Count(b.Questions, "question"), Count(b.Tests, "distinct test"), Count(b.Groups, "group"))
	for _, one := range b.Suspects[:min(len(b.Suspects), r.Top)] {
		r.suspect(label, one)
	}
}

// JSON prints the same as one object.
func (r Ranking) JSON(stepwise bool) error {
	type fix struct {
		jsonPlace
		Before, After string
	}
	type suspect struct {
		jsonPlace
		Function                   string `json:",omitempty"`
		Score                      float64
		Rank, Tied, Failed, Passed int
		Step                       int `json:",omitempty"`
		Evidence                   []string
		Fixes                      []fix `json:",omitempty"`
	}
	type cause struct {
		Tests    []string
		Suspects []suspect
	}
	causes := []cause{}
	for _, c := range r.Clusters {
		stages, suspects := []locate.Stage{{Suspects: c.Suspects}}, []suspect{}
		if stepwise {
			stages = r.Stages(c)
		}
		for i, stage := range stages {
			for _, one := range stage.Suspects[:min(len(stage.Suspects), r.Top)] {
				s := suspect{jsonPlace{relative(r.Dir, one.Path), one.Line, one.Column, one.Code}, one.Function, min(one.Score, math.MaxFloat32), one.Rank, one.Tied, one.Failed, one.Passed, 0, one.Evidence, nil}
				if stepwise {
					s.Step = i + 1
				}
				for _, f := range one.Fixes {
					before, after := changedLines(f.Text, f.Mutant)
					s.Fixes = append(s.Fixes, fix{jsonPlace{s.File, f.Line, f.Column, ""}, before, after})
				}
				suspects = append(suspects, s)
			}
		}
		causes = append(causes, cause{c.Tests, suspects})
	}
	return writeJSON(r.Out, map[string]any{"Causes": causes, "Passed": r.Passed, "Notes": append([]string{}, r.Notes...)})
}

// Summary gives the notes and the totals.
func (r Ranking) Summary() {
	for _, note := range r.Notes {
		fmt.Fprintln(r.Remarks, "winnow:", printable(note))
	}
	failing := 0
	for _, c := range r.Clusters {
		failing += len(c.Tests)
	}
	if failing == 0 {
		fmt.Fprintf(r.Remarks, "winnow: no test fails (%d pass), so there is nothing to locate\n", r.Passed)
	} else {
		fmt.Fprintf(r.Remarks, "winnow: %d failing and %d passing; %s\n", failing, r.Passed, Count(len(r.Clusters), "likely cause"))
	}
}

// SuggestLocate mentions the command, on a terminal only.
func SuggestLocate(w io.Writer, patterns []string) {
	if columnsOf(w) > 0 {
		fmt.Fprintf(w, "winnow: to rank the lines that may be at fault, run: winnow locate %s\n", cmp.Or(strings.Join(patterns, " "), "."))
	}
}

// Task returns a function that shows what is being done.
func Task(bar *Bar) func(string) { return func(task string) { bar.draw(task + "…") } }
