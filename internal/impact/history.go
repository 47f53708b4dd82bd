package impact

import (
	"slices"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/source"
	"github.com/winnow/winnow/internal/store"
)

// A history is the recent suites of one package, newest first, and any from the very same source.
// Each is read when first needed, and joined with those that other runs made of its source.
type history struct {
	owner    *suite
	versions [][]store.Version
	loaded   []*past
}

// A past is one stored suite, with what is known so far of whether its units hold.
type past struct {
	*record.Validity
	owner  *suite
	byName map[string]*record.Test

	// For forecasts.
	blocks  []located // by unit
	tried   map[*source.Block]bool
	changed map[string]bool
}

func openHistory(s *suite) *history {
	return &history{owner: s, versions: store.Recent(s.Store.Versions(s.key), s.source)}
}

// at returns the suite at a position, or nil past the end.
func (h *history) at(i int) *past {
	for len(h.loaded) <= i && len(h.versions) > 0 {
		var stored []*record.Suite
		for _, v := range h.versions[0] {
			stored = append(stored, record.Load(h.owner.Store, v))
		}
		if h.versions = h.versions[1:]; slices.Contains(stored, nil) {
			h.versions = nil // it may have told of a failure that makes older passes worthless
		} else {
			h.loaded = append(h.loaded, newPast(h.owner, record.Merge(stored)))
		}
	}
	if i < len(h.loaded) {
		return h.loaded[i]
	}
	return nil
}

// all yields the suites, newest first.
func (h *history) all(yield func(*past) bool) {
	for i := 0; h.at(i) != nil; i++ {
		if !yield(h.at(i)) {
			return
		}
	}
}

// exact returns the suite that was made from the present source, if there is one.
func (h *history) exact() *past {
	isExact := func(v []store.Version) bool { return v[0].Tag == h.owner.source }
	for p := range h.all {
		if p.Source == h.owner.source {
			return p
		} else if !slices.ContainsFunc(h.versions, isExact) {
			break
		}
	}
	return nil
}

func (h *history) of(s *record.Suite) *past {
	if i := slices.IndexFunc(h.loaded, func(p *past) bool { return p.Suite == s }); i >= 0 {
		return h.loaded[i]
	}
	return nil
}

func newPast(owner *suite, stored *record.Suite) *past {
	p := &past{Validity: record.Validate(stored, owner.pkg, owner.program, owner.inputs), owner: owner, byName: map[string]*record.Test{}}
	for _, t := range stored.Tests {
		p.byName[t.Name] = t
	}
	return p
}

func (p *past) holds(t *record.Test) bool { return p.AllHold(t.Units) }

// explain names the most telling of a record's broken units.
func (p *past) explain(t *record.Test) Reason {
	var best Reason
	rank := 0
	for _, id := range p.Broken(t.Units) {
		u, describe := p.Units[id], p.owner.inputs.Describe
		if u.Kind < source.FirstInputKind {
			describe = p.owner.program().Describe
		}
		text, place := describe(u)
		if r := rankOf(u, place); r > rank || r == rank && place.Line < best.Place.Line {
			best, rank = Reason{text, place}, r
		}
	}
	return best
}

func rankOf(u source.Unit, place source.Place) int {
	switch {
	case u.Kind == source.LinesUnit:
		return 2
	case place.Path == "":
		return 1
	case u.Kind == source.BlockUnit:
		return 4
	}
	return 3
}
