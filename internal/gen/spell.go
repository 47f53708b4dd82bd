package gen

import (
	"fmt"
	"go/types"
	"go/version"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
)

// A speller writes Go. It marks each package as ‹path›, so that only what is left in the end is imported.
type speller struct {
	*catalog
	imports map[string]string // names, by path
	taken   map[string]bool   // in the package's scope
	prefix  string            // for the names of imports, if they are not to be read
	renamed map[string]string // helpers

	variable func(guest.Value) string
}

var marked = regexp.MustCompile(`‹([^›]*)›`)

// resolve names the marked packages, and returns the declaration that imports them. No literal has the marks: they are escaped there.
func (sp *speller) resolve(text string) (code, imports string) {
	code = marked.ReplaceAllStringFunc(text, func(mark string) string {
		at := marked.FindStringSubmatch(mark)[1]
		for n := 1; sp.imports[at] == ""; n++ {
			name := sp.prefix + sp.packageName(at) + []string{"", "pkg", fmt.Sprint("pkg", n)}[min(n-1, 2)]
			if !sp.taken[name] && !slices.Contains(slices.Collect(maps.Values(sp.imports)), name) {
				sp.imports[at] = name
			}
		}
		return sp.imports[at]
	})
	var groups [2]string
	for _, at := range slices.Sorted(maps.Keys(sp.imports)) {
		line, group := strconv.Quote(at)+"\n", &groups[0]
		if sp.imports[at] != sp.packageName(at) {
			line = sp.imports[at] + " " + line
		}
		if sp.linked[at] != nil && !sp.linked[at].Standard {
			group = &groups[1]
		}
		*group += line
	}
	if len(sp.imports) == 1 {
		return code, "import " + groups[0] + groups[1]
	}
	return code, "import (\n" + groups[0] + "\n" + groups[1] + ")\n"
}

func (sp *speller) packageName(at string) string {
	if p := sp.linked[at]; p != nil {
		return p.Name
	}
	return path.Base(at)
}

func (sp *speller) qualify(p *types.Package) string {
	if p == sp.Types {
		return ""
	}
	return "‹" + p.Path() + "›"
}

var anyWord = regexp.MustCompile(`\bany\b`)

func (sp *speller) typ(t types.Type) string {
	text := types.TypeString(t, sp.qualify)
	if language := sp.Types.GoVersion(); language != "" && version.Compare(language, "go1.18") < 0 {
		return anyWord.ReplaceAllString(text, "interface{}")
	}
	return text
}

func (sp *speller) object(object types.Object) string {
	return strings.TrimPrefix(sp.qualify(object.Pkg())+"."+object.Name(), ".")
}

