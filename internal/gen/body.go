package gen

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
)

// A test is a candidate with the results that it checks.
type test struct {
	*candidate
	checked map[guest.Slot]bool
	subject int // the step that it is about
}

// statable lists the results that a test could check.
func (c *catalog) statable(one *candidate) (slots []guest.Slot) {
	for i, seen := range one.Seen {
		step, o := one.steps[i], c.opOf(one.steps[i])
		for k, v := range seen {
			if (o.own || step.Check || o.form == get || o.name == "Collect" || o.form == method) && c.canState(v, c.resultsOf(step)[k].Type) {
				slots = append(slots, step.Slot(k))
			}
		}
	}
	return slots
}

// subjectOf returns the last of the package's own calls that is no mere check, or else the first that is.
func (c *catalog) subjectOf(s sequence) int {
	for i, step := range slices.Backward(s) {
		if o := c.opOf(step); o.own && !step.Check && (!strings.HasPrefix(o.name, "New") || !slices.ContainsFunc(s[i:], func(later guest.Step) bool { return later.Check && c.opOf(later).own })) {
			return i
		} else if o.own && !step.Check {
			break
		}
	}
	if i := slices.IndexFunc(s, func(step guest.Step) bool { return step.Check && c.opOf(step).own }); i >= 0 {
		return i
	}
	return len(s) - 1
}

// isTelling reports whether a candidate shows more of what its subject did than that something is not nil.
func (c *catalog) isTelling(one *candidate) bool {
	statable := c.statable(one)
	for i := c.subjectOf(one.steps); i < len(one.Seen); i++ {
		for k, v := range one.Seen[i] {
			if v.Kind != guest.Opaque && slices.Contains(statable, one.steps[i].Slot(k)) {
				return true
			}
		}
	}
	return one.End == guest.Panicked
}

// newTests has each candidate check its subject's results, every error, and enough else to kill what no earlier one does.
func (c *catalog) newTests(chosen []*candidate) (tests []*test) {
	done := map[int]bool{}
	for _, one := range chosen {
		t, statable := &test{candidate: one, checked: map[guest.Slot]bool{}, subject: c.subjectOf(one.steps)}, c.statable(one)
		for i, seen := range one.Seen {
			failed := slices.ContainsFunc(seen, func(v guest.Value) bool { return v.Kind == guest.Failure })
			for k, v := range seen {
				slot := one.steps[i].Slot(k)
				t.checked[slot] = slices.Contains(statable, slot) && (c.resultsOf(one.steps[i])[k].Type == gotypes.Error || i >= t.subject && !failed && (v.Kind != guest.Opaque || !one.steps[i:].needs(slot)))
			}
		}
		for _, goal := range slices.Sorted(maps.Keys(one.goals)) {
			where := slices.DeleteFunc(slices.Clone(one.goals[goal]), func(slot guest.Slot) bool { return !slices.Contains(statable, slot) })
			if !done[goal] && len(where) > 0 && !slices.ContainsFunc(where, func(slot guest.Slot) bool { return t.checked[slot] }) {
				t.checked[where[0]] = true
			}
			done[goal] = true
		}
		if !slices.ContainsFunc(statable, func(slot guest.Slot) bool { return t.checked[slot] }) && one.End == guest.Done {
			t.checked[statable[len(statable)-1]] = true
		}
		tests = append(tests, t)
	}
	return tests
}

// A hole is a literal that could be a column of a table.
type hole struct {
	name, text string
	types.Type
}

// A body is the statements of a test.
type body struct {
	*speller
	*test
	columns []string // by hole: its field of the table, or nothing

	lines   []string
	holes   []hole
	names   map[guest.Slot]string
	inlined map[guest.Slot]guest.Step
	local   map[string]bool

	// Of the expression that is being spelled.
	fields  []hole // the columns in it
	wanting string // the name of the parameter that the present argument is for
	setting setting
}

// everyHole, in place of columns, leaves out every literal, which gives the shape of a test.
var everyHole = []string{}

func (sp *speller) newBody(t *test, columns []string) *body {
	b := &body{speller: sp, test: t, columns: columns, names: map[guest.Slot]string{}, inlined: map[guest.Slot]guest.Step{}, local: map[string]bool{}}
	sp.variable = b.reference
	for i := range t.steps {
		b.step(i)
	}
	return b
}

