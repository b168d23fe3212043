package main

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"
)

// newForgetfulShop keeps its database over a restart, but not its Redis.
func newForgetfulShop(t *testing.T) *testShop {
	t.Helper()
	return startShop(t, "-sqlite", filepath.Join(t.TempDir(), "shop.db"), "-sale", "lantern",
		"-stock", "3", "-starts-in", "0", "-pay-within", "1h")
}

func TestSaleCarriesOnFromTheDatabase(t *testing.T) {
	t.Parallel()
	s := newForgetfulShop(t)
	paid := s.buy("u1")
	s.deliver(eventFor(paid)).want(http.StatusOK, `"ok"`)
	s.buy("u2")

	s.stop()
	s.cfg.stock, s.cfg.startsIn = 500, s.cfg.lasts
	s.start()
	s.wantUnits(1, 1, 1)
	s.tryBuy("u1", "again").want(http.StatusConflict, `"duplicate_order"`)
	s.buy("u3")
	s.tryBuy("u4", "").want(http.StatusConflict, `"out_of_stock"`)
}

func TestEndedSaleStaysEndedOverARestart(t *testing.T) {
	t.Parallel()
	s := startShop(t, "-sqlite", filepath.Join(t.TempDir(), "shop.db"), "-sale", "lantern", "-starts-in", "0", "-lasts", "1ms")
	promised := s.lineSale().DrawHash
	s.stop()
	s.cfg.lasts = time.Hour
	s.start()
	s.tryBuy("u1", "").want(http.StatusGone, `"ended"`)
	if hash := s.lineSale().DrawHash; hash != promised {
		t.Errorf("the draw's hash was %s, and is %s", promised, hash)
	}
}
