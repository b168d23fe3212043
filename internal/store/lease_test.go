package store_test

import (
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

func claim(t *testing.T, c *store.Claimant, want error) store.Lease {
	t.Helper()
	lease, err := c.Claim(ctx)
	expect.Err(t, err, want)
	if err == nil {
		t.Cleanup(lease.Stop)
	}
	return lease
}

func TestLeaseIsTakenOverOnlyOnceItHasStoodStill(t *testing.T) {
	redis := startRedis(t)
	p := startInstance(t, redis)
	stored := func() string { return redis.Text("HGET", redis.Partition("")+"state", string(store.Retrier)) }
	lease := claim(t, p.NewClaimant(store.Retrier, 50*time.Millisecond), nil)
	const takeoverAfter = 100 * time.Millisecond
	rival := p.NewClaimant(store.Retrier, takeoverAfter)

	for range 3 {
		claim(t, rival, store.ErrLeaseTaken)
		seen, at := stored(), time.Now()
		expect.Eventually(t, "the lease is renewed", func() bool { return time.Since(at) > takeoverAfter && stored() != seen })
	}
	lease.Stop()
	redis.Advance(30 * time.Second) // which must not count

	stopped := time.Now()
	expect.Eventually(t, "the rival has the lease", func() bool {
		taken, err := rival.Claim(ctx)
		if err == nil {
			taken.Stop()
		}
		return err == nil
	})
	expect.Equal(t, "it has watched for long enough", time.Since(stopped) >= takeoverAfter, true)
}

func TestReleasedLeaseIsFreeAndAnAbandonedOneIsNotEvenForItsHolder(t *testing.T) {
	p := startInstance(t, startRedis(t))
	first, second := p.NewClaimant(store.Retrier, time.Hour), p.NewClaimant(store.Retrier, time.Hour)

	expect.Err(t, first.Release(ctx, claim(t, first, nil)), nil)
	second.Abandon(claim(t, second, nil))

	claim(t, first, store.ErrLeaseTaken)
	claim(t, second, store.ErrLeaseTaken)
}

func TestWorkerThatHasLostItsLeaseTrimsNothing(t *testing.T) {
	p := startInstance(t, startRedis(t))
	slow, rival := p.NewClaimant(store.Worker, time.Hour), p.NewClaimant(store.Worker, time.Nanosecond)
	claim(t, slow, store.ErrQueueEmpty)
	expect.Err(t, p.Enqueue(ctx, []model.Order{savedOrder("ann", model.Confirmed)}), nil)
	lost := claim(t, slow, nil)
	page, err := p.ReadQueue(ctx, store.QueueHead, lost.Newest, 10)
	expect.Err(t, err, nil)
	claim(t, rival, store.ErrLeaseTaken)
	taken := claim(t, rival, nil)
	taken.Stop()
	queuedAfterSettling := func(lease store.Lease, want error) int64 {
		_, err := p.Settle(ctx, lease, page, nil)
		expect.Err(t, err, want)
		queue, err := p.ReadQueueState(ctx)
		expect.Err(t, err, nil)
		return queue.Queued
	}

	expect.Equal(t, "queued", queuedAfterSettling(lost, store.ErrLeaseTaken), 1)
	expect.Equal(t, "queued", queuedAfterSettling(taken, nil), 0)
}
