package locate

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/mutant"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/sandbox"
	"github.com/winnow/winnow/internal/source"
)

const (
	maxMutatedLines = 120
	repairDelay     = 3  // repairs are many, so they are for fewer lines and come later
	maxMenders      = 24 // that are tried on all the tests
	maxMending      = 3  // failing tests of a cluster that each mutant meets
	mutantMemory    = 2 << 30
)

// A change is a mutant of a suspect line.
type change struct {
	*mutant.Mutant
	pkg     *source.Package
	index   int
	text    []byte // of its file
	suspect *Suspect
	cluster *Cluster
	turn    int

	mended  float64 // the share of the failing tests
	altered bool
	clean   bool
}

// A laboratory runs tests with mutants, in the sandbox.
type laboratory struct {
	*search
	sets     map[*source.Package]*mutant.Set
	binaries map[*source.Package]gotool.Built
	rooms    *sandbox.Pool
}

func packageID(p *source.Package) uint64 { return uint64(digest.Strings("mutants", p.ImportPath)) }

// findChanges returns the mutants of the likeliest lines, in their order.
func (l *laboratory) findChanges() (changes []*change) {
	byLine, likeliest := map[*line][]*change{}, map[source.Place]bool{}
	for _, c := range l.Clusters {
		for _, one := range c.Suspects[:min(len(c.Suspects), maxMutatedLines/repairDelay)] {
			likeliest[source.Place{Path: one.Path, Line: one.Line}] = true
		}
	}
	for _, t := range l.typed {
		code := *t
		code.Files = slices.DeleteFunc(slices.Clone(t.Files), func(f source.TypedFile) bool {
			return f.IsTest() || !slices.ContainsFunc(l.Clusters, func(c *Cluster) bool {
				return slices.ContainsFunc(c.Suspects[:min(len(c.Suspects), maxMutatedLines)], func(one *Suspect) bool { return one.Path == f.Path })
			})
		})
		if len(code.Files) == 0 {
			continue
		}
		code.Files = slices.DeleteFunc(slices.Clone(t.Files), func(f source.TypedFile) bool { return f.IsTest() })
		l.sets[t.Package] = mutant.Find(&code, mutant.Options{Repairs: func(path string, number int) bool { return likeliest[source.Place{Path: path, Line: number}] }})
		for i := range l.sets[t.Package].Mutants {
			m := &l.sets[t.Package].Mutants[i]
			f := code.Files[slices.IndexFunc(code.Files, func(f source.TypedFile) bool { return filepath.Base(f.Path) == m.File })]
			// One in a statement of several lines is that statement's.
			for number := m.Line; number > 0 && number > m.Line-20 && m.Switched; number-- {
				if at := l.byPlace[source.Place{Path: f.Path, Line: number}]; at != nil {
					byLine[at] = append(byLine[at], &change{Mutant: m, pkg: t.Package, index: i, text: f.Text})
					break
				}
			}
		}
	}
	for rank := range maxMutatedLines {
		for _, c := range l.Clusters {
			for i := 0; rank < len(c.Suspects) && i < len(byLine[c.Suspects[rank].line]); i++ {
				one := *byLine[c.Suspects[rank].line][i]
				if one.suspect, one.cluster, one.turn = c.Suspects[rank], c, rank; one.Operator == mutant.Repair {
					one.turn = repairDelay * (rank + 5)
				}
				changes = append(changes, &one)
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b *change) int { return a.turn - b.turn })
	return changes
}

// weave builds some tests with some mutants.
func (l *laboratory) weave(ctx context.Context, changes []*change, tests []*test) (err error) {
	woven, wanted := map[*mutant.Mutant]bool{}, map[string]bool{}
	for _, c := range changes {
		woven[c.Mutant] = true
	}
	for _, t := range tests {
		wanted[t.top()] = true
	}
	l.binaries, err = l.build(ctx, packagesOf(tests), rewrite.Options{Steps: true, Edit: func(f *source.File, text []byte, b *rewrite.Buffer) {
		if set := l.sets[f.Package]; set != nil && !f.IsTest() {
			set.Weave(f, text, b, func(i int) bool { return woven[&set.Mutants[i]] })
		}
	}}, func(d *source.Declaration) bool { return wanted[d.Key] }, func(overlay *rewrite.Overlay) (err error) {
		for p, set := range l.sets {
			name, text := set.Companion(p, packageID(p), l.args.BuildFlag("race") == "true")
			err = errors.Join(err, overlay.Put(filepath.Join(p.Dir, name), text))
		}
		return err
	})
	return err
}

// An outcome is what came of one run.
type outcome struct {
	*runner.Result
	trace *probe.Trace
	steps int64
}

// run runs some tests of a package, or else all that its binary has, for at most some time.
func (l *laboratory) run(ctx context.Context, p *source.Package, only []string, trial probe.Trial, limit time.Duration) (o outcome, err error) {
	r, err := l.rooms.Enter(ctx)
	if err != nil {
		return o, err
	}
	defer l.rooms.Leave(r)
	own, err := probe.Prepare(l.binaries[p].Binary, r.Dir, probe.Plan{Tests: len(p.Tests()), KeepStderr: true, Turns: true, Trial: &trial})
	if err != nil {
		return o, err
	}
	defer func() { _ = os.RemoveAll(filepath.Dir(own)) }() // it goes with the scratch folder otherwise
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	args := *l.args
	args.Binary = append([]string{"-test.failfast"}, args.Binary...)
	o.Result = runner.Job{Tool: l.session.Tool, Args: &args, Binary: own, Dir: p.Dir, Only: only, Run: r.Run, MaxOutput: 16 << 10}.Execute(limited)
	if o.trace, _ = probe.Read(own); o.trace != nil { // nil says it
		for _, w := range o.trace.Windows {
			o.steps += w.Steps
		}
	}
	return o, context.Cause(ctx)
}

// try runs the same with a mutant, which counts as endless once it takes far more than the run without it.
func (l *laboratory) try(ctx context.Context, c *change, p *source.Package, only []string, without outcome) (outcome, error) {
	trial := probe.Trial{Package: packageID(c.pkg), Mutant: c.index, Steps: 10*without.steps + 1<<18, Patience: 2 * without.Elapsed}
	return l.run(ctx, p, only, trial, 3*without.Elapsed+300*time.Millisecond)
}

// each calls f for the changes in order, some at once, until the time is up.
func (l *laboratory) each(changes []*change, budget time.Duration, f func(*change) error) error {
	var group errgroup.Group
	group.SetLimit(l.args.Parallel)
	began := time.Now()
	for _, c := range changes {
		if time.Since(began) < budget {
			group.Go(func() error { return f(c) })
		}
	}
	return group.Wait()
}

func (s *search) mutate(ctx context.Context) (err error) {
	l := &laboratory{search: s, sets: map[*source.Package]*mutant.Set{}}
	changes := l.findChanges()
	if len(changes) == 0 {
		return nil
	}
	if l.rooms, err = sandbox.OpenPool(ctx, sandbox.Options{Roots: s.session.Tree.ModuleDirs(), Shared: s.scratch, Memory: mutantMemory, Off: s.Unboxed}); err != nil {
		return err
	}
	defer l.rooms.Close()
	if weakness := l.rooms.Weakness(); weakness != "" {
		s.Notes = append(s.Notes, weakness)
	}
	if err := l.mend(ctx, changes); err != nil {
		return err
	}
	menders := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.mended < 1 })
	// Each line has a turn before any has a second.
	taken := map[*Suspect]int{}
	for _, c := range menders {
		c.turn, taken[c.suspect] = taken[c.suspect], taken[c.suspect]+1
	}
	slices.SortStableFunc(menders, func(a, b *change) int { return a.turn - b.turn })
	err = l.confirm(ctx, menders[:min(len(menders), maxMenders)])
	s.weighMutants(changes)
	return err
}

