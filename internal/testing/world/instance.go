package world

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
)

// Instance is one process of the host, with its own connections and log.
type Instance struct {
	*seckill.Seckiller
	T      *testing.T
	Client *testenv.Client
	Log    *Log

	closeHasFailed atomic.Bool
}

// RememberForAnHour keeps a remembered refusal for longer than any test lasts.
var RememberForAnHour = seckill.WithRefusalTTL(time.Hour)

// Must takes the results of a call that must return an order.
func (s *Instance) Must(order seckill.Order, err error) seckill.Order {
	s.T.Helper()
	expect.Err(s.T, err, nil)
	return order
}

// MustCreate creates the sale.
func (s *Instance) MustCreate(sale seckill.Sale) {
	s.T.Helper()
	expect.Err(s.T, s.CreateSale(ctx, sale), nil)
}

// MustUpdate changes the sale, and returns its new status.
func (s *Instance) MustUpdate(saleID string, changes ...seckill.SaleChange) seckill.SaleStatus {
	s.T.Helper()
	status, err := s.UpdateSale(ctx, saleID, changes...)
	expect.Err(s.T, err, nil)
	return status
}

// MustStatus returns the sale's status.
func (s *Instance) MustStatus(saleID string) seckill.SaleStatus {
	s.T.Helper()
	status, err := s.Status(ctx, saleID)
	expect.Err(s.T, err, nil)
	return status
}

// MustBuy makes a purchase that has to win.
func (s *Instance) MustBuy(saleID, userID string, opts ...seckill.BuyOption) seckill.Order {
	s.T.Helper()
	return s.Must(s.Buy(ctx, saleID, userID, opts...))
}

// MustBuyMany has n users, named after group, buy at once. All must win.
func (s *Instance) MustBuyMany(saleID, group string, n int, opts ...seckill.BuyOption) []seckill.Order {
	s.T.Helper()
	orders, outcomes := Crowd(n, func(i int) (seckill.Order, error) {
		return s.Buy(ctx, saleID, group+"-"+strconv.Itoa(i), opts...)
	})
	WantOutcomes(s.T, outcomes, Tally{"ok": n})
	return orders
}

// MustExpireDue returns how many orders it expired.
func (s *Instance) MustExpireDue() int {
	s.T.Helper()
	expired, err := s.ExpireDue(ctx)
	expect.Err(s.T, err, nil)
	return expired
}

// MustQueueStats returns the state of the queues.
func (s *Instance) MustQueueStats() seckill.QueueStats {
	s.T.Helper()
	stats, err := s.QueueStats(ctx)
	expect.Err(s.T, err, nil)
	return stats
}

// MustDrain waits until the sink has every order.
func (s *Instance) MustDrain() {
	s.T.Helper()
	expect.Err(s.T, s.Drain(Within(s.T, expect.Patience)), nil)
}

// DrainToParked drains a queue of which some orders must be parked, and returns those.
func (s *Instance) DrainToParked() []seckill.ParkedOrder {
	s.T.Helper()
	expect.Err(s.T, s.Drain(Within(s.T, expect.Patience)), seckill.ErrOrdersParked)
	return expect.Collect(s.T, s.ParkedOrders(ctx))
}

// MustRetryParked returns how many orders it queued again.
func (s *Instance) MustRetryParked(ids ...seckill.OrderID) int {
	s.T.Helper()
	retried, err := s.RetryParked(ctx, ids...)
	expect.Err(s.T, err, nil)
	return retried
}

// MustDiscardParked reports whether the entry was discarded.
func (s *Instance) MustDiscardParked(seen seckill.ParkedOrder) bool {
	s.T.Helper()
	discarded, err := s.DiscardParked(ctx, seen)
	expect.Err(s.T, err, nil)
	return discarded
}

// MustRestore rebuilds the sale from the saved orders.
func (s *Instance) MustRestore(sale seckill.Sale, saved ...seckill.Order) seckill.RestoreReport {
	s.T.Helper()
	report, err := s.Restore(ctx, sale, Stream(saved...))
	expect.Err(s.T, err, nil)
	return report
}

// MustAudit returns the report, whatever differences it lists.
func (s *Instance) MustAudit(saleID string, saved iter.Seq2[seckill.Order, error]) seckill.AuditReport {
	s.T.Helper()
	report, err := s.Audit(ctx, saleID, saved)
	expect.Err(s.T, err, nil)
	return report
}

// Close notes a failure that the test has seen, so that the Close at its end may fail too.
func (s *Instance) Close(ctx context.Context) error {
	err := s.Seckiller.Close(ctx)
	if err != nil {
		s.closeHasFailed.Store(true)
	}
	return err
}

// MustClose closes the instance before the test ends.
func (s *Instance) MustClose() {
	s.T.Helper()
	expect.Err(s.T, s.Close(Within(s.T, expect.Patience)), nil)
}

// BeginClose returns once a Close that runs in the background has taken hold.
func (s *Instance) BeginClose() <-chan error {
	s.T.Helper()
	closed := InBackground(func() error { return s.Close(Within(s.T, expect.Patience)) })
	expect.Eventually(s.T, "calls are refused", func() bool { return errors.Is(ErrOf(s.Status(ctx, "unknown")), seckill.ErrClosed) })
	return closed
}

// Kill ends the instance with no last word to Redis, as SIGKILL would.
func (s *Instance) Kill() {
	s.Client.Inject(DropEverything)
	_ = s.Close(Within(s.T, 0)) // it has no time to finish, and may say so
}

// DropEverything is the [testenv.Fault] of a client that has lost Redis.
func DropEverything(context.Context, testenv.Command, func() rueidis.RedisResult) rueidis.RedisResult {
	return testenv.Dropped()
}

// SweepByHand keeps the instance's sweeps from Redis, except while the returned
// function runs ExpireDue.
func (s *Instance) SweepByHand() (expireDue func()) {
	var paused sync.RWMutex
	paused.Lock()
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if cmd.Runs("sweep") {
			if !paused.TryRLock() {
				return testenv.Dropped()
			}
			defer paused.RUnlock()
		}
		return send()
	})
	return func() {
		s.T.Helper()
		paused.Unlock()
		defer paused.Lock()
		s.MustExpireDue()
	}
}
