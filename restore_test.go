package seckill_test

import (
	"context"
	"maps"
	"math/rand/v2"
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

// startForgetful returns an instance that leaves it to Restore to mend a loss.
func startForgetful(w *world.World, opts ...seckill.Option) *world.Instance {
	w.T.Helper()
	return w.Start(append(opts, seckill.WithoutRecovery())...)
}

func TestWipedSaleComesBackFromTheSink(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
	sale := seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour}
	s.MustCreate(sale)
	key := seckill.IdempotencyKey("click-1")
	orders := w.OrderInEachState(s, "tea", key, seckill.Metadata("gift"))
	s.MustDrain()
	w.Redis.Wipe()

	report := s.MustRestore(sale, w.Sink.Orders()...)

	expect.Equal(t, "report", report, seckill.RestoreReport{Added: 5})
	s.WantUnits("tea", world.Units{Remaining: 8, Pending: 1, Confirmed: 1})
	s.WantOrders(slices.Collect(maps.Values(orders))...)
	s.WantCleanAudit("tea", w.Sink.Orders()...)
	expect.Equal(t, "a second report", s.MustRestore(sale, w.Sink.Orders()...), seckill.RestoreReport{})

	s.WantRefusal(seckill.ErrPaused, "tea", "ann")
	s.MustUpdate("tea", seckill.SetPaused(false))
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "confirmed")
	s.WantRefusal(seckill.ErrDuplicateOrder, "tea", "pending")
	expect.Equal(t, "a repeated key", s.MustBuy("tea", "refunded", key), orders[seckill.Refunded])
	// The clock has stood still, so only Restore can have moved the IDs on.
	fresh := s.MustBuy("tea", "cancelled")
	for _, old := range orders {
		expect.Equal(t, "the new ID is the highest", fresh.ID > old.ID, true)
	}

	w.Redis.Advance(time.Hour)
	s.MustExpireDue()
	s.WantUnits("tea", world.Units{Remaining: 9, Confirmed: 1})
	s.MustDrain()
	s.WantCleanAudit("tea", w.Sink.Orders()...)
	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)
}

func TestLargeSaleIsRestoredFromOrdersInAnyOrder(t *testing.T) {
	w := world.New(t)
	var events eventRecorder
	s := startForgetful(w, seckill.WithHooks(events.hooks()))
	sale := seckill.Sale{ID: "tea", Stock: 3000, PerUserLimit: 2}
	s.MustCreate(sale)
	orders := append(s.MustBuyMany("tea", "fan", 1500), s.MustBuyMany("tea", "fan", 1000)...)
	s.MustDrain()
	w.Redis.Wipe()
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(orders), func(i, j int) { orders[i], orders[j] = orders[j], orders[i] })

	expect.Equal(t, "report", s.MustRestore(sale, orders...), seckill.RestoreReport{Added: 2500})

	s.WantUnits("tea", world.Units{Remaining: 500, Confirmed: 2500})
	s.WantCleanAudit("tea", orders...)
	for _, op := range []string{"Restore", "Audit"} {
		progress := events.of("progress", op)
		if len(progress) < 2 || progress[0].SaleID != "tea" || progress[len(progress)-1].Size < 2000 {
			t.Errorf("%s reported this progress: %+v", op, progress)
		}
	}
}

func TestRestoreMergesBySupersedesAndKeepsSettings(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := startForgetful(w)
	sale := seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 1, PayWithin: time.Hour}
	s.MustCreate(sale)
	behind, ahead := s.MustBuy("tea", "ann"), s.MustBuy("tea", "bob")
	paidInRedis := s.Must(s.Confirm(ctx, ahead.ID))
	s.Must(s.Cancel(ctx, behind.ID))
	s.MustDrain()
	paidInSQL := behind
	paidInSQL.State, paidInSQL.UpdatedAt = seckill.Confirmed, w.Redis.Advance(time.Second)

	report := s.MustRestore(seckill.Sale{ID: "tea", Stock: 99, PerUserLimit: 9}, paidInSQL, ahead, behind)

	expect.Equal(t, "report", report, seckill.RestoreReport{Updated: 1})
	s.WantOrders(paidInSQL, paidInRedis)
	s.WantUnits("tea", world.Units{Remaining: 8, Confirmed: 2})
	expect.Equal(t, "settings", s.MustStatus("tea").Sale, sale)
	expect.Equal(t, "paused", s.MustStatus("tea").Paused, true)
}

func TestRestoreQueuesOnlyWhatIsNeitherSavedNorOnItsWay(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 10}
	s.MustCreate(sale)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.OrdersOf("parked"))
	saved, stale := s.MustBuy("tea", "saved"), s.MustBuy("tea", "stale")
	orders := []seckill.Order{s.Must(s.Refund(ctx, stale.ID)), s.MustBuy("tea", "lacking")}
	s.MustBuy("tea", "parked")
	s.DrainToParked()
	s.MustClose()
	s = w.StartSeller()
	orders = append(orders, s.MustBuy("tea", "queued"))

	s.MustRestore(sale, saved, stale)

	expect.Equal(t, "queued", s.MustQueueStats().Queued, 3)
	w.Sink = world.NewSink()
	w.Start().DrainToParked()
	w.WantSaved(orders...)
}

