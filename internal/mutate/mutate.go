// Package mutate finds the small changes to a package that its tests do not notice.
//
// The promise: for deterministic tests, a mutant's verdict is the one that go test gives once the
// replacement is made in the source. A test that fails or flakes without a mutant kills none.
//
// The tests first run as winnow test would run them. Their records say which may reach each
// declaration, and which need others before them (tester.go). Stored verdicts that still hold are
// kept (trials.go). The other mutants go into one build (build.go), and a survey with none of them on
// shows where each would change a value (survey.go). Each then meets just those tests (judge.go),
// in new processes in the sandbox (launch.go). A failure counts once it is shown to be the mutant's doing (examine.go).
package mutate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/shard"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// Options say what to mutate, and how.
type Options struct {
	Dir   string
	Words []string // go test's flags, and the packages or files to mutate
	Tests []string // patterns for the packages whose tests may kill; none for all of the main modules

	mutant.Options
	Since     string
	Operators []string
	IDs       []string // these alone are judged, and afresh
	Shard     shard.Shard

	DryRun   bool // list the mutants and run nothing
	Matrix   bool // find every killer
	Weak     bool // find only the tests in which each mutant changes a value
	Unboxed  bool // without the sandbox
	Memory   int64
	Progress func(Progress)
	Stderr   io.Writer // for the go command's messages
}

// Progress says how far a run has come.
type Progress struct {
	Task        string // what is being prepared; empty once mutants are being judged
	Done, Total int
	Left        time.Duration // zero if it is too early to say
}

// An engine is one run.
type engine struct {
	Options
	session *impact.Session
	store   *store.Store
	inputs  *record.Inputs

	subjects []*subject
	byID     map[uint64]*subject
	targets  []*target
	testers  []*tester
	identity digest.Sum // the same in all the shards of a run

	scratch string
	pool    *pool
}

// wholeModule is the go command's pattern for every package of the main modules.
const wholeModule = "work"

// Run judges the mutants. If ctx ends it stores and returns the verdicts so far.
func Run(ctx context.Context, o Options, st *store.Store) (*Report, error) {
	e := &engine{Options: o, store: st, byID: map[uint64]*subject{}}
	if err := e.open(ctx); err != nil {
		return nil, err
	}
	if o.DryRun || len(e.targets) == 0 && !slices.ContainsFunc(e.subjects, func(s *subject) bool { return s.Faulty }) {
		return e.report()
	}
	if err := e.record(ctx); err != nil {
		return nil, err
	}
	for _, m := range e.targets {
		m.reused = m.decided(e.Matrix)
	}
	err := e.judgeAll(ctx)
	e.save()
	e.push(ctx)
	st.Tidy()
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	return e.report()
}

// open loads the source and chooses the mutants.
func (e *engine) open(ctx context.Context) error {
	for _, name := range e.Operators {
		if !slices.Contains(mutant.Operators(), name) {
			return fmt.Errorf("there is no operator %q; they are %s", name, strings.Join(mutant.Operators(), ", "))
		}
	}
	asked := gotool.ParseArgs("", e.Words)
	switch {
	case asked.CoverMode != "":
		return errors.New("mutate takes no coverage flags")
	case asked.Shuffle || strings.Contains(asked.Run+asked.Skip, "/"):
		return errors.New("mutate runs whole tests in their own order, so it takes neither -shuffle nor a -run or -skip that names subtests")
	case len(asked.Patterns) == 0 && len(e.IDs) > 0:
		asked.Patterns = []string{wholeModule}
	case len(asked.Patterns) == 0:
		asked.Patterns = []string{"."}
	}
	patterns, files := separateFiles(e.Dir, asked.Patterns)
	if len(e.Tests) == 0 {
		e.Tests = []string{wholeModule}
	}
	var err error
	e.session, err = impact.OpenStrictly(ctx, impact.Options{Dir: e.Dir, Words: asked.For(slices.Concat(patterns, e.Tests), "-cover=false"), Store: e.store, Stderr: e.Stderr})
	if err != nil {
		return err
	}
	args := *e.session.Args
	args.Patterns = patterns
	named, err := source.Load(ctx, e.session.Tool, &args, e.store, io.Discard)
	if err != nil {
		return err
	}
	if len(named.Targets) == 0 {
		return fmt.Errorf("%s matches no packages", strings.Join(patterns, " "))
	}
	if err := e.findSubjects(ctx, named); err != nil {
		return err
	}
	return e.choose(ctx, files)
}

