package seckill_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestAuditListsHowTheSinkDiffers(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 10}
	s.MustCreate(sale)
	forgotten := s.MustBuy("tea", "forgotten")
	s.MustDrain()
	w.Redis.Wipe()
	s.MustCreate(sale)
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), world.OrdersOf("parked"))
	same, stale, unsaved, parked := s.MustBuy("tea", "same"), s.MustBuy("tea", "stale"), s.MustBuy("tea", "unsaved"), s.MustBuy("tea", "parked")
	altered := s.MustBuy("tea", "altered")
	altered.Quantity = 2
	s.Must(s.Refund(ctx, stale.ID))
	s.DrainToParked()
	var report seckill.AuditReport

	w.WantUnchanged(func() { report = s.MustAudit("tea", world.Stream(same, forgotten, stale, altered)) })

	expect.Equal(t, "orders in Redis and saved", [2]int{report.InRedis, report.Saved}, [2]int{5, 4})
	kinds := map[seckill.OrderID]string{}
	for _, difference := range report.Differences {
		kinds[difference.OrderID] += difference.Kind
	}
	expect.Equal(t, "differences", fmt.Sprint(kinds), fmt.Sprint(map[seckill.OrderID]string{
		forgotten.ID: "not_in_redis", stale.ID: "not_saved", altered.ID: "mismatch", unsaved.ID: "not_saved", parked.ID: "parked",
	}))
}

func TestAuditFindsBrokenInvariantsAndRestoreMendsThem(t *testing.T) {
	for kind, damage := range map[string]func(w *world.World, partition string){
		"sale":   func(w *world.World, partition string) { w.Redis.Do("DEL", partition+"stock:tea") },
		"totals": func(w *world.World, partition string) { w.Redis.Do("DECR", partition+"stock:tea") },
		"buyer": func(w *world.World, partition string) {
			_, orders, _ := strings.Cut(w.Redis.Text("HGET", partition+"order:tea", "ann"), " ")
			w.Redis.Do("HSET", partition+"order:tea", "ann", "0 "+orders) // as if she held no unit
		},
		"hold": func(w *world.World, partition string) {
			w.Redis.Do("ZREMRANGEBYSCORE", partition+"holds", "1", "(+inf")
		},
	} {
		t.Run(kind, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			sale := seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour}
			s.MustCreate(sale)
			order := s.MustBuy("tea", "ann")
			s.MustDrain()
			expect.Equal(t, "differences at first", len(s.MustAudit("tea", nil).Differences), 0)

			damage(w, w.Redis.Partition("tea"))

			found := s.MustAudit("tea", nil).Differences
			if !slices.ContainsFunc(found, func(d seckill.Difference) bool { return d.Kind == kind && d.Detail != "" }) {
				t.Fatalf("the audit found %+v", found)
			}
			s.MustRestore(sale, order)
			s.WantCleanAudit("tea", order)
			s.WantUnits("tea", world.Units{Remaining: 9, Pending: 1})
		})
	}
}

func TestAuditSaysWhenTheSaleMovedUnderIt(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})

	report := s.MustAudit("tea", func(func(seckill.Order, error) bool) { s.MustBuy("tea", "ann") })

	expect.Equal(t, "Changed", report.Changed, true)
}

func TestAuditCountsTheDifferencesThatItLeavesOut(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 1500})
	s.MustBuyMany("tea", "fan", 1500)
	s.MustDrain()

	report := s.MustAudit("tea", world.Stream())

	expect.Equal(t, "differences listed and omitted", len(report.Differences)+report.Omitted, 1500)
	expect.Equal(t, "some are omitted", report.Omitted > 0, true)
}

func TestAuditPassesOnTheDatabasesError(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})

	expect.Err(t, world.ErrOf(s.Audit(ctx, "tea", world.BrokenStream(s.MustBuy("tea", "ann")))), world.ErrDatabaseDown)
}

func TestAuditFindsTheClashesThatStopARestore(t *testing.T) {
	for name, forge := range map[string]func(*seckill.Order){
		"one ID for two users":      func(o *seckill.Order) { o.UserID = "eve" },
		"one user twice in a block": func(o *seckill.Order) { o.ID++ },
	} {
		for _, wiped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", wiped ", wiped), func(t *testing.T) {
				w := world.New(t)
				s := w.Start()
				sale := seckill.Sale{ID: "tea", Stock: 10}
				s.MustCreate(sale)
				order := s.MustBuy("tea", "ann")
				s.MustDrain()
				forged, altered := order, order
				forge(&forged)
				altered.Quantity++
				if wiped {
					w.Redis.Wipe()
				}

				// The clash comes after more differences than a report holds.
				report := s.MustAudit("tea", world.Stream(append(slices.Repeat([]seckill.Order{altered}, 1001), forged)...))

				last := report.Differences[len(report.Differences)-1]
				if last.Kind != "clash" || last.OrderID != forged.ID || len(report.Differences) != 1000 {
					t.Errorf("the last of %d differences is %+v", len(report.Differences), last)
				}
				expect.Err(t, world.ErrOf(s.Restore(ctx, sale, world.Stream(order, forged))), seckill.ErrInvalid)
			})
		}
	}
}

func TestAuditFindsSavedOrdersWithOtherTimes(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := w.Start()
	sale := seckill.Sale{ID: "tea", Stock: 1, PayWithin: time.Hour}
	s.MustCreate(sale)
	held := s.MustBuy("tea", "ann")
	w.Redis.Advance(time.Minute)
	paid := s.Must(s.Confirm(ctx, held.ID))
	s.MustDrain()
	expect.Equal(t, "findings in an earlier state", len(s.MustAudit("tea", world.Stream(held, paid)).Differences), 0)

	made, due, paidEarlier := paid, paid, paid
	made.CreatedAt, due.ExpiresAt, paidEarlier.UpdatedAt = paid.CreatedAt.Add(-time.Hour), paid.ExpiresAt.Add(time.Second), held.CreatedAt.Add(time.Second)
	for _, saved := range []seckill.Order{made, due, paidEarlier} {
		found := s.MustAudit("tea", world.Stream(saved)).Differences
		expect.Equal(t, "findings", len(found), 1)
		expect.Equal(t, "the finding", found[0].Kind, "mismatch")
	}

	// As after a failover that lost the first payment, which the sink keeps.
	expect.Equal(t, "the report", s.MustRestore(sale, paidEarlier), seckill.RestoreReport{})
	s.WantCleanAudit("tea", paidEarlier)
}
