package impact

import (
	"slices"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// A Known is a test as its newest record has it.
type Known struct {
	Package *source.Package
	Name    string
	Record  *record.Test // nil if there is none
	Stale   *Reason      // why it would run now, if that is because of a change
	Blocks  []BlockAt    // that it ran, as far as they are still there
}

// A BlockAt is a block of some file, by its position there.
type BlockAt struct {
	File  *source.File
	Block *source.Block
}

// Known yields each test. It runs none.
func (s *Session) Known(yield func(Known) bool) {
	for _, st := range s.suites {
		places := map[*record.Suite]map[uint32]BlockAt{}
		for _, t := range st.tests {
			k := Known{Package: st.pkg, Name: t.name, Record: t.best()}
			if r := k.Record; r != nil && r.Units != nil && t.allowed {
				if past := st.history.of(r.Suite); t.stale && past != nil && !past.holds(r) {
					k.Stale = new(t.reason())
				}
				if places[r.Suite] == nil {
					places[r.Suite] = st.blocksOf(r.Suite)
				}
				for _, id := range r.Units.ToArray() {
					if at, ok := places[r.Suite][id]; ok {
						k.Blocks = append(k.Blocks, at)
					}
				}
			}
			if t.allowed && st.pkg.HasTests() && !yield(k) {
				return
			}
		}
		st.view = nil
	}
}

func (s *suite) blocksOf(stored *record.Suite) map[uint32]BlockAt {
	blocks := map[uint32]BlockAt{}
	for id, u := range stored.Units {
		if u.Kind != source.BlockUnit {
			continue
		} else if d := s.program().Declaration(u); d != nil && d.Block(u.Part) != nil {
			blocks[uint32(id)] = BlockAt{d.File, d.Block(u.Part)}
		}
	}
	return blocks
}

// ChangedSince lists the lines of what a test ran or named when it last passed, and that has changed since.
func (s *Session) ChangedSince(pkg *source.Package, test string) (places []source.Place) {
	st := s.suites[slices.IndexFunc(s.suites, func(st *suite) bool { return st.pkg == pkg })]
	for p := range st.history.all {
		r := p.byName[test]
		if r == nil || !r.Passed() || r.Units == nil || p.holds(r) {
			continue
		}
		lines := map[*source.File][][]*source.Block{}
		for _, id := range p.Broken(r.Units) {
			switch u := p.Units[id]; {
			case u.Kind > source.NameUnit || st.program().Declaration(u) == nil:
			case u.Kind == source.NameUnit:
				places = append(places, st.program().Declaration(u).Place(&st.program().Declaration(u).Code))
			default:
				d := st.program().Declaration(u)
				if lines[d.File] == nil {
					lines[d.File], _ = d.File.BlocksByLine() // a file that cannot be read has no lines
				}
				for line, blocks := range lines[d.File] {
					if slices.Contains(blocks, d.Block(u.Part)) {
						places = append(places, source.Place{Path: d.File.Path, Line: line})
					}
				}
			}
		}
		break
	}
	return places
}

// Failing lists the packages with a test that failed when it last ran.
func (s *Session) Failing() []string {
	var paths []string
	for _, st := range s.suites {
		if slices.ContainsFunc(st.tests, func(t *test) bool { return t.last != nil && t.last.Verdict == runner.Fail }) {
			paths = append(paths, st.pkg.ImportPath)
		}
	}
	return paths
}
