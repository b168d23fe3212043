package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"iter"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
)

const ordersPerPage = 1000

// Orders returns a sale's saved orders by rising ID, for [seckill.Seckiller.Restore]
// and [seckill.Seckiller.Audit] among others. An unknown sale has none. An error
// ends the sequence.
//
// Nothing is read until the sequence is used, and then a page at a time, with
// no connection held between pages or during the loop's body. It has every order
// that was saved before it began. One saved meanwhile may be missed, but none comes twice.
func (s *Sink) Orders(ctx context.Context, saleID string) iter.Seq2[seckill.Order, error] {
	return walk(ordersPerPage, func(last seckill.Order) (page []seckill.Order, err error) {
		if err := model.CheckSaleID(saleID); err != nil {
			return nil, fmt.Errorf("sqlsink: %w", err)
		}
		err = s.readPage(ctx, func(tx *sql.Tx) (err error) {
			page, err = ordersTable.page(ctx, tx, s.config, s.dialect.afterID, ordersPerPage, saleID, int64(last.ID))
			if err != nil {
				return err
			}
			return addQuotas(ctx, tx, s.config, page)
		})
		if err != nil {
			return nil, fmt.Errorf("sqlsink: read orders of sale %q: %w", saleID, err)
		}
		return page, nil
	})
}
