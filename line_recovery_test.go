package seckill_test

import (
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestLostAndRepeatedRepliesServeNobodyTwice(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 2, PerUserLimit: 2, Line: true})
	lost := s.Client.LoseReplies()
	for _, user := range []string{"ann", "gone", "bob", "cy"} {
		s.MustUpdate("gig", seckill.SetPaused(true))
		s.MustJoin("gig", user)
	}
	expect.Err(t, s.Leave(ctx, "gig", "gone"), nil)
	s.MustUpdate("gig", seckill.SetPaused(false))
	s.MustServe("gig")
	expect.Equal(t, "replies were lost", lost.Load() > 0, true)
	s.WantLine("gig", "cy")
	s.MustDrain()
	w.WantSaved(s.ServedOrder("gig", "ann"), s.ServedOrder("gig", "bob"))
}

func TestNobodyIsServedTwiceAfterRedisWentBack(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "gig", Stock: 3, PerUserLimit: 5, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true}
	s.MustCreate(sale)
	users := s.MustJoinMany("gig", "fan", 6)
	goBack := w.Redis.Save()
	w.Redis.Advance(time.Hour)
	seed := s.MustStatus("gig").DrawSeed
	order := drawn(seed, users)
	s.MustServe("gig")
	first := s.ServedOrder("gig", order[0])
	s.MustUpdate("gig", seckill.SetPaused(true))
	s.Must(s.Refund(ctx, s.ServedOrder("gig", order[1]).ID))
	s.Must(s.Refund(ctx, s.ServedOrder("gig", order[2]).ID))
	s.MustDrain()
	s.MustClose()

	goBack()
	s = w.Start()
	release := s.HoldServing()
	s.MustRestore(sale, w.Sink.Orders()...)
	expect.Equal(t, "the seed", s.MustStatus("gig").DrawSeed, seed)
	expect.Equal(t, "a winner's order", s.ServedOrder("gig", order[0]), first)
	expect.Err(t, world.ErrOf(s.Place(ctx, "gig", order[1])), seckill.ErrNotInLine)
	s.MustJoin("gig", order[2])
	release()
	s.MustUpdate("gig", seckill.SetPaused(false))
	s.MustServe("gig")
	s.WantLine("gig", order[5], order[2])
	s.WantUnits("gig", world.Units{Confirmed: 3})
}

func TestAPlaceThatWasLeftForAnotherIsNotServedAfterRedisWentBack(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "gig", Stock: 5, PerUserLimit: 5, Line: true}
	s.MustCreate(sale)
	s.MustUpdate("gig", seckill.SetPaused(true))
	s.MustJoin("gig", "ann")
	goBack := w.Redis.Save()
	expect.Err(t, s.Leave(ctx, "gig", "ann"), nil)
	s.MustJoin("gig", "ann", seckill.Quantity(2))
	s.MustUpdate("gig", seckill.SetPaused(false))
	s.MustServe("gig")
	served := s.ServedOrder("gig", "ann")
	s.MustDrain()
	s.MustClose()

	goBack()
	s = w.Start()
	release := s.HoldServing()
	s.MustRestore(sale, w.Sink.Orders()...)
	expect.Equal(t, "her place", s.MustPlace("gig", "ann").OrderID, served.ID)
	expect.Equal(t, "a repeat", s.MustJoin("gig", "ann", seckill.Quantity(2)).OrderID, served.ID)
	release()
	s.MustUpdate("gig", seckill.SetPaused(false))
	s.MustServe("gig")
	s.WantLine("gig")
	s.WantUnits("gig", world.Units{Remaining: 3, Confirmed: 2})
}

