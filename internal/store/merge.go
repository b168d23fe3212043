package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Merge says how to merge orders.
type Merge struct {
	// Queue has what the merge changes delivered to the sink.
	Queue bool
	// RefuseClashes makes an ID that another order has an error. Otherwise both keep their units.
	RefuseClashes bool
	// IfNewest, unless empty, has the merge fail with [ErrMoved] unless the orders' sale still has that newest block.
	IfNewest string
}

// Effect is what merging an order did.
type Effect struct {
	Order model.Order
	// IsNew means that Redis lacked the order, and IsLater that it had an earlier state.
	IsNew, IsLater bool
	// Trouble is for an operator: the order has another's ID, or was paid twice.
	Trouble error
}

// Merged is what a merge did.
type Merged struct {
	Effects []Effect // of the orders that it changed, or had trouble with
	// MostHeld is the most units that any of their users now holds.
	MostHeld int64
}

// MergeOrders is the one merge: each order of a page replaces the stored one if it supersedes that, and the units move
// by the difference. It gives the same result however often, in whatever order and from however many instances the orders
// come. Orders of a deleted sale are dropped, and those of a missing one wait there for its settings.
func (p Partition) MergeOrders(ctx context.Context, orders []model.Order, how Merge) (Merged, error) {
	merged, clashing, err := p.mergeInto(ctx, orders, how, func(o model.Order) string { return o.ID.BlockName() })
	if err != nil || len(clashing) == 0 {
		return merged, err
	}
	spare, _, err := p.mergeInto(ctx, clashing, how, model.SpareBlockName)
	for _, effect := range spare.Effects {
		if effect.IsNew {
			effect.Trouble = fmt.Errorf("seckill: order %d of user %q has the ID of another order; both hold their units", effect.Order.ID, effect.Order.UserID)
		}
		merged.Effects = append(merged.Effects, effect)
	}
	merged.MostHeld = max(merged.MostHeld, spare.MostHeld)
	return merged, err
}

// Clash says why an order cannot be stored beside others that have its block, or returns "".
func Clash(order model.Order, neighbours []model.Order) string {
	for _, other := range neighbours {
		if other.SaleID != order.SaleID || (other.ID == order.ID && other.UserID != order.UserID) {
			return fmt.Sprintf("order %d of user %q clashes with order %d of user %q in sale %q", order.ID, order.UserID, other.ID, other.UserID, other.SaleID)
		}
	}
	return ""
}

// mergingBlock is a block in the course of a merge.
type mergingBlock struct {
	storedBlock
	touched [model.MaxBlockOrders]bool
	effects []Effect
}

// mergeInto works out the merge from what it reads, and has merge.lua store it unless that has changed meanwhile.
func (p Partition) mergeInto(ctx context.Context, orders []model.Order, how Merge, blockOf func(model.Order) string) (Merged, []model.Order, error) {
	names := make([]string, len(orders))
	for i, order := range orders {
		names[i] = blockOf(order)
	}
	for {
		stored, err := p.readBlocks(ctx, names)
		if err != nil {
			return Merged{}, nil, err
		}
		var blocks []*mergingBlock
		var clashing []model.Order
		byName := map[string]*mergingBlock{}
		for i, order := range orders {
			block := byName[names[i]]
			if block == nil {
				block = &mergingBlock{storedBlock: *cmp.Or(stored[names[i]], &storedBlock{Block: model.NewBlock(names[i], order)})}
				byName[names[i]], blocks = block, append(blocks, block)
			}
			switch clash := Clash(order, block.Orders); {
			case clash == "":
				block.merge(order)
			case how.RefuseClashes:
				return Merged{}, nil, model.Invalidf("%s", clash)
			default:
				clashing = append(clashing, order)
			}
		}
		merged, code, err := p.storeMerged(ctx, blocks, how)
		if code == Conflict && how.IfNewest != "" {
			err = ErrMoved
		}
		if err != nil || code != Conflict {
			return merged, clashing, err
		}
	}
}

