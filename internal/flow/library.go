package flow

import (
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/source"
)

// A reach is what code without source can get at from some values.
type reach struct {
	mutable   []Class // memory that they lead to
	boxed     bool    // and whatever an empty interface can hold
	hooks     []*types.Named
	functions []*types.Signature
	seen      map[types.Type]bool
}

// selfContained are the libraries whose objects keep their state to themselves, and to no file or other object.
var selfContained = strings.Fields("container/list container/ring math/big net/netip net/url regexp strings sync sync/atomic testing time unicode")

// follow adds what a value of a type leads to. Unless deep, it goes no further than an interface.
func (b *builder) follow(r *reach, t types.Type, deep bool) {
	if r.seen == nil {
		r.seen = map[types.Type]bool{}
	}
	if t == nil || r.seen[t] || len(r.seen) > 5000 {
		return
	}
	r.seen[t] = true
	if p, ok := types.Unalias(t).(*types.TypeParam); ok {
		for _, argument := range b.arguments[p] {
			b.follow(r, argument, deep)
		}
		return
	}
	named, _ := types.Unalias(t).(*types.Named)
	if named != nil && b.own[named.Obj().Pkg()] {
		r.hooks = append(r.hooks, named)
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		r.mutable = slices.Concat(r.mutable, b.targets(u.Elem()), b.leaves(u.Elem()))
		if object, ok := types.Unalias(u.Elem()).(*types.Named); ok && object.Obj().Pkg() != nil && !b.own[object.Obj().Pkg()] &&
			!slices.Contains(selfContained, object.Obj().Pkg().Path()) {
			r.mutable = append(r.mutable, World)
		}
		b.follow(r, u.Elem(), deep)
	case *types.Slice:
		r.mutable = slices.Concat(r.mutable, b.elements(u.Elem()), b.leaves(u.Elem()))
		b.follow(r, u.Elem(), deep)
	case *types.Array:
		b.follow(r, u.Elem(), deep)
	case *types.Map:
		r.mutable = append(r.mutable, b.entries(t)...)
		b.follow(r, u.Key(), deep)
		b.follow(r, u.Elem(), deep)
	case *types.Chan:
		r.mutable = append(r.mutable, b.entries(t)...)
		b.follow(r, u.Elem(), deep)
	case *types.Struct:
		if named != nil && !b.own[named.Obj().Pkg()] {
			for argument := range named.TypeArgs().Types() {
				b.follow(r, argument, deep)
			}
		}
		for f := range u.Fields() {
			if named == nil || b.own[f.Pkg()] {
				b.follow(r, f.Type(), deep)
			}
		}
	case *types.Signature:
		r.functions = append(r.functions, u)
	case *types.Interface:
		if r.boxed = r.boxed || u.Empty(); !u.Empty() {
			r.hooks = append(r.hooks, b.implementers(u)...)
			if t != errorType && (named == nil || named.Obj().Pkg() != nil && !slices.Contains(selfContained, named.Obj().Pkg().Path())) {
				r.mutable = append(r.mutable, World) // it may hold a library's object
			}
		}
	}
}

var errorType = types.Universe.Lookup("error").Type()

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

func isGeneric(t types.Type, depth int) bool {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return true
	case *types.Named:
		return slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), func(a types.Type) bool { return isGeneric(a, depth+1) })
	case *types.Map:
		return isGeneric(t.Key(), depth+1) || isGeneric(t.Elem(), depth+1)
	case *types.Signature:
		return isGeneric(t.Params(), depth+1) || isGeneric(t.Results(), depth+1)
	case *types.Tuple:
		return slices.ContainsFunc(slices.Collect(t.Variables()), func(v *types.Var) bool { return isGeneric(v.Type(), depth+1) })
	case interface{ Elem() types.Type }:
		return isGeneric(t.Elem(), depth+1)
	}
	return false
}

