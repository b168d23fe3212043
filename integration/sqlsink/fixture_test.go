// Package sqlsink_test tests sqlsink on MySQL, MariaDB, PostgreSQL and SQLite,
// with each driver at its default settings unless a test is about others.
package sqlsink_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"iter"
	"log"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/lib/pq"                    // registers "postgres"
	_ "github.com/ncruces/go-sqlite3/driver" // registers "sqlite3"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

const patience = time.Minute

var (
	allEngines = append([]database.Engine{database.MySQL}, database.Engines...)
	withServer = []database.Engine{database.MySQL, database.MariaDB, database.Postgres}
	servers    = map[database.Engine]*database.Server{}
)

var mySQLFlags = []string{"--character-set-server=latin1", "--collation-server=latin1_swedish_ci", "--default-time-zone=-11:00", "--max-allowed-packet=4M"}

// The servers' defaults are those least kind to text and times.
var serverFlags = map[database.Engine][]string{
	database.MariaDB: mySQLFlags,
	// With a binary log, MySQL refuses a table in memory, the only kind that a test can fill, in a transaction.
	database.MySQL:    append([]string{"--skip-log-bin"}, mySQLFlags...),
	database.Postgres: {"-c", "timezone=Pacific/Chatham", "-c", "deadlock_timeout=50ms"},
}

func TestMain(m *testing.M) {
	time.Local = time.FixedZone("east", 8*60*60)
	// The slowest tests only wait, so more of them than there are cores may run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	if err := runWithServers(m); err != nil {
		log.Fatal(err)
	}
}

func runWithServers(m *testing.M) error {
	started := make([]*database.Server, len(allEngines))
	err := together(len(allEngines), func(i int) (err error) {
		started[i], err = database.Start(context.Background(), allEngines[i], serverFlags[allEngines[i]]...)
		return err
	})
	for i, server := range started {
		if server != nil {
			defer server.Close()
			servers[allEngines[i]] = server
		}
	}
	if err == nil {
		m.Run()
	}
	return err
}

// A store is an empty database of one test's own.
type store struct {
	*testing.T
	database.Database
	engine database.Engine
	db     *sql.DB
}

// onEach runs a test on the given engines, or on all.
func onEach(t *testing.T, test func(store), engines ...database.Engine) {
	t.Parallel()
	if len(engines) == 0 {
		engines = allEngines
	}
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(newStore(t, engine, servers[engine]))
		})
		if engine == database.SQLite { // whose drivers word their errors differently
			t.Run("ncruces", func(t *testing.T) {
				t.Parallel()
				s := newStore(t, engine, servers[engine])
				s.Driver, s.DSN = "sqlite3", "file:"+s.DSN
				test(s.reopen(""))
			})
		}
	}
}

func newStore(t *testing.T, engine database.Engine, server *database.Server) store {
	d, err := server.NewDatabase(t.Context())
	s := store{T: t, Database: d, engine: engine}
	s.ok(err)
	return s.reopen("")
}

// reopen returns the same database on a new pool, as another process would have.
func (t store) reopen(dsnSuffix string) store {
	if t.Driver == "sqlite3" && dsnSuffix == "" {
		dsnSuffix = "?_pragma=busy_timeout(0)" // or the driver would do the sink's waiting
	}
	db, err := sql.Open(t.Driver, t.DSN+dsnSuffix)
	t.ok(err)
	t.Cleanup(func() { db.Close() })
	t.db = db
	return t
}

// asNewUser returns the same database as a user with no rights yet.
func (t store) asNewUser() (_ store, user string) {
	user = t.Name + "_user"
	t.exec("CREATE USER " + user)
	t.DSN = strings.NewReplacer("postgres@", user+"@", "root@", user+"@").Replace(t.DSN)
	return t.reopen(""), user
}

// hold runs a statement in another process's transaction, which stays open.
func (t store) hold(statement string) (release func()) {
	t.Helper()
	tx, err := t.reopen("").db.BeginTx(t.Context(), nil)
	t.ok(err)
	_, err = tx.Exec(statement)
	t.ok(err)
	return func() { _ = tx.Rollback() }
}

// patient is for a test's own statements beside a running worker.
func (t store) patient() store {
	if t.engine == database.SQLite {
		return t.reopen("?_pragma=busy_timeout(60000)")
	}
	return t
}

