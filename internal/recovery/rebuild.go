package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// rebuildsAtOnce keeps a big sale, or one whose source hangs, from holding up the others.
const rebuildsAtOnce = 4

// What an operator is told of a sale that recovery could not vouch for.
var (
	errUncovered = errors.New("seckill: Redis may have lost orders that no running instance remembers, and there is no source of saved orders " +
		"to ask; check the sale against your records, restore it if need be, and then resume it")
	errPlacesLost = errors.New("seckill: places in the sale's line may be lost; if it is paused, ask users to join again, and then resume it")
)

// rebuilder brings a partition's sales back after a roll call. One instance at a time does that, under a lease.
type rebuilder struct {
	*member
	claimant *store.Claimant

	generation string
	isListed   bool            // the SaleStore has been heard in that generation
	done       map[string]bool // the sales that were rebuilt or compared in it
	retryAt    time.Time

	working sync.Map // the sales whose rebuilds are under way
}

func (r *rebuilder) isAt(saleID string) bool {
	_, ok := r.working.Load(saleID)
	return ok
}

func (r *rebuilder) work() {
	look := *r.lastLook.Load()
	switch {
	case look.Phase == store.Calling || time.Now().Before(r.retryAt):
	case look.Source != "" && r.Orders == nil && r.Enabled:
		if isRebuilding(look.Phase) && look.Now.Sub(look.Call.Started) > 5*r.Hold {
			r.warn("seckill: sales are stopped until an instance with the source of saved orders has rebuilt them",
				errors.New("start one, or bring each sale back with Restore"))
		}
	default:
		if err := r.rebuildAll(r.Scope.Open); err != nil && !errors.Is(err, store.ErrLeaseTaken) {
			r.retryAt = time.Now().Add(r.Hold / 2)
			r.warn("seckill: cannot rebuild the sales; it is tried again", err)
		}
	}
}

func (r *rebuilder) rebuildAll(ctx context.Context) error {
	p, err := r.store.Steady(ctx)
	if err != nil {
		return err
	}
	lease, err := r.claimant.Claim(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = r.claimant.Release(r.Scope.Alive, lease) }() // or else it will be taken over
	look, err := p.Look(ctx, false)
	if err != nil || look.Generation != p.Generation() {
		return err
	}
	if look.Generation != r.generation || look.Phase == store.Running {
		r.generation, r.isListed, r.done = look.Generation, false, map[string]bool{}
	}
	if look.Phase == store.Running {
		return r.rebuildEach(ctx, p, look, nil)
	}

	if r.Sales != nil && !r.isListed {
		if err := r.mergeSavedSales(ctx, p); err != nil {
			r.reportFailure("", isRebuilding(look.Phase), err)
			return err
		}
		r.isListed = true
	}
	if look.Phase == store.Listing {
		if err := p.Advance(ctx, look, store.Advance{To: store.Merging, Tasks: look.Tasks}); err != nil {
			return err
		}
		look.Phase = store.Merging
	}
	var ids []string
	err = p.ReadFeed(ctx, 0, func(page []store.Sale) error {
		for _, sale := range page {
			if sale.Code == store.Busy || (r.Orders != nil && tasks(look.Tasks).has(compareSales) && !sale.Deleted) {
				ids = append(ids, sale.ID)
			}
		}
		return nil
	})
	if err == nil {
		err = r.rebuildEach(ctx, p, look, ids)
	}
	if err != nil {
		return err
	}
	defer r.store.Doubt()
	return p.Advance(ctx, look, store.Advance{To: store.Running})
}

// reportFailure leaves it to the log if nothing is stopped, since a comparison that fails is no sign of a loss.
func (r *rebuilder) reportFailure(saleID string, isStopped bool, err error) {
	if isStopped && r.Scope.Open.Err() == nil && !errors.Is(err, store.ErrInterrupted) {
		r.OnLoss(r.store.Name(), Loss{SaleID: saleID, Err: err})
	}
}

// mergeSavedSales brings back the settings that the SaleStore has. A sale that Redis lacks comes back stopped.
func (r *rebuilder) mergeSavedSales(ctx context.Context, p store.Partition) error {
	return run.Pages(ctx, r.guard(), r.SourceTimeout, store.PageSize, r.Sales.All, func(page []model.Settings) error {
		own := slices.DeleteFunc(slices.Clone(page), func(s model.Settings) bool { return r.memberFor(s.ID) != r.member })
		merged, err := p.MergeSettings(ctx, own, true)
		for _, settings := range merged {
			if !settings.Deleted {
				r.losses.note(settings.ID, nil)
			}
		}
		return err
	})
}

