package seckill_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seckill/seckill"
)

// A paid drop with sizes and a line, as docs/paid-drop.md builds it.
func Example_paidDrop() {
	s, redis, stop := exampleSeller()
	defer stop()
	ctx, opening := context.Background(), exampleNoon.Add(time.Hour)
	moveClock := func(to time.Time) { // every instance does the rest by itself within a second
		redis.SetTime(to)
		_, err := s.ExpireDue(ctx)
		exampleCheck(err)
		_, err = s.ServeLine(ctx, "runner")
		exampleCheck(err)
	}
	giveMoneyBack := func(paymentID string) error {
		fmt.Println(paymentID, "goes back")
		return nil
	}

	err := s.CreateSale(ctx, seckill.Sale{
		ID:        "runner",
		Stock:     2, // the sum of the sizes
		Quotas:    seckill.NewQuotas(seckill.Quota{Name: "size:42", Max: 1}, seckill.Quota{Name: "size:43", Max: 1}),
		Line:      true,
		StartsAt:  opening,
		EndsAt:    opening.Add(24 * time.Hour),
		PayWithin: 10 * time.Minute,
	})
	exampleCheck(err)

	join := func(userID, size string) error {
		_, err := s.Join(ctx, "runner", userID, seckill.Within(seckill.Quota{Name: "size:" + size}))
		return err
	}

	show := func(userID string) string {
		place, err := s.Place(ctx, "runner", userID)
		switch {
		case errors.Is(err, seckill.ErrNotInLine):
			return "you are not in line"
		case err != nil:
			return "try again in a moment"
		case place.OrderID != 0:
			return "you have an order" // Order tells whether it is paid, and by when it must be
		case place.Position == 0:
			return "you are in the draw"
		}
		return fmt.Sprint("you are number ", place.Position)
	}

	checkOut := func(order seckill.Order, userID string) error {
		_, err := s.Extend(ctx, order.ID, order.CreatedAt.Add(15*time.Minute), seckill.OwnedBy(userID))
		return err // start the payment only after nil
	}

	settle := func(orderID seckill.OrderID, paymentID string, reversed bool) (err error) {
		if reversed {
			_, err = s.Refund(ctx, orderID, seckill.PaidWith(paymentID))
		} else {
			_, err = s.Confirm(ctx, orderID, seckill.PaidWith(paymentID), seckill.AllowLate())
		}
		switch seckill.ErrorCode(err) {
		case "out_of_stock", "quota_exceeded", "duplicate_order", "limit_exceeded", "order_state", "already_paid", "order_not_found":
			if reversed {
				return nil // the money is back already
			}
			return giveMoneyBack(paymentID)
		}
		return err // after any other error the order may be paid, so never refund
	}

	orderOf := func(userID string) seckill.Order {
		orders, err := s.UserOrders(ctx, "runner", userID)
		exampleCheck(err)
		return orders[len(orders)-1]
	}
	exampleCheck(join("ann", "42"))
	fmt.Println("size 50:", seckill.ErrorCode(join("bob", "50")))
	fmt.Println("ann:", show("ann"))

	moveClock(opening)
	exampleCheck(errors.Join(join("bob", "42"), join("cy", "43"), join("di", "42")))
	moveClock(opening)
	fmt.Println("ann:", show("ann"), "| bob:", show("bob"), "| cy:", show("cy"))

	exampleCheck(checkOut(orderOf("cy"), "cy"))
	moveClock(opening.Add(11 * time.Minute))
	fmt.Println("ann:", show("ann"), "| bob:", show("bob"), "| cy:", show("cy"))

	exampleCheck(settle(orderOf("cy").ID, "cy's payment", false))
	exampleCheck(settle(orderOf("cy").ID, "cy's payment", false))
	exampleCheck(settle(orderOf("cy").ID, "cy's second payment", false))
	exampleCheck(settle(orderOf("ann").ID, "ann's late payment", false))
	exampleCheck(settle(orderOf("ann").ID, "ann's late payment", true))
	fmt.Println("ann:", orderOf("ann").State, "| cy:", orderOf("cy").State)

	status, err := s.UpdateSale(ctx, "runner", seckill.AddQuota("size:42", 1), seckill.AddStock(1))
	exampleCheck(err)
	moveClock(status.Now)
	fmt.Println("di:", show("di"))

	status, err = s.Status(ctx, "runner")
	exampleCheck(err)
	for size := range status.Quotas.All() {
		fmt.Println(size.Name, "has", size.Max-int64(size.Units), "left")
	}
	// Output:
	// size 50: quota_exceeded
	// ann: you are in the draw
	// ann: you have an order | bob: you are number 1 | cy: you have an order
	// ann: you are not in line | bob: you have an order | cy: you have an order
	// cy's second payment goes back
	// ann's late payment goes back
	// ann: cancelled | cy: confirmed
	// di: you have an order
	// size:42 has 0 left
	// size:43 has 0 left
}
