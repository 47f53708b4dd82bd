package tracediff

import (
	"cmp"
	"go/ast"
	"go/scanner"
	"go/token"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/sequence"
	"github.com/winnow/winnow/internal/source"
)

// A point is something that both sides do and that is compared: a value of a statement, or its being run.
type point struct {
	// A telling point's difference is one of behaviour. The others are in code that was rewritten, and
	// may be mere form, so they are shown only beside a telling one.
	telling bool

	// Without an effect, being passed more often is no difference: a caller may have taken to using a helper.
	effect bool
}

// A statement is one with what it is paired by.
type statement struct {
	*flow.Stmt
	side         *side
	exact, shape digest.Sum // its tokens, and the same without the names
	lead         string     // its first token
	paired       bool
	twin         *statement
}

// statements groups a side's statements by declaration, in the order of the source.
func (s *side) statements(changedNames map[string]bool) map[name][]*statement {
	s.written, s.seeds = make([]bool, len(s.Stmts)), make([]bool, len(s.Stmts))
	s.reached, s.beside = make([]bool, len(s.Stmts)), make([]bool, len(s.Stmts))
	s.pairs, s.points, s.static = make([]int32, len(s.Stmts)), make([]int32, len(s.Nodes)), sync.OnceValue(s.followStatically)
	bodies := map[token.Pos]token.Pos{} // a literal's statements are its own
	for _, p := range s.Packages {
		for _, f := range p.Files {
			for n := range ast.Preorder(f.Syntax) {
				if literal, ok := n.(*ast.FuncLit); ok {
					bodies[literal.Body.Lbrace] = literal.Body.Rbrace
				}
			}
		}
	}
	groups := map[name][]*statement{}
	for _, stmt := range s.Stmts {
		if s.LineOf(stmt) < 0 {
			continue
		}
		line, lines := s.Lines[s.LineOf(stmt)], s.Fset.File(stmt.Pos)
		text := line.File.Text[lines.Offset(stmt.Pos):lines.Offset(stmt.End)]
		var tokens scanner.Scanner
		var exact, shape digest.Builder
		file := token.NewFileSet().AddFile("", -1, len(text))
		tokens.Init(file, text, nil, 0)
		one, until := &statement{Stmt: stmt, side: s}, token.NoPos
		for pos, kind, word := tokens.Scan(); kind != token.EOF; pos, kind, word = tokens.Scan() {
			if at := stmt.Pos + token.Pos(file.Offset(pos)); at >= until && kind != token.COMMA && kind != token.SEMICOLON {
				until, one.lead = bodies[at], cmp.Or(one.lead, word, kind.String())
				if exact.Int(int(kind)).Strings(word); kind == token.IDENT {
					s.seeds[stmt.ID], word = s.seeds[stmt.ID] || changedNames[word], ""
				}
				shape.Int(int(kind)).Strings(word)
			}
		}
		one.exact, one.shape = exact.Int(int(stmt.Kind)).Sum(), shape.Int(int(stmt.Kind)).Int(len(stmt.Nodes)).Sum()
		at := s.Fset.PositionFor(stmt.End, false)
		key := nameOf(line.File.Declarations[max(line.File.DeclAt(at.Line, at.Column), 0)])
		groups[key] = append(groups[key], one)
	}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b *statement) int { return int(a.Pos - b.Pos) })
	}
	return groups
}

// findEdits marks the declarations that differ. It returns the names of those that never run, and of all that are defined by them.
func (c *comparison) findEdits() map[string]bool {
	var hashes [2]map[name]digest.Sum
	var all []*source.Declaration
	for i, s := range c.sides {
		hashes[i], s.edited = map[name]digest.Sum{}, map[name]bool{}
		for _, p := range s.Packages {
			for _, f := range p.Files {
				for _, d := range f.Declarations {
					hashes[i][nameOf(d)], all = d.WholeUnit().Hash, append(all, d)
				}
			}
		}
	}
	names := map[string]bool{}
	for again := true; again; {
		again = false
		for _, d := range all {
			differs := hashes[Base][nameOf(d)] != hashes[Work][nameOf(d)]
			c.sides[Base].edited[nameOf(d)], c.sides[Work].edited[nameOf(d)] = differs, differs
			if d.Kind < source.Var && !names[d.Names[0]] &&
				(differs || d.Kind == source.Const && slices.ContainsFunc(d.Uses, func(u source.Use) bool { return names[d.File.Refs[u.Ref()].Name] })) {
				for _, name := range d.Names {
					names[name], again = true, true
				}
			}
		}
	}
	return names
}

