package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/gen"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

func genCommand() *cli.Command {
	return &cli.Command{
		Name:      "gen",
		Usage:     "write the tests that are missing",
		UsageText: "winnow gen [-time 30s] [-seed N] [flags] [go build flags] [packages]",
		Description: `Searches for calls that reach the code and kill the mutants which your tests
do not, and writes them to <package>_winnow_test.go. Crashes, hangs and broken
laws are reported as likely bugs, and get no test. Without packages it takes .

   -time D             how long to search in each package (default 30s)
   -seed N             for the search's choices (default 1)
   -target FILE:LINE   only a test that reaches this line
   -since REV          only changed code, and inputs that tell it from the old
   -all                as if there were no tests; replaces what gen wrote before
   -random             plain random calls, for comparison
   -score=false        do not measure coverage and mutants afterwards
   -json               the summary as one object, with size and complexity
   -sandbox=false      run the calls outside the sandbox

   winnow gen ./cart
   winnow gen -since origin/main -time 10s ./...
   winnow gen -target price/price.go:12`,
		SkipFlagParsing: true,
		Action:          runGen,
	}
}

func runGen(ctx context.Context, c *cli.Command) (err error) {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	o, asJSON, own := gen.Options{Time: 30 * time.Second, Seed: 1}, false, newFlags("gen")
	own.negated(&o.Unscored, "score")
	own.negated(&o.Unboxed, "sandbox")
	own.duration(&o.Time, "time")
	own.seed(&o.Seed)
	own.text(&o.Since, "since", "a git revision")
	own.value("target", "FILE:LINE", func(text string) bool {
		at, ok := parsePlace(text)
		o.Target = source.Place{Path: at.Path, Line: at.Line}
		return ok && at.Variable == ""
	})
	for name, p := range map[string]*bool{"json": &asJSON, "all": &o.All, "random": &o.Unguided} {
		own.boolean(p, name)
	}
	if o.Words, err = own.takeKnown(c.Args().Slice()); err != nil {
		return err
	} else if o.Dir, err = os.Getwd(); err != nil {
		return err
	} else if o.Time == 0 {
		return errors.New("-time must be more than nothing")
	} else if o.All && (o.Since != "" || o.Target.Path != "") {
		return errors.New("-all replaces the whole file, so it goes with neither -since nor -target")
	} else if _, err := os.Stat(o.Target.Path); err != nil && o.Target.Path != "" {
		return err
	}
	return withStore(func(st *store.Store, bar *render.Bar) error {
		var failed error
		o.Progress, o.Done = render.Task(bar), func(r *gen.Report) {
			if bar.Clear(); !asJSON {
				render.Generated(os.Stdout, r, o.Dir)
			}
			if r.Err != nil {
				fmt.Fprintf(os.Stderr, "winnow: %s: %s\n", r.Package, withRelativePaths(r.Err.Error()))
				failed = exitStatus(cannotDo)
			}
		}
		reports, err := gen.Run(ctx, o, st)
		if err == nil && asJSON {
			err = render.GeneratedJSON(os.Stdout, reports, o.Dir)
		}
		return cmp.Or(err, failed)
	})
}
