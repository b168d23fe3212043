package world

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/testing/expect"
)

// Recovery is what the instances of a world share to recover: a source that reads its sink, a [SaleStore], and a list
// of the losses that they report. Its instances are told which server they have, by miniredis too.
type Recovery struct {
	world *World
	// Store is a source that keeps the sales' settings too.
	Store *SaleStore

	mu     sync.Mutex
	gate   func(ctx context.Context, saleID string) error
	losses []seckill.Loss
}

// Recovery returns a healthy source, and no losses yet.
func (w *World) Recovery() *Recovery {
	r := &Recovery{world: w}
	r.Store = &SaleStore{OrderSource: r, sales: map[string]seckill.SavedSale{}}
	return r
}

// Start returns an instance that sells, saves, and has the source of orders.
func (r *Recovery) Start(opts ...seckill.Option) *Instance {
	r.world.T.Helper()
	return r.StartSeller(append(opts, seckill.WithOrderSink(r.world.Sink))...)
}

// StartSeller returns an instance that has the source of orders, and no sink.
func (r *Recovery) StartSeller(opts ...seckill.Option) *Instance {
	r.world.T.Helper()
	return r.StartPlain(append([]seckill.Option{seckill.WithRecovery(r)}, opts...)...)
}

// StartWithStore returns an instance that sells, saves, and has the [SaleStore].
func (r *Recovery) StartWithStore(opts ...seckill.Option) *Instance {
	r.world.T.Helper()
	return r.Start(append(opts, seckill.WithRecovery(r.Store))...)
}

// StartPlain returns an instance with no source and no sink.
func (r *Recovery) StartPlain(opts ...seckill.Option) *Instance {
	r.world.T.Helper()
	return r.mustStart(false, opts)
}

// StartOperator returns an instance like seckillctl's.
func (r *Recovery) StartOperator(opts ...seckill.Option) *Instance {
	r.world.T.Helper()
	return r.mustStart(true, opts)
}

func (r *Recovery) mustStart(isOperator bool, opts []seckill.Option) (s *Instance) {
	r.world.T.Helper()
	var err error
	// On a busy machine, the start may not fit in a test's short WithTimeout.
	expect.Eventually(r.world.T, "New is in time", func() bool {
		s, err = r.start(isOperator, opts)
		return !errors.Is(err, context.DeadlineExceeded)
	})
	expect.Err(r.world.T, err, nil)
	return s
}

// TryStart is [Recovery.StartPlain] for a start that may fail.
func (r *Recovery) TryStart(opts ...seckill.Option) (*Instance, error) { return r.start(false, opts) }

func (r *Recovery) start(isOperator bool, opts []seckill.Option) (s *Instance, err error) {
	w := r.world
	s = &Instance{T: w.T, Client: w.Redis.Connect(), Log: new(Log)}
	s.Client.Client = namingClient{s.Client.Client}
	all := []seckill.Option{
		seckill.WithKeyPrefix(w.Redis.Prefix), seckill.WithLogger(slog.New(slog.NewTextHandler(s.Log, nil))),
		seckill.WithTimeout(expect.Patience), seckill.WithRefusalTTL(0), r.Hook(),
	}
	if w.Partitions != 0 {
		all = append(all, seckill.WithPartitions(w.Partitions))
	}
	if !w.hasStarted.Swap(true) {
		s.Client.Inject(skipFirstHold)
		defer s.Client.Inject(nil)
	}
	s.Seckiller, err = seckill.New(run.WithTuning(ctx, run.Tuning{Hold: w.Hold, Operator: isOperator}), s.Client, append(all, opts...)...)
	if err != nil {
		return nil, err
	}
	w.T.Cleanup(func() {
		s.Kill() // a test that cares how it closes does that itself
		if w.T.Failed() {
			w.T.Logf("an instance's log:\n%s", strings.Join(s.Log.Lines(""), ""))
		}
	})
	return s, nil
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
		Stream(r.Saved(saleID)...)(yield)
	}
}

// Saved returns what the sink has of a sale.
func (r *Recovery) Saved(saleID string) []seckill.Order {
	return slices.DeleteFunc(r.world.Sink.Orders(), func(o seckill.Order) bool { return o.SaleID != saleID })
}

