package sqlsink_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

// origins are what Migrate may find. The samples of both Redis formats have schema 1, and only the
// second has the quotas' table.
var origins = []string{"nothing", "1", "2"}

// old is a copy of a sample, under a table prefix of its own.
type old struct {
	store
	prefix sqlsink.Option
	saved  []seckill.Order // by ID
}

func (t store) load(origin, prefix string) old {
	o := old{store: t, prefix: sqlsink.WithTablePrefix(prefix)}
	if origin == "nothing" {
		return o
	}
	read := func(name string) []byte {
		file, err := os.ReadFile(filepath.Join("..", "format", "testdata", origin, name))
		t.ok(err)
		return file
	}
	dump := map[sqlsink.Dialect]string{sqlsink.MySQL: "mariadb.sql", sqlsink.Postgres: "postgres.sql", sqlsink.SQLite: "sqlite.sql"}[t.Dialect]
	t.run(statements(strings.ReplaceAll(string(read(dump)), "seckill_", prefix)))
	var contents struct{ Saved []seckill.Order }
	t.ok(json.Unmarshal(read("contents.json"), &contents))
	o.saved = contents.Saved
	return o
}

func statements(script string) []string {
	return strings.Split(strings.TrimSuffix(script, ";\n"), ";\n")
}

// run uses one session, which then ends.
func (t store) run(statements []string) {
	t.Helper()
	session := t.reopen("")
	defer session.db.Close()
	for _, statement := range statements {
		session.exec(statement)
	}
}

func (t old) ddl() []string {
	ddl, err := sqlsink.DDL(t.Dialect, t.prefix)
	t.ok(err)
	return statements(ddl)
}

// wantSchema2 reads all that was there, and writes to every new column.
func (t old) wantSchema2() {
	t.Helper()
	sink := t.unmigratedSink(t.prefix)
	bySale := map[string][]seckill.Order{}
	for _, o := range t.saved {
		bySale[o.SaleID] = append(bySale[o.SaleID], o)
	}
	for saleID, orders := range bySale {
		t.wantSaved(sink, saleID, orders...)
	}
	t.wantSales(sink, "shop")

	o := imported(writtenOff(within(order(1, seckill.Refunded, 1), "size:42")))
	o.PaymentID = "pay_1"
	sale := seckill.SavedSale{KeyPrefix: "shop", ID: "paused", Created: 1, Version: 1, Settings: "{}"} // which the samples have
	t.save(sink, o)
	t.ok(sink.SaveSales(t.Context(), []seckill.SavedSale{sale}))
	t.wantSaved(sink, "tea", o)
	t.wantSales(sink, "shop", sale)
}

func TestInstancesMigrateTogether(t *testing.T) {
	onEach(t, func(t store) {
		instances := make([]store, 6)
		for i := range instances {
			instances[i] = t.reopen("")
			t.ok(instances[i].db.Ping())
		}
		for _, origin := range origins {
			old, orders := t.load(origin, "from_"+origin+"_"), manyOrders(len(instances), seckill.Confirmed)
			t.ok(together(len(instances), func(i int) error {
				sink := instances[i].unmigratedSink(old.prefix)
				if err := sink.Migrate(t.Context()); err != nil {
					return err
				}
				orders[i].ID, orders[i].SaleID = seckill.OrderID(1+i), "rice"
				return sink.SaveOrders(t.Context(), orders[i:i+1])
			}))
			old.saved = append(old.saved, orders...)
			old.wantSchema2()
		}
	})
}

// MySQL commits each statement by itself, and so may a host's own tool.
func TestMigrateFinishesAnInterruptedOne(t *testing.T) {
	onEach(t, func(t store) {
		for _, origin := range origins[:2] { // the third is among the second's steps
			ddl := t.load("nothing", "seckill_").ddl()
			for done := 1; done < len(ddl); done++ {
				last := strings.TrimSpace(ddl[done-1])
				inSchema1 := !strings.Contains(strings.Join(ddl[:done], ""), "order_quotas")
				if inSchema1 != (origin == "nothing") || strings.Contains(last, "PREPARE") || strings.Contains(last, "SET @") {
					continue // the other origin has it, or it leaves nothing behind
				}
				old := t.load(origin, fmt.Sprintf("from_%s_%d_", origin, done))
				t.run(old.ddl()[:done])
				t.sink(old.prefix)
				old.wantSchema2()
			}
		}
	})
}

func TestDDLServesEveryOrigin(t *testing.T) {
	onEach(t, func(t store) {
		for _, origin := range origins {
			old := t.load(origin, "from_"+origin+"_")
			t.run(old.ddl())
			if t.Dialect != sqlsink.SQLite {
				t.run(old.ddl())
			}
			old.wantSchema2()
			t.equal("version", t.number("SELECT MAX(version) FROM from_"+origin+"_migrations"), 2)
		}
	})
}

