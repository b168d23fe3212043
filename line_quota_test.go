package seckill_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/testenv"
	"github.com/seckill/seckill/internal/testing/world"
)

func wantSizes(s *world.Instance, want string) {
	s.T.Helper()
	expect.Equal(s.T, "the sale's quotas", s.MustStatus("shoe").Quotas.String(), want)
}

// eachKindOfSize runs a test with sizes that the sale owns, and with sizes whose Max each call gives.
func eachKindOfSize(t *testing.T, test func(w *world.World, s *world.Instance, isOwn bool)) {
	for name, quotas := range map[string]seckill.Quotas{"the sale's own": sizes(1, 0), "given by calls": {}} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Redis.Freeze()
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "shoe", Stock: 20, PayWithin: time.Minute, Line: true, Quotas: quotas})
			test(w, s, quotas != seckill.Quotas{})
			s.MustDrain()
			s.WantCleanAudit("shoe", w.Sink.Orders()...)
		})
	}
}

func expireHolds(w *world.World, s *world.Instance) {
	w.T.Helper()
	w.Redis.Advance(time.Minute)
	s.MustExpireDue()
}

func TestABrokenPairGoesNeitherToTheLineNorToALatePayment(t *testing.T) {
	eachKindOfSize(t, func(w *world.World, s *world.Instance, isOwn bool) {
		t, only42 := w.T, quota("42", 1)
		late := s.MustBuy("shoe", "late", only42)
		expireHolds(w, s)
		broken := s.Must(s.Confirm(ctx, s.MustBuy("shoe", "ann", only42).ID))
		s.MustJoin("shoe", "bob", only42)

		for range 2 {
			broken = s.Must(s.Refund(ctx, broken.ID, seckill.NoRestock()))
		}

		expect.Equal(t, "written off", broken.WrittenOff, true)
		s.MustServe("shoe")
		s.WantLine("shoe", "bob")
		wantFull(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), "42", 0)
		s.WantUnits("shoe", world.Units{Remaining: 19})
		if isOwn {
			wantFull(t, world.ErrOf(s.Buy(ctx, "shoe", "cy", only42)), "42", 0)
			wantSizes(s, `["42" 0 of 0, "43" 0 of 0]`)
		}
		s.MustDrain()
		expect.Equal(t, "the sink has the write-off", w.Sink.Has(broken), true)
	})
}

func TestARestockedSizeGoesFirstToThoseWhoWait(t *testing.T) {
	eachKindOfSize(t, func(w *world.World, s *world.Instance, isOwn bool) {
		t := w.T
		restock := func(pairs int64) seckill.BuyOption {
			if isOwn {
				s.MustUpdate("shoe", seckill.SetQuota("42", pairs))
			}
			return quota("42", pairs)
		}
		late := s.MustBuy("shoe", "late", quota("42", 1))
		expireHolds(w, s)
		s.MustBuy("shoe", "first", quota("42", 1))
		var waiting []string
		for i := range 8 {
			waiting = append(waiting, s.MustJoin("shoe", world.User(i), quota("42", 1)).UserID)
		}
		s.MustServe("shoe")

		wantFull(t, world.ErrOf(s.Buy(ctx, "shoe", "newcomer", restock(2))), "42", 0)
		s.WantLine("shoe", waiting[1:]...)

		s.MustBuy("shoe", "newcomer", restock(11))
		s.WantLine("shoe")
		s.Must(s.Confirm(ctx, late.ID, seckill.AllowLate()))
		s.WantQuotas("shoe", used{"42": 11})
	})
}

func TestTheLatestJoinSetsTheLimitOfANameThatTheSaleDoesNotOwn(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 9, Line: true})
	first := s.MustBuy("shoe", "first", quota("42", 1))
	s.MustJoin("shoe", "ann", quota("42", 1))
	s.MustJoin("shoe", "bob", quota("42", 2))
	expect.Eventually(t, "the first to wait gets the new pair", func() bool { return s.MustPlace("shoe", "ann").OrderID != 0 })

	s.MustJoin("shoe", "cy", quota("42", 1))
	s.Must(s.Refund(ctx, first.ID))
	s.MustServe("shoe")
	s.WantLine("shoe", "bob", "cy")
}

