package sqlsink_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/sqlsink"
)

var states = []seckill.State{seckill.Pending, seckill.Expired, seckill.Cancelled, seckill.Confirmed, seckill.Refunded}

var awkwardTexts = []string{
	"tea", "Tea", "TEA", "tea ", "tea  ", " tea", "t\u00e9a", "te\u0301a", "秒杀", "🍵", "🫖", "7", "007", "7.0",
	"NULL", "?", "$1", `'`, `"`, `\`, `\"`, `\\x41`, "{a,b}", "%", "a\r\n\tb", "'); DROP TABLE seckill_orders; --",
	"Error 1213", "database is locked", strings.Repeat("🍵", 32),
}

func checkTextSurvives(t store) {
	sink := t.sink()
	var orders []seckill.Order
	for n, text := range awkwardTexts {
		o := order(n, seckill.Confirmed, 1) // two sales taken for one would be oversold
		o.SaleID, o.UserID, o.IdempotencyKey, o.Metadata, o.PaymentID = text, text, text, text, text
		orders = append(orders, o)
	}
	t.save(sink, orders...)
	t.save(sink, orders...)
	for _, o := range orders {
		t.wantSaved(sink, o.SaleID, o)
	}
}

func TestTextIsKeptAndComparedByteForByte(t *testing.T) { onEach(t, checkTextSurvives) }

func TestExtremeValuesComeBackEqual(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		least := seckill.Order{ID: 1, SaleID: "tea", UserID: "u", Quantity: 1, State: seckill.Cancelled, WrittenOff: true}
		most := seckill.Order{
			ID: math.MaxInt64, SaleID: "tea", UserID: "u", Quantity: 1e12, State: seckill.Pending, SaleStock: 1e12,
			CreatedAt: time.UnixMilli(0), UpdatedAt: opening.Local(), ExpiresAt: time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC),
			PaymentID: strings.Repeat("付", 85), Imported: true,
		}
		t.save(sink, most, least)
		most.CreatedAt, most.UpdatedAt = most.CreatedAt.UTC(), opening
		t.wantSaved(sink, "tea", least, most)
	})
}

func TestBatchPastEveryParameterLimit(t *testing.T) {
	onEach(t, func(t store) {
		count := 5001 // times 14 columns is over 65,535
		if t.engine == database.SQLite {
			count = 2501 // over its 32,766
		}
		sink := t.sink()
		t.save(sink, manyOrders(count, seckill.Pending)...)
		t.save(sink, manyOrders(1001, seckill.Confirmed)...)
		t.equal("orders", t.number("SELECT COUNT(*) FROM seckill_orders"), count)
		t.equal("confirmed", t.number("SELECT COUNT(*) FROM seckill_orders WHERE state = 'confirmed'"), 1001)
	})
}

func TestBatchOfLargestOrdersFitsInAPacket(t *testing.T) {
	onEach(t, func(t store) {
		orders := manyOrders(1500, seckill.Confirmed)
		for i := range orders {
			o := &orders[i]
			o.SaleID, o.UserID = strings.Repeat("s", 128), strings.Repeat("u", 128)
			o.IdempotencyKey, o.PaymentID, o.Metadata = strings.Repeat("杀", 85), strings.Repeat("付", 85), strings.Repeat("🍵", 256)
		}
		sink := t.sink()
		t.save(sink, orders...)
		t.wantSaved(sink, orders[0].SaleID, orders...)
	}, database.MySQL, database.MariaDB, database.Postgres)
}

func TestOnlyALaterStateReplacesAnOrder(t *testing.T) {
	onEach(t, func(t store) {
		var firsts, seconds, want []seckill.Order
		for i, first := range states {
			for j, second := range states {
				a, b := order(len(want), first, 100), order(len(want), second, 200)
				b.UpdatedAt = b.UpdatedAt.Add(time.Second)
				firsts, seconds, want = append(firsts, a), append(seconds, b), append(want, a)
				if j > i {
					want[len(want)-1] = b
				}
			}
		}
		sink := t.sink()
		for _, batch := range [][]seckill.Order{firsts, seconds, nil, firsts, seconds} {
			t.save(sink, batch...)
		}
		t.wantSaved(sink, "tea", want...)

		t.exec("DELETE FROM seckill_orders")
		t.exec("DELETE FROM seckill_sales")
		t.save(sink, slices.Concat(firsts, seconds, firsts)...)
		t.wantSaved(sink, "tea", want...)
	})
}

func TestUnpaidOrderIsCancelledWithItsPayment(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink(t.journal())
		t.save(sink, order(1, seckill.Pending, 2), order(2, seckill.Pending, 2), order(2, seckill.Expired, 2))
		reversed, tooLate := order(1, seckill.Cancelled, 2), order(2, seckill.Cancelled, 2)
		reversed.PaymentID, tooLate.PaymentID = "pay_1", "pay_2"
		t.save(sink, reversed, tooLate)
		t.wantSaved(sink, "tea", reversed, tooLate)
		t.equal("changes", t.number("SELECT COUNT(*) FROM journal"), 5)
		t.equal("units taken", t.number("SELECT SUM(taken) FROM journal"), 0)
		t.equal("the guard's count", t.number("SELECT held FROM seckill_sales"), 0)
	})
}

