// Package gen writes the tests that a package lacks.
//
// The promise: every test that it writes compiles, passes, checks something, and depends on nothing but the package's code.
// Code that would touch the machine, read a clock or change a package variable is stopped as it is reached (forbid.go),
// and its sequence is thrown away.
//
// The package's operations (catalog.go) go into a harness, which runs any sequence of calls that it is sent (executor.go).
// A search keeps the sequences that do something new (search.go), helped by the operands of comparisons and a solver
// (solve.go). Crashes and broken laws are set aside as bugs (bugs.go, laws.go). A second harness has the mutants, and shows
// which results are worth checking (goals.go). What is left after shrinking is spelled as Go (body.go, file.go) and tried
// with the real go command (verify.go).
package gen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// Options say what to write tests for, and how hard to try.
type Options struct {
	Dir   string
	Words []string // go's build flags, and packages

	Time     time.Duration // for each package, builds and scores aside
	Seed     uint64
	Target   source.Place
	Since    string
	All      bool // as if there were no tests
	Unguided bool // plain random sequences
	Unscored bool // do not measure the result
	Unboxed  bool

	Progress func(task string)
	Done     func(*Report)
}

// A Report is what came of one package.
type Report struct {
	Package, Path string
	Err           error
	Notes         []string

	Functions, Cases, Dropped int // written, and left out by the last checks
	Sequences, Solved         int
	Differences               int // cases that tell the version of -since from this one
	Before, After             *Score
	Statements, Complexity    int

	Bugs     []Bug
	Uncalled map[string]string // functions, with the reason
}

// A generator works on one package.
type generator struct {
	Options
	*catalog
	corpus
	tree    *source.Tree
	args    *gotool.Args
	store   *store.Store
	scratch string
	report  *Report

	random   *rand.Rand
	lastID   uint64
	deadline time.Time
	owed     time.Duration // for judging each candidate once more, which is done however late it is
	hurried  bool          // some sequences were not looked at for lack of time
	examples *dictionary
	earlier  []byte

	mutants  *mutant.Set
	blockOf  []int  // by mutant
	wanted   []bool // by goal
	target   int    // a block
	crashes  map[crash]sequence
	refusing bool // some sequence has been forbidden

	searcher, mutator, former *executor
}

// Run writes a file beside each package. A package that goes wrong does not stop the others.
func Run(ctx context.Context, o Options, st *store.Store) (reports []*Report, err error) {
	asked := gotool.ParseArgs("", o.Words)
	if asked.Run != "" || asked.Skip != "" || asked.CoverMode != "" {
		return nil, errors.New("gen takes its own flags, go's build flags and packages; see winnow gen -h")
	} else if o.Target.Path != "" && len(asked.Patterns) == 0 {
		o.Words = append(o.Words, filepath.Dir(o.Target.Path))
	}
	var changes git.Changes
	if o.Since != "" {
		if changes, err = git.Since(ctx, o.Dir, o.Since); err != nil {
			return nil, err
		}
	}
	session, err := impact.OpenStrictly(ctx, impact.Options{Dir: o.Dir, Words: o.Words, Store: st, Stderr: io.Discard})
	if err != nil {
		return nil, err
	}
	for _, p := range session.Tree.Targets {
		if len(p.GoFiles)+len(p.CgoFiles) == 0 && !p.Incomplete || o.Target.Path != "" && p.Dir != filepath.Dir(o.Target.Path) || ctx.Err() != nil {
			continue
		}
		g := &generator{
			Options: o, tree: session.Tree, args: session.Args, store: st, report: &Report{Package: p.ImportPath}, crashes: map[crash]sequence{},
			random: rand.New(rand.NewPCG(o.Seed, uint64(digest.Strings(p.Name)))),
		}
		if g.report.Err = g.run(ctx, p, changes); ctx.Err() != nil {
			break
		}
		reports = append(reports, g.report)
		o.Done(g.report)
	}
	if reports == nil && ctx.Err() == nil {
		return nil, errors.New("none of the packages has code to test, or the file of -target is in none of them")
	}
	return reports, context.Cause(ctx)
}

func (g *generator) progress(task string) { g.Progress(g.report.Package + ": " + task) }

// isLate leaves the time for the work that is owed.
func (g *generator) isLate() bool { return time.Until(g.deadline) < g.owed }

func (g *generator) run(ctx context.Context, p *source.Package, changes git.Changes) (err error) {
	if err := g.load(ctx, p); err != nil {
		return err
	} else if err := g.aim(ctx, changes); err != nil || !slices.Contains(g.wanted, true) {
		g.report.After = g.report.Before
		return err
	}
	if g.scratch, err = g.tree.Tool.Scratch(); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(g.scratch) }() // the system clears its temporary folder
	defer func() { g.searcher.close(); g.mutator.close(); g.former.close() }()
	if err := g.start(ctx); err != nil {
		return err
	}
	tests, err := g.find(ctx)
	if err != nil {
		return err
	}
	text, functions, err := g.verify(ctx, tests)
	if g.report.After = g.report.Before; err != nil {
		return err
	}
	if g.account(functions); functions != nil {
		if _, err := readEarlier(fileOf(p)); err != nil {
			return err
		} else if err := maybe.WriteFile(fileOf(p), text, 0o666); err != nil {
			return err
		}
		if g.report.Path, g.report.After = fileOf(p), nil; !g.Unscored {
			g.report.After, _, _, err = g.score(ctx)
		}
		if errors.Is(err, errFails) {
			g.report.Notes, err = append(g.report.Notes, "there is no score, since "+err.Error()), nil
		}
	}
	if g.Target.Path != "" && g.wanted[g.target] && !slices.ContainsFunc(functions, func(f *function) bool { return f.meets(g.target) }) {
		return fmt.Errorf("no test was found that reaches line %d, which does not show that there is none; try a longer -time", g.Target.Line)
	}
	return err
}