func (b *body) add(format string, args ...any) {
	b.lines = append(b.lines, fmt.Sprintf(format, args...))
}

// literal spells a value, or the column that stands for it. An argument that is a call or has variables in it is never a column.
func (b *body) literal(name string, v guest.Value, t types.Type, in setting) (text string, isColumn bool) {
	if v.Kind == guest.Function || uses([]guest.Value{v}, func(guest.Slot) bool { return true }) || !b.canName(t) || holds(t, locks) {
		return b.value(v, t, in), false
	}
	b.holes = append(b.holes, hole{name, b.value(v, t, assigned), t})
	if b.columns != nil && len(b.columns) == 0 {
		return "tt.(" + b.typ(t) + ")", true
	} else if b.columns != nil && b.columns[len(b.holes)-1] != "" {
		b.fields = append(b.fields, hole{text: "tt." + b.columns[len(b.holes)-1], Type: t})
		return "tt." + b.columns[len(b.holes)-1], true
	}
	return b.value(v, t, in), false
}

func (b *body) reference(v guest.Value) string {
	if step, ok := b.inlined[v.Bits]; ok {
		return b.expression(step, b.wanting, b.setting)
	}
	return map[guest.Kind]string{guest.Address: "&", guest.Content: "*"}[v.Kind] + b.names[v.Bits]
}

// expression spells what a step does. The name and the setting are those of the place where it stands.
func (b *body) expression(step guest.Step, name string, in setting) string {
	if step.Op == guest.Make {
		if step.Check && isVariable(step.Args[0]) {
			return b.reference(step.Args[0])
		}
		text, _ := b.literal(name, step.Args[0], b.types[step.Args[0].Type].Type, in)
		return text
	}
	o, args := b.ops[step.Op], []string(nil)
	for i, v := range step.Args {
		p, in := o.params[i], assigned
		if o.typeArgs != nil && !o.spelled && !gotypes.IsBasic(p.Type, types.IsInteger|types.IsString|types.IsBoolean) || i == 0 && o.form != call {
			in = alone
		}
		b.wanting, b.setting = cmp.Or(p.name, name), alone
		if !o.own && name != "" {
			b.wanting = name
		}
		if inlined, ok := b.inlined[v.Bits]; ok && isVariable(v) && inlined.Op == guest.Make && b.types[inlined.Args[0].Type] == p.typ {
			b.setting = in
		}
		switch isRest := o.variadic && i == len(step.Args)-1; {
		case i == 0 && o.form != call && isVariable(v):
			v.Kind = guest.Variable // Go takes its address, or follows it
			args = append(args, b.reference(v))
		case isRest && !isVariable(v) && v.Kind != guest.Scalar:
			for _, part := range v.Elems {
				text, _ := b.literal(b.wanting, part, p.Underlying().(*types.Slice).Elem(), in)
				args = append(args, text)
			}
		default:
			text, _ := b.literal(b.wanting, v, p.Type, in)
			if isRest {
				text += "..."
			} else if i == 0 && o.form != call && (text[0] == '&' || strings.HasSuffix(text, "}")) {
				text = "(" + text + ")"
			}
			args = append(args, text)
		}
	}
	return b.operation(o, args)
}

// users returns the arguments that have a result in them, and counts the checks that compare with it.
func (b *body) users(slot guest.Slot) (leaves []leaf, compared int) {
	leaves = slices.DeleteFunc(b.steps.leaves(), func(l leaf) bool { return !isVariable(*l.Value) || l.Bits != slot })
	for i, seen := range b.Seen {
		for k, v := range seen {
			if v.Kind == guest.Same && v.Bits == slot && b.checked[b.steps[i].Slot(k)] {
				compared++
			}
		}
	}
	return leaves, compared
}

