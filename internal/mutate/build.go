package mutate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/gotool"
	"github.com/winnow/winnow/internal/record"
	"github.com/winnow/winnow/internal/rewrite"
	"github.com/winnow/winnow/internal/source"
)

// A recipe says what goes into some test binaries besides the user's source.
type recipe struct {
	probes   bool
	switches map[*source.Package]*subject // with the targets that are marked as woven
	applied  *target
}

// build builds the testers' binaries in a new folder, which it returns with the outcome for each.
func (e *engine) build(ctx context.Context, r recipe, testers ...*tester) (dir string, outcomes map[*source.Package]gotool.Built, err error) {
	if dir, err = os.MkdirTemp(e.scratch, "build"); err != nil {
		return "", nil, err
	}
	args := *e.session.Args
	if r.applied == nil {
		args.Vet = "off" // the source has passed, and switches need not
	}
	race := args.BuildFlag("race") == "true"
	overlay := rewrite.NewOverlay(dir, rewrite.Options{Probes: r.probes, Steps: r.probes, Race: race, Quiet: !args.Verbose, Edit: r.edit})
	for _, t := range testers {
		program := t.Package.Program()
		err = errors.Join(err, overlay.AddBinary(program, rewrite.Cut{}), program.Err)
	}
	for p, s := range r.switches {
		name, text := s.Set.Companion(p, s.id, race)
		err = errors.Join(err, overlay.Put(filepath.Join(p.Dir, name), text))
	}
	if err == nil {
		outcomes, err = overlay.Build(ctx, e.session.Tool, &args)
	}
	return dir, outcomes, err
}

func (r recipe) edit(f *source.File, text []byte, b *rewrite.Buffer) {
	if s := r.switches[f.Package]; s != nil && !f.IsTest() {
		s.Set.Weave(f, text, b, func(i int) bool { return s.all[i].woven })
	} else if m := r.applied; m != nil && m.file.Path == f.Path {
		b.Replace(m.Span, m.Replacement)
	}
}

// maxDemotions is how many declarations may lose their switches before all do.
const maxDemotions = 8

// buildSwitched gives each tester that some mutants have yet to meet a binary that holds them, and returns those testers.
// A switch that does not compile costs time and never a verdict: its mutants get builds of their own.
func (e *engine) buildSwitched(ctx context.Context, pending []*target) (testers []*tester, err error) {
	for _, m := range e.targets {
		m.woven = false
	}
	wanted := map[*tester]bool{}
	for _, m := range pending {
		m.woven = m.Switched
		for _, t := range m.testers {
			if !t.trialOf(m).complete(e.Matrix) {
				wanted[t], t.sightings[m] = true, nil
			}
		}
	}
	testers = slices.DeleteFunc(slices.Clone(e.testers), func(t *tester) bool { return !wanted[t] })
	for round := 0; ; round++ {
		r := recipe{probes: true, switches: map[*source.Package]*subject{}}
		for _, m := range pending {
			if m.woven {
				r.switches[m.subject.pkg] = m.subject
			}
		}
		_, outcomes, err := e.build(ctx, r, testers...)
		if err != nil {
			return nil, err
		}
		demoted := false
		for _, t := range testers {
			built := outcomes[t.Package]
			if t.binary = built.Binary; !built.OK {
				t.binary, demoted = "", demote(pending, built.Problem, round == maxDemotions) || demoted
			}
		}
		if !demoted {
			break
		}
	}
	source.Each(testers, func(t *tester) { t.equip(ctx) })
	return testers, nil
}

var complaint = regexp.MustCompile(`([^/\\]+\.go):(\d+)`)

// demote takes the switches out of the declarations that the compiler's complaint may be about, and reports whether it had any.
func demote(pending []*target, problem string, all bool) (demoted bool) {
	at := complaint.FindStringSubmatch(problem)
	if at == nil {
		return false
	}
	line, _ := strconv.Atoi(at[2]) // it is digits
	blamed := map[*subject]string{}
	for _, m := range pending {
		// The compiler may name the overlay's copy, which has a number in front.
		if strings.HasSuffix("-"+at[1], "-"+m.File) && m.Line <= line {
			blamed[m.subject] = m.Decls[0]
		}
	}
	for _, m := range pending {
		if m.woven && (all || blamed[m.subject] == m.Decls[0] || strings.HasSuffix(at[1], "+winnow_mutants.go")) {
			m.woven, demoted = false, true
		}
	}
	return demoted
}

// equip readies a tester whose binary has been built.
func (t *tester) equip(ctx context.Context) {
	if t.footprints == nil {
		probes := record.NewProbes(t.program())
		t.watches, t.footprints = probes.Watches(), probes.Footprints(t.engine.inputs)
		t.plainBinary = sync.OnceValues(func() (string, error) {
			_, built, err := t.buildAlone(ctx, recipe{})
			if err == nil && !built.OK {
				err = fmt.Errorf("building the tests of %s: %s", t.Package.ImportPath, built.Problem)
			}
			return built.Binary, err
		})
	}
	for _, one := range t.tests {
		if t.binary == "" && !one.is(excluded) {
			one.standing.Store(delicate)
		}
	}
}

func (t *tester) buildAlone(ctx context.Context, r recipe) (dir string, built gotool.Built, err error) {
	defer t.engine.pool.takeProcessor(0)()
	dir, outcomes, err := t.engine.build(ctx, r, t)
	return dir, outcomes[t.Package], err
}
