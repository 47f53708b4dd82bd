package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// A Detail is something that a statement does and that its values do not show.
type Detail struct {
	Role Role
	Name string            // if the text alone gives it
	Has  func(string) bool // whether a name is declared beside that one; nil if a library chose it
}

// A Role says what a detail is. It is worded to stand before the name.
type Role string

// The roles.
const (
	SetsField    Role = "sets the field"
	SetsVariable Role = "sets the variable"
	SetsElement  Role = "sets the element" // its value is the index or the key
	Makes        Role = "makes"            // its value is what a literal's pointer or map leads to
	UsesObject   Role = "uses"             // a library's variable
	PrintsBy     Role = "prints by"
)

func (l *lowering) detail(role Role) *Node {
	n := l.node(Compute, nil)
	n.Detail = &Detail{Role: role}
	return n
}

func (l *lowering) detailName(role Role, name string, has func(string) bool) {
	if l.Details {
		n := l.detail(role)
		n.Detail.Name, n.Detail.Has, n.Constant = name, has, &Constant{Text: []byte(string(role) + " " + name)}
	}
}

// detailTarget shows where an assignment stores, and returns what must be reported once it is over.
func (l *lowering) detailTarget(e ast.Expr) (reports []string) {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if v := variableOf(l.info, e); v != nil && isGlobal(v) {
			l.detailName(SetsVariable, v.Name(), func(name string) bool { return v.Pkg().Scope().Lookup(name) != nil })
		}
	case *ast.SelectorExpr:
		s := l.info.Selections[e]
		if s == nil {
			return l.detailTarget(e.Sel)
		}
		l.detailName(SetsField, e.Sel.Name, func(name string) bool {
			found, _, _ := types.LookupFieldOrMethod(s.Recv(), true, s.Obj().Pkg(), name)
			_, isField := found.(*types.Var)
			return isField
		})
		return l.detailTarget(e.X)
	case *ast.StarExpr:
		return l.detailTarget(e.X)
	case *ast.IndexExpr:
		return slices.Concat(l.detailIndex(e.Index), l.detailTarget(e.X))
	}
	return nil
}

// detailIndex passes over an index that cannot safely be evaluated again.
func (l *lowering) detailIndex(e ast.Expr) (reports []string) {
	switch event := l.valueEvent(l.info.TypeOf(e)); {
	case !l.Details || event == Silent:
	case l.constantOf(e) != nil:
		l.detail(SetsElement).Constant = l.constantOf(e)
	case l.canWrap(e) && l.isRepeatable(e) && l.isSettled(e):
		return []string{l.report(l.detail(SetsElement), event, l.text(e))}
	}
	return nil
}

// detailPrint shows how a function of package fmt prints, and where if no argument says so.
func (l *lowering) detailPrint(fn *types.Func) {
	if fn == nil || fn.Pkg() == nil || fn.Pkg().Path() != "fmt" || !source.Matches("Print* Fprint*", fn.Name()) {
		return
	}
	if l.detailName(PrintsBy, fn.Name(), nil); strings.HasPrefix(fn.Name(), "Print") {
		l.detailName(UsesObject, "Stdout", nil)
	}
}

// detailLiteral shows what a new pointer or map leads to, once the function that it returns is called. A value does
// not show that, since another goroutine may be changing it; but nothing else has hold of a literal yet.
func (l *lowering) detailLiteral(e ast.Expr) (end func()) {
	levels := 0
	if address, ok := e.(*ast.UnaryExpr); ok && address.Op == token.AND {
		if literal, ok := ast.Unparen(address.X).(*ast.CompositeLit); ok {
			levels = 1 + l.newLevels(literal)
		}
	} else if literal, ok := e.(*ast.CompositeLit); ok && literal.Type != nil {
		levels = l.newLevels(literal)
	}
	if !l.Details || levels == 0 || e.End() <= l.lastStart && !l.isSettled(e) {
		return func() {}
	}
	l.insert(e.Pos(), " _winnowContents("+strconv.Itoa(levels)+", ")
	return func() { l.endWrap(e, l.detail(Makes), Described, ")") }
}

// newLevels returns through how many pointers and maps all that a literal leads to is its own, made by it or by inner literals without a type.
func (l *lowering) newLevels(e *ast.CompositeLit) (levels int) {
	for i, element := range e.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Value
		}
		inner := 0
		if literal, ok := element.(*ast.CompositeLit); ok && literal.Type == nil {
			inner = l.newLevels(literal)
		}
		if i == 0 || inner < levels {
			levels = inner
		}
	}
	if t := l.info.TypeOf(e); gotypes.Is[*types.Pointer](t) || gotypes.Is[*types.Map](t) {
		levels++
	}
	return levels
}
