package report

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/impact"
	"github.com/winnow/winnow/internal/journal"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

const (
	maxRows   = 12
	maxOutput = 8 << 10
)

// A gathering is a report in the making.
type gathering struct {
	*Page
	session *impact.Session
	reach   map[blockName]*roaring.Bitmap
	changed map[string]bool // files, since the tests that reach them ran
	byPath  map[string]*File
	sets    map[string]int
}

// A blockName is the same however often its file is read.
type blockName struct {
	path         string
	line, column int
}

// Gather makes the report of a session's packages.
func Gather(s *impact.Session) (*Page, error) {
	g := &gathering{
		Page: newPage(filepath.Base(s.Dir), s.Dir), session: s,
		reach: map[blockName]*roaring.Bitmap{}, changed: map[string]bool{}, byPath: map[string]*File{}, sets: map[string]int{},
	}
	packages := slices.DeleteFunc(slices.Clone(s.Tree.Targets), func(p *source.Package) bool { return !p.Local })
	if len(packages) == 0 {
		return nil, errors.New("none of the packages is in your module")
	}
	g.Title, g.Layers = packages[0].Module.Path, []string{coverage, mutants, suspicion}
	g.addTests()
	if err := g.addSource(packages); err != nil {
		return nil, err
	}
	g.addRuns()
	g.addTestCharts()
	g.addFindings(packages)
	return g.Page, nil
}

func (g *gathering) addTests() {
	var noted map[string]journal.Test
	var last *source.Package
	unknown, stale := 0, 0
	for k := range g.session.Known {
		if k.Package != last {
			last, noted = k.Package, journal.Tests(g.session.Store, k.Package.Dir).Read()
		}
		t := Test{Package: k.Package.ImportPath, Name: cmp.Or(k.Name, "TestMain"), Why: noted[k.Name].Why, When: noted[k.Name].When, Flaky: noted[k.Name].Flaky}
		if k.Name == "" && len(k.Blocks) == 0 {
			continue
		} else if r := k.Record; r == nil || r.Verdict == "" {
			unknown++
		} else if t.Verdict, t.Seconds = r.Verdict, r.Elapsed; r.Verdict == runner.Fail {
			if t.Output = runner.Text(r.Events()); len(t.Output) > maxOutput {
				t.Output = strings.ToValidUTF8(t.Output[:maxOutput], "") + "\n… and more, which winnow test prints"
			}
		}
		if k.Stale != nil {
			t.Stale, g.changed[k.Stale.Place.Path], stale = k.Stale.Text, true, stale+1
		}
		for _, at := range k.Blocks {
			name := blockName{at.File.Path, at.Block.Line, at.Block.Column}
			if g.reach[name] == nil {
				g.reach[name] = roaring.New()
			}
			g.reach[name].AddInt(len(g.Tests))
		}
		g.Tests = append(g.Tests, t)
	}
	failing := len(slices.DeleteFunc(slices.Clone(g.Tests), func(t Test) bool { return t.Verdict != runner.Fail }))
	tests := len(slices.DeleteFunc(slices.Clone(g.Tests), func(t Test) bool { return t.Name == "TestMain" }))
	g.Facts = append(g.Facts, [2]string{fmt.Sprint(tests), "tests"}, [2]string{fmt.Sprint(failing), "failing"})
	if unknown > 0 {
		g.Notes = append(g.Notes, fmt.Sprintf("Tests with no record: %d of %d. What they reach is not shown. Run winnow test, with the same flags as this report.", unknown, tests))
	}
	if stale > 0 {
		g.Notes = append(g.Notes, fmt.Sprintf("Records older than the source: %d. Run winnow test to renew them.", stale))
	}
}

