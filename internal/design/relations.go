package design

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/winnow/winnow/internal/covering"
	"github.com/winnow/winnow/internal/flow"
	"github.com/winnow/winnow/internal/pict"
)

// maxRelation is the most combinations that are asked of one output, since someone has to fill in what each should give.
const maxRelation = 100

// relate gives the model a relation for each result, and one for all that the function does besides.
func (f *Function) relate(graph *flow.Graph, lowered *flow.Func, uses *uses) {
	results := f.Signature().Results()
	for i, node := range lowered.Results {
		name := results.At(i).Name()
		if name == "" || name == "_" {
			name = fmt.Sprint("result ", i+1)
		}
		f.addRelation(name, f.inputsIn(graph, lowered, uses, []*flow.Node{node}, i))
	}
	if effects := effectsOf(lowered, map[*flow.Func]bool{}); len(effects) > 0 {
		f.addRelation("effects", f.inputsIn(graph, lowered, uses, effects, -1))
	}
}

// effectsOf returns the nodes of a function that reach outside the program, store through a pointer or call what does.
func effectsOf(f *flow.Func, known map[*flow.Func]bool) (effects []*flow.Node) {
	known[f] = false
	for _, n := range f.Nodes {
		if n.Output || n.Op == flow.Store && n.Stmt.Kind != flow.Implicit {
			effects = append(effects, n)
		} else if n.Op == flow.Invoke && slices.ContainsFunc(n.Call.Callees, func(callee *flow.Func) bool {
			has, seen := known[callee]
			return has || !seen && len(effectsOf(callee, known)) > 0
		}) {
			effects = append(effects, n)
			effects = append(effects, slices.DeleteFunc(slices.Clone(n.Stmt.Nodes), func(n *flow.Node) bool { return !n.Argument })...)
		}
	}
	known[f] = len(effects) > 0
	return effects
}

// inputsIn returns the inputs in the backward slice of a result, or with -1 of effects.
// The graph has one node for a whole parameter,
// so a field is taken to be in it if one of the slice's lines uses that field, or passes the whole on.
func (f *Function) inputsIn(graph *flow.Graph, lowered *flow.Func, uses *uses, from []*flow.Node, result int) (columns []int) {
	in, formals, lines := graph.Slice(from, false), f.Formals(), map[int]bool{}
	for _, n := range graph.Nodes {
		if in[n.ID] && n.Stmt.Func.Decl == lowered.Decl {
			for _, line := range n.Lines {
				lines[graph.Lines[line].Number] = true
			}
		}
	}
	nodes := lowered.Formals[len(lowered.Formals)-len(formals):]
	for c, input := range f.Inputs {
		mentions := slices.Concat(uses.mentions[input], uses.mentions[Input{Formal: input.Formal}])
		if in[nodes[slices.Index(formals, input.Formal)].ID] && (input.Field == nil || slices.ContainsFunc(mentions, func(at token.Pos) bool {
			return lines[graph.Fset.PositionFor(at, false).Line] && !uses.servesOther(at, result)
		})) {
			columns = append(columns, c)
		}
	}
	return columns
}

// addRelation asks for all combinations of some inputs or, if those are too many, for the highest strength that is not.
func (f *Function) addRelation(output string, columns []int) {
	if len(columns) == 0 {
		return
	}
	sizes := slices.Sorted(slices.Values(covering.Pick(f.Model.Sizes(), columns)))
	order, rows := 0, 1
	for _, size := range slices.Backward(sizes) {
		if rows *= size; rows > maxRelation && order >= usualStrength {
			break
		}
		order++
	}
	if order == len(columns) {
		order = 0
	} else {
		order = min(order, 3) // beyond this, many small inputs need far more rows than their largest set
	}
	f.Model.Relations = append(f.Model.Relations, pict.Relation{Output: output, Columns: columns, Order: order})
}
