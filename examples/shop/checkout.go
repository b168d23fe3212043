package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/seckill/seckill"
)

// paymentTime is the longest that the provider takes from the buyer's click to its webhook.
const paymentTime = 10 * time.Second

// extend doubles the time to pay.
func (s *shop) extend(w http.ResponseWriter, r *http.Request, userID string) error {
	order, err := s.holdLonger(r, userID, 0)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, order)
}

// checkOut runs before any money is taken. It refuses an order that has lost its unit, and keeps one
// that has not from expiring on the way, since either payment might have to be refunded.
func (s *shop) checkOut(r *http.Request, userID string) (seckill.Order, error) {
	order, err := s.holdLonger(r, userID, paymentTime)
	switch {
	case !errors.Is(err, seckill.ErrOrderState):
		return order, err
	case order.State == seckill.Confirmed:
		return order, &problem{http.StatusConflict, "already_paid", "That order is paid. You were not charged again."}
	default:
		return order, &problem{http.StatusConflict, "not_payable", "That order can no longer be paid. You were not charged."}
	}
}

// holdLonger counts from CreatedAt, so asking again gains nothing.
func (s *shop) holdLonger(r *http.Request, userID string, extra time.Duration) (seckill.Order, error) {
	order, err := s.ownOrder(r, userID)
	if err != nil {
		return order, err
	}
	sale, err := s.seller.Status(r.Context(), order.SaleID)
	if err != nil {
		return order, err
	}
	return s.seller.Extend(r.Context(), order.ID, order.CreatedAt.Add(2*sale.PayWithin+extra))
}

// oneAtATime keeps a user's cancellation from overtaking their payment, within one instance. With a
// real provider, close its checkout before you cancel the order: that holds across instances.
func (s *shop) oneAtATime(next userEndpoint) userEndpoint {
	return func(w http.ResponseWriter, r *http.Request, userID string) error {
		if _, busy := s.busyUsers.LoadOrStore(userID, true); busy {
			return &problem{http.StatusConflict, "in_progress", "Your payment or cancellation is still on its way. Wait for it first."}
		}
		defer s.busyUsers.Delete(userID)
		return next(w, r, userID)
	}
}
