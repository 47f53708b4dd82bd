package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/source"
)

// A judged is a mutant with its status.
type judged struct {
	edit
	status string
}

// mutate runs winnow mutate, and reads its report as an outside script would.
func (b *bench) mutate() (mutants []judged, took time.Duration, err error) {
	out := b.command(b.winnow, "mutate", "-json")
	type position struct{ Line, Column int }
	var report struct {
		Files map[string]struct {
			Source  string
			Mutants []struct {
				Status, Replacement string
				Location            struct{ Start, End position }
			}
		}
	}
	if err := json.Unmarshal(out.stdout, &report); err != nil {
		return nil, 0, fmt.Errorf("%w: %s", err, out.stderr)
	}
	for _, name := range slices.Sorted(maps.Keys(report.Files)) {
		src, starts := []byte(report.Files[name].Source), []int{0}
		for line := range bytes.Lines(src) {
			starts = append(starts, starts[len(starts)-1]+len(line))
		}
		offset := func(p position) int { return starts[p.Line-1] + p.Column - 1 }
		for _, m := range report.Files[name].Mutants {
			span := source.Span{Start: offset(m.Location.Start), End: offset(m.Location.End)}
			mutants = append(mutants, judged{edit{path: filepath.Join(b.dir, name), src: src, span: span, text: m.Replacement}, m.Status})
		}
	}
	return mutants, out.took, nil
}

// mutants compares the time of a mutant with that of an edit and a go test of its package.
func (b *bench) mutants() error {
	edits, err := b.candidates(blockEdits)
	if err != nil {
		return err
	}
	b.command("go", "test")
	var cycle time.Duration
	for range b.n {
		e, one := b.pick(edits), *b
		one.args = []string{filepath.Dir(e.path)}
		if err := e.harmless().during(func() { cycle += one.command("go", "test").took / time.Duration(b.n) }); err != nil {
			return err
		}
	}
	return b.unbuilt(func() error {
		mutants, first, err := b.mutate()
		_, again, errAgain := b.mutate()
		fmt.Printf("%d mutants in %v, %.0f a second; a cycle takes %v, or %.1f mutants; unchanged, %v\n", len(mutants), first.Round(time.Millisecond),
			float64(len(mutants))/first.Seconds(), cycle.Round(time.Millisecond), float64(len(mutants))*float64(cycle)/float64(first), again.Round(time.Millisecond))
		return errors.Join(err, errAgain)
	})
}

// verdicts applies a sample of mutants to the source, and compares go test's verdict with winnow's.
func (b *bench) verdicts() error {
	mutants, _, err := b.mutate()
	if err != nil {
		return err
	}
	b.random.Shuffle(len(mutants), func(i, j int) { mutants[i], mutants[j] = mutants[j], mutants[i] })
	mutants = mutants[:min(b.n, len(mutants))]
	timeout := fmt.Sprint("-timeout=", (2*b.command("go", "test", "-count=1").took + 5*time.Second).Round(time.Second))
	statuses, differing := map[string]int{}, 0
	for _, m := range mutants {
		var out outcome
		if err := m.during(func() { out = b.command("go", "test", "-failfast", timeout) }); err != nil {
			return err
		}
		statuses[m.status]++
		if broken := bytes.Contains(out.stdout, []byte("[build failed]")); broken || (out.status != 0) != (m.status == "Killed" || m.status == "Timeout") {
			differing++
			fmt.Printf("DIFFERS: %s: %s, and go test exits with %d\n%s", m.edit, m.status, out.status, out.stderr)
		}
	}
	fmt.Printf("%d mutants %v: go test differed in %d\n", len(mutants), statuses, differing)
	return nil
}
