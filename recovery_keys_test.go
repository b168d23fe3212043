package seckill_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// These tests are of single keys that are lost, and of the number of partitions.

func TestEvictedKeyIsMended(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"state", "queue", "due", "lines", "sales", "parked"} {
		t.Run(key, func(t *testing.T) {
			w, r := recovering(t)
			w.Redis.Freeze()
			s := r.StartPlain()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 3, PayWithin: time.Hour, Line: true})
			w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.OrdersOf("parked"))
			worker := r.StartPlain(seckill.WithOrderSink(w.Sink))
			orders := []seckill.Order{s.MustBuy("tea", "parked")}
			worker.DrainToParked()
			worker.MustClose()
			orders = append(orders, s.MustBuy("tea", "ann"), s.MustBuy("tea", "bob"))
			s.MustJoin("tea", "cy")
			s.MustJoin("tea", "dee")

			r.Through("tea", func() { w.Redis.Do("DEL", w.Redis.Partition("tea")+key) })

			r.AwaitLoss(seckill.Loss{})
			s.WantUnits("tea", world.Units{Pending: 3})
			expect.Equal(t, "sales", len(expect.Collect(t, s.Sales(ctx))), 1)
			expect.Equal(t, "places", len(expect.Collect(t, s.Line(ctx, "tea"))), 2)
			expect.Equal(t, "parked orders", len(r.StartPlain(seckill.WithOrderSink(w.Sink)).DrainToParked()), 1)
			w.Sink.Heal()
			s.MustRetryParked()
			s.MustDrain()
			w.WantSaved(orders...)
			s.WantCleanAudit("tea", orders...)
			w.Redis.Advance(2 * time.Hour)
			s.MustExpireDue()
			s.MustServe("tea")
			s.WantUnits("tea", world.Units{Remaining: 1, Pending: 2})
		})
	}
}

func TestOrdersThatOnlyTheQueueHasComeBack(t *testing.T) {
	w, r := recovering(t)
	s, gone := r.StartSeller(), r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	order := gone.MustBuy("tea", "ann")
	gone.Kill()

	r.Through("tea", func() { w.Redis.Do("DEL", w.Redis.Partition("tea")+"state") })

	s.WantOrders(order)
	expect.Equal(t, "queued", s.MustQueueStats().Queued, 1)
	w.Start().MustDrain()
	w.WantSaved(order)
}

func TestRefundIsQueuedAgainBeforeTheResaleOfItsUnit(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"the queue", "everything"} {
		t.Run(lost, func(t *testing.T) {
			w, r := recovering(t)
			a, b := r.StartPlain(), r.StartPlain()
			a.MustCreate(seckill.Sale{ID: "tea", Stock: 20})
			for _, order := range a.MustBuyMany("tea", "returns", 20) {
				b.Must(b.Refund(ctx, order.ID))
			}
			a.MustBuyMany("tea", "keeps", 20)

			if lost == "everything" {
				r.Through("tea", w.Redis.Wipe)
			} else {
				r.Through("tea", func() { w.Redis.Do("DEL", w.Redis.Partition("tea")+"queue") })
			}

			w.Start().MustDrain()
			sink := world.NewSink()
			for _, order := range w.Sink.History() {
				expect.Err(t, sink.Store([]seckill.Order{order}), nil)
				if held := slices.DeleteFunc(sink.Orders(), func(o seckill.Order) bool { return o.State != seckill.Confirmed }); len(held) > 20 {
					t.Fatalf("the sink had %d units held", len(held))
				}
			}
			expect.Equal(t, "orders saved", len(sink.Orders()), 40)
		})
	}
}

func TestKeyOfAnotherTypeIsNamedAndMendedOnceItIsDeleted(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	order := s.MustBuy("tea", "ann")
	key := w.Redis.Partition("tea") + "state"

	w.Redis.Do("SET", key, "the host's own")

	err := world.ErrOf(s.Buy(ctx, "tea", "bob"))
	expect.Err(t, err, seckill.ErrSaleDamaged)
	expect.Contains(t, err.Error(), key)
	expect.Equal(t, "the key", w.Redis.Text("GET", key), "the host's own")
	w.Redis.Do("DEL", key)
	s.WantOrders(order)
}

func TestInstanceTakesTheLayoutThatRedisHas(t *testing.T) {
	t.Parallel()
	for there, other := range map[int]int{1: 16, 16: 1} {
		t.Run(strconv.Itoa(there), func(t *testing.T) {
			w, r := recovering(t)
			w.Partitions = 0
			r.StartPlain(seckill.WithPartitions(there)).MustCreate(seckill.Sale{ID: "tea", Stock: 1})
			keys := len(w.Redis.Keys())

			r.StartPlain().MustBuy("tea", "ann")
			_, err := r.TryStart(seckill.WithPartitions(other))

			world.WantInvalid(t, err, "WithPartitions")
			expect.Equal(t, "keys", len(w.Redis.Keys()), keys)
		})
	}
}

func TestInstanceOfAnotherLayoutFailsAfterAWipe(t *testing.T) {
	t.Parallel()
	for before, after := range map[int]int{1: 16, 16: 1} {
		t.Run(strconv.Itoa(before), func(t *testing.T) {
			w, r := recovering(t)
			w.Partitions = before
			old := r.StartPlain()
			old.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
			reconnect := old.CutOff()
			w.Redis.Wipe()
			w.Partitions = after
			r.StartPlain().MustCreate(seckill.Sale{ID: "tea", Stock: 1})
			keys := len(w.Redis.Keys())

			reconnect()

			world.WantInvalid(t, world.ErrOf(old.Buy(ctx, "tea", "ann")), "WithPartitions")
			world.WantInvalid(t, world.ErrOf(old.Status(ctx, "tea")), "WithPartitions")
			expect.Equal(t, "keys", len(w.Redis.Keys()), keys)
		})
	}
}
