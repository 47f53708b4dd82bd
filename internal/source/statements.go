package source

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
)

// A Stmt is a place where control can be seen to reach a statement, or the end of an empty list of them.
//
// Its path says where it stands in its declaration's tree of statements. All that the path counts is in
// blocks that run before the statement does, so no edit changes the path and spares a test that ran it.
type Stmt struct {
	_ struct{} `cbor:",toarray"`
	Probe
	Decl int
	Path digest.Sum
}

// IsEnd reports whether it only marks the end of an empty list, given its file's text.
func (s Stmt) IsEnd(text []byte) bool { return strings.IndexByte("}\r\n ", text[s.At.Start]) >= 0 }

// Statements lists the file's statements in order. A test file has none.
func (f *File) Statements() ([]Stmt, error) { return f.statements() }

// Content hashes the file's bytes.
func (f *File) Content() digest.Sum { return f.content }

func (f *File) readStatements() (list []Stmt, err error) {
	key, st := new(digest.Builder).Strings("statements", Revision).Sums(f.content).Sum(), f.Package.tree.store
	if f.IsTest() || st.Get(key, &list) {
		return list, nil
	}
	text, err := f.Read()
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	syntax, err := parser.ParseFile(fset, f.Path, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	l := &statementLister{File: f, lines: fset.File(syntax.Pos())}
	bodies := map[int]int{}
	outermost(syntax, func(body *ast.BlockStmt) {
		at := l.lines.PositionFor(body.Pos(), false)
		l.decl = f.DeclAt(at.Line, at.Column)
		bodies[l.decl]++
		l.list(step(0, bodies[l.decl]), body.List, body.Rbrace)
	})
	slices.SortStableFunc(l.found, func(a, b Stmt) int { return a.At.Start - b.At.Start })
	st.Put(key, l.found)
	return l.found, nil
}

// outermost visits the lists in braces under a node that are inside no other.
func outermost(root ast.Node, visit func(*ast.BlockStmt)) {
	ast.Inspect(root, func(n ast.Node) bool {
		body, ok := n.(*ast.BlockStmt)
		if ok {
			visit(body)
		}
		return !ok
	})
}

type statementLister struct {
	*File
	lines *token.File
	decl  int
	found []Stmt
}

func step(path digest.Sum, n int) digest.Sum { return new(digest.Builder).Sums(path).Int(n).Sum() }

func (l *statementLister) add(path digest.Sum, form ProbeForm, from, to token.Pos) {
	l.found = append(l.found, Stmt{Probe: Probe{Form: form, At: Span{Start: l.lines.Offset(from), End: l.lines.Offset(to)}}, Decl: l.decl, Path: path})
}

func (l *statementLister) list(path digest.Sum, statements []ast.Stmt, end token.Pos) {
	if len(statements) == 0 {
		l.add(step(path, 0), Statement, end, end)
	}
	for i, s := range statements {
		l.add(step(path, i), Statement, s.Pos(), s.Pos())
		l.inside(step(path, i), s)
	}
}

// inside lists the statements that one holds.
func (l *statementLister) inside(path digest.Sum, s ast.Stmt) {
	if labeled, ok := s.(*ast.LabeledStmt); ok {
		switch labeled.Stmt.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt: // a break needs the label just where it is
		default:
			l.add(step(path, -1), Statement, labeled.Stmt.Pos(), labeled.Stmt.Pos())
		}
		l.inside(step(path, -1), labeled.Stmt)
		return
	}
	children := 0
	next := func() digest.Sum { children++; return step(path, children) }
	var chained, clauses ast.Node
	switch s := s.(type) {
	case *ast.IfStmt:
		if _, ok := s.Else.(*ast.IfStmt); ok {
			chained = s.Else
		}
	case *ast.SwitchStmt:
		clauses = s.Body
	case *ast.TypeSwitchStmt:
		clauses = s.Body
	case *ast.SelectStmt:
		clauses = s.Body
	}
	var visit func(ast.Node) bool
	visit = func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			if n == chained {
				own := next()
				l.add(own, Else, n.Pos(), n.End())
				l.inside(own, n)
				return false
			}
		case *ast.BlockStmt:
			if n != clauses {
				l.list(next(), n.List, n.Rbrace)
				return false
			}
		case *ast.CaseClause:
			own := step(path, -2) // the default can move without a change of meaning
			for _, e := range n.List {
				ast.Inspect(e, visit)
			}
			if n.List != nil {
				own = next()
			}
			l.list(own, n.Body, n.Colon+1)
			return false
		case *ast.CommClause:
			if n.Comm != nil {
				ast.Inspect(n.Comm, visit)
			}
			l.list(next(), n.Body, n.Colon+1)
			return false
		}
		return true
	}
	ast.Inspect(s, visit)
}

// StatementsOf returns the list that a block or a clause holds, and whether the node is one of those.
func StatementsOf(n ast.Node) ([]ast.Stmt, bool) {
	switch n := n.(type) {
	case *ast.BlockStmt:
		return n.List, true
	case *ast.CaseClause:
		return n.Body, true
	case *ast.CommClause:
		return n.Body, true
	}
	return nil, false
}

// IsClause reports whether the node is a case of a switch or a select.
func IsClause(n ast.Node) bool {
	switch n.(type) {
	case *ast.CaseClause, *ast.CommClause:
		return true
	}
	return false
}
