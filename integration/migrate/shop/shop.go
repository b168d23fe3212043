// Package shop fills a Redis with a bit of everything, and describes what one has. It is built against release 2 as well
// as the working tree, so it may use only what both have.
package shop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/seckill/seckill"
)

// The shop's sales.
const (
	Crowded = "crowded" // has most of the orders
	Story   = "故事 {1}"  // has orders in every state, whose events are all queued
	Parking = "parking" // has only parked orders
	Paused  = "paused"  // and its limit was lowered
	Deleted = "deleted"
	Gig     = "gig"    // has a line that is being served
	Raffle  = "raffle" // has a line before its draw
	small   = 24       // further sales, which reach most partitions
)

// Size is the quota of Story's orders, and Seat that of Gig's.
var (
	Size = seckill.Quota{Name: "码 42", Max: 20}
	Seat = seckill.Quota{Name: "seat", Max: 1}
)

// Open starts an instance.
type Open func(...seckill.Option) *seckill.Seckiller

// Must panics at an error.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check panics at an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Fill returns Story's events, in the order in which they were queued.
func Fill(ctx context.Context, open Open, crowd, waiting int) (events []seckill.Order) {
	s := open(seckill.WithOrderSink(seckill.OrderSinkFunc(func(context.Context, []seckill.Order) error {
		return seckill.Permanent(errors.New("no such customer"))
	})))
	Check(s.CreateSale(ctx, seckill.Sale{ID: Parking, Stock: 10}))
	for i := range 3 {
		Must(s.Buy(ctx, Parking, fmt.Sprint("ghost", i)))
	}
	if err := s.Drain(ctx); !errors.Is(err, seckill.ErrOrdersParked) {
		panic(fmt.Sprint("no order was parked: ", err))
	}
	Check(s.Close(ctx))

	s = open()
	defer func() { Check(s.Close(ctx)) }()
	Check(s.CreateSale(ctx, seckill.Sale{ID: Deleted, Stock: 1}))
	Check(s.DeleteSale(ctx, Deleted))
	Check(s.CreateSale(ctx, seckill.Sale{ID: Paused, Stock: 5, PerUserLimit: 3, EndsAt: time.Now().Add(24 * time.Hour)}))
	Must(s.Buy(ctx, Paused, "early", seckill.Quantity(3)))
	Must(s.UpdateSale(ctx, Paused, seckill.SetPerUserLimit(1), seckill.SetPaused(true)))
	Crowd(small, func(i int) {
		Check(s.CreateSale(ctx, seckill.Sale{ID: fmt.Sprint("small", i), Stock: 2}))
		Must(s.Buy(ctx, fmt.Sprint("small", i), "someone"))
	})
	Check(s.CreateSale(ctx, seckill.Sale{ID: Crowded, Stock: int64(crowd) + 1_000_000, PayWithin: time.Hour}))
	Crowd(crowd, func(i int) {
		phone := seckill.Quota{Name: fmt.Sprint("phone", i), Max: 1}
		if order := Must(s.Buy(ctx, Crowded, fmt.Sprint("user", i), seckill.IdempotencyKey(fmt.Sprint("key", i)), seckill.Within(phone))); i%3 > 0 {
			Must(s.Confirm(ctx, order.ID))
		}
	})
	formLines(ctx, s, waiting)
	return tellStory(ctx, s)
}

// Crowd makes many calls, so many at once that their orders share blocks.
func Crowd(count int, call func(i int)) {
	const callers = 256
	var running sync.WaitGroup
	for first := range min(count, callers) {
		running.Go(func() {
			for i := first; i < count; i += callers {
				call(i)
			}
		})
	}
	running.Wait()
}

// formLines leaves in Gig one user served, one passed over for the seat, and the others out of stock.
func formLines(ctx context.Context, s *seckill.Seckiller, waiting int) {
	Check(s.CreateSale(ctx, seckill.Sale{ID: Gig, Stock: 1, Line: true}))
	Must(s.Join(ctx, Gig, "served", seckill.Within(Seat)))
	Must(s.ServeLine(ctx, Gig))
	Must(s.Join(ctx, Gig, "wants the seat", seckill.Within(Seat), seckill.Metadata("gift")))
	Must(s.Join(ctx, Gig, "next"))
	Check(s.CreateSale(ctx, seckill.Sale{ID: Raffle, Stock: 1, Line: true, StartsAt: time.Now().Add(24 * time.Hour)}))
	Crowd(waiting, func(i int) {
		Must(s.Join(ctx, Gig, fmt.Sprint("fan", i)))
		Must(s.Join(ctx, Raffle, fmt.Sprint("entrant", i)))
	})
}

func tellStory(ctx context.Context, s *seckill.Seckiller) (events []seckill.Order) {
	note := func(order seckill.Order, err error) seckill.OrderID {
		events = append(events, Must(order, err))
		return order.ID
	}
	buy := func(userID string) seckill.OrderID {
		return note(s.Buy(ctx, Story, userID, seckill.Quantity(2), seckill.Within(Size), seckill.IdempotencyKey("键"+userID), seckill.Metadata("🎁")))
	}
	Check(s.CreateSale(ctx, seckill.Sale{ID: Story, Stock: 30, PerUserLimit: 4, PayWithin: time.Hour}))
	buy("pending")
	paid, cancelled, refunded := buy("paid"), buy("cancelled"), buy("refunded")
	note(s.Confirm(ctx, refunded))
	note(s.Cancel(ctx, cancelled))
	note(s.Confirm(ctx, paid))
	note(s.Refund(ctx, refunded))
	note(s.Extend(ctx, buy("extended"), time.Now().Add(2*time.Hour)))
	note(s.Cancel(ctx, buy("written off"), seckill.NoRestock()))
	note(s.Buy(ctx, Story, "paid"))
	return events
}

// Contents is all that the API shows of a shop.
type Contents struct {
	Sales  map[string]Sale
	Parked []seckill.ParkedOrder
	Queued int64
	Sizes  map[string]int64
}

// Sale is one of them.
type Sale struct {
	Status seckill.SaleStatus
	Orders []seckill.Order
	Line   []seckill.Place
}

// Describe leaves out the time, and the wishes, which release 2 does not list.
func Describe(ctx context.Context, s *seckill.Seckiller) Contents {
	c := Contents{
		Sales: map[string]Sale{}, Parked: collect(s.ParkedOrders(ctx)), Queued: Must(s.QueueStats(ctx)).Queued,
		Sizes: Must(s.QuotaUsed(ctx, Story, Size.Name)),
	}
	slices.SortFunc(c.Parked, func(a, b seckill.ParkedOrder) int { return cmp.Compare(a.Order.ID, b.Order.ID) })
	for _, status := range collect(s.Sales(ctx)) {
		status.Now = time.Time{}
		sale := Sale{Status: status, Orders: collect(s.Orders(ctx, status.ID))}
		slices.SortFunc(sale.Orders, func(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) })
		if status.Line {
			for _, place := range collect(s.Line(ctx, status.ID)) {
				sale.Line = append(sale.Line, seckill.Place{UserID: place.UserID, Position: place.Position})
			}
		}
		c.Sales[status.ID] = sale
	}
	return c
}

func collect[T any](seq iter.Seq2[T, error]) (all []T) {
	for item, err := range seq {
		all = append(all, Must(item, err))
	}
	return all
}

// Filled is what the host says once it has filled a shop.
type Filled struct {
	Contents
	Events []seckill.Order
}
