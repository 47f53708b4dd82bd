package gen

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

const header = `// These tests were written by winnow gen. They say what the code does, which may not be what it should.
// Edit them freely: winnow never writes to a file that has stopped matching its sum.
// winnow:gen 1 %s

`

var sumLine = regexp.MustCompile(`(?m)^// winnow:gen \d+ (\w+)\n\n`)

func sumOf(text []byte) string { return digest.Bytes(text).String()[:12] }

func fileOf(p *source.Package) string { return filepath.Join(p.Dir, p.Name+"_winnow_test.go") }

// buildLine is what comes before the package clause of a file that was written with some tags.
func buildLine(tags []string) string {
	if tags == nil {
		return ""
	}
	return "//go:build " + strings.Join(tags, " && ") + "\n\n"
}

// readEarlier returns what an earlier run wrote, less the header. It fails if anyone has changed that.
func readEarlier(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // git may have changed them
	at := sumLine.FindIndex(text)
	if at == nil || string(text[:at[1]]) != fmt.Sprintf(header, sumOf(text[at[1]:])) {
		return nil, fmt.Errorf("%s has been edited, so it is left alone; rename it to keep its tests, and run gen again", filepath.Base(path))
	}
	return text[at[1]:], nil
}

// newSpeller knows the names that a new file must not use.
func (g *generator) newSpeller() *speller {
	sp := &speller{catalog: g.catalog, imports: map[string]string{}, taken: map[string]bool{}, renamed: map[string]string{}}
	for _, name := range g.Types.Scope().Names() {
		sp.taken[name] = true
	}
	for _, f := range g.Package.Program().TestFiles() {
		for _, d := range f.Declarations {
			for _, name := range d.Names {
				sp.taken[name] = sp.taken[name] || d.Kind != source.Method && (f.Path != fileOf(g.Package) || !g.All)
			}
		}
	}
	for name := range helpers {
		sp.renamed[name] = name
		for n := 2; sp.taken[sp.renamed[name]] && (g.All || !bytes.Contains(g.earlier, []byte(" "+sp.renamed[name]))); n++ {
			sp.renamed[name] = name + strconv.Itoa(n)
		}
	}
	return sp
}

// A function is tests of one shape, which make a table if there are several.
type function struct {
	name  string
	tests []*test
}

// arrange groups the tests, in the order of their subjects in the source.
func (g *generator) arrange(tests []*test) (functions []*function) {
	sp, byShape := g.newSpeller(), map[string]*function{}
	position := func(t *test) token.Pos {
		if o := g.opOf(t.steps[t.subject]); o.object != nil {
			return o.object.Pos()
		}
		return token.NoPos
	}
	for _, t := range slices.SortedStableFunc(slices.Values(tests), func(a, b *test) int {
		return cmp.Or(int(position(a)-position(b)), len(a.steps)-len(b.steps), a.size-b.size)
	}) {
		shape := strings.Join(sp.newBody(t, everyHole).lines, "\n")
		if byShape[shape] == nil {
			byShape[shape] = new(function)
			functions = append(functions, byShape[shape])
		}
		byShape[shape].tests = append(byShape[shape].tests, t)
	}
	for _, f := range functions {
		options := g.namesFor(f.tests[0])
		for n := 2; !slices.ContainsFunc(options, func(name string) bool { return !sp.taken[name] }); n++ {
			options = append(options, options[0]+strconv.Itoa(n))
		}
		f.name = options[slices.IndexFunc(options, func(name string) bool { return !sp.taken[name] })]
		sp.taken[f.name] = true
	}
	return functions
}

func title(name string) string {
	letters := []rune(strings.TrimLeft(name, "_") + " ")
	return strings.TrimSpace(strings.ToUpper(string(letters[0])) + string(letters[1:]))
}

