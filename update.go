package seckill

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// SaleChange is one change for [Seckiller.UpdateSale].
type SaleChange func(*saleUpdate) error

// saleUpdate is a sale's settings on their way to being changed.
type saleUpdate struct {
	store.Edit
	// limits has what the host sees, after write-offs: of each quota that was changed, and under "" of the stock.
	limits map[string]int64
	sale   store.Sale
}

func (u *saleUpdate) set(name string, units int64) {
	u.limits[name], u.Floors = units, append(u.Floors, name)
}

// add has no floor for a raise, since an oversold sale may gain units even if they are too few.
func (u *saleUpdate) add(name string, units int64) {
	if _, ok := u.limits[name]; !ok {
		if u.limits[name] = u.sale.OwnQuotas[name].Limit; name == "" {
			u.limits[name] = u.sale.Total
		}
	}
	if u.limits[name] += units; units < 0 {
		u.Floors = append(u.Floors, name)
	}
}

// SetStock sets the total number of units, those already held included. Fewer than are held is
// [ErrInvalid].
func SetStock(total int64) SaleChange {
	return func(u *saleUpdate) error {
		u.set("", total)
		return model.CheckUnits("Stock", total, 0)
	}
}

// AddStock adds units to the stock as it then stands, so that two restocks at once both count. A negative
// number takes units away, and going below those that are held is [ErrInvalid].
//
// It is not safe to repeat: after [ErrOutcomeUnknown], look at the Stock first.
func AddStock(units int64) SaleChange {
	return func(u *saleUpdate) error {
		u.add("", units)
		return model.CheckUnits("AddStock's units", units, -model.MaxUnits)
	}
}

// SetQuota sets the Max of one of the sale's own quotas, and adds that if it is new. Less than orders hold under
// the name is [ErrInvalid]. A raise goes first to those who wait for it.
func SetQuota(name string, max int64) SaleChange {
	return func(u *saleUpdate) error {
		if err := cmp.Or(model.CheckQuotaName(name), model.CheckUnits("Quota.Max", max, 0)); err != nil {
			return err
		}
		u.set(name, max)
		return nil
	}
}

// AddQuota is [AddStock] for one of the sale's own quotas. A name that the sale does not own is [ErrInvalid]. The
// stock is a limit of its own, so restock a size with both.
func AddQuota(name string, units int64) SaleChange {
	return func(u *saleUpdate) error {
		if err := cmp.Or(model.CheckQuotaName(name), model.CheckUnits("AddQuota's units", units, -model.MaxUnits)); err != nil {
			return err
		}
		_, isOwn := u.Quotas[name]
		if _, isSet := u.limits[name]; !isOwn && !isSet && u.sale.HasSettings() {
			return model.Invalidf("the sale has no quota %q of its own; SetQuota adds one", name)
		}
		u.add(name, units)
		return nil
	}
}

// SetPerUserLimit sets how many units one user may hold, where 0 means 1. It applies to later purchases
// and late payments. Users who are now over it keep their orders.
func SetPerUserLimit(units int) SaleChange {
	return func(u *saleUpdate) error {
		if units < 0 {
			return model.Invalidf("PerUserLimit is %d, and must not be negative", units)
		}
		if u.PerUserLimit = max(units, 1); u.PerUserLimit < u.sale.PerUserLimit {
			u.HighestLimit = max(u.HighestLimit, u.sale.PerUserLimit)
		}
		return nil
	}
}

// SetPayWithin sets how long later orders stay Pending, or with 0 has them Confirmed at once. Earlier
// orders keep their deadlines.
func SetPayWithin(d time.Duration) SaleChange {
	return func(u *saleUpdate) error {
		if u.PayWithin = d.Milliseconds(); d != 0 && d < model.MinPayWithin {
			return model.Invalidf("PayWithin is %v, and must be 0 or at least %v; it is a time.Duration, such as 10 * time.Minute", d, model.MinPayWithin)
		}
		return nil
	}
}

// SetWindow sets both StartsAt and EndsAt. A zero time is no bound.
func SetWindow(startsAt, endsAt time.Time) SaleChange {
	return func(u *saleUpdate) error { return cmp.Or(SetStartsAt(startsAt)(u), SetEndsAt(endsAt)(u)) }
}

// SetStartsAt sets when the sale opens, and leaves its EndsAt as it then stands. A zero time is no bound.
func SetStartsAt(t time.Time) SaleChange {
	return func(u *saleUpdate) error {
		u.StartsAt = model.EncodeBound(t)
		return model.CheckTime("StartsAt", t)
	}
}

// SetEndsAt sets when the sale closes, and leaves its StartsAt as it then stands. A zero time is no bound.
func SetEndsAt(t time.Time) SaleChange {
	return func(u *saleUpdate) error {
		u.EndsAt = model.EncodeBound(t)
		return model.CheckTime("EndsAt", t)
	}
}

