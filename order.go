package seckill

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// State is where an order is in its life.
type State string

// The states, in the order that [Order.Supersedes] follows. Pending and Confirmed orders hold units.
const (
	Pending   State = "pending"   // held until paid or overdue
	Expired   State = "expired"   // not paid in time
	Cancelled State = "cancelled" // given up before payment, or closed after a payment that came too late
	Confirmed State = "confirmed" // paid, or needing no payment
	Refunded  State = "refunded"  // given back after confirmation
)

// Order is one purchase, in one of its states. Times are Redis's, in UTC and whole milliseconds.
type Order struct {
	ID       OrderID `json:"id"`
	SaleID   string  `json:"sale_id"`
	UserID   string  `json:"user_id"`
	Quantity int     `json:"quantity"`
	State    State   `json:"state"`

	CreatedAt time.Time `json:"created_at"`
	// UpdatedAt is when the order reached State.
	UpdatedAt time.Time `json:"updated_at"`
	// ExpiresAt is the deadline for payment, in every state. It is zero if the sale had no PayWithin.
	// [Seckiller.Extend] moves it, and changes no other field.
	ExpiresAt time.Time `json:"expires_at,omitzero"`

	IdempotencyKey string `json:"idempotency_key,omitempty"`
	Metadata       string `json:"metadata,omitempty"`
	// Quotas are those that the order was bought [Within], each with its Units filled in.
	Quotas Quotas `json:"quotas,omitzero"`

	// SaleStock is the sale's total at UpdatedAt: a sink's bound against overselling.
	SaleStock int64 `json:"sale_stock"`

	// PaymentID is the payment that confirmed the order, if [PaidWith] named it.
	PaymentID string `json:"payment_id,omitzero"`
	// WrittenOff means that the order was cancelled or refunded with [NoRestock].
	WrittenOff bool `json:"written_off,omitzero"`
	// Imported means that other code made the order; see [Seckiller.Import].
	Imported bool `json:"imported,omitzero"`
}

// Supersedes reports whether a sink that has saved should replace it with o: whether o's State comes
// later in the list Pending, Expired, Cancelled, Confirmed, Refunded, or both are Pending and o has
// the later ExpiresAt. A version counter would not do, since after a failover two states can get the
// same number, and the paid one must win.
func (o Order) Supersedes(saved Order) bool { return internalOrder(o).Supersedes(internalOrder(saved)) }

func publicOrder(o model.Order) Order {
	return Order{
		ID: OrderID(o.ID), SaleID: o.SaleID, UserID: o.UserID, Quantity: o.Quantity, State: State(o.State),
		CreatedAt: o.CreatedAt, UpdatedAt: o.UpdatedAt, ExpiresAt: o.ExpiresAt,
		IdempotencyKey: o.Key, Metadata: o.Metadata, Quotas: Quotas{o.Quotas}, SaleStock: o.SaleStock,
		PaymentID: o.PaymentID, WrittenOff: o.WrittenOff, Imported: o.Imported,
	}
}

func publicOrders(orders []model.Order) []Order {
	public := slices.Grow([]Order(nil), len(orders))
	for _, order := range orders {
		public = append(public, publicOrder(order))
	}
	return public
}

func internalOrder(o Order) model.Order {
	return model.Order{
		Purchase: model.Purchase{
			SaleID: o.SaleID, UserID: o.UserID, Quantity: o.Quantity,
			Key: o.IdempotencyKey, Metadata: o.Metadata, Quotas: o.Quotas.packed.Filled(o.Quantity),
		},
		ID: model.ID(o.ID), State: model.State(o.State),
		CreatedAt: o.CreatedAt, UpdatedAt: o.UpdatedAt, ExpiresAt: o.ExpiresAt, SaleStock: o.SaleStock,
		PaymentID: o.PaymentID, WrittenOff: o.WrittenOff, Imported: o.Imported,
	}
}

// internalOrders converts the host's orders as they come. It is nil for nil.
func internalOrders(orders iter.Seq2[Order, error]) iter.Seq2[model.Order, error] {
	if orders == nil {
		return nil
	}
	return func(yield func(model.Order, error) bool) {
		for order, err := range orders {
			if !yield(internalOrder(order), err) {
				return
			}
		}
	}
}

// Order returns an order as it stands in Redis, from the moment Buy returns until its sale is
// deleted. An overdue order reads as Pending until something expires it.
func (s *Seckiller) Order(ctx context.Context, id OrderID) (Order, error) {
	event := &Event{Op: "Order", OrderID: id}
	return call(ctx, s, run.Lookups, event, func() (Order, error) {
		if !model.ID(id).Possible() {
			return Order{}, ErrOrderNotFound
		}
		found, err := s.partitionOfShard(model.ID(id).Shard()).orders.Do(ctx, model.ID(id))
		if err != nil {
			return Order{}, err
		}
		order, err := found.Decode(model.ID(id))
		if err != nil {
			return Order{}, err
		}
		event.UserID = order.UserID
		return publicOrder(order), nil
	})
}

// UserOrders returns a user's orders in a sale, in every state, oldest first.
func (s *Seckiller) UserOrders(ctx context.Context, saleID, userID string) ([]Order, error) {
	return call(ctx, s, run.Lookups, &Event{Op: "UserOrders", SaleID: saleID, UserID: userID}, func() ([]Order, error) {
		if err := cmp.Or(model.CheckSaleID(saleID), model.CheckUserID(userID)); err != nil {
			return nil, err
		}
		found, err := s.partitionFor(saleID).userOrders.Do(ctx, store.SaleUser{SaleID: saleID, UserID: userID})
		if err != nil {
			return nil, err
		}
		orders, err := found.Decode(userID)
		return publicOrders(orders), err
	})
}

// Orders walks over a sale's orders, in every state and in no particular order, a page at a time.
// It gives each order that the sale had as it began once, or ends with an error, as it does if Redis fails over meanwhile.
// It is no snapshot: each order is as it was when its page was read.
func (s *Seckiller) Orders(ctx context.Context, saleID string) iter.Seq2[Order, error] {
	return walk(ctx, s, func(emit func(Order, error) error) error {
		if err := model.CheckSaleID(saleID); err != nil {
			return err
		}
		p, err := s.partitionFor(saleID).store.Steady(ctx)
		if err != nil {
			return err
		}
		sale, err := p.ReadSale(ctx, saleID)
		if err = cmp.Or(err, sale.Code.Err()); err != nil {
			return err
		}
		return p.EachOrder(ctx, sale, func(page []model.Order) error {
			return emitEach(emit, page, publicOrder)
		})
	})
}
