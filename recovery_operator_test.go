package seckill_test

import (
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestSaleIsNotDeletedBeforeItsOrdersThatCameBackAreSaved(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
	rice := w.CreateNeighbour(s, w.Redis.Partition("tea"), seckill.Sale{Stock: 10})
	rollBack := w.Redis.Save()
	s.Must(s.Confirm(ctx, s.MustBuy("tea", "ann").ID))
	bob := s.MustBuy(rice, "bob")

	r.Through("tea", rollBack)

	expect.Err(t, s.DeleteSale(ctx, rice), seckill.ErrSaleBusy)
	w.Start().MustDrain()
	expect.Equal(t, "saved", w.Sink.Has(bob), true)
	expect.Err(t, s.DeleteSale(ctx, rice), nil)
}

func TestRestoreThatHasFinishedStaysSoThoughRedisGoesBackIntoIt(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	sale := seckill.Sale{ID: "tea", Stock: 10}
	s.MustCreate(sale)
	held, release := s.Client.HoldIf(func(c testenv.Command) bool { return c.Runs("manage") && c.Mentions("restored") })
	restored := world.InBackground(func() error { return world.ErrOf(s.Restore(ctx, sale, world.Stream())) })
	expect.Receive(t, held)
	rollBack := w.Redis.Save()
	release()
	expect.Err(t, expect.Receive(t, restored), nil)
	s.MustUpdate("tea", seckill.SetPaused(false))
	s.MustBuy("tea", "ann")

	r.Through("tea", rollBack)

	s.MustBuy("tea", "bob")
	s.WantUnits("tea", world.Units{Remaining: 8, Confirmed: 2})
}

func TestEndOfRecoverysPauseOutlastsTheNextFailover(t *testing.T) {
	w, r := recovering(t)
	s, dead := r.StartPlain(), r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	dead.Kill()
	r.Through("tea", r.Restart)
	expect.Equal(t, "paused by recovery", s.MustStatus("tea").PausedByRecovery, true)
	rollBack := w.Redis.Save()
	s.MustUpdate("tea", seckill.SetPaused(false))
	s.MustBuy("tea", "ann")

	r.Through("tea", rollBack)

	s.MustBuy("tea", "bob")
	s.WantUnits("tea", world.Units{Remaining: 8, Confirmed: 2})
}
