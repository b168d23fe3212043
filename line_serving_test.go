package seckill_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestThosePassedOverKeepTheirPlaces(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 5, PerUserLimit: 3, Line: true})
	size42, size43 := quota("size:42", 1), quota("size:43", 1)
	a42, a43 := s.MustBuy("shoe", "a", size42), s.MustBuy("shoe", "b", size43)
	s.MustUpdate("shoe", seckill.SetPaused(true))
	s.MustJoin("shoe", "greedy", seckill.Quantity(3), size42) // which no quota of 1 ever fits
	s.MustJoin("shoe", "first-42", size42)
	s.MustJoin("shoe", "both", size42, size43)
	s.MustJoin("shoe", "pair", seckill.Quantity(2))
	s.MustJoin("shoe", "trio", seckill.Quantity(3))
	s.MustJoin("shoe", "only-43", size43)
	s.MustJoin("shoe", "second-42", size42)
	s.MustUpdate("shoe", seckill.SetPaused(false))
	s.MustServe("shoe")
	s.WantLine("shoe", "greedy", "first-42", "both", "trio", "only-43", "second-42")

	expect.Err(t, s.Leave(ctx, "shoe", "first-42"), nil)
	s.Must(s.Refund(ctx, a42.ID))
	s.MustServe("shoe")
	s.WantLine("shoe", "greedy", "both", "trio", "only-43")

	s.MustUpdate("shoe", seckill.SetPaused(true))
	s.Must(s.Refund(ctx, a43.ID))
	s.Must(s.Refund(ctx, s.ServedOrder("shoe", "second-42").ID))
	s.MustUpdate("shoe", seckill.SetPaused(false))
	s.MustServe("shoe")
	s.WantLine("shoe", "greedy", "trio", "only-43")

	s.MustUpdate("shoe", seckill.AddStock(1))
	s.MustServe("shoe")
	s.WantLine("shoe", "greedy", "only-43")
	s.MustDrain()
	s.WantCleanAudit("shoe", w.Sink.Orders()...)
}

func TestALongShelfKeepsItsOrderWhileSomeLeaveAndOthersMoveIn(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 9, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	red, size42 := quota("red", 1), quota("size:42", 1)
	soldRed, sold42 := s.MustBuy("shoe", "a", red, seckill.OutOfTurn()), s.MustBuy("shoe", "b", size42, seckill.OutOfTurn())
	users := append(s.MustJoinMany("shoe", `<"any" 色>`, 36, size42), s.MustJoinMany("shoe", "red", 18, red, size42)...)
	w.Redis.Advance(time.Hour)
	s.MustServe("shoe")
	waiting := drawn(s.MustStatus("shoe").DrawSeed, users)
	everyFourthLeaves := func() {
		for i := 0; i < len(waiting); i += 3 {
			expect.Err(t, s.Leave(ctx, "shoe", waiting[i]), nil)
			waiting = slices.Delete(waiting, i, i+1)
		}
	}

	everyFourthLeaves()
	s.Must(s.Refund(ctx, soldRed.ID)) // those who waited for red now wait for the size, among the others
	s.MustServe("shoe")
	everyFourthLeaves()
	s.MustJoin("shoe", "needs-neither")
	s.MustServe("shoe")
	s.WantLine("shoe", waiting...)

	for _, user := range waiting {
		s.Must(s.Refund(ctx, sold42.ID))
		s.MustServe("shoe")
		sold42 = s.ServedOrder("shoe", user)
	}
	s.WantLine("shoe")
}

func TestAWishWaitsForItsUsersAllowance(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 9, PerUserLimit: 2, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	var presold []seckill.Order
	for _, user := range []string{"ann", "bob"} {
		s.MustJoin("gig", user, seckill.Quantity(2))
		presold = append(presold, s.MustBuy("gig", user, seckill.OutOfTurn()))
	}
	w.Redis.Advance(time.Hour)
	expect.Equal(t, "served", s.MustServe("gig"), 0)

	s.Must(s.Refund(ctx, presold[0].ID))
	s.MustServe("gig")
	s.WantLine("gig", "bob")
	s.MustUpdate("gig", seckill.SetPerUserLimit(3))
	s.MustServe("gig")
	s.WantLine("gig")
	s.WantUnits("gig", world.Units{Remaining: 4, Confirmed: 5})
}

