package gen

import (
	"go/build"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// A form is how an operation is written.
type form int

const (
	call     form = iota // f(args)
	method               // first.f(rest)
	get                  // first.field
	set                  // first.field = second
	variable             // v
	apply                // first(rest)
	snippet              // something that the test file declares
)

// An op is something that a step can do.
type op struct {
	form
	number   int
	name     string
	object   types.Object
	typeArgs []types.Type
	spelled  bool // the type arguments cannot be inferred

	params, results []parameter
	variadic        bool
	own             bool // it is what is being tested, and no mere means to that
	hidden          bool // it is not exported

	reach []*declaration
	words []*dictionary
	tally
}

// A tally is how an op has fared.
type tally struct {
	weight              float64
	done, slow, refused int
	setbacks            int    // each cost a new process
	trouble             string // why it last came to nothing
	banned              bool
}

type parameter struct {
	name string
	*typ
}

// A typ is a type with the ways to get a value of it.
type typ struct {
	types.Type
	number     int
	nameable   bool            // a test file can spell it
	structName *types.TypeName // of the struct that it is, or points to
	producers  []producer
	checks     []*op          // those that show its state
	constants  []*types.Const // of this very type
	standIns   []*typ         // for an interface, the types of literals
	depth      int            // the fewest steps that give a value, or none
	built      bool           // a constructor makes it, so a literal may be malformed
}

type producer struct {
	*op
	result int
}

const none = 99

// A catalog is all that sequences can be made of.
type catalog struct {
	*code
	ops      []*op
	types    []*typ
	known    typeutil.Map
	errors   []*types.Var
	asserted []*typ // what an empty interface is given
	fits     map[[2]*typ]guest.Kind
	tags     []string
	portable map[*source.File]bool

	uncalled map[string]string // by name, with the reason
}

func newCatalog(code *code, tags []string) *catalog {
	c := &catalog{code: code, fits: map[[2]*typ]guest.Kind{}, uncalled: map[string]string{}, portable: map[*source.File]bool{}, tags: tags}
	for _, name := range c.Types.Scope().Names() {
		c.addObject(c.Types.Scope().Lookup(name), true)
	}
	c.addAsserted()
	// Each of these may bring in more types.
	for done, rounds := 0, 0; done < len(c.types) && rounds < 5; rounds++ {
		for end := len(c.types); done < end; done++ {
			c.addMembers(c.types[done])
		}
		c.addUsual()
	}
	c.connect()
	return c
}

func (c *catalog) typeOf(t types.Type) *typ {
	if known, ok := c.known.At(t).(*typ); ok {
		return known
	}
	out := &typ{Type: t, number: len(c.types), nameable: c.canName(t), depth: none}
	if named := namedIn(t); named != nil && gotypes.Is[*types.Struct](named) {
		out.structName = named.Obj()
	}
	c.known.Set(t, out)
	if c.types = append(c.types, out); !out.nameable {
		return out
	}
	switch u := t.Underlying().(type) {
	case *types.Map:
		c.typeOf(u.Key())
		c.typeOf(u.Elem())
	case interface{ Elem() types.Type }:
		c.typeOf(u.Elem())
	case *types.Struct:
		for field := range u.Fields() {
			if field.Exported() && (c.isNear(field.Pkg()) || isPlain(u)) {
				c.typeOf(field.Type())
			}
		}
	case *types.Signature:
		for result := range u.Results().Variables() {
			c.typeOf(result.Type())
		}
	}
	return out
}

func isPlain(s *types.Struct) bool {
	return !slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool { return !f.Exported() })
}

// isNear reports whether a package is the user's own, which a test may import.
func (c *catalog) isNear(p *types.Package) bool {
	return p != nil && c.linked[p.Path()] != nil && c.linked[p.Path()].Local
}

func (c *catalog) canSpell(object types.Object) bool {
	p := object.Pkg()
	if p == nil || p == c.Types {
		return p == nil || object.Parent() == p.Scope()
	}
	parent, _, isInternal := strings.Cut("/"+p.Path()+"/", "/internal/")
	isStandard := c.linked[p.Path()] == nil || c.linked[p.Path()].Standard
	return object.Exported() && (isStandard && !isInternal || c.isNear(p) && strings.HasPrefix("/"+c.Types.Path()+"/", parent+"/") || c.isNear(p) && !isInternal)
}

