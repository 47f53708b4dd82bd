package cli

import (
	"context"
	"errors"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/replay"
	pages "github.com/winnow/winnow/internal/report"
)

func replayCommand() *cli.Command {
	return &cli.Command{
		Name:      "replay",
		Usage:     "measure winnow against go test over the repository's last commits",
		UsageText: "winnow replay [-n 50] [-faults] [-json] [go test flags] [packages]",
		Description: `Runs go test and winnow test at each commit, in scratch clones, each with its
caches warm from the commit before. Reports their times, the share of tests
selected, how other selection techniques would have done, and any verdict that
differs. Exits with 1 if one does and the test is not flaky.

   -n N            how many first-parent commits to measure (default 50)
   -traces=false   leave out the techniques that need traces, which is quicker
   -faults         instead, put back the last N bugs that were fixed with a test,
                   and score winnow locate on them
   -signs          with -faults -json, add the evidence on every suspect
   -html FILE      also write the times as a page
   -json           the same report as one JSON object

   winnow replay                    the last 50 commits, on ./...
   winnow replay -n 10 -race ./api`,
		SkipFlagParsing: true,
		Action:          runReplay,
	}
}

func runReplay(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	options, asJSON, traces, own := replay.Options{Commits: 50}, false, true, newFlags("replay")
	own.count(&options.Commits, "n", "a number of commits")
	var faults, signs bool
	page := own.html()
	own.boolean(&faults, "faults")
	own.boolean(&signs, "signs")
	own.boolean(&asJSON, "json")
	own.boolean(&traces, "traces")
	var err error
	if options.Words, err = own.takeKnown(c.Args().Slice()); err != nil {
		return err
	}
	if options.Dir, err = os.Getwd(); err != nil {
		return err
	}
	bar := render.NewBar(os.Stderr)
	if signs && (!faults || !asJSON) {
		return errors.New("-signs goes with -faults and -json")
	} else if faults {
		return replayFaults(ctx, options, bar, *page, asJSON, signs)
	}
	options.Progress, options.Untraced = render.ReplayProgress(bar), !traces
	report, err := replay.Run(ctx, options)
	bar.Clear()
	if report != nil && report.First != nil {
		err = errors.Join(err, render.Replay(os.Stdout, report, asJSON), writePage(*page, func() *pages.Page { return pages.OfReplay(report) }))
	}
	switch {
	case err != nil:
		return err
	case report.Interrupted:
		return errors.New("replay was interrupted")
	case report.RealDifferences() > 0:
		return exitStatus(1)
	}
	return nil
}

func replayFaults(ctx context.Context, o replay.Options, bar *render.Bar, page string, asJSON, signs bool) error {
	o.Progress = render.FaultProgress(bar)
	report, err := replay.RunFaults(ctx, o, signs)
	if bar.Clear(); err != nil {
		return err
	} else if err = errors.Join(render.Faults(os.Stdout, report, asJSON), writePage(page, func() *pages.Page { return pages.OfFaults(report) })); report.Interrupted {
		return errors.New("replay was interrupted")
	} else if len(report.Faults) == 0 {
		return errors.New("no commit gives a fault: one must say that it is a fix, change a little code, and add a test that fails without that")
	}
	return err
}

func compareCommand() *cli.Command {
	return &cli.Command{
		Name: replay.CompareCommand, Hidden: true, SkipFlagParsing: true,
		Action: func(ctx context.Context, c *cli.Command) error {
			if c.NArg() < 2 {
				return errors.New("this command is for winnow replay")
			}
			return replay.Compare(ctx, os.Stdout, c.Args().Get(0), c.Args().Get(1), c.Args().Slice()[2:])
		},
	}
}
