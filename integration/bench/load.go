package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A job is a supply of numbered calls.
type job struct {
	calls int
	call  func(i int) error // fails on any answer but the expected one
	// verify checks the stored data after that many calls were made.
	verify func(made int) error
}

// A load says how a job's calls arrive.
type load struct {
	callers     int
	perSecond   int           // 0: a caller's next call follows its last at once
	length      time.Duration // 0: until the job has no more calls
	sampleEvery int           // time one call in so many; 0: none
}

// An outcome is what the callers saw.
type outcome struct {
	calls     int
	elapsed   time.Duration
	latencies []time.Duration
}

func (o outcome) rate() float64 { return float64(o.calls) / o.elapsed.Seconds() }

// maxSamples bounds the latencies that a round keeps.
const maxSamples = 1 << 17

// A crowd is a set of callers that start together and stop at the first error.
type crowd struct {
	start   chan struct{}
	stopped atomic.Bool // only read while the round lasts, so it stays in every core's cache
	running sync.WaitGroup
	failure atomic.Pointer[error]
}

func (c *crowd) add(caller func() error) {
	c.running.Go(func() {
		<-c.start
		if err := caller(); err != nil {
			c.fail(err)
		}
	})
}

func (c *crowd) fail(err error) {
	c.failure.CompareAndSwap(nil, &err)
	c.stopped.Store(true)
}

// release starts the callers, and returns when the last has finished.
func (c *crowd) release(ctx context.Context) (time.Duration, error) {
	defer context.AfterFunc(ctx, func() { c.fail(ctx.Err()) })()
	began := time.Now()
	close(c.start)
	c.running.Wait()
	if err := c.failure.Load(); err != nil {
		return 0, *err
	}
	return time.Since(began), nil
}

// prepare sets up the callers, and returns a function that lets them loose.
// What a round measures thus leaves out the harness's own allocations.
func (l load) prepare(j job) func(context.Context) (outcome, error) {
	if l.perSecond > 0 {
		return l.onSchedule(j)
	}
	return l.flatOut(j)
}

// flatOut gives each caller its own range of the calls to work through.
func (l load) flatOut(j job) func(context.Context) (outcome, error) {
	c := &crowd{start: make(chan struct{})}
	latencies := make([]time.Duration, maxSamples)
	var made, sampled atomic.Int64
	for n := range l.callers {
		c.add(func() (err error) {
			first, end := j.calls*n/l.callers, j.calls*(n+1)/l.callers
			nextSample := end
			if l.sampleEvery > 0 {
				nextSample = first + n%l.sampleEvery
			}
			i := first
			// Every caller calls once, so that even the shortest round has a rate.
			for ; i < end && err == nil && (i == first || !c.stopped.Load()); i++ {
				if i != nextSample {
					err = j.call(i)
					continue
				}
				began := time.Now()
				err = j.call(i)
				took := time.Since(began)
				if slot := sampled.Add(1) - 1; slot < maxSamples {
					latencies[slot] = took
				}
				nextSample += l.sampleEvery
			}
			made.Add(int64(i - first))
			return err
		})
	}
	return func(ctx context.Context) (outcome, error) {
		if l.length > 0 {
			defer time.AfterFunc(l.length, func() { c.stopped.Store(true) }).Stop()
		}
		elapsed, err := c.release(ctx)
		return outcome{int(made.Load()), elapsed, latencies[:min(sampled.Load(), maxSamples)]}, err
	}
}

// onSchedule makes calls fall due at even intervals, and times each from then:
// a stall counts against every call that it holds up, sent or not.
func (l load) onSchedule(j job) func(context.Context) (outcome, error) {
	c := &crowd{start: make(chan struct{})}
	interval := time.Second / time.Duration(l.perSecond)
	calls := min(j.calls, int(l.length/interval))
	latencies := make([]time.Duration, calls)
	due := make(chan int, calls)
	var began time.Time
	dueAt := func(i int) time.Time { return began.Add(time.Duration(i) * interval) }
	c.add(func() error {
		defer close(due)
		began = time.Now()
		for i := 0; i < calls && !c.stopped.Load(); i++ {
			time.Sleep(time.Until(dueAt(i)))
			due <- i
		}
		return nil
	})
	for range l.callers {
		c.add(func() error {
			for i := range due {
				if err := j.call(i); err != nil {
					return err
				}
				latencies[i] = time.Since(dueAt(i))
			}
			return nil
		})
	}
	return func(ctx context.Context) (outcome, error) {
		elapsed, err := c.release(ctx)
		return outcome{calls, elapsed, latencies}, err
	}
}

func doNothing(int) error { return nil }

// inCrowd makes n calls, many at a time.
func inCrowd(ctx context.Context, n int, call func(i int) error) error {
	return job{calls: n, call: call, verify: doNothing}.complete(ctx, min(n, crowdSize))
}

// complete makes all of the job's calls, and verifies them.
func (j job) complete(ctx context.Context, callers int) error {
	o, err := load{callers: callers}.flatOut(j)(ctx)
	if err != nil {
		return err
	}
	return j.verify(o.calls)
}
