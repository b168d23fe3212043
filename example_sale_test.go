package seckill_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill"
)

// Start-up code may run again: a sale that exists is left as it stands.
func ExampleSeckiller_CreateSale() {
	s, _, stop := exampleSeller()
	defer stop()
	ctx := context.Background()

	sale := seckill.Sale{ID: "lantern", Stock: 10}
	exampleCheck(s.CreateSale(ctx, sale))
	exampleBuy(s, "lantern", "u1")

	fmt.Println(errors.Is(s.CreateSale(ctx, sale), seckill.ErrSaleExists))
	status, err := s.Status(ctx, "lantern")
	fmt.Println(status.Remaining, err)
	// Output:
	// true
	// 9 <nil>
}

// Count down from Now, which is Redis's clock: that is the one that opens the sale.
func ExampleSeckiller_Status() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 10, StartsAt: exampleNoon.Add(90 * time.Second)})
	defer stop()

	status, err := s.Status(context.Background(), "lantern")
	exampleCheck(err)
	fmt.Println(status.Remaining, "units on sale in", status.StartsAt.Sub(status.Now))
	// Output: 10 units on sale in 1m30s
}

func ExampleSeckiller_UpdateSale() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1})
	defer stop()
	ctx := context.Background()
	exampleBuy(s, "lantern", "u1")

	status, err := s.UpdateSale(ctx, "lantern", seckill.SetStock(5), seckill.SetPaused(true))
	exampleCheck(err)
	fmt.Println(status.Remaining, "of", status.Stock, "left")

	_, err = s.Buy(ctx, "lantern", "u2")
	fmt.Println(seckill.ErrorCode(err))
	// Output:
	// 4 of 5 left
	// paused
}

// A deleted sale's ID stays taken, so that old start-up code cannot reopen it.
func ExampleSeckiller_DeleteSale() {
	sale := seckill.Sale{ID: "lantern", Stock: 1}
	s, _, stop := exampleSale(sale)
	defer stop()
	ctx := context.Background()

	exampleCheck(s.DeleteSale(ctx, "lantern"))
	_, err := s.Status(ctx, "lantern")
	fmt.Println(seckill.ErrorCode(err))
	fmt.Println(seckill.ErrorCode(s.CreateSale(ctx, sale)))
	// Output:
	// sale_not_found
	// sale_exists
}

func ExampleSeckiller_Sales() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 10})
	defer stop()
	ctx := context.Background()
	exampleCheck(s.CreateSale(ctx, seckill.Sale{ID: "kite", Stock: 3}))

	for status, err := range s.Sales(ctx) {
		fmt.Println(status.ID, status.Remaining, err)
	}
	// Unordered output:
	// kite 3 <nil>
	// lantern 10 <nil>
}

func ExampleSeckiller_Orders() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 10})
	defer stop()
	exampleBuy(s, "lantern", "u1")
	exampleBuy(s, "lantern", "u2")

	var buyers []string
	for order, err := range s.Orders(context.Background(), "lantern") {
		exampleCheck(err)
		buyers = append(buyers, order.UserID)
	}
	slices.Sort(buyers)
	fmt.Println(buyers)
	// Output: [u1 u2]
}

// A sink may see a state twice, or an old one again, so it keeps only what supersedes its copy.
func ExampleOrderSinkFunc() {
	var mu sync.Mutex
	table := map[seckill.OrderID]seckill.Order{}
	sink := seckill.OrderSinkFunc(func(_ context.Context, orders []seckill.Order) error {
		mu.Lock()
		defer mu.Unlock()
		for _, order := range orders {
			if saved, ok := table[order.ID]; !ok || order.Supersedes(saved) {
				table[order.ID] = order
			}
		}
		return nil
	})
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1, PayWithin: time.Minute}, seckill.WithOrderSink(sink))
	defer stop()
	ctx := context.Background()

	order, err := s.Confirm(ctx, exampleBuy(s, "lantern", "u1").ID)
	exampleCheck(err)
	exampleCheck(s.Drain(ctx))

	mu.Lock()
	defer mu.Unlock()
	fmt.Println(len(table), table[order.ID].State)
	// Output: 1 confirmed
}

func ExampleOrder_Supersedes() {
	expired, paid := seckill.Order{State: seckill.Expired}, seckill.Order{State: seckill.Confirmed}
	fmt.Println(paid.Supersedes(expired), expired.Supersedes(paid), paid.Supersedes(paid))
	// Output: true false false
}

// With no sink on any instance, orders wait in the queue.
func ExampleSeckiller_QueueStats() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 10})
	defer stop()
	exampleBuy(s, "lantern", "u1")
	exampleBuy(s, "lantern", "u2")

	stats, err := s.QueueStats(context.Background())
	fmt.Println(stats.Queued, "queued,", stats.Parked, "parked", err)
	// Output: 2 queued, 0 parked <nil>
}

// An order that the sink refuses for good is parked until an operator retries it.
func ExampleSeckiller_RetryParked() {
	var mended atomic.Bool
	sink := seckill.OrderSinkFunc(func(context.Context, []seckill.Order) error {
		if !mended.Load() {
			return seckill.Permanent(errors.New("no such customer"))
		}
		return nil
	})
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1},
		seckill.WithOrderSink(sink), seckill.WithLogger(slog.New(slog.DiscardHandler)))
	defer stop()
	ctx := context.Background()
	exampleBuy(s, "lantern", "u1")

	fmt.Println(seckill.ErrorCode(s.Drain(ctx)))
	for parked, err := range s.ParkedOrders(ctx) {
		exampleCheck(err)
		fmt.Println(parked.Order.UserID, parked.Reason)
	}

	mended.Store(true)
	retried, err := s.RetryParked(ctx)
	exampleCheck(err)
	fmt.Println(retried, "retried:", seckill.ErrorCode(s.Drain(ctx)))
	// Output:
	// orders_parked
	// u1 no such customer
	// 1 retried: ok
}

