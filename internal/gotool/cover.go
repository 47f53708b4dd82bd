package gotool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

// A CoverBlock is a stretch of a file as the toolchain's coverage divides it, which differs from release to release.
type CoverBlock struct {
	_          struct{} `cbor:",toarray"`
	Range      string   // as a profile gives it
	Statements int
	Counter    int // the offset at which the toolchain counts it
}

const coverVariable = "_winnowCover"

var (
	coverCounter = regexp.MustCompile(`^` + coverVariable + `\.Count\[(\d+)\] = 1;`)
	coverRange   = regexp.MustCompile(`(?m)^\t\t(\d+), (\d+), (0x[0-9a-f]+), // \[\d+\]$`)
	coverSize    = regexp.MustCompile(`(?m)^\t\t(\d+), // \d+$`)
)

// CoverBlocks asks the cover tool how it divides a file, whose text is given.
func (t *Tool) CoverBlocks(ctx context.Context, path string, text []byte) ([]CoverBlock, error) {
	out, err := t.output(ctx, io.Discard, []string{"tool", "cover", "-mode=set", "-var=" + coverVariable, path})
	if err != nil {
		return nil, err
	}
	_, out, _ = bytes.Cut(out, []byte("\n")) // a line directive
	code, table, _ := bytes.Cut(out, []byte("\nvar "+coverVariable+" = struct {"))
	ranges, sizes := coverRange.FindAllSubmatch(table, -1), coverSize.FindAllSubmatch(table, -1)
	number := func(digits []byte) int {
		n, _ := strconv.ParseInt(string(digits), 0, 64) // the patterns admit only numbers
		return int(n)
	}
	blocks := make([]CoverBlock, min(len(ranges), len(sizes)))
	for i := range blocks {
		columns := number(ranges[i][3])
		blocks[i] = CoverBlock{Range: fmt.Sprintf("%s.%d,%s.%d", ranges[i][1], columns&0xffff, ranges[i][2], columns>>16), Statements: number(sizes[i][1])}
	}
	// The tool only ever adds counters and braces.
	offset, found := 0, 0
	if mark := []byte("\uFEFF"); bytes.HasPrefix(text, mark) && !bytes.HasPrefix(code, mark) {
		offset = len(mark)
	}
	for len(code) > 0 {
		if bytes.HasPrefix(code, []byte(coverVariable)) {
			if counter := coverCounter.FindSubmatch(code); counter != nil && number(counter[1]) < len(blocks) {
				blocks[number(counter[1])].Counter, code, found = offset, code[len(counter[0]):], found+1
				continue
			}
		}
		if offset < len(text) && code[0] == text[offset] {
			offset++
		}
		code = code[1:]
	}
	if offset != len(text) || found != len(ranges) || table == nil {
		return nil, errors.New("winnow cannot follow what the cover tool makes of " + path)
	}
	return blocks, nil
}
