package cart

import (
	"testing"
	"time"
)

func check(t *testing.T, want int, items ...Item) {
	t.Helper()
	time.Sleep(500 * time.Millisecond) // stands for the work of a real test, so that skipping one shows
	if got := Total(items...); got != want {
		t.Errorf("Total(%v) = %d, want %d", items, got, want)
	}
}

func TestEmpty(t *testing.T) { check(t, 0) }

func TestSmallOrder(t *testing.T) { check(t, 1099, Item{Cents: 300, Count: 2}) }

func TestLargeOrder(t *testing.T) { check(t, 6000, Item{Cents: 3000, Count: 2}) }

func TestBulkOrder(t *testing.T) { check(t, 1399, Item{Cents: 100, Count: 10}) }
