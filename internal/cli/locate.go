package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/locate"
	"github.com/winnow/winnow/internal/matrix"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/store"
)

func locateCommand() *cli.Command {
	return &cli.Command{
		Name:      "locate",
		Usage:     "rank the lines that may be why tests fail",
		UsageText: "winnow locate [-formula NAME] [-top N] [flags] [go test flags] [packages]",
		Description: `Runs the tests and ranks the lines by who runs them, what the failed check
depended on, what changed since the test passed, and which small changes mend it.
Without packages it takes ./... It exits with 1 if a test fails.

   -top N            how many lines to show for each cause (default 10)
   -formula NAME     ochiai, dstar, tarantula or op2 alone
   -stepwise         the lines in steps, each wider than the last
   -interactive      ask whether values are right, until one line is left
   -time D           how long to try small changes (default 3s; 0 tries none)
   -history=false    take no hint from what changed
   -matrix FILE      rank a suite in any language; it needs -junit FILE
   -json             the same as one object
   -sandbox=false    let traced and mutated tests reach your files and the network

   winnow locate ./cart
   winnow locate -formula ochiai -top 20
   winnow locate -matrix per-test.lcov -junit results.xml`,
		SkipFlagParsing: true,
		Action:          runLocate,
	}
}

func runLocate(ctx context.Context, c *cli.Command) (err error) {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	var asJSON, stepwise, interactive bool
	var matrixPath string
	var junit []string
	o, own := locate.Options{Budget: locate.DefaultBudget}, newFlags("locate")
	own.negated(&o.NoHistory, "history")
	own.negated(&o.Unboxed, "sandbox")
	r := render.Ranking{Out: os.Stdout, Remarks: os.Stderr, Top: 10}
	own.count(&r.Top, "top", "a number of lines")
	own.choice(&o.Formula, "formula", locate.Formulas())
	own.duration(&o.Budget, "time")
	own.text(&matrixPath, "matrix", "a file")
	own.value("junit", "a JUnit XML file, or a folder of them", func(text string) bool { junit = append(junit, text); return text != "" })
	for name, p := range map[string]*bool{"json": &asJSON, "stepwise": &stepwise, "interactive": &interactive} {
		own.boolean(p, name)
	}
	if o.Words, err = own.takeKnown(c.Args().Slice()); err != nil {
		return err
	} else if o.Dir, err = os.Getwd(); err != nil {
		return err
	}
	switch r.Dir = o.Dir; {
	case (matrixPath == "") != (junit == nil) || matrixPath != "" && len(o.Words) > 0:
		return errors.New("-matrix FILE and -junit FILE go together, with no packages: one says what each test runs, the other which fail")
	case (stepwise || interactive) && (o.Formula != "" || matrixPath != ""):
		return errors.New("-stepwise and -interactive need slices, which -formula and -matrix go without")
	case interactive && (stepwise || asJSON):
		return errors.New("-interactive goes with neither -stepwise nor -json")
	case matrixPath != "":
		r.Report, err = locateInMatrix(matrixPath, junit, cmp.Or(o.Formula, "ochiai"))
	default:
		err = withStore(func(st *store.Store, bar *render.Bar) (err error) {
			o.Progress, o.Words = render.Task(bar), orEverything(o.Words)
			if r.Report, err = locate.Run(ctx, o, st); err == nil {
				report.KeepSuspects(st, r.Report)
			}
			return err
		})
	}
	switch {
	case err != nil:
		return err
	case asJSON:
		err = r.JSON(stepwise)
	case interactive:
		err = r.EachCause(interview(ctx, r))
	case stepwise:
		err = r.EachCause(r.Steps)
	default:
		err = r.EachCause(r.Best)
	}
	if r.Summary(); err == nil && len(r.Clusters) > 0 {
		return exitStatus(1)
	}
	return err
}

func locateInMatrix(path string, reports []string, formula string) (*locate.Report, error) {
	m, err := matrix.Read(path)
	if err != nil {
		return nil, err
	}
	junit := strings.Join(reports, ", ")
	verdicts, err := m.ReadVerdicts(reports)
	if err != nil {
		return nil, err
	}
	found := locate.FromMatrix(m, verdicts.Failed, formula)
	if n := len(verdicts.Unmatched); n > 0 {
		note := fmt.Sprintf("%s lacks %s of %s, such as %s", path, render.Count(n, "failing test"), junit, verdicts.Unmatched[0])
		if found.Notes = append(found.Notes, note); found.Clusters == nil {
			return nil, errors.New(note)
		}
	}
	if n := len(m.Tests) - len(verdicts.Failed); n > 0 {
		found.Notes = append(found.Notes, fmt.Sprintf("left out %s with no verdict in %s", render.Count(n, "test"), junit))
	}
	return found, nil
}

var answers = [...][]string{
	locate.Right: {"y", "yes", "right"}, locate.Wrong: {"n", "no", "wrong"}, locate.Unsure: {"?", "u", "unsure"}, locate.Quit: {"q", "quit"},
}

// interview reads the answers from standard input, a word each. Its end is as good as quitting.
func interview(ctx context.Context, r render.Ranking) func(string, *locate.Cluster) error {
	words := make(chan string)
	go func() {
		defer close(words)
		input := bufio.NewScanner(os.Stdin)
		for input.Split(bufio.ScanWords); input.Scan(); {
			words <- strings.ToLower(strings.TrimPrefix(input.Text(), "\uFEFF"))
		}
	}()
	return func(label string, c *locate.Cluster) error {
		b, err := r.Bisect(c, func(q locate.Question) locate.Answer {
			for {
				word := ""
				r.Question(q)
				select {
				case word = <-words:
				case <-ctx.Done():
				}
				if i := slices.IndexFunc(answers[:], func(forms []string) bool { return slices.Contains(forms, cmp.Or(word, "q")) }); i >= 0 {
					fmt.Fprintln(r.Remarks)
					return locate.Answer(i)
				}
				fmt.Fprintf(r.Remarks, "\nwinnow: %q is no answer\n", word)
			}
		})
		if err == nil {
			r.Bisected(label, b)
		}
		return cmp.Or(err, context.Cause(ctx))
	}
}