func TestNothingWorksUntilMigrated(t *testing.T) {
	onEach(t, func(t store) {
		for _, origin := range origins {
			old := t.load(origin, "from_"+origin+"_")
			sink, o := t.unmigratedSink(old.prefix), inSale("rice", order(2, seckill.Confirmed, 1))
			t.wantOutage(t.refuse(sink, o), "run Migrate")
			t.wantOutage(sink.SaveSales(t.Context(), []seckill.SavedSale{{KeyPrefix: "shop", ID: "tea"}}), "run Migrate")
			t.says(readError(sink.Orders(t.Context(), "paused")), "run Migrate")
			t.says(readError(sink.Sales(t.Context(), "shop")), "run Migrate")

			t.sink(old.prefix) // another instance
			t.save(sink, o)
			old.wantSchema2()
		}
	})
}

func TestGuardCarriesOnFromSchema1(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink(t.load("2", "seckill_").prefix)
		soldOut := inSale("gig", order(1, seckill.Confirmed, 1))
		t.is(t.refuse(sink, soldOut), seckill.ErrOutOfStock)

		// These were parked before the stock was raised to the 10 that the tables know of.
		for n := range 2 {
			parked := inSale("shoes", order(n, seckill.Confirmed, 2))
			parked.UpdatedAt = time.Date(2025, 1, 1, 0, 0, n, 0, time.UTC)
			t.save(sink, parked)
		}
	})
}

func TestMigrateNamesTheMissingRight(t *testing.T) {
	onEach(t, func(t store) {
		old := t.load("1", "seckill_")
		clerk, user := t.asNewUser()
		grants := [][2]string{ // each with what the next error says
			{"GRANT SELECT, INSERT, UPDATE ON * TO " + user, "CREATE command denied"},
			{"GRANT CREATE ON * TO " + user, "ALTER command denied"},
		}
		if t.Dialect == sqlsink.Postgres {
			grants = [][2]string{
				{"GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO " + user, "permission denied for schema public"},
				{"GRANT CREATE ON SCHEMA public TO " + user, "must be owner of table seckill_sales"},
			}
		}
		for _, grant := range grants {
			t.exec(grant[0])
			t.says(clerk.reopen("").unmigratedSink().Migrate(t.Context()), "CREATE", grant[1])
		}

		t.sink()
		if t.Dialect == sqlsink.Postgres {
			t.exec(grants[0][0])
		}
		old.store = clerk.reopen("")
		old.sink()
		old.wantSchema2()
	}, withServer...)
}

func TestMigrateOutwaitsALongTransaction(t *testing.T) {
	onEach(t, func(t store) {
		old := t.load("2", "seckill_")
		release := t.hold("SELECT COUNT(*) FROM seckill_orders")
		time.AfterFunc(2200*time.Millisecond, release) // after the server has ended the first wait
		t.sink()
		old.wantSchema2()
	}, database.MariaDB, database.Postgres)
}

func TestMigrateRefusesANewerSchema(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		t.exec("INSERT INTO seckill_migrations VALUES (99)")
		if err := sink.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "version 99") {
			t.Fatalf("got %v, want an error that names the version", err)
		}
	})
}

func TestDroppedTableIsAnOutage(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		t.exec("DROP TABLE seckill_order_quotas")
		t.wantOutage(t.refuse(sink, within(order(1, seckill.Confirmed, 1), "a")), "seckill_order_quotas")
		t.says(sink.Migrate(t.Context()), "is gone", "seckill_order_quotas")
	})
}

func TestDDLMakesTablesUnderAPrefixOfTheirOwn(t *testing.T) {
	onEach(t, func(t store) {
		prefix := strings.Repeat("p", 39) + "_"
		ddl, err := sqlsink.DDL(t.Dialect, sqlsink.WithTablePrefix(prefix))
		t.ok(err)
		if t.Dialect == sqlsink.MySQL {
			t.reopen("?multiStatements=true").exec(ddl)
		} else {
			t.exec(ddl)
		}
		prefixed, plain := t.unmigratedSink(sqlsink.WithTablePrefix(prefix)), t.sink()
		t.save(prefixed, order(1, seckill.Confirmed, 1))
		t.save(plain, order(2, seckill.Confirmed, 1))
		t.ok(prefixed.Migrate(t.Context()))

		t.wantSaved(prefixed, "tea", order(1, seckill.Confirmed, 1))
		t.wantSaved(plain, "tea", order(2, seckill.Confirmed, 1))
		t.equal("rows", t.number("SELECT COUNT(*) FROM "+prefix+"orders"), 1)
	})
}
