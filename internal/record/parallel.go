package record

import (
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// chargeShared divides what parallel tests ran together. Probes cannot tell whose goroutine fired
// them, but a test can only have run what it can reach, or what others left in shared state.
func (o *observer) chargeShared() {
	parallel := o.parallel()
	if len(parallel) == 0 {
		return
	}
	charge := func(t *owner, reach source.Set) {
		for d := range reach {
			for i := range d.Blocks() {
				if b := &d.Blocks()[i]; o.firstShared[b] != 0 && o.firstShared[b] <= t.run.Last {
					t.ran(site{b, d})
				}
			}
		}
	}
	users := map[string][]*owner{}
	for _, t := range parallel {
		charge(t, o.program.Reach(t.decls...))
		for _, s := range t.sites {
			for _, key := range o.program.Facts(s.in, &s.Code).Reads {
				if n := len(users[key]); n == 0 || users[key][n-1] != t {
					users[key] = append(users[key], t)
				}
			}
		}
	}
	for _, w := range o.trace.Windows {
		if w.Shared {
			o.chargeChanges(w, func(key string) []*owner {
				if len(users[key]) > 0 {
					return users[key]
				}
				return parallel
			})
		}
	}

	// Whoever wrote what a test reads may have left a function there.
	writers := map[string][]*source.Declaration{}
	for _, t := range o.owners {
		for key := range t.writes {
			writers[key] = append(writers[key], t.decls...)
		}
		for _, s := range t.sites {
			for _, key := range o.program.Facts(s.in, &s.Code).Changes {
				writers[key] = append(writers[key], t.decls...)
			}
		}
	}
	reachOfWriters := map[string]source.Set{}
	for _, t := range parallel {
		followed := map[string]bool{}
		follow := func(key string) {
			if len(writers[key]) > 0 && !followed[key] {
				if followed[key] = true; reachOfWriters[key] == nil {
					reachOfWriters[key] = o.program.Reach(writers[key]...)
				}
				charge(t, reachOfWriters[key])
			}
		}
		for key := range t.reads {
			follow(key)
		}
		for done := 0; done < len(t.sites); { // the list grows
			facts := o.program.Facts(t.sites[done].in, &t.sites[done].Code)
			done++
			for _, key := range facts.Reads {
				follow(key)
			}
			if facts.Effects&source.Impure != 0 {
				follow(source.LibraryVariables)
			}
		}
	}

	roots := slices.Clone(o.program.Start().Roots)
	// Whatever no test accounts for came by a way that reach does not follow.
	explained := map[*source.Block]bool{}
	for _, t := range parallel {
		maps.Copy(explained, t.has)
	}
	traceable := o.program.Traceable() && !slices.ContainsFunc(o.trace.Windows, func(w *probe.Window) bool { return w.Shared && w.ChildrenExited > 0 })
	for _, w := range o.trace.Windows {
		for _, hit := range w.Hits {
			for _, s := range o.files[hit.File].sites(hit.Index) {
				if w.Shared && (!traceable || !explained[s.Block]) {
					roots = append(roots, s.in)
				}
			}
		}
	}
	anyone := o.program.Reach(roots...)
	for _, t := range parallel {
		charge(t, anyone)
	}
}
