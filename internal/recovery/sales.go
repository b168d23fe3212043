package recovery

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// ErrDeleted is for an attempt to create a sale again. Start-up code that takes ErrSaleExists for success can tell.
var ErrDeleted = fmt.Errorf("%w, by a sale that was deleted: %w", model.ErrSaleExists, model.ErrSaleNotFound)

// startUpTime is for how long after Redis was found empty the hosts' start-up code is taken to be running.
const startUpTime = time.Minute

// CreateSale creates a sale, unless Redis has only lost it. If there are orders of it anywhere, it is rebuilt from them,
// and the result is [model.ErrSaleExists].
func (in *Instance) CreateSale(ctx context.Context, settings model.Settings) error {
	m := in.memberFor(settings.ID)
	for {
		sale, err := m.awaitSale(ctx, settings.ID, func(s store.Sale) bool { return s.HasSettings() || s.NewestBlock == "" })
		switch {
		case err != nil:
			return err
		case sale.Deleted:
			return ErrDeleted
		case sale.HasSettings() || sale.IsRestoring || sale.Code == store.Damaged:
			return model.ErrSaleExists
		case sale.Code == store.Busy && sale.NewestBlock == "":
			return fmt.Errorf("%w: Redis may have lost it, and the source of saved orders has not been heard yet", model.ErrSaleBusy)
		}

		hasOrders := sale.NewestBlock != ""
		if !hasOrders {
			if hasOrders, err = m.hasSavedOrders(ctx, settings.ID); err != nil {
				return err
			}
		}
		// An instance that cannot ask the source leaves that to one that can. A SaleStore has been asked already.
		look := m.lastLook.Load()
		othersMustAsk := m.Enabled && m.Orders == nil && look.Source == store.OrderSource
		mayBeLost := othersMustAsk && !m.Operator && look.Call.Count == 0 && sale.Now.Sub(look.Call.Started).Abs() < startUpTime
		created, err := m.store.CreateSale(ctx, sale, settings, hasOrders || mayBeLost)
		if err != nil {
			return err
		}
		if !created {
			continue
		}
		if !hasOrders && !othersMustAsk {
			return nil
		}
		m.store.Demand(settings.ID)
		if sale, err = m.awaitSale(ctx, settings.ID, store.Sale.HasSettings); err == nil && (hasOrders || sale.Held() > 0) {
			return model.ErrSaleExists
		}
		return nil
	}
}

// awaitSale reads a sale, and waits for up to one timeout while recovery keeps it busy, if that is worth waiting for.
func (m *member) awaitSale(ctx context.Context, id string, isWorthWaiting func(store.Sale) bool) (store.Sale, error) {
	for start, wait := time.Now(), time.Millisecond; ; wait = min(2*wait, m.Hold/20) {
		sale, err := m.store.ReadSale(ctx, id)
		if err != nil || sale.Code != store.Busy || sale.IsRestoring || !isWorthWaiting(sale) || time.Since(start) > m.Timeout {
			return sale, err
		}
		if sale.HasSettings() {
			m.store.Demand(id)
		}
		if err := m.Scope.Check(ctx); err != nil {
			return sale, err
		}
		m.store.Doubt()
		run.Pause(ctx, wait)
	}
}

var errEnough = errors.New("one is enough")

// yieldsAny reports whether the host's sequence has anything.
func yieldsAny[T any](ctx context.Context, in *Instance, open func(context.Context) iter.Seq2[T, error]) (bool, error) {
	err := run.Pages(ctx, in.guard(), in.SourceTimeout, 1, open, func([]T) error { return errEnough })
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}

func (in *Instance) hasSavedOrders(ctx context.Context, saleID string) (bool, error) {
	if in.Orders == nil {
		return false, nil
	}
	if in.Sales != nil {
		if err := in.callStore(ctx, func(ctx context.Context) error { return in.Sales.Claim(ctx, saleID) }); err != nil {
			return false, fmt.Errorf("seckill: saving the sale: %w", err)
		}
	}
	return yieldsAny(ctx, in, func(ctx context.Context) iter.Seq2[model.Order, error] { return in.Orders(ctx, saleID) })
}

func (in *Instance) checkStoreIsEmpty() bool {
	if in.Sales == nil {
		return true
	}
	hasAny, err := yieldsAny(in.Scope.Open, in, in.Sales.All)
	return err == nil && !hasAny
}

func (in *Instance) callStore(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, in.SourceTimeout)
	defer cancel()
	done := make(chan error, 1)
	in.guard().Go(func() error { return call(ctx) }, func(err error) { done <- err })
	return run.Await(ctx, done)
}

// SaveSettings returns once the SaleStore, if the instance has one, has all the settings that a partition has now.
func (in *Instance) SaveSettings(ctx context.Context, partition int) error {
	if in.Sales == nil {
		return nil
	}
	return in.members[partition].saveSettings(ctx)
}

func (m *member) saveSettings(ctx context.Context) error {
	p, err := m.store.Steady(ctx)
	if err != nil {
		return err
	}
	return m.saveSettingsWith(ctx, p)
}

// saveSettingsWith needs no lease, since the store keeps the latest of whatever it is given.
func (m *member) saveSettingsWith(ctx context.Context, p store.Partition) error {
	feed, saved, err := p.ReadSaved(ctx)
	if err != nil || feed <= saved {
		return err
	}
	err = p.ReadFeed(ctx, saved, func(page []store.Sale) error {
		last := page[len(page)-1].Feed
		var settings []model.Settings
		for _, sale := range slices.DeleteFunc(page, func(s store.Sale) bool { return !s.HasSettings() || s.Code == store.Damaged }) {
			settings = append(settings, sale.Settings)
		}
		err := m.callStore(ctx, func(ctx context.Context) error { return m.Sales.Save(ctx, settings) })
		if errors.Is(err, model.ErrInvalid) { // the others were saved, and no retry will mend this one
			m.Log.Warn("seckill: the SaleStore refuses a sale", err)
		} else if err != nil {
			return err
		}
		saved = last
		return p.MarkSaved(ctx, last)
	})
	if err == nil && saved < feed {
		err = p.MarkSaved(ctx, feed)
	}
	return err
}
