package criteria

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/winnow/winnow/internal/gotypes"
)

// A subject is something that conditions compare with constants: a variable, its length, or how it compares with another.
type subject struct {
	v, other *variable
	length   bool
}

// A claim is what an edge's being taken says: that a subject stands in some relation to one of some values, or else to none.
type claim struct {
	subject
	op      token.Token
	values  []constant.Value
	negated bool
	never   bool

	index   int // of the subject, from one, if it is followed
	regions regions
}

// The constants that a subject meets divide its values into regions: below the first, the first, between it and the next, and so on.
type regions uint64

const (
	unordered regions = 1 << 63 // NaN

	maxConstants = 31
	maxSubjects  = 64

	// Beyond so many nodes times definitions, a function's pairs are judged only by what holds on every path.
	maxEffort = 1 << 20
)

// A scale is a subject with its constants, in order.
type scale struct {
	subject
	constants []constant.Value
	possible  regions
}

// A state is the regions that each subject may be in. Nil is for a place that is never reached.
type state []regions

// facts are what holds in a function on every path.
type facts struct {
	scales  []*scale
	arrival []state // by node
}

var zero, one = constant.MakeInt64(0), constant.MakeInt64(1)

func (d *def) zero() {
	if d == nil {
		return
	}
	switch d.Type().Underlying().(type) {
	case *types.Struct, *types.Array:
	default:
		if _, generic := types.Unalias(d.Type()).(*types.TypeParam); gotypes.IsBasic(d.Type(), types.IsString) {
			d.value = constant.MakeString("")
		} else if !generic {
			d.value = zero
		}
	}
}

// constantFor returns an expression's value as a variable would have it, or nil.
func (g *graph) constantFor(v *variable, e ast.Expr) constant.Value {
	switch tv := g.info.Types[e]; {
	case tv.IsNil():
		return zero
	case tv.Value == nil || !gotypes.IsBasic(v.Type(), types.IsOrdered|types.IsBoolean):
		return nil
	case tv.Value.Kind() != constant.Bool:
		return tv.Value
	case constant.BoolVal(tv.Value):
		return one
	}
	return zero
}

// subjectOf returns what an expression is, and a function that gives the constants to compare it with.
func (g *graph) subjectOf(e ast.Expr) (subject, func(ast.Expr) constant.Value) {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && gotypes.Builtin(g.info, call) == "len" {
		if v := g.named(call.Args[0]); v != nil && isSliceOrString(v.Type()) {
			return subject{v: v, length: true}, func(e ast.Expr) constant.Value { return g.info.Types[e].Value }
		}
	}
	v := g.named(e)
	return subject{v: v}, func(e ast.Expr) constant.Value {
		if v == nil {
			return nil
		}
		return g.constantFor(v, e)
	}
}

func (g *graph) claimCondition(e ast.Expr, holds bool) claim {
	if value := g.info.Types[e].Value; value != nil {
		return claim{never: constant.BoolVal(value) != holds}
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return claim{subject: subject{v: g.named(e)}, op: token.NEQ, values: []constant.Value{zero}, negated: !holds}
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return g.claimCondition(e.X, !holds)
		}
	case *ast.BinaryExpr:
		x, y, op := e.X, e.Y, e.Op
		for range 2 {
			if s, constantOf := g.subjectOf(x); constantOf(y) != nil {
				return claim{subject: s, op: op, values: []constant.Value{constantOf(y)}, negated: !holds}
			} else if other := g.named(y); s.v != nil && !s.length && other != nil && s.v.Pos() < other.Pos() {
				return claim{subject: subject{v: s.v, other: other}, op: op, values: []constant.Value{zero}, negated: !holds}
			}
			x, y, op = y, x, gotypes.Mirrored[op]
		}
	}
	return claim{}
}

// claimCase is for the clause of a switch that lists some of all its cases, or else for the default.
func (g *graph) claimCase(tag ast.Expr, listed, all []ast.Expr) claim {
	s, constantOf := g.subjectOf(tag)
	c, fixed := claim{subject: s, op: token.EQL, negated: listed == nil}, g.info.Types[tag].Value
	if c.negated {
		listed = all
	}
	for _, e := range listed {
		value := constantOf(e)
		if fixed != nil {
			value = g.info.Types[e].Value
		}
		if value != nil {
			c.values = append(c.values, value)
		} else if !c.negated {
			return claim{}
		}
	}
	if fixed != nil {
		return claim{never: c.negated == slices.ContainsFunc(c.values, func(v constant.Value) bool { return constant.Compare(fixed, token.EQL, v) })}
	}
	return c
}

