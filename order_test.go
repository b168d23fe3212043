package seckill_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

var statesInOrder = []seckill.State{seckill.Pending, seckill.Expired, seckill.Cancelled, seckill.Confirmed, seckill.Refunded}

func TestUserWithoutOrdersHasNone(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustBuy("tea", "ann")

	orders, err := s.UserOrders(ctx, "tea", "an")

	expect.Err(t, err, nil)
	world.WantSameOrders(t, orders, nil)
}

func TestMadeUpOrderIDsChangeNothing(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
	madeUp := []seckill.OrderID{0, 1, -1, 1<<63 - 1, -1 << 63}
	genuine := s.MustBuy("tea", "ann").ID
	for bit := range 64 {
		madeUp = append(madeUp, genuine^1<<bit)
	}

	w.WantUnchanged(func() {
		for _, id := range madeUp {
			for _, err := range []error{world.ErrOf(s.Order(ctx, id)), world.ErrOf(s.Confirm(ctx, id)), world.ErrOf(s.Cancel(ctx, id)), world.ErrOf(s.Refund(ctx, id))} {
				expect.Err(t, err, seckill.ErrOrderNotFound)
			}
		}
	})
}

func TestSupersedesFollowsTheListOfStates(t *testing.T) {
	expect.Equal(t, "names", fmt.Sprint(statesInOrder), "[pending expired cancelled confirmed refunded]")
	for i, state := range statesInOrder {
		for j, saved := range statesInOrder {
			// The saved order is the more recent, which must not count.
			got := seckill.Order{State: state}.Supersedes(seckill.Order{State: saved, UpdatedAt: time.Now()})
			expect.Equal(t, fmt.Sprintf("%s supersedes %s", state, saved), got, i > j)
		}
	}
}

func TestOrdersListsEachOrderOnceAsItStands(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2000, PerUserLimit: 2, PayWithin: time.Hour})
	world.WantSameOrders(t, expect.Collect(t, s.Orders(ctx, "tea")), nil)
	s.MustBuy(w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 1}), "fan-0")
	orders := append(s.MustBuyMany("tea", "fan", 1200), s.MustBuyMany("tea", "fan", 50)...)
	orders[0] = s.Must(s.Confirm(ctx, orders[0].ID))
	orders[1] = s.Must(s.Cancel(ctx, orders[1].ID))

	world.WantSameOrders(t, expect.Collect(t, s.Orders(ctx, "tea")), orders)

	for range s.Orders(ctx, "tea") {
		break // the runtime panics if the walk goes on
	}
}
