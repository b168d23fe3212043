package seckill_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestOrderIsHeldPaidAndRefunded(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PerUserLimit: 2, PayWithin: time.Minute})

	held := s.MustBuy("tea", "ann", seckill.Quantity(2), seckill.IdempotencyKey("click-1"), seckill.Metadata("gift"))
	expect.Equal(t, "state", held.State, seckill.Pending)
	expect.Equal(t, "ExpiresAt", held.ExpiresAt, now.Add(time.Minute))
	s.WantUnits("tea", world.Units{Remaining: 3, Pending: 2})

	s.MustUpdate("tea", seckill.SetStock(8))
	paid := held
	paid.State, paid.UpdatedAt, paid.SaleStock = seckill.Confirmed, w.Redis.Advance(time.Second), 8
	s.WantOrders(held)
	expect.Equal(t, "the paid order", s.Must(s.Confirm(ctx, held.ID)), paid)
	s.WantUnits("tea", world.Units{Remaining: 6, Confirmed: 2})

	refunded := paid
	refunded.State, refunded.UpdatedAt = seckill.Refunded, w.Redis.Advance(time.Hour)
	expect.Equal(t, "a paid order does not expire", s.MustExpireDue(), 0)
	expect.Equal(t, "the refunded order", s.Must(s.Refund(ctx, held.ID)), refunded)
	s.WantUnits("tea", world.Units{Remaining: 8})

	s.MustDrain()
	w.WantHistory(held, paid, refunded)
}

func TestChangesThatDoNotApplyChangeNothing(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
	orders := w.OrderInEachState(s, "tea")
	w.Redis.Advance(time.Second)
	changes := []struct {
		apply    world.Change
		from, to seckill.State
	}{
		{s.Confirm, seckill.Pending, seckill.Confirmed},
		{s.Cancel, seckill.Pending, seckill.Cancelled},
		{s.Refund, seckill.Confirmed, seckill.Refunded},
	}

	w.WantUnchanged(func() {
		for _, c := range changes {
			for state, order := range orders {
				if state == c.from {
					continue
				}
				want := seckill.ErrOrderState
				if state == c.to {
					want = nil // a repeat
				}
				got, err := c.apply(ctx, order.ID)
				expect.Err(t, err, want)
				expect.Equal(t, fmt.Sprintf("the order after %s to %s", state, c.to), got, order)
			}
		}
		for _, state := range []seckill.State{seckill.Cancelled, seckill.Refunded} {
			expect.Err(t, world.ErrOf(s.Confirm(ctx, orders[state].ID, seckill.AllowLate())), seckill.ErrOrderState)
		}
		expect.Err(t, world.ErrOf(s.Cancel(ctx, orders[seckill.Expired].ID, seckill.AllowLate())), seckill.ErrOrderState)
	})
}

func TestCancelExpiryAndRefundGiveBackTheAllowance(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 20, PerUserLimit: 2, PayWithin: time.Hour})
	orders := w.OrderInEachState(s, "tea", seckill.Quantity(2))
	s.WantUnits("tea", world.Units{Remaining: 16, Pending: 2, Confirmed: 2})

	for _, state := range []seckill.State{seckill.Expired, seckill.Cancelled, seckill.Refunded} {
		again := s.MustBuy("tea", string(state), seckill.Quantity(2))
		both, err := s.UserOrders(ctx, "tea", string(state))
		expect.Err(t, err, nil)
		world.WantSameOrders(t, both, []seckill.Order{orders[state], again})
	}

	for _, state := range statesInOrder {
		s.WantRefusal(seckill.ErrDuplicateOrder, "tea", string(state))
	}
}

func TestAnotherUsersOrderIsNotFound(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
	orders := w.OrderInEachState(s, "tea")

	w.WantUnchanged(func() {
		for _, apply := range []world.Change{s.Confirm, s.Cancel, s.Refund} {
			for _, order := range orders {
				got, err := apply(ctx, order.ID, seckill.OwnedBy("stranger"))
				expect.Err(t, err, seckill.ErrOrderNotFound)
				expect.Equal(t, "what a stranger sees", got, seckill.Order{})
			}
		}
		// A host that forgot to log the user in must not get past the check.
		world.WantDefiniteFailure(t, world.ErrOf(s.Cancel(ctx, orders[seckill.Pending].ID, seckill.OwnedBy(""))))
	})

	mine := orders[seckill.Pending]
	s.Must(s.Cancel(ctx, mine.ID, seckill.OwnedBy(mine.UserID)))
}