func TestAReturnedUnitFindsItsWaiterBehindMoreThanARunCanRead(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 2, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	sold42 := s.MustBuy("shoe", "a", quota("size:42", 1), seckill.OutOfTurn())
	sold43 := s.MustBuy("shoe", "b", quota("size:43", 1), seckill.OutOfTurn())
	users := s.MustJoinMany("shoe", "fan", 1200, quota("size:42", 1))
	w.Redis.Advance(time.Hour)
	s.MustJoin("shoe", "last", quota("size:43", 1))

	s.Must(s.Refund(ctx, sold43.ID))
	expect.Eventually(t, "the last is served", func() bool { return s.MustPlace("shoe", "last").OrderID != 0 })
	s.Must(s.Refund(ctx, sold42.ID))
	s.MustServe("shoe")
	s.WantLine("shoe", drawn(s.MustStatus("shoe").DrawSeed, users)[1:]...)
}

func TestNobodyOvertakesButUnitsThatNobodyWaitsForAreAnyones(t *testing.T) {
	w := world.New(t)
	s := w.Start(seckill.WithRefusalTTL(0))
	now := w.Redis.Freeze()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 2, PayWithin: time.Minute, EndsAt: now.Add(time.Hour), Line: true, Quotas: sizes(0, 0)})
	late, later := s.MustBuy("shoe", "late"), s.MustBuy("shoe", "later")
	s.MustJoin("shoe", "ann")
	s.MustJoin("shoe", "stuck", size("42"))
	s.MustUpdate("shoe", seckill.SetStock(2), seckill.SetPaused(true), seckill.SetPayWithin(0))
	w.Redis.Advance(time.Minute)
	s.MustExpireDue()
	s.MustServe("shoe")
	expect.Err(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), seckill.ErrPaused)

	release := s.HoldServing()
	s.MustUpdate("shoe", seckill.SetPaused(false))
	s.MustBuy("shoe", "bot") // the unit that is left over
	s.WantRefusal(seckill.ErrOutOfStock, "shoe", "another bot")
	release()
	s.WantLine("shoe", "stuck")

	// Nobody who waits can use this one, so it is free at once.
	s.Must(s.Refund(ctx, s.ServedOrder("shoe", "ann").ID))
	s.Must(s.Refund(ctx, s.Must(s.Confirm(ctx, late.ID, seckill.AllowLate())).ID))

	s.MustUpdate("shoe", seckill.SetPaused(true))
	s.MustJoin("shoe", "too-late")
	w.Redis.Advance(time.Hour)
	s.MustUpdate("shoe", seckill.SetPaused(false))
	expect.Equal(t, "served after the end", s.MustServe("shoe"), 0)
	s.Must(s.Confirm(ctx, later.ID, seckill.AllowLate()))
}

func TestBotsGetNoUnitThatComesBackWhileAnyoneWaits(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(seckill.WithRefusalTTL(0)), w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 20, Line: true})
	sold := s.MustBuyMany("gig", "early", 20)
	s.MustJoinMany("gig", "fan", 30)
	_, outcomes := world.Crowd(200, func(i int) (seckill.Order, error) {
		if i%10 == 0 {
			s.Must(other.Refund(ctx, sold[i/10].ID))
			other.MustServe("gig")
		}
		return s.Buy(ctx, "gig", world.User(i))
	})
	world.WantOutcomes(t, outcomes, world.Tally{"out_of_stock": 200})
	s.WantUnits("gig", world.Units{Confirmed: 20})
	expect.Equal(t, "waiting", s.MustStatus("gig").Waiting, 10)
}

func TestAWaitlistForOneSizeRefusesNoBuyerOfAnother(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(), w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 1000, PayWithin: time.Hour, Line: true, Quotas: sizes(1, 999)})
	pair := s.MustBuy("shoe", "first", size("42"))
	for i := range 12 {
		s.MustJoin("shoe", world.User(i), size("42"))
	}
	s.HoldServing()
	other.HoldServing()
	for i := range 12 {
		other.Must(other.Cancel(ctx, pair.ID))
		s.MustBuyMany("shoe", fmt.Sprint("buyer-", i), 5, size("43"))
		wantFull(t, world.ErrOf(s.Buy(ctx, "shoe", "bot", size("42"))), "42", 0)
		pair = s.ServedOrder("shoe", world.User(i))
	}
	s.MustDrain()
	s.WantCleanAudit("shoe", w.Sink.Orders()...)
}

