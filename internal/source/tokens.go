package source

import (
	"go/scanner"
	"go/token"
	"sort"
	"strings"

	"github.com/winnow/winnow/internal/digest"
)

// A lexeme is a token that carries meaning.
type lexeme struct {
	offset int
	kind   token.Token
	text   string
}

type lexemes []lexeme

// scan drops what layout alone decides: comments other than directives, and separators before a closing bracket.
func scan(src []byte) lexemes {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(src))
	s.Init(file, src, nil, scanner.ScanComments)
	list := make(lexemes, 0, len(src)/5)
	for {
		pos, kind, text := s.Scan()
		switch kind {
		case token.EOF:
			return list
		case token.COMMENT:
			if !isDirective(text) {
				continue
			}
			text = strings.TrimSpace(text)
		case token.SEMICOLON:
			text = ""
		case token.RBRACE, token.RPAREN, token.RBRACK:
			if n := len(list) - 1; list[n].kind == token.SEMICOLON || list[n].kind == token.COMMA {
				list = list[:n]
			}
		}
		list = append(list, lexeme{file.Offset(pos), kind, text})
	}
}

func isDirective(comment string) bool {
	text := strings.TrimLeft(comment, "/* \t")
	return strings.HasPrefix(text, "go:") && !strings.HasPrefix(text, "go:generate") ||
		strings.HasPrefix(text, "+build") || strings.HasPrefix(comment, "//export ")
}

// in returns the lexemes that start in a span.
func (l lexemes) in(span Span) lexemes {
	from := sort.Search(len(l), func(i int) bool { return l[i].offset >= span.Start })
	l = l[from:]
	return l[:sort.Search(len(l), func(i int) bool { return l[i].offset >= span.End })]
}

// hash adds the lexemes of span to b, with a mark in place of each hole. The holes are in order.
func (l lexemes) hash(b *digest.Builder, span Span, holes []Span) *digest.Builder {
	for i := 0; i <= len(holes); i++ {
		part := span
		if i < len(holes) {
			part.End, span.Start = holes[i].Start, holes[i].End
		}
		for _, x := range l.in(part) {
			b.Int(int(x.kind)).Strings(x.text)
		}
		b.Int(-1)
	}
	return b
}
