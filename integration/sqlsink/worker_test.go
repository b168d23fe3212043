package sqlsink_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/redisd"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/sqlsink"
)

func (t store) redis() *redisd.Server {
	server, err := redisd.Start(redisd.Config{})
	t.ok(err)
	t.Cleanup(server.Close)
	return server
}

func (t store) instance(redis *redisd.Server, opts ...seckill.Option) *seckill.Seckiller {
	client, err := rueidis.NewClient(redis.ClientOption())
	t.ok(err)
	t.Cleanup(client.Close)
	defaults := []seckill.Option{seckill.WithLogger(slog.New(slog.DiscardHandler)), seckill.WithTimeout(patience)}
	s, err := seckill.New(run.WithTuning(t.Context(), run.Tuning{Hold: 300 * time.Millisecond}), client, append(defaults, opts...)...)
	t.ok(err)
	t.Cleanup(func() { t.ok(s.Close(context.Background())) })
	return s
}

// sell creates a sale, and buys from it.
func (t store) sell(s *seckill.Seckiller, sale seckill.Sale, buyers int) []seckill.Order {
	t.Helper()
	t.ok(s.CreateSale(t.Context(), sale))
	return t.buy(s, sale.ID, buyers)
}

// buy has user0, user1 and so on buy in turn.
func (t store) buy(s *seckill.Seckiller, saleID string, buyers int) (orders []seckill.Order) {
	t.Helper()
	for n := range buyers {
		orders = append(orders, t.must(s.Buy(t.Context(), saleID, fmt.Sprint("user", n))))
	}
	return orders
}

func (t store) must(order seckill.Order, err error) seckill.Order {
	t.Helper()
	t.ok(err)
	return order
}

func (t store) drain(s *seckill.Seckiller) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return s.Drain(ctx)
}

func (t store) onlyParked(s *seckill.Seckiller) seckill.ParkedOrder {
	t.Helper()
	t.is(t.drain(s), seckill.ErrOrdersParked)
	var all []seckill.ParkedOrder
	for parked, err := range s.ParkedOrders(t.Context()) {
		t.ok(err)
		all = append(all, parked)
	}
	t.equal("parked orders", len(all), 1)
	return all[0]
}

func (t store) audit(s *seckill.Seckiller, sink *sqlsink.Sink, saleID string) []seckill.Difference {
	t.Helper()
	report, err := s.Audit(t.Context(), saleID, sink.Orders(t.Context(), saleID))
	t.ok(err)
	return report.Differences
}

func (t store) wantAgreement(s *seckill.Seckiller, sink *sqlsink.Sink, saleID string) {
	t.Helper()
	if differences := t.audit(s, sink, saleID); len(differences) > 0 {
		t.Fatalf("Redis and SQL differ: %+v", differences)
	}
}

// Redis and the only instance are lost together, and a new instance needs no option and no CreateSale.
func TestEverySaleComesBackFromSQL(t *testing.T) {
	onEach(t, func(t store) {
		ctx, sink := t.Context(), t.sink()
		s := t.instance(t.redis(), seckill.WithOrderSink(sink))
		sizes := seckill.NewQuotas(seckill.Quota{Name: "四二", Max: 2})
		orders := t.sell(s, seckill.Sale{ID: "茶", Stock: 10, PayWithin: time.Hour, Quotas: sizes, Line: true}, 3)
		t.must(s.Buy(ctx, "茶", "sized", seckill.Within(seckill.Quota{Name: "四二"})))
		paid := t.must(s.Confirm(ctx, orders[0].ID, seckill.PaidWith("pay-1")))
		t.must(s.Cancel(ctx, orders[1].ID, seckill.NoRestock()))
		want, err := s.UpdateSale(ctx, "茶", seckill.AddStock(5), seckill.SetPaused(true))
		t.ok(err)
		t.sell(s, seckill.Sale{ID: "deleted", Stock: 1}, 1)
		t.ok(t.drain(s))
		t.ok(s.DeleteSale(ctx, "deleted"))
		t.ok(s.Close(ctx))

		s = t.instance(t.redis(), seckill.WithOrderSink(sink))
		t.ok(t.drain(s))
		got, err := s.Status(ctx, "茶")
		t.ok(err)
		got.Now = want.Now
		t.equal("the status", got, want)
		t.equal("the paid order", t.must(s.Order(ctx, paid.ID)), paid)
		t.wantAgreement(s, sink, "茶")
		_, err = s.Status(ctx, "deleted")
		t.is(err, seckill.ErrSaleNotFound)
	})
}