func (g *generator) load(ctx context.Context, p *source.Package) (err error) {
	if p.Incomplete {
		return errors.New("it does not load; go vet says why")
	} else if !p.Local {
		return errors.New("it is not in your module")
	} else if g.earlier, err = readEarlier(fileOf(p)); err != nil {
		return err
	}
	g.progress("reading it")
	_, paths := usualFor(p)
	typed, err := g.tree.Check(ctx, g.args, []*source.Package{p}, paths...)
	if err == nil && len(p.CgoFiles) == 0 {
		err = source.FirstError(typed)
	}
	if err != nil {
		return err
	}
	var tags []string
	if flag := g.args.BuildFlag("tags"); flag != "" {
		tags = slices.Sorted(strings.FieldsFuncSeq(flag, func(r rune) bool { return r == ',' || r == ' ' }))
	}
	// The file has one constraint, and a new one would change when its earlier tests run.
	if g.earlier != nil && !g.All && !bytes.HasPrefix(g.earlier, []byte(buildLine(tags)+"package ")) {
		return fmt.Errorf("%s was written with other -tags; give the same, or rename it to keep its tests", filepath.Base(fileOf(p)))
	}
	var tests [][]byte
	for _, f := range p.Program().TestFiles() {
		text, err := f.Read()
		if tests = append(tests, text); err != nil {
			return err
		}
	}
	g.catalog, g.mutants = newCatalog(newCode(typed[0], tests), tags), mutant.Find(typed[0], mutant.Options{})
	g.examples = g.code.examples(tests)
	return nil
}

// start builds the harnesses side by side, and then starts them in turn: a child that is forked while
// a binary is being copied holds it open for writing, and the system will not run it.
func (g *generator) start(ctx context.Context) (err error) {
	g.progress("building")
	var group errgroup.Group
	var searcher, mutator string
	group.Go(func() (err error) {
		if searcher, err = g.build(ctx, g.searching(true)); err == nil || ctx.Err() != nil {
			return err
		} else if searcher, err = g.build(ctx, g.searching(false)); err == nil {
			g.report.Notes = append(g.report.Notes, "its comparisons cannot be watched, so the search has fewer hints")
		}
		return err
	})
	group.Go(func() (err error) {
		mutator, err = g.build(ctx, g.mutating())
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	} else if g.searcher, err = g.newExecutor(ctx, searcher); err != nil {
		return err
	} else if g.mutator, err = g.newExecutor(ctx, mutator); err != nil || g.Since == "" {
		return err
	}
	if g.former, err = g.startOlder(ctx); err != nil {
		clear(g.wanted[g.differenceGoal(0):])
		g.report.Notes = append(g.report.Notes, fmt.Sprintf("the version at %s is not compared: %v", g.Since, err))
	}
	return context.Cause(ctx)
}

// find divides the time. What one stage leaves goes to those after it.
func (g *generator) find(ctx context.Context) ([]*test, error) {
	left := g.Time
	// A stage that runs over, as when it waits for a call that hangs, must not leave the later ones nothing.
	stage := func(share float64, work func(budget time.Duration)) {
		began, budget := time.Now(), time.Duration(float64(left)*share)
		g.deadline = began.Add(budget)
		work(budget)
		left -= min(time.Since(began), budget)
	}
	var found []*candidate
	stage(0.5, func(budget time.Duration) { g.search(ctx, budget) })
	stage(0.25, func(budget time.Duration) { g.findBugs(ctx, budget) })
	g.searcher.stop()
	stage(0.85, func(budget time.Duration) { found = g.kill(ctx, budget*2/3) }) // the rest is only for going through the corpus
	stage(1, func(time.Duration) { found = g.choose(ctx, found) })
	return g.newTests(g.fromFresh(ctx, found)), cmp.Or(context.Cause(ctx), g.searcher.err, g.mutator.err)
}

func (f *function) meets(goal int) bool {
	return slices.ContainsFunc(f.tests, func(t *test) bool { return t.meets(goal) })
}

// account counts the tests, and says why functions have none.
func (g *generator) account(functions []*function) {
	for _, f := range functions {
		g.report.Functions, g.report.Cases = g.report.Functions+1, g.report.Cases+len(f.tests)
		for _, t := range f.tests {
			for goal := range t.goals {
				if goal >= g.differenceGoal(0) {
					g.report.Differences++
					break
				}
			}
		}
	}
	for _, o := range g.ops {
		if len(o.reach) == 0 || len(o.reach[0].blocks) == 0 || o.depth() >= none {
			continue
		}
		if entry := o.reach[0].blocks[0]; g.wanted[entry] && !slices.ContainsFunc(functions, func(f *function) bool { return f.meets(entry) }) {
			why := cmp.Or(o.trouble, "nothing that it does can be checked, or is the same in every run")
			if g.hurried && !o.banned && (o.trouble == "" || g.covered[entry]) {
				why = "the time ran out; try a longer -time"
			}
			g.note(o, why)
		}
	}
	g.report.Uncalled = g.uncalled
}
