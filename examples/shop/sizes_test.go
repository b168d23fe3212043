package main

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/seckill/seckill"
)

func (s *testShop) tryBuySize(user, size string) reply {
	return s.as(user, "POST", "/api/orders?size="+size)
}

func (s *testShop) buySize(user, size string) seckill.Order {
	s.t.Helper()
	return decode[seckill.Order](s.tryBuySize(user, size), http.StatusCreated)
}

func (s *testShop) wantSizes(want string) {
	s.t.Helper()
	var left string
	for size := range s.sale().Quotas.All() {
		left += fmt.Sprintf("%s %d ", size.Name, size.Max-int64(size.Units))
	}
	if left != want {
		s.t.Errorf("the units left are %q, want %q", left, want)
	}
}

func TestSizesSellOutOneByOne(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "4")
	late := s.buySize("u1", "small")
	s.tryBuySize("u2", "small").want(http.StatusConflict, `"quota_exceeded"`, "size")
	s.tryBuySize("u2", "huge").want(http.StatusBadRequest, `"invalid"`, "huge")
	s.buySize("u2", "medium")
	s.wantSizes("large 1 medium 1 small 0 ")

	s.expire(late)
	s.buySize("u3", "small")
	s.deliver(eventFor(late)).want(http.StatusOK, `"quota_exceeded"`)
}

func TestSizesFollowTheStockOfTheSaleThatCarriesOn(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *testShop{
		"in Redis":        func(t *testing.T) *testShop { return newShop(t, "-stock", "3") },
		"in the database": newForgetfulShop,
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			s.buySize("u1", "medium")
			s.stop()
			s.cfg.stock = 500
			s.start()
			s.wantSizes("large 0 medium 2 small 0 ")
		})
	}
}
