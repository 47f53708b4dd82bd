package mutant

import (
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/source"
)

// longest bounds, in bytes, any text that is copied or read again for each mutant in it. That keeps the work linear.
const longest = 2000

// A file is one file of the package, with what its comments say.
type file struct {
	source.TypedFile
	lines *token.File
	dots  map[*types.Package]token.Pos // where each package is imported without a name

	generated              bool
	ignored                operatorSet
	ignoredOn, ignoredFrom map[int]operatorSet // by line: on it, and in all that starts on it
}

func (f *finder) newFile(typed source.TypedFile) *file {
	file := &file{TypedFile: typed, lines: f.Fset.File(typed.Syntax.FileStart), dots: map[*types.Package]token.Pos{}, generated: ast.IsGenerated(typed.Syntax)}
	for _, spec := range typed.Syntax.Imports {
		if name := f.Info.PkgNameOf(spec); name != nil && name.Name() == "." {
			file.dots[name.Imported()] = spec.Pos()
		}
	}
	file.readDirectives()
	return file
}

func (f *file) span(from, to token.Pos) source.Span {
	return source.Span{Start: f.lines.Offset(from), End: f.lines.Offset(to)}
}

func (f *file) line(pos token.Pos) int { return f.lines.PositionFor(pos, false).Line }

func (f *file) bytes(from, to token.Pos) []byte {
	return f.Text[f.lines.Offset(from):f.lines.Offset(to)]
}

func (f *file) text(n ast.Node) string { return string(f.bytes(n.Pos(), n.End())) }

// edited returns the text of n after an edit inside it.
func (f *file) edited(n ast.Node, e edit) string {
	return string(f.bytes(n.Pos(), e.from)) + e.text + string(f.bytes(e.to, n.End()))
}

// separate keeps an edit from running into the tokens around it, as in a+-b and return"x".
func (f *file) separate(e edit) edit {
	join := func(a, b byte) bool {
		word := func(c byte) bool { return c >= utf8.RuneSelf || token.IsIdentifier("_"+string(c)) }
		return word(a) && word(b) || slices.Contains([]string{"++", "--", "<-", "/*", "&&", "&^"}, string([]byte{a, b}))
	}
	at := f.span(e.from, e.to)
	if at.End < len(f.Text) {
		after := f.Text[at.End]
		if join(f.Text[at.Start-1], (e.text + string(after))[0]) {
			e.text = " " + e.text
		}
		if e.text != "" && join(e.text[len(e.text)-1], after) {
			e.text += " "
		}
	}
	return e
}

// tokens yields the tokens of some code, without comments.
func tokens(text []byte) iter.Seq2[token.Token, string] {
	return func(yield func(token.Token, string) bool) {
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(text)), text, nil, 0)
		for {
			_, kind, spelling := s.Scan()
			if !kind.IsLiteral() {
				spelling = kind.String()
			}
			if kind == token.EOF || !yield(kind, spelling) {
				return
			}
		}
	}
}

// oneLine returns code in a form that can be inserted without moving a line. It refuses
// long code and function literals, a copy of which would renumber those after it.
func oneLine(code string) (string, bool) {
	if len(code) > longest {
		return "", false
	}
	var words []string
	for kind, text := range tokens([]byte(code)) {
		switch kind {
		case token.FUNC:
			return "", false
		case token.STRING:
			value, _ := strconv.Unquote(text) // it compiled
			text = strconv.Quote(value)
		}
		words = append(words, text)
	}
	return strings.TrimSuffix(strings.Join(words, " "), " ;"), true
}
