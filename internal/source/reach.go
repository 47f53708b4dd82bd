package source

import (
	"go/ast"
	"slices"
	"strings"
)

// A Set is a set of declarations.
type Set map[*Declaration]bool

// Reach returns every declaration whose code can run because the roots do: what they name,
// the methods of the types among those, and so on. Code cannot get hold of any other function,
// unless someone else leaves it in shared state.
func (p *Program) Reach(roots ...*Declaration) Set { return spread(roots, p.named) }

// spread returns the roots and all that next leads to. It asks about each once.
func spread[T comparable](roots []T, next func(T) []T) map[T]bool {
	reached := map[T]bool{}
	for pending := slices.Clone(roots); len(pending) > 0; {
		d := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; !reached[d] {
			reached[d] = true
			pending = append(pending, next(d)...)
		}
	}
	return reached
}

func (p *Program) named(d *Declaration) []*Declaration {
	edges, known := p.edges[d]
	if known {
		return edges
	}
	seen := map[*Symbol]bool{}
	for _, code := range d.Pieces() {
		for _, s := range p.Facts(d, code).Symbols {
			if !seen[s] && !strings.HasPrefix(s.Unit.Name, member) && len(s.Meaning) > 0 {
				seen[s] = true
				edges = append(edges, p.index(s.Unit.Scope).names[s.Unit.Name]...)
			}
		}
	}
	if d.Kind == Type {
		edges = append(edges, p.index(d.File.Scope).methods[d.Key]...)
	}
	p.edges[d] = edges
	return edges
}

// Callees returns the functions that some code of d calls by name, and its guess at the methods:
// those with the right names in d's own package and the ones that its file imports.
func (p *Program) Callees(d *Declaration, code *Code) []*Declaration {
	facts := p.Facts(d, code)
	callees := slices.Clip(facts.Calls)
	for _, name := range facts.Methods {
		callees = append(callees, p.index(d.File.Scope).names[member+name]...)
		for _, imp := range d.File.Imports {
			if index := p.index(imp.Path); index != nil && ast.IsExported(name) {
				callees = append(callees, index.names[member+name]...)
			}
		}
	}
	return callees
}

// Aliased returns the variables that some code could change without naming them on the left of an
// assignment: those that it may pass on and, if it stores through a pointer, those that its callees may return.
func (p *Program) Aliased(d *Declaration, code *Code) []string {
	facts := p.Facts(d, code)
	keys := slices.Clip(facts.Mutable)
	for _, callee := range p.Callees(d, code) {
		for _, piece := range callee.Pieces() {
			if code.Traits&(stores|callsMethod) != 0 && len(callee.Blocks()) == 1 {
				keys = append(keys, p.Facts(callee, piece).Mutable...)
			}
		}
	}
	return keys
}

// Called returns the roots and all that they call, directly or not, by [Program.Callees].
func (p *Program) Called(roots ...*Declaration) Set {
	return spread(roots, func(d *Declaration) []*Declaration {
		calls, known := p.calls[d]
		if !known {
			for _, code := range d.Pieces() {
				calls = append(calls, p.Callees(d, code)...)
			}
			p.calls[d] = calls
		}
		return calls
	})
}
