package textfile

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ReadText is Read for a parser that wants all the text at once.
func ReadText[T any](path string, limit int64, parse func(string) (T, error)) (T, error) {
	return Read(path, limit, func(r *bufio.Reader) (result T, err error) {
		text, err := io.ReadAll(r)
		if err != nil {
			return result, err
		}
		return parse(string(text))
	})
}

// CheckPrintable refuses text that is not UTF-8, or that a terminal would take for a command if it were printed again.
func CheckPrintable(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return fmt.Errorf("line %d is not UTF-8; save the file as that", number)
		} else if at := strings.IndexFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' }); at >= 0 {
			r, _ := utf8.DecodeRuneInString(line[at:])
			return fmt.Errorf("line %d has the control character %q; remove it, or save the file as UTF-8 text", number, r)
		}
	}
	return nil
}
