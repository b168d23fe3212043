package seckill_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

// These tests are of what the instances remember, and of when that covers a loss.

func recovering(t *testing.T) (*world.World, *world.Recovery) {
	w := world.New(t)
	return w, w.Recovery()
}

func restored(saleID string, report seckill.RestoreReport) seckill.Loss {
	return seckill.Loss{SaleID: saleID, Restored: report}
}

// loseEither runs a test with a Redis that goes back to the call of save, and with one that is wiped.
func loseEither(t *testing.T, test func(w *world.World, r *world.Recovery, save func() (lose func()))) {
	t.Parallel()
	t.Run("stale", func(t *testing.T) {
		w, r := recovering(t)
		test(w, r, w.Redis.Save)
	})
	t.Run("wiped", func(t *testing.T) {
		w, r := recovering(t)
		test(w, r, func() func() { return w.Redis.Wipe })
	})
}

func TestDefaultInstancesHandBackWhatRedisLost(t *testing.T) {
	w, r := recovering(t)
	a, b := r.StartPlain(), r.StartPlain()
	a.MustCreate(seckill.Sale{ID: "tea", Stock: 40, PayWithin: time.Hour})
	early := a.MustBuy("tea", "early")
	rollBack := w.Redis.Save()
	orders := a.MustBuyMany("tea", "a", 36, seckill.Metadata("gift"))
	orders = append(orders, b.MustBuy("tea", "bob", seckill.IdempotencyKey("click")), b.Must(b.Confirm(ctx, early.ID)))
	orders[0] = b.Must(b.Cancel(ctx, orders[0].ID))
	a.MustUpdate("tea", seckill.SetStock(38))

	rollBack()

	a.WantRefusal(seckill.ErrDuplicateOrder, "tea", "bob")
	a.WantUnits("tea", world.Units{Remaining: 1, Pending: 36, Confirmed: 1})
	a.WantOrders(orders...)
	r.AwaitLoss(seckill.Loss{})
	expect.Contains(t, strings.Join(a.Log.Lines("level=ERROR"), ""), "Redis has lost writes")
	orders = append(orders, b.MustBuy("tea", "cy"))
	w.Start().MustDrain()
	w.WantSaved(orders...)
	a.WantCleanAudit("tea", orders...)
}

func TestIdleInstanceMendsALossAndReportsIt(t *testing.T) {
	loseEither(t, func(w *world.World, r *world.Recovery, save func() func()) {
		s := r.StartPlain()
		s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
		lose := save()
		s.MustBuy("tea", "ann")

		lose()

		r.AwaitLoss(seckill.Loss{})
		r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
		s.MustBuy("tea", "bob")
	})
}

func TestCallsThatCannotWaitOutARollCallAreToldToRetry(t *testing.T) {
	w, r := recovering(t)
	w.Hold = 20 * time.Second
	s := r.StartPlain(seckill.WithTimeout(2 * time.Second))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
	order := s.MustBuy("tea", "ann")

	w.Redis.Wipe()

	// On a busy machine, the first calls may time out instead.
	expect.Eventually(t, "a purchase is told so", func() bool { return errors.Is(world.ErrOf(s.Buy(ctx, "tea", "bob")), seckill.ErrSaleBusy) })
	expect.Err(t, world.ErrOf(s.Confirm(ctx, order.ID)), seckill.ErrSaleBusy)
	expect.Err(t, world.ErrOf(s.QueueStats(ctx)), seckill.ErrSaleBusy)
}

func TestSalesAndLinesAreNotMissingJustAfterAWipe(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "gig", Line: true})
	s.MustJoin("gig", "ann")

	w.Redis.Wipe()
	expect.Equal(t, "sales", len(expect.Collect(t, s.Sales(ctx))), 1)
	w.Redis.Wipe()
	expect.Equal(t, "places", len(expect.Collect(t, s.Line(ctx, "gig"))), 1)
}

