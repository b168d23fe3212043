package sqlsink

import (
	"database/sql"
	"slices"
	"time"

	"github.com/seckill/seckill"
)

var ordersTable = table[seckill.Order]{name: "orders", columns: orderColumns, row: orderRow, scan: scanOrder}

// plainOrdersTable leaves the last three columns to their defaults, which suit any new purchase.
// Sending them costs MariaDB a tenth more.
var plainOrdersTable = table[seckill.Order]{name: "orders", columns: orderColumns[:len(orderColumns)-3], row: plainOrderRow}

func tableToAdd(orders []seckill.Order) table[seckill.Order] {
	if slices.ContainsFunc(orders, func(o seckill.Order) bool { return o.PaymentID != "" || o.WrittenOff || o.Imported }) {
		return ordersTable
	}
	return plainOrdersTable
}

var orderColumns = []column{
	{"id", "bigint"},
	{"sale_id", "text"},
	{"user_id", "text"},
	{"quantity", "bigint"},
	{"state", "text"},
	{"created_at_ms", "bigint"},
	{"updated_at_ms", "bigint"},
	{"expires_at_ms", "bigint"},
	{"idempotency_key", "text"},
	{"metadata", "text"},
	{"sale_stock", "bigint"},
	{"payment_id", "text"},
	{"written_off", "boolean"},
	{"imported", "boolean"},
}

func orderRow(o seckill.Order) row {
	return append(plainOrderRow(o), o.PaymentID, bit(o.WrittenOff), bit(o.Imported))
}

func plainOrderRow(o seckill.Order) row {
	var expires any
	if !o.ExpiresAt.IsZero() {
		expires = o.ExpiresAt.UnixMilli()
	}
	return row{int64(o.ID), o.SaleID, o.UserID, int64(o.Quantity), string(o.State),
		o.CreatedAt.UnixMilli(), o.UpdatedAt.UnixMilli(), expires, o.IdempotencyKey, o.Metadata, o.SaleStock}
}

// bit is a boolean as every database takes it.
func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func scanOrder(rows *sql.Rows) (seckill.Order, error) {
	var (
		o                seckill.Order
		created, updated int64
		expires          sql.NullInt64
	)
	err := rows.Scan((*int64)(&o.ID), &o.SaleID, &o.UserID, &o.Quantity, (*string)(&o.State),
		&created, &updated, &expires, &o.IdempotencyKey, &o.Metadata, &o.SaleStock, &o.PaymentID, &o.WrittenOff, &o.Imported)
	o.CreatedAt, o.UpdatedAt = time.UnixMilli(created).UTC(), time.UnixMilli(updated).UTC()
	if expires.Valid {
		o.ExpiresAt = time.UnixMilli(expires.Int64).UTC()
	}
	return o, err
}
