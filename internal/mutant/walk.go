package mutant

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/source"
)

// A node is a piece of syntax with its surroundings, which are handed down so that nothing has to climb.
type node struct {
	ast.Node
	parent *node
	file   *file
	decl   *source.Declaration

	function     *node    // the enclosing declaration or literal
	loop, breaks *node    // what a continue and a break would refer to
	statement    *node    // the innermost, which may be this node
	constant     *node    // the largest constant expression that this is part of
	logic        ast.Expr // the outermost && or || that this is part of
	region       ast.Node // the largest syntax within which the order of reads and calls is up to the compiler

	next    ast.Stmt // in the same list
	listed  bool     // a statement beside which another can stand
	tail    bool     // a statement that has to be terminating
	repeats bool     // a statement after which its loop goes round again

	quiet   bool // nothing here is mutated
	wording bool // strings here are not
	ignored operatorSet
}

// outer returns what surrounds an expression, apart from parentheses, and the part of that which holds it.
func (n *node) outer() (outer, part *node) {
	for is[*ast.ParenExpr](n.parent.Node) {
		n = n.parent
	}
	return n.parent, n
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// read lists the nodes of a file and notes what they use. Even a file that is not mutated limits what constants can become.
func (f *finder) read(typed source.TypedFile) {
	file := f.newFile(typed)
	top := &node{Node: typed.Syntax, file: file, ignored: file.ignored, quiet: !f.options.Generated && file.generated}
	declarations := typed.Declarations
	var cursors []int // for each open node, how many statements of its list have been entered
	ast.Inspect(typed.Syntax, func(syntax ast.Node) bool {
		switch syntax.(type) {
		case nil:
			top, cursors = top.parent, cursors[:len(cursors)-1]
			return true
		case *ast.CommentGroup, *ast.ImportSpec:
			return false
		}
		n := *top
		n.Node, n.parent, n.next, n.listed, n.tail, n.repeats = syntax, top, nil, false, false, false
		if n.decl == nil && (is[ast.Spec](syntax) || is[*ast.FuncDecl](syntax)) {
			if len(declarations) == 0 {
				return false
			}
			n.decl, declarations = declarations[0], declarations[1:]
			n.quiet = n.quiet || n.decl.Kind != source.Const && slices.Equal(n.decl.Names, []string{"_"})
			f.broken[n.decl] = slices.ContainsFunc(f.Errors, func(e types.Error) bool { return syntax.Pos() <= e.Pos && e.Pos < syntax.End() })
		}
		if statement, ok := syntax.(ast.Stmt); ok {
			n.enterStatement(statement, &cursors[len(cursors)-1])
		}
		f.enter(&n)
		top, cursors = &n, append(cursors, 0)
		if n.decl != nil {
			f.nodes = append(f.nodes, top)
		}
		return true
	})
}

func isLoop(n ast.Node) bool { return is[*ast.ForStmt](n) || is[*ast.RangeStmt](n) }

// enterStatement works out where control goes after a statement.
func (n *node) enterStatement(s ast.Stmt, cursor *int) {
	p := n.parent
	n.statement = n
	switch list, _ := source.StatementsOf(p.Node); {
	case source.IsClause(s):
		n.tail, n.repeats = p.tail, p.repeats
	case *cursor < len(list) && list[*cursor] == s:
		*cursor++
		if i := slices.IndexFunc(list[*cursor:], func(s ast.Stmt) bool { return !is[*ast.EmptyStmt](s) }); i >= 0 {
			n.next = list[*cursor+i]
		}
		n.listed, n.tail, n.repeats = true, p.tail && n.next == nil, p.repeats && n.next == nil
	case is[*ast.LabeledStmt](p.Node):
		n.listed, n.tail, n.repeats = true, p.tail, p.repeats
	case p == n.function:
		n.tail = signatureOf(p).Results.NumFields() > 0
	case isLoop(p.Node):
		n.repeats = is[*ast.BlockStmt](s)
	case is[*ast.BlockStmt](s) || is[*ast.IfStmt](s):
		n.tail, n.repeats = p.tail, p.repeats
	}
	switch s.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		n.loop, n.breaks = n, n
	case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
		n.breaks = n
	}
}

func signatureOf(function *node) *ast.FuncType {
	if literal, ok := function.Node.(*ast.FuncLit); ok {
		return literal.Type
	}
	return function.Node.(*ast.FuncDecl).Type
}

func isLogical(n ast.Node) bool {
	e, ok := n.(*ast.BinaryExpr)
	return ok && (e.Op == token.LAND || e.Op == token.LOR)
}

// enter completes a node from its parent.
func (f *finder) enter(n *node) {
	switch p := n.parent.Node.(type) {
	case *ast.AssignStmt, *ast.ReturnStmt, *ast.SendStmt, *ast.ValueSpec:
		n.region = p
	case ast.Stmt:
		n.region = n.Node
	case *ast.CallExpr:
		if f.isCall(p) {
			n.region = p
		}
	case *ast.BinaryExpr:
		if isLogical(p) {
			n.region = n.Node
		}
	}
	if is[*ast.FuncDecl](n.Node) || is[*ast.FuncLit](n.Node) {
		n.function, n.loop, n.breaks, n.statement, n.logic, n.wording = n, nil, nil, nil, nil, false
	}
	if e, ok := n.Node.(ast.Expr); ok {
		if n.constant == nil && f.valueOf(e) != nil {
			n.constant = n
		}
		if n.logic == nil && isLogical(e) {
			n.logic = e
		}
	}
	if id, ok := n.Node.(*ast.Ident); ok {
		f.noteName(n, id)
	}
	f.noteConstant(n)
	f.hush(n)
}
