package seckill_test

import (
	"context"
	"errors"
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

func TestOneBadOrderOfAHundredIsParked(t *testing.T) {
	for name, bad := range map[string]struct {
		fail      func() error
		permanent bool
	}{
		"plain error": {fail: func() error { return world.ErrBadRow }},
		"panic":       {fail: func() error { panic(world.ErrBadRow) }},
		"permanent":   {fail: func() error { return fmt.Errorf("insert: %w", seckill.Permanent(world.ErrBadRow)) }, permanent: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			now := w.Redis.Freeze()
			seller := w.StartSeller()
			seller.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
			// At the head of the queue, the worker meets it before any good order.
			order := seller.MustBuy("tea", "bad")
			others := seller.MustBuyMany("tea", "fan", 99)
			w.Sink.Before(func(_ context.Context, orders []seckill.Order) error {
				if slices.Contains(orders, order) {
					return bad.fail()
				}
				return nil
			})

			s := w.Start()

			parked := s.DrainToParked()
			w.WantSaved(others...)
			expect.Equal(t, "orders parked", len(parked), 1)
			expect.Equal(t, "the parked order", parked[0].Order, order)
			expect.Equal(t, "Permanent", parked[0].Permanent, bad.permanent)
			expect.Equal(t, "ParkedAt", parked[0].ParkedAt, now)
			expect.Contains(t, parked[0].Reason, world.ErrBadRow.Error())
			expect.Equal(t, "queue figures", seller.MustQueueStats(), seckill.QueueStats{Parked: 1})
			expect.Eventually(t, "the log names the order", func() bool { return len(s.Log.Lines(order.ID.String())) > 0 })
		})
	}
}

// One queue entry can hold many orders, so a read may bring more than one batch.
func TestBadOrderJustPastAFullBatchIsParked(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 990, PayWithin: time.Minute})
	orders := slices.SortedFunc(slices.Values(seller.MustBuyMany("tea", "fan", 990)), world.ByID)
	w.Redis.Advance(time.Minute)
	seller.MustExpireDue()
	bad := seller.Must(seller.Order(ctx, orders[20].ID)) // the 1,011th state in the queue
	w.Sink.Reject(world.ErrBadRow, func(order seckill.Order) bool { return order == bad })

	parked := w.Start().DrainToParked()

	expect.Equal(t, "orders parked", len(parked), 1)
	expect.Equal(t, "the parked order", parked[0].Order, bad)
}

func TestOrderThatHangsTheSinkIsParked(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 4})
	bad := seller.MustBuy("tea", "bad")
	others := seller.MustBuyMany("tea", "fan", 3)
	w.Sink.Before(func(ctx context.Context, orders []seckill.Order) error {
		if slices.Contains(orders, bad) {
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	})

	s := w.Start(seckill.WithSinkTimeout(100 * time.Millisecond))

	expect.Equal(t, "the parked order", s.DrainToParked()[0].Order, bad)
	w.WantSaved(others...)
}

func TestOrderThatHangsASinkDeafToItsContextIsParked(t *testing.T) {
	w := world.New(t)
	s := w.Start(seckill.WithSinkTimeout(100 * time.Millisecond))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 3})
	before := s.MustBuy("tea", "ann")
	s.MustDrain()
	unstuck := make(chan struct{})
	defer close(unstuck)
	w.Sink.Before(func(_ context.Context, orders []seckill.Order) error {
		if slices.ContainsFunc(orders, world.OrdersOf("bad")) {
			<-unstuck
			return world.ErrBadRow
		}
		return nil
	})

	bad, after := s.MustBuy("tea", "bad"), s.MustBuy("tea", "bob")

	expect.Equal(t, "the parked order", s.DrainToParked()[0].Order, bad)
	w.WantSaved(before, after)
}

func TestSlowSinkGetsItsWholeTimeoutWhileABadOrderIsSought(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	good, bad := seller.MustBuy("tea", "ann"), seller.MustBuy("tea", "bad")
	w.Sink.Before(func(ctx context.Context, orders []seckill.Order) error {
		select {
		case <-time.After(1100 * time.Millisecond): // over a tenth of the default timeout
		case <-ctx.Done():
			return ctx.Err()
		}
		if slices.Contains(orders, bad) {
			return seckill.Permanent(world.ErrBadRow)
		}
		return nil
	})

	parked := w.Start().DrainToParked()

	expect.Equal(t, "orders parked", len(parked), 1)
	w.WantSaved(good)
}

