package record

import (
	"github.com/winnow/winnow/internal/probe"
	"github.com/winnow/winnow/internal/source"
)

// Probes knows what the probes of one binary stand for.
type Probes struct {
	Statements bool                    // they have probes too
	Finer      map[string]*probe.Finer // with those, by path; not nil if every child's probes count

	program   *source.Program
	files     map[uint64]*probedFile
	entrusted map[string][]string
}

type probedFile struct {
	*source.File
	blocks    [][]site // by probe
	variables []source.Variable
}

// A site is a block in its declaration.
type site struct {
	*source.Block
	in *source.Declaration
}

// NewProbes indexes a binary's probes.
func NewProbes(program *source.Program) *Probes {
	p := &Probes{program: program, files: map[uint64]*probedFile{}, entrusted: program.Entrusted()}
	for _, f := range program.Files() {
		p.files[f.ID] = &probedFile{File: f, variables: f.Variables()}
	}
	return p
}

func (f *probedFile) sites(number int) []site {
	if number >= len(f.Probes) {
		return nil // a statement's
	} else if f.blocks == nil {
		f.blocks = make([][]site, len(f.Probes))
		for _, d := range f.Declarations {
			for i, b := range d.Blocks() {
				f.blocks[b.Probe] = append(f.blocks[b.Probe], site{&d.Blocks()[i], d})
			}
		}
	}
	return f.blocks[number]
}

// Watches says which probes to take as a sign that each variable was used.
func (p *Probes) Watches() []probe.Watch {
	users := map[string][]probe.Site{}
	for _, f := range p.files {
		p.program.VariableUses(f.File, func(key string, b *source.Block) {
			users[key] = append(users[key], probe.Site{File: f.ID, Index: b.Probe})
		})
	}
	var watches []probe.Watch
	watched := map[string]bool{}
	for _, f := range p.files {
		for i, v := range f.variables {
			w := probe.Watch{Variable: probe.Site{File: f.ID, Index: i}, Probes: users[v.Named]}
			switch {
			case v.Named == "" || p.entrusted[v.Named] != nil:
				w.When = probe.Always
			case watched[v.Named]:
				w.When, w.Probes = probe.Never, nil // another file names it too
			case v.Import != "":
				w.When, watched[v.Named] = probe.WhileClear, true
			}
			watches = append(watches, w)
		}
	}
	return watches
}
