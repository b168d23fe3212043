package format_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

// writtenAt is in the past, so that the sample is opened later than it was made.
var writtenAt = time.Date(2025, 11, 11, 0, 0, 0, 0, time.UTC)

const century = 100 * 365 * 24 * time.Hour

func writeSample(t *testing.T) {
	ctx := t.Context()
	redis := miniredis.RunT(t)
	redis.SetTime(writtenAt)
	client := connect(t, redis.Addr())
	var sinks pickySinks
	dumps := map[string]func() string{redisFile: func() string { return dumpRedis(redis) }}
	for _, engine := range database.Engines {
		db, dialect := newDatabase(t, startServer(t, engine))
		sink := must(sqlsink.New(db, dialect))
		check(sink.Migrate(ctx))
		sinks = append(sinks, sink)
		dumps[sqlFile(engine)] = func() string { return dumpSQL(db, dialect) }
	}

	sales := []seckill.Sale{
		{ID: tea, Stock: 30, PerUserLimit: 3, StartsAt: writtenAt, EndsAt: writtenAt.Add(century), PayWithin: century},
		{ID: cake, Stock: 3, PerUserLimit: 1, PayWithin: time.Minute},
		{ID: paused, Stock: 2, PerUserLimit: 1},
		{ID: shoes, Stock: 10, PerUserLimit: 2, PayWithin: time.Minute},
		{ID: gig, Stock: 1, PerUserLimit: 1, StartsAt: writtenAt, Line: true},
		{ID: raffle, Stock: 1, PerUserLimit: 1, StartsAt: writtenAt.Add(century), Line: true},
	}
	s := start(t, client, seckill.WithOrderSink(sinks), seckill.WithPartitions(16))
	for _, sale := range append(sales, seckill.Sale{ID: deleted, Stock: 1}) {
		check(s.CreateSale(ctx, sale))
	}
	check(s.DeleteSale(ctx, deleted))
	sellShoes(ctx, s)
	sales = append(sales, sellHats(ctx, s))
	lines := formLines(ctx, s)
	sales[4] = must(s.UpdateSale(ctx, gig, seckill.SetWindow(time.Time{}, time.Time{}))).Sale
	unpaid := sellAndSave(ctx, s, redis)
	sales[3] = must(s.UpdateSale(ctx, shoes, seckill.SetPerUserLimit(1))).Sale
	if err := s.Drain(ctx); !errors.Is(err, seckill.ErrOrdersParked) { // which saves the settings
		panic(err)
	}
	check(s.Close(ctx))

	// With no sink, these stay queued.
	s = start(t, client)
	must(s.Confirm(ctx, unpaid))
	must(s.Buy(ctx, tea, "queued"))
	must(s.Buy(ctx, cake, "overdue"))
	must(s.Extend(ctx, must(s.Buy(ctx, shoes, "extension queued", seckill.Within(size))).ID, writtenAt.Add(century)))

	said := must(json.MarshalIndent(contents{
		Sales:  sales,
		Lines:  lines,
		Orders: ordersOf(ctx, sales, s.Orders),
		Saved:  ordersOf(ctx, sales, sinks[0].Orders),
		Parked: parkedOrders(ctx, s),
		Queued: must(s.QueueStats(ctx)).Queued,
	}, "", "  "))
	check(s.Close(ctx))
	dumps[contentsFile] = func() string { return string(said) + "\n" }
	check(os.MkdirAll(newest.path(""), 0o755))
	for name, dump := range dumps {
		check(os.WriteFile(newest.path(name), []byte(dump()), 0o644))
	}
}

// sellShoes leaves one order to expire in sellAndSave, and the extensions to outlast that.
func sellShoes(ctx context.Context, s *seckill.Seckiller) {
	buy := func(userID string) seckill.OrderID { return must(s.Buy(ctx, shoes, userID, seckill.Within(size))).ID }
	paid := must(s.Buy(ctx, shoes, "two pairs", twoPairs...)).ID
	must(s.Extend(ctx, paid, writtenAt.Add(time.Hour)))
	must(s.Confirm(ctx, paid))
	must(s.Extend(ctx, buy("extended"), writtenAt.Add(century)))
	must(s.Extend(ctx, buy("extension parked"), writtenAt.Add(century)))
	must(s.Cancel(ctx, buy("written off"), seckill.NoRestock()))
	buy("size given back")
}

