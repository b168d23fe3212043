package sqlsink_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

// lockWaiters counts the sessions in this database that wait for a lock.
func (t store) lockWaiters() int {
	if t.Dialect == sqlsink.Postgres {
		return t.number("SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
	}
	return t.number("SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT%'")
}

// blockOrdersTable keeps writers out, as building an index does on PostgreSQL.
func (t store) blockOrdersTable() (release func()) {
	if t.Dialect == sqlsink.Postgres {
		return t.hold("CREATE INDEX ON seckill_orders (user_id)")
	}
	locker := t.reopen("")
	locker.exec("LOCK TABLES seckill_orders READ")
	return func() { locker.exec("UNLOCK TABLES") }
}

func (t store) wantLocked(err error) {
	t.Helper()
	t.says(err, "holds a lock")
	t.equal("permanent or an outage", isPermanent(err) || isOutage(err), false)
}

func TestLockedSaleIsWaitedForOnceAndHoldsUpNoOther(t *testing.T) {
	onEach(t, func(t store) {
		const waits = "SELECT @@innodb_lock_wait_timeout + @@lock_wait_timeout"
		host := t.reopen(map[database.Engine]string{
			database.MySQL:    "?innodb_lock_wait_timeout=600&lock_wait_timeout=700",
			database.MariaDB:  "?innodb_lock_wait_timeout=600&lock_wait_timeout=700",
			database.Postgres: "",
		}[t.engine])
		host.db.SetMaxOpenConns(1)
		sink, tea, rice := host.sink(), order(1, seckill.Confirmed, 9), inSale("rice", order(2, seckill.Confirmed, 9))
		t.saveSales(sink, claim("tea"))
		release := t.hold("UPDATE seckill_sales SET held = held WHERE id = 'tea'")

		t.wantLocked(t.refuse(sink, rice, tea))
		t.equal("sessions left waiting", t.lockWaiters(), 0)
		t.save(sink, rice)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second) // too little for a second's wait each
		defer cancel()
		for range 40 {
			t.wantLocked(sink.SaveOrders(ctx, batch{rice, tea}))
		}

		foreign := claim("rice")
		foreign.KeyPrefix = "another"
		err := sink.SaveSales(ctx, []seckill.SavedSale{savedSale("cake", 1, 1), savedSale("tea", 1, 1), savedSale("rice", 1, 1), foreign})
		t.wantLocked(err)
		t.equal("the call need not be repeated", errors.Is(err, seckill.ErrInvalid), false)
		t.wantSales(sink, "shop", savedSale("cake", 1, 1), savedSale("rice", 1, 1), claim("tea"))

		release()
		t.save(sink, tea)
		time.AfterFunc(100*time.Millisecond, t.hold("UPDATE seckill_sales SET held = held WHERE id = 'tea'"))
		t.save(sink, tea) // it waits again

		if t.Dialect == sqlsink.MySQL {
			t.equal("the host's own timeouts", host.number(waits), 1300)
		} else {
			t.equal("the host's own timeout", host.number("SHOW lock_timeout"), 0)
		}
	}, withServer...)
}

func TestWorkersGetPastLockedSales(t *testing.T) {
	const sales, buyers = 40, 5
	onEach(t, func(t store) {
		redis, source := t.redis(), t.sink()
		seller, blocker := t.instance(redis), t.reopen("")
		tx, err := blocker.db.BeginTx(t.Context(), nil)
		t.ok(err)
		for i := range sales {
			id := fmt.Sprint("sale", i)
			t.sell(seller, seckill.Sale{ID: id, Stock: buyers}, buyers)
			t.saveSales(source, claim(id))
			if i%4 == 0 {
				_, err = tx.Exec("UPDATE seckill_sales SET held = held WHERE id = '" + id + "'")
				t.ok(err)
			}
		}
		worker := t.instance(redis, seckill.WithOrderSink(t.reopen("").sink()))

		t.await("the other sales", func() bool { return t.number("SELECT COUNT(*) FROM seckill_orders") == sales*buyers*3/4 })

		t.ok(tx.Rollback())
		t.await("the locked sales", func() bool {
			_, err := worker.RetryParked(t.Context())
			return err == nil && t.drain(worker) == nil
		})
		t.equal("orders", t.number("SELECT COUNT(*) FROM seckill_orders"), sales*buyers)
	}, database.MariaDB, database.Postgres)
}

