package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2/server"

	"github.com/seckill/seckill"
)

func eventFor(order seckill.Order) string { return fmt.Sprintf(`{"order_id":"%s"}`, order.ID) }

func (s *testShop) deliver(event string) reply {
	return s.send("POST", webhookPath, event, signatureHeader, sign(s.cfg.webhookSecret, []byte(event), time.Now()))
}

func TestWebhookMayComeManyTimesAtOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "2")
	order := s.buy("u1")
	replies := make([]reply, 8)
	var deliveries sync.WaitGroup
	for i := range replies {
		deliveries.Go(func() { replies[i] = s.deliver(eventFor(order)) })
	}
	deliveries.Wait()
	for _, r := range replies {
		r.want(http.StatusOK, `"accepted"`)
	}
	s.wantUnits(1, 0, 1)
}

func TestLatePaymentTakesItsUnitAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	order := s.buy("u1")
	s.expire(order)
	s.deliver(eventFor(order)).want(http.StatusOK, `"accepted"`)
	s.wantUnits(0, 0, 1)
}

func TestRefundStaysNeededWhenTheUnitComesBack(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	late := s.buy("u1")
	s.expire(late)
	rival := s.buy("u2")
	s.deliver(eventFor(late)).want(http.StatusOK, `"refund_needed"`, `"out_of_stock"`)

	s.cancel(rival)
	s.deliver(eventFor(late)).want(http.StatusOK, `"refund_needed"`)
	s.wantUnits(1, 0, 0)
	s.send("GET", "/metrics", "").want(http.StatusOK, "shop_refunds_needed_total 1\n")

	s.stop()
	s.start()
	s.as("u1", "GET", orderPath(late)+"/payment").want(http.StatusOK, `"refund_needed"`)
	s.as("u1", "GET", "/api/refunds").want(http.StatusOK, `["`+late.ID.String()+`"]`)
	s.as("u2", "GET", "/api/refunds").want(http.StatusOK, "[]")
}

func TestOtherPaymentsThatNeedARefund(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "5")
	cancelled := s.buy("u1")
	s.cancel(cancelled)
	s.deliver(eventFor(cancelled)).want(http.StatusOK, `"refund_needed"`, `"order_state"`)

	replaced := s.buy("u2")
	s.expire(replaced)
	s.buy("u2")
	s.deliver(eventFor(replaced)).want(http.StatusOK, `"refund_needed"`, `"duplicate_order"`)

	s.deliver(eventFor(seckill.Order{ID: cancelled.ID + 1})).want(http.StatusOK, `"refund_needed"`, `"order_not_found"`)
	s.wantUnits(4, 1, 0)
}

func TestUnknownOutcomeLeavesThePaymentUnsettled(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	order := s.buy("u1")
	// A stalled write of the library's own may hold up the webhook before it has sent anything.
	eventually(t, "the outcome is unknown", func() bool {
		answered := make(chan struct{})
		defer close(answered)
		s.redis.Server().SetPreHook(func(_ *server.Peer, command string, _ ...string) bool {
			if command == "HSET" { // stall writes, but not reads
				<-answered
			}
			return false
		})
		r := s.deliver(eventFor(order))
		r.want(http.StatusServiceUnavailable)
		return strings.Contains(r.body, `"outcome_unknown"`)
	})

	eventually(t, "a redelivery is answered", func() bool { return s.deliver(eventFor(order)).status == http.StatusOK })
	s.as("u1", "GET", orderPath(order)+"/payment").want(http.StatusOK, `"accepted"`)
	s.wantUnits(0, 0, 1)
}

func TestBadWebhooksChangeNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	order := s.buy("u1")
	event, secret, now := eventFor(order), s.cfg.webhookSecret, time.Now()
	for _, signature := range []string{
		"",
		sign("another secret", []byte(event), now),
		sign(secret, []byte("another body"), now),
		sign(secret, []byte(event), now.Add(-time.Hour)),
		sign(secret, []byte(event), now.Add(time.Hour)),
	} {
		s.send("POST", webhookPath, event, signatureHeader, signature).want(http.StatusUnauthorized, `"bad_signature"`)
	}
	for _, body := range []string{"", "{}", `{"order_id":"x"}`, event + strings.Repeat(" ", maxWebhookBytes)} {
		s.deliver(body).want(http.StatusBadRequest, `"invalid"`)
	}
	s.as("u1", "GET", orderPath(order)+"/payment").want(http.StatusOK, `"unpaid"`)
	s.wantUnits(0, 1, 0)
}
