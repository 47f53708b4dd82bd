package runner

import (
	"fmt"
	"regexp"
	"slices"
)

// A Filter says which top-level tests -run and -skip let through.
type Filter struct{ run, skip []*regexp.Regexp }

// NewFilter reads the two patterns as the testing package does: alternatives at each "|",
// then one expression for each level of subtest at each "/", except inside brackets.
func NewFilter(run, skip string) (*Filter, error) {
	f := new(Filter)
	for _, side := range []struct {
		pattern string
		list    *[]*regexp.Regexp
	}{{run, &f.run}, {skip, &f.skip}} {
		for _, levels := range splitPattern(side.pattern) {
			for depth, level := range levels {
				re, err := regexp.Compile(level)
				if err != nil {
					return nil, fmt.Errorf("bad -run or -skip: %w", err)
				}
				// A test is skipped only if the whole alternative is about it, and not about its subtests.
				if depth == 0 && (side.list == &f.run || len(levels) == 1 && skip != "") {
					*side.list = append(*side.list, re)
				}
			}
		}
	}
	return f, nil
}

// Allows reports whether the test would begin.
func (f *Filter) Allows(name string) bool {
	matches := func(re *regexp.Regexp) bool { return re.MatchString(name) }
	return slices.ContainsFunc(f.run, matches) && !slices.ContainsFunc(f.skip, matches)
}

func splitPattern(pattern string) [][]string {
	var alternatives [][]string
	var levels []string
	start, squares, rounds := 0, 0, 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			squares++
		case c == ']':
			squares = max(squares-1, 0)
		case squares > 0:
		case c == '(':
			rounds++
		case c == ')':
			rounds--
		case rounds == 0 && (c == '/' || c == '|'):
			levels, start = append(levels, pattern[start:i]), i+1
			if c == '|' {
				alternatives, levels = append(alternatives, levels), nil
			}
		}
	}
	return append(alternatives, append(levels, pattern[start:]))
}