// Redis is wiped, and the host brings the sale back from SQL.
func TestRestoreFromSQL(t *testing.T) {
	onEach(t, func(t store) {
		ctx, redis, sink := t.Context(), t.redis(), t.sink()
		s := t.instance(redis, seckill.WithOrderSink(sink), seckill.WithoutRecovery())
		sale := seckill.Sale{ID: "茶 {🍵}", Stock: 10, PayWithin: time.Hour}
		orders := t.sell(s, sale, 5)
		orders[0] = t.must(s.Confirm(ctx, orders[0].ID))
		orders[1] = t.must(s.Cancel(ctx, orders[1].ID))
		t.must(s.Confirm(ctx, orders[2].ID))
		orders[2] = t.must(s.Refund(ctx, orders[2].ID))
		keyed := []seckill.BuyOption{seckill.IdempotencyKey("键"), seckill.Metadata(`{"gift":"🎁"}`)}
		orders = append(orders, t.must(s.Buy(ctx, sale.ID, "keyed", keyed...)))
		t.ok(t.drain(s))
		t.wantSaved(sink, sale.ID, orders...)

		t.ok(redis.Run("FLUSHALL"))
		t.equal("audit finds the loss", len(t.audit(s, sink, sale.ID)) > 0, true)
		report, err := s.Restore(ctx, sale, sink.Orders(ctx, sale.ID))
		t.ok(err)
		t.equal("report", report, seckill.RestoreReport{Added: len(orders)})
		t.wantAgreement(s, sink, sale.ID)

		status, err := s.UpdateSale(ctx, sale.ID, seckill.SetPaused(false))
		t.ok(err)
		t.equal("remaining, pending and confirmed", []int64{status.Remaining, status.Pending, status.Confirmed}, []int64{6, 3, 1})
		_, err = s.Buy(ctx, sale.ID, "user0")
		t.is(err, seckill.ErrDuplicateOrder)
		t.equal("repeated purchase", t.must(s.Buy(ctx, sale.ID, "keyed", keyed...)), orders[5])

		orders[3] = t.must(s.Confirm(ctx, orders[3].ID))
		orders = append(orders, t.must(s.Buy(ctx, sale.ID, "user1")))
		t.ok(t.drain(s))
		t.wantSaved(sink, sale.ID, orders...)
	})
}

func TestSaleThatRedisForgotCannotOversellSQL(t *testing.T) {
	onEach(t, func(t store) {
		ctx, redis, sink := t.Context(), t.redis(), t.sink()
		s := t.instance(redis, seckill.WithOrderSink(sink), seckill.WithoutRecovery())
		sale := seckill.Sale{ID: "tea", Stock: 3}
		orders := t.sell(s, sale, 3)
		t.ok(t.drain(s))

		t.ok(redis.Run("FLUSHALL"))
		t.ok(s.CreateSale(ctx, sale))
		surplus := t.must(s.Buy(ctx, "tea", "late"))
		parked := t.onlyParked(s)
		t.equal("parked order", parked.Order, surplus)
		t.equal("parked as oversold, for now", strings.Contains(parked.Reason, "oversold") && !parked.Permanent, true)
		t.wantSaved(sink, "tea", orders...)

		report, err := s.Restore(ctx, sale, sink.Orders(ctx, "tea"))
		t.ok(err)
		t.equal("oversold units", report.Oversold, int64(1))
		_, err = s.UpdateSale(ctx, "tea", seckill.SetStock(4))
		t.ok(err)
		_, err = s.RetryParked(ctx)
		t.ok(err)
		t.await("the restock to make room", func() bool { return t.drain(s) == nil })
		t.equal("saved orders", len(t.saved(sink, "tea")), 4)
		t.wantAgreement(s, sink, "tea")
	})
}

type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(line []byte) (int, error) {
	c.Add(1)
	return len(line), nil
}

