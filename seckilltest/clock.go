package seckilltest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
)

// sinkPatience is how long Advance waits for a sink that may be down.
const sinkPatience = 3 * time.Second

// Now reads the clock that decides sale windows and payment deadlines. It
// starts at the real time of New, and only Advance moves it.
func (e *Env) Now() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.now
}

// Advance moves the clock by d. When it returns, every order that has fallen
// due is expired, its units are back on sale, and every line has been served. So
// Advance(0) serves the lines. If any of that fails, so does the test.
//
// While anybody waits in a line, the clock stops at each deadline on the way, so the line moves as far as it would in
// real time. A hold that a line has made does not expire until the sink has had it. So Advance waits for the sink:
// not at all once [Env.Sink] has failed, and otherwise for up to three seconds.
func (e *Env) Advance(d time.Duration) {
	e.t.Helper()
	e.advancing.Lock()
	defer e.advancing.Unlock()

	end := e.Now().Add(d)
	if e.replies.network.isBroken() {
		e.setClock(end) // reconnecting does the rest
		return
	}
	ctx := context.Background()
	for d > 0 && e.Now().Before(end) {
		if _, err := e.ExpireDue(ctx); err != nil { // which also waits until what Redis has forgotten is back
			break
		}
		anyWaiting, err := e.serveLines(ctx)
		if err != nil || !e.awaitSink(ctx) || !anyWaiting {
			break // an error comes again below
		}
		e.setClock(e.nextStop(end))
	}
	e.setClock(end)
	if _, err := e.ExpireDue(ctx); err != nil {
		e.t.Errorf("seckilltest: advance the clock: %v", err)
	}
	if _, err := e.serveLines(ctx); err != nil {
		e.t.Errorf("seckilltest: serve the lines: %v", err)
	}
}

func (e *Env) setClock(now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.now = now
	e.redis.SetTime(now)
}

func (e *Env) deadlines() (all []deadline) {
	for _, p := range partitionsIn(e.redis) {
		all = append(all, p.deadlines(e.redis)...)
	}
	return all
}

// nextStop returns the first deadline that is still to come, or end if that is earlier.
func (e *Env) nextStop(end time.Time) time.Time {
	now := e.Now()
	for _, deadline := range e.deadlines() {
		if deadline.at.After(now) && deadline.at.Before(end) {
			end = deadline.at
		}
	}
	return end
}

// awaitSink reports whether the sink has had every hold that a line has made.
func (e *Env) awaitSink(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, sinkPatience)
	defer cancel()
	for slices.ContainsFunc(e.deadlines(), func(d deadline) bool { return d.awaitsSink }) {
		if ctx.Err() != nil || e.Sink.isFailing() {
			return false
		}
		// Drain ends the worker's wait after an outage. It also waits for other orders, so it gets only a moment.
		moment, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		_ = e.Drain(moment)
		cancel()
	}
	return true
}

// serveLines passes over the sales that a test has damaged, or is restoring or deleting.
func (e *Env) serveLines(ctx context.Context) (anyWaiting bool, _ error) {
	isFailure := func(err error) bool {
		return err != nil && !errors.Is(err, seckill.ErrSaleDamaged) && !errors.Is(err, seckill.ErrSaleBusy) && !errors.Is(err, seckill.ErrSaleNotFound)
	}
	for ids := range slices.Chunk(salesWithPlaces(e.redis), model.MaxStatuses) {
		sales, err := e.Statuses(ctx, ids...)
		for i := 0; i < len(ids) && !isFailure(err); i++ {
			if sales[ids[i]].Waiting > 0 {
				anyWaiting = true
				_, err = e.ServeLine(ctx, ids[i])
			}
		}
		if isFailure(err) {
			return anyWaiting, err
		}
	}
	return anyWaiting, nil
}
