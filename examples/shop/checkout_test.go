package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

func (s *testShop) pay(order seckill.Order) reply {
	return s.as(order.UserID, "POST", "/demo/pay/"+order.ID.String())
}

func TestNoMoneyIsTakenForAnOrderThatIsNotHeld(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "5")
	cancelled, expired := s.buy("u1"), s.buy("u2")
	s.cancel(cancelled)
	s.advance(s.cfg.payWithin + time.Second)
	for _, order := range []seckill.Order{expired, cancelled} {
		s.pay(order).want(http.StatusConflict, `"not_payable"`)
		s.wantReturned(order.UserID)
	}

	paid := s.buy("u3")
	s.pay(paid).want(http.StatusNoContent)
	s.pay(paid).want(http.StatusConflict, `"already_paid"`)
	s.wantUnits(4, 0, 1)
}

func TestAHoldOutlastsAPaymentBegunInItsLastSecond(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	order := s.buy("u1")
	s.as("u1", "POST", orderPath(order)+"/extend").want(http.StatusOK)
	s.advance(2*s.cfg.payWithin - time.Second)
	s.pay(order).want(http.StatusNoContent)
	if left := s.orders("u1")[0].ExpiresAt.Sub(s.now); left < paymentTime {
		t.Errorf("the payment had %v to arrive, want %v", left, paymentTime)
	}
}

func TestAPaymentAndACancellationNeverBothGoThrough(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	order := s.buy("u1")
	replies := make(chan reply, 2)
	s.redis.Lock() // holds up whichever comes first
	go func() { replies <- s.pay(order) }()
	go func() { replies <- s.as("u1", "POST", orderPath(order)+"/cancel") }()
	second := <-replies
	s.redis.Unlock()
	second.want(http.StatusConflict, `"in_progress"`)
	if first := <-replies; first.status != http.StatusOK && first.status != http.StatusNoContent {
		t.Errorf("the first request got %d %s", first.status, first.body)
	}
}
