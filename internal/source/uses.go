package source

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

// walk notes the names that nodes use and what they do with them. Nil nodes are passed over.
func (s *summarizer) walk(p *piece, nodes ...ast.Node) {
	for _, node := range nodes {
		if node != nil {
			ast.Inspect(node, func(n ast.Node) bool { return s.visit(p, n) })
		}
	}
}

func (s *summarizer) walkFields(p *piece, fields *ast.FieldList) {
	if fields != nil {
		s.walk(p, fields)
	}
}

func (s *summarizer) visit(p *piece, node ast.Node) bool {
	switch n := node.(type) {
	case *ast.Ident:
		if s.isFree(n) {
			s.use(p, Ref{Name: n.Name}, 0)
		}
	case *ast.SelectorExpr:
		if ref, ok := s.refOf(n); ok {
			s.use(p, ref, 0)
		} else {
			p.traits |= mayPanic
			s.walk(p, n.X)
		}
		if !n.Sel.IsExported() {
			s.use(p, Ref{Qualifier: member, Name: n.Sel.Name}, 0)
		}
		return false
	case *ast.Field:
		s.walk(p, n.Type)
		return false
	case *ast.InterfaceType:
		for _, method := range n.Methods.List {
			for _, name := range method.Names {
				s.use(p, Ref{Qualifier: member, Name: name.Name}, 0)
			}
		}
	case *ast.Ellipsis:
		if _, literal := n.Elt.(*ast.InterfaceType); literal || dotted(n.Elt) == "any" {
			p.traits |= printfLike
		}
	case *ast.FuncLit:
		return s.literal(p, n, p.inTest)
	case *ast.GoStmt:
		p.traits |= spawns
		if literal, ok := n.Call.Fun.(*ast.FuncLit); ok {
			// A goroutine can go on to serve later tests, which must be seen to run its blocks.
			s.literal(p, literal, false)
			for _, arg := range n.Call.Args {
				s.walk(p, arg)
			}
			return false
		}
	case *ast.CallExpr:
		s.call(p, n)
	case *ast.AssignStmt:
		for _, target := range n.Lhs {
			s.assign(p, target)
		}
	case *ast.IncDecStmt:
		s.assign(p, n.X)
	case *ast.SendStmt:
		s.mark(p, n.Chan, useMutate)
	case *ast.RangeStmt:
		s.rangeTargets(p, n)
	case *ast.UnaryExpr:
		switch n.Op {
		case token.ARROW:
			p.traits |= callsMethod | mayPanic
		case token.AND:
			s.share(p, n.X, useAddress)
		}
	case *ast.BinaryExpr:
		if canFail(n.Op) {
			p.traits |= mayPanic
		}
	case *ast.IndexExpr, *ast.SliceExpr, *ast.StarExpr, *ast.TypeAssertExpr:
		p.traits |= mayPanic
	}
	return true
}

// literal gives a function literal blocks of its own, since it may run long after the code around it.
func (s *summarizer) literal(p *piece, n *ast.FuncLit, flat bool) (descend bool) {
	if p.flat && p.probe < 0 {
		return true // in a constant or a type, where it never runs
	}
	s.walk(p, n.Type)
	entry := s.enter(s.child(p, n.Body.Lbrace+1, n.Body.Rbrace), n.Body.Lbrace+1, n.Pos(), flat)
	entry.inTest = flat
	s.body(entry, n.Body)
	return false
}

var (
	// readingMethod matches the names of methods that, by convention, leave their receiver as it was.
	readingMethod = regexp.MustCompile(`^(?i:r?(un)?lock$|load$|load[^oa]|get|is[A-Z]?|has|len$|match|find|string|error|name|replace|` +
		`lookup|contains|equal|compare|bytes|range$|format|sprint|encode|decode|marshal|unmarshal|bind|valid|type|kind)`)

	builtinWriters = []string{"delete", "clear", "copy", "close"}
)

