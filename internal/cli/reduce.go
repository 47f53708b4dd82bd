package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/reduce"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/store"
)

func reduceCommand() *cli.Command {
	return &cli.Command{
		Name:      "reduce",
		Usage:     "list the cheapest tests that keep all the coverage",
		UsageText: "winnow reduce [-time D] [flags] [-matrix FILE | go test flags and packages]",
		Description: `Prints the tests to keep, one a line, and deletes nothing. Without packages it takes ./...

   -criterion NAMES   any of cover's, and mutants (default statement,branch)
   -since REV         only the requirements in changed code
   -matrix FILE       CSV, per-test LCOV or a mutation report, in place of packages
   -faults FILE       a matrix of the faults that each test finds
   -time D            how long to search (default 2s, more for a large matrix)
   -budget COST       the most coverage for this much time, such as 30s, or cost
   -pareto            the trade-offs between time, coverage and past failures
   -html FILE         also write those as a page
   -method NAME       exact, greedy, hgs, ge, gre, build-up, build-down or clusters
   -compare           a table of all those
   -pattern           print a value for go test -run
   -why               print the dropped tests, with those that make each redundant
   -mutants D         how long to judge mutants for, to count lost kills (default 5s)
   -coverpkg PKGS     measure these packages, by the tests of all those named
   -json              the same facts as one object
   -sandbox=false     let mutants reach your files and the network

   winnow reduce -criterion mcdc,mutants ./cart
   go test -run "$(winnow reduce -budget 30s -pattern)" ./...
   winnow reduce -matrix coverage.csv.gz -compare`,
		SkipFlagParsing: true,
		Action:          runReduce,
	}
}

// suiteFlags are those that reduce and order share.
type suiteFlags struct {
	reduce.Options
	asJSON, compare bool
	method          string
}

func (f *suiteFlags) declare(command string, methods []string) ownFlags {
	own := newFlags(command)
	f.K, f.Mutants.Memory, f.method = 3, defaultMemory, methods[0]
	own.value("criterion", "mutants, or some of "+strings.Join(criteria.Names, ", "), func(text string) (ok bool) {
		names := strings.Split(strings.ToLower(text), ",")
		others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.TrimSpace(name) == "mutants" })
		f.Kills = f.Kills || len(others) < len(names)
		return len(others) == 0 || parseCriteria(&f.Criteria, strings.Join(others, ","))
	})
	own.text(&f.Since, "since", "a git revision")
	own.text(&f.Matrix, "matrix", "a file")
	own.text(&f.Faults, "faults", "a file")
	own.list(&f.Packages, "coverpkg", "package patterns with commas between")
	own.duration(&f.Judging, "mutants")
	own.choice(&f.method, "method", methods)
	own.boolean(&f.asJSON, "json")
	own.boolean(&f.compare, "compare")
	own.negated(&f.Mutants.Unboxed, "sandbox")
	return own
}

// with reads the flags, and calls use with the suite that open gives.
func (f *suiteFlags) with(ctx context.Context, own ownFlags, words []string, open func(*store.Store) (*reduce.Suite, error), use func(render.Suite, *render.Bar) error) (err error) {
	if f.Words, err = own.takeKnown(words); err != nil {
		return err
	} else if f.Dir, err = os.Getwd(); err != nil {
		return err
	} else if f.Matrix != "" && (len(f.Words) > 0 || f.Criteria != 0 || f.Kills || f.Since != "" || f.Packages != nil) {
		return errors.New("-matrix takes the place of packages, go test's flags, -criterion and -since; see " + own.Name() + " -h")
	}
	f.Words = orEverything(f.Words)
	return withStore(func(st *store.Store, bar *render.Bar) error {
		f.Progress, f.Stderr, f.Mutants.Stderr, f.Mutants.Progress = render.Task(bar), bar, bar, render.MutateProgress(bar)
		s, err := open(st)
		if bar.Clear(); err == nil {
			shown := render.Suite{Suite: s, Out: os.Stdout, Remarks: bar, AsJSON: f.asJSON}
			err = use(shown, bar)
			shown.Caveats()
		}
		return cmp.Or(err, context.Cause(ctx))
	})
}

func runReduce(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	var f suiteFlags
	var pareto, asPattern, why bool
	own, budget, effort := f.declare("reduce", reduce.Methods()), -1.0, time.Duration(-1)
	f.Judging = 5 * time.Second
	own.duration(&effort, "time")
	own.value("budget", "a time such as 30s, or a cost", func(text string) bool {
		var err error
		if budget, err = strconv.ParseFloat(text, 64); err != nil {
			var d time.Duration
			d, err = time.ParseDuration(text)
			budget = d.Seconds()
		}
		return err == nil && budget >= 0
	})
	page := own.html()
	own.boolean(&pareto, "pareto")
	own.boolean(&asPattern, "pattern")
	own.boolean(&why, "why")
	return f.with(ctx, own, c.Args().Slice(), func(st *store.Store) (*reduce.Suite, error) {
		switch {
		case count(budget >= 0, pareto, f.compare, f.method != reduce.Exact) > 1 || count(asPattern, why, f.asJSON) > 1 || count(asPattern, why, pareto, f.compare) > 1:
			return nil, errors.New("choose one of -budget, -pareto, -compare and -method, and one form of output; see winnow reduce -h")
		case *page != "" && !pareto:
			return nil, errors.New("-html goes with -pareto")
		case f.Criteria == 0 && !f.Kills:
			f.Criteria = criteria.Statement | criteria.Branch
		}
		return reduce.Open(ctx, f.Options, st)
	}, func(s render.Suite, bar *render.Bar) error {
		if effort < 0 {
			effort = s.Effort()
		}
		if pareto {
			front, failures := s.Suite.Front(ctx, effort)
			return errors.Join(s.Front(front, failures), writePage(*page, func() *report.Page { return report.OfFront(s.Suite, render.Thin(front), failures) }))
		} else if err := s.FindFaults(ctx); err != nil {
			return err
		}
		bar.Clear()
		switch {
		case f.compare:
			var all []*reduce.Reduction
			for _, method := range reduce.Methods() {
				all = append(all, s.Reduce(ctx, method, effort))
			}
			return s.Reductions(all)
		case budget >= 0:
			return s.Reduction(s.Within(ctx, budget, effort), asPattern, why)
		}
		r := s.Reduce(ctx, f.method, effort)
		err := s.Settle(ctx, r)
		if bar.Clear(); err != nil {
			return err
		}
		return s.Reduction(r, asPattern, why)
	})
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}
