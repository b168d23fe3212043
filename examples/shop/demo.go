package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/sqlsink"
)

// demo plays the outside world: a payment provider here and in provider.go, crowds in crowd.go,
// and a Redis that forgets in forget.go. A real shop has none of these files.
type demo struct {
	first, line  *shop
	webhookURL   string
	provider     provider
	amnesia      amnesia
	crowdRunning atomic.Bool
	closing      atomic.Bool
	saved        atomic.Int64 // order states that this process has saved
}

func (d *demo) addRoutes(mux *http.ServeMux, first, line *shop) {
	d.first, d.line = first, line
	mux.Handle("POST /demo/pay/{id}", standInLogin(first.oneAtATime(d.pay)))
	mux.Handle("POST /demo/late-payment", standInLogin(d.payLate))
	mux.Handle("GET /demo/refunds", standInLogin(d.provider.listRefunds(first)))
	mux.Handle("GET /line/demo/refunds", standInLogin(d.provider.listRefunds(line)))
	mux.Handle("POST /demo/crowd", d.unleash(d.sendShoppers))
	mux.Handle("GET /demo/queue", endpoint(d.showQueue))
	mux.Handle("POST /demo/forget", endpoint(d.amnesia.forget))
	mux.Handle("GET /demo/recovery", d.amnesia.showProgress(first))
	mux.Handle("GET /line/demo/recovery", d.amnesia.showProgress(line))
	mux.Handle("POST /line/demo/neighbours", endpoint(d.sendNeighbours))
	mux.Handle("POST /line/demo/bots", d.unleash(d.sendBots))
}

func (d *demo) pay(w http.ResponseWriter, r *http.Request, userID string) error {
	order, err := d.first.checkOut(r, userID)
	if err != nil {
		return err
	}
	return d.charge(w, r, order.ID)
}

// payLate plays a provider so slow that its webhook comes after the hold has expired.
func (d *demo) payLate(w http.ResponseWriter, r *http.Request, userID string) error {
	orders, err := d.first.seller.UserOrders(r.Context(), d.first.saleID, userID)
	if err != nil {
		return err
	}
	for _, order := range slices.Backward(orders) {
		if order.State == seckill.Expired {
			return d.charge(w, r, order.ID)
		}
	}
	return &problem{http.StatusConflict, "none_expired", "First buy one, and let its hold expire."}
}

// charge takes imaginary money, and sends the webhook twice, as real providers sometimes do.
func (d *demo) charge(w http.ResponseWriter, r *http.Request, id seckill.OrderID) error {
	// Once it has the money, a provider tells the shop even if the buyer has left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), paymentTime)
	defer cancel()
	event := paymentEvent{OrderID: id, PaymentID: "pay-" + rand.Text()}
	for range 2 {
		if err := d.sendWebhook(ctx, event); err != nil {
			return &problem{http.StatusBadGateway, "webhook_failed", "The payment did not reach the shop: " + err.Error()}
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (d *demo) sendWebhook(ctx context.Context, event paymentEvent) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.webhookURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set(signatureHeader, sign(d.first.webhookSecret, body, time.Now()))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("status %s", resp.Status)
	}
	return nil
}

type queueFigures struct {
	Queued int64 `json:"queued"`
	Saved  int64 `json:"saved"`
	Parked int64 `json:"parked"`
}

func (d *demo) showQueue(w http.ResponseWriter, r *http.Request) error {
	stats, err := d.first.seller.QueueStats(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, queueFigures{Queued: stats.Queued, Saved: d.saved.Load(), Parked: stats.Parked})
}

// A slowedSink holds each batch for a second while a crowd runs. At the database's real speed, the queue would empty too
// fast to see. It embeds the sink, and so is still a source from which the library can recover.
type slowedSink struct {
	*sqlsink.Sink
	demo *demo
}

func (d *demo) slowed(sink *sqlsink.Sink) slowedSink { return slowedSink{sink, d} }

func (s slowedSink) SaveOrders(ctx context.Context, orders []seckill.Order) error {
	if s.demo.crowdRunning.Load() {
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
	if err := s.Sink.SaveOrders(ctx, orders); err != nil {
		return err
	}
	s.demo.saved.Add(int64(len(orders)))
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
