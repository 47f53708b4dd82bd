package render

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/cover"
	"github.com/winnow/winnow/internal/criteria"
	"github.com/winnow/winnow/internal/source"
)

func criterionNames(set criteria.Set) (names []string) {
	for _, name := range set.Each {
		names = append(names, name)
	}
	return names
}

func packagesOf(r *cover.Report) (paths []string) {
	for _, f := range r.Files {
		paths = append(paths, f.Package)
	}
	return slices.Compact(paths)
}

// Coverage prints each unmet requirement of some criteria, then the totals. With all, it prints the infeasible ones too.
func Coverage(w io.Writer, r *cover.Report, of criteria.Set, dir string, all bool) error {
	out := bufio.NewWriter(w)
	type advice struct {
		file   *cover.File
		line   int
		text   string
		counts bool
	}
	given := map[advice]criteria.Set{}
	for f, item := range r.Each(of) {
		if item.Met() || !all && !item.Counts() {
			continue
		}
		// Several criteria may ask the same of a line. One that asks it twice means two things there.
		key := advice{f, item.Line, item.Advice, item.Counts()}
		earlier := given[key]
		if given[key] |= item.Criteria & of; earlier != 0 && earlier&item.Criteria == 0 {
			continue
		}
		text := printable(item.Advice)
		if names := criterionNames(item.Criteria & of); len(criterionNames(of)) > 1 {
			text += " (" + names[0] + ")"
		}
		if !item.Counts() {
			text = "infeasible: " + text
		}
		fmt.Fprintln(out, At(dir, source.Place{Path: f.Path, Line: item.Line, Column: item.Column}, text))
	}
	if packages := packagesOf(r); len(packages) > 1 {
		table := newTable(out)
		fmt.Fprintf(table, "package\t%s\n", strings.Join(criterionNames(of), "\t"))
		for _, path := range packages {
			fmt.Fprint(table, path)
			for _, t := range r.Totals(of, path) {
				fmt.Fprintf(table, "\t%.1f%%", t.Percent())
			}
			fmt.Fprintln(table)
		}
		_ = table.Flush() // out reports it
	}
	for _, t := range r.Totals(of, "") {
		fmt.Fprintf(out, "%s: %.1f%% (%d of %d", t.Criterion, t.Percent(), t.Met, t.Required)
		if t.Infeasible > 0 {
			fmt.Fprintf(out, "; %d infeasible set aside", t.Infeasible)
		}
		if t.CappedFunctions != nil {
			fmt.Fprintf(out, "; capped in %s", strings.Join(t.CappedFunctions, ", "))
		}
		fmt.Fprintln(out, ")")
	}
	return out.Flush()
}

// CoverageJSON prints every requirement of some criteria with the tests that meet it, and the totals, as one object.
func CoverageJSON(w io.Writer, r *cover.Report, of criteria.Set, dir string) error {
	type total struct {
		cover.Total
		Percent float64
	}
	type requirement struct {
		jsonPlace
		Function string
		Criteria []string
		Status   string
		Weight   int
		Tests    []uint32
	}
	totals := func(pkg string) (list []total) {
		for _, t := range r.Totals(of, pkg) {
			list = append(list, total{t, t.Percent()})
		}
		return list
	}
	packages, requirements := map[string][]total{}, []requirement{}
	for _, path := range packagesOf(r) {
		packages[path] = totals(path)
	}
	for f, item := range r.Each(of) {
		status := [...]string{criteria.Open: "unmet", criteria.Infeasible: "infeasible", criteria.Capped: "capped"}[item.Standing]
		if item.Met() {
			status = "met"
		}
		place := jsonPlace{relative(dir, f.Path), item.Line, item.Column, item.Advice}
		requirements = append(requirements, requirement{place, item.Function, criterionNames(item.Criteria & of), status, item.Weight, item.By.ToArray()})
	}
	return json.NewEncoder(w).Encode(map[string]any{"Totals": totals(""), "Packages": packages, "Requirements": requirements, "Tests": append([]*cover.Test{}, r.Tests...)})
}

// CoverageSummary says which tests ran, and which failed.
func CoverageSummary(w io.Writer, r *cover.Report) {
	var failed []string
	for _, t := range r.Tests {
		if t.Failed {
			failed = append(failed, t.Name)
		}
	}
	if failed != nil {
		fmt.Fprintf(w, "winnow: failed: %s; winnow test shows why\n", some(failed))
	}
	if r.Unmeasured != nil {
		fmt.Fprintf(w, "winnow: the figures lack what these would cover, since their run broke off: %s\n", some(r.Unmeasured))
	}
	mutationCaveats(w, r.Weakness, r.Excluded)
	fmt.Fprintln(w, "winnow:", tally(r.Summary))
}

// Reaching prints the tests that reach a line, as select does.
func Reaching(w io.Writer, tests []*cover.Test, asJSON bool) error {
	out := bufio.NewWriter(w)
	for _, t := range tests {
		if asJSON {
			_ = json.NewEncoder(out).Encode(struct{ Package, Test string }{t.Package, t.Name}) // Flush reports it
		} else {
			fmt.Fprintln(out, t.Package, t.Name)
		}
	}
	return out.Flush()
}

// Powers prints how well each criterion finds faults.
func Powers(w io.Writer, powers []cover.Power, faults int, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(map[string]any{"Faults": faults, "Criteria": powers})
	}
	out := bufio.NewWriter(w)
	table := newTable(out)
	fmt.Fprintln(table, "criterion\tsubdomains\tM1\tM2\tM3\tsuite size\tits kills\trandom suite's")
	for _, p := range powers {
		fmt.Fprintf(table, "%s\t%10d\t%.3f\t%.3f\t%.3f\t%10.1f\t%9s\t%14s\n", p.Criterion, p.Subdomains, p.M1, p.M2, p.M3, p.Size, percent(p.Kills), percent(p.Random))
	}
	_ = table.Flush() // out reports it
	fmt.Fprintf(out, "means over the %s that some test kills\n", Count(faults, "mutant"))
	return out.Flush()
}
