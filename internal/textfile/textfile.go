// Package textfile opens the files that users write or export, and gives their text as UTF-8 with plain line ends.
package textfile

import (
	"bufio"
	"bytes"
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
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return result, fmt.Errorf("%s is a folder, not a file", path)
	} else if err == nil && info.Size() > limit {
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
	return parse(bufio.NewReaderSize(transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), &lines{limit: limit})), 64<<10))
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is over the limit of %s", humanize.IBytes(uint64(limit)))
}

// byteOrderMark stands at the start of a line where files were joined.
var byteOrderMark = []byte("\uFEFF")

// lines turns each CR or CRLF into LF, drops a byte-order mark that starts a line, and fails past a limit.
type lines struct {
	read, limit int64
	last        byte
}

func (l *lines) Reset() { *l = lines{limit: l.limit} }

func (l *lines) Transform(dst, src []byte, atEOF bool) (written, used int, err error) {
	for used < len(src) && err == nil {
		switch c, rest := src[used], src[used:]; {
		case written == len(dst):
			err = transform.ErrShortDst
		case c == '\r':
			dst[written], l.last, written, used = '\n', c, written+1, used+1
		case c == '\n' && l.last == '\r':
			l.last, used = c, used+1
		case c != byteOrderMark[0] || l.last != '\n' && l.last != '\r':
			dst[written], l.last, written, used = c, c, written+1, used+1
		case bytes.HasPrefix(rest, byteOrderMark):
			l.last, used = '\n', used+len(byteOrderMark)
		case len(rest) < len(byteOrderMark) && !atEOF:
			err = transform.ErrShortSrc
		default:
			l.last = 0 // it starts another character
		}
	}
	if l.read += int64(used); l.read > l.limit {
		return 0, 0, tooLarge(l.limit)
	}
	return written, used, err
}