// rebuildEach takes the sales that are in demand first, also those that come to be so meanwhile.
func (r *rebuilder) rebuildEach(ctx context.Context, p store.Partition, look store.Look, ids []string) error {
	var mu sync.Mutex
	var failure error
	begun, demand := map[string]bool{}, look.Demand
	seen := r.lastLook.Load()
	next := func() (string, bool) {
		mu.Lock()
		defer mu.Unlock()
		if latest := r.lastLook.Load(); latest != seen && len(ids) > 0 {
			seen, demand = latest, latest.Demand
		}
		for _, list := range []*[]string{&demand, &ids} {
			for len(*list) > 0 && !errors.Is(failure, store.ErrInterrupted) && ctx.Err() == nil {
				id := (*list)[0]
				if *list = (*list)[1:]; !begun[id] && (list == &demand || !r.done[id]) {
					begun[id] = true
					return id, true
				}
			}
		}
		return "", false
	}

	var workers sync.WaitGroup
	for range rebuildsAtOnce {
		workers.Go(func() {
			for id, ok := next(); ok; id, ok = next() {
				err := r.rebuild(ctx, p, look, id)
				mu.Lock()
				if r.done[id] = err == nil; failure == nil || errors.Is(err, store.ErrInterrupted) {
					failure = err
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return cmp.Or(failure, ctx.Err())
}

// rebuild merges the source into a sale, and resumes the sale if recovery has stopped it.
func (r *rebuilder) rebuild(ctx context.Context, p store.Partition, look store.Look, id string) error {
	r.working.Store(id, true)
	defer r.working.Delete(id)
	sale, err := p.ReadSale(ctx, id)
	if err != nil {
		return err
	}
	if !sale.HasSettings() || sale.Deleted || sale.IsRestoring || sale.Code == store.Damaged {
		_, err := p.Resume(ctx, id, false) // which only ends the demand for it
		return err
	}
	owed, isStopped := tasks(look.Tasks), sale.Code == store.Busy
	var inSink stages
	if isStopped && owed.has(requeue) {
		inSink = stages{}
	}
	var newest model.Order
	var mostHeld int64
	if r.Orders != nil {
		open := func(ctx context.Context) iter.Seq2[model.Order, error] { return r.Orders(ctx, id) }
		err = eachSaved(ctx, r.guard(), r.SourceTimeout, id, open, func(page []model.Order) error {
			merged, err := p.MergeOrders(ctx, page, store.Merge{})
			r.losses.noteAll(merged.Effects)
			inSink.note(page)
			newest, mostHeld = newestOf(newest, page, sale.Now), max(mostHeld, merged.MostHeld)
			return err
		})
	}
	if err == nil && isStopped {
		err = r.prepareToResume(ctx, p, look, id, newest, mostHeld, inSink)
	}
	if err != nil {
		err = fmt.Errorf("sale %q: %w", id, err)
		r.reportFailure(id, isStopped, err)
		return err
	}

	var doubt error
	var hold bool
	switch {
	case !isStopped:
	case mustPause(look, sale):
		doubt, hold = errUncovered, true
	case owed.has(placesLost) && sale.Seed != "" && !sale.EndedBy(sale.Now):
		// Nobody must be served from a short line. One that has opened has served its draw already.
		doubt, hold = errPlacesLost, !sale.IsDrawn && sale.StartsAt != nil && *sale.StartsAt > look.Call.Started.UnixMilli()
	}
	if sale, err = p.Resume(ctx, id, hold); err == nil {
		r.report(sale, r.losses.take(id), doubt)
	}
	return err
}

// mustPause reports whether nothing can vouch for a sale that still has something to lose: its units, or its holds.
func mustPause(look store.Look, sale store.Sale) bool {
	return tasks(look.Tasks).has(pauseSales) && (!sale.EndedBy(sale.Now) || sale.Pending > 0)
}

func (r *rebuilder) prepareToResume(ctx context.Context, p store.Partition, look store.Look, id string, newest model.Order, mostHeld int64, inSink stages) error {
	sale, err := p.ReadSale(ctx, id)
	if err == nil && newest.ID != 0 {
		sale, err = followOrders(ctx, p, sale, newest, mostHeld)
	}
	// In recovery's pause, the holds wait for a Restore, which may bring their extensions.
	if err == nil && sale.Pending > 0 && !sale.IsHeld && !mustPause(look, sale) {
		err = expireOverdue(ctx, p, sale, look.Call.Started)
	}
	if err == nil && inSink != nil {
		err = requeueLacking(ctx, p, sale, inSink, func(int) {})
	}
	return err
}

// newestOf returns the order that changed last, and of several the one with the lowest stock. A time that is yet to
// come says only that the clock was wrong.
func newestOf(newest model.Order, orders []model.Order, now time.Time) model.Order {
	for _, o := range orders {
		isLater := cmp.Or(o.UpdatedAt.Compare(newest.UpdatedAt), cmp.Compare(newest.SaleStock, o.SaleStock)) > 0
		if isLater && !o.UpdatedAt.After(now) {
			newest = o
		}
	}
	return newest
}

// followOrders takes from a sale's orders what they know better than its settings: those may be older, or only start-up
// code's, after all else was lost. Each order records the stock. The lower figure stands, so that no cut is undone, but what
// was sold of a restock is no surplus. Nor is it an offence to hold what an earlier limit allowed.
func followOrders(ctx context.Context, p store.Partition, sale store.Sale, newest model.Order, mostHeld int64) (store.Sale, error) {
	if newest.SaleStock != sale.Total { // Redis may have a later one than the source
		err := p.EachOrder(ctx, sale, func(page []model.Order) error {
			newest = newestOf(newest, page, sale.Now)
			return nil
		})
		if err != nil {
			return sale, err
		}
	}
	isCreatedAgain := sale.Version == sale.Created && newest.CreatedAt.UnixMilli() <= sale.Created
	isOutdated := newest.UpdatedAt.UnixMilli() > sale.Version && !newest.Imported
	if sale.Version == migratedVersion || (!isCreatedAgain && !isOutdated) {
		return sale, nil
	}
	next := sale.Settings
	if total := min(max(sale.Total, sale.Held()), newest.SaleStock); total != sale.Total {
		next.Stock = total + sale.WrittenOff
	}
	if isCreatedAgain && mostHeld > sale.MostPerUser() {
		next.HighestLimit = int(mostHeld)
	}
	if next.Stock == sale.Stock && next.HighestLimit == sale.HighestLimit {
		return sale, nil
	}
	next.Version++ // and no more, so that the settings which were lost stand if they turn up
	if _, err := p.MergeSettings(ctx, []model.Settings{next}, false); err != nil {
		return sale, err
	}
	return p.ReadSale(ctx, sale.ID)
}

// migratedVersion is that of settings which came from an earlier format, and so says nothing of their time.
const migratedVersion = 1

// expireOverdue expires the holds that were overdue before a stop. They may have expired, and their units been sold again,
// in what was lost, so no late payment must find them Pending. Those that the line made are left to the sweep, which knows
// whether their users have been told.
func expireOverdue(ctx context.Context, p store.Partition, sale store.Sale, stoppedAt time.Time) error {
	return p.EachOrder(ctx, sale, func(page []model.Order) error {
		page = slices.DeleteFunc(page, func(o model.Order) bool {
			return o.State != model.Pending || o.ExpiresAt.After(stoppedAt) || strings.HasPrefix(o.Key, model.LineKeyPrefix)
		})
		for i := range page {
			page[i].State, page[i].UpdatedAt, page[i].SaleStock = model.Expired, sale.Now, sale.Total
		}
		return store.InPages(page, func(overdue []model.Order) error {
			_, err := p.MergeOrders(ctx, overdue, store.Merge{Queue: true})
			return err
		})
	})
}

// expireWaiting expires at once the overdue holds that recovery's pause has kept, whose units would pass for a surplus
// until the sweep comes back to them. Extending a hold to its own deadline does that if it is due, and nothing otherwise.
func expireWaiting(ctx context.Context, p store.Partition, sale store.Sale) (store.Sale, error) {
	err := p.EachOrder(ctx, sale, func(page []model.Order) error {
		var changes []store.Change
		for _, o := range page {
			if o.State == model.Pending && !o.ExpiresAt.After(sale.Now) {
				changes = append(changes, store.Change{ID: o.ID, Action: store.Extend, Until: o.ExpiresAt})
			}
		}
		return store.InPages(changes, func(changes []store.Change) error {
			_, err := p.ChangeOrders(ctx, changes)
			return err
		})
	})
	if err != nil {
		return sale, err
	}
	return p.ReadSale(ctx, sale.ID)
}
