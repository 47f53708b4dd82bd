package mutant

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/source"
)

// A usage says where a name that has to be used is: a local variable, an import or a label.
type usage struct {
	first, last token.Pos
	touched     bool // it does more than get declared without a value and returned
}

// mustUse returns the place that declares a name, if the compiler insists on a use of it.
// That place is shared by the variables of a type switch, and by the names of a dot import.
func (f *finder) mustUse(file *file, id *ast.Ident) token.Pos {
	switch object := f.Info.Uses[id].(type) {
	case nil:
		return token.NoPos
	case *types.PkgName, *types.Label:
		return object.Pos()
	case *types.Var:
		if object.Kind() == types.LocalVar {
			return object.Pos()
		}
	}
	if object := f.Info.Uses[id]; object.Pkg() != nil && object.Parent() == object.Pkg().Scope() && file.Text[file.lines.Offset(id.Pos())-1] != '.' {
		return file.dots[object.Pkg()]
	}
	return token.NoPos
}

func (f *finder) usageOf(declared token.Pos) *usage {
	if f.uses[declared] == nil {
		f.uses[declared] = new(usage)
	}
	return f.uses[declared]
}

func (f *finder) noteName(n *node, id *ast.Ident) {
	object := f.Info.ObjectOf(id)
	if name, ok := object.(*types.PkgName); ok {
		f.broken[n.decl] = f.broken[n.decl] || name.Imported().Path() == "C" || !name.Imported().Complete()
	} else if is[*types.Var](object) || is[*types.Const](object) || is[*types.TypeName](object) {
		f.broken[n.decl] = f.broken[n.decl] || object.Type() == nil || object.Type().Underlying() == types.Typ[types.Invalid]
	}
	if object != nil && object.Pkg() != nil && types.Universe.Lookup(id.Name) != nil {
		f.shadowed[id.Name] = true
	}
	outer, part := n.outer()
	if spec, ok := outer.Node.(*ast.ValueSpec); ok && f.Info.Defs[id] != nil && len(spec.Values) == 0 {
		f.usageOf(id.Pos())
	} else if declared := f.mustUse(n.file, id); declared.IsValid() {
		unset := f.uses[declared] != nil
		u := f.usageOf(declared)
		u.touched = u.touched || !unset || !is[*ast.ReturnStmt](outer.Node)
		if !is[*types.Var](object) || !isAssigned(outer.Node, part.Node) {
			if u.last = id.Pos(); !u.first.IsValid() {
				u.first = id.Pos()
			}
		}
	}
}

// isAssigned reports whether a statement overwrites a part of itself without reading it.
func isAssigned(statement, part ast.Node) bool {
	switch s := statement.(type) {
	case *ast.AssignStmt:
		return part.Pos() < s.TokPos && (s.Tok == token.ASSIGN || s.Tok == token.DEFINE)
	case *ast.RangeStmt:
		return part == s.Key || part == s.Value
	}
	return false
}

// orphans lists the names that would be left unused without some neighbouring nodes, and
// reports whether all of them are variables.
func orphans[N ast.Node](f *finder, file *file, nodes ...N) (names []string, variables bool) {
	from, to := nodes[0].Pos(), nodes[len(nodes)-1].End()
	variables = true
	for _, n := range nodes {
		for part := range ast.Preorder(n) {
			if id, ok := part.(*ast.Ident); ok {
				declared := f.mustUse(file, id)
				if u := f.uses[declared]; u != nil && u.first == id.Pos() && u.last < to && (declared < from || declared >= to) {
					v, ok := f.Info.Uses[id].(*types.Var)
					names, variables = append(names, id.Name), variables && ok && v.Kind() == types.LocalVar
				}
			}
		}
	}
	return names, variables
}

// discard returns a statement that uses variables to no effect.
func discard(names []string) string {
	return strings.Repeat("_, ", len(names)-1) + "_ = " + strings.Join(names, ", ")
}

// means reports whether an object's name stands for it at a place.
func (f *finder) means(object types.Object, pos token.Pos) bool {
	scope := f.Types.Scope().Innermost(pos)
	if scope == nil {
		return false
	}
	_, found := scope.LookupParent(object.Name(), pos)
	return found == object
}

// predeclared reports whether names have their usual meaning at a place.
func (f *finder) predeclared(pos token.Pos, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return f.shadowed[name] && !f.means(types.Universe.Lookup(name), pos) })
}

// spell returns a name for a basic or defined type that is valid at a place, or nothing.
// An alias in the companion is safe from the names that a function declares, and needs no import in the file.
func (f *finder) spell(t types.Type, pos token.Pos) string {
	var object *types.TypeName
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return numbered("_winnowType", &f.set.Aliases, types.Typ[t.Kind()].Name())
	case *types.TypeParam:
		object = t.Obj()
	case *types.Named:
		if object = t.Obj(); t.TypeArgs().Len() > 0 {
			return ""
		}
	}
	switch {
	case object == nil || object.Pkg() == nil:
	case object.Parent() == f.Types.Scope():
		return numbered("_winnowType", &f.set.Aliases, object.Name())
	case object.Pkg() == f.Types && f.means(object, pos):
		return object.Name()
	case object.Pkg() != f.Types && object.Exported() && f.mayImport(object.Pkg().Path()):
		return numbered("_winnowType", &f.set.Aliases, numbered("_winnowImport", &f.set.Imports, object.Pkg().Path())+"."+object.Name())
	}
	return ""
}

func (f *finder) mayImport(path string) bool {
	return slices.Contains(f.Package.Imports, path) ||
		!slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return source.Matches("internal vendor", part) })
}

// numbered names an item by its place in a list, to which it is added if need be.
func numbered(prefix string, list *[]string, item string) string {
	i := slices.Index(*list, item)
	if i < 0 {
		i, *list = len(*list), append(*list, item)
	}
	return prefix + strconv.Itoa(i)
}