// namesFor returns names that say more and more of what a test does.
func (c *catalog) namesFor(t *test) (names []string) {
	subject := c.opOf(t.steps[t.subject])
	owner, ending := "", ""
	if subject.form == method || subject.form == apply {
		owner = title(typeName(subject.params[0].Type))
	}
	name := "Test" + owner + title(subject.name)
	if name == "TestMain" || name == "Test" {
		name += "Value"
	}
	var before, after []string
	for i, step := range t.steps {
		o, part := c.opOf(step), ""
		switch {
		case i > t.subject && o.name != "" && o.name != "Collect":
			after = append(after, "Then"+title(o.name))
		case i == t.subject || o == subject:
		case o.form == set:
			part = "With" + o.name
		case o.form == snippet || strings.HasSuffix(o.name, "Reader") && !o.own && o.name != "NewReader":
			part = "With" + title(o.name)
		case o.own && o.form == method:
			part = "After" + title(o.name)
		case o.own && o.form == call && o.name != "New"+owner && o.name != "New":
			part = "Of" + title(o.name)
		}
		if part != "" && !slices.Contains(before, part) {
			before = append(before, part)
		}
		if o == subject && i < t.subject && !slices.Contains(before, "Again") {
			before = append(before, "Again")
		}
	}
	if t.End == guest.Panicked {
		ending = "Panics"
	} else if at := slices.IndexFunc(t.Seen[t.subject], func(v guest.Value) bool { return v.Kind == guest.Failure }); at >= 0 {
		if ending = "Fails"; t.Seen[t.subject][at].Bits > 0 {
			ending = "Returns" + title(c.errors[t.Seen[t.subject][at].Bits-1].Name())
		}
	}
	var inputs []string
	for _, l := range t.steps[:t.subject+1].leaves() {
		switch {
		case l.Kind == guest.List && gotypes.Is[*types.Struct](c.types[l.Type].Type) && c.types[l.Type].built:
			inputs = append(inputs, "OnLiteral")
		case l.Kind == guest.Function:
			inputs = append(inputs, "WithCallback")
		case l.Kind == guest.Zero && l.Type >= 0 && slices.ContainsFunc(t.steps[l.step].Args, func(v guest.Value) bool { return v.Kind == guest.Zero }):
			inputs = append(inputs, "WithNil")
		}
	}
	slices.Reverse(before)
	parts := slices.Concat(before[:min(len(before), 2)], after[:min(len(after), 1)], slices.Compact(inputs)[:min(len(inputs), 1)], before[min(len(before), 2):])
	for n := min(len(before), 1); n <= min(len(parts), 4); n++ {
		var words []string
		for i, part := range parts[:n] {
			for _, word := range []string{"After", "With", "Of"} {
				if rest, ok := strings.CutPrefix(part, word); ok && i > 0 && strings.HasPrefix(parts[i-1], word) {
					part = "And" + rest
				}
			}
			words = append(words, part)
		}
		names = append(names, name+strings.Join(words, "")+ending)
	}
	return names
}

func (sp *speller) testFunction(f *function) string {
	var rows [][]hole
	for _, t := range f.tests {
		rows = append(rows, sp.newBody(t, everyHole).holes)
	}
	columns, fields := make([]string, len(rows[0])), ""
	for i, h := range rows[0] {
		if !slices.ContainsFunc(rows, func(row []hole) bool { return row[i].text != h.text }) {
			continue
		}
		name := h.name
		if name == "" || name == "_" {
			name = nounFor(h.Type)
		}
		columns[i] = name
		for n := 2; !token.IsIdentifier(columns[i]) || slices.Contains(columns[:i], columns[i]); n++ {
			columns[i] = name + strconv.Itoa(n)
		}
		fields += columns[i] + " " + sp.typ(h.Type) + "\n"
	}
	if fields == "" {
		return fmt.Sprintf("func %s(t *‹testing›.T) {\n%s\n}\n", f.name, strings.Join(sp.newBody(f.tests[0], nil).lines, "\n"))
	}
	var table strings.Builder
	for _, row := range rows {
		var cells []string
		for i, h := range row {
			if columns[i] != "" {
				cells = append(cells, h.text)
			}
		}
		table.WriteString("{" + strings.Join(cells, ", ") + "},\n")
	}
	return fmt.Sprintf("func %s(t *‹testing›.T) {\ntests := []struct {\n%s}{\n%s}\nfor _, tt := range tests {\nt.Run(\"\", func(t *‹testing›.T) {\n%s\n})\n}\n}\n",
		f.name, fields, &table, strings.Join(sp.newBody(f.tests[0], columns).lines, "\n"))
}

// file returns the whole test file: what an earlier run wrote, and then the new functions.
func (g *generator) file(functions []*function) ([]byte, error) {
	sp, earlier := g.newSpeller(), ""
	if g.earlier != nil && !g.All {
		set := token.NewFileSet()
		syntax, err := parser.ParseFile(set, "", g.earlier, parser.ImportsOnly)
		if err != nil {
			return nil, err
		}
		for _, spec := range syntax.Imports {
			path, _ := strconv.Unquote(spec.Path.Value) // it parsed
			sp.imports[path] = cmp.Or(spec.Name, ast.NewIdent(sp.packageName(path))).Name
		}
		earlier = string(g.earlier[set.Position(syntax.End()).Offset:])
	}
	var parts []string
	for _, f := range functions {
		parts = append(parts, sp.testFunction(f))
	}
	for _, name := range slices.Sorted(maps.Keys(helpers)) {
		if !sp.taken[sp.renamed[name]] && strings.Contains(strings.Join(parts, ""), strings.Replace(helpers[name].use, name, sp.renamed[name], 1)) {
			parts = append(parts, strings.ReplaceAll(helpers[name].declaration, name, sp.renamed[name]))
		}
	}
	code, imports := sp.resolve(strings.Join(parts, "\n"))
	draft := fmt.Appendf(nil, "%spackage %s\n\n%s\n%s\n%s", buildLine(g.tags), g.Types.Name(), imports, earlier, code)
	text, err := format.Source(draft)
	if err != nil {
		text = draft // the compiler will say which test is at fault
	}
	return append(fmt.Appendf(nil, header, sumOf(text)), text...), nil
}