func TestAUserWhoKeepsJoiningAndLeavingRefusesNoBuyer(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 100_000, PerUserLimit: 100, PayWithin: time.Hour, Line: true, Quotas: sizes(0, 0)})
	s.HoldServing()
	for i := range 10 {
		s.MustJoin("gig", "fits")
		s.MustJoin("gig", "never fits", size("42"))
		s.MustBuyMany("gig", fmt.Sprint("buyer-", i), 5)
		s.Must(s.Cancel(ctx, s.ServedOrder("gig", "fits").ID))
		expect.Err(t, s.Leave(ctx, "gig", "never fits"), nil)
	}
	s.WantUnits("gig", world.Units{Remaining: 99_950, Pending: 50})
}

func TestACallWaitsForAServingThatTakesSeveralRuns(t *testing.T) {
	for _, call := range []string{"Buy", "AllowLate"} {
		t.Run(call, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			opening := w.Redis.Freeze().Add(time.Minute)
			s.MustCreate(seckill.Sale{ID: "shoe", Stock: 2, PayWithin: time.Minute, StartsAt: opening, Line: true, Quotas: sizes(0, 1)})
			late := s.MustBuy("shoe", "late", seckill.OutOfTurn())
			s.MustJoinMany("shoe", "fan", 1500, size("42"))
			s.HoldServing()
			w.Redis.Set(opening)
			s.MustExpireDue()
			s.MustJoin("shoe", "last", size("43"))

			if call == "Buy" {
				s.MustBuy("shoe", "ann")
			} else {
				s.Must(s.Confirm(ctx, late.ID, seckill.AllowLate()))
			}

			expect.Equal(t, "the last in line", s.ServedOrder("shoe", "last").State, seckill.Pending)
			expect.Equal(t, "remaining", s.MustStatus("shoe").Remaining, 0)
		})
	}
}

func TestAServingThatIsDueWhenTheSaleEndsIsFinished(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	opening := w.Redis.Freeze().Add(time.Hour)
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 30, StartsAt: opening, EndsAt: opening.Add(3 * time.Second), Line: true, Quotas: sizes(10, 20)})
	s.MustJoinMany("shoe", "common", 1200, size("42"))
	rare := s.MustJoinMany("shoe", "rare", 21, size("43"))

	w.Redis.Set(opening.Add(time.Minute))

	s.AwaitUnits("shoe", world.Units{Confirmed: 30})
	s.MustServe("shoe")
	s.Must(s.Refund(ctx, s.ServedOrder("shoe", drawn(s.MustStatus("shoe").DrawSeed, rare)[0]).ID))
	expect.Equal(t, "served with a unit that came back after the end", s.MustServe("shoe"), 0)
	s.WantUnits("shoe", world.Units{Remaining: 1, Confirmed: 29})

	s.MustUpdate("shoe", seckill.SetEndsAt(time.Time{}))
	s.AwaitUnits("shoe", world.Units{Confirmed: 30})
}

func TestTheLineComesFirstAgainIfTheClockStepsBackOverTheEnd(t *testing.T) {
	w := world.New(t)
	s := w.Start(seckill.WithRefusalTTL(0))
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, EndsAt: w.Redis.Freeze().Add(time.Minute), Line: true})
	sold := s.MustBuy("gig", "first")
	s.MustJoin("gig", "ann")
	w.Redis.Advance(time.Minute)
	s.Must(s.Refund(ctx, sold.ID))

	w.Redis.Advance(-time.Hour)

	s.WantRefusal(seckill.ErrOutOfStock, "gig", "bot")
	s.ServedOrder("gig", "ann")
}

