package model

import (
	"cmp"
	"slices"
	"time"
)

// State is where an order is in its life.
type State string

// The states, as package seckill documents them.
const (
	Pending   State = "pending"
	Expired   State = "expired"
	Cancelled State = "cancelled"
	Confirmed State = "confirmed"
	Refunded  State = "refunded"
)

var statesByRank = [...]State{Pending, Expired, Cancelled, Confirmed, Refunded}

// Rank is how Redis stores the state. A later state has a higher rank, and an unknown one -1.
func (s State) Rank() int { return slices.Index(statesByRank[:], s) }

// HoldsUnits reports whether an order in this state counts against the stock.
func (s State) HoldsUnits() bool { return s == Pending || s == Confirmed }

// Purchase is what a user asks for: the part of an order that is known before Redis decides.
type Purchase struct {
	SaleID, UserID string
	Key, Metadata  string
	Quantity       int
	Quotas         Quotas
	OutOfTurn      bool // only for the decision: it is not stored
}

// Check returns [ErrInvalid] if a field is out of range.
func (p *Purchase) Check() error {
	if err := CheckSaleID(p.SaleID); err != nil {
		return err
	}
	if err := CheckUserID(p.UserID); err != nil {
		return err
	}
	if p.Quantity < 1 {
		return Invalidf("Quantity is %d, and must be at least 1", p.Quantity)
	}
	if err := CheckText("IdempotencyKey", p.Key, MaxKeyBytes); err != nil {
		return err
	}
	if p.Quotas != "" {
		if err := p.Quotas.Check(); err != nil {
			return err
		}
	}
	return CheckText("Metadata", p.Metadata, MaxMetadataBytes)
}

// TakesTheSame reports whether both take the same units of the stock and of each quota.
func (p *Purchase) TakesTheSame(other *Purchase) bool {
	return p.Quantity == other.Quantity && p.Quotas.takeTheSame(other.Quotas)
}

// Order is seckill.Order as the internal packages, which cannot import that, know it.
type Order struct {
	Purchase
	ID                              ID
	State                           State
	CreatedAt, UpdatedAt, ExpiresAt time.Time
	SaleStock                       int64
	PaymentID                       string
	WrittenOff, Imported            bool
}

// Supersedes reports whether o is a later state of the order than other.
func (o Order) Supersedes(other Order) bool { return o.Stage() > other.Stage() }

// Stage is a number that rises through an order's life: with its state's rank, and while it is Pending
// with its deadline. It is positive, unless the state is unknown.
func (o Order) Stage() int64 {
	rank := int64(o.State.Rank())
	if rank < 0 {
		return 0
	}
	if o.State == Pending {
		return min(max(o.ExpiresAt.UnixMilli(), 1), MaxMillis)
	}
	return MaxMillis + rank
}

// CheckStorable returns [ErrInvalid] if an order that comes from outside cannot be stored as one of the sale's. It
// does not look at the ID.
func (o Order) CheckStorable(saleID string) error {
	inRange := func(t time.Time) bool { return t.UnixMilli() > 0 && t.UnixMilli() <= MaxMillis }
	switch {
	case o.SaleID != saleID:
		return Invalidf("it belongs to sale %.128q, not %q", o.SaleID, saleID)
	case o.State.Rank() < 0:
		return Invalidf("State %.40q is unknown", o.State)
	case !inRange(o.CreatedAt) || !inRange(o.UpdatedAt) || (!o.ExpiresAt.IsZero() && !inRange(o.ExpiresAt)):
		return Invalidf("CreatedAt, UpdatedAt or ExpiresAt is missing or out of range")
	case o.State == Pending && o.ExpiresAt.IsZero():
		return Invalidf("it is pending, but has no ExpiresAt")
	case o.WrittenOff && o.State != Cancelled && o.State != Refunded:
		return Invalidf("it is WrittenOff, but %s", o.State)
	case int64(o.Quantity) > MaxUnits || o.SaleStock < 0 || o.SaleStock > MaxUnits:
		return Invalidf("Quantity or SaleStock is out of range")
	}
	return cmp.Or(o.Check(), CheckText("PaymentID", o.PaymentID, MaxKeyBytes))
}

// CheckSaved is [Order.CheckStorable] for an order that this library is said to have made. Its ID may be any
// way ahead of its CreatedAt, since IDs go on rising after Redis's clock has been put back.
func (o Order) CheckSaved(saleID string) error {
	if err := o.CheckStorable(saleID); err != nil {
		return err
	}
	switch {
	case !o.ID.Possible() || o.ID.Shard() != ShardOf(saleID):
		return Invalidf("its ID is not one that this library made for the sale")
	case !o.Imported && o.ID.Tick().Time().Unix() < o.CreatedAt.Unix():
		return Invalidf("its ID is not one that this library made at its CreatedAt")
	}
	return nil
}

// CompareIDs sorts orders by ID, which within a sale is oldest first.
func CompareIDs(a, b Order) int { return cmp.Compare(a.ID, b.ID) }

// UnitsHeld returns how many units the orders hold.
func UnitsHeld(orders ...Order) (units int64) {
	for _, order := range orders {
		if order.State.HoldsUnits() {
			units += int64(order.Quantity)
		}
	}
	return units
}
