package seckill

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/seckill/seckill/internal/batch"
	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// Place is where a user stands in the line of a sale; see [Sale.Line].
type Place struct {
	UserID string `json:"user_id"`
	// Position is 1 for the first in line. It is 0 before the draw, and once the user is served.
	Position int64 `json:"position,omitzero"`
	// OrderID is the order that the user was served, and 0 while they wait.
	OrderID OrderID `json:"order_id,omitzero"`

	// These are the user's wish: what they joined with.
	Quantity int    `json:"quantity,omitzero"`
	Quotas   Quotas `json:"quotas,omitzero"`
	Metadata string `json:"metadata,omitzero"`
}

func publicPlace(s store.Standing) Place {
	return Place{
		UserID: s.Wish.UserID, Position: s.Position, OrderID: OrderID(s.OrderID),
		Quantity: s.Wish.Quantity, Quotas: Quotas{s.Wish.Quotas}, Metadata: s.Wish.Metadata,
	}
}

// Join puts a user in a sale's line, with the [Quantity], the quotas ([Within]) and the [Metadata] that their order
// is to have. It works from the sale's creation until its EndsAt, also while it is paused or sold out. Those who join
// before the sale first opens stand in the order of the draw, and later ones behind them as they come. The draw
// happens then even if the sale is paused, and moving StartsAt afterwards does not undo it.
//
// While the sale is open and not paused, its free units go to the first in line whose wishes fit, within about a
// second, as ordinary orders. A wish that does not fit is passed over, and keeps its place.
//
// An order that the line has made has an IdempotencyKey that starts with "seckill:line:". It does not expire until the
// sink has had it for half of the sale's PayWithin, so that its user can be told, unless it is parked or no instance
// has ever had a sink.
//
// A user has one place. A repeat returns it and changes nothing, also once they are served, for as long as that
// order holds its units. After that they may join again, at the back. A Join with another quantity or other quotas than the
// place has is [ErrKeyConflict]: Leave first. Any order that uses up the user's allowance ends their place.
//
// A wish that the user's allowance forbids gets [ErrDuplicateOrder] or [ErrLimitExceeded], and one with an unknown quota
// whose Max is too small [ErrQuotaExceeded]. A sale without a line, an [IdempotencyKey] and [OutOfTurn] are [ErrInvalid].
func (s *Seckiller) Join(ctx context.Context, saleID, userID string, opts ...BuyOption) (Place, error) {
	event := &Event{Op: "Join", SaleID: saleID, UserID: userID}
	return call(ctx, s, run.Purchases, event, func() (Place, error) {
		wish, err := newPurchase(saleID, userID, opts)
		if err == nil && (wish.Key != "" || wish.OutOfTurn) {
			err = model.Invalidf("Join takes neither IdempotencyKey, since a repeat is safe without one, nor OutOfTurn")
		}
		if err != nil {
			return Place{}, err
		}
		standing, err := askLine(ctx, s.partitionFor(saleID).joins, wish.Purchase, event)
		if err == nil && !standing.Wish.TakesTheSame(&wish.Purchase) {
			return Place{}, ErrKeyConflict
		}
		return publicPlace(standing), err
	})
}

// Place returns a user's place, or [ErrNotInLine] if they have not joined, have left, or were served an order that
// no longer holds its units. Like [Seckiller.Status], it is cheap enough for every page view.
func (s *Seckiller) Place(ctx context.Context, saleID, userID string) (Place, error) {
	event := &Event{Op: "Place", SaleID: saleID, UserID: userID}
	return call(ctx, s, run.Lookups, event, func() (Place, error) {
		standing, err := askLine(ctx, s.partitionFor(saleID).places, model.Purchase{SaleID: saleID, UserID: userID}, event)
		return publicPlace(standing), err
	})
}

// Leave gives up a user's place, if they are waiting. It is safe to repeat, and touches no order.
func (s *Seckiller) Leave(ctx context.Context, saleID, userID string) error {
	event := &Event{Op: "Leave", SaleID: saleID, UserID: userID}
	_, err := call(ctx, s, run.Purchases, event, func() (store.Standing, error) {
		return askLine(ctx, s.partitionFor(saleID).leaves, model.Purchase{SaleID: saleID, UserID: userID}, event)
	})
	return err
}

func askLine(ctx context.Context, line *batch.Batcher[model.Purchase, store.Standing], user model.Purchase, event *Event) (store.Standing, error) {
	if err := cmp.Or(model.CheckSaleID(user.SaleID), model.CheckUserID(user.UserID)); err != nil {
		return store.Standing{}, err
	}
	standing, err := line.Do(ctx, user)
	if err == nil {
		err = refusalError(standing.Code, standing.Detail)
	}
	if err != nil {
		return store.Standing{}, err
	}
	event.OrderID = OrderID(standing.OrderID)
	return standing, nil
}

// Line walks over those who wait, from the front and a page at a time. It is no snapshot: each position is as it
// was when its page was read. Before the draw it first reads all their IDs, and yields them sorted, with no
// positions. An error ends the walk.
func (s *Seckiller) Line(ctx context.Context, saleID string) iter.Seq2[Place, error] {
	return walk(ctx, s, func(emit func(Place, error) error) error {
		if err := model.CheckSaleID(saleID); err != nil {
			return err
		}
		return s.partitionFor(saleID).store.EachWaiting(ctx, saleID, func(standing store.Standing) error {
			return emit(publicPlace(standing), nil)
		})
	})
}

// ServeLine gives a sale's free units to those who wait for them, and returns how many orders this call made.
// Every instance does so by itself about once a second, so this is mainly for tests.
func (s *Seckiller) ServeLine(ctx context.Context, saleID string) (int, error) {
	return call(ctx, s, run.Operations, &Event{Op: "ServeLine", SaleID: saleID}, func() (total int, err error) {
		err = model.CheckSaleID(saleID)
		p := s.partitionFor(saleID)
		for more := true; more && err == nil; {
			var orders int
			orders, more, err = p.store.Serve(ctx, saleID)
			total += orders
		}
		return total, err
	})
}

// refuseLinesKey keeps a purchase from passing for one that the line has made, which would use up its user's place.
// A sale without a line takes any key, so one with the line's prefix costs a trip to Redis to tell which it is.
func (s *Seckiller) refuseLinesKey(ctx context.Context, saleID, key string) error {
	if !strings.HasPrefix(key, model.LineKeyPrefix) {
		return nil
	}
	sale, err := s.readSale(ctx, saleID)
	if sale.Line {
		return model.Invalidf("in a sale with a line, an idempotency key must not start with %q", model.LineKeyPrefix)
	}
	return err
}
