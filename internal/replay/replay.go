// Package replay measures winnow against go test over a repository's own history.
//
// The promise: the user's repository is only read, and neither side is timed with help from the
// other. Each has its own clone and its own build cache, which start alike, with the libraries
// built once. Downloads, checkouts, reruns and the comparison of techniques are not timed, and
// work on copies of winnow's store. The sides take turns to go first.
package replay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/sandbox"
)

// Options say what to replay.
type Options struct {
	Dir      string
	Commits  int
	Words    []string // go test's flags and packages
	Untraced bool     // leave out the techniques that need traces
	Progress func(Progress)
}

// Progress is the news that a replay has begun a task, or finished a commit.
type Progress struct {
	Done, Total int
	Commit      Commit
	Task        string // empty once the commit is finished
}

// The copies of winnow's store.
const (
	live     = "live"     // the one that timed runs use
	prior    = "prior"    // as it was before the present commit
	baseline = "baseline" // as the last commit that built left it
	spare    = "spare"    // for a rerun to spoil
)

type replay struct {
	repo          git.Repository
	scratch, self string
	args          *gotool.Args
	untraced      bool
	announce      func(task string)

	plain, winnow *clone
	before        *clone   // at the last commit that built
	last          *outcome // go test's, there
	flaky         map[name]bool
	report        *Report
}

// Run replays the last commits. If ctx ends, it returns what it has measured so far.
func Run(ctx context.Context, o Options) (_ *Report, err error) {
	r := &replay{untraced: o.Untraced, flaky: map[name]bool{}, report: &Report{Commits: []Commit{}}}
	for _, technique := range techniques(o.Untraced) {
		r.report.Techniques = append(r.report.Techniques, Technique{Name: technique})
	}
	if r.args, err = parseArgs(o.Words); err != nil {
		return nil, err
	}
	if len(r.args.Patterns) == 0 {
		r.args.Patterns = []string{"./..."}
	}
	r.args.Flags = append([]string{"-json"}, r.args.Flags...)
	if r.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if r.repo, r.scratch, err = prepare(ctx, o.Dir); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sandbox.RemoveAll(r.scratch)) }()
	err = r.walk(ctx, o)
	if r.report.Interrupted = ctx.Err() != nil; r.report.Interrupted {
		err = nil
	}
	return r.report, err
}

func parseArgs(words []string) (*gotool.Args, error) {
	args := gotool.ParseArgs("", words)
	if args.HandOver != "" {
		return nil, fmt.Errorf("nothing to compare, since winnow leaves a run with %s to go test", args.HandOver)
	}
	if i := slices.IndexFunc(args.Patterns, filepath.IsAbs); i >= 0 {
		return nil, fmt.Errorf("%s would not be in the scratch clone; name packages relative to the current folder", args.Patterns[i])
	}
	return args, nil
}

// prepare finds the repository, and makes a scratch folder. That is named without links, as git names files.
func prepare(ctx context.Context, dir string) (repo git.Repository, scratch string, err error) {
	if repo, err = git.Find(ctx, dir); err != nil {
		return repo, "", fmt.Errorf("replay needs a git repository: %w", err)
	}
	temp, err := filepath.Abs(os.TempDir())
	if err == nil {
		temp, err = filepath.EvalSymlinks(temp)
	}
	if err == nil {
		scratch, err = os.MkdirTemp(temp, "winnow-replay")
	}
	return repo, scratch, err
}

func (r *replay) words() []string { return r.args.For(r.args.Patterns) }

func (r *replay) store(which string) string { return filepath.Join(r.scratch, "store-"+which) }

