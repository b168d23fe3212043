package recovery

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// Job is a sale to restore, import or audit.
type Job struct {
	Store  store.Partition
	SaleID string
	// Orders are the host's, or nil.
	Orders iter.Seq2[model.Order, error]
	Guard  run.Guard
	// Create is [Instance.CreateSale].
	Create func(context.Context, model.Settings) error
	// Progress is told how many more orders have been gone through.
	Progress func(orders int)
}

// begin lets the heartbeat find whatever has been lost before the job, so that only a later loss interrupts it.
func (j Job) begin(ctx context.Context) (store.Partition, error) {
	if err := j.Store.AwaitLook(ctx); err != nil {
		return j.Store, err
	}
	return j.Store.Steady(ctx)
}

func (j Job) open(context.Context) iter.Seq2[model.Order, error] { return j.Orders }

func (j Job) eachSaved(ctx context.Context, visit func([]model.Order) error) error {
	if j.Orders == nil {
		return nil
	}
	return eachSaved(ctx, j.Guard, 0, j.SaleID, j.open, func(page []model.Order) error {
		defer j.Progress(len(page))
		return visit(page)
	})
}

// eachSaved checks the orders that the host has saved of a sale, and visits them a page at a time. The host's sequence
// stops at a bad one, so that the host can tell which it was.
func eachSaved(ctx context.Context, g run.Guard, patience time.Duration, saleID string,
	open func(context.Context) iter.Seq2[model.Order, error], visit func([]model.Order) error,
) error {
	checked := func(ctx context.Context) iter.Seq2[model.Order, error] {
		return func(yield func(model.Order, error) bool) {
			for order, err := range open(ctx) {
				if err == nil {
					if err = order.CheckSaved(saleID); err != nil {
						err = fmt.Errorf("saved order %d: %w", order.ID, err)
					}
				}
				if !yield(order, err) {
					return
				}
			}
		}
	}
	return run.Pages(ctx, g, patience, store.PageSize, checked, visit)
}

// stages has the latest [model.Order.Stage] seen of each order. It costs about 20 bytes an order. A nil one notes nothing.
type stages map[model.ID]int64

func (s stages) note(orders []model.Order) {
	for i := 0; i < len(orders) && s != nil; i++ {
		s[orders[i].ID] = max(s[orders[i].ID], orders[i].Stage())
	}
}

// covers reports whether the order was seen in this state or a later one.
func (s stages) covers(o model.Order) bool { return s[o.ID] >= o.Stage() }

// noteUndelivered notes a sale's queued orders, and then its parked ones. Orders move from the queue to the parked ones
// to the sink, so reading in that order misses none.
func noteUndelivered(ctx context.Context, p store.Partition, sale store.Sale, queued, parked stages) error {
	err := p.EachQueued(ctx, sale.NewestEntry, func(page []model.Order) error {
		queued.note(slices.DeleteFunc(page, func(o model.Order) bool { return o.SaleID != sale.ID }))
		return nil
	})
	if err != nil {
		return err
	}
	if hasParked, err := p.HasParked(ctx, sale.ID); err != nil || !hasParked {
		return err
	}
	return p.EachParked(ctx, func(page []model.ParkedOrder) error {
		for _, entry := range page {
			if entry.Order.SaleID == sale.ID {
				parked.note([]model.Order{entry.Order})
			}
		}
		return nil
	})
}

// requeueLacking queues the orders that the sink lacks. Those that hold units go last: a refund must reach the sink before
// the resale, or the stock guard refuses the resale.
func requeueLacking(ctx context.Context, p store.Partition, sale store.Sale, inSink stages, progress func(orders int)) error {
	for _, holdingUnits := range []bool{false, true} {
		othersAreLacking := false
		err := p.EachOrder(ctx, sale, func(page []model.Order) error {
			if !holdingUnits {
				progress(len(page))
			}
			lacking := slices.DeleteFunc(page, inSink.covers)
			now := slices.DeleteFunc(lacking, func(o model.Order) bool { return o.State.HoldsUnits() != holdingUnits })
			othersAreLacking = othersAreLacking || len(now) < len(lacking)
			return store.InPages(now, func(orders []model.Order) error { return p.Enqueue(ctx, orders) })
		})
		if err != nil || !othersAreLacking {
			return err
		}
	}
	return nil
}

