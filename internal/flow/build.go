package flow

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// A builder holds what is known of the whole program while its functions are lowered.
type builder struct {
	*Program
	Options
	memory

	functions map[*types.Func]*Func
	literals  map[*ast.FuncLit]*Func
	bound     map[*types.Var]*ast.FuncLit // variables that only ever hold one literal
	inMemory  map[*types.Var]bool         // local ones that need an address,
	escapes   map[*types.Var]bool         // and those of them to which the program takes a pointer
	constants map[types.Object]definition
	labelUses map[types.Object]labelUse
	own       map[*types.Package]bool
	standard  map[string]bool // by import path
	named     []*types.Named

	values     map[string][]*Func // the functions that are used as values, by signature
	foreign    map[string]bool    // signatures of function values that may come from a library
	signatures typeutil.Map
	calls      []*Call
	handed     []operand // what was put in a library's fields
	lineIDs    map[Line]int32
	files      map[*token.File]*source.TypedFile
	marked     map[*Node]*ast.Ident // criteria, by the name that they are for

	methods      map[*types.Named]map[string]*types.Func
	implementing map[*types.Interface][]*types.Named
	hookable     map[string]bool // names of methods that libraries call,
	adopted      map[string]bool // and of those that they have
	boxes        reach
}

type definition struct {
	name  *ast.Ident
	value ast.Expr
	info  *types.Info
}

// Build lowers packages that were checked together.
func Build(packages []*source.Typed, o Options) *Program {
	b := &builder{
		Program: &Program{Packages: packages, Fset: packages[0].Fset, Edits: map[*source.File][]*Edit{}}, Options: o, memory: newMemory(),
		functions: map[*types.Func]*Func{}, literals: map[*ast.FuncLit]*Func{}, bound: map[*types.Var]*ast.FuncLit{},
		inMemory: map[*types.Var]bool{}, escapes: map[*types.Var]bool{}, constants: map[types.Object]definition{}, own: map[*types.Package]bool{},
		labelUses: map[types.Object]labelUse{}, standard: map[string]bool{},
		values: map[string][]*Func{}, foreign: map[string]bool{}, lineIDs: map[Line]int32{}, files: map[*token.File]*source.TypedFile{},
		marked: map[*Node]*ast.Ident{}, methods: map[*types.Named]map[string]*types.Func{}, implementing: map[*types.Interface][]*types.Named{}, adopted: map[string]bool{},
	}
	b.isOwn = func(p *types.Package) bool { return b.own[p] }
	for _, p := range packages {
		b.own[p.Types] = true
		for _, linked := range p.Package.Linked() {
			b.standard[linked.ImportPath] = linked.Standard
		}
	}
	for _, p := range packages {
		b.survey(p)
	}
	for _, p := range packages {
		b.lowerPackage(p)
	}
	b.resolve()
	b.followPanics()
	b.settleClasses()
	source.Each(b.Funcs, (*Func).findControl)
	b.markLines()
	return b.Program
}

func (b *builder) newFunc(name string, p *source.Typed, d *source.Declaration, signature types.Type) *Func {
	f := &Func{ID: len(b.Funcs), Name: name, Package: p, Decl: d}
	f.signature, _ = signature.(*types.Signature)
	b.Funcs = append(b.Funcs, f)
	return f
}

func (b *builder) note(n *Node, why string) { b.Notes = append(b.Notes, Note{n, why}) }

// declarationAt returns the declaration that a position is in.
func (b *builder) declarationAt(f *source.TypedFile, pos token.Pos) *source.Declaration {
	at := b.Fset.PositionFor(pos, false)
	return f.Declarations[f.DeclAt(at.Line, at.Column)]
}

