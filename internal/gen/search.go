package gen

import (
	"context"
	"go/types"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/gen/guest"
	"github.com/winnow/winnow/internal/gotypes"
)

// An entry is the smallest known sequence that has some feature.
type entry struct {
	steps  sequence
	panics bool
	size   int
	owns   int // features
	picks  int
}

// A corpus is what the search has found.
type corpus struct {
	best    []*entry // by feature
	found   []int32  // features
	kept    []*entry
	texts   []string
	news    []*entry // that have not yet had their comparisons looked at
	covered []bool   // by block
	weights []float64
	lastNew time.Time
}

const batchSize = 64

// search looks for sequences that run new blocks, or make comparisons come out in new ways.
func (g *generator) search(ctx context.Context, budget time.Duration) {
	began := time.Now()
	g.best, g.covered, g.lastNew = make([]*entry, len(g.blocks)*guest.Buckets+len(g.sites)*guest.Signs), make([]bool, len(g.blocks)), began
	g.reweigh(false)
	g.tryEmpty(ctx)
	var next []guest.Request
	var solving time.Duration
	for round := 1; time.Since(began) < budget && g.searcher.err == nil && ctx.Err() == nil && g.weights[len(g.weights)-1] > 0; round++ {
		spent, idle := time.Since(began), time.Since(g.lastNew)
		if round%16 == 0 {
			g.reweigh(spent > budget*2/3 || idle > budget/5)
			g.progress("searching")
		}
		if idle > max(budget*2/5, spent/2) || round > 64 && idle > spent/2 && len(g.openBlocks()) == 0 {
			break
		}
		batch := next
		fill := func() {
			for next = nil; len(next) < batchSize; {
				next = append(next, g.request(g.propose()))
			}
		}
		if batch == nil {
			fill()
			continue
		}
		for i, o := range g.searcher.run(ctx, batch, fill) {
			g.consider(batch[i].Steps, o)
		}
		if !g.Unguided && solving < spent/4 && round > 4 {
			at := time.Now()
			g.follow(ctx)
			solving += time.Since(at)
		}
	}
}

// tryEmpty calls each operation with as little as it will take, which is where most crashes are.
func (g *generator) tryEmpty(ctx context.Context) {
	var batch []guest.Request
	for _, o := range g.ops {
		if b := (&builder{generator: g}); o.own && !o.hidden && !o.banned && !g.Unguided {
			b.call(o, nil)
			for _, l := range b.steps.leaves() {
				if l.Kind == guest.Scalar || l.Kind == guest.List && !gotypes.Is[*types.Struct](g.types[l.Type].Type) {
					l.Bits, l.Text, l.Elems = 0, "", nil
				}
			}
			batch = append(batch, g.request(b.steps))
		}
	}
	outcomes := g.searcher.run(ctx, batch, nil)
	for i, o := range outcomes {
		g.consider(batch[i].Steps, o)
	}
	g.hurried = len(outcomes) < len(batch)
}

func (g *generator) request(s sequence) guest.Request {
	return guest.Request{Steps: s, Size: max(g.size(s), 1), Budget: maxBlocks}
}

func (g *generator) propose() sequence {
	if len(g.found) == 0 || g.Unguided || g.random.IntN(8) == 0 {
		b := &builder{generator: g}
		for b.extend(); len(b.steps) < maxSteps && b.chance(0.5); {
			b.extend()
		}
		return b.steps
	}
	var seed *entry
	for range 3 {
		if e := g.best[pick(g.random, g.found)]; seed == nil || e.picks < seed.picks {
			seed = e
		}
	}
	seed.picks += 1 + seed.size/400
	return g.mutate(seed.steps)
}

// reweigh favours the operations that may lead to what is wanted and not yet covered, and that seldom spoil the harness.
func (g *generator) reweigh(withHidden bool) {
	open := map[*declaration]float64{}
	for _, b := range g.openBlocks() {
		open[g.blocks[b].declaration]++
	}
	total := 0.0
	g.weights = g.weights[:0]
	for _, o := range g.ops {
		near := 0.0
		for i, d := range o.reach {
			near += open[d] / math.Sqrt(float64(i+1))
		}
		switch {
		case o.banned || o.hidden && (!withHidden || len(o.reach) == 0 || open[o.reach[0]] == 0):
			o.weight = 0
		case o.own && g.Unguided || o.form == set:
			o.weight = 1
		case o.own:
			o.weight = 1 + math.Sqrt(near)*g.focus()
		case o.form == get || o.name == "Collect":
			o.weight = 0.3
		}
		total += o.weight * float64(o.done+50) / float64(o.done+50+500*o.setbacks*o.setbacks+100*o.slow+4*o.refused)
		g.weights = append(g.weights, total)
	}
	if g.weights = append(g.weights, total); total == 0 && !withHidden {
		g.reweigh(true)
	}
	g.kept = slices.DeleteFunc(g.kept, func(e *entry) bool { return e.owns == 0 })
	g.texts = g.texts[:0]
	for _, e := range g.kept {
		for _, l := range e.steps.leaves() {
			if len(l.Text) > 1 {
				g.texts = append(g.texts, l.Text)
			}
		}
	}
}

