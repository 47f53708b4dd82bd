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
	revalued     bool // it names a constant or an embedded file that changed
	settled      bool // its declaration has nothing new or rewritten on the other side
	twin         *statement
}

// statements groups a side's statements by declaration, in the order of the source.
func (s *side) statements(changedNames map[string]source.DeclKind) map[name][]*statement {
	s.written, s.seeds = make([]bool, len(s.Stmts)), make([]bool, len(s.Stmts))
	s.reached, s.beside = make([]bool, len(s.Stmts)), make([]bool, len(s.Stmts))
	s.pairs, s.points, s.static = make([]int32, len(s.Stmts)), make([]int32, len(s.Nodes)), sync.OnceValue(s.followStatically)
	s.outputs = make([]int32, len(s.Nodes))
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
					declared, changed := changedNames[word]
					s.seeds[stmt.ID], one.revalued, word = s.seeds[stmt.ID] || changed, one.revalued || changed && declared != source.Type, ""
				}
				shape.Int(int(kind)).Strings(word)
			}
		}
		one.exact, one.shape = exact.Int(int(stmt.Kind)).Sum(), shape.Int(int(stmt.Kind)).Int(len(stmt.Nodes)).Sum()
		key := s.declarationOf(stmt)
		groups[key] = append(groups[key], one)
	}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b *statement) int { return int(a.Pos - b.Pos) })
	}
	return groups
}

// declarationOf needs a statement that has a line.
func (s *side) declarationOf(stmt *flow.Stmt) name {
	file, at := s.Lines[s.LineOf(stmt)].File, s.Fset.PositionFor(stmt.End, false)
	return nameOf(file.Declarations[max(file.DeclAt(at.Line, at.Column), 0)])
}

// hashOf covers a declaration's code, and the files that it embeds.
func hashOf(d *source.Declaration) digest.Sum {
	if len(d.Embeds) > 0 {
		return d.File.Package.Program().SymbolOf(d).Unit.Hash
	}
	return d.WholeUnit().Hash
}