// SetPaused stops or resumes purchases. Orders can still be paid, cancelled and expire meanwhile. It also takes
// over a pause that recovery has made.
func SetPaused(paused bool) SaleChange {
	return func(u *saleUpdate) error {
		if u.Paused = paused; u.sale.IsHeld {
			u.Releases = u.sale.Releases + 1
		}
		return nil
	}
}

// UpdateSale applies all of its changes or none, and returns the sale as they left it.
//
// With no changes it serves as a readiness check. It takes a purchase's way to Redis and its replicas, so
// it fails whenever this instance cannot sell, but not because the sale is paused, over or sold out.
func (s *Seckiller) UpdateSale(ctx context.Context, saleID string, changes ...SaleChange) (SaleStatus, error) {
	return call(ctx, s, run.Operations, &Event{Op: "UpdateSale", SaleID: saleID}, func() (SaleStatus, error) {
		// What is wrong whatever the sale has needs no trip.
		_, err := applyEach(store.Sale{}, changes)
		if err = cmp.Or(model.CheckSaleID(saleID), err); err != nil {
			return SaleStatus{}, err
		}
		p := s.partitionFor(saleID).store
		var sale store.Sale
		if len(changes) == 0 {
			sale, err = p.CheckReady(ctx, saleID)
		} else {
			sale, err = p.EditSale(ctx, saleID, func(sale store.Sale) (store.Edit, error) {
				if p.AskFor(sale); sale.Code != store.OK {
					return store.Edit{}, sale.Code.Err()
				}
				if err := readNewQuotas(ctx, p, &sale, changes); err != nil {
					return store.Edit{}, err
				}
				return applyChanges(sale, changes)
			})
		}
		if err = cmp.Or(err, sale.Code.Err()); err != nil {
			return SaleStatus{}, err
		}
		return publicStatus(sale), nil
	})
}

// readNewQuotas adds to a sale the counts of the names that the changes make its own, which orders may have used before.
func readNewQuotas(ctx context.Context, p store.Partition, sale *store.Sale, changes []SaleChange) error {
	u, err := applyEach(*sale, changes)
	names := slices.DeleteFunc(slices.Collect(maps.Keys(u.limits)), func(name string) bool {
		_, isOwn := sale.Quotas[name]
		return isOwn || name == ""
	})
	if err != nil || len(names) == 0 {
		return err
	}
	counts, err := p.ReadQuotas(ctx, []store.QuotaNames{{SaleID: sale.ID, Names: names}})
	if sale.OwnQuotas == nil {
		sale.OwnQuotas = map[string]model.QuotaCount{}
	}
	for i := 0; i < len(names) && err == nil; i++ {
		sale.OwnQuotas[names[i]], err = counts[0].Of(names[i])
	}
	return err
}

func applyEach(sale store.Sale, changes []SaleChange) (saleUpdate, error) {
	u := saleUpdate{Edit: store.Edit{Settings: sale.Settings}, limits: map[string]int64{}, sale: sale}
	for _, change := range changes {
		if change == nil {
			return u, model.Invalidf("a SaleChange is nil")
		}
		if err := change(&u); err != nil {
			return u, err
		}
		if len(u.limits) > model.MaxSaleQuotas+1 {
			return u, errTooManyQuotas
		}
	}
	return u, nil
}

var errTooManyQuotas = model.Invalidf("a sale may own up to %d Quotas", model.MaxSaleQuotas)

// applyChanges returns the settings that the changes make of a sale's.
func applyChanges(sale store.Sale, changes []SaleChange) (store.Edit, error) {
	u, err := applyEach(sale, changes)
	if err != nil {
		return store.Edit{}, err
	}
	u.Quotas = maps.Clone(u.Quotas)
	for name, units := range u.limits {
		what, count := "Stock", model.QuotaCount{Used: sale.Held(), WrittenOff: sale.WrittenOff}
		if name != "" {
			what, count = "the Max of quota "+strconv.Quote(name), sale.OwnQuotas[name]
		}
		if units < count.Used && slices.Contains(u.Floors, name) {
			return store.Edit{}, model.Invalidf("%s would be %d, and orders hold %d units", what, units, count.Used)
		}
		if err := model.CheckUnits(what, units, 0); err != nil {
			return store.Edit{}, err
		}
		if name == "" {
			u.Stock = units + count.WrittenOff
		} else if u.Quotas == nil {
			u.Quotas = map[string]int64{name: units + count.WrittenOff}
		} else {
			u.Quotas[name] = units + count.WrittenOff
		}
	}
	if len(u.Quotas) > model.MaxSaleQuotas {
		return store.Edit{}, errTooManyQuotas
	}
	return u.Edit, model.CheckWindow(model.DecodeBound(u.StartsAt), model.DecodeBound(u.EndsAt))
}
