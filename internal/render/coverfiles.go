package render

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/cover"
	"github.com/winnow/winnow/internal/criteria"
)

// A coveredLine counts tests where other tools count executions.
type coveredLine struct {
	number   int
	function string
	hits     uint64
	branches []uint64
}

// coveredLines has the lines with a statement or a feasible branch. These formats do not take a function's entry for one.
func coveredLines(f *cover.File) (lines []*coveredLine) {
	byNumber, stated := map[int]*coveredLine{}, map[int]bool{}
	for _, l := range f.Lines {
		byNumber[l.Number], stated[l.Number] = &coveredLine{number: l.Number, function: l.Function, hits: l.By.GetCardinality()}, true
	}
	for _, item := range f.Items {
		if item.Criteria&criteria.Branch == 0 || item.Entry || !item.Counts() {
			continue
		} else if byNumber[item.Line] == nil {
			byNumber[item.Line] = &coveredLine{number: item.Line, function: item.Function}
		}
		l := byNumber[item.Line]
		if l.branches = append(l.branches, item.By.GetCardinality()); !stated[item.Line] {
			l.hits = max(l.hits, item.By.GetCardinality())
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		lines = append(lines, byNumber[number])
	}
	return lines
}

// coverCounts are of lines and of branches.
type coverCounts struct{ lines, linesHit, branches, branchesHit int }

func (c *coverCounts) add(lines ...*coveredLine) {
	for _, l := range lines {
		c.lines, c.linesHit = c.lines+1, c.linesHit+int(min(l.hits, 1))
		for _, hits := range l.branches {
			c.branches, c.branchesHit = c.branches+1, c.branchesHit+int(min(hits, 1))
		}
	}
}

// LCOV returns a tracefile with functions, branches and lines.
func LCOV(r *cover.Report, dir string) []byte {
	var out bytes.Buffer
	for _, f := range r.Files {
		lines, seen, entered := coveredLines(f), map[string]bool{}, 0
		if lines == nil {
			continue
		}
		fmt.Fprintf(&out, "TN:\nSF:%s\n", filepath.ToSlash(relative(dir, f.Path)))
		for _, l := range lines {
			if !seen[l.function] {
				seen[l.function], entered = true, entered+int(min(l.hits, 1))
				fmt.Fprintf(&out, "FN:%d,%s\nFNDA:%d,%[2]s\n", l.number, l.function, l.hits)
			}
		}
		fmt.Fprintf(&out, "FNF:%d\nFNH:%d\n", len(seen), entered)
		for _, l := range lines {
			for i, hits := range l.branches {
				taken := "-" // the line itself never ran
				if l.hits > 0 {
					taken = fmt.Sprint(hits)
				}
				fmt.Fprintf(&out, "BRDA:%d,0,%d,%s\n", l.number, i, taken)
			}
		}
		var c coverCounts
		c.add(lines...)
		fmt.Fprintf(&out, "BRF:%d\nBRH:%d\n", c.branches, c.branchesHit)
		for _, l := range lines {
			fmt.Fprintf(&out, "DA:%d,%d\n", l.number, l.hits)
		}
		fmt.Fprintf(&out, "LF:%d\nLH:%d\nend_of_record\n", c.lines, c.linesHit)
	}
	return out.Bytes()
}

type coberturaRates struct {
	Lines      string `xml:"line-rate,attr"`
	Branches   string `xml:"branch-rate,attr"`
	Complexity int    `xml:"complexity,attr"`
}

func (c coverCounts) rates() coberturaRates {
	rate := func(hit, all int) string {
		return fmt.Sprintf("%.4f", cover.Total{Met: hit, Required: all}.Percent()/100)
	}
	return coberturaRates{Lines: rate(c.linesHit, c.lines), Branches: rate(c.branchesHit, c.branches)}
}

type coberturaLine struct {
	Number     int    `xml:"number,attr"`
	Hits       uint64 `xml:"hits,attr"`
	Branch     bool   `xml:"branch,attr"`
	Conditions string `xml:"condition-coverage,attr,omitempty"`
}

type coberturaClass struct {
	Name string `xml:"name,attr"`
	File string `xml:"filename,attr"`
	coberturaRates
	Methods struct{}        `xml:"methods"`
	List    []coberturaLine `xml:"lines>line"`
}

type coberturaPackage struct {
	Name string `xml:"name,attr"`
	coberturaRates
	Classes []coberturaClass `xml:"classes>class"`

	counts coverCounts
}

// Cobertura returns a document of that format, with a class for each file.
func Cobertura(r *cover.Report, dir, version string) []byte {
	var packages []*coberturaPackage
	var all coverCounts
	for _, f := range r.Files {
		lines := coveredLines(f)
		if lines == nil {
			continue
		} else if packages == nil || packages[len(packages)-1].Name != f.Package {
			packages = append(packages, &coberturaPackage{Name: f.Package})
		}
		p, class := packages[len(packages)-1], coberturaClass{Name: filepath.Base(f.Path), File: filepath.ToSlash(relative(dir, f.Path))}
		var file coverCounts
		for _, l := range lines {
			var own coverCounts
			for _, c := range []*coverCounts{&own, &file, &p.counts, &all} {
				c.add(l)
			}
			line := coberturaLine{Number: l.number, Hits: l.hits, Branch: own.branches > 0}
			if line.Branch {
				line.Conditions = fmt.Sprintf("%d%% (%d/%d)", 100*own.branchesHit/own.branches, own.branchesHit, own.branches)
			}
			class.List = append(class.List, line)
		}
		class.coberturaRates = file.rates()
		p.Classes, p.coberturaRates = append(p.Classes, class), p.counts.rates()
	}
	type list struct {
		Packages []*coberturaPackage `xml:"package"`
	}
	text, _ := xml.MarshalIndent(struct { // strings and numbers always encode
		XMLName xml.Name `xml:"coverage"`
		coberturaRates
		LinesHit    int      `xml:"lines-covered,attr"`
		AllLines    int      `xml:"lines-valid,attr"`
		BranchesHit int      `xml:"branches-covered,attr"`
		AllBranches int      `xml:"branches-valid,attr"`
		Version     string   `xml:"version,attr"`
		Time        int64    `xml:"timestamp,attr"`
		Sources     []string `xml:"sources>source"`
		List        list     `xml:"packages"`
	}{xml.Name{}, all.rates(), all.linesHit, all.lines, all.branchesHit, all.branches, version, time.Now().UnixMilli(), []string{dir}, list{packages}}, "", "\t")
	return slices.Concat([]byte(xml.Header), text, []byte("\n"))
}