func TestRecoveryBringsBackTheSeedAndTheOrdersThatTheLineMade(t *testing.T) {
	for _, lost := range []string{"the serving", "everything"} {
		t.Run(lost, func(t *testing.T) {
			w := world.New(t)
			s := w.Recovery().StartSeller() // with no sink, only its memory has the orders
			s.MustCreate(seckill.Sale{ID: "gig", Stock: 2, PerUserLimit: 5, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
			users := s.MustJoinMany("gig", "fan", 4)
			lose := w.Redis.Save()
			w.Redis.Advance(time.Hour)
			s.MustServe("gig")
			seed := s.MustStatus("gig").DrawSeed
			order := drawn(seed, users)
			won := []seckill.Order{s.ServedOrder("gig", order[0]), s.ServedOrder("gig", order[1])}
			waiting := order[2:]
			if lost == "everything" {
				lose = w.Redis.Wipe
			}

			lose()

			expect.Eventually(t, "the sale is rebuilt", func() bool {
				status, err := s.Status(ctx, "gig")
				return err == nil && status.Confirmed == 2 && status.Waiting == int64(len(waiting))
			})
			expect.Equal(t, "the seed", s.MustStatus("gig").DrawSeed, seed)
			s.WantOrders(won...)
			expect.Equal(t, "a winner who joins again", s.MustJoin("gig", order[0]).OrderID, won[0].ID)
			s.WantLine("gig", waiting...)
		})
	}
}

func TestALineWhoseIndexIsLostKeepsItsOrderAndItsWishes(t *testing.T) {
	for _, key := range []string{"lines", "due"} {
		t.Run(key, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "shoe", Stock: 5, Line: true, Quotas: sizes(0, 0)})
			s.MustJoin("shoe", "ann", size("42"))
			s.MustJoin("shoe", "bob", size("43"))
			s.MustServe("shoe")
			s.MustJoin("shoe", "cy", size("43"))
			s.MustUpdate("shoe", seckill.SetPaused(true), seckill.AddQuota("43", 1))

			expect.Equal(t, "keys deleted", w.Redis.Number("DEL", w.Redis.Partition("shoe")+key), 1)

			expect.Eventually(t, "the sale resumes", func() bool { return world.ErrOf(s.UpdateSale(ctx, "shoe", seckill.SetPaused(false))) == nil })
			s.AwaitUnits("shoe", world.Units{Remaining: 4, Confirmed: 1})
			s.WantLine("shoe", "ann", "cy")
		})
	}
}

func TestInstancesHandBackPlacesEndingsAndLimits(t *testing.T) {
	for _, lost := range []string{"the latest writes", "everything"} {
		t.Run(lost, func(t *testing.T) {
			w := world.New(t)
			a, b := w.Start(), w.Start()
			a.MustCreate(seckill.Sale{ID: "shoe", Stock: 9, Line: true, Quotas: sizes(1, 0)})
			lose := w.Redis.Save()
			if lost == "everything" {
				lose = w.Redis.Wipe
			}
			broken, red := a.MustBuy("shoe", "first", size("42")), a.MustBuy("shoe", "second", quota("red", 2))
			wantFull(t, world.ErrOf(b.Buy(ctx, "shoe", "refused", quota("red", 1))), "red", 0)
			a.MustJoin("shoe", "gone", size("42"))
			a.MustJoin("shoe", "back", size("42"))
			b.MustJoin("shoe", "ann", size("42"))
			a.MustJoin("shoe", "bob", quota("red", 1))
			expect.Err(t, b.Leave(ctx, "shoe", "gone"), nil)
			expect.Err(t, b.Leave(ctx, "shoe", "back"), nil)
			a.MustJoin("shoe", "back", size("43"))
			broken = b.Must(b.Refund(ctx, broken.ID, seckill.NoRestock()))

			lose()

			expect.Eventually(t, "the sale resumes", func() bool { return world.ErrOf(a.UpdateSale(ctx, "shoe", seckill.SetPaused(false))) == nil })
			a.MustServe("shoe")
			a.WantLine("shoe", "ann", "bob", "back")
			a.WantOrders(broken, red)
			wantSizes(a, `["42" 0 of 0, "43" 0 of 0]`)
			a.MustUpdate("shoe", seckill.AddQuota("43", 1))
			a.Must(a.Refund(ctx, red.ID))
			a.MustServe("shoe")
			a.WantLine("shoe", "ann")
			a.MustDrain()
			a.WantCleanAudit("shoe", w.Sink.Orders()...)
		})
	}
}

func TestALimitThatIsHandedBackBeforeItsOrdersStands(t *testing.T) {
	w := world.New(t)
	a, b := w.Start(), w.Start()
	a.MustCreate(seckill.Sale{ID: "shoe", Stock: 9, Line: true})
	goBack := w.Redis.Save()
	a.MustBuy("shoe", "first", quota("red", 1))
	a.MustJoin("shoe", "ann", quota("red", 1))
	a.MustUpdate("shoe", seckill.SetPaused(true))
	expect.Err(t, world.ErrOf(b.Buy(ctx, "shoe", "refused", quota("red", 2))), seckill.ErrPaused)
	_, releaseOrders := a.Client.HoldIf(testenv.Running("merge", "merge_line"))
	limitMerged, releaseLimit := b.Client.HoldRepliesIf(testenv.Running("merge_line"))

	goBack()
	expect.Receive(t, limitMerged)
	releaseLimit()
	releaseOrders()

	expect.Eventually(t, "the sale resumes", func() bool { return world.ErrOf(a.UpdateSale(ctx, "shoe", seckill.SetPaused(false))) == nil })
	a.AwaitUnits("shoe", world.Units{Remaining: 7, Confirmed: 2})
}
