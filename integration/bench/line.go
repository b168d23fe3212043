package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
)

// openLine starts an instance, and creates a sale with a line that opens in a day.
func (b *bench) openLine(ctx context.Context, client rueidis.Client, w workload, stock int, quotas ...seckill.Quota) (*instance, error) {
	if err := b.prepare(ctx, client); err != nil {
		return nil, err
	}
	in, err := b.start(ctx, client, w)
	if err != nil {
		return nil, err
	}
	return in, in.CreateSale(ctx, seckill.Sale{
		ID: firstSale, Stock: int64(stock), StartsAt: time.Now().Add(24 * time.Hour), Line: true, Quotas: seckill.NewQuotas(quotas...),
	})
}

func (in *instance) openNow(ctx context.Context) error {
	_, err := in.UpdateSale(ctx, firstSale, seckill.SetWindow(time.Time{}, time.Time{}))
	return err
}

func (in *instance) joins(ctx context.Context, opts ...seckill.BuyOption) job {
	ctx = callContext(ctx)
	return job{
		calls: in.users.len(),
		call: func(i int) error {
			_, err := in.Join(ctx, firstSale, in.users.at(i), opts...)
			return err
		},
		verify: func(made int) error {
			status, err := in.Status(ctx, firstSale)
			return errors.Join(err, expect("users waiting", status.Waiting, int64(made)))
		},
	}
}

func joinLine(ctx context.Context, b *bench) (report, error) {
	const early, late = "Join, before the opening", "Join, after it"
	w := b.winning()
	joining := func(name string) contender {
		return libraryContender(name, func(ctx context.Context, b *bench, client rueidis.Client) (job, error) {
			in, err := b.openLine(ctx, client, w, 0)
			if err != nil {
				return job{}, err
			}
			if name == late {
				err = in.openNow(ctx)
			}
			return in.joins(ctx), err
		})
	}
	return contest{
		load{callers: crowdSize},
		[]contender{joining(early), joining(late), tutorial(w)},
		[]goal{{of: early, to: tutorialName, target: 2.5}, {of: late, to: tutorialName, target: 2.5}},
	}.run(ctx, b)
}

// winBesideWaitlist buys a plentiful size while 10,000 wait for one that is gone. Each caller also has
// another user join that waitlist with every 32nd purchase, which costs time and is not counted as a call.
func winBesideWaitlist(ctx context.Context, b *bench) (report, error) {
	const joinEvery = 32
	gone, plentiful := seckill.Quota{Name: sizes[0], Max: 1}, seckill.Quota{Name: sizes[1], Max: ampleStock}
	inGone, inPlentiful := seckill.Within(seckill.Quota{Name: gone.Name}), seckill.Within(seckill.Quota{Name: plentiful.Name})
	w, waiting := b.winning(), b.scaled(10_000)
	buying := libraryContender(libraryName, func(ctx context.Context, b *bench, client rueidis.Client) (job, error) {
		in, err := b.openLine(ctx, client, w, ampleStock, gone, plentiful)
		if err != nil {
			return job{}, err
		}
		calls := callContext(ctx)
		var joined atomic.Int64
		join := func(int) error {
			_, err := in.Join(calls, firstSale, "w"+strconv.FormatInt(joined.Add(1), 10), inGone)
			return err
		}
		_, err = in.Buy(ctx, firstSale, earlyBuyer, inGone, seckill.OutOfTurn())
		return job{
			calls: w.users.len(),
			call: func(i int) error {
				_, err := in.Buy(calls, firstSale, w.users.at(i), inPlentiful)
				if err == nil && i%joinEvery == 0 {
					return join(i)
				}
				return err
			},
			verify: func(made int) error {
				status, err := in.Status(ctx, firstSale)
				return errors.Join(err, expect("users waiting", status.Waiting, joined.Load()), in.expectSizes(ctx, made+1))
			},
		}, errors.Join(err, in.openNow(ctx), inCrowd(ctx, waiting, join))
	})
	return contest{load{callers: crowdSize}, []contender{buying, tutorial(w)}, targets{tutorial: 2}.goals()}.run(ctx, b)
}

// A lineStage is one row of a report on a long line.
type lineStage struct {
	name   string
	within float64 // seconds, or 0 for no target
	work   func() error
}

// runStages adds a row for each stage, with the memory that Redis then has for each of so many places.
func (b *bench) runStages(ctx context.Context, places int, stages []lineStage) (r report, bytes []float64, err error) {
	r.header = []string{count(places) + " places", "time", "slowest command", "bytes a place"}
	empty, err := b.redis.settledBytes(ctx)
	if err != nil {
		return r, nil, err
	}
	for _, stage := range stages {
		st, err := b.watchProfiled(ctx, stage.work)
		used, readErr := b.redis.settledBytes(ctx)
		if err := errors.Join(err, readErr); err != nil {
			return r, nil, fmt.Errorf("%s: %w", stage.name, err)
		}
		bytes = append(bytes, max(0, used-empty)/float64(places))
		r.addRow(stage.name, duration(st.elapsed), commandTime(st.slowest), count(bytes[len(bytes)-1]))
		r.checks = append(r.checks, slowestCommand("while "+stage.name, st.slowest))
		if stage.within > 0 {
			r.checks = append(r.checks, under("the time for "+stage.name, st.elapsed, stage.within, duration))
		}
	}
	return r, bytes, nil
}

func millionWaiting(ctx context.Context, b *bench) (report, error) {
	client, err := b.connect()
	if err != nil {
		return report{}, err
	}
	waiting, stock := b.scaled(1_000_000), b.scaled(10_000)
	in, err := b.openLine(ctx, client, purchases(waiting), stock)
	if err != nil {
		return report{}, err
	}
	soldOut := func() (bool, error) {
		status, err := in.Status(ctx, firstSale)
		return status.Remaining == 0, err
	}
	r, bytes, err := b.runStages(ctx, waiting, []lineStage{
		{"joining", 0, func() error { return in.joins(ctx).complete(ctx, crowdSize) }},
		{"serving the winners", 2, func() error { return errors.Join(in.openNow(ctx), poll(ctx, soldOut)) }},
		{"listing", 0, func() error {
			listed := 0
			for _, err := range in.Line(ctx, firstSale) {
				if err != nil {
					return err
				}
				listed++
			}
			return expect("places listed", listed, waiting-stock)
		}},
		{"deleting", 0, func() error { return errors.Join(b.drain(ctx, client, &countingSink{}), in.DeleteSale(ctx, firstSale)) }},
	})
	if err == nil {
		r.checks = append(r.checks, under("the count of bytes a place", bytes[0], 250, count))
	}
	return r, err
}