func (g *generator) focus() float64 {
	if g.Target.Path != "" || g.Since != "" {
		return 10
	}
	return 1
}

func (g *generator) chooseOp() *op {
	at := g.random.Float64() * g.weights[len(g.ops)]
	return g.ops[min(sort.Search(len(g.ops), func(i int) bool { return g.weights[i] > at }), len(g.ops)-1)]
}

// consider learns from how a sequence went.
func (g *generator) consider(s sequence, o *guest.Outcome) {
	if g.report.Sequences++; len(s) == 0 {
		return
	}
	s = s[:o.Step+1]
	if !g.tally(s, o) {
		return
	}
	e := &entry{steps: s, panics: o.End == guest.Panicked, size: g.size(s)}
	isNew := false
	for _, f := range o.Features {
		switch old := g.best[f]; {
		case old == nil:
			isNew, g.found, g.lastNew = true, append(g.found, f), time.Now()
		case e.size >= old.size && (e.panics || !old.panics) || e.panics && !old.panics:
			continue
		default:
			old.owns, e.picks = old.owns-1, max(e.picks, old.picks)
		}
		if g.best[f], e.owns = e, e.owns+1; int(f) < len(g.blocks)*guest.Buckets {
			g.covered[f/guest.Buckets] = true
		}
	}
	if e.owns > 0 && !e.panics {
		g.kept = append(g.kept, e)
	}
	if isNew {
		e.picks, g.news = 0, append(g.news, e)
	}
}

// tally counts an outcome for or against a sequence's operations, and reports whether the sequence could be a test.
func (g *generator) tally(s sequence, o *guest.Outcome) bool {
	last := g.opOf(s[o.Step])
	for i := 0; i < o.Step && o.End != guest.Died; i++ {
		g.opOf(s[i]).done++
	}
	switch o.End {
	case guest.Done:
		last.done++
		return true
	case guest.Panicked:
		if last.trouble = "it panics: " + o.Message; isDeliberate(o.Message) && last.own && !last.hidden {
			return true
		}
	case guest.Crashed:
		last.trouble = "it panics: " + o.Message
		g.suspect(s[:o.Step+1], o)
	case guest.Endless:
		last.trouble = "it does not return"
		g.suspect(s[:o.Step+1], o)
	case guest.Died:
		g.blameDeath(s, o)
	case guest.Slow:
		last.trouble, last.slow = "it is too slow", last.slow+1
	case guest.Forbidden:
		last.trouble, last.refused, g.refusing = "it uses "+o.Message, last.refused+1, true
	case guest.Dirty:
		last.trouble, last.setbacks = "it changes a package variable or leaves a goroutine running", last.setbacks+1
		last.banned = last.banned || last.setbacks > 3 && last.done < last.setbacks
	}
	return false
}

// isDeliberate tells a panic that refuses its arguments from one that its author never expected.
func isDeliberate(message string) bool {
	return !slices.ContainsFunc(strings.Split("unreachable,internal,bug,impossible,not implemented,unimplemented,todo,never,assert,can't happen,cannot happen", ","),
		func(word string) bool { return strings.Contains(strings.ToLower(message), word) })
}

// blameDeath knows no step. It takes the operation that has least often come back, and gives a reason only if there is no other.
func (g *generator) blameDeath(s sequence, o *guest.Outcome) {
	var ops []*op
	for _, step := range s {
		if one := g.opOf(step); one.own && !slices.Contains(ops, one) {
			ops = append(ops, one)
		}
	}
	if ops == nil {
		return
	}
	worst := slices.MaxFunc(ops, func(a, b *op) int { return (a.setbacks+1)*(b.done+1) - (b.setbacks+1)*(a.done+1) })
	if worst.setbacks++; len(ops) == 1 {
		if worst.trouble = "it blocks, exits or runs out of memory"; strings.Contains(o.Message, "SIGSYS") {
			worst.trouble = "it uses files, processes or the network"
		}
		g.suspect(s, o)
	}
}
