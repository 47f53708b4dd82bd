package cli

import (
	"context"
	"errors"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
)

func selectCommand() *cli.Command {
	return &cli.Command{
		Name:      "select",
		Usage:     "list the tests that winnow test would run",
		UsageText: "winnow select [-why] [-json] [-shard K/N [-plan FILE]] [go test flags] [packages]",
		Description: `Prints "importpath TestName", one a line, and runs nothing. Give it the flags
that you would give to winnow test.

   -why         list every test, with its class and the change that selected it;
                the classes are new, retestable, reusable and obsolete
   -json        one JSON object a line
   -shard K/N   only job K's share of the tests
   -plan FILE   share them as winnow plan said

   winnow select ./...
   winnow select -why -race ./api`,
		SkipFlagParsing: true,
		Action:          runSelect,
	}
}

func runSelect(ctx context.Context, c *cli.Command) (err error) {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	var o impact.Options
	why, own := false, newFlags("select")
	own.boolean(&why, "why")
	settleShard := own.shard(&o.Shard, true)
	if o.Words, err = own.takeForTest(c.Args().Slice()); err != nil {
		return err
	} else if err := settleShard(); err != nil {
		return err
	}
	if switchedOff() {
		o.Words = append([]string{"-count=1"}, o.Words...)
	}
	o.Detailed = o.Shard.N > 0
	session, err := openSession(ctx, o)
	if err != nil {
		return err
	}
	defer closeStore(session.Store)
	return errors.Join(render.Selection(os.Stdout, session.Choices(), session.Dir, why, session.Args.JSON), session.Missing())
}
