package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/store"
)

func testCommand() *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "go test, running only the tests that a change can affect",
		UsageText: "winnow test [go test flags] [packages] [go test flags]",
		Description: `Takes go test's flags (see "go help testflag") and prints what go test prints.
A test that did not need to run appears with its recorded result.

   winnow test ./...                    the whole module
   winnow test -race -run Parse ./api   some tests of one package
   winnow test -count=1 ./...           everything, whatever the records say
   WINNOW_OFF=1 winnow test ./...       plain go test`,
		SkipFlagParsing: true,
		Action:          runTest,
	}
}

func runTest(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	words := c.Args().Slice()
	if switchedOff() {
		return gotool.BecomeTest(words)
	}
	session, st, err := openSession(ctx, words)
	if over, ok := errors.AsType[*impact.HandOver](err); ok {
		if strings.HasPrefix(over.Why, "-count") {
			fmt.Fprintf(os.Stderr, "winnow: %s runs everything\n", over.Why)
		} else if over.Why != "" {
			fmt.Fprintf(os.Stderr, "winnow: leaving this run to go test: %s\n", over.Why)
		}
		return gotool.BecomeTest(words)
	} else if err != nil && ctx.Err() != nil {
		return exitStatus(1)
	} else if err != nil {
		return err
	}
	return runSession(ctx, session, st)
}

// switchedOff reads WINNOW_OFF. Any value that does not plainly say no means yes.
func switchedOff() bool {
	value := os.Getenv("WINNOW_OFF")
	off, err := strconv.ParseBool(value)
	return off || err != nil && value != ""
}

func openSession(ctx context.Context, words []string) (*impact.Session, *store.Store, error) {
	st, err := store.Open()
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, nil, err
	}
	session, err := impact.Open(ctx, dir, words, st, os.Stderr)
	return session, st, err
}

func runSession(ctx context.Context, session *impact.Session, st *store.Store) error {
	out := render.NewGoTest(os.Stdout, session)
	summary := session.Run(ctx, out)
	if err := out.Close(summary.Status); err != nil {
		return fmt.Errorf("writing the results: %w", err)
	}
	if err := st.Err(); err != nil {
		fmt.Fprintf(os.Stderr, "winnow: the store was not updated, so these tests may run again: %v\n", err)
	}
	if ctx.Err() == nil {
		render.Summary(os.Stderr, summary, session.Args.Count)
	}
	if summary.Status != 0 {
		return exitStatus(summary.Status)
	}
	return nil
}
