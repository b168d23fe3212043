package sqlsink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
)

// checkEverythingWorks migrates, and then has several writers race for the stock.
func checkEverythingWorks(t store) {
	checkTextSurvives(t)
	sink := t.sink()
	var sales []seckill.SavedSale
	for _, text := range slices.Sorted(slices.Values(awkwardTexts)) {
		sales = append(sales, seckill.SavedSale{KeyPrefix: `'\店`, ID: text, Settings: text})
	}
	t.saveSales(sink, append(sales, claim("rice"))...)
	t.wantSales(sink, `'\店`, sales...)
	t.wantSales(sink, "shop", claim("rice"))

	const writers, stock = 4, 3
	t.ok(together(writers, func(i int) error {
		err := sink.SaveOrders(t.Context(), batch{within(inSale("rice", order(100+i, seckill.Confirmed, stock)), "a", "b", "c")})
		if isOversold(err) {
			return nil
		}
		return err
	}))
	saved := t.saved(sink, "rice")
	t.equal("orders saved", len(saved), stock)
	for _, o := range saved {
		t.equal("quotas", o, within(o, "a", "b", "c"))
	}
}

func TestOtherSettingsOfTheHost(t *testing.T) {
	t.Parallel()
	mysql := []string{
		"?charset=utf8&autocommit=0&completion_type=1",
		"?charset=latin1&sql_mode=''&clientFoundRows=true",
		"?interpolateParams=true&parseTime=true&sql_select_limit=2&sql_safe_updates=1",
		"?sql_mode='ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL'",
	}
	for engine, all := range map[database.Engine][]string{
		database.MySQL:   append(slices.Clip(mysql), "?transaction_isolation='SERIALIZABLE'", "?transaction_isolation='READ-COMMITTED'"),
		database.MariaDB: append(slices.Clip(mysql), "?tx_isolation='SERIALIZABLE'", "?tx_isolation='READ-UNCOMMITTED'&sql_mode='ORACLE,EMPTY_STRING_IS_NULL'"),
		database.Postgres: { // the modes are those that poolers need
			"&default_query_exec_mode=exec&default_transaction_isolation=repeatable%20read&standard_conforming_strings=off",
			"&default_query_exec_mode=simple_protocol&default_transaction_isolation=serializable&lock_timeout=1",
		},
		database.SQLite: {"?_txlock=immediate&_pragma=journal_mode(wal)&_pragma=foreign_keys(1)"},
	} {
		for _, settings := range all {
			t.Run(settings, func(t *testing.T) {
				onEach(t, func(t store) { checkEverythingWorks(t.reopen(settings)) }, engine)
			})
		}
	}
}

func TestLibPQ(t *testing.T) {
	onEach(t, func(t store) {
		t.Driver = "postgres"
		t = t.reopen("")
		t.wantOutage(t.refuse(t.unmigratedSink(), order(1, seckill.Confirmed, 1)), "run Migrate")
		checkEverythingWorks(t)
	}, database.Postgres)
}

// With autocommit off, any query begins a transaction, whose snapshot stays with the connection.
func TestReadsSeeAllThatWasCommitted(t *testing.T) {
	onEach(t, func(t store) {
		writer, host := t.sink(), t.reopen("?autocommit=0")
		host.db.SetMaxOpenConns(1)
		reader, orders := host.sink(), manyOrders(4, seckill.Confirmed)
		for n, o := range orders {
			if n%2 == 1 {
				host.number("SELECT COUNT(*) FROM seckill_orders")
			}
			t.save(writer, o)
			t.saveSales(writer, savedSale("tea", 1, int64(n)))
			t.wantSaved(reader, "tea", orders[:n+1]...)
			t.wantSales(reader, "shop", savedSale("tea", 1, int64(n)))
		}
		t.exec("ALTER TABLE seckill_orders ADD note INTEGER") // which a transaction left open would block
	}, database.MySQL, database.MariaDB)
}

