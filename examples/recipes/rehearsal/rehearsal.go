// Package rehearsal clears up after a trial sale on the real servers. It is a recipe to copy,
// with the placeholders of MySQL and SQLite.
//
// Rehearse under a sale ID of its own. To use an ID again, stop all instances, clear Redis, and empty seckill_orders,
// seckill_order_quotas and seckill_sales. If only the orders are deleted, the sale comes back with the rehearsal's settings,
// the stock guard still counts its units as held, and the real orders are parked. [Recount] mends the count.
package rehearsal

import (
	"context"
	"database/sql"
	"errors"

	"github.com/seckill/seckill"
)

// Reset removes a sale from Redis, and then from sqlsink's tables. After an error, run it again.
func Reset(ctx context.Context, s *seckill.Seckiller, db *sql.DB, saleID string) error {
	if err := settle(ctx, s, saleID); err != nil && !errors.Is(err, seckill.ErrSaleNotFound) {
		return err
	}
	if err := s.DeleteSale(ctx, saleID); err != nil && !errors.Is(err, seckill.ErrSaleNotFound) {
		return err
	}
	for _, statement := range []string{
		"DELETE FROM seckill_order_quotas WHERE order_id IN (SELECT id FROM seckill_orders WHERE sale_id = ?)",
		"DELETE FROM seckill_orders WHERE sale_id = ?",
		"DELETE FROM seckill_sales WHERE id = ?",
	} {
		if _, err := db.ExecContext(ctx, statement, saleID); err != nil {
			return err
		}
	}
	return nil
}

// settle leaves the sale with no order that is pending or queued, as DeleteSale requires.
func settle(ctx context.Context, s *seckill.Seckiller, saleID string) error {
	if _, err := s.UpdateSale(ctx, saleID, seckill.SetPaused(true)); err != nil {
		return err
	}
	for order, err := range s.Orders(ctx, saleID) {
		if err == nil && order.State == seckill.Pending {
			_, err = s.Cancel(ctx, order.ID)
		}
		if err != nil && !errors.Is(err, seckill.ErrOrderState) { // it has expired or been paid meanwhile
			return err
		}
	}
	// Other sales' parked orders do not matter here, and DeleteSale looks for this one's.
	if err := s.Drain(ctx); !errors.Is(err, seckill.ErrOrdersParked) {
		return err
	}
	return nil
}

// Recount makes the stock guard agree with the sale's saved orders, after rows were deleted behind
// its back, and sends the orders that it had refused to the sink again.
func Recount(ctx context.Context, s *seckill.Seckiller, db *sql.DB, saleID string) error {
	_, err := db.ExecContext(ctx, `UPDATE seckill_sales SET held = (
		SELECT COALESCE(SUM(quantity), 0) FROM seckill_orders
		WHERE sale_id = seckill_sales.id AND state IN ('pending', 'confirmed')
	) WHERE id = ?`, saleID)
	if err != nil {
		return err
	}
	_, err = s.RetryParked(ctx)
	return err
}
