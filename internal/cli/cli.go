// Package cli turns command lines into calls, and their results into output and an exit status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/process"
	"github.com/winnow/winnow/internal/sandbox"
)

// cannotDo is the exit status when winnow could not do the job.
const cannotDo = 2

// An exitStatus is an error that has been reported already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs a command line and returns the exit status.
func Main(args []string) int {
	err := run(args)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "winnow:", err)
	return cannotDo
}

func run(args []string) error {
	if len(args) > 3 && args[1] == gotool.KeepCommand {
		return gotool.Keep(args[2], args[3], os.Stdout)
	}
	if len(args) > 1 && args[1] == sandbox.Command {
		return sandbox.Serve(args[2:])
	}
	if len(args) > 2 && args[1] == completeCommand {
		return complete(os.Stdout, rootCommand(), args[2:])
	}
	// As with go, -C stands before the command or straight after it.
	for at := 1; at <= 2; at++ {
		var err error
		if args, err = changeFolder(args, at); err != nil {
			return err
		}
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	ctx, stop := process.Interruptible(context.Background())
	defer stop()
	return rootCommand().Run(ctx, args)
}

func rootCommand() *cli.Command {
	root := &cli.Command{
		Name:      "winnow",
		Usage:     "run only the Go tests that a change can affect",
		UsageText: "winnow [-C DIR] COMMAND [flags] [packages]",
		Description: `"winnow COMMAND -h" gives a command's flags and examples.

   winnow test ./...          as go test, and quicker from the second run on
   winnow select -why ./...   what would run, and why
   winnow locate              which line makes the tests fail`,
		Version:        version(),
		Commands:       []*cli.Command{testCommand(), selectCommand(), watchCommand(), replayCommand(), mutateCommand(), coverCommand(), sliceCommand(), diffCommand(), locateCommand(), genCommand(), reduceCommand(), orderCommand(), reportCommand(), designCommand(), planCommand(), mergeCommand(), compareCommand(), cacheCommand(), completionCommand()},
		Action:         needSubcommand,
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	_ = root.Walk(func(c *cli.Command) error { // the function cannot fail
		if c.Action != nil {
			c.Action = explained(c.Action)
		}
		c.OnUsageError = func(_ context.Context, c *cli.Command, err error, _ bool) error {
			return fmt.Errorf("%w; see %s -h", err, c.FullName())
		}
		return nil
	})
	return root
}

func needSubcommand(_ context.Context, c *cli.Command) error {
	if c.Args().Present() {
		return fmt.Errorf("unknown command %q; see %s -h", c.Args().First(), c.FullName())
	}
	return errors.Join(cli.ShowSubcommandHelp(c), exitStatus(cannotDo))
}

// changeFolder acts on a -C flag at args[at], and removes it.
func changeFolder(args []string, at int) ([]string, error) {
	if at >= len(args) {
		return args, nil
	}
	name, dir, joined := strings.Cut(args[at], "=")
	if name != "-C" && name != "--C" {
		return args, nil
	}
	rest := args[at+1:]
	if !joined && len(rest) == 0 {
		return nil, errors.New("-C needs a folder")
	} else if !joined {
		dir, rest = rest[0], rest[1:]
	}
	if err := os.Chdir(dir); err != nil {
		return nil, fmt.Errorf("-C %s: %w", dir, errors.Unwrap(err))
	}
	return append(args[:at:at], rest...), nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

// wantsHelp reports whether a command that reads its own flags was asked for help.
func wantsHelp(c *cli.Command) bool {
	words := c.Args().Slice()
	if end := slices.IndexFunc(words, isArgs); end >= 0 {
		words = words[:end]
	}
	if c.Name == "test" {
		words = words[:min(len(words), 1)] // a later -h is for go test to answer
	}
	return slices.ContainsFunc(words, func(word string) bool { return word == "-h" || word == "-help" || word == "--help" })
}

func showHelp(ctx context.Context, c *cli.Command) error {
	return cli.ShowCommandHelp(ctx, c.Root(), c.Name)
}
