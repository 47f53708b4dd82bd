package cli

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/design"
	"github.com/winnow/winnow/internal/machine"
	"github.com/winnow/winnow/internal/pict"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/store"
)

func designCommand() *cli.Command {
	return &cli.Command{
		Name:      "design",
		Usage:     "make tests from a model, a function or a state machine",
		UsageText: "winnow design [-t N] [-time D] [flags] MODEL [PICT's options]\nwinnow design -func pkg.Func [-go] [build flags]",
		Description: `Prints few rows that between them have every pair of values, for a model in
PICT's format. For a Mermaid or DOT state machine, prints sequences of steps.

   -t N             combine N parameters at a time (default 2)
   -time D          search this long for fewer rows; without it, runs repeat exactly
   -seed N          for the search's choices (default 1)
   -verify FILE     list the combinations that a table lacks
   -func pkg.Func   take the values, and what each result depends on, from the code
   -go              a table-driven test to fill in
   -json            for programs
   -spreadsheet     keep cells such as =A1 and 007 as text, with an apostrophe

PICT's options, with / or -:
   /o:N|max order   /e:FILE seed rows   /r[:N] randomise   /c match case
   /d:C, /a:C separate values, aliases   /n:C negative prefix   /s statistics   /f:json

For a state machine:
   -cover WHAT      states, transitions (the default) or pairs of transitions
   -short           many short sequences, and not the fewest steps
   -budget N        only the N short sequences that are least alike
   -base FILE       which sequences of an older machine still hold, and which are new

   winnow design model.txt
   winnow design model.txt /o:3 /e:regressions.tsv
   winnow design -func price.Total -go > price/total_test.go
   winnow design -cover pairs -base old.mmd door.mmd`,
		SkipFlagParsing: true,
		Action:          runDesign,
	}
}

// A designRun is one command line.
type designRun struct {
	design.Options
	sequences design.SequenceOptions
	syntax    pict.Syntax
	sheet     render.Sheet
	given     []string // the flags that were set, with PICT's as /o

	dir, path, function, verify      string
	asJSON, asGo, statistics, asPICT bool
}

