package sequence

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Each item's value is its position, so that the differences can be applied.
func numbered(keys []uint64) (items []Item[int]) {
	for i, key := range keys {
		items = append(items, Item[int]{i, key})
	}
	return items
}

func TestDifferencesAreSoundAndFew(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		alphabet, length := []uint64{3, 1 << 40}[seed%2], r.IntN(30_000)>>r.IntN(12)
		var a, b []uint64
		edited := 0
		for range length {
			key := r.Uint64N(alphabet)
			a, b = append(a, key), append(b, key)
			if r.IntN(2000) == 0 || length < 50 && r.IntN(10) == 0 {
				side, n := []*[]uint64{&a, &b}[r.IntN(2)], 1+r.IntN(6000)>>r.IntN(13)
				for edited += n; n > 0; n-- {
					*side = append(*side, r.Uint64N(alphabet))
				}
			}
		}
		restA, restB, reported := numbered(a), numbered(b), 0
		goneA, goneB := map[int]bool{}, map[int]bool{}
		Diff(slices.Chunk(numbered(a), 1+r.IntN(999)), slices.Chunk(numbered(b), 1+r.IntN(999)), 4, func(x, y []Item[int]) {
			for _, item := range x {
				goneA[item.Value] = true
			}
			for _, item := range y {
				goneB[item.Value] = true
			}
			reported += len(x) + len(y)
		})
		restA = slices.DeleteFunc(restA, func(item Item[int]) bool { return goneA[item.Value] })
		restB = slices.DeleteFunc(restB, func(item Item[int]) bool { return goneB[item.Value] })
		if !slices.EqualFunc(restA, restB, func(x, y Item[int]) bool { return x.Key == y.Key }) {
			t.Errorf("seed %d: what is left of the two differs", seed)
		}
		if alphabet > 3 && length >= 50 && reported > edited+edited/4+100 {
			t.Errorf("seed %d: %d items were inserted, and %d reported", seed, edited, reported)
		}
	}
}