func TestReadsSeeNothingUncommitted(t *testing.T) {
	onEach(t, func(t store) {
		setting := map[database.Engine]string{database.MySQL: "transaction_isolation", database.MariaDB: "tx_isolation"}[t.engine]
		sink, o := t.reopen("?"+setting+"='READ-UNCOMMITTED'").sink(), order(1, seckill.Confirmed, 1)
		t.save(sink, o)
		t.hold("UPDATE seckill_orders SET state = 'refunded'")
		t.wantSaved(sink, "tea", o)
	}, database.MySQL, database.MariaDB)
}

func TestMissingGrantIsNamed(t *testing.T) {
	onEach(t, func(t store) {
		o := within(order(1, seckill.Confirmed, 2), "size:42")
		t.save(t.sink(), o)
		clerk, user := t.asNewUser()
		t.exec("GRANT SELECT, INSERT, UPDATE ON seckill_sales TO " + user)
		t.exec("GRANT SELECT, INSERT, UPDATE ON seckill_orders TO " + user)
		sink, next := clerk.unmigratedSink(), within(order(2, seckill.Confirmed, 2), "size:42")
		t.says(sink.Migrate(t.Context()), "granted SELECT on seckill_migrations")

		t.exec("GRANT SELECT ON seckill_migrations TO " + user)
		const grant = "granted SELECT, INSERT and UPDATE on"
		t.says(sink.Migrate(t.Context()), grant, "seckill_order_quotas")
		t.says(readError(sink.Orders(t.Context(), "tea")), grant)
		t.wantOutage(t.refuse(sink, next), grant)

		t.exec("GRANT SELECT ON seckill_order_quotas TO " + user)
		t.wantSaved(sink, "tea", o)
		t.wantOutage(t.refuse(sink, next), grant)

		t.exec("GRANT INSERT, UPDATE ON seckill_order_quotas TO " + user)
		t.save(sink, next)
	}, withServer...)
}

func TestTenantNeverGetsTablesFurtherDownItsSearchPath(t *testing.T) {
	onEach(t, func(t store) {
		neighbour, theirs := t.sink(), order(1, seckill.Confirmed, 1)
		t.save(neighbour, theirs)
		t.exec("CREATE SCHEMA tenant")
		tenant := t.reopen("&search_path=tenant,public")
		sink, ours := tenant.unmigratedSink(), order(2, seckill.Confirmed, 1)

		t.says(sink.Migrate(t.Context()), `"tenant"`, "public.seckill_")
		t.says(readError(sink.Orders(t.Context(), "tea")), "search_path")
		t.wantOutage(t.refuse(sink, ours), "search_path")

		for _, statement := range t.load("nothing", "seckill_").ddl() { // as the error advises
			tenant.exec(statement)
		}
		t.ok(sink.Migrate(t.Context()))
		t.save(sink, ours)
		t.wantSaved(sink, "tea", ours)
		t.wantSaved(neighbour, "tea", theirs)
	}, database.Postgres)
}

func TestPostgresMustSpeakUTF8(t *testing.T) {
	onEach(t, func(t store) {
		refused := func(host store, words ...string) {
			sink := host.unmigratedSink()
			t.says(sink.Migrate(t.Context()), words...)
			host.run(host.load("nothing", "seckill_").ddl())
			t.wantOutage(t.refuse(sink, order(1, seckill.Confirmed, 1)), words...)
		}
		refused(t.reopen("&client_encoding=LATIN1"), "client_encoding is LATIN1", "UTF8")
		for _, encoding := range []string{"LATIN1", "EUC_CN"} {
			host, name := t, t.Name+strings.ToLower(encoding)
			t.exec(fmt.Sprintf("CREATE DATABASE %s ENCODING %s TEMPLATE template0", name, encoding))
			host.DSN = strings.Replace(t.DSN, t.Name, name, 1)
			refused(host.reopen("&client_encoding=UTF8"), "encoding is "+encoding, "UTF8")
		}
	}, database.Postgres)
}
