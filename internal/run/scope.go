// Package run looks after an instance's running: it bounds its calls, lets Close wait for them and for its
// goroutines, guards it against the host's code, and keeps its log quiet.
package run

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// Room is where one kind of call waits. Each has space of its own, so that a flood of buyers, or of page
// views, never keeps out a payment or an operator.
type Room int

// The rooms.
const (
	Purchases Room = iota
	Lookups
	Payments
	Operations
	// Overflow takes calls whose own room is full of those for other sales.
	Overflow
	background
	roomCount
)

const maxWaitingCalls = 65_536 // in each room

// Scope is the life of one instance.
type Scope struct {
	// Open ends as Close begins, which stops new work.
	Open context.Context
	// Alive ends when Close is done or out of time, which cuts short whatever is left.
	Alive context.Context
	// Goroutines are those that Close waits for.
	Goroutines sync.WaitGroup
	// Last, if set, runs when the calls and the Goroutines have ended. Close waits for it, and returns its error.
	Last func() error

	endOpen, endAlive context.CancelFunc
	closing           atomic.Bool
	lastCallLeft      chan struct{}
	callsEnded        chan struct{}
	closed            chan struct{}
	lastErr           error

	_     [64]byte // keeps the busy counters off the cache line that remembered refusals read
	calls [roomCount]atomic.Int64
}

// NewScope returns a scope that is open.
func NewScope() *Scope {
	s := &Scope{lastCallLeft: make(chan struct{}, 1), callsEnded: make(chan struct{}), closed: make(chan struct{})}
	s.Alive, s.endAlive = context.WithCancel(context.Background())
	s.Open, s.endOpen = context.WithCancel(s.Alive)
	return s
}

// Check returns why a call with this context cannot begin, or nil.
func (s *Scope) Check(ctx context.Context) error {
	switch {
	case ctx == nil:
		return model.Invalidf("the context is nil")
	case s.closing.Load():
		return model.ErrClosed
	}
	return ctx.Err()
}

// Enter admits a call that will wait on Redis. Unless it fails, the call must end with [Scope.Leave].
func (s *Scope) Enter(ctx context.Context, room Room) error {
	if err := s.Check(ctx); err != nil {
		return err
	}
	waiting := s.calls[room].Add(1)
	switch {
	case s.closing.Load():
		s.Leave(room)
		return model.ErrClosed
	case waiting > maxWaitingCalls:
		s.Leave(room)
		return model.ErrOverloaded
	}
	return nil
}

// Leave ends a call.
func (s *Scope) Leave(room Room) {
	if s.calls[room].Add(-1) == 0 && s.closing.Load() {
		Signal(s.lastCallLeft)
	}
}

// WhileOpen calls start, which may add to the Goroutines, unless Close has begun. It is for a goroutine that is none of them.
func (s *Scope) WhileOpen(start func()) {
	if s.Enter(context.Background(), background) == nil {
		defer s.Leave(background)
		start()
	}
}

// CallsEnded is closed once Close has begun and the last call has left.
func (s *Scope) CallsEnded() <-chan struct{} { return s.callsEnded }

// Close refuses later calls, and waits for the calls and goroutines under way. If ctx ends first, it
// cuts them short.
func (s *Scope) Close(ctx context.Context) error {
	if s.closing.CompareAndSwap(false, true) {
		s.endOpen()
		go s.waitForAll()
	}
	select {
	case <-s.closed:
	case <-ctx.Done():
	}
	defer s.endAlive()
	select {
	case <-s.closed:
		return s.lastErr
	default:
		return fmt.Errorf("seckill: closed with work under way: %w", ctx.Err())
	}
}

func (s *Scope) waitForAll() {
	for room := range s.calls {
		for s.calls[room].Load() > 0 {
			<-s.lastCallLeft
		}
	}
	close(s.callsEnded)
	s.Goroutines.Wait()
	if s.Last != nil {
		s.lastErr = s.Last()
	}
	close(s.closed)
}

// Signal leaves a wake-up in a channel, unless it is full of them.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Pause waits, and reports whether ctx is still alive.
func Pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