func runDesign(ctx context.Context, c *cli.Command) (err error) {
	if wantsHelp(c) || c.Args().First() == "/?" || c.Args().First() == "-?" {
		return showHelp(ctx, c)
	}
	r := &designRun{Options: design.Options{Seed: 1}, sheet: render.Sheet{Out: os.Stdout, Notes: os.Stderr}}
	words, err := r.parse(c.Args().Slice())
	if err != nil {
		return err
	} else if r.dir, err = os.Getwd(); err != nil {
		return err
	} else if r.function != "" {
		return r.ofFunction(ctx, words)
	} else if _, err := newFlags("design").takeAll(words); err != nil {
		return err
	} else if len(words) != 1 {
		return fmt.Errorf("design takes one model, or -func, and was given %d; see winnow design -h", len(words))
	}
	r.path = words[0]
	// This only reads and computes, so an interrupt need not wait for it.
	done := make(chan error, 1)
	go func() { done <- r.ofFile(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *designRun) ofFile(ctx context.Context) error {
	model, states, err := design.Read(r.path, r.syntax)
	switch {
	case err != nil:
		return err
	case states != nil:
		return r.ofMachine(states)
	case r.verify != "":
		return r.check(model)
	}
	return r.ofModel(ctx, model, nil)
}

func (r *designRun) parse(words []string) ([]string, error) {
	own, criterion := newFlags("design"), string(machine.Transitions)
	own.count(&r.Strength, "t", "a strength")
	own.duration(&r.Time, "time")
	own.seed(&r.Seed)
	own.text(&r.verify, "verify", "a file with a table")
	own.text(&r.function, "func", "a function, as pkg.Func or pkg.Type.Method")
	own.choice(&criterion, "cover", []string{string(machine.States), string(machine.Transitions), string(machine.Pairs)})
	own.count(&r.sequences.Budget, "budget", "a number of sequences")
	own.text(&r.sequences.Base, "base", "a file with an older state machine")
	for name, p := range map[string]*bool{"json": &r.asJSON, "go": &r.asGo, "spreadsheet": &r.sheet.Guarded, "short": &r.sequences.Short} {
		own.boolean(p, name)
	}
	words, err := own.take(words)
	if err != nil {
		return nil, err
	}
	own.Visit(func(f *flag.Flag) { r.given = append(r.given, "-"+f.Name) })
	r.sequences.Criterion = machine.Criterion(criterion)
	if words, err = r.takePICTOptions(words); err != nil {
		return nil, err
	}
	for _, rivals := range [][]string{{"-t", "/o"}, {"-seed", "/r"}, {"-json", "-go", "-spreadsheet", "/s", "/f"}, {"-func", "-verify"}} {
		if both := r.among(rivals...); len(both) > 1 {
			return nil, fmt.Errorf("choose one of %s and %s", both[0], both[1])
		}
	}
	return words, nil
}

func (r *designRun) among(flags ...string) []string {
	return slices.DeleteFunc(flags, func(name string) bool { return !slices.Contains(r.given, name) })
}

// refuse fails if one of some flags was given.
func (r *designRun) refuse(what string, flags ...string) error {
	if given := r.among(flags...); len(given) > 0 {
		return fmt.Errorf("%s does not go with %s; see winnow design -h", given[0], what)
	}
	return nil
}

func (r *designRun) refuseMachineFlags() error {
	return r.refuse("a model that is not a state machine", "-cover", "-short", "-budget", "-base")
}

func (r *designRun) testName() string {
	return strings.TrimSuffix(filepath.Base(r.path), filepath.Ext(r.path))
}

func (r *designRun) ofFunction(ctx context.Context, words []string) error {
	if err := cmp.Or(r.refuseMachineFlags(), r.refuse("-func", "/d", "/a", "/n", "/c", "/e")); err != nil {
		return err
	}
	return withStore(func(st *store.Store, _ *render.Bar) error {
		f, err := design.ReadFunction(ctx, r.dir, r.function, words, st)
		if err != nil {
			return err
		}
		render.Relations(os.Stderr, f.Model)
		return r.ofModel(ctx, f.Model, f)
	})
}

func (r *designRun) ofModel(ctx context.Context, model *pict.Model, f *design.Function) error {
	if err := r.refuseMachineFlags(); err != nil {
		return err
	}
	render.Warnings(os.Stderr, model.Warnings)
	t, err := design.Generate(ctx, model, r.Options)
	if err != nil {
		return err
	}
	if render.Warnings(os.Stderr, t.Warnings); slices.Contains(r.given, "/r") {
		fmt.Fprintln(os.Stderr, "Used seed:", r.Seed)
	}
	defer render.TableSummary(os.Stderr, t)
	switch {
	case r.statistics:
		return render.TableStatistics(os.Stdout, t)
	case r.asPICT:
		return render.TablePairs(os.Stdout, t)
	case r.asJSON:
		return render.TableJSON(os.Stdout, t)
	case r.asGo && f != nil:
		return render.FunctionTest(os.Stdout, t, f)
	case r.asGo:
		return render.TableTest(os.Stdout, t, design.PackageIn(r.dir), r.testName())
	}
	return r.sheet.Table(t)
}

func (r *designRun) check(model *pict.Model) error {
	if err := cmp.Or(r.refuseMachineFlags(), r.refuse("-verify", "-go", "-spreadsheet", "/e", "/s", "/f")); err != nil {
		return err
	}
	render.Warnings(os.Stderr, model.Warnings)
	v, err := design.Verify(model, r.Strength, r.verify)
	if err != nil {
		return err
	}
	if render.Warnings(os.Stderr, v.Warnings); r.asJSON {
		err = render.VerdictJSON(os.Stdout, v)
	} else {
		err = r.sheet.Verdict(v)
	}
	if err == nil && v.Lacking+len(v.Faults) > 0 {
		return exitStatus(1)
	}
	return err
}

func (r *designRun) ofMachine(m *machine.Machine) error {
	if err := r.refuse("a state machine", "-t", "-verify", "/o", "/d", "/a", "/n", "/c", "/e", "/s", "/f"); err != nil {
		return err
	}
	suite, err := design.Sequences(m, r.sequences)
	if err != nil {
		return err
	}
	defer render.SuiteSummary(os.Stderr, suite)
	switch {
	case r.asJSON:
		return render.SuiteJSON(os.Stdout, suite)
	case r.asGo:
		return render.SuiteTest(os.Stdout, suite, design.PackageIn(r.dir), r.testName())
	}
	return r.sheet.Suite(suite)
}
