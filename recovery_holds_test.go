package seckill_test

import (
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// These tests are of holds whose extension or expiry Redis has lost, and no running instance remembers.

// lostExtension is a hold of a minute, which an instance has extended to ten before it saved that and closed.
type lostExtension struct {
	*world.Instance
	w        *world.World
	sale     seckill.Sale
	extended seckill.Order
}

// loseExtension has Redis forget when the hold is of the given age.
func loseExtension(w *world.World, r *world.Recovery, age time.Duration, sale seckill.Sale, opts ...seckill.Option) lostExtension {
	w.Redis.Freeze()
	s := r.StartPlain(append(opts, seckill.WithOrderSink(w.Sink))...)
	sale.ID, sale.Stock, sale.PayWithin = "tea", 1, time.Minute
	s.MustCreate(sale)
	order := s.MustBuy("tea", "ann")
	s.MustDrain()
	rollBack := w.Redis.Save()
	visitor := r.StartPlain()
	extended := visitor.Must(visitor.Extend(ctx, order.ID, order.CreatedAt.Add(10*time.Minute)))
	visitor.MustClose()
	s.MustDrain()
	reconnect := s.CutOff()
	w.Redis.Advance(age)
	r.Through("tea", func() { rollBack(); reconnect() })
	return lostExtension{s, w, sale, extended}
}

func (l lostExtension) sweepAfter(wait time.Duration) {
	l.w.Redis.Advance(wait)
	l.MustExpireDue()
	l.MustDrain()
}

func (l lostExtension) wantAlike(state seckill.State) {
	l.T.Helper()
	l.MustDrain()
	order := l.Must(l.Order(ctx, l.extended.ID))
	expect.Equal(l.T, "the state", order.State, state)
	expect.Equal(l.T, "the deadline", order.ExpiresAt, l.extended.ExpiresAt)
	l.WantCleanAudit("tea", l.w.Sink.Orders()...)
}

func TestLostExtensionOutlastsRecoverysPause(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ age, endsIn time.Duration }{
		"overdue in the pause":       {age: 30 * time.Second},
		"overdue before the loss":    {age: 2 * time.Minute},
		"in a sale that has ended":   {age: 2 * time.Minute, endsIn: time.Minute},
		"in a sale that ends paused": {age: 2 * time.Minute, endsIn: 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := recovering(t)
			var sale seckill.Sale
			if c.endsIn > 0 {
				sale.EndsAt = w.Redis.Freeze().Add(c.endsIn)
			}
			l := loseExtension(w, r, c.age, sale)

			l.sweepAfter(time.Hour)
			expect.Equal(t, "the sink has the extension", w.Sink.Has(l.extended), true)
			l.MustRestore(l.sale, w.Sink.Orders()...)

			l.sweepAfter(10*time.Minute - c.age - time.Second)
			l.wantAlike(seckill.Pending)
			l.sweepAfter(10 * time.Second)
			l.wantAlike(seckill.Expired)
		})
	}
}

func TestLostExtensionComesBackFromTheSource(t *testing.T) {
	w, r := recovering(t)
	l := loseExtension(w, r, 2*time.Minute, seckill.Sale{}, seckill.WithRecovery(r))

	l.sweepAfter(time.Minute)

	l.wantAlike(seckill.Pending)
}

func TestOverdueHoldTakesNoChangeInRecoverysPause(t *testing.T) {
	w, r := recovering(t)
	l := loseExtension(w, r, 2*time.Minute, seckill.Sale{})
	id := l.extended.ID

	for _, err := range []error{
		world.ErrOf(l.Confirm(ctx, id)),
		world.ErrOf(l.Confirm(ctx, id, seckill.AllowLate(), seckill.PaidWith("card"))),
		world.ErrOf(l.Cancel(ctx, id)),
		world.ErrOf(l.Refund(ctx, id, seckill.PaidWith("card"))),
		world.ErrOf(l.Extend(ctx, id, l.extended.ExpiresAt)),
	} {
		expect.Err(t, err, seckill.ErrPaused)
	}

	l.sweepAfter(time.Hour)
	l.MustRestore(l.sale, w.Sink.Orders()...)
	l.Must(l.Confirm(ctx, id, seckill.PaidWith("card")))
	l.wantAlike(seckill.Confirmed)
}

func TestPaymentOnTopOfALostExtensionKeepsTheDeadline(t *testing.T) {
	w, r := recovering(t)
	l := loseExtension(w, r, 30*time.Second, seckill.Sale{})
	l.sweepAfter(time.Hour)

	l.Must(l.Confirm(ctx, l.extended.ID))
	l.MustRestore(l.sale, l.extended)

	l.wantAlike(seckill.Confirmed)
}

func TestExtensionThatComesBackAfterThePaymentLeavesACleanAudit(t *testing.T) {
	w, r := recovering(t)
	l := loseExtension(w, r, 30*time.Second, seckill.Sale{})
	paid := l.Must(l.Confirm(ctx, l.extended.ID))

	l.MustRestore(l.sale, l.extended, paid)

	l.WantCleanAudit("tea", paid) // as a sink has it that only follows Supersedes
}

func TestHoldGetsBackTheTimeOfRecoverysPauseOnce(t *testing.T) {
	w, r := recovering(t)
	l := loseExtension(w, r, 30*time.Second, seckill.Sale{})
	l.sweepAfter(time.Hour)

	l.MustUpdate("tea", seckill.SetPaused(false))

	l.sweepAfter(29 * time.Second)
	l.WantUnits("tea", world.Units{Pending: 1})
	l.MustUpdate("tea", seckill.SetStock(2))
	l.sweepAfter(time.Second)
	l.WantUnits("tea", world.Units{Remaining: 2})
}

func TestHoldThatWasSoldAgainIsNotPaidAfterRecoverysPause(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*world.Instance, seckill.Sale){
		"resumed": func(*world.Instance, seckill.Sale) {},
		"restored": func(s *world.Instance, sale seckill.Sale) {
			expect.Equal(s.T, "the report", s.MustRestore(sale), seckill.RestoreReport{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := recovering(t)
			w.Redis.Freeze()
			s := r.StartPlain()
			sale := seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour}
			s.MustCreate(sale)
			late := s.MustBuy("tea", "ann")
			rollBack := w.Redis.Save()
			reconnect := s.CutOff()
			w.Redis.Advance(time.Hour + time.Second)
			gone := r.StartPlain() // the only one to know of the expiry
			gone.MustExpireDue()
			gone.Kill()
			reconnect()
			s.MustBuy("tea", "bob")
			r.Through("tea", rollBack)
			w.Redis.Advance(time.Minute)
			s.MustExpireDue()

			end(s, sale)
			s.MustUpdate("tea", seckill.SetPaused(false))

			expect.Err(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), seckill.ErrOutOfStock)
			s.WantUnits("tea", world.Units{Pending: 1})
		})
	}
}
