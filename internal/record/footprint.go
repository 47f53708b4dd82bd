package record

import (
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/runner"
	"github.com/winnow/winnow/internal/source"
)

// A Footprint adds up all that some runs of a binary depended on, whichever test it was for.
// It suits runs in the sandbox: each finds the user's files as they are, and can reach no service.
type Footprint struct {
	*Footprints
	all *owner
}

// Footprints makes the footprints of one binary, whose records share a suite. It is not safe for concurrent use.
type Footprints struct{ *ledger }

// Footprints returns a maker of footprints.
func (p *Probes) Footprints(inputs *Inputs) *Footprints {
	return &Footprints{newLedger(&observer{Probes: p, inputs: inputs})}
}

// New returns an empty footprint.
func (f *Footprints) New() *Footprint { return &Footprint{f, newOwner(nil)} }

// Add takes in a run. Outside gives the user's path for one that the run saw.
// If the run ended before its probes were read, any change to the source may matter.
func (f *Footprint) Add(trace *probe.Trace, result *runner.Result, outside func(string) string) {
	t := f.all
	if trace == nil {
		t.runAlways("the probes did not report")
		return
	}
	// Of all the ways to break off, only a test's own panic has the probes read, as that test ends.
	if !trace.Exited && !trace.Overran && (result.Finished || !slices.ContainsFunc(trace.Runs, func(run *probe.Run) bool {
		return run.Ended && run.Last == len(trace.Windows)-2 && result.Tests[run.Name] != nil && result.Tests[run.Name].Verdict == runner.Fail
	})) {
		f.Blind()
	}
	started, exited := 0, 0
	for _, w := range trace.Windows {
		for _, hit := range w.Hits {
			for _, s := range f.files[hit.File].sites(hit.Index) {
				t.ran(s)
			}
		}
		f.chargeChanges(w, func(string) []*owner { return []*owner{t} })
		exited += w.ChildrenExited
		for _, in := range w.Inputs {
			switch {
			case in.Kind == probe.Getenv && !isShellNoise(in.Name):
				t.inputs[f.inputs.unit(EnvUnit, "", in.Name)] = true
			case in.Kind == probe.Start && in.Self:
				started++
			case in.Kind == probe.Start:
				t.runAlways("it starts another program")
			case (in.Kind == probe.Open || in.Kind == probe.Create || in.Kind == probe.Stat) && in.Name != result.Binary:
				f.file(in.Kind, outside(in.Name))
			}
		}
	}
	if exited < started {
		f.Blind()
	}
}

// Blind notes a run without probes.
func (f *Footprint) Blind() { f.all.inputs[f.program.SourceUnit()] = true }

func (f *Footprint) file(how probe.InputKind, path string) {
	root, name := f.inputs.locate(path)
	if top, isTemp := f.temporary(path); isTemp && !root.module && (top == "." || randomName.MatchString(top) && hashFile(path, StatUnit) == 0) {
		return
	}
	if how == probe.Create {
		f.all.changed(fileKey(root, name), probe.Changed)
	}
	for _, unit := range f.fileUnits(how, root, name, path) {
		f.all.inputs[unit] = true
	}
}

// Changed lists the shared state that the runs changed, for good or for a while.
func (f *Footprint) Changed() []string {
	keys := slices.Collect(maps.Keys(f.all.writes))
	// No hook says what was made, moved or removed. A test that has a temporary folder is trusted to keep to it.
	const unhooked = source.ArrangesFiles | source.RemovesFiles
	if f.did(f.all, source.WritesFiles) && !f.did(f.all, source.MakesTemp) {
		keys = append(keys, AnyFile)
	}
	for _, s := range f.all.sites {
		facts := f.program.Facts(s.in, &s.Code)
		if keys = append(keys, facts.Changes...); facts.Effects&unhooked != 0 && !s.in.File.IsTest() {
			keys = append(keys, AnyFile)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// SetsLibraries reports whether the runs reached an assignment to a library's variable outside the tests' own files.
func (f *Footprint) SetsLibraries() bool {
	return slices.ContainsFunc(f.all.sites, func(s site) bool {
		return !s.in.File.IsTest() && slices.Contains(f.program.Facts(s.in, &s.Code).Writes, source.LibraryVariables)
	})
}

// Record returns the footprint as units, with no name and no verdict. It takes in every block of
// a declaration that was altered for the runs, since some of its code may have had no probes.
func (f *Footprint) Record(scope, key string) *Test {
	a, start := f.open(), f.program.Start()
	if d := f.program.Declaration(source.Unit{Scope: scope, Name: key}); d != nil {
		a.declaration(d)
		for i := range d.Blocks() {
			a.site(site{&d.Blocks()[i], d})
		}
	}
	a.add(append(slices.Clip(start.Units), start.Risks)...)
	for _, d := range slices.Concat(start.Roots, start.Risky) {
		a.declaration(d)
	}
	for _, s := range f.all.sites {
		a.site(s)
	}
	if a.close(f.all); a.effects&source.Unobserved != 0 {
		f.all.runAlways(unobserved(a.unseen))
	}
	return &Test{Suite: f.suite, Units: bitmapOf(a.ids), Always: f.all.always}
}
