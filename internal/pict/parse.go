package pict

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/winnow/winnow/internal/textfile"
)

var startsConstraint = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(if|not|[(\s])*(\[.*\]|is(negative|positive)\s*\(|$)`)
})

// A line has something on it.
type line struct {
	number int
	text   string
}

// Parse reads a model.
func Parse(text string, syntax Syntax) (*Model, error) {
	if err := textfile.CheckPrintable(text); err != nil {
		return nil, err
	}
	var lines []line
	for i, text := range strings.Split(text, "\n") {
		// A spreadsheet saves an empty row as its separators.
		if text = strings.TrimSpace(text); strings.Trim(text, ",\t ") != "" && !strings.HasPrefix(text, "#") {
			lines = append(lines, line{i + 1, text})
		}
	}
	end := slices.IndexFunc(lines, func(l line) bool { return startsConstraint().MatchString(l.text) })
	if end < 0 {
		end = len(lines)
	}
	definitions := slices.DeleteFunc(slices.Clone(lines[:end]), func(l line) bool { return strings.Trim(l.text, "; ") == "" })
	m := &Model{Syntax: syntax, byName: map[string]int{}}
	m.Alias, m.Negative = cmp.Or(m.Alias, "|"), cmp.Or(m.Negative, "~")
	if m.Separator == "" {
		m.guessSeparator(slices.DeleteFunc(slices.Clone(definitions), isSet))
	}
	colons := slices.ContainsFunc(definitions, func(l line) bool { return strings.Contains(l.text, ":") })
	for _, l := range definitions {
		var err error
		if isSet(l) {
			err = m.readSet(l)
		} else {
			err = m.readParameter(l, colons)
		}
		if err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(m.Parameters, func(p Parameter) bool { return !p.IsResult() }) {
		return nil, errors.New(`it has no parameters; write each on a line, before any constraint, as "Name: value, value"`)
	}
	return m, m.readConstraints(lines[end:])
}

func isSet(l line) bool { return strings.HasPrefix(l.text, "{") && strings.Contains(l.text, "}") }

// guessSeparator takes semicolons or tabs if most lines have them and few have commas, which would leave nothing to combine.
func (m *Model) guessSeparator(lines []line) {
	having := func(separator string) (n int) {
		for _, l := range lines {
			if _, values, ok := strings.Cut(l.text, ":"); ok && strings.Contains(strings.TrimSpace(values), separator) || !ok && strings.Contains(l.text, separator) {
				n++
			}
		}
		return n
	}
	m.Separator = ","
	for _, other := range []string{";", "\t"} {
		if n := having(other); n > having(m.Separator) && 2*n >= len(lines) {
			m.Separator = other
		}
	}
	if m.Separator != "," {
		m.warn(lines[0].number, "the values are taken to be separated by %q; give /d:, if they are not", m.Separator)
	}
}

// readParameter reads "Name [@ order]: value, ~negative, name | alias (weight), <Other>".
func (m *Model) readParameter(l line, colons bool) error {
	name, list, ok := strings.Cut(l.text, ":")
	if !ok && name[0] == '{' {
		return errorAt(l.number, "the closing } is missing")
	} else if !ok {
		// This is the form that a spreadsheet saves, with short rows padded.
		if name, list, ok = strings.Cut(strings.TrimRight(l.text, m.Separator+" "), m.Separator); !ok {
			return errorAt(l.number, `%.60q is not a parameter, which is written "Name: value%s value"; put # before a title or a comment`, l.text, m.Separator)
		} else if colons {
			m.warn(l.number, "it has no colon, and is taken for a parameter named %.60q; put # before a title or a comment", name)
		}
	}
	if strings.HasPrefix(name, `"`) && strings.Count(name, `"`) == 1 {
		return errorAt(l.number, "it is in quotation marks, as a spreadsheet would save it; save the model as plain text")
	}
	p := Parameter{Name: strings.TrimSpace(name), Line: l.number}
	if before, after, ok := strings.Cut(name, "@"); ok {
		if order, ok := number(strings.TrimSpace(after)); ok {
			p.Name, p.Order = strings.TrimSpace(before), whole(order)
		}
	}
	if err := m.readValues(&p, strings.TrimSpace(list)); err != nil {
		return err
	}
	switch c, known := m.column(p.Name); {
	case known:
		return errorAt(l.number, "%q is a parameter already, on line %d", p.Name, m.Parameters[c].Line)
	case strings.Contains(p.Name, "\t"):
		return errorAt(l.number, "the name %.60q has a tab in it, which a table cannot hold", p.Name)
	case !slices.ContainsFunc(p.Values, func(v Value) bool { return !v.Negative }):
		return errorAt(l.number, "every value of %s is negative; give it one without %s", p.Name, m.Negative)
	case len(m.Parameters) == MaxParameters:
		return errorAt(l.number, "the model is over the limit of %d parameters", MaxParameters)
	}
	m.byName[m.fold(p.Name)], m.Parameters = len(m.Parameters), append(m.Parameters, p)
	return nil
}

