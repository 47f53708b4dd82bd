package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/shard"
)

func planCommand() *cli.Command {
	return &cli.Command{
		Name:      "plan",
		Usage:     "divide the tests among shards by the time that they took",
		UsageText: "winnow plan -shards N [-o FILE] [go test flags] [packages]",
		Description: `Writes a plan for winnow test -shard K/N -plan FILE, and runs nothing. Give it
the flags and packages that the shards will have. It holds for this very source.

   -shards N   how many jobs there will be
   -o FILE     where to write it (default standard output)

   winnow plan -shards 4 -o plan.json ./...
   winnow test -shard 2/4 -plan plan.json ./...`,
		SkipFlagParsing: true,
		Action:          runPlan,
	}
}

func runPlan(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	shards, path, own := 0, "", newFlags("plan")
	own.count(&shards, "shards", "a number of shards")
	own.output(&path, "o")
	words, err := own.takeForTest(c.Args().Slice())
	if err != nil {
		return err
	} else if shards < 1 || shards > shard.Max {
		return fmt.Errorf("plan needs -shards N, with N from 1 to %d", shard.Max)
	}
	session, err := openSession(ctx, impact.Options{Words: words, Detailed: true})
	if err != nil {
		return err
	}
	defer closeStore(session.Store)
	if err := session.Missing(); err != nil {
		return err
	}
	plan := session.Plan(shards)
	text, err := json.MarshalIndent(plan, "", "\t")
	if text = append(text, '\n'); err != nil {
		return err
	} else if path == "" {
		_, err = os.Stdout.Write(text)
	} else {
		err = writeFile(path, text)
	}
	fmt.Fprintf(os.Stderr, "winnow: the shards should take from %.1fs to %.1fs\n", slices.Min(plan.Seconds), slices.Max(plan.Seconds))
	return err
}
