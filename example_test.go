package seckill_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
)

// A whole sale: three users want two units, and the winners' orders reach the sink.
func Example() {
	ctx := context.Background()
	redis, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	defer redis.Close()
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{redis.Addr()}, DisableCache: true})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	saved := make(chan seckill.Order, 10)
	sink := seckill.OrderSinkFunc(func(_ context.Context, orders []seckill.Order) error {
		for _, order := range orders {
			saved <- order
		}
		return nil
	})
	s, err := seckill.New(ctx, client, seckill.WithOrderSink(sink))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close(ctx)

	if err := s.CreateSale(ctx, seckill.Sale{ID: "lantern", Stock: 2}); err != nil {
		log.Fatal(err)
	}
	for _, user := range []string{"u1", "u1", "u2", "u3"} {
		_, err := s.Buy(ctx, "lantern", user)
		fmt.Println(user, seckill.ErrorCode(err))
	}
	fmt.Println("saved:", (<-saved).UserID, (<-saved).UserID)
	// Output:
	// u1 ok
	// u1 duplicate_order
	// u2 ok
	// u3 out_of_stock
	// saved: u1 u2
}

func ExampleSeckiller_Buy() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 2})
	defer stop()
	ctx := context.Background()

	for _, user := range []string{"u1", "u1", "u2", "u3"} {
		order, err := s.Buy(ctx, "lantern", user)
		switch {
		case err == nil:
			fmt.Println(user, "won:", order.State)
		case errors.Is(err, seckill.ErrOutOfStock):
			fmt.Println(user, "came too late")
		case errors.Is(err, seckill.ErrDuplicateOrder):
			fmt.Println(user, "already has one")
		default:
			fmt.Println(user, "failed:", err)
		}
	}
	// Output:
	// u1 won: confirmed
	// u1 already has one
	// u2 won: confirmed
	// u3 came too late
}

func ExampleQuantity() {
	s, _, stop := exampleSale(seckill.Sale{ID: "tickets", Stock: 100, PerUserLimit: 4})
	defer stop()

	for _, quantity := range []int{3, 2, 1, 1} {
		_, err := s.Buy(context.Background(), "tickets", "u1", seckill.Quantity(quantity))
		fmt.Println(quantity, seckill.ErrorCode(err))
	}
	// Output:
	// 3 ok
	// 2 limit_exceeded
	// 1 ok
	// 1 duplicate_order
}

// A repeat returns the first order, even though the sale has sold out since.
func ExampleIdempotencyKey() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1})
	defer stop()
	ctx := context.Background()

	key := seckill.IdempotencyKey("click-1")
	first, err := s.Buy(ctx, "lantern", "u1", key)
	exampleCheck(err)
	again, err := s.Buy(ctx, "lantern", "u1", key)
	fmt.Println(again.ID == first.ID, err)
	// Output: true <nil>
}

func ExampleMetadata() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1})
	defer stop()
	ctx := context.Background()

	order, err := s.Buy(ctx, "lantern", "u1", seckill.Metadata(`{"price_cents":990}`))
	exampleCheck(err)
	order, err = s.Order(ctx, order.ID)
	fmt.Println(order.Metadata, err)
	// Output: {"price_cents":990} <nil>
}

// Orders can be read as soon as Buy returns. Here no sink has run at all.
func ExampleSeckiller_UserOrders() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 5, PayWithin: time.Minute})
	defer stop()
	exampleBuy(s, "lantern", "u1")

	orders, err := s.UserOrders(context.Background(), "lantern", "u1")
	exampleCheck(err)
	for _, order := range orders {
		fmt.Println(order.State, "until", order.ExpiresAt.Format(time.TimeOnly))
	}
	// Output: pending until 12:01:00
}

