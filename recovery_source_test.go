package seckill_test

import (
	"context"
	"iter"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// These tests are of losses that the instances' memories do not cover, and of the source that then stands in.

// sellAndExit leaves an order that only Redis and the sink have.
func sellAndExit(w *world.World, r *world.Recovery, saleID, userID string) seckill.Order {
	w.T.Helper()
	s := r.StartPlain(seckill.WithOrderSink(w.Sink))
	order := s.MustBuy(saleID, userID)
	s.MustDrain()
	s.MustClose()
	return order
}

// orderStore is a sink that is a source too.
type orderStore struct {
	seckill.OrderSink
	seckill.OrderSource
}

func TestSinkThatIsASourceNeedsNoOption(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain(seckill.WithOrderSink(orderStore{w.Sink, r}))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	order := sellAndExit(w, r, "tea", "ann")

	w.Redis.Wipe()

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantOrders(order)
	s.MustBuy("tea", "bob")
}

func TestNewcomerChecksAnOldSnapshotBeforeItSells(t *testing.T) {
	w, r := recovering(t)
	before := r.Start()
	before.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	before.MustClose()
	rollBack := w.Redis.Save()
	sellAndExit(w, r, "tea", "ann")
	rollBack()
	r.Restart()
	entered, release := r.Block()

	s := r.Start()

	expect.Receive(t, entered)
	s.WantRefusal(seckill.ErrSaleBusy, "tea", "bob")
	release()
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
}

func TestCoveredSalesAreStillComparedWithTheSource(t *testing.T) {
	w, r := recovering(t)
	s := r.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	s.MustDrain()
	rollBack := w.Redis.Save()
	reconnect := s.CutOff()
	order := sellAndExit(w, r, "tea", "ann")
	rollBack()
	r.Restart()

	reconnect()

	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	s.WantOrders(order)
}

func TestOnlyTheSaleWhoseSourceFailsStaysStopped(t *testing.T) {
	w, r := recovering(t)
	s := r.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 10})
	sellAndExit(w, r, "tea", "ann")
	r.Before(func(_ context.Context, saleID string) error {
		if saleID == "tea" {
			return world.ErrDatabaseDown
		}
		return nil
	})

	w.Redis.Wipe()

	r.AwaitLoss(seckill.Loss{SaleID: "tea", Err: world.ErrDatabaseDown})
	s.AwaitUnits(neighbour, world.Units{Remaining: 10})
	s.MustBuy(neighbour, "bob")
	s.WantRefusal(seckill.ErrSaleBusy, "tea", "bob")
	expect.Err(t, s.Drain(world.Within(t, w.Hold)), context.DeadlineExceeded)
	r.Before(nil)
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
}

func TestSaleInDemandIsRebuiltFirst(t *testing.T) {
	w, r := recovering(t)
	w.Partitions = 1
	s := r.StartSeller()
	const sales = 40
	for i := range sales {
		s.MustCreate(seckill.Sale{ID: "sale-" + strconv.Itoa(i), Stock: 1})
	}
	asked, proceed := make(chan string, sales), make(chan struct{})
	r.Before(func(ctx context.Context, saleID string) error {
		asked <- saleID
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return nil
	})
	w.Redis.Wipe()
	for range 4 { // as many as are rebuilt at once
		expect.Receive(t, asked)
	}
	var last string
	for sale := range s.Sales(ctx) {
		last = sale.ID
	}

	s.WantRefusal(seckill.ErrSaleBusy, last, "ann")
	expect.Eventually(t, "the demand is known", func() bool { return w.Redis.Number("ZCOUNT", w.Redis.Partition(last)+"due", "-1", "-1") == 1 })
	s.MustAudit(last, nil) // which waits for a heartbeat
	proceed <- struct{}{}

	expect.Equal(t, "the next sale", expect.Receive(t, asked), last)
}

// faultySource panics, and then hangs whatever its context says, before it works.
type faultySource struct {
	seckill.OrderSource
	faults atomic.Int32
	end    chan struct{}
}

func (f *faultySource) Orders(ctx context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	switch f.faults.Add(-1) {
	case 1:
		panic("no database")
	case 0:
		<-f.end
		return world.Stream()
	}
	return f.OrderSource.Orders(ctx, saleID)
}

func TestSourceThatPanicsOrHangsIsTriedAgain(t *testing.T) {
	w, r := recovering(t)
	source := &faultySource{OrderSource: r, end: make(chan struct{})}
	defer close(source.end)
	s := r.StartPlain(seckill.WithRecovery(source), seckill.WithSinkTimeout(500*time.Millisecond))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	sellAndExit(w, r, "tea", "ann")
	source.faults.Store(2)

	w.Redis.Wipe()

	r.AwaitLoss(seckill.Loss{SaleID: "tea", Err: context.DeadlineExceeded})
	r.AwaitLoss(restored("tea", seckill.RestoreReport{Added: 1}))
	expect.Equal(t, "panics logged", len(s.Log.Lines("level=ERROR msg=\"seckill: the source of saved orders panicked")), 1)
}

func TestCallsReturnThoughTheSourceIgnoresTheirContext(t *testing.T) {
	_, r := recovering(t)
	s := r.StartSeller()
	tea := seckill.Sale{ID: "tea", Stock: 10}
	s.MustCreate(tea)
	entered, end := make(chan struct{}), make(chan struct{})
	defer close(end)
	hang := func() { entered <- struct{}{}; <-end }
	orders := func(func(seckill.Order, error) bool) { hang() }
	r.Before(func(context.Context, string) error { hang(); return nil })

	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { return s.CreateSale(ctx, seckill.Sale{ID: "rice"}) },
		func(ctx context.Context) error { return world.ErrOf(s.Audit(ctx, "tea", orders)) },
		func(ctx context.Context) error { return world.ErrOf(s.Import(ctx, tea, orders)) },
		func(ctx context.Context) error { return world.ErrOf(s.Restore(ctx, tea, orders)) },
	} {
		calling, cancel := context.WithCancel(ctx)
		done := world.InBackground(func() error { return call(calling) })
		expect.Receive(t, entered)
		cancel()
		expect.Err(t, expect.Receive(t, done), context.Canceled)
	}
}

