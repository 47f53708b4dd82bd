package source

import (
	"go/ast"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/digest"
)

// classify recognises the functions that go test runs, by go test's rules.
func (s *summarizer) classify(decl *Decl, fn *ast.FuncDecl) {
	named := func(prefix string) bool {
		rest, ok := strings.CutPrefix(fn.Name.Name, prefix)
		first, _ := utf8.DecodeRuneInString(rest)
		return ok && !unicode.IsLower(first)
	}
	params, takes := fn.Type.Params.List, ""
	if fn.Body == nil || fn.Type.Results.NumFields() > 0 || fn.Type.TypeParams != nil || fn.Type.Params.NumFields() > 1 {
		return
	}
	if len(params) == 1 {
		pointer, ok := params[0].Type.(*ast.StarExpr)
		if !ok {
			return
		}
		takes = dotted(pointer.X)
		takes = takes[strings.LastIndex(takes, ".")+1:]
		decl.ParamAt = s.span(pointer.Pos(), pointer.Pos())
		for _, name := range params[0].Names {
			if decl.ParamAt = s.span(name.Pos(), name.End()); name.Name != "_" {
				decl.Param = name.Name
			}
		}
	}
	switch {
	case named("Test") && takes == "T":
		decl.Kind, decl.Runs = Test, true
	case named("Fuzz") && takes == "F":
		decl.Kind, decl.Runs = Fuzz, true
	case named("Benchmark") && takes == "B":
		decl.Kind = Benchmark
	case named("Example") && len(params) == 0:
		decl.Kind = Example
	}
	for _, comment := range append(comments(fn.Doc), comments(s.commentsIn(fn.Body)...)...) {
		words := strings.Fields(strings.TrimPrefix(comment, "//"))
		decl.Always = decl.Always || len(words) > 0 && words[0] == "winnow:always"
	}
}

var outputComment = regexp.MustCompile(`(?i)^[[:space:]]*(unordered )?output:`)

// example makes an example's expected output part of its code.
func (s *summarizer) example(decl *Decl, entry *piece, body *ast.BlockStmt) {
	groups := s.commentsIn(body)
	for i, group := range groups {
		if text := group.Text(); outputComment.MatchString(text) {
			decl.Runs = i == len(groups)-1
			entry.hash.Strings(text)
			s.Tokens = new(digest.Builder).Sums(s.Tokens).Strings(text).Int(len(groups) - i).Sum()
		}
	}
	// Vet checks that what an example is named for exists.
	for name := range strings.SplitSeq(strings.TrimPrefix(decl.Names[0], "Example"), "_") {
		s.ref(Ref{Qualifier: exemplified, Name: name})
	}
}

// exemplified qualifies a name in the package under test.
const exemplified = "example of"
