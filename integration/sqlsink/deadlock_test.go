package sqlsink_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

// A crossing writes the journal, and makes its first two callers deadlock: each
// locks one row, waits for the other to do so, and then asks for the other's.
type crossing struct {
	calls, deadlocks atomic.Int64
	bothLocked       sync.WaitGroup
}

func newCrossing(t store) *crossing {
	t.journal()
	t.exec("CREATE TABLE locks (id INTEGER PRIMARY KEY, n INTEGER)")
	t.exec("INSERT INTO locks VALUES (0, 0), (1, 0)")
	c := &crossing{}
	c.bothLocked.Add(2)
	return c
}

func (c *crossing) onChange(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) error {
	if err := writeJournal(ctx, tx, changes); err != nil {
		return err
	}
	call := c.calls.Add(1)
	for step := range int64(2) {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("UPDATE locks SET n = n + 1 WHERE id = %d", (call+step)%2))
		if err != nil {
			c.deadlocks.Add(1)
			return fmt.Errorf("host: %w", err)
		}
		if call <= 2 && step == 0 {
			c.bothLocked.Done()
			c.bothLocked.Wait()
		}
	}
	return nil
}

func TestDeadlockIsRetried(t *testing.T) {
	onEach(t, func(t store) {
		c := newCrossing(t)
		sink := t.sink(sqlsink.WithOnChange(c.onChange))
		t.ok(together(2, func(i int) error {
			o := order(i, seckill.Confirmed, 1)
			o.SaleID = fmt.Sprint("sale", i)
			return sink.SaveOrders(t.Context(), []seckill.Order{o})
		}))
		t.equal("deadlocked", c.deadlocks.Load() > 0, true)
		t.equal("journal rows", t.number("SELECT COUNT(*) FROM journal"), 2)
	}, database.MySQL, database.MariaDB, database.Postgres)
}

func TestSerializationFailureIsRetried(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.reopen("&default_transaction_isolation=serializable").sink()
		t.ok(together(8, func(i int) error {
			return sink.SaveOrders(t.Context(), []seckill.Order{order(i, seckill.Confirmed, 8)})
		}))
		t.wantSaved(sink, "tea", manyOrders(8, seckill.Confirmed)...)
	}, database.Postgres)
}

// Several workers write mixed sales, with deadlocks.
func TestWorkersStoreEachOrderOnceDespiteDeadlocks(t *testing.T) {
	const sales, buyers = 12, 15
	onEach(t, func(t store) {
		c, redis := newCrossing(t), t.redis()
		seller := t.instance(redis)
		for i := range sales {
			t.sell(seller, seckill.Sale{ID: fmt.Sprint("sale", i), Stock: buyers}, buyers)
		}
		for range 3 {
			t.instance(redis, seckill.WithOrderSink(t.reopen("").sink(sqlsink.WithOnChange(c.onChange))))
		}
		t.ok(t.drain(seller))

		t.equal("deadlocked", c.deadlocks.Load() > 0, true)
		t.equal("journal rows", t.number("SELECT COUNT(*) FROM journal"), sales*buyers)
		for i := range sales {
			t.wantAgreement(seller, t.sink(), fmt.Sprint("sale", i))
		}
	}, database.MySQL, database.MariaDB, database.Postgres)
}

// The server is the test's own, since its count of deadlocks is all that shows one which was retried.
func TestWritersOfOldAndNewSalesDoNotDeadlock(t *testing.T) {
	const writers, rounds = 6, 20
	onEach(t, func(shared store) {
		server, err := database.Start(shared.Context(), shared.engine)
		shared.ok(err)
		shared.Cleanup(func() { shared.ok(server.Close()) })
		t := newStore(shared.T, shared.engine, server)
		sink := t.sink()
		t.ok(together(writers, func(writer int) error {
			for round := range rounds {
				var batch []seckill.Order
				for i, saleID := range []string{"a", fmt.Sprint("m", round), fmt.Sprint("m", round, "-", writer), "z"}[writer%2:] {
					batch = append(batch, inSale(saleID, order((round*writers+writer)*4+i, seckill.Confirmed, writers*rounds)))
				}
				if err := sink.SaveOrders(t.Context(), batch); err != nil {
					return err
				}
			}
			return nil
		}))
		t.equal("units held", t.number("SELECT SUM(held) FROM seckill_sales"), writers*rounds*7/2)
		t.equal("deadlocks", t.number("SELECT `count` FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'"), 0)
	}, database.MySQL, database.MariaDB)
}
