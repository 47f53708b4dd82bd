package render

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/winnow/winnow/internal/design"
	"github.com/winnow/winnow/internal/machine"
	"github.com/winnow/winnow/internal/pict"
)

// A skeleton is a table-driven test whose cases are skipped until someone fills them in.
type skeleton struct {
	pkg, name string
	imports   map[string]string // names by path; those that go unused are left out
	types     string
	fields    []string
	taken     map[string]bool
	cases     [][]string
	body      string
}

func newSkeleton(pkg, name string) *skeleton {
	return &skeleton{pkg: pkg, name: name, imports: map[string]string{"testing": "testing"}, taken: map[string]bool{"name": true}, fields: []string{"name string"}}
}

// camel joins the words of some text.
func camel(text string) (joined []rune) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		joined = append(append(joined, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	return joined
}

// field adds one, and returns the name that it gets.
func (s *skeleton) field(text, typ string) string {
	letters := camel(text)
	for i := 0; i < len(letters) && unicode.IsUpper(letters[i]) && (i == 0 || i+1 == len(letters) || !unicode.IsLower(letters[i+1])); i++ {
		letters[i] = unicode.ToLower(letters[i])
	}
	base := string(letters)
	if !token.IsIdentifier(base) {
		base = "the" + string(camel(text))
	}
	name := base
	for n := 2; s.taken[name]; n++ {
		name = base + strconv.Itoa(n)
	}
	s.taken[name], s.fields = true, append(s.fields, name+" "+typ)
	return name
}

func (s *skeleton) write(w io.Writer) error {
	var test bytes.Buffer
	fmt.Fprintf(&test, "func Test%s(t *testing.T) {\n%stests := []struct {\n%s\n}{\n", string(camel(s.name)), s.types, strings.Join(s.fields, "\n"))
	for _, cells := range s.cases {
		fmt.Fprintf(&test, "{%s},\n", strings.Join(cells, ", "))
	}
	fmt.Fprintf(&test, "}\nfor _, tt := range tests {\nt.Run(tt.name, func(t *testing.T) {\n%s\n})\n}\n}\n", s.body)
	file, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+test.String(), parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for n := range ast.Preorder(file) {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			used[types.ExprString(selector.X)] = true
		}
	}
	var imports strings.Builder
	for _, p := range slices.Sorted(maps.Keys(s.imports)) {
		if name := s.imports[p]; used[name] && name == path.Base(p) {
			fmt.Fprintf(&imports, "%q\n", p)
		} else if used[name] {
			fmt.Fprintf(&imports, "%s %q\n", name, p)
		}
	}
	text, err := format.Source(fmt.Appendf(nil, "package %s\n\nimport (\n%s)\n\n%s", s.pkg, &imports, &test))
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func caseName(n int) string { return fmt.Sprintf(`name: "%d"`, n) }

// goType returns the narrowest type in which each of a parameter's values can be written as it is.
func goType(p pict.Parameter) string {
	all := func(test func(string) bool) bool {
		return !p.IsResult() && !slices.ContainsFunc(p.Values, func(v pict.Value) bool {
			return slices.ContainsFunc(v.Names, func(name string) bool { return !test(name) })
		})
	}
	switch {
	case all(func(name string) bool { return name == "true" || name == "false" }):
		return "bool"
	case all(func(name string) bool { n, err := strconv.Atoi(name); return err == nil && strconv.Itoa(n) == name }):
		return "int"
	case all(func(name string) bool {
		n, err := strconv.ParseFloat(name, 64)
		plain := strconv.FormatFloat(n, 'f', -1, 64)
		return err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) && (name == plain || name == plain+".0")
	}):
		return "float64"
	}
	return "string"
}

// TableTest prints a model's tests as Go.
func TableTest(w io.Writer, t *design.Table, pkg, name string) error {
	s := newSkeleton(pkg, name)
	var fields, kinds []string
	for c, p := range t.Model.Parameters {
		kinds = append(kinds, goType(p))
		fields = append(fields, s.field(p.Name, kinds[c]))
	}
	invalid := ""
	for r, row := range t.Rows {
		cells, negative := []string{caseName(r + 1)}, t.Model.Negatives(t.Values[r])
		for c, cell := range row {
			if slices.Contains(negative, c) {
				cell = strings.TrimPrefix(cell, t.Model.Negative)
			}
			if kinds[c] == "string" {
				cell = strconv.Quote(cell)
			}
			cells = append(cells, fields[c]+": "+cell)
		}
		if negative != nil && invalid == "" {
			invalid = s.field("invalid", "bool // it has a negative value")
		}
		if negative != nil {
			cells = append(cells, invalid+": true")
		}
		s.cases = append(s.cases, cells)
	}
	s.body = `t.Skipf("TODO: run the code with %+v, and check what it does", tt)`
	return s.write(w)
}

