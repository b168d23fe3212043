package sqlsink_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

func TestCallbackGetsOnlyNewChanges(t *testing.T) {
	onEach(t, func(t store) {
		var calls [][]sqlsink.Change
		sink := t.sink(sqlsink.WithOnChange(func(_ context.Context, _ *sql.Tx, changes []sqlsink.Change) error {
			calls = append(calls, changes)
			return nil
		}))
		held, paid, refunded := order(1, seckill.Pending, 9), order(1, seckill.Confirmed, 9), order(1, seckill.Refunded, 9)
		expired, late := order(2, seckill.Expired, 9), order(2, seckill.Confirmed, 9)
		expired.Quantity, late.Quantity = 3, 3

		t.save(sink, held, expired, held, paid)
		t.save(sink, held, paid, expired)
		t.save(sink, paid, late, refunded)
		t.equal("calls", calls, [][]sqlsink.Change{
			{{Order: held, Taken: 1}, {Order: expired}, {Order: paid, Previous: seckill.Pending}},
			{{Order: late, Previous: seckill.Expired, Taken: 3}, {Order: refunded, Previous: seckill.Confirmed, Taken: -1}},
		})
	})
}

func TestTakenMovesTheHostsStockColumn(t *testing.T) {
	type life = []seckill.Order
	plain := func(state seckill.State) seckill.Order {
		o := order(0, state, 100)
		o.Quantity = 2
		return o
	}
	lives := []struct {
		name  string
		life  life
		taken []int64
	}{
		{"refunded and written off", life{plain(seckill.Confirmed), writtenOff(plain(seckill.Refunded))}, []int64{2, 0}},
		{"cancelled and written off", life{plain(seckill.Pending), writtenOff(plain(seckill.Cancelled))}, []int64{2, 0}},
		{"written off, with its purchase unseen", life{writtenOff(plain(seckill.Refunded))}, []int64{2}},
		{"imported and paid", life{imported(plain(seckill.Pending)), imported(plain(seckill.Confirmed))}, []int64{0, 0}},
		{"imported and refunded", life{imported(plain(seckill.Confirmed)), imported(plain(seckill.Refunded))}, []int64{0, -2}},
		{"expired, with its import unseen", life{imported(plain(seckill.Expired)), imported(plain(seckill.Confirmed))}, []int64{-2, 2}},
		{"written off, with its import unseen", life{imported(writtenOff(plain(seckill.Refunded)))}, []int64{0}},
	}
	onEach(t, func(t store) {
		var taken []int64
		sink := t.sink(sqlsink.WithOnChange(func(_ context.Context, _ *sql.Tx, changes []sqlsink.Change) error {
			taken = append(taken, changes[0].Taken)
			return nil
		}))
		for n, test := range lives {
			taken = nil
			for _, o := range test.life {
				o.ID += seckill.OrderID(n)
				t.save(sink, o)
			}
			t.equal(test.name, taken, test.taken)
		}
		t.equal("the guard's count", t.number("SELECT held FROM seckill_sales"), t.number(countHeld))
	})
}

func TestCallbackSharesTheBatchsTransaction(t *testing.T) {
	onEach(t, func(t store) {
		t.journal()
		var finish func() error
		sink := t.sink(sqlsink.WithOnChange(func(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) error {
			t.ok(tx.QueryRowContext(ctx, "SELECT id FROM seckill_orders").Scan(new(int64)))
			t.ok(writeJournal(ctx, tx, changes))
			return finish()
		}))
		o := order(1, seckill.Confirmed, 1)
		refusal := errors.New("no such customer")

		finish = func() error { return refusal }
		err := t.refuse(sink, o)
		t.is(err, refusal)
		t.equal("permanent", isPermanent(err), false)

		finish = func() error { return seckill.Permanent(refusal) }
		t.equal("permanent", isPermanent(t.refuse(sink, o)), true)

		finish = func() error { panic(refusal) }
		func() {
			defer func() { t.equal("panic", recover(), refusal) }()
			t.save(sink, o)
		}()
		t.wantSaved(sink, "tea")

		finish = func() error { return nil }
		t.save(sink, o)
		t.wantSaved(sink, "tea", o)
		t.equal("journal rows", t.number("SELECT COUNT(*) FROM journal"), 1)
	})
}
