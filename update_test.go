package seckill_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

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
		world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.AddStock(1e12), seckill.AddStock(1e12))), "Stock")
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

// ownQuota returns a sale's one quota, as a status has it.
func ownQuota(name string, most int64, held int) seckill.Quotas {
	return seckill.NewQuotas(seckill.Quota{Name: name, Max: most, Units: held})
}

func TestSetQuotaAndAddQuotaMoveALimitDownToTheUnitsHeld(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "shoes", Stock: 100, Quotas: ownQuota("42", 2, 0)})
	size := quota("42", 99) // whose Max counts for nothing
	s.MustBuyMany("shoes", "early", 2, size)
	wantFull(t, world.ErrOf(s.Buy(ctx, "shoes", "ann", size)), "42", 0)

	expect.Equal(t, "raised", s.MustUpdate("shoes", seckill.AddQuota("42", 1)).Quotas, ownQuota("42", 3, 2))
	s.MustBuy("shoes", "ann", size)
	expect.Equal(t, "set", s.MustUpdate("shoes", seckill.SetQuota("42", 10)).Quotas, ownQuota("42", 10, 3))
	w.WantUnchanged(func() {
		for _, tooLow := range []seckill.SaleChange{seckill.SetQuota("42", 2), seckill.AddQuota("42", -8)} {
			world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "shoes", seckill.AddStock(1), tooLow)), `"42"`)
		}
	})
	expect.Equal(t, "lowered", s.MustUpdate("shoes", seckill.AddQuota("42", -7)).Quotas, ownQuota("42", 3, 3))
	wantFull(t, world.ErrOf(s.Buy(ctx, "shoes", "bob", size)), "42", 0)
	inOrder := s.MustUpdate("shoes", seckill.AddQuota("42", 50), seckill.SetQuota("42", 1), seckill.AddQuota("42", 4))
	expect.Equal(t, "after several changes", inOrder.Quotas, ownQuota("42", 5, 3))
	expect.Equal(t, "the stock", inOrder.Stock, 100)
}

func TestSetQuotaTakesOverANameThatOrdersHaveUsed(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoes", Stock: 100})
	orders := s.MustBuyMany("shoes", "early", 3, quota("42", 9))
	s.Must(s.Refund(ctx, orders[0].ID, seckill.NoRestock()))
	world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "shoes", seckill.AddQuota("42", 1))), "SetQuota")
	world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "shoes", seckill.SetQuota("42", 1))), `"42"`)

	expect.Equal(t, "quotas", s.MustUpdate("shoes", seckill.SetQuota("42", 3)).Quotas, ownQuota("42", 3, 2))

	s.MustBuy("shoes", "ann", quota("42", 0))
	wantFull(t, world.ErrOf(s.Buy(ctx, "shoes", "bob", quota("42", 9))), "42", 0)
	s.MustDrain()
	s.WantCleanAudit("shoes", w.Sink.Orders()...)
}

func TestEditsAfterAWriteOffGoByWhatTheHostSees(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "shoes", Stock: 10, Quotas: ownQuota("42", 5, 0)})
	s.Must(s.Refund(ctx, s.MustBuy("shoes", "ann", quota("42", 0)).ID, seckill.NoRestock()))
	wantLimits := func(stock, size int64, changes ...seckill.SaleChange) {
		t.Helper()
		want := seckill.Sale{ID: "shoes", Stock: stock, PerUserLimit: 1, Quotas: ownQuota("42", size, 0)}
		expect.Equal(t, "the sale", s.MustUpdate("shoes", changes...).Sale, want)
		s.WantUnits("shoes", world.Units{Remaining: stock})
	}

	wantLimits(9, 4, seckill.SetPaused(false))
	wantLimits(10, 5, seckill.AddStock(1), seckill.AddQuota("42", 1))
	wantLimits(3, 2, seckill.SetStock(3), seckill.SetQuota("42", 2))
	wantLimits(0, 0, seckill.AddStock(-3), seckill.AddQuota("42", -2))
}

func TestBadChangesAreInvalidAndChangeNothing(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	var quotas []seckill.Quota
	for i := range 256 {
		quotas = append(quotas, seckill.Quota{Name: world.User(i), Max: 1})
	}
	s.MustCreate(seckill.Sale{ID: "tea", Quotas: seckill.NewQuotas(quotas...)})
	invalid := func(field string, change seckill.SaleChange) {
		t.Helper()
		world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetPaused(true), change)), field)
	}

	w.WantUnchanged(func() {
		for _, name := range append(world.BadTexts(128), "") {
			invalid("Quota.Name", seckill.SetQuota(name, 1))
			invalid("Quota.Name", seckill.AddQuota(name, 1))
		}
		for _, units := range []int64{-2, 1e12 + 1, math.MinInt64, math.MaxInt64} {
			invalid("Quota", seckill.SetQuota(world.User(0), units))
			invalid("Quota", seckill.AddQuota(world.User(0), units))
		}
		invalid("256", seckill.SetQuota("one more", 1))
		invalid("StartsAt", seckill.SetStartsAt(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)))
		invalid("EndsAt", seckill.SetEndsAt(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)))
		invalid("SaleChange", nil)
	})
}

