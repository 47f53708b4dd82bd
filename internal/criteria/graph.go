package criteria

import (
	"go/ast"
	"go/token"
	"slices"
)

// A graph is the flow of control in one function or literal.
type graph struct {
	*file
	number      int
	nodes       []*node
	entry, exit *node
	registers   [2]int

	outer    *graph
	created  *node // of the outer function
	deferred bool  // it is the very function of a defer

	choices   []*choice
	decisions []*decision
	loops     []*loop
	facts

	sum, clock register // of the weights of the edges taken, and of the definitions made

	// While it is built.
	pending []*edge // lead to the next node
	exits   []*exit
	labels  map[string]*label
	results []*ast.Ident
}

// A node is a simple statement, one condition, or the header of a compound statement.
type node struct {
	id      int
	graph   *graph
	at      token.Pos
	what    string // it is called in advice
	in, out []*edge

	uses []*use
	defs []*def

	// Uses are noted before it runs, or on its edges if it is a predicate. Definitions are noted after, where there is room.
	before, after *spot
	predicate     bool
	condition     bool // of a decision
	calls         bool // other code may run during it
}

// An edge has a spot if it is one of several.
type edge struct {
	from, to *node
	*spot
	at      token.Pos
	outcome string // as in "made `x > 0` true"
	brief   string // as in "true"
	claim   claim
	weight  uint64
}

// A choice is one way that a branching statement can go. It is taken by any of some edges.
type choice struct {
	at     token.Pos
	advice string
	edges  []*edge
}

// An exit is a statement that a break can leave.
type exit struct {
	label  string
	loop   *loop
	breaks []*edge
	fell   register // one while a clause is being entered by a fallthrough
	fallen []*edge
}

// A loop counts its turns in a register.
type loop struct {
	ast.Stmt
	body       *ast.BlockStmt
	count      register
	registers  int     // that each turn has to itself
	start      *node   // runs once, before it
	turn       *node   // starts each turn
	again      *node   // starts each test but the first
	ends       []*edge // by which it ends of itself
	leaving    []*node // jumps out of it
	continuing []*edge
	post       *spot
	isRange    bool
	turns      int64 // if that is constant
	last       int   // of its nodes
}

type label struct {
	node    *node
	jumps   []*edge
	skipped []*spot // stand before the label, so a goto must see to them
}

func (f *file) function(outer *graph, syntax ast.Node, receiver *ast.FieldList, header *ast.FuncType, body *ast.BlockStmt) *graph {
	g := &graph{file: f, number: len(f.functions), outer: outer, labels: map[string]*label{}}
	f.functions = append(f.functions, g)
	g.exit = g.node(body.Rbrace, "")
	g.pending, g.exit.out = nil, nil
	g.entry = g.node(syntax.Pos(), "")
	g.close(body.Lbrace+1, func() string { return g.declareRegisters() + g.entry.before.statements() })
	for _, list := range []*ast.FieldList{receiver, header.Params, header.Results} {
		for _, name := range namesOf(list) {
			if d := g.define(g.entry, name); list == header.Results {
				g.results = append(g.results, name)
				d.zero()
			} else if d != nil {
				d.passed = true
			}
		}
	}
	g.list(body.List)
	g.lead(g.exit)
	for _, l := range g.labels {
		for _, e := range l.jumps {
			e.to = l.node
		}
	}
	for _, n := range g.nodes {
		n.out = slices.DeleteFunc(n.out, func(e *edge) bool { return e.to == nil })
		for _, e := range n.out {
			e.to.in = append(e.to.in, e)
		}
	}
	return g
}

func namesOf(list *ast.FieldList) (names []*ast.Ident) {
	for i := 0; list != nil && i < len(list.List); i++ {
		names = append(names, list.List[i].Names...)
	}
	return names
}

// node adds one after all that is pending.
func (g *graph) node(at token.Pos, what string) *node {
	n := &node{id: len(g.nodes), graph: g, at: at, what: what, before: new(spot)}
	n.after, n.out, g.nodes = n.before, []*edge{{from: n}}, append(g.nodes, n)
	g.lead(n)
	g.pending = slices.Clone(n.out)
	return n
}

func (g *graph) lead(to *node) {
	for _, e := range g.pending {
		e.to = to
	}
	g.pending = nil
}

// take returns the pending edges, which then lead nowhere yet.
func (g *graph) take() []*edge {
	edges := g.pending
	g.pending = nil
	return edges
}

// branch gives a node one more of several edges.
func (g *graph) branch(n *node, at token.Pos, outcome, brief string) *edge {
	e := &edge{from: n, spot: new(spot), at: at, outcome: outcome, brief: brief}
	n.out, g.pending = append(slices.DeleteFunc(n.out, func(e *edge) bool { return e.spot == nil }), e), nil
	return e
}

func (g *graph) choice(at token.Pos, advice string, edges ...*edge) {
	g.choices = append(g.choices, &choice{at, advice, slices.Clone(edges)})
}

// A place is where the probes go that a statement has no room for inside it.
type place struct {
	at    token.Pos
	label string
}

// place adds a spot to a place.
func (g *graph) place(p place, s *spot) {
	if g.open(p.at, s.statements); p.label != "" {
		g.label(p.label).skipped = append(g.label(p.label).skipped, s)
	}
}

// step adds a node whose probes go at a place.
func (g *graph) step(p place, at token.Pos, what string) *node {
	n := g.node(at, what)
	g.place(p, n.before)
	return n
}

func (g *graph) label(name string) *label {
	if g.labels[name] == nil {
		g.labels[name] = new(label)
	}
	return g.labels[name]
}
