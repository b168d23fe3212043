package seckill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/batch"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// partition is an instance's side of a group of sales that share their keys and a queue: the calls that are on their
// way there, and the work that it does there by itself.
type partition struct {
	store store.Partition

	purchases             *batch.Batcher[model.Purchase, store.Verdict]
	changes               *batch.Batcher[store.Change, store.Changed]
	orders                *batch.Batcher[model.ID, store.FoundOrder]
	userOrders            *batch.Batcher[store.SaleUser, store.UserOrders]
	statuses              *batch.Batcher[string, store.Sale]
	quotaCounts           *batch.Batcher[store.QuotaNames, *store.QuotaCounts]
	joins, leaves, places *batch.Batcher[model.Purchase, store.Standing]

	sweeping, retrying run.Task
}

func (s *Seckiller) newPartition(stored store.Partition, batches *batch.Group) *partition {
	p := &partition{store: stored}
	alive, away := s.scope.Alive, stored.Away
	p.purchases = batch.Writes(batches, "buy", away, func(deadline time.Time, purchases []model.Purchase) ([]store.Verdict, error) {
		return s.decidePurchases(stored, deadline, purchases)
	})
	p.changes = batch.Writes(batches, "change", away, sender(alive, stored, store.Partition.ChangeOrders))
	p.joins = batch.Writes(batches, "join", away, sender(alive, stored, store.Partition.Join))
	p.leaves = batch.Writes(batches, "leave", away, sender(alive, stored, store.Partition.LeaveLines))
	p.places = batch.Reads(batches, "place", away, sender(alive, stored, store.Partition.ReadPlaces))
	p.orders = batch.Reads(batches, "order", away, sender(alive, stored, store.Partition.ReadOrders))
	p.userOrders = batch.Reads(batches, "user_orders", away, sender(alive, stored, store.Partition.ReadUserOrders))
	p.statuses = batch.Reads(batches, "status", away, sender(alive, stored, store.Partition.ReadSales))
	p.quotaCounts = batch.Reads(batches, "quota_used", away, sender(alive, stored, store.Partition.ReadQuotas))

	p.purchases.Postponed = func(v store.Verdict) bool { return v.Code.AsksAgain() }
	p.changes.Postponed = func(c store.Changed) bool { return c.Code.AsksAgain() }
	p.userOrders.Postponed = func(u store.UserOrders) bool { return u.Code.AsksAgain() }
	p.quotaCounts.Postponed = func(q *store.QuotaCounts) bool { return q.Code.AsksAgain() }
	p.joins.Postponed = func(s store.Standing) bool { return s.Code.AsksAgain() }
	p.places.Postponed = p.joins.Postponed

	p.sweeping = run.Task{Group: &s.scope.Goroutines, Work: func() { s.doWhatIsDue(stored) }}
	p.retrying = run.Task{Group: &s.scope.Goroutines, Work: s.newRetries(stored)}
	return p
}

// sender has a method of the store answer a batch.
func sender[Q, A any](ctx context.Context, p store.Partition, method func(store.Partition, context.Context, []Q) ([]A, error)) batch.Send[Q, A] {
	return func(deadline time.Time, questions []Q) ([]A, error) {
		return method(p.ForBatch(deadline), ctx, questions)
	}
}

// onLook starts the work that a heartbeat has found, which other instances may have left.
func (s *Seckiller) onLook(index int, look store.Look) {
	if !s.started.Load() {
		return
	}
	p := s.partitions[index]
	if look.IsDue {
		p.sweeping.Wake()
	}
	if look.IsQueued {
		run.Signal(p.store.Queued())
	}
	if look.IsParked && s.sink != nil {
		p.retrying.Wake()
	}
}

func (s *Seckiller) partitionFor(saleID string) *partition {
	return s.partitionOfShard(model.ShardOf(saleID))
}

func (s *Seckiller) partitionOfShard(shard int) *partition {
	return s.partitions[shard%len(s.partitions)]
}

// eachPartition runs work on all partitions at once, and returns the first one's error. If only some
// fail, as when one node of a cluster is down, the error names them.
func (s *Seckiller) eachPartition(work func(*partition) error) error {
	failures := run.Each(s.partitions, work)
	var failed []string
	for i, err := range failures {
		if err != nil {
			failed = append(failed, s.partitions[i].store.Name())
		}
	}
	first := cmp.Or(failures...)
	if first == nil || len(failed) == len(s.partitions) {
		return first
	}
	return fmt.Errorf("%w (partitions %s)", first, strings.Join(failed, " "))
}

// inTurn runs work on one partition after another. One that is damaged or out of reach does not keep
// the rest from their turn, and its error comes last.
func (s *Seckiller) inTurn(work func(*partition) error) (passedOver error) {
	for _, p := range s.partitions {
		err := work(p)
		if err == nil {
			continue
		}
		if errors.Is(err, errLoopEnded) || (!errors.Is(err, ErrSaleDamaged) && p.store.Away() == nil) {
			return err
		}
		passedOver = cmp.Or(passedOver, err)
	}
	return passedOver
}