var varying = regexp.MustCompile(`0x[0-9a-f]+|\(\d+\.\d+s\)|goroutine \d+`)

func (o outcome) message() string { return varying.ReplaceAllString(runner.Text(o.Events), "") }

// mend runs a few failing tests with each mutant that would make a difference to them.
func (l *laboratory) mend(ctx context.Context, changes []*change) error {
	chosen, all := map[*Cluster][]*test{}, []*test(nil)
	for _, c := range l.Clusters {
		chosen[c] = chooseTraced(c.failing)[:min(len(c.failing), maxMending)]
		all = append(all, chosen[c]...)
	}
	err := l.weave(ctx, changes, all)
	if err != nil {
		// Repairs are not as sure to compile as the others.
		changes = slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.Operator == mutant.Repair })
		err = l.weave(ctx, changes, all)
	}
	if err != nil {
		return err
	}
	plain, infected := map[*test]outcome{}, map[*test]map[probe.Site]bool{}
	for _, t := range all {
		o, err := l.run(ctx, t.pkg, []string{t.name}, probe.Trial{Mutant: probe.Survey}, min(3*t.took+time.Second, l.Budget/3))
		if err != nil {
			return err
		}
		if plain[t] = o; o.Failed && o.trace != nil && o.trace.Exited {
			infected[t] = map[probe.Site]bool{}
			for _, w := range o.trace.Windows {
				for _, hit := range w.Hits {
					infected[t][hit] = true
				}
			}
		} else if strings.Contains(t.output, "panic: test timed out") {
			o.steps, o.Elapsed = 1<<20, 10*time.Millisecond
			plain[t] = o
		}
	}
	return l.each(changes, l.Budget, func(c *change) error {
		for _, t := range chosen[c.cluster] {
			if !plain[t].Failed || infected[t] != nil && !infected[t][probe.Site{File: packageID(c.pkg), Index: 2*c.index + 1}] {
				continue
			}
			o, err := l.try(ctx, c, t.pkg, []string{t.name}, plain[t])
			if err != nil {
				return err
			} else if o.Failed || !slices.ContainsFunc(o.Events, func(e runner.Event) bool { return e.Test == t.name && e.Action == runner.Pass }) {
				c.altered = o.message() != plain[t].message()
				break
			}
			c.mended += 1 / float64(len(chosen[c.cluster]))
		}
		if c.mended > 0.99 {
			c.mended = 1
		}
		return nil
	})
}

