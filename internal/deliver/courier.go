package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

const (
	// MaxBatch is the most orders that the sink gets in one call.
	MaxBatch = 1000

	// hiccup is how long a batch is simply sent again, before the worker looks for a bad order in it.
	hiccup     = 150 * time.Millisecond
	firstRetry = 25 * time.Millisecond
	// witnessTries keeps a sink that fails now and then from ending every long search for bad orders.
	witnessTries = 3

	// A sale is hopeless once this many of its orders have been parked one by one, at the cost of this
	// much time, with none accepted. Its failing batches are then parked whole, so that its neighbours
	// in the queue need not wait while each order is tried.
	hopelessOrders = 8
	hopelessTime   = 2 * time.Second
)

// ReadQueue is [store.Partition.ReadQueue].
type ReadQueue func(ctx context.Context, after, upTo model.EntryID, room int) (store.Page, error)

// Courier gets one worker's pages into the sink. It delivers, under the lease, until the sink seems to
// be down. From then on it only probes, without the lease, until the sink answers.
type Courier struct {
	caller
	readQueue ReadQueue
	batchSize int

	downBecause error      // nil unless the sink seems to be down
	lookahead   *lookahead // nil unless the page at the head has failed
	justParked  bool       // the last batch had a bad order, so a failure is likely another
	failing     map[string]failingSale
	outcomes    []store.Outcome // of the page in hand
}

type failingSale struct {
	parked int
	wasted time.Duration
}

// NewCourier returns a courier for one partition's queue.
func NewCourier(sink *Sink, readQueue ReadQueue) *Courier {
	return &Courier{caller: newCaller(sink), readQueue: readQueue, batchSize: MaxBatch, failing: map[string]failingSale{}}
}

// BatchSize is how many orders the sink can take in one call, as far as is known.
func (c *Courier) BatchSize() int { return c.batchSize }

// Deliver returns an outcome for each order of the page, or an error if the sink seems to be down. The
// page must then come again, once [Courier.Probe] has succeeded.
func (c *Courier) Deliver(page store.Page) ([]store.Outcome, error) {
	c.outcomes = make([]store.Outcome, 0, len(page.Orders))
	defer func() { c.outcomes = nil }()
	for orders := page.Orders; len(orders) > 0; {
		batch := orders[:min(len(orders), c.batchSize)]
		orders = orders[len(batch):]
		if err := c.deliverBatch(batch); err != nil {
			c.downBecause = err
			return nil, fmt.Errorf("sink: %w", err)
		}
	}
	c.lookahead = nil
	return c.outcomes, nil
}

// deliverBatch tries the orders of hopeless sales last, and briefly, so that they cost the others no whole timeout.
func (c *Courier) deliverBatch(batch []model.Order) error {
	var hopeful, hopeless []model.Order
	for _, order := range batch {
		if c.isHopeless(order.SaleID) {
			hopeless = append(hopeless, order)
		} else {
			hopeful = append(hopeful, order)
		}
	}
	if len(hopeful) > 0 {
		if err := c.deliverHopeful(hopeful); err != nil {
			return err
		}
	}
	if len(hopeless) == 0 {
		return nil
	}
	c.batchSize = min(2*c.batchSize, MaxBatch) // their timeouts said nothing about the sink's speed
	return c.isolate(c.sink.shortTimeout(), bySale(hopeless))
}

func (c *Courier) isHopeless(saleID string) bool {
	sale := c.failing[saleID]
	return sale.parked >= hopelessOrders && sale.wasted >= min(hopelessTime, c.sink.Timeout)
}

// bySale keeps each sale together. Sales are independent, and that lets a hopeless one be set aside whole.
func bySale(orders []model.Order) []model.Order {
	return slices.SortedStableFunc(slices.Values(orders), func(a, b model.Order) int { return strings.Compare(a.SaleID, b.SaleID) })
}