func TestAnotherInstanceFinishesTheRebuild(t *testing.T) {
	w, r := recovering(t)
	first := r.StartSeller()
	first.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	order := sellAndExit(w, r, "tea", "ann")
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
	t.Parallel()
	for _, lost := range []string{"everything", "state", "queue", "sales", "nothing, in a restart"} {
		t.Run(lost, func(t *testing.T) {
			w, r := recovering(t)
			s := r.StartSeller()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
			saved := sellAndExit(w, r, "tea", "ann")
			unsaved := s.MustBuy("tea", "bob")
			s.MustUpdate("tea", seckill.SetStock(5))
			entered, release := r.Block()
			w.Redis.Wipe()
			expect.Receive(t, entered)

			r.Through("tea", func() {
				switch lost {
				case "everything":
					w.Redis.Wipe()
				case "nothing, in a restart":
					r.Restart()
				default:
					w.Redis.Do("DEL", w.Redis.Partition("tea")+lost)
				}
				r.AwaitPhase("tea", "calling")
				release()
			})

			s.WantUnits("tea", world.Units{Remaining: 3, Confirmed: 2})
			w.Start().MustDrain()
			w.WantSaved(saved, unsaved)
			s.WantCleanAudit("tea", saved, unsaved)
		})
	}
}

func TestInstancesWithNoSourceWaitForOneThatHasIt(t *testing.T) {
	w, r := recovering(t)
	worker, s := r.Start(), r.StartPlain(seckill.WithTimeout(2*w.Hold))
	tea := seckill.Sale{ID: "tea", Stock: 2}
	s.MustCreate(tea)
	order := sellAndExit(w, r, "tea", "ann")
	worker.MustClose()

	w.Redis.Wipe()

	r.AwaitPhase("tea", "listing")
	s.WantRefusal(seckill.ErrSaleBusy, "tea", "bob")
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "rice", Stock: 1}), seckill.ErrSaleBusy)
	r.Start()
	s.AwaitUnits("tea", world.Units{Remaining: 1, Confirmed: 1})
	s.WantOrders(order)
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	s.MustBuy("rice", "ann")
}

func TestRestoreIsTheWayOutIfTheSourceNeverReturns(t *testing.T) {
	w, r := recovering(t)
	w.Partitions = 1 // each waits until one of its own sales is restored
	worker, s := r.Start(), r.StartPlain()
	tea := seckill.Sale{ID: "tea", Stock: 2}
	s.MustCreate(tea)
	order := sellAndExit(w, r, "tea", "ann")
	worker.MustClose()
	w.Redis.Wipe()
	r.AwaitPhase("tea", "listing")

	expect.Equal(t, "the report", r.StartOperator().MustRestore(tea, order), seckill.RestoreReport{Added: 1})

	s.WantRefusal(seckill.ErrPaused, "tea", "bob")
	s.MustUpdate("tea", seckill.SetPaused(false))
	s.MustBuy("tea", "bob")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "cy")
	expect.Err(t, world.ErrOf(s.Order(ctx, order.ID+1)), seckill.ErrOrderNotFound)
	r.StartPlain(seckill.WithOrderSink(w.Sink)).MustDrain()
	expect.Equal(t, "orders saved", len(w.Sink.Orders()), 2)
}

func TestCreateSaleRebuildsASaleThatOnlyTheSourceKnows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ first, then, given, want int64 }{
		"a cut that start-up code knows of":      {first: 100, then: 100, given: 5, want: 5},
		"a cut that the orders know of":          {first: 100, then: 5, given: 100, want: 5},
		"a restock of which some units are sold": {first: 2, then: 4, given: 2, want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := recovering(t)
			before := r.Start()
			before.MustCreate(seckill.Sale{ID: "tea", Stock: c.first, PerUserLimit: 3})
			before.MustUpdate("tea", seckill.SetStock(c.then))
			order := before.MustBuy("tea", "ann", seckill.Quantity(3))
			before.MustDrain()
			before.MustClose()
			w.Redis.Wipe()
			s, sale := r.Start(), seckill.Sale{ID: "tea", Stock: c.given}

			r.GoDown()
			expect.Err(t, s.CreateSale(ctx, sale), world.ErrDatabaseDown)
			s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann")
			r.Before(nil)
			expect.Err(t, s.CreateSale(ctx, sale), seckill.ErrSaleExists)

			s.WantUnits("tea", world.Units{Remaining: c.want - 3, Confirmed: 3})
			s.WantCleanAudit("tea", order)
			r.GoDown()
			expect.Err(t, s.CreateSale(ctx, sale), seckill.ErrSaleExists)
		})
	}
}

func TestCutOfTheStockThatOnlyLaterOrdersRecordStands(t *testing.T) {
	w, r := recovering(t)
	w.Redis.Freeze()
	before := r.Start()
	before.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	rollBack := w.Redis.Save()
	w.Redis.Advance(time.Second)
	before.MustUpdate("tea", seckill.SetStock(2))
	before.MustBuy("tea", "ann")
	before.MustDrain()
	before.Kill()
	rollBack()
	r.Restart()

	r.Start().AwaitUnits("tea", world.Units{Remaining: 1, Confirmed: 1})
}

func TestWriteOffsOfOneMillisecondAllComeBack(t *testing.T) {
	w, r := recovering(t)
	s := r.Start()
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
