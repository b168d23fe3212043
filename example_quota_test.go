package seckill_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seckill/seckill"
)

// Each size has its own stock, and the sale allows one pair for each person.
func ExampleWithin_sizes() {
	s, _, stop := exampleSale(seckill.Sale{ID: "runner", Stock: 3, PerUserLimit: 1})
	defer stop()
	ctx := context.Background()

	pairs := map[string]int64{"size:42": 1, "size:43": 2}
	buy := func(userID, size string) {
		_, err := s.Buy(ctx, "runner", userID, seckill.Within(seckill.Quota{Name: size, Max: pairs[size]}))
		fmt.Println(userID, size, seckill.ErrorCode(err))
	}
	buy("ann", "size:42")
	buy("bob", "size:42")
	buy("ann", "size:43")

	used, err := s.QuotaUsed(ctx, "runner", "size:42", "size:43")
	exampleCheck(err)
	fmt.Println("left:", pairs["size:42"]-used["size:42"], "and", pairs["size:43"]-used["size:43"])
	// Output:
	// ann size:42 ok
	// bob size:42 quota_exceeded
	// ann size:43 duplicate_order
	// left: 0 and 2
}

// One order takes seats of two tiers, and the sale's stock is the venue's capacity.
func ExampleWithin_tiers() {
	s, _, stop := exampleSale(seckill.Sale{ID: "concert", Stock: 500, PerUserLimit: 6})
	defer stop()

	checkOut := func(userID string, vip, standing int) (seckill.Order, error) {
		opts := []seckill.BuyOption{seckill.Quantity(vip + standing)}
		for _, tier := range []seckill.Quota{{Name: "vip", Max: 3, Units: vip}, {Name: "standing", Max: 500, Units: standing}} {
			if tier.Units > 0 { // 0 would mean the whole quantity
				opts = append(opts, seckill.Within(tier))
			}
		}
		return s.Buy(context.Background(), "concert", userID, opts...)
	}
	order, err := checkOut("ann", 2, 1)
	exampleCheck(err)
	for tier := range order.Quotas.All() {
		fmt.Println(tier.Units, tier.Name)
	}

	var full *seckill.QuotaError
	if _, err := checkOut("bob", 2, 4); errors.As(err, &full) {
		fmt.Println("only", full.Left, full.Name, "left")
	}
	// Output:
	// 1 standing
	// 2 vip
	// only 1 vip left
}

// A second account gains nothing if it has the same phone.
func ExampleWithin_onePerPhone() {
	s, _, stop := exampleSale(seckill.Sale{ID: "voucher", Stock: 100})
	defer stop()

	for _, userID := range []string{"ann", "ann-again"} {
		_, err := s.Buy(context.Background(), "voucher", userID, seckill.Within(
			seckill.Quota{Name: "phone:13800000000", Max: 1},
			seckill.Quota{Name: "address:12 Mill Lane", Max: 4},
		))
		fmt.Println(userID, seckill.ErrorCode(err))
	}
	// Output:
	// ann ok
	// ann-again quota_exceeded
}

// A hundred bottles go on sale each day, and a user may have one a day and three a month.
func ExampleWithin_dailyDrop() {
	s, _, stop := exampleSale(seckill.Sale{ID: "wine", Stock: 366 * 100, PerUserLimit: 12 * 3})
	defer stop()

	buy := func(userID string, now time.Time) error {
		day, month := now.Format("2006-01-02"), now.Format("2006-01")
		_, err := s.Buy(context.Background(), "wine", userID, seckill.Within(
			seckill.Quota{Name: "drop:" + day, Max: 100},
			seckill.Quota{Name: "day:" + day + ":" + userID, Max: 1},
			seckill.Quota{Name: "month:" + month + ":" + userID, Max: 3},
		))
		return err
	}
	for _, day := range []int{1, 1, 2, 3, 4, 32} {
		now := time.Date(2030, time.March, day, 10, 0, 0, 0, time.UTC)
		var full *seckill.QuotaError
		if err := buy("ann", now); errors.As(err, &full) {
			fmt.Println(now.Format("Jan 2"), "refused by", full.Name)
		} else {
			fmt.Println(now.Format("Jan 2"), seckill.ErrorCode(err))
		}
	}
	// Output:
	// Mar 1 ok
	// Mar 1 refused by day:2030-03-01:ann
	// Mar 2 ok
	// Mar 3 ok
	// Mar 4 refused by month:2030-03:ann
	// Apr 1 ok
}

// Members buy before the opening, each code once, and up to a fifth of the stock.
func ExampleOutOfTurn() {
	s, _, stop := exampleSale(seckill.Sale{ID: "concert", Stock: 500, StartsAt: exampleNoon.Add(24 * time.Hour)})
	defer stop()
	ctx := context.Background()

	_, err := s.Buy(ctx, "concert", "ann")
	fmt.Println(seckill.ErrorCode(err))

	for _, userID := range []string{"ann", "bob"} {
		_, err = s.Buy(ctx, "concert", userID, seckill.OutOfTurn(), seckill.Within(
			seckill.Quota{Name: "presale", Max: 100},
			seckill.Quota{Name: "code:FAN-7Q2", Max: 1},
		))
		fmt.Println(seckill.ErrorCode(err))
	}
	// Output:
	// not_started
	// ok
	// quota_exceeded
}

// A buyer on the payment page gets until 20 minutes after the purchase, however often they ask.
func ExampleSeckiller_Extend() {
	s, _, stop := exampleSale(seckill.Sale{ID: "concert", Stock: 500, PayWithin: 10 * time.Minute})
	defer stop()
	ctx := context.Background()
	order := exampleBuy(s, "concert", "ann")

	for range 2 {
		extended, err := s.Extend(ctx, order.ID, order.CreatedAt.Add(20*time.Minute), seckill.OwnedBy("ann"))
		exampleCheck(err)
		fmt.Println(extended.State, "for", extended.ExpiresAt.Sub(extended.CreatedAt))
	}
	// Output:
	// pending for 20m0s
	// pending for 20m0s
}

// The sale owns its sizes, so a purchase only names one, and a restock is one update.
func ExampleAddQuota() {
	sizes := seckill.NewQuotas(seckill.Quota{Name: "42", Max: 1}, seckill.Quota{Name: "43", Max: 2})
	s, _, stop := exampleSale(seckill.Sale{ID: "runner", Stock: 3, Quotas: sizes})
	defer stop()
	ctx := context.Background()

	buy := func(userID, size string) {
		_, err := s.Buy(ctx, "runner", userID, seckill.Within(seckill.Quota{Name: size}))
		fmt.Println(userID, size, seckill.ErrorCode(err))
	}
	buy("ann", "42")
	buy("bob", "42")

	status, err := s.UpdateSale(ctx, "runner", seckill.AddQuota("42", 1), seckill.AddStock(1))
	exampleCheck(err)
	for size := range status.Quotas.All() {
		fmt.Println("size", size.Name, "has", size.Max-int64(size.Units), "left")
	}
	buy("bob", "42")
	// Output:
	// ann 42 ok
	// bob 42 quota_exceeded
	// size 42 has 1 left
	// size 43 has 2 left
	// bob 42 ok
}
