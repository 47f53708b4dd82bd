package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/mutate"
	"github.com/winnow/winnow/internal/render"
	pages "github.com/winnow/winnow/internal/report"
	"github.com/winnow/winnow/internal/results"
	"github.com/winnow/winnow/internal/store"
)

func mutateCommand() *cli.Command {
	return &cli.Command{
		Name:      "mutate",
		Usage:     "find the small changes to your code that the tests do not notice",
		UsageText: "winnow mutate [flags] [go test flags] [packages or files]",
		Description: `Makes one small change at a time, such as < to <=, runs the tests that it can
affect, and prints each change that they let through. Your files are never
altered. Verdicts are kept, so a second run does only what is new.

   -since REV       only lines changed since HEAD parted from REV
   -operators a,b   only these: ` + strings.Join(mutant.Operators()[:5], ", ") + `,
                    ` + strings.Join(mutant.Operators()[5:], ", ") + `
   -min PCT         exit with 1 if fewer mutants are detected
   -baseline FILE   leave out the survivors that the file lists
   -accept          add today's survivors to that file
   -id ID           judge one mutant again
   -show ID         print one as a patch
   -json            a mutation-testing-report-schema document
   -matrix FILE     find every killer, and write them as CSV
   -tests PKGS      only the tests of these packages, and of the mutated ones
   -shard K/N       only job K's share of the mutants
   -save FILE       keep the results for winnow merge
   -generated       mutate generated files too
   -logging         mutate logging too
   -memory SIZE     the most that one test process may use (default 2GiB)
   -sandbox=false   let mutants reach your files and the network

   winnow mutate ./price
   winnow mutate -since origin/main -min 80 ./...`,
		SkipFlagParsing: true,
		Action:          runMutate,
	}
}

// defaultMemory is the most that one process with a mutant may use.
const defaultMemory = 2 << 30

type mutateFlags struct {
	mutate.Options
	asJSON, accept         bool
	least                  float64
	baseline, matrix, save string
}

func parseMutate(words []string) (f mutateFlags, err error) {
	f.Memory, f.least = defaultMemory, -1
	own := newFlags("mutate")
	own.text(&f.Since, "since", "a git revision")
	own.list(&f.Operators, "operators", "operators with commas between")
	own.list(&f.IDs, "id", "a mutant's identifier")
	own.list(&f.Tests, "tests", "package patterns with commas between")
	own.text(&f.baseline, "baseline", "a file")
	own.output(&f.matrix, "matrix")
	own.output(&f.save, "save")
	own.shard(&f.Shard, false)
	own.percent(&f.least, "min")
	for name, p := range map[string]*bool{
		"json": &f.asJSON, "accept": &f.accept, "show": &f.DryRun, "generated": &f.Generated, "logging": &f.Logging,
	} {
		own.boolean(p, name)
	}
	own.negated(&f.Unboxed, "sandbox")
	own.size(&f.Memory, "memory", 64<<20)

	// -show ID is short for -show -id ID.
	words = slices.Clone(words)
	if i := slices.IndexFunc(words, func(w string) bool { return strings.HasPrefix(w, "-show") || strings.HasPrefix(w, "--show") }); i >= 0 {
		if name, id, _ := strings.Cut(words[i], "="); mutate.ID.MatchString(id) {
			words = slices.Replace(words, i, i+1, name, "-id", id)
		} else if i+1 < len(words) && mutate.ID.MatchString(words[i+1]) {
			words = slices.Insert(words, i+1, "-id")
		}
	}
	f.Words, err = own.takeKnown(words)
	switch f.Matrix = f.matrix != ""; {
	case err != nil:
	case f.DryRun && len(f.IDs) == 0:
		err = errors.New("-show takes a mutant's identifier, which is 12 hexadecimal digits")
	case f.accept && f.baseline == "":
		err = errors.New("-accept needs -baseline FILE")
	case f.accept && f.Shard.N > 1:
		err = errors.New("-accept needs every survivor, and a shard has only some")
	}
	return f, err
}

func runMutate(ctx context.Context, c *cli.Command) error {
	if wantsHelp(c) {
		return showHelp(ctx, c)
	}
	f, err := parseMutate(c.Args().Slice())
	if err != nil {
		return err
	}
	var baseline *mutate.Baseline
	if f.baseline != "" {
		if baseline, err = mutate.ReadBaseline(f.baseline, f.accept); err != nil {
			return err
		}
	}
	if f.Dir, err = os.Getwd(); err != nil {
		return err
	}
	return withSharedStore(func(st *store.Store, bar *render.Bar) error { return f.run(ctx, st, bar, baseline) })
}

func (f mutateFlags) run(ctx context.Context, st *store.Store, bar *render.Bar, baseline *mutate.Baseline) error {
	f.Progress, f.Stderr = render.MutateProgress(bar), bar
	report, err := mutate.Run(ctx, f.Options, st)
	bar.Clear()
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("mutate was interrupted")
	case err != nil:
		return err
	case f.DryRun:
		return render.Patches(os.Stdout, os.Stderr, report, f.Dir)
	}
	if f.accept && ctx.Err() == nil {
		err = baseline.Accept(report)
	}
	if baseline != nil {
		baseline.Apply(report)
	}
	if isWhole(f.Words) && f.Since == "" && len(f.IDs)+len(f.Operators) == 0 && f.Shard.N <= 1 && ctx.Err() == nil {
		pages.KeepMutants(st, report)
	}
	if f.save != "" && ctx.Err() == nil {
		err = errors.Join(err, save(f.save, f.Dir, results.Part{Shard: f.Shard, Run: report.Identity, Mutants: report}))
	}
	return f.conclude(ctx, report, render.FindGitHub(os.Stderr, f.Dir), err)
}

// conclude prints a report, even if something else has failed.
func (f mutateFlags) conclude(ctx context.Context, report *mutate.Report, github *render.GitHub, err error) error {
	if f.asJSON {
		err = errors.Join(err, render.MutationJSON(os.Stdout, report, f.Dir, version()))
	} else {
		err = errors.Join(err, render.Mutants(os.Stdout, report, f.Dir, len(f.IDs) > 0))
	}
	render.MutationSummary(os.Stderr, report)
	if ctx.Err() != nil {
		return errors.New("mutate was interrupted; the same command goes on from here")
	}
	if github != nil {
		warn(github.Mutants(report))
	}
	if f.matrix != "" {
		var matrix bytes.Buffer
		err = errors.Join(err, render.KillMatrix(&matrix, report, strings.HasSuffix(f.matrix, ".gz")), writeFile(f.matrix, matrix.Bytes()))
	}
	// The team's threshold is for a whole run's score.
	if f.least < 0 && f.Shard.N <= 1 && len(f.IDs) == 0 {
		f.least = report.Min
	}
	switch score := report.Totals().Score(); {
	case err != nil:
		return err
	case score < f.least:
		fmt.Fprintf(os.Stderr, "winnow: the score of %s is below -min %v\n", render.Score(score), f.least)
		return exitStatus(1)
	case slices.ContainsFunc(report.Excluded, func(e mutate.Excluded) bool { return e.Why == mutate.Fails }):
		return exitStatus(1)
	}
	return nil
}
