package seckill_test

import (
	"context"
	"math"
	"slices"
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

func TestStatusGivesTheSaleBack(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Advance(72 * time.Hour)
	s := w.Start()
	beijing := time.FixedZone("CST", 8*60*60)
	sale := seckill.Sale{ID: "tea", Stock: 7, PerUserLimit: 3, StartsAt: now.Add(time.Hour), EndsAt: now.Add(2 * time.Hour), PayWithin: time.Minute}
	local := sale
	local.StartsAt, local.EndsAt = sale.StartsAt.In(beijing), sale.EndsAt.In(beijing)
	s.MustCreate(local)
	s.MustCreate(seckill.Sale{ID: "plain"})

	expect.Equal(t, "status", s.MustStatus("tea"), seckill.SaleStatus{Sale: sale, Remaining: 7, Now: now})
	expect.Equal(t, "defaults", s.MustStatus("plain"), seckill.SaleStatus{Sale: seckill.Sale{ID: "plain", PerUserLimit: 1}, Now: now})
}

func TestUnknownSaleIsNotFound(t *testing.T) {
	w := world.New(t)
	s := w.Start()

	w.WantUnchanged(func() {
		expect.Err(t, world.ErrOf(s.Status(ctx, "tea")), seckill.ErrSaleNotFound)
		expect.Err(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetStock(5))), seckill.ErrSaleNotFound)
		expect.Err(t, s.DeleteSale(ctx, "tea"), seckill.ErrSaleNotFound)
		expect.Err(t, world.ErrOf(s.UserOrders(ctx, "tea", "ann")), seckill.ErrSaleNotFound)
		expect.Err(t, world.FirstErr(s.Orders(ctx, "tea")), seckill.ErrSaleNotFound)
	})
}

func TestOneOfManyCreatorsWins(t *testing.T) {
	w := world.New(t)
	instances := []*world.Instance{w.Start(), w.Start()}
	var winningStock atomic.Int64

	_, outcomes := world.Crowd(20, func(i int) (seckill.Order, error) {
		err := instances[i%2].CreateSale(ctx, seckill.Sale{ID: "tea", Stock: int64(i)})
		if err == nil {
			winningStock.Store(int64(i))
		}
		return seckill.Order{}, err
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 1, "sale_exists": 19})
	instances[0].WantUnits("tea", world.Units{Remaining: winningStock.Load()})
}

func TestSetStockSetsTheTotal(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour})
	orders := s.MustBuyMany("tea", "fan", 3)
	s.Must(s.Confirm(ctx, orders[0].ID))

	expect.Equal(t, "remaining", s.MustUpdate("tea", seckill.SetStock(10)).Remaining, 7)
	s.WantUnits("tea", world.Units{Remaining: 7, Pending: 2, Confirmed: 1})
	s.MustUpdate("tea", seckill.SetStock(3))
	s.WantUnits("tea", world.Units{Pending: 2, Confirmed: 1})
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")
}

func TestUpdateAppliesAllChangesOrNone(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour})
	s.MustBuyMany("tea", "fan", 3)
	window, pause := seckill.SetWindow(now, now.Add(time.Hour)), seckill.SetPaused(true)

	w.WantUnchanged(func() {
		expect.Err(t, world.ErrOf(s.UpdateSale(ctx, "tea", window, seckill.SetStock(2), pause)), seckill.ErrInvalid)
		expect.Err(t, world.ErrOf(s.UpdateSale(ctx, "tea", pause, seckill.SetWindow(now, now))), seckill.ErrInvalid)
	})

	want := s.MustStatus("tea")
	want.Stock, want.Remaining, want.Paused, want.StartsAt, want.EndsAt = 4, 1, true, now, now.Add(time.Hour)
	expect.Equal(t, "the update's result", s.MustUpdate("tea", window, seckill.SetStock(4), pause), want)
	expect.Equal(t, "status", s.MustStatus("tea"), want)

	want.StartsAt, want.EndsAt = time.Time{}, time.Time{}
	expect.Equal(t, "with the window removed", s.MustUpdate("tea", seckill.SetWindow(time.Time{}, time.Time{})), want)
}

func TestPauseStopsPurchasesAndNotPayments(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour})
	paid, dropped := s.MustBuy("tea", "ann"), s.MustBuy("tea", "bob")

	s.MustUpdate("tea", seckill.SetPaused(true))

	s.WantRefusal(seckill.ErrPaused, "tea", "cyd")
	s.Must(s.Confirm(ctx, paid.ID))
	s.Must(s.Cancel(ctx, dropped.ID))
	s.MustUpdate("tea", seckill.SetPaused(false))
	s.MustBuy("tea", "cyd")
}

