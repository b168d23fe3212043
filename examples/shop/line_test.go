package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/seckill/seckill"
)

func (s *testShop) lineSale() seckill.SaleStatus {
	s.t.Helper()
	return decode[seckill.SaleStatus](s.send("GET", "/line/api/sale", ""), http.StatusOK)
}

func (s *testShop) awaitBots() {
	s.t.Helper()
	eventually(s.t, "a bot has tried", func() bool { return strings.Contains(s.send("GET", "/metrics", "").body, `op="Buy"`) })
}

func TestNeighboursOpenTheLineAndStandAheadOfLatecomers(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.as("u1", "GET", "/line/api/place").want(http.StatusOK, "null")
	s.send("POST", "/line/demo/neighbours", "").want(http.StatusNoContent)
	eventually(t, "three are served", func() bool { return s.lineSale().Pending == 3 })
	s.as("u1", "POST", "/line/api/place").want(http.StatusOK, `"position":6`)
	s.as("u2", "POST", "/line/api/orders").want(http.StatusConflict, `"out_of_stock"`)
}

func TestBotsLeaveWhenTheShopStops(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.as("u1", "POST", "/line/api/place").want(http.StatusOK)
	outcomes := make(chan reply)
	go func() { outcomes <- s.send("POST", "/line/demo/bots", "") }()
	s.awaitBots()
	s.stop()
	(<-outcomes).want(http.StatusOK, `"not_started"`)
}

func TestForgettingKeepsTheLinesOrdersAndPlaces(t *testing.T) {
	t.Parallel()
	s := startShop(t, "-pay-within", "1h")
	s.send("POST", "/line/demo/neighbours", "").want(http.StatusNoContent)
	eventually(t, "three are served", func() bool { return s.lineSale().Pending == 3 })
	s.send("POST", "/demo/forget", "").want(http.StatusNoContent)
	eventually(t, "the sale is back", func() bool {
		progress := decode[recoveryProgress](s.send("GET", "/line/demo/recovery", ""), http.StatusOK)
		return progress.Resumed && progress.Restored == 3
	})
	s.as("u1", "POST", "/line/api/place").want(http.StatusOK, `"position":6`)
}
