package crosstest

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

// closedSales makes one sale for each sale-wide refusal, and returns the errors by sale ID.
func closedSales(s *world.Instance) map[string]error {
	now := time.Now()
	s.MustCreate(seckill.Sale{ID: "sold-out"})
	s.MustCreate(seckill.Sale{ID: "early", Stock: 1, StartsAt: now.Add(24 * time.Hour)})
	s.MustCreate(seckill.Sale{ID: "late", Stock: 1, EndsAt: now.Add(-time.Hour)})
	s.MustCreate(seckill.Sale{ID: "paused", Stock: 1})
	s.MustUpdate("paused", seckill.SetPaused(true))
	return map[string]error{
		"sold-out": seckill.ErrOutOfStock, "early": seckill.ErrNotStarted, "late": seckill.ErrEnded,
		"paused": seckill.ErrPaused, "unknown": seckill.ErrSaleNotFound,
	}
}

func reopen(s *world.Instance, saleID string) {
	s.T.Helper()
	if saleID == "unknown" {
		s.MustCreate(seckill.Sale{ID: saleID, Stock: 2})
		return
	}
	s.MustUpdate(saleID, seckill.SetStock(2), seckill.SetWindow(time.Time{}, time.Time{}), seckill.SetPaused(false))
}

func TestSaleWideRefusalsAreRememberedUnlessTheCallHasAKey(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(world.RememberForAnHour), w.StartSeller()

	for saleID, refusal := range closedSales(other) {
		s.WantRefusal(refusal, saleID, "ann")
		reopen(other, saleID)

		s.WantRefusal(refusal, saleID, "bob")
		s.WantRefusal(seckill.ErrInvalid, saleID, "")
		s.MustBuy(saleID, "bob", seckill.IdempotencyKey("click-1"))
	}
}

func TestZeroTTLRemembersNothing(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(seckill.WithRefusalTTL(0)), w.StartSeller()

	for saleID, refusal := range closedSales(other) {
		s.WantRefusal(refusal, saleID, "ann")
		reopen(other, saleID)
		s.MustBuy(saleID, "ann")
	}
}

func TestOwnChangeToASaleClearsItsRefusal(t *testing.T) {
	s := world.New(t).Start(world.RememberForAnHour)

	for saleID, refusal := range closedSales(s) {
		s.WantRefusal(refusal, saleID, "ann")
		reopen(s, saleID)
		s.MustBuy(saleID, "ann")
	}
}

func TestOwnChangeToAnOrderClearsTheRefusal(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.Start(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Minute})
	sellOut := func() seckill.OrderID {
		t.Helper()
		order := s.MustBuy("tea", "ann")
		s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
		return order.ID
	}

	s.Must(s.Cancel(ctx, sellOut()))
	s.Must(s.Refund(ctx, s.Must(s.Confirm(ctx, sellOut())).ID))
	sellOut()
	w.Redis.Advance(time.Minute)
	expect.Eventually(t, "the sweep has put the unit on sale", func() bool { return world.ErrOf(s.Buy(ctx, "tea", "bob")) == nil })
}

func TestExpireDueClearsTheRefusalThoughTheSweepCameFirst(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.Start(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Minute})
	s.MustBuy("tea", "ann")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
	held, release := s.Client.HoldRepliesIf(testenv.Running("sweep"))
	defer release()
	w.Redis.Advance(time.Minute)
	expect.Receive(t, held)
	s.Client.Inject(nil) // which lets later sweeps pass

	s.MustExpireDue()

	s.MustBuy("tea", "bob")
}

func TestOwnDeleteAndRestoreReplaceTheRefusal(t *testing.T) {
	s := world.New(t).Start(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea"})
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")
	s.WantRefusal(seckill.ErrSaleNotFound, "rice", "ann")

	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)
	s.MustRestore(seckill.Sale{ID: "rice"})

	s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann")
	s.WantRefusal(seckill.ErrPaused, "rice", "ann")
}

