package crosstest

import (
	"fmt"
	"slices"
	"time"

	"github.com/seckill/seckill"
)

// modelSale is the rules of one sale, in the plainest Go. It stores no total:
// each is counted from the orders. random_test.go holds the library to it.
type modelSale struct {
	seckill.Sale
	paused, deleted bool
	orders          []*seckill.Order
	highestLimit    int // that Redis knows the sale to have had
	line            modelLine
}

func (m *modelSale) units(userID string, states ...seckill.State) (sum int64) {
	for _, order := range m.orders {
		if (userID == "" || order.UserID == userID) && slices.Contains(states, order.State) {
			sum += int64(order.Quantity)
		}
	}
	return sum
}

// held counts one user's units, or everyone's for "".
func (m *modelSale) held(userID string) int64 {
	return m.units(userID, seckill.Pending, seckill.Confirmed)
}

// used counts the units that orders hold under a quota's name.
func (m *modelSale) used(name string) (sum int64) {
	for _, order := range m.orders {
		for quota := range order.Quotas.All() {
			if quota.Name == name && (order.State == seckill.Pending || order.State == seckill.Confirmed) {
				sum += int64(quota.Units)
			}
		}
	}
	return sum
}

// usersOver counts those who hold more than a limit.
func (m *modelSale) usersOver(limit int) int {
	over := map[string]bool{}
	for _, order := range m.orders {
		if m.held(order.UserID) > int64(limit) {
			over[order.UserID] = true
		}
	}
	return len(over)
}

func (m *modelSale) status(now time.Time) (seckill.SaleStatus, error) {
	if m.deleted {
		return seckill.SaleStatus{}, seckill.ErrSaleNotFound
	}
	status := seckill.SaleStatus{
		Sale: m.Sale, Paused: m.paused, Now: now,
		Remaining: m.Stock - m.held(""), Pending: m.units("", seckill.Pending), Confirmed: m.units("", seckill.Confirmed),
	}
	m.addLine(&status)
	return status, nil
}

func (m *modelSale) ordersWhere(wanted func(seckill.Order) bool) (orders []seckill.Order) {
	for _, order := range m.orders {
		if wanted(*order) {
			orders = append(orders, *order)
		}
	}
	return orders
}

func (m *modelSale) admit(order seckill.Order) error {
	userID, quantity := order.UserID, order.Quantity
	switch {
	case m.held("")+int64(quantity) > m.Stock:
		return seckill.ErrOutOfStock
	case m.held(userID) >= int64(m.PerUserLimit):
		return seckill.ErrDuplicateOrder
	case m.held(userID)+int64(quantity) > int64(m.PerUserLimit):
		return seckill.ErrLimitExceeded
	}
	for quota := range order.Quotas.All() {
		if left := quota.Max - m.used(quota.Name); left < int64(quota.Units) {
			return &seckill.QuotaError{Name: quota.Name, Left: max(left, 0)}
		}
	}
	return nil
}

// taken is what a repeated key must agree on.
func taken(order seckill.Order) string {
	text := fmt.Sprint(order.Quantity)
	for quota := range order.Quotas.All() {
		text += fmt.Sprintf(" %q %d", quota.Name, quota.Units)
	}
	return text
}

// buy completes the wanted order, which brings its ID, user, quantity, key, metadata and quotas.
func (m *modelSale) buy(order seckill.Order, outOfTurn bool, now time.Time) (seckill.Order, error) {
	repeats := m.ordersWhere(func(o seckill.Order) bool {
		return o.UserID == order.UserID && o.IdempotencyKey == order.IdempotencyKey && o.IdempotencyKey != ""
	})
	var err error
	switch {
	case order.Quantity < 1:
		err = seckill.ErrInvalid
	case m.deleted:
		err = seckill.ErrSaleNotFound
	case len(repeats) > 0 && taken(repeats[0]) == taken(order):
		return repeats[0], nil
	case len(repeats) > 0:
		err = seckill.ErrKeyConflict
	case m.paused:
		err = seckill.ErrPaused
	case !outOfTurn && now.Before(m.StartsAt):
		err = seckill.ErrNotStarted
	case !outOfTurn && m.ended(now):
		err = seckill.ErrEnded
	default:
		err = m.admit(order)
	}
	if err != nil {
		return seckill.Order{}, err
	}

	order.SaleID, order.CreatedAt = m.ID, now
	m.move(&order, seckill.Confirmed, now)
	if m.PayWithin > 0 {
		order.State, order.ExpiresAt = seckill.Pending, now.Add(m.PayWithin)
	}
	m.orders = append(m.orders, &order)
	return order, nil
}

func (m *modelSale) move(order *seckill.Order, to seckill.State, now time.Time) {
	order.State, order.UpdatedAt, order.SaleStock = to, now, m.Stock
}

func isOverdue(order *seckill.Order, now time.Time) bool {
	return order.State == seckill.Pending && !now.Before(order.ExpiresAt)
}

func (m *modelSale) change(order *seckill.Order, to seckill.State, allowLate, noRestock bool, now time.Time) error {
	late := allowLate && to == seckill.Confirmed
	if isOverdue(order, now) && !late && to != seckill.Refunded {
		m.move(order, seckill.Expired, now)
	}
	from := seckill.Pending
	if to == seckill.Refunded {
		from = seckill.Confirmed
	}
	switch {
	case order.State == to:
		return nil
	case order.State == seckill.Expired && late && m.lineComesFirst(now):
		return seckill.ErrOutOfStock
	case order.State == seckill.Expired && late:
		if err := m.admit(*order); err != nil {
			return err
		}
	case order.State != from:
		return seckill.ErrOrderState
	}
	if noRestock && to != seckill.Confirmed {
		m.Stock -= int64(order.Quantity)
	}
	m.move(order, to, now)
	return nil
}

func (m *modelSale) extend(order *seckill.Order, until, now time.Time) error {
	if isOverdue(order, now) {
		m.move(order, seckill.Expired, now)
	}
	if order.State != seckill.Pending {
		return seckill.ErrOrderState
	}
	if until.After(order.ExpiresAt) {
		order.ExpiresAt = until
	}
	return nil
}

func (m *modelSale) expireDue(now time.Time) {
	for _, order := range m.orders {
		if isOverdue(order, now) {
			m.move(order, seckill.Expired, now)
		}
	}
}

// update takes the sale's new settings whole, or not at all.
func (m *modelSale) update(sale seckill.Sale, paused bool) error {
	switch {
	case m.deleted:
		return seckill.ErrSaleNotFound
	case sale.Stock < m.held(""):
		return seckill.ErrInvalid
	}
	m.Sale, m.paused, m.highestLimit = sale, paused, max(m.highestLimit, sale.PerUserLimit)
	return nil
}

// remove is DeleteSale with an empty queue.
func (m *modelSale) remove() error {
	switch {
	case m.deleted:
		return seckill.ErrSaleNotFound
	case m.units("", seckill.Pending) > 0:
		return seckill.ErrSaleBusy
	}
	m.deleted = true
	return nil
}
