package mutant

import (
	"bytes"
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// An operatorSet has a bit for each entry of operators.
type operatorSet uint16

// readDirectives finds what //winnow:ignore covers.
func (f *file) readDirectives() {
	f.ignoredOn, f.ignoredFrom = map[int]operatorSet{}, map[int]operatorSet{}
	for _, group := range f.Syntax.Comments {
		for _, c := range group.List {
			rest, ok := strings.CutPrefix(c.Text, "//winnow:ignore")
			if !ok || rest != "" && rest[0] != ' ' && rest[0] != '\t' {
				continue
			}
			switch line := f.line(c.Pos()); {
			case c.Pos() < f.Syntax.Package:
				f.ignored |= operatorsIn(rest)
			case len(bytes.TrimSpace(f.bytes(f.lines.LineStart(line), c.Pos()))) > 0:
				f.ignoredOn[line] |= operatorsIn(rest)
			default:
				f.ignoredFrom[f.line(group.End())+1] |= operatorsIn(rest)
			}
		}
	}
}

// operatorsIn reads a list of operators. Any other text is a reason, and stands for them all.
func operatorsIn(text string) (set operatorSet) {
	text, _, _ = strings.Cut(text, "//")
	for name := range strings.SplitSeq(text, ",") {
		i := slices.Index(Operators(), strings.TrimSpace(name))
		if i < 0 {
			return ^operatorSet(0)
		}
		set |= 1 << i
	}
	return set
}

// hush marks a node whose mutants nobody would write a test for.
func (f *finder) hush(n *node) {
	if len(n.file.ignoredFrom) > 0 && !is[*ast.File](n.Node) {
		n.ignored |= n.file.ignoredFrom[n.file.line(n.Pos())]
	}
	switch p := n.parent.Node.(type) {
	case *ast.Field:
		n.quiet = n.quiet || n.Node == p.Tag
	case *ast.IfStmt:
		if n.Node == p.Cond && p.Else == nil && len(f.busy(p.Body.List)) == 0 && !f.hasCalls(p.Cond) {
			n.quiet = true
		} else if v := f.valueOf(p.Cond); v != nil { // one branch is dead
			n.quiet = n.quiet || n.Node == p.Body && !constant.BoolVal(v) || n.Node == p.Else && constant.BoolVal(v)
		}
	case *ast.CallExpr:
		if n.Node != p.Fun {
			n.quiet = n.quiet || f.isMessage(p) || f.isCapacity(p, n.Node) || f.isUnsafe(p)
		}
	}
	switch s := n.Node.(type) {
	case *ast.CallExpr:
		n.quiet = n.quiet || f.isLogging(s)
		n.wording = n.wording || f.Info.Types[s.Fun].IsType() && isError(f.typeOf(s))
	case *ast.CompositeLit:
		n.wording = n.wording || isError(types.NewPointer(f.typeOf(s)))
	case *ast.FuncDecl:
		n.wording = s.Recv != nil && s.Name.Name == "Error"
	case ast.Stmt:
		n.quiet = n.quiet || f.isIdle(s)
	}
}

func isError(t types.Type) bool { return types.AssignableTo(t, gotypes.Error) }

// callee returns the function, method or builtin that a call names, if any.
func (f *finder) callee(call *ast.CallExpr) types.Object {
	switch fun := ast.Unparen(call.Fun).(type) {
	case *ast.Ident:
		return f.Info.Uses[fun]
	case *ast.SelectorExpr:
		return f.Info.Uses[fun.Sel]
	}
	return nil
}

// called returns the package and name of the function or method that is called, if it is known.
func (f *finder) called(call *ast.CallExpr) (path, name string) {
	if fn, ok := f.callee(call).(*types.Func); ok && fn.Pkg() != nil {
		return fn.Pkg().Path(), fn.Name()
	}
	return "", ""
}

// isMessage reports whether a call's arguments only word an error or a panic.
func (f *finder) isMessage(call *ast.CallExpr) bool {
	path, name := f.called(call)
	return gotypes.Builtin(f.Info, call) == "panic" || strings.HasSuffix(path, "errors") && name == "New" ||
		source.Matches("errorf wrapf panicf fatalf", strings.ToLower(name)) || f.endsInLog(call)
}

// endsInLog reports whether a call logs and then stops the program, which a test can see.
func (f *finder) endsInLog(call *ast.CallExpr) bool {
	_, name := f.called(call)
	return !f.options.Logging && source.Matches("Fatal Fatalf Fatalln Panic Panicf Panicln", name)
}

// isLogging reports whether a call only writes to a log, and the user does not want that mutated.
func (f *finder) isLogging(call *ast.CallExpr) bool {
	path, name := f.called(call)
	if f.options.Logging || path == "" {
		return false
	}
	verb := strings.ToLower(name)
	for _, suffix := range []string{"context", "attrs", "ln", "f", "w"} {
		verb = strings.TrimSuffix(verb, suffix)
	}
	if !source.Matches("log print trace debug info notice warn warning error msg", verb) {
		return false
	}
	signature := f.callee(call).(*types.Func).Signature()
	if signature.Results().Len() > 0 {
		return false
	}
	owner := path[strings.LastIndex(path, "/")+1:]
	if receiver := signature.Recv(); receiver != nil {
		owner += "." + types.TypeString(receiver.Type(), func(*types.Package) string { return "" })
	}
	return strings.Contains(notLog.ReplaceAllString(strings.ToLower(owner), ""), "log") || source.Matches("log debug", verb)
}

// notLog matches the words that only have "log" in them.
var notLog = regexp.MustCompile(`(cata|dia|ana|pro|epi|back|change|\bb)log|log(ic|ins?\b|is|os?\b|out\b|y)`)

// isCapacity reports whether an argument only says how much room to reserve.
func (f *finder) isCapacity(call *ast.CallExpr, arg ast.Node) bool {
	if gotypes.Builtin(f.Info, call) == "make" {
		return len(call.Args) == 3 && arg == call.Args[2] || is[*types.Map](f.typeOf(call).Underlying())
	}
	return f.isGrow(call)
}

func (f *finder) isGrow(call *ast.CallExpr) bool {
	path, name := f.called(call)
	return name == "Grow" && source.Matches("bytes strings slices", path)
}

// isUnsafe reports whether a call makes a pointer of a number, which is valid only if no call comes between.
func (f *finder) isUnsafe(call *ast.CallExpr) bool {
	return f.Info.Types[call.Fun].IsType() && f.typeOf(call) == types.Typ[types.UnsafePointer]
}

// isIdle reports whether a statement only logs, reserves room or gives the compiler a hint.
func (f *finder) isIdle(s ast.Stmt) bool {
	switch s := s.(type) {
	case *ast.EmptyStmt:
		return true
	case *ast.ExprStmt:
		call, ok := s.X.(*ast.CallExpr)
		return ok && (f.isLogging(call) || f.isGrow(call))
	case *ast.DeferStmt:
		return f.isLogging(s.Call)
	case *ast.AssignStmt:
		blank, ok := s.Lhs[0].(*ast.Ident)
		return ok && len(s.Lhs) == 1 && blank.Name == "_" && !f.hasCalls(s.Rhs[0])
	}
	return false
}

// busy returns the statements that are not idle.
func (f *finder) busy(list []ast.Stmt) []ast.Stmt {
	return slices.DeleteFunc(slices.Clone(list), f.isIdle)
}