func TestRestoreQueuesARefundBeforeTheResaleOfItsUnit(t *testing.T) {
	w := world.New(t)
	seller := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 20}
	seller.MustCreate(sale)
	for _, order := range seller.MustBuyMany("tea", "returns", 20) {
		seller.Must(seller.Refund(ctx, order.ID))
	}
	seller.MustBuyMany("tea", "keeps", 20)
	seller.MustDrain()
	seller.MustClose()
	w.Sink = world.NewSink()
	s := w.Start()

	expect.Err(t, world.ErrOf(s.Restore(ctx, sale, nil)), nil)
	s.MustDrain()

	var states []seckill.State
	for _, order := range w.Sink.History() {
		states = append(states, order.State)
	}
	expect.Equal(t, "deliveries", len(states), 40)
	expect.Equal(t, "the first resale's turn", slices.Index(states, seckill.Confirmed), 20)
}

func TestRestoreReportsAnOversoldSale(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
	sale := seckill.Sale{ID: "tea", Stock: 3}
	s.MustCreate(sale)
	forgotten := s.MustBuyMany("tea", "early", 3)
	s.MustDrain()
	w.Redis.Wipe()
	s.MustCreate(sale)
	s.MustBuyMany("tea", "late", 2)
	s.MustDrain()

	report := s.MustRestore(sale, w.Sink.Orders()...)

	expect.Equal(t, "report", report, seckill.RestoreReport{Added: 3, Oversold: 2})
	s.WantUnits("tea", world.Units{Remaining: -2, Confirmed: 5})
	s.MustUpdate("tea", seckill.SetPaused(false))
	for _, order := range forgotten {
		s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")
		s.Must(s.Refund(ctx, order.ID))
	}
	s.MustBuy("tea", "ann")
}

func TestSaleIsBusyUntilARestoreFinishes(t *testing.T) {
	w := world.New(t)
	s, other := startForgetful(w), w.StartSeller(seckill.WithoutRecovery())
	sale := seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour}
	s.MustCreate(sale)
	orders := s.MustBuyMany("tea", "fan", 4)
	s.MustDrain()

	expect.Err(t, world.ErrOf(s.Restore(ctx, sale, world.BrokenStream(orders[:2]...))), world.ErrDatabaseDown)

	other.WantRefusal(seckill.ErrSaleBusy, "tea", "ann")
	expect.Err(t, world.ErrOf(other.Status(ctx, "tea")), seckill.ErrSaleBusy)
	expect.Err(t, world.ErrOf(other.UpdateSale(ctx, "tea", seckill.SetPaused(false))), seckill.ErrSaleBusy)
	expect.Err(t, world.ErrOf(other.Confirm(ctx, orders[0].ID)), seckill.ErrSaleBusy)
	expect.Err(t, other.DeleteSale(ctx, "tea"), seckill.ErrSaleBusy)
	expect.Err(t, other.CreateSale(ctx, sale), seckill.ErrSaleExists)
	expect.Err(t, world.FirstErr(other.Sales(ctx)), seckill.ErrSaleBusy)
	w.Redis.Advance(2 * time.Hour)
	other.MustExpireDue()

	other.MustRestore(sale, orders...)
	expect.Equal(t, "holds that expire, though they could not be paid", other.MustExpireDue(), 0)
	w.Redis.Advance(time.Hour)
	other.MustExpireDue()
	s.WantUnits("tea", world.Units{Remaining: 10})
}

// The connection dies after the first script call, then after the second, and
// so on, until one attempt gets to the end.
func TestRestoreMayCrashAtAnyStep(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
	sale := seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour}
	s.MustCreate(sale)
	w.OrderInEachState(s, "tea")
	s.MustDrain()
	saved := w.Sink.Orders()
	crasher := w.StartSeller(seckill.WithoutRecovery(), seckill.WithTimeout(2*time.Second)) // its cleaning up gets no answer either

	for steps, finished := int64(1), false; !finished; steps++ {
		w.Redis.Wipe()
		process, crash := context.WithCancel(ctx)
		var calls atomic.Int64
		crasher.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
			if cmd.Runs("manage", "merge", "settings", "settle", "read_sales", "read_orders") && calls.Add(1) > steps {
				crash()
				return testenv.Dropped()
			}
			return send()
		})
		finished = world.ErrOf(crasher.Restore(process, sale, world.Stream(saved...))) == nil
		crash()

		s.MustRestore(sale, saved...)

		s.WantUnits("tea", world.Units{Remaining: 8, Pending: 1, Confirmed: 1})
		s.WantCleanAudit("tea", saved...)
	}
}