// align pairs the statements, and numbers their points.
func (c *comparison) align() {
	names := c.findEdits()
	base, work := c.sides[Base].statements(names), c.sides[Work].statements(names)
	ordered := func(groups map[name][]*statement) []name {
		return slices.SortedFunc(maps.Keys(groups), func(a, b name) int { return cmp.Or(strings.Compare(a.scope, b.scope), strings.Compare(a.key, b.key)) })
	}
	// A declaration that is gone was renamed, if a new one has its shape.
	outline := func(scope string, group []*statement) digest.Sum {
		b := new(digest.Builder).Strings(scope)
		for _, s := range group {
			b.Sums(s.shape)
		}
		return b.Sum()
	}
	gone := map[digest.Sum][]name{}
	for _, key := range ordered(base) {
		if work[key] == nil {
			gone[outline(key.scope, base[key])] = append(gone[outline(key.scope, base[key])], key)
		}
	}
	for _, key := range ordered(work) {
		old, shape := base[key], outline(key.scope, work[key])
		if old == nil && len(gone[shape]) > 0 {
			old, gone[shape] = base[gone[shape][0]], gone[shape][1:]
		}
		c.pairWithin(old, work[key])
	}

	// What is left may have moved, as into a new function. Only its effects outside the program are sure to be behaviour.
	moved := map[digest.Sum][]*statement{}
	for _, groups := range []map[name][]*statement{base, work} {
		for _, key := range ordered(groups) {
			for _, s := range groups[key] {
				if !s.paired {
					s.side.written[s.ID], moved[s.shape] = true, append(moved[s.shape], s)
				}
			}
		}
	}
	for _, shape := range slices.Sorted(maps.Keys(moved)) {
		for _, s := range moved[shape] {
			s.side.seeds[s.ID] = true
		}
		if group := moved[shape]; group[0].hasOutput() {
			c.share(true, false, group...)
		} else {
			for _, s := range group {
				c.share(false, false, s)
			}
		}
	}
}

func (s *statement) hasOutput() bool {
	return slices.ContainsFunc(s.Nodes, func(n *flow.Node) bool { return n.Output })
}

func (s *statement) hasEffect() bool {
	return slices.ContainsFunc(s.Nodes, func(n *flow.Node) bool {
		return n.Output || len(n.Writes) > 0 || n.Op == flow.Store || n.Op == flow.Move && !n.Aggregate
	})
}

// pairWithin pairs the statements of two versions of a declaration: the same ones, then those of the same shape, then of the same role.
func (c *comparison) pairWithin(base, work []*statement) {
	exact := func(s *statement) digest.Sum { return s.exact }
	shape := func(s *statement) digest.Sum { return s.shape }
	role := func(s *statement) digest.Sum {
		if s.Kind == flow.Simple {
			return digest.Strings(s.lead)
		}
		return digest.Sum(s.Kind)
	}
	rewritten, recast := false, []*statement(nil)
	pair(base, work, []func(*statement) digest.Sum{exact, shape, role}, func(a, b *statement) {
		a.paired, b.paired, b.twin = true, true, a
		if same := a.exact == b.exact && a.shape == b.shape; same {
			a.side.pairs[a.ID], b.side.pairs[b.ID] = b.ID+1, b.ID+1
		} else {
			rewritten = true
			a.side.written[a.ID], b.side.written[b.ID], a.side.seeds[a.ID], b.side.seeds[b.ID] = true, true, true, true
		}
		if a.shape != b.shape && !a.hasOutput() {
			recast = append(recast, a)
		}
		// A condition that is put the other way round is no difference, unless something else runs.
		c.share(a.shape == b.shape || a.Kind == flow.Simple || a.Kind == flow.Return, a.shape != b.shape && !a.hasOutput(), a, b)
	})
	for i, s := range work {
		for _, next := range work[max(i-1, 0):min(i+2, len(work))] {
			if !s.paired && next.twin != nil {
				next.twin.side.beside[next.twin.ID] = true
			}
		}
	}
	// One statement may have become several. What they come to then shows where it is used.
	reshaped := slices.ContainsFunc(slices.Concat(base, work), func(s *statement) bool { return !s.paired })
	for _, s := range recast {
		if reshaped {
			c.mute(s)
		}
	}
	if rewritten || reshaped {
		c.shareResults(base, work)
	}
}

