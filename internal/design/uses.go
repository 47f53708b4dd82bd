package design

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/winnow/winnow/internal/gotypes"
)

// uses are what a function, and those that it hands its inputs to, ask of each input.
type uses struct {
	*Function
	bodies   map[*types.Func]body
	tests    map[Input][]test
	mentions map[Input][]token.Pos // in the function itself
	fields   map[Input]bool
	mayBeNil map[Input]bool    // it is compared with that
	rivals   map[Input][]Input // that it is compared with
	followed map[binding]bool
	returns  []*ast.ReturnStmt // the function's own
}

// A test compares an input with a constant.
type test struct {
	op       token.Token // with the input on the left; REM if it is divided, and ADD if the constant is part of it
	value    constant.Value
	ofLength bool
}

// A binding says that a variable holds an input.
type binding struct {
	variable *types.Var
	Input
}

// A scope is one function's body, with the variables that hold inputs.
type scope struct {
	*uses
	info  *types.Info
	holds map[*types.Var]Input
	outer bool
}

func surveyUses(f *Function, bodies map[*types.Func]body) *uses {
	u := &uses{Function: f, bodies: bodies, tests: map[Input][]test{}, mentions: map[Input][]token.Pos{}, fields: map[Input]bool{}, mayBeNil: map[Input]bool{}, rivals: map[Input][]Input{}, followed: map[binding]bool{}}
	s := scope{u, bodies[f.Func].info, map[*types.Var]Input{}, true}
	for _, formal := range f.Formals() {
		s.holds[formal] = Input{Formal: formal}
	}
	ast.Inspect(bodies[f.Func].Body, s.visit)
	ast.Inspect(bodies[f.Func].Body, func(n ast.Node) bool {
		if r, ok := n.(*ast.ReturnStmt); ok {
			u.returns = append(u.returns, r)
		}
		_, literal := n.(*ast.FuncLit)
		return !literal
	})
	return u
}

// servesOther reports whether a place is in what a return statement gives for another result than this one.
func (u *uses) servesOther(at token.Pos, result int) bool {
	return result >= 0 && slices.ContainsFunc(u.returns, func(r *ast.ReturnStmt) bool {
		i := slices.IndexFunc(r.Results, func(e ast.Expr) bool { return e.Pos() <= at && at < e.End() })
		return len(r.Results) > 1 && i >= 0 && i != result
	})
}

// inputsOf returns the fields of a struct that are used and that a test can set, or else the whole.
func (u *uses) inputsOf(formal *types.Var) (inputs []Input) {
	if fields, ok := gotypes.Pointee(formal.Type()).Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if in := (Input{formal, field}); u.fields[in] && (field.Exported() || field.Pkg() == u.Pkg()) {
				inputs = append(inputs, in)
			}
		}
	}
	if inputs == nil {
		return []Input{{Formal: formal}}
	}
	return inputs
}

// input returns the one that an expression is, perhaps converted or in another case.
func (s scope) input(e ast.Expr) (in Input, ok bool) {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		variable, _ := s.info.Uses[e].(*types.Var)
		in, ok = s.holds[variable]
	case *ast.SelectorExpr:
		if selection := s.info.Selections[e]; selection != nil && selection.Kind() == types.FieldVal && len(selection.Index()) == 1 {
			in, ok = s.input(e.X)
			return Input{in.Formal, selection.Obj().(*types.Var).Origin()}, ok && in.Field == nil
		}
	case *ast.CallExpr:
		if len(e.Args) == 1 && (s.info.Types[e.Fun].IsType() || slices.Contains([]string{"ToLower", "ToUpper", "TrimSpace"}, s.stringsFunction(e))) {
			return s.input(e.Args[0])
		}
	}
	return in, ok
}

func (s scope) stringsFunction(call *ast.CallExpr) string {
	if f := typeutil.StaticCallee(s.info, call); f != nil && f.Pkg() != nil && f.Pkg().Path() == "strings" {
		return f.Name()
	}
	return ""
}

