package seckill_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

func restored(saleID string, report seckill.RestoreReport) seckill.Loss {
	return seckill.Loss{SaleID: saleID, Restored: report}
}

func TestLossIsReportedAndSellingGoesOnWithoutRecovery(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := w.StartSeller(r.Hook())
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	rollBack := w.Redis.Save()
	s.MustBuy("tea", "ann")
	s.Client.Inject(world.DropEverything)
	rollBack()
	// A newcomer pushes the count past what was lost.
	newcomer := w.StartSeller()
	for i := range 3 {
		newcomer.MustBuy("tea", world.User(i))
	}
	s.Client.Inject(nil)

	expect.Eventually(t, "selling goes on", func() bool { return world.ErrOf(s.Buy(ctx, "tea", "ann", seckill.IdempotencyKey("k"))) == nil })

	expect.Equal(t, "the losses", len(r.Losses()), 1)
	r.AwaitLoss(seckill.Loss{})
	expect.Contains(t, strings.Join(s.Log.Lines("level=ERROR"), ""), "Redis has lost writes")
	expect.Equal(t, "the newcomer's warnings", len(newcomer.Log.Warnings()), 0)
}

func TestIdleInstanceNoticesEachKindOfLoss(t *testing.T) {
	for _, lost := range []string{"the latest write", "everything", "stock:tea", "order:tea", "sales", "blocks", "holds", "queue", "meta"} {
		t.Run(lost, func(t *testing.T) {
			w := world.New(t)
			r := w.Recovery()
			s := w.StartSeller(r.Hook())
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
			rollBack := w.Redis.Save()
			s.MustBuy("tea", "ann")

			switch lost {
			case "the latest write":
				rollBack()
			case "everything":
				w.Redis.Wipe()
			default:
				w.Redis.Do("DEL", w.Redis.Partition("tea")+lost)
			}

			expect.Eventually(t, "the loss is reported", func() bool { return len(r.Losses()) > 0 })
		})
	}
}

func TestUnsavedWritesComeBackFromEveryInstancesMemory(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	a, b := r.StartSeller(), r.StartSeller()
	a.MustCreate(seckill.Sale{ID: "tea", Stock: 40, PayWithin: time.Hour})
	early := a.MustBuy("tea", "early")
	rollBack := w.Redis.Save()
	orders := a.MustBuyMany("tea", "a", 36, seckill.Metadata("gift"))
	orders = append(orders, b.MustBuy("tea", "bob", seckill.IdempotencyKey("click")), b.Must(b.Confirm(ctx, early.ID)))
	orders[0] = b.Must(b.Cancel(ctx, orders[0].ID))
	a.MustUpdate("tea", seckill.SetStock(38))
	rollBack()

	// The first contact stops the sale for an instance that knows nothing, too.
	a.WantRefusal(seckill.ErrSaleBusy, "tea", "cy")
	w.StartSeller().WantRefusal(seckill.ErrSaleBusy, "tea", "cy")
	expect.Err(t, world.ErrOf(b.Confirm(ctx, orders[1].ID)), seckill.ErrSaleBusy)

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 37, Updated: 1}))
	a.WantUnits("tea", world.Units{Remaining: 1, Pending: 36, Confirmed: 1})
	a.WantOrders(orders...)
	a.WantRefusal(seckill.ErrDuplicateOrder, "tea", "bob")
	orders = append(orders, b.MustBuy("tea", "cy"))
	w.Start().MustDrain()
	w.WantSaved(orders...)
	a.WantCleanAudit("tea", w.Sink.Orders()...)
}

func TestRecoveryBringsBackTheLimitThatUsersBoughtUnder(t *testing.T) {
	for _, lost := range []string{"everything", "the lowering", "the buyers key"} {
		t.Run(lost, func(t *testing.T) {
			w := world.New(t)
			s := w.Recovery().Start()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 3})
			rollBack := w.Redis.Save()
			s.MustBuy("tea", "ann", seckill.Quantity(3))
			s.MustUpdate("tea", seckill.SetPerUserLimit(2))
			s.MustUpdate("tea", seckill.SetPerUserLimit(1))
			s.MustDrain()

			switch lost {
			case "everything":
				w.Redis.Wipe()
			case "the lowering":
				rollBack()
			default:
				w.Redis.Do("DEL", w.Redis.Partition("tea")+"order:tea")
			}

			s.AwaitUnits("tea", world.Units{Remaining: 7, Confirmed: 3})
			expect.Equal(t, "the limit", s.MustStatus("tea").PerUserLimit, 1)
			s.WantCleanAudit("tea", w.Sink.Orders()...)
		})
	}
}

