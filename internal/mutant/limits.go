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

// compiles reports whether each constant expression that a trial changes may have its new value where it stands.
func (t *trial) compiles() bool {
	taken := map[entry]bool{}
	for root, v := range t.changed {
		if owner := root.owner(); owner != nil && v.Kind() != constant.Bool {
			key := entry{owner, v.ExactString()}
			if holder := t.distinct[key]; taken[key] || holder != nil && t.changed[holder] == nil {
				return false
			}
			taken[key] = true
		}
		if !t.fits(root, v) {
			return false
		}
	}
	return true
}

func (t *trial) fits(root *node, v constant.Value) bool {
	outer, part := root.outer()
	divides := func(op token.Token) bool { return op == token.QUO || op == token.REM }
	operand := func(op token.Token) bool {
		return (!divides(op) || constant.Sign(v) != 0) && (!isShift(op) || integer(v) >= 0)
	}
	switch e := outer.Node.(type) {
	case *ast.BinaryExpr:
		return part.Node == e.X && (!isShift(e.Op) || constant.ToInt(v).Kind() == constant.Int) || part.Node == e.Y && operand(e.Op)
	case *ast.AssignStmt:
		return operand(e.Tok - token.ADD_ASSIGN + token.ADD)
	case *ast.ArrayType: // a longer array still holds every index and element
		length := integer(t.valueOf(e.Len))
		return standsAlone(outer) && integer(v) > length && integer(v) <= max(2*length, 1024) && !t.rigid[length]
	case *ast.IndexExpr:
		return is[*types.Map](t.typeOf(e.X).Underlying()) || t.ascending(t.length(e.X)-1, e.Index)
	case *ast.SliceExpr:
		return t.ascending(t.length(e.X), e.Low, e.High, e.Max)
	case *ast.KeyValueExpr:
		if literal := outer.parent.Node.(*ast.CompositeLit); part.Node == e.Key && t.isPositional(outer.parent) {
			// An element without a key would move too. A literal key is no more than a position.
			return t.reached != nil && t.ascending(t.length(literal)-1, e.Key) && !t.unkeyed[literal]
		} else if part.Node == e.Key && v.Kind() == constant.Bool {
			return len(literal.Elts) == 1
		}
	case *ast.CallExpr:
		if name := gotypes.Builtin(t.Info, e); name == "make" || source.Matches("Slice String", name) {
			return t.ascending(math.MaxInt32, e.Args[1:]...)
		}
		_, format := t.parameter(e, part.Node)
		return !format
	}
	return true
}

// standsAlone reports whether an array type is that of a variable, a literal or a defined type or its field.
// As part of another type it would have to match a type that is written elsewhere.
func standsAlone(array *node) bool {
	p := array.parent
	if is[*ast.Field](p.Node) && is[*ast.StructType](p.parent.parent.Node) {
		p = p.parent.parent.parent
	}
	return is[*ast.ValueSpec](p.Node) || is[*ast.TypeSpec](p.Node) || p == array.parent && is[*ast.CompositeLit](p.Node)
}

// now returns the value that an operand has in the trial, if it is constant.
func (t *trial) now(e ast.Expr) constant.Value {
	if t.valueOf(e) == nil {
		return nil
	}
	return t.evaluate(e, 0)
}

// length returns that of an array or a constant string, or else a number that no index exceeds.
func (t *trial) length(e ast.Expr) int64 {
	if array := arrayOf(t.typeOf(e)); array != nil {
		return array.Len()
	} else if v := t.now(e); v != nil {
		return int64(len(constant.StringVal(v)))
	}
	return math.MaxInt32
}

// ascending reports whether the constants among some indexes rise from zero to no more than a limit.
func (t *trial) ascending(limit int64, indexes ...ast.Expr) bool {
	values := []int64{0}
	for _, e := range indexes {
		if v := t.now(e); v != nil {
			values = append(values, integer(v))
		}
	}
	return len(values) == 1 || slices.IsSorted(append(values, limit))
}
