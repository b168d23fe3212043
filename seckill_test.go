package seckill_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

var ctx = context.Background()

func TestMain(m *testing.M) { world.Main(m) }

func TestWinnerGetsAnOrderThatReachesTheSink(t *testing.T) {
	w := world.New(t)
	now := w.Redis.Freeze()
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})

	order := s.MustBuy("tea", "ann", seckill.IdempotencyKey("click-1"), seckill.Metadata(`{"size":"大"}`))

	expect.Equal(t, "order", order, seckill.Order{
		ID: order.ID, SaleID: "tea", UserID: "ann", Quantity: 1, State: seckill.Confirmed,
		CreatedAt: now, UpdatedAt: now, IdempotencyKey: "click-1", Metadata: `{"size":"大"}`, SaleStock: 10,
	})
	s.WantUnits("tea", world.Units{Remaining: 9, Confirmed: 1})
	s.MustDrain()
	w.WantSaved(order)
}

func TestThousandUsersRaceForTenUnits(t *testing.T) {
	w := world.New(t)
	// With no refusals from memory, Redis decides every attempt.
	instances := []*world.Instance{w.Start(seckill.WithRefusalTTL(0)), w.Start()}
	instances[0].MustCreate(seckill.Sale{ID: "tea", Stock: 10})

	winners, outcomes := world.Crowd(1000, func(i int) (seckill.Order, error) {
		return instances[i%2].Buy(ctx, "tea", world.User(i))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 10, "out_of_stock": 990})
	instances[0].WantUnits("tea", world.Units{Confirmed: 10})
	instances[0].MustDrain()
	w.WantSaved(winners...)
}

func TestOneEagerUserGetsOneUnit(t *testing.T) {
	w := world.New(t)
	start := w.Redis.Freeze().Add(time.Hour)
	s := w.Start(seckill.WithRefusalTTL(0))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, StartsAt: start})
	buy := func(int) (seckill.Order, error) { return s.Buy(ctx, "tea", "ann") }

	_, early := world.Crowd(50, buy)
	w.Redis.Set(start)
	_, inTime := world.Crowd(100, buy)

	world.WantOutcomes(t, early, world.Tally{"not_started": 50})
	world.WantOutcomes(t, inTime, world.Tally{"ok": 1, "duplicate_order": 99})
	s.WantUnits("tea", world.Units{Remaining: 9, Confirmed: 1})
}

func TestBuyingFromAnUnknownSaleWritesNothing(t *testing.T) {
	w := world.New(t)
	s := w.Start()

	w.WantUnchanged(func() {
		s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann")
		s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann", seckill.IdempotencyKey("click-1"))
	})
}

func TestStartUpCodeDoesNotRefillASale(t *testing.T) {
	w := world.New(t)
	sale := seckill.Sale{ID: "tea", Stock: 10}
	first := w.Start()
	first.MustCreate(sale)
	first.MustBuyMany("tea", "fan", 6)
	first.MustClose()

	second := w.Start()

	expect.Err(t, second.CreateSale(ctx, sale), seckill.ErrSaleExists)
	second.WantUnits("tea", world.Units{Remaining: 4, Confirmed: 6})
	second.WantRefusal(seckill.ErrDuplicateOrder, "tea", "fan-0")
}

func TestOneInstanceSellsAndAnotherSaves(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 30})
	early := seller.MustBuyMany("tea", "early", 20)

	w.Start()
	late := seller.MustBuyMany("tea", "late", 10)

	seller.MustDrain()
	w.WantSaved(append(early, late...)...)
}

