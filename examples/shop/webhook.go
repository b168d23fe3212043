package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/seckill/seckill"
)

const (
	webhookPath     = "/webhooks/payment"
	maxWebhookBytes = 4096
)

// A paymentEvent says that the provider has taken the money for an order, or has given it back.
type paymentEvent struct {
	OrderID   seckill.OrderID `json:"order_id"`
	PaymentID string          `json:"payment_id"`
	Reversed  bool            `json:"reversed,omitzero"`
}

// receivePayment answers 200 once the event is settled. Any other answer makes a provider send it again.
func (s *shop) receivePayment(w http.ResponseWriter, r *http.Request) error {
	event, err := readPaymentEvent(w, r, s.webhookSecret)
	if err != nil {
		return err
	}
	code, err := s.settle(r.Context(), event)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]string{"code": code})
}

// settle needs no table of payments: with PaidWith, each gets the same verdict however often, and in whatever order, its events come.
func (s *shop) settle(ctx context.Context, event paymentEvent) (code string, err error) {
	if event.Reversed {
		_, err = s.seller.Refund(ctx, event.OrderID, seckill.PaidWith(event.PaymentID))
	} else {
		_, err = s.seller.Confirm(ctx, event.OrderID, seckill.PaidWith(event.PaymentID), seckill.AllowLate())
	}
	switch code = seckill.ErrorCode(err); code {
	case "out_of_stock", "duplicate_order", "limit_exceeded", "quota_exceeded", "order_state", "order_not_found", "already_paid":
		if event.Reversed {
			return code, nil // the money has gone back already
		}
		return code, s.refund(ctx, event) // the payment has no unit, and never will
	case "paused": // somebody in line may want the unit, and a provider may give up on a 4xx
		return code, &problem{http.StatusServiceUnavailable, code, "Send the event again later."}
	default: // "ok", or an error such as "outcome_unknown": never refund on a maybe
		return code, err
	}
}

func readPaymentEvent(w http.ResponseWriter, r *http.Request, secret string) (paymentEvent, error) {
	var event paymentEvent
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhookBytes))
	if err != nil {
		return event, &problem{http.StatusBadRequest, "invalid", "Cannot read the event: " + err.Error()}
	}
	if !validSignature(r.Header.Get(signatureHeader), secret, body, time.Now()) {
		return event, &problem{http.StatusUnauthorized, "bad_signature", "The signature is missing, wrong or too old."}
	}
	if json.Unmarshal(body, &event) != nil || event.OrderID == 0 || event.PaymentID == "" {
		return event, &problem{http.StatusBadRequest, "invalid", "The event must be JSON with a valid order_id and a payment_id."}
	}
	return event, nil
}
