package crosstest

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestBadTextIsInvalidAndNamed(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})

	w.WantUnchanged(func() {
		for _, id := range append(world.BadTexts(128), "") {
			world.WantInvalid(t, s.CreateSale(ctx, seckill.Sale{ID: id, Stock: 1}), "saleID")
			world.WantInvalid(t, world.ErrOf(s.Status(ctx, id)), "saleID")
			world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, id, seckill.SetPaused(true))), "saleID")
			world.WantInvalid(t, s.DeleteSale(ctx, id), "saleID")
			world.WantInvalid(t, world.ErrOf(s.Buy(ctx, id, "ann")), "saleID")
			world.WantInvalid(t, world.ErrOf(s.UserOrders(ctx, id, "ann")), "saleID")
			world.WantInvalid(t, world.FirstErr(s.Orders(ctx, id)), "saleID")
			world.WantInvalid(t, world.ErrOf(s.Audit(ctx, id, nil)), "saleID")
			world.WantInvalid(t, world.ErrOf(s.Restore(ctx, seckill.Sale{ID: id}, world.Stream())), "saleID")
			world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "tea", id)), "userID")
			world.WantInvalid(t, world.ErrOf(s.UserOrders(ctx, "tea", id)), "userID")
		}
		for _, key := range world.BadTexts(255) {
			world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "tea", "ann", seckill.IdempotencyKey(key))), "key")
		}
		for _, metadata := range world.BadTexts(1024) {
			world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "tea", "ann", seckill.Metadata(metadata))), "metadata")
		}
	})
}

func TestBadNumbersAreInvalidAndNamed(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	now := time.Now()

	w.WantUnchanged(func() {
		for _, bad := range []struct {
			field string
			sale  seckill.Sale
		}{
			{"stock", seckill.Sale{Stock: -1}},
			{"stock", seckill.Sale{Stock: 1e12 + 1}},
			{"limit", seckill.Sale{PerUserLimit: -1}},
			{"payWithin", seckill.Sale{PayWithin: -time.Second}},
			{"endsAt", seckill.Sale{StartsAt: now, EndsAt: now}},
			{"endsAt", seckill.Sale{StartsAt: now, EndsAt: now.Add(-time.Second)}},
		} {
			bad.sale.ID = "new"
			world.WantInvalid(t, s.CreateSale(ctx, bad.sale), bad.field)
			world.WantInvalid(t, world.ErrOf(s.Restore(ctx, bad.sale, world.Stream())), bad.field)
		}
		for _, stock := range []int64{-1, 1e12 + 1, math.MaxInt64, math.MinInt64} {
			world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetStock(stock))), "stock")
		}
		for _, quantity := range []int{0, -1, math.MinInt} {
			world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "tea", "ann", seckill.Quantity(quantity))), "quantity")
		}
		// None may wrap round to a small quantity.
		for _, quantity := range []int{1<<8 + 1, 1<<16 + 1, 1<<32 + 1, 1<<53 + 1, math.MaxInt} {
			world.WantDefiniteFailure(t, world.ErrOf(s.Buy(ctx, "tea", "ann", seckill.Quantity(quantity))))
		}
	})
}

func TestNilOptionIsInvalid(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})

	world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "tea", "ann", nil)), "BuyOption")
	world.WantInvalid(t, world.ErrOf(s.Refund(ctx, s.MustBuy("tea", "ann").ID, nil)), "ChangeOption")
	world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", nil)), "SaleChange")
}

// Storage counts milliseconds, and takes zero for "none".
func TestOddTimesAreKeptOrRefusedAndNeverMisread(t *testing.T) {
	s := world.New(t).Start()
	created := func(sale seckill.Sale) bool {
		err := s.CreateSale(ctx, sale)
		if err != nil {
			expect.Err(t, err, seckill.ErrInvalid)
		}
		return err == nil
	}
	farFuture := time.Date(400_000, 1, 1, 0, 0, 0, 0, time.UTC)

	for i, end := range []time.Time{time.Unix(0, 0), time.Unix(0, 1), time.Unix(-1, 0), time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC)} {
		if id := "ended-" + strconv.Itoa(i); created(seckill.Sale{ID: id, Stock: 1, EndsAt: end}) {
			s.WantRefusal(seckill.ErrEnded, id, "ann")
		}
	}
	if created(seckill.Sale{ID: "far", Stock: 1, StartsAt: farFuture}) {
		s.WantRefusal(seckill.ErrNotStarted, "far", "ann")
	}
	for _, payWithin := range []time.Duration{1, math.MaxInt64} {
		if id := payWithin.String(); created(seckill.Sale{ID: id, Stock: 1, PayWithin: payWithin}) {
			order := s.MustBuy(id, "ann")
			if order.State != seckill.Pending || order.ExpiresAt.Before(order.CreatedAt) {
				t.Errorf("PayWithin %v gave %+v", payWithin, order)
			}
		}
	}
}

