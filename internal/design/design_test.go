package design

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/pict"
)

const parameters = "A: 0, 1, 2, ~9\nB: 0, 1, 2\nC: 0, 1 (5), ~8, ~9\nD: 0, 1\nE: 0, 1, 2\n"

// combinations returns what rows of text show in some sets of columns, which are named by their letters.
// A row with a negative value shows only the combinations that have it.
func combinations(rows [][]string, sets string) map[string]bool {
	found := map[string]bool{}
	for _, row := range rows {
		for set := range strings.FieldsSeq(sets) {
			key := set
			for _, name := range set {
				key += " " + row[name-'A']
			}
			if strings.Contains(key, "~") == strings.Contains(fmt.Sprint(row), "~") {
				found[key] = true
			}
		}
	}
	return found
}

func TestTablesAgainstEveryRow(t *testing.T) {
	const pairs = "AB AC AD AE BC BD BE CD CE DE"
	free := func([]string) bool { return true }
	for _, c := range []struct {
		text     string
		strength int
		sets     string
		allowed  func(row []string) bool
	}{
		{"", 1, "A B C D E", free},
		{"", 0, pairs, free},
		{"", Exhaustive, "ABCDE", free},
		{"IF [A] = 0 THEN [B] = 1; IF [B] = 1 THEN [E] <> 2 ELSE [D] = 0;", 3, "ABC ABD ABE ACD ACE ADE BCD BCE BDE CDE", func(r []string) bool {
			return (r[0] != "0" || r[1] == "1") && (r[1] == "1" && r[4] != "2" || r[1] != "1" && r[3] == "0")
		}},
		{"IF [C] = 8 THEN [B] > [E];", 0, pairs, func(r []string) bool { return r[2] != "~8" || r[1] > r[4] }},
		{"{A, B, C} @ 3", 0, "ABC " + pairs, free},
		{"{A, B} @ 1\n[B] <> [E];", 0, "AC AD AE BC BD BE CD CE DE", func(r []string) bool { return r[1] != r[4] }},
		{"{A, B, D}\n{B, D, E}\n[A] <> [E];", 0, pairs, func(r []string) bool { return r[0] != r[4] }},
		{"{A, B, E} -> X\n{B, C} -> Y\n{A, B} -> Z", 0, "ABE BC D", free},
	} {
		m, err := pict.Parse(parameters+c.text, pict.Syntax{})
		if err != nil {
			t.Fatal(err)
		}
		table, err := Generate(t.Context(), m, Options{Strength: c.strength})
		if err != nil {
			t.Fatalf("%q: %v", c.text, err)
		}
		all := [][]string{nil}
		for _, values := range []string{"0 1 2 ~9", "0 1 2", "0 1 ~8 ~9", "0 1", "0 1 2"} {
			var longer [][]string
			for _, row := range all {
				for v := range strings.FieldsSeq(values) {
					longer = append(longer, append(slices.Clip(row), v))
				}
			}
			all = longer
		}
		wrong := func(row []string) bool { return !c.allowed(row) || strings.Count(fmt.Sprint(row), "~") > 1 }
		if got, want := combinations(table.Rows, c.sets), combinations(slices.DeleteFunc(all, wrong), c.sets); slices.ContainsFunc(table.Rows, wrong) || !maps.Equal(got, want) {
			t.Errorf("%q: %d of %d combinations in %v", c.text, len(got), len(want), table.Rows)
		}
	}
}

func TestSubmodelKeepsToFewConfigurations(t *testing.T) {
	m, _ := pict.Parse("A: 0, 1, 2\nB: <A>\nC: <A>\nD: <A>, ~9\nE: <A>\n{A, B, C}", pict.Syntax{})
	table, err := Generate(t.Context(), m, Options{})
	if err != nil {
		t.Fatal(err)
	}
	configurations := map[string]bool{}
	for _, row := range table.Rows {
		configurations[fmt.Sprint(row[:3])] = true
	}
	if with := len(combinations(table.Rows, "ABCE")); len(configurations) != 9 || with != 27 {
		t.Errorf("%d configurations, and %d with E; want 9 and 27", len(configurations), with)
	}
}

func TestOpenResultsAddNoRows(t *testing.T) {
	m, _ := pict.Parse("A: 0, 1\nB: <A>\n$R: a, b, c, d, e, f, g, h", pict.Syntax{})
	table, err := Generate(t.Context(), m, Options{})
	if err != nil {
		t.Fatal(err)
	} else if len(table.Rows) != 4 || table.Bound > 4 {
		t.Errorf("%d rows and a bound of %d; 4 have every pair", len(table.Rows), table.Bound)
	}
}

func TestWeightsFillFreeCells(t *testing.T) {
	m, _ := pict.Parse("A: 0, 1, 2, 3, 4, 5, 6, 7\nB: <A>\nC: rare, usual (1000)", pict.Syntax{})
	table, err := Generate(t.Context(), m, Options{})
	if err != nil {
		t.Fatal(err)
	} else if rare := strings.Count(fmt.Sprint(table.Rows), "rare"); len(table.Rows) != 64 || rare > 16 {
		t.Errorf("%d rows, %d with the rare value; want 64, and at most one for each value of A and B", len(table.Rows), rare)
	}
}