// In JSON an ID is a string, because JavaScript would round a number this large.
func ExampleParseOrderID() {
	id, err := seckill.ParseOrderID("1084310978744156161")
	exampleCheck(err)
	text, err := json.Marshal(id)
	fmt.Println(string(text), err)

	_, err = seckill.ParseOrderID("nonsense")
	fmt.Println(errors.Is(err, seckill.ErrInvalid))
	// Output:
	// "1084310978744156161" <nil>
	// true
}

func ExampleErrorCode() {
	fmt.Println(seckill.ErrorCode(nil))
	fmt.Println(seckill.ErrorCode(fmt.Errorf("checkout: %w", seckill.ErrOutOfStock)))
	fmt.Println(seckill.ErrorCode(errors.New("disk on fire")))
	// Output:
	// ok
	// out_of_stock
	// internal
}

// OnCall runs after the call, with the caller's context and the time taken:
// enough to record a span under the request's own.
func ExampleWithHooks() {
	type traceKey struct{}
	hooks := seckill.Hooks{
		OnCall: func(ctx context.Context, e seckill.Event) {
			if trace, ok := ctx.Value(traceKey{}).(string); ok {
				fmt.Println(trace, e.Op, e.SaleID, seckill.ErrorCode(e.Err))
			}
		},
	}
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1}, seckill.WithHooks(hooks))
	defer stop()

	ctx := context.WithValue(context.Background(), traceKey{}, "trace-7")
	_, _ = s.Buy(ctx, "lantern", "u1")
	_, _ = s.Buy(ctx, "lantern", "u2")
	// Output:
	// trace-7 Buy lantern ok
	// trace-7 Buy lantern out_of_stock
}

// The payment flow: a purchase holds its unit, and the payment confirms it.
func ExampleSeckiller_Confirm() {
	sale := seckill.Sale{ID: "lantern", Stock: 1, PayWithin: 15 * time.Minute}
	s, _, stop := exampleSale(sale)
	defer stop()
	ctx := context.Background()

	order, err := s.Buy(ctx, "lantern", "u1")
	exampleCheck(err)
	fmt.Println(order.State, "for", order.ExpiresAt.Sub(order.CreatedAt))

	for range 2 { // a repeated webhook does no harm
		order, err = s.Confirm(ctx, order.ID)
		fmt.Println(order.State, err)
	}
	// Output:
	// pending for 15m0s
	// confirmed <nil>
	// confirmed <nil>
}

func ExampleSeckiller_Cancel() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1, PayWithin: time.Minute})
	defer stop()
	ctx := context.Background()
	id := exampleBuy(s, "lantern", "u1").ID

	order, err := s.Cancel(ctx, id)
	fmt.Println(order.State, err)

	order, err = s.Confirm(ctx, id)
	fmt.Println(order.State, errors.Is(err, seckill.ErrOrderState))
	// Output:
	// cancelled <nil>
	// cancelled true
}

func ExampleOwnedBy() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1, PayWithin: time.Minute})
	defer stop()
	id := exampleBuy(s, "lantern", "u1").ID

	for _, user := range []string{"u2", "u1"} {
		_, err := s.Cancel(context.Background(), id, seckill.OwnedBy(user))
		fmt.Println(user, seckill.ErrorCode(err))
	}
	// Output:
	// u2 order_not_found
	// u1 ok
}

// Every instance sweeps by itself about once a second. ExpireDue does it now.
func ExampleSeckiller_ExpireDue() {
	s, redis, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1, PayWithin: time.Minute})
	defer stop()
	ctx := context.Background()
	id := exampleBuy(s, "lantern", "u1").ID

	redis.SetTime(exampleNoon.Add(2 * time.Minute))
	_, err := s.ExpireDue(ctx)
	exampleCheck(err)

	order, err := s.Order(ctx, id)
	exampleCheck(err)
	fmt.Println("u1:", order.State)
	fmt.Println("u2:", exampleBuy(s, "lantern", "u2").State)
	// Output:
	// u1: expired
	// u2: pending
}

