package main

import (
	"context"
	"database/sql"
	"errors"
	"strconv"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

// tables are the host's own. All the SQL here suits both MySQL and SQLite.
var tables = []string{
	`CREATE TABLE IF NOT EXISTS tb_seckill_voucher (
		voucher_id BIGINT   NOT NULL PRIMARY KEY,
		stock      INTEGER  NOT NULL,
		end_time   DATETIME NOT NULL
	)`,
	`CREATE TABLE IF NOT EXISTS tb_voucher_order (
		id          BIGINT   NOT NULL PRIMARY KEY,
		user_id     BIGINT   NOT NULL,
		voucher_id  BIGINT   NOT NULL,
		status      INTEGER  NOT NULL,
		create_time DATETIME NOT NULL
	)`,
}

// The values of tb_voucher_order.status. An order that is redeemed or being refunded still has its unit.
const (
	unpaid = iota + 1
	paid
	redeemed
	cancelled
	refunding
	refunded
)

var statusCodes = map[seckill.State]int{
	seckill.Pending:   unpaid,
	seckill.Confirmed: paid,
	seckill.Cancelled: cancelled,
	seckill.Expired:   cancelled,
	seckill.Refunded:  refunded,
}

// applyChanges runs in the sink's transaction and sees each change once, so
// plain inserts and a plain subtraction are enough.
func applyChanges(ctx context.Context, tx *sql.Tx, changes []sqlsink.Change) error {
	taken := map[int64]int64{}
	for _, change := range changes {
		order, status := change.Order, statusCodes[change.Order.State]
		voucherID, userID, orderID, err := numericIDs(order)
		if err != nil {
			return seckill.Permanent(err)
		}
		switch {
		case change.Previous == "" && order.Imported && status <= paid:
			// Its row may say more than its state does, such as that it is redeemed.
			_, err = tx.ExecContext(ctx, "UPDATE tb_voucher_order SET status = ? WHERE id = ? AND status = ?", status, orderID, unpaid)
		case change.Previous == "" && !order.Imported:
			_, err = tx.ExecContext(ctx, "INSERT INTO tb_voucher_order (id, user_id, voucher_id, status, create_time) VALUES (?, ?, ?, ?, ?)",
				orderID, userID, voucherID, status, order.CreatedAt)
		default:
			_, err = tx.ExecContext(ctx, "UPDATE tb_voucher_order SET status = ? WHERE id = ?", status, orderID)
		}
		if err != nil {
			return err
		}
		taken[voucherID] += change.Taken
	}
	for voucherID, units := range taken {
		_, err := tx.ExecContext(ctx, "UPDATE tb_seckill_voucher SET stock = stock - ? WHERE voucher_id = ?", units, voucherID)
		if err != nil {
			return err
		}
	}
	return nil
}

// numericIDs gives an imported order the ID that its row has had all along.
func numericIDs(order seckill.Order) (voucherID, userID, orderID int64, err error) {
	voucherID, badVoucher := strconv.ParseInt(order.SaleID, 10, 64)
	userID, badUser := strconv.ParseInt(order.UserID, 10, 64)
	orderID = int64(order.ID)
	if order.Imported {
		orderID, err = strconv.ParseInt(order.IdempotencyKey, 10, 64)
	}
	return voucherID, userID, orderID, errors.Join(badVoucher, badUser, err)
}

// openSink makes the sink's own tables, beside the host's.
func openSink(ctx context.Context, db *sql.DB, dialect sqlsink.Dialect) (*sqlsink.Sink, error) {
	sink, err := sqlsink.New(db, dialect, sqlsink.WithOnChange(applyChanges))
	if err != nil {
		return nil, err
	}
	return sink, sink.Migrate(ctx)
}
