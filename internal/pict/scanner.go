package pict

import (
	"regexp"
	"sort"
	"strings"
	"sync"
	"unicode"
)

// A scanner takes the words of constraints. After its first error it finds nothing more.
type scanner struct {
	text   string
	at     int
	lines  []line
	starts []int // of each of them, in the text
	err    error
}

func newScanner(lines []line) *scanner {
	var text strings.Builder
	s := &scanner{lines: lines}
	for _, l := range lines {
		s.starts = append(s.starts, text.Len())
		text.WriteString(l.text + "\n")
	}
	s.text = text.String()
	return s
}

// lineAt returns the number, in the file, of the line that holds an offset.
func (s *scanner) lineAt(at int) int { return s.lines[sort.SearchInts(s.starts, at+1)-1].number }

func (s *scanner) fail(at int, format string, args ...any) {
	if s.err == nil {
		s.err = errorAt(s.lineAt(at), format, args...)
	}
}

func (s *scanner) expected(what string) {
	before := s.at
	if rest, _, _ := strings.Cut(s.rest(), "\n"); rest == "" {
		s.fail(before, "expected %s, but the file ends", what)
	} else {
		s.fail(s.at, "expected %s, not %.40q", what, rest)
	}
}

// rest passes over space and comments, and returns what follows.
func (s *scanner) rest() string {
	for s.err == nil {
		rest := strings.TrimLeftFunc(s.text[s.at:], unicode.IsSpace)
		if s.at = len(s.text) - len(rest); !strings.HasPrefix(rest, "#") {
			return rest
		}
		s.at += strings.Index(rest, "\n")
	}
	return ""
}

// take passes over a word if it comes next, in any case.
func (s *scanner) take(word string) bool {
	before := s.at
	if rest := s.rest(); len(rest) >= len(word) && strings.EqualFold(rest[:len(word)], word) {
		s.at += len(word)
		return true
	}
	s.at = before
	return false
}

func (s *scanner) need(word string) {
	if !s.take(word) {
		s.expected(word)
	}
}

// until returns the text before a closing mark, and passes over both. Only parentheses may span lines.
func (s *scanner) until(mark byte) string {
	var text []byte
	for ; s.err == nil && s.at+1 < len(s.text) && (s.text[s.at] != '\n' || mark == ')'); s.at++ {
		switch c := s.text[s.at]; {
		case c == mark:
			s.at++
			return string(text)
		case c != '\\':
		case strings.IndexByte(`\"]`, s.text[s.at+1]) < 0:
			s.fail(s.at, `a backslash goes only before \, " or ]; write \\ for one`)
		default:
			s.at++
		}
		text = append(text, s.text[s.at])
	}
	s.fail(s.at, "the closing %c is missing", mark)
	return ""
}

// A literal is a text or a number.
type literal struct {
	text     string
	number   float64
	isNumber bool
}

var numberSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^[-+]?(0x[\da-f]+|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?\b)`)
})

func (s *scanner) literal() literal {
	if s.take(`"`) {
		return literal{text: s.until('"')}
	}
	text := numberSyntax().FindString(s.rest())
	n, ok := number(text)
	if !ok {
		s.expected(`a number, or a text between " and "`)
	}
	s.at += len(text)
	return literal{text, n, true}
}
