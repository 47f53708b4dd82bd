package price

import (
	"fmt"
	"testing"
	"time"
)

// slow stands for the work of a real test, so that skipping one shows.
func slow() { time.Sleep(500 * time.Millisecond) }

func TestFewItems(t *testing.T) {
	slow()
	if got := Of(250, 3); got != 750 {
		t.Errorf("Of(250, 3) = %d, want 750", got)
	}
}

func TestBulkDiscount(t *testing.T) {
	slow()
	if got := Of(250, 10); got != 2250 {
		t.Errorf("Of(250, 10) = %d, want 2250", got)
	}
}

func TestFreeShipping(t *testing.T) {
	slow()
	if got := Shipping(5000); got != 0 {
		t.Errorf("Shipping(5000) = %d, want 0", got)
	}
}

func ExampleFormat() {
	fmt.Println(Format(1205))
	// Output: $12.05
}
