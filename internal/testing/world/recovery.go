package world

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
)

// Recovery is what the instances of a world share to recover: a source that reads its sink, and a list of the
// losses that they report.
type Recovery struct {
	world *World

	mu     sync.Mutex
	gate   func(ctx context.Context, saleID string) error
	losses []seckill.Loss
}

// Recovery returns a healthy source, and no losses yet.
func (w *World) Recovery() *Recovery { return &Recovery{world: w} }

// Start returns an instance that sells, saves and recovers.
func (r *Recovery) Start(opts ...seckill.Option) *Instance {
	r.world.T.Helper()
	return r.StartSeller(append(opts, seckill.WithOrderSink(r.world.Sink))...)
}

// StartSeller returns an instance that recovers, and has no sink.
func (r *Recovery) StartSeller(opts ...seckill.Option) *Instance {
	r.world.T.Helper()
	return r.world.StartSeller(append(opts, seckill.WithRecovery(r), r.Hook(), seckill.WithRefusalTTL(0))...)
}

// Hook has an instance add its losses to the list.
func (r *Recovery) Hook() seckill.Option {
	return seckill.WithHooks(seckill.Hooks{OnLoss: func(loss seckill.Loss) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.losses = append(r.losses, loss)
	}})
}

// Orders implements [seckill.OrderSource].
func (r *Recovery) Orders(ctx context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		r.mu.Lock()
		gate := r.gate
		r.mu.Unlock()
		if gate != nil {
			if err := gate(ctx, saleID); err != nil {
				yield(seckill.Order{}, err)
				return
			}
		}
		Stream(slices.DeleteFunc(r.world.Sink.Orders(), func(o seckill.Order) bool { return o.SaleID != saleID })...)(yield)
	}
}

// Before has each later read of the source pass the gate first. Nil removes it.
func (r *Recovery) Before(gate func(ctx context.Context, saleID string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate = gate
}

// Block makes reads of the source wait for release, or for their context to end. The channel is closed once one waits.
func (r *Recovery) Block() (entered <-chan struct{}, release func()) {
	wait, entered, release := newBarrier()
	r.Before(func(ctx context.Context, _ string) error { return wait(ctx) })
	return entered, release
}

// Losses returns what has been reported so far.
func (r *Recovery) Losses() []seckill.Loss {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.losses)
}

// AwaitLoss waits until just this loss is reported. Its Err may be wrapped.
func (r *Recovery) AwaitLoss(want seckill.Loss) {
	t := r.world.T
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("wanted %+v among %+v", want, r.Losses())
		}
	}()
	expect.Eventually(t, "the loss is reported", func() bool {
		return slices.ContainsFunc(r.Losses(), func(got seckill.Loss) bool {
			return got.SaleID == want.SaleID && got.Restored == want.Restored && errors.Is(got.Err, want.Err)
		})
	})
}

// AwaitUnits waits until a sale can be used, and has the units.
func (s *Instance) AwaitUnits(saleID string, want Units) {
	s.T.Helper()
	expect.Eventually(s.T, "the sale has its units", func() bool {
		status, err := s.Status(ctx, saleID)
		return err == nil && Units{Remaining: status.Remaining, Pending: status.Pending, Confirmed: status.Confirmed} == want
	})
}
