package sqlsink

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/seckill/seckill"
)

// sale is the stock guard's record. Its row is also the lock on the sale's orders.
type sale struct {
	id      string
	stock   int64 // the bound on held
	held    int64 // units in pending and confirmed orders
	stockAt int64 // the latest UpdatedAt that the bound has followed, in Unix milliseconds
}

var salesTable = table[sale]{
	name:    "sales",
	columns: []column{{"id", "text"}, {"stock", "bigint"}, {"held", "bigint"}, {"stock_at_ms", "bigint"}},
	row:     func(s sale) row { return row{s.id, s.stock, s.held, s.stockAt} },
	scan: func(rows *sql.Rows) (s sale, err error) {
		err = rows.Scan(&s.id, &s.stock, &s.held, &s.stockAt)
		return s, err
	},
}

// takeUnits is the stock guard. It returns the sales whose records the steps change.
func takeUnits(sales []sale, steps []step, now time.Time) ([]sale, error) {
	tallies := make([]tally, len(sales))
	byID := make(map[string]*tally, len(sales))
	for i, s := range sales {
		if s.stockAt == 0 && s.stock > 0 { // its time is unknown, so no order that was already waiting may lower it
			s.stockAt = now.UnixMilli()
		}
		tallies[i].sale, byID[s.id] = s, &tallies[i]
	}
	for _, step := range steps {
		byID[step.Order.SaleID].add(step)
	}
	var moved []sale
	for i, t := range tallies {
		if t.taken > 0 && t.held-t.importedSince > t.stock {
			return nil, fmt.Errorf("%w: sale %q would be oversold, holding %d units of %d", seckill.ErrOutOfStock, t.id, t.held, t.stock)
		}
		if t.sale != sales[i] {
			moved = append(moved, t.sale)
		}
	}
	return moved, nil
}

// A tally is a sale during a batch. Only the sums count, as nobody sees the steps of a transaction.
type tally struct {
	sale
	taken         int64 // by the batch, apart from what imported orders take
	importedSince int64 // taken by imported orders after the last other order that took any
}

func (t *tally) add(s step) {
	t.follow(s.Change)
	t.held += s.held
	switch {
	case s.held <= 0:
		t.taken += s.held
	case s.Order.Imported:
		t.importedSince += s.held
	default:
		t.taken, t.importedSince = t.taken+s.held, 0
	}
}

// follow moves the bound to the sale's total as the latest change gives it, so write-offs and cuts
// lower it. An order that comes out of turn may only raise it: it was sold under its own total, and
// RetryParked tells of a restock in that way. The next change in turn sets the bound again.
func (t *tally) follow(c Change) {
	switch at := c.Order.UpdatedAt.UnixMilli(); {
	case c.Previous == c.Order.State: // an extension repeats the total of the purchase
	case at > t.stockAt && !c.Order.Imported: // whose times are from another clock
		t.stock, t.stockAt = c.Order.SaleStock, at
	default:
		t.stock = max(t.stock, c.Order.SaleStock)
	}
}
