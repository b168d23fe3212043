package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

// integration/examples runs the program on MariaDB and Redis.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantVoucher checks voucher 1's stock column, and the user and status of each of its orders.
func wantVoucher(t *testing.T, a *app, want string) {
	t.Helper()
	must(t, a.seller.Drain(t.Context()))
	var got string
	must(t, a.db.QueryRowContext(t.Context(), `SELECT stock || ' left; ' || (
		SELECT group_concat(user_id || ':' || status, ' ' ORDER BY user_id) FROM tb_voucher_order WHERE voucher_id = 1
	) FROM tb_seckill_voucher WHERE voucher_id = 1`).Scan(&got))
	if got != want {
		t.Errorf("the tables have %q, want %q", got, want)
	}
}

func TestMove(t *testing.T) {
	var out strings.Builder
	must(t, run(t.Context(), &out, "", "", (*app).move))
	want, err := os.ReadFile("testdata/output.txt")
	must(t, err)
	if out.String() != string(want) {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}
}

func TestTakeoverWaitsForTheConsumerAndCanBeRunAgain(t *testing.T) {
	must(t, run(t.Context(), io.Discard, "", "", func(a *app, ctx context.Context) error {
		setOldStock := func(units string) {
			must(t, a.redis.Do(ctx, a.redis.B().Set().Key(stockKey(1)).Value(units).Build()).Error())
		}
		setOldStock("5")
		if err := a.takeOver(ctx, 1); !strings.Contains(fmt.Sprint(err), "consumer") {
			t.Errorf("with an order still on its way to the table: %v", err)
		}
		for range 2 { // as if the first run had been cut short before the old keys went
			setOldStock("6")
			must(t, a.takeOver(ctx, 1))
			_, err := a.seller.ExpireDue(ctx)
			must(t, err)
			wantVoucher(t, a, "7 left; 1001:2 1002:3 1003:1 1004:4 1005:4")
		}
		_, err := a.seller.Buy(ctx, "1", "2001")
		must(t, err)
		must(t, a.seller.Drain(ctx))
		must(t, a.takeOver(ctx, 1))
		wantVoucher(t, a, "6 left; 1001:2 1002:3 1003:1 1004:4 1005:4 2001:1")
		sale, err := a.seller.Status(ctx, "1")
		if sale.Remaining != 6 || sale.Paused {
			t.Errorf("the sale is %+v, want it open with 6 left", sale)
		}
		return err
	}))
}

func TestRedeliveriesAndBadOrdersLeaveTheTablesAlone(t *testing.T) {
	must(t, run(t.Context(), io.Discard, "", "", func(a *app, ctx context.Context) error {
		sink, err := openSink(ctx, a.db, sqlsink.SQLite)
		must(t, err)
		held := seckill.Order{ID: 100, SaleID: "1", UserID: "2001", Quantity: 1, State: seckill.Pending, SaleStock: 10}
		confirmed, nameless := held, held
		confirmed.State = seckill.Confirmed
		nameless.ID, nameless.UserID = 101, "guest"
		for _, batch := range [][]seckill.Order{{held}, {held, confirmed}, {confirmed, held}} {
			must(t, sink.SaveOrders(ctx, batch))
		}
		if err := sink.SaveOrders(ctx, []seckill.Order{nameless}); err == nil {
			t.Error("saved an order whose user ID is not a number")
		}
		wantVoucher(t, a, "5 left; 1001:2 1002:3 1003:1 1004:1 1005:4 2001:2")
		return nil
	}))
}