// canInline reports whether a step reads best, and does the same, as part of the one argument that uses it.
func (b *body) canInline(i int) bool {
	step, o := b.steps[i], b.opOf(b.steps[i])
	leaves, compared := b.users(step.Slot(0))
	if len(leaves) != 1 || compared > 0 || len(b.resultsOf(step)) != 1 || b.checked[step.Slot(0)] || leaves[0].Kind != guest.Variable || o.form != call && o.form != variable && o.form != snippet {
		return false
	}
	user := b.steps[leaves[0].step]
	at := slices.IndexFunc(user.Args, func(v guest.Value) bool { return isVariable(v) && v.Bits == step.Slot(0) })
	isReceiver := at == 0 && b.opOf(user).form != call
	return o.form == variable && step.Op != guest.Make && b.opOf(user).form != set || at >= 0 && user.Op != guest.Make && (b.opOf(user).form != set || at > 0) && (b.End != guest.Panicked || leaves[0].step < len(b.steps)-1 || !o.own) &&
		!uses(step.Args, func(slot guest.Slot) bool { _, ok := b.inlined[slot]; return !ok }) &&
		(!isReceiver || step.Op != guest.Make && len(step.Args) < 3 || step.Op == guest.Make && step.Args[0].Kind == guest.Scalar)
}

// fresh returns a name for a variable that hides nothing which the test may need.
func (b *body) fresh(options ...string) string {
	for n := 1; ; n++ {
		for _, name := range options {
			if name != "" && n > 1 {
				name += strconv.Itoa(n)
			}
			if token.IsIdentifier(name) && !b.local[name] && !b.taken[name] && !b.isPackageName(name) && types.Universe.Lookup(name) == nil &&
				!slices.Contains(strings.Fields("_ t tt tests want a b c d"), name) {
				b.local[name] = true
				return name
			}
		}
	}
}

func (sp *speller) isPackageName(name string) bool {
	for path, p := range sp.linked {
		if p.Name == name && path != sp.Types.Path() {
			return true
		}
	}
	return slices.Contains(strings.Fields("testing reflect math strings errors iotest bytes context slices maps httptest crc32"), name)
}

func nounFor(t types.Type) string {
	name := typeName(t)
	if name == "" {
		switch {
		case isBytes(t):
			return "data"
		case gotypes.Is[*types.Slice](t):
			return "items"
		case gotypes.IsBasic(t, types.IsString):
			return "s"
		case gotypes.IsBasic(t, types.IsNumeric):
			return "n"
		}
		return "v"
	}
	upper := max(strings.IndexFunc(name+"a", unicode.IsLower), 1)
	if upper > 1 && upper < len(name) {
		upper--
	}
	return cmp.Or(map[string]string{"Buffer": "buf", "Context": "ctx", "ResponseRecorder": "rec", "Request": "req"}[name], strings.ToLower(name[:upper])+name[upper:])
}

func (b *body) step(i int) {
	step, o := b.steps[i], b.opOf(b.steps[i])
	if b.canInline(i) {
		b.inlined[step.Slot(0)] = step
		return
	}
	results := b.resultsOf(step)
	names, kept, named := make([]string, len(results)), 0, 0
	for k, result := range results {
		leaves, compared := b.users(step.Slot(k))
		hint := result.name
		if len(leaves) > 0 && step.Op == guest.Make {
			if user := b.steps[leaves[0].step]; user.Op != guest.Make {
				if at := slices.IndexFunc(user.Args, func(v guest.Value) bool { return isVariable(v) && v.Bits == step.Slot(k) }); at >= 0 {
					hint = b.ops[user.Op].params[at].name
				}
			}
		}
		switch names[k] = "_"; {
		case len(leaves)+compared > 0:
			noun := nounFor(result.Type)
			names[k], kept = b.fresh(hint, noun, noun[:1]), kept+1
		case !b.checked[step.Slot(k)]:
			continue
		case result.Type == gotypes.Error && !slices.Contains(names, "err"):
			names[k], b.local["err"] = "err", true
		case len(results) == 1:
			names[k] = "got"
		case gotypes.IsBasic(result.Type, types.IsBoolean) && k > 0:
			names[k] = b.fresh(hint, "ok")
		default:
			names[k] = b.fresh(hint, "got")
		}
		b.names[step.Slot(k)], named = names[k], named+1
	}
	b.fields = nil
	name := ""
	if step.Op == guest.Make {
		name = names[0]
	}
	code := b.expression(step, name, alone)
	label, verbs := b.label(o, code)
	if b.End == guest.Panicked && i == len(b.steps)-1 {
		b.add("defer func() {\nif recover() == nil {\n%s\n}\n}()", failure("Error", label+" did not panic", verbs))
		named = 0
	}
	switch {
	case named == 0 && (step.Op == guest.Make || o.form == get || o.form == variable || o.form == snippet || o.name == "String" || o.name == "Error" || !o.own && o.form == call) && len(results) == 1:
		b.add("_ = %s", code)
		return
	case named == 0:
		b.add("%s", code)
		return
	}
	start := strings.Join(names, ", ") + " := " + code
	if named > 1 || kept > 0 || len(results) > 1 && !slices.Contains(names, "err") {
		b.add("%s", start)
		start = ""
	}
	// An error comes first, since the other results may mean nothing without it.
	for _, errors := range []bool{true, false} {
		for k, result := range results {
			if b.checked[step.Slot(k)] && (result.Type == gotypes.Error) == errors {
				what := label
				if len(results) > 1 && !errors && (named > 2 || !slices.Contains(names, "err")) {
					what = label + ": " + names[k]
				}
				b.check(start, names[k], b.Seen[i][k], result.Type, what, verbs)
			}
		}
	}
}