func TestWipedSalesComeBackAsTheyWere(t *testing.T) {
	w, r := recovering(t)
	s, other := r.Start(), r.StartPlain()
	tea := seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 2, PayWithin: time.Hour}
	s.MustCreate(tea)
	s.MustCreate(seckill.Sale{ID: "paused", Stock: 3})
	s.MustCreate(seckill.Sale{ID: "deleted", Stock: 3})
	saved := other.MustBuy("tea", "ann", seckill.Quantity(2))
	s.MustBuy("deleted", "ann")
	s.MustDrain()
	expect.Err(t, s.DeleteSale(ctx, "deleted"), nil)
	w.Sink.GoDown()
	unsaved := s.MustBuy("tea", "bob", seckill.Within(seckill.Quota{Name: "size:42", Max: 1}))
	unsaved = s.Must(s.Extend(ctx, unsaved.ID, unsaved.ExpiresAt.Add(time.Hour)))
	s.MustUpdate("paused", seckill.SetPaused(true))
	other.MustClose()

	w.Redis.Wipe()

	r.AwaitRestored("tea", seckill.RestoreReport{Added: 2})
	expect.Equal(t, "the settings", s.MustStatus("tea").Sale, tea)
	s.WantOrders(saved, unsaved)
	s.WantQuotas("tea", map[string]int64{"size:42": 1})
	s.MustBuy("tea", "cy")
	s.AwaitUnits("paused", world.Units{Remaining: 3})
	s.WantRefusal(seckill.ErrPaused, "paused", "ann")
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "deleted", Stock: 3}), seckill.ErrSaleNotFound)
}

func TestCoveredLossDoesNotWaitForTheSource(t *testing.T) {
	w, r := recovering(t)
	s := r.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	s.MustDrain()
	rollBack := w.Redis.Save()
	s.MustBuy("tea", "ann")
	comparing, _ := r.Block()

	rollBack()

	expect.Receive(t, comparing)
	s.MustBuy("tea", "bob")
	s.WantUnits("tea", world.Units{Remaining: 8, Confirmed: 2})
}

func TestUncoveredLossWithNoSourcePausesTheSalesThatHaveNotEnded(t *testing.T) {
	w, r := recovering(t)
	s, gone := r.StartPlain(), r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	ended := w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 1, EndsAt: time.Now().Add(-time.Hour)})
	rollBack := w.Redis.Save()
	lost := gone.MustBuy("tea", "ann")
	gone.Kill()
	s.MustClose()
	rollBack()
	r.Restart()

	s = r.StartPlain()

	expect.Equal(t, "Paused", r.AwaitTrouble("tea", "resume").Paused, true)
	s.WantRefusal(seckill.ErrPaused, "tea", "bob")
	expect.Equal(t, "PausedByRecovery", s.MustStatus("tea").PausedByRecovery, true)
	expect.Contains(t, strings.Join(s.Log.Lines("level=ERROR"), ""), "and then resume it")
	s.AwaitUnits(ended, world.Units{Remaining: 1})
	expect.Equal(t, "the ended sale is paused", s.MustStatus(ended).Paused, false)

	s.MustRestore(seckill.Sale{ID: "tea"}, lost)
	expect.Equal(t, "paused", s.MustUpdate("tea", seckill.SetPaused(false)).Paused, false)
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
	// The instances that did not answer are not waited for again.
	r.Through("tea", r.Restart)
	s.MustBuy("tea", "bob")
}

func TestChangeThatNobodyRemembersIsNotCovered(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	rollBack := w.Redis.Save()
	visitor := r.StartPlain() // it is on no roll that survives
	visitor.MustBuy("tea", "ann")
	visitor.MustClose()
	s.MustBuy("tea", "bob")

	rollBack()

	loss := r.AwaitTrouble("tea", "no running instance remembers")
	expect.Equal(t, "Paused", loss.Paused, true)
	expect.Equal(t, "Restored", loss.Restored, seckill.RestoreReport{Added: 1})
}

func TestSellerThatLivedForAMomentIsMissed(t *testing.T) {
	w, r := recovering(t)
	w.Hold *= 3 // so that the idle instance's heartbeat is in time on a busy machine
	idle := r.StartSeller()
	idle.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	idle.MustDrain()
	rollBack := w.Redis.Save()
	sellAndExit(w, r, "tea", "ann")
	entered, _ := r.Block()

	rollBack()
	r.Restart()

	expect.Receive(t, entered)
	idle.WantRefusal(seckill.ErrSaleBusy, "tea", "bob")
}

func TestRecoverysPauseOutlastsAnotherLoss(t *testing.T) {
	loseEither(t, func(w *world.World, r *world.Recovery, save func() func()) {
		s, gone := r.StartPlain(), r.StartPlain()
		s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
		lose := save()
		gone.Kill()
		r.Through("tea", r.Restart)
		s.WantRefusal(seckill.ErrPaused, "tea", "ann")

		r.Through("tea", lose)

		s.WantRefusal(seckill.ErrPaused, "tea", "ann")
	})
}

