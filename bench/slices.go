package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/sequence"
)

type sliced struct {
	Lines         []struct{ File string }
	TracedSeconds float64
}

// staticSlices times slices from random lines with an empty store, and sets their sizes against the module's lines outside tests.
func (b *bench) staticSlices() error {
	edits, err := b.candidates(faultEdits)
	if err != nil {
		return err
	}
	lines := map[string]int{}
	for _, e := range edits {
		lines[e.path] = bytes.Count(e.src, []byte("\n"))
	}
	total, size, one := 0, 0, *b
	for _, n := range lines {
		total += n
	}
	var times []time.Duration
	for len(times) < b.n {
		e := b.pick(edits)
		one.args = []string{fmt.Sprintf("%s:%d", e.path, 1+bytes.Count(e.src[:e.span.Start], []byte("\n")))}
		if err := os.RemoveAll(b.store); err != nil {
			return err
		}
		var s sliced
		out := one.command(b.winnow, "slice", "-json")
		if bytes.Contains(out.stderr, []byte("has no statement")) {
			continue
		} else if err := json.Unmarshal(out.stdout, &s); err != nil {
			return fmt.Errorf("%w: %s", err, out.stderr)
		}
		times = append(times, out.took)
		size += len(slices.DeleteFunc(s.Lines, func(l struct{ File string }) bool { return strings.HasSuffix(l.File, "_test.go") }))
	}
	slices.Sort(times)
	fmt.Printf("%d slices: median %v, slowest %v; a mean of %d of %d lines, %.1f%%\n", b.n,
		times[b.n/2].Round(time.Millisecond), times[b.n-1].Round(time.Millisecond), size/b.n, total, 100*float64(size)/float64(b.n*total))
	return nil
}

// tracing compares a test's time with and without a trace. The arguments are a place in its package, then -run.
func (b *bench) tracing() error {
	if len(b.args) < 2 {
		return errors.New("give a place and -run TEST")
	}
	plain := *b
	plain.args = append([]string{"./" + filepath.Dir(b.args[0])}, b.args[1:]...)
	var goTest, traced time.Duration
	for range b.n {
		var s sliced
		out := b.command(b.winnow, "slice", "-json", "-forward")
		took, err := testTime(plain.command("go", "test", "-count=1"))
		if err := errors.Join(err, json.Unmarshal(out.stdout, &s)); err != nil {
			return fmt.Errorf("%w: %s", err, out.stderr)
		}
		goTest, traced = goTest+took, traced+time.Duration(s.TracedSeconds*float64(time.Second))
	}
	b.compare(goTest, traced)
	return nil
}

// edges yields n edges of a program that loops. In its second version about one in 50,000 is changed, dropped or added.
func edges(n int, second bool) func(func(uint64) bool) {
	return func(yield func(uint64) bool) {
		program, faults, at := rand.New(rand.NewPCG(1, 0)), rand.New(rand.NewPCG(2, 0)), uint64(0)
		for range n {
			from := at
			if at = (at + 1) % 5000; at%7 == 0 && program.IntN(3) == 0 {
				at = (at + 5000 - program.Uint64N(40)) % 5000
			}
			switch kind := faults.IntN(150_000); {
			case second && kind == 0:
			case second && kind == 1:
				yield(from<<16 | 9999)
			case second && kind == 2:
				yield(from<<16 | 9999)
				fallthrough
			default:
				yield(from<<16 | at)
			}
		}
	}
}

// sequences compares two traces of N million edges from disk, and so does GNU diff unless an argument says "alone".
func (b *bench) sequences() error {
	withDiff, sides := !slices.Contains(b.args, "alone"), [2]func(func([]sequence.Item[struct{}]) bool){}
	b.args = nil
	for i := range sides {
		name := filepath.Join(b.store, fmt.Sprint(i))
		text, errText := os.Create(name + ".txt")
		packed, err := os.Create(name)
		if err = errors.Join(err, errText); err != nil {
			return err
		}
		lines, numbers := bufio.NewWriter(text), s2.NewWriter(packed)
		for edge := range edges(b.n*1e6, i == 1) {
			if _, err = numbers.Write(binary.LittleEndian.AppendUint32(nil, uint32(edge))); withDiff {
				fmt.Fprintln(lines, edge>>16, edge&0xffff)
			}
		}
		if err := errors.Join(err, lines.Flush(), text.Close(), numbers.Close()); err != nil {
			return err
		}
		b.args, sides[i] = append(b.args, name+".txt"), func(yield func([]sequence.Item[struct{}]) bool) {
			in, data, chunk := s2.NewReader(io.NewSectionReader(packed, 0, 1<<62)), make([]byte, 64<<10), []sequence.Item[struct{}](nil)
			for n, _ := io.ReadFull(in, data); n > 0; n, _ = io.ReadFull(in, data) {
				for chunk = chunk[:0]; len(chunk) < n/4; {
					chunk = append(chunk, sequence.Item[struct{}]{Key: uint64(binary.LittleEndian.Uint32(data[4*len(chunk):]))})
				}
				yield(chunk)
			}
		}
	}
	began, differing := time.Now(), 0
	sequence.Diff(sides[0], sides[1], 4, func(a, b []sequence.Item[struct{}]) { differing += len(a) + len(b) })
	took, memory := time.Since(began), new(runtime.MemStats)
	runtime.ReadMemStats(memory)
	fmt.Printf("winnow: %v and %d MB; %d edges on one side only\n", took.Round(time.Millisecond), memory.Sys>>20, differing)
	if withDiff {
		out := b.command("diff")
		fmt.Printf("diff: %v; %d edges; diff / winnow = %.1f\n%s", out.took.Round(time.Millisecond),
			bytes.Count(out.stdout, []byte("\n<"))+bytes.Count(out.stdout, []byte("\n>")), float64(out.took)/float64(took), out.stderr)
	}
	return nil
}
