//go:build browser

package main

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"testing"
)

func TestPageShowsTheSalePutItselfRight(t *testing.T) {
	t.Parallel()
	s := startShop(t, "-sqlite", filepath.Join(t.TempDir(), "shop.db"), "-stock", "4", "-starts-in", "0", "-pay-within", "1h")
	s.deliver(eventFor(s.buySize("rival", "small"))).want(http.StatusOK, `"ok"`)
	s.buySize("guest", "medium")
	b := openPage(t, s.url, 960, 720)

	unlock := s.lockDatabase() // the rebuild needs it, so the sale stays stopped for as long as we look
	b.press("#forget")
	b.waitFor("#phase", "^Stopped")
	b.waitFor("#recovery", `forgot everything[^]*stopped the sale[^]*memory\.$`)
	b.waitUntil(`document.querySelector("#offline").hidden`)
	b.waitUntilInView("#stopped")
	b.screenshot("stopped")
	s.tryBuy("u1", "").want(http.StatusServiceUnavailable, `"sale_busy"`)
	unlock()

	b.waitFor("#recovery", "back, with 2 orders restored")
	b.waitFor("#phase", "^Ends in")
	b.waitFor("#sizes", `Small\s+None left\s+Medium\s+1 left`)
	b.screenshot("recovered")
	s.wantUnits(2, 1, 1)
	s.tryBuySize("u1", "small").want(http.StatusConflict, `"quota_exceeded"`)
	s.tryBuy("rival", "again").want(http.StatusConflict, `"duplicate_order"`)

	b.press("#orders .pay")
	b.waitFor("#orders .state", "Paid")
	s.send("GET", "/metrics", "").want(http.StatusOK, "seckill_restored_orders_total 2\n")
}

// lockDatabase keeps the shop from reading or writing its SQLite file.
func (s *testShop) lockDatabase() (unlock func()) {
	s.t.Helper()
	pool, err := sql.Open("sqlite", s.cfg.sqlite+"?_txlock=exclusive&_pragma=busy_timeout(10000)")
	if err != nil {
		s.t.Fatal(err)
	}
	tx, err := pool.BeginTx(s.t.Context(), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	unlock = func() { _, _ = tx.Rollback(), pool.Close() }
	s.t.Cleanup(unlock)
	return unlock
}
