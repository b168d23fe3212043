package seckill_test

import (
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// startWaitlist has ann served the only unit, with ten minutes to pay, and bob wait behind her.
func startWaitlist(w *world.World, s *world.Instance) seckill.Order {
	w.T.Helper()
	w.Redis.Freeze()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, PayWithin: 10 * time.Minute, Line: true})
	s.MustJoin("gig", "ann")
	s.MustJoin("gig", "bob")
	s.MustServe("gig")
	return s.ServedOrder("gig", "ann")
}

// stateAfter steps the clock, and returns what has become of a hold.
func stateAfter(w *world.World, s *world.Instance, d time.Duration, hold seckill.Order) seckill.State {
	w.T.Helper()
	w.Redis.Advance(d)
	s.MustExpireDue()
	return s.Must(s.Order(ctx, hold.ID)).State
}

func TestAWinnerHasHalfOfTheTimeToPayOnceTheSinkHasTheOrder(t *testing.T) {
	w := world.New(t)
	w.Start().MustClose() // the sink's instance is down, and no other can save
	s := w.StartSeller()
	ann := startWaitlist(w, s)
	for range 3 {
		expect.Equal(t, "the hold of one who was not told", stateAfter(w, s, 10*time.Minute, ann), seckill.Pending)
	}
	s.WantLine("gig", "bob")

	toldAt := w.Redis.Advance(time.Minute)
	saver := w.Start()
	saver.MustDrain()

	expect.Equal(t, "just before half of the time", stateAfter(w, s, 5*time.Minute-time.Millisecond, ann), seckill.Pending)
	saver.MustDrain()
	ann.ExpiresAt = toldAt.Add(5 * time.Minute)
	w.WantSaved(ann)
	s.WantCleanAudit("gig", ann)
	expect.Equal(t, "at half of the time", stateAfter(w, s, time.Millisecond, ann), seckill.Expired)
	expect.Eventually(t, "the next is served", func() bool { return s.MustPlace("gig", "bob").OrderID != 0 })
}

func TestAWinnerWhoWasNotToldCanStillPayWhileTheDatabaseIsDown(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	w.Sink.Reject(seckill.Outage(world.ErrDatabaseDown), world.AnyOrder)
	ann := startWaitlist(w, s)
	expect.Eventually(t, "the sink has failed", func() bool { return w.Sink.CallCount() > 0 })
	expect.Equal(t, "the hold", stateAfter(w, s, 30*time.Minute, ann), seckill.Pending)
	w.Redis.Advance(30 * time.Minute)
	expect.Equal(t, "the paid order", s.Must(s.Confirm(ctx, ann.ID)).State, seckill.Confirmed)
	s.WantLine("gig", "bob")
}

func TestAWinnersHoldExpiresOnTimeIfWaitingWouldTellNobody(t *testing.T) {
	for _, why := range []string{"told at once", "parked", "never a sink"} {
		t.Run(why, func(t *testing.T) {
			w := world.New(t)
			var ann seckill.Order
			var s *world.Instance
			switch why {
			case "told at once":
				s = w.Start()
				ann = startWaitlist(w, s)
				s.MustDrain()
			case "parked":
				w.Start().MustClose()
				s = w.StartSeller()
				ann = startWaitlist(w, s)
				w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
				w.Redis.Advance(9 * time.Minute)
				w.Start().DrainToParked()
			default:
				s = w.StartSeller()
				ann = startWaitlist(w, s)
			}
			w.Redis.Set(ann.ExpiresAt)
			expect.Equal(t, "the hold", stateAfter(w, s, 0, ann), seckill.Expired)
		})
	}
}

func TestABuyersOwnHoldDoesNotWaitForTheSink(t *testing.T) {
	w := world.New(t)
	w.Start().MustClose()
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, PayWithin: time.Minute, Line: true})
	expect.Equal(t, "the hold", stateAfter(w, s, time.Minute, s.MustBuy("gig", "ann")), seckill.Expired)
}
