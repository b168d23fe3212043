package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

// The payment expires its hold, serves some of the line, and has no time for the rest. So it queues others' orders last.
func TestLatePaymentThatServesTheLineIsToldOfItsOwnOrder(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	p := startInstance(t, redis)
	createSale(t, p, model.Settings{ID: "tea", Stock: 3, PerUserLimit: 9, PayWithin: 1000, Seed: "seed"})
	id := buyOne(t, p, model.Purchase{SaleID: "tea", UserID: "ann", Quantity: 3})
	wishes := []model.Purchase{{SaleID: "tea", UserID: "bob", Quantity: 1}}
	for i := range 1500 {
		wishes = append(wishes, model.Purchase{SaleID: "tea", UserID: fmt.Sprint(i), Quantity: 5})
	}
	expect.Err(t, store.InPages(wishes, func(page []model.Purchase) error {
		_, err := p.Join(ctx, page)
		return err
	}), nil)
	redis.Advance(2 * time.Second)
	_, err := p.Stop(ctx, "tea")
	expect.Err(t, err, nil)
	redis.Advance(time.Second)
	_, err = p.EndStop(ctx, "tea")
	expect.Err(t, err, nil)

	results, err := p.ChangeOrders(ctx, []store.Change{{ID: id, Action: store.ConfirmLate}})

	expect.Err(t, err, nil)
	expect.Equal(t, "the code", results[0].Code, store.LineFirst)
	order, err := model.DecodeOrder(results[0].Event)
	expect.Err(t, err, nil)
	expect.Equal(t, "the order", order.ID, id)
	expect.Equal(t, "its state", order.State, model.Expired)
}

func TestChangeRefusesABlockWhoseHeaderIsOutOfStep(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	p := startInstance(t, redis)
	createSale(t, p, model.Settings{ID: "tea", Stock: 3, PerUserLimit: 1, PayWithin: 1000})
	id := buyOne(t, p, model.Purchase{SaleID: "tea", UserID: "ann", Quantity: 1})
	state := p.Name() + ":v3:state"
	block := redis.Text("HGET", state, id.BlockName())
	redis.Do("HSET", state, id.BlockName(), block[:2]+block[3:])

	results, err := p.ChangeOrders(ctx, []store.Change{{ID: id, Action: store.Confirm}})

	expect.Err(t, err, nil)
	expect.Equal(t, "the code", results[0].Code, store.Damaged)
}
