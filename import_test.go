package seckill_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

var voucher = seckill.Sale{ID: "voucher", Stock: 1000, PayWithin: time.Hour}

// pastOrders returns paid orders as a host's table has them.
func pastOrders(n int) (orders []seckill.Order) {
	for i := range n {
		orders = append(orders, seckill.Order{UserID: world.User(i), Quantity: 1, State: seckill.Confirmed, IdempotencyKey: strconv.Itoa(i + 1)})
	}
	return orders
}

func mustImport(s *world.Instance, sale seckill.Sale, orders ...seckill.Order) seckill.RestoreReport {
	s.T.Helper()
	report, err := s.Import(ctx, sale, world.Stream(orders...))
	expect.Err(s.T, err, nil)
	return report
}

func onlyOrderOf(s *world.Instance, saleID, userID string) seckill.Order {
	s.T.Helper()
	orders, err := s.UserOrders(ctx, saleID, userID)
	expect.Err(s.T, err, nil)
	expect.Equal(s.T, "the user's orders", len(orders), 1)
	return orders[0]
}

func TestImportTakesOverASaleThatOtherCodeHasBeenSelling(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	sale := seckill.Sale{ID: "voucher", Stock: 4, PayWithin: time.Hour}
	old := time.Date(2019, 5, 1, 12, 0, 0, 0, time.UTC) // before any ID's time
	past := []seckill.Order{
		{
			UserID: "ann", Quantity: 1, State: seckill.Confirmed, IdempotencyKey: "1", CreatedAt: old, UpdatedAt: old.Add(time.Minute),
			Metadata: "gift", PaymentID: "pay-1", Quotas: seckill.NewQuotas(seckill.Quota{Name: "city", Max: 1, Units: 1}),
		},
		{UserID: "bob", Quantity: 1, State: seckill.Pending, IdempotencyKey: "2", CreatedAt: now.Add(-time.Minute)},
		{UserID: "cy", Quantity: 1, State: seckill.Pending, IdempotencyKey: "3", ExpiresAt: now.Add(time.Minute)},
	}

	expect.Equal(t, "report", mustImport(s, sale, past...), seckill.RestoreReport{Added: 3})

	ann, bob, cy := onlyOrderOf(s, "voucher", "ann"), onlyOrderOf(s, "voucher", "bob"), onlyOrderOf(s, "voucher", "cy")
	want := past[0]
	want.ID, want.SaleID, want.SaleStock, want.Imported = ann.ID, "voucher", 4, true
	expect.Equal(t, "the paid order", ann, want)
	expect.Equal(t, "the deadline from PayWithin", bob.ExpiresAt, now.Add(59*time.Minute))
	expect.Equal(t, "a missing CreatedAt", cy.CreatedAt, now)
	s.MustDrain()
	w.WantSaved(ann, bob, cy)
	s.WantCleanAudit("voucher", ann, bob, cy)

	s.WantRefusal(seckill.ErrPaused, "voucher", "dee")
	s.MustUpdate("voucher", seckill.SetPaused(false))
	s.WantRefusal(seckill.ErrDuplicateOrder, "voucher", "ann")
	s.WantRefusal(seckill.ErrQuotaExceeded, "voucher", "dee", seckill.Within(seckill.Quota{Name: "city", Max: 1}))
	expect.Equal(t, "a new order is Imported", s.MustBuy("voucher", "dee").Imported, false)
	w.Redis.Advance(time.Minute)
	s.MustExpireDue()
	expect.Equal(t, "a payment keeps the mark", s.Must(s.Confirm(ctx, bob.ID)).Imported, true)
	s.WantUnits("voucher", world.Units{Remaining: 1, Pending: 1, Confirmed: 2})
}

func TestImportThatIsCutShortGoesOnWhenRunAgain(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	past := pastOrders(600)
	past[1].UserID = past[0].UserID // over the limit, in a page that the second run finds done

	expect.Err(t, world.ErrOf(s.Import(ctx, voucher, world.BrokenStream(past[:300]...))), world.ErrDatabaseDown)
	done := int(s.MustStatus("voucher").Confirmed)
	expect.Equal(t, "some were imported", done > 0, true)

	expect.Equal(t, "report", mustImport(s, voucher, past...), seckill.RestoreReport{Added: 600 - done})
	expect.Equal(t, "a third report", mustImport(s, voucher, past...), seckill.RestoreReport{})
	s.WantUnits("voucher", world.Units{Remaining: 400, Confirmed: 600})
	s.MustDrain()
	s.WantCleanAudit("voucher", w.Sink.Orders()...)
}

