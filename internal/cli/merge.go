package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/results"
)

func mergeCommand() *cli.Command {
	return &cli.Command{
		Name:      "merge",
		Usage:     "join what the shards of a run saved",
		UsageText: "winnow merge [flags] FILE|FOLDER...",
		Description: `Prints and exits as one unsharded run of test or mutate would. Exits with 2 if
a shard is missing, or the files are from different runs. In a folder it reads
every ` + results.Extension + ` file.

   -json                as for test and mutate
   -v                   as for test
   -junit FILE          as for test
   -coverprofile FILE   the joined profile, if the shards ran with -cover
   -min PCT             as for mutate
   -matrix FILE         as for mutate, if the shards ran with it

   winnow merge -junit report.xml -coverprofile cover.out results/`,
		SkipFlagParsing: true,
		Action:          runMerge,
	}
}

func runMerge(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	var tests testFlags
	var format render.Format
	mutants, own := mutateFlags{least: -1}, newFlags("merge")
	own.boolean(&format.JSON, "json")
	own.boolean(&format.Verbose, "v")
	own.output(&tests.junit, "junit")
	own.output(&tests.profile, "coverprofile")
	own.output(&mutants.matrix, "matrix")
	own.percent(&mutants.least, "min")
	paths, err := own.takeAll(c.Args().Slice())
	if err != nil {
		return err
	} else if len(paths) == 0 {
		return errors.New("merge needs the files that the shards saved, or their folder; see winnow merge -h")
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	parts, err := results.Read(paths, dir)
	if err != nil {
		return err
	}
	all, err := results.Merge(parts)
	if err != nil {
		return err
	}
	github := render.FindGitHub(io.Discard, dir) // the shards have made the annotations
	switch t := all.Tests; {
	case t == nil && tests.junit+tests.profile != "":
		return errors.New("-junit and -coverprofile are for the shards of test, and these are of mutate")
	case t == nil && mutants.matrix != "" && !all.Mutants.Matrix:
		return errors.New("-matrix needs shards that ran with -matrix")
	case t == nil:
		mutants.asJSON, mutants.Dir = format.JSON, dir
		return mutants.conclude(ctx, all.Mutants, github, nil)
	case mutants.least >= 0 || mutants.matrix != "":
		return errors.New("-min and -matrix are for the shards of mutate, and these are of test")
	case tests.profile != "" && t.CoverMode == "":
		return errors.New("-coverprofile needs shards that ran with -cover")
	}
	err = render.Results(os.Stdout, all.Tests, format)
	render.Summary(os.Stderr, all.Tests.Summary, 0)
	return tests.conclude(all.Tests, github, err)
}
