package mutant

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// A variant is a change to one node of a constant expression: another operator, or another value.
type variant struct {
	what  string
	edit  edit
	op    token.Token
	value constant.Value
}

// literal changes a number or a rune by one, inverts true and false, and empties or fills a string.
func (f *finder) literal(n *node) {
	if n.constant == nil {
		return
	}
	var variants []variant
	offer := func(text string, value constant.Value) {
		variants = append(variants, variant{what: text, edit: replace(n.Node, text), value: value})
	}
	switch e := n.Node.(type) {
	case *ast.Ident:
		if c, ok := f.Info.Uses[e].(*types.Const); ok && c.Pkg() == nil && e.Name != "iota" && f.predeclared(e.Pos(), "true", "false") {
			offer(strconv.FormatBool(e.Name == "false"), constant.MakeBool(e.Name == "false"))
		}
	case *ast.BasicLit:
		switch v := constant.MakeFromLiteral(e.Value, e.Kind, 0); {
		case e.Kind == token.IMAG || v.Kind() == constant.Unknown || e.Kind == token.STRING && n.wording:
		case e.Kind == token.STRING && constant.StringVal(v) == "":
			offer(`"mutant"`, constant.MakeString("mutant"))
		case e.Kind == token.STRING:
			offer(`""`, constant.MakeString(""))
		default:
			for _, op := range []token.Token{token.ADD, token.SUB} {
				if text := spellLike(e, constant.BinaryOp(v, op, constant.MakeInt64(1))); text != "" && (e.Kind != token.CHAR || op == token.ADD) {
					offer(text, constant.MakeFromLiteral(text, e.Kind, 0))
				}
			}
		}
	}
	f.vary(n, variants...)
}

// spellLike writes a number as the same kind of literal as another, or returns nothing if none has that value.
func spellLike(model *ast.BasicLit, v constant.Value) string {
	switch digits := strings.ToLower(model.Value); {
	case constant.Sign(v) < 0:
	case model.Kind == token.CHAR:
		if r, _ := constant.Int64Val(v); utf8.ValidRune(rune(r)) {
			return strconv.QuoteRune(rune(r))
		}
	case model.Kind == token.FLOAT:
		x, _ := constant.Float64Val(v)
		if text := strconv.FormatFloat(x, 'g', -1, 64); strings.ContainsAny(text, ".e") {
			return text
		} else if !strings.Contains(text, "Inf") {
			return text + ".0"
		}
	case len(digits) > 2 && source.Matches("0x 0o 0b", digits[:2]):
		verb := digits[1:2]
		if verb == "x" && digits[2:] != model.Value[2:] {
			verb = "X"
		}
		return fmt.Sprintf("%s%0*"+verb, model.Value[:2], len(digits)-2, constant.Val(v))
	case len(digits) > 1 && digits[0] == '0':
		return fmt.Sprintf("0%o", constant.Val(v))
	default:
		return v.ExactString()
	}
	return ""
}

// vary adds those variants of a node that compile and change the value of the constant expression round it.
func (f *finder) vary(n *node, variants ...variant) {
	root := n.constant
	if len(variants) == 0 || n != root && root.End()-root.Pos() > longest {
		return
	}
	fixed := f.isFixed(root)
	if fixed && f.isLaterPiece(n) {
		return
	}
	mutants, values := []int{}, []constant.Value{}
	for _, v := range variants {
		t := f.try(n, v)
		if !t.valid || len(t.changed) == 0 || !fixed && f.isEchoed(root, t.changed[root]) || !t.compiles() {
			continue
		}
		if i := f.add(n, v.what, v.edit); i != absent && !fixed {
			mutants, values = append(mutants, i), append(values, t.changed[root])
		}
		if fixed {
			break // each costs a build
		}
	}
	if len(mutants) > 0 {
		f.place(n, f.choice(root, values), mutants[0], append(mutants, absent)[1])
	}
}

// isLaterPiece reports whether n is a piece of a joined string, other than the first that is not empty.
// A table that is written over many lines is not worth a build for each.
func (f *finder) isLaterPiece(n *node) bool {
	sum, ok := n.parent.Node.(*ast.BinaryExpr)
	if !ok || sum.Op != token.ADD || !all(f.typeOf(sum), types.IsString) {
		return false
	}
	first, ok := sum.X.(*ast.BasicLit)
	return (n.Node == sum.X) == (ok && len(first.Value) == len(`""`))
}