// Restore merges the job's orders into the sale, and leaves it paused. The settings are used only if it has none.
func (j Job) Restore(ctx context.Context, settings model.Settings) (report Restored, err error) {
	if j.Store, err = j.begin(ctx); err != nil {
		return Restored{}, err
	}
	before, err := j.Store.ReadSale(ctx, j.SaleID)
	if err != nil {
		return Restored{}, err
	}
	sale, err := j.Store.Stop(ctx, j.SaleID)
	switch {
	case err != nil:
		return Restored{}, err
	case sale.Deleted:
		return Restored{}, ErrDeleted
	case !sale.IsRestoring: // what is left of a failed one is still being removed
		return Restored{}, model.ErrSaleBusy
	}

	var t tally
	inSink := stages{}
	err = noteUndelivered(ctx, j.Store, sale, inSink, inSink)
	if err == nil {
		err = j.eachSaved(ctx, func(page []model.Order) error {
			merged, err := j.Store.MergeOrders(ctx, page, store.Merge{RefuseClashes: true})
			t.noteAll(merged)
			inSink.note(page)
			return err
		})
	}
	if err != nil && !before.HasSettings() && (before.NewestBlock == "" || before.IsRestoring) {
		if j.Store.Discard(context.WithoutCancel(ctx), j.SaleID) == nil {
			return Restored{}, err
		}
	}
	if before.HasSettings() {
		t.mostHeld = 0 // they know which limits the sale has had
	}
	if err == nil {
		sale, err = j.pause(ctx, settings, t.mostHeld)
	}
	if err == nil {
		err = requeueLacking(ctx, j.Store, sale, inSink, j.Progress)
	}
	if err == nil {
		_, err = j.Store.EndStop(ctx, j.SaleID)
	}
	if err == nil {
		sale, err = j.Store.EditSale(ctx, j.SaleID, func(sale store.Sale) (store.Edit, error) {
			sale.Releases++
			return store.Edit{Settings: sale.Settings, WhileStopped: true}, nil
		})
	}
	if err != nil {
		return Restored{}, fmt.Errorf("%w (the sale stays busy until a Restore finishes)", err)
	}
	j.stopWaitingForSource(ctx)
	if before.IsHeld && sale.Pending > 0 {
		if sale, err = expireWaiting(ctx, j.Store, sale); err != nil {
			return Restored{}, err
		}
	}
	return t.report(sale), nil
}

// pause pauses the sale, or creates it paused. An audit will not hold it against a user that they have up to mostHeld units.
func (j Job) pause(ctx context.Context, settings model.Settings, mostHeld int64) (store.Sale, error) {
	sale, err := j.Store.ReadSale(ctx, j.SaleID)
	if err == nil && !sale.HasSettings() {
		settings.Paused = true
		_, err = j.Store.CreateSale(ctx, sale, settings, false)
	}
	if err != nil {
		return sale, err
	}
	return j.Store.EditSale(ctx, j.SaleID, func(sale store.Sale) (store.Edit, error) {
		if sale.Deleted {
			return store.Edit{}, ErrDeleted
		}
		edit := store.Edit{Settings: sale.Settings, WhileStopped: true}
		if edit.Paused = true; mostHeld > edit.MostPerUser() {
			edit.HighestLimit = int(mostHeld)
		}
		return edit, nil
	})
}

// stopWaitingForSource is for an operator who restores a sale, and so has given up on the source for now. Sales can be created
// again, and once none is stopped, nothing waits any more. If the source returns, they are compared with it while they sell.
func (j Job) stopWaitingForSource(ctx context.Context) {
	look, err := j.Store.Look(ctx, false)
	if err != nil || look.Source == "" || look.Generation != j.Store.Generation() || !isRebuilding(look.Phase) {
		return
	}
	next := store.Advance{To: store.Comparing, Tasks: string(tasks(look.Tasks).with(compareSales, true))}
	err = j.Store.ReadFeed(ctx, 0, func(page []store.Sale) error {
		if slices.ContainsFunc(page, func(s store.Sale) bool { return s.Code == store.Busy }) {
			return errEnough
		}
		return nil
	})
	if err != nil {
		next = store.Advance{To: store.Merging, Tasks: look.Tasks}
	}
	_ = j.Store.Advance(ctx, look, next) // the next Restore tries again
}
