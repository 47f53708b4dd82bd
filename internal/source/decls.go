package source

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/digest"
)

// A summarizer turns one parsed file into its Summary.
type summarizer struct {
	*Summary
	syntax   *ast.File
	file     *token.File
	lexemes  lexemes
	isTest   bool
	refs     map[Ref]int
	inKernel bool // inside a loop that calls nothing
	done     int  // the end of the previous declaration
}

// Summarize reads one file. It fails if the file does not parse.
func Summarize(name string, src []byte) (*Summary, error) { return summarize(name, src, false) }

// summarize, if it only skims, leaves out methods and gives hashes that mean nothing.
func summarize(name string, src []byte, skim bool) (*Summary, error) {
	mode := parser.ParseComments
	if skim {
		mode = 0
	}
	fset := token.NewFileSet()
	syntax, err := parser.ParseFile(fset, name, src, mode)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		// Go 1.27 has generic methods, which an older parser reads well but complains of.
		err = slices.DeleteFunc(list, func(e *scanner.Error) bool { return e.Msg == "method must have no type parameters" }).Err()
	}
	if err != nil {
		return nil, err
	}
	s := &summarizer{
		Summary: &Summary{Package: syntax.Name.Name, Language: syntax.GoVersion},
		syntax:  syntax, file: fset.File(syntax.Pos()),
		isTest: strings.HasSuffix(name, "_test.go"), refs: map[Ref]int{},
	}
	if !skim {
		s.lexemes = scan(src)
	}
	s.Tokens = s.lexemes.hash(new(digest.Builder), Span{End: len(src)}, nil).Sum()
	for _, x := range s.lexemes {
		if x.kind == token.COMMENT && strings.HasPrefix(x.text, "//go:linkname") {
			s.Linknames = new(digest.Builder).Sums(s.Linknames).Strings(x.text).Sum()
		}
		s.Exports = s.Exports || x.kind == token.COMMENT && strings.HasPrefix(x.text, "//export ")
	}
	for _, decl := range syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if !skim || decl.Recv == nil {
				s.function(decl)
			}
		case *ast.GenDecl:
			s.group(decl)
		}
		if group, ok := decl.(*ast.GenDecl); !skim && (!ok || group.Tok == token.VAR) {
			ast.Inspect(decl, s.noteTurn)
		}
	}
	return s.Summary, nil
}

func (s *summarizer) noteTurn(node ast.Node) bool {
	var body *ast.BlockStmt
	switch n := node.(type) {
	case *ast.FuncDecl:
		body = n.Body
	case *ast.FuncLit:
		body = n.Body
	case *ast.ForStmt:
		body = n.Body
	case *ast.RangeStmt:
		body = n.Body
	case *ast.BranchStmt:
		if n.Tok == token.GOTO {
			s.Turns = append(s.Turns, s.offset(n.Pos()))
		}
	}
	if body != nil {
		s.Turns = append(s.Turns, s.offset(body.Lbrace+1))
	}
	return true
}

func (s *summarizer) offset(pos token.Pos) int { return s.file.Offset(pos) }

func (s *summarizer) span(from, to token.Pos) Span {
	return Span{Start: s.offset(from), End: s.offset(to)}
}

func (s *summarizer) group(group *ast.GenDecl) {
	var valued *ast.ValueSpec // the last constant that spelled its value
	for i, spec := range group.Specs {
		leading := s.lexemes.in(Span{Start: s.done, End: s.offset(spec.Pos())})
		header := s.open("", spec.Pos(), spec.Pos())
		decl := Decl{FirstBlock: len(s.Blocks)}
		switch spec := spec.(type) {
		case *ast.ImportSpec:
			s.importSpec(spec, group)
			continue
		case *ast.TypeSpec:
			decl.Kind, decl.Names, header.flat = Type, []string{spec.Name.Name}, true
			if spec.Assign.IsValid() {
				decl.Receiver = baseName(spec.Type)
			}
			s.walkFields(header, spec.TypeParams)
			s.walk(header, spec.Type)
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				decl.Names = append(decl.Names, name.Name)
			}
			if group.Tok == token.VAR {
				decl.Kind, decl.Embeds = Var, embedDirectives(leading)
				header.hash.Strings(decl.Embeds...)
				s.variable(header, spec)
				break
			}
			if len(spec.Values) > 0 || valued == nil {
				valued = spec
			}
			s.constant(header, valued, i)
		}
		s.declare(decl, header, spec.Pos(), spec.End(), spec.End())
	}
}