func TestDeleteWaitsForEveryOrderToSettle(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour})
	order := s.MustBuy("tea", "ann")
	wantBusy := func() {
		t.Helper()
		w.WantUnchanged(func() { expect.Err(t, s.DeleteSale(ctx, "tea"), seckill.ErrSaleBusy) })
	}

	s.MustDrain()
	wantBusy() // pending

	w.Sink.GoDown()
	s.Must(s.Confirm(ctx, order.ID))
	wantBusy() // queued

	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
	s.DrainToParked()
	wantBusy() // parked

	w.Sink.Heal()
	expect.Err(t, world.ErrOf(s.RetryParked(ctx)), nil)
	s.MustDrain()
	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)
}

func TestDeletedSaleIsGoneAndItsIDStaysTaken(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 5}
	s.MustCreate(sale)
	key := seckill.IdempotencyKey("click-1")
	order := s.MustBuy("tea", "ann", key)
	s.MustDrain()

	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)

	s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann", key)
	expect.Err(t, world.ErrOf(s.Status(ctx, "tea")), seckill.ErrSaleNotFound)
	expect.Err(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetStock(9))), seckill.ErrSaleNotFound)
	expect.Err(t, world.ErrOf(s.Order(ctx, order.ID)), seckill.ErrOrderNotFound)
	expect.Err(t, world.ErrOf(s.Refund(ctx, order.ID)), seckill.ErrOrderNotFound)
	expect.Err(t, s.CreateSale(ctx, sale), seckill.ErrSaleExists)
	expect.Err(t, world.ErrOf(s.Restore(ctx, sale, world.Stream(order))), seckill.ErrSaleExists)
	expect.Equal(t, "sales listed", len(expect.Collect(t, s.Sales(ctx))), 0)
}

func TestDeleteFreesItsOrdersAndSparesItsNeighbours(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2000})
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 5, PayWithin: time.Hour})
	before := w.DataSize()
	for _, order := range s.MustBuyMany("tea", "fan", 1500)[:20] {
		s.Must(s.Refund(ctx, order.ID))
	}
	s.MustDrain()
	w.Sink.GoDown()
	pendingAndQueued := s.MustBuy(neighbour, "ann")

	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)

	s.WantOrders(pendingAndQueued)
	s.WantUnits(neighbour, world.Units{Remaining: 4, Pending: 1})
	if grown := w.DataSize() - before; grown > 1500 {
		t.Errorf("Redis holds %d bytes more than before the 1,500 orders", grown)
	}
}

func TestConcurrentStatusCallsShareTrips(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	var trips atomic.Int64
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if cmd.Mentions("stock:tea") {
			trips.Add(1)
			time.Sleep(20 * time.Millisecond) // a slow network, so that calls overlap
		}
		return send()
	})

	_, outcomes := world.Crowd(500, func(int) (seckill.Order, error) { return seckill.Order{}, world.ErrOf(s.Status(ctx, "tea")) })

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 500})
	if n := trips.Load(); n == 0 || n > 50 {
		t.Errorf("500 concurrent calls made %d trips", n)
	}
}

func TestStatusDoesNotJoinATripOlderThanTheCallersWrite(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	held, release := s.Client.HoldReplies("stock:tea")
	defer release()
	stale := world.InBackground(func() error { return world.ErrOf(s.Status(ctx, "tea")) })
	expect.Receive(t, held)
	s.Client.Inject(nil)

	s.MustBuy("tea", "ann")
	time.AfterFunc(100*time.Millisecond, release) // in case the next call queues behind the old one

	s.WantUnits("tea", world.Units{Remaining: 4, Confirmed: 1})
	expect.Err(t, expect.Receive(t, stale), nil)
}

func TestSalesListsEachSaleOnce(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	want := map[string]seckill.SaleStatus{}
	for i := range 50 {
		id := "sale-" + strconv.Itoa(i)
		s.MustCreate(seckill.Sale{ID: id, Stock: int64(i + 1)})
		s.MustBuy(id, "ann")
		want[id] = s.MustStatus(id)
	}

	for _, status := range expect.Collect(t, s.Sales(ctx)) {
		expect.Equal(t, "listed status", status, want[status.ID])
		delete(want, status.ID)
	}

	expect.Equal(t, "sales left out", len(want), 0)
	for range s.Sales(ctx) {
		break // the runtime panics if the walk goes on
	}
}

