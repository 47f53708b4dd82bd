package source

import (
	"slices"
	"strings"
)

// importsIn lists what a package imports in the test binary of target.
func (p *Package) importsIn(target *Package) []*Package {
	if p == target {
		return p.tree.resolve(p.Imports, p.TestImports)
	}
	return p.tree.resolve(p.Imports)
}

// Linked lists the packages in the test binary, each after its imports.
func (p *Package) Linked() []*Package {
	var linked []*Package
	seen := map[*Package]bool{}
	var visit func(*Package)
	visit = func(q *Package) {
		if seen[q] {
			return
		}
		seen[q] = true
		for _, imported := range q.importsIn(p) {
			visit(imported)
		}
		linked = append(linked, q)
	}
	visit(p)
	for _, imported := range p.tree.resolve(p.XTestImports) {
		visit(imported)
	}
	return linked
}

// startOrder lists the binary's packages as the linker schedules them: of those whose imports have started, always
// the first by path. So a new import can put a package after another that it has nothing to do with.
func (p *Program) startOrder() (order []*Package) {
	waiting, importers := map[*Package]int{}, map[*Package][]*Package{}
	var ready []*Package // the last by path comes first
	schedule := func(q *Package) {
		i, _ := slices.BinarySearchFunc(ready, q, func(a, b *Package) int { return strings.Compare(b.ImportPath, a.ImportPath) })
		ready = slices.Insert(ready, i, q)
	}
	for _, q := range p.Linked() {
		count := 0
		for _, imported := range q.importsIn(p.Target) {
			if _, scheduled := waiting[imported]; scheduled {
				count, importers[imported] = count+1, append(importers[imported], q)
			}
		}
		// Nothing waits for a package with nothing to do, and most at the bottom of the standard library have none.
		if count > 0 {
			waiting[q] = count
		} else if !q.Standard || slices.Contains([]string{"runtime", "unicode", "math"}, q.ImportPath) {
			waiting[q] = 0
			schedule(q)
		}
	}
	for len(ready) > 0 {
		q := ready[len(ready)-1]
		ready, order = ready[:len(ready)-1], append(order, q)
		for _, importer := range importers[q] {
			if waiting[importer]--; waiting[importer] == 0 {
				schedule(importer)
			}
		}
	}
	return order
}
