package pict

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/constraint"
)

const (
	maxDepth = 100
	maxTests = 20_000_000 // of a value, in all the constraints
)

// A parser turns constraints into rules. NOT binds tightest, then AND, then OR.
type parser struct {
	*scanner
	*Model
	literals [][]literal // each parameter's values, as they are compared
	unknown  []string    // parameters that the constraint in hand names
	depth    int
	tests    int
}

func (m *Model) readConstraints(lines []line) error {
	p := &parser{scanner: newScanner(lines), Model: m}
	for _, parameter := range m.Parameters {
		values, numbers := make([]literal, len(parameter.Values)), parameter.Numbers()
		for i, v := range parameter.Values {
			if values[i].text = m.fold(v.Names[0]); numbers != nil {
				values[i].number, values[i].isNumber = numbers[i], true
			}
		}
		p.literals = append(p.literals, values)
	}
	for p.rest() != "" {
		start := p.at
		if p.unknown = nil; p.take(";") {
			continue
		}
		rule := p.constraint()
		if p.err == nil && p.unknown != nil {
			m.warn(p.lineAt(start), "the constraint is skipped, since no parameter is named %.60q", p.unknown[0])
		} else if p.err == nil {
			m.Constraints = append(m.Constraints, Constraint{rule, p.lineAt(start), strings.Join(strings.Fields(p.text[start:p.at]), " ")})
		}
	}
	return p.err
}

func (p *parser) constraint() (rule constraint.Rule) {
	if first, _, _ := strings.Cut(p.rest(), "\n"); strings.Contains(first, ":") && !strings.Contains(first, "[") || isSet(line{text: first}) {
		p.fail(p.at, "parameters and sub-models must come before the constraints")
	}
	if p.take("IF") {
		condition := p.predicate()
		p.need("THEN")
		if rule = constraint.Any(constraint.Not(condition), p.predicate()); p.take("ELSE") {
			rule = constraint.All(rule, constraint.Any(condition, p.predicate()))
		}
	} else {
		rule = p.predicate()
	}
	if end := p.at; !p.take(";") {
		if p.rest(); p.lineAt(p.at) > p.lineAt(end) {
			p.fail(end, "the constraint does not end with ;")
		}
		p.expected("AND, OR or ;")
	}
	return rule
}

func (p *parser) predicate() constraint.Rule {
	var options []constraint.Rule
	for len(options) == 0 || p.take("OR") {
		var parts []constraint.Rule
		for len(parts) == 0 || p.take("AND") {
			parts = append(parts, p.clause())
		}
		options = append(options, constraint.All(parts...))
	}
	return constraint.Any(options...)
}

func (p *parser) clause() (rule constraint.Rule) {
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxDepth:
		p.fail(p.at, "the constraint is nested over %d deep", maxDepth)
	case p.take("("):
		rule = p.predicate()
		p.need(")")
	case p.take("NOT"):
		rule = constraint.Not(p.clause())
	case p.take("IsNegative"):
		rule = p.negative()
	case p.take("IsPositive"):
		rule = constraint.Not(p.negative())
	case p.take("["):
		rule = p.term()
	default:
		p.expected("a parameter between [ and ]")
	}
	return rule
}

// named returns a parameter's column, or -1.
func (p *parser) named(name string) int {
	c, ok := p.column(name)
	if !ok {
		p.unknown = append(p.unknown, name)
		return -1
	}
	return c
}

func (p *parser) where(c int, test func(value int) bool) constraint.Rule {
	p.charge(len(p.literals[c]) + 32)
	return constraint.Where(c, len(p.literals[c]), test)
}

func (p *parser) charge(tests int) {
	if p.tests += tests; p.tests > maxTests {
		p.fail(p.at, "the constraints are over the limit of %d tests of a value", maxTests)
	}
}

// negative reads the argument of IsNegative. With none, it asks about any parameter.
func (p *parser) negative() constraint.Rule {
	p.need("(")
	name, only := strings.Trim(p.until(')'), "[] \n"), -1
	if name != "" {
		only = p.named(name)
	}
	var options []constraint.Rule
	for c, parameter := range p.Parameters {
		if c == only || name == "" && !parameter.IsResult() {
			options = append(options, p.where(c, func(v int) bool { return parameter.Values[v].Negative }))
		}
	}
	return constraint.Any(options...)
}

// A comparison says whether it holds of a value that is less than another, equal to it, and greater.
type comparison struct {
	word  string
	holds [3]bool
}

