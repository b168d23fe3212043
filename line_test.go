package seckill_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// drawn sorts users as an outsider would, from the seed alone.
func drawn(seed string, users []string) []string {
	lot := func(user string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed+":"+user)))[:12] + user }
	return slices.SortedFunc(slices.Values(users), func(a, b string) int { return strings.Compare(lot(a), lot(b)) })
}

func TestTheDrawIsSecretUntilTheOpeningAndThenAnyoneCanCheckIt(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(), w.Start()
	opening := w.Redis.Freeze().Add(time.Hour)
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 300, StartsAt: opening, Line: true})
	expect.Equal(t, "format", w.Format("gig"), "2")
	users := other.MustJoinMany("gig", "fan", 1400)
	expect.Err(t, s.Leave(ctx, "gig", users[7]), nil)
	expect.Equal(t, "a place before the draw", s.MustJoin("gig", users[7]), seckill.Place{UserID: users[7]})
	expect.Equal(t, "a repeat", s.MustJoin("gig", users[8]), seckill.Place{UserID: users[8]})
	s.WantPosition("gig", users[9], 0)

	before := s.MustUpdate("gig", seckill.SetPaused(true))
	expect.Equal(t, "status", fmt.Sprint(before.Line, before.Waiting, before.DrawSeed), "true 1400")
	for i, place := range expect.Collect(t, s.Line(ctx, "gig")) {
		expect.Equal(t, "the line before the draw", place, seckill.Place{UserID: users[i]})
	}
	expect.Equal(t, "served early", s.MustServe("gig"), 0)

	w.Redis.Set(opening)
	seed := s.MustStatus("gig").DrawSeed
	expect.Equal(t, "the seed's hash", fmt.Sprintf("%x", sha256.Sum256([]byte(seed))), before.DrawHash)
	expect.Equal(t, "a latecomer's position", s.MustJoin("gig", "late").Position, 1401)
	order := append(drawn(seed, users), "late")
	expect.Equal(t, "served while paused", s.MustServe("gig"), 0)
	s.WantLine("gig", order...)

	s.MustUpdate("gig", seckill.SetPaused(false))
	expect.Eventually(t, "the winners reach the sink", func() bool { return len(w.Sink.Orders()) == 300 })
	for i, saved := range slices.SortedFunc(slices.Values(w.Sink.Orders()), world.ByID) {
		expect.Equal(t, "winner", saved.UserID, order[i])
	}
	s.WantLine("gig", order[300:]...)
	s.WantCleanAudit("gig", w.Sink.Orders()...)
}

func TestMovingTheWindowPutsOffADrawButNeverReopensOne(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	now := w.Redis.Freeze()
	startIn := func(d time.Duration) seckill.SaleStatus {
		return s.MustUpdate("gig", seckill.SetWindow(now.Add(d), time.Time{}))
	}
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, StartsAt: now.Add(time.Hour), Line: true})
	users := s.MustJoinMany("gig", "fan", 3)
	expect.Equal(t, "the seed of a draw that was put off", startIn(2*time.Hour).DrawSeed, "")

	seed := startIn(0).DrawSeed
	expect.Eventually(t, "the first is served", func() bool { return s.MustStatus("gig").Waiting == 2 })
	expect.Equal(t, "the seed", startIn(time.Hour).DrawSeed, seed)
	for i := range 10 {
		expect.Equal(t, "a latecomer's position", s.MustJoin("gig", world.User(i)).Position, int64(3+i))
	}
	s.MustUpdate("gig", seckill.AddStock(1))
	expect.Equal(t, "served outside the window", s.MustServe("gig"), 0)
	w.Redis.Advance(time.Hour)
	expect.Eventually(t, "the second is served", func() bool { return s.MustPlace("gig", drawn(seed, users)[1]).OrderID != 0 })
}

