// Package coverage makes go test's coverage profiles and percentages from the statements that tests are known to run.
//
// The blocks are the toolchain's own: its cover tool is asked for them, once for each version of a file.
package coverage

import (
	"bytes"
	"fmt"
	"strings"
)

// A Block is one line of a profile.
type Block struct {
	Place      string // file and range
	Statements int
	Count      int
}

// A Profile is the blocks that one or more test binaries report.
type Profile []Block

// Percent words a profile's share of statements as a test binary does. In says which packages it is about, if not its own.
func (p Profile) Percent(in string) string {
	covered, total := 0, 0
	for _, b := range p {
		if total += b.Statements; b.Count > 0 {
			covered += b.Statements
		}
	}
	if total == 0 {
		return "coverage: [no statements]"
	}
	return fmt.Sprintf("coverage: %.1f%% of statements%s", 100*float64(covered)/float64(total), in)
}

// Merged returns the profile with the counts of each block added up.
func (p Profile) Merged(mode string) (all Profile) {
	positions := map[string]int{}
	for _, b := range p {
		if i, known := positions[b.Place]; !known {
			positions[b.Place], all = len(all), append(all, b)
		} else if all[i].Count += b.Count; mode == "set" {
			all[i].Count = min(all[i].Count, 1)
		}
	}
	return all
}

// Text returns the content of a profile's file.
func (p Profile) Text(mode string) []byte {
	text := fmt.Appendf(nil, "mode: %s\n", mode)
	for _, b := range p {
		text = fmt.Appendf(text, "%s %d %d\n", b.Place, b.Statements, b.Count)
	}
	return text
}

// Parse reads a file that go test wrote.
func Parse(text []byte) (p Profile) {
	for line := range bytes.Lines(text) {
		// A file's name may hold spaces, and a range does not.
		file := bytes.LastIndexByte(line, ':') + 1
		span, numbers, _ := strings.Cut(string(line[file:]), " ")
		b := Block{Place: string(line[:file]) + span}
		if _, err := fmt.Sscan(numbers, &b.Statements, &b.Count); err == nil {
			p = append(p, b)
		}
	}
	return p
}