func (g *gathering) addSource(packages []*source.Package) error {
	for _, p := range packages {
		files, err := p.Files()
		if err != nil {
			g.Notes = append(g.Notes, fmt.Sprintf("%s is not shown whole: %v", p.ImportPath, err))
		}
		type parsed struct {
			*source.File
			text   []byte
			blocks [][]*source.Block
			err    error
		}
		var all []*parsed
		for _, f := range files {
			all = append(all, &parsed{File: f})
		}
		source.Each(all, func(f *parsed) {
			if f.text, f.err = f.Read(); f.err == nil {
				f.blocks, f.err = f.BlocksByLine()
			}
		})
		for _, f := range all {
			if f.err != nil {
				return f.err
			}
			out := g.addFile(f.Path, f.text)
			if g.byPath[f.Path] = out; g.changed[f.Path] {
				out.Notes = append(out.Notes, "This file has changed since its tests last ran, so what they reach may be out of date.")
			}
			if len(g.reach) > 0 {
				out.Reach = g.reachOf(f.Path, f.blocks)
			}
		}
	}
	return nil
}

// reachOf gives each line the tests that run any block on it.
func (g *gathering) reachOf(path string, byLine [][]*source.Block) []int {
	reach := make([]int, len(byLine))
	for line, blocks := range byLine {
		if line > 0 && slices.Equal(blocks, byLine[line-1]) || len(blocks) == 0 {
			reach[line] = reach[max(line-1, 0)] * min(len(blocks), 1)
			continue
		}
		var runs []uint32
		tests, next := roaring.New(), uint32(0)
		for _, b := range blocks {
			if by := g.reach[blockName{path, b.Line, b.Column}]; by != nil {
				tests.Or(by)
			}
		}
		for _, t := range tests.ToArray() {
			if t != next || runs == nil {
				runs = append(runs, t-next, 0)
			}
			runs[len(runs)-1], next = runs[len(runs)-1]+1, t+1
		}
		key := fmt.Sprint(runs)
		if g.sets[key] == 0 {
			g.Sets = append(g.Sets, runs)
			g.sets[key] = len(g.Sets)
		}
		reach[line] = g.sets[key]
	}
	return reach
}

func (g *gathering) addRuns() {
	c := &Chart{Title: "Time saved over recent runs", Kind: "columns", Unit: "s", Series: []string{"the run took", "test time skipped"}, Wide: true, Missing: "No run is recorded in this folder. Run winnow test."}
	var saved time.Duration
	for _, r := range journal.Runs(g.session.Store, moduleOf(g.session)).Read() {
		note := fmt.Sprintf("ran %d of %d tests%s", r.Ran, r.Ran+r.Reused, map[bool]string{true: ", and failed"}[r.Failed])
		c.Rows, saved = append(c.Rows, Row{When: r.When, Values: []float64{r.Took.Seconds(), r.Saved.Seconds()}, Note: note}), saved+r.Saved
	}
	if g.Charts = append(g.Charts, c); c.Rows != nil {
		g.Facts = append(g.Facts, [2]string{saved.Round(100 * time.Millisecond).String(), fmt.Sprintf("of tests skipped in the last %d runs", len(c.Rows))})
	}
}

func (g *gathering) addTestCharts() {
	top := func(c *Chart, value func(Test) float64) {
		for _, t := range slices.SortedStableFunc(slices.Values(g.Tests), func(a, b Test) int { return cmp.Compare(value(b), value(a)) }) {
			if value(t) > 0 && len(c.Rows) < maxRows && t.Name != "TestMain" {
				c.Rows = append(c.Rows, Row{Label: t.Name, Note: t.Package, Values: []float64{value(t)}, Link: "test/" + t.Package + "/" + t.Name, Stale: t.Stale != ""})
			}
		}
		g.Charts = append(g.Charts, c)
	}
	top(&Chart{Title: "Slowest tests", Kind: "bars", Unit: "s", Missing: "No recorded test takes as much as 10 ms."}, func(t Test) float64 { return t.Seconds })
	top(&Chart{Title: "Flaky tests", Kind: "bars", Unit: "×", Missing: "No test has been seen to change its verdict without a change."}, func(t Test) float64 { return float64(t.Flaky) })
}

