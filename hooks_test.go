package seckill_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// eventRecorder keeps what the hooks are given.
type eventRecorder struct {
	mu     sync.Mutex
	events map[string][]seckill.Event // by hook: "call", "batch", "save" or "progress"
	parked []seckill.ParkedOrder
}

func (r *eventRecorder) hooks() seckill.Hooks {
	r.events = map[string][]seckill.Event{}
	record := func(hook string, event seckill.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events[hook] = append(r.events[hook], event)
	}
	return seckill.Hooks{
		OnCall:     func(_ context.Context, e seckill.Event) { record("call", e) },
		OnBatch:    func(e seckill.Event) { record("batch", e) },
		OnSave:     func(e seckill.Event) { record("save", e) },
		OnProgress: func(_ context.Context, e seckill.Event) { record("progress", e) },
		OnPark: func(p seckill.ParkedOrder) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.parked = append(r.parked, p)
		},
	}
}

// of returns a hook's events for one Op, or for all if op is empty.
func (r *eventRecorder) of(hook, op string) []seckill.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events[hook]), func(e seckill.Event) bool { return op != "" && e.Op != op })
}

func (r *eventRecorder) parkedOrders() []seckill.ParkedOrder {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.parked)
}

func TestOnCallSeesEachCallOnceWithItsContext(t *testing.T) {
	type traceKey struct{}
	var traced []seckill.Event
	s := world.New(t).Start(seckill.WithHooks(seckill.Hooks{OnCall: func(ctx context.Context, e seckill.Event) {
		if ctx.Value(traceKey{}) != nil {
			traced = append(traced, e)
		}
	}}))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 5})

	for name, call := range everyCall(s, s.MustBuy("tea", "ann").ID) {
		if slices.Contains([]string{"Sales", "Orders", "ParkedOrders", "Line"}, name) {
			continue // their callers set the pace
		}
		traced = nil
		err := call(context.WithValue(ctx, traceKey{}, true))

		if len(traced) != 1 || traced[0].Op != name || !errors.Is(traced[0].Err, err) || traced[0].Duration <= 0 {
			t.Errorf("%s returned %v, and the hook got %+v", name, err, traced)
		}
	}
}

func TestOnCallSeesRefusalsThatNeverReachRedis(t *testing.T) {
	var events eventRecorder
	s := world.New(t).Start(world.RememberForAnHour, seckill.WithHooks(events.hooks()))
	s.MustCreate(seckill.Sale{ID: "tea"})

	s.WantRefusal(seckill.ErrOutOfStock, "tea", "ann")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
	s.WantRefusal(seckill.ErrInvalid, "tea", "")
	s.MustClose()

	outcomes := world.Tally{}
	for _, event := range events.of("call", "Buy") {
		outcomes[event.SaleID+" "+seckill.ErrorCode(event.Err)]++
	}
	world.WantOutcomes(t, outcomes, world.Tally{"tea out_of_stock": 2, "tea invalid": 1})
	expect.Equal(t, "batches", len(events.of("batch", "buy")), 1)
}

func TestBatchSizesAddUpToTheCalls(t *testing.T) {
	var events eventRecorder
	s := world.New(t).Start(seckill.WithHooks(events.hooks()))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100, PayWithin: time.Hour})

	orders := s.MustBuyMany("tea", "fan", 100)
	world.Crowd(30, func(i int) (seckill.Order, error) { return s.Confirm(ctx, orders[i].ID) })
	world.Crowd(20, func(i int) (seckill.Order, error) { return s.Order(ctx, orders[i].ID) })
	s.MustStatus("tea")
	s.MustDrain()
	s.MustClose()

	sizes := world.Tally{}
	for _, batch := range events.of("batch", "") {
		sizes[batch.Op] += batch.Size
	}
	for _, save := range events.of("save", "") {
		sizes["saved"] += save.Size
	}
	world.WantOutcomes(t, sizes, world.Tally{"buy": 100, "change": 30, "order": 20, "status": 1, "saved": 130})
}

func TestHooksSeeSinkFailuresAndParkedOrders(t *testing.T) {
	w := world.New(t)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.AnyOrder)
	var events eventRecorder
	s := w.Start(seckill.WithHooks(events.hooks()))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})

	s.MustBuy("tea", "ann")

	parked := s.DrainToParked()
	s.MustClose()
	expect.Err(t, events.of("save", "")[0].Err, world.ErrBadRow)
	expect.Equal(t, "what OnPark got", fmt.Sprint(events.parkedOrders()), fmt.Sprint(parked))
}

func TestPanicInAHookIsLoggedAndHarmsNothing(t *testing.T) {
	w := world.New(t)
	const bug = "a bug in a hook"
	s := w.Start(seckill.WithHooks(seckill.Hooks{
		OnCall:     func(context.Context, seckill.Event) { panic(bug) },
		OnBatch:    func(seckill.Event) { panic(bug) },
		OnSave:     func(seckill.Event) { panic(bug) },
		OnPark:     func(seckill.ParkedOrder) { panic(bug) },
		OnProgress: func(context.Context, seckill.Event) { panic(bug) },
	}))

	w.MakeEveryKindOfWrite(s)

	expect.Equal(t, "lines about it", len(s.Log.Lines(bug)) > 0, true)
}

func TestHealthyInstanceLogsNoWarning(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1})
	s.MustBuy("tea", "ann")
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
	s.MustDrain()

	s.MustClose()

	expect.Equal(t, "warnings", len(s.Log.Warnings()), 0)
}

func TestRedisOutageDoesNotFloodTheLog(t *testing.T) {
	s := world.New(t).Start(seckill.WithTimeout(time.Second))

	s.Client.Inject(world.DropEverything)

	expect.Eventually(t, "the outage is logged", func() bool { return len(s.Log.Warnings()) > 0 })
	time.Sleep(3 * time.Second) // several heartbeats
	if lines := s.Log.Lines(""); len(lines) > 5 {
		t.Errorf("%d lines in the log", len(lines))
	}
}

func TestOnCallNamesTheUserAndTheOrder(t *testing.T) {
	var events eventRecorder
	s := world.New(t).StartSeller(seckill.WithHooks(events.hooks()))
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour})

	order := s.MustBuy("tea", "ann")
	s.Must(s.Confirm(ctx, order.ID))
	s.Must(s.Order(ctx, order.ID))
	s.WantRefusal(seckill.ErrOutOfStock, "tea", "bob")
	expect.Err(t, world.ErrOf(s.UserOrders(ctx, "tea", "cy")), nil)
	expect.Err(t, world.ErrOf(s.Refund(ctx, order.ID, seckill.OwnedBy("bob"))), seckill.ErrOrderNotFound)

	var got []string
	for _, e := range events.of("call", "") {
		got = append(got, fmt.Sprint(e.Op, " ", e.UserID, " ", e.OrderID == order.ID))
	}
	expect.Equal(t, "events", fmt.Sprint(got),
		"[CreateSale  false Buy ann true Confirm ann true Order ann true Buy bob false UserOrders cy false Refund  true]")
}