func TestImportMovesAKnownOrderOnButNeverBack(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.Start()
	past := pastOrders(5)
	withStates := func(states ...seckill.State) []seckill.Order {
		for i, state := range states {
			past[i].State = state
		}
		return past[:len(states)]
	}
	mustImport(s, voucher, withStates(seckill.Pending, seckill.Pending, seckill.Confirmed, seckill.Pending)...)
	first := expect.Collect(t, s.Orders(ctx, "voucher"))
	w.Redis.Advance(time.Second)

	report := mustImport(s, voucher, withStates(seckill.Confirmed, seckill.Cancelled, seckill.Refunded, seckill.Pending, seckill.Cancelled)...)

	expect.Equal(t, "report", report, seckill.RestoreReport{Updated: 3})
	expect.Equal(t, "a stale report", mustImport(s, voucher, withStates(seckill.Pending, seckill.Pending, seckill.Confirmed)...), seckill.RestoreReport{})
	s.WantUnits("voucher", world.Units{Remaining: 998, Pending: 1, Confirmed: 1})
	for _, before := range first {
		after := onlyOrderOf(s, "voucher", before.UserID)
		expect.Equal(t, "the ID", after.ID, before.ID)
		expect.Equal(t, "CreatedAt", after.CreatedAt, before.CreatedAt)
		expect.Equal(t, "ExpiresAt", after.ExpiresAt, before.ExpiresAt)
	}
	s.MustDrain()
	s.WantCleanAudit("voucher", w.Sink.Orders()...)
}

func TestImportDoesNotRefuseThePast(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "voucher", Stock: 3, EndsAt: time.Now().Add(-time.Hour)})
	past := pastOrders(4)
	past[1].UserID, past[2].Quantity = past[0].UserID, 2

	report := mustImport(s, voucher, append(past, past...)...)

	expect.Equal(t, "report", report, seckill.RestoreReport{Added: 4, Oversold: 2})
	status := s.MustStatus("voucher")
	expect.Equal(t, "paused", status.Paused, true)
	expect.Equal(t, "the limit", status.PerUserLimit, 1)
	found := s.MustAudit("voucher", nil).Differences
	expect.Equal(t, "findings", len(found), 1)
	expect.Contains(t, found[0].Detail, "oversold")
}

func TestImportNamesTheOrderAndTheFieldThatAreBad(t *testing.T) {
	s := world.New(t).Start()
	sale := seckill.Sale{ID: "voucher", Stock: 10}
	good := seckill.Order{UserID: "ann", Quantity: 1, State: seckill.Confirmed, IdempotencyKey: "order-17"}
	mustImport(s, sale, good)

	for _, c := range []struct {
		field string
		spoil func(*seckill.Order)
	}{
		{"IdempotencyKey", func(o *seckill.Order) { o.IdempotencyKey = "" }},
		{"IdempotencyKey", func(o *seckill.Order) { o.IdempotencyKey += strings.Repeat("x", 1<<20) }},
		{"userID", func(o *seckill.Order) { o.UserID = "" }},
		{"userID", func(o *seckill.Order) { o.UserID = "a\xffb" }},
		{"Quantity", func(o *seckill.Order) { o.Quantity = 0 }},
		{"Quantity", func(o *seckill.Order) { o.Quantity = 2 }},
		{"State", func(o *seckill.Order) { o.State = "" }},
		{"State", func(o *seckill.Order) { o.State = "paid" }},
		{"ExpiresAt", func(o *seckill.Order) { o.State = seckill.Pending }},
		{"CreatedAt", func(o *seckill.Order) { o.CreatedAt = time.Unix(-1, 0) }},
		{"sale", func(o *seckill.Order) { o.SaleID = "another" }},
		{"Metadata", func(o *seckill.Order) { o.Metadata = "a\x00b" }},
		{"PaymentID", func(o *seckill.Order) { o.PaymentID = "a\x00b" }},
		{"WrittenOff", func(o *seckill.Order) { o.WrittenOff = true }},
	} {
		bad := good
		c.spoil(&bad)
		err := world.ErrOf(s.Import(ctx, sale, world.Stream(bad)))
		world.WantInvalid(t, err, c.field)
		if bad.IdempotencyKey == "" {
			expect.Contains(t, err.Error(), "ann")
		} else {
			expect.Contains(t, err.Error(), "order-17")
		}
		expect.Equal(t, "the message is short", len(err.Error()) < 1000, true)
	}

	s.WantUnits("voucher", world.Units{Remaining: 9, Confirmed: 1})
}

