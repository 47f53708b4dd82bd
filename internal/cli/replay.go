package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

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
	options, asJSON, err := replayOptions(c.Args().Slice())
	if err != nil {
		return fmt.Errorf("%w; see winnow replay -h", err)
	}
	if options.Dir, err = os.Getwd(); err != nil {
		return err
	}
	var finish func()
	options.Progress, finish = render.ReplayProgress(os.Stderr)
	report, err := replay.Run(ctx, options)
	finish()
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

// replayOptions takes replay's own flags out from among go test's.
func replayOptions(words []string) (o replay.Options, asJSON bool, err error) {
	o.Commits = 50
	for i := 0; i < len(words); i++ {
		flag, value, joined := strings.Cut(words[i], "=")
		switch flag {
		case "-args", "--args":
			o.Words = append(o.Words, words[i:]...)
			return o, asJSON, nil
		case "-json", "--json":
			if asJSON, err = strconv.ParseBool(value); !joined {
				asJSON = true
			} else if err != nil {
				return o, false, fmt.Errorf("-json takes true or false, not %q", value)
			}
		case "-n", "--n":
			if !joined && i+1 < len(words) {
				i++
				value = words[i]
			}
			if o.Commits, err = strconv.Atoi(value); err != nil || o.Commits < 1 || o.Commits >= math.MaxInt32 {
				return o, false, fmt.Errorf("-n takes a number of commits, 1 or more, not %q", value)
			}
		default:
			o.Words = append(o.Words, words[i])
		}
	}
	return o, asJSON, nil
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