// label turns a call into the start of a message, as a format with the columns that it has.
func (b *body) label(o *op, code string) (format string, args []string) {
	if format = marked.ReplaceAllStringFunc(code, func(mark string) string { return b.packageName(marked.FindStringSubmatch(mark)[1]) }); len(format) > 44 || strings.Contains(format, "func(") {
		if len(o.params) > 0 {
			return o.name + "(...)", nil
		}
		return cmp.Or(o.name, "the value"), nil
	}
	format = strings.ReplaceAll(format, "%", "%%")
	for _, column := range b.fields {
		if strings.Contains(format, column.text) {
			format, args = strings.Replace(format, column.text, verbFor(column.Type), 1), append(args, column.text)
		}
	}
	return format, args
}

func verbFor(t types.Type) string {
	switch {
	case isText(t) || t.String() == "rune" || t.String() == "[]string" || t.String() == "[][]string":
		return "%q"
	case types.IsInterface(t):
		return "%#v"
	case gotypes.Is[*types.Struct](t) || namedIn(t) != nil && gotypes.Is[*types.Struct](namedIn(t)):
		return "%+v"
	}
	return "%v"
}

func failure(how, format string, args []string) string {
	text := strconv.Quote(format)
	if strings.Contains(format, `"`) && strconv.CanBackquote(format) {
		text = "`" + format + "`"
	}
	if !strings.Contains(format, "%") {
		return fmt.Sprintf("t.%s(%s)", how, text)
	}
	return fmt.Sprintf("t.%sf(%s)", how, strings.Join(append([]string{text}, args...), ", "))
}

