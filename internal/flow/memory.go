package flow

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
)

// The classes that stand for no field or type. Zero is none.
const (
	World  Class = iota + 1 // files, the network, and whatever libraries keep
	Panics                  // why a function was left early

	// Any memory that an empty interface may lead to is also written as the first of these, and read as the second.
	boxedStored
	boxedChanged
)

// A memory divides storage into classes. A field has one of its own, wherever its struct is; so has a variable.
// Elements and the targets of pointers go by their type. A struct or an array also has a class for being overwritten whole.
type memory struct {
	keys      map[string]Class
	variables map[*types.Var]Class
	leaders   []Class // of the classes that have been found to overlap
	arguments map[*types.TypeParam][]types.Type
	boxed     []types.Type // those that are put in an empty interface
	shapes    map[*types.Struct]string
	isOwn     func(*types.Package) bool
}

func newMemory() memory {
	return memory{
		keys: map[string]Class{}, variables: map[*types.Var]Class{}, leaders: []Class{0, World, Panics, boxedStored, boxedChanged},
		arguments: map[*types.TypeParam][]types.Type{}, shapes: map[*types.Struct]string{},
	}
}

func (m *memory) fresh() Class {
	m.leaders = append(m.leaders, Class(len(m.leaders)))
	return Class(len(m.leaders) - 1)
}

func (m *memory) class(key string) Class {
	if m.keys[key] == 0 {
		m.keys[key] = m.fresh()
	}
	return m.keys[key]
}

// variable returns a variable's class. That of its first value, if it is a package's, is the next.
func (m *memory) variable(v *types.Var) Class {
	if m.variables[v] == 0 {
		m.variables[v] = m.fresh()
		m.fresh()
	}
	return m.variables[v]
}

func (m *memory) leader(c Class) Class {
	for m.leaders[c] != c {
		m.leaders[c], c = m.leaders[m.leaders[c]], m.leaders[c]
	}
	return c
}

func (m *memory) unite(classes ...Class) {
	for _, c := range classes {
		a, b := m.leader(c), m.leader(classes[0])
		m.leaders[max(a, b)] = min(a, b)
	}
}

func (m *memory) noteInstances(info *types.Info) {
	for name, instance := range info.Instances {
		var params *types.TypeParamList
		if generic, ok := info.Uses[name].Type().(interface{ TypeParams() *types.TypeParamList }); ok {
			params = generic.TypeParams()
		}
		for i := range min(params.Len(), instance.TypeArgs.Len()) {
			m.noteArgument(params.At(i), instance.TypeArgs.At(i))
		}
	}
}

func (m *memory) noteArgument(p *types.TypeParam, t types.Type) {
	if !slices.ContainsFunc(m.arguments[p], func(other types.Type) bool { return types.Identical(other, t) }) {
		m.arguments[p] = append(m.arguments[p], t)
	}
}

// noteReceiver ties a method's own type parameters to its type's.
func (m *memory) noteReceiver(s *types.Signature) {
	for i := range s.RecvTypeParams().Len() {
		if named, ok := types.Unalias(gotypes.Pointee(s.Recv().Type())).(*types.Named); ok {
			m.noteArgument(s.RecvTypeParams().At(i), named.Origin().TypeParams().At(i))
		}
	}
}

// concrete returns the types that one may stand for. A parameter also stands for itself.
func (m *memory) concrete(t types.Type) []types.Type {
	all := []types.Type{t}
	for i := 0; i < len(all); i++ {
		if p, ok := types.Unalias(all[i]).(*types.TypeParam); ok {
			for _, argument := range m.arguments[p] {
				if !slices.Contains(all, argument) {
					all = append(all, argument)
				}
			}
		}
	}
	return all
}

func isAggregate(t types.Type) bool {
	return gotypes.Is[*types.Struct](t) || gotypes.Is[*types.Array](t)
}

// shape names a struct by its fields, so that types which convert to each other share classes.
func (m *memory) shape(s *types.Struct) string {
	if m.shapes[s] == "" {
		var names strings.Builder
		for f := range s.Fields() {
			names.WriteString(f.Name() + " ")
		}
		m.shapes[s] = fmt.Sprint("struct ", m.class("{"+names.String()+"}"))
	}
	return m.shapes[s]
}