func TestWinnerSeesTheOrderWhileTheSinkIsDown(t *testing.T) {
	w := world.New(t)
	w.Sink.GoDown()
	s, other := w.Start(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	order := s.MustBuy("tea", "ann")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")

	orders, err := other.UserOrders(ctx, "tea", "ann")

	expect.Err(t, err, nil)
	world.WantSameOrders(t, orders, []seckill.Order{order})
	other.WantOrders(order)
	w.WantSaved()
}

func TestManySalesAtOnceKeepTheirOwnStockAndBuyers(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	const sales, stock, users = 40, 3, 5
	saleID := func(i int) string { return "sale-" + strconv.Itoa(i%sales) }
	for i := range sales {
		s.MustCreate(seckill.Sale{ID: saleID(i), Stock: stock})
	}

	winners, outcomes := world.Crowd(sales*users, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, saleID(i), world.User(i/sales))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": sales * stock, "out_of_stock": sales * (users - stock)})
	for i := range sales {
		s.WantUnits(saleID(i), world.Units{Confirmed: stock})
	}
	s.WantOrders(winners...)
	s.MustDrain()
	w.WantSaved(winners...)
}

func TestNewRefusesBadOptions(t *testing.T) {
	w := world.New(t)
	client := w.Redis.Connect()

	for _, bad := range []struct {
		name   string
		option seckill.Option
	}{
		{"prefix", seckill.WithKeyPrefix("")},
		{"prefix", seckill.WithKeyPrefix("a{b")},
		{"prefix", seckill.WithKeyPrefix("a}b")},
		{"timeout", seckill.WithTimeout(0)},
		{"timeout", seckill.WithTimeout(-time.Second)},
		{"sinkTimeout", seckill.WithSinkTimeout(0)},
		{"refusalTTL", seckill.WithRefusalTTL(-1)},
		{"sink", seckill.WithOrderSink(seckill.OrderSinkFunc(nil))},
		{"sink", seckill.WithOrderSink((*world.Sink)(nil))},
		{"source", seckill.WithRecovery((*world.Recovery)(nil))},
		{"partitions", seckill.WithPartitions(0)},
		{"partitions", seckill.WithPartitions(8)},
		{"option", nil},
		{"replicas", seckill.WithMinReplicas(-1)},
	} {
		world.WantInvalid(t, world.ErrOf(seckill.New(ctx, client, seckill.WithKeyPrefix(w.Redis.Prefix), bad.option)), bad.name)
	}
	world.WantInvalid(t, world.ErrOf(seckill.New(ctx, nil)), "client")
	expect.Equal(t, "keys written", len(w.Redis.Keys()), 0)
}

func TestNewsContextBoundsOnlyTheStart(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	start, endStart := context.WithCancel(ctx)
	s, err := seckill.New(start, w.Redis.Connect(), seckill.WithKeyPrefix(w.Redis.Prefix), seckill.WithOrderSink(w.Sink))
	expect.Err(t, err, nil)
	defer s.Close(ctx)

	endStart()

	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	order := seller.MustBuy("tea", "ann")
	expect.Err(t, s.Drain(world.Within(t, expect.Patience)), nil)
	w.WantSaved(order)
	expect.Err(t, world.ErrOf(seckill.New(start, seller.Client, seckill.WithKeyPrefix(w.Redis.Prefix))), context.Canceled)
}

// withDeadReplica is a client that knows one more node, which cannot be reached.
type withDeadReplica struct {
	rueidis.Client
	dead rueidis.Client
}

func (c withDeadReplica) Nodes() map[string]rueidis.Client {
	nodes := c.Client.Nodes()
	nodes["dead replica"] = c.dead
	return nodes
}

func TestNewPassesOverADeadReplica(t *testing.T) {
	w := world.New(t)
	w.StartSeller()
	dead := w.Redis.Connect()
	dead.Close()

	s, err := seckill.New(ctx, withDeadReplica{w.Redis.Connect(), dead}, seckill.WithKeyPrefix(w.Redis.Prefix))

	expect.Err(t, err, nil)
	expect.Err(t, s.Close(ctx), nil)
}

func TestIdleInstanceSendsFewCommandsHoweverManySalesThereAre(t *testing.T) {
	const heartbeats = 10 // which take a second each by default
	w := world.NewCounting(t)
	w.Partitions = 1
	creator := w.StartSeller()
	for i := range 100 {
		creator.MustCreate(seckill.Sale{ID: world.User(i), Stock: 1, PayWithin: time.Hour, Line: i%2 == 0})
	}
	creator.MustClose()
	w.Hold = 200 * time.Millisecond
	s := w.Recovery().Start()
	counts := make(chan int, 1000) // of commands, before each heartbeat
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if cmd.Runs("look") {
			counts <- w.Redis.Commands()
		}
		return send()
	})

	// It first learns of the sales, and compares them with its source.
	expect.Eventually(t, "heartbeats take at most 30 commands each", func() bool {
		first, last := expect.Receive(t, counts), 0
		for range heartbeats {
			last = expect.Receive(t, counts)
		}
		return last-first <= 30*heartbeats
	})
}
