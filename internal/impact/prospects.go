package impact

import (
	"slices"

	"github.com/winnow/winnow/internal/priority"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/setcover"
	"github.com/winnow/winnow/internal/source"
)

// Shortest is the cost of a test that go test rounds to nothing.
const Shortest = 0.001

// failures is one for a test that failed when it last ran, and half as much for each version of the source since it did.
func (h *history) failures(name string) (sum float64) {
	weight := 1.0
	for p := range h.all {
		if r := p.byName[name]; r != nil && r.Verdict == runner.Fail {
			sum += weight
		}
		weight /= 2
	}
	return min(sum, 1)
}

// prospects gathers what the last records of some tests say of their chances. A requirement is a block, or anything that has changed.
type prospects struct {
	priority.Suite
	numbers map[source.Unit]uint32
}

func newProspects() *prospects {
	return &prospects{priority.Suite{Problem: new(setcover.Problem)}, map[source.Unit]uint32{}}
}

func (p *prospects) add(s *suite, t *test) {
	var set []uint32
	r, cost := t.best(), Shortest
	known := r != nil && r.Units != nil && s.history.of(r.Suite) != nil
	if r != nil {
		cost = max(r.Elapsed, Shortest)
	}
	if known {
		for _, id := range r.Units.ToArray() {
			u, changed := r.Suite.Units[id], t.selected && !s.history.of(r.Suite).UnitHolds(id)
			if !changed && u.Kind != source.BlockUnit {
				continue
			} else if _, ok := p.numbers[u]; !ok {
				p.numbers[u], p.Changed, p.Elements = uint32(p.Elements), append(p.Changed, false), p.Elements+1
			}
			set, p.Changed[p.numbers[u]] = append(set, p.numbers[u]), p.Changed[p.numbers[u]] || changed
		}
		slices.Sort(set)
	}
	p.Sets, p.Costs = append(p.Sets, slices.Compact(set)), append(p.Costs, cost)
	p.Failures, p.Unknown = append(p.Failures, s.history.failures(t.name)), append(p.Unknown, !known)
}

// Prospects lists the tests that -run and -skip allow, with what orders them.
func (s *Session) Prospects() (tests []Choice, _ priority.Suite) {
	p := newProspects()
	for _, st := range s.suites {
		for _, t := range st.tests {
			if t.allowed && !t.isMain() {
				class := Retestable
				if p.add(st, t); t.last == nil {
					class = New
				} else if !t.selected {
					class = Reusable
				}
				tests = append(tests, Choice{Package: st.pkg.ImportPath, Test: t.name, Class: class})
			}
		}
	}
	return tests, p.Suite
}

// likeliestFirst orders some packages' selected tests.
func likeliestFirst(suites ...*suite) (tests []*test, owners []*suite) {
	p := newProspects()
	var all []*test
	var from []*suite
	for _, s := range suites {
		for _, t := range s.selection() {
			if !t.isMain() {
				p.add(s, t)
				all, from = append(all, t), append(from, s)
			}
		}
	}
	for _, j := range priority.Risky(p.Suite) {
		tests, owners = append(tests, all[j]), append(owners, from[j])
	}
	return tests, owners
}
