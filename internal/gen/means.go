package gen

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// usual are the standard library's ways to a value that a test may need. Each counts if the package links the first path.
var usual = map[string]string{
	"io":        "strings.NewReader bytes.Buffer testing/iotest.ErrReader testing/iotest.OneByteReader testing/iotest.DataErrReader io.NopCloser io.EOF io.ErrUnexpectedEOF",
	"":          "errors.New slices.Collect maps.Collect",
	"bytes":     "bytes.NewBufferString bytes.NewReader",
	"bufio":     "bufio.NewReader bufio.NewWriter bufio.NewScanner",
	"context":   "context.Background",
	"iter":      "slices.Values",
	"sort":      "sort.IntSlice",
	"hash":      "hash/crc32.NewIEEE",
	"math/big":  "math/big.NewInt math/big.NewRat math/big.NewFloat",
	"math/rand": "math/rand.New math/rand.NewSource",
	"time":      "time.Date time.UTC",
	"regexp":    "regexp.MustCompile",
	"reflect":   "reflect.ValueOf reflect.TypeOf",
	"net":       "net.ParseIP",
	"net/netip": "net/netip.ParseAddr",
	"net/url":   "net/url.Parse",
	"net/http":  "net/http/httptest.NewRecorder net/http/httptest.NewRequest net/http.NotFoundHandler",
}

// usualFor returns those that a package may need, and their import paths.
func usualFor(p *source.Package) (names, paths []string) {
	for _, linked := range append(p.Linked(), nil) {
		key := ""
		if linked != nil {
			key = linked.ImportPath
		}
		for name := range strings.FieldsSeq(usual[key]) {
			names, paths = append(names, name), append(paths, name[:strings.LastIndex(name, ".")])
		}
	}
	slices.Sort(names)
	return names, append(paths, "io")
}

func (c *catalog) lookUp(name string) types.Object {
	dot := strings.LastIndex(name, ".")
	p, err := c.Importer.Import(name[:dot])
	if err != nil {
		return nil
	}
	return p.Scope().Lookup(name[dot+1:])
}

// isWanted reports whether the package's own operations, or the means to them, take a type: that very one, or else an interface too.
func (c *catalog) isWanted(t types.Type, exactly bool) bool {
	return slices.ContainsFunc(c.ops, func(o *op) bool {
		return exactly && o.form == call && slices.ContainsFunc(o.params, func(p parameter) bool { return types.Identical(p.Type, t) })
	}) || !exactly && slices.ContainsFunc(c.types, func(want *typ) bool {
		return !isAny(want.Type) && types.AssignableTo(t, want.Type) && typeName(want.Type) != "Stringer"
	})
}

func isAny(t types.Type) bool {
	contract, ok := t.Underlying().(*types.Interface)
	return ok && contract.Empty()
}

// A helper is a declaration in the test file, with the harness's form of it.
type helper struct{ gives, use, declaration, harness string }

var helpers = map[string]helper{
	"failingWriter": {
		"io.Writer", "failingWriter{}",
		"// failingWriter refuses every write.\ntype failingWriter struct{}\n\nfunc (failingWriter) Write([]byte) (int, error) { return 0, ‹errors›.New(\"write failed\") }\n",
		"func() ‹io›.Writer { return _winnowGuest.FailingWriter{} }",
	},
	"canceledContext": {
		"context.Context", "canceledContext()",
		"func canceledContext() ‹context›.Context {\n\tctx, cancel := ‹context›.WithCancel(‹context›.Background())\n\tcancel()\n\treturn ctx\n}\n",
		"func() ‹context›.Context { ctx, cancel := ‹context›.WithCancel(‹context›.Background()); cancel(); return ctx }",
	},
}

func (c *catalog) addUsual() {
	names, _ := usualFor(c.Package)
	for _, name := range names {
		switch object := c.lookUp(name).(type) {
		case *types.Func:
			if instance, _ := instantiate(object.Type(), object.Signature().TypeParams()); instance != nil && object.Name() != "Collect" &&
				!c.has(object) && c.isWanted(instance.(*types.Signature).Results().At(0).Type(), source.Matches("bytes.New* bufio.*", name)) {
				c.addObject(object, false)
			}
		case *types.Var:
			if !c.has(object) && c.isWanted(object.Type(), false) {
				c.addObject(object, false)
			}
		case *types.TypeName:
			if t := object.Type(); c.isWanted(t, false) {
				c.typeOf(t)
			} else if c.isWanted(types.NewPointer(t), false) {
				c.typeOf(types.NewPointer(t))
			}
		}
	}
	for _, name := range []string{"canceledContext", "failingWriter"} {
		if gives := c.lookUp(helpers[name].gives); gives != nil && c.known.At(gives.Type()) != nil && !c.has(gives) {
			c.add(&op{form: snippet, name: name, object: gives}, nil, returning(gives.Type()))
		}
	}
}

