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
	limits          map[string]int64 // by a quota's name
	owned           map[string]bool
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

// takeLimits takes a call's word on the names that the sale does not own.
func (m *modelSale) takeLimits(quotas seckill.Quotas) {
	for quota := range quotas.All() {
		if !m.owned[quota.Name] {
			m.limits[quota.Name] = quota.Max
		}
	}
}

// knows reports whether the sale owns a name, or has an order or a wish that needs its limit.
func (m *modelSale) knows(name string) bool {
	needing := m.ordersWhere(func(o seckill.Order) bool {
		return o.WrittenOff || o.State != seckill.Cancelled && o.State != seckill.Refunded
	})
	return m.owned[name] || slices.ContainsFunc(append(needing, m.line.wishes...), func(o seckill.Order) bool {
		return slices.ContainsFunc(slices.Collect(o.Quotas.All()), func(q seckill.Quota) bool { return q.Name == name })
	})
}

func (m *modelSale) status(now time.Time) (seckill.SaleStatus, error) {
	if m.deleted {
		return seckill.SaleStatus{}, seckill.ErrSaleNotFound
	}
	status := seckill.SaleStatus{
		Sale: m.Sale, Paused: m.paused, Now: now,
		Remaining: m.Stock - m.held(""), Pending: m.units("", seckill.Pending), Confirmed: m.units("", seckill.Confirmed),
	}
	var own []seckill.Quota
	for name := range m.owned {
		own = append(own, seckill.Quota{Name: name, Max: m.limits[name], Units: int(m.used(name))})
	}
	status.Quotas = seckill.NewQuotas(own...)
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
		if left := m.limits[quota.Name] - m.used(quota.Name); left < int64(quota.Units) {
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
	switch {
	case order.Quantity < 1:
		return seckill.Order{}, seckill.ErrInvalid
	case m.deleted:
		return seckill.Order{}, seckill.ErrSaleNotFound
	case len(repeats) > 0 && taken(repeats[0]) == taken(order):
		return repeats[0], nil
	case len(repeats) > 0:
		return seckill.Order{}, seckill.ErrKeyConflict
	}
	m.takeLimits(order.Quotas)
	switch {
	case m.paused:
		return seckill.Order{}, seckill.ErrPaused
	case outOfTurn:
	case now.Before(m.StartsAt):
		return seckill.Order{}, seckill.ErrNotStarted
	case m.ended(now):
		return seckill.Order{}, seckill.ErrEnded
	default:
		m.serve(now)
	}
	if err := m.admit(order); err != nil {
		return seckill.Order{}, err
	}
	made := m.add(order, now)
	m.endPlaceIfSatisfied(order.UserID)
	return *made, nil
}

func (m *modelSale) add(order seckill.Order, now time.Time) *seckill.Order {
	order.SaleID, order.CreatedAt = m.ID, now
	m.move(&order, seckill.Confirmed, now)
	if m.PayWithin > 0 {
		order.State, order.ExpiresAt = seckill.Pending, now.Add(m.PayWithin)
	}
	m.orders = append(m.orders, &order)
	return &order
}

func (m *modelSale) move(order *seckill.Order, to seckill.State, now time.Time) {
	order.State, order.UpdatedAt, order.SaleStock = to, now, m.Stock
}

func (m *modelSale) expireIfDue(order *seckill.Order, now time.Time) {
	if order.State != seckill.Pending || now.Before(order.ExpiresAt) {
		return
	}
	if until := m.line.heldUntil(order, now); now.Before(until) {
		order.ExpiresAt = until
	} else {
		m.move(order, seckill.Expired, now)
	}
}

// changeOptions are those of a Confirm, a Cancel or a Refund.
type changeOptions struct {
	late, noRestock bool
	payment         string
}

func (m *modelSale) confirm(order *seckill.Order, opts changeOptions, now time.Time) error {
	if opts.payment != "" && order.PaymentID == opts.payment {
		return nil
	}
	if opts.payment != "" && order.PaymentID != "" {
		return seckill.ErrAlreadyPaid
	}
	if !opts.late {
		m.expireIfDue(order, now)
	}
	var err error
	switch {
	case order.State == seckill.Confirmed:
		return nil
	case order.State == seckill.Expired && opts.late:
		if err = m.admit(*order); err == nil && m.awaitLine(now) != nil {
			return m.awaitLine(now)
		}
	case order.State != seckill.Pending:
		err = seckill.ErrOrderState
	}
	wasExpired := order.State == seckill.Expired
	if err == nil {
		order.PaymentID = opts.payment
		m.move(order, seckill.Confirmed, now)
	}
	if wasExpired && err == nil {
		m.endPlaceIfSatisfied(order.UserID)
	} else if wasExpired && (opts.late || opts.payment != "") {
		m.move(order, seckill.Cancelled, now)
	}
	return err
}

func (m *modelSale) cancel(order *seckill.Order, opts changeOptions, now time.Time) error {
	m.expireIfDue(order, now)
	return m.giveBack(order, seckill.Pending, seckill.Cancelled, opts.noRestock, now)
}

func (m *modelSale) refund(order *seckill.Order, opts changeOptions, now time.Time) error {
	switch {
	case opts.payment != "" && order.PaymentID != "" && order.PaymentID != opts.payment:
		return seckill.ErrAlreadyPaid
	case opts.payment == "" || order.State == seckill.Confirmed || order.State == seckill.Refunded:
		return m.giveBack(order, seckill.Confirmed, seckill.Refunded, opts.noRestock, now)
	}
	if m.expireIfDue(order, now); order.State == seckill.Expired {
		m.move(order, seckill.Cancelled, now)
	}
	return m.cancel(order, opts, now)
}

func (m *modelSale) giveBack(order *seckill.Order, from, to seckill.State, noRestock bool, now time.Time) error {
	if order.State == to && (order.WrittenOff || !noRestock) {
		return nil
	}
	if order.State != from {
		return seckill.ErrOrderState
	}
	if noRestock {
		order.WrittenOff, m.Stock = true, m.Stock-int64(order.Quantity)
		for quota := range order.Quotas.All() {
			m.limits[quota.Name] = max(m.limits[quota.Name]-int64(quota.Units), 0)
		}
	}
	m.move(order, to, now)
	return nil
}

func (m *modelSale) extend(order *seckill.Order, until, now time.Time) error {
	m.expireIfDue(order, now)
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
		m.expireIfDue(order, now)
	}
}

// update takes the sale's new settings whole, or not at all.
func (m *modelSale) update(sale seckill.Sale, paused bool, quotas map[string]int64) error {
	switch {
	case m.deleted:
		return seckill.ErrSaleNotFound
	case sale.Stock < m.held(""):
		return seckill.ErrInvalid
	}
	for name, limit := range quotas {
		if limit < m.used(name) {
			return seckill.ErrInvalid
		}
	}
	for name, limit := range quotas {
		m.limits[name], m.owned[name] = limit, true
	}
	m.Sale, m.paused = sale, paused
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
