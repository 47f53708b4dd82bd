package matrix

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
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

var errNoCases = errors.New("it has no <testcase>, so it is not a JUnit report")

type testCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Failure []struct{} `xml:"failure"`
	Error   []struct{} `xml:"error"`
	Skipped []struct{} `xml:"skipped"`
}

func (c *testCase) failed() bool { return len(c.Failure)+len(c.Error) > 0 }

// escapes begin the colours that tools leave in a failure's text, and that XML does not allow.
var escapes = regexp.MustCompile(`\x1b|&#(27|x1[bB]);`)

func parseJUnit(r *bufio.Reader) (cases []*testCase, err error) {
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(escapes.ReplaceAll(text, nil)))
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
		return nil, errNoCases
	}
	return cases, nil
}

// words takes from a name the punctuation, which each tool chooses for itself, and the extension of a file in it.
func words(name string) []string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.DeleteFunc(parts, func(word string) bool { return word == "py" || word == "js" || word == "ts" || word == "rb" })
}

// phase is what pytest-cov adds to a test's name.
var phase = regexp.MustCompile(`\|(run|setup|teardown)$`)

func readCases(path string) (cases []*testCase, err error) {
	entries, notFolder := os.ReadDir(path)
	if notFolder != nil {
		return textfile.Read(path, MaxSize, parseJUnit)
	}
	for _, entry := range entries {
		if strings.EqualFold(filepath.Ext(entry.Name()), ".xml") {
			more, err := textfile.Read(filepath.Join(path, entry.Name()), MaxSize, parseJUnit)
			if cases = append(cases, more...); err != nil && !errors.Is(err, errNoCases) {
				return nil, err
			}
		}
	}
	if cases == nil {
		return nil, fmt.Errorf("%s has no JUnit report", path)
	}
	return cases, nil
}

// ReadVerdicts reads JUnit XML files, or folders of them. A test of the matrix is the case that has its name, with all or the end of the class before it.
func (m *Matrix) ReadVerdicts(paths []string) (*Verdicts, error) {
	var cases []*testCase
	for _, path := range paths {
		more, err := readCases(path)
		if cases = append(cases, more...); err != nil {
			return nil, err
		}
	}
	path := strings.Join(paths, ", ")
	exact, loose := map[string][]*testCase{}, map[string][]*testCase{}
	for _, c := range cases {
		for _, joint := range []string{".", "::", "#", " "} {
			exact[c.Class+joint+c.Name] = append(exact[c.Class+joint+c.Name], c)
		}
		exact[c.Name], exact[c.Name+"("+c.Class+")"] = append(exact[c.Name], c), append(exact[c.Name+"("+c.Class+")"], c)
		for class, from := words(c.Class), 0; from <= len(class); from++ {
			key := strings.Join(slices.Concat(class[from:], words(c.Name)), " ")
			loose[key] = append(loose[key], c)
		}
	}
	v, matched := &Verdicts{Failed: map[int]bool{}}, map[*testCase]bool{}
	for i, name := range m.Tests {
		name = phase.ReplaceAllString(name, "")
		found := exact[name]
		if found == nil {
			found = loose[strings.Join(words(name), " ")]
		}
		if whole := slices.DeleteFunc(slices.Clone(found), func(c *testCase) bool { return !strings.HasSuffix(name, c.Name) }); len(whole) > 0 {
			found = whole // parameters may differ only in their punctuation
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
