package deliver

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

const (
	// An order is sent ahead of its turn only after this long, and much later if there is a witness,
	// which then would have to have gone bad itself.
	sendAheadAfter            = 1500 * time.Millisecond
	sendAheadAfterWithWitness = 30 * time.Second

	lookaheadPages = 20 // for each round, so that a long queue is searched a part at a time
	samplesPerPage = 32
	firstsPerRound = 2
)

// SinkSeemsDown reports whether the worker must probe before it delivers again.
func (c *Courier) SinkSeemsDown() bool { return c.downBecause != nil }

// Probe offers the sink a few single orders, from the queue up to newest, and returns nil if it
// accepts one or blames one. What it accepts stays queued, and comes again in its turn.
func (c *Courier) Probe(newest model.EntryID) error {
	head, err := c.readQueue(c.sink.Scope.Open, "", newest, 1)
	if err != nil {
		return err
	}
	blamed := false
	for order := range c.probes(head, newest) {
		err = c.save(order)
		blamed = blamed || blamesOrder(err)
		if err == nil || blamesNoOrder(err) {
			break
		}
	}
	if err == nil || blamed {
		c.downBecause = nil
		return nil
	}
	c.downBecause = err
	return fmt.Errorf("sink: %w", err)
}

// probes yields one round's orders. A sink that goes on saying Outage gets only the first.
func (c *Courier) probes(head store.Page, newest model.EntryID) iter.Seq[model.Order] {
	return func(yield func(model.Order) bool) {
		// A full database would accept the witness.
		if blamesNoOrder(c.downBecause) && len(head.Orders) > 0 && !yield(head.Orders[0]) {
			return
		}
		wait := sendAheadAfter
		if witness := c.sink.usableWitness(); witness != nil {
			wait = sendAheadAfterWithWitness
			if !yield(witness.order) {
				return
			}
		}
		if c.lookahead == nil || c.lookahead.head != head.Last {
			c.lookahead = &lookahead{head: head.Last, since: time.Now(), sales: map[string]bool{}}
		}
		c.lookahead.readOn(c, newest)
		for _, order := range c.lookahead.nextRound(wait) {
			if c.sink.mayResend(order) && !yield(order) {
				return
			}
		}
	}
}

// lookahead is a sample of a queue whose head has not moved. A sink that takes no witness may be down,
// or this instance may have saved nothing yet and met a bad order, or a whole bad sale, at the head.
// Only offering it other orders can tell.
type lookahead struct {
	head, readTo model.EntryID
	since        time.Time
	sales        map[string]bool
	firsts       []model.Order // the first queued order of each sale: sending these keeps every sale in order
	later        []model.Order // a few from each page, which would be ahead of their turn
	rounds       int
}

func (l *lookahead) readOn(c *Courier, newest model.EntryID) {
	for i := 0; i < lookaheadPages && newest.After(l.readTo) && len(l.firsts) < MaxBatch; i++ {
		page, err := c.readQueue(c.sink.Scope.Open, l.readTo, newest, MaxBatch)
		if err != nil || page.Last == "" {
			return
		}
		l.note(page)
	}
}

func (l *lookahead) note(page store.Page) {
	l.readTo = page.Last
	for _, order := range page.Orders {
		if !l.sales[order.SaleID] {
			l.sales[order.SaleID] = true
			l.firsts = append(l.firsts, order)
		}
	}
	if len(l.later) > MaxBatch {
		l.later = l.later[len(l.later)/2:]
	}
	for orders := range slices.Chunk(page.Orders, max(1, len(page.Orders)/samplesPerPage)) {
		l.later = append(l.later, orders[len(orders)-1])
	}
}

func (l *lookahead) nextRound(sendAheadAfter time.Duration) (orders []model.Order) {
	for i := range min(firstsPerRound, len(l.firsts)) {
		orders = append(orders, l.firsts[(l.rounds*firstsPerRound+i)%len(l.firsts)])
	}
	l.rounds++
	if len(l.later) > 0 && time.Since(l.since) > sendAheadAfter {
		orders = append(orders, l.later[len(l.later)-1], l.later[rand.IntN(len(l.later))])
	}
	return orders
}
