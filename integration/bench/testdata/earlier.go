package main

// against.sh adds this file to the command, and supplies the module "earlier".

import (
	"context"
	"errors"
	"fmt"

	seckill "earlier"

	"github.com/redis/rueidis"
)

func init() { earlier = earlierRelease{} }

type earlierRelease struct{}

type earlierInstance struct {
	*seckill.Seckiller
	workload
}

func (earlierRelease) contender(w workload, round func(context.Context, *earlierInstance) (job, error)) contender {
	who := libraryContender(earlierName, func(ctx context.Context, b *bench, client rueidis.Client) (job, error) {
		keys, sizeErr := b.redis.do(ctx, "DBSIZE").AsInt64()
		s, err := seckill.New(ctx, client, seckill.WithMinReplicas(w.replicas))
		if err != nil {
			return job{}, err
		}
		b.cleanUp(func() error { return s.Close(context.WithoutCancel(ctx)) })
		if keys == 0 { // or another instance of the fleet came first
			err = inCrowd(ctx, len(w.sales), func(i int) error {
				return s.CreateSale(ctx, seckill.Sale{ID: w.sales[i], Stock: w.stock(), PayWithin: w.payWithin})
			})
		}
		if err := errors.Join(sizeErr, err); err != nil {
			return job{}, err
		}
		return round(w.callContext(ctx), &earlierInstance{s, w})
	})
	who.library = false // its rounds are not profiled
	return who
}

func (in *earlierInstance) buy(ctx context.Context, i int) (seckill.Order, error) {
	if in.keys != "" {
		return in.Buy(ctx, in.saleFor(i), in.users.at(i), seckill.IdempotencyKey(in.keys.at(i)))
	}
	return in.Buy(ctx, in.saleFor(i), in.users.at(i))
}

func (in *earlierInstance) expectConfirmed(ctx context.Context, units int) error {
	var confirmed int64
	for status, err := range in.Sales(ctx) {
		if err != nil {
			return err
		}
		confirmed += status.Confirmed
	}
	return expect("confirmed", confirmed, int64(units))
}

func (e earlierRelease) buying(w workload) contender {
	return e.contender(w, func(ctx context.Context, in *earlierInstance) (job, error) {
		return job{
			calls: w.users.len(),
			call: func(i int) error {
				_, err := in.buy(ctx, i)
				return err
			},
			verify: func(made int) error { return in.expectConfirmed(ctx, made) },
		}, nil
	})
}

func (e earlierRelease) confirming(w workload) contender {
	return e.contender(w, func(ctx context.Context, in *earlierInstance) (job, error) {
		ids, err := shuffledOrders(ctx, w.users.len(), func(i int) (seckill.OrderID, error) {
			order, err := in.buy(ctx, i)
			return order.ID, err
		})
		return job{
			calls: len(ids),
			call: func(i int) error {
				o, err := in.Confirm(ctx, ids[i])
				if err == nil && (o.ID != ids[i] || o.State != seckill.Confirmed) {
					return fmt.Errorf("the change of %v returned %+v", ids[i], o)
				}
				return err
			},
			verify: func(made int) error { return in.expectConfirmed(ctx, made) },
		}, err
	})
}
