package render

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/results"
	"github.com/winnow/winnow/internal/runner"
)

// A GitHub reports to the Actions job that winnow runs in.
type GitHub struct {
	Commands  io.Writer // for annotations
	Dir       string
	workspace string
	summary   string
}

// FindGitHub returns nil outside GitHub Actions.
func FindGitHub(commands io.Writer, dir string) *GitHub {
	if os.Getenv("GITHUB_ACTIONS") != "true" {
		return nil
	}
	return &GitHub{commands, dir, cmp.Or(os.Getenv("GITHUB_WORKSPACE"), dir), os.Getenv("GITHUB_STEP_SUMMARY")}
}

// A step's summary may have a megabyte, and GitHub shows few of its annotations.
const (
	maxListed  = 50
	maxMessage = 3000
)

var (
	messageEscapes  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscapes = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	placeInOutput   = regexp.MustCompile(`(?m)^\s*(\S[^:\n]*\.go):(\d+)`)
)

func (g *GitHub) annotate(level, path, line, title, message string) {
	place := ""
	if path != "" {
		place = fmt.Sprintf("file=%s,line=%s,", propertyEscapes.Replace(filepath.ToSlash(relative(g.workspace, path))), line)
	}
	fmt.Fprintf(g.Commands, "::%s %stitle=%s::%s\n", level, place, propertyEscapes.Replace(title), messageEscapes.Replace(message))
}

func (g *GitHub) summarise(text string) error {
	if g.summary == "" {
		return nil
	}
	f, err := os.OpenFile(g.summary, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text + "\n")
	return errors.Join(err, f.Close())
}

// detail is one line of HTML, since a blank one would let Markdown in.
func detail(title, body string) string {
	escape := func(text string) string { return strings.ReplaceAll(html.EscapeString(printable(text)), "\n", "&#10;") }
	return "<details><summary>" + escape(title) + "</summary><pre>" + escape(body) + "</pre></details>\n"
}

func shorten(text string) string {
	if text = strings.Trim(text, "\n"); len(text) > maxMessage {
		return strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	return text
}

// Tests annotates the failures, and adds them to the job's summary.
func (g *GitHub) Tests(t *results.Tests) error {
	var details strings.Builder
	counts, listed := map[string]int{}, 0
	for _, p := range t.Packages {
		cases := p.Cases()
		for _, c := range cases {
			if !strings.Contains(c.Name, "/") {
				counts[c.Verdict]++
			}
			// A test that says nothing of its own failed because a subtest did.
			if c.Verdict != runner.Fail || listed == maxListed || c.Output == "" && slices.ContainsFunc(cases, func(sub results.Case) bool {
				return sub.Verdict == runner.Fail && strings.HasPrefix(sub.Name, c.Name+"/")
			}) {
				continue
			}
			listed++
			path, line := g.placeOf(p, c.Output)
			g.annotate("error", path, line, c.Name+" failed", cmp.Or(shorten(c.Output), p.Path+" "+c.Name))
			details.WriteString(detail(p.Path+" "+c.Name, shorten(c.Output)))
		}
	}
	for _, d := range t.Summary.Discrepancies {
		g.annotate("error", "", "", "audit failed", discrepancy(d))
		details.WriteString(detail("The audit failed", discrepancy(d)))
	}
	coverage := ""
	if t.CoverMode != "" {
		coverage = " Total " + t.Profile().Merged(t.CoverMode).Percent("") + "."
	}
	return g.summarise(fmt.Sprintf("### winnow test\n\n%d passed, %d failed, %d skipped themselves; %s.%s\n\n%s",
		counts[runner.Pass], counts[runner.Fail], counts[runner.Skip], tally(t.Summary), coverage, &details))
}

// placeOf finds the first file of the checkout that some output names. Tests name theirs from the package, and the compiler from the run's folder.
func (g *GitHub) placeOf(p *results.Package, output string) (path, line string) {
	for _, at := range placeInOutput.FindAllStringSubmatch(output, 100) {
		for _, path := range []string{filepath.Join(g.Dir, p.Dir, at[1]), filepath.Join(g.Dir, at[1]), at[1]} {
			if _, err := os.Stat(path); err == nil && filepath.IsLocal(relative(g.workspace, path)) {
				return path, at[2]
			}
		}
	}
	return "", ""
}

// Mutants annotates those that live, and adds them to the job's summary.
func (g *GitHub) Mutants(r *mutate.Report) error {
	var details strings.Builder
	listed := 0
	for f, m := range r.Results {
		if m.Lives() && listed < maxListed {
			listed++
			before, after := changedLines(f.Text, m.Mutant)
			body := shorten("- "+before) + "\n" + shorten("+ "+after) + "\n" + witnesses(f, m)
			g.annotate("warning", f.Path, fmt.Sprint(m.Line), headline(m), body)
			details.WriteString(detail(fmt.Sprintf("%s:%d: %s", relative(g.workspace, f.Path), m.Line, headline(m)), body))
		}
	}
	return g.summarise(fmt.Sprintf("### winnow mutate\n\n%s.\n\n%s", mutationTally(r), &details))
}
