package main

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
)

// queueUp leaves the orders in Redis, and no instance running.
func (b *bench) queueUp(ctx context.Context, client rueidis.Client, w workload) error {
	seller, err := b.sell(ctx, client, w)
	if err != nil {
		return err
	}
	return seller.Close(ctx)
}

// drain starts a worker, and returns when it has saved the whole queue.
func (b *bench) drain(ctx context.Context, client rueidis.Client, sink seckill.OrderSink) error {
	worker, err := b.start(ctx, client, workload{}, seckill.WithOrderSink(sink))
	if err != nil {
		return err
	}
	return worker.Drain(ctx)
}

// A drainRace has the worker and the tutorial's consumer empty a queue into one server.
type drainRace struct {
	*bench
	sales  int
	sql    sqlServer
	client rueidis.Client
}

func drainTo(engine database.Engine, sales int, target float64) measurer {
	return func(ctx context.Context, b *bench) (r report, err error) {
		race := drainRace{bench: b, sales: b.scaled(sales)}
		if race.sql, err = b.startSQL(ctx, engine); err != nil {
			return r, err
		}
		if race.client, err = b.connect(); err != nil {
			return r, err
		}
		runners := []struct {
			name   string
			orders int
			round  func(context.Context, int) (time.Duration, error)
			rates  []float64
		}{
			{name: "seckill with sqlsink", orders: b.scaled(100_000), round: race.worker},
			{name: "tutorial's consumer", orders: b.scaled(1_500), round: race.consumer},
		}
		for round := range b.rounds {
			for turn := range runners {
				runner := &runners[(round+turn)%len(runners)]
				err := b.freshRound(ctx, func() error {
					took, err := runner.round(ctx, runner.orders)
					runner.rates = append(runner.rates, float64(runner.orders)/took.Seconds())
					return err
				})
				if err != nil {
					return r, fmt.Errorf("%s: %w", runner.name, err)
				}
			}
		}

		r.header = []string{"", "per second", "range", "ratio", "orders"}
		base := median(runners[1].rates)
		for _, runner := range runners {
			rate := median(runner.rates)
			r.addRow(runner.name, count(rate), span(runner.rates, count), times(rate/base), count(runner.orders))
		}
		if target > 0 {
			r.checks = []check{atLeast("seckill ÷ tutorial's consumer", median(runners[0].rates)/base, target, times)}
		}
		r.note, err = race.sql.describe(ctx)
		return r, err
	}
}

func (d drainRace) worker(ctx context.Context, orders int) (took time.Duration, err error) {
	sink, err := d.sql.newSink(ctx)
	if err != nil {
		return 0, err
	}
	w := purchases(orders).overSalesInTurn(d.sales)
	if err := d.queueUp(ctx, d.client, w); err != nil {
		return 0, err
	}
	err = d.profiled(func() error {
		began := time.Now()
		err := d.drain(ctx, d.client, sink)
		took = time.Since(began)
		return err
	})
	if err != nil {
		return 0, err
	}
	saved := 0
	for _, saleID := range w.sales {
		ofSale, err := countOrders(sink.(seckill.OrderSource).Orders(ctx, saleID))
		if err != nil {
			return 0, err
		}
		saved += ofSale
	}
	return took, expect("saved orders", saved, orders)
}

func (d drainRace) consumer(ctx context.Context, orders int) (time.Duration, error) {
	setUp, err := tutorial(purchases(orders)).connect(d.bench)
	if err != nil {
		return 0, err
	}
	sale, err := setUp(ctx)
	if err != nil {
		return 0, err
	}
	if err := sale.complete(ctx, crowdSize); err != nil {
		return 0, err
	}
	db, dialect, err := d.sql.open(ctx)
	if err != nil {
		return 0, err
	}
	c, err := newConsumer(ctx, d.client, db, dialect)
	if err != nil {
		return 0, err
	}
	calls := callContext(ctx)
	o, err := load{callers: 1}.flatOut(job{calls: orders, call: func(int) error { return c.consumeOne(calls) }})(ctx)
	if err != nil {
		return 0, err
	}
	return o.elapsed, c.verify(ctx, orders)
}
