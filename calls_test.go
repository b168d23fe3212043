package seckill_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// everyCall returns a call of each method but Close, by name. The sale is "tea".
func everyCall(s *world.Instance, id seckill.OrderID) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		"Buy":         func(ctx context.Context) error { return world.ErrOf(s.Buy(ctx, "tea", "bob")) },
		"Confirm":     func(ctx context.Context) error { return world.ErrOf(s.Confirm(ctx, id)) },
		"Cancel":      func(ctx context.Context) error { return world.ErrOf(s.Cancel(ctx, id)) },
		"Refund":      func(ctx context.Context) error { return world.ErrOf(s.Refund(ctx, id)) },
		"Order":       func(ctx context.Context) error { return world.ErrOf(s.Order(ctx, id)) },
		"UserOrders":  func(ctx context.Context) error { return world.ErrOf(s.UserOrders(ctx, "tea", "ann")) },
		"ExpireDue":   func(ctx context.Context) error { return world.ErrOf(s.ExpireDue(ctx)) },
		"CreateSale":  func(ctx context.Context) error { return s.CreateSale(ctx, seckill.Sale{ID: "rice"}) },
		"Status":      func(ctx context.Context) error { return world.ErrOf(s.Status(ctx, "tea")) },
		"UpdateSale":  func(ctx context.Context) error { return world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetStock(9))) },
		"DeleteSale":  func(ctx context.Context) error { return s.DeleteSale(ctx, "tea") },
		"Drain":       func(ctx context.Context) error { return s.Drain(ctx) },
		"QueueStats":  func(ctx context.Context) error { return world.ErrOf(s.QueueStats(ctx)) },
		"RetryParked": func(ctx context.Context) error { return world.ErrOf(s.RetryParked(ctx)) },
		"DiscardParked": func(ctx context.Context) error {
			return world.ErrOf(s.DiscardParked(ctx, seckill.ParkedOrder{Order: seckill.Order{ID: id}}))
		},
		"Restore": func(ctx context.Context) error {
			return world.ErrOf(s.Restore(ctx, seckill.Sale{ID: "salt"}, world.Stream()))
		},
		"Import": func(ctx context.Context) error {
			return world.ErrOf(s.Import(ctx, seckill.Sale{ID: "flour"}, world.Stream()))
		},
		"Extend":       func(ctx context.Context) error { return world.ErrOf(s.Extend(ctx, id, time.Now())) },
		"Statuses":     func(ctx context.Context) error { return world.ErrOf(s.Statuses(ctx, "tea")) },
		"QuotaUsed":    func(ctx context.Context) error { return world.ErrOf(s.QuotaUsed(ctx, "tea", "green")) },
		"DeleteEnded":  func(ctx context.Context) error { return world.ErrOf(s.DeleteEnded(ctx, 0)) },
		"Join":         func(ctx context.Context) error { return world.ErrOf(s.Join(ctx, "tea", "bob")) },
		"Place":        func(ctx context.Context) error { return world.ErrOf(s.Place(ctx, "tea", "bob")) },
		"Leave":        func(ctx context.Context) error { return s.Leave(ctx, "tea", "bob") },
		"ServeLine":    func(ctx context.Context) error { return world.ErrOf(s.ServeLine(ctx, "tea")) },
		"Line":         func(ctx context.Context) error { return world.FirstErr(s.Line(ctx, "tea")) },
		"Audit":        func(ctx context.Context) error { return world.ErrOf(s.Audit(ctx, "tea", nil)) },
		"Sales":        func(ctx context.Context) error { return world.FirstErr(s.Sales(ctx)) },
		"Orders":       func(ctx context.Context) error { return world.FirstErr(s.Orders(ctx, "tea")) },
		"ParkedOrders": func(ctx context.Context) error { return world.FirstErr(s.ParkedOrders(ctx)) },
	}
}

func TestAfterCloseEveryCallFailsAndTheClientLives(t *testing.T) {
	s := world.New(t).Start(world.RememberForAnHour)
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	order := s.MustBuy("tea", "ann")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")

	s.MustClose()
	s.MustClose()

	for name, call := range everyCall(s, order.ID) {
		expect.Equal(t, name, seckill.ErrorCode(call(ctx)), "closed")
	}
	expect.Err(t, s.Client.Do(ctx, s.Client.B().Ping().Build()).Error(), nil)
}

func TestCloseFinishesTheCallsUnderWay(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	held, release := s.Client.Hold("slow-buyer")
	defer release()
	bought := world.InBackground(func() error { return world.ErrOf(s.Buy(ctx, "tea", "slow-buyer")) })
	expect.Receive(t, held)

	closed := s.BeginClose()
	expect.Equal(t, "Close has returned", len(closed) > 0, false)
	release()

	expect.Err(t, expect.Receive(t, bought), nil)
	expect.Err(t, expect.Receive(t, closed), nil)
}