func (c *Courier) deliverHopeful(batch []model.Order) error {
	err := c.tryPatiently(batch)
	c.justParked = err != nil && (blamesOrder(err) || (!blamesNoOrder(err) && c.acceptsWitness()))
	if !c.justParked {
		return err
	}
	timeout := c.sink.Timeout
	if errors.Is(err, errTimeout) {
		// This finds an order that hangs the sink sooner. One that was only slow is parked with a
		// plain error, and its retry gets the full time.
		timeout = c.sink.shortTimeout()
	}
	return c.isolate(timeout, bySale(batch))
}

// tryPatiently rides out a hiccup, unless the cause of the failure is known or can be guessed.
func (c *Courier) tryPatiently(batch []model.Order) error {
	first := time.Now()
	for backoff := firstRetry; ; backoff *= 2 {
		start := time.Now()
		err := c.try(c.sink.Timeout, batch)
		c.resize(len(batch), time.Since(start))
		explained := c.justParked || blamesOrder(err) || blamesNoOrder(err)
		if err == nil || explained || time.Since(first) > hiccup || !run.Pause(c.sink.Scope.Open, backoff) {
			return err
		}
	}
}

// resize finds a batch size that a slow sink can finish in time.
func (c *Courier) resize(size int, took time.Duration) {
	switch {
	case took > c.sink.Timeout/2:
		c.batchSize = max(size/2, 1)
	case took < c.sink.Timeout/8:
		c.batchSize = min(2*c.batchSize, MaxBatch)
	}
}

// try sends orders to the sink, and records them as saved if it accepts them.
func (c *Courier) try(timeout time.Duration, orders []model.Order) error {
	if err := c.saveWithin(timeout, orders...); err != nil {
		return err
	}
	for _, order := range orders {
		c.outcomes = append(c.outcomes, store.Outcome{Order: order})
		delete(c.failing, order.SaleID)
	}
	return nil
}

// isolate halves a batch, keeping its order, until each order is saved or found to be bad. It
// returns an error if the sink turns out to be down.
func (c *Courier) isolate(timeout time.Duration, orders []model.Order) error {
	start := time.Now()
	err := c.try(timeout, orders)
	if err == nil || blamesNoOrder(err) {
		return err
	}
	saleID := orders[0].SaleID
	sale := c.failing[saleID]
	hopeless := orders[len(orders)-1].SaleID == saleID && c.isHopeless(saleID)
	if len(orders) > 1 && !hopeless {
		half := len(orders) / 2
		if err := c.isolate(timeout, orders[:half]); err != nil {
			return err
		}
		return c.isolate(timeout, orders[half:])
	}

	if !blamesOrder(err) {
		// Two more failures between two acceptances, so that an outage which has just begun or
		// ended does not pass for a bad order.
		if !c.acceptsWitness() {
			return err
		}
		for range 2 {
			if again := c.try(timeout, orders); again == nil || blamesNoOrder(again) {
				return again
			}
		}
		if !c.acceptsWitness() {
			return err
		}
	} else if len(orders) > 1 && model.IsPermanent(err) {
		// It is not known which of them the sink meant, so each is retried by itself later.
		err = errors.New(err.Error())
	}
	for _, order := range orders {
		c.outcomes = append(c.outcomes, store.Outcome{Order: order, Err: err})
	}
	if len(c.failing) >= MaxBatch {
		clear(c.failing)
	}
	c.failing[saleID] = failingSale{parked: sale.parked + 1, wasted: sale.wasted + time.Since(start)}
	return nil
}

// acceptsWitness gives up soon, since the lease is held. A probe will give the sink its whole timeout.
func (c *Courier) acceptsWitness() bool {
	witness := c.sink.usableWitness()
	for try := 0; witness != nil && try < witnessTries; try++ {
		err := c.saveWithin(c.sink.shortTimeout(), witness.order)
		if err == nil || blamesNoOrder(err) || errors.Is(err, errTimeout) {
			return err == nil
		}
	}
	return false
}