// findEdits marks the declarations that differ. It returns the names of those that never run, and of all that are defined by them.
func (c *comparison) findEdits() map[string]source.DeclKind {
	var hashes [2]map[name]digest.Sum
	var all []*source.Declaration
	for i, s := range c.sides {
		hashes[i], s.edited = map[name]digest.Sum{}, map[name]bool{}
		for _, p := range s.Packages {
			for _, f := range p.Files {
				for _, d := range f.Declarations {
					hashes[i][nameOf(d)], all = hashOf(d), append(all, d)
				}
			}
		}
	}
	names := map[string]source.DeclKind{}
	listed := func(name string) bool { _, ok := names[name]; return ok }
	for again := true; again; {
		again = false
		for _, d := range all {
			differs := hashes[Base][nameOf(d)] != hashes[Work][nameOf(d)]
			c.sides[Base].edited[nameOf(d)], c.sides[Work].edited[nameOf(d)] = differs, differs
			if (d.Kind < source.Var || len(d.Embeds) > 0) && !listed(d.Names[0]) &&
				(differs || d.Kind == source.Const && slices.ContainsFunc(d.Uses, func(u source.Use) bool { return listed(d.File.Refs[u.Ref()].Name) })) {
				for _, name := range d.Names {
					names[name], again = d.Kind, true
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
	c.seedInputs()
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

	// What is left may have moved, as into a new function. Its effects outside the program are sure to be behaviour.
	// So are those on memory, of a statement that was only added or removed, if nothing on the other side could have its job.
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
	var hasOwnStores [2]bool
	for _, group := range moved {
		for _, s := range group {
			s.side.seeds[s.ID] = true
			hasOwnStores[s.side.index] = hasOwnStores[s.side.index] || s.changesMemory() && !onBothSides(group)
		}
	}
	for _, shape := range slices.Sorted(maps.Keys(moved)) {
		if group := moved[shape]; group[0].hasOutput() {
			c.share(true, false, group...)
			c.shareOrder(group...)
		} else {
			for _, s := range group {
				c.share(s.settled && s.changesMemory() && !onBothSides(group) && !hasOwnStores[1-s.side.index], false, s)
			}
		}
	}
}

// onBothSides needs the base's statements to come first.
func onBothSides(group []*statement) bool { return group[0].side != group[len(group)-1].side }

// changesMemory leaves out the filling of a literal.
func (s *statement) changesMemory() bool {
	return slices.ContainsFunc(s.Nodes, func(n *flow.Node) bool {
		return n.Op == flow.Summary && len(n.Writes) > 0 || (n.Op == flow.Store || n.Op == flow.Move) && len(n.Access) > 0
	})
}

func (s *statement) hasOutput() bool {
	return slices.ContainsFunc(s.Nodes, func(n *flow.Node) bool { return n.Output })
}

func (s *statement) hasEffect() bool {
	return slices.ContainsFunc(s.Nodes, func(n *flow.Node) bool {
		return n.Output || len(n.Writes) > 0 && n.Op != flow.Branch || n.Op == flow.Store || n.Op == flow.Move && !n.Aggregate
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
	var hasNew [2]bool
	pair(base, work, []func(*statement) digest.Sum{exact, shape, role}, func(a, b *statement) {
		a.paired, b.paired, b.twin = true, true, a
		if same := a.exact == b.exact && a.shape == b.shape; same {
			a.side.pairs[a.ID], b.side.pairs[b.ID] = b.ID+1, b.ID+1
		} else {
			rewritten = true
			a.side.written[a.ID], b.side.written[b.ID], a.side.seeds[a.ID], b.side.seeds[b.ID] = true, true, true, true
		}
		if a.exact != b.exact || a.revalued {
			c.shareDetails(a, b)
		}
		if a.shape == b.shape {
			c.shareOrder(a, b)
		} else if hasNew = [2]bool{true, true}; !a.hasOutput() {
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
	for _, s := range slices.Concat(base, work) {
		hasNew[s.side.index] = hasNew[s.side.index] || !s.paired
	}
	for _, s := range slices.Concat(base, work) {
		s.settled = len(base) > 0 && len(work) > 0 && !hasNew[1-s.side.index]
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
	// The difference takes the nearest match, which for an edited statement can be its like further on. So a common end is left out.
	left, right, start := items(base), items(work), 0
	for start < min(len(left), len(right)) && left[start].Key == right[start].Key {
		start++
	}
	for start < min(len(left), len(right)) && left[len(left)-1].Key == right[len(right)-1].Key {
		left, right = left[:len(left)-1], right[:len(right)-1]
	}
	unmatched := map[*statement]bool{}
	sequence.Diff(sequence.Of(left), sequence.Of(right), 1, func(a, b []sequence.Item[*statement]) {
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
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n *flow.Node) bool { return !n.HasValue() || n.Detail != nil || outcomes && n.Argument })
}

// share gives some statements the same points: one for each value if they have as many, or else one for being run.
func (c *comparison) share(telling, outcomes bool, group ...*statement) {
	count := len(group[0].valued(outcomes))
	if group[0].Kind == flow.Implicit {
		return
	} else if count == 0 || slices.ContainsFunc(group, func(s *statement) bool { return len(s.valued(outcomes)) != count }) {
		id := c.newPoint(telling, group...)
		for _, s := range group {
			s.side.points[s.Nodes[0].ID] = id
		}
		return
	}
	for i := range count {
		id := c.newPoint(telling, group...)
		for _, s := range group {
			s.side.points[s.valued(outcomes)[i].ID] = id
		}
	}
}

func (c *comparison) newPoint(telling bool, group ...*statement) int32 {
	c.points = append(c.points, point{telling, slices.ContainsFunc(group, (*statement).hasEffect)})
	return int32(len(c.points))
}

// details returns a statement's nodes that have one, by role and then by name.
func (s *statement) details() map[flow.Role][]*flow.Node {
	byRole := map[flow.Role][]*flow.Node{}
	for _, n := range s.Nodes {
		if n.Detail != nil && n.HasValue() {
			byRole[n.Detail.Role] = append(byRole[n.Detail.Role], n)
		}
	}
	for _, nodes := range byRole {
		slices.SortStableFunc(nodes, func(a, b *flow.Node) int { return strings.Compare(a.Detail.Name, b.Detail.Name) })
	}
	return byRole
}

// shareDetails compares the details of each role of which two statements have as many. A name that only one side declares was renamed.
func (c *comparison) shareDetails(a, b *statement) {
	base, work := a.details(), b.details()
	for _, role := range slices.Sorted(maps.Keys(base)) {
		if len(base[role]) != len(work[role]) || role == flow.PrintsBy && a.shape != b.shape {
			continue
		}
		for i, n := range base[role] {
			was, is := n.Detail, work[role][i].Detail
			if was.Name == "" || was.Name != is.Name && (was.Has == nil || was.Has(is.Name) && is.Has(was.Name)) {
				id := c.newPoint(true, a, b)
				a.side.points[n.ID], b.side.points[work[role][i].ID] = id, id
			}
		}
	}
}

// shareOrder gives statements that print, and that both sides have, a number by which to compare the order of the output.
// It goes to the last argument that has an event, since working out the others may print as well.
func (c *comparison) shareOrder(group ...*statement) {
	if !onBothSides(group) || slices.ContainsFunc(group, func(s *statement) bool {
		return !slices.ContainsFunc(s.Nodes, func(n *flow.Node) bool { return n.Emits })
	}) {
		return
	}
	for _, s := range group {
		last := s.Nodes[0]
		for _, n := range s.valued(false) {
			if n.Argument && n.Constant == nil {
				last = n
			}
		}
		s.side.outputs[last.ID] = group[0].ID + 1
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
	for _, n := range s.Nodes {
		if id := s.side.points[n.ID]; id != 0 && !n.Argument {
			c.points[id-1].telling = false
		}
	}
}