func TestRestoreAndAuditRefuseForeignOrders(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
	sale := seckill.Sale{ID: "tea", Stock: 10}
	s.MustCreate(sale)
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	good, ofAnotherSale := s.MustBuy("tea", "ann"), s.MustBuy("rice", "ann")
	s.MustDrain()
	w.Redis.Wipe()

	for name, spoil := range map[string]func(*seckill.Order){
		"another sale's":          func(o *seckill.Order) { *o = ofAnotherSale },
		"another partition's ID":  func(o *seckill.Order) { o.ID = ofAnotherSale.ID },
		"an auto-increment ID":    func(o *seckill.Order) { o.ID = good.ID & 0xfff },
		"no CreatedAt":            func(o *seckill.Order) { o.CreatedAt = time.Time{} },
		"a hold with no deadline": func(o *seckill.Order) { o.State = seckill.Pending },
		"no ID":                   func(o *seckill.Order) { o.ID = 0 },
		"a negative ID":           func(o *seckill.Order) { o.ID = -o.ID },
		"an unknown state":        func(o *seckill.Order) { o.State = "shipped" },
		"no quantity":             func(o *seckill.Order) { o.Quantity = 0 },
		"no user":                 func(o *seckill.Order) { o.UserID = "" },
		"a NUL in the user":       func(o *seckill.Order) { o.UserID = "\x00ann" },
		"metadata past the limit": func(o *seckill.Order) { o.Metadata = world.BadTexts(1024)[0] },
	} {
		bad := good
		spoil(&bad)
		expect.Equal(t, "Audit of "+name, seckill.ErrorCode(world.ErrOf(s.Audit(ctx, "tea", world.Stream(bad)))), "invalid")
		expect.Equal(t, "Restore of "+name, seckill.ErrorCode(world.ErrOf(s.Restore(ctx, sale, world.Stream(bad)))), "invalid")
	}

	expect.Equal(t, "report", s.MustRestore(sale, good), seckill.RestoreReport{Added: 1})
	s.WantUnits("tea", world.Units{Remaining: 9, Confirmed: 1})
}

func TestRestoreDoesNotTakeARoundedDeadlineForAnExtension(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller(seckill.WithoutRecovery())
	w.Redis.Advance(time.Second + 500*time.Millisecond - time.Duration(w.Redis.Freeze().Nanosecond()))
	sale := seckill.Sale{ID: "tea", Stock: 100, PayWithin: time.Hour}
	s.MustCreate(sale)
	first := s.MustBuy("tea", "ann")
	saved := first // as a database that keeps whole seconds has it
	saved.CreatedAt, saved.UpdatedAt = first.CreatedAt.Truncate(time.Second), first.UpdatedAt.Truncate(time.Second)
	saved.ExpiresAt = first.ExpiresAt.Round(time.Second)

	s.MustRestore(sale, saved)

	expect.Equal(t, "the order", s.Must(s.Order(ctx, first.ID)), first)
}

func TestFailedRestoreOfANewSaleLeavesNothingBehind(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 300})
	orders := s.MustBuyMany("tea", "fan", 300) // more than a page, so that some are merged
	s.MustDrain()
	w.Redis.Wipe()
	foreign := orders[0]
	foreign.ID = 1

	expect.Err(t, world.ErrOf(s.Restore(ctx, seckill.Sale{ID: "tea", Stock: 999}, world.Stream(append(orders, foreign)...))), seckill.ErrInvalid)

	s.WantRefusal(seckill.ErrSaleNotFound, "tea", "ann")
	expect.Err(t, world.ErrOf(s.Order(ctx, orders[0].ID)), seckill.ErrOrderNotFound)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	s.WantUnits("tea", world.Units{Remaining: 5})
	s.MustBuy("tea", orders[0].UserID)
}

func TestRestoreAllowsForTheLimitThatUsersBoughtUnder(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 3})
	order := s.MustBuy("tea", "ann", seckill.Quantity(3))
	w.Redis.Wipe()

	s.MustRestore(seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 1}, order)

	s.WantCleanAudit("tea", order)
	expect.Equal(t, "the limit", s.MustStatus("tea").PerUserLimit, 1)
}

func TestWalksEndWithAnErrorWhenRedisBecomesAnother(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain(seckill.WithOrderSink(w.Sink))
	sale := seckill.Sale{ID: "tea", Stock: 800}
	s.MustCreate(sale)
	orders := s.MustBuyMany("tea", "fan", 800, seckill.Metadata(strings.Repeat("x", 100)))
	s.MustDrain()
	failOver := func(position int) {
		if position == 300 {
			r.Through("tea", r.Restart)
		}
	}
	saved := func(yield func(seckill.Order, error) bool) {
		for i, order := range orders {
			if failOver(i); !yield(order, nil) {
				return
			}
		}
	}

	var walked int
	var err error
	for _, err = range s.Orders(ctx, "tea") {
		walked++
		failOver(walked)
	}
	expect.Err(t, err, seckill.ErrSaleBusy)
	expect.Err(t, world.ErrOf(s.Audit(ctx, "tea", saved)), seckill.ErrSaleBusy)
	expect.Err(t, world.ErrOf(s.Restore(ctx, sale, saved)), seckill.ErrSaleBusy)

	s.WantRefusal(seckill.ErrSaleBusy, "tea", "ann")
	s.MustRestore(sale, orders...)
	world.WantSameOrders(t, expect.Collect(t, s.Orders(ctx, "tea")), orders)
}
