package seckill_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// These tests are of what a loss does to holds, payments, IDs and places.

func TestHoldGetsBackTheTimeForWhichItsSaleWasStopped(t *testing.T) {
	w, r := recovering(t)
	w.Redis.Freeze()
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 3, PayWithin: 10 * time.Second})
	overdue := s.MustBuy("tea", "overdue")
	w.Redis.Advance(5 * time.Second)
	paid, unpaid := s.MustBuy("tea", "paid"), s.MustBuy("tea", "unpaid")
	entered, release := r.Block()
	reconnect := s.CutOff()
	w.Redis.Wipe()
	w.Redis.Advance(6 * time.Second)
	reconnect()
	expect.Receive(t, entered)
	w.Redis.Advance(30 * time.Second)
	expect.Err(t, world.ErrOf(s.Confirm(ctx, paid.ID)), seckill.ErrSaleBusy)

	release()

	r.AwaitRestored("tea", seckill.RestoreReport{Added: 3})
	expect.Equal(t, "the hold that was overdue before", s.Must(s.Order(ctx, overdue.ID)).State, seckill.Expired)
	w.Redis.Advance(3 * time.Second)
	s.MustExpireDue()
	s.Must(s.Confirm(ctx, paid.ID))
	w.Redis.Advance(time.Second)
	expect.Err(t, world.ErrOf(s.Confirm(ctx, unpaid.ID)), seckill.ErrOrderState)
}

func TestHoldThatExpiredAndWasSoldAgainIsNotOversold(t *testing.T) {
	loseEither(t, func(w *world.World, r *world.Recovery, save func() func()) {
		s := r.StartSeller()
		s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})
		size := seckill.Within(seckill.Quota{Name: "size:42", Max: 1})
		late := s.MustBuy("tea", "ann", size)
		lose := save()
		reconnect := s.CutOff()
		w.Redis.Advance(time.Hour + time.Second)
		gone := r.StartPlain() // the only one to know of the expiry
		gone.MustExpireDue()
		gone.Kill()
		reconnect()
		s.MustBuy("tea", "bob", size)

		r.Through("tea", lose)

		s.WantUnits("tea", world.Units{Pending: 1})
		s.WantQuotas("tea", map[string]int64{"size:42": 1})
		expect.Err(w.T, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), seckill.ErrOutOfStock)
	})
}

func TestRecoveryBringsBackTheLimitThatUsersBoughtUnder(t *testing.T) {
	loseEither(t, func(w *world.World, r *world.Recovery, save func() func()) {
		s := r.Start()
		s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 3})
		lose := save()
		order := s.MustBuy("tea", "ann", seckill.Quantity(3))
		s.MustUpdate("tea", seckill.SetPerUserLimit(2))
		s.MustUpdate("tea", seckill.SetPerUserLimit(1))

		r.Through("tea", lose)

		expect.Equal(w.T, "the limit", s.MustStatus("tea").PerUserLimit, 1)
		s.MustDrain()
		s.WantCleanAudit("tea", order)
	})
}

func TestPaymentThatARecoveryDisplacesIsNamed(t *testing.T) {
	w, r := recovering(t)
	w.Redis.Freeze()
	s, late := r.StartSeller(), r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})
	order := s.MustBuy("tea", "ann")
	rollBack := w.Redis.Save()
	first := late.Must(late.Confirm(ctx, order.ID, seckill.PaidWith("first")))
	reconnect := late.CutOff()
	r.Through("tea", func() { rollBack(); r.Restart() })
	w.Redis.Advance(time.Second)
	s.Must(s.Confirm(ctx, order.ID, seckill.PaidWith("second")))

	r.Through("tea", reconnect)

	expect.Err(t, r.AwaitTrouble("tea", `payment "second" must be given back`).Err, seckill.ErrAlreadyPaid)
	s.WantOrders(first)
	s.WantUnits("tea", world.Units{Confirmed: 1})
}

func TestTwoOrdersWithOneIDBothKeepTheirUnits(t *testing.T) {
	w, r := recovering(t)
	w.Redis.Freeze()
	s, late := r.StartSeller(), r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 3})
	s.MustDrain()
	rollBack := w.Redis.Save()
	reconnectFirst := s.CutOff()
	first := late.MustBuy("tea", "ann")
	reconnect := late.CutOff()
	rollBack()
	reconnectFirst()
	expect.Equal(t, "the ID, with the clock as it was", s.MustBuy("tea", "bob").ID, first.ID)

	r.Through("tea", reconnect)

	expect.Equal(t, "Paused", r.AwaitTrouble("tea", first.ID.String()).Paused, false)
	s.WantUnits("tea", world.Units{Remaining: 1, Confirmed: 2})
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "bob")
	s.MustBuy("tea", "cy")
	r.Through("tea", w.Redis.Wipe)
	s.WantUnits("tea", world.Units{Confirmed: 3})
}

