package record

import (
	"maps"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/digest"
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// A ledger turns what owners ran into the units that they depend on.
type ledger struct {
	*observer
	suite   *Suite
	weights []digest.Sum
	blocks  map[*source.Block]uint32
	symbols map[*source.Symbol]uint32

	// What ran at the start for the sake of one variable's value.
	computed map[*source.Declaration][]site

	tagsLogs bool // a logger that outlives a test shows positions
}

func newLedger(o *observer) *ledger {
	return &ledger{
		observer: o, suite: new(Suite), blocks: map[*source.Block]uint32{}, symbols: map[*source.Symbol]uint32{},
		computed: map[*source.Declaration][]site{},
	}
}

// An account is one record while it is being added up.
type account struct {
	*ledger
	ids     []uint32
	roots   []*source.Symbol
	decls   source.Set // those with code or positions that it depends on
	wholes  source.Set // those whose finer probes it depends on
	reads   map[string]bool
	effects source.Effect
	unseen  string
}

// finish makes the records. Every test depends on what the start did, but for the code that
// only worked out a variable's value, on which that variable's readers depend.
func (o *observer) finish() {
	l := newLedger(o)
	o.Suite = l.suite
	start := o.program.Start()
	narrowed := map[*source.Block]bool{}
	if len(start.Computed) > 0 && o.program.Traceable() {
		rooted := o.program.Reach(start.Roots...)
		for _, variable := range start.Computed {
			reach := o.program.Reach(variable)
			for _, s := range o.start.sites {
				if facts := o.program.Facts(s.in, &s.Code); reach[s.in] {
					l.computed[variable] = append(l.computed[variable], s)
					narrowed[s.Block] = !rooted[s.in] && len(facts.Writes) == 0 && facts.Effects&source.Impure == 0
				}
			}
		}
	}
	common := l.open()
	common.add(start.Units...)
	for _, d := range start.Roots {
		common.declaration(d)
	}
	for _, s := range o.start.sites {
		if !narrowed[s.Block] {
			common.site(s)
		}
	}
	common.close(o.start)
	l.tagsLogs = common.effects&source.TagsLogs != 0 ||
		slices.ContainsFunc(o.owners, func(t *owner) bool { return len(t.writes) > 0 && o.did(t, source.TagsLogs) })
	if common.effects&source.Unobserved != 0 {
		o.start.runAlways(unobserved(common.unseen))
	}
	if o.start.always != "" {
		o.start.always = "before any test, the binary" + strings.TrimPrefix(o.start.always, "it")
	}

	records := map[*owner]*Test{}
	for _, t := range o.owners {
		if t.run.Ended {
			records[t] = l.open().record(t, common)
			o.Tests = append(o.Tests, records[t])
		}
	}
	if o.trace.Exited {
		risks := l.open()
		risks.add(start.Risks)
		for _, d := range start.Risky {
			risks.declaration(d)
		}
		risks.close(newOwner(nil))
		common.ids = append(common.ids, risks.ids...)
		for _, s := range o.start.sites {
			// TestMain goes on after the tests, and may look at what they left.
			if s.in.Key == "TestMain" {
				o.end.ran(s)
			}
		}
		o.Main = l.open().record(o.end, common)
	}
	if records[o.start], records[o.end] = o.Main, o.Main; o.Statements {
		o.noteCovers(records)
	}
}

func unobserved(name string) string { return "it uses " + name + ", whose inputs winnow cannot see" }

func (l *ledger) open() *account {
	return &account{ledger: l, decls: source.Set{}, wholes: source.Set{}, reads: map[string]bool{}}
}

func (l *ledger) intern(u source.Unit) uint32 {
	id := l.suite.intern(u)
	for len(l.weights) < len(l.suite.Units) {
		l.weights = append(l.weights, weigh(l.suite.Units[len(l.weights)]))
	}
	return id
}

func (a *account) add(units ...source.Unit) {
	for _, u := range units {
		a.ids = append(a.ids, a.intern(u))
	}
}

func (a *account) site(s site) {
	id, known := a.blocks[s.Block]
	if !known {
		id = a.intern(s.in.BlockUnit(s.Block))
		a.blocks[s.Block] = id
	}
	a.ids = append(a.ids, id)
	if finer := a.Finer[s.in.File.Path]; finer != nil && len(finer.Flags) > 0 && !a.wholes[s.in] {
		a.wholes[s.in] = true
		a.add(s.in.WholeUnit())
		for _, code := range s.in.Pieces() {
			a.roots = append(a.roots, a.program.Facts(s.in, code).Symbols...)
		}
	}
	a.code(s.in, &s.Code, true)
	a.declaration(s.in)
}

// declaration depends on a header, whose names give the types of the parameters.
func (a *account) declaration(d *source.Declaration) {
	if a.decls[d] {
		return
	}
	a.decls[d] = true
	a.code(d, &d.Code, false)
	if d.Kind != source.Method {
		a.roots = append(a.roots, a.program.SymbolOf(d))
	}
	for _, s := range a.computed[d] {
		a.site(s)
	}
}

// code depends on what some code names. A library can be used through a variable or a field, so
// it counts even if the code is only a header. So does a variable that another may point into.
func (a *account) code(d *source.Declaration, code *source.Code, runs bool) {
	facts := a.program.Facts(d, code)
	a.roots = append(a.roots, facts.Symbols...)
	if a.effects |= facts.Effects; facts.Unseen != "" {
		a.unseen = facts.Unseen
	}
	for _, key := range facts.Reads {
		if runs || !source.IsVariableKey(key) || slices.Contains(facts.Mutable, key) {
			a.reads[key] = true
			for _, library := range a.entrusted[key] {
				a.reads[library] = true
			}
			if a.served[key] {
				a.reads[Listeners] = true
			}
		}
	}
}

// close adds what follows from the code so far: the names behind it, and the inputs that its effects imply.
func (a *account) close(t *owner) {
	roots := a.roots
	a.program.Closure(roots, func(s *source.Symbol) []*source.Symbol {
		id, known := a.symbols[s]
		if !known {
			id = a.intern(s.Unit)
			a.symbols[s] = id
		}
		a.ids, a.roots = append(a.ids, id), nil
		for _, d := range s.Meaning {
			// Of a type's methods, only those that ran count for more than their signatures.
			if d.Kind != source.Method {
				a.declaration(d)
			}
		}
		return a.roots
	})

	for unit := range t.inputs {
		a.add(unit)
	}
	for _, implied := range impliedInputs {
		if a.effects&implied.effect != 0 {
			a.add(a.inputs.unit(implied.kind, "", implied.name))
		}
	}
	for _, lazy := range a.lazy {
		if a.effects&source.Impure != 0 && t.run != nil && lazy.window <= t.run.Last {
			a.add(lazy.unit)
		}
	}
	if a.tagsLogs && (a.reads[source.LibraryKey("log")] || a.reads[source.LibraryKey("log/slog")]) {
		a.effects |= source.Positions
	}
	if a.effects&(source.Positions|source.FileNames) != 0 {
		for d := range a.decls {
			if d.Kind >= source.Var && a.effects&source.Positions != 0 {
				a.add(d.LinesUnit())
			} else if d.Kind >= source.Method && d.File.IsTest() {
				a.add(d.HomeUnit())
			}
		}
	}
	if a.effects&source.Allocations != 0 {
		// Whether a value escapes, or a call is inlined, depends on code that never ran.
		for d := range a.program.Called(slices.Collect(maps.Keys(a.decls))...) {
			a.add(d.WholeUnit())
		}
	}
}

var impliedInputs = []struct {
	effect source.Effect
	kind   source.UnitKind
	name   string
}{
	{source.Impure, EnvUnit, "TZ"},
	{source.Impure, EnvUnit, "ZONEINFO"},
	{source.Impure, FileUnit, "/etc/localtime"},
	{source.Environ, EnvUnit, wholeEnvironment},
	{source.Verbosity, SettingUnit, settingVerbose},
	{source.Deadline, SettingUnit, settingTimeout},
	{source.Processors, SettingUnit, settingProcessors},
	{source.Identity, SettingUnit, settingUser},
	{source.WritesFiles, SettingUnit, settingRoot}, // whom no mode stops
}

var impliedReads = map[source.Effect][]string{
	source.Impure:     {source.LibraryVariables, WorkingFolder, "$TZ"},
	source.Environ:    {Environment, AnyVariable},
	source.SetsEnv:    {Environment}, // it may be undoing what another test did
	source.Goroutines: {Goroutines},
	source.Processors: {Processors},
}

func (a *account) record(t *owner, common *account) *Test {
	r := &Test{Suite: a.suite}
	if t.run != nil {
		r.Name, r.Parallel = t.run.Name, t.run.Parallel
	}
	for _, d := range t.decls {
		a.roots = append(a.roots, a.program.Namesakes(d)...)
		a.declaration(d)
	}
	for _, s := range t.sites {
		a.site(s)
		facts := a.program.Facts(s.in, &s.Code)
		for _, key := range facts.Changes {
			t.writes[key] = true
		}
		sets := MayWrite(facts)
		if facts.Effects&source.WritesFiles != 0 {
			sets = append(sets, t.borrowed[:min(len(t.borrowed), 16)]...)
		}
		for _, key := range sets {
			if set := (Set{Key: key, By: s.in.Key}); !slices.Contains(r.Sets, set) {
				r.Sets = append(r.Sets, set)
			}
		}
	}
	for _, d := range t.whole {
		a.add(d.WholeUnit())
	}
	// A test that asks where it is, and not in order to find a file, may care what the answer is.
	if t.run != nil && a.effects&source.Location != 0 && !t.reads[AnyFile] {
		a.add(a.inputs.unit(SettingUnit, a.program.Target.Module.Path, settingLocation))
	}
	a.close(t)
	if a.effects&source.Talks != 0 && t.run != nil {
		// Connections are pooled, so only the first test to use one is seen to dial.
		if a.toOutside != nil && a.toOutside.window <= t.run.Last {
			t.runAlways("it may use an earlier test's connection to a service that the test binary does not serve")
		}
		if a.toOthers != nil && a.toOthers.window <= t.run.Last && (!t.serves || a.standing) {
			t.changed(Listeners, probe.Changed)
		}
	}
	if a.effects&source.Unobserved != 0 {
		t.runAlways(unobserved(a.unseen))
	}
	t.runAlways(a.start.always)
	r.Always, r.Effects, r.StartsSelf = t.always, a.effects, t.startsSelf || a.start.startsSelf

	r.Units = bitmapOf(append(a.ids, common.ids...))
	r.Units.Iterate(func(id uint32) bool { r.Sum += a.weights[id]; return true })
	if maps.Copy(a.reads, t.reads); a.reads[HiddenState] {
		a.reads[AliasedState] = true
	}
	for effect, keys := range impliedReads {
		for _, key := range keys {
			// A check for leaked goroutines in TestMain sees a new leak anyway, since the test that leaks has changed.
			if a.effects&effect != 0 && (t.run != nil || key != Goroutines) {
				a.reads[key] = true
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.reads)) {
		r.read(key)
	}
	for _, key := range slices.Sorted(maps.Keys(t.writes)) {
		if t.writes[key] {
			r.Writes = append(r.Writes, key)
		} else {
			r.Restores = append(r.Restores, key)
		}
	}
	r.Contained = r.Always == "" && !r.StartsSelf && a.contained(t) && a.contained(a.start)
	a.divide(r, t, common)
	return r
}