func pair(base, work []*statement, keys []func(*statement) digest.Sum, found func(a, b *statement)) {
	if len(keys) == 0 || len(base) == 0 || len(work) == 0 {
		return
	}
	items := func(list []*statement) (items []sequence.Item[*statement]) {
		for _, s := range list {
			items = append(items, sequence.Item[*statement]{Value: s, Key: uint64(keys[0](s))})
		}
		return items
	}
	unmatched := map[*statement]bool{}
	sequence.Diff(sequence.Of(items(base)), sequence.Of(items(work)), 1, func(a, b []sequence.Item[*statement]) {
		var gap [2][]*statement
		for side, items := range [2][]sequence.Item[*statement]{a, b} {
			for _, item := range items {
				gap[side], unmatched[item.Value] = append(gap[side], item.Value), true
			}
		}
		pair(gap[Base], gap[Work], keys[1:], found)
	})
	matched := func(list []*statement) []*statement {
		return slices.DeleteFunc(slices.Clone(list), func(s *statement) bool { return unmatched[s] })
	}
	others := matched(work)
	for i, s := range matched(base) {
		found(s, others[i])
	}
}

// valued returns the nodes of a statement whose values a trace has, perhaps only those that it ends with.
func (s *statement) valued(outcomes bool) []*flow.Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n *flow.Node) bool { return !n.HasValue() || outcomes && n.Argument })
}

// share gives some statements the same points: one for each value if they have as many, or else one for being run.
func (c *comparison) share(telling, outcomes bool, group ...*statement) {
	add := func() int32 {
		c.points = append(c.points, point{telling, slices.ContainsFunc(group, (*statement).hasEffect)})
		return int32(len(c.points))
	}
	count := len(group[0].valued(outcomes))
	if group[0].Kind == flow.Implicit {
		return
	} else if count == 0 || slices.ContainsFunc(group, func(s *statement) bool { return len(s.valued(outcomes)) != count }) {
		id := add()
		for _, s := range group {
			s.side.points[s.Nodes[0].ID] = id
		}
		return
	}
	for i := range count {
		id := add()
		for _, s := range group {
			s.side.points[s.valued(outcomes)[i].ID] = id
		}
	}
}

// shareResults compares what a rewritten function returns, whichever statement does it.
func (c *comparison) shareResults(base, work []*statement) {
	returns := slices.DeleteFunc(slices.Concat(base, work), func(s *statement) bool { return s.Kind != flow.Return || s.Func.Outer != nil })
	whole := len(base) > 0 && len(returns) > 0 && !slices.ContainsFunc(returns, func(s *statement) bool {
		return len(s.valued(true)) != len(returns[0].Func.Results) || len(s.Func.Results) != len(returns[0].Func.Results) || len(s.Func.Results) == 0
	})
	for _, s := range returns {
		if len(base) != len(work) {
			c.mute(s) // the callers will show it
		}
		if whole {
			s.side.written[s.ID], s.side.seeds[s.ID] = s.side.written[s.ID] || !s.paired, s.side.seeds[s.ID] || !s.paired
			s.side.points[s.Nodes[0].ID], s.paired = 0, true
		}
	}
	if whole {
		c.share(true, true, returns...)
	}
}

// mute takes the differences in a statement's outcome for ones of form.
func (c *comparison) mute(s *statement) {
	for _, n := range append(s.valued(true), s.Nodes[0]) {
		if id := s.side.points[n.ID]; id != 0 {
			c.points[id-1].telling = false
		}
	}
}
