// Package deliver gets orders into the host's sink, whatever that does: fail, panic, hang or refuse
// one order of a thousand.
//
// An outage must park nothing, and a bad order must not hold up the rest. A sink can say which it is,
// with [model.Outage], [model.Permanent] or [model.ErrOutOfStock]. Any other error is a bad order only if the
// sink still accepts the witness: the order that it saved last.
package deliver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

const (
	// maxHungCalls bounds, for each caller, the goroutines left in a sink that ignores its context.
	// Finding one order that hangs it takes about 15.
	maxHungCalls = 128
)

var (
	errTimeout = fmt.Errorf("the sink did not return in time: %w", context.DeadlineExceeded)
	errHung    = model.Outage(fmt.Errorf("%d calls of the sink have ignored the end of their context, and it gets no more until one returns", maxHungCalls))
)

// Sink is the host's sink, with what all partitions have learned about it.
type Sink struct {
	// Save must not change or keep the slice.
	Save    func(ctx context.Context, orders []model.Order) error
	Timeout time.Duration
	Scope   *run.Scope
	Log     *run.Log
	// OnSave is told of each call of Save.
	OnSave func(size int, took time.Duration, err error)
	// SaleDeleted asks Redis, since any instance may have deleted the sale.
	SaleDeleted func(ctx context.Context, saleID string) (bool, error)

	witness atomic.Pointer[witness]
}

type witness struct {
	order model.Order
	took  time.Duration // the call in which the sink accepted it
}

// mayResend keeps an order that was read a while ago from bringing back a row that the host has
// archived since.
func (s *Sink) mayResend(order model.Order) bool {
	deleted, err := s.SaleDeleted(s.Scope.Open, order.SaleID)
	return err == nil && !deleted
}

// usableWitness returns nil if there is none.
func (s *Sink) usableWitness() *witness {
	if w := s.witness.Load(); w != nil && s.mayResend(w.order) {
		return w
	}
	return nil
}

// shortTimeout is for calls that may well hang while the queue waits. It leaves a sink 20 times as
// long as it last needed.
func (s *Sink) shortTimeout() time.Duration {
	timeout := s.Timeout / 20
	if w := s.witness.Load(); w != nil {
		timeout = max(timeout, 20*w.took)
	}
	return min(timeout, s.Timeout)
}

// blamesNoOrder reports whether it is known that smaller batches or other orders would fail too.
func blamesNoOrder(err error) bool { return model.IsOutage(err) || errors.Is(err, model.ErrClosed) }

// blamesOrder reports whether the sink has said that it works, and that an order is at fault. If it
// has also said the opposite, as a sink does that marks every error Permanent, nothing is parked.
func blamesOrder(err error) bool {
	return !blamesNoOrder(err) && (model.IsPermanent(err) || errors.Is(err, model.ErrOutOfStock))
}

// caller calls the sink, and turns a panic or a hang into an error.
type caller struct {
	sink    *Sink
	running chan struct{}
}

func newCaller(sink *Sink) caller {
	return caller{sink: sink, running: make(chan struct{}, maxHungCalls)}
}

func (c caller) save(orders ...model.Order) error { return c.saveWithin(c.sink.Timeout, orders...) }

func (c caller) saveWithin(timeout time.Duration, orders ...model.Order) error {
	if c.sink.Scope.Open.Err() != nil {
		return model.ErrClosed
	}
	start := time.Now()
	err := c.call(timeout, orders)
	took := time.Since(start)
	if err == nil {
		c.sink.witness.Store(&witness{order: orders[len(orders)-1], took: took})
	}
	c.sink.OnSave(len(orders), took, run.Original(err))
	return err
}

func (c caller) call(timeout time.Duration, orders []model.Order) (err error) {
	select {
	case c.running <- struct{}{}:
	default:
		c.sink.Log.Sometimes(slog.LevelError, "seckill: the sink ignores its context", slog.String("error", errHung.Error()))
		return errHung
	}
	ctx, cancel := context.WithTimeout(c.sink.Scope.Alive, timeout)
	defer cancel()
	done := make(chan error, 1)
	run.Guard{Name: "the sink", Log: c.sink.Log}.Go(
		func() error { return c.sink.Save(ctx, orders) },
		func(err error) {
			<-c.running
			done <- err
		})

	err = run.Await(ctx, done)
	if err != nil && !model.IsOutage(err) && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errTimeout
	}
	return err
}