func TestRefusalOlderThanOwnChangeIsNotRemembered(t *testing.T) {
	s := world.New(t).Start(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea"})
	held, release := s.Client.HoldReplies("slow-buyer")
	defer release()
	refused := world.InBackground(func() error { return world.ErrOf(s.Buy(ctx, "tea", "slow-buyer")) })
	expect.Receive(t, held)

	s.MustUpdate("tea", seckill.SetStock(1))
	release()

	expect.Err(t, expect.Receive(t, refused), seckill.ErrOutOfStock)
	s.MustBuy("tea", "ann")
}

func TestRestockThroughAnotherInstanceShowsWithinTheTTL(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea"})
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")

	other.MustUpdate("tea", seckill.SetStock(1))

	// The calls keep coming, and must not extend the default TTL of 100 ms.
	lapsed := time.Now().Add(110 * time.Millisecond)
	expect.Eventually(t, "the unit is sold", func() bool {
		asked := time.Now()
		_, err := s.Buy(ctx, "tea", "ann")
		if err != nil && asked.After(lapsed) {
			t.Fatalf("%v after the TTL: %v", asked.Sub(lapsed), err)
		}
		return err == nil
	})
}

func TestNotStartedIsNotRememberedPastTheStart(t *testing.T) {
	w := world.New(t)
	const wait = 50 * time.Millisecond
	// Redis's clock is a day ahead of the host's, which must not matter.
	start := w.Redis.Advance(24 * time.Hour).Add(wait)
	s := w.Start(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, StartsAt: start})
	s.WantRefusal(seckill.ErrNotStarted, "tea", "ann")

	time.Sleep(wait)
	w.Redis.Set(start)

	s.MustBuy("tea", "ann")
}

func TestOneUsersRefusalIsNotRemembered(t *testing.T) {
	s := world.New(t).Start(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	s.MustBuy("tea", "ann")

	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
	s.WantRefusal(seckill.ErrLimitExceeded, "tea", "bob", seckill.Quantity(2))

	s.MustBuy("tea", "bob")
}

// This test and the next measure the whole process, so they are not parallel.
func TestRememberedRefusalAllocatesNothing(t *testing.T) {
	s := world.NewOn(t, testenv.Start).StartSeller(world.RememberForAnHour)

	for saleID, refusal := range closedSales(s) {
		s.WantRefusal(refusal, saleID, "ann")
		// The average is rounded down, which absorbs the background work.
		allocations := testing.AllocsPerRun(100_000, func() {
			if _, err := s.Buy(context.Background(), saleID, "bob"); !errors.Is(err, refusal) {
				t.Fatalf("got %v, want %v", err, refusal)
			}
		})
		expect.Equal(t, "allocations for "+saleID, allocations, 0)
	}
}

func TestRefusalsOfMadeUpSalesUseBoundedMemory(t *testing.T) {
	s := world.NewOn(t, testenv.Start).StartSeller(world.RememberForAnHour)
	const perRound, atOnce = 10_000, 1000
	heapAfterRound := func(round int) int64 {
		for first := round * perRound; first < (round+1)*perRound; first += atOnce {
			_, outcomes := world.Crowd(atOnce, func(i int) (seckill.Order, error) {
				return s.Buy(ctx, strings.Repeat("x", 120)+strconv.Itoa(first+i), "ann")
			})
			world.WantOutcomes(t, outcomes, world.Tally{"sale_not_found": atOnce})
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC() // the second one empties sync.Pools
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc)
	}

	before := heapAfterRound(0)
	heapAfterRound(1)
	heapAfterRound(2)
	after := heapAfterRound(3) // enough rounds to stand out from miniredis's own buffers

	if grown := after - before; grown > 100*3*perRound {
		t.Errorf("%d more sale IDs of over 120 bytes took %d bytes", 3*perRound, grown)
	}
}

func TestFirstAttemptGetsTheRememberedRefusalAndARepeatDoesNot(t *testing.T) {
	s := world.New(t).StartSeller(seckill.WithRefusalTTL(time.Hour))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	key := seckill.IdempotencyKey("click-1")
	order := s.MustBuy("tea", "ann", key, seckill.FirstAttempt())
	expect.Equal(t, "a first attempt that Redis knows better", s.MustBuy("tea", "ann", key, seckill.FirstAttempt()), order)
	s.MustBuy("tea", "bob")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "cy", key, seckill.FirstAttempt())

	expect.Equal(t, "the repeat", s.MustBuy("tea", "ann", key), order)
	s.Client.Inject(world.DropEverything)
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "dee", key, seckill.FirstAttempt())
}
