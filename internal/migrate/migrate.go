// Package migrate moves what the earlier releases stored, in formats 1 and 2, into format 3. No other package knows those formats.
//
// [Migration.Find] looks for old keys, and [Migration.Check] makes sure that Redis can take the move (check.go). [Migration.Run] then fences
// the old partitions, so that they change no more; feeds each to the store's merge (move.go), under a lease (lease.go); and
// deletes them once all have arrived. The old keys stay whole until then, so any step can be cut short and done again.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// Migration is what is left to do for one key prefix, which is usually nothing.
type Migration struct {
	old    []oldPartition
	stages []stage
	logger *slog.Logger

	orders, places atomic.Int64 // that this instance has moved
}

// New does not talk to Redis.
func New(config *conn.Config, keyPrefix string, logger *slog.Logger) *Migration {
	m := &Migration{logger: logger, stages: make([]stage, model.Shards)}
	for shard := range model.Shards {
		base := store.KeyBase(keyPrefix, shard)
		m.old = append(m.old, oldPartition{shard: shard, base: base, link: conn.New(config, base+partitionKeys[0])})
	}
	return m
}

// each runs work on all the old partitions at once, and returns the first one's error.
func (m *Migration) each(work func(oldPartition) error) error {
	return cmp.Or(run.Each(m.old, work)...)
}

func (m *Migration) has(stages ...stage) bool {
	return slices.ContainsFunc(m.stages, func(s stage) bool { return slices.Contains(stages, s) })
}

// Find asks each old partition how far it has come. The earlier releases made all 16 together, and none is deleted before all have
// arrived. So if those that answer show nothing to move, it does not wait long for a shard that is down.
func (m *Migration) Find(ctx context.Context) error {
	asking, stop := context.WithCancel(ctx)
	defer stop()
	var firstAnswer sync.Once
	var timer *time.Timer
	var refusal atomic.Pointer[error]
	err := m.each(func(old oldPartition) (err error) {
		if m.stages[old.shard], err = old.stage(asking); err == nil {
			firstAnswer.Do(func() { timer = time.AfterFunc(old.link.Timeout/2, stop) })
		} else if conn.IsRefusal(err) {
			refusal.Store(&err)
		}
		return err
	})
	if timer == nil {
		return err
	}
	timer.Stop()
	if err == nil || !m.IsPending() {
		return ctx.Err()
	}
	return fmt.Errorf("seckill: Redis has the data of an earlier release, and converting it needs every shard: %w",
		*cmp.Or(refusal.Load(), &model.ErrTimedOut))
}

// IsPending reports whether the old keys may have anything that has not arrived.
func (m *Migration) IsPending() bool {
	return m.has(inUse, moving) || (m.has(arrived) && m.has(unheard) && !m.has(gone))
}

// ErrPending is for a program that must not start the migration.
var ErrPending = errors.New("seckill: Redis has the data of an earlier release; upgrade the application first, which converts it as it starts")

// Run does what [Migration.Find] has found to be left, and returns once that is done, by this instance or by others. The partitions
// must have their heartbeats.
func (m *Migration) Run(ctx context.Context, into []store.Partition) error {
	if m.IsPending() {
		if err := m.move(ctx, into); err != nil {
			return fmt.Errorf("seckill: converting the data of an earlier release (nothing is lost, and the next New goes on from here): %w", err)
		}
	}
	if !m.has(arrived) {
		return nil
	}
	err := m.each(func(old oldPartition) error {
		if m.stages[old.shard] != arrived {
			return nil
		}
		return old.drop(ctx)
	})
	if err != nil {
		m.logger.Warn("seckill: some keys of the earlier release are left; the next start deletes them", "error", err.Error())
	}
	return ctx.Err()
}

const logEvery = 5 * time.Second

func (m *Migration) move(ctx context.Context, into []store.Partition) error {
	start := time.Now()
	report := func(message string) {
		m.logger.Info(message, "orders", m.orders.Load(), "places", m.places.Load(), "took", time.Since(start).Round(time.Millisecond))
	}
	m.logger.Info("seckill: converting the data of an earlier release, whose instances stop selling now")
	if err := m.each(func(old oldPartition) error { return old.fence(ctx) }); err != nil {
		return err
	}

	logging, stop := context.WithCancel(ctx)
	var logger sync.WaitGroup
	logger.Go(func() {
		for run.Pause(logging, logEvery) {
			report("seckill: still converting")
		}
	})
	err := m.each(func(old oldPartition) error {
		m.stages[old.shard] = arrived
		return m.movePartition(ctx, old, into[old.shard%len(into)])
	})
	stop()
	logger.Wait()
	if err == nil {
		report("seckill: converted the data of the earlier release")
	}
	return err
}

// giveUpAfter is for how long a partition may fail without progress. It outlasts a failover, its roll call and a lease.
const giveUpAfter = 20 * time.Second

// movePartition returns once the partition has arrived. While another instance is moving it, that only means waiting.
func (m *Migration) movePartition(ctx context.Context, old oldPartition, into store.Partition) error {
	for lastAlive := time.Now(); ; {
		mv := mover{Migration: m, lease: lease{from: old, into: into, token: store.NewName()}}
		err := mv.run(ctx)
		if mv.hasProgressed {
			lastAlive = time.Now()
		}
		switch {
		case errors.Is(err, errArrived):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errTaken):
			lastAlive = time.Now()
		case errors.Is(err, errUnfenced): // a failover has undone the fence
			if err := old.fence(ctx); err != nil {
				return err
			}
		case !mayPass(err) || time.Since(lastAlive) > giveUpAfter:
			return err
		}
		run.Pause(ctx, 100*time.Millisecond)
	}
}

func mayPass(err error) bool {
	return errors.Is(err, model.ErrSaleBusy) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, store.ErrMoved) ||
		errors.As(err, new(*conn.LateError))
}
