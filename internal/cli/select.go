package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
)

func selectCommand() *cli.Command {
	return &cli.Command{
		Name:      "select",
		Usage:     "list the tests that winnow test would run",
		UsageText: "winnow select [-why] [-json] [go test flags] [packages]",
		Description: `Prints "importpath TestName", one a line, and runs nothing. Give it the flags
that you would give to winnow test.

   -why    list every test, with its class (new, retestable, reusable, obsolete)
           and the change that selected it
   -json   one JSON object a line

   winnow select ./...
   winnow select -why -race ./api`,
		SkipFlagParsing: true,
		Action:          runSelect,
	}
}

func runSelect(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	why, own := false, newFlags("select")
	own.boolean(&why, "why")
	words, err := own.take(c.Args().Slice())
	if err != nil {
		return err
	}
	if switchedOff() {
		words = append([]string{"-count=1"}, words...)
	}
	session, st, err := openSession(ctx, words)
	if refusal, ok := errors.AsType[*gotool.Refusal](err); ok {
		return refusal
	} else if over, ok := errors.AsType[*impact.HandOver](err); ok {
		return fmt.Errorf("nothing to select from, since go test itself would take this run: %w", over)
	} else if err != nil {
		return err
	}
	defer st.Tidy()
	return errors.Join(render.Selection(os.Stdout, session.Choices(), session.Tool.Dir, why, session.Args.JSON), session.Missing())
}
