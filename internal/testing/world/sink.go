package world

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/seckill/seckill"
)

// The errors of an outage, and of one bad order.
var (
	ErrDatabaseDown = errors.New("the database is down")
	ErrBadRow       = errors.New("the row breaks a constraint")
)

// Sink stores orders as a sink must: a batch whole or not at all, and a
// known order only if the new state supersedes it.
type Sink struct {
	mu        sync.Mutex
	saved     map[seckill.OrderID]seckill.Order
	delivered []seckill.Order // the accepted batches, end to end
	calls     int
	gate      seckill.OrderSinkFunc
}

// NewSink returns an empty, healthy sink.
func NewSink() *Sink {
	return &Sink{saved: map[seckill.OrderID]seckill.Order{}}
}

// SaveOrders implements [seckill.OrderSink].
func (m *Sink) SaveOrders(ctx context.Context, orders []seckill.Order) error {
	m.mu.Lock()
	m.calls++
	gate := m.gate
	m.mu.Unlock()
	if gate != nil {
		if err := gate(ctx, orders); err != nil {
			return err
		}
	}
	return m.Store(orders)
}

// Store saves the orders without passing the gate.
func (m *Sink) Store(orders []seckill.Order) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, order := range orders {
		if old, known := m.saved[order.ID]; known && (old.SaleID != order.SaleID || old.UserID != order.UserID) {
			return seckill.Permanent(fmt.Errorf("ID %s belongs to another order", order.ID))
		}
	}
	for _, order := range orders {
		if old, known := m.saved[order.ID]; !known || order.Supersedes(old) {
			m.saved[order.ID] = order
		}
	}
	m.delivered = append(m.delivered, orders...)
	return nil
}

// Before has each later call pass the gate before it stores anything.
func (m *Sink) Before(gate seckill.OrderSinkFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gate = gate
}

// Heal removes the gate.
func (m *Sink) Heal() { m.Before(nil) }

// Reject fails every batch that holds a bad order.
func (m *Sink) Reject(err error, bad func(seckill.Order) bool) {
	m.Before(func(_ context.Context, orders []seckill.Order) error {
		if slices.ContainsFunc(orders, bad) {
			return err
		}
		return nil
	})
}

// GoDown fails every batch.
func (m *Sink) GoDown() { m.Reject(ErrDatabaseDown, AnyOrder) }

// AnyOrder picks every order, for [Sink.Reject].
func AnyOrder(seckill.Order) bool { return true }

// OrdersOf picks one user's orders, for [Sink.Reject].
func OrdersOf(userID string) func(seckill.Order) bool {
	return func(order seckill.Order) bool { return order.UserID == userID }
}

// Block makes calls wait for release, or for their context to end. The channel
// is closed once one waits.
func (m *Sink) Block() (entered <-chan struct{}, release func()) {
	wait, entered, release := newBarrier()
	m.Before(func(ctx context.Context, _ []seckill.Order) error { return wait(ctx) })
	return entered, release
}

func newBarrier() (wait func(context.Context) error, entered <-chan struct{}, release func()) {
	waiting, released := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(waiting) })
	wait = func(ctx context.Context) error {
		announce()
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return wait, waiting, sync.OnceFunc(func() { close(released) })
}

// Orders returns the latest state of each order, by ID.
func (m *Sink) Orders() []seckill.Order {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.saved), ByID)
}

// Has reports whether the order is saved in just this state.
func (m *Sink) Has(order seckill.Order) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.saved[order.ID] == order
}

// CallCount returns how often the sink was called, failures included.
func (m *Sink) CallCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls
}

// History returns the first delivery of each state of each order, in order.
func (m *Sink) History() []seckill.Order {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := map[seckill.Order]bool{}
	return slices.DeleteFunc(slices.Clone(m.delivered), func(order seckill.Order) bool {
		repeated := seen[order]
		seen[order] = true
		return repeated
	})
}

// Stream returns the orders as a database would, for Restore and Audit.
func Stream(orders ...seckill.Order) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		for _, order := range orders {
			if !yield(order, nil) {
				return
			}
		}
	}
}

// BrokenStream returns the orders, and then ErrDatabaseDown.
func BrokenStream(orders ...seckill.Order) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		for order := range Stream(orders...) {
			if !yield(order, nil) {
				return
			}
		}
		yield(seckill.Order{}, ErrDatabaseDown)
	}
}