func TestWipedSalesComeBackAsTheyWere(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := r.Start()
	tea := seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 2, PayWithin: time.Hour}
	s.MustCreate(tea)
	s.MustCreate(seckill.Sale{ID: "paused", Stock: 3})
	s.MustCreate(seckill.Sale{ID: "deleted", Stock: 3})
	other := w.StartSeller()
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

	expect.Err(t, world.ErrOf(s.Status(ctx, "tea")), seckill.ErrSaleBusy)
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 2}))
	expect.Equal(t, "the settings", s.MustStatus("tea").Sale, tea)
	s.WantOrders(saved, unsaved)
	s.WantQuotas("tea", map[string]int64{"size:42": 1})
	s.MustBuy("tea", "cy")
	s.AwaitUnits("paused", world.Units{Remaining: 3})
	s.WantRefusal(seckill.ErrPaused, "paused", "ann")
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "deleted", Stock: 3}), seckill.ErrSaleExists)
	expect.Eventually(t, "the deleted sale is gone", func() bool {
		return errors.Is(world.ErrOf(s.Status(ctx, "deleted")), seckill.ErrSaleNotFound)
	})
}

func TestEvictedKeyIsMended(t *testing.T) {
	for _, key := range []string{"stock:tea", "order:tea", "sales", "blocks", "holds", "queue", "meta"} {
		t.Run(key, func(t *testing.T) {
			w := world.New(t)
			r := w.Recovery()
			s := r.StartSeller()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
			orders := []seckill.Order{s.MustBuy("tea", "ann"), w.StartSeller().MustBuy("tea", "bob")}

			w.Redis.Do("DEL", w.Redis.Partition("tea")+key)

			expect.Eventually(t, "the loss is reported", func() bool { return len(r.Losses()) > 0 })
			s.AwaitUnits("tea", world.Units{Remaining: 8, Pending: 2})
			s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "bob")
			w.Start().MustDrain()
			w.WantSaved(orders...)
			s.WantCleanAudit("tea", orders...)
		})
	}
}

func TestLaterSettingsOutlastAnInstancesMemory(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	rollBack := w.Redis.Save()
	s.MustUpdate("tea", seckill.SetStock(20))
	s.MustBuy("tea", "ann")
	s.Client.Inject(world.DropEverything)
	rollBack()
	w.Redis.Advance(time.Second)
	w.StartSeller().MustUpdate("tea", seckill.SetStock(5), seckill.SetPaused(true))
	s.Client.Inject(nil)

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantUnits("tea", world.Units{Remaining: 4, Confirmed: 1})
	s.WantRefusal(seckill.ErrPaused, "tea", "bob")
}

func TestHoldThatExpiredAndWasSoldAgainIsNotOversold(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})
	size := seckill.Within(seckill.Quota{Name: "size:42", Max: 1})
	s.MustBuy("tea", "ann", size)
	rollBack := w.Redis.Save()
	w.Redis.Advance(time.Hour + time.Second)
	s.MustExpireDue()
	s.MustBuy("tea", "bob", size)

	rollBack()

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantUnits("tea", world.Units{Pending: 1})
	s.WantQuotas("tea", map[string]int64{"size:42": 1})
}

func TestLateInstanceStopsTheSaleAgainAndReportsTheSurplus(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s, late := r.StartSeller(), r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	late.MustUpdate("tea")
	rollBack := w.Redis.Save()
	s.MustBuy("tea", "ann")
	late.MustBuy("tea", "bob")
	late.Client.Inject(world.DropEverything)
	rollBack()
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.MustBuy("tea", "cy")

	late.Client.Inject(nil)

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1, Oversold: 1}))
	s.WantUnits("tea", world.Units{Remaining: -1, Confirmed: 3})
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "dee")
}

