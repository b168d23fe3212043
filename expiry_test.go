package seckill_test

import (
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// overdueOrder returns ann's Pending order of the sale's 2 units, just overdue.
func overdueOrder(t *testing.T) (*world.World, *world.Instance, seckill.Order) {
	w := world.New(t)
	end := w.Redis.Freeze().Add(time.Hour)
	s := w.Start()
	s.SweepByHand()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2, PerUserLimit: 2, EndsAt: end, PayWithin: time.Minute})
	order := s.MustBuy("tea", "ann", seckill.Quantity(2))
	w.Redis.Set(order.ExpiresAt)
	return w, s, order
}

func TestHoldExpiresAtItsDeadlineAndOnlyOnce(t *testing.T) {
	w, s, order := overdueOrder(t)
	w.Redis.Set(order.ExpiresAt.Add(-time.Microsecond))
	expireDue := s.SweepByHand()
	expireDue()

	w.Redis.Set(order.ExpiresAt)
	s.WantOrders(order)
	s.WantUnits("tea", world.Units{Pending: 2})
	expireDue()
	expireDue()

	expired := order
	expired.State, expired.UpdatedAt = seckill.Expired, order.ExpiresAt
	s.WantOrders(expired)
	s.WantUnits("tea", world.Units{Remaining: 2})
	s.MustDrain()
	w.WantHistory(order, expired)
}

func TestConfirmAndCancelExpireAnOverdueOrder(t *testing.T) {
	for name, apply := range map[string]func(*world.Instance, seckill.OrderID) (seckill.Order, error){
		"Confirm": func(s *world.Instance, id seckill.OrderID) (seckill.Order, error) { return s.Confirm(ctx, id) },
		"Cancel":  func(s *world.Instance, id seckill.OrderID) (seckill.Order, error) { return s.Cancel(ctx, id) },
	} {
		t.Run(name, func(t *testing.T) {
			w, s, order := overdueOrder(t)
			s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")

			expired, err := apply(s, order.ID)

			expect.Err(t, err, seckill.ErrOrderState)
			expect.Equal(t, "state", expired.State, seckill.Expired)
			s.WantUnits("tea", world.Units{Remaining: 2})
			resold := s.MustBuy("tea", "bob")
			s.MustDrain()
			w.WantHistory(order, expired, resold)
		})
	}
}

func TestLatePaymentConfirmsAnOverdueOrder(t *testing.T) {
	w, s, order := overdueOrder(t)

	paid := s.Must(s.Confirm(ctx, order.ID, seckill.AllowLate()))

	expect.Equal(t, "state", paid.State, seckill.Confirmed)
	s.SweepByHand()()
	s.WantUnits("tea", world.Units{Confirmed: 2})
	s.MustDrain()
	w.WantHistory(order, paid)
}

func TestLatePaymentTakesAnExpiredOrdersUnitsAgain(t *testing.T) {
	w, s, order := overdueOrder(t)
	s.SweepByHand()()
	payLate := func() (seckill.Order, error) { return s.Confirm(ctx, order.ID, seckill.AllowLate()) }
	s.MustUpdate("tea", seckill.SetStock(10))

	w.Redis.Advance(24 * time.Hour) // the sale has ended
	paid := s.Must(payLate())
	expect.Equal(t, "state", paid.State, seckill.Confirmed)
	expect.Equal(t, "a second webhook", s.Must(payLate()), paid)
	s.WantUnits("tea", world.Units{Remaining: 8, Confirmed: 2})
	s.MustDrain()
	expect.Equal(t, "the payment is saved", w.Sink.Has(paid), true)

	s.MustUpdate("tea", seckill.SetWindow(time.Time{}, time.Time{}))
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
}

func TestLatePaymentThatCannotHaveItsUnitsIsRefusedForGood(t *testing.T) {
	for name, c := range map[string]struct {
		stock    int64
		rival    string
		quantity int
		want     error
	}{
		"another has a unit":        {2, "bob", 1, seckill.ErrOutOfStock},
		"the user has all units":    {2, "ann", 2, seckill.ErrOutOfStock},
		"the user has a unit":       {10, "ann", 1, seckill.ErrLimitExceeded},
		"the user has an allowance": {10, "ann", 2, seckill.ErrDuplicateOrder},
	} {
		t.Run(name, func(t *testing.T) {
			_, s, order := overdueOrder(t)
			s.SweepByHand()()
			s.MustUpdate("tea", seckill.SetStock(c.stock))
			rival := s.MustBuy("tea", c.rival, seckill.Quantity(c.quantity))

			refused, err := s.Confirm(ctx, order.ID, seckill.AllowLate())

			expect.Err(t, err, c.want)
			expect.Equal(t, "state", refused.State, seckill.Cancelled)
			s.Must(s.Cancel(ctx, rival.ID))
			expect.Err(t, world.ErrOf(s.Confirm(ctx, order.ID, seckill.AllowLate())), seckill.ErrOrderState)
			s.WantUnits("tea", world.Units{Remaining: c.stock})
		})
	}
}