// claimRange is for the edges of a loop over an expression: into the first turn and past it, then into another and past that.
func (g *graph) claimRange(over ast.Expr, some, none, more, done *edge) {
	tv, turns := g.info.Types[over], int64(-1)
	if tv.Type == nil {
		return
	}
	literal, _ := ast.Unparen(over).(*ast.CompositeLit)
	switch t := tv.Type.Underlying().(type) {
	case *types.Array:
		turns = t.Len()
	case *types.Slice:
		if literal != nil && !slices.ContainsFunc(literal.Elts, func(e ast.Expr) bool { _, keyed := e.(*ast.KeyValueExpr); return keyed }) {
			turns = int64(len(literal.Elts))
		}
	case *types.Basic:
		if tv.Value != nil && t.Info()&types.IsString != 0 {
			turns = int64(len([]rune(constant.StringVal(tv.Value))))
		} else if tv.Value != nil {
			turns, _ = constant.Int64Val(constant.ToInt(tv.Value))
		}
	}
	if v := g.named(over); turns >= 0 {
		some.claim.never, none.claim.never, more.claim.never, done.claim.never = turns == 0, turns > 0, turns < 2, turns == 0
		g.loops[len(g.loops)-1].turns = turns
	} else if v != nil && (isSliceOrString(v.Type()) || gotypes.IsBasic(v.Type(), types.IsInteger)) {
		some.claim = claim{subject: subject{v: v, length: isSliceOrString(v.Type())}, op: token.GTR, values: []constant.Value{zero}}
		none.claim = some.claim
		none.claim.negated = true
	}
}

func (g *graph) findFacts() {
	var claims []*claim
	for _, n := range g.nodes {
		for _, e := range n.out {
			if c := &e.claim; c.v.isSteady(g) && (c.other == nil || c.other.isSteady(g)) {
				if c.index = slices.IndexFunc(g.scales, func(s *scale) bool { return s.subject == c.subject }) + 1; c.index == 0 && len(g.scales) < maxSubjects {
					g.scales = append(g.scales, &scale{subject: c.subject})
					c.index = len(g.scales)
				}
				if c.index > 0 {
					g.scales[c.index-1].constants, claims = append(g.scales[c.index-1].constants, c.values...), append(claims, c)
				}
			}
		}
	}
	start := make(state, len(g.scales))
	for i, s := range g.scales {
		s.divide()
		start[i] = s.possible
	}
	for _, c := range claims {
		c.regions = g.scales[c.index-1].allow(c)
	}
	g.arrival = g.explore(g.entry.out, g.depart(g.entry, start), nil)
	g.arrival[g.entry.id] = start
}

func (s *scale) divide() {
	t := s.v.Type()
	if s.length {
		t = types.Typ[types.Uint]
	}
	if s.other == nil && !gotypes.IsBasic(t, types.IsString) {
		s.constants = append(s.constants, zero, one)
	}
	for _, d := range s.v.defs {
		if d.value != nil && s.other == nil && !s.length {
			s.constants = append(s.constants, d.value)
		}
	}
	slices.SortFunc(s.constants, compare)
	if s.constants = slices.CompactFunc(s.constants, func(a, b constant.Value) bool { return compare(a, b) == 0 }); len(s.constants) > maxConstants {
		s.constants, s.possible = nil, 1
		return
	}
	if s.possible = 1<<(2*len(s.constants)+1) - 1; s.other != nil || gotypes.IsBasic(t, types.IsFloat|types.IsComplex) {
		s.possible |= unordered
		return
	}
	for i, c := range s.constants {
		switch {
		case gotypes.IsBasic(t, types.IsBoolean):
			s.possible = s.regionOf(zero) | s.regionOf(one)
		case gotypes.IsBasic(t, types.IsUnsigned) && constant.Sign(c) == 0:
			s.possible &^= 1<<(2*i+1) - 1
		case gotypes.IsBasic(t, types.IsInteger) && i > 0 && compare(constant.BinaryOp(s.constants[i-1], token.ADD, one), c) == 0:
			s.possible &^= 1 << (2 * i)
		}
	}
}