func TestEachBoundIsSetWithoutTheOther(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.StartSeller(world.RememberForAnHour)
	hour := func(n int) time.Time { return now.Add(time.Duration(n) * time.Hour) }
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, StartsAt: hour(1), EndsAt: hour(2)})
	wantWindow := func(startsAt, endsAt time.Time, changes ...seckill.SaleChange) {
		t.Helper()
		status := s.MustUpdate("tea", changes...)
		expect.Equal(t, "the window", [2]time.Time{status.StartsAt, status.EndsAt}, [2]time.Time{startsAt, endsAt})
	}

	w.WantUnchanged(func() {
		world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetStartsAt(hour(2)))), "EndsAt")
		world.WantInvalid(t, world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetEndsAt(hour(1)))), "StartsAt")
	})
	wantWindow(hour(3), hour(4), seckill.SetStartsAt(hour(3)), seckill.SetEndsAt(hour(4)))
	s.WantRefusal(seckill.ErrNotStarted, "tea", "ann")
	wantWindow(time.Time{}, hour(4), seckill.SetStartsAt(time.Time{}))
	s.MustBuy("tea", "ann")
	wantWindow(time.Time{}, now, seckill.SetEndsAt(now))
	s.WantRefusal(seckill.ErrEnded, "tea", "bob")
	wantWindow(time.Time{}, time.Time{}, seckill.SetEndsAt(time.Time{}))
	s.MustBuy("tea", "bob")
}

func TestEditsFromSeveralInstancesAllStand(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	instances := []*world.Instance{w.StartSeller(), w.StartSeller(), w.StartSeller()}
	instances[0].MustCreate(seckill.Sale{ID: "shoes", Quotas: ownQuota("42", 0, 0)})
	edits := [][]seckill.SaleChange{
		{seckill.SetStartsAt(now)}, {seckill.SetEndsAt(now.Add(time.Hour))}, {seckill.SetPaused(true)},
		{seckill.SetPerUserLimit(4)}, {seckill.SetPayWithin(time.Minute)}, {seckill.SetQuota("43", 7)},
	}
	for range 24 {
		edits = append(edits, []seckill.SaleChange{seckill.AddQuota("42", 1), seckill.AddStock(2)})
	}

	_, outcomes := world.Crowd(len(edits), func(i int) (seckill.Order, error) {
		return seckill.Order{}, world.ErrOf(instances[i%3].UpdateSale(ctx, "shoes", edits[i]...))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": len(edits)})
	expect.Equal(t, "status", instances[1].MustStatus("shoes"), seckill.SaleStatus{
		Sale: seckill.Sale{
			ID: "shoes", Stock: 48, PerUserLimit: 4, StartsAt: now, EndsAt: now.Add(time.Hour), PayWithin: time.Minute,
			Quotas: seckill.NewQuotas(seckill.Quota{Name: "42", Max: 24}, seckill.Quota{Name: "43", Max: 7}),
		},
		Paused: true, Remaining: 48, Now: now,
	})
}

func TestEditGoesByWhatHappensBetweenItsReadAndItsWrite(t *testing.T) {
	buy := func(s *world.Instance) { s.MustBuyMany("shoes", "fan", 3, quota("42", 0), quota("red", 9)) }
	writeOff := func(s *world.Instance) {
		s.Must(s.Refund(ctx, s.MustBuy("shoes", "ann", quota("42", 0)).ID, seckill.NoRestock()))
	}
	remove := func(s *world.Instance) { expect.Err(s.T, s.DeleteSale(ctx, "shoes"), nil) }
	for name, c := range map[string]struct {
		change    seckill.SaleChange
		meanwhile func(*world.Instance)
		err       error
		// These are for a change that succeeds.
		stock, size int64
	}{
		"a cut of the stock and a purchase":  {change: seckill.SetStock(2), meanwhile: buy, err: seckill.ErrInvalid},
		"a cut of a quota and a purchase":    {change: seckill.AddQuota("42", -3), meanwhile: buy, err: seckill.ErrInvalid},
		"a new quota and a purchase":         {change: seckill.SetQuota("red", 2), meanwhile: buy, err: seckill.ErrInvalid},
		"a restock and a deletion":           {change: seckill.AddStock(1), meanwhile: remove, err: seckill.ErrSaleNotFound},
		"a restock and a write-off":          {change: seckill.AddStock(1), meanwhile: writeOff, stock: 10, size: 4},
		"a restock of a size and a purchase": {change: seckill.AddQuota("42", 1), meanwhile: buy, stock: 10, size: 6},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			s, other := w.StartSeller(), w.StartSeller()
			s.MustCreate(seckill.Sale{ID: "shoes", Stock: 10, Quotas: ownQuota("42", 5, 0)})
			held, release := s.Client.HoldIf(testenv.Running("settings"))
			defer release()
			edited := world.InBackground(func() error { return world.ErrOf(s.UpdateSale(ctx, "shoes", c.change)) })
			expect.Receive(t, held)

			c.meanwhile(other)
			release()

			expect.Err(t, expect.Receive(t, edited), c.err)
			if c.err == nil {
				status := other.MustStatus("shoes")
				expect.Equal(t, "the limits", [2]int64{status.Stock, slices.Collect(status.Quotas.All())[0].Max}, [2]int64{c.stock, c.size})
			}
		})
	}
}
