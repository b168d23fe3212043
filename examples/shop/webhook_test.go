package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2/server"

	"github.com/seckill/seckill"
)

func eventFor(order seckill.Order) string { return eventOf(order, "pay-"+order.ID.String(), false) }

func eventOf(order seckill.Order, paymentID string, reversed bool) string {
	return fmt.Sprintf(`{"order_id":"%s","payment_id":%q,"reversed":%t}`, order.ID, paymentID, reversed)
}

// wantReturned checks which of a user's orders were paid for in vain.
func (s *testShop) wantReturned(user string, want ...seckill.OrderID) {
	s.t.Helper()
	if got := decode[[]seckill.OrderID](s.as(user, "GET", "/demo/refunds"), http.StatusOK); !slices.Equal(got, want) {
		s.t.Errorf("%s has the money back for %v, want %v", user, got, want)
	}
}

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
		r.want(http.StatusOK, `"ok"`)
	}
	s.wantUnits(1, 0, 1)
}

func TestLatePaymentTakesItsUnitAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	order := s.buy("u1")
	s.expire(order)
	s.deliver(eventFor(order)).want(http.StatusOK, `"ok"`)
	s.wantUnits(0, 0, 1)
}

func TestReturnedPaymentGetsNoUnitThatComesBack(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	late := s.buy("u1")
	s.expire(late)
	rival := s.buy("u2")
	s.deliver(eventFor(late)).want(http.StatusOK, `"out_of_stock"`)

	s.cancel(rival)
	s.deliver(eventFor(late)).want(http.StatusOK, `"order_state"`)
	s.wantUnits(1, 0, 0)
	s.wantReturned("u1", late.ID)
	s.wantReturned("u2")
}

func TestSecondPaymentOfAnOrderGoesBack(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	order := s.buy("u1")
	for range 2 {
		s.deliver(eventOf(order, "first", false)).want(http.StatusOK, `"ok"`)
		s.deliver(eventOf(order, "second", false)).want(http.StatusOK, `"already_paid"`)
		s.deliver(eventOf(order, "second", true)).want(http.StatusOK, `"already_paid"`)
		s.wantUnits(0, 0, 1)
	}
}

func TestReversedPaymentEndsWithoutAUnitInWhateverOrderItsEventsCome(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	for _, events := range []string{"pr", "rp", "ppr", "prp", "rpp", "rpr", "prrp", "rrpp"} { // paid and reversed
		order := s.buy(events)
		for _, kind := range events {
			s.deliver(eventOf(order, events, kind == 'r')).want(http.StatusOK)
		}
		want := seckill.Cancelled
		if events[0] == 'p' {
			want = seckill.Refunded
		}
		if state := s.state(order); state != want {
			t.Errorf("after %s the order is %s, want %s", events, state, want)
		}
		s.wantUnits(1, 0, 0)
	}
}

func TestOtherPaymentsThatNeedARefund(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "5")
	cancelled := s.buy("u1")
	s.cancel(cancelled)
	s.deliver(eventFor(cancelled)).want(http.StatusOK, `"order_state"`)

	replaced := s.buy("u2")
	s.expire(replaced)
	s.buy("u2")
	s.deliver(eventFor(replaced)).want(http.StatusOK, `"duplicate_order"`)

	s.deliver(eventFor(seckill.Order{ID: cancelled.ID + 1})).want(http.StatusOK, `"order_not_found"`)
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
	s.wantReturned("u1")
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
	for _, body := range []string{"", "{}", `{"order_id":"x"}`, `{"order_id":"` + order.ID.String() + `"}`, event + strings.Repeat(" ", maxWebhookBytes)} {
		s.deliver(body).want(http.StatusBadRequest, `"invalid"`)
	}
	s.wantUnits(0, 1, 0)
}
