package seckilltest_test

import (
	"errors"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/seckilltest"
)

func TestSaleComesBackAfterRedisForgets(t *testing.T) {
	t.Parallel()
	sink, rebuilt := new(seckilltest.Sink), make(chan seckill.Loss, 1)
	env := seckilltest.New(t, seckill.WithOrderSink(sink), seckill.WithRecovery(sink.Source()),
		seckill.WithHooks(seckill.Hooks{OnLoss: func(loss seckill.Loss) {
			if loss.Restored.Added > 0 {
				rebuilt <- loss
			}
		}}))
	create(t, env, seckill.Sale{ID: "tea", Stock: 1})
	rollBack := env.Snapshot()
	buy(t, env, "ann")

	rollBack()

	if _, err := env.Buy(t.Context(), "tea", "bob"); !errors.Is(err, seckill.ErrSaleBusy) {
		t.Fatalf("on top of the loss: %v", err)
	}
	<-rebuilt
	if _, err := env.Buy(t.Context(), "tea", "bob"); !errors.Is(err, seckill.ErrOutOfStock) {
		t.Fatalf("after the rebuild: %v", err)
	}
}

func TestForgottenSaleIsSoldAgainWithoutRecovery(t *testing.T) {
	t.Parallel()
	env, ctx := seckilltest.New(t, seckill.WithoutRecovery()), t.Context()
	for _, user := range []string{"ann", "bob"} {
		create(t, env, seckill.Sale{ID: "tea", Stock: 1})
		buy(t, env, user)
		if err := env.Drain(ctx); err != nil {
			t.Fatal(err)
		}
		env.Forget()
	}

	var saved []seckill.Order
	for order, err := range env.Sink.Source().Orders(ctx, "tea") {
		if err != nil {
			t.Fatal(err)
		}
		saved = append(saved, order)
	}
	if len(saved) != 2 {
		t.Errorf("the source has %v, want two orders with different IDs", saved)
	}
	for order := range env.Sink.Source().Orders(ctx, "rice") {
		t.Errorf("another sale has %v", order)
	}
}

func TestRecoveryNeedsNoOption(t *testing.T) {
	t.Parallel()
	env, ctx := seckilltest.New(t), t.Context()
	create(t, env, seckill.Sale{ID: "tea", Stock: 1})
	buy(t, env, "ann")
	env.Forget()
	expect.Err(t, env.Drain(ctx), nil) // which waits for recovery
	_, err := env.Buy(ctx, "tea", "bob")
	expect.Err(t, err, seckill.ErrOutOfStock)
}

func TestForgottenIDIsNotUsedAgainByAnotherInstance(t *testing.T) {
	t.Parallel()
	env, ctx := seckilltest.New(t), t.Context()
	create(t, env, seckill.Sale{ID: "tea", Stock: 1})
	forgotten := buy(t, env, "ann")
	expect.Err(t, env.Close(ctx), nil)
	env.Forget()

	other := connect(t, env.RedisAddr())
	expect.Err(t, other.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 1}), nil)
	order, err := other.Buy(ctx, "tea", "bob")
	expect.Err(t, err, nil)
	expect.Equal(t, "the new ID is higher", order.ID > forgotten.ID, true)
}
