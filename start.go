package seckill

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill/internal/batch"
	"github.com/seckill/seckill/internal/conn"
	"github.com/seckill/seckill/internal/migrate"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/recovery"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// start joins the other instances in Redis, converts what an earlier release has left there, and begins the background work.
func (s *Seckiller) start(ctx context.Context, client rueidis.Client) error {
	tuning := run.TuningOf(ctx)
	shared := &store.Config{
		Conn:    &conn.Config{Client: client, Scope: s.scope, Timeout: s.timeout, MinReplicas: s.minReplicas},
		Scripts: scripts, KeyPrefix: s.keyPrefix, ReadsDuringRollCall: tuning.Operator, Impatient: tuning.Impatient, Reopened: s.refusals.Forget,
	}
	if s.recovers {
		shared.Journal = store.NewJournal()
	}
	all := make([]store.Partition, model.Shards)
	for i := range all {
		all[i] = store.New(shared, i)
	}

	unusable := shared.Conn.VisitNodes(ctx, scripts.Purchase(), s.log)
	usual := 1 // more on one Redis would only make the batches smaller
	if client.Mode() == rueidis.ClientModeCluster {
		usual = model.Shards
	}
	migration := migrate.New(shared.Conn, s.keyPrefix, s.logger)
	found := make(chan error, 1)
	go func() { found <- migration.Find(ctx) }() // meanwhile, so that a shard which is down is waited for only once
	count, err := recovery.FindLayout(ctx, all, s.partitionCount, usual, s.timeout)
	if err = cmp.Or(err, <-found, unusable()); err != nil {
		return err
	}
	if tuning.Operator && migration.IsPending() {
		return migrate.ErrPending
	}
	if err := migration.Check(ctx, count); err != nil {
		return err
	}
	batches := &batch.Group{Scope: s.scope, Timeout: s.timeout, OnTrip: s.reportBatch}
	for _, stored := range all[:count] {
		s.partitions = append(s.partitions, s.newPartition(stored, batches))
	}

	s.recovery = recovery.Start(s.recoveryConfig(tuning), all, count)
	if err := cmp.Or(s.awaitPartitions(ctx), unusable()); err != nil {
		return err
	}
	if !tuning.Operator {
		if err := migration.Run(ctx, all[:count]); err != nil {
			return err
		}
	}

	s.started.Store(true)
	for i, p := range s.partitions {
		s.onLook(i, s.recovery.LastLook(i)) // an instance that lives only for a moment does its share too
		if s.sink != nil {
			s.scope.Goroutines.Go(func() { s.work(p.store) }) // takes queued orders to the sink
		}
	}
	return nil
}

// awaitPartitions does not let one that is damaged or out of reach keep the others from selling.
func (s *Seckiller) awaitPartitions(ctx context.Context) error {
	failures := make([]error, len(s.partitions))
	err := s.eachPartition(func(p *partition) error {
		failures[p.store.Index()] = s.recovery.AwaitStart(ctx, p.store.Index())
		return failures[p.store.Index()]
	})
	if err == nil {
		return nil
	}
	hasAnswered := func(err error) bool { return err == nil || errors.Is(err, ErrSaleDamaged) }
	if i := slices.IndexFunc(failures, func(err error) bool { return !hasAnswered(err) && !errors.Is(err, context.DeadlineExceeded) }); i >= 0 {
		return failures[i]
	}
	if ctx.Err() != nil || !slices.ContainsFunc(failures, hasAnswered) {
		return err
	}
	s.log.Warn("seckill: a partition is unusable", err)
	return nil
}
