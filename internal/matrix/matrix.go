// Package matrix says which tests meet which requirements, and reads that from the files of other languages' tools.
package matrix

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/textfile"
)

// A Matrix has its tests and its requirements in the order in which they first came.
type Matrix struct {
	Tests, Requirements []string
	Meets               []*roaring.Bitmap // by test
	Costs               []float64         // by test; one unless the file says

	tests, requirements map[string]int
}

// MaxSize limits the text of a file.
const MaxSize = 2 << 30

// Test returns the number of a test, which it adds if need be.
func (m *Matrix) Test(name string) int {
	if last := len(m.Tests) - 1; last >= 0 && m.Tests[last] == name {
		return last
	}
	i := number(&m.tests, &m.Tests, name)
	if i == len(m.Meets) {
		m.Meets, m.Costs = append(m.Meets, roaring.New()), append(m.Costs, 1)
	}
	return i
}

// Add notes that a test meets a requirement.
func (m *Matrix) Add(test int, requirement string) {
	m.Meets[test].AddInt(number(&m.requirements, &m.Requirements, requirement))
}

func number(known *map[string]int, names *[]string, name string) int {
	i, ok := (*known)[name]
	if !ok {
		if *known == nil {
			*known = map[string]int{}
		}
		i, *names = len(*names), append(*names, strings.Clone(name))
		(*known)[(*names)[i]] = i
	}
	return i
}

// Read reads CSV, per-test LCOV or mutation-testing-report-schema JSON.
func Read(path string) (*Matrix, error) { return textfile.Read(path, MaxSize, parse) }

var lcovStart = regexp.MustCompile(`^(#.*\s+)*(TN|SF):`)

func parse(r *bufio.Reader) (m *Matrix, err error) {
	m = new(Matrix)
	start, _ := r.Peek(r.Size()) // the reader of the format meets any error again
	switch trimmed := bytes.TrimSpace(start); {
	case bytes.HasPrefix(trimmed, []byte("{")):
		err = m.readMutants(r)
	case lcovStart.Match(trimmed):
		err = m.readLCOV(r)
	default:
		err = m.readCSV(r, string(start))
	}
	if err == nil && len(m.Requirements) == 0 {
		err = errors.New("no test in it meets any requirement")
	}
	return m, err
}
