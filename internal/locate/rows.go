package locate

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// A row is one turn of the loop of a table-driven test, which is as good as a subtest.
type row struct {
	lines *roaring.Bitmap
	said  bool // the test printed something in it
}

// markRows has the outermost loops that use a test's own parameter report their turns.
func markRows(f *source.File, text []byte, b *rewrite.Buffer) {
	if !f.IsTest() {
		return
	}
	set, params := token.NewFileSet(), map[string]bool{}
	syntax, _ := parser.ParseFile(set, "", text, parser.SkipObjectResolution) // it has been summarised
	ast.Inspect(syntax, func(n ast.Node) bool {
		var body *ast.BlockStmt
		switch n := n.(type) {
		case *ast.Field:
			for _, name := range n.Names {
				params[name.Name] = params[name.Name] || source.Matches("*testing.T testing.TB", types.ExprString(n.Type))
			}
		case *ast.RangeStmt:
			body = n.Body
		case *ast.ForStmt:
			if n.Cond != nil { // nothing may follow one without
				body = n.Body
			}
		}
		if body == nil || !slices.ContainsFunc(slices.Collect(ast.Preorder(body)), func(n ast.Node) bool { name, ok := n.(*ast.Ident); return ok && params[name.Name] }) {
			return true
		}
		start := set.Position(body.Lbrace).Offset + 1
		loop := uint32(digest.Strings(f.Path, strconv.Itoa(start))) | 1
		b.Insert(start, fmt.Sprintf("_winnowRow(%d, 1);", loop))
		b.Insert(set.Position(body.End()).Offset, fmt.Sprintf("; _winnowRow(%d, 0)", loop))
		return false
	})
}

const rowCompanion = "package %s\n\nimport _ \"unsafe\"\n\n//go:linkname _winnowRow winnow.row\nfunc _winnowRow(loop uint32, begins int)\n"

func declareRows(overlay *rewrite.Overlay, packages []*source.Package) (err error) {
	for _, p := range packages {
		names := map[string]bool{}
		for _, f := range p.Program().TestFiles() {
			names[f.Summary.Package] = true
		}
		for name := range names {
			err = errors.Join(err, overlay.Put(filepath.Join(p.Dir, "0+winnow_rows_"+name+"+_test.go"), fmt.Appendf(nil, rowCompanion, name)))
		}
	}
	return err
}

// takeRows removes the turns that are rows, whose names are a test's, a zero byte, a number, and ! once it has printed.
func takeRows(turns map[string]*roaring.Bitmap) map[string][]row {
	numbered := map[string]map[int]row{}
	for turn, lines := range turns {
		if name, rest, ok := strings.Cut(turn, "\x00"); ok {
			digits, said := strings.CutSuffix(rest, "!")
			number, _ := strconv.Atoi(digits) // the guest wrote it
			if numbered[name] == nil {
				numbered[name] = map[int]row{}
			}
			if other, ok := numbered[name][number]; ok {
				lines, said = roaring.Or(lines, other.lines), true
			}
			numbered[name][number] = row{lines, said}
			delete(turns, turn)
		}
	}
	rows := map[string][]row{}
	for name, all := range numbered {
		for _, number := range slices.Sorted(maps.Keys(all)) {
			rows[name] = append(rows[name], all[number])
		}
	}
	return rows
}

// A spectrum says which runs have each line. A run is a test or a row.
type spectrum struct {
	by               func(*line) *roaring.Bitmap
	failing, passing *roaring.Bitmap
	hasRows          bool
}

// spectrumOf goes by rows if those of a failing test do not all fail.
func (s *search) spectrumOf(c *Cluster) spectrum {
	divides := func(t *test) bool {
		return slices.ContainsFunc(t.rows, func(r row) bool { return r.said }) && slices.ContainsFunc(t.rows, func(r row) bool { return !r.said })
	}
	sp := spectrum{func(l *line) *roaring.Bitmap { return l.by }, roaring.New(), s.passing(), slices.ContainsFunc(c.failing, divides)}
	for _, t := range c.failing {
		sp.failing.AddInt(t.index)
	}
	if !sp.hasRows {
		return sp
	}
	by, next := make([]roaring.Bitmap, len(s.lines)), uint64(len(s.tests))
	for _, t := range s.tests {
		if t.failed && !sp.failing.ContainsInt(t.index) {
			continue
		} else if t.rows == nil || t.failed && !divides(t) {
			t.lines.Iterate(func(id uint32) bool { by[id].AddInt(t.index); return true })
			continue
		}
		sp.failing.Remove(uint32(t.index))
		t.outside.Iterate(func(id uint32) bool { by[id].AddRange(next, next+uint64(len(t.rows))); return true })
		for _, r := range t.rows {
			if r.lines.Iterate(func(id uint32) bool { by[id].Add(uint32(next)); return true }); t.failed && r.said {
				sp.failing.Add(uint32(next))
			} else {
				sp.passing.Add(uint32(next))
			}
			next++
		}
	}
	sp.by = func(l *line) *roaring.Bitmap { return &by[l.id] }
	return sp
}
