package world

import (
	"slices"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
)

// MakeEveryKindOfWrite checks each write's result, and leaves a state that any
// of them would change if it ran again later.
func (w *World) MakeEveryKindOfWrite(s *Instance) {
	t := w.T
	t.Helper()
	w.Redis.Freeze()
	sale := seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 10, PayWithin: time.Hour}
	s.MustCreate(sale)
	orders := w.OrderInEachState(s, "tea")
	s.WantUnits("tea", Units{Remaining: 8, Pending: 1, Confirmed: 1})
	s.Must(s.Confirm(ctx, orders[seckill.Expired].ID, seckill.AllowLate()))

	// Refused now, and possible by the end.
	expect.Equal(t, "remaining", s.MustUpdate("tea", seckill.SetStock(3)).Remaining, 0)
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "unlucky")
	expect.Err(t, ErrOf(s.Refund(ctx, orders[seckill.Pending].ID)), seckill.ErrOrderState)
	expect.Err(t, s.DeleteSale(ctx, "tea"), seckill.ErrSaleBusy)
	s.Must(s.Confirm(ctx, orders[seckill.Pending].ID))
	s.MustUpdate("tea", seckill.SetStock(20))

	s.MustDrain()
	w.Sink.Reject(seckill.Permanent(ErrBadRow), OrdersOf("parked"))
	parked := s.MustBuy("tea", "parked")
	expect.Equal(t, "orders parked", len(s.DrainToParked()), 1)
	w.Sink.Heal()
	expect.Equal(t, "orders retried", s.MustRetryParked(), 1)
	s.MustDrain()
	w.Sink.Reject(seckill.Permanent(ErrBadRow), OrdersOf("parked"))
	s.Must(s.Cancel(ctx, parked.ID))
	expect.Equal(t, "discarded", s.MustDiscardParked(s.DrainToParked()[0]), true)
	w.Sink.Heal()

	s.MustRestore(sale, w.Sink.Orders()...)
	s.MustUpdate("tea", seckill.SetPaused(false))

	s.MustCreate(seckill.Sale{ID: "shoes", Stock: 2, PayWithin: time.Hour})
	size := seckill.Within(seckill.Quota{Name: "size:42", Max: 1})
	shoes := s.MustBuy("shoes", "ann", size)
	s.WantRefusal(seckill.ErrQuotaExceeded, "shoes", "bob", size)
	s.Must(s.Extend(ctx, shoes.ID, shoes.ExpiresAt.Add(time.Hour)))
	s.Must(s.Cancel(ctx, shoes.ID, seckill.NoRestock()))
	s.MustUpdate("shoes", seckill.AddStock(3))

	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	expect.Err(t, s.DeleteSale(ctx, "rice"), nil)

	payImportedOrder(s)
	joinAndLeave(s)

	s.MustDrain()
	s.WantUnits("tea", Units{Remaining: 17, Confirmed: 3})
	expect.Equal(t, "orders saved", len(w.Sink.Orders()), 9)
	for _, saleID := range []string{"tea", "shoes", "coats", "show"} {
		s.WantCleanAudit(saleID, slices.DeleteFunc(w.Sink.Orders(), func(o seckill.Order) bool { return o.SaleID != saleID })...)
	}
	s.WantUnits("shoes", Units{Remaining: 4})
	s.WantQuotas("shoes", map[string]int64{"size:42": 0})
}

func payImportedOrder(s *Instance) {
	t := s.T
	t.Helper()
	sale := seckill.Sale{ID: "coats", Stock: 5, PayWithin: time.Hour}
	past := seckill.Order{UserID: "ann", Quantity: 1, State: seckill.Pending, IdempotencyKey: "old-1"}
	report, err := s.Import(ctx, sale, Stream(past))
	expect.Err(t, err, nil)
	expect.Equal(t, "imported", report, seckill.RestoreReport{Added: 1})
	s.MustUpdate("coats", seckill.SetPaused(false), seckill.SetQuota("long", 1))
	expect.Equal(t, "quotas", s.MustUpdate("coats", seckill.AddQuota("long", 2)).Quotas, seckill.NewQuotas(seckill.Quota{Name: "long", Max: 3}))

	orders, err := s.UserOrders(ctx, "coats", "ann")
	expect.Err(t, err, nil)
	expect.Equal(t, "the user's orders", len(orders), 1)
	id := orders[0].ID
	expect.Equal(t, "payment", s.Must(s.Confirm(ctx, id, seckill.PaidWith("pay-1"))).PaymentID, "pay-1")
	expect.Err(t, ErrOf(s.Confirm(ctx, id, seckill.PaidWith("pay-2"))), seckill.ErrAlreadyPaid)
	s.Must(s.Refund(ctx, id, seckill.PaidWith("pay-1")))
	s.WantUnits("coats", Units{Remaining: 5})
}

func joinAndLeave(s *Instance) {
	t := s.T
	t.Helper()
	s.MustCreate(seckill.Sale{ID: "show", Line: true})
	for _, user := range []string{"ann", "bob", "cat"} {
		s.MustJoin("show", user)
	}
	for _, user := range []string{"ann", "cat"} {
		expect.Err(t, s.Leave(ctx, "show", user), nil)
	}
	s.MustJoin("show", "ann") // a late Leave would end this place, and a late Join bring cat back
	s.MustUpdate("show", seckill.AddStock(1))
	s.MustServe("show")
	expect.Equal(t, "served", s.ServedOrder("show", "bob").UserID, "bob")
	expect.Equal(t, "position", s.MustPlace("show", "ann").Position, 1)
	expect.Equal(t, "waiting", s.MustStatus("show").Waiting, 1)
}