// survey names a package's functions, and finds which variables cannot live in slots.
func (b *builder) survey(p *source.Typed) {
	info := p.Info
	b.noteInstances(info)
	reassigned := map[*types.Var]bool{}
	for i := range p.Files {
		f := &p.Files[i]
		b.files[b.Fset.File(f.Syntax.Pos())] = f
		ast.PreorderStack(f.Syntax, nil, func(n ast.Node, stack []ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				if object, ok := info.Defs[n.Name].(*types.Func); ok && n.Body != nil {
					d := b.declarationAt(f, n.Body.Pos())
					b.functions[object] = b.newFunc(d.Key, p, d, object.Type())
					b.noteReceiver(object.Signature())
				}
			case *ast.FuncLit:
				d := b.declarationAt(f, n.Body.Pos())
				b.literals[n] = b.newFunc(d.Key, p, d, info.TypeOf(n))
			case *ast.TypeSpec:
				if object := info.Defs[n.Name]; object != nil {
					if named, ok := object.Type().(*types.Named); ok && !types.IsInterface(named) {
						b.named = append(b.named, named)
					}
				}
			case *ast.GenDecl:
				b.noteConstants(info, n)
			case *ast.AssignStmt:
				for i, target := range n.Lhs {
					name, _ := target.(*ast.Ident)
					if v, ok := info.Defs[name].(*types.Var); !ok {
						reassigned[variableOf(info, ast.Unparen(target))] = true
					} else if literal, ok := n.Rhs[min(i, len(n.Rhs)-1)].(*ast.FuncLit); ok {
						b.bound[v] = literal
					}
				}
			case *ast.RangeStmt:
				reassigned[variableOf(info, ast.Unparen(n.Key))], reassigned[variableOf(info, ast.Unparen(n.Value))] = true, true
			case *ast.BranchStmt:
				if label := info.Uses[n.Label]; label != nil {
					use := b.labelUses[label]
					b.labelUses[label] = labelUse{use.byGoto || n.Tok == token.GOTO, use.byExit || n.Tok != token.GOTO}
				}
			case *ast.Ident:
				b.noteUse(info, n, stack)
			}
			return true
		})
	}
	maps.DeleteFunc(b.bound, func(v *types.Var, _ *ast.FuncLit) bool { return reassigned[v] || b.escapes[v] })
}

func variableOf(info *types.Info, e ast.Expr) *types.Var {
	if name, ok := e.(*ast.Ident); ok {
		if v, ok := info.ObjectOf(name).(*types.Var); ok && !v.IsField() {
			return v
		}
	}
	return nil
}

func isGlobal(v *types.Var) bool { return v.Pkg() != nil && v.Parent() == v.Pkg().Scope() }

func (b *builder) noteConstants(info *types.Info, d *ast.GenDecl) {
	var values []ast.Expr
	for _, spec := range d.Specs {
		if spec, ok := spec.(*ast.ValueSpec); ok && d.Tok == token.CONST {
			if len(spec.Values) > 0 {
				values = spec.Values
			}
			for i, name := range spec.Names[:min(len(spec.Names), len(values))] {
				b.constants[info.Defs[name]] = definition{name, values[i], info}
			}
		}
	}
}

// noteUse puts a variable in memory if a use needs its address, or is in another function.
func (b *builder) noteUse(info *types.Info, name *ast.Ident, stack []ast.Node) {
	v, ok := info.Uses[name].(*types.Var)
	if !ok || v.IsField() {
		return
	}
	for _, outer := range slices.Backward(stack) {
		if literal, ok := outer.(*ast.FuncLit); ok {
			b.inMemory[v] = b.inMemory[v] || v.Pos() < literal.Pos()
			break
		}
	}
	// Climb the parts of the variable that are selected.
	var part ast.Expr = name
	for _, outer := range slices.Backward(stack) {
		inside := isAggregate(info.TypeOf(part))
		switch e := outer.(type) {
		case *ast.ParenExpr:
			part = e
			continue
		case *ast.SelectorExpr:
			s := info.Selections[e]
			switch {
			case e.Sel == part:
				part = e
				continue
			case s != nil && s.Kind() == types.FieldVal && inside:
				b.inMemory[v], part = true, e
				continue
			case s != nil && s.Kind() == types.MethodVal && takesAddress(s):
				b.inMemory[v], b.escapes[v] = true, true
			}
		case *ast.IndexExpr:
			if e.X == part && inside {
				b.inMemory[v], part = true, e
				continue
			}
		case *ast.SliceExpr:
			if e.X == part && inside {
				b.inMemory[v], b.escapes[v] = true, true
			}
		case *ast.UnaryExpr:
			if e.Op == token.AND {
				b.inMemory[v], b.escapes[v] = true, true
			}
		}
		return
	}
}