// To tell an outage from a bad order, the worker sends the last saved order again.
// That must not bring back a row that the host archived when it deleted the sale.
func TestDeletedSalesOrderIsNeverSentToTheSinkAgain(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("rice"), seckill.Sale{Stock: 1})
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	archived := s.MustBuy("tea", "ann")
	s.MustDrain()
	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)
	var resent atomic.Bool
	w.Sink.Before(func(_ context.Context, orders []seckill.Order) error {
		if slices.Contains(orders, archived) {
			resent.Store(true)
		}
		if slices.ContainsFunc(orders, world.OrdersOf("bad")) {
			return world.ErrBadRow
		}
		return nil
	})

	s.MustBuy("rice", "bad")
	s.MustBuy(neighbour, "good") // which shows that the sink is up

	expect.Equal(t, "orders parked", len(s.DrainToParked()), 1)
	expect.Equal(t, "the deleted sale's order was sent again", resent.Load(), false)
}

func TestSalesListsTheHealthyPartitionsAndThenNamesTheDamagedKey(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	for i := range 60 {
		s.MustCreate(seckill.Sale{ID: world.User(i)})
	}
	damaged, healthy := w.Redis.Partition(world.User(0)), 0
	for _, key := range w.Redis.Keys() {
		if partition, name := testenv.SplitKey(key); partition != damaged && strings.HasPrefix(name, "stock:") {
			healthy++
		}
	}
	w.Redis.Do("SET", damaged+"sales", "not a hash")

	listed := 0
	var err error
	for _, err = range s.Sales(ctx) {
		if err != nil {
			break
		}
		listed++
	}

	expect.Equal(t, "sales listed", listed, healthy)
	for _, err := range []error{err, world.ErrOf(s.Audit(ctx, world.User(0), nil))} {
		expect.Err(t, err, seckill.ErrSaleDamaged)
		expect.Contains(t, err.Error(), damaged+"sales")
	}
}

func TestPayWithinOfAFewNanosecondsIsLogged(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "rice", PayWithin: time.Second})
	expect.Equal(t, "warnings", len(s.Log.Lines("PayWithin")), 0)

	s.MustCreate(seckill.Sale{ID: "tea", PayWithin: 600})

	expect.Equal(t, "warnings", len(s.Log.Lines("PayWithin")), 1)
}

func TestRestocksAtOnceAllCount(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2, PerUserLimit: 2})
	s.MustBuy("tea", "ann", seckill.Quantity(2))
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
	world.Crowd(20, func(int) (seckill.Order, error) {
		return seckill.Order{}, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.AddStock(3)))
	})
	s.MustBuy("tea", "bob")
	s.WantUnits("tea", world.Units{Remaining: 59, Confirmed: 3})

	w.WantUnchanged(func() {
		for _, units := range []int64{-60, -1e12, 1e12 - 61, 1e12 + 1, math.MinInt64} {
			world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetPaused(true), seckill.AddStock(units))), "Stock")
		}
		world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.AddStock(1e12), seckill.AddStock(1e12))), "sum")
	})
	expect.Equal(t, "remaining", s.MustUpdate("tea", seckill.AddStock(-59)).Remaining, 0)
	expect.Equal(t, "stock", s.MustUpdate("tea", seckill.AddStock(100), seckill.SetStock(1), seckill.AddStock(4), seckill.AddStock(5)).Stock, 10)
}

func TestNewLimitAndTimeToPayAreForLaterOrders(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 20, PerUserLimit: 4, PayWithin: time.Hour})
	first := s.MustBuy("tea", "ann", seckill.Quantity(4))
	world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetPerUserLimit(-1))), "PerUserLimit")
	world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetPayWithin(-1))), "PayWithin")

	status := s.MustUpdate("tea", seckill.SetPerUserLimit(2), seckill.SetPayWithin(time.Minute))
	expect.Equal(t, "the sale", status.Sale, seckill.Sale{ID: "tea", Stock: 20, PerUserLimit: 2, PayWithin: time.Minute})
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
	s.WantRefusal(seckill.ErrLimitExceeded, "tea", "bob", seckill.Quantity(3))
	expect.Equal(t, "ExpiresAt", s.MustBuy("tea", "bob").ExpiresAt, now.Add(time.Minute))

	expect.Equal(t, "the limit", s.MustUpdate("tea", seckill.SetPerUserLimit(0), seckill.SetPayWithin(0)).PerUserLimit, 1)
	expect.Equal(t, "state", s.MustBuy("tea", "cy").State, seckill.Confirmed)
	w.Redis.Advance(time.Minute)
	s.MustExpireDue()
	s.WantOrders(first)
	s.WantUnits("tea", world.Units{Remaining: 15, Pending: 4, Confirmed: 1})
	s.MustDrain()
	s.WantCleanAudit("tea", w.Sink.Orders()...)
}
