package failover

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
)

const walkedOrders = 10_000

var soldOut = seckill.Sale{ID: "sold-out", Stock: walkedOrders}

// sellOut returns the orders by their IDs.
func sellOut(t *testing.T, s *seckill.Seckiller) []seckill.Order {
	t.Helper()
	must(t, s.CreateSale(t.Context(), soldOut))
	const callers = 100
	orders := make([]seckill.Order, walkedOrders)
	var buying sync.WaitGroup
	for first := range callers {
		buying.Go(func() {
			for i := first; i < len(orders); i += callers {
				var err error
				orders[i], err = s.Buy(t.Context(), soldOut.ID, fmt.Sprint("user-", i))
				wantError(t, err, "ok", "")
			}
		})
	}
	buying.Wait()
	return slices.SortedFunc(slices.Values(orders), byID)
}

func byID(a, b seckill.Order) int { return int(a.ID - b.ID) }

// midway runs do when a walk is half done.
func midway(orders iter.Seq2[seckill.Order, error], do func()) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		seen := 0
		for order, err := range orders {
			if seen++; seen == walkedOrders/2 {
				do()
			}
			if !yield(order, err) {
				return
			}
		}
	}
}

func gather(walk iter.Seq2[seckill.Order, error]) (orders []seckill.Order, _ error) {
	for order, err := range walk {
		if err != nil {
			return orders, err
		}
		orders = append(orders, order)
	}
	return slices.SortedFunc(slices.Values(orders), byID), nil
}

// Each Redis process keeps a hash in an order of its own, so a walk that went by a cursor would skip and repeat.
func TestWalksThroughAPlannedFailoverAreWholeOrFail(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]seckill.Option{"by default": nil, "without recovery": {seckill.WithoutRecovery()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, group := t.Context(), startGroup(t, redisd.Redis70, 1)
			endpoint, option := startEndpoint(t, group.Primary)
			handovers := make(chan error, 2)
			handOver := func() {
				err := group.HandOver()
				endpoint.Retarget(group.Primary.Addr)
				handovers <- err
			}
			s := open(t, option, options...)
			sold := sellOut(t, s)

			listed, err := gather(midway(s.Orders(ctx, soldOut.ID), handOver))
			if err != nil {
				wantError(t, err, "sale_busy", "try again")
				await(t, "another walk", func() error { listed, err = gather(s.Orders(ctx, soldOut.ID)); return err })
			}
			if !slices.Equal(listed, sold) {
				t.Errorf("Orders gave %d orders and no error, which are not the %d that were sold", len(listed), len(sold))
			}

			elsewhere := open(t, option, append(options, seckill.WithKeyPrefix("elsewhere"))...)
			saved := func(yield func(seckill.Order, error) bool) {
				for _, order := range sold {
					if !yield(order, nil) {
						return
					}
				}
			}
			if _, err = elsewhere.Restore(ctx, soldOut, midway(saved, handOver)); err != nil {
				wantError(t, err, "sale_busy", "try again")
				if err := buy(t, elsewhere, soldOut.ID); err == nil {
					t.Error("a sale that is half restored sells")
				}
				await(t, "another Restore", func() error { return errOf(elsewhere.Restore(ctx, soldOut, saved)) })
			}
			status, err := elsewhere.Status(ctx, soldOut.ID)
			must(t, err)
			restored, err := gather(elsewhere.Orders(ctx, soldOut.ID))
			if err != nil || status.Remaining != 0 || !slices.Equal(restored, sold) {
				t.Errorf("Restore left %d orders (%v) and %d units to sell", len(restored), err, status.Remaining)
			}

			if len(handovers) != 2 {
				t.Fatalf("%d of the 2 walks got as far as their failover", len(handovers))
			}
			must(t, <-handovers)
			must(t, <-handovers)
		})
	}
}