// SuiteTest prints a machine's tests as Go, but for those that are obsolete.
func SuiteTest(w io.Writer, suite *design.Suite, pkg, name string) error {
	s := newSkeleton(pkg, name)
	s.field("steps", "[]struct{ from, event, to string }")
	for _, sequence := range suite.Sequences {
		var steps strings.Builder
		for _, step := range sequence.Steps {
			fmt.Fprintf(&steps, "{%q, %q, %q},\n", step.From, step.Event, step.To)
		}
		if sequence.Status != machine.Obsolete {
			s.cases = append(s.cases, []string{caseName(sequence.Number), "steps: []struct{ from, event, to string }{\n" + steps.String() + "}"})
		}
	}
	s.body = "for _, step := range tt.steps {\n" + `t.Skipf("TODO: in %s, send %q, and check that the state is %s", step.from, step.event, step.to)` + "\n}"
	return s.write(w)
}

// FunctionTest prints a function's tests as Go. Each case is skipped until it says what it wants.
func FunctionTest(w io.Writer, t *design.Table, f *design.Function) error {
	s := newSkeleton(f.Pkg().Name(), f.Key+" design")
	s.taken["want"] = true
	var fields []string
	for c, in := range f.Inputs {
		fields = append(fields, s.field(t.Model.Parameters[c].Name, f.Spell(in.Type())))
	}
	var wanted, got, checks []string
	results := f.Signature().Results()
	for i := range results.Len() {
		suffix := ""
		if results.Len() > 1 {
			suffix = strconv.Itoa(i + 1)
		}
		typ, field, value := f.Spell(results.At(i).Type()), "result"+suffix, "got"+suffix
		differs := fmt.Sprintf("!reflect.DeepEqual(%s, tt.want.%s)", value, field)
		got = append(got, value)
		if _, isFunc := results.At(i).Type().Underlying().(*types.Signature); isFunc {
			// Functions cannot be compared, and vet refuses to print one.
			typ, field, value = "bool", "isSet"+suffix, value+" != nil"
			differs = fmt.Sprintf("(%s) != tt.want.%s", value, field)
		} else if typ == "error" {
			typ, field = "bool", "fails"+suffix
			differs = fmt.Sprintf("(%s != nil) != tt.want.%s", value, field)
		}
		wanted = append(wanted, field+" "+typ)
		checks = append(checks, fmt.Sprintf("if %s {\nt.Errorf(\"got %%v, want %s: %%v\", %s, tt.want.%s)\n}", differs, field, value, field))
	}
	s.fields = append(s.fields, "want *outcome")
	s.types = "type outcome struct {\n" + strings.Join(wanted, "\n") + "\n}\n"
	for r, row := range t.Rows {
		cells := []string{caseName(r + 1)}
		for c, cell := range row {
			cells = append(cells, fields[c]+": "+cell)
		}
		s.cases = append(s.cases, append(cells, "want: nil"))
	}
	call := callOf(f, fields)
	if got != nil {
		call = strings.Join(got, ", ") + " := " + call
	} else {
		checks = []string{"// TODO: check what it did."}
	}
	s.body = "if tt.want == nil {\nt.Skip(\"TODO: set want to &outcome{...}\")\n}\n" + call + "\n" + strings.Join(checks, "\n")
	s.imports["reflect"] = "reflect"
	maps.Copy(s.imports, f.Imports)
	return s.write(w)
}

// callOf returns a call of a function with the fields of a case.
func callOf(f *design.Function, fields []string) string {
	var arguments []string
	for _, formal := range f.Formals() {
		var argument string
		var parts []string
		for c, in := range f.Inputs {
			if in.Formal == formal && in.Field == nil {
				argument = "tt." + fields[c]
			} else if in.Formal == formal {
				parts = append(parts, in.Field.Name()+": tt."+fields[c])
			}
		}
		if parts != nil {
			argument = f.Spell(types.Unalias(formal.Type())) + "{" + strings.Join(parts, ", ") + "}"
			if rest, isPointer := strings.CutPrefix(argument, "*"); isPointer {
				argument = "&" + rest
			}
		}
		arguments = append(arguments, argument)
	}
	name := f.Name()
	if f.Signature().Recv() != nil {
		name, arguments = "("+arguments[0]+")."+name, arguments[1:]
	}
	if f.Signature().Variadic() {
		arguments[len(arguments)-1] += "..."
	}
	return name + "(" + strings.Join(arguments, ", ") + ")"
}
