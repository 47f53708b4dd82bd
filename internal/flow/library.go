package flow

import (
	"cmp"
	"go/types"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gotypes"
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

// maxFollowed bounds the types that are followed from one value.
const maxFollowed = 5000

// follow adds what a value of a type leads to. It goes no further than an interface.
func (b *builder) follow(r *reach, t types.Type) {
	if r.seen == nil {
		r.seen = map[types.Type]bool{}
	}
	if t == nil || r.seen[t] || len(r.seen) > maxFollowed {
		return
	}
	r.seen[t] = true
	if p, ok := types.Unalias(t).(*types.TypeParam); ok {
		for _, argument := range b.arguments[p] {
			b.follow(r, argument)
		}
		return
	}
	named, _ := types.Unalias(t).(*types.Named)
	if named != nil && b.own[named.Obj().Pkg()] {
		r.hooks = append(r.hooks, named)
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		r.mutable = append(append(r.mutable, b.targets(u.Elem())...), b.leaves(u.Elem())...)
		if object, ok := types.Unalias(u.Elem()).(*types.Named); ok && object.Obj().Pkg() != nil && !b.own[object.Obj().Pkg()] &&
			!slices.Contains(selfContained, object.Obj().Pkg().Path()) {
			r.mutable = append(r.mutable, World)
		}
		b.follow(r, u.Elem())
	case *types.Slice:
		r.mutable = append(append(r.mutable, b.elements(u.Elem())...), b.leaves(u.Elem())...)
		b.follow(r, u.Elem())
	case *types.Array:
		b.follow(r, u.Elem())
	case *types.Map:
		r.mutable = append(r.mutable, b.entries(t)...)
		b.follow(r, u.Key())
		b.follow(r, u.Elem())
	case *types.Chan:
		r.mutable = append(r.mutable, b.entries(t)...)
		b.follow(r, u.Elem())
	case *types.Struct:
		if named != nil && !b.own[named.Obj().Pkg()] {
			for argument := range named.TypeArgs().Types() {
				b.follow(r, argument)
			}
		}
		for f := range u.Fields() {
			if named == nil || b.own[f.Pkg()] {
				b.follow(r, f.Type())
			}
		}
	case *types.Signature:
		r.functions = append(r.functions, u)
	case *types.Interface:
		if r.boxed = r.boxed || u.Empty(); !u.Empty() {
			r.hooks = append(r.hooks, b.implementers(u)...)
			if t != gotypes.Error && (named == nil || named.Obj().Pkg() != nil && !slices.Contains(selfContained, named.Obj().Pkg().Path())) {
				r.mutable = append(r.mutable, World) // it may hold a library's object
			}
		}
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
				b.follow(&b.boxes, t)
			}
			b.follow(&b.boxes, gotypes.Error)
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
		if s, ok := gotypes.Core(o.Type).(*types.Signature); o.function != nil {
			found = append(found, o.function)
		} else if ok {
			signatures = append(signatures, s)
		}
	}
	if len(operands) > 0 {
		signatures = append(signatures, functionFields(operands[0].Type)...)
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

// functionFields returns those that the program can set in an object of a library that keeps no state, as New in a sync.Pool.
func functionFields(t types.Type) (signatures []*types.Signature) {
	if s, ok := gotypes.Core(gotypes.Pointee(t)).(*types.Struct); ok {
		for f := range s.Fields() {
			if signature, ok := gotypes.Core(f.Type()).(*types.Signature); ok && f.Exported() && source.IsPure(f.Pkg().Path()) {
				signatures = append(signatures, signature)
			}
		}
	}
	return signatures
}

func expose(functions []*Func) {
	for _, f := range functions {
		f.Exposed = true
	}
}

// What the names of library functions say of their arguments.
const (
	reading = "Write* Fprint* Print* Sprint* Errorf Marshal* Equal* Compare* Contains* Index* LastIndex* Has* DeepEqual TypeOf String Len Is Unwrap Error Load"
	writing = "Append* Encode* Decode* Put* Read* Copy Sort* Insert Delete* Replace Reverse Compact* As Scan* Sscan* Unmarshal* CompareAndSwap* Expand*"

	// Outside the standard library only these are relied on. Another's Load or MarshalTo fills what it is given.
	conventional = "Write WriteString Fprint Fprintf Fprintln Print Printf Println Sprint Sprintf Sprintln Errorf Marshal MarshalIndent Equal Is"

	readingPackages = "bytes cmp errors math math/bits path path/filepath regexp strconv strings testing time unicode unicode/utf8 unicode/utf16 log log/slog slices maps"
	reflective      = "reflect text/template html/template net/rpc"
	printing        = "fmt log log/slog"
)

// A callee is a function without source, as far as its call names it.
type callee struct{ path, name string }

func (c *Call) callee() (fn callee) {
	if object := cmp.Or(c.static, c.method); object != nil {
		if fn.name = object.Name(); object.Pkg() != nil {
			fn.path = object.Pkg().Path()
		}
	}
	return fn
}

func (fn callee) is(names string) bool   { return source.Matches(names, fn.name) }
func (fn callee) isIn(paths string) bool { return source.Matches(paths, fn.path) }

func (fn callee) asserts() bool {
	return strings.HasSuffix(fn.path, "/assert") || strings.HasSuffix(fn.path, "/require") || strings.Contains(fn.path, "go-cmp")
}

// changes reports whether a call may change what one of its operands leads to. The first is the receiver.
func (b *builder) changes(c *Call, operand int) bool {
	fn, params := c.callee(), c.signature.Params()
	switch {
	case operand == 0 && !fn.isIn("testing regexp") && !fn.is("String Len Error Load Bytes"):
		return true
	case operand == 1 && c.operands[0].Type == nil && fn.is("Fprint* Write*") && fn.path != "os":
		return true
	case operand > 0 && operand <= params.Len() && isWriter(params.At(operand-1).Type()):
		return true
	case fn.asserts():
		return false
	case b.standard[fn.path]:
		return fn.is(writing) || !fn.is(reading) && !fn.isIn(readingPackages)
	}
	return !fn.is(conventional) && (operand > 0 || !fn.is(reading))
}

func isWriter(t types.Type) bool {
	i, ok := gotypes.Core(t).(*types.Interface)
	return ok && slices.ContainsFunc(slices.Collect(i.Methods()), func(m *types.Func) bool { return m.Name() == "Write" })
}

// summarise says what a call does if its callee has no source: unless more is known, it reads and changes all that it can reach.
func (b *builder) summarise(c *Call) {
	n, fn := c.Summary, c.callee()
	if fn.path == "sync" && c.operands[0].Type != nil && source.Matches("sync.Mutex sync.RWMutex sync.Cond sync.Locker", gotypes.Pointee(c.operands[0].Type).String()) {
		n.Unsteady = fn.is("Try*")
		return // they only say when
	}
	var all reach
	for i, o := range c.operands {
		var r reach
		b.follow(&r, o.Type)
		all.hooks, all.functions, all.boxed = append(all.hooks, r.hooks...), append(all.functions, r.functions...), all.boxed || r.boxed
		if n.Reads, n.Implied = append(n.Reads, r.mutable...), append(n.Implied, b.leaves(o.Type)...); r.boxed {
			n.Reads = append(n.Reads, boxedStored, boxedChanged)
		}
		if b.changes(c, i) {
			if n.Writes = append(n.Writes, r.mutable...); r.boxed {
				n.Writes = append(n.Writes, boxedChanged)
			}
		}
		// What is handed to a library as a stream may be written to by any later call. So may a flag's variable.
		if gotypes.Is[*types.Pointer](o.Type) && i > 0 && !fn.isIn("fmt io") && (strings.HasSuffix(fn.name, "Var") || strings.HasSuffix(fn.name, "VarP") || o.String() == "*strings.Builder") {
			b.unite(append(r.mutable, World)...)
		}
	}
	for result := range c.signature.Results().Variables() {
		if gotypes.Is[*types.Chan](result.Type()) {
			n.Writes = append(n.Writes, b.entries(result.Type())...)
		}
	}
	switch {
	case fn.path == "testing" || fn.asserts():
	case fn.isIn(printing) && !fn.is("S* Errorf Append* F* New*"):
		n.Output, n.Emits = true, true
	case fn == callee{"", "Error"} || source.IsPure(fn.path) || fn.path == "time" && fn.name != "AfterFunc" || fn.path == "path/filepath" && !fn.is("Walk* Glob Abs Eval*"):
	default:
		n.Reads, n.Writes = append(n.Reads, World), append(n.Writes, World)
	}
	n.risky, n.Output = true, n.Output || slices.Contains(n.Writes, World)
	n.Unsteady = fn.path != "testing" || fn.is("TempDir ArtifactDir Deadline AllocsPerRun Benchmark")
	if c.Callbacks = b.callbacks(&all, c.operands, fn.isIn(reflective)); fn.isIn(reflective) {
		b.note(n, "reflection is taken to read and change all that it is given, and to call any of its methods")
		n.Reads, n.Writes = append(n.Reads, World), append(n.Writes, World)
	}
	n.Emits = n.Emits || n.Output && fn.is("Fprint* Write WriteString WriteByte WriteRune")
	n.Opens = !n.Emits && !fn.isIn(printing) && fn.path != "testing" && slices.Contains(n.Reads, World) &&
		slices.ContainsFunc(c.operands, func(o operand) bool { return isText(o.Type) })
	if c.static != nil && b.own[c.static.Pkg()] {
		b.note(n, "a function without a body is taken to read and change all that it is given")
	}
	// A library that keeps state, or returns an object, may keep them too.
	var got reach
	for result := range c.signature.Results().Variables() {
		b.follow(&got, result.Type())
	}
	if slices.Contains(got.mutable, World) || len(got.functions) > 0 || slices.Contains(n.Writes, World) && !fn.isIn(printing) || fn.name == "Cleanup" {
		if expose(c.Callbacks); fn.path != "testing" {
			n.Writes = append(n.Writes, World)
		}
	}
}

// isText reports whether a type is a string or a list of them.
func isText(t types.Type) bool {
	if list, ok := gotypes.Core(t).(*types.Slice); ok {
		t = list.Elem()
	}
	return gotypes.IsBasic(gotypes.Core(t), types.IsString)
}
