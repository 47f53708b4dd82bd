package gen

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/relax"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// A block is statements that run one after another.
type block struct {
	*declaration
	span        source.Span
	first, last int // lines
	statements  int
}

// A site is a comparison of numbers or of strings.
type site struct {
	*declaration
	holds  relax.Signs // of the left side less the right
	isText bool

	tries, cost int // of solving for it
}

type edit struct {
	source.Span
	text     string
	compares bool // the mutants' switches take its place
}

var comparisons = map[token.Token]relax.Signs{
	token.LSS: relax.Negative, token.LEQ: relax.Negative | relax.Zero, token.EQL: relax.Zero,
	token.GTR: relax.Positive, token.GEQ: relax.Positive | relax.Zero, token.NEQ: relax.Negative | relax.Positive,
}

// instrument queues a count for each block, a guard before each statement that is forbidden, and a report of each comparison.
func (c *code) instrument(d *declaration) {
	lines := c.Fset.File(d.Pos())
	change := func(from, to token.Pos, text string, compares bool) {
		c.edits[d.file.File] = append(c.edits[d.file.File], edit{source.Span{Start: lines.Offset(from), End: lines.Offset(to)}, text, compares})
	}
	begin := func(at token.Pos) *block {
		change(at, at, fmt.Sprintf("_winnowBlock(%d);", len(c.blocks)), false)
		b := &block{declaration: d, span: source.Span{Start: lines.Offset(at), End: lines.Offset(at)}, first: lines.PositionFor(at, false).Line}
		d.blocks, c.blocks = append(d.blocks, len(c.blocks)), append(c.blocks, b)
		return b
	}
	guard := func(at token.Pos, why string) {
		if why != "" {
			change(at, at, fmt.Sprintf("_winnowForbid(%q);", why), false)
		}
	}
	list := func(statements []ast.Stmt) {
		var b *block
		for _, s := range statements {
			if b == nil {
				b = begin(s.Pos())
			}
			b.span.End, b.last, b.statements = lines.Offset(s.End()), lines.PositionFor(s.End(), false).Line, b.statements+1
			why := c.forbiddenAt(s)
			guard(s.Pos(), why)
			switch s.(type) {
			case *ast.LabeledStmt:
				guard(statements[0].Pos(), why) // a goto would pass the other
				b = nil
			case *ast.IfStmt, *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt, *ast.BlockStmt:
				b = nil
			}
		}
	}
	ast.Inspect(d.Node, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ForStmt:
			if len(n.Body.List) == 0 {
				begin(n.Body.Rbrace)
			}
		case *ast.BlockStmt:
			if !slices.ContainsFunc(n.List, func(s ast.Stmt) bool { return source.IsClause(s) }) {
				list(n.List)
			}
		case *ast.CaseClause:
			list(n.Body)
		case *ast.CommClause:
			list(n.Body)
		case ast.Expr:
			if c.Info.Types[n].Value != nil || c.Info.Types[n].IsType() {
				return false
			} else if e, ok := n.(*ast.BinaryExpr); ok && comparisons[e.Op] != 0 && gotypes.IsBasic(c.Info.TypeOf(e.X), types.IsOrdered) && gotypes.IsBasic(c.Info.TypeOf(e.Y), types.IsOrdered) {
				s := &site{declaration: d, holds: comparisons[e.Op], isText: gotypes.IsBasic(c.Info.TypeOf(e.X), types.IsString)}
				change(e.Pos(), e.Pos(), fmt.Sprintf("(_winnow%s(%d, %d, ", map[bool]string{false: "Numbers", true: "Texts"}[s.isText], len(c.sites), s.holds), true)
				change(e.OpPos, e.OpPos+token.Pos(len(e.Op.String())), ",", true)
				change(e.End(), e.End(), ") != false)", true) // untyped, as a comparison is
				c.sites = append(c.sites, s)
			}
		}
		return true
	})
}

// forbiddenAt looks at a statement less the lists of statements in it, which have guards of their own.
func (c *code) forbiddenAt(s ast.Stmt) (why string) {
	ast.PreorderStack(s, nil, func(n ast.Node, above []ast.Node) bool {
		if _, isStatement := n.(ast.Stmt); isStatement && len(above) > 0 && !source.IsClause(n) {
			switch parent := above[len(above)-1].(type) {
			case *ast.BlockStmt, *ast.CaseClause:
				return false
			case *ast.CommClause:
				return parent.Comm == n
			}
		} else if name, ok := n.(*ast.Ident); ok && why == "" {
			why = c.forbidden(c.Info.Uses[name])
		}
		return true
	})
	return why
}

// edit applies the queued edits to one of the package's files.
func (c *code) edit(f *source.File, b *rewrite.Buffer, compares bool) {
	for _, e := range c.edits[f] {
		if compares || !e.compares {
			b.Replace(e.Span, e.text)
		}
	}
}

// blocksByLine lists for each line the blocks that have some of it, the innermost first.
func (c *code) blocksByLine() map[source.Place][]int {
	byLine := map[source.Place][]int{}
	for i, b := range c.blocks {
		for line := b.first; line <= b.last; line++ {
			at := source.Place{Path: b.file.Path, Line: line}
			byLine[at] = append(byLine[at], i)
		}
	}
	for _, blocks := range byLine {
		slices.SortStableFunc(blocks, func(a, b int) int { return c.blocks[b].span.Start - c.blocks[a].span.Start })
	}
	return byLine
}

// companion declares what the edits call.
const companion = rewrite.Raised + `package %s

import _winnowGuest %q

func _winnowBlock(n int)        { _winnowGuest.Block(n) }
func _winnowForbid(what string) { _winnowGuest.Forbid(what) }

func _winnowNumbers[T _winnowGuest.Number](site, signs int, a, b T) bool {
	return _winnowGuest.Numbers(site, signs, a, b)
}

func _winnowTexts[T ~string](site, signs int, a, b T) bool { return _winnowGuest.Texts(site, signs, a, b) }
`
