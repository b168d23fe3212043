package crosstest

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestEveryWriteSurvivesALostReply(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	lost := s.Client.LoseReplies()

	w.MakeEveryKindOfWrite(s)

	if lost.Load() < 20 {
		t.Errorf("only %d replies were lost", lost.Load())
	}
}

func TestEveryWriteSurvivesBeingSentTwice(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.Client.SendTwice()

	w.MakeEveryKindOfWrite(s)
}

func TestNoWriteTakesEffectAfterItsRetry(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	deliver := s.Client.DelaySends()
	w.MakeEveryKindOfWrite(s)
	// Old trims and parks would find this order in the queue.
	w.Sink.GoDown()
	s.MustBuy("tea", "unsaved")

	w.WantUnchanged(func() {
		if delayed := deliver(); delayed < 20 {
			t.Errorf("only %d sends were delayed", delayed)
		}
	})
}

// With the clock standing still, no deadline can be what rejects the old send.
func TestOvertakenSendsChangeNothing(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s, other := w.StartSeller(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})
	order := s.MustBuy("tea", "ann")
	deliver := s.Client.DelaySends()
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
	expect.Err(t, world.ErrOf(s.Refund(ctx, order.ID)), seckill.ErrOrderState)
	s.MustUpdate("tea", seckill.SetPaused(true))

	other.Must(other.Confirm(ctx, order.ID))
	other.MustUpdate("tea", seckill.SetStock(5), seckill.SetPaused(false))

	w.WantUnchanged(func() { deliver() })
}

func TestSendDelayedPastItsReceiptsLifeChangesNothing(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s, other := w.StartSeller(), w.Start()
	s.MustCreate(seckill.Sale{ID: "tea"})
	deliver := s.Client.DelaySends()
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
	other.MustUpdate("tea", seckill.SetStock(5))
	receipts := func() []string {
		fields, _ := w.Redis.Do("HKEYS", w.Redis.Partition("tea")+"state").AsStrSlice()
		return slices.DeleteFunc(fields, func(field string) bool { return !strings.HasPrefix(field, "r") })
	}
	before := len(receipts())
	s.Client.Inject(world.DropEverything)

	w.Redis.Advance(30 * 24 * time.Hour)
	expect.Eventually(t, "the silent instance's receipts are swept", func() bool { return len(receipts()) < before })

	deliver()
	other.WantUnits("tea", world.Units{Remaining: 5})
	s.MustBuy("tea", "ann", seckill.IdempotencyKey("past the remembered refusal"))
}

func TestCrowdIsAnsweredExactlyDespiteLostReplies(t *testing.T) {
	w := world.New(t)
	s := w.Start(seckill.WithRefusalTTL(0))
	// The limit would let a purchase that ran twice take two units.
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 200, PerUserLimit: 10})
	s.Client.LoseReplies()

	winners, outcomes := world.Crowd(400, func(i int) (seckill.Order, error) { return s.Buy(ctx, "tea", world.User(i)) })

	world.WantOutcomes(t, outcomes, world.Tally{"ok": 200, "out_of_stock": 200})
	s.MustDrain()
	w.WantSaved(winners...)
}

func TestReplayGivesTheFirstAnswerThoughTheSaleHasChanged(t *testing.T) {
	w := world.New(t)
	s, other := w.StartSeller(), w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea"})
	var lost atomic.Bool
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		reply := send()
		if !cmd.Mentions("unlucky") || reply.Error() != nil || lost.Swap(true) {
			return reply
		}
		if _, err := other.UpdateSale(ctx, "tea", seckill.SetStock(1)); err != nil {
			t.Error(err)
		}
		return testenv.Dropped()
	})

	s.WantRefusal(seckill.ErrOutOfStock, "tea", "unlucky")

	other.WantUnits("tea", world.Units{Remaining: 1})
}

func TestHungAttemptIsRetriedBeforeTheCallTimesOut(t *testing.T) {
	s := world.New(t).StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PerUserLimit: 5})
	var hung atomic.Bool
	s.Client.Inject(func(attempt context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		reply := send()
		if !cmd.Mentions("patient") || reply.Error() != nil || hung.Swap(true) {
			return reply
		}
		<-attempt.Done()
		return rueidis.NewErrorResult(attempt.Err())
	})

	s.MustBuy("tea", "patient")

	s.WantUnits("tea", world.Units{Remaining: 4, Confirmed: 1})
}

func TestFirstReplyCountsThoughARetryHasStarted(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	var sends atomic.Int64
	retried := make(chan struct{})
	s.Client.Inject(func(ctx context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		if !cmd.Mentions("ann") || cmd.Name == "EVAL" {
			return send()
		}
		answerWhen := retried
		if n := sends.Add(1); n > 1 {
			answerWhen = nil // never
			if n == 2 {
				close(retried)
			}
		}
		reply := send()
		select {
		case <-answerWhen:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return rueidis.NewErrorResult(ctx.Err())
		}
		return reply
	})

	s.MustBuy("tea", "ann")

	s.WantUnits("tea", world.Units{Remaining: 1, Confirmed: 1})
}

