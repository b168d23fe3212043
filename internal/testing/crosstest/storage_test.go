package crosstest

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestSalesAddNoKeys(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	before := w.Redis.Keys()

	w.MakeEveryKindOfWrite(s)

	expect.Equal(t, "keys", fmt.Sprint(w.Redis.Keys()), fmt.Sprint(before))
	expect.Equal(t, "keys for each partition", len(before), 6*w.Partitions)
}

func TestDefaultPrefixIsSeckill(t *testing.T) {
	t.Parallel()
	redis := testenv.StartMiniredis(t)
	redis.Prefix = "seckill"
	s, err := seckill.New(ctx, redis.Connect())
	expect.Err(t, err, nil)
	defer s.Close(ctx)

	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "tea"}), nil)

	expect.Equal(t, "the sale is under the prefix", redis.Number("HEXISTS", redis.Partition("tea")+"state", "stea"), 1)
}

func TestPrefixesShareNothing(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(), w.StartSeller(seckill.WithKeyPrefix(w.Redis.Prefix+":other"))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	order := s.MustBuy("tea", "ann")

	expect.Err(t, world.ErrOf(other.Order(ctx, order.ID)), seckill.ErrOrderNotFound)
	other.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	other.MustBuy("tea", "ann")

	s.MustDrain()
	w.WantSaved(order)
}

func TestSalesSpreadEvenlyOverAClustersSlots(t *testing.T) {
	w := world.New(t)
	w.Partitions = 16
	s := w.StartSeller()
	for i := range 160 {
		s.MustCreate(seckill.Sale{ID: strconv.Itoa(i)})
	}

	// Only a cluster client works out slots.
	commands := testenv.StartMiniredis(t).Connect().B()
	sixteenths := map[uint16]bool{}
	for _, key := range w.Redis.Keys() {
		if _, name := testenv.SplitKey(key); name == "sales" && w.Redis.Number("ZCARD", key) > 1 {
			get := commands.Get().Key(key).Build()
			sixteenths[get.Slot()/1024] = true
		}
	}

	expect.Equal(t, "sixteenths of the slots in use", len(sixteenths), 16)
}

// While a cluster moves a slot, a script that names a missing key has to wait.
func TestNoKeyHasATTLAndNoneVanishesWhenEmpty(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	var named sync.Map
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		for _, key := range cmd.Keys {
			named.Store(key, true)
		}
		return send()
	})

	w.MakeEveryKindOfWrite(s)
	s.MustCreate(seckill.Sale{ID: "unsold"})

	for _, key := range w.Redis.Keys() {
		expect.Equal(t, "the TTL of "+key, w.Redis.Number("PTTL", key), -1)
	}
	for key := range named.Range {
		expect.Equal(t, key.(string)+" exists", w.Redis.Number("EXISTS", key.(string)), 1)
	}
}

func TestUnreadableOrderIsAnErrorAndNeverMisread(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 5}
	s.MustCreate(sale)
	order := s.MustBuy("tea", "ann", seckill.Metadata("gift"))
	s.MustDrain()
	blocks := w.Redis.Partition("tea") + "state"
	fields, err := w.Redis.Do("HGETALL", blocks).AsStrMap()
	expect.Err(t, err, nil)

	for field, block := range fields {
		if cutShort, _, found := strings.Cut(block, "gift"); found {
			w.Redis.Do("HSET", blocks, field, cutShort)
		}
	}

	expect.Err(t, world.ErrOf(s.Order(ctx, order.ID)), seckill.ErrSaleDamaged)
	expect.Err(t, world.ErrOf(s.Refund(ctx, order.ID)), seckill.ErrSaleDamaged)
	expect.Err(t, world.ErrOf(s.UserOrders(ctx, "tea", "ann")), seckill.ErrSaleDamaged)
	expect.Err(t, world.FirstErr(s.Orders(ctx, "tea")), seckill.ErrSaleDamaged)
	if report, err := s.Audit(ctx, "tea", nil); len(report.Differences) == 0 {
		expect.Err(t, err, seckill.ErrSaleDamaged)
	}
}

// damage puts something else in place of a sale's remaining units.
func damage(w *world.World, saleID, remaining string) {
	state := w.Redis.Partition(saleID) + "state"
	_, rest, _ := strings.Cut(w.Redis.Text("HGET", state, "s"+saleID), " ")
	w.Redis.Do("HSET", state, "s"+saleID, remaining+" "+rest)
}

func TestSalesWalksPastADamagedSale(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{})
	total := len(expect.Collect(t, s.Sales(ctx)))

	damage(w, "tea", "many")

	outcomes := world.Tally{}
	for status, err := range s.Sales(ctx) {
		outcomes[seckill.ErrorCode(err)]++
		if err != nil {
			expect.Equal(t, "a damaged sale's status", status, seckill.SaleStatus{Sale: seckill.Sale{ID: "tea"}})
		}
	}
	world.WantOutcomes(t, outcomes, world.Tally{"ok": total - 1, "sale_damaged": 1})
}

