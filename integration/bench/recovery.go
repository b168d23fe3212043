package main

import (
	"context"
	"errors"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
)

// openOnMariaDB starts an instance that saves to a new server, and returns its options too.
func (b *bench) openOnMariaDB(ctx context.Context, w workload) (*instance, []seckill.Option, error) {
	db, err := b.startSQL(ctx, database.MariaDB)
	if err != nil {
		return nil, nil, err
	}
	sink, sinkErr := db.newSink(ctx)
	client, err := b.connect()
	if err := errors.Join(sinkErr, err); err != nil {
		return nil, nil, err
	}
	opts := []seckill.Option{seckill.WithOrderSink(sink), quiet}
	in, err := b.open(ctx, client, w, opts...)
	return in, opts, err
}

// coveredLoss stands in for a failover to a replica that lags. Redis is killed, and comes back from a snapshot that
// lacks the last thousand orders, which the instance remembers.
func coveredLoss(orders, sales int) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		w := purchases(b.scaled(orders)).overSalesInTurn(b.scaled(sales))
		in, _, err := b.openOnMariaDB(ctx, w)
		if err != nil {
			return report{}, err
		}
		all, lost := in.purchases(ctx), b.scaled(1000)
		if err := errors.Join(
			inCrowd(ctx, all.calls-lost, all.call),
			b.redis.do(ctx, "SAVE").Error(),
			inCrowd(ctx, lost, func(i int) error { return all.call(all.calls - lost + i) }),
			b.redis.restart(ctx),
		); err != nil {
			return report{}, err
		}

		back := time.Now()
		if err := inCrowd(ctx, len(w.sales), func(i int) error { return in.buyOnceBack(ctx, w.sales[i]) }); err != nil {
			return report{}, err
		}
		seconds := time.Since(back).Seconds()
		r := report{header: []string{"", "until every sale has sold again"}}
		r.addRow(count(all.calls)+" orders", duration(seconds))
		r.checks = []check{under("the time from Redis's return", seconds, 3, duration)}
		return r, all.verify(all.calls + len(w.sales))
	}
}

// wipe has a new instance start on an empty Redis, so that only the database knows the sales.
func wipe(ctx context.Context, b *bench) (report, error) {
	w := purchases(b.scaled(100_000)).overSalesInTurn(b.scaled(3000))
	old, opts, err := b.openOnMariaDB(ctx, w)
	if err != nil {
		return report{}, err
	}
	client, err := b.connect()
	if err := errors.Join(err, old.purchases(ctx).complete(ctx, crowdSize), old.Drain(ctx), old.Close(ctx), b.redis.do(ctx, "FLUSHALL", "SYNC").Error()); err != nil {
		return report{}, err
	}

	began := time.Now()
	in, err := b.start(ctx, client, w, opts...)
	if err != nil {
		return report{}, err
	}
	if err := in.buyOnceBack(ctx, w.sales[len(w.sales)/3]); err != nil {
		return report{}, err
	}
	inDemand := time.Since(began).Seconds()
	if err := in.Drain(ctx); err != nil { // which waits for the rebuild
		return report{}, err
	}
	all := time.Since(began).Seconds()
	r := report{header: []string{"", "time from the instance's start"}}
	r.addRow("a sale in demand", duration(inDemand))
	r.addRow("all sales", duration(all))
	r.checks = []check{under("the time for a sale in demand", inDemand, 5, duration), under("the time for all", all, 15, duration)}
	return r, in.purchases(ctx).verify(w.users.len() + 1)
}

// restart returns once Redis has loaded its snapshot.
func (s *server) restart(ctx context.Context) error {
	if err := s.process.Restart(); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) { return s.do(ctx, "DBSIZE").Error() == nil, nil }) // on a new connection
}

func (in *instance) buyOnceBack(ctx context.Context, saleID string) error {
	return poll(ctx, func() (bool, error) {
		_, err := in.Buy(ctx, saleID, "latecomer", seckill.IdempotencyKey("once"))
		switch seckill.ErrorCode(err) {
		case "sale_busy", "timeout", "outcome_unknown":
			return false, nil
		}
		return true, err
	})
}
