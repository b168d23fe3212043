package sqlsink_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

// After a failover behind one address, the pool's sessions are on what is now a replica.
func TestReadOnlySessionsAreDiscarded(t *testing.T) {
	const sessions = 12
	onEach(t, func(t store) {
		sink := t.sink(t.journal())
		t.ok(database.DemoteSessions(t.Context(), t.db, t.Dialect, sessions))
		if _, err := t.db.Exec("DELETE FROM journal"); err == nil {
			t.Fatal("the pool can still write")
		}

		t.save(sink, order(1, seckill.Confirmed, 1))

		t.equal("sessions left", t.db.Stats().OpenConnections, 1)
		t.equal("journal rows", t.number("SELECT COUNT(*) FROM journal"), 1)
	}, database.MySQL, database.MariaDB, database.Postgres)
}

// fillJournal makes a journal that has no room for another row, though the sink's own tables take a
// repeat. It returns what makes room.
func (t store) fillJournal() (makeRoom func()) {
	t.db.SetMaxOpenConns(1) // the limits belong to a session
	t.await("the other sessions to close", func() bool { return t.db.Stats().OpenConnections <= 1 })
	switch t.Dialect {
	case sqlsink.Postgres: // has no limit but the disk's
		t.journal()
		t.exec("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
		t.exec("CREATE TRIGGER no_room BEFORE INSERT ON journal EXECUTE FUNCTION no_room()")
		return func() { t.exec("DROP TRIGGER no_room ON journal") }
	case sqlsink.MySQL:
		t.exec("SET max_heap_table_size = 16384")
		t.exec("CREATE TABLE journal (id BIGINT, taken BIGINT) ENGINE = MEMORY")
	case sqlsink.SQLite:
		t.journal()
		t.exec("PRAGMA max_page_count = 1") // as many as it has
	}
	t.await("a full journal", func() bool {
		_, err := t.db.Exec("INSERT INTO journal VALUES (0, 0)" + strings.Repeat(", (0, 0)", 99))
		for range 100 {
			if err != nil {
				_, _ = t.db.Exec("INSERT INTO journal VALUES (0, 0)") // fills what is left
			}
		}
		return err != nil
	})
	return func() {
		t.exec("DELETE FROM journal")
		if t.Dialect == sqlsink.SQLite {
			t.exec("PRAGMA max_page_count = 1000000")
		}
	}
}

func TestFullDatabaseIsAnOutage(t *testing.T) {
	onEach(t, func(t store) {
		var failures atomic.Int64
		var journaling atomic.Bool
		sink := t.sink(sqlsink.WithOnChange(func(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) error {
			if !journaling.Load() {
				return nil
			}
			return errors.Join(writeJournal(ctx, tx, changes)) // the cause may be wrapped in either way
		}))
		s := t.instance(t.redis(), seckill.WithOrderSink(sink), seckill.WithHooks(seckill.Hooks{
			OnPark: func(p seckill.ParkedOrder) { t.Errorf("parked: %s", p.Reason) },
			OnSave: func(e seckill.Event) {
				if e.Err != nil {
					failures.Add(1)
				}
			},
		}))
		before := t.sell(s, seckill.Sale{ID: "before", Stock: 1}, 1)
		t.ok(t.drain(s))
		makeRoom := t.fillJournal()
		journaling.Store(true)
		t.save(sink, before...)

		orders := t.sell(s, seckill.Sale{ID: "during", Stock: 20}, 20)

		t.equal("an outage", isOutage(t.refuse(sink, orders...)), true)
		t.await("the worker to meet it", func() bool { return failures.Load() >= 6 })
		stats, err := s.QueueStats(t.Context())
		t.ok(err)
		t.equal("queued", stats.Queued, int64(len(orders)))
		makeRoom()
		t.ok(t.drain(s))
		t.wantSaved(sink, "during", orders...)
	})
}

func TestTooManyConnectionsIsAnOutage(t *testing.T) {
	onEach(t, func(t store) {
		t.sink()
		user := t.Name + "_user"
		if t.engine == database.Postgres {
			t.exec("CREATE ROLE " + user + " LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data, pg_write_all_data")
			t.DSN = strings.Replace(t.DSN, "postgres@", user+"@", 1)
		} else {
			t.exec("CREATE USER " + user + " WITH MAX_USER_CONNECTIONS 1")
			t.exec("GRANT ALL ON * TO " + user)
			t.DSN = strings.Replace(t.DSN, "root@", user+"@", 1)
		}
		rival, sink := t.reopen(""), t.reopen("").unmigratedSink()
		t.ok(rival.db.Ping())
		o := order(1, seckill.Confirmed, 1)

		t.equal("an outage", isOutage(t.refuse(sink, o)), true)

		t.ok(rival.db.Close())
		t.await("room for a connection", func() bool { return sink.SaveOrders(t.Context(), []seckill.Order{o}) == nil })
	}, database.MySQL, database.MariaDB, database.Postgres)
}

// The worker would wait for ever for an outage that an order has caused.
func TestWhatAnOrderCanCauseIsNoOutage(t *testing.T) {
	onEach(t, func(t store) {
		run := func(statement string) func(*sql.Tx) error {
			return func(tx *sql.Tx) error {
				_, err := tx.Exec(statement)
				return err
			}
		}
		causes := map[string]func(*sql.Tx) error{
			"metadata that ends early": func(*sql.Tx) error { return io.ErrUnexpectedEOF },
			"quoted text": func(*sql.Tx) error {
				return fmt.Errorf("no such user: %s", "Error 1114 (HY000): database or disk is full")
			},
			"a constraint":           run("INSERT INTO seckill_migrations VALUES (1)"),
			"a sale's missing table": run("INSERT INTO tea VALUES (1)"),
		}
		if t.Dialect == sqlsink.MySQL {
			causes["a statement that breaks the connection"] = run("SELECT '" + strings.Repeat("x", 5<<20) + "'")
		}
		for name, cause := range causes {
			sink := t.sink(sqlsink.WithOnChange(func(_ context.Context, tx *sql.Tx, _ []sqlsink.Change) error { return cause(tx) }))
			t.equal(name+" is an outage", isOutage(t.refuse(sink, order(1, seckill.Confirmed, 1))), false)
		}
	})
}
