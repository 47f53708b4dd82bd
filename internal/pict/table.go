package pict

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/textfile"
)

// The limits of a table.
const (
	MaxTableBytes = 64 << 20
	maxCells      = 20_000_000
	maxLines      = 2_000_000
	maxStrays     = 100_000 // that are named
)

// A Table is rows of a model's values, some perhaps partial.
type Table struct {
	Rows     [][]int // -1 where there is no value
	Lines    []int
	Absent   []int    // parameters that have no column
	Warnings []string // about the file as a whole
	Strays   []string // the first cells that are no value of their parameter
}

func (t *Table) stray(line int, format string, args ...any) {
	if len(t.Strays) < maxStrays {
		t.Strays = append(t.Strays, errorAt(line, format, args...).Error())
	}
}

// cells splits a line. PICT quotes nothing, so with tabs the quotation marks stay, and are dealt with when a cell is looked up.
func cells(text string, separator rune) ([]string, error) {
	if separator == '\t' {
		return strings.Split(text, "\t"), nil
	}
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.TrimLeadingSpace = separator, true
	return r.Read()
}

// readings returns what a cell may stand for: itself, and itself without the marks by which spreadsheets keep it text.
func readings(cell string) []string {
	cell = strings.TrimSpace(cell)
	bare := cell
	if len(cell) >= 2 && cell[0] == '"' && cell[len(cell)-1] == '"' {
		bare = strings.TrimSpace(strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`))
	}
	return []string{cell, bare, strings.TrimPrefix(bare, "'")}
}

func (m *Model) heading(cell string) int {
	for _, name := range readings(cell) {
		if c, ok := m.column(name); ok {
			return c
		}
	}
	return -1
}

// findHeader returns the line, among the first, that names the most parameters, and what separates them.
func (m *Model) findHeader(lines []string) (at int, separator rune, err error) {
	const titleLines = 20
	most := 0
	for i, text := range lines[:min(len(lines), titleLines)] {
		for _, r := range "\t,;" {
			names, _ := cells(text, r) // a title need not be CSV
			if n := len(slices.DeleteFunc(names, func(name string) bool { return m.heading(name) < 0 })); n > most {
				most, at, separator = n, i, r
			}
		}
	}
	if most == 0 {
		return 0, 0, errors.New("it has no header that names a parameter of the model; the first line should, with tabs between")
	}
	return at, separator, nil
}

// ParseTable reads rows under a header, as PICT prints them or a spreadsheet saves them.
func (m *Model) ParseTable(text string) (*Table, error) {
	t := new(Table)
	if err := textfile.CheckPrintable(text); err != nil || strings.TrimSpace(text) == "" {
		return t, err
	} else if strings.Count(text, "\n") > maxLines {
		return nil, fmt.Errorf("it is over the limit of %d lines", maxLines)
	}
	lines := strings.Split(text, "\n")
	at, separator, err := m.findHeader(lines)
	if err != nil {
		return nil, err
	}
	names, _ := cells(lines[at], separator) // it was read once already
	columns, values := make([]int, len(names)), make([]map[string]int, len(names))
	for i, name := range names {
		switch columns[i] = m.heading(name); {
		case columns[i] >= 0 && slices.Contains(columns[:i], columns[i]):
			return nil, errorAt(at+1, "there are two columns named %.60q", name)
		case columns[i] >= 0:
			values[i] = m.valuesByName(columns[i])
		case strings.TrimSpace(name) != "":
			t.Warnings = append(t.Warnings, errorAt(at+1, "the column %.60q is skipped, since no parameter has that name", name).Error())
		}
	}
	for c := range m.Parameters {
		if !slices.Contains(columns, c) {
			t.Absent = append(t.Absent, c)
		}
	}
	for n := at + 1; n < len(lines); n++ {
		if strings.Trim(lines[n], `" `+string(separator)) == "" || lines[n] == lines[at] {
			continue
		}
		given, err := cells(lines[n], separator)
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, errorAt(n+1, "%v", bad.Err)
		} else if len(t.Rows)*len(m.Parameters) > maxCells {
			return nil, errorAt(n+1, "the table is over the limit of %d cells", maxCells)
		} else if len(given) > len(names) && strings.TrimSpace(strings.Join(given[len(names):], "")) != "" {
			t.stray(n+1, "it has more cells than the header")
		}
		row := slices.Repeat([]int{-1}, len(m.Parameters))
		for i, cell := range given[:min(len(given), len(names))] {
			c := columns[i]
			if c < 0 {
				continue
			}
			if row[c] = m.lookUp(values[i], cell); row[c] < 0 && readings(cell)[1] != "" && (cell != "?" || !m.Parameters[c].IsResult()) {
				t.stray(n+1, "%.60q is not a value of %s", cell, m.Parameters[c].Name)
			}
		}
		t.Rows, t.Lines = append(t.Rows, row), append(t.Lines, n+1)
	}
	return t, nil
}

// valuesByName indexes a parameter's values. A name as it is printed comes before one in another case, or with another sign.
func (m *Model) valuesByName(c int) map[string]int {
	index := map[string]int{}
	values := m.Parameters[c].Values
	for v, value := range slices.Backward(values) {
		if key := numberKey(value.Names[0]); key != "" {
			if _, twice := index[key]; twice {
				index[key] = -1
			} else {
				index[key] = v
			}
		}
		for _, name := range value.Names {
			index[m.fold(name)], index[m.fold(m.Negative+name)] = v, v
		}
	}
	for v, value := range slices.Backward(values) {
		for turn := range value.Names {
			index[m.Cell(c, v, turn)] = v
		}
	}
	return index
}

func (m *Model) lookUp(values map[string]int, cell string) int {
	for _, name := range readings(cell) {
		for _, key := range []string{name, m.fold(name)} {
			if v, ok := values[key]; ok {
				return v
			}
		}
	}
	if key := numberKey(readings(cell)[2]); key != "" {
		if v, ok := values[key]; ok {
			return v
		}
	}
	return -1
}

// numberKey is the same for each way in which a spreadsheet may write a number, and is no value's name.
// It is empty for other text, and for a form such as 5.000, whose point may mark thousands.
func numberKey(text string) string {
	n, ok := number(text)
	if point := strings.Index(text, "."); !ok || point >= 0 && point == len(text)-len(".000") {
		return ""
	}
	return fmt.Sprint("\n", n)
}
