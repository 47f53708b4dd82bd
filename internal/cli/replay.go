package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/replay"
	"github.com/winnow/winnow/internal/store"
)

func replayCommand() *cli.Command {
	return &cli.Command{
		Name:      "replay",
		Usage:     "measure winnow against go test over the repository's last commits",
		UsageText: "winnow replay [-n 50] [-json] [go test flags] [packages]",
		Description: `Runs go test and winnow test at each commit, in scratch clones, each with its
caches warm from the commit before. Reports their times, the share of tests
selected, how other selection techniques would have done, and any verdict that
differs. Exits with 1 if one does and the test is not flaky.

   -n N    how many first-parent commits to measure (default 50)
   -json   the same report as one JSON object

   winnow replay                  the last 50 commits, on ./...
   winnow replay -n 10 -race ./api`,
		SkipFlagParsing: true,
		Action:          runReplay,
	}
}

func runReplay(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	options, asJSON, own := replay.Options{Commits: 50}, false, newFlags("replay")
	own.count(&options.Commits, "n", "a number of commits")
	own.boolean(&asJSON, "json")
	var err error
	if options.Words, err = own.take(c.Args().Slice()); err != nil {
		return err
	}
	if options.Dir, err = os.Getwd(); err != nil {
		return err
	}
	bar := render.NewBar(os.Stderr)
	options.Progress = render.ReplayProgress(bar)
	report, err := replay.Run(ctx, options)
	bar.Clear()
	if report != nil && report.First != nil {
		err = errors.Join(err, render.Replay(os.Stdout, report, asJSON))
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

func compareCommand() *cli.Command {
	return &cli.Command{
		Name: replay.CompareCommand, Hidden: true, SkipFlagParsing: true,
		Action: func(ctx context.Context, c *cli.Command) error {
			st, err := store.Open()
			if err != nil {
				return err
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			comparisons, err := impact.Compare(ctx, c.Args().First(), dir, c.Args().Tail(), st)
			if over, _ := errors.AsType[*impact.HandOver](err); err != nil && over == nil {
				return err
			}
			return json.NewEncoder(os.Stdout).Encode(comparisons)
		},
	}
}
