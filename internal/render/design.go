package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/design"
	"github.com/winnow/winnow/internal/machine"
	"github.com/winnow/winnow/internal/pict"
)

// A Sheet prints tables with tabs between their cells. As in PICT nothing is quoted, so a program gets each value as it was written.
type Sheet struct {
	Out, Notes io.Writer
	Guarded    bool // put an apostrophe before each cell that a spreadsheet would not keep as it is
}

func (s Sheet) print(header []string, rows [][]string) error {
	out, warned := bufio.NewWriter(s.Out), false
	for _, row := range slices.Concat([][]string{header}, rows) {
		cells := slices.Clone(row)
		for i, cell := range cells {
			if s.Guarded && isFragile(cell) {
				cells[i] = "'" + cell
			} else if !warned && isFormula(cell) {
				warned = true
				fmt.Fprintf(s.Notes, "winnow: a spreadsheet would take %.60q for a formula; -spreadsheet keeps such cells as text\n", cell)
			}
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	return out.Flush()
}

// isFragile reports whether a cell is neither a word nor a number in its plainest form.
func isFragile(cell string) bool {
	first, _ := utf8.DecodeRuneInString(cell)
	n, err := strconv.ParseFloat(cell, 64)
	const keptDigits = 15
	return cell != "" && !unicode.IsLetter(first) && (err != nil || len(cell) > keptDigits || strconv.FormatFloat(n, 'f', -1, 64) != cell)
}

// isFormula leaves out such common values as -v and +1, which at worst show as an error.
func isFormula(cell string) bool {
	cell = strings.TrimLeft(cell, `" `)
	return len(cell) > 1 && (cell[0] == '=' || strings.ContainsAny(cell[:1], "+-@") && strings.ContainsAny(cell, "(|!"))
}

// Warnings prints the first few of some, a line each.
func Warnings(w io.Writer, warnings []string) {
	const most = 50
	for _, warning := range warnings[:min(len(warnings), most)] {
		fmt.Fprintln(w, "winnow:", warning)
	}
	if len(warnings) > most {
		fmt.Fprintf(w, "winnow: and %d more\n", len(warnings)-most)
	}
}

func parameterNames(m *pict.Model) (names []string) {
	for _, p := range m.Parameters {
		names = append(names, p.Name)
	}
	return names
}

// Table prints a model's tests as PICT does.
func (s Sheet) Table(t *design.Table) error { return s.print(parameterNames(t.Model), t.Rows) }

// TableSummary says how near the table is to the smallest. It is for people, since a script may take any note of PICT's for a warning.
func TableSummary(w io.Writer, t *design.Table) {
	if columnsOf(w) == 0 {
		return
	}
	remark := ""
	if t.Bound == len(t.Rows) {
		remark = ", the fewest possible"
	} else if t.Bound > 0 {
		remark = fmt.Sprintf("; at least %d are needed, and -time may find fewer", t.Bound)
	}
	fmt.Fprintf(w, "winnow: %s%s\n", Count(len(t.Rows), "row"), remark)
}

// Relations prints the inputs on which each output depends, as a model would have them.
func Relations(w io.Writer, m *pict.Model) {
	for _, r := range m.Relations {
		order := ""
		if r.Order > 0 {
			order = fmt.Sprint(" @ ", r.Order)
		}
		fmt.Fprintf(w, "{ %s }%s -> %s\n", strings.Join(covering.Pick(parameterNames(m), r.Columns), ", "), order, r.Output)
	}
}

// TableStatistics prints what PICT's /s does.
func TableStatistics(w io.Writer, t *design.Table) error {
	seconds := int(t.Took / time.Second)
	_, err := fmt.Fprintf(w, "Combinations:   %d\nGenerated tests:%d\nGeneration time:%d:%02d:%02d\n", t.Combinations, len(t.Rows), seconds/3600, seconds/60%60, seconds%60)
	return err
}

// TableJSON prints a model's tests for programs.
func TableJSON(w io.Writer, t *design.Table) error {
	type relation struct {
		Output   string
		Inputs   []string
		Strength int
	}
	names, relations := parameterNames(t.Model), []relation{}
	for _, r := range t.Model.Relations {
		relations = append(relations, relation{r.Output, covering.Pick(names, r.Columns), cmp.Or(r.Order, len(r.Columns))})
	}
	return indentedJSON(w, map[string]any{
		"Parameters": names, "Rows": t.Rows, "Combinations": t.Combinations, "Bound": t.Bound, "Relations": relations, "Warnings": append(append([]string{}, t.Model.Warnings...), t.Warnings...),
	})
}

// TablePairs prints what PICT's /f:json does, which has no mark for a negative value.
func TablePairs(w io.Writer, t *design.Table) error {
	type pair struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	rows := make([][]pair, len(t.Rows))
	for r, row := range t.Rows {
		for c, cell := range row {
			p := t.Model.Parameters[c]
			if v := t.Values[r][c]; v >= 0 && p.Values[v].Negative {
				cell = strings.TrimPrefix(cell, t.Model.Negative)
			}
			rows[r] = append(rows[r], pair{p.Name, cell})
		}
	}
	return indentedJSON(w, rows)
}

// Verdict prints each combination that a table lacks, and then its faults and the totals as notes.
func (s Sheet) Verdict(v *design.Verdict) error {
	out := bufio.NewWriter(s.Out)
	for _, settings := range v.Missing {
		cells := make([]string, len(settings))
		for i, setting := range settings {
			cells[i] = setting.String()
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	err := out.Flush()
	Warnings(s.Notes, v.Faults)
	fmt.Fprintf(s.Notes, "winnow: %d of %s covered by %s", v.Required-v.Lacking, Count(v.Required, "combination"), Count(v.Rows, "row"))
	if len(v.Missing) < v.Lacking {
		fmt.Fprintf(s.Notes, "; the first %d of the rest are listed", len(v.Missing))
	}
	fmt.Fprintln(s.Notes)
	return err
}

// VerdictJSON prints the same for programs.
func VerdictJSON(w io.Writer, v *design.Verdict) error {
	return indentedJSON(w, map[string]any{
		"Rows": v.Rows, "Required": v.Required, "Lacking": v.Lacking, "Missing": append([][]design.Setting{}, v.Missing...),
		"Faults": append([]string{}, v.Faults...), "Warnings": append([]string{}, v.Warnings...),
	})
}

// Suite prints a machine's tests, with a row for each step.
func (s Sheet) Suite(suite *design.Suite) error {
	header := []string{"Sequence", "Step", "From", "Event", "To", "Status"}
	if !suite.Compared {
		header = header[:len(header)-1]
	}
	var rows [][]string
	for _, sequence := range suite.Sequences {
		for i, step := range sequence.Steps {
			rows = append(rows, []string{strconv.Itoa(sequence.Number), strconv.Itoa(i + 1), step.From, step.Event, step.To, string(sequence.Status)}[:len(header)])
		}
	}
	return s.print(header, rows)
}

// SuiteSummary prints the totals of a machine's tests.
func SuiteSummary(w io.Writer, suite *design.Suite) {
	if len(suite.Unreachable) > 0 {
		fmt.Fprintf(w, "winnow: no sequence can reach %s\n", some(suite.Unreachable))
	}
	sequences, steps, byStatus := 0, 0, map[machine.Status]int{}
	for _, s := range suite.Sequences {
		if byStatus[s.Status]++; s.Status != machine.Obsolete {
			sequences, steps = sequences+1, steps+len(s.Steps)
		}
	}
	fmt.Fprintf(w, "winnow: %d of %d %s covered by %s, in %s\n", suite.Covered, suite.Required, suite.Criterion, Count(sequences, "sequence"), Count(steps, "step"))
	if suite.Compared {
		fmt.Fprintf(w, "winnow: %d reusable, %d retestable, %d obsolete, %d new\n", byStatus[machine.Reusable], byStatus[machine.Retestable], byStatus[machine.Obsolete], byStatus[machine.New])
	}
}

// SuiteJSON prints a machine's tests for programs.
func SuiteJSON(w io.Writer, suite *design.Suite) error {
	return indentedJSON(w, map[string]any{
		"Criterion": suite.Criterion, "Sequences": suite.Sequences, "Covered": suite.Covered, "Required": suite.Required, "Unreachable": append([]string{}, suite.Unreachable...),
	})
}