// takesAddress reports whether a method is given a pointer into a value that is not one.
func takesAddress(s *types.Selection) bool {
	receiver := s.Obj().(*types.Func).Signature().Recv()
	if receiver == nil || gotypes.Is[*types.Pointer](s.Recv()) {
		return false
	}
	return gotypes.Is[*types.Pointer](receiver.Type()) && !slices.ContainsFunc(embeddedIn(s), func(f *types.Var) bool { return gotypes.Is[*types.Pointer](f.Type()) })
}

func (b *builder) lowerPackage(p *source.Typed) {
	start := b.newLowering(b.newFunc("the package's variables", p, nil, nil))
	start.enter(nil, nil, nil)
	for i := range p.Files {
		start.file = &p.Files[i]
		for _, d := range start.file.Syntax.Decls {
			switch d := d.(type) {
			case *ast.FuncDecl:
				if object, _ := p.Info.Defs[d.Name].(*types.Func); b.functions[object] != nil {
					b.lowerFunc(b.functions[object], start.file, d.Recv, d.Type, d.Body)
				}
			case *ast.GenDecl:
				start.globals(d)
			}
		}
	}
	start.leave(token.NoPos)
}

func (b *builder) lowerFunc(f *Func, file *source.TypedFile, receiver *ast.FieldList, header *ast.FuncType, body *ast.BlockStmt) {
	l := b.newLowering(f)
	l.file = file
	// A recovered panic leaves named results as they were at any point.
	if hasDefer(body) && f.signature != nil {
		for v := range f.signature.Results().Variables() {
			b.inMemory[v] = b.inMemory[v] || v.Name() != "" && v.Name() != "_"
		}
	}
	l.insert(body.Lbrace+1, fmt.Sprintf("%[1]s := _winnowEnter(%[2]d); defer _winnowExit(%[1]s);", Frame, f.ID))
	l.enter(receiver, header, body)
	l.list(body.List)
	l.leave(body.Rbrace)
}

func hasDefer(body *ast.BlockStmt) (found bool) {
	ast.Inspect(body, func(n ast.Node) bool {
		_, is := n.(*ast.DeferStmt)
		_, nested := n.(*ast.FuncLit)
		found = found || is
		return !found && !nested
	})
	return found
}

// lineOf numbers the line that a position is on.
func (b *builder) lineOf(pos token.Pos) int32 {
	lines := b.Fset.File(pos)
	f := b.files[lines]
	l := Line{File: f, Number: lines.PositionFor(pos, false).Line}
	id, known := b.lineIDs[l]
	if !known {
		id = int32(len(b.Lines))
		b.lineIDs[l] = id
		for l.Column, l.Text = 1, lines.Offset(lines.LineStart(l.Number)); l.Text < len(f.Text) && (f.Text[l.Text] == ' ' || f.Text[l.Text] == '\t'); {
			l.Column, l.Text = l.Column+1, l.Text+1
		}
		b.Lines = append(b.Lines, l)
	}
	return id
}

// markLines gives each criterion that names no variable the nodes of its line.
func (b *builder) markLines() {
	for i := range b.Criteria {
		c := &b.Criteria[i]
		for _, n := range b.Nodes {
			if c.Variable == "" && slices.ContainsFunc(n.Lines, func(id int32) bool { return b.Lines[id].Number == c.Line && b.Lines[id].File.Path == c.Path }) {
				c.Nodes = append(c.Nodes, n)
			}
		}
		for _, n := range c.Nodes {
			n.Criterion = true
		}
	}
}