func TestPurchaseUnderAWrongClockDoesNotOutrankLaterSettings(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ahead, later time.Duration
		stock        int64
	}{
		"a cut":                     {ahead: time.Hour, stock: 3},
		"a cut, two hours ago":      {ahead: time.Hour, later: 2 * time.Hour, stock: 3},
		"a restock":                 {ahead: time.Hour, stock: 200},
		"a cut, after twenty years": {ahead: 20 * 365 * 24 * time.Hour, stock: 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := recovering(t)
			s := r.Start()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
			w.Redis.Advance(c.ahead)
			s.MustBuy("tea", "ann")
			w.Redis.Advance(time.Second - c.ahead)
			s.MustBuy("tea", "bob")
			w.Redis.Advance(time.Second)
			s.MustUpdate("tea", seckill.SetStock(c.stock))
			s.MustDrain()
			w.Redis.Advance(c.later)

			r.Through("tea", w.Redis.Wipe)

			s.WantUnits("tea", world.Units{Remaining: c.stock - 2, Confirmed: 2})
			s.MustBuy("tea", "cy")
			s.MustDrain()
			s.WantCleanAudit("tea", w.Sink.Orders()...)
		})
	}
}

func TestRaffleEntrantsComeBackFromEveryInstance(t *testing.T) {
	loseEither(t, func(w *world.World, r *world.Recovery, save func() func()) {
		t := w.T
		a, b := r.StartPlain(), r.StartPlain()
		a.MustCreate(seckill.Sale{ID: "gig", Stock: 2, Line: true, StartsAt: w.Redis.Freeze().Add(30 * time.Second)})
		users := a.MustJoinMany("gig", "early", 5)
		a.MustJoin("gig", "leaves")
		lose := save()
		users = slices.Concat(users, a.MustJoinMany("gig", "a", 5), b.MustJoinMany("gig", "b", 5))
		a.MustJoin("gig", "comes and goes")
		expect.Err(t, b.Leave(ctx, "gig", "leaves"), nil)
		expect.Err(t, b.Leave(ctx, "gig", "comes and goes"), nil)
		before := a.MustStatus("gig")

		r.Through("gig", lose)

		expect.Equal(t, "the sale", a.MustStatus("gig"), before)
		w.Redis.Advance(30 * time.Second)
		a.WantRefusal(seckill.ErrOutOfStock, "gig", "passer-by")
		a.MustServe("gig")
		var known []string
		for _, order := range expect.Collect(t, a.Orders(ctx, "gig")) {
			known = append(known, order.UserID)
		}
		for _, place := range expect.Collect(t, a.Line(ctx, "gig")) {
			known = append(known, place.UserID)
		}
		expect.Equal(t, "the entrants", fmt.Sprint(slices.Sorted(slices.Values(known))), fmt.Sprint(slices.Sorted(slices.Values(users))))
	})
}

func TestLineThatMayBeShortIsReportedAndNotDrawn(t *testing.T) {
	w, r := recovering(t)
	s, gone := r.StartSeller(), r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "raffle", Stock: 1, Line: true, StartsAt: time.Now().Add(time.Hour)})
	s.MustCreate(seckill.Sale{ID: "waitlist", Line: true})
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	for _, saleID := range []string{"raffle", "waitlist"} {
		gone.MustJoin(saleID, "ann")
		s.MustJoin(saleID, "bob")
	}
	gone.Kill()

	w.Redis.Wipe()

	expect.Equal(t, "the raffle is paused", r.AwaitTrouble("raffle", "places").Paused, true)
	expect.Equal(t, "the waitlist is paused", r.AwaitTrouble("waitlist", "places").Paused, false)
	s.MustDrain()
	s.MustBuy("tea", "ann")
	w.Redis.Advance(2 * time.Hour)
	s.MustExpireDue()
	s.WantRefusal(seckill.ErrPaused, "raffle", "cy")
	s.WantUnits("raffle", world.Units{Remaining: 1})
	expect.Equal(t, "waiting", s.MustStatus("waitlist").Waiting, 1)
}

func TestDeletedSaleIsDeletedAgainWithItsLineAndItsQueuedOrders(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, Line: true})
	s.MustBuy("gig", "ann")
	s.MustJoin("gig", "bob")
	rollBack := w.Redis.Save()
	worker := w.Start()
	worker.MustDrain()
	worker.MustClose()
	expect.Err(t, s.DeleteSale(ctx, "gig"), nil)

	r.Through("gig", rollBack)

	s.WantRefusal(seckill.ErrSaleNotFound, "gig", "cy")
	expect.Eventually(t, "the line is gone", func() bool { return w.Redis.Number("ZCARD", w.Redis.Partition("gig")+"lines") == 1 })
	emptied := world.NewSink()
	r.StartPlain(seckill.WithOrderSink(emptied)).MustDrain()
	expect.Equal(t, "orders saved again", len(emptied.Orders()), 0)
}
