package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/winnow/winnow/internal/impact"
)

// firsts adds up the tests' own times, as go test reports them, as far as the first that fails.
func (b *bench) firsts() error {
	edits, err := b.candidates(faultEdits)
	if err != nil {
		return err
	}
	b.command(b.winnow, "test")
	var totals [2]float64
	logs := 0.0
	for done, tries := 0, 0; done < b.n; tries++ {
		if tries > 20*b.n {
			return fmt.Errorf("only %d faults fail a test", done)
		}
		if err := b.pick(edits).during(func() {
			seconds, failed := map[string]float64{}, map[string]bool{}
			for line := range bytes.Lines(b.command("go", "test", "-json", "-timeout=1m").stdout) {
				var e struct {
					Action, Package, Test string
					Elapsed               float64
				}
				if json.Unmarshal(line, &e) == nil && e.Test != "" && !strings.Contains(e.Test, "/") && e.Action != "output" {
					seconds[e.Package+" "+e.Test], failed[e.Package+" "+e.Test] = e.Elapsed, e.Action == "fail"
				}
			}
			var waits [2]float64
			for i, method := range []string{"source", "likely"} {
				found := false
				for name := range strings.Lines(string(b.command(b.winnow, "order", "-method", method).stdout)) {
					name = strings.TrimSpace(name)
					if _, ran := seconds[name]; !ran {
						return // a crash hid the verdicts after it
					} else if !found {
						waits[i], found = waits[i]+max(seconds[name], impact.Shortest), failed[name]
					}
				}
				if !found {
					return
				}
			}
			done, totals[0], totals[1], logs = done+1, totals[0]+waits[0], totals[1]+waits[1], logs+math.Log(waits[1]/waits[0])
		}); err != nil {
			return err
		}
	}
	n := float64(b.n)
	fmt.Printf("mean of %d: source %.3f s, likely %.3f s; ratio %.3f, and %.3f as a geometric mean\n", b.n, totals[0]/n, totals[1]/n, totals[1]/totals[0], math.Exp(logs/n))
	return nil
}

// matrix gives each test about a hundred requirements: runs of neighbours, as in real code, and some at random.
func (b *bench) matrix() error {
	text, requirements := []byte("test,requirement,cost\n"), 10_000*b.n
	for test := range 1000 * b.n {
		cost := 1 + b.random.IntN(100)
		for range 1 + b.random.IntN(20) {
			first := b.random.IntN(requirements)
			for r := range 1 + b.random.IntN(18) {
				text = fmt.Appendf(text, "t%d,r%d,%d\n", test, (first+r)%requirements, cost)
			}
		}
	}
	return b.write("matrix.csv", string(text))
}
