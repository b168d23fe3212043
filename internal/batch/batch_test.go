package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/testing/expect"
)

const (
	trip    = time.Millisecond
	timeout = time.Second
)

// redis answers each question with its double, after a delay.
type redis struct {
	*Batcher[int, int]
	mu    sync.Mutex
	trips [][]int
}

func start(t *testing.T, delay time.Duration) *redis {
	scope, r := run.NewScope(), new(redis)
	t.Cleanup(func() { expect.Err(t, scope.Close(context.Background()), nil) })
	group := &Group{Scope: scope, Timeout: timeout, OnTrip: func(string, int, time.Duration, error) {}}
	r.Batcher = Writes(group, "double", func() error { return nil }, func(_ time.Time, questions []int) (answers []int, _ error) {
		r.mu.Lock()
		r.trips = append(r.trips, questions)
		r.mu.Unlock()
		time.Sleep(delay)
		for _, question := range questions {
			answers = append(answers, 2*question)
		}
		return answers, nil
	})
	return r
}

// ask has each of the callers ask, again and again.
func (r *redis) ask(t *testing.T, callers, times int) {
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for range times {
				if answer, err := r.Do(t.Context(), i); err != nil || answer != 2*i {
					t.Errorf("asked %d, got %d, %v", i, answer, err)
				}
			}
		})
	}
	running.Wait()
}

func TestLoneCallerIsNeverDelayedEvenAfterACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, trip)
		r.ask(t, 16, 3)
		began := time.Now()

		r.ask(t, 1, 10)

		expect.Equal(t, "time for ten calls", time.Since(began), 10*trip)
	})
}

func TestNoBatchIsLargerThanTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, trip)

		r.ask(t, 4*MaxCalls, 1)

		for _, questions := range r.trips {
			expect.Equal(t, "within the limit", len(questions) <= MaxCalls, true)
		}
		expect.Equal(t, "trips are shared", len(r.trips) < 20, true)
	})
}

// The test plays the callers itself, since it must choose when each of them wakes.
func TestSmallBatchWaitsUntilTheAnsweredCallersHaveWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, trip)
		slow, _ := r.join(1)
		time.Sleep(2 * trip)

		early, _ := r.join(2)
		synctest.Wait()
		r.join(3)
		r.leave(slow)
		<-early.done

		expect.Equal(t, "trips", fmt.Sprint(r.trips), "[[1] [2 3]]")
	})
}

func TestFewCallersComeToShareTheirTrips(t *testing.T) {
	// On a second processor, the sender may go in the moment between a caller's answer and its next call.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		r := start(t, trip/2)
		go r.ask(t, 1, 20)
		time.Sleep(trip / 4)

		r.ask(t, 1, 19)

		synctest.Wait()
		expect.Equal(t, "trips", len(r.trips), 20)
	})
}

func TestCallerWhoLeavesIsUnknownOnlyOnceSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, 10*trip)
		ctx, cancel := context.WithTimeout(t.Context(), 5*trip)
		defer cancel()
		results := make([]error, maxInFlight+1)
		for i := range results {
			go func() { _, results[i] = r.Do(ctx, i) }()
			time.Sleep(minPatience)
			synctest.Wait()
		}

		time.Sleep(timeout)
		synctest.Wait()

		for i, err := range results {
			expect.Err(t, err, context.DeadlineExceeded)
			expect.Equal(t, "the outcome is unknown", errors.Is(err, model.ErrOutcomeUnknown), i < maxInFlight)
		}
		expect.Equal(t, "trips", fmt.Sprint(r.trips), "[[0] [1]]")
	})
}

func TestCallersAreLetGoThoughTheSendNeverReturnsInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := start(t, time.Hour), time.Now()

		_, err := r.Do(t.Context(), 1)

		expect.Err(t, err, model.ErrOutcomeUnknown)
		expect.Equal(t, "the wait", time.Since(began), timeout+Grace)
	})
}

func TestPostponedCallIsAskedAgainWhileThereIsTimeForAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := start(t, 300*time.Millisecond), time.Now()
		r.Postponed = func(int) bool { return true }

		answer, err := r.Do(t.Context(), 1)

		expect.Err(t, err, nil)
		expect.Equal(t, "the last answer", answer, 2)
		expect.Equal(t, "the wait", time.Since(began), 900*time.Millisecond)
		r.mu.Lock()
		defer r.mu.Unlock()
		expect.Equal(t, "trips", len(r.trips), 3)
	})
}

func TestPostponedCallEndsAtItsFirstDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := start(t, 700*time.Millisecond), time.Now()
		r.Postponed = func(int) bool { return true }

		_, err := r.Do(t.Context(), 1)

		expect.Err(t, err, context.DeadlineExceeded)
		expect.Equal(t, "the wait", time.Since(began), timeout)
	})
}
