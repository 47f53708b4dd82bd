package gen

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/gen/guest"
)

// Goals are numbered: first each block to run, then each mutant to kill, then each block at which to differ from an older version.

func (g *generator) mutantGoal(i int) int     { return len(g.blocks) + i }
func (g *generator) differenceGoal(b int) int { return len(g.blocks) + len(g.mutants.Mutants) + b }

// openBlocks returns those that are wanted, and that no sequence has run.
func (g *generator) openBlocks() (blocks []int) {
	for b := range g.blocks {
		if g.wanted[b] && !g.covered[b] {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// A candidate is a sequence that could be a test.
type candidate struct {
	steps sequence
	*guest.Outcome
	goals map[int][]guest.Slot // each with the results that show it, if any must
	size  int
	took  time.Duration // to judge
}

// repeats is enough to show the order of a map of two, which is the same seven times in eight.
const repeats = 150

func (g *generator) judging(s sequence, goals []bool, repeat int) guest.Request {
	r := guest.Request{Steps: s, Budget: maxBlocks, Observe: true, Repeat: repeat, Careful: repeat > 0}
	for i := range g.mutants.Mutants {
		if goals[g.mutantGoal(i)] && g.wanted[g.mutantGoal(i)] {
			r.Try = append(r.Try, make([]byte, i/8+1-len(r.Try))...)
			r.Try[i/8] |= 1 << (i % 8)
		}
	}
	return r
}

// judge returns which of some goals a sequence meets, or nil if it cannot be a test. A check that goes wrong is left out.
func (g *generator) judge(ctx context.Context, s sequence, goals []bool, repeat int) *candidate {
	r := g.judging(s, goals, repeat)
	return g.candidateOf(ctx, r, g.mutator.one(ctx, r), goals)
}

func (g *generator) candidateOf(ctx context.Context, r guest.Request, o *guest.Outcome, goals []bool) *candidate {
	s := sequence(r.Steps)
	if len(s) == 0 || slices.ContainsFunc(s, func(step guest.Step) bool { return g.opOf(step).banned }) {
		return nil
	} else if o.Culprit > 0 && g.mutator.err == nil {
		// A mutant that spoils the harness is tried no more.
		if g.wanted[g.mutantGoal(o.Culprit-1)] = false; g.isLate() {
			return nil
		}
		return g.judge(ctx, s, goals, r.Repeat)
	} else if usable := g.tally(s, o); s[o.Step].Check && o.End != guest.Done {
		r.Steps = s.without(o.Step)
		return g.candidateOf(ctx, r, g.mutator.one(ctx, r), goals)
	} else if !usable {
		return nil
	}
	c := &candidate{steps: s[:o.Step+1], Outcome: o, goals: map[int][]guest.Slot{}}
	if c.size = g.size(c.steps); o.End == guest.Done && len(g.statable(c)) == 0 {
		return nil
	}
	var differences []guest.Slot
	compared := false
	for _, f := range o.Features {
		b := int(f) / guest.Buckets
		if goals[b] {
			c.goals[b] = nil
		}
		if goals[g.differenceGoal(b)] && !compared {
			compared, differences = true, g.differences(ctx, c)
		}
		if goals[g.differenceGoal(b)] && differences != nil {
			c.goals[g.differenceGoal(b)] = differences
		}
	}
	for _, kill := range o.Kills {
		c.goals[g.mutantGoal(int(kill.Mutant))] = kill.Where
	}
	return c
}

// kill goes from the corpus to candidates, and then looks for sequences that tell the remaining mutants from the original.
func (g *generator) kill(ctx context.Context, budget time.Duration) (found []*candidate) {
	began, lastNew, open := time.Now(), time.Now(), slices.Clone(g.wanted)
	infecting, tries := make([][]sequence, len(g.mutants.Mutants)), make([]int, len(g.mutants.Mutants))
	try := func(sequences []sequence, goals []bool) {
		var batch []guest.Request
		for _, s := range sequences {
			batch = append(batch, g.judging(g.inspect(s), goals, 0))
		}
		for i, o := range g.mutator.run(ctx, batch, nil) {
			if g.report.Sequences++; i > 0 && g.isLate() {
				break
			}
			c := g.candidateOf(ctx, batch[i], o, open)
			if c == nil {
				continue
			}
			for _, m := range c.Infected {
				if tries[m]++; len(infecting[m]) < 8 {
					infecting[m] = append(infecting[m], sequences[i])
				} else if at := g.random.IntN(8); g.size(sequences[i]) < 2*g.size(infecting[m][at]) {
					infecting[m][at] = sequences[i]
				}
			}
			if maps.DeleteFunc(c.goals, func(goal int, _ []guest.Slot) bool { return !open[goal] }); len(c.goals) == 0 {
				continue
			}
			for _, part := range c.steps.parts() {
				asked := time.Now()
				if c := g.judge(ctx, part, open, repeats); c != nil && len(c.goals) > 0 {
					c.took = time.Since(asked)
					found, lastNew, g.owed = append(found, c), time.Now(), g.owed+c.took
					for goal := range c.goals {
						open[goal] = false
					}
				}
			}
		}
	}
	entries := slices.DeleteFunc(slices.Clone(g.best), func(e *entry) bool { return e == nil })
	slices.SortStableFunc(entries, func(a, b *entry) int { return a.size - b.size })
	seen := map[*entry]bool{}
	for _, e := range entries {
		if seen[e] {
			continue
		} else if len(seen) > 0 && g.isLate() {
			g.hurried = true
			break
		}
		seen[e] = true
		try([]sequence{e.steps}, open)
	}
	for !g.Unguided && time.Since(began) < budget && !g.isLate() && time.Since(lastNew) < max(budget/3, time.Since(began)/2) && g.mutator.err == nil && ctx.Err() == nil {
		g.progress("looking for what tells mutants apart")
		// A mutant that has often got away is tried less, since it may be equivalent.
		goals, aims := slices.Clone(open), []int(nil)
		for i := range g.mutants.Mutants {
			if goal := g.mutantGoal(i); open[goal] && g.wanted[goal] && g.covered[g.blockOf[i]] {
				aims = append(aims, i)
				goals[goal] = g.random.IntN(1+tries[i]/100) == 0
			}
		}
		for b := range g.blocks {
			if open[g.differenceGoal(b)] && g.covered[b] {
				aims = append(aims, slices.Repeat([]int{-1 - b}, 4)...)
			}
		}
		if len(aims) == 0 {
			break
		}
		var sequences []sequence
		for len(sequences) < batchSize/2 {
			aim, seed := pick(g.random, aims), sequence(nil)
			block := -1 - aim
			if aim >= 0 {
				if goals[g.mutantGoal(aim)], block = true, g.blockOf[aim]; len(infecting[aim]) > 0 && g.random.IntN(3) > 0 {
					seed = pick(g.random, infecting[aim])
				}
			}
			for seed == nil {
				if e := g.best[block*guest.Buckets+g.random.IntN(guest.Buckets)]; e != nil {
					seed = e.steps
				}
			}
			sequences = append(sequences, g.mutate(seed), g.mutate(g.mutate(seed)))
		}
		try(sequences, goals)
	}
	return found
}

// choose shrinks the candidates, and keeps those that meet a goal which no other does.
func (g *generator) choose(ctx context.Context, found []*candidate) (chosen []*candidate) {
	slices.SortStableFunc(found, func(a, b *candidate) int { return a.size - b.size })
	open, met := make([]bool, len(g.wanted)), make([]bool, len(g.wanted))
	for _, c := range found {
		for goal := range c.goals {
			open[goal], met[goal] = g.wanted[goal], g.wanted[goal]
		}
	}
	for _, c := range found {
		g.progress("shrinking")
		g.owed -= c.took
		needs := make([]bool, len(open))
		for goal := range c.goals {
			needs[goal] = open[goal]
		}
		meets := func(other *candidate) bool {
			for goal := range c.goals {
				if needs[goal] && g.wanted[goal] && !other.meets(goal) {
					return false
				}
			}
			return other != nil && (g.isTelling(other) || !g.isTelling(c))
		}
		if !slices.Contains(needs, true) {
			continue
		}
		small := g.judge(ctx, g.shrink(c.steps, func(s sequence) bool { return len(s.parts()) == 1 && meets(g.judge(ctx, s, needs, 0)) }), met, repeats)
		if !meets(small) {
			small = g.judge(ctx, c.steps, met, repeats)
		}
		if small != nil {
			chosen = append(chosen, small)
			for goal := range small.goals {
				open[goal] = false
			}
		}
	}
	counts := make([]int, len(open))
	for _, c := range chosen {
		for goal := range c.goals {
			counts[goal]++
		}
	}
	for i, c := range slices.Backward(chosen) {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(c.goals)), func(goal int) bool { return counts[goal] == 1 }) {
			for goal := range c.goals {
				counts[goal]--
			}
			chosen[i] = nil
		}
	}
	return slices.DeleteFunc(chosen, func(c *candidate) bool { return c == nil })
}

// fromFresh keeps the candidates that also behave as the first in a process. A forbidden call that is made only once, as by sync.Once, shows no other way.
func (g *generator) fromFresh(ctx context.Context, chosen []*candidate) []*candidate {
	fresh := false
	return slices.DeleteFunc(chosen, func(c *candidate) bool {
		if !g.refusing || g.mutator.err != nil {
			return false
		} else if !fresh {
			g.mutator.err = g.mutator.start(ctx)
		}
		r := guest.Request{Steps: c.steps, Budget: maxBlocks, Observe: true, Careful: true}
		o := g.mutator.one(ctx, r)
		behaves := g.tally(c.steps, o) && o.End == c.End
		// A sequence that runs the same blocks a second time has used nothing up, so the process is as good as new.
		fresh = behaves && slices.Equal(o.Features, g.mutator.one(ctx, r).Features)
		return !behaves
	})
}

func (c *candidate) meets(goal int) bool {
	if c == nil {
		return false
	}
	_, ok := c.goals[goal]
	return ok
}