func TestImportsAtOnceAddEachOrderOnce(t *testing.T) {
	w := world.New(t)
	instances := []*world.Instance{w.Start(), w.StartSeller(), w.StartSeller()}
	past := pastOrders(300)
	var added atomic.Int64

	_, outcomes := world.Crowd(len(instances), func(i int) (seckill.Order, error) {
		report, err := instances[i].Import(ctx, voucher, world.Stream(past...))
		added.Add(int64(report.Added))
		return seckill.Order{}, err
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": len(instances)})
	expect.Equal(t, "added", added.Load(), 300)
	instances[0].WantUnits("voucher", world.Units{Remaining: 700, Confirmed: 300})
	instances[0].MustDrain()
	instances[0].WantCleanAudit("voucher", w.Sink.Orders()...)
}

func TestImportAfterAWipeKnowsWhatTheSourceHas(t *testing.T) {
	w, r := recovering(t)
	before := r.Start()
	past := pastOrders(3)
	past[0].CreatedAt = time.Date(2019, 5, 1, 12, 0, 0, 0, time.UTC)
	mustImport(before, voucher, past[:2]...)
	before.MustDrain()
	before.MustClose()
	w.Redis.Wipe()
	s := r.Start()

	expect.Equal(t, "report", mustImport(s, voucher, past...), seckill.RestoreReport{Added: 1})

	s.MustDrain()
	s.WantUnits("voucher", world.Units{Remaining: 997, Confirmed: 3})
	s.WantCleanAudit("voucher", w.Sink.Orders()...)
}

func TestImportLeavesADeletedSaleDeleted(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(voucher)
	expect.Err(t, s.DeleteSale(ctx, "voucher"), nil)

	expect.Err(t, world.ErrOf(s.Import(ctx, voucher, world.Stream(pastOrders(1)...))), seckill.ErrSaleExists)

	s.WantRefusal(seckill.ErrSaleNotFound, "voucher", "ann")
}

func TestImportedOrderThatUsesUpAnAllowanceEndsItsUsersPlace(t *testing.T) {
	s := world.New(t).Start()
	sale := seckill.Sale{ID: "gig", Line: true}
	s.MustCreate(sale)
	past := pastOrders(1)
	s.MustJoin("gig", past[0].UserID)
	s.MustJoin("gig", "bob")

	mustImport(s, sale, past...)

	places := expect.Collect(t, s.Line(ctx, "gig"))
	expect.Equal(t, "places", len(places), 1)
	expect.Equal(t, "who waits", places[0].UserID, "bob")
}

func TestImportDoesNotReadAUsersOtherOrders(t *testing.T) {
	const had = 600
	w := world.NewCounting(t)
	s := w.StartSeller()
	orders := pastOrders(had + 1)
	for i := range orders {
		orders[i].UserID, orders[i].Metadata = "ann", strings.Repeat("茶", 100)
	}
	mustImport(s, voucher, orders[:had]...)

	var report seckill.RestoreReport
	cost := w.CostOf(s, func() { report = mustImport(s, voucher, orders[0], orders[had/2], orders[had]) })

	expect.Equal(t, "report", report, seckill.RestoreReport{Added: 1})
	if cost.Bytes > 50*had { // the user's entry lists their blocks
		t.Errorf("importing 3 orders of a user who has %d takes %+v", had, cost)
	}
	expect.Equal(t, "report of a repeat", mustImport(s, voucher, orders...), seckill.RestoreReport{})
}

func TestImportKnowsKeysLikeTheLinesAgain(t *testing.T) {
	s := world.New(t).Start()
	orders := pastOrders(3)
	for i := range orders {
		orders[i].UserID, orders[i].IdempotencyKey = "ann", "seckill:line:"+orders[i].IdempotencyKey
		mustImport(s, voucher, orders[i])
	}

	expect.Equal(t, "report", mustImport(s, voucher, orders...), seckill.RestoreReport{})
}
