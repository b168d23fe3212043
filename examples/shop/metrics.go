package main

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/seckill/seckill"
)

type metrics struct {
	registry              *prometheus.Registry
	calls, batches, saves *prometheus.HistogramVec
	parked                prometheus.Counter
	losses, restored      prometheus.Counter
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	seconds, sizes := prometheus.ExponentialBuckets(0.0001, 4, 9), prometheus.ExponentialBuckets(1, 4, 5)
	return &metrics{
		registry: registry,
		calls:    histogram("seckill_call_seconds", "Calls to the library, by method and outcome.", seconds, "op", "code"),
		batches:  histogram("seckill_batch_size", "Calls that shared one trip to Redis.", sizes, "op"),
		saves:    histogram("seckill_save_seconds", "Calls to the sink, by outcome.", seconds, "code"),
		parked:   counter("seckill_parkings_total", "Times that an order was parked."),
		losses:   counter("seckill_loss_reports_total", "Reports that Redis has lost writes, and of their repair."),
		restored: counter("seckill_restored_orders_total", "Orders that recovery has put back into Redis."),
	}
}

// hooks leaves sale IDs out of the labels, where they would grow without bound.
func (m *metrics) hooks() seckill.Hooks {
	return seckill.Hooks{
		OnCall: func(_ context.Context, e seckill.Event) {
			m.calls.WithLabelValues(e.Op, seckill.ErrorCode(e.Err)).Observe(e.Duration.Seconds())
		},
		OnBatch: func(e seckill.Event) {
			m.batches.WithLabelValues(e.Op).Observe(float64(e.Size))
		},
		OnSave: func(e seckill.Event) {
			m.saves.WithLabelValues(seckill.ErrorCode(e.Err)).Observe(e.Duration.Seconds())
		},
		OnPark: func(seckill.ParkedOrder) { m.parked.Inc() },
		OnLoss: func(loss seckill.Loss) {
			m.losses.Inc()
			m.restored.Add(float64(loss.Restored.Added))
		},
	}
}

// handler serves the other metrics even when Redis cannot give the queue's.
func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: m.registry})
}

var (
	queueDepth  = prometheus.NewDesc("seckill_queue_depth", "Order states waiting to be saved.", nil, nil)
	queueAge    = prometheus.NewDesc("seckill_queue_oldest_seconds", "Age of the oldest entry in the queue.", nil, nil)
	queueParked = prometheus.NewDesc("seckill_parked_orders", "Orders that the sink has refused.", nil, nil)
	queueWhole  = prometheus.NewDesc("seckill_queue_figures_complete", "0 if the queue's figures lack a partition that could not be read.", nil, nil)
)

// queueCollector reads the queue's figures from Redis at each scrape.
type queueCollector func(context.Context) (seckill.QueueStats, error)

func (queueCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- queueDepth
	descs <- queueAge
	descs <- queueParked
	descs <- queueWhole
}

// Collect keeps the figures that come with an error: while one node of a cluster is down, the
// others' backlog still matters.
func (read queueCollector) Collect(samples chan<- prometheus.Metric) {
	stats, err := read(context.Background())
	whole := 1.0
	if err != nil {
		whole = 0
		samples <- prometheus.NewInvalidMetric(queueDepth, err)
	}
	samples <- prometheus.MustNewConstMetric(queueWhole, prometheus.GaugeValue, whole)
	samples <- prometheus.MustNewConstMetric(queueDepth, prometheus.GaugeValue, float64(stats.Queued))
	samples <- prometheus.MustNewConstMetric(queueAge, prometheus.GaugeValue, stats.OldestAge.Seconds())
	samples <- prometheus.MustNewConstMetric(queueParked, prometheus.GaugeValue, float64(stats.Parked))
}
