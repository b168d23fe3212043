package seckill_test

import (
	"context"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// These tests are of a source that is a SaleStore.

func TestSaleStoreBringsBackEverySaleWhenAllElseIsGone(t *testing.T) {
	w, r := recovering(t)
	w.Redis.Freeze()
	worker, s := r.StartWithStore(), r.StartPlain()
	sizes := seckill.NewQuotas(seckill.Quota{Name: "42", Max: 3}, seckill.Quota{Name: "43", Max: 1})
	s.MustCreate(seckill.Sale{ID: "shoes", Stock: 100, PerUserLimit: 2, PayWithin: time.Hour, Quotas: sizes, EndsAt: w.Redis.Freeze().Add(time.Hour)})
	s.MustCreate(seckill.Sale{ID: "paused", Stock: 3})
	s.MustCreate(seckill.Sale{ID: "gig", Line: true})
	s.MustCreate(seckill.Sale{ID: "deleted", Stock: 3})
	size := seckill.Within(seckill.Quota{Name: "42"})
	kept := s.MustBuy("shoes", "ann", size, seckill.Quantity(2))
	broken := s.Must(s.Cancel(ctx, s.MustBuy("shoes", "bob", size).ID, seckill.NoRestock()))
	s.MustUpdate("shoes", seckill.SetStock(4), seckill.SetPerUserLimit(1), seckill.AddQuota("43", 1))
	s.MustUpdate("paused", seckill.SetPaused(true))
	s.MustBuy("deleted", "ann")
	worker.MustDrain()
	expect.Err(t, s.DeleteSale(ctx, "deleted"), nil)
	want, err := s.Statuses(ctx, "shoes", "paused", "gig")
	expect.Err(t, err, nil)
	worker.MustDrain()
	worker.Kill()
	s.Kill()
	w.Redis.Wipe()

	s = r.StartWithStore()
	s.MustDrain()

	sales := expect.Collect(t, s.Sales(ctx))
	expect.Equal(t, "sales", len(sales), len(want))
	for _, sale := range sales {
		expect.Equal(t, "the sale", sale, want[sale.ID])
	}
	s.WantCleanAudit("shoes", kept, broken)
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "shoes", Stock: 100}), seckill.ErrSaleExists)
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "deleted", Stock: 3}), seckill.ErrSaleNotFound)
	s.WantUnits("shoes", world.Units{Remaining: 2, Pending: 2})
}

func TestSaleStoreUndoesWhatStartUpCodeCreatedWithoutIt(t *testing.T) {
	w, r := recovering(t)
	tea := seckill.Sale{ID: "tea", Stock: 100}
	before := r.StartWithStore()
	before.MustCreate(tea)
	before.MustBuy("tea", "ann")
	before.MustUpdate("tea", seckill.SetStock(2))
	before.MustDrain()
	before.MustClose()
	w.Redis.Wipe()
	s := r.StartPlain()
	s.MustCreate(tea)

	r.StartWithStore()

	s.AwaitUnits("tea", world.Units{Remaining: 1, Confirmed: 1})
}

func TestSaleStoreBringsBackSettingsThatAStaleRedisLacks(t *testing.T) {
	w, r := recovering(t)
	before := r.StartWithStore()
	before.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	before.MustCreate(seckill.Sale{ID: "deleted", Stock: 1})
	before.MustDrain()
	rollBack := w.Redis.Save()
	before.MustUpdate("tea", seckill.SetStock(2))
	before.MustCreate(seckill.Sale{ID: "rice", Stock: 7})
	expect.Err(t, before.DeleteSale(ctx, "deleted"), nil)
	before.MustClose() // which saves them, as Drain does
	rollBack()
	r.Restart()

	s := r.StartWithStore()
	s.MustDrain()

	s.WantUnits("tea", world.Units{Remaining: 2})
	s.WantUnits("rice", world.Units{Remaining: 7})
	s.WantRefusal(seckill.ErrSaleNotFound, "deleted", "ann")
}

func TestNothingIsMissingOrCreatedUntilTheSaleStoreIsHeard(t *testing.T) {
	w, r := recovering(t)
	before := r.StartWithStore()
	before.MustCreate(seckill.Sale{ID: "tea", Stock: 2})
	before.MustClose()
	w.Redis.Wipe()
	r.Store.Fail(world.ErrDatabaseDown)

	s := r.StartWithStore(seckill.WithTimeout(2 * w.Hold))

	r.AwaitLoss(seckill.Loss{Err: world.ErrDatabaseDown})
	s.WantRefusal(seckill.ErrSaleBusy, "tea", "ann")
	expect.Err(t, world.FirstErr(s.Sales(ctx)), seckill.ErrSaleBusy)
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "tea", Stock: 100}), seckill.ErrSaleBusy)
	r.Store.Fail(nil)
	s.AwaitUnits("tea", world.Units{Remaining: 2})
}

func TestDrainWaitsUntilTheSaleStoreHasTheSettings(t *testing.T) {
	w, r := recovering(t)
	s := r.StartWithStore()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 100})
	s.MustDrain()
	r.Store.Fail(world.ErrDatabaseDown)
	s.MustUpdate("tea", seckill.SetStock(2))

	expect.Err(t, s.Drain(world.Within(t, w.Hold)), context.DeadlineExceeded)
	expect.Err(t, s.CreateSale(ctx, seckill.Sale{ID: "rice"}), world.ErrDatabaseDown)
	r.Store.Fail(nil)
	s.MustDrain()

	s.Kill()
	w.Redis.Wipe()
	r.StartWithStore().AwaitUnits("tea", world.Units{Remaining: 2})
}

func TestSavedSalesBelongToTheirKeyPrefix(t *testing.T) {
	w, r := recovering(t)
	s := r.StartWithStore()
	tea := seckill.Sale{ID: "tea", Stock: 2}
	s.MustCreate(tea)
	s.MustBuy("tea", "ann")
	s.MustDrain()

	other := r.StartWithStore(seckill.WithKeyPrefix(w.Redis.Prefix + ":other"))
	other.MustDrain()

	expect.Equal(t, "sales", len(expect.Collect(t, other.Sales(ctx))), 0)
	world.WantInvalid(t, other.CreateSale(ctx, tea), "keyprefix")
	world.WantInvalid(t, world.ErrOf(other.Import(ctx, tea, world.Stream())), "keyprefix")
	other.WantRefusal(seckill.ErrSaleNotFound, "tea", "bob")
}
