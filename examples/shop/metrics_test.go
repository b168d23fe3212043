package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/seckill/seckill"
)

func TestMetricsCountOutcomes(t *testing.T) {
	t.Parallel()
	s := startShop(t, "-stock", "1", "-starts-in", "0")
	s.buy("u1")
	s.tryBuy("u2", "").want(http.StatusConflict)
	s.tryBuy("u3", "").want(http.StatusConflict)
	for _, line := range []string{
		`seckill_call_seconds_count{code="ok",op="Buy"} 1`,
		`seckill_call_seconds_count{code="out_of_stock",op="Buy"} 2`,
		`seckill_batch_size_count{op="buy"}`,
		`seckill_save_seconds_count{code="ok"} 1`,
		`seckill_queue_depth 0`,
		`seckill_queue_figures_complete 1`,
	} {
		eventually(t, "the metrics have "+line, func() bool { return strings.Contains(s.send("GET", "/metrics", "").body, line) })
	}
}

func TestMetricsKeepTheFiguresOfTheQueuesThatAnswer(t *testing.T) {
	t.Parallel()
	onePartitionDown := func(context.Context) (seckill.QueueStats, error) {
		return seckill.QueueStats{Queued: 1}, errors.New("a partition is down")
	}
	metrics, scrape := newMetrics(), httptest.NewRecorder()
	metrics.registry.MustRegister(queueCollector(onePartitionDown))
	metrics.handler().ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), "GET", "/metrics", nil))
	reply{t: t, status: scrape.Code, body: scrape.Body.String()}.want(http.StatusOK, "seckill_queue_depth 1\n", "seckill_queue_figures_complete 0\n")
}