func (s *summarizer) call(p *piece, call *ast.CallExpr) {
	name := dotted(call.Fun)
	if s.standardName(call.Fun) == "testing.Verbose" {
		s.Verbose = append(s.Verbose, s.span(call.Pos(), call.End()))
	}
	if s.standardName(call.Fun) == "errors.New" {
		return // so common an initial value, and so harmless, that it does not count as a call
	}
	for i, arg := range call.Args {
		if address, ok := ast.Unparen(arg).(*ast.UnaryExpr); ok && address.Op == token.AND && !strings.HasPrefix(name, "atomic.Load") {
			s.mark(p, address.X, useMutate)
		} else if i == 0 && (slices.Contains(builtinWriters, name) || strings.HasPrefix(name, "sort.") || strings.HasPrefix(name, "slices.Sort")) {
			s.mark(p, arg, useMutate)
			p.traits |= stores
		}
	}

	callee := ast.Unparen(call.Fun)
	switch generic := callee.(type) {
	case *ast.IndexExpr:
		callee = generic.X
	case *ast.IndexListExpr:
		callee = generic.X
	case *ast.ArrayType, *ast.MapType, *ast.StarExpr, *ast.FuncType, *ast.InterfaceType, *ast.ChanType:
		return // a conversion
	}
	ref, named := s.refOf(callee)
	if named {
		s.use(p, ref, useCall)
	}
	if selector, ok := callee.(*ast.SelectorExpr); ok && (!named || !s.mayBeImport(ref.Qualifier)) {
		s.use(p, Ref{Qualifier: member, Name: selector.Sel.Name}, useCall)
		how := useMethod
		if !readingMethod.MatchString(selector.Sel.Name) {
			how |= useMutate
		}
		s.mark(p, selector.X, how)
		named = false
	}
	if !named {
		p.traits |= callsMethod | mayPanic
	}
}

func (s *summarizer) rangeTargets(p *piece, n *ast.RangeStmt) {
	for _, target := range []ast.Expr{n.Key, n.Value} {
		if target != nil && n.Tok == token.ASSIGN {
			s.assign(p, target)
		}
	}
}

func (s *summarizer) assign(p *piece, target ast.Expr) {
	if _, direct := target.(*ast.Ident); !direct {
		p.traits |= stores
	}
	s.share(p, target, useAssign)
}

// share is mark for a use that only a variable can have. If that is another package's, the probes must watch it.
func (s *summarizer) share(p *piece, e ast.Expr, how Use) {
	if ref, ok := s.mark(p, e, how); ok && ref.Qualifier != "" && ast.IsExported(ref.Name) && !slices.Contains(s.Shared, ref) {
		s.Shared = append(s.Shared, ref)
	}
}

// mark notes how the package-level name at the root of e, such as x in x.f[i], is used.
func (s *summarizer) mark(p *piece, e ast.Expr, how Use) (Ref, bool) {
	for {
		if ref, ok := s.refOf(e); ok {
			s.use(p, ref, how)
			return ref, true
		}
		switch n := e.(type) {
		case *ast.ParenExpr:
			e = n.X
		case *ast.SelectorExpr:
			e = n.X
		case *ast.IndexExpr:
			e = n.X
		case *ast.SliceExpr:
			e = n.X
		case *ast.StarExpr:
			e = n.X
		case *ast.TypeAssertExpr:
			e = n.X
		default:
			return Ref{}, false
		}
	}
}

// refOf recognises x and x.y, where no enclosing function declares x.
func (s *summarizer) refOf(e ast.Expr) (Ref, bool) {
	switch n := e.(type) {
	case *ast.Ident:
		return Ref{Name: n.Name}, s.isFree(n)
	case *ast.SelectorExpr:
		if x, ok := n.X.(*ast.Ident); ok {
			return Ref{Qualifier: x.Name, Name: n.Sel.Name}, s.isFree(x)
		}
	}
	return Ref{}, false
}

// isFree relies on the parser's resolution of names. Where that needs types, as for the keys
// of a composite literal, the parser leaves the name free, which only adds a dependency.
func (s *summarizer) isFree(id *ast.Ident) bool {
	return id.Name != "_" && (id.Obj == nil || id.Obj == s.syntax.Scope.Lookup(id.Name))
}

// mayBeImport guesses from the file alone whether a free name is an import's.
func (s *summarizer) mayBeImport(name string) bool {
	return slices.ContainsFunc(s.Imports, func(imp Import) bool {
		last := imp.Path[strings.LastIndex(imp.Path, "/")+1:]
		return imp.Name == name || imp.Name == "" && (last == name || strings.HasPrefix(last, name+".") ||
			strings.HasSuffix(last, "-"+name) || strings.Contains(imp.Path, "/"+name+"/v"))
	})
}

func (s *summarizer) use(p *piece, ref Ref, how Use) {
	p.uses = append(p.uses, Use(s.ref(ref))<<useBits|how)
}

func (s *summarizer) ref(ref Ref) int {
	index, ok := s.refs[ref]
	if !ok {
		index = len(s.Refs)
		s.refs[ref], s.Refs = index, append(s.Refs, ref)
	}
	return index
}
