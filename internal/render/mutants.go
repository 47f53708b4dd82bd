package render

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/source"
)

var statusWords = [...]string{
	mutate.NoCoverage: "not covered", mutate.Survived: "survived", mutate.Accepted: "accepted", mutate.Killed: "killed", mutate.Timeout: "timed out",
}

const (
	maxDiffLines = 6
	maxNamed     = 4
	maxQuoted    = 12 // lines of a test's output
)

// Mutants prints each mutant that lives as a small diff, or with all set each one that has a verdict.
func Mutants(w io.Writer, r *mutate.Report, dir string, all bool) error {
	out, paint := bufio.NewWriter(w), painter(w)
	for _, f := range r.Files {
		for rest := f.Results; len(rest) > 0; {
			n := slices.IndexFunc(rest, func(m *mutate.Result) bool { return m.Decls[0] != rest[0].Decls[0] })
			if n < 0 {
				n = len(rest)
			}
			declaration := rest[:n]
			at := func(m *mutate.Result, text string) {
				fmt.Fprintln(out, At(dir, source.Place{Path: f.Path, Line: m.Line, Column: m.Column}, text))
			}
			// Diffs add nothing where the advice is to call the function.
			if rest = rest[n:]; !all && n > maxNamed && !slices.ContainsFunc(declaration, func(m *mutate.Result) bool { return m.Status != mutate.NoCoverage }) {
				at(declaration[0], fmt.Sprintf("not covered: no test reaches any of %s in %s", Count(n, "mutant"), declaration[0].Decls[0]))
				continue
			}
			for _, m := range declaration {
				if m.Lives() || all && m.Status != mutate.Undecided {
					at(m, headline(m))
					before, after := changedLines(f.Text, m.Mutant)
					printSide(out, "-", before, func(s string) string { return paint(red, s) })
					printSide(out, "+", after, func(s string) string { return paint(green, s) })
					fmt.Fprintln(out, indent+paint(dim, witnesses(f, m)))
				}
			}
		}
	}
	return out.Flush()
}

func headline(m *mutate.Result) string {
	return fmt.Sprintf("%s: %s mutant %s", statusWords[m.Status], m.Operator, m.ID)
}

// changedLines returns the whole lines of a mutant, without the first one's indentation, and what they become.
func changedLines(text []byte, m *mutant.Mutant) (before, after string) {
	lead, trail := text[m.Span.Start-m.Column+1:m.Span.Start], text[m.Span.End:]
	trail, _, _ = bytes.Cut(trail, []byte("\n"))
	margin := string(lead[:len(lead)-len(bytes.TrimLeft(lead, " \t"))])
	tidy := func(middle string) string {
		return strings.TrimSpace(strings.ReplaceAll(excerpt(string(lead), true)+middle+excerpt(string(trail), false), "\n"+margin, "\n"))
	}
	return tidy(string(text[m.Span.Start:m.Span.End])), tidy(m.Replacement)
}

// excerpt shortens the part of a long line that is before or after a change.
func excerpt(text string, before bool) string {
	const room = 120
	switch {
	case len(text) <= room:
		return text
	case before:
		return "…" + strings.ToValidUTF8(text[len(text)-room:], "")
	}
	return strings.ToValidUTF8(text[:room], "") + "…"
}

func printSide(out io.Writer, sign, text string, paint func(string) string) {
	lines := slices.DeleteFunc(strings.Split(printable(text), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if extra := len(lines) - maxDiffLines; extra > 1 {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("… and %d more lines", extra))
	}
	for _, line := range lines {
		fmt.Fprintln(out, indent+paint(sign+" "+line))
	}
}

// printable drops what would move a terminal's cursor.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' && r != '\t' || r >= 0x7f && r < 0xa0 {
			return -1
		}
		return r
	}, text)
}

func witnesses(f *mutate.File, m *mutate.Result) string {
	list := func(tests []*mutate.Test) string {
		var names []string
		for _, t := range tests {
			names = append(names, strings.TrimPrefix(t.String(), f.Package+" "))
		}
		return some(names)
	}
	switch {
	case len(m.KilledBy) > 0:
		return "detected by " + list(m.KilledBy)
	case len(m.ReachedBy) == 0:
		return "no test reaches it"
	case !m.Infected:
		return "never changes a value in " + list(m.ReachedBy)
	}
	return "passes " + list(m.ReachedBy)
}

