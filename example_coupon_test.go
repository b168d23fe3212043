package seckill_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
)

// A coupon drop behind an HTTP handler, as docs/coupon-drop.md builds it.
func Example_couponDrop() {
	s, redis, stop := exampleSeller()
	defer stop()
	ctx, opening := context.Background(), exampleNoon.Add(time.Hour)
	loggedIn := func(r *http.Request) string { return r.Header.Get("X-User") } // stands in for your login

	err := s.CreateSale(ctx, seckill.Sale{ID: "spring-20", Stock: 2, StartsAt: opening, EndsAt: opening.Add(24 * time.Hour)})
	if errors.Is(err, seckill.ErrSaleExists) && !errors.Is(err, seckill.ErrSaleNotFound) {
		err = nil // an earlier start has created it, and nobody has deleted it
	}
	exampleCheck(err)

	claim := func(w http.ResponseWriter, r *http.Request) {
		opts := []seckill.BuyOption{seckill.IdempotencyKey(r.Header.Get("Idempotency-Key"))}
		if r.Header.Get("X-Attempt") == "1" {
			opts = append(opts, seckill.FirstAttempt())
		}
		order, err := s.Buy(r.Context(), "spring-20", loggedIn(r), opts...)

		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(seckill.HTTPStatus(err))
		_ = json.NewEncoder(w).Encode(struct {
			Code    string          `json:"code"`
			OrderID seckill.OrderID `json:"order_id,omitzero"`
		}{seckill.ErrorCode(err), order.ID})
	}

	status, err := s.Status(ctx, "spring-20")
	exampleCheck(err)
	fmt.Println(status.Remaining, "coupons, on sale in", status.StartsAt.Sub(status.Now))

	redis.SetTime(opening)
	orders := map[string]bool{}
	for _, click := range [][3]string{{"ann", "a", "1"}, {"ann", "b", "1"}, {"bob", "c", "1"}, {"cy", "d", "1"}, {"bob", "c", "2"}} {
		r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "/coupon", nil), httptest.NewRecorder()
		r.Header = http.Header{"X-User": {click[0]}, "Idempotency-Key": {click[1]}, "X-Attempt": {click[2]}}
		claim(w, r)
		var answer map[string]string
		exampleCheck(json.Unmarshal(w.Body.Bytes(), &answer))
		if id, ok := answer["order_id"]; ok {
			orders[id] = true
		}
		fmt.Println(click[0], w.Code, answer["code"])
	}
	fmt.Println(len(orders), "orders")
	// Output:
	// 2 coupons, on sale in 1h0m0s
	// ann 200 ok
	// ann 409 duplicate_order
	// bob 200 ok
	// cy 409 out_of_stock
	// bob 200 ok
	// 2 orders
}

// The sentinels are dialled with settings of their own, TLS included.
func ExampleNew_sentinel() {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{"sentinel-1.example:26379", "sentinel-2.example:26379"},
		Username:    "seckill", Password: "password", TLSConfig: tlsConfig, DisableCache: true,
		Sentinel: rueidis.SentinelOption{
			MasterSet: "main", Password: "sentinels-password",
			TLSConfig:               tlsConfig,       // or the sentinels are dialled without TLS
			TopologyRefreshInterval: 5 * time.Second, // or a missed failover is never noticed
		},
	})
	exampleCheck(err)
	defer client.Close()

	s, err := seckill.New(context.Background(), client)
	exampleCheck(err)
	defer s.Close(context.Background())
}