// whole rounds a number down, to zero if it is not positive.
func whole(n float64) int {
	if n >= 1 {
		return int(min(n, math.MaxInt32))
	}
	return 0
}

func (m *Model) readValues(p *Parameter, list string) error {
	for text := range strings.SplitSeq(list, m.Separator) {
		text = strings.TrimSpace(text)
		reused, isReuse := -1, len(text) > 2 && text[0] == '<' && text[len(text)-1] == '>'
		if isReuse {
			if c, known := m.column(text[1 : len(text)-1]); known {
				reused = c
			}
		}
		switch v := m.value(text); {
		case reused >= 0:
			p.Values = append(p.Values, m.Parameters[reused].Values...)
		case text == "" && strings.TrimSpace(m.Separator) == "" && list != "": // spaces or tabs that line values up
		case slices.ContainsFunc(v.Names, func(name string) bool { return strings.Contains(name, "\t") }):
			return errorAt(p.Line, "the value %.60q has a tab in it, which a table cannot hold; separate values by %q", text, m.Separator)
		default:
			p.Values = append(p.Values, v)
		}
		if len(p.Values) > MaxValues {
			return errorAt(p.Line, "%s is over the limit of %d values", p.Name, MaxValues)
		}
	}
	if slices.ContainsFunc(p.Values, func(v Value) bool { return v.Names[0] == "" }) {
		m.warn(p.Line, "%s has an empty value; if that is not meant, remove the spare %q", p.Name, m.Separator)
	} else if len(p.Values) == 1 && strings.ContainsFunc(list, func(r rune) bool { return r == ';' || r == ',' || unicode.IsSpace(r) }) {
		m.warn(p.Line, "%s has just the one value %.60q; separate values by %q, and put # before a title", p.Name, list, m.Separator)
	}
	return nil
}

func (m *Model) value(text string) Value {
	v := Value{Weight: 1}
	if open := strings.LastIndex(text, "("); open >= 0 && strings.HasSuffix(text, ")") {
		if weight, ok := number(strings.TrimSpace(text[open+1 : len(text)-1])); ok && whole(weight) > 0 {
			v.Weight, text = whole(weight), text[:open]
		}
	}
	text, v.Negative = strings.CutPrefix(text, m.Negative)
	for name := range strings.SplitSeq(strings.TrimSpace(text), m.Alias) {
		v.Names = append(v.Names, strings.TrimSpace(name))
	}
	return v
}

// readSet reads the sub-model "{ A, B } [@ order]", or the relation "{ A, B } [@ order] -> Output".
func (m *Model) readSet(l line) error {
	list, rest, _ := strings.Cut(l.text[1:], "}")
	rest, output, isRelation := strings.Cut(rest, "->")
	order := 0
	if rest = strings.TrimSpace(rest); rest != "" {
		n, ok := number(strings.TrimSpace(strings.TrimPrefix(rest, "@")))
		if order = whole(n); !ok || order == 0 || rest[0] != '@' {
			return errorAt(l.number, `after } comes "@ N" with N from 1, or "-> Output", and not %.60q`, rest)
		}
	}
	columns, unknown, ok := m.columns(list, ",")
	if !ok && m.Separator != "," {
		columns, unknown, ok = m.columns(strings.TrimSpace(list), m.Separator)
	}
	switch {
	case strings.TrimSpace(list) == "":
		return errorAt(l.number, "there are no parameters between { and }")
	case !ok && isRelation:
		return errorAt(l.number, "no parameter above is named %.60q", unknown)
	case !ok:
		m.warn(l.number, "the sub-model is skipped, since no parameter above is named %.60q", unknown)
	case order > len(columns):
		return errorAt(l.number, "the order %d is more than the %d parameters between { and }", order, len(columns))
	case isRelation:
		m.Relations = append(m.Relations, Relation{strings.TrimSpace(output), columns, order})
	default:
		m.Submodels = append(m.Submodels, Submodel{columns, order})
	}
	if len(m.Relations) > 0 && len(m.Submodels) > 0 {
		return errorAt(l.number, `a model has sub-models or relations, not both; "{ A, B, C } @ 2 -> Name" is a relation of strength 2`)
	} else if len(m.Relations)+len(m.Submodels) > MaxParameters {
		return errorAt(l.number, "the model is over the limit of %d sub-models or relations", MaxParameters)
	}
	return nil
}
