package gen

import (
	"context"
	"fmt"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
	"github.com/winnow/winnow/internal/source"
)

// A law adds calls to a sequence, and then says from their results what is wrong, if anything.
type law struct {
	kind   string
	calls  func(b *builder)
	broken func(results [][]guest.Value) string
	ops    []*op
}

func (g *generator) lawOf(o *op) *law {
	if format, ok := strings.CutPrefix(o.name, "Marshal"); (ok || o.name == "GobEncode") && o.form == method && len(o.params) == 1 && len(o.results) == 2 {
		return g.roundTrip(o, map[bool]string{true: "Unmarshal" + format, false: "GobDecode"}[ok])
	} else if len(o.params) != 2 || len(o.results) != 1 || g.fit(o.params[0].typ, o.params[1].typ) == guest.Zero {
		return nil
	}
	isBool, isInt := gotypes.IsBasic(o.results[0].Type, types.IsBoolean), gotypes.IsBasic(o.results[0].Type, types.IsInteger)
	isEqual, isLess := source.Matches("Equal Equals", o.name) && isBool, source.Matches("Less LessThan Before", o.name) && isBool
	if !isEqual && !isLess && (!source.Matches("Compare Cmp", o.name) || !isInt) {
		return nil
	}
	pairs := [][2]int{{0, 0}, {0, 1}, {1, 0}, {1, 2}, {0, 2}}
	return &law{kind: "law", ops: []*op{o}, calls: func(b *builder) {
		var values [3]guest.Value
		for i := range values {
			if values[i] = b.hoist(b.value(o.params[0].typ, 0)); i > 0 && b.chance(0.3) && len(b.steps) < maxSteps {
				b.steps = slices.Clip(b.steps)
				b.extend()
			}
		}
		for _, pair := range pairs {
			second := values[pair[1]]
			if how := b.fit(o.params[0].typ, o.params[1].typ); how != guest.Variable {
				second.Kind = how
			}
			b.add(o.number, values[pair[0]], second)
			b.steps[len(b.steps)-1].Check = true
		}
	}, broken: func(results [][]guest.Value) string {
		var r [5]int64
		for i := range r {
			r[i] = max(min(int64(results[i][0].Bits), 1), -1)
		}
		switch {
		case isEqual && r[0] == 0 || !isEqual && r[0] != 0:
			return "is wrong about a value and itself"
		case isEqual && r[1] != r[2] || isLess && r[1]+r[2] == 2 || isInt && r[1] != -r[2]:
			return "contradicts itself when its two values are swapped"
		case r[1] == r[3] && r[4] != r[1] && (isInt || r[1] == 1):
			return "is not transitive"
		}
		return ""
	}}
}

// roundTrip wants what is marshalled to unmarshal, to marshal the same again, and to be equal if that can be seen.
func (g *generator) roundTrip(marshal *op, inverse string) *law {
	named := namedIn(marshal.params[0].Type)
	at := slices.IndexFunc(g.ops, func(o *op) bool {
		return o.name == inverse && o.form == method && !o.banned && len(o.params) == 2 && len(o.results) == 1 && namedIn(o.params[0].Type) == named && isBytes(o.params[1].Type)
	})
	if at < 0 || !isBytes(marshal.results[0].Type) || holds(named, locks) {
		return nil
	}
	unmarshal, t := g.ops[at], g.typeOf(named)
	return &law{kind: "round trip", ops: []*op{marshal, unmarshal}, calls: func(b *builder) {
		original := b.hoist(b.value(marshal.params[0].typ, 0))
		empty, first := b.hoist(guest.Value{Type: t.number}), len(b.steps)
		data := b.add(marshal.number, original).Slot(0)
		b.add(unmarshal.number, guest.Value{Kind: b.fit(t, unmarshal.params[0].typ), Bits: empty.Bits, Type: unmarshal.params[0].number}, guest.Value{Kind: guest.Variable, Bits: data, Type: unmarshal.params[1].number})
		empty.Kind, empty.Type = b.fit(t, marshal.params[0].typ), marshal.params[0].number
		b.add(marshal.number, empty)
		b.add(guest.Make, original)
		b.add(guest.Make, empty)
		for i := first - 1; i < len(b.steps); i++ {
			b.steps[i].Check = true
		}
	}, broken: func(r [][]guest.Value) string {
		switch {
		case r[1][0].Kind != guest.Zero:
			return "gives what " + inverse + " refuses"
		case !r[0][0].Equal(r[2][0]):
			return fmt.Sprintf("gives %q, and %q once that has been through %s", r[0][0].Text, r[2][0].Text, inverse)
		case isFlat(named) && r[3][0].Kind < guest.Hidden && !r[3][0].Equal(r[4][0]):
			return "and " + inverse + " do not give the value back"
		}
		return ""
	}}
}