func (c *catalog) canName(t types.Type) bool {
	all := func(each func(func(*types.Var) bool)) bool {
		return !slices.ContainsFunc(slices.Collect(each), func(v *types.Var) bool { return !c.canName(v.Type()) || v.IsField() && !v.Exported() })
	}
	switch t := t.(type) {
	case *types.Alias:
		return c.canSpell(t.Obj()) && (t.TypeArgs().Len() == 0 || c.canName(t.Rhs()))
	case *types.Named:
		return c.canSpell(t.Obj()) && t.TypeArgs().Len() == t.TypeParams().Len() && !slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), func(arg types.Type) bool { return !c.canName(arg) })
	case *types.Basic:
		return t.Kind() != types.Invalid && t.Kind() != types.UnsafePointer && t.Info()&types.IsUntyped == 0
	case *types.Map:
		return c.canName(t.Key()) && c.canName(t.Elem())
	case interface{ Elem() types.Type }:
		return c.canName(t.Elem())
	case *types.Struct:
		return all(t.Fields())
	case *types.Signature:
		return all(t.Params().Variables()) && all(t.Results().Variables())
	case *types.Interface:
		return !slices.ContainsFunc(slices.Collect(t.Methods()), func(m *types.Func) bool { return !m.Exported() || !c.canName(m.Type()) })
	}
	return false
}

// locks are the types that go vet does not let a test copy.
const locks = "sync.* sync/atomic.*"

func (c *catalog) add(o *op, receiver types.Type, signature *types.Signature) {
	variables := slices.Concat(slices.Collect(signature.Params().Variables()), slices.Collect(signature.Results().Variables()))
	if receiver != nil {
		variables = slices.Insert(variables, 0, types.NewParam(token.NoPos, nil, "", receiver))
	}
	if o.object != nil && o.object.Pkg() == c.Types && !c.isPortable(o.object) {
		c.note(o, "it is not built on every platform")
		return
	} else if signature.Results().Len() > guest.MaxResults || slices.ContainsFunc(variables, func(v *types.Var) bool { return holds(v.Type(), locks) }) {
		c.note(o, "it copies a lock, or has too many results")
		return
	}
	for i, v := range variables {
		if p := (parameter{v.Name(), c.typeOf(v.Type())}); i < len(variables)-signature.Results().Len() {
			o.params = append(o.params, p)
		} else {
			o.results = append(o.results, p)
		}
	}
	o.number, o.variadic = len(c.ops), signature.Variadic()
	if o.own && o.form <= method {
		for _, d := range c.implementing(o.object) {
			o.reach = append(o.reach, c.reach(d)...)
		}
	}
	c.ops = append(c.ops, o)
}

// note says why one of the package's exported functions has no test.
func (c *catalog) note(o *op, why string) {
	if name := o.name; o.own && !o.hidden && c.declarationOf(o.object) != nil && o.form <= method {
		if f := o.object.(*types.Func); f.Signature().Recv() != nil {
			if name = typeName(f.Signature().Recv().Type()) + "." + name; !token.IsExported(name) {
				return
			}
		}
		c.uncalled[name] = why
	}
}

func (c *catalog) isPortable(object types.Object) bool {
	d := c.declarationOf(object)
	if d == nil {
		return true
	}
	if _, known := c.portable[d.file.File]; !known {
		c.portable[d.file.File] = true
		for _, platform := range [][2]string{{"linux", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}} {
			context := build.Default
			context.GOOS, context.GOARCH, context.BuildTags, context.CgoEnabled = platform[0], platform[1], c.tags, true
			matches, _ := context.MatchFile(filepath.Split(d.file.Path)) // it has been read before
			c.portable[d.file.File] = c.portable[d.file.File] && matches
		}
	}
	return c.portable[d.file.File]
}

func returning(results ...types.Type) *types.Signature {
	var variables []*types.Var
	for _, t := range results {
		variables = append(variables, types.NewParam(token.NoPos, nil, "", t))
	}
	return types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(variables...), false)
}

