package source

import (
	"go/ast"
	"go/token"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/winnow/winnow/internal/digest"
)

// A piece is a block or a declaration's header while it is being read.
//
// A statement list is cut into blocks after each statement that has lists of its own. A block's
// hash covers its tokens, with holes where those lists stand, and its path in the function.
// Inserting a statement changes the block that it lands in and renumbers the ones after it,
// and only tests that ran the former can have run the latter.
type piece struct {
	path     string
	start    token.Pos
	at       token.Pos // where to point the user
	hash     digest.Builder
	holes    []Span
	uses     []Use
	traits   Trait
	children int
	probe    int

	flat   bool // nested statement lists are part of it
	inTest bool
}

func (s *summarizer) open(path string, start, at token.Pos) *piece {
	return &piece{path: path, start: start, at: at, probe: -1}
}

// enter opens the first block of a statement list, with a probe at start.
func (s *summarizer) enter(path string, start, at token.Pos, flat bool) *piece {
	p := s.open(path, start, at)
	p.flat, p.probe = flat, s.addProbe(Statement, start, start)
	return p
}

func (s *summarizer) addProbe(form ProbeForm, from, to token.Pos) int {
	s.Probes = append(s.Probes, Probe{Form: form, At: s.span(from, to)})
	return len(s.Probes) - 1
}

// child names the next list nested in p, which runs from start to end, and leaves it out of p's hash.
func (s *summarizer) child(p *piece, start, end token.Pos) string {
	p.holes = append(p.holes, s.span(start, end))
	p.children++
	return p.path + "/" + strconv.Itoa(p.children)
}

func (s *summarizer) finish(p *piece, end token.Pos) Code {
	slices.SortFunc(p.holes, func(a, b Span) int { return a.Start - b.Start })
	slices.Sort(p.uses)
	var uses []Use
	for _, u := range p.uses {
		if n := len(uses) - 1; n >= 0 && uses[n].Ref() == u.Ref() {
			uses[n] |= u
		} else {
			uses = append(uses, u)
		}
	}
	at := s.file.PositionFor(p.at, false)
	return Code{
		Hash: s.lexemes.hash(p.hash.Strings(p.path), s.span(p.start, end), p.holes).Sum(),
		Uses: uses, Line: at.Line, Column: at.Column, Traits: p.traits,
	}
}

func (s *summarizer) closeBlock(p *piece, end token.Pos) {
	s.Blocks = append(s.Blocks, Block{Code: s.finish(p, end), Part: crc32.ChecksumIEEE([]byte(p.path)), Probe: p.probe})
}

// body reads the body of a function or a function literal.
func (s *summarizer) body(entry *piece, body *ast.BlockStmt) {
	// A goto can enter a block without running those before it.
	entry.flat = entry.flat || contains(body, func(n ast.Node) bool {
		branch, ok := n.(*ast.BranchStmt)
		return ok && branch.Tok == token.GOTO
	})
	s.list(entry, body.List, body.Rbrace)
}

// list reads statements into p, and into further blocks if they branch.
func (s *summarizer) list(p *piece, statements []ast.Stmt, end token.Pos) {
	base := p.path
	if len(statements) > 0 {
		p.at = statements[0].Pos()
	}
	for i, number := 0, 0; i < len(statements); i++ {
		s.statement(p, statements[i])
		if p.flat || i+1 == len(statements) || !hasLists(statements[i]) {
			continue
		}
		p.hash.Strings("more follows")
		s.closeBlock(p, statements[i].End())
		number++
		probe, next := p.probe, statements[i+1].Pos()
		if !s.inKernel && mayLeave(statements[i]) {
			probe = s.addProbe(Statement, next, next)
		}
		p = s.open(base+"."+strconv.Itoa(number), next, next)
		p.probe = probe
	}
	if len(statements) > 0 {
		end = statements[len(statements)-1].End()
	} else {
		end = min(end, p.start)
	}
	s.closeBlock(p, end)
}

func (s *summarizer) statement(p *piece, statement ast.Stmt) {
	if p.flat {
		s.walk(p, statement)
		return
	}
	switch n := statement.(type) {
	case *ast.BlockStmt:
		s.list(s.enter(s.child(p, n.Lbrace+1, n.Rbrace), n.Lbrace+1, n.Lbrace, false), n.List, n.Rbrace)
	case *ast.LabeledStmt:
		s.statement(p, n.Stmt)
	case *ast.IfStmt:
		s.walk(p, n.Init, n.Cond)
		s.statement(p, n.Body)
		if chained, ok := n.Else.(*ast.IfStmt); ok {
			rest := s.open(s.child(p, chained.Pos(), chained.End()), chained.Pos(), chained.Pos())
			rest.probe = s.addProbe(Else, chained.Pos(), chained.End())
			s.list(rest, []ast.Stmt{chained}, chained.End())
		} else if n.Else != nil {
			s.statement(p, n.Else)
		}
	case *ast.ForStmt:
		s.walk(p, n.Init, n.Cond, n.Post)
		s.loop(p, n.Body)
	case *ast.RangeStmt:
		s.walk(p, n.Key, n.Value, n.X)
		s.rangeTargets(p, n)
		s.loop(p, n.Body)
	case *ast.SwitchStmt:
		s.walk(p, n.Init, n.Tag)
		s.clauses(p, n.Body, s.casesAreSafe(n.Body))
	case *ast.TypeSwitchStmt:
		s.walk(p, n.Init, n.Assign)
		s.clauses(p, n.Body, true)
	case *ast.SelectStmt:
		s.clauses(p, n.Body, false)
	default:
		s.walk(p, statement)
	}
}

