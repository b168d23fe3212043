package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/seckill/seckill"
)

func redisMemory(ctx context.Context, b *bench) (report, error) {
	// Each count fills Redis's hash tables, whose sizes are powers of two, alike.
	large, medium, small := b.scaled(1_000_000), b.scaled(250_000), b.scaled(15_625)
	saving := func(name string, w workload) contender { return buyingAndSaving(name, w, newCountingSink) }
	r := report{header: []string{"", "bytes per order", "orders"}}
	for i, c := range []struct {
		contender
		callers int
	}{
		{saving(libraryName, purchases(large)), crowdSize},
		{saving("seckill, with an idempotency key", purchases(medium).withKeys()), crowdSize},
		{saving("seckill, over 1,000 sales", purchases(medium).overSales(b.scaled(1000))), crowdSize},
		{saving("seckill, a lone caller", purchases(small)), 1},
		{tutorial(purchases(medium)), crowdSize},
	} {
		bytes, orders, err := b.footprint(ctx, c.contender, c.callers)
		if err != nil {
			return report{}, fmt.Errorf("%s: %w", c.name, err)
		}
		r.addRow(c.name, count(bytes), count(orders))
		if i == 0 {
			const what = "seckill's count of bytes per order"
			r.checks = []check{under(what, bytes, 150, count), under(what, bytes, 100, count).asAim()}
		}
	}
	return r, nil
}

// footprint makes all of a contender's purchases, and returns what each left in Redis.
func (b *bench) footprint(ctx context.Context, c contender, callers int) (bytes float64, orders int, err error) {
	err = b.freshRound(ctx, func() error {
		setUp, err := c.connect(b)
		if err != nil {
			return err
		}
		j, err := setUp(ctx)
		if err != nil {
			return err
		}
		before, err := b.redis.settledBytes(ctx)
		if err != nil {
			return err
		}
		if err := j.complete(ctx, callers); err != nil {
			return err
		}
		after, err := b.redis.settledBytes(ctx)
		bytes, orders = (after-before)/float64(j.calls), j.calls
		return err
	})
	return bytes, orders, err
}

// idleInstance watches an instance with a sink after it has sold, saved and
// still holds some orders, so that it has leases to keep and holds to sweep.
func idleInstance(ctx context.Context, b *bench) (report, error) {
	alone, err := b.redis.stats(ctx)
	if err != nil {
		return report{}, err
	}
	client, err := b.connect()
	if err != nil {
		return report{}, err
	}
	w := purchases(1000).overSales(100)
	w.payWithin = time.Hour
	in, err := b.open(ctx, client, w, seckill.WithOrderSink(&countingSink{}))
	if err != nil {
		return report{}, err
	}
	if err := errors.Join(in.purchases(ctx).complete(ctx, crowdSize), in.Drain(ctx), sleep(ctx, 5*b.roundLength)); err != nil {
		return report{}, err
	}

	var after stats
	before, err := b.redis.stats(ctx)
	window := 25 * b.roundLength
	if err = errors.Join(err, sleep(ctx, window)); err == nil {
		after, err = b.redis.stats(ctx)
	}
	if err != nil {
		return report{}, err
	}
	commands := (after.commands - before.commands - 1) / window.Seconds() // one was the harness's INFO
	connections := after.connections - alone.connections
	r := report{header: []string{"watched for", "commands a second", "connections", "Redis CPU"}}
	r.addRow(duration(window.Seconds()), decimal(commands), count(connections), percent((after.cpuSeconds-before.cpuSeconds)/window.Seconds()))
	r.checks = []check{
		under("the count of commands a second", commands, 100, decimal),
		under("the count of connections", connections, 6, count),
	}
	return r, nil
}

// heapGrowth measures what an instance keeps of the workload's sales and orders.
func heapGrowth(orders, sales int) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		w := purchases(b.scaled(orders)).overSalesInTurn(b.scaled(sales))
		client, err := b.connect()
		if err != nil {
			return report{}, err
		}
		before := liveHeap()
		in, err := b.sell(ctx, client, w)
		if err != nil {
			return report{}, err
		}
		growth := max(0, liveHeap()-before)
		runtime.KeepAlive(in) // or the users' IDs would be freed, and hide as much growth
		r := report{header: []string{"", "growth of the live heap"}}
		r.addRow(fmt.Sprintf("orders: %s, sales: %s", count(w.users.len()), count(len(w.sales))), mebibytes(growth))
		if sales == 1 {
			r.checks = []check{under("the growth", growth, 33<<20, mebibytes)}
		}
		return r, nil
	}
}

func liveHeap() float64 {
	runtime.GC() // it takes two collections to empty a sync.Pool
	runtime.GC()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}
