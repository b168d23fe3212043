package sqlsink_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

const countHeld = "SELECT COALESCE(SUM(quantity), 0) FROM seckill_orders WHERE state IN ('pending', 'confirmed')"

func isOversold(err error) bool {
	return errors.Is(err, seckill.ErrOutOfStock) && !isPermanent(err)
}

func imported(o seckill.Order) seckill.Order {
	o.Imported = true
	return o
}

func writtenOff(o seckill.Order) seckill.Order {
	o.WrittenOff = true
	return o
}

type batch = []seckill.Order

type guardStep struct {
	name    string
	batch   batch
	refused bool
	held    int // afterwards
}

func (t store) play(sink *sqlsink.Sink, steps []guardStep) {
	for _, step := range steps {
		if err := sink.SaveOrders(t.Context(), step.batch); step.refused && !isOversold(err) || !step.refused && err != nil {
			t.Fatalf("%s: got %v, want refused = %v", step.name, err, step.refused)
		}
		t.equal("units after "+step.name, t.number(countHeld), step.held)
		t.equal("the guard's count after "+step.name, t.number("SELECT COALESCE(SUM(held), 0) FROM seckill_sales"), step.held)
	}
}

func TestStockGuard(t *testing.T) {
	pair := order(9, seckill.Confirmed, 3)
	pair.Quantity = 2
	steps := []guardStep{
		{"too many at once", batch{order(1, seckill.Pending, 1), order(2, seckill.Pending, 1)}, true, 0},
		{"the only unit", batch{order(1, seckill.Pending, 1)}, false, 1},
		{"one more", batch{order(2, seckill.Pending, 1)}, true, 1},
		{"a redelivery", batch{order(1, seckill.Pending, 1)}, false, 1},
		{"first seen holding nothing", batch{order(3, seckill.Expired, 1), order(4, seckill.Refunded, 1)}, false, 1},
		{"a late payment without room", batch{order(3, seckill.Confirmed, 1)}, true, 1},
		{"a cancellation and the resale", batch{order(1, seckill.Cancelled, 1), order(2, seckill.Pending, 1)}, false, 1},
		{"a payment while sold out", batch{order(2, seckill.Confirmed, 1)}, false, 1},
		{"a whole life at once", batch{order(5, seckill.Pending, 1), order(5, seckill.Confirmed, 1), order(5, seckill.Refunded, 1)}, false, 1},
		{"a resale ahead of its refund", batch{order(3, seckill.Confirmed, 1), order(2, seckill.Refunded, 1)}, false, 1},
		{"a restock", batch{order(6, seckill.Pending, 3)}, false, 2},
		{"two units with one left", batch{pair}, true, 2},
		{"an old total after the restock", batch{order(7, seckill.Pending, 1)}, false, 3},
	}
	onEach(t, func(t store) {
		sink := t.sink()
		t.play(sink, steps)

		t.exec("UPDATE seckill_sales SET stock = 0") // units still come back to an oversold sale
		t.save(sink, order(6, seckill.Cancelled, 0), order(7, seckill.Confirmed, 0))
		t.equal("the guard's count", t.number("SELECT held FROM seckill_sales"), 2)
	})
}