func TestRepeatFillsInWhatAnOrderLacks(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink(t.journal())
		bare := func(n int) seckill.Order { return order(n, seckill.Confirmed, 3) }
		whole := func(n int) seckill.Order {
			o := within(bare(n), "size:42", "phone")
			o.PaymentID, o.IdempotencyKey, o.Metadata = "pay", "key", "gift"
			return o
		}
		other := within(bare(1), "size:43")
		other.PaymentID = "another"
		unpaid := whole(3)
		unpaid.State, unpaid.PaymentID = seckill.Pending, ""

		t.save(sink, bare(1), bare(2), whole(2), unpaid)
		t.save(sink, whole(1))
		t.save(sink, other, bare(1), bare(2), bare(3))

		paid := whole(3)
		paid.PaymentID = ""
		t.wantSaved(sink, "tea", whole(1), whole(2), paid)
		t.equal("changes", t.number("SELECT COUNT(*) FROM journal"), 4)
		t.equal("the guard's count", t.number("SELECT held FROM seckill_sales"), 3)
	})
}

func TestIDOfAnotherOrderIsPermanent(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		first, bystander := order(1, seckill.Confirmed, 10), order(2, seckill.Confirmed, 10)
		t.save(sink, first)
		for _, state := range states {
			otherSale, otherUser, twin := order(1, state, 10), order(1, state, 10), order(2, state, 10)
			otherSale.SaleID, otherUser.UserID, twin.UserID = "tea ", "USER1", "twin"
			for _, impostor := range []seckill.Order{otherSale, otherUser, twin} {
				err := t.refuse(sink, bystander, impostor)
				if !isPermanent(err) || !strings.Contains(err.Error(), impostor.ID.String()) {
					t.Fatalf("got %v, want a permanent error that names the ID", err)
				}
			}
		}
		t.wantSaved(sink, "tea", first)
	})
}

func TestSalesRacingForOneIDLeaveOneWinner(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		const rounds = 10
		for n := range rounds {
			t.ok(together(4, func(i int) error {
				o := order(n, seckill.Confirmed, rounds)
				o.SaleID = fmt.Sprint("sale", i)
				if err := sink.SaveOrders(t.Context(), []seckill.Order{o}); !isPermanent(err) {
					return err
				}
				return nil
			}))
		}
		t.equal("units held", t.number("SELECT SUM(held) FROM seckill_sales"), rounds)
	})
}

func TestRedeliveryFailsOnAReadOnlyDatabase(t *testing.T) {
	onEach(t, func(t store) {
		saved := order(1, seckill.Confirmed, 10)
		t.save(t.sink(), saved)
		sink := t.reopen(map[database.Engine]string{
			database.MySQL:    "?transaction_read_only=1",
			database.MariaDB:  "?tx_read_only=1",
			database.Postgres: "&default_transaction_read_only=on",
			database.SQLite:   "?_pragma=query_only(1)",
		}[t.engine]).sink()
		t.equal("an outage", isOutage(t.refuse(sink, saved)), true)
		t.wantSaved(sink, "tea", saved)
	})
}

func TestSaveWaitsForALockUntilItsContextEnds(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink()
		t.save(sink, order(1, seckill.Confirmed, 10))
		release := t.hold("UPDATE seckill_sales SET stock = stock")

		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		t.is(sink.SaveOrders(ctx, []seckill.Order{order(2, seckill.Confirmed, 10)}), context.DeadlineExceeded)

		time.AfterFunc(100*time.Millisecond, release)
		sink = t.sink() // on a busy machine, the first may have waited long enough to stop waiting
		t.save(sink, order(3, seckill.Confirmed, 10))
		t.wantSaved(sink, "tea", order(1, seckill.Confirmed, 10), order(3, seckill.Confirmed, 10))
	})
}

func TestSQLiteCommitWaitsForAReader(t *testing.T) {
	onEach(t, func(t store) {
		sink := t.sink(t.journal())
		reader, err := t.reopen("").db.Begin()
		t.ok(err)
		t.ok(reader.QueryRow("SELECT COUNT(*) FROM journal").Scan(new(int)))
		time.AfterFunc(200*time.Millisecond, func() { _ = reader.Rollback() })
		t.save(sink, order(1, seckill.Confirmed, 10))
		t.equal("journal rows", t.number("SELECT COUNT(*) FROM journal"), 1)
	}, database.SQLite)
}

func TestEachOfManySalesInABatchIsGuarded(t *testing.T) {
	onEach(t, func(t store) {
		orders := manyOrders(1001, seckill.Confirmed)
		for i := range orders {
			orders[i].SaleID, orders[i].SaleStock = fmt.Sprint("茶", i), 1
		}
		sink := t.sink()
		t.save(sink, orders...)
		t.equal("sold-out sales", t.number("SELECT COUNT(*) FROM seckill_sales WHERE held = stock"), len(orders))
		surplus := orders[500]
		surplus.ID = 1
		t.is(t.refuse(sink, append(orders, surplus)...), seckill.ErrOutOfStock)
	})
}

func TestDeadlineNeverMovesBack(t *testing.T) {
	onEach(t, func(t store) {
		var told seckill.Order
		sink := t.sink(sqlsink.WithOnChange(func(_ context.Context, _ *sql.Tx, changes []sqlsink.Change) error {
			told = changes[len(changes)-1].Order
			return nil
		}))
		var want []seckill.Order
		for _, state := range states[1:] {
			for _, isExtensionLate := range []bool{false, true} {
				extended, ended := order(len(want), seckill.Pending, 100), order(len(want), state, 100)
				extended.ExpiresAt, ended.ExpiresAt = opening.Add(time.Hour), opening.Add(time.Minute)
				first, second := extended, ended
				if isExtensionLate {
					first, second = ended, extended
				}

				t.save(sink, first)
				t.save(sink, second)

				if ended.ExpiresAt = extended.ExpiresAt; !isExtensionLate {
					t.equal("the order that the host is told of", told, ended)
				}
				want = append(want, ended)
			}
		}
		t.wantSaved(sink, "tea", want...)
	})
}