func (r *replay) walk(ctx context.Context, o Options) error {
	commits, err := history(ctx, r.repo, o.Commits+1)
	if err != nil {
		return err
	} else if len(commits) < 2 {
		return errors.New("replay needs a history of two commits or more; in a shallow clone, run git fetch --unshallow")
	}
	// The names are of one length, so that neither side has longer paths.
	for home, c := range map[string]**clone{"g": &r.plain, "w": &r.winnow, "b": &r.before} {
		if *c, err = newClone(ctx, r.repo, filepath.Join(r.scratch, home)); err != nil {
			return err
		}
	}
	if err := os.Mkdir(r.store(live), 0o777); err != nil {
		return err
	}
	for i, c := range commits {
		r.announce = func(task string) { o.Progress(Progress{i, len(commits), c, task}) }
		if r.last == nil {
			err = r.seed(ctx, &c)
		}
		if err == nil && c.Broken == "" {
			err = r.step(ctx, &c, i%2 == 0)
		}
		if err != nil {
			return fmt.Errorf("at commit %.10s: %w", c.Hash, err)
		}
		if c.Broken == "" && r.report.First == nil {
			r.report.First = &c
		} else {
			r.report.Commits, r.report.PassedOver = append(r.report.Commits, c), r.report.PassedOver+count(c.Broken != "")
		}
		o.Progress(Progress{i + 1, len(commits), c, ""})
	}
	if len(r.report.Commits) == r.report.PassedOver {
		return fmt.Errorf("fewer than two of the last %d commits build: %s", len(commits), r.report.Commits[len(r.report.Commits)-1].Broken)
	}
	return nil
}

// seed builds and vets the libraries once for both sides, if the commit builds. It works in the
// third clone: the folder of a module's own package is part of its key in the build cache.
func (r *replay) seed(ctx context.Context, c *Commit) error {
	r.announce("building the libraries")
	if err := r.before.checkOut(ctx, c.Hash); err != nil {
		return err
	}
	built, err := r.before.timed(ctx, gotool.TestCommand(append([]string{"-list=^$"}, r.words()...)))
	if err != nil {
		return err
	}
	if c.Broken = built.broken; c.Broken != "" {
		return nil
	}
	return errors.Join(duplicate(r.before.cache, r.plain.cache), duplicate(r.before.cache, r.winnow.cache))
}

// step times both sides at a commit, then judges what they did.
func (r *replay) step(ctx context.Context, c *Commit, goFirst bool) error {
	plain, winnow, err := r.race(ctx, c.Hash, goFirst)
	if err != nil {
		return err
	}
	// Winnow must also fail where the build does.
	if c.Differences = differences(plain, winnow); len(c.Differences) > 0 {
		r.announce("running tests again whose verdicts differ")
		if err := r.findCauses(ctx, c.Hash, plain, c.Differences); err != nil {
			return err
		}
	}
	for _, d := range c.Differences {
		r.flaky[d.name()] = r.flaky[d.name()] || d.Cause == Flaky
	}
	if c.Broken = plain.broken; c.Broken != "" {
		return nil
	}

	c.GoSeconds, c.WinnowSeconds = plain.wall.Seconds(), winnow.wall.Seconds()
	c.Tests, c.Ran = len(plain.seconds), max(len(plain.seconds)-winnow.reused(), 0)
	for _, seconds := range plain.seconds {
		c.TestSeconds += seconds
	}
	for n, verdict := range plain.verdicts {
		if n.test == "" && verdict == runner.Fail {
			c.Failing = append(c.Failing, n.pkg)
		}
	}
	slices.Sort(c.Failing)
	if r.last == nil {
		c.Selected, c.SelectedSeconds = c.Tests, c.TestSeconds
		c.divide()
	} else {
		r.announce("comparing techniques")
		comparisons, err := r.compare(ctx, c.Hash)
		if err != nil {
			return err
		}
		r.report.score(c, r.last, plain, comparisons, r.flaky)
	}
	r.last = plain
	return errors.Join(r.before.checkOut(ctx, c.Hash), duplicate(r.store(live), r.store(baseline)))
}

func (r *replay) race(ctx context.Context, hash string, goFirst bool) (plain, winnow *outcome, err error) {
	r.announce("checking out")
	if err := errors.Join(r.plain.checkOut(ctx, hash), r.winnow.checkOut(ctx, hash), duplicate(r.store(live), r.store(prior))); err != nil {
		return nil, nil, err
	}
	gotool.Download(ctx, r.plain.dir, append(slices.Clip(r.plain.env), "GOCACHE="+r.before.cache), r.args)
	for _, isGo := range []bool{goFirst, !goFirst} {
		if isGo {
			r.announce("go test")
			plain, err = r.plain.timed(ctx, gotool.TestCommand(r.words()))
		} else {
			r.announce("winnow test")
			winnow, err = r.winnowTest(ctx, live, r.words())
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return plain, winnow, nil
}

func (r *replay) winnowTest(ctx context.Context, store string, words []string) (*outcome, error) {
	return r.winnow.timed(ctx, exec.Command(r.self, append([]string{"test"}, words...)...), "WINNOW_CACHE="+r.store(store))
}