// check adds the statement that compares a result with what was seen. It begins with start, if that is not empty.
func (b *body) check(start, got string, seen guest.Value, t types.Type, label string, verbs []string) {
	emit := func(how, condition, format string, args ...string) {
		if start != "" {
			condition = start + "; " + condition
		}
		b.add("if %s {\n%s\n}", condition, failure(how, label+format, slices.Concat(verbs, args)))
	}
	wanting := func(name string, v guest.Value, t types.Type) string {
		text, isColumn := b.literal(name, v, t, alone)
		if isColumn || len(b.value(v, t, assigned)) <= 24 && gotypes.IsBasic(t, types.IsConstType) {
			if !isColumn {
				text = b.value(v, t, assigned)
			}
			return text
		}
		if left, right, _ := strings.Cut(start, " := "); start == "" {
			start = "want := " + parenthesised(text)
		} else if !strings.Contains(left, ",") {
			start = left + ", want := " + right + ", " + parenthesised(text)
		} else {
			return text
		}
		return "want"
	}
	if left, right, ok := strings.Cut(start, " := "); ok {
		start = left + " := " + parenthesised(right)
	}
	name, stringType := "want", types.Typ[types.String]
	if got != "got" && got != "err" {
		name += strings.ToUpper(got[:1]) + got[1:]
	}
	switch f := math.Float64frombits(seen.Bits); {
	case seen.Kind == guest.Zero && t == gotypes.Error:
		emit("Fatal", got+" != nil", ": %v", got)
	case seen.Kind == guest.Zero:
		emit("Error", got+" != nil", " is not nil")
	case seen.Kind == guest.Opaque:
		emit("Fatal", got+" == nil", map[bool]string{true: " did not fail", false: " is nil"}[t == gotypes.Error])
	case seen.Kind == guest.Same:
		emit("Error", got+" != "+b.names[seen.Bits], " is not "+b.names[seen.Bits])
	case seen.Kind == guest.Failure && seen.Bits > 0:
		want := b.object(b.errors[seen.Bits-1])
		emit("Error", fmt.Sprintf("!‹errors›.Is(%s, %s)", got, want), ": got error %v, want %v", got, want)
	case seen.Kind == guest.Failure:
		want := wanting("wantErr", guest.Value{Kind: guest.Scalar, Text: seen.Text}, stringType)
		emit("Error", fmt.Sprintf("%s == nil || %[1]s.Error() != %s", got, want), ": got error %v, want %q", got, want)
	case seen.Kind == guest.Sized:
		want := wanting("wantLen", guest.Value{Kind: guest.Scalar, Bits: seen.Bits}, types.Typ[types.Int])
		if want == "0" {
			emit("Error", "len("+got+") != 0", " = %v, want it empty", got)
		} else {
			emit("Error", fmt.Sprintf("len(%s) != %s", got, want), " has length %d, want %d", "len("+got+")", want)
		}
	case isBytes(t):
		want := wanting(name, seen, stringType)
		emit("Error", fmt.Sprintf("string(%s) != %s", got, want), " = %q, want %q", got, want)
	case seen.Kind == guest.Pointer && seen.Elems[0].Kind == guest.Scalar && !types.IsInterface(t):
		want := wanting(name, seen.Elems[0], t.Underlying().(*types.Pointer).Elem())
		emit("Error", fmt.Sprintf("%s == nil || !‹reflect›.DeepEqual(*%[1]s, %s)", got, b.convert(want, t.Underlying().(*types.Pointer).Elem(), true)), " does not point to %v", want)
	case gotypes.IsBasic(t, types.IsFloat) && math.IsNaN(f):
		emit("Error", "!‹math›.IsNaN("+b.convert(got, types.Typ[types.Float64], t != types.Typ[types.Float64])+")", " = %v, want NaN", got)
	case gotypes.IsBasic(t, types.IsFloat) && len(b.value(seen, t, assigned)) > 8 && !math.IsInf(f, 0):
		// Another processor may round differently.
		want := wanting(name, seen, t)
		ratio := b.convert(got+"/"+want, types.Typ[types.Float64], t != types.Typ[types.Float64])
		emit("Error", fmt.Sprintf("!(‹math›.Abs(%s-1) < 1e-%d)", ratio, b.Sizes.Sizeof(t)+1), " = %v, want %v", got, want)
	case gotypes.IsBasic(t, types.IsConstType):
		switch want := wanting(name, seen, t); {
		case want == "true" || want == "false":
			emit("Error", map[string]string{"true": "!"}[want]+got, fmt.Sprintf(" = %t, want %s", want != "true", want))
		case want == "want" || strings.HasPrefix(want, "tt.") || strings.Contains(want, "‹"):
			emit("Error", got+" != "+want, " = "+verbFor(t)+", want "+verbFor(t), got, want)
		default:
			emit("Error", got+" != "+want, " = "+verbFor(t)+", want "+strings.ReplaceAll(want, "%", "%%"), got)
		}
	case types.IsInterface(t) && seen.Kind == guest.Scalar && !isBytes(b.types[seen.Type].Type):
		want := wanting(name, seen, t)
		emit("Error", got+" != "+want, " = %#v, want %#v", got, want)
	default:
		want := wanting(name, seen, t)
		emit("Error", fmt.Sprintf("!‹reflect›.DeepEqual(%s, %s)", got, want), " = "+verbFor(t)+", want "+verbFor(t), got, want)
	}
}

// parenthesised keeps a composite literal from being taken for the block of an if.
func parenthesised(code string) string {
	if brace := strings.Index(code, "{"); brace >= 0 && !strings.ContainsAny(code[:brace], "(\"`") && !strings.HasPrefix(code, "[") && !strings.HasPrefix(code, "map[") {
		return "(" + code + ")"
	}
	return code
}
