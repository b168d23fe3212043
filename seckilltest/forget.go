package seckilltest

import (
	"context"

	"github.com/seckill/seckill/internal/snapshot"
)

// Forget empties the Env's Redis, as a restart without persistence does.
//
// Its sales then answer [seckill.ErrSaleBusy] until recovery has brought them back, which takes about two seconds of real
// time. [seckill.Seckiller.Drain] waits for that, and [seckill.Hooks] tells what came back.
// For a Redis that simply stays empty, give New [seckill.WithoutRecovery].
func (e *Env) Forget() {
	e.t.Helper()
	e.goBackTo(snapshot.Snapshot{})
}

// Snapshot copies the Env's Redis. The returned function makes Redis forget all that
// came after, as a restart from a snapshot or a failover to a stale replica does. The
// clock stays where it is. See also [Env.Forget].
func (e *Env) Snapshot() (rollBack func()) {
	e.t.Helper()
	if !e.needConnection() {
		return func() {}
	}
	saved, err := snapshot.Take(context.Background(), e.client, e.redis.Keys())
	if err != nil {
		e.t.Errorf("seckilltest: take a snapshot: %v", err)
	}
	return func() {
		e.t.Helper()
		e.goBackTo(saved)
	}
}

func (e *Env) goBackTo(saved snapshot.Snapshot) {
	e.t.Helper()
	if !e.needConnection() {
		return
	}
	// A real clock moves on, which keeps new orders from getting the IDs of forgotten
	// ones. This one stands still, so the last tick must stay.
	f := e.replies
	f.turn.Lock()
	for _, p := range partitionsIn(e.redis) {
		f.lastTick = max(f.lastTick, p.headWord(e.redis, tickWord))
	}
	f.turn.Unlock()
	if err := saved.Restore(context.Background(), e.client, e.redis.Keys()); err != nil {
		e.t.Errorf("seckilltest: make Redis forget: %v", err)
	}
}