// sellHats returns the sale as it then stands.
func sellHats(ctx context.Context, s *seckill.Seckiller) seckill.Sale {
	sale := seckill.Sale{ID: hats, Stock: 9, PerUserLimit: 1, PayWithin: century, Quotas: seckill.NewQuotas(seckill.Quota{Name: "wide", Max: 3})}
	must(s.Import(ctx, sale, func(yield func(seckill.Order, error) bool) {
		at := writtenAt.Add(-time.Hour)
		yield(seckill.Order{SaleID: hats, UserID: "imported", IdempotencyKey: "A-1", Quantity: 1, State: seckill.Confirmed, CreatedAt: at, UpdatedAt: at}, nil)
	}))
	must(s.UpdateSale(ctx, hats, seckill.SetPaused(false)))
	must(s.Confirm(ctx, must(s.Buy(ctx, hats, "paid by card", brim)).ID, seckill.PaidWith("付款 1")))
	must(s.Cancel(ctx, must(s.Buy(ctx, hats, "hat written off", brim)).ID, seckill.NoRestock()))
	return must(s.Status(ctx, hats)).Sale
}

// formLines leaves one user served, one passed over and one next, and three in a draw that is still to come.
func formLines(ctx context.Context, s *seckill.Seckiller) map[string]line {
	seat := seckill.Within(seckill.Quota{Name: "座位 1", Max: 1})
	must(s.Join(ctx, gig, "served", seat))
	must(s.ServeLine(ctx, gig))
	must(s.Join(ctx, gig, "passed over", seat, seckill.Metadata("gift")))
	must(s.Join(ctx, gig, "next"))
	for i := range 3 {
		must(s.Join(ctx, raffle, fmt.Sprint("entrant", i)))
	}
	lines := map[string]line{}
	for _, id := range []string{gig, raffle} {
		status := must(s.Status(ctx, id))
		lines[id] = line{status.DrawHash, status.DrawSeed, collect(s.Line(ctx, id))}
	}
	return lines
}

// sellAndSave makes orders in every state, and returns one that is Pending.
func sellAndSave(ctx context.Context, s *seckill.Seckiller, redis *miniredis.Miniredis) seckill.OrderID {
	buy := func(saleID, userID string) seckill.OrderID { return must(s.Buy(ctx, saleID, userID)).ID }
	must(s.Buy(ctx, tea, keyedUser, keyed...))
	buy(tea, "pending")
	buy(cake, "expired")
	buy(paused, "confirmed")
	must(s.UpdateSale(ctx, paused, seckill.SetPaused(true)))
	var crowd sync.WaitGroup
	for i := range 6 { // at once, so that some share a block
		crowd.Go(func() { buy(tea, fmt.Sprint("crowd", i)) })
	}
	crowd.Wait()
	confirmed, cancelled, refunded := buy(tea, "confirmed"), buy(tea, "cancelled"), buy(tea, "refunded")

	redis.SetTime(writtenAt.Add(90 * time.Second))
	must(s.ExpireDue(ctx))
	must(s.Confirm(ctx, confirmed))
	must(s.Cancel(ctx, cancelled))
	must(s.Confirm(ctx, refunded))
	must(s.Refund(ctx, refunded))
	buy(tea, "cancelled") // a user's second order
	buy(tea, "parked")
	buy(tea, "parked for good")
	unpaid := buy(tea, "payment queued")
	if err := s.Drain(ctx); !errors.Is(err, seckill.ErrOrdersParked) {
		panic(fmt.Sprint("no order was parked: ", err))
	}
	return unpaid
}

// pickySinks is a SaleStore that saves to every database, and refuses three users.
type pickySinks []*sqlsink.Sink

func (sinks pickySinks) Orders(ctx context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	return sinks[0].Orders(ctx, saleID)
}

func (sinks pickySinks) Sales(ctx context.Context, keyPrefix string) iter.Seq2[seckill.SavedSale, error] {
	return sinks[0].Sales(ctx, keyPrefix)
}

func (sinks pickySinks) SaveSales(ctx context.Context, sales []seckill.SavedSale) error {
	var errs []error
	for _, sink := range sinks {
		errs = append(errs, sink.SaveSales(ctx, sales))
	}
	return errors.Join(errs...)
}

func (sinks pickySinks) SaveOrders(ctx context.Context, orders []seckill.Order) error {
	for _, order := range orders {
		switch order.UserID {
		case "parked":
			return errors.New("try again later")
		case "parked for good", "extension parked":
			return seckill.Permanent(errors.New("no such customer"))
		}
	}
	var errs []error
	for _, sink := range sinks {
		errs = append(errs, sink.SaveOrders(ctx, orders))
	}
	return errors.Join(errs...)
}
