// Package textfile opens the files that users write or export, and gives their text as UTF-8 with plain line ends.
package textfile

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read passes a file's text to parse, and names the file in any error. The file may be gzipped; the limit is on its text.
func Read[T any](path string, limit int64, parse func(*bufio.Reader) (T, error)) (result T, err error) {
	f, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return result, fmt.Errorf("%s: %w", path, tooLarge(limit))
	}
	if result, err = Decode(f, limit, parse); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return result, err
}

// Decode is Read for what is open already.
func Decode[T any](r io.Reader, limit int64, parse func(*bufio.Reader) (T, error)) (result T, err error) {
	raw := bufio.NewReaderSize(r, 64<<10)
	r = raw
	if start, _ := raw.Peek(2); string(start) == "\x1f\x8b" { // the parser meets any error again
		if r, err = gzip.NewReader(raw); err != nil {
			return result, err
		}
	}
	return parse(bufio.NewReaderSize(&lines{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop)), limit: limit}, 64<<10))
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is over the limit of %s", humanize.IBytes(uint64(limit)))
}

// lines turns each CR or CRLF into LF, and fails past a limit.
type lines struct {
	r           io.Reader
	read, limit int64
	afterCR     bool
}

func (l *lines) Read(p []byte) (kept int, err error) {
	n, err := l.r.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, tooLarge(l.limit)
	}
	for _, c := range p[:n] {
		skip := c == '\n' && l.afterCR
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		}
		if !skip {
			p[kept], kept = c, kept+1
		}
	}
	return kept, err
}
