package seckill_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestSinkGetsASalesEventsInOrder(t *testing.T) {
	w := world.New(t)
	instances := []*world.Instance{w.Start(), w.Start()}
	instances[0].MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})
	var events []seckill.Order

	// One unit goes round, so any other order would show it sold twice.
	for i := range 30 {
		held := instances[i%2].MustBuy("tea", world.User(i))
		events = append(events, held, instances[0].Must(instances[0].Cancel(ctx, held.ID)))
	}

	instances[1].MustDrain()
	w.WantHistory(events...)
}

func TestBacklogIsSavedInBatchesAndTrimmed(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 5000})
	orders := seller.MustBuyMany("tea", "fan", 5000)
	queue := w.Redis.Partition("tea") + "queue"
	backlog := len(w.Redis.Contents(queue)[queue])
	expect.Equal(t, "queued", seller.MustQueueStats().Queued, 5000)
	w.Sink.Before(func(_ context.Context, batch []seckill.Order) error {
		if len(batch) == 0 || len(batch) > 1000 {
			t.Errorf("a batch of %d orders", len(batch))
		}
		return nil
	})

	w.Start().MustDrain()

	w.WantSaved(orders...)
	if calls := w.Sink.CallCount(); calls > 100 {
		t.Errorf("5,000 orders took %d calls", calls)
	}
	expect.Equal(t, "queue figures", seller.MustQueueStats(), seckill.QueueStats{})
	if left := len(w.Redis.Contents(queue)[queue]); left > backlog/100 {
		t.Errorf("the stream keeps %d of its %d bytes", left, backlog)
	}
}

func TestQueueStatsCountStatesAndAgeTheOldest(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	expect.Equal(t, "an empty queue", s.MustQueueStats(), seckill.QueueStats{})
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 5})
	first := s.MustBuy("tea", "ann")

	w.Redis.Advance(time.Hour)
	s.Must(s.Refund(ctx, first.ID))
	s.MustBuy("rice", "ann")

	stats := s.MustQueueStats()
	expect.Equal(t, "queued", stats.Queued, 3)
	expect.Equal(t, "oldest age", stats.OldestAge.Round(10*time.Minute), time.Hour)
}

func TestOldestAgeOutlastsAClockThatWentAheadAndBack(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	now := w.Redis.Freeze()
	// What an entry that was made 8 hours ahead, and has been saved since, leaves behind.
	w.Redis.Do("XADD", w.Redis.Partition("tea")+"queue", "MAXLEN", "0", strconv.FormatInt(now.Add(8*time.Hour).UnixMilli(), 10)+"-0", "o", "")
	s.MustBuy("tea", "ann")

	w.Redis.Advance(30 * time.Minute)
	expect.Equal(t, "the age of an order queued since", s.MustQueueStats().OldestAge, 30*time.Minute)

	w.Redis.Set(now.Add(-time.Hour))
	expect.Equal(t, "the age of one from the future", s.MustQueueStats().OldestAge, time.Hour)
}

func TestOutageLosesAndParksNothing(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 200})
	// The worker has an order that it knows to be good, to probe the sink with.
	saved := s.MustBuy("tea", "ann")
	s.MustDrain()
	w.Sink.GoDown()
	orders := s.MustBuyMany("tea", "fan", 100)

	expect.Err(t, s.Drain(world.Within(t, 3*time.Second)), context.DeadlineExceeded)

	stats := s.MustQueueStats()
	expect.Equal(t, "queued and parked", [2]int64{stats.Queued, stats.Parked}, [2]int64{100, 0})
	if calls := w.Sink.CallCount(); calls > 100 {
		t.Errorf("%d calls in 3 s is no backoff", calls)
	}
	if lines := s.Log.Lines(""); len(lines) > 5 {
		t.Errorf("%d lines in the log", len(lines))
	}
	expect.Equal(t, "the log names the cause", len(s.Log.Lines(world.ErrDatabaseDown.Error())) > 0, true)
	w.Sink.Heal()
	s.MustDrain()
	w.WantSaved(append(orders, saved)...)
}

func TestOutageFromTheStartParksNothing(t *testing.T) {
	w := world.New(t)
	w.Sink.GoDown()
	var events eventRecorder
	s := w.Start(seckill.WithHooks(events.hooks()))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 200})
	orders := s.MustBuyMany("tea", "fan", 20)
	expect.Eventually(t, "the sink has failed often", func() bool { return w.Sink.CallCount() >= 8 })

	w.Sink.Heal()

	s.MustDrain()
	w.WantSaved(orders...)
	expect.Equal(t, "orders parked", len(events.parkedOrders()), 0)
}

