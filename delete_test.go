package seckill_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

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
	// Start-up code takes a bare ErrSaleExists for success.
	for _, err := range []error{
		s.CreateSale(ctx, sale), world.ErrOf(s.Restore(ctx, sale, world.Stream(order))), world.ErrOf(s.Import(ctx, sale, world.Stream())),
	} {
		expect.Err(t, err, seckill.ErrSaleExists)
		expect.Err(t, err, seckill.ErrSaleNotFound)
		expect.Contains(t, err.Error(), "deleted")
	}
	expect.Err(t, s.DeleteSale(ctx, "tea"), seckill.ErrSaleNotFound)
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

func TestAnyInstanceFinishesADeletionAndLeavesOneSmallField(t *testing.T) {
	for name, pages := range map[string]int64{"before its first page": 0, "after its first page": 1} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Redis.Freeze()
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "rice"})
			expect.Err(t, s.DeleteSale(ctx, "rice"), nil) // so that Redis has the script, and each page is one command
			before := w.Snapshot()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 700, PayWithin: time.Hour, Line: true, Quotas: ownQuota("green", 700, 0)})
			orders := s.MustBuyMany("tea", "fan", 700, quota("green", 0), quota("gift", 700))
			_, outcomes := world.Crowd(len(orders), func(i int) (seckill.Order, error) { return s.Confirm(ctx, orders[i].ID) })
			world.WantOutcomes(t, outcomes, world.Tally{"ok": len(orders)})
			s.Must(s.Refund(ctx, orders[0].ID, seckill.NoRestock()))
			s.MustJoinMany("tea", "waiter", 20, quota("black", 5))
			s.MustDrain()
			var sent atomic.Int64
			held, release := s.Client.HoldIf(func(cmd testenv.Command) bool { return cmd.Runs("purge") && sent.Add(1) > pages })
			defer release()
			deleted := world.InBackground(func() error { return s.DeleteSale(ctx, "tea") })
			expect.Receive(t, held)
			s.Kill()
			expect.Err(t, expect.Receive(t, deleted), seckill.ErrOutcomeUnknown)
			// news returns the fields and keys that have come, or that name the sale.
			news := func() map[string]string {
				data := w.Snapshot()
				maps.DeleteFunc(data, func(name, content string) bool {
					_, isOld := before[name]
					return (isOld && !strings.Contains(content, "tea")) || strings.HasSuffix(name, " #feed")
				})
				return data
			}
			expect.Equal(t, "the deletion was cut short", len(news()) > 100, true)

			other := w.StartSeller()

			other.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann")
			expect.Eventually(t, "one field is left", func() bool {
				w.Redis.Advance(time.Minute) // for which the other instances can still learn of the deletion
				return len(news()) == 1
			})
			for name, content := range news() {
				expect.Equal(t, "the field", name, w.Redis.Partition("tea")+"state ttea")
				expect.Equal(t, content+" is small", len(content) < 100, true)
			}
			expect.Err(t, other.CreateSale(ctx, seckill.Sale{ID: "tea"}), seckill.ErrSaleExists)
		})
	}
}

func TestDeleteEndedDeletesWhatHasBeenOverForLongEnough(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	for id, endsAt := range map[string]time.Time{
		"endless": {}, "open": now.Add(time.Hour), "recent": now.Add(time.Millisecond - time.Hour),
		"just": now.Add(-time.Hour), "old": now.Add(-48 * time.Hour), "unpaid": now.Add(-48 * time.Hour),
	} {
		s.MustCreate(seckill.Sale{ID: id, Stock: 1, EndsAt: endsAt, PayWithin: time.Hour})
	}
	unpaid := s.MustBuy("unpaid", "ann", seckill.OutOfTurn())
	wantDeleted := func(endedFor time.Duration, count int, want error, left string) (message string) {
		t.Helper()
		deleted, err := s.DeleteEnded(ctx, endedFor)
		expect.Err(t, err, want)
		expect.Equal(t, "sales deleted", deleted, count)
		var ids []string
		for _, status := range expect.Collect(t, s.Sales(ctx)) {
			ids = append(ids, status.ID)
		}
		slices.Sort(ids)
		expect.Equal(t, "sales left", strings.Join(ids, " "), left)
		return fmt.Sprint(err)
	}

	wantDeleted(-1, 0, seckill.ErrInvalid, "endless just old open recent unpaid")
	wantDeleted(math.MaxInt64, 0, nil, "endless just old open recent unpaid")
	expect.Contains(t, wantDeleted(time.Hour, 2, seckill.ErrSaleBusy, "endless open recent unpaid"), `"unpaid"`)
	s.Must(s.Cancel(ctx, unpaid.ID))
	s.MustDrain()
	wantDeleted(0, 2, nil, "endless open")
	wantDeleted(0, 0, nil, "endless open")
}

func TestDeleteEndedSparesASaleThatIsReopenedMeanwhile(t *testing.T) {
	w := world.New(t)
	s, other := w.StartSeller(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, EndsAt: w.Redis.Freeze().Add(-time.Hour)})
	held, release := s.Client.HoldIf(testenv.Running("settings"))
	defer release()
	var deleted int
	done := world.InBackground(func() (err error) {
		deleted, err = s.DeleteEnded(ctx, 0)
		return err
	})
	expect.Receive(t, held)

	other.MustUpdate("tea", seckill.SetEndsAt(time.Time{}))
	release()

	expect.Err(t, expect.Receive(t, done), nil)
	expect.Equal(t, "sales deleted", deleted, 0)
	other.MustBuy("tea", "ann")
}

func TestDeleteEndedGoesThroughMoreThanAPageOfSales(t *testing.T) {
	const sales = 270
	w := world.New(t)
	w.Partitions = 1
	ended := w.Redis.Freeze()
	s := w.StartSeller()
	for i := range sales {
		s.MustCreate(seckill.Sale{ID: world.User(i), EndsAt: ended})
	}

	deleted, err := s.DeleteEnded(ctx, 0)

	expect.Err(t, err, nil)
	expect.Equal(t, "sales deleted", deleted, sales)
	expect.Equal(t, "sales left", len(expect.Collect(t, s.Sales(ctx))), 0)
}
