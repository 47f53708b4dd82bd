package gen

import (
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
)

// A builder adds steps to a sequence, between those that it has and those that are to follow.
type builder struct {
	*generator
	steps, rest sequence
	op          *op // whose arguments are being chosen
	level       int // of calls made for the sake of arguments
}

const maxSteps = 14

func (b *builder) whole() sequence { return slices.Concat(b.steps, b.rest) }

func (b *builder) add(op int, args ...guest.Value) guest.Step {
	b.lastID++
	b.steps = append(b.steps, guest.Step{ID: b.lastID, Op: op, Args: args})
	return b.steps[len(b.steps)-1]
}

// hoist gives a literal a variable, by which it can be used again and looked at afterwards.
func (b *builder) hoist(v guest.Value) guest.Value {
	if isVariable(v) {
		return v
	}
	return guest.Value{Kind: guest.Variable, Type: v.Type, Bits: b.add(guest.Make, v).Slot(0)}
}

// fitting returns the ways to give a variable for a type.
func (b *builder) fitting(want *typ) (found []guest.Value) {
	for _, step := range b.steps {
		for i, result := range b.resultsOf(step) {
			if how := b.fit(result.typ, want); how != guest.Zero && (result.Type != gotypes.Error || !b.opOf(step).own) {
				found = append(found, guest.Value{Kind: how, Type: want.number, Bits: step.Slot(i)})
			}
		}
	}
	return found
}

// value chooses an argument: a variable, the result of a new call, or a literal.
func (b *builder) value(t *typ, depth int) guest.Value {
	reuse, produce := 0.15, 0.03
	if isAny(t.Type) {
		reuse = 0.05
	} else if namedIn(t.Type) != nil && !gotypes.IsBasic(t.Type, types.IsConstType) {
		reuse, produce = 0.7, 0.4
		if t.built || types.IsInterface(t.Type) {
			produce = 0.8
		}
	}
	found := b.fitting(t)
	if len(found) > 0 && b.chance(reuse) {
		return pick(b.random, found)
	} else if t.depth > 0 && len(found) > 0 && (b.level > 2 || b.chance(0.5)) {
		return pick(b.random, found)
	}
	if _, isStruct := t.Underlying().(*types.Struct); !isStruct && !gotypes.IsBasic(t.Type, types.IsConstType) && b.chance(0.02) {
		return guest.Value{Type: t.number}
	}
	if len(t.producers) > 0 && (t.depth > 0 || b.chance(produce) && b.level < 2 && depth < 3) && b.level < 5 && len(b.steps) < maxSteps {
		if v, ok := b.borrow(t); ok {
			return v
		}
		for range 12 {
			if p := pick(b.random, t.producers); !p.banned && (p.form != method && p.form != get && p.depth() <= t.depth || b.level == 0 && b.chance(0.2) || p.depth() < t.depth) {
				b.level++
				step := b.call(p.op, nil)
				b.level--
				return guest.Value{Kind: b.fit(p.results[p.result].typ, t), Type: t.number, Bits: step.Slot(p.result)}
			}
		}
	}
	return b.literal(t, depth)
}

// borrow copies a sequence that is known to behave, and that has a value of a type.
func (b *builder) borrow(t *typ) (guest.Value, bool) {
	for try := 0; try < 4 && len(b.kept) > 0 && !b.Unguided && b.chance(0.6); try++ {
		other := &builder{generator: b.generator, steps: pick(b.random, b.kept).steps}
		if found := other.fitting(t); len(found) > 0 && len(other.steps) <= 4 {
			v, ids := pick(b.random, found), map[uint64]uint64{}
			move := func(v *guest.Value) {
				if isVariable(*v) {
					v.Bits = ids[v.Bits/guest.MaxResults]*guest.MaxResults + v.Bits%guest.MaxResults
				}
			}
			for _, step := range other.steps.clone() {
				for _, l := range (sequence{step}).leaves() {
					move(l.Value)
				}
				ids[step.ID] = b.add(step.Op, step.Args...).ID
			}
			move(&v)
			return v, true
		}
	}
	return guest.Value{}, false
}

// call adds a step for an operation. Its first arguments may be given.
func (b *builder) call(o *op, args []guest.Value) guest.Step {
	outer := b.op
	if o.own {
		b.op = o
	}
	for i := len(args); i < len(o.params); i++ {
		v, isReceiver := b.value(o.params[i].typ, 0), i == 0 && o.form != call
		if isReceiver && v.Kind == guest.Zero {
			v = b.literal(o.params[i].typ, 0)
		}
		if isReceiver || v.Kind != guest.Zero && isMutable(b.types[v.Type].Type) && o.own && (!o.variadic || i < len(o.params)-1) {
			v = b.hoist(v)
		}
		args = append(args, v)
	}
	b.op = outer
	return b.add(o.number, args...)
}