func (b *mergingBlock) merge(order model.Order) {
	order.CreatedAt, order.UpdatedAt, order.ExpiresAt = asStored(order.CreatedAt), asStored(order.UpdatedAt), asStored(order.ExpiresAt)
	i, found := b.Find(order.ID)
	if !found {
		b.Orders, b.touched[order.ID.Index()] = slices.Insert(b.Orders, i, order), true
		b.effects = append(b.effects, Effect{Order: order, IsNew: true})
		return
	}
	old := b.Orders[i]
	effect := Effect{Order: model.Merge(old, order)}
	effect.IsLater = effect.Order.Supersedes(old)
	if old.PaymentID != "" && order.PaymentID != "" && old.PaymentID != order.PaymentID {
		displaced := old.PaymentID
		if displaced == effect.Order.PaymentID {
			displaced = order.PaymentID
		}
		effect.Trouble = fmt.Errorf("%w: order %d has payment %q, so payment %q must be given back", model.ErrAlreadyPaid, order.ID, effect.Order.PaymentID, displaced)
	}
	if effect.Order != old {
		b.Orders[i], b.touched[order.ID.Index()] = effect.Order, true
	}
	if effect.Order != old || effect.Trouble != nil {
		b.effects = append(b.effects, effect)
	}
}

// asStored returns a time as it would be read back, so that equal orders compare equal.
func asStored(t time.Time) time.Time {
	if t.IsZero() {
		return time.Time{}
	}
	return model.FromMillis(t.UnixMilli())
}

func (p Partition) storeMerged(ctx context.Context, blocks []*mergingBlock, how Merge) (merged Merged, code Code, err error) {
	req := request{script: mergeScript, args: []string{"saved", how.IfNewest}}
	if how.Queue {
		if req.args[0] = "queue"; p.during != "" {
			req.args[0] = "after_roll_call"
		}
	}
	var sent []*mergingBlock
	for _, block := range blocks {
		var changes []string
		for _, order := range block.Orders {
			if index := order.ID.Index(); block.touched[index] {
				changes = append(changes, hexDigits[index:index+1], block.changes[index], block.Change(order))
				req.fields = req.fields.add(block.Name, changeSuffix(index)).addIn(buyerField, order.SaleID, order.UserID)
			}
		}
		if len(changes) == 0 {
			merged.Effects = append(merged.Effects, block.effects...)
			continue
		}
		sent, req.fields = append(sent, block), req.fields.add("", block.Name)
		req.args = append(append(req.args, block.Name, block.text, block.Encode(), model.Decimal(len(changes)/3)), changes...)
	}
	if len(sent) == 0 {
		return merged, OK, nil
	}
	defer p.config.Reopened("")
	err = p.write(ctx, req, func(r *reply) {
		code, merged.MostHeld, r.unremembered = r.code(), r.number(), true
		for i, kept := range []byte(r.text()) {
			if kept == '1' {
				merged.Effects = append(merged.Effects, sent[i].effects...)
			}
		}
		run.Signal(p.queued)
	})
	return merged, code, err
}

// MergeLine merges a page of limits and then of places, and returns the places that changed anything.
func (p Partition) MergeLine(ctx context.Context, limits []model.Limit, places []model.Place) (merged []model.Place, err error) {
	req := request{script: mergeLineScript}
	for _, l := range limits {
		req.args = append(req.args, l.SaleID, shardText(l.SaleID), l.Name, model.Decimal(l.At.UnixMilli()), model.Decimal(l.Max), "\xff")
	}
	for _, place := range places {
		req.fields = req.fields.addIn(placeField, place.SaleID, place.UserID)
		req.args = append(req.args, place.SaleID, shardText(place.SaleID), place.UserID,
			model.Decimal(place.Count), model.Decimal(place.Score), model.EncodeWish(&place.Purchase))
	}
	err = p.write(ctx, req, func(r *reply) {
		r.unremembered = true
		for i := range len(limits) + len(places) {
			if r.number() == 1 {
				merged = append(merged, places[i-len(limits)])
			}
		}
	})
	return merged, err
}