func TestSurplusIsParkedThoughTheSinkHasAcceptedNothing(t *testing.T) {
	w := world.New(t)
	w.Sink.Reject(fmt.Errorf("the table is full: %w", seckill.ErrOutOfStock), world.AnyOrder)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 3})

	s.MustBuyMany("tea", "fan", 3)

	parked := s.DrainToParked()
	expect.Equal(t, "orders parked", len(parked), 3)
	expect.Equal(t, "Permanent", parked[0].Permanent, false)
}

func TestLoneBadOrderIsParkedAndLaterSavedByItself(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	s.MustBuy("tea", "ann")
	s.MustDrain()
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.OrdersOf("for good"))
	forGood := s.MustBuy("tea", "for good")
	s.DrainToParked()
	w.Sink.Reject(world.ErrBadRow, world.OrdersOf("for now"))
	forNow := s.MustBuy("tea", "for now")
	expect.Equal(t, "orders parked", len(s.DrainToParked()), 2)

	w.Redis.Advance(time.Hour)
	w.Sink.Heal()

	expect.Eventually(t, "the order is retried", func() bool { return w.Sink.Has(forNow) && s.MustQueueStats().Parked == 1 })
	expect.Equal(t, "the order that waits for an operator", s.DrainToParked()[0].Order, forGood)
}

func TestWallOfBadOrdersDoesNotStallWhatIsBehindIt(t *testing.T) {
	for name, inSameSale := range map[string]bool{"a neighbour's order": false, "the same sale's order": true} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			seller := w.StartSeller()
			sale := seckill.Sale{ID: "tea", Stock: 2000}
			seller.MustCreate(sale)
			// More than the worker reads at once, so it starts with no good order in sight.
			doomed := seller.MustBuyMany("tea", "fan", 1300)
			if !inSameSale {
				sale.ID = w.CreateNeighbour(seller, w.Redis.Partition("tea"), sale)
			}
			good := seller.MustBuy(sale.ID, "ann")
			w.Sink.Reject(world.ErrBadRow, func(order seckill.Order) bool { return order != good })

			s := w.Start()

			expect.Eventually(t, "the good order is saved", func() bool { return w.Sink.Has(good) })
			w.Sink.Heal()
			expect.Eventually(t, "no order is left behind", func() bool {
				s.MustRetryParked()
				return s.Drain(world.Within(t, expect.Patience)) == nil
			})
			w.WantSaved(append(doomed, good)...)
		})
	}
}

func TestHopelessSaleIsNotTriedOrderByOrder(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 1000})
	seller.MustBuyMany("tea", "fan", 1000)
	good := seller.MustBuy(w.CreateNeighbour(seller, w.Redis.Partition("tea"), seckill.Sale{Stock: 1}), "ann")
	w.Sink.Before(func(_ context.Context, orders []seckill.Order) error {
		time.Sleep(20 * time.Millisecond) // one by one, the sale would take minutes
		if slices.Equal(orders, []seckill.Order{good}) {
			return nil
		}
		return world.ErrBadRow
	})

	parked := w.Start().DrainToParked()

	expect.Equal(t, "orders parked", len(parked), 1000)
	w.WantSaved(good)
}

// The order that the worker resends to test the sink has now gone bad too.
func TestSaleThatTurnsBadDoesNotStallItsNeighbour(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 1})
	s.MustBuy("tea", "ann")
	s.MustDrain()
	w.Sink.Reject(world.ErrBadRow, func(order seckill.Order) bool { return order.SaleID == "tea" })
	s.MustBuyMany("tea", "fan", 50)

	good := s.MustBuy(neighbour, "ann")

	expect.Equal(t, "orders parked", len(s.DrainToParked()), 50)
	expect.Equal(t, "the neighbour's order is saved", w.Sink.Has(good), true)
}

func TestOperatorRetriesParkedOrders(t *testing.T) {
	w := world.New(t)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
	s, operator := w.Start(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 300})
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	orders := append(s.MustBuyMany("tea", "fan", 300), s.MustBuy("rice", "ann"))
	expect.Equal(t, "orders parked", len(operator.DrainToParked()), 301)
	for range operator.ParkedOrders(ctx) {
		break // the runtime panics if the walk goes on
	}

	expect.Equal(t, "retried in vain", operator.MustRetryParked(orders[0].ID), 1)
	expect.Equal(t, "orders parked", len(operator.DrainToParked()), 301)

	w.Sink.Heal()
	expect.Equal(t, "retried by ID", operator.MustRetryParked(orders[0].ID, orders[300].ID, orders[0].ID), 2)
	expect.Equal(t, "orders parked", len(operator.DrainToParked()), 299)
	w.WantSaved(orders[0], orders[300])
	expect.Equal(t, "retried when not parked", operator.MustRetryParked(orders[0].ID), 0)

	expect.Equal(t, "retried all", operator.MustRetryParked(), 299)
	operator.MustDrain()
	w.WantSaved(orders...)
}