// Patches prints each mutant as a patch for git apply or patch -p1.
func Patches(w, remarks io.Writer, r *mutate.Report, dir string) error {
	out, current := bufio.NewWriter(w), dir
	for _, f := range r.Files {
		for !filepath.IsLocal(relative(dir, f.Path)) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir) // no patch can lead out of its folder
		}
	}
	if dir != current {
		fmt.Fprintf(remarks, "winnow: apply this with git -C %s apply\n", relative(current, dir))
	}
	for f, m := range r.Results {
		name := filepath.ToSlash(relative(dir, f.Path))
		if strings.Contains(name, " ") {
			name += "\t" // where patch takes the name to end
		}
		_, patch, _ := bytes.Cut(diff.Diff("a/"+name, f.Text, "b/"+name, f.Mutated(m)), []byte("\n"))
		_, _ = out.Write(patch) // Flush reports it
	}
	return out.Flush()
}

// KillMatrix writes a row for each test that kills each mutant.
func KillMatrix(w io.Writer, r *mutate.Report, compress bool) (err error) {
	if compress {
		zipped := gzip.NewWriter(w)
		defer func() { err = errors.Join(err, zipped.Close()) }()
		w = zipped
	}
	rows := [][]string{{"test", "requirement"}}
	for _, m := range r.Results {
		for _, t := range m.KilledBy {
			// A spreadsheet would take many a bare identifier for a number.
			rows = append(rows, []string{t.String(), "mutant " + m.ID})
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// Score gives a percentage. It rounds down, so that no miss shows as 100%.
func Score(percentage float64) string {
	return fmt.Sprintf("%.1f%%", math.Floor(10*percentage+1e-9)/10)
}

// MutationSummary names the tests that count for nothing, and gives the totals.
func MutationSummary(w io.Writer, r *mutate.Report) {
	mutationCaveats(w, r.Weakness, r.Excluded)
	fmt.Fprintln(w, "winnow:", mutationTally(r))
}

func mutationCaveats(w io.Writer, weakness string, excluded []mutate.Excluded) {
	if weakness != "" {
		fmt.Fprintln(w, "winnow:", weakness)
	}
	for _, e := range excluded {
		fmt.Fprintf(w, "winnow: %s is left out: %s\n", e.Test, e.Why)
		lines := slices.Collect(strings.Lines(printable(e.Output)))
		for _, line := range lines[:min(len(lines), maxQuoted)] {
			fmt.Fprintln(w, indent+strings.TrimSuffix(line, "\n"))
		}
	}
}

func mutationTally(r *mutate.Report) string {
	t := r.Totals()
	var parts []string
	add := func(n int, words string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", words))
		}
	}
	for _, status := range []mutate.Status{mutate.Killed, mutate.Timeout, mutate.Survived, mutate.NoCoverage, mutate.Accepted} {
		add(t.ByStatus[status], statusWords[status])
	}
	add(t.ByStatus[mutate.Undecided], "undecided")
	if len(parts) == 0 {
		return "no mutants"
	}
	total := t.Judged + t.ByStatus[mutate.Accepted] + t.ByStatus[mutate.Undecided]
	line := fmt.Sprintf("%s: %s; score %s, weak score %s", Count(total, "mutant"), strings.Join(parts, ", "), Score(t.Score()), Score(t.WeakScore()))
	parts = nil
	add(r.Reused, "reused")
	if add(r.Invalid, "more did not build"); len(parts) > 0 {
		line += " (" + strings.Join(parts, ", ") + ")"
	}
	return line
}

// MutateProgress shows progress as a bar on a terminal, and elsewhere as a line now and then.
func MutateProgress(bar *Bar) func(mutate.Progress) {
	const lineEvery, drawEvery = 15 * time.Second, 50 * time.Millisecond
	last := time.Now()
	return func(p mutate.Progress) {
		left := ""
		if p.Left > 0 {
			left = fmt.Sprintf(", about %v left", max(p.Left.Round(time.Second), time.Second))
		}
		switch since := time.Since(last); {
		case p.Task != "":
			bar.draw(p.Task + "…")
			return
		case bar.columns > 0 && since > drawEvery:
			bar.fill(p.Done, p.Total, "mutants"+left)
		case since > lineEvery:
			fmt.Fprintf(bar, "winnow: %d of %d mutants%s\n", p.Done, p.Total, left)
		default:
			return
		}
		last = time.Now()
	}
}