func TestCancelsRaceAConfirmAndTheExpiry(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	instances := []*world.Instance{w.Start(), w.Start()}
	s := instances[0]
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 20, PayWithin: time.Second})
	var final []seckill.Order
	var paid int64

	for round := range 20 {
		id := s.MustBuy("tea", world.User(round)).ID
		// The clock steps at a different point of each round.
		winners, outcomes := world.Crowd(22, func(i int) (seckill.Order, error) {
			racer := instances[i%2]
			switch (i + round) % 22 {
			case 0:
				return racer.Confirm(ctx, id)
			case 1:
				w.Redis.Advance(time.Second)
				if _, err := racer.ExpireDue(ctx); err != nil {
					return seckill.Order{}, err
				}
				return racer.Order(ctx, id)
			}
			return racer.Cancel(ctx, id)
		})

		order := s.Must(s.Order(ctx, id))
		successes := map[seckill.State]int{seckill.Expired: 1, seckill.Confirmed: 2, seckill.Cancelled: 21}[order.State]
		world.WantOutcomes(t, outcomes, world.Tally{"ok": successes, "order_state": 22 - successes})
		for _, seen := range winners {
			expect.Equal(t, "the order that a racer saw", seen, order)
		}
		if order.State == seckill.Confirmed {
			paid++
		}
		s.WantUnits("tea", world.Units{Remaining: 20 - paid, Confirmed: paid})
		final = append(final, order)
	}

	s.MustDrain()
	w.WantSaved(final...)
	expect.Equal(t, "states delivered", len(w.Sink.History()), 2*len(final))
}

func TestDifferentChangesShareABatch(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 100, PayWithin: time.Minute}
	s.MustCreate(sale)
	saleIDs := []string{"tea", w.CreateNeighbour(s, w.Redis.Partition("tea"), sale)}
	want := make([]seckill.Order, 60)
	for i := range want {
		want[i] = s.MustBuy(saleIDs[i%2], world.User(i))
	}

	var calls sync.WaitGroup
	got, failures := make([]seckill.Order, len(want)), make([]error, len(want))
	for i := range want {
		change := s.Confirm
		switch i % 3 {
		case 0:
			want[i].State = seckill.Confirmed
		case 1:
			change, want[i].State = s.Cancel, seckill.Cancelled
		case 2:
			want[i].ExpiresAt = now.Add(time.Duration(i) * time.Hour)
			change = func(ctx context.Context, id seckill.OrderID, _ ...seckill.ChangeOption) (seckill.Order, error) {
				return s.Extend(ctx, id, want[i].ExpiresAt)
			}
		}
		calls.Go(func() { got[i], failures[i] = change(ctx, want[i].ID) })
	}
	calls.Wait()

	for i := range want {
		expect.Equal(t, "the changed order", s.Must(got[i], failures[i]), want[i])
	}
	s.WantOrders(want...)
	for _, saleID := range saleIDs {
		s.WantUnits(saleID, world.Units{Remaining: 80, Pending: 10, Confirmed: 10})
	}
}

func TestChangeNamesAnUnknownFormatThoughTheBlockIsUnreadable(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Minute})
	held := s.MustBuy("tea", "ann")
	s.MustDrain()
	state := w.Redis.Partition("tea") + "state"
	head := w.Redis.Text("HGET", state, "h")
	w.Redis.Do("HSET", state, "h", "4"+head[1:], model.ID(held.ID).BlockName(), "a block of a later release")
	defer w.Redis.Do("HSET", state, "h", head) // or Close could not take its last look

	_, err := s.Confirm(ctx, held.ID)

	expect.Contains(t, fmt.Sprint(err), "format 4")
}

