package impact

import (
	"cmp"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/source"
)

// A forecast is the shared state that a selected test is expected to read and to leave changed.
//
// It need not be right. What the test really does is checked after the run, and a miss costs a
// second build and run. It decides how seldom that happens, and how many tests run for nothing.
type forecast struct {
	reads, writes []string
	spawns        bool // the edit may be in a goroutine that it leaves running
}

func (s *suite) forecastOf(t *test) *forecast {
	r := t.best()
	if t.fresh || r != nil && r.Units != nil && s.history.of(r.Suite).holds(r) {
		// Its code is as it was.
		return &forecast{writes: slices.Concat(r.Writes, r.Restores, r.Foreseen)}
	}
	if t.forecast == nil && s.history.at(0) == nil {
		t.forecast = new(forecast) // every test runs anyway
	} else if t.forecast == nil {
		t.forecast = s.foresee(t, r)
	}
	return t.forecast
}

// carryForecasts notes in the new records what was foreseen and could not be tried, because of a filter or a crash.
// A test may only undo what another did, and that shows in no record until they run together.
func (s *suite) carryForecasts() {
	readers := map[string][]string{} // the later tests that did not run, by what they read
	for _, t := range slices.Backward(s.tests) {
		switch {
		case t.last == nil && t.forecast == nil || t.foreign:
		case t.fresh && t.record != nil:
			before, keys, names := cmp.Or(t.last, t.record), map[string]bool{}, map[string]bool{}
			for _, key := range slices.Concat(cmp.Or(t.forecast, new(forecast)).writes, before.Foreseen) {
				if len(readers[key]) > 0 {
					keys[key] = true
					addAll(names, readers[key])
				}
			}
			t.record.Foreseen, t.record.Untried = slices.Sorted(maps.Keys(keys)), slices.Sorted(maps.Keys(names))
		case t.last != nil && (!t.allowed || t.record == nil):
			for key := range t.last.Keys {
				readers[key] = append(readers[key], t.name)
			}
		}
	}
}

// A foresight explores the code that a test may run and did not run last time.
type foresight struct {
	program         *source.Program
	from            *past // nil for a new test
	ran             map[*source.Block]bool
	entered, edited source.Set
	values          map[[2]string]bool // constants, variables and inputs that changed
	reads, writes   map[string]bool
	spawns          bool
}

func (s *suite) foresee(t *test, r *record.Test) *forecast {
	f := &foresight{
		program: s.program(), ran: map[*source.Block]bool{}, entered: source.Set{}, edited: source.Set{},
		values: map[[2]string]bool{}, reads: map[string]bool{}, writes: map[string]bool{},
	}
	if r != nil && r.Units != nil {
		f.from = s.history.of(r.Suite)
		f.retrace(r)
	} else {
		r = new(record.Test)
		for _, d := range s.declarations(t) {
			f.entered[d], f.edited[d] = true, true
		}
	}
	// Any branch of the functions that it enters may be taken now.
	for _, d := range slices.Collect(maps.Keys(f.entered)) {
		f.explore(d, f.edited[d], r.Effects)
	}
	f.followStores()
	if len(f.edited) > 0 && r.Effects&source.Spawns != 0 {
		f.writes[record.Goroutines] = true
		// Waiting tells nothing where some goroutine never ends anyway.
		f.spawns = f.spawns || !slices.ContainsFunc(s.tests, func(other *test) bool {
			return other.last != nil && slices.Contains(other.last.Writes, record.Goroutines)
		})
	}
	f.followSets(r)
	addAll(f.writes, slices.Concat(r.Writes, r.Restores, r.Foreseen))
	// What a library holds changes with the library's state, and the other way round.
	for variable, libraries := range s.program().Entrusted() {
		if f.writes[variable] || slices.ContainsFunc(libraries, func(key string) bool { return f.writes[key] || f.reads[key] }) {
			f.writes[variable] = true
			addAll(f.writes, libraries)
		}
	}
	return &forecast{slices.Sorted(maps.Keys(f.reads)), slices.Sorted(maps.Keys(f.writes)), f.spawns}
}

// retrace finds the functions that a record's test entered, and which of them now mean something else.
func (f *foresight) retrace(r *record.Test) {
	from := f.from
	start := from.byName[""].Units
	r.Units.Iterate(func(id uint32) bool {
		switch d, b := from.block(id); {
		case d == nil && !from.UnitHolds(id):
			u := from.Units[id]
			if from.isValue(u) {
				f.values[[2]string{u.Scope, u.Name}] = true
			}
			f.spawns = f.spawns || u.Kind == source.WholeUnit && slices.Contains(r.Writes, record.Goroutines)
		case d == nil:
		case !from.UnitHolds(id):
			f.entered[d], f.edited[d] = true, true
		default:
			// What ran before the tests is in every record, whether or not the test went there.
			if f.ran[b] = true; start == nil || !start.Contains(id) {
				f.entered[d] = true
			}
		}
		return true
	})
	for d := range f.entered {
		if len(f.values) > 0 && slices.ContainsFunc(d.Pieces(), func(code *source.Code) bool {
			return slices.ContainsFunc(f.program.Facts(d, code).Symbols, func(s *source.Symbol) bool { return f.values[[2]string{s.Unit.Scope, s.Unit.Name}] })
		}) {
			f.edited[d] = true
		}
	}
}