func (c *catalog) addObject(object types.Object, own bool) {
	o := op{name: object.Name(), object: object, own: own, hidden: !object.Exported()}
	switch object := object.(type) {
	case *types.Func:
		if object.Name() == "main" || c.forbidden(object) != "" {
			return
		}
		if instance, args := instantiate(object.Type(), object.Signature().TypeParams()); instance == nil {
			c.note(&o, "no simple type meets its constraints")
		} else {
			o.typeArgs, o.spelled = args, !isInferred(object.Signature())
			c.add(&o, nil, instance.(*types.Signature))
		}
	case *types.Var:
		if o.form, o.own = variable, false; object.Exported() && c.forbidden(object) == "" {
			if types.Identical(object.Type(), gotypes.Error) {
				c.errors = append(c.errors, object)
			}
			c.add(&o, nil, returning(object.Type()))
		}
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok && object.Exported() {
			if contract, ok := named.Underlying().(*types.Interface); ok && !contract.IsMethodSet() {
				return
			}
			if instance, _ := instantiate(named, named.TypeParams()); instance != nil {
				if c.typeOf(instance); !types.IsInterface(named) && (named.NumMethods() > 0 || gotypes.Is[*types.Struct](named)) {
					c.typeOf(types.NewPointer(instance))
				}
			}
		}
	}
}

// addMembers adds what can be done with a value: all that the package's own types offer, and for others what shows their state.
func (c *catalog) addMembers(t *typ) {
	named := namedIn(t.Type)
	given := slices.ContainsFunc(c.ops, func(o *op) bool {
		return o.own && slices.ContainsFunc(o.results, func(p parameter) bool { return p.typ == t })
	})
	if signature, ok := t.Underlying().(*types.Signature); ok && given && t.nameable {
		c.addApplying(t, signature)
	}
	if named == nil || named.Obj().Pkg() == nil || !t.nameable {
		return
	}
	own := named.Obj().Pkg() == c.Types
	_, isPointer := types.Unalias(t.Type).(*types.Pointer)
	if !own && c.isNear(named.Obj().Pkg()) {
		c.addConstructors(t, named.Obj().Pkg())
	}
	ofValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(t.Type).Methods() {
		m := selection.Obj()
		mine := own && (m.Pkg() == c.Types || types.IsInterface(named)) || given && types.IsInterface(named)
		if isPointer && ofValue.Lookup(m.Pkg(), m.Name()) != nil {
			c.typeOf(named)
		} else if m.Exported() && c.forbidden(m) == "" && (mine || m.Name() == "String") {
			c.add(&op{form: method, name: m.Name(), object: m, own: mine}, t.Type, selection.Type().(*types.Signature))
		}
	}
	if fields, ok := named.Underlying().(*types.Struct); ok && isPointer && (own || named.Obj().Name() == "ResponseRecorder") {
		for field := range fields.Fields() {
			if field.Exported() && c.canName(field.Type()) {
				c.add(&op{form: get, name: field.Name(), object: field}, t.Type, returning(field.Type()))
			}
			if field.Exported() && c.canName(field.Type()) && own && !isPlain(fields) {
				c.add(&op{form: set, name: field.Name(), object: field}, t.Type, types.NewSignatureType(nil, nil, nil, types.NewTuple(field), nil, false))
			}
		}
	}
}

// addApplying calls a function that the package gave. An iterator is collected instead.
func (c *catalog) addApplying(t *typ, signature *types.Signature) {
	named := namedIn(t.Type)
	if named == nil || named.Obj().Pkg().Path() != "iter" {
		c.add(&op{form: apply, name: "Call", own: true}, t.Type, signature)
		return
	}
	args := slices.Collect(named.TypeArgs().Types())
	if collect := c.lookUp([]string{"slices.Collect", "maps.Collect"}[len(args)-1]); collect != nil {
		if instance, err := types.Instantiate(nil, collect.Type(), args, true); err == nil {
			c.add(&op{name: "Collect", object: collect, typeArgs: args}, nil, instance.(*types.Signature))
		}
	}
}

func (c *catalog) addConstructors(t *typ, from *types.Package) {
	for _, name := range from.Scope().Names() {
		f, ok := from.Scope().Lookup(name).(*types.Func)
		if ok && c.canSpell(f) && f.Signature().Results().Len() > 0 && types.Identical(f.Signature().Results().At(0).Type(), t.Type) && !c.has(f) {
			c.addObject(f, false)
		}
	}
}

func (c *catalog) has(object types.Object) bool {
	return slices.ContainsFunc(c.ops, func(o *op) bool { return o.object == object })
}
