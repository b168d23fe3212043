package main

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/seckill/seckill"
)

// provider is the imaginary payment provider's own record of the money that has gone back.
type provider struct {
	payments, orders sync.Map // sets of their IDs
}

// refund gives a payment back once, as a real provider does when the payment's ID is the idempotency key.
func (p *provider) refund(_ context.Context, event paymentEvent) error {
	if _, isRepeat := p.payments.LoadOrStore(event.PaymentID, true); !isRepeat {
		slog.Info("a payment has gone back", "order", event.OrderID, "payment", event.PaymentID)
	}
	p.orders.Store(event.OrderID, true)
	return nil
}

// listRefunds gives the IDs of the user's orders that were paid for in vain.
func (p *provider) listRefunds(s *shop) userEndpoint {
	return func(w http.ResponseWriter, r *http.Request, userID string) error {
		orders, err := s.seller.UserOrders(r.Context(), s.saleID, userID)
		if err != nil {
			return err
		}
		ids := []seckill.OrderID{}
		for _, order := range orders {
			if _, found := p.orders.Load(order.ID); found && order.State == seckill.Cancelled {
				ids = append(ids, order.ID)
			}
		}
		return writeJSON(w, http.StatusOK, ids)
	}
}
