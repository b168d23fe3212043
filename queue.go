package seckill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/deliver"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// OrderSink saves orders: to SQL, with package sqlsink, or anywhere else.
type OrderSink interface {
	// SaveOrders saves a batch of up to 1,000 orders, and returns nil only if all are safe. It is
	// called concurrently, and must return when ctx ends. The slice is its own to keep or change.
	//
	// An order is delivered again each time its [State] changes, and every state at least once. Store
	// an order that you have not seen, whatever its state, and replace one only if the new
	// [Order.Supersedes] it. A sale's states first arrive in the order in which they happened. The
	// exceptions are parked orders, and single orders tried early when all has failed for seconds.
	//
	// After an error or a panic the batch comes again, for as long as it takes. An order that keeps
	// failing while the sink accepts others is parked: set aside in Redis, so that the rest can go on.
	// So is one whose error is [Permanent], or wraps [ErrOutOfStock] to say that the sink's own stock
	// guard has no room for it yet. None is parked for an [Outage].
	//
	// To tell a bad order from an outage, the worker resends one that the sink has saved. A sink that
	// accepts such a repeat while it can save nothing new, as a full database does, must return Outage.
	//
	// Keep every field of an order as it is, since a sale is rebuilt from them; see [OrderSource].
	SaveOrders(ctx context.Context, orders []Order) error
}

// OrderSinkFunc makes a function an [OrderSink].
type OrderSinkFunc func(ctx context.Context, orders []Order) error

// SaveOrders calls f.
func (f OrderSinkFunc) SaveOrders(ctx context.Context, orders []Order) error { return f(ctx, orders) }

const (
	// lingerAfterSmallPage lets orders gather, so that a busy sale makes few sink calls.
	lingerAfterSmallPage = 5 * time.Millisecond
	leaseWatch           = 100 * time.Millisecond
	// workerTakeover is how long a worker's lease must stand still before another takes it.
	workerTakeover = 5 * time.Second
	// maxIdle is about a heartbeat, which wakes the worker for what other instances have queued.
	maxIdle = time.Second

	minBackoff = 25 * time.Millisecond
	maxBackoff = 2 * time.Second
)

