package faults

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/seckill/seckill"
)

// runVisitors has one instance after another come, sell for a moment and go, until ctx ends.
func (r *round) runVisitors(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		r.visiting.Lock()
		err := r.visit(random)
		r.visiting.Unlock()
		if err != nil { // the fault is in its way
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// visit shuts its instance down as the docs show, with Drain and then Close.
func (r *round) visit(random *rand.Rand) error {
	ctx := r.t.Context()
	client, err := r.proxied.connect()
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return err
	}
	visitor, err := r.proxied.start(ctx, client, seckill.WithTimeout(callTimeout), quiet)
	if err != nil {
		return err
	}
	for range 1 + random.IntN(20) {
		s := r.sales[random.IntN(len(r.sales))]
		if !s.call(s.next(random, call{}), func(q Request) Result { return q.run(ctx, visitor) }).decided() {
			break
		}
		time.Sleep(r.beat)
	}
	for end := time.Now().Add(patience); time.Now().Before(end) && drain(r.t, visitor) != nil && ctx.Err() == nil; {
		time.Sleep(100 * time.Millisecond)
	}
	r.visits.Add(1)
	return within(context.Background(), patience, visitor.Close)
}
