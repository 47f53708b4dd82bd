package matrix

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html/charset"

	"github.com/winnow/winnow/internal/textfile"
)

// Verdicts are those of a JUnit file, for the tests of a matrix.
type Verdicts struct {
	Failed    map[int]bool // has each test that passed or failed
	Unmatched []string     // failures that are of no test of the matrix
}

type testCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Failure []struct{} `xml:"failure"`
	Error   []struct{} `xml:"error"`
	Skipped []struct{} `xml:"skipped"`
}

func (c *testCase) failed() bool { return len(c.Failure)+len(c.Error) > 0 }

func parseJUnit(r *bufio.Reader) (cases []*testCase, err error) {
	decoder := xml.NewDecoder(r)
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil // it has been decoded
		}
		return charset.NewReaderLabel(label, input)
	}
	for err == nil {
		var token xml.Token
		if token, err = decoder.Token(); err != nil {
			break
		} else if start, ok := token.(xml.StartElement); ok && start.Name.Local == "testcase" {
			cases = append(cases, new(testCase))
			err = decoder.DecodeElement(cases[len(cases)-1], &start)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	} else if cases == nil {
		return nil, errors.New("it has no <testcase>, so it is not a JUnit report")
	}
	return cases, nil
}

// words takes from a name the punctuation, which each tool chooses for itself, and the extension of a file in it.
func words(name string) []string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.DeleteFunc(parts, func(word string) bool { return word == "py" || word == "js" || word == "ts" || word == "rb" })
}

// ReadVerdicts reads JUnit XML. A test of the matrix is the case that has its name, with all or the end of the class before it.
func (m *Matrix) ReadVerdicts(path string) (*Verdicts, error) {
	cases, err := textfile.Read(path, MaxSize, parseJUnit)
	if err != nil {
		return nil, err
	}
	exact, loose := map[string][]*testCase{}, map[string][]*testCase{}
	for _, c := range cases {
		for _, joint := range []string{".", "::", "#", " "} {
			exact[c.Class+joint+c.Name] = append(exact[c.Class+joint+c.Name], c)
		}
		exact[c.Name] = append(exact[c.Name], c)
		for class, from := words(c.Class), 0; from <= len(class); from++ {
			key := strings.Join(slices.Concat(class[from:], words(c.Name)), " ")
			loose[key] = append(loose[key], c)
		}
	}
	v, matched := &Verdicts{Failed: map[int]bool{}}, map[*testCase]bool{}
	for i, name := range m.Tests {
		found := exact[name]
		if found == nil {
			found = loose[strings.Join(words(name), " ")]
		}
		for _, c := range found {
			if first := found[0]; c.failed() != first.failed() && (c.Class != first.Class || c.Name != first.Name) {
				return nil, fmt.Errorf("%s: the matrix's test %q could be %s.%s or %s.%s, and only one of them fails; give it its whole name", path, name, first.Class, first.Name, c.Class, c.Name)
			}
			if matched[c] = true; c.failed() || c.Skipped == nil {
				v.Failed[i] = v.Failed[i] || c.failed()
			}
		}
	}
	if len(matched) == 0 {
		return nil, fmt.Errorf("%s names none of the matrix's tests: it has %q in %q, and the matrix has %q", path, cases[0].Name, cases[0].Class, m.Tests[0])
	}
	for _, c := range cases {
		if c.failed() && !matched[c] {
			v.Unmatched = append(v.Unmatched, strings.TrimPrefix(c.Class+"."+c.Name, "."))
		}
	}
	return v, nil
}