// followStores allows for an edited function storing into what its callers pass it.
func (f *foresight) followStores() {
	storing := editedToStore(f.edited, f.ran)
	if len(storing) == 0 {
		return
	}
	for d := range f.entered {
		for i := range d.Blocks() {
			b := &d.Blocks()[i]
			if mutable := f.program.Facts(d, &b.Code).Mutable; f.ran[b] && len(mutable) > 0 &&
				slices.ContainsFunc(f.program.Callees(d, &b.Code), func(callee *source.Declaration) bool { return storing[callee] }) {
				addAll(f.writes, mutable)
			}
		}
	}
}

// followSets allows for an edit that stops a test from putting back what it changes for a while.
func (f *foresight) followSets(r *record.Test) {
	if len(r.Sets) == 0 {
		return
	}
	near := writesUnder(f.program, f.edited)
	for _, set := range r.Sets {
		delete(f.writes, set.Key)
	}
	for _, set := range r.Sets {
		if len(f.values) > 0 || near[set.Key] || near["by "+set.By] {
			f.writes[set.Key] = true
		}
	}
}

func editedToStore(edited source.Set, ran map[*source.Block]bool) source.Set {
	storing := source.Set{}
	for d := range edited {
		for i := range d.Blocks() {
			if b := &d.Blocks()[i]; !ran[b] && b.Stores() {
				storing[d] = true
			}
		}
	}
	return storing
}

// explore takes in the blocks of d that did not run, and the functions that they call. The
// further from an edit, the less likely they are to run, and the less is read into them.
func (f *foresight) explore(d *source.Declaration, edited bool, before source.Effect) {
	for i := range d.Blocks() {
		b := &d.Blocks()[i]
		if f.ran[b] {
			continue
		}
		facts := f.program.Facts(d, &b.Code)
		callees := facts.Calls
		if edited {
			callees = f.program.Callees(d, &b.Code)
			for _, key := range f.program.Aliased(d, &b.Code) {
				if f.from == nil || !f.from.harmless(b, key) {
					f.writes[key] = true
				}
			}
			if facts.Effects&^before&source.WritesFiles != 0 && facts.Effects&source.MakesTemp == 0 {
				f.writes[record.AnyFile] = true
			}
		}
		f.note(facts, edited)
		for _, callee := range callees {
			f.call(callee, edited)
		}
	}
}

func (f *foresight) call(d *source.Declaration, likely bool) {
	if f.entered[d] {
		return
	}
	f.entered[d] = true
	for i := range d.Blocks() {
		facts := f.program.Facts(d, &d.Blocks()[i].Code)
		f.note(facts, likely)
		for _, callee := range facts.Calls {
			f.call(callee, likely)
		}
	}
}

func (f *foresight) note(facts *source.Facts, likely bool) {
	if addAll(f.writes, record.MayWrite(facts)); likely {
		if facts.Effects&source.Spawns != 0 {
			f.writes[record.Goroutines], f.spawns = true, true
		}
		addAll(f.reads, facts.Reads)
	}
}

func addAll(set map[string]bool, keys []string) {
	for _, key := range keys {
		set[key] = true
	}
}

// writesUnder returns what some functions, and those that they call by name, look like changing.
// It also has "by F" for each of the functions.
func writesUnder(program *source.Program, functions source.Set) map[string]bool {
	f := &foresight{program: program, entered: source.Set{}, writes: map[string]bool{}}
	for d := range functions {
		f.call(d, false)
		f.writes["by "+d.Key] = true
	}
	return f.writes
}

// harmless reports whether some test ran a block just as it is now, and none changed the state that it may.
func (p *past) harmless(b *source.Block, key string) bool {
	if p.tried == nil {
		p.tried, p.changed = map[*source.Block]bool{}, map[string]bool{}
		for id := range uint32(len(p.Units)) {
			if _, b := p.block(id); b != nil && p.UnitHolds(id) {
				p.tried[b] = true
			}
		}
		for _, r := range p.Tests {
			addAll(p.changed, slices.Concat(r.Writes, r.Restores))
		}
	}
	return p.tried[b] && !p.changed[key]
}

// isValue reports whether a unit is data that code can copy into shared state.
func (p *past) isValue(u source.Unit) bool {
	if u.Kind != source.NameUnit {
		return u.Kind >= source.FirstInputKind
	}
	d := p.owner.program().Declaration(u)
	return d != nil && (d.Kind == source.Const || d.Kind == source.Var)
}

// block finds the present declaration and block that a unit stood for. Either may be nil.
func (p *past) block(id uint32) (*source.Declaration, *source.Block) {
	if p.Units[id].Kind != source.BlockUnit {
		return nil, nil
	}
	if p.blocks == nil {
		p.blocks = make([]located, len(p.Units))
	}
	at := &p.blocks[id]
	if !at.known {
		at.known = true
		if at.in = p.owner.program().Declaration(p.Units[id]); at.in != nil {
			at.block = at.in.Block(p.Units[id].Part)
		}
	}
	return at.in, at.block
}

type located struct {
	in    *source.Declaration
	block *source.Block
	known bool
}