func TestLongestTextsSurviveEveryStep(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	fill := func(bytes int) string { return strings.Repeat("🍵", bytes/4) + strings.Repeat("x", bytes%4) }
	saleID, key, metadata := fill(128), fill(255), fill(1024)
	s.MustCreate(seckill.Sale{ID: saleID, Stock: 300, PayWithin: time.Hour})

	orders := s.MustBuyMany(saleID, fill(124), 300, seckill.IdempotencyKey(key), seckill.Metadata(metadata))
	orders[0] = s.Must(s.Confirm(ctx, orders[0].ID))

	expect.Equal(t, "texts", [3]string{orders[0].SaleID, orders[0].IdempotencyKey, orders[0].Metadata}, [3]string{saleID, key, metadata})
	world.WantSameOrders(t, expect.Collect(t, s.Orders(ctx, saleID)), orders)
	s.MustDrain()
	w.WantSaved(orders...)
}

// Lua prints numbers with 14 digits, or with an exponent.
func TestLargestStockIsExact(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	const most = 1_000_000_000_000
	s.MustCreate(seckill.Sale{ID: "tea", Stock: most, PerUserLimit: math.MaxInt32, PayWithin: time.Hour})

	order := s.MustBuy("tea", "ann", seckill.Quantity(1_000_000_000))
	s.WantUnits("tea", world.Units{Remaining: most - 1e9, Pending: 1e9})
	cancelled := s.Must(s.Cancel(ctx, order.ID))

	s.WantUnits("tea", world.Units{Remaining: most})
	expect.Equal(t, "SaleStock", cancelled.SaleStock, most)
	s.MustDrain()
	w.WantSaved(cancelled)
}

func TestIDsAreComparedByteForByteAndNeverShareState(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	ids := []string{
		"a", "A", "a ", "a:b", "a:", ":", "{a}", "{", "}", "{}", "}{", "a}:stock:{a", "meta", "stock:a", "*", "%d%s", "1", "01", "1.0",
		"\u00e9", "e\u0301", "秒杀", "a\r\nb", `"'\`, "\x01",
	}
	for _, id := range ids {
		s.MustCreate(seckill.Sale{ID: id, Stock: int64(len(ids)), PayWithin: time.Hour})
	}

	orders, outcomes := world.Crowd(len(ids)*len(ids), func(i int) (seckill.Order, error) {
		saleID, userID := ids[i/len(ids)], ids[i%len(ids)]
		order, err := s.Buy(ctx, saleID, userID, seckill.IdempotencyKey(userID))
		if err != nil {
			return order, err
		}
		if saleID == userID {
			return s.Cancel(ctx, order.ID, seckill.OwnedBy(userID))
		}
		return s.Confirm(ctx, order.ID, seckill.OwnedBy(userID))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": len(ids) * len(ids)})
	s.MustDrain()
	w.WantSaved(orders...)
	expect.Equal(t, "sales listed", len(expect.Collect(t, s.Sales(ctx))), len(ids))
	for _, id := range ids {
		s.WantUnits(id, world.Units{Remaining: 1, Confirmed: int64(len(ids) - 1)})
		expect.Equal(t, "orders listed", len(expect.Collect(t, s.Orders(ctx, id))), len(ids))
		expect.Err(t, s.DeleteSale(ctx, id), nil)
	}
}

func TestUsersThousandAndFirstOrderIsRefused(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5000, PerUserLimit: 5000, PayWithin: time.Hour})
	key := seckill.IdempotencyKey("the first")
	cancelled := s.Must(s.Cancel(ctx, s.MustBuy("tea", "ann", key).ID))

	orders, outcomes := world.Crowd(1010, func(int) (seckill.Order, error) { return s.Buy(ctx, "tea", "ann") })

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 999, "limit_exceeded": 11})
	expect.Equal(t, "a repeat", s.MustBuy("tea", "ann", key), cancelled)
	all, err := s.UserOrders(ctx, "tea", "ann")
	expect.Err(t, err, nil)
	world.WantSameOrders(t, all, append(orders, cancelled))
}
