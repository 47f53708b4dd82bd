package covering

import (
	"context"
	"time"
)

// An Effort is how long to search: until a time, or else for an amount of work, so that the result can be repeated.
// A unit of work is about one look at a combination.
type Effort struct {
	ctx      context.Context
	whole    *Effort // is charged for what this one spends
	deadline time.Time
	left     int
	open     bool // only the deadline ends it
	unpolled int
	over     bool
}

const (
	usualWork = 100_000_000

	// A small problem has nothing more to gain after this much work for each combination.
	workPerCombination = 60_000

	// A large one gets at least this many times the work of reading its first table.
	leastPasses = 30

	pollEvery = 100_000
)

// NewEffort returns the effort that lasts for a time or, given none, the usual amount of work.
func NewEffort(ctx context.Context, d time.Duration) *Effort {
	if d > 0 {
		return &Effort{ctx: ctx, deadline: time.Now().Add(d), left: usualWork, open: true}
	}
	return &Effort{ctx: ctx, left: usualWork}
}

// Part returns a share of what is left. What it does not spend stays with the whole.
func (e *Effort) Part(share float64) *Effort {
	part := &Effort{ctx: e.ctx, whole: e, open: e.open, left: int(float64(e.left) * share), unpolled: pollEvery}
	if e.timed() {
		part.deadline = time.Now().Add(time.Duration(float64(time.Until(e.deadline)) * share))
	}
	return part
}

func (e *Effort) timed() bool { return !e.deadline.IsZero() }

func (e *Effort) isLate() bool { return e.timed() && time.Now().After(e.deadline) }

// fitted adapts an amount of work to a problem with so many combinations, whose first table takes one pass to read.
func (e *Effort) fitted(combinations, pass int) *Effort {
	part := e.Part(1)
	part.left = max(min(part.left, combinations*workPerCombination), min(pass*leastPasses, 5*usualWork))
	return part
}

// spend notes some work, and reports whether there may be more.
func (e *Effort) spend(work int) bool {
	for payer := e; payer != nil; payer = payer.whole {
		payer.left -= work * count(!e.open)
	}
	if e.unpolled += work; e.unpolled >= pollEvery {
		e.unpolled, e.over = 0, e.ctx.Err() != nil || e.isLate()
	}
	return !e.over && (e.open || e.left > 0)
}
