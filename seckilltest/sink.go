package seckilltest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
)

// Sink is a [seckill.OrderSink] that keeps the latest state of each order in
// memory, as a database would. The zero value is ready, and is safe for
// concurrent use.
type Sink struct {
	mu     sync.Mutex
	orders map[seckill.OrderID]seckill.Order
	ids    map[string][]seckill.OrderID // by sale
	sales  map[string]seckill.SavedSale
	check  func(seckill.Order) error
	failed bool // the last batch did, under the present check
}

// SaveOrders stores the whole batch or, if the sink was told to fail on any of
// its orders, none of it.
func (s *Sink) SaveOrders(_ context.Context, orders []seckill.Order) error {
	s.mu.Lock()
	check := s.check
	s.mu.Unlock()
	// The check runs without the lock, so it may block or call the sink.
	if check != nil {
		for _, order := range orders {
			if err := check(order); err != nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.failed = s.check != nil && !model.IsPermanent(err)
				return err
			}
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = false
	if s.orders == nil {
		s.orders, s.ids = map[seckill.OrderID]seckill.Order{}, map[string][]seckill.OrderID{}
	}
	for _, order := range orders {
		saved, ok := s.orders[order.ID]
		if !ok {
			s.ids[order.SaleID] = append(s.ids[order.SaleID], order.ID)
		}
		if !ok || order.Supersedes(saved) {
			s.orders[order.ID] = order
		}
	}
	return nil
}

// Orders returns the orders saved so far, sorted by ID. They arrive in the
// background, so call [seckill.Seckiller.Drain] first.
func (s *Sink) Orders() []seckill.Order {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.orders), func(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) })
}

func (s *Sink) ordersOf(saleID string) (orders []seckill.Order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(slices.Values(s.ids[saleID])) {
		orders = append(orders, s.orders[id])
	}
	return orders
}

// Fail makes every batch fail with err, as in an outage. Fail(nil) ends the
// failures, also those of FailFunc.
func (s *Sink) Fail(err error) {
	s.FailFunc(func(seckill.Order) error { return err })
}

// FailFunc makes a batch fail if check returns an error for one of its orders.
// Wrap the error with [seckill.Permanent] to have that order parked at once.
// It replaces any earlier Fail or FailFunc. check may be called concurrently.
func (s *Sink) FailFunc(check func(seckill.Order) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.check, s.failed = check, false
}

func (s *Sink) isFailing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}
