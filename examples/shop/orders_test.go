package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
)

func TestRefusalsHaveAStatusAndACode(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "2", "-starts-in", "10m", "-pay-within", "0")
	// Calls with a key skip remembered refusals, which would outlast a step of the clock.
	s.tryBuy("u1", "early").want(http.StatusConflict, `"not_started"`)
	s.advance(20 * time.Minute)

	order := decode[seckill.Order](s.tryBuy("u1", "first"), http.StatusCreated)
	s.tryBuy("u1", "second").want(http.StatusConflict, `"duplicate_order"`)
	s.tryBuy(" u1 ", "third").want(http.StatusConflict, `"duplicate_order"`)
	s.tryBuy("", "").want(http.StatusUnauthorized, `"login_required"`)
	s.tryBuy("  ", "").want(http.StatusUnauthorized, `"login_required"`)
	s.tryBuy(strings.Repeat("u", 129), "").want(http.StatusBadRequest, `"invalid"`)
	s.tryBuy("u2", strings.Repeat("k", 256)).want(http.StatusBadRequest, `"invalid"`)
	s.as("u2", "POST", "/api/orders", "Sec-Fetch-Site", "cross-site").want(http.StatusForbidden)
	s.as("u1", "GET", "/api/orders/nonsense").want(http.StatusBadRequest, `"invalid"`)
	s.as("u1", "POST", orderPath(order)+"/cancel").want(http.StatusConflict, `"order_state"`)
	s.wantUnits(1, 0, 1)

	s.tryBuy("u2", "last").want(http.StatusCreated)
	s.tryBuy("u3", "").want(http.StatusConflict, `"out_of_stock"`)
	s.advance(2 * time.Hour)
	s.tryBuy("u3", "late").want(http.StatusGone, `"ended"`)
}

func TestRepeatedKeyGivesTheSameOrderAfterSellingOut(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	first := s.tryBuy("u1", "click")
	first.want(http.StatusCreated)
	s.tryBuy("u2", "click").want(http.StatusConflict, `"out_of_stock"`)
	s.tryBuy("u1", "click").want(http.StatusCreated, first.body)
	// Only a repeat is sure to be looked up: a first attempt may get the refusal that u2 got.
	s.as("u1", "POST", "/api/orders", "Idempotency-Key", "click", "X-Attempt", "2").want(http.StatusCreated, first.body)
	s.as("u3", "POST", "/api/orders", "Idempotency-Key", "click", "X-Attempt", "1").want(http.StatusConflict, `"out_of_stock"`)
	s.as("u1", "GET", first.header.Get("Location")).want(http.StatusOK, first.body)
	s.wantUnits(0, 1, 0)
}

func TestUnknownOutcomeIsResolvedByRepeatingTheRequest(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "5")
	s.redis.Lock() // Redis reads commands but answers none
	unknown := s.tryBuy("u1", "click")
	s.redis.Unlock()
	unknown.want(http.StatusServiceUnavailable, `"outcome_unknown"`)
	if unknown.header.Get("Retry-After") == "" {
		t.Error("no Retry-After header")
	}

	eventually(t, "the repeat wins", func() bool { return s.tryBuy("u1", "click").status == http.StatusCreated })
	if orders := decode[[]seckill.Order](s.as("u1", "GET", "/api/orders"), http.StatusOK); len(orders) != 1 {
		t.Errorf("orders = %v, want one", orders)
	}
	s.wantUnits(4, 1, 0)
}

func TestOnlyTheOwnerSeesOrCancelsAnOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "1")
	const owner = "买家 <b>%2F🏮"
	order := s.buy(owner)
	if order.UserID != owner {
		t.Errorf("user = %q, want %q", order.UserID, owner)
	}

	s.as("other", "GET", "/api/orders").want(http.StatusOK, "[]")
	s.as("other", "GET", orderPath(order)).want(http.StatusNotFound)
	s.as("other", "POST", orderPath(order)+"/cancel").want(http.StatusNotFound)
	s.as("other", "POST", orderPath(order)+"/extend").want(http.StatusNotFound)
	s.as("other", "POST", "/demo/pay/"+order.ID.String()).want(http.StatusNotFound)
	s.wantUnits(0, 1, 0)

	s.cancel(order)
	s.cancel(order)
	s.wantUnits(1, 0, 0)
}
