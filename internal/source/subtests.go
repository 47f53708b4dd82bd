package source

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// A Subtest is the body of a function that may run as a subtest.
type Subtest struct {
	_  struct{} `cbor:",toarray"`
	At int      // offset just inside the body

	// Holder is the *testing.T, or the receiver of a suite's method.
	Holder string

	// Shared are the enclosing function's variables that the body uses: the only
	// way, beside package-level state, for one subtest to affect another.
	Shared []string
}

// subtests finds where a test, or the method of a test suite, hands its work to subtests.
func (s *summarizer) subtests(decl *Decl, fn *ast.FuncDecl) {
	if decl.Kind == Method && s.isTest && strings.HasPrefix(fn.Name.Name, "Test") && fn.Type.Params.NumFields() == 0 {
		if name := usableName(fn.Recv); name != "" {
			decl.Subtests = []Subtest{{At: decl.Body.Start, Holder: name}}
		}
	}
	if decl.Kind != Test {
		return
	}
	entangled := false
	ast.Inspect(fn.Body, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		if !ok || len(call.Args) != 2 || dotted(call.Fun) != decl.Param+".Run" {
			return true
		}
		literal, ok := call.Args[1].(*ast.FuncLit)
		if ok && usableName(literal.Type.Params) != "" {
			shared, doubtful := s.captured(literal)
			decl.Subtests = append(decl.Subtests, Subtest{
				At: s.offset(literal.Body.Lbrace + 1), Holder: usableName(literal.Type.Params), Shared: shared,
			})
			entangled = entangled || doubtful || assignsAny(literal, shared)
		}
		return !ok // subtests of subtests are not selected
	})
	if entangled {
		// Besides, taking a variable's address would hide from the compiler that nothing reads it.
		decl.Subtests = nil
	}
}

func assignsAny(literal *ast.FuncLit, names []string) (found bool) {
	ast.Inspect(literal.Body, func(n ast.Node) bool {
		if assignment, ok := n.(*ast.AssignStmt); ok && assignment.Tok == token.ASSIGN {
			found = found || slices.ContainsFunc(assignment.Lhs, func(e ast.Expr) bool { return slices.Contains(names, dotted(e)) })
		}
		return !found
	})
	return found
}

// usableName returns the name of the only field in a list, unless it is blank.
func usableName(fields *ast.FieldList) string {
	if fields.NumFields() != 1 || len(fields.List[0].Names) == 0 || fields.List[0].Names[0].Name == "_" {
		return ""
	}
	return fields.List[0].Names[0].Name
}

// captured lists the enclosing function's variables that a literal uses. It is doubtful if one stands only as a key, and so may be a field.
func (s *summarizer) captured(literal *ast.FuncLit) (names []string, doubtful bool) {
	keys, sure := map[ast.Node]bool{}, map[string]bool{}
	ast.Inspect(literal.Body, func(n ast.Node) bool {
		if pair, ok := n.(*ast.KeyValueExpr); ok {
			keys[pair.Key] = true
		}
		if id, ok := n.(*ast.Ident); ok && id.Obj != nil && id.Obj.Kind == ast.Var && !s.isFree(id) && id.Name != "_" && id.Obj.Pos() < literal.Pos() {
			if sure[id.Name] = sure[id.Name] || !keys[id]; !slices.Contains(names, id.Name) {
				names = append(names, id.Name)
			}
		}
		return true
	})
	return names, slices.ContainsFunc(names, func(name string) bool { return !sure[name] })
}
