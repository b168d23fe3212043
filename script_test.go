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

// Each step adds a reason to refuse, which must outrank all the earlier ones.
func TestBuyChecksInOrder(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start(seckill.WithRefusalTTL(0))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	key := seckill.IdempotencyKey("click-1")
	first := s.MustBuy("tea", "ann", key)

	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
	s.MustBuy("tea", "bob")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")
	s.MustUpdate("tea", seckill.SetWindow(now.Add(time.Hour), time.Time{}))
	s.WantRefusal(seckill.ErrNotStarted, "tea", "ann")
	s.MustUpdate("tea", seckill.SetWindow(time.Time{}, now.Add(-time.Hour)))
	s.WantRefusal(seckill.ErrEnded, "tea", "ann")
	s.MustUpdate("tea", seckill.SetPaused(true))
	s.WantRefusal(seckill.ErrPaused, "tea", "ann")
	expect.Equal(t, "the repeat", s.MustBuy("tea", "ann", key), first)
	s.WantRefusal(seckill.ErrInvalid, "tea", "ann", key, seckill.Quantity(0))
}

func TestWindowIncludesItsStartAndNotItsEnd(t *testing.T) {
	w := world.New(t)
	// Years from the host's clock, so only Redis's can open the sale.
	start := time.Date(2041, 11, 11, 0, 0, 0, 0, time.UTC)
	end := start.Add(time.Hour)
	s := w.Start(seckill.WithRefusalTTL(0))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, StartsAt: start, EndsAt: end})

	w.Redis.Set(start.Add(-time.Microsecond))
	s.WantRefusal(seckill.ErrNotStarted, "tea", "ann")
	w.Redis.Set(start)
	expect.Equal(t, "CreatedAt", s.MustBuy("tea", "ann").CreatedAt, start)
	w.Redis.Set(end.Add(-time.Microsecond))
	expect.Equal(t, "CreatedAt", s.MustBuy("tea", "bob").CreatedAt, end.Add(-time.Millisecond))
	w.Redis.Set(end)
	s.WantRefusal(seckill.ErrEnded, "tea", "cyd")
}

func TestAllowanceCountsUnits(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100, PerUserLimit: 5})

	s.WantRefusal(seckill.ErrLimitExceeded, "tea", "ann", seckill.Quantity(6))
	expect.Equal(t, "quantity", s.MustBuy("tea", "ann", seckill.Quantity(3)).Quantity, 3)
	s.WantRefusal(seckill.ErrLimitExceeded, "tea", "ann", seckill.Quantity(3))
	s.MustBuy("tea", "ann", seckill.Quantity(2))
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann", seckill.Quantity(2))
	s.WantUnits("tea", world.Units{Remaining: 95, Confirmed: 5})
}

func TestAllowanceHoldsWithinABatch(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1000, PerUserLimit: 5})

	_, outcomes := world.Crowd(200, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, "tea", world.User(i%10), seckill.Quantity(2))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 20, "limit_exceeded": 180})
	s.WantUnits("tea", world.Units{Remaining: 960, Confirmed: 40})
}

func TestQuantityIsAllOrNothing(t *testing.T) {
	s := world.New(t).Start(seckill.WithRefusalTTL(time.Hour))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 3, PerUserLimit: 10})

	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann", seckill.Quantity(4))
	s.WantUnits("tea", world.Units{Remaining: 3})
	// That refusal was not the whole sale's, so it is not remembered.
	s.MustBuy("tea", "ann", seckill.Quantity(3))
}

func TestRepeatedKeyReturnsTheOrderAsItStands(t *testing.T) {
	w := world.New(t)
	end := w.Redis.Freeze().Add(time.Minute)
	s, other := w.Start(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, EndsAt: end, PayWithin: time.Hour})
	key := seckill.IdempotencyKey("click-1")
	order := s.MustBuy("tea", "ann", key, seckill.Metadata("first"))

	expect.Equal(t, "once sold out", other.MustBuy("tea", "ann", key, seckill.Metadata("second")), order)
	cancelled := s.Must(s.Cancel(ctx, order.ID))
	expect.Equal(t, "once cancelled", other.MustBuy("tea", "ann", key), cancelled)
	w.Redis.Set(end)
	expect.Equal(t, "once ended", other.MustBuy("tea", "ann", key), cancelled)

	s.WantUnits("tea", world.Units{Remaining: 1})
	s.MustDrain()
	expect.Equal(t, "states delivered", len(w.Sink.History()), 2)
}

func TestRepeatedKeyWithAnotherQuantityConflicts(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 10})
	key := seckill.IdempotencyKey("click-1")
	s.MustBuy("tea", "ann", key, seckill.Quantity(2))

	s.WantRefusal(seckill.ErrKeyConflict, "tea", "ann", key)
	s.WantUnits("tea", world.Units{Remaining: 8, Confirmed: 2})
}