func (s scope) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.Ident, *ast.SelectorExpr:
		in, ok := s.input(n.(ast.Expr))
		if s.fields[in] = ok || s.fields[in]; ok && s.outer {
			s.mentions[in] = append(s.mentions[in], n.Pos())
		}
		return !ok
	case *ast.AssignStmt:
		for i := 0; n.Tok == token.DEFINE && len(n.Lhs) == len(n.Rhs) && i < len(n.Lhs); i++ {
			variable, _ := s.info.Defs[n.Lhs[i].(*ast.Ident)].(*types.Var)
			if in, ok := s.input(n.Rhs[i]); ok && variable != nil {
				s.holds[variable] = in
			}
		}
	case *ast.BinaryExpr:
		s.compare(n.X, n.Op, n.Y)
	case *ast.SwitchStmt:
		if n.Init != nil {
			ast.Inspect(n.Init, s.visit)
		}
		for _, clause := range n.Body.List {
			for i, list := 0, clause.(*ast.CaseClause).List; n.Tag != nil && i < len(list); i++ {
				s.compare(n.Tag, token.EQL, list[i])
			}
		}
	case *ast.CallExpr:
		s.call(n)
	}
	return true
}

func (s scope) compare(left ast.Expr, op token.Token, right ast.Expr) {
	if op == token.NEQ {
		op = token.EQL // it divides the values alike
	}
	if op == token.REM {
		s.note(left, op, s.info.Types[right].Value)
	} else if other, compares := gotypes.Mirrored[op]; compares {
		s.note(left, op, s.info.Types[right].Value)
		s.note(right, other, s.info.Types[left].Value)
		a, isInput := s.input(left)
		switch b, isToo := s.input(right); {
		case isInput && isToo:
			s.rivals[a], s.rivals[b] = append(s.rivals[a], b), append(s.rivals[b], a)
		case isInput && s.info.Types[right].IsNil():
			s.mayBeNil[a] = true
		case isToo && s.info.Types[left].IsNil():
			s.mayBeNil[b] = true
		}
	}
}

// note records a test of an expression that is an input, its length, or one of those plus or minus a constant.
func (s scope) note(e ast.Expr, op token.Token, value constant.Value) {
	if value == nil {
		return
	} else if in, ok := s.input(e); ok {
		s.tests[in] = append(s.tests[in], test{op, value, false})
		return
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.CallExpr:
		if gotypes.Builtin(s.info, e) == "len" {
			if in, ok := s.input(e.Args[0]); ok {
				s.tests[in] = append(s.tests[in], test{op, value, true})
			}
		}
	case *ast.BinaryExpr:
		inverse, undoable := map[token.Token]token.Token{token.ADD: token.SUB, token.SUB: token.ADD}[e.Op]
		if offset := s.info.Types[e.Y].Value; undoable && offset != nil && offset.Kind() != constant.String && op != token.REM {
			s.note(e.X, op, constant.BinaryOp(value, inverse, offset))
		}
	}
}

// call follows inputs into a function with source, once for each parameter that they land in.
func (s scope) call(call *ast.CallExpr) {
	switch s.stringsFunction(call) {
	case "EqualFold":
		s.compare(call.Args[0], token.EQL, call.Args[len(call.Args)-1])
	case "HasPrefix", "HasSuffix", "Contains", "ContainsAny", "Index", "Cut", "CutPrefix", "CutSuffix", "Split":
		s.note(call.Args[0], token.ADD, s.info.Types[call.Args[len(call.Args)-1]].Value)
	}
	callee := typeutil.StaticCallee(s.info, call)
	b, known := s.bodies[callee]
	if !known {
		return
	}
	arguments, formals := call.Args, (&Function{Func: callee}).Formals()
	if method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && s.info.Selections[method] != nil && s.info.Selections[method].Kind() == types.MethodVal {
		arguments = slices.Concat([]ast.Expr{method.X}, arguments)
	}
	inner, fresh := scope{s.uses, b.info, map[*types.Var]Input{}, false}, map[binding]bool{}
	for i, argument := range arguments[:min(len(arguments), len(formals))] {
		if in, ok := s.input(argument); ok && types.Identical(gotypes.Pointee(s.info.TypeOf(argument)), gotypes.Pointee(formals[i].Type())) {
			if inner.holds[formals[i]] = in; !s.followed[binding{formals[i], in}] {
				fresh[binding{formals[i], in}] = true
			}
		}
	}
	if maps.Copy(s.followed, fresh); len(fresh) > 0 {
		ast.Inspect(b.Body, inner.visit)
	}
}
