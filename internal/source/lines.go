package source

import (
	"bytes"
	"sort"
)

// LineStarts are the offsets at which a text's lines begin, and then its length.
type LineStarts []int

// LineStartsOf returns those of a text.
func LineStartsOf(text []byte) LineStarts {
	starts := LineStarts{0}
	for line := range bytes.Lines(text) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return starts
}

// Position returns the line and the column of an offset.
func (s LineStarts) Position(offset int) (line, column int) {
	line = sort.SearchInts(s, offset+1)
	return line, offset - s[line-1] + 1
}