func TestExtendOnlyEverMovesADeadlineLater(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Minute})
	held := s.MustBuy("tea", "ann", quota("green", 1), seckill.Metadata("gift"))
	s.MustUpdate("tea", seckill.AddStock(1))
	w.Redis.Advance(time.Second)

	once, twice := held, held
	once.ExpiresAt, twice.ExpiresAt = now.Add(2*time.Minute), now.Add(3*time.Minute)
	expect.Equal(t, "extended", s.Must(s.Extend(ctx, held.ID, once.ExpiresAt, seckill.OwnedBy("ann"))), once)
	expect.Equal(t, "extended again", s.Must(s.Extend(ctx, held.ID, twice.ExpiresAt)), twice)
	expect.Equal(t, "the later deadline supersedes", twice.Supersedes(once) && !once.Supersedes(twice) && !once.Supersedes(once), true)
	s.MustDrain()
	w.WantUnchanged(func() {
		for _, until := range []time.Time{twice.ExpiresAt, once.ExpiresAt, time.Unix(-1, 0)} {
			expect.Equal(t, "not extended", s.Must(s.Extend(ctx, held.ID, until)), twice)
		}
		expect.Err(t, world.ErrOf(s.Extend(ctx, held.ID, now.Add(time.Hour), seckill.OwnedBy("bob"))), seckill.ErrOrderNotFound)
		world.WantInvalid(t, world.ErrOf(s.Extend(ctx, held.ID, time.Time{})), "until")
		world.WantInvalid(t, world.ErrOf(s.Extend(ctx, held.ID, now.AddDate(9000, 0, 0))), "until")
	})

	paid := twice
	paid.State, paid.UpdatedAt, paid.SaleStock = seckill.Confirmed, w.Redis.Advance(2*time.Minute), 6
	expect.Equal(t, "paid in the extra time", s.Must(s.Confirm(ctx, held.ID)), paid)
	got, err := s.Extend(ctx, held.ID, now.Add(time.Hour))
	expect.Err(t, err, seckill.ErrOrderState)
	expect.Equal(t, "a paid order is not extended", got, paid)
	s.MustDrain()
	w.WantHistory(held, once, twice, paid)
}

func TestExtendExpiresAnOverdueOrder(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller(world.RememberForAnHour)
	s.SweepByHand()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Minute})
	held := s.MustBuy("tea", "ann", quota("green", 1))
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")

	got, err := s.Extend(ctx, held.ID, w.Redis.Advance(time.Minute).Add(time.Hour), seckill.AllowLate())
	expect.Err(t, err, seckill.ErrOrderState)
	expect.Equal(t, "state", got.State, seckill.Expired)
	expect.Equal(t, "ExpiresAt", got.ExpiresAt, held.ExpiresAt)
	s.MustBuy("tea", "bob", quota("green", 1))
}

func TestOrdersOfOneBlockExpireEachAtItsOwnDeadline(t *testing.T) {
	for _, restored := range []bool{false, true} {
		t.Run(fmt.Sprint("restored=", restored), func(t *testing.T) {
			w := world.New(t)
			now := w.Redis.Freeze()
			s := w.Start()
			sale := seckill.Sale{ID: "tea", Stock: 60, PayWithin: time.Minute}
			s.MustCreate(sale)
			for i, order := range s.MustBuyMany("tea", "crowd", 60) {
				s.Must(s.Extend(ctx, order.ID, now.Add(time.Duration(3-i%3)*time.Minute)))
			}
			s.MustDrain()
			if restored {
				s.MustClose()
				w.Redis.Wipe()
				s = w.Start()
				s.MustRestore(sale, w.Sink.Orders()...)
				s.WantOrders(w.Sink.Orders()...)
			}

			for minute := range int64(3) {
				now = w.Redis.Advance(time.Minute)
				s.MustExpireDue()
				s.WantUnits("tea", world.Units{Remaining: 20 + 20*minute, Pending: 40 - 20*minute})
				due := w.Redis.Number("ZCOUNT", w.Redis.Partition("tea")+"due", "1", fmt.Sprint(now.UnixMilli()))
				expect.Equal(t, "blocks that the next sweep would visit", due, 0)
				s.MustDrain()
				s.WantCleanAudit("tea", w.Sink.Orders()...)
			}
		})
	}
}

