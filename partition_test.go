package seckill_test

import (
	"context"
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

// partitionsIn returns how many partitions have keys.
func partitionsIn(w *world.World) int {
	return len(slices.DeleteFunc(w.Redis.Keys(), func(key string) bool { return !strings.HasSuffix(key, ":state") }))
}

func TestRedisKeepsTheNumberOfPartitionsThatItWasFirstGiven(t *testing.T) {
	for count, other := range map[int]int{1: 16, 16: 1} {
		t.Run(strconv.Itoa(count), func(t *testing.T) {
			w := world.New(t)
			first := w.StartSeller(seckill.WithPartitions(count))
			var orders []seckill.Order
			for i := range 20 {
				first.MustCreate(seckill.Sale{ID: world.User(i), Stock: 1})
				orders = append(orders, first.MustBuy(world.User(i), "ann"))
			}

			w.WantUnchanged(func() {
				_, err := seckill.New(ctx, first.Client, seckill.WithKeyPrefix(w.Redis.Prefix), seckill.WithPartitions(other))
				world.WantInvalid(t, err, "WithPartitions")
				expect.Contains(t, err.Error(), fmt.Sprintf("is %d in Redis", count))
			})
			w.Partitions = 0
			second := w.Start()

			second.WantOrders(orders...)
			for _, order := range orders {
				second.WantRefusal(seckill.ErrOutOfStock, order.SaleID, "bob")
			}
			second.MustDrain()
			w.WantSaved(orders...)
			expect.Equal(t, "partitions", partitionsIn(w), count)
		})
	}
}

// inMode is a client that reports a mode of its choice, since rueidis takes miniredis for a cluster.
type inMode struct {
	rueidis.Client
	mode rueidis.ClientMode
}

func (c inMode) Mode() rueidis.ClientMode { return c.mode }

func TestOnlyAClusterHasSixteenPartitionsByDefault(t *testing.T) {
	for mode, want := range map[rueidis.ClientMode]int{
		rueidis.ClientModeStandalone: 1, rueidis.ClientModeSentinel: 1, rueidis.ClientModeCluster: 16,
	} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			w := world.NewOn(t, testenv.StartMiniredis)

			s, err := seckill.New(ctx, inMode{w.Redis.Connect(), mode}, seckill.WithKeyPrefix(w.Redis.Prefix))

			expect.Err(t, err, nil)
			expect.Err(t, s.Close(ctx), nil)
			expect.Equal(t, "partitions", partitionsIn(w), want)
		})
	}
}

func TestInstanceStopsWhenAWipedRedisGetsTheOtherLayout(t *testing.T) {
	for count, other := range map[int]int{1: 16, 16: 1} {
		t.Run(strconv.Itoa(count), func(t *testing.T) {
			w := world.New(t)
			sale := seckill.Sale{ID: "tea", Stock: 1}
			old := w.StartSeller(seckill.WithPartitions(count))
			old.MustCreate(sale)
			old.Client.Inject(world.DropEverything)
			w.Redis.Wipe()
			s := w.StartSeller(seckill.WithPartitions(other))
			s.MustCreate(sale)

			old.Client.Inject(nil)

			expect.Eventually(t, "the old instance says why it cannot sell", func() bool {
				_, err := old.Buy(ctx, "tea", "ann")
				expect.Equal(t, "it has sold", err == nil, false)
				return strings.Contains(err.Error(), "WithPartitions")
			})
			expect.Equal(t, "partitions", partitionsIn(w), other)
			s.MustBuy("tea", "bob")
			world.WantInvalid(t, old.Close(ctx), "WithPartitions") // it could not hand its sale back
		})
	}
}

func TestUnitsThatComeBackClearOnlyTheirOwnSalesRefusal(t *testing.T) {
	w := world.New(t)
	w.Partitions = 1
	s, other := w.StartSeller(world.RememberForAnHour), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PerUserLimit: 9, PayWithin: time.Hour})
	s.MustCreate(seckill.Sale{ID: "rice"})
	order := s.MustBuy("tea", "ann")
	s.WantRefusal(seckill.ErrOutOfStock, "rice", "bob")
	other.MustUpdate("rice", seckill.AddStock(9)) // so only the memory refuses now

	for _, giveBack := range []func(){
		func() { s.Must(s.Cancel(ctx, order.ID)) },
		func() { s.Must(s.Refund(ctx, s.Must(s.Confirm(ctx, order.ID)).ID)) },
		func() { s.MustUpdate("tea", seckill.AddStock(1)) },
	} {
		s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
		giveBack()
		s.WantRefusal(seckill.ErrOutOfStock, "rice", "bob")
		order = s.MustBuy("tea", "ann")
	}
}

func TestSaleWhoseSavesFailHoldsOthersUpOnlyUntilItsOrdersAreParked(t *testing.T) {
	const sinkTimeout, rounds, doomedEach = 400 * time.Millisecond, 3, 100
	for name, c := range map[string]struct{ blocks, hasSavedBefore bool }{
		"they fail":                 {hasSavedBefore: true},
		"they fail from the start":  {},
		"they block":                {blocks: true, hasSavedBefore: true},
		"they block from the start": {blocks: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Partitions = 1
			s := w.Start(seckill.WithSinkTimeout(sinkTimeout))
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 1000})
			s.MustCreate(seckill.Sale{ID: "rice", Stock: 1000})
			var good []seckill.Order
			if c.hasSavedBefore {
				good = append(good, s.MustBuy("rice", "ann"))
				s.MustDrain()
			}
			var longWaits atomic.Int64
			w.Sink.Before(func(ctx context.Context, orders []seckill.Order) error {
				if !slices.ContainsFunc(orders, func(order seckill.Order) bool { return order.SaleID == "tea" }) {
					return nil
				}
				if c.blocks {
					if deadline, _ := ctx.Deadline(); time.Until(deadline) > sinkTimeout/2 {
						longWaits.Add(1)
					}
					<-ctx.Done()
				}
				return world.ErrBadRow
			})

			for round := range rounds {
				s.MustBuyMany("tea", strconv.Itoa(round), doomedEach)
				good = append(good, s.MustBuyMany("rice", strconv.Itoa(round), 10)...)
			}

			expect.Eventually(t, "the other sale's orders are saved", func() bool { return len(w.Sink.Orders()) == len(good) })
			if n := longWaits.Load(); n > doomedEach { // a few, unless the machine is busy
				t.Errorf("the other sale waited for %d calls that took the sink's whole timeout", n)
			}
			expect.Equal(t, "orders parked", len(s.DrainToParked()), rounds*doomedEach)
			w.WantSaved(good...)
		})
	}
}