func TestPanicAndHangAreSinkErrors(t *testing.T) {
	for name, misbehave := range map[string]func(context.Context) error{
		"panic": func(context.Context) error { panic("a bug in the sink") },
		"hang":  func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Sink.Before(func(ctx context.Context, _ []seckill.Order) error {
				if w.Sink.CallCount() <= 2 {
					return misbehave(ctx)
				}
				return nil
			})
			s := w.Start(seckill.WithSinkTimeout(100 * time.Millisecond))
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})

			order := s.MustBuy("tea", "ann")

			s.MustDrain()
			w.WantSaved(order)
		})
	}
}

func TestSlowAndFlakySinkStillGetsThroughABacklog(t *testing.T) {
	w := world.New(t)
	seller := w.StartSeller()
	seller.MustCreate(seckill.Sale{ID: "tea", Stock: 600})
	orders := seller.MustBuyMany("tea", "fan", 600)
	// Large batches time out, and every third call fails whatever it holds.
	w.Sink.Before(func(ctx context.Context, batch []seckill.Order) error {
		if len(batch) > 50 {
			<-ctx.Done()
			return ctx.Err()
		}
		if w.Sink.CallCount()%3 == 0 {
			return world.ErrDatabaseDown
		}
		return nil
	})

	w.Start(seckill.WithSinkTimeout(100 * time.Millisecond))

	expect.Eventually(t, "all is saved", func() bool { return len(w.Sink.Orders()) == len(orders) })
	w.WantSaved(orders...)
}

func TestSinkMayChangeAndKeepItsSlice(t *testing.T) {
	w := world.New(t)
	var mu sync.Mutex
	var kept [][]seckill.Order
	w.Sink.Reject(world.ErrBadRow, world.OrdersOf("fan-7"))
	s := w.StartSeller(seckill.WithOrderSink(seckill.OrderSinkFunc(func(ctx context.Context, orders []seckill.Order) error {
		err := w.Sink.SaveOrders(ctx, orders)
		orders = orders[:cap(orders)]
		clear(orders)
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, orders)
		return err
	})))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})

	orders := s.MustBuyMany("tea", "fan", 50)

	expect.Equal(t, "the parked order's user", s.DrainToParked()[0].Order.UserID, "fan-7")
	s.MustClose()
	w.WantSaved(slices.DeleteFunc(orders, world.OrdersOf("fan-7"))...)
	for _, order := range slices.Concat(kept...) {
		expect.Equal(t, "an order in a slice that the sink cleared", order, seckill.Order{})
	}
}

func TestSlowPartitionDoesNotHoldUpTheOthers(t *testing.T) {
	w := world.New(t)
	w.Partitions = 16
	s := w.Start(seckill.WithSinkTimeout(time.Hour))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1})
	if w.Redis.Partition("tea") == w.Redis.Partition("rice") {
		t.Fatal("the test needs two partitions")
	}
	entered, release := w.Sink.Block()
	defer release()
	s.MustBuy("tea", "ann")
	expect.Receive(t, entered)
	w.Sink.Heal()

	order := s.MustBuy("rice", "ann")

	expect.Eventually(t, "the other sale's order is saved", func() bool { return w.Sink.Has(order) })
}

func TestDrainWaitsOnlyForWhatCameBefore(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1e6})
	var buyers atomic.Int64
	// Each batch brings on another order, so the queue is never empty.
	w.Sink.Before(func(ctx context.Context, _ []seckill.Order) error {
		return world.ErrOf(s.Buy(ctx, "tea", world.User(int(buyers.Add(1)))))
	})
	defer w.Sink.Heal()
	order := s.MustBuy("tea", "ann")

	s.MustDrain()

	expect.Equal(t, "the earlier order is saved", w.Sink.Has(order), true)
}

func TestDrainWithNobodySavingEndsWithItsContext(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustDrain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustBuy("tea", "ann")

	expect.Err(t, s.Drain(world.Within(t, 200*time.Millisecond)), context.DeadlineExceeded)
}

func TestDrainOutlastsTheOperationTimeout(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	_, release := w.Sink.Block()
	order := s.MustBuy("tea", "ann")
	impatient := w.StartSeller(seckill.WithTimeout(2 * time.Second))

	time.AfterFunc(2500*time.Millisecond, release)

	impatient.MustDrain()
	w.WantSaved(order)
}

func TestAnotherInstanceSavesWhatAKilledOneLeft(t *testing.T) {
	w := world.New(t)
	entered := make(chan struct{})
	// The kill lands in the middle of a batch, with half of it stored.
	victim := w.StartSeller(seckill.WithSinkTimeout(time.Hour), seckill.WithOrderSink(seckill.OrderSinkFunc(
		func(ctx context.Context, orders []seckill.Order) error {
			if err := w.Sink.Store(orders[:(len(orders)+1)/2]); err != nil {
				return err
			}
			close(entered)
			<-ctx.Done()
			return ctx.Err()
		})))
	victim.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	orders := victim.MustBuyMany("tea", "fan", 100)
	expect.Receive(t, entered)

	victim.Kill()

	w.Start().MustDrain()
	w.WantSaved(orders...)
}

