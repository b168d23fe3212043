package deliver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

const timeout = 10 * time.Second

var (
	errDown = errors.New("the database is down")
	errBad  = errors.New("the row breaks a constraint")
)

type (
	order     = model.Order
	behaviour = func(ctx context.Context, orders []order) error
)

// A rig is a sink, a queue with one order in each entry, and a worker's loop, on a clock of their own.
type rig struct {
	*testing.T
	sink    *Sink
	courier *Courier
	log     strings.Builder
	queue   []order
	lastID  model.ID
	parked  map[model.ID]error
	leased  time.Duration // spent in Deliver

	mu      sync.Mutex
	behave  behaviour
	calls   [][]order
	saved   []model.ID // in the order of their first acceptance
	isSaved map[model.ID]bool
	deleted string // a sale
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, parked: map[model.ID]error{}, isSaved: map[model.ID]bool{}}
		r.sink = r.newSink(r.save)
		r.courier = NewCourier(r.sink, r.read)
		test(r)
	})
}

func (r *rig) newSink(save behaviour) *Sink {
	scope := run.NewScope()
	r.Cleanup(func() {
		abandon(scope)
		scope.Goroutines.Wait()
	})
	return &Sink{
		Save: save, Timeout: timeout, Scope: scope, Log: run.NewLog(slog.New(slog.NewTextHandler(&r.log, nil))),
		OnSave: func(int, time.Duration, error) {},
		SaleDeleted: func(_ context.Context, saleID string) (bool, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return saleID == r.deleted, nil
		},
	}
}

// abandon ends the scope without waiting for its work.
func abandon(scope *run.Scope) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = scope.Close(ended)
}

func (r *rig) save(ctx context.Context, orders []order) error {
	r.mu.Lock()
	r.calls = append(r.calls, orders)
	behave := r.behave
	r.mu.Unlock()
	if behave != nil {
		if err := behave(ctx, orders); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range orders {
		if !r.isSaved[o.ID] {
			r.isSaved[o.ID], r.saved = true, append(r.saved, o.ID)
		}
	}
	return nil
}

// set changes how the sink behaves, and forgets its calls.
func (r *rig) set(behave behaviour) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.behave, r.calls = behave, nil
}

func (r *rig) deleteSale(saleID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deleted = saleID
}

func (r *rig) callCount() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.calls)
}

func (r *rig) hasSaved(o order) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.isSaved[o.ID]
}

func (r *rig) wasOffered(match func(order) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(slices.Concat(r.calls...), match)
}

func always(err error) behaviour { return func(context.Context, []order) error { return err } }

func hang(ctx context.Context, _ []order) error {
	<-ctx.Done()
	return ctx.Err()
}

// when applies a behaviour to each call that has a matching order, and accepts the others.
func when(match func(order) bool, then behaviour) behaviour {
	return func(ctx context.Context, orders []order) error {
		if slices.ContainsFunc(orders, match) {
			return then(ctx, orders)
		}
		return nil
	}
}

func slowly(latency time.Duration, then behaviour) behaviour {
	return func(ctx context.Context, orders []order) error {
		if !run.Pause(ctx, latency) {
			return ctx.Err()
		}
		return then(ctx, orders)
	}
}

func ofSale(saleID string) func(order) bool { return func(o order) bool { return o.SaleID == saleID } }

func is(wanted order) func(order) bool { return func(o order) bool { return o == wanted } }

func (r *rig) make(saleID string, n int) (orders []order) {
	for range n {
		r.lastID++
		orders = append(orders, order{ID: r.lastID, Purchase: model.Purchase{SaleID: saleID}})
	}
	return orders
}

func (r *rig) enqueue(saleID string, n int) []order {
	orders := r.make(saleID, n)
	r.queue = append(r.queue, orders...)
	return orders
}

// saveWitness has the sink accept an order of the sale "old".
func (r *rig) saveWitness() {
	r.enqueue("old", 1)
	r.drainWithin(0)
}

func entryOf(o order) model.EntryID { return model.EntryID(fmt.Sprint(int64(o.ID), "-0")) }

func (r *rig) read(_ context.Context, after, upTo model.EntryID, room int) (page store.Page, _ error) {
	for _, o := range r.queue {
		if id := entryOf(o); len(page.Orders) < room && id.After(after) && !id.After(upTo) {
			page.Orders, page.Last = append(page.Orders, o), id
		}
	}
	return page, nil
}

// turn is one pass of a worker's loop.
func (r *rig) turn() error {
	newest := entryOf(r.queue[len(r.queue)-1])
	if r.courier.SinkSeemsDown() {
		if err := r.courier.Probe(newest); err != nil {
			return err
		}
	}
	page, _ := r.read(r.Context(), "", newest, r.courier.BatchSize())
	start := time.Now()
	outcomes, err := r.courier.Deliver(page)
	r.leased += time.Since(start)
	if err != nil {
		return err
	}
	r.want("outcomes", len(outcomes), len(page.Orders))
	for _, o := range outcomes {
		if o.Err != nil {
			r.parked[o.Order.ID] = o.Err
		}
	}
	r.queue = r.queue[len(page.Orders):]
	return nil
}

// work takes turns until the queue is empty or the time is up, and returns the last error.
func (r *rig) work(d time.Duration) (err error) {
	for end := time.Now().Add(d); len(r.queue) > 0 && !time.Now().After(end); {
		if err = r.turn(); err != nil {
			time.Sleep(time.Second)
		}
	}
	return err
}

func (r *rig) drainWithin(d time.Duration) {
	r.Helper()
	start := time.Now()
	if err := r.work(d); len(r.queue) > 0 || time.Since(start) > d {
		r.Fatalf("after %v, %d orders are queued: %v", time.Since(start), len(r.queue), err)
	}
}

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) wantParked(orders ...order) {
	r.Helper()
	r.want("orders parked", len(r.parked), len(orders))
	for _, o := range orders {
		r.want(fmt.Sprint("order ", o.ID, " is parked"), r.parked[o.ID] != nil, true)
	}
}
