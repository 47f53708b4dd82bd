package render

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/winnow/winnow/internal/results"
	"github.com/winnow/winnow/internal/runner"
)

type (
	junitCounts struct {
		Tests    int    `xml:"tests,attr"`
		Failures int    `xml:"failures,attr"`
		Errors   int    `xml:"errors,attr"`
		Skipped  int    `xml:"skipped,attr"`
		Time     string `xml:"time,attr"`
	}
	junitSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name string `xml:"name,attr"`
		junitCounts
		Cases []junitCase `xml:"testcase"`
	}
	junitCase struct {
		Class   string       `xml:"classname,attr"`
		Name    string       `xml:"name,attr"`
		Time    string       `xml:"time,attr"`
		Failure *junitReason `xml:"failure"`
		Skipped *junitReason `xml:"skipped"`
	}
	junitReason struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

func (c *junitCounts) add(verdict string) {
	if c.Tests++; verdict == runner.Fail {
		c.Failures++
	} else if verdict == runner.Skip {
		c.Skipped++
	}
}

// JUnit returns the results as JUnit XML, with a suite for each package and a case for each test and subtest.
func JUnit(t *results.Tests) ([]byte, error) {
	seconds := func(s float64) string { return fmt.Sprintf("%.3f", s) }
	var doc junitSuites
	total := 0.0
	for _, p := range t.Packages {
		suite := junitSuite{Name: p.Path}
		for _, c := range p.Cases() {
			out, reason := junitCase{Class: p.Path, Name: c.Name, Time: seconds(c.Elapsed)}, &junitReason{firstLine(c.Output), c.Output}
			switch c.Verdict {
			case runner.Fail:
				out.Failure = reason
			case runner.Skip:
				out.Skipped = reason
			}
			suite.Cases = append(suite.Cases, out)
			suite.add(c.Verdict)
			doc.add(c.Verdict)
		}
		if len(suite.Cases) > 0 {
			suite.Time, total = seconds(p.Verdict().Elapsed), total+p.Verdict().Elapsed
			doc.Suites = append(doc.Suites, suite)
		}
	}
	doc.Time = seconds(total)
	text, err := xml.MarshalIndent(doc, "", "\t")
	return []byte(xml.Header + string(text) + "\n"), err
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return clip(line, 200)
}
