package seckill_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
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

func TestUsersWithManyOrdersAreAllAnswered(t *testing.T) {
	const users, ordersEach = 12, 250 // together more than one run reads
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1e6, PerUserLimit: 1000})
	key := func(i int) seckill.BuyOption { return seckill.IdempotencyKey(strconv.Itoa(i)) }
	orders, outcomes := world.Crowd(users*ordersEach, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, "tea", world.User(i/ordersEach), key(i))
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": users * ordersEach})

	repeats, _ := world.Crowd(200, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, "tea", world.User(i%users), key(i%users*ordersEach+i))
	})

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

func TestUsersOldOrdersDoNotMakeTheirCallsDear(t *testing.T) {
	const old = 990
	w := world.NewCounting(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2000, PerUserLimit: 1000})
	key := func(i int) seckill.BuyOption { return seckill.IdempotencyKey("click-" + strconv.Itoa(i)) }
	// Long metadata gives each order a block of its own.
	orders, outcomes := world.Crowd(old, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, "tea", "regular", key(i), seckill.Metadata(strings.Repeat("x", 1024)))
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": old})
	newcomer := w.CostOf(s, func() { s.MustBuy("tea", "newcomer", key(0)) })

	for name, call := range map[string]func(){
		"a new key": func() { s.MustBuy("tea", "regular", key(old)) },
		"a repeated key": func() {
			expect.Equal(t, "the repeat is old", slices.Contains(orders, s.MustBuy("tea", "regular", key(500))), true)
		},
		"UserOrders": func() {
			found, err := s.UserOrders(ctx, "tea", "regular")
			expect.Err(t, err, nil)
			expect.Equal(t, "all are found", len(found) >= old, true)
		},
	} {
		if cost := w.CostOf(s, call); cost.Commands > 3*newcomer.Commands {
			t.Errorf("%s takes %d commands, and a newcomer's purchase %d", name, cost.Commands, newcomer.Commands)
		}
	}
}

// Some proxies take all from a key's first brace to its last for its hash tag.
func TestNoIDIsPartOfAKey(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	const id = "odd}{id}"
	fixedKey := regexp.MustCompile("^" + w.Redis.Prefix + `:\{[a-z]+\}:v3:(state|queue|due|lines|sales|parked)$`)
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		for _, key := range cmd.Keys {
			if !fixedKey.MatchString(key) {
				t.Errorf("a script has the key %q", key)
			}
		}
		return send()
	})

	s.WantRefusal(seckill.ErrSaleNotFound, id, id)
	s.MustCreate(seckill.Sale{ID: id, Stock: 1, Line: true})
	order := s.MustBuy(id, id, quota(id, 1), seckill.IdempotencyKey(id))
	s.MustJoin(id, "ann}")
	s.Must(s.Refund(ctx, order.ID))
	s.MustServe(id)
	s.MustDrain()

	expect.Equal(t, "orders saved", len(w.Sink.Orders()), 2)
	for _, key := range w.Redis.Keys() {
		expect.Equal(t, key+" is one of the fixed keys", fixedKey.MatchString(key), true)
	}
}

func TestMistypedSaleFailsNoPurchaseThatSharesItsBatch(t *testing.T) {
	w := world.New(t)
	w.Partitions = 1
	s := w.StartSeller(seckill.WithRefusalTTL(0))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 200})

	_, outcomes := world.Crowd(400, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, []string{"tea", "tea}", "tea", "{tea}"}[i%4], world.User(i))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 200, "sale_not_found": 200})
}

func TestCrossSlotErrorIsADefiniteRefusal(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller(seckill.WithTimeout(5 * time.Second))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	proxy := w.Redis.Connect()
	s.Client.Inject(func(ctx context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if !cmd.Runs("seckill") {
			return send()
		}
		const refuse = `return redis.error_reply("CROSSSLOT Keys in request don't hash to the same slot")`
		return proxy.Do(ctx, proxy.B().Eval().Script(refuse).Numkeys(1).Key(cmd.Keys[0]).Build())
	})

	_, err := s.Buy(ctx, "tea", "ann")

	world.WantDefiniteFailure(t, err)
	expect.Contains(t, err.Error(), "CROSSSLOT")
}
