// Package cart adds up an order.
package cart

import "example.com/shop/price"

// An Item is one line of an order.
type Item struct{ Cents, Count int }

// Total returns what the items cost, with shipping.
func Total(items ...Item) int {
	if len(items) == 0 {
		return 0
	}
	total := 0
	for _, item := range items {
		total += price.Of(item.Cents, item.Count)
	}
	return total + price.Shipping(total)
}
