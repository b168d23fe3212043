package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2/server"
)

func TestStopSavesEveryOrderAndRestartKeepsTheSale(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "30")
	for i := range 20 {
		s.buy(fmt.Sprint("u", i))
	}
	s.stop()

	sink, closeDatabase, err := openDatabase(t.Context(), s.cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer closeDatabase()
	saved := 0
	for _, err := range sink.Orders(t.Context(), s.cfg.saleID) {
		if err != nil {
			t.Fatal(err)
		}
		saved++
	}
	if saved != 20 {
		t.Errorf("%d orders saved, want 20", saved)
	}

	s.start()
	s.wantUnits(10, 20, 0)
}

func TestReadinessFollowsRedis(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.send("GET", "/readyz", "").want(http.StatusOK)
	s.redis.Lock()
	probe := s.send("GET", "/readyz", "")
	s.redis.Unlock()
	probe.want(http.StatusServiceUnavailable)
	eventually(t, "the shop is ready again", func() bool { return s.send("GET", "/readyz", "").status == http.StatusOK })
}

func TestShopIsNotReadyWhileRedisOnlyReads(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.redis.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
		if command == "HSET" {
			peer.WriteError("MISCONF Redis is unable to persist to disk")
		}
		return command == "HSET"
	})
	defer s.redis.Server().SetPreHook(nil) // so that the shop can stop

	s.send("GET", "/api/sale", "").want(http.StatusOK)
	s.send("GET", "/readyz", "").want(http.StatusServiceUnavailable)
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"serve":                         `"serve"`,
		"-stock -1":                     "stock",
		"-sqlite a.db -mysql b":         "only one",
		"-redis redis://127.0.0.1:port": "needs a database",
		"-redis redis://u:hunter2@127.0.0.1:port -sqlite a.db": "malformed",
	} {
		cfg, err := parseFlags(strings.Fields("-listen 127.0.0.1:0 " + flags))
		if err == nil {
			err = run(t.Context(), cfg, io.Discard)
		}
		if text := strings.ToLower(fmt.Sprint(err)); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %v, want an error with %q and no password", flags, err, want)
		}
	}
}
