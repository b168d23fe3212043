package store_test

import (
	"fmt"
	"slices"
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
	check := func(when string, p store.Partition) (bytes int) {
		t.Helper()
		fields, err := p.ReadFields(ctx, "qgig\x00stalls")
		expect.Err(t, err, nil)
		count, err := model.DecodeQuotaCount(fields[0])
		expect.Err(t, err, nil)
		expect.Equal(t, when, count, model.QuotaCount{Limit: most - orders, WrittenOff: orders, Uses: orders})
		return len(fields[0])
	}
	expect.Equal(t, "the field is short", check("as they were made", p) < 400, true)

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

func TestMergedLimitCountsOnlyTheWriteOffsAfterTheLatestMax(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	p := startInstance(t, redis)
	settings := createSale(t, p, model.Settings{ID: "gig", Stock: 500, PerUserLimit: 500})
	buy := func(most int64) model.ID {
		redis.Advance(time.Second)
		return buyOne(t, p, model.Purchase{SaleID: "gig", UserID: "ann", Quantity: 1, Quotas: model.PackQuotas([]model.Quota{{Name: "stalls", Max: most}}, 1)})
	}
	var ids []model.ID
	for range 70 {
		ids = append(ids, buy(90))
	}
	for i, id := range slices.Backward(ids) {
		if i == 29 {
			buy(50)
		}
		redis.Advance(time.Second)
		_, err := p.ChangeOrders(ctx, []store.Change{{ID: id, Action: store.RefundOff}})
		expect.Err(t, err, nil)
	}

	orders := readOrders(t, p, "gig")
	for _, way := range []string{"oldest first", "newest first"} {
		anew := startInstance(t, startRedis(t))
		for page := range slices.Chunk(orders, 8) {
			expect.Err(t, mergePage(anew, []event{{settings: []model.Settings{settings}, orders: page}}), nil)
		}
		for _, p := range []store.Partition{p, anew} {
			counts, err := p.ReadQuotas(ctx, []store.QuotaNames{{SaleID: "gig", Names: []string{"stalls"}}})
			expect.Err(t, err, nil)
			count, err := counts[0].Of("stalls")
			expect.Err(t, err, nil)
			expect.Equal(t, way, count.Limit, 50-30)
		}
		slices.Reverse(orders)
	}
}