func TestInstancesThatLiveForAMomentExpireHoldsAndServeLines(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, PayWithin: time.Minute, Line: true})
	hold := s.MustBuy("gig", "first")
	s.MustJoin("gig", "ann")
	s.MustClose()
	w.Redis.Advance(time.Minute)

	w.StartSeller().MustClose()

	w.Redis.Advance(-time.Minute) // so that the instance which looks has nothing to expire
	s = w.StartSeller()
	expect.Equal(t, "the hold", s.Must(s.Order(ctx, hold.ID)).State, seckill.Expired)
	expect.Equal(t, "when the next was served", s.ServedOrder("gig", "ann").CreatedAt, hold.ExpiresAt)
}

func TestCallsThatShareBatchesKeepTheLineAndTheQuotasRight(t *testing.T) {
	w := world.New(t)
	instances := []*world.Instance{w.Start(), w.Start()}
	s := instances[0]
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 12, PayWithin: time.Hour, Line: true, Quotas: sizes(4, 10)})
	_, outcomes := world.Crowd(80, func(i int) (seckill.Order, error) {
		s, user := instances[i/40], world.User(i%30)
		wish := []seckill.BuyOption{size([]string{"42", "43"}[i%2]), quota(fmt.Sprint("phone", i%15), 1)}
		for round := range 6 {
			order, err := s.Buy(ctx, "shoe", user, wish...)
			if err != nil {
				place, _ := s.Join(ctx, "shoe", user, wish...) // the user's twin may have bought meanwhile
				order.ID = place.OrderID
			}
			if order.ID != 0 {
				_, err = s.Cancel(ctx, order.ID)
			} else if err = nil; round == i%6 {
				err = s.Leave(ctx, "shoe", user)
			}
			if err != nil {
				return order, err
			}
		}
		return seckill.Order{}, nil
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 80})

	// Each wish fits an empty sale, so the line must run dry as the holds are given up.
	expect.Eventually(t, "everyone has been served", func() bool {
		for _, order := range expect.Collect(t, s.Orders(ctx, "shoe")) {
			if order.State == seckill.Pending {
				s.Must(s.Cancel(ctx, order.ID))
			}
		}
		s.MustServe("shoe")
		status := s.MustStatus("shoe")
		return status.Waiting == 0 && status.Pending == 0
	})
	wantSizes(s, `["42" 0 of 4, "43" 0 of 10]`)
	s.MustDrain()
	wantNoTraceOf(w, "qshoe\x00phone")
	s.WantCleanAudit("shoe", w.Sink.Orders()...)
}

func TestAWaiterWhoseOwnPurchaseServesTheLineGetsOneOrder(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	opening := w.Redis.Freeze().Add(time.Minute)
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 10, StartsAt: opening, Line: true})
	s.MustJoin("gig", "ann")
	s.HoldServing()
	w.Redis.Set(opening)

	s.WantRefusal(seckill.ErrDuplicateOrder, "gig", "ann")

	s.WantUnits("gig", world.Units{Remaining: 9, Confirmed: 1})
}

func TestInstancesThatFindTheSameLinesDueDoNotEachServeThemAll(t *testing.T) {
	const lines, instances = 256, 4
	w := world.New(t)
	w.Partitions = 1
	opening := w.Redis.Freeze().Add(time.Hour)
	first := w.StartSeller()
	for i := range lines {
		first.MustCreate(seckill.Sale{ID: fmt.Sprint("tea ", i), Stock: 1, Line: true, StartsAt: opening})
		first.MustJoin(fmt.Sprint("tea ", i), "ann")
	}
	first.MustClose()
	var servings, ready atomic.Int64
	allAreReady := make(chan struct{})
	var fleet []*world.Instance
	for range instances {
		s := w.StartSeller()
		arrive := sync.OnceFunc(func() {
			if ready.Add(1) == instances {
				close(allAreReady)
			}
		})
		s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
			if cmd.Name == "EVALSHA" && slices.Contains(cmd.Args, "serve") {
				arrive()
				<-allAreReady
				servings.Add(1)
			}
			return send()
		})
		s.Client.UseUpPool() // or a serving that is held up would be sent again
		fleet = append(fleet, s)
	}

	w.Redis.Set(opening)

	expect.Eventually(t, "all are served", func() bool { return fleet[0].MustQueueStats().Queued == lines })
	for _, s := range fleet {
		s.MustClose()
	}
	if n := servings.Load(); n > lines*3 {
		t.Errorf("%d instances took %d servings for %d lines", instances, n, lines)
	}
}