func TestAPlaceBecomesAnOrdinaryOrderAndLastsWhileThatHoldsItsUnits(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	now := w.Redis.Freeze()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 2, PerUserLimit: 4, PayWithin: time.Minute, Line: true})
	expect.Err(t, world.ErrOf(s.Place(ctx, "gig", "ann")), seckill.ErrNotInLine)
	s.MustJoin("gig", "ann", seckill.Quantity(2), quota("floor", 5), seckill.Metadata("row A"))
	s.MustJoin("gig", "ann", seckill.Metadata("ignored"))
	s.MustServe("gig")

	ann := s.ServedOrder("gig", "ann")
	expect.Contains(t, ann.IdempotencyKey, "seckill:line:")
	expect.Equal(t, "the order", ann, seckill.Order{
		ID: ann.ID, SaleID: "gig", UserID: "ann", Quantity: 2, State: seckill.Pending, CreatedAt: now, UpdatedAt: now,
		ExpiresAt: now.Add(time.Minute), IdempotencyKey: ann.IdempotencyKey, Metadata: "row A", SaleStock: 2,
		Quotas: seckill.NewQuotas(seckill.Quota{Name: "floor", Max: 5, Units: 2}),
	})
	s.WantQuotas("gig", used{"floor": 2})
	s.MustDrain()
	w.WantSaved(ann)
	w.WantUnchanged(func() {
		expect.Equal(t, "a repeat", s.MustJoin("gig", "ann"), seckill.Place{UserID: "ann", OrderID: ann.ID})
		expect.Err(t, s.Leave(ctx, "gig", "ann"), nil)
	})

	s.MustJoin("gig", "bob", seckill.Quantity(2))
	s.MustJoin("gig", "cy")
	w.Redis.Advance(time.Minute)
	expect.Eventually(t, "the expired units reach the next", func() bool { return s.MustPlace("gig", "bob").OrderID != 0 })
	expect.Err(t, world.ErrOf(s.Place(ctx, "gig", "ann")), seckill.ErrNotInLine)
	expect.Equal(t, "the position of one who comes back", s.MustJoin("gig", "ann").Position, 2)

	s.Must(s.Refund(ctx, s.Must(s.Confirm(ctx, s.ServedOrder("gig", "bob").ID)).ID))
	s.MustServe("gig")
	expect.Equal(t, "the second order's metadata", s.ServedOrder("gig", "ann").Metadata, "")
	s.WantLine("gig")
	s.WantUnits("gig", world.Units{Pending: 2})
}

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
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 9, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	var presold []seckill.Order
	for _, user := range []string{"ann", "bob"} {
		s.MustJoin("gig", user)
		presold = append(presold, s.MustBuy("gig", user, seckill.OutOfTurn()))
	}
	w.Redis.Advance(time.Hour)
	expect.Equal(t, "served", s.MustServe("gig"), 0)

	s.Must(s.Refund(ctx, presold[0].ID))
	s.MustServe("gig")
	s.WantLine("gig", "bob")
	s.MustUpdate("gig", seckill.SetPerUserLimit(2))
	s.MustServe("gig")
	s.WantLine("gig")
	s.WantUnits("gig", world.Units{Remaining: 6, Confirmed: 3})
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
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 2, PayWithin: time.Minute, EndsAt: now.Add(time.Hour), Line: true})
	late, later := s.MustBuy("shoe", "late"), s.MustBuy("shoe", "later")
	s.MustJoin("shoe", "ann")
	s.MustJoin("shoe", "stuck", quota("size:42", 0))
	s.MustUpdate("shoe", seckill.SetStock(2), seckill.SetPaused(true), seckill.SetPayWithin(0))
	w.Redis.Advance(time.Minute)
	s.MustExpireDue()
	s.MustServe("shoe")
	expect.Err(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), seckill.ErrOutOfStock)

	release := s.HoldServing()
	s.MustUpdate("shoe", seckill.SetPaused(false))
	s.WantRefusal(seckill.ErrOutOfStock, "shoe", "bot")
	release()
	expect.Eventually(t, "the unit that is left over is sold", func() bool { return world.ErrOf(s.Buy(ctx, "shoe", "bot")) == nil })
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

func TestWhatTheLineRefuses(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 2, PerUserLimit: 2, EndsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	s.MustCreate(seckill.Sale{ID: "plain", Stock: 1})
	s.MustBuy("gig", "ann", seckill.Quantity(2))
	s.MustDrain()
	w.WantUnchanged(func() {
		expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "ann")), seckill.ErrDuplicateOrder)
		expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "bob", seckill.Quantity(3))), seckill.ErrLimitExceeded)
		world.WantInvalid(t, world.ErrOf(s.Join(ctx, "gig", "bob", seckill.IdempotencyKey("k"))), "IdempotencyKey")
		world.WantInvalid(t, world.ErrOf(s.Join(ctx, "gig", "bob", seckill.OutOfTurn())), "OutOfTurn")
		for _, bad := range [][2]string{{"gig", ""}, {"", "bob"}, {"plain", "bob"}, {"unknown", "bob"}} {
			want := map[bool]error{true: seckill.ErrSaleNotFound, false: seckill.ErrInvalid}[bad[0] == "unknown"]
			expect.Err(t, world.ErrOf(s.Join(ctx, bad[0], bad[1])), want)
			expect.Err(t, world.ErrOf(s.Place(ctx, bad[0], bad[1])), want)
			expect.Err(t, s.Leave(ctx, bad[0], bad[1]), want)
			if bad[1] != "" {
				expect.Err(t, world.ErrOf(s.ServeLine(ctx, bad[0])), want)
				expect.Err(t, world.FirstErr(s.Line(ctx, bad[0])), want)
			}
		}
	})
	expect.Equal(t, "code", seckill.ErrorCode(world.ErrOf(s.Place(ctx, "gig", "ann"))), "not_in_line")

	s.MustJoin("gig", "cy")
	w.Redis.Advance(time.Hour)
	expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "bob")), seckill.ErrEnded)
	expect.Equal(t, "a repeat after the end", s.MustJoin("gig", "cy").Position, 1)
}