func TestEveryInstanceSweepsWhateverItsSinkIsDoing(t *testing.T) {
	for name, start := range map[string]func(*world.World, ...seckill.Option) *world.Instance{
		"no sink":   (*world.World).StartSeller,
		"hung sink": (*world.World).Start,
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			_, release := w.Sink.Block()
			defer release()
			s := start(w, seckill.WithSinkTimeout(time.Hour))
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: 100 * time.Millisecond})

			s.MustBuy("tea", "ann")

			expect.Eventually(t, "the unit is back", func() bool { return s.MustStatus("tea").Remaining == 1 })
		})
	}
}

func TestExpireDueCountsOrders(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100, PerUserLimit: 2, PayWithin: time.Minute})

	expect.Eventually(t, "ExpireDue beats the background sweep", func() bool {
		s.Must(s.Cancel(ctx, s.MustBuyMany("tea", "fan", 20, seckill.Quantity(2))[0].ID))
		w.Redis.Advance(time.Minute)
		expired := s.MustExpireDue()
		if expired > 19 {
			t.Fatalf("%d of 19 orders expired", expired)
		}
		return expired == 19
	})
}

// Lua's unpack takes only a few thousand values, so the sweep must go in steps.
func TestOneSweepExpiresThousandsOfHoldsAcrossSales(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: 3000, PayWithin: time.Minute}
	s.MustCreate(sale)
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("tea"), sale)
	paid := s.MustBuyMany("tea", "fan", 2700)[0]
	s.MustBuyMany(neighbour, "fan", 100)
	s.Must(s.Confirm(ctx, paid.ID))
	w.Redis.Advance(time.Millisecond)
	s.MustBuy("tea", "not yet due")

	w.Redis.Set(paid.ExpiresAt)
	s.MustExpireDue()

	s.WantUnits("tea", world.Units{Remaining: 2998, Pending: 1, Confirmed: 1})
	s.WantUnits(neighbour, world.Units{Remaining: 3000})
}

func TestHoldsOfADamagedSaleDoNotHideItsNeighbours(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: 1200, PayWithin: time.Minute}
	s.MustCreate(sale)
	partition := w.Redis.Partition("tea")
	neighbour := w.CreateNeighbour(s, partition, sale)
	s.MustBuyMany("tea", "fan", 1200)
	s.MustBuy(neighbour, "ann")
	w.Redis.Do("HSET", partition+"state", "stea", "junk")

	w.Redis.Advance(time.Minute)
	s.MustExpireDue()

	s.WantUnits(neighbour, world.Units{Remaining: 1200})
}

// Every instance has a heartbeat, so a stopped sale's holds must not cost each of them a sweep.
func TestHoldsOfAStoppedSaleAreSetAsideUntilItResumes(t *testing.T) {
	const blocks = 100 // a sweep reads 32 at a time
	w := world.NewCounting(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: blocks, PayWithin: time.Minute}
	s.MustCreate(sale)
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("tea"), sale)
	for i := range blocks {
		s.MustBuy("tea", world.User(i))
	}
	s.MustBuy(neighbour, "ann")
	expect.Err(t, world.ErrOf(s.Restore(ctx, sale, world.BrokenStream())), world.ErrDatabaseDown)
	sweep := func() { s.MustExpireDue() }
	idle := w.CostOf(s, sweep)

	w.Redis.Advance(time.Minute)
	sweep()

	s.WantUnits(neighbour, world.Units{Remaining: blocks})
	if next := w.CostOf(s, sweep); next.Commands > idle.Commands+blocks/4 {
		t.Errorf("the next sweep takes %d commands, and one with nothing due %d", next.Commands, idle.Commands)
	}
	s.MustRestore(sale)
	w.Redis.Advance(time.Minute) // for which it was stopped
	sweep()
	s.WantUnits("tea", world.Units{Remaining: blocks})
}

// miniredis gives such a score back as 2e+12, which its Lua cannot read.
func TestHoldWithARoundDeadlineExpires(t *testing.T) {
	w := world.New(t)
	deadline := time.UnixMilli(2_000_000_000_000).UTC()
	w.Redis.Set(deadline.Add(-time.Minute))
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Minute})
	expect.Equal(t, "ExpiresAt", s.MustBuy("tea", "ann").ExpiresAt, deadline)

	w.Redis.Set(deadline)
	s.MustExpireDue()

	s.WantUnits("tea", world.Units{Remaining: 1})
}
