package run

import "sync"

// Each runs work on all the items at once, and returns each one's error.
func Each[T any](items []T, work func(T) error) []error {
	failures := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { failures[i] = work(item) })
	}
	running.Wait()
	return failures
}