func TestGuardFollowsTheStockDown(t *testing.T) {
	at := func(second, n int, state seckill.State, stock int64) seckill.Order {
		o := order(n, state, stock)
		o.UpdatedAt = opening.Add(time.Duration(second) * time.Second)
		return o
	}
	extended := at(1, 2, seckill.Pending, 3)
	extended.ExpiresAt = opening.Add(time.Hour)
	steps := []guardStep{
		{"selling out", batch{at(1, 1, seckill.Confirmed, 3), at(1, 2, seckill.Pending, 3), at(1, 3, seckill.Confirmed, 3)}, false, 3},
		{"a write-off", batch{writtenOff(at(2, 1, seckill.Refunded, 2))}, false, 2},
		{"the written-off unit", batch{at(3, 4, seckill.Confirmed, 2)}, true, 2},
		{"a repeat and an extension, with the old total", batch{at(1, 3, seckill.Confirmed, 3), extended}, false, 2},
		{"the written-off unit, in the write-off's millisecond", batch{at(2, 4, seckill.Confirmed, 2)}, true, 2},
		{"a restock", batch{at(4, 5, seckill.Confirmed, 100)}, false, 3},
		{"the last unit after a cut", batch{at(6, 6, seckill.Confirmed, 4)}, false, 4},
		{"one more after the cut", batch{at(7, 7, seckill.Confirmed, 4)}, true, 4},
		{"an order from before the cut", batch{at(5, 8, seckill.Confirmed, 100)}, false, 5},
		{"one more after that", batch{at(7, 7, seckill.Confirmed, 4)}, true, 5},
		{"a payment while oversold", batch{at(8, 2, seckill.Confirmed, 4)}, false, 5},
		{"a parked order that is told of a restock", batch{at(7, 7, seckill.Confirmed, 7)}, false, 6},
		{"an order from before every restock", batch{at(0, 9, seckill.Confirmed, 3)}, false, 7},
	}
	onEach(t, func(t store) { t.play(t.sink(), steps) })
}

func TestImportedOrdersCountButAreNotRefused(t *testing.T) {
	past := func(n int, state seckill.State) seckill.Order { return imported(order(n, state, 2)) }
	ahead := imported(order(9, seckill.Expired, 0))
	ahead.UpdatedAt = opening.Add(time.Hour)
	steps := []guardStep{
		{"an import, and an order beyond the stock", batch{past(1, seckill.Confirmed), past(2, seckill.Confirmed), order(3, seckill.Pending, 2)}, true, 0},
		{"an order, and an import beyond the stock", batch{order(3, seckill.Pending, 2), past(1, seckill.Confirmed), past(2, seckill.Pending)}, false, 3},
		{"more of the past", batch{past(4, seckill.Confirmed), ahead}, false, 4},
		{"its later state", batch{past(9, seckill.Confirmed)}, false, 5},
		{"a new order", batch{order(5, seckill.Pending, 2)}, true, 5},
		{"a new order after a restock", batch{order(5, seckill.Pending, 6)}, false, 6},
	}
	onEach(t, func(t store) { t.play(t.sink(), steps) })
}

// Each writer has its own pool and sink, and sends random states of the same
// orders, in sales that it names in any order.
func TestConcurrentWritersKeepEveryCountRight(t *testing.T) {
	const writers, batches, sales, stock = 6, 15, 3, 5
	onEach(t, func(t store) {
		journal := t.journal()
		sinks := make([]*sqlsink.Sink, writers)
		for i := range sinks {
			sinks[i] = t.reopen("").sink(journal)
		}
		t.ok(together(writers, func(i int) error {
			random := rand.New(rand.NewPCG(4, uint64(i)))
			for range batches {
				var batch []seckill.Order
				for range 3 {
					n := random.IntN(60)
					o := order(n, states[random.IntN(len(states))], stock)
					o.SaleID = fmt.Sprint("sale", n%sales)
					batch = append(batch, o)
				}
				if err := sinks[i].SaveOrders(t.Context(), batch); err != nil && !isOversold(err) {
					return err
				}
			}
			return nil
		}))
		for i := range sales {
			held := t.number(fmt.Sprintf("%s AND sale_id = 'sale%d'", countHeld, i))
			t.equal("the guard's count", t.number(fmt.Sprintf("SELECT held FROM seckill_sales WHERE id = 'sale%d'", i)), held)
			t.equal("oversold", held > stock, false)
		}
		t.equal("units in the journal", t.number("SELECT SUM(taken) FROM journal"), t.number(countHeld))
	})
}

func TestCrowdOfWritersFillsTheStockExactly(t *testing.T) {
	const writers, each, stock = 8, 5, 17
	onEach(t, func(t store) {
		sinks := []*sqlsink.Sink{t.sink(), t.reopen("").sink()}
		t.ok(together(writers, func(i int) error {
			for j := range each {
				err := sinks[i%2].SaveOrders(t.Context(), []seckill.Order{order(i*each+j, seckill.Confirmed, stock)})
				if err != nil && !isOversold(err) {
					return err
				}
			}
			return nil
		}))
		t.equal("units held", t.number(countHeld), stock)
	})
}
