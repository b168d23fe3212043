package rehearsal

import (
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/examples/recipes/internal/testkit"
	"github.com/seckill/seckill/seckilltest"
	"github.com/seckill/seckill/sqlsink"
)

const stock = 3

// start gives an empty Redis, whose orders are saved in db.
func start(t *testing.T, db *sql.DB) *seckilltest.Env {
	t.Helper()
	sink, err := sqlsink.New(db, sqlsink.SQLite)
	testkit.Must(t, err)
	testkit.Must(t, sink.Migrate(t.Context()))
	return seckilltest.New(t, seckill.WithOrderSink(sink))
}

// sellOut leaves one order paid, and the others pending.
func sellOut(t *testing.T, env *seckilltest.Env, saleID string) {
	t.Helper()
	testkit.Must(t, env.CreateSale(t.Context(), seckill.Sale{ID: saleID, Stock: stock, PayWithin: time.Hour}))
	buyAll(t, env, saleID)
}

func buyAll(t *testing.T, env *seckilltest.Env, saleID string) {
	t.Helper()
	var last seckill.Order
	for user := range stock {
		order, err := env.Buy(t.Context(), saleID, strconv.Itoa(user), seckill.Within(seckill.Quota{Name: "size:m", Max: stock}))
		testkit.Must(t, err)
		last = order
	}
	_, err := env.Confirm(t.Context(), last.ID)
	testkit.Must(t, err)
}

func wantOneWholeSale(t *testing.T, env *seckilltest.Env, db *sql.DB) {
	t.Helper()
	testkit.Must(t, env.Drain(t.Context()))
	if orders, sales := testkit.Count(t, db, "seckill_orders"), testkit.Count(t, db, "seckill_sales"); orders != stock || sales != 1 {
		t.Errorf("the database has %d orders of %d sales, want %d of 1", orders, sales, stock)
	}
}

func TestResetRemovesOnlyTheRehearsal(t *testing.T) {
	db, ctx := testkit.OpenSQLite(t), t.Context()
	env := start(t, db)
	sellOut(t, env, "tea")
	sellOut(t, env, "tea-rehearsal-1")
	for range 2 {
		testkit.Must(t, Reset(ctx, env.Seckiller, db, "tea-rehearsal-1"))
	}
	wantOneWholeSale(t, env, db)
	if quotas := testkit.Count(t, db, "seckill_order_quotas"); quotas != stock {
		t.Errorf("the database has %d orders' quotas, want %d", quotas, stock)
	}
	if _, err := env.Status(ctx, "tea-rehearsal-1"); !errors.Is(err, seckill.ErrSaleNotFound) {
		t.Errorf("the rehearsal's status: %v", err)
	}
	if err := env.CreateSale(ctx, seckill.Sale{ID: "tea-rehearsal-1", Stock: 1}); !errors.Is(err, seckill.ErrSaleExists) {
		t.Errorf("creating the rehearsal again: %v", err)
	}
}

func TestResetRehearsalDoesNotComeBackOnAnEmptyRedis(t *testing.T) {
	db, ctx := testkit.OpenSQLite(t), t.Context()
	env := start(t, db)
	sellOut(t, env, "tea-rehearsal-1")
	testkit.Must(t, errors.Join(Reset(ctx, env.Seckiller, db, "tea-rehearsal-1"), env.Close(ctx)))

	env = start(t, db)
	testkit.Must(t, env.Drain(ctx))
	if _, err := env.Status(ctx, "tea-rehearsal-1"); !errors.Is(err, seckill.ErrSaleNotFound) {
		t.Errorf("the rehearsal's status: %v", err)
	}
}

// rehearseUnderTheRealID returns a database that is left of a sold-out "tea", whose Redis is gone.
func rehearseUnderTheRealID(t *testing.T) *sql.DB {
	t.Helper()
	db := testkit.OpenSQLite(t)
	env := start(t, db)
	sellOut(t, env, "tea")
	testkit.Must(t, errors.Join(env.Drain(t.Context()), env.Close(t.Context())))
	return db
}

func TestEmptyingBothTablesFreesTheID(t *testing.T) {
	db := rehearseUnderTheRealID(t)
	testkit.Exec(t, db, "DELETE FROM seckill_orders; DELETE FROM seckill_sales")
	env := start(t, db)
	sellOut(t, env, "tea")
	wantOneWholeSale(t, env, db)
}

func TestEmptyingOnlyTheOrdersParksTheRealSaleUntilARecount(t *testing.T) {
	db, ctx := rehearseUnderTheRealID(t), t.Context()
	testkit.Exec(t, db, "DELETE FROM seckill_orders")
	env := start(t, db)
	testkit.Must(t, env.Drain(ctx)) // by which the sale is back, from its row in seckill_sales
	buyAll(t, env, "tea")
	if err := env.Drain(ctx); !errors.Is(err, seckill.ErrOrdersParked) {
		t.Fatalf("Drain: %v", err)
	}
	oversold := map[seckill.OrderID]bool{}
	for parked, err := range env.ParkedOrders(ctx) {
		testkit.Must(t, err)
		if strings.Contains(parked.Reason, "oversold") {
			oversold[parked.Order.ID] = true
		}
	}
	if len(oversold) != stock {
		t.Fatalf("%d orders are parked as oversold, want all %d", len(oversold), stock)
	}

	testkit.Must(t, Recount(ctx, env.Seckiller, db, "tea"))
	wantOneWholeSale(t, env, db)
}