func TestRetryRaisesSaleStockToTodaysTotal(t *testing.T) {
	w := world.New(t)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	order := s.MustBuy("tea", "ann")
	s.DrainToParked()
	s.MustUpdate("tea", seckill.SetStock(7))
	w.Sink.Heal()

	s.MustRetryParked()

	s.MustDrain()
	order.SaleStock = 7
	w.WantSaved(order)
}

func TestSavingALaterStateClearsTheParkedEntry(t *testing.T) {
	w := world.New(t)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), func(order seckill.Order) bool { return order.State != seckill.Refunded })
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})
	order := s.MustBuy("tea", "ann")
	s.DrainToParked()

	paid := s.Must(s.Confirm(ctx, order.ID))
	parked := s.DrainToParked()
	expect.Equal(t, "the latest parked state", parked[len(parked)-1].Order, paid)

	refunded := s.Must(s.Refund(ctx, order.ID))
	s.MustDrain()
	w.WantSaved(refunded)
	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)
}

func TestStatesOfOneOrderInOneBatchLeaveTheRightOneParked(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 2, PayWithin: time.Hour})
	overtaken, lastFails := seller.MustBuy("tea", "ann"), seller.MustBuy("tea", "bob")
	saved, rejected := seller.Must(seller.Confirm(ctx, overtaken.ID)), seller.Must(seller.Confirm(ctx, lastFails.ID))
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), func(order seckill.Order) bool { return order == overtaken || order == rejected })

	parked := w.Start().DrainToParked()

	expect.Equal(t, "orders parked", len(parked), 1)
	expect.Equal(t, "the parked order", parked[0].Order, rejected)
	w.WantSaved(saved, lastFails)
}

func TestDamagedQueueEntriesAreSetAsideAndReported(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	queue := w.Redis.Partition("tea") + "queue"
	before := seller.MustBuy("tea", "ann")
	entries, err := w.Redis.Do("XREVRANGE", queue, "+", "-", "COUNT", "1").AsXRange()
	expect.Err(t, err, nil)
	var damaged []string
	for field, block := range entries[0].FieldValues {
		damaged = []string{block[:len(block)-1], block + "junk", "\xff not a block"}
		for _, value := range damaged {
			w.Redis.Do("XADD", queue, "*", field, value)
		}
	}
	after := seller.MustBuy("tea", "bob")

	s := w.Start()

	var setAside []string
	for _, parked := range s.DrainToParked() {
		expect.Equal(t, "a damaged entry's order", parked.Order, seckill.Order{})
		expect.Equal(t, "it has a reason", parked.Reason != "", true)
		setAside = append(setAside, string(parked.Damaged))
	}
	slices.Sort(damaged)
	slices.Sort(setAside)
	expect.Equal(t, "the bytes set aside", fmt.Sprintf("%q", setAside), fmt.Sprintf("%q", damaged))
	w.WantSaved(before, after)
	expect.Equal(t, "queue figures", s.MustQueueStats(), seckill.QueueStats{Parked: 3})
	expect.Eventually(t, "it is logged", func() bool { return len(s.Log.Lines("")) > 0 })

	s.MustRetryParked()
	expect.Equal(t, "entries kept after a retry", len(s.DrainToParked()), 3)

	for i, parked := range s.DrainToParked() {
		expect.Equal(t, "discarded", s.MustDiscardParked(parked), true)
		expect.Equal(t, "entries left", s.MustQueueStats().Parked, int64(2-i))
	}
}

func TestDiscardedOrderStandsUntilARestoreDeliversIt(t *testing.T) {
	w := world.New(t)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
	s, sale := w.Start(), seckill.Sale{ID: "tea", Stock: 1}
	s.MustCreate(sale)
	order := s.MustBuy("tea", "ann")
	seen := s.DrainToParked()[0]

	expect.Equal(t, "discarded", s.MustDiscardParked(seen), true)

	expect.Equal(t, "discarded again", s.MustDiscardParked(seen), false)
	s.MustDrain()
	s.WantOrders(order)
	s.WantUnits("tea", world.Units{Confirmed: 1})
	expect.Equal(t, "the audit's finding", s.MustAudit("tea", world.Stream()).Differences[0].Kind, "not_saved")
	w.Sink.Heal()
	s.MustRestore(sale)
	s.MustDrain()
	w.WantSaved(order)
}

