package mutant

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// constants says how the constants of a package depend on one another, and what limits their values.
// With it a change is followed to the places that it reaches, where checking the package again would be quadratic.
type constants struct {
	definitions map[types.Object]definition
	defined     map[ast.Node][]*node     // by a spec with values: itself, and those that repeat them
	users       map[types.Object][]*node // the largest constant expressions that name it
	distinct    map[entry]*node          // the cases of each switch and the keys of each literal
	rigid       map[int64]bool           // lengths of arrays that are used whole, and so must agree with another type
	unkeyed     map[ast.Node]bool        // literals that have an element without a key
	valued      ast.Node                 // the last spec with values
}

type definition struct {
	root *node
	iota int
}

type entry struct {
	owner ast.Node
	value string
}

func newConstants() constants {
	return constants{
		definitions: map[types.Object]definition{}, defined: map[ast.Node][]*node{},
		users: map[types.Object][]*node{}, distinct: map[entry]*node{}, rigid: map[int64]bool{}, unkeyed: map[ast.Node]bool{},
	}
}

func (f *finder) noteConstant(n *node) {
	switch e := n.Node.(type) {
	case *ast.ValueSpec:
		if n.parent.Node.(*ast.GenDecl).Tok == token.CONST {
			if len(e.Values) > 0 {
				f.valued = e
			}
			f.defined[f.valued] = append(f.defined[f.valued], n)
		}
	case *ast.Ident:
		if c, ok := f.Info.Uses[e].(*types.Const); ok && c.Pkg() == f.Types && n.constant != nil {
			f.users[c] = append(f.users[c], n.constant)
		}
	}
	e, ok := n.Node.(ast.Expr)
	if !ok || n.decl == nil {
		return
	}
	if literal, ok := n.parent.Node.(*ast.CompositeLit); ok && e != literal.Type && !is[*ast.KeyValueExpr](e) {
		f.unkeyed[literal] = true
	}
	if owner := n.owner(); n.constant == n && owner != nil {
		f.distinct[entry{owner, f.valueOf(e).ExactString()}] = n
	}
	if array := arrayOf(f.typeOf(e)); array != nil && f.Info.Types[e].IsValue() {
		switch outer, _ := n.outer(); outer.Node.(type) {
		case *ast.IndexExpr, *ast.SliceExpr, *ast.RangeStmt:
		default:
			f.rigid[array.Len()] = true
		}
	}
}

// owner returns the switch or literal among whose cases or keys an expression has to be distinct, if any.
func (n *node) owner() ast.Node {
	outer, part := n.outer()
	if pair, ok := outer.Node.(*ast.KeyValueExpr); ok && pair.Key == part.Node || is[*ast.CaseClause](outer.Node) {
		return outer.parent.Node
	}
	return nil
}

// declares returns the constants to which an expression gives their values, and notes their definitions.
func (f *finder) declares(root *node) (objects []types.Object) {
	specs := f.defined[root.parent.Node]
	if specs == nil {
		return nil
	}
	column := slices.Index(root.parent.Node.(*ast.ValueSpec).Values, root.Node.(ast.Expr))
	group := root.parent.parent.Node.(*ast.GenDecl).Specs
	first, _ := slices.BinarySearchFunc(group, specs[0].Pos(), func(s ast.Spec, pos token.Pos) int { return int(s.Pos() - pos) })
	for i, spec := range specs {
		if names := spec.Node.(*ast.ValueSpec).Names; column >= 0 && column < len(names) && f.Info.Defs[names[column]] != nil {
			object := f.Info.Defs[names[column]]
			objects, f.definitions[object] = append(objects, object), definition{root, first + i}
		}
	}
	return objects
}

// repeaters returns the keys of the other declarations that repeat the expression which n is in.
func (f *finder) repeaters(n *node) (keys []string) {
	if n.constant != nil {
		for _, spec := range f.defined[n.constant.parent.Node] {
			if spec.decl != n.decl {
				keys = append(keys, spec.decl.Key)
			}
		}
	}
	return keys
}

// A trial works out what a variant does to the package's constant expressions.
type trial struct {
	*finder
	variant
	at      ast.Node
	valid   bool                            // nothing overflows or divides by zero
	reached map[types.Object]constant.Value // nil until worked out
	changed map[*node]constant.Value
}

func (f *finder) try(n *node, v variant) *trial {
	t := &trial{finder: f, variant: v, at: n.Node, valid: true, changed: map[*node]constant.Value{}}
	roots := []*node{n.constant}
	if f.defined[n.constant.parent.Node] != nil {
		t.reached = map[types.Object]constant.Value{}
		seen := map[*node]bool{n.constant: true}
		for i := 0; i < len(roots); i++ {
			for _, object := range f.declares(roots[i]) {
				t.reached[object] = nil
				for _, user := range f.users[object] {
					if !seen[user] {
						roots, seen[user] = append(roots, user), true
					}
				}
			}
		}
	}
	differs := func(a, b constant.Value) bool {
		return t.valid && a.Kind() != constant.Unknown && !constant.Compare(a, token.EQL, b)
	}
	for object := range t.reached {
		if v := t.named(object.(*types.Const)); differs(v, object.(*types.Const).Val()) {
			t.changed[f.definitions[object].root] = v
		}
	}
	for _, root := range roots {
		if e := root.Node.(ast.Expr); f.defined[root.parent.Node] == nil {
			if v := t.evaluate(e, 0); differs(v, f.valueOf(e)) {
				t.changed[root] = v
			}
		}
	}
	return t
}

