// Package world is the fixture of the library's behaviour tests: a [World] is a
// Redis and a sink, and each [Instance] in it stands for one process of a host.
//
// A method named Must... makes a call that has to succeed, and one named
// Want... checks a result. Both end the test when they fail.
package world

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
)

var ctx = context.Background()

// Main is the TestMain of a package whose tests use worlds.
func Main(m *testing.M) {
	// The tests mostly wait, for leases and backoffs, so more can run at once
	// than there are cores. Under the race detector even idle instances keep
	// miniredis busy. The command line is parsed later, and overrides this.
	parallel := "8"
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		parallel = "3"
	}
	if err := flag.Set("test.parallel", parallel); err != nil {
		panic(err)
	}
	// miniredis builds a whole Lua interpreter for each script call.
	debug.SetGCPercent(300)
	m.Run()
}

// World is what a test's instances share: a Redis and a sink.
type World struct {
	T     *testing.T
	Redis *testenv.Redis
	Sink  *Sink
	// Hold is the least that a roll call lasts, and two heartbeats, for the instances that start from now on.
	Hold time.Duration
}

// New makes the test parallel, and fails it if it leaks a goroutine.
func New(t *testing.T) *World {
	t.Parallel()
	return NewOn(t, testenv.Start)
}

// NewOn does not make the test parallel.
func NewOn(t *testing.T, start func(testing.TB) *testenv.Redis) *World {
	testenv.WatchGoroutines(t)
	return &World{T: t, Redis: start(t), Sink: NewSink(), Hold: 2 * time.Second}
}

// Start returns an instance that sells and saves.
func (w *World) Start(opts ...seckill.Option) *Instance {
	w.T.Helper()
	return w.StartSeller(append([]seckill.Option{seckill.WithOrderSink(w.Sink)}, opts...)...)
}

// StartSeller returns an instance with no sink.
func (w *World) StartSeller(opts ...seckill.Option) *Instance {
	w.T.Helper()
	s := &Instance{T: w.T, Client: w.Redis.Connect(), Log: new(Log)}
	defaults := []seckill.Option{
		seckill.WithKeyPrefix(w.Redis.Prefix),
		seckill.WithLogger(slog.New(slog.NewTextHandler(s.Log, nil))),
		seckill.WithTimeout(expect.Patience),
	}
	if n, err := strconv.Atoi(os.Getenv(testenv.PartitionsVariable)); err == nil {
		defaults = append(defaults, seckill.WithPartitions(n))
	}
	var err error
	// On a busy machine, the start may not fit in a test's short WithTimeout.
	expect.Eventually(w.T, "New is in time", func() bool {
		s.Seckiller, err = seckill.New(run.WithTuning(ctx, run.Tuning{Hold: w.Hold}), s.Client, append(defaults, opts...)...)
		return !errors.Is(err, context.DeadlineExceeded)
	})
	expect.Err(w.T, err, nil)
	w.T.Cleanup(func() {
		s.Client.Inject(nil)
		s.Client.Resume()
		if err := s.Close(Within(w.T, expect.Patience)); err != nil {
			w.T.Errorf("Close: %v", err)
		}
		if w.T.Failed() {
			w.T.Logf("an instance's log:\n%s", strings.Join(s.Log.Lines(""), ""))
		}
	})
	return s
}

// Snapshot returns all data but the bookkeeping that idle instances also write.
func (w *World) Snapshot() map[string]string {
	w.T.Helper()
	return w.Redis.Contents(slices.DeleteFunc(w.Redis.Keys(), func(key string) bool { return strings.HasSuffix(key, "}:meta") })...)
}

// Format returns the storage format of a sale's partition.
func (w *World) Format(saleID string) string {
	w.T.Helper()
	return w.Redis.Text("HGET", w.Redis.Partition(saleID)+"meta", "format")
}

// DataSize returns about how much Redis holds.
func (w *World) DataSize() (bytes int) {
	for _, content := range w.Snapshot() {
		bytes += len(content)
	}
	return bytes
}

// CreateNeighbour makes sales until one lands in the partition, and returns its ID.
func (w *World) CreateNeighbour(s *Instance, partition string, sale seckill.Sale) string {
	w.T.Helper()
	for i := 0; ; i++ {
		sale.ID = "neighbour-" + strconv.Itoa(i)
		s.MustCreate(sale)
		if w.Redis.Partition(sale.ID) == partition {
			return sale.ID
		}
	}
}