// Before has each later read of the source pass the gate first. Nil removes it.
func (r *Recovery) Before(gate func(ctx context.Context, saleID string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate = gate
}

// GoDown fails each later read of the source.
func (r *Recovery) GoDown() {
	r.Before(func(context.Context, string) error { return ErrDatabaseDown })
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

// WantNoLoss checks that nothing has been reported.
func (r *Recovery) WantNoLoss() {
	r.world.T.Helper()
	expect.Equal(r.world.T, "losses", fmt.Sprintf("%+v", r.Losses()), "[]")
}

// AwaitLoss waits until just this loss is reported. Its Err may be wrapped.
func (r *Recovery) AwaitLoss(want seckill.Loss) {
	r.world.T.Helper()
	r.await(fmt.Sprintf("%+v", want), func(got seckill.Loss) bool {
		return got.SaleID == want.SaleID && got.Restored == want.Restored && got.Paused == want.Paused && errors.Is(got.Err, want.Err)
	})
}

// AwaitTrouble waits until a loss of the sale is reported whose Err has the text, and returns it.
func (r *Recovery) AwaitTrouble(saleID, text string) seckill.Loss {
	r.world.T.Helper()
	return r.await(text, func(got seckill.Loss) bool {
		return got.SaleID == saleID && got.Err != nil && strings.Contains(got.Err.Error(), text)
	})
}

// AwaitRestored waits until the instances' reports on a sale add up to this.
func (r *Recovery) AwaitRestored(saleID string, want seckill.RestoreReport) {
	r.world.T.Helper()
	r.await(fmt.Sprintf("a total of %+v", want), func(seckill.Loss) bool {
		var sum seckill.RestoreReport
		for _, loss := range r.Losses() {
			if got := loss.Restored; loss.SaleID == saleID {
				sum = seckill.RestoreReport{Added: sum.Added + got.Added, Updated: sum.Updated + got.Updated, Oversold: max(sum.Oversold, got.Oversold)}
			}
		}
		return sum == want
	})
}

func (r *Recovery) await(what string, matches func(seckill.Loss) bool) seckill.Loss {
	t := r.world.T
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("wanted %s among %+v", what, r.Losses())
		}
	}()
	expect.Eventually(t, "the loss is reported", func() bool { return slices.ContainsFunc(r.Losses(), matches) })
	losses := r.Losses()
	return losses[slices.IndexFunc(losses, matches)]
}

// AwaitUnits waits until a sale can be used, and has the units.
func (s *Instance) AwaitUnits(saleID string, want Units) {
	s.T.Helper()
	var status seckill.SaleStatus
	var err error
	defer func() {
		if s.T.Failed() {
			s.T.Logf("the last status was %+v, with error %v", status, err)
		}
	}()
	expect.Eventually(s.T, "the sale has its units", func() bool {
		status, err = s.Status(ctx, saleID)
		return err == nil && Units{Remaining: status.Remaining, Pending: status.Pending, Confirmed: status.Confirmed} == want
	})
}

// SaleStore implements [seckill.SaleStore].
type SaleStore struct {
	seckill.OrderSource

	mu      sync.Mutex
	sales   map[string]seckill.SavedSale
	failure error
}

// Fail makes later reads and writes of settings fail. Nil ends that.
func (m *SaleStore) Fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
}

// SaveSales keeps the earliest creation of each sale, in its highest version.
func (m *SaleStore) SaveSales(_ context.Context, sales []seckill.SavedSale) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return m.failure
	}
	for _, sale := range sales {
		switch old, known := m.sales[sale.ID]; {
		case known && old.KeyPrefix != sale.KeyPrefix:
			err = fmt.Errorf("%w: sale %q belongs to another key prefix", seckill.ErrInvalid, sale.ID)
		case !known || sale.Created < old.Created || (sale.Created == old.Created && sale.Version > old.Version):
			m.sales[sale.ID] = sale
		}
	}
	return err
}

// Sales yields those of a key prefix.
func (m *SaleStore) Sales(_ context.Context, keyPrefix string) iter.Seq2[seckill.SavedSale, error] {
	return func(yield func(seckill.SavedSale, error) bool) {
		m.mu.Lock()
		sales, failure := maps.Clone(m.sales), m.failure
		m.mu.Unlock()
		if failure != nil {
			yield(seckill.SavedSale{}, failure)
			return
		}
		for _, sale := range sales {
			if sale.KeyPrefix == keyPrefix && !yield(sale, nil) {
				return
			}
		}
	}
}