func TestASalesOwnQuotasIgnoreACallsMaxAndStayAboveTheUnitsHeld(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 50, Quotas: sizes(3, 0)})
	sold, outcomes := world.Crowd(40, func(i int) (seckill.Order, error) { return s.Buy(ctx, "shoe", world.User(i), quota("42", int64(i))) })
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 3, "quota_exceeded": 37})
	s.MustBuyMany("shoe", "red", 2, quota("red", 2))
	s.MustDrain()

	w.WantUnchanged(func() {
		for _, change := range []seckill.SaleChange{
			seckill.SetQuota("42", 2), seckill.AddQuota("42", -1), seckill.AddQuota("43", -1), seckill.AddQuota("44", 1), seckill.SetQuota("red", 1),
		} {
			expect.Err(t, world.ErrOf(s.UpdateSale(ctx, "shoe", seckill.AddStock(1), change)), seckill.ErrInvalid)
		}
	})
	s.Must(s.Refund(ctx, sold[0].ID, seckill.NoRestock()))
	s.Must(s.Refund(ctx, sold[1].ID))
	wantSizes(s, `["42" 1 of 2, "43" 0 of 0]`)
	s.MustUpdate("shoe", seckill.AddQuota("42", -1), seckill.SetQuota("43", 4), seckill.SetQuota("red", 2))
	wantSizes(s, `["42" 1 of 1, "43" 0 of 4, "red" 2 of 2]`)
	wantFull(t, world.ErrOf(s.Buy(ctx, "shoe", "ann", quota("red", 9))), "red", 0)
	s.MustUpdate("shoe", seckill.SetQuota("42", 5))
	wantSizes(s, `["42" 1 of 5, "43" 0 of 4, "red" 2 of 2]`)
	s.MustDrain()
	s.WantCleanAudit("shoe", w.Sink.Orders()...)
}

func TestANameTakesRoomOnlyWhileAnOrderMayNeedIt(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 5, PayWithin: time.Minute})
	isStored := func() bool {
		return w.Redis.Number("HEXISTS", w.Redis.Partition("shoe")+"state", "qshoe\x00phone") == 1
	}
	order := s.MustBuy("shoe", "ann", quota("phone", 1))
	expireHolds(w, s)
	expect.Equal(t, "stored for an expired order", isStored(), true)
	s.Must(s.Refund(ctx, s.Must(s.Confirm(ctx, order.ID, seckill.AllowLate())).ID))
	expect.Equal(t, "stored for a refunded order", isStored(), false)
	wantFull(t, world.ErrOf(s.Buy(ctx, "shoe", "ann", quota("phone", 0))), "phone", 0)
	expect.Equal(t, "stored for a refusal", isStored(), false)
}

func TestRestoreKeepsABrokenPairWrittenOff(t *testing.T) {
	for name, quotas := range map[string]seckill.Quotas{"the sale's own": sizes(1, 0), "given by calls": {}} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			s := w.Start(seckill.WithoutRecovery())
			sale := seckill.Sale{ID: "shoe", Stock: 5, PayWithin: time.Minute, Quotas: quotas}
			s.MustCreate(sale)
			late := s.MustBuy("shoe", "late", quota("42", 1))
			expireHolds(w, s)
			s.Must(s.Cancel(ctx, s.MustBuy("shoe", "ann", quota("42", 1)).ID, seckill.NoRestock()))
			s.MustDrain()
			s.MustClose()
			w.Redis.Wipe()

			s = w.Start(seckill.WithoutRecovery())
			saved := w.Sink.Orders()
			slices.Reverse(saved)
			for range 2 {
				s.MustRestore(sale, saved...)
			}

			s.WantUnits("shoe", world.Units{Remaining: 4})
			s.WantCleanAudit("shoe", saved...)
			wantFull(t, world.ErrOf(s.Confirm(ctx, late.ID, seckill.AllowLate())), "42", 0)
		})
	}
}

func TestFullBatchesOfJoinsWithNamesOfTheirOwn(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Line: true})
	const fans = 600
	var asking atomic.Int64
	_, release := s.Client.HoldIf(testenv.Running("places"))

	_, outcomes := world.Crowd(fans, func(i int) (seckill.Order, error) {
		quotas := make([]seckill.Quota, 16)
		for j := range quotas {
			quotas[j] = seckill.Quota{Name: fmt.Sprint("name-", i, "-", j), Max: 1}
		}
		if asking.Add(1) == fans {
			release()
		}
		return seckill.Order{}, world.ErrOf(s.Join(ctx, "gig", world.User(i), seckill.Within(quotas...)))
	})

	world.WantOutcomes(t, outcomes, world.Tally{"ok": fans})
}
