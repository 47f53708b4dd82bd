package matrix

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A header says where the columns are. One that is absent is at -1.
type header struct {
	cells                   []string
	line                    int
	separator               rune
	test, requirement, cost int
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord, rows.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return rows
}

// findHeader looks past any title for the line that names the columns, and so learns what separates them.
func findHeader(start string) (h header, skip int, err error) {
	for line := range strings.Lines(start) {
		h.line, skip = h.line+1, skip+len(line)
		for _, h.separator = range ",;\t|" {
			h.cells, _ = newCSV(strings.NewReader(strings.ToLower(line)), h.separator).Read() // a title need not be CSV
			for i := range h.cells {
				h.cells[i] = strings.TrimSpace(h.cells[i])
			}
			column := func(name string) int {
				return slices.IndexFunc(h.cells, func(cell string) bool { return cell == name || cell == name+"s" })
			}
			if h.test, h.requirement, h.cost = column("test"), column("requirement"), column("cost"); h.test < 0 || h.requirement < 0 {
				continue
			}
			for i, cell := range h.cells {
				if cell != "" && slices.Index(h.cells, cell) < i {
					return h, 0, fmt.Errorf("line %d: there are two columns named %q", h.line, cell)
				} else if h.cost < 0 && strings.HasPrefix(cell, "cost") {
					h.cost = i // with its unit
				}
			}
			return h, skip, nil
		}
	}
	return h, 0, errors.New(`it has no header "test,requirement", and is neither LCOV nor a JSON mutation report`)
}

// A cost is a cell, as yet unread because other cells may show what its dot or comma means.
type cost struct {
	test, line int
	text       string
}

func (m *Matrix) readCSV(r io.Reader, start string) error {
	h, skip, err := findHeader(start)
	if _, errRead := io.CopyN(io.Discard, r, int64(max(skip, 1))); errRead != nil && !errors.Is(errRead, io.EOF) {
		return errRead
	} else if err != nil {
		return err
	}
	var costs []cost
	var latest []string // each test's last cost, so that only a different one is kept
	for rows := newCSV(r, h.separator); ; {
		row, err := rows.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", h.line+bad.StartLine, bad.Err)
		} else if err == io.EOF {
			return m.setCosts(costs, h.separator)
		} else if err != nil {
			return err
		}
		cell := func(i int) string {
			if i < 0 || i >= len(row) {
				return ""
			}
			return strings.TrimSpace(row[i])
		}
		line, _ := rows.FieldPos(0)
		test, requirement := cell(h.test), cell(h.requirement)
		switch line += h.line; {
		case len(row) > len(h.cells) && strings.TrimSpace(strings.Join(row[len(h.cells):], "")) != "":
			return fmt.Errorf("line %d has more cells than the header; put quotes around a name or a number that has %q in it", line, h.separator)
		case test == "" && requirement == "" || strings.EqualFold(test, h.cells[h.test]) && strings.EqualFold(requirement, h.cells[h.requirement]):
			continue // a blank row, or the header of a second file that was joined on
		case test == "" || h.requirement >= len(row):
			return fmt.Errorf("line %d: %q is not a test and a requirement", line, strings.Join(row, string(h.separator)))
		case !utf8.ValidString(test) || !utf8.ValidString(requirement):
			return fmt.Errorf("line %d is not UTF-8; save the file as that", line)
		}
		i := m.Test(test)
		if requirement != "" {
			m.Add(i, requirement)
		}
		isNew := i == len(latest)
		if isNew {
			latest = append(latest, "")
		}
		if text := cell(h.cost); h.cost >= 0 && (isNew || text != latest[i]) {
			latest[i] = strings.Clone(text)
			costs = append(costs, cost{i, line, latest[i]})
		}
	}
}

var (
	twoWays = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
)

// decimalMark returns what the costs show their decimal mark to be, or zero.
func decimalMark(costs []cost) byte {
	for _, c := range costs {
		if at := strings.LastIndexAny(c.text, ".,"); at >= 0 && !twoWays.MatchString(c.text) && strings.Count(c.text, c.text[at:at+1]) == 1 {
			return c.text[at]
		}
	}
	return 0
}

func (m *Matrix) setCosts(costs []cost, separator rune) error {
	mark, given := decimalMark(costs), map[int]cost{}
	for _, c := range slices.DeleteFunc(slices.Clone(costs), func(c cost) bool { return c.text == "" }) {
		text := c.text
		if mark == 0 && twoWays.MatchString(text) && (separator == ';' || strings.Contains(text, ",")) {
			return fmt.Errorf("line %d: the cost %s could have decimals or thousands; write it without a separator of thousands, or with another number of decimals", c.line, text)
		} else if mark == ',' {
			text = strings.NewReplacer(",", ".", ".", ",").Replace(text)
		}
		if grouped.MatchString(text) {
			text = strings.ReplaceAll(text, ",", "")
		}
		value, err := strconv.ParseFloat(text, 64)
		if earlier, ok := given[c.test]; err != nil || math.IsNaN(value) || value < 0 || value > 1e15 {
			return fmt.Errorf("line %d: the cost %q is not a number from 0 to 1e15, written like the others", c.line, c.text)
		} else if ok && value != m.Costs[c.test] {
			return fmt.Errorf("line %d: %s costs %s here and %s on line %d; a test has one cost", c.line, m.Tests[c.test], c.text, earlier.text, earlier.line)
		}
		m.Costs[c.test], given[c.test] = value, c
	}
	for _, c := range costs {
		if _, ok := given[c.test]; !ok && len(given) > 0 {
			return fmt.Errorf("line %d: %s has no cost, and other tests do", c.line, m.Tests[c.test])
		}
	}
	return nil
}
