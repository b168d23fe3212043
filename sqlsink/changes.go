package sqlsink

import (
	"cmp"
	"fmt"

	"github.com/seckill/seckill"
)

// A step is a change, and what it does to the stock guard's count.
type step struct {
	Change
	held int64
}

// A plan is what a batch does to the saved orders.
type plan struct {
	steps          []step
	added, updated []seckill.Order // the last state of each order that has no row yet, and that has one
	newQuotas      []seckill.Order // those whose quotas have no rows yet
}

// newPlan plays the batch over the saved orders.
func newPlan(saved, batch []seckill.Order) (plan, error) {
	type entry struct {
		saved, latest *seckill.Order // saved is nil if there is no row
	}
	entries := make([]entry, 0, len(batch))
	index := make(map[seckill.OrderID]int, len(batch))
	for i, o := range saved {
		index[o.ID], entries = i, append(entries, entry{&saved[i], &saved[i]})
	}

	p := plan{steps: make([]step, 0, len(batch))}
	for n, o := range batch {
		i, seen := index[o.ID]
		if !seen {
			index[o.ID], entries = len(entries), append(entries, entry{latest: &batch[n]})
			p.steps = append(p.steps, newStep(seckill.Order{}, o))
			continue
		}
		known := entries[i].latest
		if known.ExpiresAt.After(o.ExpiresAt) { // it may have ended in a Redis that had lost its extension
			o.ExpiresAt = known.ExpiresAt
		}
		var latest seckill.Order
		switch {
		case known.SaleID != o.SaleID || known.UserID != o.UserID:
			return plan{}, seckill.Permanent(fmt.Errorf("order ID %d of sale %q and user %q already belongs to sale %q and user %q",
				o.ID, o.SaleID, o.UserID, known.SaleID, known.UserID))
		case o.Supersedes(*known):
			p.steps = append(p.steps, newStep(*known, o))
			latest = filledIn(o, *known)
		default:
			latest = filledIn(*known, o)
			latest.ExpiresAt = o.ExpiresAt
		}
		entries[i].latest = &latest
	}

	p.added = make([]seckill.Order, 0, len(entries)-len(saved))
	for _, e := range entries {
		switch {
		case e.saved == nil:
			p.added = append(p.added, *e.latest)
		case *e.latest != *e.saved:
			p.updated = append(p.updated, *e.latest)
		}
		if hasQuotas(*e.latest) && (e.saved == nil || !hasQuotas(*e.saved)) {
			p.newQuotas = append(p.newQuotas, *e.latest)
		}
	}
	return p, nil
}

// filledIn returns o with what it lacks and another copy of it has. An order that was restored from an
// incomplete file is mended so.
func filledIn(o, other seckill.Order) seckill.Order {
	o.IdempotencyKey = cmp.Or(o.IdempotencyKey, other.IdempotencyKey)
	o.Metadata = cmp.Or(o.Metadata, other.Metadata)
	o.Quotas = cmp.Or(o.Quotas, other.Quotas)
	o.Imported = o.Imported || other.Imported
	if o.State == other.State { // these two belong to a state
		o.PaymentID = cmp.Or(o.PaymentID, other.PaymentID)
		o.WrittenOff = o.WrittenOff || other.WrittenOff
	}
	return o
}

// newStep takes the zero order for known if o is new.
func newStep(known, o seckill.Order) step {
	taken := unitsGone(o) - unitsGone(known)
	if known.State == "" && o.Imported {
		taken -= int64(o.Quantity) // the code that sold it has taken them
	}
	return step{Change{Order: o, Previous: known.State, Taken: taken}, unitsHeld(o) - unitsHeld(known)}
}

func unitsHeld(o seckill.Order) int64 {
	if o.State == seckill.Pending || o.State == seckill.Confirmed {
		return int64(o.Quantity)
	}
	return 0
}

// unitsGone are those that an order keeps from being sold.
func unitsGone(o seckill.Order) int64 {
	if o.WrittenOff {
		return int64(o.Quantity)
	}
	return unitsHeld(o)
}

func (p plan) changes() []Change {
	changes := make([]Change, len(p.steps))
	for i, s := range p.steps {
		changes[i] = s.Change
	}
	return changes
}