func TestOnlyTheSaleWhoseSourceFailsStaysStopped(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := r.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 10})
	rollBack := w.Redis.Save()
	s.MustBuy("tea", "ann")
	r.Before(func(_ context.Context, saleID string) error {
		if saleID == "tea" {
			return world.ErrDatabaseDown
		}
		return nil
	})

	rollBack()

	r.AwaitLoss(seckill.Loss{SaleID: "tea", Err: world.ErrDatabaseDown})
	s.AwaitUnits(neighbour, world.Units{Remaining: 10})
	s.MustBuy(neighbour, "bob")
	s.WantRefusal(seckill.ErrSaleBusy, "tea", "bob")
	r.Before(nil)
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	expect.Equal(t, "a report on the neighbour", slices.ContainsFunc(r.Losses(), func(l seckill.Loss) bool { return l.SaleID == neighbour }), false)
}

// faultySource panics, and then hangs until its context ends, before it works.
type faultySource struct {
	seckill.OrderSource
	faults atomic.Int32
}

func (f *faultySource) Orders(ctx context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	switch f.faults.Add(-1) {
	case 1:
		panic("no database")
	case 0:
		<-ctx.Done()
		return world.Stream()
	}
	return f.OrderSource.Orders(ctx, saleID)
}

func TestSourceThatPanicsOrHangsIsTriedAgain(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	source := &faultySource{OrderSource: r}
	s := w.Start(seckill.WithRecovery(source), r.Hook(), seckill.WithSinkTimeout(500*time.Millisecond))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	other := w.StartSeller()
	other.MustBuy("tea", "ann")
	other.MustClose()
	s.MustDrain()
	source.faults.Store(2)

	w.Redis.Wipe()

	r.AwaitLoss(seckill.Loss{SaleID: "tea", Err: context.DeadlineExceeded})
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	expect.Equal(t, "panics logged", len(s.Log.Lines("level=ERROR msg=\"seckill: the source of saved orders panicked")), 1)
}

func TestAnotherInstanceFinishesTheRebuild(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	first := r.StartSeller()
	first.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	order := first.MustBuy("tea", "ann")
	entered, _ := r.Block()
	w.Redis.Wipe()
	expect.Receive(t, entered)

	first.Kill()
	r.Before(nil)
	second := r.StartSeller()

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	second.WantOrders(order)
	second.MustBuy("tea", "bob")
}

func TestSecondLossDuringTheRebuild(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	rollBack := w.Redis.Save()
	order := s.MustBuy("tea", "ann")
	entered, release := r.Block()
	rollBack()
	expect.Receive(t, entered)

	rollBack()
	release()

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantOrders(order)
}

func TestOperatorsRestoreTakesOverAStoppedSale(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := r.StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: 10}
	s.MustCreate(sale)
	order := s.MustBuy("tea", "ann")
	r.Before(func(context.Context, string) error { return world.ErrDatabaseDown })
	w.Redis.Wipe()
	r.AwaitLoss(seckill.Loss{SaleID: "tea", Err: world.ErrDatabaseDown})
	s.MustClose()

	operator := w.StartSeller()
	expect.Equal(t, "the report", operator.MustRestore(sale), seckill.RestoreReport{Added: 1})

	operator.WantOrders(order)
	operator.WantRefusal(seckill.ErrPaused, "tea", "bob")
}

func TestCreateSaleRebuildsASaleThatOnlyTheSourceKnows(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	sale := seckill.Sale{ID: "tea", Stock: 2}
	before := r.Start()
	before.MustCreate(sale)
	before.MustUpdate("tea", seckill.SetStock(4))
	before.MustBuyMany("tea", "crowd", 3)
	before.MustDrain()
	before.MustClose()
	w.Redis.Wipe()
	s := r.Start()

	r.Before(func(context.Context, string) error { return world.ErrDatabaseDown })
	expect.Err(t, s.CreateSale(ctx, sale), world.ErrDatabaseDown)
	s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann")
	r.Before(nil)
	expect.Err(t, s.CreateSale(ctx, sale), seckill.ErrSaleExists)

	// The saved orders tell of the restock.
	s.WantUnits("tea", world.Units{Remaining: 1, Confirmed: 3})
	s.MustBuy("tea", "ann")
	r.Before(func(context.Context, string) error { return world.ErrDatabaseDown })
	expect.Err(t, s.CreateSale(ctx, sale), seckill.ErrSaleExists)
}