func TestLivingWorkerKeepsItsPartitionThroughASlowBatch(t *testing.T) {
	w := world.New(t)
	entered, release := w.Sink.Block()
	defer release()
	s := w.Start(seckill.WithSinkTimeout(time.Hour))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustBuy("tea", "ann")
	expect.Receive(t, entered)

	rival := w.Start()

	expect.Err(t, rival.Drain(world.Within(t, 6500*time.Millisecond)), context.DeadlineExceeded) // longer than a lease
	expect.Equal(t, "sink calls", w.Sink.CallCount(), 1)
}

// A failover can undo a worker's read, and give its entry IDs to other orders.
func TestWorkerWhoseReadWasUndoneTrimsNothing(t *testing.T) {
	w := world.New(t)
	entered, release := w.Sink.Block()
	defer release()
	s := w.Start(seckill.WithSinkTimeout(time.Hour))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	partition := w.Redis.Partition("tea")
	read := s.MustBuy("tea", "ann")
	expect.Receive(t, entered)
	unread := s.MustBuy("tea", "bob")

	entries, err := w.Redis.Do("XRANGE", partition+"queue", "-", "+").AsXRange()
	expect.Err(t, err, nil)
	readEntry, unreadEntry := entries[len(entries)-2], entries[len(entries)-1]
	w.Redis.Do("HDEL", partition+"state", "#worker")
	for field, block := range unreadEntry.FieldValues {
		w.Redis.Do("XADD", partition+"undone", readEntry.ID, field, block)
	}
	w.Redis.Do("RENAME", partition+"undone", partition+"queue") // at one stroke, so that no heartbeat finds it missing
	release()

	s.MustDrain()
	w.WantSaved(read, unread)
}

func TestStaleWorkerCannotParkWhatAnotherHasSaved(t *testing.T) {
	w := world.New(t)
	entered, woken := make(chan struct{}), make(chan struct{})
	wake := sync.OnceFunc(func() { close(woken) })
	defer wake()
	announce := sync.OnceFunc(func() { close(entered) })
	stale := w.StartSeller(seckill.WithSinkTimeout(time.Hour), seckill.WithOrderSink(seckill.OrderSinkFunc(
		func(context.Context, []seckill.Order) error {
			announce()
			<-woken
			return seckill.Permanent(world.ErrBadRow)
		})))
	stale.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	order := stale.MustBuy("tea", "ann")
	expect.Receive(t, entered)
	stale.Client.Inject(world.DropEverything)
	successor := w.Start()
	successor.MustDrain()

	triedToPark, release := stale.Client.HoldReplies(world.ErrBadRow.Error())
	wake()
	expect.Receive(t, triedToPark)
	release()

	expect.Equal(t, "queue figures", successor.MustQueueStats(), seckill.QueueStats{})
	w.WantSaved(order)
}

func TestWorkerGoesOnWhenItsQueueIsDeleted(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	partition := w.Redis.Partition("tea")
	var orders []seckill.Order

	for round, keys := range [][]string{{partition + "queue"}, {partition + "parked"}, {partition + "queue", partition + "parked"}} {
		w.Redis.Do("DEL", keys[0], keys[1:]...)
		s.MustDrain() // which waits until the keys are back
		orders = append(orders, s.MustBuyMany("tea", "round"+strconv.Itoa(round), 5)...)
		s.MustDrain()
	}

	w.WantSaved(orders...)
	expect.Equal(t, "queue figures", s.MustQueueStats(), seckill.QueueStats{})
	if lines := s.Log.Lines(""); len(lines) > 8 {
		t.Errorf("%d lines in the log", len(lines))
	}
}

func TestIdleInstanceSendsLittleButHeartbeats(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	var heartbeats, others atomic.Int64
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if cmd.Runs("look") {
			heartbeats.Add(1)
		} else if cmd.Name == "EVALSHA" {
			others.Add(1)
		}
		return send()
	})
	began := time.Now()

	expect.Eventually(t, "each partition has had some heartbeats", func() bool { return heartbeats.Load() >= int64(3*w.Partitions) })

	if lasted := time.Since(began); lasted < w.Hold/2 || others.Load() > int64(w.Partitions) {
		t.Errorf("%d heartbeats and %d other calls in %v", heartbeats.Load(), others.Load(), lasted)
	}
}