func (g *gathering) addFindings(packages []*source.Package) {
	byCriterion := &Chart{Title: "Coverage by criterion", Kind: "bars", Unit: "%", Missing: "None is recorded. Run winnow cover -criterion all ./..."}
	byPackage := &Chart{Title: "Mutation score by package", Kind: "bars", Unit: "%", Missing: "None is recorded. Run winnow mutate ./..."}
	suspects := &Chart{Title: "Suspect lines", Kind: "list", Wide: true}
	kinds, totals := append(slices.Clone(criteria.Names), journal.Mutants, journal.Suspects), map[string]*total{}
	for _, p := range packages {
		each, sum := sumsOf(p.Dir, time.Now())
		for _, kind := range kinds {
			f, layer := journal.Findings(g.session.Store, kind, p.Dir).Read(), cmp.Or(map[string]string{journal.Mutants: mutants, journal.Suspects: suspicion}[kind], coverage)
			if f == nil {
				continue
			}
			totals[kind] = cmp.Or(totals[kind], new(total))
			if totals[kind].add(f, sum); kind == journal.Mutants && f.Required > 0 {
				label := strings.TrimPrefix(p.ImportPath, g.Title+"/")
				if p.ImportPath == g.Title {
					label = p.Name
				}
				byPackage.Rows = append(byPackage.Rows, new(total).add(f, sum).row(label, ""))
			}
			for name, marked := range f.Files {
				switch out, note := g.byPath[filepath.Join(p.Dir, name)], "Some marks of the "+layer+" layer are older than this file, and are not shown."; {
				case out == nil:
				case marked.Content == each[name]:
					out.Marks[layer] = append(out.Marks[layer], marked.Marks...)
				case (marked.Marks != nil || layer != suspicion) && !slices.Contains(out.Notes, note):
					out.Notes = append(out.Notes, note)
				}
			}
		}
	}
	for _, kind := range kinds {
		if t := totals[kind]; t != nil && t.required > 0 && kind == journal.Mutants {
			g.Facts = append(g.Facts, [2]string{fmt.Sprintf("%.1f%%", t.percent()), "of mutants killed"})
		} else if t != nil && t.required > 0 {
			byCriterion.Rows = append(byCriterion.Rows, t.row(kind, fmt.Sprintf(", in %d of %d packages", t.packages, len(packages))))
		}
	}
	for _, f := range g.Files {
		for _, m := range f.Marks[suspicion] {
			suspects.Rows = append(suspects.Rows, Row{Label: fmt.Sprint(f.Path, ":", m.Line), Note: m.Text, Values: []float64{float64(m.Rank)}, Link: fmt.Sprint("file/", f.Path, ":", m.Line)})
		}
	}
	for _, c := range []*Chart{byPackage, suspects} {
		slices.SortStableFunc(c.Rows, func(a, b Row) int { return cmp.Compare(a.Values[0], b.Values[0]) })
	}
	if g.Charts = append(g.Charts, byCriterion, byPackage); suspects.Rows != nil {
		suspects.Rows, g.Charts = suspects.Rows[:min(len(suspects.Rows), 5)], slices.Insert(g.Charts, 0, suspects)
	}
}

type total struct {
	met, required, packages int
	stale                   bool
}

func (t *total) add(f *journal.Finding, source digest.Sum) *total {
	t.met, t.required, t.packages, t.stale = t.met+f.Met, t.required+f.Required, t.packages+1, t.stale || f.Source != source
	return t
}

func (t *total) percent() float64 { return 100 * float64(t.met) / float64(t.required) }

func (t *total) row(label, where string) Row {
	return Row{Label: label, Values: []float64{t.percent()}, Note: fmt.Sprintf("%d of %d%s", t.met, t.required, where), Stale: t.stale}
}
