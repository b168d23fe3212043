package sqlsink_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

// earlySnapshots makes connections whose transactions take their snapshot as they begin, as TiDB's do,
// and not at their first read.
type earlySnapshots struct {
	driver.Connector
	begun func()
}

func (e earlySnapshots) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := e.Connector.Connect(ctx)
	return earlySnapshotConn{conn, e.begun}, err
}

type earlySnapshotConn struct {
	driver.Conn
	begun func()
}

func (c earlySnapshotConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	tx, err := c.Conn.(driver.ConnBeginTx).BeginTx(ctx, opts)
	if err == nil {
		_, err = c.Conn.(driver.ExecerContext).ExecContext(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT", nil)
		c.begun()
	}
	return tx, err
}

func (t store) withEarlySnapshots(begun func()) store {
	config, err := mysql.ParseDSN(t.DSN)
	t.ok(err)
	connector, err := mysql.NewConnector(config)
	t.ok(err)
	t.db = sql.OpenDB(earlySnapshots{connector, begun})
	t.Cleanup(func() { t.db.Close() })
	return t
}

// Another writer commits between a transaction's snapshot and its locks.
func TestGuardHoldsWhenTheSnapshotComesFirst(t *testing.T) {
	state := func(n int, state seckill.State) seckill.Order { return order(n, state, 2) }
	for name, test := range map[string]struct {
		between, ours batch
		refused       bool
		want          seckill.State // of order 1
	}{
		"the last unit":             {batch{state(2, seckill.Pending)}, batch{state(3, seckill.Pending)}, true, seckill.Pending},
		"the last unit, repeated":   {batch{state(2, seckill.Pending)}, batch{state(2, seckill.Pending)}, false, seckill.Pending},
		"a new order, repeated":     {batch{state(2, seckill.Expired)}, batch{state(2, seckill.Expired)}, false, seckill.Pending},
		"a cancellation, repeated":  {batch{state(1, seckill.Cancelled)}, batch{state(1, seckill.Cancelled)}, false, seckill.Cancelled},
		"an expiry after a payment": {batch{state(1, seckill.Confirmed)}, batch{state(1, seckill.Expired)}, false, seckill.Confirmed},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t store) {
				journal := t.journal()
				rival := t.sink(journal)
				t.save(rival, state(1, seckill.Pending))
				armed, overtaken := false, false
				sink := t.withEarlySnapshots(func() {
					if armed {
						t.save(rival, test.between...)
						overtaken = true
					}
				}).sink(journal)
				armed = true

				err := sink.SaveOrders(t.Context(), test.ours)

				t.equal("overtaken", overtaken, true)
				if test.refused != isOversold(err) || !test.refused && err != nil {
					t.Fatalf("got %v, want refused = %v", err, test.refused)
				}
				t.equal("the first order's state", t.saved(rival, "tea")[0].State, test.want)
				t.equal("the guard's count", t.number("SELECT held FROM seckill_sales"), t.number(countHeld))
				t.equal("units in the journal", t.number("SELECT SUM(taken) FROM journal"), t.number(countHeld))
			}, database.MySQL, database.MariaDB)
		})
	}
}

// A locking read of a missing row, or by a scan, would lock the end of the table, where all new orders go.
func TestOpenBatchHoldsUpNoOtherSale(t *testing.T) {
	onEach(t, func(t store) {
		other := t.reopen("?innodb_lock_wait_timeout=1").sink()
		next := 5000
		sink := t.sink(sqlsink.WithOnChange(func(ctx context.Context, _ *sql.Tx, _ []sqlsink.Change) error {
			next++
			rice := order(next, seckill.Confirmed, 9)
			rice.SaleID = "rice"
			return other.SaveOrders(ctx, []seckill.Order{rice})
		}))
		t.save(sink, manyOrders(2, seckill.Pending)...)
		t.save(sink, manyOrders(1000, seckill.Pending)...)
		t.save(sink, manyOrders(1001, seckill.Confirmed)...)
	}, database.MySQL, database.MariaDB)
}

func TestMySQLHasNothingToWarnOf(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		t.save(sink, order(1, seckill.Pending, 1))
		t.save(sink, order(1, seckill.Cancelled, 1))
		const statements = " FROM performance_schema.events_statements_summary_by_digest WHERE schema_name = DATABASE() AND digest_text LIKE 'INSERT%'"
		t.equal("any inserts", t.number("SELECT COUNT(*)"+statements) > 2, true)
		t.equal("warnings", t.number("SELECT SUM(sum_warnings)"+statements), 0)
	}, database.MySQL)
}
