// Host is an application that the tests build against release 2. Its argument is a command, and it writes JSON.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/migrate/shop"
)

var (
	ctx     = context.Background()
	url     = flag.String("redis", "", "the `URL` of Redis")
	crowd   = flag.Int("crowd", 600, "orders in the crowded sale")
	waiting = flag.Int("waiting", 300, "users in each line")
	printed sync.Mutex
)

func main() {
	flag.Parse()
	client := shop.Must(rueidis.NewClient(shop.Must(rueidis.ParseURL(*url))))
	open := func(opts ...seckill.Option) *seckill.Seckiller {
		return shop.Must(seckill.New(ctx, client, append(opts, seckill.WithTimeout(45*time.Second))...))
	}
	switch flag.Arg(0) {
	case "fill":
		events := shop.Fill(ctx, open, *crowd, *waiting)
		say(shop.Filled{Contents: shop.Describe(ctx, open()), Events: events})
	case "plain": // one sale without a line, whose orders have all been saved
		s := open(seckill.WithOrderSink(seckill.OrderSinkFunc(func(context.Context, []seckill.Order) error { return nil })))
		shop.Check(s.CreateSale(ctx, seckill.Sale{ID: shop.Crowded, Stock: int64(*crowd) + 1}))
		shop.Crowd(*crowd, func(i int) { shop.Must(s.Buy(ctx, shop.Crowded, fmt.Sprint("user", i))) })
		shop.Check(s.Drain(ctx))
	case "one-by-one": // so that each order has a block of its own
		s := open()
		for i := range *crowd {
			shop.Must(s.Buy(ctx, shop.Crowded, fmt.Sprint("loner", i)))
		}
		say(shop.Describe(ctx, s))
	case "add-seat":
		shop.Must(open().Join(ctx, shop.Gig, "knows of more seats", seckill.Within(seckill.Quota{Name: shop.Seat.Name, Max: 2})))
	case "buy":
		say(shop.Must(open().Buy(ctx, shop.Crowded, "one more")))
	case "sell":
		sell(open())
	}
}

// sell says each order and payment that it has acknowledged, and writes the errors that end it to standard error.
func sell(s *seckill.Seckiller) {
	const mostOrders = 20_000
	var next atomic.Int64
	shop.Crowd(8, func(int) {
		for i := next.Add(1); i < mostOrders; i = next.Add(1) {
			order, err := s.Buy(ctx, shop.Crowded, fmt.Sprint("late", i))
			if err == nil {
				say(order)
				order, err = s.Confirm(ctx, order.ID)
			}
			if err != nil {
				fmt.Fprintln(os.Stderr, err)
				return
			}
			say(order)
			time.Sleep(5 * time.Millisecond) // so that the orders outlast the upgrade's start
		}
	})
}

func say[T any](value T) {
	printed.Lock()
	defer printed.Unlock()
	shop.Check(json.NewEncoder(os.Stdout).Encode(value))
}
