package seckill

import (
	"context"
	"log/slog"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Hooks are called for metrics and tracing. Any may be nil. They run concurrently, on the path of
// the work that they report, so they must be quick and must not call the Seckiller. A panic in one
// is logged with its stack, and goes no further. So is a runtime.Goexit, but for one in OnCall, which
// ends the caller's own goroutine.
type Hooks struct {
	// OnCall runs as a method returns, with its caller's context. Op is the method's name, such as
	// "Buy". SaleID is the caller's own text: do not use it as a metric label unchecked. Close and
	// the iterators are not reported.
	OnCall func(ctx context.Context, e Event)
	// OnBatch runs when Redis has answered Size calls that shared a trip. Op is "buy", "change",
	// "order", "user_orders", "status", "quota_used", "join", "place" or "leave".
	OnBatch func(e Event)
	// OnSave runs after each call of the sink, with Op "save" and the number of orders as Size.
	OnSave func(e Event)
	// OnPark runs after an order has been parked.
	OnPark func(p ParkedOrder)
	// OnProgress runs after each page of a "Restore", an "Import" or an "Audit". Size is the number of orders
	// gone through so far, counted once for each place in which they were found.
	OnProgress func(ctx context.Context, e Event)
	// OnLoss runs when Redis has forgotten writes, and as recovery from that goes on.
	OnLoss func(Loss)
}

// Event describes a piece of finished work to [Hooks], which says what the fields hold for each.
type Event struct {
	Op       string
	SaleID   string
	Size     int
	Duration time.Duration
	Err      error // see ErrorCode

	// UserID and OrderID are those that a call was given or returns, if any.
	UserID  string
	OrderID OrderID
}

func (s *Seckiller) reportCall(ctx context.Context, event *Event, start time.Time, err *error) {
	if ctx == nil {
		ctx = context.Background()
	}
	defer s.guard("a hook").Recover()
	event.Duration, event.Err = time.Since(start), *err
	s.hooks.OnCall(ctx, *event)
}

func (s *Seckiller) reportBatch(op string, size int, took time.Duration, err error) {
	if s.hooks.OnBatch != nil {
		s.runHook(func() { s.hooks.OnBatch(Event{Op: op, Size: size, Duration: took, Err: err}) })
	}
}

func (s *Seckiller) reportSave(size int, took time.Duration, err error) {
	if s.hooks.OnSave != nil {
		s.runHook(func() { s.hooks.OnSave(Event{Op: "save", Size: size, Duration: took, Err: err}) })
	}
}

func (s *Seckiller) reportParked(parked model.ParkedOrder) {
	s.log.Sometimes(slog.LevelError, "seckill: parked an order",
		slog.String("order", parked.Order.ID.String()), slog.String("sale", parked.Order.SaleID), slog.String("reason", parked.Reason))
	if s.hooks.OnPark != nil {
		s.runHook(func() { s.hooks.OnPark(publicParked(parked)) })
	}
}

// progress returns a function that reports on a long walk, each time it has gone through more orders.
func (s *Seckiller) progress(ctx context.Context, event Event) func(orders int) {
	start, logged := time.Now(), time.Now()
	return func(orders int) {
		event.Size, event.Duration = event.Size+orders, time.Since(start)
		if time.Since(logged) > 5*time.Second {
			logged = time.Now()
			s.logger.InfoContext(ctx, "seckill: "+event.Op+" is under way", "sale", event.SaleID, "orders", event.Size)
		}
		if s.hooks.OnProgress != nil {
			s.runHook(func() { s.hooks.OnProgress(ctx, event) })
		}
	}
}

// runHook is for a hook that runs in the midst of the library's work, which a Goexit must not end.
func (s *Seckiller) runHook(hook func()) {
	_ = s.guard("a hook").Call(func() error { // the guard logs a failure
		hook()
		return nil
	})
}

func (s *Seckiller) guard(name string) run.Guard { return run.Guard{Name: name, Log: s.log} }