// separateFiles puts the folder of each Go file among some patterns in its place.
func separateFiles(dir string, words []string) (patterns, files []string) {
	for _, word := range words {
		path := filepath.Clean(word)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, word)
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() && strings.HasSuffix(word, ".go") {
			files, word = append(files, path), filepath.Dir(path)
		}
		patterns = append(patterns, word)
	}
	return patterns, files
}

// record brings up to date the records of the tests that link a mutated package, and reads the stored verdicts.
func (e *engine) record(ctx context.Context) error {
	mutated := map[*source.Package]bool{}
	for _, s := range e.subjects {
		mutated[s.pkg] = len(s.targets) > 0 || s.Faulty
	}
	e.session.Narrow(func(p *source.Package) bool {
		return mutated[p] || p.HasTests() && slices.ContainsFunc(p.Linked(), func(q *source.Package) bool { return mutated[q] })
	})
	e.Progress(Progress{Task: "running the tests without mutants"})
	if _, err := e.session.RunQuietly(ctx); ctx.Err() != nil {
		return err
	} else if err != nil {
		return fmt.Errorf("%w; fix that first, or choose other tests with -tests", err)
	}
	e.inputs = record.NewInputs(e.session.Tree, e.session.Args)
	for _, records := range e.session.Records() {
		e.testers = append(e.testers, &tester{engine: e, Records: records})
	}
	e.store.Pull(ctx, e.wants(), false)
	source.Each(e.testers, (*tester).prepare)
	for _, t := range e.testers {
		for _, m := range t.targets {
			if m.subject.pkg == t.Package {
				m.testers = slices.Insert(m.testers, 0, t)
			} else {
				m.testers = append(m.testers, t)
			}
		}
	}
	return nil
}

// saveEvery bounds what a run loses if it is killed outright.
const saveEvery = 10 * time.Second

func (e *engine) pending() []*target {
	return slices.DeleteFunc(slices.Clone(e.targets), func(m *target) bool { return m.decided(e.Matrix) })
}

func (e *engine) judgeAll(ctx context.Context) (err error) {
	if len(e.pending()) == 0 {
		return nil
	}
	if e.scratch, err = e.session.Tool.Scratch(); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(e.scratch) }() // the system clears its temporary folder
	if e.pool, err = e.newPool(ctx); err != nil {
		return err
	}
	defer e.pool.Close()

	// A test that turns out to be flaky loses its kills, and those mutants are judged again.
	for pending := e.pending(); len(pending) > 0; pending = e.pending() {
		e.Progress(Progress{Task: "building the mutants"})
		testers, err := e.buildSwitched(ctx, pending)
		if err != nil {
			return err
		}
		e.Progress(Progress{Task: "finding the tests that each mutant can affect"})
		if err := each(ctx, testers, e.pool.workers, func(ctx context.Context, t *tester) error { return t.survey(ctx) }); err != nil {
			return err
		}
		if err := e.judgeEach(ctx, pending); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) judgeEach(ctx context.Context, pending []*target) error {
	var mu sync.Mutex
	began, saved := time.Now(), time.Now()
	progress := Progress{Done: len(e.targets) - len(pending), Total: len(e.targets)}
	var spent, left time.Duration // as foreseen
	costs := map[*target]time.Duration{}
	for _, m := range pending {
		costs[m] = m.cost()
		left += costs[m]
	}
	e.Progress(progress)
	return each(ctx, pending, e.pool.workers, func(ctx context.Context, m *target) error {
		if err := e.judge(ctx, m); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		progress.Done, spent, left = progress.Done+1, spent+costs[m], left-costs[m]
		if took := time.Since(began); took > time.Second {
			progress.Left = time.Duration(float64(took) * float64(left) / float64(spent))
		}
		if e.Progress(progress); time.Since(saved) > saveEvery {
			e.save()
			saved = time.Now()
		}
		return nil
	})
}

// each calls f for the items in order, some at once, until one fails.
func each[T any](ctx context.Context, items []T, limit int, f func(context.Context, T) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		if inner.Err() == nil {
			group.Go(func() error { return f(inner, item) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