func TestOnlyASaleWithALineReservesTheLinesKeys(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 5, PerUserLimit: 2, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	s.MustCreate(seckill.Sale{ID: "plain", Stock: 1})
	s.MustJoin("gig", "ann")
	key := seckill.IdempotencyKey("seckill:line:999999999999999")

	world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "gig", "ann", key, seckill.OutOfTurn())), "seckill:line:")

	s.WantPosition("gig", "ann", 0)
	s.WantRefusal(seckill.ErrSaleNotFound, "unknown", "ann", key)
	order := s.MustBuy("plain", "ann", key)
	expect.Equal(t, "a repeat", s.MustBuy("plain", "ann", key), order)
	w.Redis.Do("DEL", w.Redis.Partition("plain")+"stock:plain")
	expect.Equal(t, "a repeat in a damaged sale", s.MustBuy("plain", "ann", key), order)
}

func TestAUserWhoJoinsManyTimesAtOnceHasOnePlace(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Line: true})
	_, outcomes := world.Crowd(300, func(i int) (seckill.Order, error) {
		place, err := s.Join(ctx, "gig", world.User(i%3))
		if now, _ := s.Place(ctx, "gig", world.User(i%3)); now != place {
			t.Errorf("Join gave %+v, and Place %+v", place, now)
		}
		return seckill.Order{}, err
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 300})
	expect.Equal(t, "waiting", s.MustStatus("gig").Waiting, 3)
}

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
	expect.Equal(t, "a repeat", s.MustJoin("gig", "ann").OrderID, served.ID)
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
				lose, waiting = w.Redis.Wipe, nil
			}

			lose()

			expect.Eventually(t, "the sale is rebuilt", func() bool {
				status, err := s.Status(ctx, "gig")
				return err == nil && status.Confirmed == 2 && status.Waiting == int64(len(waiting))
			})
			expect.Equal(t, "the seed", s.MustStatus("gig").DrawSeed, seed)
			expect.Equal(t, "the format", w.Format("gig"), "2")
			s.WantOrders(won...)
			expect.Equal(t, "a winner who joins again", s.MustJoin("gig", order[0]).OrderID, won[0].ID)
			s.WantLine("gig", waiting...)
		})
	}
}

func TestALineThatLosesKeysServesNobodyAWishThatTheyDidNotMake(t *testing.T) {
	for key, left := range map[string][]string{"line": nil, "wishes": nil, "shelves": {"stuck"}, "heads": {"stuck"}} {
		t.Run(key, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "shoe", Stock: 5, Line: true})
			s.MustJoin("shoe", "stuck", quota("size:42", 0))
			expect.Equal(t, "keys deleted", w.Redis.Number("DEL", w.Redis.Partition("shoe")+key+":shoe"), 1)
			s.MustJoin("shoe", "ann")
			s.MustServe("shoe")
			s.WantLine("shoe", left...)
			s.WantUnits("shoe", world.Units{Remaining: 4, Confirmed: 1})
		})
	}
}

func TestALatePaymentDoesNotOvertakeALineWhoseCountWasLost(t *testing.T) {
	for name, startsIn := range map[string]time.Duration{"open": 0, "before the opening": time.Hour} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			sale := seckill.Sale{ID: "gig", Stock: 1, PayWithin: time.Minute, StartsAt: w.Redis.Freeze().Add(startsIn), Line: true}
			s.MustCreate(sale)
			late := s.MustBuy("gig", "late", seckill.OutOfTurn())
			s.MustJoin("gig", "ann")
			s.MustUpdate("gig", seckill.SetPaused(true))
			w.Redis.Advance(time.Minute)
			s.MustExpireDue()
			s.MustDrain()
			release := s.HoldServing()
			w.Redis.Do("DEL", w.Redis.Partition("gig")+"order:gig")
			s.MustRestore(sale, w.Sink.Orders()...)

			expect.Err(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), seckill.ErrOutOfStock)

			release()
			expect.Eventually(t, "the line is counted again", func() bool { return s.MustStatus("gig").Waiting == 1 })
			expect.Err(t, s.Leave(ctx, "gig", "ann"), nil)
			s.Must(s.Confirm(ctx, late.ID, seckill.AllowLate()))
		})
	}
}

func TestDeleteSaleRemovesTheLine(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	s.MustJoinMany("gig", "fan", 5, seckill.Metadata("row A"))
	partition := w.Redis.Partition("gig")
	expect.Err(t, s.DeleteSale(ctx, "gig"), nil)
	expect.Equal(t, "keys left", fmt.Sprint(slices.DeleteFunc(w.Redis.Keys(), func(key string) bool { return !strings.HasSuffix(key, ":gig") })), "[]")
	expect.Equal(t, "deadlines left", w.Redis.Number("ZCARD", partition+"holds"), 1)
	expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "ann")), seckill.ErrSaleNotFound)
}