// declare finishes a declaration that runs from start to end, and whose header stops at headerEnd.
func (s *summarizer) declare(decl Decl, header *piece, start, headerEnd, end token.Pos) {
	header.hash.Int(int(min(decl.Kind, Func)))
	decl.Code, decl.EndBlock = s.finish(header, headerEnd), len(s.Blocks)
	decl.Whole = s.lexemes.hash(new(digest.Builder).Sums(decl.Hash), s.span(start, end), nil).Sum()
	if decl.Kind >= Var {
		var lines digest.Builder
		at := s.file.Position(start) // as //line directives have it
		lines.Strings(at.Filename).Int(at.Line)
		line, next := s.file.PositionFor(start, false).Line, 0
		for _, x := range s.lexemes.in(s.span(start, end)) {
			for next <= x.offset && line <= s.file.LineCount() {
				next, line = s.offset(s.file.LineStart(line)), line+1
			}
			lines.Int(line)
		}
		decl.Lines = lines.Sum()
	}
	s.Decls, s.done = append(s.Decls, decl), s.offset(end)
}

func (s *summarizer) importSpec(spec *ast.ImportSpec, group *ast.GenDecl) {
	path, _ := strconv.Unquote(spec.Path.Value) // it parsed as a string
	imp := Import{Path: path, NameAt: s.span(spec.Path.Pos(), spec.Path.Pos())}
	if spec.Name != nil {
		imp.Name, imp.NameAt = spec.Name.Name, s.span(spec.Name.Pos(), spec.Name.End())
	}
	s.Imports = append(s.Imports, imp)
	if path == "C" {
		s.Preamble = new(digest.Builder).Sums(s.Preamble).Strings(comments(group.Doc)...).Strings(comments(spec.Doc)...).Sum()
		s.Tokens = digest.Sums(s.Tokens, s.Preamble)
	}
}

// constant hashes a constant by the expression that gives its value, which may be an earlier line's.
func (s *summarizer) constant(header *piece, valued *ast.ValueSpec, position int) {
	header.flat = true
	s.walk(header, valued.Type)
	for _, value := range valued.Values {
		s.walk(header, value)
	}
	s.lexemes.hash(&header.hash, s.span(valued.Names[len(valued.Names)-1].End(), valued.End()), nil)
	if ref, ok := s.refs[Ref{Name: "iota"}]; ok && slices.ContainsFunc(header.uses, func(u Use) bool { return u.Ref() == ref }) {
		header.hash.Int(position)
	}
}

func (s *summarizer) variable(header *piece, spec *ast.ValueSpec) {
	s.walk(header, spec.Type)
	header.traits = 0
	for _, value := range spec.Values {
		before := header.traits
		s.walk(header, value)
		if call, ok := value.(*ast.CallExpr); ok && len(call.Args) == 1 && dotted(call.Args[0]) == "nil" && dotted(call.Fun) == "" && baseName(call.Fun) != "" {
			header.traits = before // (*T)(nil)
		}
	}
	// Any other type may have a method that changes the variable.
	typ, inertValues := dotted(spec.Type), !slices.ContainsFunc(spec.Values, func(e ast.Expr) bool { return !s.isInert(e) })
	if _, isFunc := spec.Type.(*ast.FuncType); (spec.Type == nil || isFunc && spec.Values != nil || typ == "error") && inertValues || typ != "error" && basicType.MatchString(typ) {
		header.traits |= inert
	}
}

var basicType = regexp.MustCompile(`^(bool|string|byte|rune|error|u?int\d*|uintptr|float\d+)$`)

// isInert reports whether an initial value is one that its users cannot change.
func (s *summarizer) isInert(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.BasicLit, *ast.BinaryExpr, *ast.FuncLit:
		return true
	case *ast.Ident:
		return e.Name == "true" || e.Name == "false"
	case *ast.CallExpr:
		return slices.Contains([]string{"errors.New", "fmt.Errorf", "regexp.MustCompile", "reflect.TypeOf", "reflect.TypeFor",
			"strings.NewReplacer"}, s.standardName(e.Fun))
	}
	return false
}