// addAsserted adds the types that the package looks for in interfaces, and the usual ones.
func (c *catalog) addAsserted() {
	anything := types.Universe.Lookup("any").Type()
	for _, t := range append(simple[:5:5], types.NewSlice(simple[0]), types.NewSlice(simple[1]), types.NewSlice(anything), types.NewMap(simple[1], anything)) {
		c.asserted = append(c.asserted, c.typeOf(t))
	}
	for _, d := range c.declarations {
		for node := range ast.Preorder(d.Node) {
			var listed []ast.Expr
			if clause, ok := node.(*ast.CaseClause); ok {
				listed = clause.List
			} else if assertion, ok := node.(*ast.TypeAssertExpr); ok {
				listed = append(listed, assertion.Type)
			}
			for _, e := range listed {
				if t := c.Info.Types[e]; t.IsType() && c.canName(t.Type) && !types.IsInterface(t.Type) && !isHidden(t.Type) && !slices.Contains(c.asserted, c.typeOf(t.Type)) {
					c.asserted = append(c.asserted, c.typeOf(t.Type))
				}
			}
		}
	}
}

func isHidden(t types.Type) bool {
	named := namedIn(t)
	return named != nil && named.Obj().Pkg() != nil && !named.Obj().Exported()
}

// fit says how a variable of one type can be given for another: as it is, by its address, by its content, or else not at all.
func (c *catalog) fit(have, want *typ) guest.Kind {
	if have.structName != want.structName && have.structName != nil && want.structName != nil {
		return guest.Zero // most pairs in a large package, which are too many to remember
	}
	how, known := c.fits[[2]*typ{have, want}]
	if !known {
		switch pointer, isPointer := have.Underlying().(*types.Pointer); {
		case types.AssignableTo(have.Type, want.Type) && !holds(have.Type, locks):
			how = guest.Variable
		case !types.IsInterface(have.Type) && types.AssignableTo(types.NewPointer(have.Type), want.Type):
			how = guest.Address
		case isPointer && types.Identical(pointer.Elem(), want.Type) && !holds(want.Type, locks):
			how = guest.Content
		}
		c.fits[[2]*typ{have, want}] = how
	}
	return how
}

// hasLiteral reports whether a test can write a value of a type, other than nil, without a call.
func (c *catalog) hasLiteral(t *typ) bool {
	if !t.nameable || isHidden(t.Type) && !gotypes.IsBasic(t.Type, types.IsConstType) {
		return false
	}
	switch u := t.Underlying().(type) {
	case *types.Chan:
		return false
	case *types.Interface:
		return len(t.standIns) > 0
	case *types.Pointer:
		return !types.IsInterface(u.Elem()) && c.hasLiteral(c.typeOf(u.Elem()))
	case *types.Struct:
		named := namedIn(t.Type)
		return named == nil || c.isNear(named.Obj().Pkg()) || isPlain(u) || source.Matches(usableZeros, named.String())
	}
	return true
}

// connect works out how each type can be had, and drops the operations that need one that cannot.
func (c *catalog) connect() {
	for _, t := range c.types {
		if named, ok := types.Unalias(t.Type).(*types.Named); ok && t.nameable && gotypes.IsBasic(named, types.IsConstType) {
			t.constants = append(t.constants, slices.DeleteFunc(gotypes.Constants(named), func(k *types.Const) bool { return !k.Exported() })...)
		}
		for _, other := range c.types {
			if types.IsInterface(t.Type) && !types.IsInterface(other.Type) && c.fit(other, t) == guest.Variable && c.hasLiteral(other) && !isHidden(other.Type) && (!isAny(t.Type) || slices.Contains(c.asserted, other)) {
				t.standIns = append(t.standIns, other)
			}
		}
		if c.hasLiteral(t) {
			t.depth = 0
		}
		for _, o := range c.ops {
			for i, result := range o.results {
				if c.fit(result.typ, t) != guest.Zero && !isAny(t.Type) && (result.Type != gotypes.Error || !o.own) && !o.hidden {
					t.producers, t.built = append(t.producers, producer{o, i}), t.built || o.form == call && o.own && namedIn(t.Type) != nil && gotypes.Is[*types.Struct](namedIn(t.Type))
				}
			}
			if (o.form == get || o.form == method || o.name == "Collect") && len(o.params) == 1 && len(o.results) > 0 && c.fit(t, o.params[0].typ) != guest.Zero &&
				(o.form != method || types.IsInterface(t.Type) == types.IsInterface(o.params[0].Type)) {
				t.checks = append(t.checks, o)
			}
		}
	}
	for range 6 {
		for _, t := range c.types {
			for _, p := range t.producers {
				t.depth = min(t.depth, p.depth()+1)
			}
		}
	}
	for _, o := range c.ops {
		if i := slices.IndexFunc(o.params, func(p parameter) bool { return p.depth >= none }); i >= 0 && o.depth() >= none {
			o.banned = true
			c.note(o, "nothing here makes a "+types.TypeString(o.params[i].Type, (*types.Package).Name))
		}
		for _, d := range o.reach {
			if words := c.wordsOf(d); words != nil && len(o.words) < 200 {
				o.words = append(o.words, words)
			}
		}
	}
}

func (o *op) depth() (most int) {
	for _, p := range o.params {
		most = max(most, p.depth)
	}
	return most
}