func (t store) unmigratedSink(opts ...sqlsink.Option) *sqlsink.Sink {
	t.Helper()
	sink, err := sqlsink.New(t.db, t.Dialect, opts...)
	t.ok(err)
	return sink
}

func (t store) sink(opts ...sqlsink.Option) *sqlsink.Sink {
	t.Helper()
	sink := t.unmigratedSink(opts...)
	t.ok(sink.Migrate(t.Context()))
	return sink
}

func (t store) save(sink *sqlsink.Sink, orders ...seckill.Order) {
	t.Helper()
	t.ok(sink.SaveOrders(t.Context(), orders))
}

func (t store) refuse(sink *sqlsink.Sink, orders ...seckill.Order) error {
	t.Helper()
	err := sink.SaveOrders(t.Context(), orders)
	if err == nil {
		t.Fatalf("the sink accepted %+v", orders)
	}
	return err
}

func (t store) saved(sink *sqlsink.Sink, saleID string) (orders []seckill.Order) {
	t.Helper()
	for order, err := range sink.Orders(t.Context(), saleID) {
		t.ok(err)
		orders = append(orders, order)
	}
	return orders
}

func (t store) wantSaved(sink *sqlsink.Sink, saleID string, want ...seckill.Order) {
	t.Helper()
	got := t.saved(sink, saleID)
	if len(got) != len(want) {
		t.Fatalf("sale %q has %d saved orders, want %d", saleID, len(got), len(want))
	}
	for i := range got {
		t.equal("saved order", got[i], want[i])
	}
}

// readError returns the error with which a walk ends.
func readError[T any](walk iter.Seq2[T, error]) (err error) {
	for _, err = range walk {
	}
	return err
}

func (t store) says(err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
}

func (t store) wantOutage(err error, words ...string) {
	t.Helper()
	if !isOutage(err) {
		t.Fatalf("got error %v, want an outage", err)
	}
	t.says(err, words...)
}

func (t store) exec(statement string) {
	t.Helper()
	_, err := t.db.ExecContext(t.Context(), statement)
	t.ok(err)
}

func (t store) number(query string) (n int) {
	t.Helper()
	t.ok(t.db.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

// journal makes a host's table, and the option that adds a row to it for each
// change. It has no key, so that a change applied twice shows.
func (t store) journal() sqlsink.Option {
	t.exec("CREATE TABLE journal (id BIGINT, taken BIGINT)")
	return sqlsink.WithOnChange(writeJournal)
}

func writeJournal(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) error {
	for _, c := range changes {
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO journal VALUES (%d, %d)", c.Order.ID, c.Taken)); err != nil {
			return fmt.Errorf("journal: %w", err)
		}
	}
	return nil
}

func (t store) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t store) is(err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func (t store) equal(what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (t store) await(what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// together runs f for 0 to n-1 at once, and joins the errors.
func together(n int, f func(i int) error) error {
	errs := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { errs[i] = f(i) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func isPermanent(err error) bool { return isMarked(err, seckill.Permanent) }
func isOutage(err error) bool    { return isMarked(err, seckill.Outage) }

// isMarked looks for the type that mark wraps an error in.
func isMarked(err error, mark func(error) error) bool {
	return errors.As(err, reflect.New(reflect.TypeOf(mark(errors.ErrUnsupported))).Interface())
}

var opening = time.Date(2026, 11, 11, 0, 0, 0, 123e6, time.UTC)

// order returns the nth order of the sale "tea". The IDs are neighbours that a
// float64 cannot tell apart.
func order(n int, state seckill.State, stock int64) seckill.Order {
	return seckill.Order{
		ID: 1<<62 + seckill.OrderID(n), SaleID: "tea", UserID: fmt.Sprint("user", n), Quantity: 1,
		State: state, CreatedAt: opening, UpdatedAt: opening, SaleStock: stock,
	}
}

func inSale(saleID string, o seckill.Order) seckill.Order {
	o.SaleID = saleID
	return o
}

func manyOrders(count int, state seckill.State) []seckill.Order {
	orders := make([]seckill.Order, count)
	for n := range orders {
		orders[n] = order(n, state, int64(count))
	}
	return orders
}
