package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	tuning "github.com/seckill/seckill/internal/run"
)

const libraryName = "seckill"

// quiet is for an instance that would log what a case does to it on purpose.
var quiet = seckill.WithLogger(slog.New(slog.DiscardHandler))

// An instance is a Seckiller with the purchases that it is to make.
type instance struct {
	*seckill.Seckiller
	workload
}

// start returns an instance that is closed with the round.
func (b *bench) start(ctx context.Context, client rueidis.Client, w workload, opts ...seckill.Option) (*instance, error) {
	s, err := seckill.New(ctx, client, append(opts, seckill.WithMinReplicas(w.replicas))...)
	if err != nil {
		return nil, err
	}
	b.cleanUp(func() error { return s.Close(context.WithoutCancel(ctx)) })
	return &instance{s, w}, nil
}

// prepare sets up an empty Redis with an instance whose waits are short, so that a round need not wait 2 s for the
// instance that it measures, which has the default ones.
func (b *bench) prepare(ctx context.Context, client rueidis.Client) error {
	s, err := seckill.New(tuning.WithTuning(ctx, tuning.Tuning{Hold: 20 * time.Millisecond}), client, quiet)
	if err != nil {
		return err
	}
	return s.Close(ctx)
}

// open is start, and creates the workload's sales, unless another instance of the fleet came first.
func (b *bench) open(ctx context.Context, client rueidis.Client, w workload, opts ...seckill.Option) (*instance, error) {
	keys, err := b.redis.do(ctx, "DBSIZE").AsInt64()
	if err == nil && keys == 0 {
		err = b.prepare(ctx, client)
	}
	if err != nil {
		return nil, err
	}
	in, err := b.start(ctx, client, w, opts...)
	if err != nil || keys > 0 {
		return in, err
	}
	return in, inCrowd(ctx, len(w.sales), func(i int) error {
		err := in.CreateSale(ctx, seckill.Sale{ID: w.sales[i], Stock: w.stock(), PayWithin: w.payWithin, Quotas: w.quotas.owned()})
		if err == nil && w.soldOut {
			_, err = in.Buy(ctx, w.sales[i], earlyBuyer)
		}
		return err
	})
}

// sell is open, and makes all of the workload's purchases.
func (b *bench) sell(ctx context.Context, client rueidis.Client, w workload) (*instance, error) {
	in, err := b.open(ctx, client, w)
	if err != nil {
		return nil, err
	}
	return in, in.purchases(ctx).complete(ctx, crowdSize)
}

func (in *instance) buy(ctx context.Context, i int) (seckill.Order, error) {
	sale, user := in.saleFor(i), in.users.at(i)
	switch {
	case in.first:
		return in.Buy(ctx, sale, user, seckill.IdempotencyKey(in.keys.at(i)), seckill.FirstAttempt())
	case in.keys != "":
		return in.Buy(ctx, sale, user, seckill.IdempotencyKey(in.keys.at(i)))
	case in.quotas != quotaMix{}:
		return in.Buy(ctx, sale, user, in.quotas.of(i, user))
	case in.metadata != "":
		return in.Buy(ctx, sale, user, seckill.Metadata(in.metadata))
	}
	return in.Buy(ctx, sale, user)
}

func (in *instance) purchases(ctx context.Context) job {
	ctx = in.callContext(ctx)
	j := job{
		calls: in.users.len(),
		call: func(i int) error {
			_, err := in.buy(ctx, i)
			return err
		},
		verify: func(made int) error {
			pending, confirmed, err := in.unitsHeld(ctx)
			if in.quotas.size {
				err = errors.Join(err, in.expectSizes(ctx, made))
			}
			return errors.Join(err, expect("units held", pending+confirmed, in.sold(made)))
		},
	}
	if in.soldOut {
		j.calls = endless
		j.call = func(i int) error {
			_, err := in.buy(ctx, i%refusedUsers)
			if err == seckill.ErrOutOfStock || errors.Is(err, seckill.ErrOutOfStock) { //nolint:errorlint // errors.Is alone would be a tenth of the call
				return nil
			}
			return errors.Join(errors.New("expected a refusal for lack of stock"), err)
		}
	}
	return j
}

// unitsHeld adds up the sales, and checks that each accounts for its stock.
func (in *instance) unitsHeld(ctx context.Context) (pending, confirmed int64, err error) {
	sales := 0
	for s, err := range in.Sales(ctx) {
		if sales++; err == nil {
			err = expect("units of sale "+s.ID, s.Remaining+s.Pending+s.Confirmed, in.stock())
		}
		if err != nil {
			return 0, 0, err
		}
		pending += s.Pending
		confirmed += s.Confirmed
	}
	return pending, confirmed, expect("sales", sales, len(in.sales))
}

// libraryContender connects once, and calls round before each round.
func libraryContender(name string, round func(context.Context, *bench, rueidis.Client) (job, error)) contender {
	return contender{name: name, library: true, connect: func(b *bench) (setUp, error) {
		client, err := b.connect()
		return func(ctx context.Context) (job, error) { return round(ctx, b, client) }, err
	}}
}

// buying makes the workload's purchases with no sink.
func buying(name string, w workload, opts ...seckill.Option) contender {
	return libraryContender(name, func(ctx context.Context, b *bench, client rueidis.Client) (job, error) {
		in, err := b.open(ctx, client, w, opts...)
		if err != nil {
			return job{}, err
		}
		return in.purchases(ctx), nil
	})
}

// buyingAndSaving makes the purchases while the same instance saves them. The
// rest of the queue is drained after the clock has stopped.
func buyingAndSaving(name string, w workload, newSink sinkMaker) contender {
	return libraryContender(name, func(ctx context.Context, b *bench, client rueidis.Client) (job, error) {
		sink, err := newSink(ctx)
		if err != nil {
			return job{}, err
		}
		in, err := b.open(ctx, client, w, seckill.WithOrderSink(sink))
		if err != nil {
			return job{}, err
		}
		j := in.purchases(ctx)
		verifyStock := j.verify
		j.verify = func(made int) error {
			return errors.Join(verifyStock(made), in.Drain(ctx), expectSaved(ctx, sink, made))
		}
		return j, nil
	})
}