// isFixed reports whether the language wants a constant where one stands.
func (f *finder) isFixed(root *node) bool {
	outer, part := root.outer()
	if pair, ok := outer.Node.(*ast.KeyValueExpr); ok && pair.Key == part.Node {
		return f.isPositional(outer.parent)
	}
	return is[*ast.ArrayType](outer.Node) || f.defined[outer.Node] != nil
}

// isPositional reports whether the keys of a composite literal are indexes.
func (f *finder) isPositional(literal *node) bool {
	t := f.typeOf(literal.Node.(ast.Expr)).Underlying()
	if pointer, ok := t.(*types.Pointer); ok { // &T was left out
		t = pointer.Elem().Underlying()
	}
	return !is[*types.Map](t)
}

// isEchoed reports whether giving an operand another value does what a mutant of its operator or statement does.
func (f *finder) isEchoed(root *node, v constant.Value) bool {
	outer, part := root.outer()
	switch e := outer.Node.(type) {
	case *ast.AssignStmt:
		return outer.listed && (e.Tok == token.ADD_ASSIGN || e.Tok == token.SUB_ASSIGN) && isNumber(v, 0)
	case *ast.BinaryExpr:
		if swaps[e.Op].boundary == token.ILLEGAL || !all(f.typeOf(e.X), types.IsInteger) {
			return false
		}
		other, step := e.X, int64(-1) // x < 2 is x <= 1
		if part.Node == e.X {
			other = e.Y
		}
		if (e.Op == token.LSS || e.Op == token.GEQ) == (part.Node == e.Y) {
			step = 1
		}
		return isNumber(constant.BinaryOp(v, token.SUB, f.valueOf(part.Node.(ast.Expr))), step) || step == 1 && isNumber(v, 0) && f.isCount(other)
	}
	return false
}

// choice returns the site that switches a constant to one or two other values, or nil if its type has no name here.
func (f *finder) choice(root *node, values []constant.Value) *Site {
	e := root.Node.(ast.Expr)
	outer, part := root.outer()
	call, _ := outer.Node.(*ast.CallExpr)
	boxed := false // a constant in an interface needs no allocation, and a variable does
	if call != nil {
		t, _ := f.parameter(call, part.Node)
		boxed = t != nil && isAny(t)
	}
	open, name := "_winnowConst"+strconv.Itoa(len(values)), ""
	if boxed || f.untyped(e) {
		if name = f.spell(f.typeOf(e), e.Pos()); name == "" {
			return nil
		} else if boxed {
			open += "[interface{}]"
		} else {
			open += "[" + name + "]"
		}
	}
	open += "("
	for slot, v := range values {
		text := v.ExactString()
		if v.Kind() == constant.Float {
			x, _ := constant.Float64Val(v)
			text = strconv.FormatFloat(x, 'g', -1, 64)
		} else if v.Kind() == constant.Bool && !f.predeclared(e.Pos(), text) || len(text) > longest {
			return nil
		}
		if boxed {
			text = name + "(" + text + ")"
		}
		open += "$" + strconv.Itoa(slot) + ", " + escape(text) + ", "
	}
	if call == nil || gotypes.Builtin(f.Info, call) != "make" || len(call.Args) != 2 || !is[*types.Slice](f.typeOf(call).Underlying()) {
		return root.wrap(open, ")")
	}
	// A slice stays on the stack only if its size is constant, so make the largest and cut it down.
	if !is[*ast.BasicLit](e) {
		return nil // its other mutants would need the same bytes
	}
	sizes := append(slices.Clone(values), f.valueOf(e))
	largest := slices.MaxFunc(sizes, func(a, b constant.Value) int { return cmp.Compare(integer(a), integer(b)) })
	size := open + escape(root.file.text(e)) + ")"
	site := outer.wrap("", "[:"+size+":"+size+"]")
	site.Operator, site.Middle = root.file.span(e.Pos(), e.End()), largest.ExactString()
	return site
}
