package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/cover"
	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/render"
	pages "github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/store"
)

func coverCommand() *cli.Command {
	var names []string
	for some := range slices.Chunk(criteria.Names, 4) {
		names = append(names, strings.Join(some, ", "))
	}
	return &cli.Command{
		Name:      "cover",
		Usage:     "say what the tests have not tried: branches, conditions, loops, data flow",
		UsageText: "winnow cover [flags] [go test flags] [packages]",
		Description: `Prints each requirement that no test meets, then the totals. Only the tests that
a change affects run again.

   -criterion a,b     branch by default; all; or any of
                      ` + strings.Join(names, ",\n                      ") + `
   -k N               the most statements in a chain of k-tuples: 2 to 5 (default 3)
   -since REV         only lines changed since HEAD parted from REV
   -min PCT           exit with 1 if a criterion is below this
   -coverpkg PKGS     measure these packages, by the tests of all those named
   -infeasible        also list the requirements that were set aside
   -json              every requirement, with the tests that meet it
   -lcov FILE         write lines and branches as LCOV
   -cobertura FILE    or as Cobertura XML
   -tests FILE:LINE   only list the tests that reach a line
   -power             rate the criteria by the mutants that their tests kill
   -sandbox=false     let mutants reach your files and the network

   winnow cover ./...
   winnow cover -criterion mcdc,all-uses -since origin/main -min 90 ./...
   winnow cover -tests price/price.go:12`,
		SkipFlagParsing: true,
		Action:          runCover,
	}
}

type coverFlags struct {
	cover.Options
	shown                     criteria.Set
	least                     float64
	asJSON, power, infeasible bool
	lcov, cobertura           string
	line                      flow.Criterion
}

func parseCriteria(set *criteria.Set, text string) bool {
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		name = strings.TrimSpace(name)
		named := criteria.Named(strings.NewReplacer("mc/dc", "mcdc", "/", "-", "loops", "loop").Replace(name))
		if name == "all" {
			named = criteria.All
		}
		if *set |= named; named == 0 {
			return false
		}
	}
	return true
}

func parseCover(words []string) (f coverFlags, err error) {
	f.K, f.least, f.Mutants.Memory = 3, -1, defaultMemory
	own := newFlags("cover")
	own.negated(&f.Mutants.Unboxed, "sandbox")
	own.value("criterion", "all, or some of "+strings.Join(criteria.Names, ", "), func(text string) bool { return parseCriteria(&f.shown, text) })
	own.value("k", "a number from 2 to 5", func(text string) bool { f.K, _ = strconv.Atoi(text); return f.K >= 2 && f.K <= 5 })
	own.value("tests", "FILE:LINE", func(text string) (ok bool) { f.line, ok = parsePlace(text); return ok })
	own.text(&f.Since, "since", "a git revision")
	own.list(&f.Packages, "coverpkg", "package patterns with commas between")
	own.percent(&f.least, "min")
	own.output(&f.lcov, "lcov")
	own.output(&f.cobertura, "cobertura")
	for name, p := range map[string]*bool{"json": &f.asJSON, "power": &f.power, "infeasible": &f.infeasible} {
		own.boolean(p, name)
	}
	if f.Words, err = own.takeKnown(words); err != nil {
		return f, err
	}
	switch {
	case f.line.Path != "" && (f.power || f.shown != 0 || f.infeasible || f.Packages != nil || f.least >= 0 || f.Since+f.lcov+f.cobertura != ""):
		return f, errors.New("-tests only lists tests, and takes none of cover's other flags but -json")
	case f.line.Path != "":
		if f.Packages = []string{filepath.Dir(f.line.Path)}; gotool.ParseArgs("", f.Words).Patterns == nil {
			f.Words = append([]string{"work"}, f.Words...)
		}
		_, err = os.Stat(f.line.Path)
	case f.power:
		f.shown = cmp.Or(f.shown, criteria.All)
	default:
		f.shown = cmp.Or(f.shown, criteria.Branch)
	}
	if f.Criteria, f.Lines = f.shown, f.line.Path+f.lcov+f.cobertura != ""; f.lcov+f.cobertura != "" {
		f.Criteria |= criteria.Branch
	}
	return f, err
}

func runCover(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	f, err := parseCover(c.Args().Slice())
	if err != nil {
		return err
	}
	if f.Dir, err = os.Getwd(); err != nil {
		return err
	}
	return withSharedStore(func(st *store.Store, bar *render.Bar) error { return f.run(ctx, st, bar) })
}

func (f coverFlags) run(ctx context.Context, st *store.Store, bar *render.Bar) error {
	f.Stderr, f.Mutants.Stderr, f.Mutants.Progress = bar, bar, render.MutateProgress(bar)
	report, err := cover.Run(ctx, f.Options, st)
	if bar.Clear(); err == nil {
		if isWhole(f.Words) && f.Since == "" && ctx.Err() == nil {
			pages.KeepCoverage(st, report, f.shown)
		}
		err = f.print(ctx, report, st, bar)
	}
	if err != nil {
		return err
	}
	render.CoverageSummary(os.Stderr, report)
	status := min(report.Summary.Status, 1)
	for _, t := range report.Totals(f.shown, "") {
		least := f.least
		if least < 0 {
			least = report.Min[t.Criterion]
		}
		if t.Percent() < least {
			status = 1
			fmt.Fprintf(os.Stderr, "winnow: %s coverage of %s is below -min %v\n", t.Criterion, render.Score(t.Percent()), least)
		}
	}
	return exitStatus(status)
}

func (f coverFlags) print(ctx context.Context, report *cover.Report, st *store.Store, bar *render.Bar) (err error) {
	if f.lcov != "" {
		err = writeFile(f.lcov, render.LCOV(report, f.Dir))
	}
	if f.cobertura != "" {
		err = errors.Join(err, writeFile(f.cobertura, render.Cobertura(report, f.Dir, version())))
	}
	switch {
	case f.line.Path != "":
		tests, err := report.Reaching(f.line.Path, f.line.Line)
		return errors.Join(err, render.Reaching(os.Stdout, tests, f.asJSON))
	case f.power:
		powers, faults, errPower := report.Powers(ctx, f.Options, st)
		if bar.Clear(); errPower != nil {
			return errors.Join(err, errPower)
		}
		return errors.Join(err, render.Powers(os.Stdout, powers, faults, f.asJSON))
	case f.asJSON:
		return errors.Join(err, render.CoverageJSON(os.Stdout, report, f.shown, f.Dir))
	}
	return errors.Join(err, render.Coverage(os.Stdout, report, f.shown, f.Dir, f.infeasible))
}