func (t *trial) named(c *types.Const) constant.Value {
	v, reached := t.reached[c]
	if !reached {
		return c.Val()
	} else if v == nil {
		d := t.definitions[c]
		t.reached[c] = constant.MakeUnknown() // ends a cycle, which is a type error
		v = t.convert(t.evaluate(d.root.Node.(ast.Expr), d.iota), c.Type())
		t.reached[c] = v
	}
	return v
}

func (t *trial) fail() constant.Value {
	t.valid = false
	return constant.MakeUnknown()
}

func (t *trial) evaluate(e ast.Expr, iota int) constant.Value {
	v := t.valueOf(e)
	if v == nil {
		return t.fail()
	}
	operator := func(op token.Token) token.Token {
		if e == t.at {
			return t.op
		}
		return op
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		v = t.evaluate(e.X, iota)
	case *ast.Ident:
		if c, ok := t.Info.Uses[e].(*types.Const); ok && c.Pkg() == nil && e.Name == "iota" {
			v = constant.MakeInt64(int64(iota))
		} else if ok {
			v = t.named(c)
		}
	case *ast.UnaryExpr:
		var bits uint // of an unsigned complement
		if basic := t.Info.TypeOf(e.X); all(basic, types.IsUnsigned) {
			bits = t.bits(basic)
		}
		if v = t.evaluate(e.X, iota); operator(e.Op) != token.ADD {
			v = constant.UnaryOp(e.Op, v, bits)
		}
	case *ast.BinaryExpr:
		v = t.calculate(t.evaluate(e.X, iota), operator(e.Op), t.evaluate(e.Y, iota))
	case *ast.CallExpr:
		v = t.apply(e, iota)
	}
	if e == t.at && t.value != nil {
		v = t.value
	}
	return t.convert(v, t.Info.TypeOf(e))
}

func (t *trial) calculate(x constant.Value, op token.Token, y constant.Value) constant.Value {
	switch {
	case !t.valid || x.Kind() == constant.Unknown || y.Kind() == constant.Unknown:
		return t.fail()
	case isComparison(op):
		return constant.MakeBool(constant.Compare(x, op, y))
	case isShift(op):
		if x = constant.ToInt(x); x.Kind() != constant.Int || integer(y) < 0 || integer(y) > 1074 { // the type checker's limit
			return t.fail()
		}
		return constant.Shift(x, op, uint(integer(y)))
	case (op == token.QUO || op == token.REM) && constant.Sign(y) == 0:
		return t.fail()
	case op == token.QUO && x.Kind() == constant.Int && y.Kind() == constant.Int:
		op = token.QUO_ASSIGN // go/constant's name for integer division
	}
	return constant.BinaryOp(x, op, y)
}

// apply evaluates a conversion or a builtin.
func (t *trial) apply(call *ast.CallExpr, iota int) constant.Value {
	name := gotypes.Builtin(t.Info, call)
	if len(call.Args) == 0 || t.valueOf(call.Args[0]) == nil || name != "" && !source.Matches("len min max", name) {
		if call.Pos() <= t.at.Pos() && t.at.End() <= call.End() {
			return t.fail()
		}
		return t.valueOf(call)
	}
	v := t.evaluate(call.Args[0], iota)
	for _, arg := range call.Args[1:] {
		if w := t.evaluate(arg, iota); t.valid && constant.Compare(w, token.LSS, v) == (name == "min") {
			v = w
		}
	}
	if name == "len" {
		return constant.MakeInt64(int64(len(constant.StringVal(v))))
	} else if v.Kind() == constant.Int && all(t.typeOf(call), types.IsString) {
		return constant.MakeString(string(rune(integer(v))))
	}
	return v
}

// integer returns a value as an integer, or -1 if it is none or too large.
func integer(v constant.Value) int64 {
	if v = constant.ToInt(v); v.Kind() == constant.Int {
		if n, exact := constant.Int64Val(v); exact {
			return n
		}
	}
	return -1
}

func (f *finder) bits(t types.Type) uint { return 8 * uint(f.Sizes.Sizeof(t)) }

// convert returns a value as a type holds it.
func (t *trial) convert(v constant.Value, to types.Type) constant.Value {
	basic, ok := to.Underlying().(*types.Basic)
	switch {
	case v.Kind() == constant.Unknown || v.Kind() == constant.Complex || all(to, types.IsComplex):
		return t.fail()
	case v.Kind() == constant.Bool || v.Kind() == constant.String:
		return v
	case !ok: // a type parameter, for which only what fits every number is safe
		if n := integer(v); n >= 0 && n <= math.MaxInt8 {
			return v
		}
	case basic.Kind() == types.UntypedFloat:
		return constant.ToFloat(v)
	case basic.Info()&types.IsFloat != 0:
		x, _ := constant.Float64Val(v)
		if basic.Kind() == types.Float32 {
			x = float64(float32(x))
		}
		if !math.IsInf(x, 0) {
			return constant.ToFloat(constant.MakeFloat64(x))
		}
	case basic.Info()&types.IsInteger != 0:
		if v = constant.ToInt(v); v.Kind() != constant.Int {
			break
		}
		magnitude := v
		if constant.Sign(v) < 0 {
			magnitude = constant.UnaryOp(token.XOR, v, 0)
		}
		switch n := uint(constant.BitLen(magnitude)); {
		case basic.Info()&types.IsUntyped != 0:
			if n < 512 { // the type checker's limit
				return v
			}
		case basic.Info()&types.IsUnsigned == 0 && n < t.bits(basic), basic.Info()&types.IsUnsigned != 0 && constant.Sign(v) >= 0 && n <= t.bits(basic):
			return v
		}
	}
	return t.fail()
}
