package seckill

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/format"
	"github.com/seckill/seckill/internal/lifecycle"
	"github.com/seckill/seckill/internal/limits"
	"github.com/seckill/seckill/internal/store"
)

// State is where an order is in its life.
type State string

// The states, in the order that [Order.Supersedes] follows. Pending and Confirmed orders hold units.
const (
	Pending   State = "pending"   // held until paid or overdue
	Expired   State = "expired"   // not paid in time
	Cancelled State = "cancelled" // given up before payment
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

	// PaymentID is the provider's ID of the order's payment: text of up to 255 bytes.
	PaymentID string `json:"payment_id,omitzero"`
	// WrittenOff says that the order's units left the stock, and did not go back on sale.
	WrittenOff bool `json:"written_off,omitzero"`
	// Imported says that other code sold the order.
	Imported bool `json:"imported,omitzero"`
}

// Supersedes reports whether a sink that has saved should replace it with o: whether o's State comes
// later in the list Pending, Expired, Cancelled, Confirmed, Refunded, or both are Pending and o has
// the later ExpiresAt. A version counter would not do, since after a failover two states can get the
// same number, and the paid one must win.
func (o Order) Supersedes(saved Order) bool { return internalOrder(o).Supersedes(internalOrder(saved)) }

func publicOrder(o format.Order) Order {
	return Order{
		ID: OrderID(o.ID), SaleID: o.SaleID, UserID: o.UserID, Quantity: o.Quantity, State: State(o.State),
		CreatedAt: o.CreatedAt, UpdatedAt: o.UpdatedAt, ExpiresAt: o.ExpiresAt,
		IdempotencyKey: o.Key, Metadata: o.Metadata, Quotas: Quotas{o.Quotas}, SaleStock: o.SaleStock,
	}
}

func publicOrders(orders []format.Order) []Order {
	public := slices.Grow([]Order(nil), len(orders))
	for _, order := range orders {
		public = append(public, publicOrder(order))
	}
	return public
}

func internalOrder(o Order) format.Order {
	return format.Order{
		Purchase: format.Purchase{
			SaleID: o.SaleID, UserID: o.UserID, Quantity: o.Quantity,
			Key: o.IdempotencyKey, Metadata: o.Metadata, Quotas: o.Quotas.packed.Filled(o.Quantity),
		},
		ID: format.ID(o.ID), State: format.State(o.State),
		CreatedAt: o.CreatedAt, UpdatedAt: o.UpdatedAt, ExpiresAt: o.ExpiresAt, SaleStock: o.SaleStock,
	}
}

// Order returns an order as it stands in Redis, from the moment Buy returns until its sale is
// deleted. An overdue order reads as Pending until something expires it.
func (s *Seckiller) Order(ctx context.Context, id OrderID) (Order, error) {
	event := &Event{Op: "Order", OrderID: id}
	return call(ctx, s, lifecycle.Lookups, event, func() (Order, error) {
		order, err := s.readOrder(ctx, format.ID(id), func(p *partition) *blockBatcher { return p.blocks })
		event.UserID = order.UserID
		return publicOrder(order), err
	})
}

// readStoredOrder reads an order through the batcher that it picks from the order's partition.
func (s *Seckiller) readStoredOrder(ctx context.Context, id format.ID, pick func(*partition) *blockBatcher) (format.Order, error) {
	if !id.Possible() {
		return format.Order{}, ErrOrderNotFound
	}
	block, err := pick(s.partitions[id.Partition()]).Do(ctx, id.Tick())
	if err != nil {
		return format.Order{}, err
	}
	return block.Order(id)
}

// UserOrders returns a user's orders in a sale, in every state, oldest first.
func (s *Seckiller) UserOrders(ctx context.Context, saleID, userID string) ([]Order, error) {
	return call(ctx, s, lifecycle.Lookups, &Event{Op: "UserOrders", SaleID: saleID, UserID: userID}, func() ([]Order, error) {
		if err := cmp.Or(limits.SaleID(saleID), limits.UserID(userID)); err != nil {
			return nil, err
		}
		found, err := s.partitionFor(saleID).userOrders.Do(ctx, store.SaleUser{SaleID: saleID, UserID: userID})
		if err != nil {
			return nil, err
		}
		orders, err := found.Decode()
		return publicOrders(orders), s.partitionFor(saleID).watcher.Explain(ctx, saleID, err)
	})
}

// Orders walks over a sale's orders, in every state and in no particular order, a page at a time.
// It is no snapshot: an order made during the walk may be left out. An error ends the walk.
func (s *Seckiller) Orders(ctx context.Context, saleID string) iter.Seq2[Order, error] {
	checkSale := func() error {
		_, err := s.readSale(ctx, saleID)
		return err
	}
	return walk(ctx, s, func(emit func(Order, error) error) error {
		if err := checkSale(); err != nil {
			return err
		}
		err := s.partitionFor(saleID).store.EachBuyer(ctx, saleID, func(buyers []store.Buyer) error {
			for _, buyer := range buyers {
				if !buyer.Whole() {
					return cmp.Or(checkSale(), fmt.Errorf("%w: orders of user %q are missing", ErrSaleDamaged, buyer.UserID))
				}
				for _, order := range buyer.Orders {
					if err := emit(publicOrder(order), nil); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return checkSale() // a scan of a key that has gone ends as if it were complete
	})
}