func TestLossThatOthersHaveWrittenOverIsNoticedAndNotCovered(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	rollBack := w.Redis.Save()
	order := s.MustBuy("tea", "ann")
	s.MustUpdate("tea", seckill.SetPerUserLimit(2))
	reconnect := s.CutOff()
	rollBack()
	newcomer := r.StartPlain()
	w.CreateNeighbour(newcomer, w.Redis.Partition("tea"), seckill.Sale{Stock: 1})
	for i := range 3 {
		newcomer.MustBuy("tea", world.User(i))
	}

	r.Through("tea", reconnect)

	newcomer.WantOrders(order)
	status := newcomer.MustStatus("tea")
	expect.Equal(t, "the limit", status.PerUserLimit, 2)
	expect.Equal(t, "PausedByRecovery", status.PausedByRecovery, true)
}

func TestNewInstanceDoesNotSellAWipedSaleAgain(t *testing.T) {
	w, r := recovering(t)
	old := r.StartPlain()
	tea := seckill.Sale{ID: "tea", Stock: 3}
	old.MustCreate(tea)
	old.MustBuyMany("tea", "fan", 3)
	reconnect := old.CutOff()
	w.Redis.Wipe()
	var s *world.Instance
	started := world.InBackground(func() (err error) {
		if s, err = r.TryStart(); err != nil {
			return err
		}
		return s.CreateSale(ctx, tea)
	})

	r.AwaitPhase("tea", "calling")
	reconnect()

	expect.Err(t, expect.Receive(t, started), seckill.ErrSaleExists)
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")
}

func TestRollCallWaitsForASellerThatTheRollLacks(t *testing.T) {
	w, r := recovering(t)
	old := r.StartPlain()
	old.MustCreate(seckill.Sale{ID: "tea", Stock: 3})
	rollBack := w.Redis.Save()
	reconnectOld := old.CutOff()
	seller := r.StartPlain()
	seller.MustBuyMany("tea", "fan", 3)
	reconnectSeller := seller.CutOff()
	rollBack()
	r.Restart()

	reconnectOld()
	r.AwaitPhase("tea", "calling")
	reconnectSeller()

	old.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")
}

func TestPauseComesBackThoughANewInstanceHasReadTheSale(t *testing.T) {
	w, r := recovering(t)
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	s.MustDrain()
	rollBack := w.Redis.Save()
	s.MustUpdate("tea", seckill.SetPaused(true))
	reconnect := s.CutOff()
	rollBack()
	r.Restart()
	newcomer := r.StartSeller()
	newcomer.AwaitUnits("tea", world.Units{Remaining: 10})

	r.Through("tea", reconnect)

	newcomer.WantRefusal(seckill.ErrPaused, "tea", "ann")
}

func TestLaterSettingsOutlastAnInstancesMemory(t *testing.T) {
	w, r := recovering(t)
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	w.Redis.Freeze()
	s.MustDrain()
	rollBack := w.Redis.Save()
	s.MustUpdate("tea", seckill.SetStock(20))
	s.MustBuy("tea", "ann")
	reconnect := s.CutOff()
	rollBack()
	w.Redis.Advance(time.Second)
	r.StartPlain().MustUpdate("tea", seckill.SetStock(5), seckill.SetPaused(true))

	reconnect()

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantUnits("tea", world.Units{Remaining: 4, Confirmed: 1})
	s.WantRefusal(seckill.ErrPaused, "tea", "bob")
}

func TestSalesOfAJobThatHasExitedComeBackFromAnIdleInstance(t *testing.T) {
	w, r := recovering(t)
	s, job := r.StartSeller(), r.StartSeller()
	const sales = 300 // more than a page
	for i := range sales {
		job.MustCreate(seckill.Sale{ID: "sale-" + strconv.Itoa(i), Stock: 1})
	}
	job.MustUpdate("sale-7", seckill.SetPaused(true))
	job.MustClose()
	s.MustDrain() // which has the heartbeat look twice
	s.MustDrain()

	w.Redis.Wipe()

	s.MustDrain()
	all := expect.Collect(t, s.Sales(ctx))
	expect.Equal(t, "sales", len(all), sales)
	for _, sale := range all {
		expect.Equal(t, sale.ID+" is paused", sale.Paused, sale.ID == "sale-7")
	}
}