func TestRestoreAndAuditKnowThatAnExtensionIsLater(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour}
	s.MustCreate(sale)
	held := s.MustBuy("tea", "ann")
	extended := s.Must(s.Extend(ctx, held.ID, held.ExpiresAt.Add(time.Hour)))
	s.MustDrain()
	further := extended
	further.ExpiresAt = extended.ExpiresAt.Add(time.Hour)
	for saved, kind := range map[seckill.Order]string{held: "not_saved", further: "mismatch"} {
		expect.Contains(t, fmt.Sprint(s.MustAudit("tea", world.Stream(saved)).Differences), kind)
	}

	s.MustClose()
	s = w.StartSeller()
	expect.Equal(t, "report", s.MustRestore(sale, held), seckill.RestoreReport{})
	expect.Equal(t, "orders queued for a sink that lacks the extension", s.MustQueueStats().Queued, 1)
	expect.Equal(t, "report", s.MustRestore(sale, further), seckill.RestoreReport{Updated: 1})
	s.WantOrders(further)
}

func TestRestoreTakesTheDeadlineOfAPaymentThatWasLostAndRepeated(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour}
	s.MustCreate(sale)
	saved := s.MustBuy("tea", "ann") // and then extended and paid, of which only the sink knows
	saved.State, saved.UpdatedAt, saved.ExpiresAt = seckill.Confirmed, w.Redis.Advance(time.Second), saved.ExpiresAt.Add(time.Hour)
	w.Redis.Advance(time.Second)
	s.Must(s.Confirm(ctx, saved.ID))

	s.MustRestore(sale, saved)
	s.WantCleanAudit("tea", saved)
}

func TestParkedExtensionOutlivesItsEarlierDeadline(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour})
	held := s.MustBuy("tea", "ann", quota("green", 1))
	s.MustDrain()
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), func(o seckill.Order) bool { return o.ExpiresAt.Sub(o.CreatedAt) == 2*time.Hour })
	extended := s.Must(s.Extend(ctx, held.ID, held.CreatedAt.Add(2*time.Hour)))
	expect.Equal(t, "the parked order", s.DrainToParked()[0].Order, extended)

	// The first state is delivered again, as after a failover.
	partition := w.Redis.Partition("tea")
	w.Redis.Do("XADD", partition+"queue", "*", "1", w.Redis.Text("HGET", partition+"state", model.ID(held.ID).BlockName()))
	expect.Equal(t, "the parked order", s.DrainToParked()[0].Order, extended)
	expect.Equal(t, "orders queued", s.MustQueueStats().Queued, 0)

	further := s.Must(s.Extend(ctx, held.ID, held.CreatedAt.Add(3*time.Hour)))
	s.MustDrain()
	w.WantSaved(further)
}

func TestNoRestockTakesTheUnitsOutOfTheStockOnce(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	s.SweepByHand()
	sale := seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 2, PayWithin: time.Minute, EndsAt: now.Add(time.Hour)}
	s.MustCreate(sale)
	buy := func() seckill.OrderID { return s.MustBuy("tea", "ann", seckill.Quantity(2), quota("green", 2)).ID }

	cancelled := buy()
	for range 2 {
		expect.Equal(t, "SaleStock", s.Must(s.Cancel(ctx, cancelled, seckill.NoRestock())).SaleStock, 8)
	}
	refunded := s.Must(s.Confirm(ctx, buy(), seckill.NoRestock())).ID
	s.Must(s.Refund(ctx, refunded, seckill.NoRestock()))
	overdue := buy()
	w.Redis.Advance(time.Minute)
	expect.Err(t, world.ErrOf(s.Cancel(ctx, overdue, seckill.NoRestock())), seckill.ErrOrderState)

	sale.Stock = 6
	expect.Equal(t, "the sale", s.MustStatus("tea").Sale, sale)
	s.WantUnits("tea", world.Units{Remaining: 6})
	s.MustDrain()
	s.WantCleanAudit("tea", w.Sink.Orders()...)
}