// A script that fails halfway does not roll back, so it must check first.
func TestKeyOfTheWrongTypeFailsAWriteAndChangesNothing(t *testing.T) {
	for _, name := range []string{"state", "queue", "due"} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			s := w.StartSeller(seckill.WithRefusalTTL(0))
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour})
			order := s.MustBuy("tea", "ann")
			key, due := w.Redis.Partition("tea")+name, w.Redis.Partition("tea")+"due"
			// RENAME swaps the value at one stroke.
			w.Redis.Do("RPUSH", key+":list", "someone else's data")
			w.Redis.Do("RENAME", key+":list", key)
			t.Cleanup(func() { s.Kill() }) // Close would report the key

			before := w.Snapshot()

			world.WantDefiniteFailure(t, world.ErrOf(s.Buy(ctx, "tea", "bob")))
			if name != "due" { // only purchases and the sweep use it
				world.WantDefiniteFailure(t, world.ErrOf(s.Cancel(ctx, order.ID)))
			}
			w.Redis.Advance(time.Hour)
			expired, _ := s.ExpireDue(ctx) // it may report the key or pass over it

			expect.Equal(t, "orders expired", expired, 0)
			// A failed purchase may leave a deadline without a block, which the sweep drops. None may be lost.
			after := w.Snapshot()
			expect.Contains(t, after[due], strings.TrimSuffix(before[due], "]"))
			after[due] = before[due]
			expect.Equal(t, "the other data", fmt.Sprint(after), fmt.Sprint(before))
		})
	}
}

func TestDamagedSaleSparesThoseInItsBatch(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	sale := seckill.Sale{ID: "tea", Stock: 100}
	s.MustCreate(sale)
	partition := w.Redis.Partition("tea")
	sales := []string{"tea", w.CreateNeighbour(s, partition, sale)}
	damage(w, "tea", "many")

	_, outcomes := world.Crowd(200, func(i int) (seckill.Order, error) { return s.Buy(ctx, sales[i%2], world.User(i)) })

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 100, "sale_damaged": 100})
}

func TestStockThatIsNoNumberSellsNothing(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})

	for _, stock := range []string{"", "many", "2.5", "1e3", "0x10", "inf", "nan"} {
		damage(w, "tea", stock)
		w.WantUnchanged(func() {
			expect.Equal(t, "with stock "+stock, seckill.ErrorCode(world.ErrOf(s.Buy(ctx, "tea", "ann"))), "sale_damaged")
		})
	}
}

func TestUnknownFormatIsRefusedAndNeverTrimmed(t *testing.T) {
	w := world.New(t)
	entered, release := w.Sink.Block()
	defer release()
	s := w.Start(seckill.WithSinkTimeout(time.Hour))
	sale := seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour}
	s.MustCreate(sale)
	order := s.MustBuy("tea", "ann")
	state := w.Redis.Partition("tea") + "state"
	expect.Receive(t, entered)

	head := "4" + w.Redis.Text("HGET", state, "h")[1:]
	w.Redis.Do("HSET", state, "h", head)

	w.WantUnchanged(func() {
		release()
		w.Redis.Advance(time.Hour)
		for _, err := range []error{
			world.ErrOf(s.Buy(ctx, "tea", "bob")),
			world.ErrOf(s.Cancel(ctx, order.ID)),
			world.ErrOf(s.Order(ctx, order.ID)),
			world.ErrOf(s.Status(ctx, "tea")),
			world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetStock(9))),
			world.ErrOf(s.ExpireDue(ctx)),
			world.ErrOf(s.Restore(ctx, sale, world.Stream())),
			s.DeleteSale(ctx, "tea"),
			world.ErrOf(seckill.New(ctx, s.Client, seckill.WithKeyPrefix(w.Redis.Prefix), seckill.WithLogger(slog.New(slog.DiscardHandler)))),
		} {
			world.WantDefiniteFailure(t, err)
			expect.Contains(t, err.Error(), "format")
		}
		expect.Eventually(t, "the worker reports the format", func() bool { return len(s.Log.Lines("format")) > 0 })
		s.Kill()
	})
	expect.Equal(t, "the stored head", w.Redis.Text("HGET", state, "h"), head)
}

func TestInstanceWithoutRecoveryGetsOverAWipe(t *testing.T) {
	w := world.New(t)
	s := w.Start(seckill.WithoutRecovery())
	sale := seckill.Sale{ID: "tea", Stock: 5}
	s.MustCreate(sale)
	before := s.MustBuy("tea", "ann")
	s.MustDrain()

	w.Redis.Wipe()

	expect.Err(t, world.ErrOf(s.Status(ctx, "tea")), seckill.ErrSaleNotFound)
	expect.Err(t, world.ErrOf(s.Order(ctx, before.ID)), seckill.ErrOrderNotFound)
	s.MustDrain()
	s.MustCreate(sale)
	after := s.MustBuy("tea", "ann")
	s.MustDrain()
	w.WantSaved(before, after)
	expect.Contains(t, w.Redis.Text("HGET", w.Redis.Partition("tea")+"state", "h"), fmt.Sprintf("3:%d:", w.Partitions))
}