var comparisons = []comparison{
	{"=", [3]bool{false, true, false}}, {"<>", [3]bool{true, false, true}},
	{"<=", [3]bool{true, true, false}}, {">=", [3]bool{false, true, true}},
	{"<", [3]bool{true, false, false}}, {">", [3]bool{false, false, true}},
}

// relation reads an operator. It returns what makes a test from its right side, and whether that side is a set.
func (p *parser) relation(c int) (against func(literal) func(literal) bool, negated, isSet bool) {
	negated = p.take("NOT")
	if p.take("LIKE") {
		if c >= 0 && p.literals[c][0].isNumber {
			p.fail(p.at, "LIKE is for text, and the values of %s are numbers", p.Parameters[c].Name)
		}
		return func(pattern literal) func(literal) bool {
			p.charge(100 + 10*len(pattern.text))
			syntax, err := regexp.Compile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern.text)) + "$")
			if err != nil {
				p.fail(p.at, "the pattern is too long")
			}
			return func(value literal) bool { return err == nil && syntax.MatchString(value.text) }
		}, negated, false
	}
	i := 0
	if isSet = p.take("IN"); !isSet && negated {
		p.expected("IN or LIKE")
	} else if !isSet {
		if i = slices.IndexFunc(comparisons, func(c comparison) bool { return p.take(c.word) }); i < 0 {
			p.expected("one of = <> < <= > >= IN LIKE")
		}
	}
	holds := comparisons[max(i, 0)].holds
	return func(right literal) func(literal) bool {
		if right.isNumber {
			return func(left literal) bool { return holds[1+cmp.Compare(left.number, right.number)] }
		}
		return func(left literal) bool { return holds[1+cmp.Compare(left.text, right.text)] }
	}, negated, isSet
}

// term reads a comparison, from after its first [.
func (p *parser) term() (rule constraint.Rule) {
	start := p.at - 1
	c := p.named(p.until(']'))
	against, negated, isSet := p.relation(c)
	if !isSet && p.take("[") {
		if rule = p.between(c, p.named(p.until(']')), against); negated {
			rule = constraint.Not(rule)
		}
		return rule
	}
	if isSet {
		p.need("{")
	}
	rights := []literal{p.literal()}
	for isSet && p.take(",") {
		rights = append(rights, p.literal())
	}
	if isSet {
		p.need("}")
	}
	if c < 0 || p.err != nil {
		return rule
	}
	passing := make([]bool, len(p.literals[c]))
	for _, right := range rights {
		if name := p.Parameters[c].Name; right.isNumber && !p.literals[c][0].isNumber {
			p.fail(start, `%s has values that are not numbers, so write "%s" with its quotation marks`, name, right.text)
		} else if !right.isNumber && p.literals[c][0].isNumber {
			p.fail(start, "the values of %s are numbers, so compare it with a number and not with the text %.60q", name, right.text)
		}
		if p.charge(len(passing)); p.err != nil {
			return rule
		}
		test := against(literal{p.fold(right.text), right.number, right.isNumber})
		for v, left := range p.literals[c] {
			passing[v] = passing[v] || test(left)
		}
	}
	if !slices.Contains(passing, !passing[0]) {
		p.warn(p.lineAt(start), "%.80s holds for %s value", strings.Join(strings.Fields(p.text[start:p.at]), " "), map[bool]string{true: "every", false: "no"}[passing[0] != negated])
	}
	return p.where(c, func(v int) bool { return passing[v] != negated })
}

// between compares two parameters, with a part for each value of the second.
func (p *parser) between(left, right int, against func(literal) func(literal) bool) constraint.Rule {
	switch {
	case left < 0 || right < 0:
		return constraint.All()
	case left == right:
		p.fail(p.at, "%s is compared with itself", p.Parameters[left].Name)
	case p.literals[left][0].isNumber != p.literals[right][0].isNumber:
		p.fail(p.at, "%s and %s cannot be compared, since only one of them has numbers for values", p.Parameters[left].Name, p.Parameters[right].Name)
	}
	var parts []constraint.Rule
	for w := 0; w < len(p.literals[right]) && p.err == nil; w++ {
		test := against(p.literals[right][w])
		parts = append(parts, constraint.Any(p.where(right, func(v int) bool { return v != w }), p.where(left, func(v int) bool { return test(p.literals[left][v]) })))
	}
	return constraint.All(parts...)
}
