package seckill

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/batch"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// call runs the body of a public method, as a call that Close waits for and that OnCall is told of.
// The body may add to the event what it learns.
func call[T any](ctx context.Context, s *Seckiller, room run.Room, event *Event, body func() (T, error)) (none T, err error) {
	if s.hooks.OnCall != nil {
		defer s.reportCall(ctx, event, time.Now(), &err)
	}
	saleID := event.SaleID
	room, err = s.enter(ctx, room, saleID)
	if err != nil {
		return none, err
	}
	defer s.leave(room, saleID)
	return body()
}

// enter admits a call, and returns the room that it must leave. A flood for one sale, or a node that has
// gone silent, can fill a room, and must not close it to the sales that have few calls waiting.
func (s *Seckiller) enter(ctx context.Context, room run.Room, saleID string) (run.Room, error) {
	err := s.scope.Enter(ctx, room)
	if errors.Is(err, ErrOverloaded) && saleID != "" && s.waitingFor(saleID).Load() < batch.MaxCalls {
		room, err = run.Overflow, s.scope.Enter(ctx, run.Overflow)
	}
	if err == nil {
		s.waitingFor(saleID).Add(1)
	}
	return room, err
}

func (s *Seckiller) leave(room run.Room, saleID string) {
	s.waitingFor(saleID).Add(-1)
	s.scope.Leave(room)
}

func (s *Seckiller) waitingFor(saleID string) *atomic.Int32 {
	return &s.waiting[model.Hash(saleID[:min(len(saleID), model.MaxIDBytes)])%uint32(len(s.waiting))]
}

// do is [call] for an operator's method that returns only an error.
func (s *Seckiller) do(ctx context.Context, event *Event, body func() error) error {
	_, err := call(ctx, s, run.Operations, event, func() (struct{}, error) { return struct{}{}, body() })
	return err
}

var errLoopEnded = errors.New("the caller has left its loop")

// walk makes a public iterator of a body that emits items, and that stops when emit returns an error.
// The body's own error is the last item. A walk counts as a call only between items, so that the
// caller's loop may take its time, or call Close.
func walk[T any](ctx context.Context, s *Seckiller, body func(emit func(T, error) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		stopped := s.scope.Enter(ctx, run.Operations)
		err := stopped
		if stopped == nil {
			err = body(func(item T, itemErr error) error {
				s.scope.Leave(run.Operations)
				stopped = errLoopEnded
				if yield(item, itemErr) {
					stopped = s.scope.Enter(ctx, run.Operations)
				}
				return stopped
			})
		}
		if stopped == nil {
			s.scope.Leave(run.Operations)
		}
		if err != nil && !errors.Is(stopped, errLoopEnded) {
			var none T
			yield(none, err)
		}
	}
}

// emitEach emits the public form of each item of a page.
func emitEach[T, Public any](emit func(Public, error) error, page []T, public func(T) Public) error {
	for _, item := range page {
		if err := emit(public(item), nil); err != nil {
			return err
		}
	}
	return nil
}