// kinds names a type coarsely, and in every way that its type parameters allow.
func (m *memory) kinds(t types.Type, depth int) (names []string) {
	for _, t := range m.concrete(t) {
		var prefix string
		var inner types.Type
		switch u := t.Underlying().(type) {
		case *types.Basic:
			prefix = types.Typ[u.Kind()].Name()
		case *types.Struct:
			prefix = m.shape(u)
		case *types.Pointer:
			prefix, inner = "*", u.Elem()
		case *types.Slice:
			prefix, inner = "[]", u.Elem()
		case *types.Array:
			prefix, inner = "array ", u.Elem()
		case *types.Map:
			prefix, inner = "map ", u.Elem()
		default:
			prefix = fmt.Sprintf("%T", u)
		}
		if inner == nil || depth == 0 {
			names = append(names, prefix)
			continue
		}
		for _, rest := range m.kinds(inner, depth-1) {
			names = append(names, prefix+rest)
		}
	}
	return names
}

// cells returns the classes of storage of a type that is reached in some way, such as by a pointer.
func (m *memory) cells(way string, t types.Type) (classes []Class) {
	for _, kind := range m.kinds(t, 2) {
		classes = append(classes, m.class(way+kind))
	}
	return append(classes, m.wholes(t)...)
}

func (m *memory) elements(t types.Type) []Class { return m.cells("element ", t) }

func (m *memory) targets(t types.Type) []Class { return m.cells("target ", t) }

// entries returns the classes of what a map or a channel holds.
func (m *memory) entries(t types.Type) (classes []Class) {
	way, held := "channel of ", types.Type(types.Typ[types.Invalid])
	switch u := gotypes.Core(t).(type) {
	case *types.Map:
		way, held = "map of ", u.Elem()
	case *types.Chan:
		held = u.Elem()
	}
	for _, kind := range m.kinds(held, 2) {
		classes = append(classes, m.class(way+kind))
	}
	return classes
}

func (m *memory) field(s *types.Struct, i int) Class { return m.class(fmt.Sprint(m.shape(s), ".", i)) }

// wholes returns the classes that overwriting a struct or an array writes.
func (m *memory) wholes(t types.Type) []Class { return m.parts(t, false, 0) }

// leaves returns all the classes that a value's own bytes are in.
func (m *memory) leaves(t types.Type) []Class { return m.parts(t, true, 0) }

// maxNesting ends the descent into a generic type that is an argument of itself.
const maxNesting = 8

func (m *memory) parts(t types.Type, fields bool, depth int) (classes []Class) {
	if t == nil || depth > maxNesting {
		return nil
	}
	for _, t := range m.concrete(t) {
		switch u := t.Underlying().(type) {
		case *types.Struct:
			classes = append(classes, m.class(m.shape(u)))
			for i := range u.NumFields() {
				if f := u.Field(i); f.Exported() || m.isOwn(f.Pkg()) {
					if classes = append(classes, m.parts(f.Type(), fields, depth+1)...); fields {
						classes = append(classes, m.field(u, i))
					}
				}
			}
		case *types.Array:
			for _, kind := range m.kinds(u.Elem(), 2) {
				classes = append(classes, m.class("element "+kind))
			}
			classes = append(classes, m.parts(u.Elem(), fields, depth+1)...)
		}
	}
	return classes
}

// embeddedIn returns the embedded fields that a selection goes through.
func embeddedIn(s *types.Selection) (fields []*types.Var) {
	t := s.Recv()
	for _, i := range s.Index()[:len(s.Index())-1] {
		if holder, ok := gotypes.Core(gotypes.Pointee(t)).(*types.Struct); ok {
			fields, t = append(fields, holder.Field(i)), holder.Field(i).Type()
		}
	}
	return fields
}

// settleClasses puts each class's leader in its place, and ties what an empty interface can reach to the classes for that.
func (b *builder) settleClasses() {
	var r reach
	for _, t := range b.boxed {
		b.follow(&r, t)
	}
	boxed := map[Class]bool{}
	for _, c := range r.mutable {
		boxed[b.leader(c)] = true
	}
	settle := func(classes []Class, also Class) []Class {
		settled := make([]Class, 0, len(classes))
		for _, c := range classes {
			if settled = append(settled, b.leader(c)); boxed[b.leader(c)] && also != 0 {
				settled = append(settled, also)
			}
		}
		slices.Sort(settled)
		return slices.Compact(settled)
	}
	for _, n := range b.Nodes {
		switch n.Op {
		case Load, Next:
			n.Access = settle(n.Access, boxedChanged)
		case Move:
			n.Implied = append(n.Implied, n.Access...)
			fallthrough
		default:
			n.Access = settle(n.Access, boxedStored)
		}
		n.Reads, n.Implied, n.Writes = settle(n.Reads, boxedChanged), settle(n.Implied, boxedChanged), settle(n.Writes, boxedStored)
	}
	for _, f := range b.Funcs {
		f.Receiver = settle(f.Receiver, boxedChanged)
	}
	b.Classes = len(b.leaders)
}