// keysOf returns the keys under which a function value of a signature is listed, or those under which a call finds it.
func (b *builder) keysOf(s *types.Signature, listed bool) []string {
	switch generic := isGeneric(s, 0); {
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
	if s, ok := core(t).(*types.Signature); ok {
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
	switch u := core(t).(type) {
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
				if s, ok := core(o.Type).(*types.Signature); ok {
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
		b.follow(&r, o.Type, false)
		b.expose(b.callbacks(&r, []operand{o}, false))
	}
}

// noteHooks collects the names of the methods that a library can call through its interfaces, and those that its own types have.
func (b *builder) noteHooks(p *types.Package) {
	if b.own[p] || b.hookable["package "+p.Path()] {
		return
	}
	b.hookable["package "+p.Path()] = true
	for _, name := range p.Scope().Names() {
		if t, ok := p.Scope().Lookup(name).(*types.TypeName); ok {
			if i, ok := t.Type().Underlying().(*types.Interface); ok {
				for m := range i.Methods() {
					b.hookable[m.Name()], b.adopted[m.Name()] = true, true
				}
			} else if named, ok := t.Type().(*types.Named); ok {
				for m := range named.Methods() {
					b.adopted[m.Name()] = true
				}
			}
		}
	}
	for _, imported := range p.Imports() {
		b.noteHooks(imported)
	}
}

// callbacks returns the functions that a library can get hold of from some operands.
func (b *builder) callbacks(r *reach, operands []operand, reflective bool) (found []*Func) {
	hooks := r.hooks
	if r.boxed {
		if b.boxes.seen == nil {
			for _, t := range b.boxed {
				b.follow(&b.boxes, t, true)
			}
			b.follow(&b.boxes, errorType, true)
		}
		hooks = slices.Concat(hooks, b.boxes.hooks)
	}
	seen := map[*types.Named]bool{}
	for _, t := range hooks {
		if !seen[t] {
			seen[t] = true
			for _, m := range b.methodsOf(t) {
				if m.Exported() && (reflective || b.hookable[m.Name()]) {
					found = append(found, b.functions[m])
				}
			}
		}
	}
	signatures := []*types.Signature(nil)
	for _, o := range operands {
		if s, ok := core(o.Type).(*types.Signature); o.function != nil {
			found = append(found, o.function)
		} else if ok {
			signatures = append(signatures, s)
		}
	}
	if reflective && r.boxed {
		signatures = slices.Concat(signatures, r.functions, b.boxes.functions)
	}
	for _, s := range signatures {
		values, _ := b.valuesOf(s)
		found = append(found, values...)
	}
	return distinct(found)
}

func (b *builder) expose(functions []*Func) {
	for _, f := range functions {
		f.Exposed = true
	}
}

func among(name, list string) bool { return source.Matches(list, name) }

// What the names of standard functions, and of the methods that follow their conventions, say of their arguments.
const (
	reading = "Write* Fprint* Print* Sprint* Errorf Marshal* Equal* Compare* Contains* Index* LastIndex* Has* DeepEqual TypeOf String Len Is Unwrap Error Load"
	writing = "Append* Encode* Decode* Put* Read* Copy Sort* Insert Delete* Replace Reverse Compact* As Scan* Sscan* Unmarshal*"

	readingPackages = "bytes cmp errors math math/bits path path/filepath regexp strconv strings testing time unicode unicode/utf8 unicode/utf16 log log/slog slices maps"
	reflective      = "reflect text/template html/template net/rpc"
	printing        = "fmt log log/slog"
)

// summarise says what a call does if its callee has no source: unless more is known, it reads and changes all that it can reach.
func (b *builder) summarise(c *Call) {
	n, path, name := c.Summary, "", ""
	if fn := c.static; fn != nil || c.method != nil {
		if fn == nil {
			fn = c.method
		}
		if name = fn.Name(); fn.Pkg() != nil {
			path = fn.Pkg().Path()
		}
	}
	if receiver := c.operands; path == "sync" && len(receiver) > 0 && receiver[0].Type != nil && among(strings.TrimPrefix(pointee(receiver[0].Type).String(), "sync."), "Mutex RWMutex Cond Locker") {
		return // they only say when
	}
	asserts := strings.HasSuffix(path, "/assert") || strings.HasSuffix(path, "/require") || strings.Contains(path, "go-cmp")
	onlyReads := asserts || among(name, reading) || among(path, readingPackages) && !among(name, writing)
	var all reach
	for i, o := range c.operands {
		var r reach
		b.follow(&r, o.Type, false)
		all.hooks, all.functions, all.boxed = append(all.hooks, r.hooks...), append(all.functions, r.functions...), all.boxed || r.boxed
		if n.Reads, n.Implied = append(n.Reads, r.mutable...), append(n.Implied, b.leaves(o.Type)...); r.boxed {
			n.Reads = append(n.Reads, boxedStored, boxedChanged)
		}
		isTarget := i == 0 && path != "testing" && path != "regexp" && !among(name, "String Len Error Load Bytes") ||
			i == 1 && c.operands[0].Type == nil && among(name, "Fprint* Write*") && path != "os"
		if isTarget || !onlyReads {
			if n.Writes = append(n.Writes, r.mutable...); r.boxed {
				n.Writes = append(n.Writes, boxedChanged)
			}
		}
		// What is handed to a library as a stream may be written to by any later call. So may a flag's variable.
		if isPointer(o.Type) && i > 0 && !among(path, "fmt io") && (strings.HasSuffix(name, "Var") || strings.HasSuffix(name, "VarP") || o.String() == "*strings.Builder") {
			b.unite(append(r.mutable, World)...)
		}
	}
	for result := range c.signature.Results().Variables() {
		if is[*types.Chan](result.Type()) {
			n.Writes = append(n.Writes, b.entries(result.Type())...)
		}
	}
	switch prints := among(path, printing) && !among(name, "S* Errorf Append* F* New*") || path == "testing" || asserts; {
	case prints:
		n.Output = path != "testing" && !asserts
		n.Emits = n.Output
	case name == "Error" && path == "" || source.IsPure(path) || path == "time" && name != "AfterFunc" || path == "path/filepath" && !among(name, "Walk* Glob Abs Eval*"):
	default:
		n.Reads, n.Writes = append(n.Reads, World), append(n.Writes, World)
	}
	n.risky, n.Output, n.Unsteady = true, n.Output || slices.Contains(n.Writes, World), path != "testing"
	isReflective := among(path, reflective)
	if c.Callbacks = b.callbacks(&all, c.operands, isReflective); isReflective {
		b.Notes = append(b.Notes, Note{n, "reflection is taken to read and change all that it is given, and to call any of its methods"})
		n.Reads, n.Writes = append(n.Reads, World), append(n.Writes, World)
	}
	n.Emits = n.Emits || n.Output && among(name, "Fprint* Write WriteString WriteByte WriteRune")
	n.Opens = !n.Emits && !among(path, printing) && path != "testing" && slices.Contains(n.Reads, World) &&
		slices.ContainsFunc(c.operands, func(o operand) bool { return isText(o.Type) })
	if c.static != nil && b.own[c.static.Pkg()] {
		b.Notes = append(b.Notes, Note{n, "a function without a body is taken to read and change all that it is given"})
	}
	// A library that keeps state, or returns an object, may keep them too.
	if keeps := slices.ContainsFunc(c.Results, func(r *Node) bool {
		var got reach
		b.follow(&got, c.signature.Results().At(r.Element).Type(), false)
		return slices.Contains(got.mutable, World) || len(got.functions) > 0
	}); keeps || slices.Contains(n.Writes, World) && !among(path, printing) || name == "Cleanup" {
		b.expose(c.Callbacks)
		if n.Writes = append(n.Writes, World); path == "testing" {
			n.Writes = n.Writes[:len(n.Writes)-1]
		}
	}
}

// isText reports whether a type is a string or a list of them.
func isText(t types.Type) bool {
	if list, ok := core(t).(*types.Slice); ok {
		t = list.Elem()
	}
	basic, ok := core(t).(*types.Basic)
	return ok && basic.Info()&types.IsString != 0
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
