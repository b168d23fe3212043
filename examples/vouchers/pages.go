package main

import (
	"context"
	"fmt"
	"strconv"
)

// showHomePage reads all the vouchers in one trip to each of Redis's partitions.
func (a *app) showHomePage(ctx context.Context) error {
	ids := make([]string, vouchers)
	for i := range ids {
		ids[i] = strconv.Itoa(i + 1)
	}
	sales, err := a.seller.Statuses(ctx, ids...)
	if err != nil {
		return err
	}
	var left int64
	for _, sale := range sales {
		left += sale.Remaining
	}
	fmt.Fprintf(a.out, "The home page has %d vouchers, with %d units left.\n", len(sales), left)
	return nil
}

// showOrders asks the table, which has a user's orders over all vouchers, deleted sales included, a moment after Redis does.
func (a *app) showOrders(ctx context.Context, userID int64) error {
	rows, err := a.db.QueryContext(ctx, "SELECT voucher_id, status FROM tb_voucher_order WHERE user_id = ? ORDER BY voucher_id", userID)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var voucherID, status int64
		if err := rows.Scan(&voucherID, &status); err != nil {
			return err
		}
		fmt.Fprintf(a.out, "User %d has voucher %d, with status %d.\n", userID, voucherID, status)
	}
	return rows.Err()
}
