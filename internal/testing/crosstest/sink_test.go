package crosstest

// What a sink, a source of orders or a hook does must stay where it started.

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

type hostError struct{ text string }

func (e *hostError) Error() string { return e.text }

var misbehaviours = map[string]func() error{
	"panic":       func() error { panic("a bug in the host") },
	"Goexit":      func() error { runtime.Goexit(); return nil },
	"nil pointer": func() error { return (*hostError)(nil) },
}

func wantStackLogged(t *testing.T, s *world.Instance) {
	t.Helper()
	expect.Equal(t, "the log has the host's stack", len(s.Log.Lines("sink_test.go")) > 0, true)
}

func TestMisbehavingSinkOnlyParksItsOrder(t *testing.T) {
	for name, misbehave := range misbehaviours {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Sink.Before(func(_ context.Context, orders []seckill.Order) error {
				if slices.ContainsFunc(orders, world.OrdersOf("bad")) {
					return misbehave()
				}
				return nil
			})
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})

			good, bad := s.MustBuy("tea", "ann"), s.MustBuy("tea", "bad")

			expect.Equal(t, "the parked order", s.DrainToParked()[0].Order, bad)
			w.WantSaved(good)
			wantStackLogged(t, s)
		})
	}
}

func TestMisbehavingSourceIsAnError(t *testing.T) {
	for name, misbehave := range misbehaviours {
		t.Run(name, func(t *testing.T) {
			s, sale := world.New(t).Start(), seckill.Sale{ID: "tea", Stock: 2}
			s.MustCreate(sale)
			order := s.MustBuy("tea", "ann")
			var saved iter.Seq2[seckill.Order, error] = func(yield func(seckill.Order, error) bool) {
				_ = yield(order, nil) && yield(seckill.Order{}, misbehave())
			}

			expect.Contains(t, fmt.Sprint(world.ErrOf(s.Audit(ctx, "tea", saved))), "panicked")
			expect.Contains(t, fmt.Sprint(world.ErrOf(s.Restore(ctx, sale, saved))), "panicked")

			wantStackLogged(t, s)
			s.MustRestore(sale, order)
		})
	}
}

func TestHookThatEndsItsGoroutineHarmsNothing(t *testing.T) {
	w := world.New(t)
	s := w.Start(seckill.WithHooks(seckill.Hooks{
		OnBatch:    func(seckill.Event) { runtime.Goexit() },
		OnSave:     func(seckill.Event) { runtime.Goexit() },
		OnPark:     func(seckill.ParkedOrder) { runtime.Goexit() },
		OnProgress: func(context.Context, seckill.Event) { runtime.Goexit() },
	}))

	w.MakeEveryKindOfWrite(s)

	wantStackLogged(t, s)
}

func TestFullDatabaseKeepsItsOrdersQueued(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 200})
	saved := s.MustBuy("tea", "ann")
	s.MustDrain()
	w.Sink.Reject(seckill.Outage(world.ErrDatabaseDown), func(order seckill.Order) bool { return order != saved })

	orders := s.MustBuyMany("tea", "fan", 100)

	expect.Eventually(t, "the sink has failed often", func() bool { return w.Sink.CallCount() > 6 })
	stats := s.MustQueueStats()
	expect.Equal(t, "queued and parked", [2]int64{stats.Queued, stats.Parked}, [2]int64{100, 0})
	w.Sink.Heal()
	s.MustDrain()
	w.WantSaved(append(orders, saved)...)
}

func TestHangingInstanceLeavesTheQueueToAHealthyOne(t *testing.T) {
	w := world.New(t)
	var calls atomic.Int64
	probing := make(chan struct{})
	// Its first call fails as if it had timed out, and its next does not return.
	hanging := w.StartSeller(seckill.WithSinkTimeout(time.Hour), seckill.WithOrderSink(seckill.OrderSinkFunc(
		func(ctx context.Context, _ []seckill.Order) error {
			if calls.Add(1) == 2 {
				close(probing)
				<-ctx.Done()
			}
			return seckill.Outage(context.DeadlineExceeded)
		})))
	hanging.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	first := hanging.MustBuy("tea", "ann")
	expect.Receive(t, probing)

	healthy := w.Start()
	orders := hanging.MustBuyMany("tea", "fan", 20)

	healthy.MustDrain()
	w.WantSaved(append(orders, first)...)
	hanging.Kill()
}

func TestSaleDeletedElsewhereDoesNotReachTheSinkAgain(t *testing.T) {
	w := world.New(t)
	s, operator := w.Start(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "old", Stock: 1})
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	archived := s.MustBuy("old", "ann")
	s.MustDrain()
	expect.Err(t, operator.DeleteSale(ctx, "old"), nil)
	w.Sink.Reject(world.ErrBadRow, func(order seckill.Order) bool {
		if order == archived {
			t.Error("the deleted sale's order came again")
		}
		return order.UserID == "bad"
	})

	bad := s.MustBuy("tea", "bad")
	s.MustBuy("tea", "ann")

	expect.Equal(t, "the parked order", s.DrainToParked()[0].Order, bad)
}

func TestInstancesShareOneWalkOverTheParkedOrders(t *testing.T) {
	const parked, instances = 600, 4
	w := world.New(t)
	w.Redis.Freeze() // turns must not depend on Redis's clock
	w.Sink.Reject(seckill.ErrOutOfStock, world.AnyOrder)
	first := w.Start()
	first.MustCreate(seckill.Sale{ID: "tea", Stock: parked})
	orders := first.MustBuyMany("tea", "fan", parked)
	first.DrainToParked()
	first.MustClose()
	lucky := func(order seckill.Order) bool { return order.ID%16 == 3 }
	var offers atomic.Int64
	w.Sink.Before(func(_ context.Context, orders []seckill.Order) error {
		if len(orders) == 1 {
			offers.Add(1)
		}
		if len(orders) == 1 && lucky(orders[0]) {
			return nil
		}
		return seckill.ErrOutOfStock
	})

	start := time.Now()
	for range instances {
		w.Start()
	}

	expect.Eventually(t, "as many offers as orders", func() bool { return offers.Load() >= parked })
	want := slices.DeleteFunc(orders, func(order seckill.Order) bool { return !lucky(order) })
	expect.Eventually(t, "the lucky orders are saved", func() bool { return len(w.Sink.Orders()) == len(want) })
	time.Sleep(time.Second) // for walks that should not happen
	if walks := int64(time.Since(start) / (5 * time.Second)); offers.Load() > walks*parked {
		t.Errorf("%d offers of %d orders in the time for %d walks", offers.Load(), parked, walks)
	}
}

func TestParkedOrdersThatMeetAnOutageComeNext(t *testing.T) {
	w := world.New(t)
	w.Sink.Reject(seckill.ErrOutOfStock, world.AnyOrder)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 600})
	s.MustBuyMany("tea", "fan", 600)
	s.DrainToParked()
	offered := make(chan []seckill.Order, 100)

	w.Sink.Before(func(_ context.Context, orders []seckill.Order) error {
		if len(orders) == 1 { // of a round that was under way
			return seckill.ErrOutOfStock
		}
		offered <- orders
		return seckill.Outage(errors.New("away"))
	})

	first, next := expect.Receive(t, offered), expect.Receive(t, offered)
	expect.Equal(t, "the next round starts with the same page", slices.ContainsFunc(next, func(o seckill.Order) bool { return slices.Contains(first, o) }), true)
}
