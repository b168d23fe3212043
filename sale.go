package seckill

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// Sale describes what is on offer. Redis keeps its times in whole milliseconds.
type Sale struct {
	// ID is up to 128 bytes of UTF-8 without NUL.
	ID string `json:"id"`
	// Stock is the total number of units, sold ones included, up to 10^12.
	Stock int64 `json:"stock"`
	// PerUserLimit is how many units one user may hold: their allowance. 0 means 1, and reads back as 1.
	PerUserLimit int `json:"per_user_limit"`
	// The sale is open from StartsAt up to, but not including, EndsAt. A zero time is no bound.
	StartsAt time.Time `json:"starts_at,omitzero"`
	EndsAt   time.Time `json:"ends_at,omitzero"`
	// PayWithin is how long an order stays Pending before it expires: at least 100 ms. With 0, orders
	// are Confirmed at once.
	PayWithin time.Duration `json:"pay_within_ns"`
	// Line lets users wait for units with [Seckiller.Join], and keeps [Seckiller.Buy] from overtaking them. It
	// cannot be changed later.
	Line bool `json:"line,omitzero"`
	// Quotas are up to 256 of the sale's own, such as its sizes, each a Name and a Max. A purchase names them with
	// [Within]. In a [SaleStatus] they have their present Max, and as Units what orders now hold.
	Quotas Quotas `json:"quotas,omitzero"`
}

// SaleStatus is a sale at one moment.
type SaleStatus struct {
	Sale
	Paused bool `json:"paused"`
	// PausedByRecovery means that the pause is recovery's, and not yours: see [Loss].
	PausedByRecovery bool `json:"paused_by_recovery,omitzero"`
	// Remaining, Pending and Confirmed count units, and add up to Stock. Remaining is negative only
	// after a Restore or a recovery has found the sale oversold.
	Remaining int64 `json:"remaining"`
	Pending   int64 `json:"pending"`
	Confirmed int64 `json:"confirmed"`
	// Now is Redis's clock, for countdowns.
	Now time.Time `json:"now"`

	// Waiting is how many users are in the sale's Line.
	Waiting int64 `json:"waiting,omitzero"`
	// DrawSeed decides the order of those who joined before the sale first opened, and is empty until then.
	// DrawHash is the SHA-256 of that text, in hexadecimal, and is known from the start.
	DrawHash string `json:"draw_hash,omitzero"`
	DrawSeed string `json:"draw_seed,omitzero"`
}

// settings checks the sale. They have a new seed each time, if it has a line.
func (sale Sale) settings() (model.Settings, error) {
	changes := []SaleChange{SetStock(sale.Stock), SetPerUserLimit(sale.PerUserLimit), SetPayWithin(sale.PayWithin), SetWindow(sale.StartsAt, sale.EndsAt)}
	var previous string
	for quota := range sale.Quotas.All() {
		if quota.Name == previous && previous != "" {
			return model.Settings{}, model.Invalidf("Quota.Name %.128q is given twice", quota.Name)
		}
		changes, previous = append(changes, SetQuota(quota.Name, quota.Max)), quota.Name
	}
	edit, err := applyChanges(store.Sale{Settings: model.Settings{ID: sale.ID}}, changes)
	if sale.Line {
		edit.Seed = model.NewSeed()
	}
	return edit.Settings, cmp.Or(model.CheckSaleID(sale.ID), err)
}

func publicStatus(s store.Sale) SaleStatus {
	if s.Code != store.OK {
		return SaleStatus{Sale: Sale{ID: s.ID}}
	}
	status := SaleStatus{
		Sale: Sale{
			ID: s.ID, Stock: s.Total, PerUserLimit: s.PerUserLimit, PayWithin: time.Duration(s.PayWithin) * time.Millisecond,
			StartsAt: model.DecodeBound(s.StartsAt), EndsAt: model.DecodeBound(s.EndsAt),
		},
		Paused: s.Paused || s.IsHeld, PausedByRecovery: s.IsHeld && !s.Paused,
		Remaining: s.Remaining, Pending: s.Pending, Confirmed: s.Held() - s.Pending, Now: s.Now,
	}
	var quotas []Quota
	for name, count := range s.OwnQuotas {
		quotas = append(quotas, Quota{Name: name, Max: count.Limit, Units: int(count.Used)})
	}
	status.Quotas = NewQuotas(quotas...)
	if s.Seed != "" {
		status.Line, status.Waiting, status.DrawHash = true, s.Waiting, model.DrawHash(s.Seed)
		if s.IsDrawn {
			status.DrawSeed = s.Seed
		}
	}
	return status
}

