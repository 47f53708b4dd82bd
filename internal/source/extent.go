package source

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
)

// BlocksByLine returns, for each line of the file counted from 1, the blocks that have text on it.
// A function's signature goes with its first block. Closing braces go with the block around them.
func (f *File) BlocksByLine() ([][]*Block, error) {
	src, err := f.Read()
	if err != nil {
		return nil, err
	}
	files := token.NewFileSet()
	syntax, err := parser.ParseFile(files, f.Path, src, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	starts := map[[2]int]*Block{}
	for i := range f.Blocks {
		starts[[2]int{f.Blocks[i].Line, f.Blocks[i].Column}] = &f.Blocks[i]
	}
	line := func(pos token.Pos) int { return files.PositionFor(pos, false).Line }

	// A block is taken to reach to the end of its list. Those that start later are laid over it.
	type extent struct {
		block    *Block
		from, to int
		shares   bool // its first line is also that of the statement around it
	}
	var extents []extent
	list := func(statements []ast.Stmt, opening token.Pos, last int, signature ast.Node) {
		for i, statement := range statements {
			at := files.PositionFor(statement.Pos(), false)
			if b := starts[[2]int{at.Line, at.Column}]; b != nil {
				e := extent{b, at.Line, max(last, at.Line), at.Line == line(opening)}
				if i == 0 && signature != nil {
					e.from = line(signature.Pos())
				}
				extents = append(extents, e)
			}
		}
	}
	for _, decl := range syntax.Decls {
		ast.Inspect(decl, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.BlockStmt:
				var signature ast.Node
				if function, ok := decl.(*ast.FuncDecl); ok && function.Body == n {
					signature = function
				}
				list(n.List, n.Lbrace, line(n.Rbrace)-1, signature)
			case *ast.CaseClause:
				list(n.Body, n.Colon, line(n.End()), nil)
			case *ast.CommClause:
				list(n.Body, n.Colon, line(n.End()), nil)
			}
			return true
		})
	}
	slices.SortStableFunc(extents, func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	lines := make([][]*Block, line(syntax.FileEnd)+1)
	for _, e := range extents {
		for i := e.from; i <= e.to; i++ {
			if i > e.from || !e.shares {
				lines[i] = nil
			}
			lines[i] = append(lines[i], e.block)
		}
	}
	return lines, nil
}
