package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
)

// A change is a call on an order, with the states that it finds and leaves.
type change struct {
	do       func(*seckill.Seckiller, context.Context, seckill.OrderID, ...seckill.ChangeOption) (seckill.Order, error)
	from, to seckill.State
}

var (
	confirm = change{(*seckill.Seckiller).Confirm, seckill.Pending, seckill.Confirmed}
	cancel  = change{(*seckill.Seckiller).Cancel, seckill.Pending, seckill.Cancelled}
	refund  = change{(*seckill.Seckiller).Refund, seckill.Confirmed, seckill.Refunded}
	extend  = change{extendByADay, seckill.Pending, seckill.Pending}
)

func extendByADay(s *seckill.Seckiller, ctx context.Context, id seckill.OrderID, _ ...seckill.ChangeOption) (seckill.Order, error) {
	until := time.Now().Add(24 * time.Hour).Truncate(time.Millisecond)
	order, err := s.Extend(ctx, id, until)
	if err == nil && !order.ExpiresAt.Equal(until) {
		err = fmt.Errorf("order %v was not extended", id)
	}
	return order, err
}

// measure buys 100,000 orders, and then changes each at most once, in random order: neighbours in a block do not pay together.
func (c change) measure(t targets) measurer {
	return func(ctx context.Context, b *bench) (report, error) {
		w := purchases(b.scaled(100_000))
		if c.from == seckill.Pending {
			w.payWithin = time.Hour
		}
		contenders := []contender{c.contender(libraryName, w), tutorial(b.winning()), oneScript(b.winning())}
		if c.to == seckill.Confirmed {
			heavy := w
			heavy.metadata = strings.Repeat("m", 1024)
			contenders = append(contenders, c.contender("with 1 KiB of metadata", heavy))
		}
		if earlier != nil && c.to == seckill.Confirmed {
			contenders = append(contenders, earlier.confirming(w))
		}
		return contest{load{callers: crowdSize}, contenders, t.goals()}.run(ctx, b)
	}
}

// shuffledOrders makes n orders, and returns their IDs.
func shuffledOrders[ID ~int64](ctx context.Context, n int, buy func(i int) (ID, error)) ([]ID, error) {
	ids := make([]ID, n)
	err := inCrowd(ctx, n, func(i int) (err error) {
		ids[i], err = buy(i)
		return err
	})
	seeded().Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids, err
}

func (c change) contender(name string, w workload) contender {
	return libraryContender(name, func(ctx context.Context, b *bench, client rueidis.Client) (job, error) {
		in, err := b.open(ctx, client, w)
		if err != nil {
			return job{}, err
		}
		ids, err := shuffledOrders(ctx, w.users.len(), func(i int) (seckill.OrderID, error) {
			order, err := in.buy(ctx, i)
			return order.ID, err
		})
		ctx = callContext(ctx)
		return job{
			calls: len(ids),
			call: func(i int) error {
				o, err := c.do(in.Seckiller, ctx, ids[i])
				if err == nil && (o.ID != ids[i] || o.State != c.to) {
					return fmt.Errorf("the change of %v returned %+v", ids[i], o)
				}
				return err
			},
			verify: func(made int) error {
				want := map[seckill.State]int64{c.from: int64(len(ids) - made)}
				want[c.to] += int64(made)
				pending, confirmed, err := in.unitsHeld(ctx)
				return errors.Join(err, expect("confirmed", confirmed, want[seckill.Confirmed]), expect("pending", pending, want[seckill.Pending]))
			},
		}, err
	})
}