// CreateSale puts a sale on offer. If the ID is or was in use it returns [ErrSaleExists] and changes
// nothing, so start-up code may call it every time.
//
// With an [OrderSource], it fails if it cannot ask that. A sale that Redis lacks and that has saved orders is rebuilt from
// them, with the given stock or the one that its newest order records, whichever is lower. That is [ErrSaleExists] too.
func (s *Seckiller) CreateSale(ctx context.Context, sale Sale) error {
	return s.do(ctx, &Event{Op: "CreateSale", SaleID: sale.ID}, func() error {
		settings, err := sale.settings()
		if err != nil {
			return err
		}
		return s.recovery.CreateSale(ctx, settings)
	})
}

// Status returns a sale's settings and counts. It is cheap enough for every page view: concurrent
// calls share a trip to Redis, yet each sees every write that finished before it began.
func (s *Seckiller) Status(ctx context.Context, saleID string) (SaleStatus, error) {
	return call(ctx, s, run.Lookups, &Event{Op: "Status", SaleID: saleID}, func() (SaleStatus, error) { return s.readSale(ctx, saleID) })
}

func (s *Seckiller) readSale(ctx context.Context, saleID string) (SaleStatus, error) {
	if err := model.CheckSaleID(saleID); err != nil {
		return SaleStatus{}, err
	}
	p := s.partitionFor(saleID)
	sale, err := p.statuses.Do(ctx, saleID)
	if err != nil {
		return SaleStatus{}, err
	}
	if p.store.AskFor(sale); sale.Code != store.OK {
		return SaleStatus{}, sale.Code.Err()
	}
	return publicStatus(sale), nil
}

// Statuses is [Seckiller.Status] for up to 1,000 sales, in one trip to each partition unless they own thousands of
// quotas. Sales that do not exist are left out. So is one that is busy or damaged, and the others then come with its error.
func (s *Seckiller) Statuses(ctx context.Context, saleIDs ...string) (map[string]SaleStatus, error) {
	return call(ctx, s, run.Lookups, &Event{Op: "Statuses"}, func() (map[string]SaleStatus, error) {
		if len(saleIDs) > model.MaxStatuses {
			return nil, model.Invalidf("there are %d sale IDs, and the limit is %d", len(saleIDs), model.MaxStatuses)
		}
		wanted := map[*partition][]string{}
		for _, id := range saleIDs {
			if err := model.CheckSaleID(id); err != nil {
				return nil, err
			}
			wanted[s.partitionFor(id)] = append(wanted[s.partitionFor(id)], id)
		}
		var mu sync.Mutex
		statuses := make(map[string]SaleStatus, len(saleIDs))
		return statuses, s.eachPartition(func(p *partition) error {
			if len(wanted[p]) == 0 {
				return nil
			}
			sales, err := p.store.ReadSales(ctx, wanted[p])
			mu.Lock()
			defer mu.Unlock()
			for _, sale := range sales {
				if p.store.AskFor(sale); sale.Code == store.OK {
					statuses[sale.ID] = publicStatus(sale)
				} else if sale.Code != store.NotFound && err == nil {
					err = fmt.Errorf("sale %q: %w", sale.ID, sale.Code.Err())
				}
			}
			return err
		})
	})
}

// Sales walks over all sales but the deleted ones, in no particular order, a page at a time. A sale
// that is busy or damaged comes with only its ID and [ErrSaleBusy] or [ErrSaleDamaged], and the walk
// may go on. An error that comes without an ID ends it. If a whole partition is damaged or out of
// reach, the other partitions' sales come first.
func (s *Seckiller) Sales(ctx context.Context) iter.Seq2[SaleStatus, error] {
	return walk(ctx, s, func(emit func(SaleStatus, error) error) error {
		return s.eachSale(ctx, func(sale store.Sale) error { return emit(publicStatus(sale), sale.Code.Err()) })
	})
}

func (s *Seckiller) eachSale(ctx context.Context, visit func(store.Sale) error) error {
	return s.inTurn(func(p *partition) error {
		seen := map[string]bool{} // one that changes meanwhile comes again
		err := p.store.ReadFeed(ctx, 0, func(page []store.Sale) error {
			for _, sale := range slices.DeleteFunc(page, func(sale store.Sale) bool { return sale.Code == store.NotFound || seen[sale.ID] }) {
				seen[sale.ID] = true
				if err := visit(sale); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil && p.store.Position().Phase == store.Listing {
			return fmt.Errorf("%w: Redis may have lost sales, and the source has not been heard yet", ErrSaleBusy)
		}
		return err
	})
}