func compare(a, b constant.Value) int {
	if constant.Compare(a, token.EQL, b) {
		return 0
	} else if constant.Compare(a, token.LSS, b) {
		return -1
	}
	return 1
}

func (s *scale) regionOf(value constant.Value) regions {
	i, found := slices.BinarySearchFunc(s.constants, value, compare)
	if found {
		return 1 << (2*i + 1)
	}
	return 1 << (2 * i)
}

func (s *scale) allow(c *claim) (allowed regions) {
	if s.constants == nil {
		return s.possible
	}
	for _, value := range c.values {
		at := s.regionOf(value)
		below, above := at-1, ^(at<<1-1)&^unordered
		allowed |= map[token.Token]regions{token.EQL: at, token.NEQ: ^at, token.LSS: below, token.LEQ: below | at, token.GTR: above, token.GEQ: above | at}[c.op]
	}
	if c.negated {
		return ^allowed
	}
	return allowed
}

// depart returns the state once a node's definitions are made.
func (g *graph) depart(n *node, before state) state {
	if before == nil || len(n.defs) == 0 {
		return before
	}
	now := slices.Clone(before)
	for i, s := range g.scales {
		d := n.defines(s.v)
		switch {
		case d == nil && (s.other == nil || n.defines(s.other) == nil):
		case s.other != nil || s.constants == nil || d.value == nil && d.step == 0:
			now[i] = s.possible
		case s.length && (d.value.Kind() != constant.String || constant.StringVal(d.value) == ""):
			now[i] = s.regionOf(zero)
		case s.length:
			now[i] = s.regionOf(constant.MakeInt64(int64(len(constant.StringVal(d.value)))))
		case d.value != nil:
			now[i] = s.regionOf(d.value)
		default:
			now[i] = s.possible
			// No integer type overflows between 1 and 126.
			for k, c := range s.constants {
				if small, exact := constant.Int64Val(constant.ToInt(c)); before[i] == 1<<(2*k+1) && exact && small+d.step >= 0 && small < 126 {
					now[i] = s.regionOf(constant.MakeInt64(small + d.step))
				}
			}
		}
	}
	return now
}

// cross returns the state once an edge is taken.
func cross(e *edge, before state) state {
	c := &e.claim
	switch {
	case before == nil || c.never || c.index > 0 && before[c.index-1]&c.regions == 0:
		return nil
	case c.index == 0 || before[c.index-1]&^c.regions == 0:
		return before
	}
	now := slices.Clone(before)
	now[c.index-1] &= c.regions
	return now
}

// explore returns the state on arrival at each node, by way of some edges and of no node that stops the search.
func (g *graph) explore(from []*edge, start state, stops func(*node) bool) []state {
	arrival, queued := make([]state, len(g.nodes)), make([]bool, len(g.nodes))
	var pending []*node
	follow := func(edges []*edge, s state) {
		for _, e := range edges {
			now, known := cross(e, s), arrival[e.to.id]
			grew := now != nil && known == nil
			if grew {
				known = append(state{}, now...)
			}
			for i := range now {
				grew, known[i] = grew || now[i]&^known[i] != 0, known[i]|now[i]
			}
			if arrival[e.to.id] = known; grew && !queued[e.to.id] && (stops == nil || !stops(e.to)) {
				queued[e.to.id], pending = true, append(pending, e.to)
			}
		}
	}
	for follow(from, start); len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		queued[n.id] = false
		follow(n.out, g.depart(n, arrival[n.id]))
	}
	return arrival
}

// taken returns the state once an edge is taken, given those on arrival at the nodes.
func (g *graph) taken(e *edge, arrival []state) state {
	return cross(e, g.depart(e.from, arrival[e.from.id]))
}

func (g *graph) anyTaken(edges []*edge, arrival []state) bool {
	return slices.ContainsFunc(edges, func(e *edge) bool { return g.taken(e, arrival) != nil })
}
