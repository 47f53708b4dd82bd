// Package price does a shop's arithmetic, in cents.
package price

import "fmt"

// Of returns the price of count items. Ten or more earn a tenth off.
func Of(each, count int) int {
	total := each * count
	if count >= 10 {
		return total - total/10
	}
	return total
}

// Shipping returns the cost of sending an order.
func Shipping(total int) int {
	if total >= 5000 {
		return 0
	}
	return 499
}

// Format writes cents as dollars.
func Format(cents int) string {
	return fmt.Sprintf("$%d.%02d", cents/100, cents%100)
}
