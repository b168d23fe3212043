package batch

import (
	"slices"
	"time"

	"github.com/seckill/seckill/internal/run"
)

// runSender stays until Close, since a new goroutine would grow its stack again for each lone call.
func (b *Batcher[Q, A]) runSender() {
	for {
		for next := b.take(); next != nil; next = b.take() {
			start := time.Now()
			answers, err := b.sendRemaining(next, start)
			next.expiry.Stop()
			b.landed(next, time.Since(start))
			next.finish(answers, err)
		}
		select {
		case <-b.wake:
		case <-b.group.Scope.CallsEnded():
			return
		}
	}
}

// ready reports whether the first waiting batch should go now.
//
// A small one waits until the callers just answered have woken, since they may well come back at once:
// or else the first of them would go alone, and the rest would wait a whole trip behind it. That needs no
// timer, and cannot delay a caller who is alone. While one batch is in flight, a second goes only if it
// is as large. If it is small too, it would cost Redis mostly the run itself, so it waits unless the first is slow to return.
func (b *Batcher[Q, A]) ready() bool {
	switch {
	case len(b.waiting) == 0 || b.inFlight == maxInFlight:
		return false
	case len(b.waiting) > 1 || len(b.waiting[0].questions) == MaxCalls:
		return true
	}
	size := len(b.waiting[0].questions)
	switch {
	case b.answered != nil && size < worthARun:
		return false
	case b.inFlight == 0:
		return true
	}
	if size < b.lastSize || b.group.inFlight.Load() >= busyBatches {
		return false
	}
	next := b.waiting[0]
	if size < worthARun && next.patience == nil {
		next.patience = time.AfterFunc(min(2*b.lastTrip, maxPatience)+minPatience, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			next.isOverdue = true
			b.wakeSenderIfReady()
		})
	}
	return size >= worthARun || next.isOverdue
}

func (b *Batcher[Q, A]) wakeSenderIfReady() {
	if !b.woken && b.ready() {
		b.woken = true
		run.Signal(b.wake)
	}
}

func (b *Batcher[Q, A]) landed(answered *batch[Q, A], trip time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastTrip = trip
	if answered.callers.Load() > 0 {
		b.answered = answered
	}
	b.inFlight--
	b.group.inFlight.Add(-1)
}

func (b *Batcher[Q, A]) take() *batch[Q, A] {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.woken = false
	if !b.ready() {
		return nil
	}
	b.inFlight++
	b.group.inFlight.Add(1)
	next := b.waiting[0]
	b.waiting = slices.Delete(b.waiting, 0, 1)
	next.sent, b.lastSize = true, len(next.questions)
	if next.patience != nil {
		next.patience.Stop()
	}
	b.wakeSenderIfReady()
	return next
}

// sendRemaining sends the questions that were not withdrawn, and returns answers by position.
func (b *Batcher[Q, A]) sendRemaining(batch *batch[Q, A], start time.Time) ([]A, error) {
	slices.Sort(batch.withdrawn)
	questions := batch.questions
	for _, position := range slices.Backward(batch.withdrawn) {
		questions = slices.Delete(questions, position, position+1)
	}
	answers, err := b.send(batch.deadline, questions)
	b.group.OnTrip(b.op, len(questions), time.Since(start), err)
	if err != nil {
		return nil, err
	}
	var none A
	for _, position := range batch.withdrawn {
		answers = slices.Insert(answers, position, none)
	}
	return answers, nil
}
