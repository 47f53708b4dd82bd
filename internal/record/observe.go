package record

import (
	"slices"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// An Observation is the records that one run of a binary gave. They have no verdicts yet,
// and the versions of what they read are still to be noted.
type Observation struct {
	Suite *Suite
	Tests []*Test // in the order that they began
	Main  *Test   // the binary apart from its tests; nil if it did not exit

	StartedSelf  bool
	ChangedFiles map[string]bool // by test: running it again might not give the same result
}

// An owner is a test, the binary's start or its end, with what has been charged to it.
type owner struct {
	run    *probe.Run // nil for the start and the end
	decls  []*source.Declaration
	sites  []site
	whole  []*source.Declaration // it depends on all of these, run or not
	has    map[*source.Block]bool
	inputs map[source.Unit]bool
	reads  map[string]bool
	writes map[string]bool // false for a value that was restored
	always string

	effects source.Effect // of its first so many sites
	summed  int

	outside    bool // it used the network, a process or a scratch file
	serves     bool // it opened a listener of its own
	startsSelf bool
	borrowed   []string // files that it found absent, and left so
}

func newOwner(run *probe.Run) *owner {
	return &owner{
		run: run, has: map[*source.Block]bool{}, inputs: map[source.Unit]bool{},
		reads: map[string]bool{}, writes: map[string]bool{},
	}
}

func (o *owner) name() string {
	if o.run == nil {
		return ""
	}
	return o.run.Name
}

func (o *owner) ran(s site) {
	if !o.has[s.Block] {
		o.has[s.Block], o.sites = true, append(o.sites, s)
	}
}

func (o *owner) changed(key string, how probe.How) {
	o.reads[key], o.writes[key] = true, how != probe.Restored || o.run != nil && o.run.Parallel
}

func (o *owner) runAlways(why string) {
	if o.always == "" {
		o.always = why
	}
}

// An observer turns one trace into records.
type observer struct {
	*Probes
	*Observation
	trace  *probe.Trace
	result *runner.Result
	inputs *Inputs
	nearby []source.Unit

	start, end *owner
	owners     []*owner
	byRun      map[*probe.Run]*owner

	firstShared map[*source.Block]int // the first shared window in which a block ran
	last        map[*source.Block]int // the last window in which it did
	lazy        []lazyInput

	// The first windows in which a connection was opened that later tests may go on using.
	toOutside, toOthers *use

	standing bool            // there is a server for any test to use
	served   map[string]bool // the variables that it may hold
}

// Observe works out what each test of a run depended on. Without a trace, the observation is empty.
func (p *Probes) Observe(trace *probe.Trace, result *runner.Result, inputs *Inputs) *Observation {
	if trace == nil {
		return new(Observation)
	}
	o := &observer{
		Probes: p, Observation: &Observation{ChangedFiles: map[string]bool{}}, trace: trace, result: result, inputs: inputs.Again(),
		nearby: inputs.Before(p.program.Target),
		start:  newOwner(nil), end: newOwner(nil), byRun: map[*probe.Run]*owner{},
		firstShared: map[*source.Block]int{}, last: map[*source.Block]int{}, served: map[string]bool{},
	}
	declared := map[string][]*source.Declaration{}
	for _, d := range p.program.Target.Tests() {
		declared[d.Key] = append(declared[d.Key], d)
	}
	byName := map[string]*owner{}
	for _, run := range trace.Runs {
		if byName[run.Name] == nil {
			byName[run.Name] = newOwner(run)
			byName[run.Name].decls = declared[run.Name]
			o.owners = append(o.owners, byName[run.Name])
		} else {
			byName[run.Name].runAlways("it runs more than once")
		}
		o.byRun[run] = byName[run.Name]
	}

	o.chargeBlocks()
	o.chargeShared()
	o.chargeLeftovers()
	o.chargeRegistered()
	o.chargeInputs()
	o.finish()
	return o.Observation
}

// ownersOf returns who may have done something in a window, given whose goroutine did it, if that is known.
func (o *observer) ownersOf(window int, by *probe.Run) []*owner {
	switch w := o.trace.Windows[window]; {
	case w.Run != nil:
		return []*owner{o.byRun[w.Run]}
	case window == 0:
		return []*owner{o.start}
	case !w.Shared:
		return []*owner{o.end}
	case by != nil && by.Parallel && by.Last >= window:
		return []*owner{o.byRun[by]}
	}
	return slices.DeleteFunc(o.parallel(), func(t *owner) bool { return t.run.Last < window })
}

func (o *observer) parallel() []*owner {
	return slices.DeleteFunc(slices.Clone(o.owners), func(t *owner) bool { return !t.run.Parallel })
}

// chargeBlocks charges what ran, and what changed, in the windows that have one owner.
func (o *observer) chargeBlocks() {
	for i, w := range o.trace.Windows {
		var alone *owner
		if !w.Shared {
			alone = o.ownersOf(i, nil)[0]
		}
		for _, hit := range w.Hits {
			for _, s := range o.files[hit.File].sites(hit.Index) {
				if o.last[s.Block] = i; alone != nil {
					alone.ran(s)
				} else if o.firstShared[s.Block] == 0 {
					o.firstShared[s.Block] = i
				}
			}
		}
		if alone != nil {
			o.chargeChanges(w, func(string) []*owner { return []*owner{alone} })
		}
	}
}

// names reports whether an owner ran code that reads any of the keys.
func (o *observer) names(t *owner, keys []string) bool {
	return slices.ContainsFunc(t.sites, func(s site) bool {
		return slices.ContainsFunc(o.program.Facts(s.in, &s.Code).Reads, func(key string) bool { return slices.Contains(keys, key) })
	})
}

func (o *observer) chargeChanges(w *probe.Window, suspects func(key string) []*owner) {
	for _, c := range w.Variables {
		v := o.files[c.Site.File].variables[c.Site.Index]
		keys := slices.Concat(v.Keys, o.entrusted[v.Keys[0]])
		for _, t := range suspects(v.Keys[0]) {
			// What a library can reach is looked at after every test, used or not.
			if c.How == probe.Hidden && (v.Import != "" || len(keys) > 1) && !o.names(t, keys) {
				continue
			}
			for _, key := range keys {
				if source.IsVariableKey(key) {
					t.changed(key, c.How)
				} else {
					t.changed(key, probe.Changed) // one key covers all of a library, so restoring a part says little
				}
			}
			if c.How == probe.Hidden {
				t.changed(HiddenState, c.How) // two such variables may share what is behind them
			} else if t.writes[keys[0]] {
				t.writes[AliasedState] = true
			}
		}
	}
	for _, c := range w.Process {
		for _, t := range suspects("") {
			switch c.Name {
			case probe.WorkingFolder:
				t.changed(WorkingFolder, c.How)
			case probe.Processors:
				t.changed(Processors, c.How)
			default:
				t.changed("$"+c.Name, c.How)
				t.changed(Environment, probe.Changed)
			}
		}
	}
}

// chargeRegistered covers values that only a library holds, such as a database driver that the start
// registered. A test that used the library, and ran code of theirs that stores, has changed its state.
func (o *observer) chargeRegistered() {
	for _, registration := range o.start.sites {
		for _, key := range o.program.Facts(registration.in, &registration.Code).Changes {
			registered := o.program.Reach(registration.in)
			for _, t := range o.owners {
				if slices.ContainsFunc(t.sites, func(s site) bool {
					return s.Stores() && registered[s.in] && (s.in.Kind == source.Method || s.in == registration.in)
				}) && o.names(t, []string{key}) {
					t.changed(key, probe.Changed)
				}
			}
		}
	}
}

// chargeLeftovers charges an owner with what its goroutines went on to run after it.
func (o *observer) chargeLeftovers() {
	for _, t := range append([]*owner{o.start}, o.owners...) {
		effects, after := source.Schedules, 0
		if t.run == nil || t.run.Parallel || t.run.LeftRoutines {
			effects |= source.Spawns
		}
		if t.run != nil {
			after = t.run.Last
		}
		var spawners []*source.Declaration
		for _, s := range t.sites {
			if o.program.Facts(s.in, &s.Code).Effects&effects != 0 {
				spawners = append(spawners, s.in)
				if t.run != nil && t.run.LeftRoutines {
					// The binary may have exited before the goroutine got far.
					t.whole = append(append(t.whole, s.in), o.program.Callees(s.in, &s.Code)...)
				}
			}
		}
		if len(spawners) > 0 && t.run != nil && !t.run.Parallel && t.run.LeftRoutines {
			t.writes[Goroutines] = true
		}
		for d := range o.program.Called(spawners...) {
			for i := range d.Blocks() {
				if b := &d.Blocks()[i]; o.last[b] > after {
					t.ran(site{b, d})
				}
			}
		}
	}
}
