package seckilltest_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/seckilltest"
)

var waitlist = []string{"ann", "bob", "cy", "dee"}

// joinWaitlist has all four wait for one unit, with ten minutes to pay.
func joinWaitlist(t *testing.T, env *seckilltest.Env) {
	create(t, env, seckill.Sale{ID: "tea", Stock: 1, PayWithin: 10 * time.Minute, Line: true})
	for _, user := range waitlist {
		_, err := env.Join(t.Context(), "tea", user)
		expect.Err(t, err, nil)
	}
}

// served lists each order's user and state, and how long after start it was made.
func served(t *testing.T, env *seckilltest.Env, start time.Time) (list string) {
	for _, user := range waitlist {
		orders, err := env.UserOrders(t.Context(), "tea", user)
		expect.Err(t, err, nil)
		for _, order := range orders {
			list += fmt.Sprintf("%s %s %v; ", user, order.State, order.CreatedAt.Sub(start))
		}
	}
	return list
}

func TestAdvanceMovesALineAsFarAsRealTimeWould(t *testing.T) {
	for name, opts := range map[string][]seckill.Option{
		"the Env's sink": nil,
		"another sink":   {seckill.WithOrderSink(new(seckilltest.Sink))},
		"16 partitions":  {seckill.WithPartitions(16)},
	} {
		t.Run(name, func(t *testing.T) {
			env := seckilltest.New(t, opts...)
			start := env.Now()
			joinWaitlist(t, env)
			env.Advance(25 * time.Minute)
			expect.Equal(t, "the orders", served(t, env, start), "ann expired 0s; bob expired 10m0s; cy pending 20m0s; ")
			expect.Equal(t, "the time", env.Now().Sub(start), 25*time.Minute)
		})
	}
}

func TestLineStandsStillWhileTheSinkIsDown(t *testing.T) {
	env := seckilltest.New(t)
	start := env.Now()
	env.Sink.Fail(seckill.Outage(errors.New("down")))
	joinWaitlist(t, env)
	env.Advance(24 * time.Hour)
	expect.Equal(t, "the orders", served(t, env, start), "ann pending 0s; ")

	env.Sink.Fail(nil)
	env.Advance(6 * time.Minute)
	expect.Equal(t, "the orders", served(t, env, start), "ann expired 0s; bob pending 24h5m0s; ")
}

func TestAdvanceDoesNotReadEverySaleAtEachDeadline(t *testing.T) {
	env := seckilltest.New(t)
	joinWaitlist(t, env)
	advance := func() { env.Advance(time.Second) }
	alone := testing.AllocsPerRun(10, advance)

	for i := range 200 {
		create(t, env, seckill.Sale{ID: fmt.Sprint("rice ", i), Line: true})
	}

	if beside := testing.AllocsPerRun(10, advance); beside > 2*alone {
		t.Errorf("it takes %v allocations beside other sales, and %v alone", beside, alone)
	}
}
