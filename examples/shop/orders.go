package main

import (
	"net/http"

	"github.com/seckill/seckill"
)

// buy gives the same order for the same Idempotency-Key, so a client that got
// no answer, or "outcome_unknown", simply sends its request again.
func (s *shop) buy(w http.ResponseWriter, r *http.Request, userID string) error {
	opts := []seckill.BuyOption{seckill.IdempotencyKey(r.Header.Get("Idempotency-Key"))}
	if r.Header.Get("X-Attempt") == "1" {
		opts = append(opts, seckill.FirstAttempt()) // lets a sold-out sale answer from memory
	}
	if name := r.URL.Query().Get("size"); name != "" {
		size, err := s.chooseSize(name)
		if err != nil {
			return err
		}
		opts = append(opts, size)
	}
	order, err := s.seller.Buy(r.Context(), s.saleID, userID, opts...)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/orders/"+order.ID.String())
	return writeJSON(w, http.StatusCreated, order)
}

// listOrders is what the page polls. It reads Redis, so it is right even
// before the database has the orders.
func (s *shop) listOrders(w http.ResponseWriter, r *http.Request, userID string) error {
	orders, err := s.seller.UserOrders(r.Context(), s.saleID, userID)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, append([]seckill.Order{}, orders...)) // [] for none, not null
}

func (s *shop) showOrder(w http.ResponseWriter, r *http.Request, userID string) error {
	order, err := s.ownOrder(r, userID)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, order)
}

func (s *shop) cancel(w http.ResponseWriter, r *http.Request, userID string) error {
	id, err := seckill.ParseOrderID(r.PathValue("id"))
	if err != nil {
		return err
	}
	order, err := s.seller.Cancel(r.Context(), id, seckill.OwnedBy(userID))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, order)
}

// ownOrder finds the order that the path names. Order IDs can be guessed, so
// another user's order must look like none at all.
func (s *shop) ownOrder(r *http.Request, userID string) (seckill.Order, error) {
	id, err := seckill.ParseOrderID(r.PathValue("id"))
	if err != nil {
		return seckill.Order{}, err
	}
	order, err := s.seller.Order(r.Context(), id)
	if err == nil && order.UserID != userID {
		return seckill.Order{}, seckill.ErrOrderNotFound
	}
	return order, err
}