// extend adds a call, most often one that uses what there is.
func (b *builder) extend() {
	o := b.chooseOp()
	for try := 0; try < 10 && len(b.steps) > 0 && b.chance(0.9); try++ {
		if slices.ContainsFunc(o.params, func(p parameter) bool {
			return !gotypes.IsBasic(p.Type, types.IsConstType) && !isAny(p.Type) && len(b.fitting(p.typ)) > 0
		}) {
			break
		}
		o = b.chooseOp()
	}
	b.call(o, nil)
}

// mutate returns a sequence that is a little different, or a little longer.
func (g *generator) mutate(s sequence) sequence {
	s = s.clone()
	for first := true; first || g.random.IntN(3) == 0; first = false {
		at, leaves := g.random.IntN(len(s)+1), slices.DeleteFunc(s.leaves(), func(l leaf) bool { return l.Type < 0 || l.Kind > guest.Function })
		b := &builder{generator: g, steps: slices.Clip(s[:at]), rest: s[at:]}
		switch n := g.random.IntN(20); {
		case n < 11 && len(leaves) > 0:
			l := pick(g.random, leaves)
			for try := 0; try < 2 && l.Kind != guest.Scalar; try++ {
				l = pick(g.random, leaves)
			}
			b.steps, b.rest, b.op = slices.Clip(s[:l.step]), s[l.step:], g.opOf(s[l.step])
			b.replace(l)
		case n < 13 && at < len(s) && len(s) < maxSteps:
			b.steps = slices.Clip(s[:at+1])
			b.add(s[at].Op, cloneValues(s[at].Args)...)
			b.rest = s[at+1:]
		case n < 14 && at < len(s) && len(s.without(at)) > 0:
			b.steps, b.rest = s.without(at), nil
		case len(s) >= maxSteps:
		case n < 17:
			b.extend()
		default:
			b.steps, b.rest = s, nil
			b.extend()
		}
		s = b.whole()
	}
	return s
}

// replace changes a leaf of the step that is to follow.
func (b *builder) replace(l leaf) {
	step := b.rest[0]
	for i := range step.Args {
		switch o := b.opOf(step); {
		case l.Value != &step.Args[i]:
		case step.Op == guest.Make:
			if v := b.vary(*l.Value); v.Type == l.Type && !isVariable(v) && v.Kind != guest.Zero {
				*l.Value = v
			}
			return
		case l.Kind != guest.Scalar && l.Kind != guest.List || types.IsInterface(o.params[i].Type) && b.chance(0.5):
			if *l.Value = b.value(o.params[i].typ, 0); i == 0 && o.form != call {
				*l.Value = b.hoist(*l.Value)
			}
			return
		}
	}
	if isVariable(*l.Value) || l.Kind == guest.Zero && !gotypes.Is[*types.Struct](b.types[l.Type].Type) {
		*l.Value = b.value(b.types[l.Type], 1)
	} else {
		*l.Value = b.vary(*l.Value)
	}
}

// inspect adds steps that show the state of the variables which the sequence may have changed.
func (g *generator) inspect(s sequence) sequence {
	b := &builder{generator: g, steps: slices.Clip(s)}
	look := func(o int, arg guest.Value) {
		b.add(o, arg)
		b.steps[len(b.steps)-1].Check = true
	}
	for at := len(s) - 1; at >= 0 && len(b.steps) < len(s)+maxSteps; at-- {
		for i, result := range g.resultsOf(s[at]) {
			slot, o := s[at].Slot(i), g.opOf(s[at])
			given := slices.ContainsFunc(s[at+1:], func(later guest.Step) bool {
				return (g.opOf(later).own || g.opOf(later).form == set) && uses(later.Args, func(used guest.Slot) bool { return used == slot })
			})
			if !given && !o.own && o.form != get || result.Type == gotypes.Error || s[at].Check {
				continue
			}
			if given && (isMutable(result.Type) || s[at].Op == guest.Make && !g.isCopied(s[at+1:], slot)) {
				look(guest.Make, guest.Value{Kind: guest.Variable, Type: result.number, Bits: slot})
			}
			for _, check := range result.checks {
				if !check.banned && (check.setbacks < 3 || check.done > 50*check.setbacks) && (len(result.checks) <= 8 || b.chance(8/float64(len(result.checks)))) && (o.own || given) {
					look(check.number, guest.Value{Kind: g.fit(result.typ, check.params[0].typ), Type: check.params[0].number, Bits: slot})
				}
			}
		}
	}
	return b.steps
}

// isCopied reports whether some steps never take a variable's address.
func (c *catalog) isCopied(s sequence, slot guest.Slot) bool {
	return !slices.ContainsFunc(s.leaves(), func(l leaf) bool { return l.Kind == guest.Address && l.Bits == slot })
}
