package seckill_test

import (
	"context"
	"fmt"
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

func TestConcurrentStatusCallsShareTrips(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	var trips atomic.Int64
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if cmd.Runs("read_sales") {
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
	s := world.New(t).StartSeller(seckill.WithoutRecovery()) // so that nothing else reads the sale
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	held, release := s.Client.HoldRepliesIf(testenv.Running("read_sales"))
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

func TestSalesListsTheHealthyPartitionsAndThenNamesTheDamagedKey(t *testing.T) {
	w := world.New(t)
	w.Partitions = 16
	s := w.StartSeller()
	damaged, healthy := w.Redis.Partition(world.User(0)), 0
	for i := range 60 {
		s.MustCreate(seckill.Sale{ID: world.User(i)})
		if w.Redis.Partition(world.User(i)) != damaged {
			healthy++
		}
	}
	w.Redis.Do("SET", damaged+"state", "not a hash")
	defer w.Redis.Do("DEL", damaged+"state") // or Close could not take its last look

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
		expect.Contains(t, err.Error(), damaged+"state")
	}
}

func TestPayWithinUnder100msIsRefused(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "rice", PayWithin: 100 * time.Millisecond})

	w.WantUnchanged(func() {
		for _, short := range []time.Duration{-time.Hour, 1, 600, 100*time.Millisecond - 1} {
			sale := seckill.Sale{ID: "tea", PayWithin: short}
			world.WantInvalid(t, s.CreateSale(ctx, sale), "PayWithin")
			world.WantInvalid(t, world.ErrOf(s.Restore(ctx, sale, world.Stream())), "PayWithin")
			world.WantInvalid(t, world.ErrOf(s.Import(ctx, sale, world.Stream())), "PayWithin")
			world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "rice", seckill.SetPayWithin(short))), "PayWithin")
		}
	})
}

func TestStatusesGivesTheSalesThatExistInOneTripToEachPartition(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller(seckill.WithoutRecovery()) // so that nothing else reads the sales
	want := map[string]seckill.SaleStatus{}
	for i := range 50 {
		sizes := seckill.NewQuotas(seckill.Quota{Name: "size " + strconv.Itoa(i), Max: 1})
		s.MustCreate(seckill.Sale{ID: world.User(i), Stock: int64(i + 1), Quotas: sizes, Line: i%2 == 0})
		s.MustBuy(world.User(i), "ann")
		want[world.User(i)] = s.MustStatus(world.User(i))
	}
	s.MustCreate(seckill.Sale{ID: "deleted"})
	expect.Err(t, s.DeleteSale(ctx, "deleted"), nil)
	ids := []string{"deleted", world.User(7)}
	for i := range 998 {
		ids = append(ids, world.User(i))
	}
	var trips atomic.Int64
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if cmd.Runs("read_sales") && cmd.Name == "EVALSHA" {
			trips.Add(1)
		}
		return send()
	})

	got, err := s.Statuses(ctx, ids...)

	expect.Err(t, err, nil)
	expect.Equal(t, "statuses", fmt.Sprint(got), fmt.Sprint(want))
	expect.Equal(t, "trips", trips.Load(), int64(w.Partitions))
}

func TestStatusesChecksItsIDs(t *testing.T) {
	s := world.New(t).StartSeller()

	none, err := s.Statuses(ctx)

	expect.Err(t, err, nil)
	expect.Equal(t, "statuses of no sales", len(none), 0)
	world.WantInvalid(t, world.ErrOf(s.Statuses(ctx, slices.Repeat([]string{"tea"}, 1001)...)), "1001")
	for _, id := range append(world.BadTexts(128), "") {
		world.WantInvalid(t, world.ErrOf(s.Statuses(ctx, "tea", id)), "saleID")
	}
}

func TestStatusesNamesABusySaleAndGivesTheOthers(t *testing.T) {
	s := world.New(t).StartSeller()
	busy := seckill.Sale{ID: "tea", Stock: 1}
	s.MustCreate(busy)
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 2})
	expect.Err(t, world.ErrOf(s.Restore(ctx, busy, world.BrokenStream())), world.ErrDatabaseDown)

	got, err := s.Statuses(ctx, "tea", "rice")

	expect.Err(t, err, seckill.ErrSaleBusy)
	expect.Contains(t, err.Error(), `"tea"`)
	expect.Equal(t, "statuses", len(got), 1)
	expect.Equal(t, "the other's stock", got["rice"].Stock, 2)
}

func TestSalesWithManyQuotasAreReadInShortSteps(t *testing.T) {
	const sales = 24
	w := world.New(t)
	w.Partitions = 1
	s := w.StartSeller()
	quotas := make([]seckill.Quota, 256)
	for i := range quotas {
		quotas[i] = seckill.Quota{Name: "seat " + strconv.Itoa(i), Max: 1}
	}
	ids := make([]string, sales)
	for i := range ids {
		ids[i] = "hall " + strconv.Itoa(i)
		s.MustCreate(seckill.Sale{ID: ids[i], Stock: int64(i), Quotas: seckill.NewQuotas(quotas...)})
	}
	s.Client.Inject(func(_ context.Context, _ testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		reply := send()
		value, _ := reply.ToAny()
		if n := strings.Count(fmt.Sprint(value), `"seat 0"`); n > sales/2 {
			t.Errorf("one script has read %d of the sales", n)
		}
		return reply
	})

	listed := expect.Collect(t, s.Sales(ctx))
	statuses, err := s.Statuses(ctx, ids...)

	expect.Err(t, err, nil)
	expect.Equal(t, "sales listed", len(listed), sales)
	for i, id := range ids {
		expect.Equal(t, "the stock of "+id, statuses[id].Stock, int64(i))
		expect.Equal(t, "the quotas of "+id, statuses[id].Quotas, seckill.NewQuotas(quotas...))
	}
}
