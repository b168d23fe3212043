package seckill

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// Confirm records the payment of a Pending order. An overdue order expires instead, unless the call
// has [AllowLate]. From a payment's webhook, give it [PaidWith].
//
// Confirm, Cancel and Refund are safe to repeat: the change that led to an order's present state
// succeeds again. Any other that the state does not allow returns [ErrOrderState], together with
// the order as it stands.
//
// While recovery has paused a sale its holds do not expire, and one that was overdue before the loss
// answers every change with [ErrPaused].
func (s *Seckiller) Confirm(ctx context.Context, id OrderID, opts ...ChangeOption) (Order, error) {
	return s.changeOrder(ctx, "Confirm", store.Change{Action: store.Confirm}, id, opts, nil)
}

// Cancel gives up a Pending order, whose units go back on sale and to the user's allowance. An
// overdue order expires instead, to the same effect, with [ErrOrderState]. See also [Seckiller.Confirm].
func (s *Seckiller) Cancel(ctx context.Context, id OrderID, opts ...ChangeOption) (Order, error) {
	return s.changeOrder(ctx, "Cancel", store.Change{Action: store.Cancel}, id, opts, nil)
}

// Refund undoes a Confirmed order, whose units go back on sale and to the user's allowance. It moves
// no money. See also [Seckiller.Confirm].
func (s *Seckiller) Refund(ctx context.Context, id OrderID, opts ...ChangeOption) (Order, error) {
	return s.changeOrder(ctx, "Refund", store.Change{Action: store.Refund}, id, opts, nil)
}

// Extend moves a Pending order's deadline to until, and never earlier, so a repeat does no harm. The sink
// gets the order again, with its new ExpiresAt. An overdue order expires instead, and that or any other
// state returns [ErrOrderState] with the order as it stands. See also [Seckiller.Confirm].
//
// Compute until from the order's CreatedAt: "now plus ten minutes" lets a buyer hold a unit for ever.
func (s *Seckiller) Extend(ctx context.Context, id OrderID, until time.Time, opts ...ChangeOption) (Order, error) {
	invalid := model.CheckTime("until", until)
	if until.IsZero() {
		invalid = model.Invalidf("until is the zero time")
	}
	return s.changeOrder(ctx, "Extend", store.Change{Action: store.Extend, Until: until}, id, opts, invalid)
}

// changeOrder is given what is wrong with the call's other arguments, if anything, so as to report it.
func (s *Seckiller) changeOrder(ctx context.Context, op string, change store.Change, id OrderID, opts []ChangeOption, invalid error) (Order, error) {
	event := &Event{Op: op, OrderID: id}
	config, err := newChangeConfig(opts)
	invalid = cmp.Or(invalid, err)
	if invalid != nil {
		if s.hooks.OnCall != nil {
			s.reportCall(ctx, event, time.Now(), &invalid)
		}
		return Order{}, invalid
	}
	return call(ctx, s, run.Payments, event, func() (Order, error) {
		if change.ID = model.ID(id); !change.ID.Possible() {
			return Order{}, ErrOrderNotFound
		}
		result, err := s.partitionOfShard(change.ID.Shard()).changes.Do(ctx, config.apply(change))
		if err != nil {
			return Order{}, err
		}
		if result.Event == "" {
			return Order{}, result.Code.Err()
		}
		order, err := model.DecodeOrder(result.Event)
		if err != nil {
			return Order{}, model.Unknown(err)
		}
		event.SaleID, event.UserID = order.SaleID, order.UserID
		if result.Code == store.OrderState {
			return publicOrder(order), fmt.Errorf("%w: it is %s", ErrOrderState, order.State)
		}
		return publicOrder(order), refusalError(result.Code, result.Detail)
	})
}

// apply returns the form of a change that the options ask for.
func (c changeConfig) apply(change store.Change) store.Change {
	if c.owner != nil {
		change.Owner = *c.owner
	}
	if c.paymentID != nil {
		change.PaymentID = *c.paymentID
	}
	switch {
	case change.Action == store.Confirm && c.allowLate:
		change.Action = store.ConfirmLate
	case change.Action == store.Cancel && c.noRestock:
		change.Action = store.CancelOff
	case change.Action == store.Refund && c.noRestock:
		change.Action = store.RefundOff
	}
	return change
}
