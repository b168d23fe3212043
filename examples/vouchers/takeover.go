package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
)

// takeOver moves a voucher from the tutorial's code to the library. Stop that code first, and let its consumer finish.
// After an error, run it again.
func (a *app) takeOver(ctx context.Context, voucherID int64) error {
	inRedis, err := a.redis.Do(ctx, a.redis.B().Get().Key(stockKey(voucherID)).Build()).AsInt64()
	if rueidis.IsRedisNil(err) {
		return nil // it has been taken over, so the table may have the library's own orders by now
	}
	if err != nil {
		return err
	}

	// The column has the units that are left, and a Sale's Stock counts the sold ones too.
	sale, left := seckill.Sale{ID: strconv.FormatInt(voucherID, 10), PayWithin: 15 * time.Minute}, int64(0)
	err = a.db.QueryRowContext(ctx, `SELECT stock, end_time,
		stock + (SELECT COUNT(*) FROM tb_voucher_order o WHERE o.voucher_id = v.voucher_id AND status NOT IN (?, ?))
		FROM tb_seckill_voucher v WHERE voucher_id = ?`, cancelled, refunded, voucherID).Scan(&left, &sale.EndsAt, &sale.Stock)
	if err != nil {
		return err
	}
	// Once an import has begun, its expiries add to the column and not to the old key.
	if _, err := a.seller.Status(ctx, sale.ID); errors.Is(err, seckill.ErrSaleNotFound) && inRedis < left {
		return fmt.Errorf("the table lacks %d orders that Redis has taken: let the tutorial's consumer finish", left-inRedis)
	}

	if _, err := a.seller.Import(ctx, sale, a.heldOrders(ctx, voucherID)); err != nil {
		return err
	}
	// The old keys go before the sale opens. If this is cut short between the two, the sale stays paused until you resume it.
	for _, key := range []string{buyersKey(voucherID), stockKey(voucherID)} {
		if err := a.redis.Do(ctx, a.redis.B().Del().Key(key).Build()).Error(); err != nil {
			return err
		}
	}
	_, err = a.seller.UpdateSale(ctx, sale.ID, seckill.SetPaused(false))
	return err
}

// heldOrders reads the voucher's orders that have a unit, each with its row's ID as its key.
func (a *app) heldOrders(ctx context.Context, voucherID int64) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		rows, err := a.db.QueryContext(ctx, "SELECT id, user_id, status, create_time FROM tb_voucher_order WHERE voucher_id = ? AND status NOT IN (?, ?)",
			voucherID, cancelled, refunded)
		if err != nil {
			yield(seckill.Order{}, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			order, status := seckill.Order{Quantity: 1, State: seckill.Confirmed}, 0
			err := rows.Scan(&order.IdempotencyKey, &order.UserID, &status, &order.CreatedAt)
			if status == unpaid {
				order.State = seckill.Pending
			}
			if !yield(order, err) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(seckill.Order{}, err)
		}
	}
}

// confirmOld takes a payment that was begun before the takeover, and so names the order by the tutorial's ID.
func (a *app) confirmOld(ctx context.Context, oldID int64, paymentID string) error {
	var voucherID, userID string
	if err := a.db.QueryRowContext(ctx, "SELECT voucher_id, user_id FROM tb_voucher_order WHERE id = ?", oldID).Scan(&voucherID, &userID); err != nil {
		return err
	}
	orders, err := a.seller.UserOrders(ctx, voucherID, userID)
	if err != nil {
		return err
	}
	for _, order := range orders {
		if order.Imported && order.IdempotencyKey == strconv.FormatInt(oldID, 10) {
			_, err := a.seller.Confirm(ctx, order.ID, seckill.PaidWith(paymentID), seckill.AllowLate())
			return err
		}
	}
	return seckill.ErrOrderNotFound
}