// Without recovery, after Redis loses its data, the saved orders bring the sale back, paused.
func ExampleSeckiller_Restore() {
	sale := seckill.Sale{ID: "lantern", Stock: 10}
	s, redis, stop := exampleSale(sale, seckill.WithoutRecovery(), seckill.WithLogger(slog.New(slog.DiscardHandler)))
	defer stop()
	ctx := context.Background()
	order := exampleBuy(s, "lantern", "u1")
	saved := func(yield func(seckill.Order, error) bool) { yield(order, nil) } // or sqlsink's Orders

	redis.FlushAll()
	report, err := s.Restore(ctx, sale, saved)
	exampleCheck(err)
	status, err := s.UpdateSale(ctx, "lantern", seckill.SetPaused(false))
	exampleCheck(err)
	fmt.Println(report.Added, "added,", status.Remaining, "left")

	_, err = s.Buy(ctx, "lantern", "u1")
	fmt.Println(seckill.ErrorCode(err))
	// Output:
	// 1 added, 9 left
	// duplicate_order
}

// The sink here claims to save and keeps nothing, which the audit notices.
func ExampleSeckiller_Audit() {
	forgetful := seckill.OrderSinkFunc(func(context.Context, []seckill.Order) error { return nil })
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 10}, seckill.WithOrderSink(forgetful))
	defer stop()
	ctx := context.Background()
	order := exampleBuy(s, "lantern", "u1")
	exampleCheck(s.Drain(ctx))

	nothingSaved := func(func(seckill.Order, error) bool) {}
	report, err := s.Audit(ctx, "lantern", nothingSaved)
	exampleCheck(err)
	for _, difference := range report.Differences {
		fmt.Println(difference.Kind, difference.OrderID == order.ID)
	}
	// Output: not_saved true
}

// Users join before the opening, and the draw decides who gets the one ticket.
func ExampleSeckiller_Join() {
	s, redis, stop := exampleSeller()
	defer stop()
	ctx, opening := context.Background(), exampleNoon.Add(time.Hour)

	err := s.CreateSale(ctx, seckill.Sale{ID: "gig", Stock: 1, StartsAt: opening, PayWithin: 10 * time.Minute, Line: true})
	exampleCheck(err)
	show := func(userID string) string {
		place, err := s.Place(ctx, "gig", userID)
		switch {
		case err != nil:
			return seckill.ErrorCode(err) // "not_in_line" for one who has no place
		case place.OrderID != 0:
			return "you have an order to pay"
		case place.Position == 0:
			return "you are in the draw"
		}
		return fmt.Sprint("you are number ", place.Position)
	}
	for _, userID := range []string{"ann", "bob"} {
		_, err := s.Join(ctx, "gig", userID)
		exampleCheck(err)
	}
	fmt.Println(show("ann"))

	redis.SetTime(opening)
	_, err = s.ServeLine(ctx, "gig") // which would happen by itself within a second
	exampleCheck(err)
	fmt.Println(min(show("ann"), show("bob")))
	fmt.Println(max(show("ann"), show("bob")))
	// Output:
	// you are in the draw
	// you are number 1
	// you have an order to pay
}

// The sink learns whom the line has served.
func ExampleSeckiller_Join_tellingWinners() {
	sink := seckill.OrderSinkFunc(func(_ context.Context, orders []seckill.Order) error {
		for _, order := range orders {
			if order.State == seckill.Pending && strings.HasPrefix(order.IdempotencyKey, "seckill:line:") {
				fmt.Println("tell", order.UserID, "to pay") // an order may come twice, so go by its ID
			}
		}
		return nil
	})
	s, _, stop := exampleSale(seckill.Sale{ID: "gig", Stock: 1, PayWithin: time.Hour, Line: true}, seckill.WithOrderSink(sink))
	defer stop()
	ctx := context.Background()

	first := exampleBuy(s, "gig", "ann")
	_, err := s.Join(ctx, "gig", "bob")
	exampleCheck(err)
	_, err = s.Cancel(ctx, first.ID)
	exampleCheck(err)
	_, err = s.ServeLine(ctx, "gig")
	exampleCheck(err)
	exampleCheck(s.Drain(ctx))
	// Output: tell bob to pay
}

// Other code has sold two of five units. Its buyers cannot buy again.
func ExampleSeckiller_Import() {
	s, _, stop := exampleSeller()
	defer stop()
	ctx := context.Background()

	sold := func(yield func(seckill.Order, error) bool) {
		_ = yield(seckill.Order{IdempotencyKey: "1041", UserID: "ann", Quantity: 1, State: seckill.Confirmed}, nil) &&
			yield(seckill.Order{IdempotencyKey: "1042", UserID: "bob", Quantity: 1, State: seckill.Pending}, nil)
	}
	report, err := s.Import(ctx, seckill.Sale{ID: "tea", Stock: 5, PayWithin: 15 * time.Minute}, sold)
	exampleCheck(err)
	status, err := s.UpdateSale(ctx, "tea", seckill.SetPaused(false))
	exampleCheck(err)
	fmt.Println(report.Added, "imported,", status.Remaining, "left")

	_, err = s.Buy(ctx, "tea", "ann")
	fmt.Println(seckill.ErrorCode(err))
	// Output:
	// 2 imported, 3 left
	// duplicate_order
}
