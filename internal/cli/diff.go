package cli

import (
	"context"
	"errors"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/render"
	pages "github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/store"
	"github.com/winnow/winnow/internal/tracediff"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "show where the tests behave differently after a change",
		UsageText: "winnow diff [-base REV|DIR] [-run TEST] [flags] [go test flags] [packages]",
		Description: `Traces the tests that a change can reach, on the base and on the working tree,
and prints the first place where each goes differently, even if it still passes.
Without packages it takes ./...

   -base REV|DIR     a commit, or another copy of the module (default HEAD)
   -v                every test and every place
   -json             the same as one object
   -html FILE        also write the two runs side by side, as a page
   -max-trace SIZE   the most that a trace may take on disk (default 2GiB)
   -sandbox=false    let traced tests reach your files and the network

   winnow diff
   winnow diff -base origin/main -run TestCheckout ./cart`,
		SkipFlagParsing: true,
		Action:          runDiff,
	}
}

func runDiff(ctx context.Context, c *cli.Command) (err error) {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	o, asJSON, all, own := tracediff.Options{Base: "HEAD"}, false, false, newFlags("diff")
	own.text(&o.Base, "base", "a git revision or a folder")
	own.boolean(&asJSON, "json")
	own.boolean(&all, "v")
	own.tracing(&o.Limits)
	page := own.html()
	if o.Words, err = own.takeKnown(c.Args().Slice()); err != nil {
		return err
	}
	if o.Dir, err = os.Getwd(); err != nil {
		return err
	}
	var report *tracediff.Report
	if err = withStore(func(st *store.Store, bar *render.Bar) (err error) {
		o.Progress = render.Tracing(bar)
		report, err = tracediff.Run(ctx, o, st)
		return err
	}); err != nil {
		return err
	} else if asJSON {
		err = render.BehaviourJSON(os.Stdout, report, o.Dir)
	} else {
		err = render.Behaviour(os.Stdout, report, o.Dir, all)
	}
	err = errors.Join(err, writePage(*page, func() *pages.Page { return pages.OfDiff(report, o.Dir) }))
	render.BehaviourSummary(os.Stderr, report)
	if err = errors.Join(err, errors.Join(report.Refused...)); err == nil && len(report.Failing) > 0 {
		return exitStatus(1)
	}
	return err
}