// work is a partition's worker: it delivers the queue that seckill.lua fills, a page at a time, until
// Close. Every instance with a sink runs one for each partition, and the lease lets only one of them
// work at a time, which keeps the orders in order.
func (s *Seckiller) work(p store.Partition) {
	open := s.scope.Open
	claimant := p.NewClaimant(store.Worker, workerTakeover)
	courier := deliver.NewCourier(s.delivery, p.ReadQueue)

	backoff, idle := minBackoff, maxIdle
	waitForWork(open, p, idle)
	for open.Err() == nil {
		delivered, err := s.deliverPage(p, claimant, courier)
		switch {
		case err == nil:
			backoff, idle = minBackoff, minBackoff
			if delivered < courier.BatchSize()/2 {
				run.Pause(open, lingerAfterSmallPage)
			}
		case errors.Is(err, store.ErrQueueEmpty):
			waitForWork(open, p, idle)
			idle = min(2*idle, maxIdle)
		case errors.Is(err, store.ErrLeaseTaken):
			run.Pause(open, leaseWatch)
		case open.Err() == nil:
			s.log.Warn("seckill: cannot save orders; they stay queued", err)
			run.Pause(open, backoff)
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// waitForWork waits to be woken. Soon after a page it also looks by itself, since other instances may well be selling.
func waitForWork(ctx context.Context, p store.Partition, idle time.Duration) {
	var lookAgain <-chan time.Time
	if idle < maxIdle {
		lookAgain = time.After(idle)
	}
	select {
	case <-p.Queued():
	case <-lookAgain:
	case <-ctx.Done():
	}
}

// deliverPage returns how many orders it took off the queue. They leave it only in the last step, so
// after a crash at any point some worker delivers them again.
func (s *Seckiller) deliverPage(p store.Partition, claimant *store.Claimant, courier *deliver.Courier) (int, error) {
	ctx := s.scope.Alive

	if courier.SinkSeemsDown() {
		if err := s.probeSink(claimant, courier); err != nil {
			return 0, err
		}
	}

	// 1. Take the lease. It covers the entries up to the one that is newest now.
	claimed, err := claimant.Claim(s.scope.Open)
	if err != nil {
		return 0, err
	}

	// 2. Read from the head of the queue, and have the courier call saveOrders until each order is
	// saved or found to be bad. It returns an error if the sink is down.
	page, err := p.ReadQueue(ctx, store.QueueHead, claimed.Newest, courier.BatchSize())
	if err == nil && claimed.MayHaveDeleted {
		err = p.DropDeleted(ctx, &page)
	}
	var outcomes []store.Outcome
	if err == nil {
		outcomes, err = courier.Deliver(page)
	}
	claimed.Stop()
	if err != nil || page.Empty() {
		// Another instance's sink may be working. If this fails too, the lease will be taken over.
		_ = claimant.Release(ctx, claimed)
		return 0, err
	}

	// 3. In one script, park the bad orders, trim the page off the queue, and end the lease. If another
	// worker has taken the lease over, this changes nothing, and that worker delivers the page again.
	parked, err := p.Settle(ctx, claimed, page, outcomes)
	for _, order := range parked {
		s.reportParked(order)
	}
	return len(page.Orders), err
}

// probeSink tries a failing sink without the lease, so that however long it hangs, instances whose
// sinks work can deliver. The brief claim tells it how much of the queue the replicas have.
func (s *Seckiller) probeSink(claimant *store.Claimant, courier *deliver.Courier) error {
	claimed, err := claimant.Claim(s.scope.Open)
	if err != nil {
		return err
	}
	if err := claimant.Release(s.scope.Alive, claimed); err != nil {
		return err
	}
	return courier.Probe(claimed.Newest)
}

func (s *Seckiller) newDelivery() *deliver.Sink {
	return &deliver.Sink{
		Save: s.saveOrders, Timeout: s.sinkTimeout, Scope: s.scope, Log: s.log, OnSave: s.reportSave,
		SaleDeleted: func(ctx context.Context, saleID string) (bool, error) {
			sale, err := s.partitionFor(saleID).store.ReadSale(ctx, saleID)
			return sale.Deleted, err
		},
	}
}

// newRetries returns the work of a heartbeat that finds orders parked.
func (s *Seckiller) newRetries(p store.Partition) func() {
	retrier := deliver.NewRetrier(s.delivery, p, p.NewClaimant(store.Retrier, deliver.BetweenRetries))
	var first time.Time
	return func() {
		if first.IsZero() {
			first = time.Now()
		}
		if time.Since(first) < deliver.BetweenRetries { // the sink has only just refused them
			return
		}
		if err := retrier.Round(); err != nil && s.scope.Open.Err() == nil {
			s.log.Warn("seckill: cannot retry parked orders", err)
		}
	}
}

func (s *Seckiller) saveOrders(ctx context.Context, orders []model.Order) error {
	return s.sink.SaveOrders(ctx, publicOrders(orders))
}

// Drain waits until all that was queued before the call is saved or parked, by whichever instance,
// and returns [ErrOrdersParked] if any order is parked. It fails if Redis does, but waits for a
// working sink for as long as ctx allows.
//
// It first looks whether Redis has lost anything, and waits until that is back. If the instance has a
// [SaleStore], it also waits until that has the sales' settings.
func (s *Seckiller) Drain(ctx context.Context) (err error) {
	if s.hooks.OnCall != nil {
		defer s.reportCall(ctx, &Event{Op: "Drain"}, time.Now(), &err)
	}
	var parked atomic.Int64
	err = s.eachPartition(func(p *partition) error {
		var target model.EntryID
		var generation string
		for wait := time.Millisecond; ; wait = min(wait*3/2, 50*time.Millisecond) {
			// After a loss the queue is another, and has what was handed back.
			if generation == "" || generation != p.store.Position().Generation {
				if err := s.recovery.AwaitRebuild(ctx, p.store.Index()); err != nil {
					return err
				}
				target, generation = "", p.store.Position().Generation
			}
			// It counts as a call only while it asks, so that Close need not wait for the sink.
			if err := s.scope.Enter(ctx, run.Operations); err != nil {
				return err
			}
			queue, err := p.store.ReadQueueState(ctx)
			s.scope.Leave(run.Operations)
			if err != nil {
				return err
			}
			target = cmp.Or(target, queue.Newest)
			if !queue.Reaches(target) && generation == p.store.Position().Generation {
				parked.Add(queue.Parked)
				return s.awaitSettingsSaved(ctx, p)
			}
			run.Signal(p.store.Queued())
			run.Pause(ctx, wait)
		}
	})
	if err == nil && parked.Load() > 0 {
		return fmt.Errorf("%w: %d", ErrOrdersParked, parked.Load())
	}
	return err
}

// awaitSettingsSaved waits for a working SaleStore for as long as ctx allows.
func (s *Seckiller) awaitSettingsSaved(ctx context.Context, p *partition) error {
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := s.recovery.SaveSettings(ctx, p.store.Index())
		if err == nil || p.store.Away() != nil {
			return err
		}
		if run.Pause(ctx, backoff); s.scope.Check(ctx) != nil {
			return fmt.Errorf("%w; last attempt: %w", s.scope.Check(ctx), err)
		}
	}
}

// QueueStats describes the orders on their way to the sink, over all instances.
type QueueStats struct {
	// Queued is how many order states are waiting for the sink.
	Queued int64 `json:"queued"`
	// OldestAge is how long the oldest of them has waited, or 0 if there is none. If Redis's clock has
	// stepped back to before it was queued, this is how far ahead of the clock it is.
	OldestAge time.Duration `json:"oldest_age_ns"`
	// Parked is how many orders the sink has refused; see [Seckiller.ParkedOrders].
	Parked int64 `json:"parked"`
}

// QueueStats returns figures to alert on. Its cost does not grow with the queue. If some partitions
// cannot be read, as when one node of a cluster is down, it returns the figures of the others with an
// error that names them.
func (s *Seckiller) QueueStats(ctx context.Context) (QueueStats, error) {
	return call(ctx, s, run.Operations, &Event{Op: "QueueStats"}, func() (QueueStats, error) {
		var total QueueStats
		var mu sync.Mutex
		err := s.eachPartition(func(p *partition) error {
			queue, err := p.store.ReadQueueState(ctx)
			mu.Lock()
			defer mu.Unlock()
			total.Queued += queue.Queued
			total.Parked += queue.Parked
			total.OldestAge = max(total.OldestAge, queue.OldestAge)
			return err
		})
		return total, err
	})
}
