// Package sequence compares two sequences that are too long to hold.
//
// It skips what is equal. After a mismatch it looks, in a window that grows, for the nearest place where both agree
// again. So the time is linear and the memory fixed. The differences always turn one sequence into the other. They are
// the fewest, or nearly, where they are scattered; an insertion longer than the largest window shows as a replacement.
package sequence

import (
	"iter"
	"slices"
)

// An Item is compared by its key alone.
type Item[T any] struct {
	Value T
	Key   uint64
}

const (
	firstWindow = 16
	lastWindow  = 1 << 20

	// In windows from this size on, only one place in sampling is tried.
	sampledWindow = 1 << 12
	sampling      = 16
)

// A reader holds the part of a sequence that is being looked at.
type reader[T any] struct {
	next        func() ([]Item[T], bool)
	items, room []Item[T]
	ended       bool
}

// fill makes so many items available, unless the sequence ends first, and returns them.
func (r *reader[T]) fill(n int) []Item[T] {
	if len(r.items) < n && !r.ended {
		r.room = append(r.room[:0], r.items...)
		for len(r.room) < n && !r.ended {
			chunk, more := r.next()
			r.room, r.ended = append(r.room, chunk...), !more
		}
		r.items = r.room
	}
	return r.items[:min(n, len(r.items))]
}

// Diff calls differ with each stretch of a that has been replaced by a stretch of b, in order. One may be empty, and
// both are valid only during the call. The sequences come in chunks. They count as agreeing again once so many items in a row do.
func Diff[T any](a, b iter.Seq[[]Item[T]], agreement int, differ func(a, b []Item[T])) {
	var x, y reader[T]
	var stopA, stopB func()
	x.next, stopA = iter.Pull(a)
	y.next, stopB = iter.Pull(b)
	defer stopA()
	defer stopB()
	var table []int32
	for window := firstWindow; len(x.fill(1))+len(y.fill(1)) > 0; {
		same := 0
		for n := min(len(x.items), len(y.items)); same < n && x.items[same].Key == y.items[same].Key; {
			same++
		}
		if x.items, y.items = x.items[same:], y.items[same:]; same > 0 {
			window = max(window/sampling, firstWindow)
			continue
		}
		left, right := x.fill(window), y.fill(window)
		i, j, found := meet(left, right, agreement, &table)
		if ends := x.ended && y.ended && len(left) == len(x.items) && len(right) == len(y.items); !found && !ends && window < lastWindow {
			window *= 4
			continue
		}
		for i > 0 && j > 0 && left[i-1].Key == right[j-1].Key {
			i, j = i-1, j-1
		}
		if differ(left[:i], right[:j]); found {
			window = firstWindow
		}
		x.items, y.items = x.items[i:], y.items[j:]
	}
}

// Of returns a sequence of one chunk.
func Of[T any](items []Item[T]) iter.Seq[[]Item[T]] { return slices.Values([][]Item[T]{items}) }

// meet finds the places, nearest their starts, from which two stretches agree. If there are none it returns their ends.
func meet[T any](a, b []Item[T], agreement int, table *[]int32) (bestA, bestB int, found bool) {
	bestA, bestB = len(a), len(b)
	size, skip := 2*firstWindow, uint64(0)
	if max(len(a), len(b)) >= sampledWindow {
		skip = sampling - 1
	}
	for size < 4*len(a)/int(skip+1) {
		size *= 2
	}
	*table = slices.Grow((*table)[:0], size)[:size]
	clear(*table)
	agree := func(x, y []Item[T]) bool {
		return slices.EqualFunc(x[:agreement], y[:agreement], func(p, q Item[T]) bool { return p.Key == q.Key })
	}
	// slot finds the first place in a that starts as some items do, or else where it belongs. The table can be full.
	slot := func(hash uint64, items []Item[T]) *int32 {
		for probe := range uint64(8) {
			if at := &(*table)[(hash>>32+probe)&uint64(size-1)]; *at == 0 || agree(a[*at-1:], items) {
				return at
			}
		}
		return new(int32)
	}
	for i, hash := range grams(a, agreement, skip) {
		if at := slot(hash, a[i:]); *at == 0 {
			*at = int32(i + 1)
		}
	}
	for j, hash := range grams(b, agreement, skip) {
		if found && j >= bestA+bestB {
			break
		} else if i := int(*slot(hash, b[j:])) - 1; i >= 0 && (!found || i+j < bestA+bestB) {
			bestA, bestB, found = i, j, true
		}
	}
	return bestA, bestB, found
}

// grams yields a hash of the n items from each place, but for those whose hash has any of some bits.
func grams[T any](items []Item[T], n int, skip uint64) iter.Seq2[int, uint64] {
	const base, mix = 0x100000001b3, 0x9e3779b97f4a7c15
	return func(yield func(int, uint64) bool) {
		var rolling, oldest uint64 = 0, 1
		for range n {
			oldest *= base
		}
		for i := range items {
			if rolling = rolling*base + items[i].Key; i >= n {
				rolling -= oldest * items[i-n].Key
			}
			if hash := (rolling ^ rolling>>29) * mix; i >= n-1 && hash>>60&skip == 0 && !yield(i-n+1, hash) {
				return
			}
		}
	}
}