func TestOutcomeIsUnknownWhenNoReplyEverComes(t *testing.T) {
	w := world.New(t)
	other := w.StartSeller()
	other.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PerUserLimit: 5})
	other.MustBuy("tea", "first") // so that Redis has the script
	s := w.StartSeller(seckill.WithTimeout(2 * time.Second))
	s.Client.Inject(func(_ context.Context, _ testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		send()
		return testenv.Dropped()
	})
	key := seckill.IdempotencyKey("click-1")

	_, err := s.Buy(ctx, "tea", "ann", key)

	expect.Err(t, err, seckill.ErrOutcomeUnknown)
	if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v does not wrap its cause", err)
	}
	other.WantUnits("tea", world.Units{Remaining: 3, Confirmed: 2})
	other.MustBuy("tea", "ann", key)
	other.WantUnits("tea", world.Units{Remaining: 3, Confirmed: 2})
}

func TestOutcomeIsUnknownWhenTheCallerLeavesAfterTheSend(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5, PayWithin: time.Hour})
	order := s.MustBuy("tea", "ann")

	for name, write := range map[string]func(context.Context) error{
		"Buy":        func(ctx context.Context) error { return world.ErrOf(s.Buy(ctx, "tea", "bob")) },
		"Confirm":    func(ctx context.Context) error { return world.ErrOf(s.Confirm(ctx, order.ID)) },
		"UpdateSale": func(ctx context.Context) error { return world.ErrOf(s.UpdateSale(ctx, "tea", seckill.SetStock(9))) },
	} {
		caller, leave := context.WithCancel(ctx)
		held, release := s.Client.HoldRepliesIf(testenv.Running("seckill", "change", "settings"))
		done := world.InBackground(func() error { return write(caller) })
		expect.Receive(t, held)

		leave()

		err := expect.Receive(t, done)
		release()
		if !errors.Is(err, seckill.ErrOutcomeUnknown) || !errors.Is(err, context.Canceled) {
			t.Errorf("%s returned %v", name, err)
		}
	}
	s.WantUnits("tea", world.Units{Remaining: 7, Pending: 1, Confirmed: 1})
}

func TestCallerWhoLeavesBeforeTheSendNeverBuys(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1000})
	_, release := s.Client.HoldIf(testenv.Running("seckill"))
	defer release()
	neverBought := make([]bool, 600) // more than the batches in flight can hold
	hurried := world.Within(t, 500*time.Millisecond)

	world.Crowd(len(neverBought), func(i int) (seckill.Order, error) {
		_, err := s.Buy(hurried, "tea", world.User(i))
		neverBought[i] = !errors.Is(err, seckill.ErrOutcomeUnknown)
		return seckill.Order{}, err
	})
	release()
	s.MustClose()

	if !slices.Contains(neverBought, true) {
		t.Fatal("no call failed for certain, though most were never sent")
	}
	bought := map[string]bool{}
	for _, order := range expect.Collect(t, w.StartSeller().Orders(ctx, "tea")) {
		bought[order.UserID] = true
	}
	for i, never := range neverBought {
		if never && bought[world.User(i)] {
			t.Fatalf("%s was told of a definite failure, and has an order", world.User(i))
		}
	}
}

func TestOutcomeIsUnknownWithTooFewReplicas(t *testing.T) {
	w := world.New(t)
	other := w.StartSeller()
	other.MustCreate(seckill.Sale{ID: "tea", Stock: 5})
	s := w.Start(seckill.WithMinReplicas(9), seckill.WithTimeout(2*time.Second))

	s.WantRefusal(seckill.ErrOutcomeUnknown, "tea", "ann")

	other.WantUnits("tea", world.Units{Remaining: 4, Confirmed: 1})
	w.WantSaved()
}

// The next two tests are not parallel, because all tests share the script cache.
func TestNoCallerNoticesAScriptFlush(t *testing.T) {
	w := world.NewOn(t, testenv.Start)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1000, PayWithin: time.Hour})
	var paid []seckill.Order
	var outcomes world.Tally
	done := world.InBackground(func() error {
		paid, outcomes = world.Crowd(20, func(i int) (seckill.Order, error) {
			order, err := s.Buy(ctx, "tea", world.User(i))
			if err != nil {
				return order, err
			}
			return s.Confirm(ctx, order.ID)
		})
		return s.Drain(world.Within(t, expect.Patience))
	})

	expect.Eventually(t, "the crowd is served", func() bool {
		w.Redis.FlushScripts()
		return len(done) > 0
	})

	expect.Err(t, <-done, nil)
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 20})
	w.WantSaved(paid...)
}

func TestNewPreloadsOnlyThePurchaseScript(t *testing.T) {
	w := world.NewOn(t, testenv.Start)
	w.Redis.FlushScripts()
	s := w.Start()
	var purchases, others atomic.Int32
	s.Client.Inject(func(_ context.Context, cmd testenv.Command, send func() rueidis.RedisResult) rueidis.RedisResult {
		switch {
		case cmd.Name == "EVAL" && cmd.Mentions("ann"):
			purchases.Add(1)
		case cmd.Name == "EVAL" && cmd.Mentions("tea"):
			others.Add(1)
		}
		return send()
	})

	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustBuy("tea", "ann")
	expect.Equal(t, "purchases that sent their script", purchases.Load(), 0)
	if others.Load() == 0 {
		t.Error("the script of CreateSale was loaded before it was needed")
	}
}
