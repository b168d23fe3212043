package seckilltest_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/seckilltest"
)

func TestRepeatLearnsTheOutcomeOfAPurchase(t *testing.T) {
	// With this timeout, an error that had to wait for it would hang the test.
	env, ctx := seckilltest.New(t, seckill.WithTimeout(time.Hour)), t.Context()
	create(t, env, seckill.Sale{ID: "tea", Stock: 1})

	env.LoseNextReply()
	_, err := env.Buy(ctx, "tea", "ann", seckill.IdempotencyKey("click-1"))
	if !errors.Is(err, seckill.ErrOutcomeUnknown) {
		t.Fatalf("the first call: %v", err)
	}
	order, err := env.Buy(ctx, "tea", "ann", seckill.IdempotencyKey("click-1"))
	if err != nil {
		t.Fatalf("the repeat: %v", err)
	}

	if err := env.Drain(ctx); err != nil {
		t.Fatal(err)
	}
	if saved := env.Sink.Orders(); !slices.Equal(saved, []seckill.Order{order}) {
		t.Errorf("saved %v, want only %v", saved, order)
	}
}

func TestChangeTakesEffectThoughItsReplyIsLost(t *testing.T) {
	env, ctx := seckilltest.New(t), t.Context()
	create(t, env, seckill.Sale{ID: "tea", Stock: 2, PayWithin: time.Minute})
	ann, bob := buy(t, env, "ann"), buy(t, env, "bob")
	for _, step := range []struct {
		change func(context.Context, seckill.OrderID, ...seckill.ChangeOption) (seckill.Order, error)
		id     seckill.OrderID
		want   seckill.State
	}{
		{env.Confirm, ann.ID, seckill.Confirmed},
		{env.Refund, ann.ID, seckill.Refunded},
		{env.Cancel, bob.ID, seckill.Cancelled},
	} {
		env.LoseNextReply()
		if _, err := step.change(ctx, step.id); !errors.Is(err, seckill.ErrOutcomeUnknown) {
			t.Fatalf("the change to %s: %v", step.want, err)
		}
		if order, err := env.Order(ctx, step.id); err != nil || order.State != step.want {
			t.Fatalf("the order is %s, want %s: %v", order.State, step.want, err)
		}
		if _, err := step.change(ctx, step.id); err != nil {
			t.Fatalf("the repeated change to %s: %v", step.want, err)
		}
	}
}

func TestOtherWorkKeepsItsReplies(t *testing.T) {
	env, ctx := seckilltest.New(t), t.Context()
	create(t, env, seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Minute})
	buy(t, env, "first")

	for round := range 20 {
		user := strconv.Itoa(round)
		env.LoseNextReply()
		if _, err := env.Buy(ctx, "tea", user); seckill.ErrorCode(err) != "out_of_stock" {
			t.Fatalf("round %d, while sold out: %v", round, err)
		}
		env.Advance(time.Minute)
		if _, err := env.Buy(ctx, "tea", user); !errors.Is(err, seckill.ErrOutcomeUnknown) {
			t.Fatalf("round %d, after the expiry: %v", round, err)
		}
	}
}

func TestAnotherInstanceLosesItsReply(t *testing.T) {
	env := seckilltest.New(t)
	create(t, env, seckill.Sale{ID: "tea", Stock: 1})
	other := connect(t, env.RedisAddr())
	env.LoseNextReply()
	if _, err := other.Buy(t.Context(), "tea", "ann"); !errors.Is(err, seckill.ErrOutcomeUnknown) {
		t.Errorf("Buy: %v", err)
	}
}

func TestResentWriteLosesItsReplyToo(t *testing.T) {
	env, ctx := seckilltest.New(t), t.Context()
	client := dial(t, env.RedisAddr())
	const writeOnce = `return redis.call('HSETNX', KEYS[1], 'h', 'epoch 0 1 0 0')` // its change count goes from none to 1
	env.LoseNextReply()
	for send := range 2 {
		if client.Do(ctx, client.B().Eval().Script(writeOnce).Numkeys(4).Key("{p}a", "{p}b", "{p}c", "{p}d").Arg("", "", "").Build()).Error() == nil {
			t.Errorf("send %d got its reply", send+1)
		}
	}
}

func TestChangesOfPlacesAndSalesLoseTheirReplies(t *testing.T) {
	env, ctx := seckilltest.New(t), t.Context()
	loses := func(call string, err error) {
		t.Helper()
		if !errors.Is(err, seckill.ErrOutcomeUnknown) {
			t.Fatalf("%s: %v", call, err)
		}
	}
	env.LoseNextReply()
	loses("CreateSale", env.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 1, StartsAt: env.Now().Add(time.Hour), Line: true}))
	for _, user := range []string{"ann", "bob"} {
		env.LoseNextReply()
		_, err := env.Join(ctx, "tea", user)
		loses("Join", err)
	}
	env.LoseNextReply()
	loses("Leave", env.Leave(ctx, "tea", "bob"))
	env.LoseNextReply()
	_, err := env.UpdateSale(ctx, "tea", seckill.AddStock(2))
	loses("UpdateSale", err)

	if status, err := env.Status(ctx, "tea"); err != nil || status.Stock != 3 || status.Waiting != 1 {
		t.Errorf("got %+v and %v, want a stock of 3 and one who waits", status, err)
	}
}
