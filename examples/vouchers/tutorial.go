package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

// This file stands in for the past: it leaves the tables and keys as the tutorial's code would have.

const (
	vouchers     = 50 // with the IDs 1 to 50
	firstStock   = 10
	endedVoucher = 50
)

type oldOrder struct {
	userID, voucherID, status int64
	age                       time.Duration
}

var oldOrders = []oldOrder{
	{1001, 1, paid, 24 * time.Hour},
	{1002, 1, redeemed, 24 * time.Hour},
	{1003, 1, unpaid, time.Minute},
	{1004, 1, unpaid, time.Hour}, // the tutorial never expires an order
	{1005, 1, cancelled, time.Hour},
	{1001, 2, unpaid, time.Minute},
	{1001, endedVoucher, paid, 61 * 24 * time.Hour},
}

func stockKey(voucherID int64) string  { return fmt.Sprint("seckill:stock:", voucherID) }
func buyersKey(voucherID int64) string { return fmt.Sprint("seckill:order:", voucherID) }

func sellAsTheTutorialDid(ctx context.Context, db *sql.DB, redis rueidis.Client) error {
	for _, table := range tables {
		if _, err := db.ExecContext(ctx, table); err != nil {
			return err
		}
	}
	now := time.Now().UTC().Truncate(time.Second)
	for id := int64(1); id <= vouchers; id++ {
		endTime := now.AddDate(0, 0, 7)
		if id == endedVoucher {
			endTime = now.AddDate(0, 0, -60)
		}
		if _, err := db.ExecContext(ctx, "INSERT INTO tb_seckill_voucher VALUES (?, ?, ?)", id, firstStock, endTime); err != nil {
			return fmt.Errorf("add voucher %d, which the database must not have yet: %w", id, err)
		}
		if err := redis.Do(ctx, redis.B().Set().Key(stockKey(id)).Value(strconv.Itoa(firstStock)).Build()).Error(); err != nil {
			return err
		}
	}
	for i, o := range oldOrders {
		_, err := db.ExecContext(ctx, "INSERT INTO tb_voucher_order VALUES (?, ?, ?, ?, ?)", i+1, o.userID, o.voucherID, o.status, now.Add(-o.age))
		if err == nil && o.status != cancelled {
			_, err = db.ExecContext(ctx, "UPDATE tb_seckill_voucher SET stock = stock - 1 WHERE voucher_id = ?", o.voucherID)
			err = errors.Join(err,
				redis.Do(ctx, redis.B().Decr().Key(stockKey(o.voucherID)).Build()).Error(),
				redis.Do(ctx, redis.B().Sadd().Key(buyersKey(o.voucherID)).Member(strconv.FormatInt(o.userID, 10)).Build()).Error())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
