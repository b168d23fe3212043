package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestManyWriteOffsKeepAQuotasFieldShortAndItsLimitExact(t *testing.T) {
	t.Parallel()
	const orders, most = 200, 1000
	redis := startRedis(t)
	p := startInstance(t, redis)
	settings := createSale(t, p, model.Settings{ID: "gig", Stock: most, PerUserLimit: 1})
	purchases := make([]model.Purchase, orders)
	for i := range purchases {
		purchases[i] = model.Purchase{SaleID: "gig", UserID: fmt.Sprint(i), Quantity: 1, Quotas: model.PackQuotas([]model.Quota{{Name: "stalls", Max: most}}, 1)}
	}
	verdicts, _, err := p.Purchase(ctx, purchases)
	expect.Err(t, err, nil)
	for _, verdict := range verdicts {
		redis.Advance(time.Millisecond)
		_, err := p.ChangeOrders(ctx, []store.Change{{ID: verdict.ID, Action: store.RefundOff}})
		expect.Err(t, err, nil)
	}
	check := func(when string, p store.Partition) {
		t.Helper()
		fields, err := p.ReadFields(ctx, "qgig\x00stalls")
		expect.Err(t, err, nil)
		count, err := model.DecodeQuotaCount(fields[0])
		expect.Err(t, err, nil)
		expect.Equal(t, when, count, model.QuotaCount{Limit: most - orders, WrittenOff: orders, Uses: orders})
		expect.Equal(t, when+", the field is short", len(fields[0]) < 600, true)
	}
	check("as they were made", p)

	// The second copies have more to tell, so they take the first ones out of the counts.
	refunded, anew := readOrders(t, p, "gig"), startInstance(t, startRedis(t))
	expect.Err(t, mergePage(anew, []event{{settings: []model.Settings{settings}, orders: refunded}}), nil)
	check("merged", anew)
	for i := range refunded {
		refunded[i].PaymentID = "paid"
	}
	expect.Err(t, mergePage(anew, []event{{orders: refunded}}), nil)
	check("merged again", anew)
}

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