// loop reads a loop's body. One that only computes turns so fast that probes would show in its time,
// so it gets them in its branches alone: the rest counts as run whenever the loop is reached.
func (s *summarizer) loop(p *piece, body *ast.BlockStmt) {
	if contains(body, mayWait) {
		s.statement(p, body)
		return
	}
	outer := s.inKernel
	s.inKernel = true
	first := s.open(s.child(p, body.Lbrace+1, body.Rbrace), body.Lbrace+1, body.Lbrace)
	first.probe = p.probe
	s.list(first, body.List, body.Rbrace)
	s.inKernel = outer
}

// mayWait reports whether a node can hand control to other code.
func mayWait(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.CallExpr:
		name := dotted(n.Fun)
		return !basicType.MatchString(name) && !slices.Contains([]string{"len", "cap", "min", "max", "append", "copy", "panic"}, name)
	case *ast.UnaryExpr:
		return n.Op == token.ARROW
	case *ast.SendStmt, *ast.SelectStmt, *ast.FuncLit:
		return true
	}
	return false
}

// clauses reads the body of a switch or select. If apart is set, the case expressions are not
// the header's: a clause depends on those up to its own, and the default on them all.
func (s *summarizer) clauses(p *piece, body *ast.BlockStmt, apart bool) {
	path := ""
	if apart {
		path = s.child(p, body.Lbrace+1, body.Rbrace)
	}
	var tried digest.Sum
	all := s.open("", body.Pos(), body.Pos()) // collects the names of every case
	var otherwise *ast.CaseClause
	for i, clause := range body.List {
		c, isCase := clause.(*ast.CaseClause)
		if !isCase {
			comm := clause.(*ast.CommClause)
			s.walk(p, comm.Comm)
			c = &ast.CaseClause{Case: comm.Case, Colon: comm.Colon, Body: comm.Body}
		}
		switch {
		case !apart:
			for _, e := range c.List {
				s.walk(p, e)
			}
			end := body.Rbrace
			if i+1 < len(body.List) {
				end = body.List[i+1].Pos()
			}
			s.list(s.enter(s.child(p, c.Colon+1, end), c.Colon+1, c.Pos(), false), c.Body, c.End())
		case c.List == nil:
			otherwise = c
		default:
			first := len(all.uses)
			for _, e := range c.List {
				s.walk(all, e)
			}
			tried = s.lexemes.hash(new(digest.Builder).Sums(tried), s.span(c.Pos(), c.Colon), nil).Sum()
			all.children++
			arm := s.enter(path+"c"+strconv.Itoa(all.children), c.Colon+1, c.Pos(), false)
			arm.hash.Sums(tried)
			arm.uses = slices.Clone(all.uses[first:])
			s.list(arm, c.Body, c.End())
		}
	}
	if !apart {
		return
	}
	// What the cases name matters to whoever enters the switch. Their spelling, above, does not.
	p.uses = append(p.uses, all.uses...)
	var arm *piece
	if otherwise != nil {
		arm = s.enter(path+"d", otherwise.Colon+1, otherwise.Pos(), false)
	} else {
		otherwise = &ast.CaseClause{Colon: body.Rbrace}
		arm = s.open(path+"d", body.Rbrace, body.Lbrace)
		arm.probe = s.addProbe(Default, body.Lbrace+1, body.Lbrace+1)
	}
	arm.hash.Sums(tried)
	s.list(arm, otherwise.Body, otherwise.End())
}

// casesAreSafe reports whether every run of a switch is sure to reach one clause, and only one.
func (s *summarizer) casesAreSafe(body *ast.BlockStmt) bool {
	var safe func(ast.Expr) bool
	safe = func(e ast.Expr) bool {
		switch e := ast.Unparen(e).(type) {
		case *ast.BasicLit, *ast.Ident:
			return true
		case *ast.SelectorExpr:
			x, ok := e.X.(*ast.Ident)
			return ok && s.isFree(x) && s.mayBeImport(x.Name)
		case *ast.UnaryExpr:
			return e.Op != token.ARROW && safe(e.X)
		case *ast.BinaryExpr:
			return !canFail(e.Op) && safe(e.X) && safe(e.Y)
		}
		return false
	}
	for _, clause := range body.List {
		c := clause.(*ast.CaseClause)
		if slices.ContainsFunc(c.List, func(e ast.Expr) bool { return !safe(e) }) || contains(c, func(n ast.Node) bool {
			branch, ok := n.(*ast.BranchStmt)
			return ok && branch.Tok == token.FALLTHROUGH
		}) {
			return false
		}
	}
	return true
}

func canFail(op token.Token) bool {
	return op == token.QUO || op == token.REM || op == token.SHL || op == token.SHR
}

func hasLists(statement ast.Stmt) bool {
	switch n := statement.(type) {
	case *ast.LabeledStmt:
		return hasLists(n.Stmt)
	case *ast.BlockStmt, *ast.IfStmt, *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
		return true
	}
	return false
}

// mayLeave reports whether the code after a statement deserves a probe of its own.
// Without one it counts as run whenever the statement is reached, which is never too little.
func mayLeave(statement ast.Stmt) bool {
	_, isIf := statement.(*ast.IfStmt)
	return contains(statement, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ReturnStmt:
			return true
		case *ast.BranchStmt:
			return isIf || n.Label != nil
		case *ast.CallExpr:
			return dotted(n.Fun) == "panic"
		}
		return false
	})
}

// contains looks for a node under root, outside function literals.
func contains(root ast.Node, match func(ast.Node) bool) (found bool) {
	ast.Inspect(root, func(n ast.Node) bool {
		_, isLiteral := n.(*ast.FuncLit)
		found = found || n != nil && match(n)
		return !found && !isLiteral
	})
	return found
}
