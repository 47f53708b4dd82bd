package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/priority"
	"github.com/winnow/winnow/internal/reduce"
	"github.com/winnow/winnow/internal/render"
	"github.com/winnow/winnow/internal/store"
)

func orderCommand() *cli.Command {
	return &cli.Command{
		Name:      "order",
		Usage:     "list every test, the likeliest to fail first",
		UsageText: "winnow order [flags] [-matrix FILE | go test flags and packages]",
		Description: `Orders by past failures, changed code reached, added coverage and cost, from the
records of the last run. Without packages it takes ./...

   -method NAME       likely, total, additional, similarity, build-up or source
   -compare           a table of all those
   -matrix FILE       CSV, per-test LCOV or a mutation report, in place of packages
   -faults FILE       a matrix of the faults that each test finds, for APFD
   -criterion NAMES   measure afresh, by any of cover's, or mutants
   -since REV         likewise, and only in changed code
   -mutants D         likewise, and judge mutants for this long, for APFD
   -coverpkg PKGS     measure these packages, by the tests of all those named
   -json              the same facts as one object
   -sandbox=false     let mutants reach your files and the network

   winnow order ./... | head
   winnow order -matrix coverage.csv -faults faults.csv -compare`,
		SkipFlagParsing: true,
		Action:          runOrder,
	}
}

func runOrder(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	var f suiteFlags
	var names []string
	for _, m := range priority.Methods {
		names = append(names, m.Name)
	}
	return f.with(ctx, f.declare("order", names), c.Args().Slice(), func(st *store.Store) (*reduce.Suite, error) {
		if f.Criteria == 0 && !f.Kills && f.Matrix+f.Since == "" && f.Judging == 0 && f.Packages == nil {
			return reduce.Recorded(ctx, f.Options, st)
		} else if f.Criteria == 0 && !f.Kills {
			f.Criteria = criteria.Statement | criteria.Branch
		}
		return reduce.Open(ctx, f.Options, st)
	}, func(s render.Suite, bar *render.Bar) error {
		err := s.FindFaults(ctx)
		if bar.Clear(); err != nil {
			return err
		} else if !f.compare {
			return s.Order(f.method, priority.Methods[slices.Index(names, f.method)].Order(ctx, s.Suite.Suite))
		}
		var orders [][]int
		for _, m := range priority.Methods {
			orders = append(orders, m.Order(ctx, s.Suite.Suite))
		}
		return s.Orders(orders)
	})
}
