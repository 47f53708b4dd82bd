package locate

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/matrix"
	"github.com/winnow/winnow/internal/source"
)

// A formula scores a line by how many tests run it, of all that fail and pass. Some failing test does.
type formula func(failed, passed, allFailed, allPassed float64) float64

// The quotients are such that equal scores come out equal.
var formulas = map[string]formula{
	"ochiai": func(f, p, allF, _ float64) float64 { return math.Sqrt(f * f / (allF * (f + p))) },
	"dstar": func(f, p, allF, _ float64) float64 {
		return f * f / (p + allF - f) // infinite for a line that all the failing tests run, and no other
	},
	"tarantula": func(f, p, allF, allP float64) float64 { return f * max(allP, 1) / (f*max(allP, 1) + p*allF) },
	"op2":       func(f, p, _, allP float64) float64 { return f - p/(allP+1) },
}

// Formulas names the formulas.
func Formulas() []string { return slices.Sorted(maps.Keys(formulas)) }

// ByFormula ranks the lines for all the failing tests by one formula.
func (r *Report) ByFormula(name string) *Cluster {
	c := r.search.newCluster(slices.DeleteFunc(slices.Clone(r.search.tests), func(t *test) bool { return !t.failed }))
	c.rank(func(one *Suspect) float64 {
		return formulas[name](float64(one.Failed), float64(one.Passed), float64(len(c.failing)), float64(r.Passed))
	})
	for _, one := range c.Suspects {
		one.Evidence = []string{c.spectrum(one)}
	}
	return c
}

func (c *Cluster) spectrum(one *Suspect) string {
	return fmt.Sprintf("run by %d of %d failing and %d passing", one.Failed, len(c.failing), one.Passed)
}

var placeInName = regexp.MustCompile(`^(.+?):([1-9]\d{0,8})(?::(\d{1,9}))?(?:: (.*))?$`)

// FromMatrix ranks the requirements of a suite in any language. Only the tests that have a verdict count; true is a failure.
func FromMatrix(m *matrix.Matrix, verdicts map[int]bool, formula string) *Report {
	s := &search{Report: &Report{Lines: len(m.Requirements)}}
	for _, name := range m.Requirements {
		l := &line{Place: source.Place{Path: name}, by: roaring.New()}
		if parts := placeInName.FindStringSubmatch(name); parts != nil {
			l.Path, l.code = parts[1], parts[4]
			l.Line, _ = strconv.Atoi(parts[2]) // it is digits
			l.Column, _ = strconv.Atoi(parts[3])
		}
		s.lines = append(s.lines, l)
	}
	for _, i := range slices.Sorted(maps.Keys(verdicts)) {
		for _, id := range m.Meets[i].ToArray() {
			s.lines[id].by.AddInt(len(s.tests))
		}
		if s.tests = append(s.tests, &test{index: len(s.tests), name: m.Tests[i], failed: verdicts[i], lines: m.Meets[i]}); !verdicts[i] {
			s.Passed++
		}
	}
	if s.search = s; s.Passed < len(s.tests) {
		s.Clusters = []*Cluster{s.ByFormula(formula)}
	}
	return s.Report
}
