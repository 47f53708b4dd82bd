package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/git"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/locate"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/sandbox"
	"github.com/winnow/winnow/internal/store"
)

// Faults says how well each ranking finds the bugs that a history has fixed.
type Faults struct {
	Faults      []Fault
	Rankings    []Ranking
	PassedOver  map[string]int // commits, by reason
	Interrupted bool
}

// A Fault is a bug that was put back.
type Fault struct {
	Hash, Subject string
	Lines         []string // that its fix changes
	Failing       int
	Seconds       float64             // that the default ranking took
	Standings     map[string]Standing // by ranking
	Signs         []Signs             `json:",omitempty"`
}

// Signs are the evidence on one suspect, from which the default ranking's weights can be fitted.
type Signs struct {
	Line                     int
	File, Function           string
	Faulty, InFaultyFunction bool
	Signs                    map[string]float64
}

// A Ranking is the scores of one way to rank.
type Ranking struct {
	Name           string
	Line, Function Score
}

// A Score is the shares of the faults that come first and in the first five, and the mean share of the code that is read before one is found.
type Score struct{ Top1, Top5, Exam float64 }

func (s *Score) add(place, exam, share float64) {
	s.Top1, s.Top5, s.Exam = s.Top1+share*float64(count(place <= 1)), s.Top5+share*float64(count(place <= 5)), s.Exam+share*exam
}

// DefaultRanking names the one that is no formula.
const DefaultRanking = "default"

// RunFaults puts back the latest bugs, one at a time, and ranks the lines with no hint from history.
// The tests are those of the packages whose tests the fix changed, unless the options name packages.
func RunFaults(ctx context.Context, o Options, withSigns bool) (_ *Faults, err error) {
	args, err := parseArgs(o.Words)
	if err != nil {
		return nil, err
	}
	repo, scratch, err := prepare(ctx, o.Dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sandbox.RemoveAll(scratch)) }()
	fixes, err := findFixes(ctx, repo)
	if err != nil {
		return nil, err
	}
	c, err := newClone(ctx, repo, scratch)
	if err != nil {
		return nil, err
	}
	// locate runs in this process.
	if err := os.Setenv("GOWORK", c.workspace(repo)); err != nil {
		return nil, err
	}
	c.env = append(c.env, "GOCACHE="+os.Getenv("GOCACHE")) // the user's will do, since nothing is timed against it
	report := &Faults{Faults: []Fault{}, PassedOver: map[string]int{}}
	for _, f := range fixes {
		if len(report.Faults) == o.Commits {
			break
		}
		progress := Progress{len(report.Faults), min(o.Commits, len(fixes)), Commit{Hash: f.hash, Subject: f.subject}, "putting the bug back"}
		o.Progress(progress)
		fault, why, err := c.locate(ctx, f, *args, &store.Store{Dir: filepath.Join(scratch, "store"), Limit: math.MaxInt64})
		if report.Interrupted = ctx.Err() != nil; report.Interrupted {
			break
		} else if err != nil {
			return nil, fmt.Errorf("at commit %.10s: %w", f.hash, err)
		} else if why != "" {
			report.PassedOver[why]++
			continue
		}
		if !withSigns {
			fault.Signs = nil
		}
		report.Faults = append(report.Faults, fault)
		progress.Done, progress.Task, progress.Commit.WinnowSeconds = len(report.Faults), "", fault.Seconds
		o.Progress(progress)
	}
	report.Rankings = Rankings(report.Faults)
	return report, nil
}

// Rankings totals the standings of some faults.
func Rankings(faults []Fault) (all []Ranking) {
	for _, name := range append([]string{DefaultRanking}, locate.Formulas()...) {
		r := Ranking{Name: name}
		for _, f := range faults {
			s, share := f.Standings[name], 1/float64(len(faults))
			r.Line.add(s.Line, s.LineExam, share)
			r.Function.add(s.Function, s.FunctionExam, share)
		}
		all = append(all, r)
	}
	return all
}