// The queue's keys are deleted under a running worker.
func TestWorkerOutlivesItsQueue(t *testing.T) {
	onEach(t, func(t store) {
		var logged lineCounter
		redis, sink := t.redis(), t.sink()
		s := t.instance(redis, seckill.WithOrderSink(sink), seckill.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
		orders := t.sell(s, seckill.Sale{ID: "tea", Stock: 20}, 5)
		for round := range 5 {
			t.ok(t.drain(s))
			reply, err := redis.Do("KEYS", "seckill:*:queue")
			t.ok(err)
			queues, err := reply.AsStrSlice()
			t.ok(err)
			t.ok(redis.Run(append([]string{"DEL"}, queues...)...))
			t.ok(t.drain(s)) // which waits until the key has been made again
			orders = append(orders, t.must(s.Buy(t.Context(), "tea", fmt.Sprint("later", round))))
		}
		t.ok(t.drain(s))
		t.wantSaved(sink, "tea", orders...)
		if lines := logged.Load(); lines > 5 {
			t.Fatalf("logged %d lines", lines)
		}
	})
}

// Redis makes an ID that SQL has for another order.
func TestReusedIDIsParkedForAnOperator(t *testing.T) {
	onEach(t, func(t store) {
		redis, sink := t.redis(), t.sink()
		orders := t.sell(t.instance(redis), seckill.Sale{ID: "tea", Stock: 10}, 3)
		reused := orders[1]
		orders[1].UserID = "earlier"
		t.save(sink, orders[1])

		s := t.instance(redis, seckill.WithOrderSink(sink))
		parked := t.onlyParked(s)
		t.equal("parked order", parked.Order, reused)
		t.equal("permanent, naming the owner", parked.Permanent && strings.Contains(parked.Reason, `"earlier"`), true)
		t.wantSaved(sink, "tea", orders...)
		t.equal("audit names the order", slices.ContainsFunc(t.audit(s, sink, "tea"), func(d seckill.Difference) bool {
			return d.OrderID == reused.ID
		}), true)
	})
}

// One order of 100 always fails.
func TestOneBadOrderIsParked(t *testing.T) {
	onEach(t, func(t store) {
		redis := t.redis()
		orders := t.sell(t.instance(redis), seckill.Sale{ID: "tea", Stock: 100}, 100)
		t.exec("CREATE TABLE shipments (id BIGINT PRIMARY KEY)")
		t.exec("INSERT INTO shipments VALUES (" + orders[42].ID.String() + ")")
		sink := t.sink(sqlsink.WithOnChange(func(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) (err error) {
			for i := 0; i < len(changes) && err == nil; i++ {
				_, err = tx.ExecContext(ctx, "INSERT INTO shipments VALUES ("+changes[i].Order.ID.String()+")")
			}
			return err
		}))

		s := t.instance(redis, seckill.WithOrderSink(sink))
		t.equal("parked order", t.onlyParked(s).Order, orders[42])
		t.wantSaved(sink, "tea", slices.Concat(orders[:42], orders[43:])...)

		t.patient().exec("DELETE FROM shipments WHERE id = " + orders[42].ID.String())
		_, err := s.RetryParked(t.Context())
		t.ok(err)
		t.ok(t.drain(s))
		t.wantSaved(sink, "tea", orders...)
	})
}

// The database is down for long.
func TestOutageLosesAndParksNothing(t *testing.T) {
	const failuresPerOutage = 16 // enough for the worker to try every way of finding a bad order
	t.Parallel()
	for _, engine := range database.Engines {
		t.Run(string(engine), func(test *testing.T) {
			test.Parallel()
			server, err := database.Start(test.Context(), engine)
			if err != nil {
				test.Fatal(err)
			}
			test.Cleanup(func() { server.Close() })
			t := newStore(test, engine, server)

			var failures, parked atomic.Int64
			sink := t.sink(t.journal())
			s := t.instance(t.redis(), seckill.WithOrderSink(sink), seckill.WithHooks(seckill.Hooks{
				OnPark: func(seckill.ParkedOrder) { parked.Add(1) },
				OnSave: func(e seckill.Event) {
					if e.Err != nil {
						failures.Add(1)
					}
				},
			}))
			t.sell(s, seckill.Sale{ID: "before", Stock: 10}, 10)
			t.sell(s, seckill.Sale{ID: "during", Stock: 100}, 0) // a new sale needs the database
			t.ok(t.drain(s))

			server.Kill()
			if engine == database.SQLite {
				t.exec("ALTER TABLE seckill_orders RENAME TO away")
			}
			orders := t.buy(s, "during", 100)
			t.await("the sink to fail", func() bool { return failures.Load() >= failuresPerOutage })
			t.ok(server.Restart(t.Context()))
			if engine == database.SQLite {
				t.patient().exec("ALTER TABLE away RENAME TO seckill_orders")
			}

			t.ok(t.drain(s))
			t.wantSaved(sink, "during", orders...)
			t.equal("orders ever parked", parked.Load(), int64(0))
			t.equal("journal rows", t.number("SELECT COUNT(*) FROM journal"), 110)
		})
	}
}
