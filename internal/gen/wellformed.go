package gen

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// isWellFormed reports whether a sequence has no nil, no huge or negative number, and no value that was not properly set up.
// Only such a sequence shows a bug, so where the package's intent is unsure it says no.
func (c *catalog) isWellFormed(s sequence) bool {
	for i, step := range s {
		o := c.opOf(step)
		// A value that is given to its own method may end up inside itself.
		if o.hidden || o.form == set || o.form == method && slices.ContainsFunc(step.Args[1:], func(v guest.Value) bool {
			return isVariable(v) && v.Bits == step.Args[0].Bits && types.IsInterface(c.types[v.Type].Type)
		}) {
			return false
		}
		// A nil error suits the package's own functions, but makes nonsense of such as iotest.ErrReader.
		if !o.own && step.Op != guest.Make && slices.ContainsFunc(step.Args, func(v guest.Value) bool { return v.Kind == guest.Zero && c.types[v.Type].Type == gotypes.Error }) {
			return false
		}
		// A struct that comes with an "ok" may be a mere zero.
		for k := 0; k < len(o.results)-1 && gotypes.IsBasic(o.results[len(o.results)-1].Type, types.IsBoolean); k++ {
			if gotypes.Is[*types.Struct](o.results[k].Type) && s[i+1:].needs(step.Slot(k)) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(s.leaves(), func(l leaf) bool { return l.Type >= 0 && c.isMalformed(*l.Value) })
}

// isMalformed judges a value, but not its parts.
func (c *catalog) isMalformed(v guest.Value) bool {
	t := c.types[v.Type]
	switch n := c.amount(v); {
	case v.Kind <= guest.Scalar && len(t.constants) > 0:
		return c.constantOf(v, t.Type) == nil
	case v.Kind == guest.Zero:
		return !gotypes.IsBasic(t.Type, types.IsConstType) && !gotypes.Is[*types.Slice](t.Type) && t.Type != gotypes.Error
	case c.isNumber(v):
		return !(math.Abs(n) <= 1000) || n < 0 && gotypes.IsBasic(t.Type, types.IsInteger)
	case v.Kind != guest.List:
		return false
	}
	if array, ok := t.Underlying().(*types.Array); ok && int64(len(v.Elems)) < array.Len() {
		return c.isMalformed(guest.Value{Type: c.typeOf(array.Elem()).number})
	}
	return t.built || c.needsSetUp(t.Type)
}

// usableZeros are the standard structs that have hidden fields and need no constructor.
const usableZeros = "bytes.Buffer strings.Builder sync.* sync/atomic.* time.Time"

// needsSetUp reports whether a literal leaves a hidden field of a struct without the value that other code would give it.
func (c *code) needsSetUp(t types.Type) bool {
	fields, ok := t.Underlying().(*types.Struct)
	return ok && !source.Matches(usableZeros, t.String()) && slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool {
		return !f.Exported() && (f.Pkg() != c.Types || c.setUp[f.Origin()] || c.needsSetUp(f.Type()))
	})
}

// noteSetUp marks the fields that a declaration gives a value outright.
func (c *code) noteSetUp(d *declaration) {
	for node := range ast.Preorder(d.Node) {
		switch node := node.(type) {
		case *ast.AssignStmt:
			for i := 0; i < len(node.Lhs) && node.Tok == token.ASSIGN; i++ {
				c.noteGiven(node.Lhs[i], node.Rhs[min(i, len(node.Rhs)-1)])
			}
		case *ast.KeyValueExpr:
			c.noteGiven(node.Key, node.Value)
		case *ast.UnaryExpr:
			if node.Op == token.AND {
				c.noteGiven(node.X, nil)
			}
		case *ast.CompositeLit:
			t := c.Info.TypeOf(node)
			if t == nil || len(node.Elts) == 0 {
				continue
			} else if named := namedIn(t); named != nil {
				t = named // in a list of pointers, the & may be left out
			}
			_, keyed := node.Elts[0].(*ast.KeyValueExpr)
			if fields, ok := t.Underlying().(*types.Struct); ok && !keyed {
				for field := range fields.Fields() {
					c.setUp[field.Origin()] = true
				}
			}
		}
	}
}

// noteGiven takes a nil value for any. To clear a field, or to change it from what it was, is not to set it up.
func (c *code) noteGiven(target, value ast.Expr) {
	if selector, ok := ast.Unparen(target).(*ast.SelectorExpr); ok {
		c.noteGiven(selector.X, value)
		target = selector.Sel
	}
	name, _ := target.(*ast.Ident)
	field, ok := c.Info.Uses[name].(*types.Var)
	if k := c.Info.Types[value]; !ok || !field.IsField() || k.IsNil() || k.Value != nil && k.Value.ExactString() == "0" {
		return
	}
	if value == nil || !slices.ContainsFunc(slices.Collect(ast.Preorder(value)), func(n ast.Node) bool {
		read, _ := n.(*ast.Ident)
		return c.Info.Uses[read] == field
	}) {
		c.setUp[field.Origin()] = true
	}
}