// confirm runs every test with the mutants that mend a cluster, but for those that fail for another cause.
func (l *laboratory) confirm(ctx context.Context, menders []*change) error {
	if len(menders) == 0 {
		return nil
	}
	reached := map[*source.Package]bool{}
	for _, c := range menders {
		for i, t := range l.tests {
			reached[t.pkg] = reached[t.pkg] || c.suspect.line.by == nil || c.suspect.line.by.ContainsInt(i)
		}
	}
	tests := slices.DeleteFunc(slices.Clone(l.tests), func(t *test) bool { return !reached[t.pkg] })
	reaching := func(c *change) []*test {
		return slices.DeleteFunc(slices.Clone(tests), func(t *test) bool {
			return c.suspect.line.by != nil && !t.lines.ContainsInt(c.suspect.line.id)
		})
	}
	var all []*test
	for _, c := range menders {
		all = append(all, reaching(c)...)
	}
	if err := l.weave(ctx, menders, all); err != nil {
		return err
	}
	return l.each(menders, l.Budget, func(c *change) error {
		tests, ofCause := reaching(c), roaring.New()
		for _, t := range c.cluster.failing {
			ofCause.AddInt(t.index)
		}
		for _, p := range packagesOf(tests) {
			only, skip, without := []string{}, map[string]bool{}, outcome{Result: new(runner.Result), steps: 1 << 32}
			for _, t := range l.tests {
				skip[t.top()] = skip[t.top()] || t.pkg == p && t.failed && !ofCause.ContainsInt(t.index)
			}
			for _, t := range tests {
				if t.pkg == p && !skip[t.top()] {
					only, skip[t.top()] = append(only, t.top()), true
				}
				if t.pkg == p {
					without.Elapsed += t.took + time.Millisecond
				}
			}
			if o, err := l.try(ctx, c, p, only, without); err != nil || o.Failed {
				return err
			}
		}
		c.clean = true
		return nil
	})
}

// weighMutants gives the lines their signs and their fixes.
func (s *search) weighMutants(changes []*change) {
	counts := map[*Suspect]float64{}
	for _, c := range changes {
		counts[c.suspect] += truth(c.Operator != mutant.Repair)
	}
	for _, c := range changes {
		signs := &c.suspect.signs
		if signs[mends] = max(signs[mends], c.mended); c.Operator != mutant.Repair {
			signs[altersFailure] += truth(c.altered || c.mended > 0) / counts[c.suspect]
		}
		if c.clean {
			signs[mendsCleanly], c.suspect.Fixes = 1, append(c.suspect.Fixes, Fix{c.Mutant, c.text})
		}
	}
	for _, c := range s.Clusters {
		c.spread(mendsCleanly, mendedInFunction)
		c.spread(mends, mendsInFunction)
		c.spread(altersFailure, altersInFunction)
		all := 0.0
		for _, one := range c.Suspects {
			all += one.signs[mends]
		}
		for _, one := range c.Suspects {
			one.signs[mendsAlone] = one.signs[mends] / math.Sqrt(max(all, 1))
		}
	}
}
