package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// Import merges orders that other code has made, under new IDs, and leaves the sale paused. The settings are used only
// if it has none.
func (j Job) Import(ctx context.Context, settings model.Settings) (report Restored, err error) {
	// Redis may have lost the sale, and what was imported before must be back first, or it would be added again.
	settings.Paused = true
	if err := j.Create(ctx, settings); errors.Is(err, ErrDeleted) || (err != nil && !errors.Is(err, model.ErrSaleExists)) {
		return Restored{}, err
	}
	if j.Store, err = j.begin(ctx); err != nil {
		return Restored{}, err
	}
	sale, err := j.Store.ReadSale(ctx, j.SaleID)
	if err = cmp.Or(err, sale.Code.Err()); err == nil {
		_, err = j.pause(ctx, settings, 0)
	}
	var mostHeld int64
	if err == nil && j.Orders != nil {
		err = run.Pages(ctx, j.Guard, 0, store.PageSize, j.open, func(page []model.Order) error {
			defer j.Progress(len(page))
			merged, err := j.importPage(ctx, page)
			var t tally // one for each page, so that memory does not grow with the sale
			t.noteAll(merged)
			report.Added, report.Updated, mostHeld = report.Added+t.Added, report.Updated+t.Updated, max(mostHeld, t.mostHeld)
			return err
		})
	}
	if err == nil {
		sale, err = j.pause(ctx, settings, mostHeld)
	}
	if err != nil {
		return Restored{}, err
	}
	report.Oversold = max(-sale.Remaining, 0)
	return report, nil
}

// foreignID is how the host knows an imported order.
type foreignID struct{ userID, key string }

// importPage starts again if the sale gets other orders meanwhile, as from another Import.
func (j Job) importPage(ctx context.Context, page []model.Order) (store.Merged, error) {
	for {
		sale, err := j.Store.ReadSale(ctx, j.SaleID)
		if err = cmp.Or(err, sale.Code.Err()); err != nil {
			return store.Merged{}, err
		}
		orders := slices.Clone(page)
		for i := range orders {
			if err := fillIn(&orders[i], sale); err != nil {
				return store.Merged{}, fmt.Errorf("order %.255q of user %.128q: %w", orders[i].Key, orders[i].UserID, err)
			}
		}
		known, mostHeld, err := j.readKnown(ctx, orders)
		if err == nil {
			orders, err = j.identify(ctx, orders, known)
		}
		if err != nil || len(orders) == 0 {
			return store.Merged{MostHeld: mostHeld}, err
		}
		merged, err := j.Store.MergeOrders(ctx, orders, store.Merge{Queue: true, IfNewest: sale.NewestBlock})
		if !errors.Is(err, store.ErrMoved) {
			merged.MostHeld = max(merged.MostHeld, mostHeld)
			return merged, err
		}
	}
}

// fillIn gives an order what the host need not know, and checks it.
func fillIn(o *model.Order, sale store.Sale) error {
	if o.Key == "" {
		return model.Invalidf("IdempotencyKey is empty, and must be your own ID of the order")
	}
	o.SaleID, o.SaleStock, o.Imported = cmp.Or(o.SaleID, sale.ID), sale.Total, true
	if o.CreatedAt.IsZero() {
		o.CreatedAt = sale.Now
	}
	if o.UpdatedAt.IsZero() {
		o.UpdatedAt = o.CreatedAt
	}
	if o.State == model.Pending && o.ExpiresAt.IsZero() && sale.PayWithin > 0 {
		o.ExpiresAt = o.CreatedAt.Add(time.Duration(sale.PayWithin) * time.Millisecond)
	}
	return o.CheckStorable(sale.ID)
}

// identify returns the orders that are new or have moved on, each with its ID.
func (j Job) identify(ctx context.Context, orders []model.Order, known map[foreignID]model.Order) ([]model.Order, error) {
	first, err := j.Store.TakeTicks(ctx, j.SaleID, len(orders))
	if err != nil {
		return nil, err
	}
	var wanted []model.Order
	tick, index, bytes := first, 0, 0
	for _, o := range orders {
		old, isKnown := known[foreignID{o.UserID, o.Key}]
		switch {
		case isKnown && !old.TakesTheSame(&o.Purchase):
			return nil, fmt.Errorf("order %q of user %q: %w", o.Key, o.UserID, model.Invalidf("its Quantity or Quotas differ from those that it was imported with"))
		case isKnown && o.Supersedes(old) && o.State != old.State: // a deadline that was filled in afresh is no extension
			o.ID, o.CreatedAt, o.ExpiresAt = old.ID, old.CreatedAt, cmp.Or(o.ExpiresAt, old.ExpiresAt)
		case !isKnown && o.State.HoldsUnits(): // one that has come and gone is of no concern to the sale
			if index == model.MaxBlockOrders || bytes >= model.FullBlockBytes {
				tick, index, bytes = tick+1, 0, 0
			}
			o.ID = model.NewID(tick, model.ShardOf(j.SaleID), index)
			index, bytes = index+1, bytes+len(o.UserID)+len(o.Key)+len(o.Metadata)+len(o.Quotas)
		default:
			continue
		}
		wanted, known[foreignID{o.UserID, o.Key}] = append(wanted, o), o
	}
	return wanted, nil
}

// readKnown returns those of the orders that the sale has already, as from an Import that was cut short, and the most
// that one of their users holds.
func (j Job) readKnown(ctx context.Context, orders []model.Order) (known map[foreignID]model.Order, mostHeld int64, err error) {
	found, mostHeld, err := j.Store.ReadByKeys(ctx, j.SaleID, orders)
	known = map[foreignID]model.Order{}
	for _, o := range found {
		known[foreignID{o.UserID, o.Key}] = o
	}
	return known, mostHeld, err
}