func TestNewcomerChecksAnOldSnapshotBeforeItSells(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	before := w.Start()
	before.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	rollBack := w.Redis.Save()
	before.MustBuy("tea", "ann")
	before.MustDrain()
	before.MustClose()
	rollBack()
	s := r.Start()

	err := world.ErrOf(s.Buy(ctx, "tea", "bob"))

	expect.Equal(t, "refused", errors.Is(err, seckill.ErrSaleBusy) || errors.Is(err, seckill.ErrOutOfStock), true)
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantUnits("tea", world.Units{Confirmed: 1})
}

func TestNoFalseAlarm(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s, plain := r.Start(), w.Start(r.Hook())
	plain.MustCreate(seckill.Sale{ID: "kept", Stock: 10})
	plain.MustCreate(seckill.Sale{ID: "gone", Stock: 10})
	meta := w.Redis.Partition("kept") + "meta"
	for i, instance := range []*world.Instance{s, plain} {
		instance.MustBuy("kept", world.User(i))
		instance.MustBuy("gone", world.User(i))
	}
	s.MustDrain()

	// A refusal is no change, so to lose one is no loss.
	rollBack := w.Redis.Save()
	s.WantRefusal(seckill.ErrDuplicateOrder, "kept", world.User(0))
	rollBack()
	expect.Err(t, w.StartSeller().DeleteSale(ctx, "gone"), nil)
	w.Redis.Advance(time.Hour)
	expect.Eventually(t, "the instances' counts are pruned", func() bool { return w.Redis.Number("HEXISTS", meta, "pruned") == 1 })

	for i, instance := range []*world.Instance{s, plain} {
		instance.WantRefusal(seckill.ErrSaleNotFound, "gone", "ann")
		instance.MustBuy("kept", world.User(2+i))
	}
	expect.Equal(t, "losses", len(r.Losses()), 0)
}

func TestLostRepliesAreNoLoss(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := r.Start()
	lost := s.Client.LoseReplies()

	w.MakeEveryKindOfWrite(s)

	expect.Equal(t, "some replies were lost", lost.Load() > 0, true)
	expect.Equal(t, "losses", len(r.Losses()), 0)
}

func TestRecoveryNeedsASource(t *testing.T) {
	w := world.New(t)
	world.WantInvalid(t, world.ErrOf(seckill.New(ctx, w.Redis.Connect(), seckill.WithRecovery(nil))), "source")
}

func TestDeletedSaleWithALineIsDeletedAgain(t *testing.T) {
	w := world.New(t)
	s := w.Recovery().StartSeller()
	s.MustCreate(seckill.Sale{ID: "gig", Line: true})
	s.MustJoin("gig", "ann")
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("gig"), seckill.Sale{Stock: 1})
	lineKey := w.Redis.Partition("gig") + "line:gig"
	rollBack := w.Redis.Save()
	expect.Err(t, s.DeleteSale(ctx, "gig"), nil)

	rollBack()

	expect.Eventually(t, "the line is gone", func() bool { return w.Redis.Number("EXISTS", lineKey) == 0 })
	expect.Eventually(t, "its neighbour sells", func() bool { return world.ErrOf(s.Buy(ctx, neighbour, "ann")) == nil })
}

func TestWriteOffsOfOneMillisecondAllComeBack(t *testing.T) {
	w := world.New(t)
	r := w.Recovery()
	s := w.Start()
	w.Redis.Freeze()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 3})
	orders := []seckill.Order{s.MustBuy("tea", "ann"), s.MustBuy("tea", "bob"), s.MustBuy("tea", "cy")}
	w.Redis.Advance(time.Second)
	for _, i := range []int{0, 2, 1} {
		s.Must(s.Refund(ctx, orders[i].ID, seckill.NoRestock()))
	}
	s.MustDrain()
	s.MustClose()
	w.Redis.Wipe()

	s = r.StartSeller()
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 3}), seckill.ErrSaleExists)

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 3}))
	s.WantUnits("tea", world.Units{})
}
