package pict

import (
	"reflect"
	"strings"
	"testing"
)

const sample = "Size: 1, 2.5, ~-1, 0x10\nOS: Linux, Win7 | Seven (3), win10\nGuest: <os>, BSD\n"

func TestConstraintsMeanWhatTheySay(t *testing.T) {
	// The numbers are values' positions.
	for text, want := range map[string]func(size, os, guest int) bool{
		`[Size] > 1;`:                            func(s, _, _ int) bool { return s == 1 || s == 3 },
		`[size]<=-1 or [SIZE]=16;`:               func(s, _, _ int) bool { return s >= 2 },
		`[OS] LIKE "win*";`:                      func(_, o, _ int) bool { return o > 0 },
		`[OS] NOT LIKE "win?";`:                  func(_, o, _ int) bool { return o != 1 },
		`[OS] = "Seven";`:                        func(_, _, _ int) bool { return false },
		`[Guest] NOT IN {"bsd", "Linux"};`:       func(_, _, g int) bool { return g == 1 || g == 2 },
		`[OS] <> [Guest];`:                       func(_, o, g int) bool { return o != g },
		`[Guest] < [OS];`:                        func(_, o, g int) bool { rank := []int{1, 3, 2, 0}; return rank[g] < rank[o] },
		`IsNegative(Size);`:                      func(s, _, _ int) bool { return s == 2 },
		`IF IsPositive() THEN [OS] = "Linux";`:   func(s, o, _ int) bool { return s == 2 || o == 0 },
		`NOT [Size] = 1 AND [OS] = "Linux";`:     func(s, o, _ int) bool { return s != 0 && o == 0 },
		`NOT ([Size] = 1 AND [OS] = "Linux");`:   func(s, o, _ int) bool { return s != 0 || o != 0 },
		`[Size]=1 OR [Size]=16 AND [OS]="win7";`: func(s, o, _ int) bool { return s == 0 || s == 3 && o == 1 },
		"IF\n[Size] = 1\n# why\nTHEN [OS] = \"Linux\"\nELSE [Guest] = \"BSD\";": func(s, o, g int) bool { return s == 0 && o == 0 || s != 0 && g == 3 },
	} {
		m, err := Parse(sample+text, Syntax{})
		if err != nil || len(m.Constraints) != 1 {
			t.Fatalf("%s: %v", text, err)
		}
		for n := range 4 * 3 * 4 {
			if row := []int{n % 4, n / 4 % 3, n / 12}; m.Constraints[0].Holds(row) != want(row[0], row[1], row[2]) {
				t.Errorf("%s is wrong of %v", text, row)
			}
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"Some title":                            "line 4: \"Some title\" is not a parameter",
		"os: a, b":                              "line 4: \"os\" is a parameter already, on line 2",
		"Bad: ~a, ~b":                           "line 4: every value of Bad is negative",
		"Bad: a\x1b[2J, b":                      "line 4 has the control character",
		"Bad: caf\xe9, b":                       "line 4 is not UTF-8",
		"Bad: a\tb, c":                          "line 4: the value \"a\\tb\" has a tab",
		"{ OS, Size } @ 3":                      "line 4: the order 3 is more than",
		"{ OS, Size":                            "line 4: the closing } is missing",
		"{ OS, Colour } -> Out":                 "line 4: no parameter above is named \"Colour\"",
		"[Size] = 1\n[Size] = 2;":               "line 4: the constraint does not end with ;",
		"\nIF [Size] = 1\n [OS] = \"Linux\";":   "line 6: expected THEN",
		"[OS] = Linux;":                         "line 4: expected a number, or a text",
		"[OS] = \"Linux;":                       "line 4: the closing \" is missing",
		"[OS] = 7;":                             "line 4: OS has values that are not numbers",
		"[Size] LIKE \"1*\";":                   "line 4: LIKE is for text",
		"[Size] = [OS];":                        "line 4: Size and OS cannot be compared",
		"[Size] = 1;\nLate: a, b":               "line 5: parameters and sub-models must come before",
		strings.Repeat("(", 200) + "[OS]":       "line 4: the constraint is nested over",
		"Wide: " + strings.Repeat("<OS>,", 700): "line 4: Wide is over the limit",
	} {
		if _, err := Parse(sample+text, Syntax{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestSavedFormsAgree(t *testing.T) {
	want := []Parameter{
		{Name: "A", Values: []Value{{[]string{"x", "y"}, 2, false}, {[]string{"z"}, 1, true}}},
		{Name: "B", Values: []Value{{[]string{"1"}, 1, false}, {[]string{"2"}, 1, false}, {[]string{"3"}, 1, false}}},
	}
	for _, text := range []string{"A: x|y (2), ~z\nB: 1, 2, 3", "A: x|y (2); ~z\n;;\nB: 1; 2; 3", "A:\tx|y (2)\t~z\t\nB:\t1\t2\t3", "A,x|y (2),~z,\n,,,\nB,1,2,3"} {
		m, err := Parse(text, Syntax{})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for i := range m.Parameters {
			m.Parameters[i].Line = 0
		}
		if !reflect.DeepEqual(m.Parameters, want) {
			t.Errorf("%q gave %v", text, m.Parameters)
		}
	}
	m, _ := Parse(sample, Syntax{})
	for _, text := range []string{"OS\tSize\nSeven\t~-1\nLinux\n", "My tests\n\nos;size\n\"seven\";-1.0\n;\nLINUX;\n", "Size,OS,\n'~-1,Win7,\n,Linux,"} {
		if table, err := m.ParseTable(text); err != nil || table.Strays != nil || !reflect.DeepEqual(table.Rows, [][]int{{2, 1, -1}, {-1, 0, -1}}) {
			t.Errorf("%q gave %v, %v", text, table, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample + "{ OS, Guest } @ 2\nIF [OS] IN {\"a\\\"\", \"b\"} AND NOT IsNegative(Size) THEN [OS] <> [Guest] ELSE ([Size] >= 1e3 OR [OS] LIKE \"w*\");")
	f.Add("A @ 3; 1; 2\n$B; x; y\n{A; $B} -> Out")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Parse(text, Syntax{})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") && !strings.HasPrefix(err.Error(), "it has no parameters") {
				t.Fatalf("no line in %q", err)
			}
			return
		}
		last := m.Sizes()
		for c := range last {
			if last[c]--; strings.ContainsAny(m.Parameters[c].Name+m.Cell(c, last[c], 0), "\t\n\x1b") {
				t.Fatalf("parameter %d would break a table", c)
			}
		}
		for _, c := range m.Constraints {
			c.Holds(last) // it panics if a rule does not fit the parameters
		}
	})
}

func FuzzParseTable(f *testing.F) {
	f.Add("title\nOS\tSize\nSeven\t~-1\n")
	f.Add("os;\"guest\";x\n\"Linux\";'BSD;1;2\n")
	m, _ := Parse(sample, Syntax{})
	f.Fuzz(func(t *testing.T, text string) {
		table, err := m.ParseTable(text)
		for r := 0; err == nil && r < len(table.Rows); r++ {
			for c, size := range m.Sizes() {
				if v := table.Rows[r][c]; v < -1 || v >= size {
					t.Fatalf("row %d has value %d in column %d", r, v, c)
				}
			}
		}
	})
}
