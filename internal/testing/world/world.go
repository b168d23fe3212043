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
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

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
	// Partitions is what those instances ask for. With 0 they do not ask.
	Partitions int

	hasStarted atomic.Bool
}

// New makes the test parallel, and fails it if it leaks a goroutine.
func New(t *testing.T) *World {
	t.Parallel()
	return NewOn(t, testenv.Start)
}

// NewOn does not make the test parallel.
func NewOn(t *testing.T, start func(testing.TB) *testenv.Redis) *World {
	testenv.WatchGoroutines(t)
	w := &World{T: t, Redis: start(t), Sink: NewSink(), Hold: time.Second, Partitions: testenv.Partitions()}
	if w.Partitions > 1 {
		w.Hold *= 2 // so many heartbeats keep miniredis busy
	}
	return w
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
	if w.Partitions != 0 {
		defaults = append(defaults, seckill.WithPartitions(w.Partitions))
	}
	if !w.hasStarted.Swap(true) {
		s.Client.Inject(skipFirstHold)
		defer s.Client.Inject(nil)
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
		if err := s.Seckiller.Close(Within(w.T, expect.Patience)); err != nil && !s.closeHasFailed.Load() {
			w.T.Errorf("Close: %v", err)
		}
		if w.T.Failed() {
			w.T.Logf("an instance's log:\n%s", strings.Join(s.Log.Lines(""), ""))
		}
	})
	return s
}

var holdOfRollCall = regexp.MustCompile(`"hold_ms":"\d+"`)

// skipFirstHold lets a world's first instance end its roll call on an empty Redis at once, since there is nobody to
// wait for. A Hold as short as that would have later roll calls give up on instances that are only slow.
func skipFirstHold(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
	if cmd.Runs("roll") && cmd.Args[0] == "start" && cmd.Mentions(`"epoch":""`) {
		cmd.Args[1] = holdOfRollCall.ReplaceAllString(cmd.Args[1], `"hold_ms":"0"`)
	}
	return send()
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