// isFlat reports whether all of a type's values should survive being marshalled: it has no nil to confuse with empty, and no field that is tagged.
func isFlat(t types.Type) bool {
	fields, ok := t.Underlying().(*types.Struct)
	for i := 0; ok && i < fields.NumFields(); i++ {
		if fields.Tag(i) != "" || !isFlat(fields.Field(i).Type()) {
			return false
		}
	}
	return ok || gotypes.IsBasic(t, types.IsConstType)
}

var plainText = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9]*)?$`)

// lawCalls is how many of a law's steps have results that it looks at.
const lawCalls = 5

// tryLaws takes the laws in turn, so that each gets its share of the time.
func (g *generator) tryLaws(ctx context.Context, until time.Time) {
	var laws []*law
	for _, o := range g.ops {
		if o.own && !o.hidden && !o.banned && len(o.reach) > 0 && o.form <= method {
			if l := g.lawOf(o); l != nil {
				laws = append(laws, l)
			}
		}
	}
	const rounds, leastTries = 1000, 400
	for round, tries := 0, 0; round < rounds && (tries < leastTries || time.Now().Before(until)); round++ {
		tries += len(laws)
		laws = slices.DeleteFunc(laws, func(l *law) bool { return g.tryLaw(ctx, l) })
	}
}

// tryLaw reports whether a new sequence breaks a law, or the law is too costly to go on with.
func (g *generator) tryLaw(ctx context.Context, l *law) (settled bool) {
	o, why := l.ops[0], ""
	breaks := func(s sequence) bool {
		first := slices.IndexFunc(s, func(step guest.Step) bool { return step.Check })
		if first < 0 || len(s)-first < lawCalls+len(l.ops)-1 || !g.isWellFormed(slices.DeleteFunc(slices.Clone(s), func(step guest.Step) bool { return step.Check })) {
			return false
		}
		// Odd text is well formed only if something could have refused it.
		if slices.ContainsFunc(s.leaves(), func(l leaf) bool {
			return !plainText.MatchString(l.Text) && !slices.ContainsFunc(g.resultsOf(s[l.step]), func(p parameter) bool { return p.Type == gotypes.Error })
		}) {
			return false
		}
		out := g.searcher.one(ctx, guest.Request{Steps: s, Budget: maxBlocks, Observe: true, Repeat: 3})
		settled = out.End >= guest.Slow && g.isLate()
		if out.End != guest.Done || strings.Contains(out.Seen[len(s)-lawCalls][0].Text, `\ufffd`) || slices.ContainsFunc(out.Seen[len(s)-lawCalls:][:3], func(seen []guest.Value) bool { return seen[0].Kind == guest.Hidden }) {
			return false
		}
		broken := l.broken(out.Seen[len(s)-lawCalls:])
		if broken != "" {
			why = broken
		}
		return broken != ""
	}
	b := &builder{generator: g, op: o}
	if l.calls(b); !breaks(b.steps) {
		return settled
	}
	s := g.shrink(b.steps, breaks)
	g.reportBug(Bug{Place: g.placeOf(o), Kind: l.kind, Message: o.name + " " + why}, s)
	for _, broken := range l.ops {
		broken.banned, broken.trouble = true, "it breaks a contract"
	}
	return true
}