func TestLateInstanceStopsTheSaleAgainAndReportsTheSurplus(t *testing.T) {
	w, r := recovering(t)
	s, late := r.StartSeller(), r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	rollBack := w.Redis.Save()
	s.MustBuy("tea", "ann")
	late.MustBuy("tea", "bob")
	reconnect := late.CutOff()
	r.Through("tea", rollBack)
	s.MustBuy("tea", "cy")

	reconnect()

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1, Oversold: 1}))
	s.WantUnits("tea", world.Units{Remaining: -1, Confirmed: 3})
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "dee")
}

// buyWithLateReply returns once Redis has sold a unit. The instance gets the reply when finish is called, and its
// retries get none.
func buyWithLateReply(s *world.Instance, saleID, userID string) (finish func() error) {
	s.T.Helper()
	var hasRun atomic.Bool
	sold, released := make(chan struct{}), make(chan struct{})
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if !cmd.Runs("seckill") {
			return send()
		}
		if hasRun.Load() {
			return testenv.Dropped()
		}
		reply := send()
		if reply.Error() == nil && !hasRun.Swap(true) {
			close(sold)
			select {
			case <-released:
			case <-s.T.Context().Done():
			}
		}
		return reply
	})
	bought := world.InBackground(func() error { return world.ErrOf(s.Buy(ctx, saleID, userID)) })
	expect.Receive(s.T, sold)
	return func() error {
		defer s.Client.Inject(nil)
		close(released)
		return expect.Receive(s.T, bought)
	}
}

func TestOrderWhoseReplyComesAfterTheRollCallIsHandedBack(t *testing.T) {
	w, r := recovering(t)
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	s.MustDrain()
	rollBack := w.Redis.Save()
	finishBuying := buyWithLateReply(s, "tea", "ann")
	r.Through("tea", func() { rollBack(); r.Restart() })

	expect.Err(t, finishBuying(), nil)

	s.AwaitUnits("tea", world.Units{Remaining: 1, Confirmed: 1})
}

func TestDrainWaitsForWhatRedisHasJustLost(t *testing.T) {
	loseEither(t, func(w *world.World, r *world.Recovery, save func() func()) {
		s := r.StartPlain(seckill.WithOrderSink(w.Sink))
		s.MustCreate(seckill.Sale{ID: "tea", Stock: 50})
		lose := save()
		w.Sink.GoDown()
		orders := s.MustBuyMany("tea", "fan", 50)
		lose()
		w.Sink.Heal()

		s.MustDrain()

		w.WantSaved(orders...)
	})
}

func TestCloseHandsBackWhatOnlyItHas(t *testing.T) {
	loseEither(t, func(w *world.World, r *world.Recovery, save func() func()) {
		s := r.StartPlain()
		s.MustCreate(seckill.Sale{ID: "tea", Stock: 50})
		lose := save()
		orders := s.MustBuyMany("tea", "fan", 49)
		lose()

		s.MustClose()

		next := r.StartPlain(seckill.WithOrderSink(w.Sink))
		orders = append(orders, next.MustBuy("tea", "last"))
		next.WantRefusal(seckill.ErrOutOfStock, "tea", "too late")
		next.MustDrain()
		w.WantSaved(orders...)
	})
}

func TestCloseFailsIfItCannotMakeSureOfItsWrites(t *testing.T) {
	_, r := recovering(t)
	seller, reader := r.StartPlain(seckill.WithTimeout(time.Second)), r.StartPlain(seckill.WithTimeout(time.Second))
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	reader.MustStatus("tea")
	seller.CutOff()
	reader.CutOff()

	expect.Contains(t, fmt.Sprint(seller.Close(ctx)), "this instance's writes")
	expect.Err(t, reader.Close(ctx), nil)
}

func TestWithoutRecoveryRedisIsTheTruth(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain(seckill.WithRecovery(r), seckill.WithoutRecovery())
	tea := seckill.Sale{ID: "tea", Stock: 1}
	s.MustCreate(tea)
	rollBack := w.Redis.Save()
	s.MustBuy("tea", "ann")

	rollBack()
	r.Restart()
	s.MustBuy("tea", "bob")
	w.Redis.Wipe()
	s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann")
	s.MustCreate(tea)
	s.MustBuy("tea", "ann")

	r.WantNoLoss()
}

func TestRecoveryNeedsASource(t *testing.T) {
	w := world.New(t)
	world.WantInvalid(t, world.ErrOf(seckill.New(ctx, w.Redis.Connect(), seckill.WithRecovery(nil))), "source")
}