// OrderInEachState fills a sale whose PayWithin is an hour, and freezes the clock.
func (w *World) OrderInEachState(s *Instance, saleID string, opts ...seckill.BuyOption) map[seckill.State]seckill.Order {
	w.T.Helper()
	w.Redis.Freeze()
	buy := func(state seckill.State) seckill.OrderID { return s.MustBuy(saleID, string(state), opts...).ID }
	expired := buy(seckill.Expired)
	w.Redis.Advance(time.Hour)
	s.MustExpireDue()
	return map[seckill.State]seckill.Order{
		seckill.Pending:   s.Must(s.Order(ctx, buy(seckill.Pending))),
		seckill.Expired:   s.Must(s.Order(ctx, expired)),
		seckill.Cancelled: s.Must(s.Cancel(ctx, buy(seckill.Cancelled))),
		seckill.Confirmed: s.Must(s.Confirm(ctx, buy(seckill.Confirmed))),
		seckill.Refunded:  s.Must(s.Refund(ctx, s.Must(s.Confirm(ctx, buy(seckill.Refunded))).ID)),
	}
}

// MakeEveryKindOfWrite checks each write's result, and leaves a state that any
// of them would change if it ran again later.
func (w *World) MakeEveryKindOfWrite(s *Instance) {
	t := w.T
	t.Helper()
	w.Redis.Freeze()
	sale := seckill.Sale{ID: "tea", Stock: 10, PerUserLimit: 10, PayWithin: time.Hour}
	s.MustCreate(sale)
	orders := w.OrderInEachState(s, "tea")
	s.WantUnits("tea", Units{Remaining: 8, Pending: 1, Confirmed: 1})
	s.Must(s.Confirm(ctx, orders[seckill.Expired].ID, seckill.AllowLate()))

	// Refused now, and possible by the end.
	expect.Equal(t, "remaining", s.MustUpdate("tea", seckill.SetStock(3)).Remaining, 0)
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "unlucky")
	expect.Err(t, ErrOf(s.Refund(ctx, orders[seckill.Pending].ID)), seckill.ErrOrderState)
	expect.Err(t, s.DeleteSale(ctx, "tea"), seckill.ErrSaleBusy)
	s.Must(s.Confirm(ctx, orders[seckill.Pending].ID))
	s.MustUpdate("tea", seckill.SetStock(20))

	s.MustDrain()
	w.Sink.Reject(seckill.Permanent(ErrBadRow), OrdersOf("parked"))
	parked := s.MustBuy("tea", "parked")
	expect.Equal(t, "orders parked", len(s.DrainToParked()), 1)
	w.Sink.Heal()
	expect.Equal(t, "orders retried", s.MustRetryParked(), 1)
	s.MustDrain()
	w.Sink.Reject(seckill.Permanent(ErrBadRow), OrdersOf("parked"))
	s.Must(s.Cancel(ctx, parked.ID))
	expect.Equal(t, "discarded", s.MustDiscardParked(s.DrainToParked()[0]), true)
	w.Sink.Heal()

	s.MustRestore(sale, w.Sink.Orders()...)
	s.MustUpdate("tea", seckill.SetPaused(false))

	// The writes that need format 2, and the edits, in another partition.
	s.MustCreate(seckill.Sale{ID: "shoes", Stock: 2, PayWithin: time.Hour})
	size := seckill.Within(seckill.Quota{Name: "size:42", Max: 1})
	shoes := s.MustBuy("shoes", "ann", size)
	s.WantRefusal(seckill.ErrQuotaExceeded, "shoes", "bob", size)
	s.Must(s.Extend(ctx, shoes.ID, shoes.ExpiresAt.Add(time.Hour)))
	s.Must(s.Cancel(ctx, shoes.ID, seckill.NoRestock()))
	s.MustUpdate("shoes", seckill.AddStock(3))

	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	expect.Err(t, s.DeleteSale(ctx, "rice"), nil)

	s.MustDrain()
	s.WantUnits("tea", Units{Remaining: 17, Confirmed: 3})
	expect.Equal(t, "orders saved", len(w.Sink.Orders()), 7)
	s.WantCleanAudit("tea", slices.DeleteFunc(w.Sink.Orders(), func(o seckill.Order) bool { return o.ID == shoes.ID })...)
	s.WantUnits("shoes", Units{Remaining: 4})
	s.WantQuotas("shoes", map[string]int64{"size:42": 0})
}
