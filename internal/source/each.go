package source

import (
	"errors"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Each calls f on every item, on as many goroutines as there are processors.
func Each[T any](items []T, f func(T)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		group.Go(func() error { f(item); return nil })
	}
	_ = group.Wait() // f cannot fail
}

// Map is Each for a function with a result. It returns the results in order, and all the errors.
func Map[T, R any](items []T, f func(T) (R, error)) ([]R, error) {
	results, errs, positions := make([]R, len(items)), make([]error, len(items)), make([]int, len(items))
	for i := range positions {
		positions[i] = i
	}
	Each(positions, func(i int) { results[i], errs[i] = f(items[i]) })
	return results, errors.Join(errs...)
}