func TestCloseAmidACrowdAnswersEveryoneTruly(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2000})

	winners, outcomes := world.Crowd(2000, func(i int) (seckill.Order, error) {
		if i%500 == 499 {
			return seckill.Order{}, errors.Join(seckill.ErrClosed, s.Close(ctx))
		}
		return s.Buy(ctx, "tea", world.User(i))
	})

	expect.Equal(t, "calls that won or were refused", outcomes["ok"]+outcomes["closed"], 2000)
	w.Start().MustDrain()
	w.WantSaved(winners...)
}

func TestCloseDoesNotWaitForAWalksCaller(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})

	for range s.Sales(ctx) {
		expect.Err(t, s.Close(world.Within(t, 10*time.Second)), nil)
	}
}

func TestCloseFinishesTheSinkBatchAndLeavesTheRest(t *testing.T) {
	w := world.New(t)
	entered, release := w.Sink.Block()
	defer release()
	s := w.Start(seckill.WithSinkTimeout(time.Hour))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	underWay := s.MustBuy("tea", "ann")
	expect.Receive(t, entered)
	left := s.MustBuy("tea", "bob")

	closed := s.BeginClose()
	release()

	expect.Err(t, expect.Receive(t, closed), nil)
	w.WantSaved(underWay)
	expect.Equal(t, "queued", w.StartSeller().MustQueueStats().Queued, 1)
	expect.Equal(t, "the partition's lease", w.Redis.Text("HGET", w.Redis.Partition("tea")+"state", "#worker"), "")
	w.Start().MustDrain()
	w.WantSaved(underWay, left)
	expect.Equal(t, "sink calls", w.Sink.CallCount(), 2)
}

func TestCloseEndsAWaitingDrainAndARetryingWorker(t *testing.T) {
	w := world.New(t)
	w.Sink.GoDown()
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustBuy("tea", "ann")
	drained := world.InBackground(func() error { return s.Drain(ctx) })
	expect.Eventually(t, "the worker is retrying", func() bool { return w.Sink.CallCount() > 1 })

	s.MustClose()

	expect.Err(t, expect.Receive(t, drained), seckill.ErrClosed)
}

func TestCloseReturnsByItsDeadlineThoughTheSinkIgnoresIt(t *testing.T) {
	w := world.New(t)
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	w.Sink.Before(func(context.Context, []seckill.Order) error {
		close(entered)
		<-release
		return world.ErrDatabaseDown
	})
	s := w.Start(seckill.WithSinkTimeout(time.Hour))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustBuy("tea", "ann")
	expect.Receive(t, entered)

	closed := world.InBackground(func() error { return s.Close(world.Within(t, 100*time.Millisecond)) })

	expect.Err(t, expect.Receive(t, closed), context.DeadlineExceeded)
	expect.Equal(t, "queued", w.StartSeller().MustQueueStats().Queued, 1)
}

// wantFailureWithin makes all the calls at once.
func wantFailureWithin(t *testing.T, bound time.Duration, ctx context.Context, calls map[string]func(context.Context) error) {
	t.Helper()
	const slack = 3 * time.Second // for a busy machine
	tooLate := time.After(bound + slack)
	results := map[string]<-chan error{}
	for name, call := range calls {
		results[name] = world.InBackground(func() error { return call(ctx) })
	}
	for name, result := range results {
		select {
		case err := <-result:
			if code := seckill.ErrorCode(err); code != "timeout" && code != "outcome_unknown" {
				t.Errorf("%s returned %v", name, err)
			}
		case <-tooLate:
			t.Fatalf("%s is still waiting", name)
		}
	}
}

func TestEveryCallReturnsByItsDeadlineWhenRedisIsSilent(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	calls := everyCall(s, s.MustBuy("tea", "ann").ID)
	calls["New"] = func(ctx context.Context) error {
		return world.ErrOf(seckill.New(ctx, s.Client, seckill.WithKeyPrefix(w.Redis.Prefix)))
	}
	const deadline = 300 * time.Millisecond

	s.Client.Silence()

	wantFailureWithin(t, deadline, world.Within(t, deadline), calls)
	wantFailureWithin(t, deadline, world.Within(t, deadline), map[string]func(context.Context) error{
		// Close may have nothing to wait for.
		"Close": func(ctx context.Context) error { return errors.Join(s.Close(ctx), context.DeadlineExceeded) },
	})
}

func TestTimeoutBoundsCallsWithNoDeadlineAndTheInstanceRecovers(t *testing.T) {
	w := world.New(t)
	const timeout = 2 * time.Second
	other := w.StartSeller()
	other.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	s := w.Start(seckill.WithTimeout(timeout))
	calls := everyCall(s, other.MustBuy("tea", "ann").ID)
	delete(calls, "Drain") // it waits as long as its context allows

	s.Client.Silence()
	wantFailureWithin(t, timeout, ctx, calls)
	s.Client.Resume()

	var order seckill.Order
	expect.Eventually(t, "the instance sells again", func() bool {
		var err error
		order, err = s.Buy(ctx, "tea", "cyd", seckill.IdempotencyKey("click-1"))
		return err == nil
	})
	other.MustDrain()
	expect.Equal(t, "the order is saved", w.Sink.Has(order), true)
}
