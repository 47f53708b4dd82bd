package gen

import (
	"go/ast"
	"go/constant"
	"go/scanner"
	"go/token"
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// A dictionary is values that are worth trying.
type dictionary struct {
	numbers  []constant.Value
	texts    []string
	patterns []*syntax.Regexp
}

const maxWord = 200

func (d *dictionary) add(v constant.Value, isRune bool) {
	switch v.Kind() {
	case constant.String:
		if text := constant.StringVal(v); len(text) <= maxWord {
			d.texts = append(d.texts, text)
		}
	case constant.Int, constant.Float:
		if n, ok := constant.Int64Val(constant.ToInt(v)); ok && isRune {
			d.texts = append(d.texts, string(rune(n)))
		}
		d.numbers = append(d.numbers, v)
	}
}

// wordsOf returns the constants of a declaration, or nil. Messages for errors are no use as inputs.
func (c *code) wordsOf(d *declaration) *dictionary {
	if d.words == nil {
		d.words = new(dictionary)
		ast.Inspect(d.Node, func(n ast.Node) bool {
			e, _ := n.(ast.Expr)
			if called, ok := n.(*ast.CallExpr); ok && len(called.Args) > 0 && c.Info.Types[called.Args[0]].Value != nil {
				switch callee, first := typeutil.Callee(c.Info, called), c.Info.Types[called.Args[0]].Value; {
				case callee == nil || first.Kind() != constant.String:
				case callee.Name() == "panic" || callee.Name() == "New" || strings.Contains(strings.ToLower(callee.Name()), "errorf"):
					return false
				}
			} else if value := c.Info.Types[e].Value; value != nil {
				literal, _ := e.(*ast.BasicLit)
				d.words.add(value, literal != nil && literal.Kind == token.CHAR || strings.HasSuffix(c.Info.TypeOf(e).String(), "rune") || c.Info.TypeOf(e).String() == "byte")
				if text := value.ExactString(); value.Kind() == constant.String && strings.ContainsAny(text, "[\\") && strings.ContainsAny(text, "+*?{") {
					if pattern, err := syntax.Parse(constant.StringVal(value), syntax.Perl); err == nil {
						d.words.patterns = append(d.words.patterns, pattern)
					}
				}
				return false
			}
			return true
		})
	}
	if len(d.words.numbers)+len(d.words.texts)+len(d.words.patterns) == 0 {
		return nil
	}
	return d.words
}

var (
	quoted  = regexp.MustCompile("\"([^\"\n]{1,60})\"|`([^`\n]{1,60})`|'([^'\n]{1,60})'|(?m)^//\t+(.{1,80})$")
	typical = []string{
		"a", "b", "abc", "hello", "Hello, World", "a b", "a,b", "a\nb\n", "a\tb\n", "A", " ", "\n", "\r\n", "é", "世界", "\xff", "0", "1", "12", "-1", "1.5", "1e3", "0x1f",
		"true", "GET", "/", "/a/b", "a=1", "a.b", "1.2.3", `"a"`, `{"a":1}`, `{"a":{"b":[1,"c",true,null]}}`, "[1,2]", "<a>b</a>", "a@example.com", "https://example.com/a?b=c", "2006-01-02",
	}
)

// examples collects the literals of the package's tests, and what its comments quote.
func (c *code) examples(tests [][]byte) *dictionary {
	d := new(dictionary)
	for _, f := range c.Files {
		for _, group := range f.Syntax.Comments {
			for _, comment := range group.List {
				for _, match := range quoted.FindAllStringSubmatch(comment.Text, -1) {
					d.texts = append(d.texts, strings.Join(match[1:], ""))
				}
			}
		}
	}
	for _, text := range tests {
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(text)), text, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if kind.IsLiteral() && kind != token.IDENT {
				d.add(constant.MakeFromLiteral(literal, kind, 0), kind == token.CHAR)
			}
		}
	}
	slices.Sort(d.texts)
	d.texts = slices.Compact(d.texts)
	return d
}

// matching returns a random text that a pattern matches, but for its anchors.
func matching(r *rand.Rand, pattern *syntax.Regexp) (text string) {
	times := 1
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpCharClass:
		if len(pattern.Rune) == 0 {
			return ""
		}
		at := 2 * r.IntN(len(pattern.Rune)/2)
		return string(pattern.Rune[at] + r.Int32N(min(pattern.Rune[at+1]-pattern.Rune[at], 9)+1))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpAlternate:
		return matching(r, pick(r, pattern.Sub))
	case syntax.OpQuest, syntax.OpStar:
		times = r.IntN(2)
	case syntax.OpPlus:
		times += r.IntN(3) / 2
	case syntax.OpRepeat:
		times = max(pattern.Min, min(pattern.Max, r.IntN(3)))
	}
	var b strings.Builder
	for i := 0; i < times && b.Len() < maxWord; i++ {
		for _, part := range pattern.Sub {
			b.WriteString(matching(r, part))
		}
	}
	return b.String()
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }
