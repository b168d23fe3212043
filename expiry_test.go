package seckill_test

import (
	"context"
	"slices"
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
	wantRefusedWhileHeld := func(want error, holder string, quantity int) {
		t.Helper()
		rival := s.MustBuy("tea", holder, seckill.Quantity(quantity))
		expect.Err(t, world.ErrOf(payLate()), want)
		expect.Equal(t, "state", s.Must(s.Order(ctx, order.ID)).State, seckill.Expired)
		s.Must(s.Cancel(ctx, rival.ID))
	}

	wantRefusedWhileHeld(seckill.ErrOutOfStock, "bob", 1)
	wantRefusedWhileHeld(seckill.ErrOutOfStock, "ann", 2)
	s.MustUpdate("tea", seckill.SetStock(10))
	wantRefusedWhileHeld(seckill.ErrLimitExceeded, "ann", 1)
	wantRefusedWhileHeld(seckill.ErrDuplicateOrder, "ann", 2)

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
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: 50 * time.Millisecond})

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
	w.Redis.Do("DEL", partition+"stock:tea")

	w.Redis.Advance(time.Minute)
	s.MustExpireDue()

	s.WantUnits(neighbour, world.Units{Remaining: 1200})
}

// Every instance sweeps once a second, so a large sale must not cost a script for each page of its holds.
func TestSweepPassesOverASaleThatIsBeingRestored(t *testing.T) {
	const blocks = 100 // a sweep reads 32 at a time
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: blocks, PayWithin: time.Minute}
	s.MustCreate(sale)
	partition := w.Redis.Partition("tea")
	neighbour := w.CreateNeighbour(s, partition, sale)
	for i := range blocks {
		s.MustBuy("tea", world.User(i))
		w.Redis.Advance(time.Millisecond)
	}
	holds, _ := w.Redis.Do("ZRANGE", partition+"holds", "0", "-1").AsStrSlice()
	holds = slices.DeleteFunc(holds, func(hold string) bool { return !strings.HasSuffix(hold, " tea") })
	expect.Equal(t, "blocks with holds", len(holds), blocks)
	s.MustBuy(neighbour, "ann")
	expect.Err(t, world.ErrOf(s.Restore(ctx, sale, world.BrokenStream())), world.ErrDatabaseDown)
	var sent [blocks]atomic.Bool
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		for i, hold := range holds {
			tick, _, _ := strings.Cut(hold, " ")
			if slices.Contains(cmd.Args, tick) {
				sent[i].Store(true)
			}
		}
		return send()
	})

	w.Redis.Advance(time.Minute)
	s.MustExpireDue()

	s.WantUnits(neighbour, world.Units{Remaining: blocks})
	expect.Equal(t, "the first block was sent", sent[0].Load(), true)
	for i := blocks / 2; i < blocks; i++ {
		expect.Equal(t, "a later block was sent, though the sale was known to be busy", sent[i].Load(), false)
	}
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

func TestPatrolLeavesADamagedSalesHoldsAloneUntilItIsMended(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 40, PayWithin: time.Minute})
	partition := w.Redis.Partition("tea")
	neighbour := w.CreateNeighbour(s, partition, seckill.Sale{Stock: 1, PayWithin: time.Minute})
	for i := range 40 { // a block each, and more than one script sweeps
		s.MustBuy("tea", world.User(i))
	}
	w.Redis.Do("SET", partition+"stock:tea", "none")
	var sweeps, listed atomic.Int64
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if slices.Contains(cmd.Args, "sweep") && cmd.Mentions("stock:tea") && cmd.Name == "EVALSHA" {
			sweeps.Add(1)
		}
		reply := send()
		if texts, _ := reply.AsStrSlice(); slices.ContainsFunc(texts, func(text string) bool { return strings.HasSuffix(text, " tea") }) {
			listed.Add(1)
		}
		return reply
	})

	// Each of the neighbour's holds takes a round of the patrol to expire.
	for i := range 3 {
		s.MustBuy(neighbour, world.User(i))
		w.Redis.Advance(time.Minute)
		expect.Eventually(t, "the neighbour's hold expires", func() bool { return s.MustStatus(neighbour).Pending == 0 })
	}

	expect.Equal(t, "sweeps of the damaged sale, and polls that listed its blocks", [2]int64{sweeps.Load(), listed.Load()}, [2]int64{1, 1})
	w.Redis.Do("SET", partition+"stock:tea", "0")
	expect.Eventually(t, "the mended sale's holds expire", func() bool { return s.MustStatus("tea").Remaining == 40 })
}