func (sp *speller) operation(o *op, args []string) string {
	switch o.form {
	case method:
		return args[0] + "." + o.name + "(" + strings.Join(args[1:], ", ") + ")"
	case get:
		return args[0] + "." + o.name
	case set:
		return args[0] + "." + o.name + " = " + args[1]
	case variable:
		return sp.object(o.object)
	case apply:
		return args[0] + "(" + strings.Join(args[1:], ", ") + ")"
	case snippet:
		return strings.Replace(helpers[o.name].use, o.name, sp.renamed[o.name], 1)
	}
	name := sp.object(o.object)
	if o.spelled {
		name += sp.typeArgs(o.typeArgs)
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

// A setting is how much the code around a literal says of its type.
type setting int

const (
	assigned setting = iota // it is given to something of its type
	alone                   // it must say its type itself
	element                 // of a composite literal
)

// value spells an argument, or what was seen of a result.
func (sp *speller) value(v guest.Value, t types.Type, in setting) string {
	switch {
	case isVariable(v):
		return sp.variable(v)
	case v.Kind == guest.Zero && !gotypes.IsBasic(t, types.IsConstType) && !gotypes.Is[*types.Struct](t) && !gotypes.Is[*types.Array](t):
		return sp.convert("nil", t, in == alone)
	case types.IsInterface(t):
		return sp.value(v, sp.types[v.Type].Type, alone)
	case v.Kind == guest.Pointer:
		inner := sp.value(v.Elems[0], t.Underlying().(*types.Pointer).Elem(), in)
		if name, isEmpty := strings.CutSuffix(inner, "{}"); in != element && isEmpty && !isPlain(t.Underlying().(*types.Pointer).Elem().Underlying().(*types.Struct)) {
			return "new(" + name + ")"
		} else if in != element {
			return "&" + inner
		}
		return inner
	case v.Kind == guest.Function:
		return sp.convert(sp.closure(v, t.Underlying().(*types.Signature)), t, in == alone && namedIn(t) != nil)
	case isBytes(t) && v.Kind == guest.Scalar && len(v.Text) > 1 && strings.Trim(v.Text, "\x00") == "":
		return fmt.Sprintf("make(%s, %d)", sp.typ(t), len(v.Text))
	case isBytes(t) && v.Kind == guest.Scalar:
		return sp.convert(quote(v.Text), t, true)
	case gotypes.IsBasic(t, types.IsConstType):
		return sp.scalar(v, t, in)
	}
	var parts []string
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for i, field := range v.Elems {
			if !isZero(field, u.Field(i).Type()) {
				parts = append(parts, u.Field(i).Name()+": "+sp.value(field, u.Field(i).Type(), assigned))
			}
		}
	case *types.Map:
		for pair := range slices.Chunk(v.Elems, 2) {
			parts = append(parts, sp.value(pair[0], u.Key(), element)+": "+sp.value(pair[1], u.Elem(), element))
		}
	case interface{ Elem() types.Type }:
		for _, part := range v.Elems {
			parts = append(parts, sp.value(part, u.Elem(), element))
		}
	}
	if in == element {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return sp.typ(t) + "{" + strings.Join(parts, ", ") + "}"
}

func isZero(v guest.Value, t types.Type) bool {
	if fields, ok := t.Underlying().(*types.Struct); ok && v.Kind == guest.List {
		for i, field := range v.Elems {
			if !isZero(field, fields.Field(i).Type()) {
				return false
			}
		}
		return true
	}
	return v.Kind == guest.Zero || v.Kind == guest.Scalar && v.Bits == 0 && v.Text == "" && gotypes.IsBasic(t, types.IsConstType)
}

func (sp *speller) convert(text string, t types.Type, needed bool) string {
	if name := sp.typ(t); needed && (name[0] == '*' || strings.HasPrefix(name, "func") || strings.Contains(name, "chan ")) {
		return "(" + name + ")(" + text + ")"
	} else if needed {
		return name + "(" + text + ")"
	}
	return text
}

func quote(text string) string {
	if len(text) > 12 {
		for _, size := range []int{1, 2, 3, 4} {
			if n := len(text) / size; n > 8 && strings.Repeat(text[:size], n) == text {
				return fmt.Sprintf("‹strings›.Repeat(%s, %d)", quote(text[:size]), n)
			}
		}
	}
	if strings.ContainsAny(text, "‹›") {
		return strconv.QuoteToASCII(text)
	} else if strings.ContainsAny(text, `"\`) && strconv.CanBackquote(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

// constantOf returns the constant of a type that has a value, if there is one.
func (c *catalog) constantOf(v guest.Value, t types.Type) *types.Const {
	if known, ok := c.known.At(t).(*typ); ok {
		for _, k := range known.constants {
			if named := c.scalar(known, k.Val()); named.Bits == v.Bits && named.Text == v.Text {
				return k
			}
		}
	}
	return nil
}

func (sp *speller) scalar(v guest.Value, t types.Type, in setting) string {
	text, implied := strconv.FormatInt(int64(v.Bits), 10), types.Int
	switch k, f, name := sp.constantOf(v, t), math.Float64frombits(v.Bits), t.String(); {
	case k != nil:
		return sp.object(k)
	case gotypes.IsBasic(t, types.IsString):
		if text, implied = quote(v.Text), types.String; text[0] != '"' && text[0] != '`' {
			in = alone
		}
	case gotypes.IsBasic(t, types.IsBoolean):
		text, implied = strconv.FormatBool(v.Bits != 0), types.Bool
	case gotypes.IsBasic(t, types.IsFloat) && math.IsNaN(f):
		text, implied, in = "‹math›.NaN()", types.Float64, alone
	case gotypes.IsBasic(t, types.IsFloat) && math.IsInf(f, 0):
		text, implied, in = fmt.Sprintf("‹math›.Inf(%v)", math.Copysign(1, f)), types.Float64, alone
	case gotypes.IsBasic(t, types.IsFloat):
		if text, implied = strconv.FormatFloat(f, 'g', -1, int(8*sp.Sizes.Sizeof(t))), types.Float64; in == alone && !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
	case (name == "rune" && utf8.ValidRune(rune(v.Bits)) || name == "byte" && v.Bits < utf8.RuneSelf) && (unicode.IsPrint(rune(v.Bits)) || unicode.IsSpace(rune(v.Bits))):
		if text, implied = strconv.QuoteRune(rune(v.Bits)), types.Rune; strings.ContainsAny(text, "‹›") {
			text = strconv.QuoteRuneToASCII(rune(v.Bits))
		}
	case gotypes.IsBasic(t, types.IsUnsigned) && int64(v.Bits) < 0:
		text = fmt.Sprintf("%#x", v.Bits)
	case name == "time.Duration" && v.Bits != 0 && int64(v.Bits)%1e9 == 0:
		return fmt.Sprintf("%d * ‹time›.Second", int64(v.Bits)/1e9)
	case limits[int64(v.Bits)] != "":
		text = "‹math›." + limits[int64(v.Bits)]
	}
	return sp.convert(text, t, in == alone && !types.Identical(t, types.Typ[implied]))
}

var limits = map[int64]string{math.MaxInt64: "MaxInt64", math.MinInt64: "MinInt64", math.MaxInt32: "MaxInt32", math.MinInt32: "MinInt32", math.MaxUint32: "MaxUint32"}

// closure spells a function that is passed to the package.
func (sp *speller) closure(v guest.Value, f *types.Signature) string {
	names := make([]string, f.Params().Len())
	name := func(i int) string {
		names[i] = string(rune('a' + i))
		return names[i]
	}
	var results, resultTypes, params []string
	for i, result := range v.Elems {
		t := f.Results().At(i).Type()
		switch resultTypes = append(resultTypes, sp.typ(t)); result.Kind {
		case guest.Echo:
			results = append(results, name(int(result.Bits)))
		case guest.Above:
			results = append(results, name(0)+" > "+sp.value(result.Elems[0], f.Params().At(0).Type(), assigned))
		case guest.Less, guest.Equal, guest.Compare, guest.Sum:
			results = append(results, name(0)+[]string{" < ", " == ", " - ", " + "}[result.Kind-guest.Less]+name(1))
		default:
			results = append(results, sp.value(result, t, assigned))
		}
	}
	for i, name := range names {
		t := sp.typ(f.Params().At(i).Type())
		if f.Variadic() && i == len(names)-1 {
			t = "..." + t[2:]
		}
		if name != "" {
			t = name + " " + t
		} else if strings.Join(names, "") != "" {
			t = "_ " + t
		}
		params = append(params, t)
	}
	if results == nil {
		return "func(" + strings.Join(params, ", ") + ") {}"
	}
	return fmt.Sprintf("func(%s) (%s) { return %s }", strings.Join(params, ", "), strings.Join(resultTypes, ", "), strings.Join(results, ", "))
}

// canState reports whether a test can spell what was seen of a value.
func (c *catalog) canState(v guest.Value, t types.Type) bool {
	if v.Kind == guest.Zero && !gotypes.Is[*types.Struct](t) || v.Kind >= guest.Opaque {
		return true
	} else if v.Kind == guest.Hidden || !c.canName(t) {
		return false
	}
	switch u := t.Underlying().(type) {
	case *types.Interface:
		return c.canState(v, c.types[v.Type].Type)
	case *types.Struct:
		for i, field := range v.Elems {
			if !c.canState(field, u.Field(i).Type()) {
				return false
			}
		}
		return !holds(t, locks)
	case *types.Map:
		for i, part := range v.Elems {
			if !c.canState(part, []types.Type{u.Key(), u.Elem()}[i%2]) {
				return false
			}
		}
	case interface{ Elem() types.Type }:
		return !slices.ContainsFunc(v.Elems, func(part guest.Value) bool { return !c.canState(part, u.Elem()) })
	}
	return true
}
