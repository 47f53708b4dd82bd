package flow

import (
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
)

// implementers goes by the names of methods alone, which also suits generic types.
func (b *builder) implementers(i *types.Interface) []*types.Named {
	found, known := b.implementing[i]
	if !known {
		found = slices.DeleteFunc(slices.Clone(b.named), func(t *types.Named) bool {
			for m := range i.Methods() {
				if own := b.methodsOf(t)[m.Id()]; own == nil || own.Signature().Params().Len() != m.Signature().Params().Len() {
					return true
				}
			}
			return false
		})
		b.implementing[i] = found
	}
	return found
}

func (b *builder) methodsOf(t *types.Named) map[string]*types.Func {
	if t = t.Origin(); b.methods[t] == nil {
		b.methods[t] = map[string]*types.Func{}
		for s := range types.NewMethodSet(types.NewPointer(t)).Methods() {
			b.methods[t][s.Obj().Id()] = s.Obj().(*types.Func).Origin()
		}
	}
	return b.methods[t]
}

// signatureKey is the same for any two signatures that could be of one function value.
func (b *builder) signatureKey(s *types.Signature) string {
	if b.signatures.At(s) == nil {
		b.signatures.Set(s, strconv.Itoa(b.signatures.Len()))
	}
	return b.signatures.At(s).(string)
}

// arityKey stands in for the key of a signature that has type parameters.
func arityKey(s *types.Signature) string {
	return strings.Repeat("_,", s.Params().Len()) + ";" + strings.Repeat("_,", s.Results().Len())
}

func isGeneric(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return true
	case *types.Named:
		return slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), isGeneric)
	case *types.Map:
		return isGeneric(t.Key()) || isGeneric(t.Elem())
	case *types.Signature:
		return isGeneric(t.Params()) || isGeneric(t.Results())
	case *types.Tuple:
		return slices.ContainsFunc(slices.Collect(t.Variables()), func(v *types.Var) bool { return isGeneric(v.Type()) })
	case interface{ Elem() types.Type }:
		return isGeneric(t.Elem())
	}
	return false
}

// keysOf returns the keys under which a function value of a signature is listed, or those under which a call finds it.
func (b *builder) keysOf(s *types.Signature, listed bool) []string {
	switch generic := isGeneric(s); {
	case generic && listed:
		return []string{"generic " + arityKey(s), "all " + arityKey(s)}
	case generic:
		return []string{"all " + arityKey(s)}
	case listed:
		return []string{b.signatureKey(s), "all " + arityKey(s)}
	}
	return []string{b.signatureKey(s), "generic " + arityKey(s)}
}

func (b *builder) addValue(t types.Type, f *Func) {
	if s, ok := gotypes.Core(t).(*types.Signature); ok {
		for _, key := range b.keysOf(s, true) {
			b.values[key] = append(b.values[key], f)
		}
	}
}

// noteValue notes that a function or method is used as a value of a type.
func (b *builder) noteValue(object types.Object, t types.Type) {
	fn, ok := object.(*types.Func)
	if !ok {
		return
	}
	if receiver := fn.Signature().Recv(); receiver != nil && types.IsInterface(receiver.Type()) {
		for _, f := range b.dispatch(fn) {
			b.addValue(t, f)
		}
	}
	if f := b.functions[fn.Origin()]; f != nil {
		b.addValue(t, f)
	} else {
		b.noteForeign(types.NewTuple(types.NewVar(0, nil, "", t)))
	}
}

// noteForeign notes that a library provides values of a type, and so any functions that are among them or are passed to them.
func (b *builder) noteForeign(t types.Type) {
	switch u := gotypes.Core(t).(type) {
	case *types.Tuple:
		for v := range u.Variables() {
			b.noteForeign(v.Type())
		}
	case *types.Signature:
		if keys := b.keysOf(u, true); !b.foreign[keys[0]] {
			b.foreign[keys[0]], b.foreign[keys[1]] = true, true
			b.noteForeign(u.Params())
			b.noteForeign(u.Results())
		}
	}
}

func (b *builder) valuesOf(s *types.Signature) (found []*Func, foreign bool) {
	for _, key := range b.keysOf(s, false) {
		found, foreign = append(found, b.values[key]...), foreign || b.foreign[key]
	}
	return distinct(found), foreign
}

func distinct(list []*Func) []*Func {
	list = slices.DeleteFunc(list, func(f *Func) bool { return f == nil })
	slices.SortFunc(list, func(a, b *Func) int { return a.ID - b.ID })
	return slices.Compact(list)
}

// dispatch returns the methods with source that a call through an interface can run.
func (b *builder) dispatch(m *types.Func) (found []*Func) {
	for _, t := range b.implementers(m.Signature().Recv().Type().Underlying().(*types.Interface)) {
		found = append(found, b.functions[b.methodsOf(t)[m.Id()]])
	}
	return distinct(found)
}

// resolve works out what each call can run, once every function has been seen.
func (b *builder) resolve() {
	b.hookable = map[string]bool{"Error": true, "Unwrap": true, "Is": true, "As": true}
	for _, p := range b.Packages {
		for _, imported := range p.Types.Imports() {
			b.noteHooks(imported)
		}
	}
	for _, c := range b.calls {
		if c.static != nil && c.Summary != nil {
			b.noteForeign(c.signature.Results())
			for _, o := range c.operands {
				if s, ok := gotypes.Core(o.Type).(*types.Signature); ok {
					b.noteForeign(s.Params())
				}
			}
		}
	}
	for _, c := range b.calls {
		foreign := c.static != nil
		switch {
		case c.Summary == nil:
			continue
		case c.method != nil:
			c.Callees, c.Wrapped = b.dispatch(c.method), !b.own[c.method.Pkg()]
			foreign = c.method.Exported()
			for _, f := range c.Callees {
				f.Formals[0].Implied = f.Receiver
			}
		case c.Dynamic:
			c.Callees, foreign = b.valuesOf(c.signature)
		}
		// A type of the program's own that only its own interface asks for leaves nothing for a library to do.
		if c.method != nil && !c.Wrapped && len(c.Callees) > 0 && !slices.ContainsFunc(b.implementers(c.method.Signature().Recv().Type().Underlying().(*types.Interface)),
			func(t *types.Named) bool { return b.functions[b.methodsOf(t)[c.method.Id()]] == nil }) && !b.adopted[c.method.Name()] {
			foreign = false
		}
		if foreign {
			b.summarise(c)
		} else {
			c.Summary.Uses = []Slot{c.Invoke.Def}
		}
	}
	for _, o := range b.handed {
		var r reach
		b.follow(&r, o.Type)
		expose(b.callbacks(&r, []operand{o}, false))
	}
}

// followPanics makes what a function returns after recovering depend on whatever could have panicked below it.
func (b *builder) followPanics() {
	seen := map[*Func]bool{}
	var visit func(*Func)
	visit = func(f *Func) {
		if seen[f] {
			return
		}
		seen[f] = true
		for _, n := range f.Nodes {
			if n.Panics = n.risky; n.Op == Invoke {
				for _, callee := range slices.Concat(n.Call.Callees, n.Call.Callbacks) {
					visit(callee)
				}
			}
		}
	}
	for _, f := range b.Funcs {
		if slices.ContainsFunc(f.deferred, func(c *Call) bool { return slices.ContainsFunc(c.Callees, func(g *Func) bool { return g.recovers }) }) {
			for _, result := range f.Results {
				result.Implied = append(result.Implied, Panics)
			}
			visit(f)
		}
	}
}
