package store_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

// A long entry is kept in memory until the run ends, so each step here must see the one before it.
func TestUserWithManyOrdersIsCountedWithinOneRun(t *testing.T) {
	t.Parallel()
	p := startInstance(t, startRedis(t))
	createSale(t, p, model.Settings{ID: "tea", Stock: 100, PerUserLimit: 30})
	purchases := make([]model.Purchase, 32)
	for i := range purchases {
		purchases[i] = model.Purchase{SaleID: "tea", UserID: "ann", Quantity: 1, Key: fmt.Sprint("click ", i)}
	}
	purchases[31].Key = purchases[20].Key

	verdicts, _, err := p.Purchase(ctx, purchases)

	expect.Err(t, err, nil)
	var refunds []store.Change
	for _, verdict := range verdicts[:30] {
		expect.Equal(t, "a verdict", verdict.Code, store.OK)
		refunds = append(refunds, store.Change{ID: verdict.ID, Action: store.Refund})
	}
	expect.Equal(t, "past the limit", verdicts[30].Code, store.Duplicate)
	expect.Equal(t, "the repeat", verdicts[31].Code, store.Repeat)
	_, err = p.ChangeOrders(ctx, refunds[:12])
	expect.Err(t, err, nil)
	held, err := p.ReadUnitsHeld(ctx, "tea", []string{"ann"})
	expect.Err(t, err, nil)
	expect.Equal(t, "units held", held[0], 18)
	found, err := p.ReadUserOrders(ctx, []store.SaleUser{{SaleID: "tea", UserID: "ann"}})
	expect.Err(t, err, nil)
	own, err := found[0].Decode("ann")
	expect.Err(t, err, nil)
	expect.Equal(t, "her orders", len(own), 30)
}

func TestKeyThatAMergeFillsInIsFoundAgain(t *testing.T) {
	t.Parallel()
	p := startInstance(t, startRedis(t))
	settings := createSale(t, p, model.Settings{ID: "tea", Stock: 100, PerUserLimit: 30})
	for i := range 3 {
		buyOne(t, p, model.Purchase{SaleID: "tea", UserID: "ann", Quantity: 1, Key: fmt.Sprint("click ", i)})
	}
	orders := readOrders(t, p, "tea")
	keyless := slices.Clone(orders)
	for i := range keyless {
		keyless[i].Key = ""
	}
	anew := startInstance(t, startRedis(t))
	expect.Err(t, mergePage(anew, []event{{settings: []model.Settings{settings}, orders: keyless}}), nil)
	found, _, err := anew.ReadByKeys(ctx, "tea", orders[1:2])
	expect.Err(t, err, nil)
	expect.Equal(t, "orders that may have the key, since they have no tag", len(found), 3)

	expect.Err(t, mergePage(anew, []event{{orders: orders}}), nil)

	for _, order := range orders {
		verdicts, _, err := anew.Purchase(ctx, []model.Purchase{order.Purchase})
		expect.Err(t, err, nil)
		expect.Equal(t, order.Key, verdicts[0].Code, store.Repeat)
	}
}
