package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/results"
	"github.com/winnow/winnow/internal/runner"
)

func testCommand() *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "go test, running only the tests that a change can affect",
		UsageText: "winnow test [go test flags] [packages] [go test flags]",
		Description: `Takes go test's flags (see "go help testflag") and prints what go test prints.
A test that did not need to run appears with its recorded result.

   -shard K/N    only job K's share of the tests
   -plan FILE    share them as winnow plan said
   -save FILE    keep the results for winnow merge; end the name in .winnow
   -junit FILE   write JUnit XML as well
   -audit PCT    also run that share of the skipped tests, and fail if one differs

   winnow test ./...                    the whole module
   winnow test -race -run Parse ./api   some tests of one package
   winnow test -count=1 ./...           everything, whatever the records say
   WINNOW_OFF=1 winnow test ./...       plain go test`,
		SkipFlagParsing: true,
		Action:          runTest,
	}
}

type testFlags struct {
	impact.Options
	junit, save, profile string
}

func runTest(ctx context.Context, c *cli.Command) (err error) {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	var f testFlags
	own := newFlags("test")
	settleShard := own.shard(&f.Shard, true)
	own.output(&f.junit, "junit")
	own.output(&f.save, "save")
	own.percent(&f.Audit, "audit")
	if f.Words, err = own.take(c.Args().Slice()); err != nil {
		return err
	} else if err := settleShard(); err != nil {
		return err
	}
	asked := f.Shard.N > 0 || f.junit+f.save != ""
	if switchedOff() && !asked {
		return gotool.BecomeTest(f.Words)
	} else if switchedOff() {
		f.Plain = "WINNOW_OFF is set"
	}
	over := gotool.ParseArgs("", f.Words).HandOver
	f.Detailed = asked || render.FindGitHub(nil, "") != nil && (over == "" || runsEverything(over))

	session, err := openSession(ctx, f.Options)
	if refusal, ok := errors.AsType[*gotool.Refusal](err); ok && asked {
		return refusal
	} else if over, ok := errors.AsType[*gotool.HandOver](err); ok {
		announce(os.Stderr, over)
		return gotool.BecomeTest(f.Words)
	} else if err != nil && ctx.Err() != nil {
		return exitStatus(1)
	} else if err != nil {
		return err
	}
	return f.run(ctx, session)
}

// announce says why a run is left to go test, unless that will say so itself.
func announce(w io.Writer, over *gotool.HandOver) {
	if runsEverything(over.Why) {
		fmt.Fprintf(w, "winnow: %s runs everything\n", over.Why)
	} else if over.Why != "" {
		fmt.Fprintf(w, "winnow: leaving this run to go test: %s\n", over.Why)
	}
}

func runsEverything(why string) bool {
	return strings.HasPrefix(why, "-count") || why == gotool.Counting
}

var started = time.Now()

// both tells two reporters.
type both [2]impact.Reporter

func (b both) Events(pkg string, events []runner.Event) {
	b[0].Events(pkg, events)
	b[1].Events(pkg, events)
}

func (b both) Done(pkg string) {
	b[0].Done(pkg)
	b[1].Done(pkg)
}

func (f testFlags) run(ctx context.Context, session *impact.Session) error {
	// As with go test, a profile that cannot be written stops the run before it starts.
	if f.profile = session.Args.CoverProfile; f.profile != "" {
		if err := os.WriteFile(f.profile, coverage.Profile{}.Text(session.Args.CoverMode), 0o666); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return exitStatus(1)
		}
	}
	format := render.FormatOf(session)
	format.Detailed = format.Detailed && !session.BeyondTests()
	out, kept := render.NewGoTest(os.Stdout, format), results.NewTests(session)
	reporter := impact.Reporter(out)
	if f.Detailed {
		reporter = both{out, kept}
	}
	if kept.Finish(session.Run(ctx, reporter)); ctx.Err() == nil && kept.Summary.Ran+kept.Summary.Reused > 0 {
		report.KeepRun(session, kept.Summary, time.Since(started))
	}
	err := out.Close(kept.Summary.Status)
	if err != nil {
		err = fmt.Errorf("writing the results: %w", err)
	}
	if closeStore(session.Store); ctx.Err() != nil {
		return cmp.Or(err, error(exitStatus(kept.Summary.Status)))
	}
	if render.Summary(os.Stderr, kept.Summary, session.Args.Count); kept.Summary.Status == 1 && kept.Summary.Ran > 0 {
		render.SuggestLocate(os.Stderr, session.Args.Patterns)
	}
	if f.save != "" {
		err = errors.Join(err, save(f.save, session.Dir, results.Part{Shard: f.Shard, Run: session.Identity(), Tests: kept}))
	}
	return f.conclude(kept, render.FindGitHub(os.Stderr, session.Dir), err)
}

func save(path, dir string, part results.Part) error {
	data, err := part.Encode(dir)
	if err != nil {
		return err
	}
	return writeFile(path, data)
}

// conclude writes the files that were asked for, even if something else has failed.
func (f testFlags) conclude(t *results.Tests, github *render.GitHub, err error) error {
	if f.profile != "" {
		err = errors.Join(err, writeFile(f.profile, t.Profile().Text(t.CoverMode)))
	}
	if f.junit != "" {
		text, errText := render.JUnit(t)
		err = errors.Join(err, errText, writeFile(f.junit, text))
	}
	if github != nil {
		warn(github.Tests(t))
	}
	if err == nil && t.Summary.Status != 0 {
		return exitStatus(t.Summary.Status)
	}
	return err
}

func warn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "winnow: warning:", err)
	}
}