// Two payments come after their holds expired, and only one unit is still free.
func ExampleAllowLate() {
	s, redis, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 2, PayWithin: time.Minute})
	defer stop()
	ctx := context.Background()
	late := []seckill.Order{exampleBuy(s, "lantern", "u1"), exampleBuy(s, "lantern", "u2")}
	redis.SetTime(exampleNoon.Add(2 * time.Minute))
	_, err := s.ExpireDue(ctx)
	exampleCheck(err)
	exampleBuy(s, "lantern", "u3")

	for _, order := range late {
		_, err := s.Confirm(ctx, order.ID, seckill.AllowLate())
		switch {
		case err == nil:
			fmt.Println(order.UserID, "gets a unit")
		case errors.Is(err, seckill.ErrOutOfStock):
			fmt.Println(order.UserID, "must get their money back")
		default:
			fmt.Println(order.UserID, "failed:", err)
		}
	}
	// Output:
	// u1 gets a unit
	// u2 must get their money back
}

// Refund gives back the unit and the user's allowance. The money is up to you.
func ExampleSeckiller_Refund() {
	s, _, stop := exampleSale(seckill.Sale{ID: "lantern", Stock: 1})
	defer stop()
	ctx := context.Background()
	order := exampleBuy(s, "lantern", "u1")

	order, err := s.Refund(ctx, order.ID)
	fmt.Println(order.State, err)
	fmt.Println(exampleBuy(s, "lantern", "u1").State)
	// Output:
	// refunded <nil>
	// confirmed
}

// Each payment gets one verdict, however often its webhook comes.
func ExamplePaidWith() {
	s, _, stop := exampleSale(seckill.Sale{ID: "tea", Stock: 1, PayWithin: 15 * time.Minute})
	defer stop()
	order := exampleBuy(s, "tea", "ann")

	webhook := func(paymentID string) {
		paid, err := s.Confirm(context.Background(), order.ID, seckill.PaidWith(paymentID), seckill.AllowLate())
		switch {
		case err == nil:
			fmt.Println(paymentID, "is accepted, and the order is", paid.State)
		case errors.Is(err, seckill.ErrAlreadyPaid):
			fmt.Println(paymentID, "must go back")
		}
	}
	webhook("pay-1")
	webhook("pay-2") // the buyer has paid in a second tab too
	webhook("pay-1")
	// Output:
	// pay-1 is accepted, and the order is confirmed
	// pay-2 must go back
	// pay-1 is accepted, and the order is confirmed
}

// exampleNoon is where the examples' clock starts.
var exampleNoon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// exampleSeller returns a Seckiller on a new miniredis, whose clock stands at
// exampleNoon until the example sets it.
func exampleSeller(opts ...seckill.Option) (s *seckill.Seckiller, redis *miniredis.Miniredis, stop func()) {
	redis, err := miniredis.Run()
	exampleCheck(err)
	redis.SetTime(exampleNoon)
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{redis.Addr()}, DisableCache: true, ForceSingleClient: true})
	exampleCheck(err)
	s, err = seckill.New(context.Background(), client, opts...)
	exampleCheck(err)
	return s, redis, func() {
		exampleCheck(s.Close(context.Background()))
		client.Close()
		redis.Close()
	}
}

// exampleSale is exampleSeller with one sale created.
func exampleSale(sale seckill.Sale, opts ...seckill.Option) (s *seckill.Seckiller, redis *miniredis.Miniredis, stop func()) {
	s, redis, stop = exampleSeller(opts...)
	exampleCheck(s.CreateSale(context.Background(), sale))
	return s, redis, stop
}

// exampleBuy makes a purchase that is sure to win.
func exampleBuy(s *seckill.Seckiller, saleID, userID string) seckill.Order {
	order, err := s.Buy(context.Background(), saleID, userID)
	exampleCheck(err)
	return order
}

func exampleCheck(err error) {
	if err != nil {
		log.Panic(err)
	}
}
