package matrix

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/winnow/winnow/internal/textfile"
)

func describe(text string) string {
	m, err := textfile.Decode(iotest.OneByteReader(strings.NewReader(text)), 1<<20, parse)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for i, name := range m.Tests {
		var meets []string
		for _, id := range m.Meets[i].ToArray() {
			meets = append(meets, m.Requirements[id])
		}
		parts = append(parts, fmt.Sprint(name, "=", m.Costs[i], meets))
	}
	return strings.Join(parts, " ")
}

const clean = "test,requirement,cost\na,r1,1.5\na,r2,1.5\né,r2,1200\n"

func TestFilesAsSaved(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte(clean)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		clean, wide, zipped.String(), "\uFEFF" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, ",", "\t"),
		"sep=;\nTest;Requirement;Cost\na;r1;1,5\n;;\na;r2;1,50\né;r2;1.200",
		"Our \"suite\", March\n\nnote, Cost (s), REQUIREMENT, tests\n, 1.5, r1, a\n\nx,,r2,a\n,\"1,200\",r2,é,,\n",
		clean + clean, clean + "\uFEFF" + clean, wide + wide,
	} {
		if got := describe(text); got != "a=1.5 [r1 r2] é=1200 [r2]" {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestFormatsAndMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"TN:a\nSF:x.c\nDA:1,2\nDA:2,0\nBRDA:1,0,0,-\nBRDA:1,0,1,3\nend_of_record\nSF:y.c\nDA:1,1,sum\n": "a=1 [x.c:1 x.c:1: branch 0.1 y.c:1]",
		`{"files":{"x.js":{"mutants":[{"id":"7","mutatorName":"Plus","killedBy":["1"],"location":{"start":{"line":2,"column":3}}},{"id":"8"}]}},
		"testFiles":{"t.js":{"tests":[{"id":"0","name":"idle"},{"id":"1","name":"adds"}]}}}`: "idle=1 [] adds=1 [x.js:2:3: Plus mutant 7]",
		"TN:a\nSF:x\nDA:1,1\r\uFEFFTN:b\nSF:x\nDA:2,1": "a=1 [x:1] b=1 [x:2]",
		"test,requirement\n\uFF21,r1\n":                "\uFF21=1 [r1]",
		"test,requirement,cost\na,r1,?\nb,r1,5\n":      "line 2: the cost \"?\" is not a number",
		"TN:\nSF:x.c\nDA:1,2\n":                        "line 3: no TN:",
		"a,r1\n":                                       "no header",
		"test,requirement\n":                           "no test in it meets",
		"test,requirement\na,r1\nb\n":                  "line 3: \"b\" is not a test and a requirement",
		"test,requirement\na,f(1,2)\n":                 "line 2 has more cells",
		"test,requirement\na,\"r1\nb,r2\n":             "line 2: extraneous or missing",
		"test,requirement\n\xe9,r1\n":                  "line 2 is not UTF-8",
		"test,requirement,cost\na,r1,1\na,r2,2\n":      "line 3: a costs 2 here and 1 on line 2",
		"test,requirement,cost\na,r1,1\nb,r2,\n":       "line 3: b has no cost",
		"test,requirement,cost\na,r1,-1\n":             "line 2: the cost \"-1\" is not a number",
		"test;requirement;cost\na;r1;1.234\n":          "line 2: the cost 1.234 could have decimals or thousands",
		clean + strings.Repeat("a,r1,1.5\n", 1<<17):    "over the limit of 1.0 MiB",
	} {
		if got := describe(text); !strings.Contains(got, want) {
			t.Errorf("%.80q gives %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{clean, "TN:a\nSF:x\nBRDA:1,0,1,3\n", `{"files":{"x":{"mutants":[{"killedBy":["1"]}]}}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if utf8.ValidString(text) && !strings.Contains(text, "\r") && describe(text) != describe(strings.ReplaceAll(text, "\n", "\r\n")) {
			t.Errorf("line ends change what %q gives", text)
		}
	})
}