func TestKeyBelongsToOneUserInOneSale(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 10}
	s.MustCreate(sale)
	neighbour := w.CreateNeighbour(s, w.Redis.Partition("tea"), sale)

	s.MustBuy("tea", "ann", seckill.IdempotencyKey("k1"))
	s.MustBuy("tea", "bob", seckill.IdempotencyKey("k1"))
	s.MustBuy(neighbour, "ann", seckill.IdempotencyKey("k1"))
	for _, otherKey := range []string{"k", "k11", "K1", "", ""} {
		s.MustBuy("tea", "ann", seckill.IdempotencyKey(otherKey))
	}

	s.WantUnits("tea", world.Units{Remaining: 3, Confirmed: 7})
	s.WantUnits(neighbour, world.Units{Remaining: 9, Confirmed: 1})
}

func TestConcurrentRepeatsOfAKeyShareOneOrder(t *testing.T) {
	w := world.New(t)
	instances := []*world.Instance{w.Start(), w.Start()}
	instances[0].MustCreate(seckill.Sale{ID: "tea", Stock: 100, PerUserLimit: 100})

	orders, outcomes := world.Crowd(200, func(i int) (seckill.Order, error) {
		return instances[i%2].Buy(ctx, "tea", world.User(i%25), seckill.IdempotencyKey("click-1"))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 200})
	instances[0].WantUnits("tea", world.Units{Remaining: 75, Confirmed: 25})
	instances[0].MustDrain()
	for _, order := range orders {
		expect.Equal(t, "the order is saved", w.Sink.Has(order), true)
	}
}

func TestRefusedKeyMayWinLater(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 0})
	key := seckill.IdempotencyKey("click-1")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann", key)

	s.MustUpdate("tea", seckill.SetStock(1))

	s.MustBuy("tea", "ann", key)
}

func TestCallerWhoHasLeftBuysNothing(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	left, leave := context.WithCancel(ctx)
	leave()

	_, err := s.Buy(left, "tea", "ann")

	expect.Err(t, err, context.Canceled)
	world.WantDefiniteFailure(t, err)
	s.MustBuy("tea", "bob")
}

// rueidis closes a shared connection when one command's deadline passes, so a
// caller's context must never be the one that a batch is sent with.
func TestOneCallersTroubleSparesTheOthers(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1000})

	_, outcomes := world.Crowd(600, func(i int) (seckill.Order, error) {
		switch i % 3 {
		case 0:
			return s.Buy(ctx, "tea", world.User(i))
		case 1:
			return s.Buy(ctx, "tea", world.User(i), seckill.Quantity(-1))
		}
		hurried, cancel := context.WithTimeout(ctx, time.Duration(i)*10*time.Microsecond)
		defer cancel()
		order, err := s.Buy(hurried, "tea", world.User(i))
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a hurried caller got %v", err)
		}
		return order, context.DeadlineExceeded
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 200, "invalid": 200, "timeout": 200})
}

func TestConcurrentPurchasesShareTripsToRedis(t *testing.T) {
	var events eventRecorder
	s := world.New(t).Start(seckill.WithHooks(events.hooks()))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1000})

	s.MustBuyMany("tea", "fan", 1000)

	batches := events.of("batch", "buy")
	if len(batches) > 250 {
		t.Errorf("1,000 concurrent purchases took %d trips", len(batches))
	}
	for _, batch := range batches {
		if batch.Size > 256 {
			t.Errorf("a batch of %d purchases", batch.Size)
		}
	}
}

func TestUsersWithManyOrdersAreAllAnsweredAFewToARun(t *testing.T) {
	const users, ordersEach = 12, 250 // together more than one run reads
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1e6, PerUserLimit: 1000})
	key := func(i int) seckill.BuyOption { return seckill.IdempotencyKey(strconv.Itoa(i)) }
	orders, outcomes := world.Crowd(users*ordersEach, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, "tea", world.User(i/ordersEach), key(i))
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": users * ordersEach})
	var postponed atomic.Bool
	s.Client.Inject(func(_ context.Context, _ testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		reply := send()
		if text, _ := reply.ToString(); strings.Contains(text, "\x00P\x00") {
			postponed.Store(true)
		}
		return reply
	})

	repeats, _ := world.Crowd(200, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, "tea", world.User(i%users), key(i%users*ordersEach+i))
	})

	expect.Equal(t, "some purchases were postponed", postponed.Load(), true)
	expect.Equal(t, "repeats answered", len(repeats), 200)
	for _, order := range repeats {
		expect.Equal(t, "the repeat is an order made before", slices.Contains(orders, order), true)
	}
	_, outcomes = world.Crowd(5*users, func(i int) (seckill.Order, error) {
		found, err := s.UserOrders(ctx, "tea", world.User(i%users))
		if err == nil && len(found) != ordersEach {
			err = fmt.Errorf("%d orders", len(found))
		}
		return seckill.Order{}, err
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 5 * users})
}

func TestUserIDsThatJSONMustEscapeStayApart(t *testing.T) {
	s := world.New(t).StartSeller()
	users := []string{`"`, `\`, `\u0041`, "A", `a","b`, "\t\n\x01\x7f", "\u2028", "🍵", `"]]`}
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})

	for _, user := range users {
		order := s.MustBuy("tea", user)
		found, err := s.UserOrders(ctx, "tea", user)
		expect.Err(t, err, nil)
		world.WantSameOrders(t, found, []seckill.Order{order})
	}
}
