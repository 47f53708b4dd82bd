// Package impact runs the tests that a change can affect, and reports the others from their records.
//
// The promise: for tests that are deterministic in their code, dependencies, toolchain, flags,
// files and environment, the verdicts are those of go test -count=1. Whatever cannot be analysed
// is run, if need be by go test itself.
//
// Each package goes through the same steps. Its records are checked against the source and the
// inputs (history.go), and shared state is followed through the tests in order to see which
// others a broken test may affect and which must run before it (plan.go, predict.go). Only those
// are built (build.go) and run. What they really did is then put to the same test, and more run
// if need be (execute.go). A failure is confirmed before it is reported (confirm.go).
package impact

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/config"
	"github.com/winnow/winnow/internal/coverage"
	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/shard"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// Options say what to test.
type Options struct {
	Dir    string
	Words  []string // go test's flags and packages
	Store  *store.Store
	Stderr io.Writer // for the go command's remarks

	Shard shard.Shard
	Audit float64 // the percentage of skipped tests to run all the same

	// Detailed has every test reported by its events, even where go test would not show them or must do the whole run.
	Detailed bool
	Plain    string // if not empty, why it must

	// Refine, if set, has the records hold the statements that each test ran, and what some finer probes saw. Its key says which those are.
	Refine func(*Session) (finer map[string]*probe.Finer, key digest.Sum, err error)
}

// A Session is one command's view of the tests that it names, with what to do about each decided.
type Session struct {
	Options
	Tool *gotool.Tool
	Args *gotool.Args
	Tree *source.Tree

	inputs  *record.Inputs
	filter  *runner.Filter
	configs map[string]*config.Config // by the folder of a module
	scope   *coverage.Scope           // nil without coverage
	finer   map[string]*probe.Finer   // nil without Refine
	build   digest.Sum                // of the toolchain and the build flags
	suites  []*suite
	checks  sync.Map // *source.Package to *check
}

// runtimeSettings change how any Go program behaves, and are read where no hook sees it.
var runtimeSettings = []string{"GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GORACE", "GOTRACEBACK"}

// Open reads go test's arguments, the source and the store, and selects tests. It runs none.
func Open(ctx context.Context, o Options) (*Session, error) {
	s, err := load(ctx, o)
	if refusal, ok := errors.AsType[*gotool.Refusal](err); ok {
		return nil, errors.Join(refusal, &gotool.HandOver{})
	} else if err != nil {
		return nil, err
	}
	if s.Shard.Plan != nil {
		if err := s.Shard.Plan.Check(s.sources()); err != nil {
			return nil, err
		}
	}
	s.inputs = record.NewInputs(s.Tree, s.Args)
	s.build = new(digest.Builder).Strings(source.Revision, s.Args.Vet).Sums(s.Tool.Target()).Strings(s.Args.Build...).Sum()
	run := new(digest.Builder).Strings("records", record.Format, s.Args.CoverMode).Sums(s.build).Strings(s.Args.Shape...)
	if s.Refine != nil {
		var key digest.Sum
		if s.finer, key, err = s.Refine(s); err != nil {
			return nil, err
		}
		run.Sums(key)
	}
	for _, name := range runtimeSettings {
		run.Strings(os.Getenv(name))
	}
	for _, target := range s.Tree.Targets {
		key := new(digest.Builder).Sums(run.Sum()).Strings(target.ImportPath).Sum()
		s.suites = append(s.suites, &suite{Session: s, pkg: target, key: key})
	}
	if s.Plain == "" {
		if s.Args.CoverMode != "" {
			s.scope = coverage.NewScope(ctx, s.Tree, s.Args.CoverPackages, s.Store, s.Stderr)
		}
		s.Store.Pull(ctx, s.wants(), false)
	}
	source.Each(s.suites, (*suite).decide)
	s.suites = slices.DeleteFunc(s.suites, func(st *suite) bool { return st.elsewhere })
	// With -coverpkg, what go test reports of one package depends on which others it is given.
	if i := slices.IndexFunc(s.suites, func(st *suite) bool { return st.plain != "" }); i >= 0 && s.Args.CoverPackages != nil {
		for _, st := range s.suites {
			st.plain = s.suites[i].plain
			st.selectAll(st.plain)
		}
	}
	if s.Audit > 0 {
		s.audit()
	}
	return s, context.Cause(ctx)
}

// OpenStrictly opens a session for a command that cannot leave its job to go test, nor a missing package.
func OpenStrictly(ctx context.Context, o Options) (*Session, error) {
	s, err := Open(ctx, o)
	if err != nil {
		return nil, err
	}
	return s, s.Missing()
}

func load(ctx context.Context, o Options) (*Session, error) {
	tool, args, err := gotool.Open(ctx, o.Dir, o.Words, o.Store)
	if over, ok := errors.AsType[*gotool.HandOver](err); ok {
		o.Plain = cmp.Or(o.Plain, over.Why)
	} else if err != nil {
		return nil, err
	}
	s := &Session{Options: o, Tool: tool, Args: args, configs: map[string]*config.Config{}}
	if s.Plain != "" && !s.Detailed {
		return nil, &gotool.HandOver{Why: s.Plain}
	}
	if s.filter, err = runner.NewFilter(s.Args.Run, s.Args.Skip); err != nil {
		return nil, &gotool.Refusal{Message: err.Error()}
	}
	var remarks bytes.Buffer
	if s.Tree, err = source.Load(ctx, tool, s.Args, s.Store, &remarks); err != nil {
		return nil, err
	}
	if len(s.Tree.Targets) == 0 {
		return nil, &gotool.Refusal{Message: remarks.String() + "no packages to test"}
	}
	for _, p := range s.Tree.Targets {
		if p.Local && s.configs[p.Module.Dir] == nil {
			if s.configs[p.Module.Dir], err = config.Load(p.Module.Dir); err != nil {
				return nil, err
			}
		}
	}
	_, err = remarks.WriteTo(s.Stderr)
	return s, err
}

// covers reports whether statements have probes.
func (s *Session) covers() bool { return s.scope != nil || s.finer != nil }

// Config returns the settings of the current folder's module.
func (s *Session) Config() *config.Config {
	return cmp.Or(s.configs[filepath.Dir(s.Tool.Env["GOMOD"])], new(config.Config))
}

// Packages lists the import paths of the packages to test, in the order that go test reports them.
func (s *Session) Packages() []string {
	var paths []string
	for _, st := range s.suites {
		paths = append(paths, st.pkg.ImportPath)
	}
	return paths
}

// Missing returns an error for each package that the command names and that does not exist.
func (s *Session) Missing() error {
	var errs []error
	for _, p := range s.Tree.Targets {
		switch {
		case p.Name != "" || len(p.GoFiles)+len(p.TestGoFiles)+len(p.XTestGoFiles) > 0:
		case len(s.Args.Patterns) == 0 || p.ImportPath == ".":
			errs = append(errs, errors.New("this folder has no package; name ./... for those below it"))
		default:
			errs = append(errs, fmt.Errorf("there is no package %s; go list ./... names them", p.ImportPath))
		}
	}
	return errors.Join(errs...)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
