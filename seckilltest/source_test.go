package seckilltest_test

import (
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/seckilltest"
)

func TestSaleComesBackFromTheSourceAlone(t *testing.T) {
	t.Parallel()
	sink, ctx := new(seckilltest.Sink), t.Context()
	start := func() *seckilltest.Env {
		return seckilltest.New(t, seckill.WithOrderSink(sink), seckill.WithRecovery(sink.Source()))
	}
	before := start()
	create(t, before, seckill.Sale{ID: "tea", Stock: 1})
	buy(t, before, "ann")
	_, err := before.UpdateSale(ctx, "tea", seckill.AddStock(2), seckill.SetPaused(true))
	expect.Err(t, err, nil)
	expect.Err(t, before.Drain(ctx), nil)

	after := start()
	expect.Err(t, after.Drain(ctx), nil) // which waits for a rebuild
	status, err := after.Status(ctx, "tea")
	expect.Err(t, err, nil)
	expect.Equal(t, "the units left", status.Remaining, 2)
	expect.Equal(t, "the host's pause", status.Paused && !status.PausedByRecovery, true)
}

func TestSourceKeepsTheSettingsThatStand(t *testing.T) {
	ctx, store := t.Context(), new(seckilltest.Sink).Source().(seckill.SaleStore)
	stands := seckill.SavedSale{KeyPrefix: "a", ID: "tea", Created: 5, Version: 7}
	expect.Err(t, store.SaveSales(ctx, []seckill.SavedSale{
		{KeyPrefix: "a", ID: "tea", Created: 6, Version: 9},
		{KeyPrefix: "a", ID: "tea", Created: 5, Version: 5},
		stands,
		{KeyPrefix: "a", ID: "tea", Created: 5, Version: 6},
		{KeyPrefix: "a", ID: "tea", Created: 6, Version: 9},
	}), nil)
	rice := seckill.SavedSale{KeyPrefix: "b", ID: "rice"}
	expect.Err(t, store.SaveSales(ctx, []seckill.SavedSale{{KeyPrefix: "b", ID: "tea"}, rice}), seckill.ErrInvalid)

	for prefix, want := range map[string]seckill.SavedSale{"a": stands, "b": rice} {
		count := 0
		for sale, err := range store.Sales(ctx, prefix) {
			expect.Err(t, err, nil)
			expect.Equal(t, "the sale", sale, want)
			count++
		}
		expect.Equal(t, "the sales under "+prefix, count, 1)
	}
}

// Recovery asks for each sale in turn.
func TestSourceReadsASaleWithoutCopyingTheOthers(t *testing.T) {
	sink := new(seckilltest.Sink)
	read := func() {
		expect.Equal(t, "orders", len(expect.Collect(t, sink.Source().Orders(t.Context(), "tea"))), 1)
	}
	expect.Err(t, sink.SaveOrders(t.Context(), []seckill.Order{{ID: 1, SaleID: "tea"}}), nil)
	alone := testing.AllocsPerRun(100, read)

	for id := range seckill.OrderID(2000) {
		expect.Err(t, sink.SaveOrders(t.Context(), []seckill.Order{{ID: 2 + id, SaleID: "rice"}}), nil)
	}

	if beside := testing.AllocsPerRun(100, read); beside > alone+2 {
		t.Errorf("it takes %v allocations beside another sale, and %v alone", beside, alone)
	}
}