func (s *summarizer) function(fn *ast.FuncDecl) {
	start := fn.Pos()
	if fn.Doc != nil {
		start = fn.Doc.Pos() // for its directives
	}
	decl := Decl{
		Kind: Func, Names: []string{fn.Name.Name}, FirstBlock: len(s.Blocks),
		At: s.span(fn.Pos(), fn.End()), NameAt: s.span(fn.Name.Pos(), fn.Name.End()),
	}
	header := s.open("", start, fn.Name.Pos())
	if fn.Recv != nil && len(fn.Recv.List) > 0 {
		decl.Kind, decl.Receiver = Method, baseName(fn.Recv.List[0].Type)
		s.walkFields(header, fn.Recv)
		s.use(header, Ref{Qualifier: member, Name: fn.Name.Name}, 0)
		for _, x := range s.lexemes.in(s.span(fn.Name.End(), fn.Type.Params.Pos())) {
			if x.kind == token.IDENT { // type parameters, which an older parser drops
				s.use(header, Ref{Name: x.text}, 0)
			}
		}
	} else if s.isTest {
		s.classify(&decl, fn)
	}
	s.walk(header, fn.Type)
	if fn.Body == nil {
		s.use(header, Ref{Name: nativeName}, useCall)
		s.declare(decl, header, fn.Pos(), fn.End(), fn.End())
		return
	}

	decl.Body = s.span(fn.Body.Lbrace+1, fn.Body.Rbrace)
	// Only a test runs its own body, so finer blocks would tell nothing.
	entry := s.enter("", fn.Body.Lbrace+1, fn.Name.Pos(), decl.Kind > Func)
	entry.inTest = decl.Kind > Func
	if decl.Kind == Example {
		s.example(&decl, entry, fn.Body)
	}
	s.subtests(&decl, fn)
	s.body(entry, fn.Body)
	s.declare(decl, header, fn.Pos(), fn.Body.Pos(), fn.End())
}

func (s *summarizer) commentsIn(n ast.Node) []*ast.CommentGroup {
	at := func(pos token.Pos) int {
		i, _ := slices.BinarySearchFunc(s.syntax.Comments, pos, func(g *ast.CommentGroup, p token.Pos) int { return int(g.Pos() - p) })
		return i
	}
	return s.syntax.Comments[at(n.Pos()):at(n.End())]
}

func comments(groups ...*ast.CommentGroup) []string {
	var texts []string
	for _, group := range groups {
		if group != nil {
			for _, c := range group.List {
				texts = append(texts, c.Text)
			}
		}
	}
	return texts
}

func embedDirectives(leading lexemes) (directives []string) {
	for _, x := range leading {
		if x.kind == token.COMMENT && strings.HasPrefix(x.text, "//go:embed") {
			directives = append(directives, x.text)
		}
	}
	return directives
}

// standardName is like dotted for a name of a top-level standard package, and empty for any other.
func (s *summarizer) standardName(e ast.Expr) string {
	name := dotted(e)
	qualifier, _, _ := strings.Cut(name, ".")
	if !slices.ContainsFunc(s.Imports, func(imp Import) bool { return imp.Path == qualifier && imp.Name == "" }) {
		return ""
	}
	return name
}

// baseName gives T for T, *T and T[A], and is empty for any other type.
func baseName(e ast.Expr) string {
	if star, ok := ast.Unparen(e).(*ast.StarExpr); ok {
		return baseName(star.X)
	}
	return dotted(e)
}

// dotted spells a name such as x or pkg.X without its type arguments. It is empty for any other expression.
func dotted(e ast.Expr) string {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e.Name
	case *ast.IndexExpr:
		return dotted(e.X)
	case *ast.IndexListExpr:
		return dotted(e.X)
	case *ast.SelectorExpr:
		if x, ok := e.X.(*ast.Ident); ok {
			return x.Name + "." + e.Sel.Name
		}
	}
	return ""
}
