// Package batch lets concurrent calls share a trip to Redis, and spares them the trip to a sale that is sold out.
package batch

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

const (
	// MaxCalls is the size of a full batch.
	MaxCalls    = 256
	maxInFlight = 2
	// worthARun is about how many purchases cost Redis as much as the script run that they share.
	worthARun = 24
	// busyBatches is how many batches in flight, over all partitions, are enough to keep Redis busy.
	busyBatches = 4
	// A small batch waits for the one in flight for two of the last trip's time, within these.
	minPatience, maxPatience = time.Millisecond, 20 * time.Millisecond
	// Grace lets a send that runs out of time say why, before its batch gives up on it.
	Grace = 20 * time.Millisecond
)

// Group is what the batchers of one instance share.
type Group struct {
	Scope   *run.Scope
	Timeout time.Duration // for a batch, from when its first call came
	// OnTrip is told of each batch that has been answered.
	OnTrip func(op string, size int, took time.Duration, err error)

	inFlight atomic.Int32
}

// Send returns an answer for each question. It should give up at the deadline, but its callers are
// let go even if it does not.
type Send[Q, A any] func(deadline time.Time, questions []Q) ([]A, error)

// Away returns an error while sending is known to be in vain. Calls then get that error at once, and do
// not wait behind the batches that are still trying.
type Away func() error

// Reads returns a batcher for questions that change nothing.
func Reads[Q, A any](g *Group, op string, away Away, send Send[Q, A]) *Batcher[Q, A] {
	return &Batcher[Q, A]{group: g, op: op, away: away, send: send}
}

// Writes returns a batcher whose callers get [model.ErrOutcomeUnknown] if they stop waiting for a batch
// that has been sent.
func Writes[Q, A any](g *Group, op string, away Away, send Send[Q, A]) *Batcher[Q, A] {
	return &Batcher[Q, A]{group: g, op: op, away: away, send: send, writes: true}
}

// Batcher gathers one kind of call for one partition. It has no delay: a lone call goes at once,
// and those that come while its senders are busy form the next batch. A call never joins a batch that
// has been sent, so it sees every write that finished before it began.
type Batcher[Q, A any] struct {
	// Postponed, if set, recognises an answer that means "ask again in a later batch". The caller gets it only
	// when most of the time is up, since a last try that was cut short would leave the outcome unknown.
	Postponed func(A) bool

	group  *Group
	op     string
	writes bool
	away   Away
	send   Send[Q, A]

	mu       sync.Mutex
	waiting  []*batch[Q, A]
	wake     chan struct{} // nil until the first call starts the senders
	woken    bool          // a sender has been woken, and has not yet looked
	inFlight int           // batches
	lastSize int           // calls in the batch that was sent last
	lastTrip time.Duration // how long the last answer took
	answered *batch[Q, A]  // the last one, until its callers have all woken
}

// batch has one timer and one channel for all its calls, which is much of why a call is cheap.
type batch[Q, A any] struct {
	deadline time.Time
	expiry   *time.Timer

	// Guarded by the batcher's mutex, until it is sent.
	questions []Q
	withdrawn []int // positions of the callers who left before that
	sent      bool
	patience  *time.Timer // set while it is small, and waits for the batch in flight
	isOverdue bool        // that has run out

	callers  atomic.Int32 // those who have not yet left
	finished atomic.Bool
	done     chan struct{} // closed once answers or err is set
	answers  []A
	err      error
}

// Do waits for the answer to a question. If ctx ends first, the rest of the batch goes on.
func (b *Batcher[Q, A]) Do(ctx context.Context, question Q) (none A, err error) {
	if err := b.away(); err != nil {
		return none, err
	}
	first, position := b.join(question)
	answer, err := b.await(ctx, first, position)
	if err != nil || b.Postponed == nil || !b.Postponed(answer) {
		return answer, err
	}
	ctx, cancel := context.WithDeadline(ctx, first.deadline)
	defer cancel()
	for err == nil && b.Postponed(answer) && time.Until(first.deadline) > b.group.Timeout/4 {
		next, position := b.join(question)
		answer, err = b.await(ctx, next, position)
	}
	return answer, err
}

func (b *Batcher[Q, A]) await(ctx context.Context, batch *batch[Q, A], position int) (none A, err error) {
	defer b.leave(batch)
	if cancelled := ctx.Done(); cancelled == nil {
		<-batch.done
	} else {
		select {
		case <-batch.done:
		case <-cancelled:
			if err := b.withdraw(batch, position, ctx.Err()); err != nil {
				return none, err
			}
		}
	}
	if batch.err != nil {
		return none, batch.err
	}
	return batch.answers[position], nil
}

func (b *Batcher[Q, A]) join(question Q) (*batch[Q, A], int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var last *batch[Q, A]
	if len(b.waiting) > 0 {
		last = b.waiting[len(b.waiting)-1]
	}
	// A call shares its batch's deadline, so it joins only one with most of its time left.
	if last == nil || len(last.questions) == MaxCalls || time.Until(last.deadline) < b.group.Timeout/10*9 {
		last = b.open()
	}
	last.questions = append(last.questions, question)
	last.callers.Add(1)
	b.wakeSenderIfReady()
	return last, len(last.questions) - 1
}

func (b *Batcher[Q, A]) leave(left *batch[Q, A]) {
	if left.callers.Add(-1) > 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.answered == left {
		b.answered = nil
		b.wakeSenderIfReady()
	}
}

func (b *Batcher[Q, A]) open() *batch[Q, A] {
	next := &batch[Q, A]{deadline: time.Now().Add(b.group.Timeout), done: make(chan struct{}), questions: make([]Q, 0, b.lastSize)}
	// The client can ignore a context when its buffers are full, so callers do not rely on the sender.
	next.expiry = time.AfterFunc(b.group.Timeout+Grace, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiting = slices.DeleteFunc(b.waiting, func(other *batch[Q, A]) bool { return other == next })
		next.finish(nil, b.abandoned(next, model.ErrTimedOut))
	})
	b.waiting = append(b.waiting, next)
	if b.wake == nil {
		b.wake = make(chan struct{}, maxInFlight)
		for range maxInFlight {
			b.group.Scope.Goroutines.Go(b.runSender)
		}
	}
	return next
}

// withdraw returns the error for a caller who is leaving, or nil if their answer has just come.
func (b *Batcher[Q, A]) withdraw(left *batch[Q, A], position int, cause error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-left.done:
		return nil
	default:
	}
	if !left.sent {
		left.withdrawn = append(left.withdrawn, position)
		if len(left.withdrawn) == len(left.questions) {
			b.waiting = slices.DeleteFunc(b.waiting, func(other *batch[Q, A]) bool { return other == left })
			left.expiry.Stop()
		}
	}
	return b.abandoned(left, cause)
}

func (b *Batcher[Q, A]) abandoned(batch *batch[Q, A], cause error) error {
	if b.writes && batch.sent {
		return model.Unknown(cause)
	}
	return cause
}

// finish answers the batch's callers, unless they have been answered.
func (b *batch[Q, A]) finish(answers []A, err error) {
	if b.finished.CompareAndSwap(false, true) {
		b.answers, b.err = answers, err
		close(b.done)
	}
}