// locate returns a fault, or why the fix does not give one.
func (c *clone) locate(ctx context.Context, f fix, args gotool.Args, st *store.Store) (fault Fault, why string, err error) {
	if err := c.checkOut(ctx, f.hash); err != nil {
		return fault, "", err
	}
	if len(args.Patterns) == 0 {
		args.Patterns = f.packages
	}
	words := args.For(args.Patterns)
	fixed, err := c.timed(ctx, gotool.TestCommand(slices.Concat([]string{"-json", "-vet=off"}, words)))
	if err != nil || fixed.broken != "" {
		return fault, "the fixed code does not build", err
	}
	var failing []string
	for n, verdict := range fixed.verdicts {
		if n.test != "" && verdict == runner.Fail {
			failing = append(failing, n.top().test)
		}
	}
	if failing != nil {
		// The last -skip counts, so it takes in the user's.
		words = args.For(args.Patterns, "-skip="+strings.TrimPrefix(args.Skip+"|^("+strings.Join(failing, "|")+")$", "|"))
	}
	if _, err := git.Run(ctx, c.root, slices.Concat([]string{"--literal-pathspecs", "restore", "--source=HEAD~", "--"}, f.code)...); err != nil {
		return fault, "", err
	}
	// A bug may hang its test.
	words = append([]string{fmt.Sprint("-timeout=", (2*fixed.wall + 5*time.Second).Round(time.Second))}, words...)
	if fault, why, err = Locate(ctx, c.dir, words, st); err != nil && ctx.Err() == nil {
		why = "winnow locate fails: " + err.Error()
		built, err := c.timed(ctx, gotool.TestCommand(slices.Concat([]string{"-json", "-vet=off", "-list=^$"}, words)))
		if err == nil && built.broken != "" {
			why = "the tests do not build without the fix"
		}
		return fault, why, err
	}
	fault.Hash, fault.Subject = f.hash, f.subject
	return fault, why, err
}

// Locate takes the uncommitted changes in a folder for a bug, and scores each ranking, or says why it cannot.
func Locate(ctx context.Context, dir string, words []string, st *store.Store) (fault Fault, why string, err error) {
	changes, err := git.Since(ctx, dir, "HEAD", "--ignore-all-space", "--ignore-blank-lines", "--ignore-matching-lines=^[[:space:]]*//")
	truth := &faulty{declarations: git.Changes{}}
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		if _, gone := os.Stat(path); gone == nil {
			err = errors.Join(err, truth.add(path, changes[path]))
		}
	}
	if err != nil || len(truth.declarations) == 0 {
		return fault, "the fix changes no declaration that was there", err
	}
	began := time.Now()
	r, err := locate.Run(ctx, locate.Options{Dir: dir, Words: words, NoHistory: true, Budget: locate.DefaultBudget, Progress: func(string) {}}, st)
	if err != nil || r.Clusters == nil {
		return fault, "no test fails without the fix", err
	}
	fault = Fault{Seconds: time.Since(began).Seconds(), Standings: map[string]Standing{DefaultRanking: truth.stand(r.Clusters[0], r)}}
	for _, name := range locate.Formulas() {
		fault.Standings[name] = truth.stand(r.ByFormula(name), r)
	}
	short := func(path string) string {
		name, _ := filepath.Rel(dir, path) // both are absolute
		return filepath.ToSlash(name)
	}
	for _, at := range truth.lines {
		fault.Lines = append(fault.Lines, fmt.Sprint(short(at.Path), ":", at.Line))
	}
	for _, c := range r.Clusters {
		fault.Failing += len(c.Tests)
	}
	for _, one := range r.Clusters[0].Suspects {
		fault.Signs = append(fault.Signs, Signs{one.Line, short(one.Path), one.Function, truth.has(one), truth.declarations.Touch(one.Path, one.Line, one.Line), one.Signs()})
	}
	return fault, "", nil
}
