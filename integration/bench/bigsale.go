package main

import (
	"context"
	"errors"
	"fmt"
)

// The stages of a big sale's life, in order.
const (
	selling = iota
	saving
	listing
	deleting
	stages
)

var stageNames = [stages]string{"selling", "saving", "listing", "deleting"}

// A bigSale is the record of one sale from its first purchase to its deletion.
type bigSale struct {
	orders               float64
	steps                [stages]step
	savedBytes, residual float64 // over an empty sale's: once saved, and once deleted
}

func (b *bench) runBigSale(ctx context.Context, orders int) (sale bigSale, err error) {
	sale.orders = float64(orders)
	err = b.freshRound(ctx, func() error {
		client, err := b.connect()
		if err != nil {
			return err
		}
		in, err := b.open(ctx, client, purchases(orders))
		if err != nil {
			return err
		}
		sink := &countingSink{}
		work := [stages]func() error{
			selling: func() error { return in.purchases(ctx).complete(ctx, crowdSize) },
			saving:  func() error { return errors.Join(b.drain(ctx, client, sink), expectSaved(ctx, sink, orders)) },
			listing: func() error {
				listed, err := countOrders(in.Orders(ctx, firstSale))
				return errors.Join(err, expect("listed orders", listed, orders))
			},
			deleting: func() error { return in.DeleteSale(ctx, firstSale) },
		}
		empty, err := b.redis.settledBytes(ctx)
		if err != nil {
			return err
		}
		var bytes [stages]float64
		for stage, f := range work {
			if sale.steps[stage], err = b.watchProfiled(ctx, f); err != nil {
				return fmt.Errorf("%s: %w", stageNames[stage], err)
			}
			if bytes[stage], err = b.redis.settledBytes(ctx); err != nil {
				return err
			}
		}
		sale.savedBytes, sale.residual = bytes[saving]-empty, bytes[deleting]-empty
		return nil
	})
	return sale, err
}

func millionOrders(ctx context.Context, b *bench) (report, error) {
	sale, err := b.runBigSale(ctx, b.scaled(1_000_000))
	if err != nil {
		return report{}, err
	}
	r := report{header: []string{count(sale.orders) + " orders", "time", "slowest command"}}
	for stage, st := range sale.steps {
		r.addRow(stageNames[stage], duration(st.elapsed), commandTime(st.slowest))
	}
	r.note = fmt.Sprintf("The saved orders took %s of Redis's memory, and %s was left after the deletion.", mebibytes(sale.savedBytes), mebibytes(max(0, sale.residual)))
	r.checks = []check{
		slowestCommand("while listing", sale.steps[listing].slowest),
		slowestCommand("while deleting", sale.steps[deleting].slowest),
		atLeast("the memory given back", 1-max(0, sale.residual)/sale.savedBytes, 0.95, percent),
	}
	return r, nil
}
