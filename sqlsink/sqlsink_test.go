package sqlsink_test

// These tests need no database. The rest are in integration/sqlsink.

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/seckilltest"
	"github.com/seckill/seckill/sqlsink"
)

type unreachable struct{}

func (unreachable) Connect(context.Context) (driver.Conn, error) {
	return nil, errors.New("no database")
}

func (unreachable) Driver() driver.Driver { return nil }

func openUnreachable(t *testing.T) *sql.DB {
	db := sql.OpenDB(unreachable{})
	t.Cleanup(func() { db.Close() })
	return db
}

func newSink(t *testing.T) *sqlsink.Sink {
	sink, err := sqlsink.New(openUnreachable(t), sqlsink.MySQL)
	if err != nil {
		t.Fatal(err)
	}
	return sink
}

func wantInvalid(t *testing.T, err error, naming string) {
	t.Helper()
	if !errors.Is(err, seckill.ErrInvalid) || !strings.Contains(err.Error(), naming) {
		t.Errorf("got %v, want ErrInvalid naming %q", err, naming)
	}
}

func TestBadArguments(t *testing.T) {
	db := openUnreachable(t)
	_, err := sqlsink.New(nil, sqlsink.MySQL)
	wantInvalid(t, err, "db")
	_, err = sqlsink.New(db, 0)
	wantInvalid(t, err, "dialect")
	_, err = sqlsink.DDL(sqlsink.SQLite + 1)
	wantInvalid(t, err, "dialect")
	_, err = sqlsink.New(db, sqlsink.MySQL, nil)
	wantInvalid(t, err, "option")
	for _, prefix := range []string{"", "1_", "Shop_", "a-b", "a.b", "a b", "a;", "a\n", "订单", strings.Repeat("a", 41)} {
		_, err = sqlsink.New(db, sqlsink.Postgres, sqlsink.WithTablePrefix(prefix))
		wantInvalid(t, err, "prefix")
	}
	for _, err = range newSink(t).Orders(t.Context(), "\xff") {
	}
	wantInvalid(t, err, "sale ID")
	for _, err = range newSink(t).Sales(t.Context(), "") {
	}
	wantInvalid(t, err, "key prefix")
}

func TestMalformedSaleIsInvalid(t *testing.T) {
	for field, sales := range map[string][]seckill.SavedSale{
		"sale ID":    {{KeyPrefix: "shop"}, {KeyPrefix: "shop", ID: strings.Repeat("s", 129)}},
		"key prefix": {{ID: "tea"}, {ID: "tea", KeyPrefix: strings.Repeat("k", 256)}},
		"settings": {
			{KeyPrefix: "shop", ID: "tea", Settings: "a\x00b"},
			{KeyPrefix: "shop", ID: "tea", Settings: "\xff"},
			{KeyPrefix: "shop", ID: "tea", Settings: strings.Repeat("s", 1<<20+1)},
		},
	} {
		for _, sale := range sales {
			wantInvalid(t, newSink(t).SaveSales(t.Context(), []seckill.SavedSale{sale}), field)
		}
	}
}

func TestMalformedOrderIsInvalid(t *testing.T) {
	for _, test := range []struct {
		field string
		spoil func(*seckill.Order)
	}{
		{"ID", func(o *seckill.Order) { o.ID = 0 }},
		{"ID", func(o *seckill.Order) { o.ID = -1 }},
		{"state", func(o *seckill.Order) { o.State = "paid" }},
		{"sale ID", func(o *seckill.Order) { o.SaleID = "" }},
		{"sale ID", func(o *seckill.Order) { o.SaleID = strings.Repeat("s", 129) }},
		{"user ID", func(o *seckill.Order) { o.UserID = "a\x00b" }},
		{"user ID", func(o *seckill.Order) { o.UserID = "\xff" }},
		{"key", func(o *seckill.Order) { o.IdempotencyKey = strings.Repeat("k", 256) }},
		{"metadata", func(o *seckill.Order) { o.Metadata = strings.Repeat("m", 1025) }},
		{"payment ID", func(o *seckill.Order) { o.PaymentID = strings.Repeat("p", 256) }},
		{"Quota.Name", func(o *seckill.Order) { o.Quotas = seckill.NewQuotas(seckill.Quota{Name: strings.Repeat("q", 129)}) }},
		{"quantity", func(o *seckill.Order) { o.Quantity = 0 }},
		{"stock", func(o *seckill.Order) { o.SaleStock = -1 }},
		{"stock", func(o *seckill.Order) { o.SaleStock = 1e12 + 1 }},
	} {
		order := seckill.Order{ID: 1, SaleID: "tea", UserID: "u", Quantity: 1, State: seckill.Confirmed, SaleStock: 1}
		test.spoil(&order)
		wantInvalid(t, newSink(t).SaveOrders(t.Context(), []seckill.Order{order}), test.field)
	}
}

func TestMalformedOrderIsParkedForGood(t *testing.T) {
	ctx, sink := t.Context(), newSink(t)
	env := seckilltest.New(t, seckill.WithOrderSink(seckill.OrderSinkFunc(func(ctx context.Context, orders []seckill.Order) error {
		orders[0].Quantity = 0
		return sink.SaveOrders(ctx, orders)
	})))
	if err := env.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 1}); err != nil {
		t.Fatal(err)
	}
	if _, err := env.Buy(ctx, "tea", "u"); err != nil {
		t.Fatal(err)
	}
	if err := env.Drain(ctx); !errors.Is(err, seckill.ErrOrdersParked) {
		t.Fatalf("Drain returned %v, want ErrOrdersParked", err)
	}
	for parked, err := range env.ParkedOrders(ctx) {
		if err != nil || !parked.Permanent {
			t.Errorf("got %+v and %v, want a permanently parked order", parked, err)
		}
	}
}