// The server's own limit on a statement ends the wait first.
func TestLockedRowOfTheHostIsNoOutage(t *testing.T) {
	onEach(t, func(t store) {
		t.exec("CREATE TABLE vouchers (id INTEGER PRIMARY KEY, stock INTEGER)")
		t.exec("INSERT INTO vouchers VALUES (1, 5)")
		t.sink()
		sink := t.withStatementTimeout().sink(sqlsink.WithOnChange(func(ctx context.Context, tx *sql.Tx, _ []sqlsink.Change) error {
			_, err := tx.ExecContext(ctx, "UPDATE vouchers SET stock = stock - 1")
			return err
		}))
		t.hold("UPDATE vouchers SET stock = 9")
		t.wantLocked(t.refuse(sink, order(1, seckill.Confirmed, 1)))
	}, database.MariaDB, database.Postgres)
}

func (t store) withStatementTimeout() store {
	return t.reopen(map[database.Engine]string{
		database.MySQL:    "?max_execution_time=300",
		database.MariaDB:  "?max_statement_time=0.3",
		database.Postgres: "&statement_timeout=300",
	}[t.engine])
}

func TestLockedTableIsAnOutage(t *testing.T) {
	onEach(t, func(t store) {
		saved, next := order(1, seckill.Confirmed, 9), order(2, seckill.Confirmed, 9)
		t.save(t.sink(), saved)
		sink := t.withStatementTimeout().sink()
		release := t.blockOrdersTable()
		t.wantOutage(t.refuse(sink, next, order(3, seckill.Confirmed, 9)))
		t.wantOutage(t.refuse(sink, saved))
		release()
		t.save(sink, next)
	}, withServer...)
}

// The worker halves a batch only after a plain error, and parks an order only after one.
func TestSlowStatementIsAnOutageOnlyForOneOrder(t *testing.T) {
	onEach(t, func(t store) {
		t.sink()
		t.exec("CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END'")
		t.exec("CREATE TRIGGER slow BEFORE INSERT ON seckill_orders EXECUTE FUNCTION slow()")
		sink, orders := t.sink(), manyOrders(2, seckill.Confirmed)
		t.equal("an outage for a batch", isOutage(t.refuse(sink, orders...)), false)
		t.wantOutage(t.refuse(sink, orders[0]), "57014")
	}, database.Postgres)
}

func TestSinkLeavesTheHostMostOfItsPool(t *testing.T) { testShare(t, 10, 3) }

func TestSinkDoesNotExhaustTheServerThroughAPoolWithNoLimit(t *testing.T) { testShare(t, 0, 16) }

func testShare(t *testing.T, pool, share int) {
	const callers = 24
	onEach(t, func(t store) {
		var inside, most atomic.Int64
		proceed := make(chan struct{})
		sink := t.sink(sqlsink.WithOnChange(func(context.Context, *sql.Tx, []sqlsink.Change) error {
			if n := inside.Add(1); n > int64(share) {
				most.Store(n)
			}
			<-proceed
			inside.Add(-1)
			return nil
		}))
		t.db.SetMaxOpenConns(pool)
		saved := make(chan error, 1)
		go func() {
			saved <- together(callers, func(i int) error {
				return sink.SaveOrders(t.Context(), batch{inSale(fmt.Sprint("sale", i), order(i, seckill.Confirmed, 1))})
			})
		}()
		t.await("the sink to take its share", func() bool { return inside.Load() >= int64(share) })

		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		err := sink.SaveOrders(ctx, batch{order(99, seckill.Confirmed, 1)})
		inUse := t.db.Stats().InUse
		close(proceed)

		t.ok(<-saved)
		t.wantOutage(err, "wait for a connection")
		t.equal("connections in use", inUse, share)
		t.equal("calls at once beyond the share", most.Load(), int64(0))
	}, withServer...)
}

func TestCallbackThatHangsGivesItsShareBack(t *testing.T) {
	onEach(t, func(t store) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		t.db.SetMaxOpenConns(3)
		next := inSale("rice", order(2, seckill.Confirmed, 1))
		var sink *sqlsink.Sink
		sink = t.sink(sqlsink.WithOnChange(func(_ context.Context, _ *sql.Tx, changes []sqlsink.Change) error {
			if changes[0].Order != next {
				cancel()
				t.save(sink, next) // before this call has returned
			}
			return nil
		}))
		t.equal("the first call fails", sink.SaveOrders(ctx, batch{order(1, seckill.Confirmed, 1)}) != nil, true)
		t.wantSaved(sink, "rice", next)
	})
}