func TestDiscardKeepsAnEntryThatHasChanged(t *testing.T) {
	for name, change := range map[string]struct {
		do        func(*world.World, *world.Instance, seckill.Order)
		discarded bool
	}{
		"only its time": {func(_ *world.World, s *world.Instance, _ seckill.Order) { s.MustRetryParked() }, true},
		"its state":     {func(_ *world.World, s *world.Instance, o seckill.Order) { s.Must(s.Confirm(ctx, o.ID)) }, false},
		"its reason": {func(w *world.World, s *world.Instance, _ seckill.Order) {
			w.Sink.Reject(seckill.Permanent(errors.New("another fault")), world.AnyOrder)
			s.MustRetryParked()
		}, false},
	} {
		for when, inFlight := range map[string]bool{"before the call": false, "during the call": true} {
			t.Run(name+" "+when, func(t *testing.T) {
				w := world.New(t)
				w.Redis.Freeze()
				w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
				s, operator := w.Start(), w.StartSeller()
				s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})
				order := s.MustBuy("tea", "ann")
				seen := s.DrainToParked()[0]
				held, release := operator.Client.Hold(world.ErrBadRow.Error())
				discarded := make(chan bool, 1)
				discard := func() { discarded <- operator.MustDiscardParked(seen) }
				if inFlight {
					go discard()
					<-held
				}

				w.Redis.Advance(time.Second)
				change.do(w, s, order)
				expect.Equal(t, "it is parked anew", s.DrainToParked()[0].ParkedAt.After(seen.ParkedAt), true)
				release()
				if !inFlight {
					discard()
				}

				expect.Equal(t, "discarded", <-discarded, change.discarded)
				expect.Equal(t, "it is gone", s.MustQueueStats().Parked == 0, change.discarded)
			})
		}
	}
}

func TestPermanentKeepsItsCause(t *testing.T) {
	err := seckill.Permanent(world.ErrBadRow)

	expect.Equal(t, "errors.Is", errors.Is(err, world.ErrBadRow), true)
	expect.Contains(t, err.Error(), world.ErrBadRow.Error())
	expect.Err(t, seckill.Permanent(nil), nil)
}

func TestCallsForOneParkedOrderCostTheSameBesideMany(t *testing.T) {
	w := world.NewCounting(t)
	w.Partitions = 1
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1e6})
	costsBeside := func(count int) map[string]world.Cost {
		name := "beside " + strconv.Itoa(count)
		s.MustBuyMany("tea", name, count)
		s.MustCreate(seckill.Sale{ID: name})
		w.Redis.Do("XADD", w.Redis.Partition("tea")+"queue", "*", "1", "junk")
		worker := w.Start()
		parked := worker.DrainToParked()
		worker.MustClose()
		i := slices.IndexFunc(parked, func(p seckill.ParkedOrder) bool { return p.Damaged != nil })
		damaged := parked[i]
		parked = slices.Delete(parked, i, i+1)
		return map[string]world.Cost{
			"DiscardParked of damage":  w.CostOf(s, func() { expect.Equal(t, "discarded", s.MustDiscardParked(damaged), true) }),
			"DiscardParked":            w.CostOf(s, func() { expect.Equal(t, "discarded", s.MustDiscardParked(parked[len(parked)-1]), true) }),
			"RetryParked":              w.CostOf(s, func() { expect.Equal(t, "retried", s.MustRetryParked(parked[len(parked)-2].Order.ID), 1) }),
			"DeleteSale":               w.CostOf(s, func() { expect.Err(t, s.DeleteSale(ctx, name), nil) }),
			"DeleteSale of their sale": w.CostOf(s, func() { expect.Err(t, s.DeleteSale(ctx, "tea"), seckill.ErrSaleBusy) }),
		}
	}

	few, many := costsBeside(3), costsBeside(600)

	for call, cost := range many {
		if cost.Commands > few[call].Commands*3/2 || cost.Bytes > 2*few[call].Bytes {
			t.Errorf("%s takes %+v beside many, and %+v beside a few", call, cost, few[call])
		}
	}
}

func TestRetryingAllParkedOrdersHoldsOnlyAPageAtATime(t *testing.T) {
	const parked = 600
	w := world.New(t)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
	s, operator := w.Start(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: parked})
	s.MustBuyMany("tea", "fan", parked)
	s.DrainToParked()
	s.MustClose()
	var inHand, most atomic.Int64 // orders read since the last write
	operator.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		reply := send()
		if value, _ := reply.ToAny(); cmd.Runs("settle") {
			inHand.Store(0)
		} else if cmd.Runs("read_queue") {
			most.Store(max(most.Load(), inHand.Add(int64(strings.Count(fmt.Sprint(value), world.ErrBadRow.Error())))))
		}
		return reply
	})

	expect.Equal(t, "orders retried", operator.MustRetryParked(), parked)

	if n := most.Load(); n == 0 || n > parked/2 {
		t.Errorf("it read %d orders before it queued any", n)
	}
}
