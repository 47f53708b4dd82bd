package render

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/winnow/winnow/internal/gen"
)

// Generated prints what came of one package.
func Generated(w io.Writer, r *gen.Report, dir string) {
	switch {
	case r.Path != "":
		fmt.Fprintf(w, "%s: wrote %s in %s to %s\n", r.Package, Count(r.Cases, "case"), Count(r.Functions, "test"), relative(dir, r.Path))
	case r.Err == nil:
		fmt.Fprintf(w, "%s: nothing to add\n", r.Package)
	}
	if r.After != nil {
		statements := func(s *gen.Score) string { return fmt.Sprintf("%.1f%%", s.Statements) }
		mutants := func(s *gen.Score) string {
			if s.Judged == 0 && s.Unjudged > 0 {
				return "not judged in time"
			} else if s.Unjudged > 0 {
				return fmt.Sprintf("%.1f%% (of the %d judged in time)", s.Mutants, s.Judged)
			}
			return fmt.Sprintf("%.1f%%", s.Mutants)
		}
		change := func(show func(*gen.Score) string) string {
			var parts []string
			for _, s := range slices.Compact([]*gen.Score{r.Before, r.After}) {
				if s != nil {
					parts = append(parts, show(s))
				}
			}
			return strings.Join(parts, " → ")
		}
		fmt.Fprintf(w, "%sstatements %s, mutants killed %s\n", indent, change(statements), change(mutants))
	}
	if r.Differences > 0 {
		fmt.Fprintf(w, "%sthe older version fails %s\n", indent, Count(r.Differences, "case"))
	}
	for _, note := range r.Notes {
		fmt.Fprintln(w, indent+printable(note))
	}
	byReason := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(r.Uncalled)) {
		byReason[r.Uncalled[name]] = append(byReason[r.Uncalled[name]], name)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		fmt.Fprintf(w, "%sno test for %s: %s\n", indent, some(byReason[reason]), clip(printable(reason), 100))
	}
	for _, bug := range r.Bugs {
		fmt.Fprintln(w, At(dir, bug.Place, "likely bug: "+printable(bug.Message)))
		fmt.Fprintln(w, indent+strings.ReplaceAll(bug.Reproducer, "\n", "\n"+indent))
	}
}

// GeneratedJSON prints the same for all the packages, and how the scores go with their size and complexity.
func GeneratedJSON(w io.Writer, reports []*gen.Report, dir string) error {
	type bug struct {
		jsonPlace
		Kind, Reproducer string
	}
	var packages []map[string]any
	series := map[string][]float64{}
	for _, r := range reports {
		bugs := []bug{}
		for _, b := range r.Bugs {
			bugs = append(bugs, bug{jsonPlace{relative(dir, b.Path), b.Line, max(b.Column, 1), b.Message}, b.Kind, b.Reproducer})
		}
		one := map[string]any{
			"Package": r.Package, "Tests": r.Functions, "Cases": r.Cases, "Dropped": r.Dropped, "Sequences": r.Sequences, "Solved": r.Solved, "Differences": r.Differences,
			"Before": r.Before, "After": r.After, "Size": r.Statements, "Complexity": r.Complexity, "Bugs": bugs, "Uncalled": r.Uncalled, "Notes": append([]string{}, r.Notes...),
		}
		if packages = append(packages, one); r.Path != "" {
			one["File"] = relative(dir, r.Path)
		}
		if r.Err != nil {
			one["Error"] = r.Err.Error()
		}
		if r.After != nil {
			for name, value := range map[string]float64{"Size": float64(r.Statements), "Complexity": float64(r.Complexity), "Statements": r.After.Statements, "Mutants": r.After.Mutants} {
				series[name] = append(series[name], value)
			}
		}
	}
	correlations := map[string]float64{}
	for _, cause := range []string{"Size", "Complexity"} {
		for _, score := range []string{"Statements", "Mutants"} {
			if r := stat.Correlation(series[cause], series[score], nil); len(series[cause]) > 2 && !math.IsNaN(r) {
				correlations[cause+"With"+score] = r
			}
		}
	}
	return indentedJSON(w, map[string]any{"Packages": packages, "Correlations": correlations})
}
