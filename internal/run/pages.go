package run

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"
)

// unwindTime lets the host's code return once its context has ended, so that Close leaves no goroutine.
const unwindTime = 100 * time.Millisecond

// Await returns the result of guarded work, or soon after ctx ends, ctx's error.
func Await(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(unwindTime):
		return ctx.Err()
	}
}

// Pages visits the host's items under guard, in pages that are neither empty nor above size. It ends at the first
// error, when ctx does, or when the host has yielded nothing for patience, unless that is 0. It returns even if the
// host's code does not. That code stands still during a visit, and the page is reused after it.
func Pages[T any](ctx context.Context, g Guard, patience time.Duration, size int,
	open func(context.Context) iter.Seq2[T, error], visit func([]T) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pages, visited, done := make(chan []T), make(chan struct{}, 1), make(chan error, 1)
	var yielded atomic.Int64
	var page []T
	g.Go(func() error {
		for item, err := range open(ctx) {
			if err != nil {
				return err
			}
			yielded.Add(1)
			if page = append(page, item); len(page) < size {
				continue
			}
			select {
			case pages <- page:
				<-visited
				page = page[:0]
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	}, func(err error) { done <- err })
	giveUp := func(err error) error {
		cancel()
		Signal(visited)
		_ = Await(ctx, done) // err says more
		return err
	}

	for {
		var stalled <-chan time.Time
		if patience > 0 {
			stalled = time.After(patience)
		}
		before := yielded.Load()
		select {
		case full := <-pages:
			if err := visit(full); err != nil {
				return giveUp(err)
			}
			visited <- struct{}{}
		case err := <-done:
			if err != nil {
				return fmt.Errorf("seckill: reading %s: %w", g.Name, err)
			}
			// A sequence that sees its context end may stop without an error.
			if ctx.Err() != nil || len(page) == 0 {
				return ctx.Err()
			}
			return visit(page)
		case <-ctx.Done():
			return giveUp(ctx.Err())
		case <-stalled:
			if yielded.Load() == before {
				return giveUp(fmt.Errorf("seckill: %s yielded nothing for %v: %w", g.Name, patience, context.DeadlineExceeded))
			}
		}
	}
}
