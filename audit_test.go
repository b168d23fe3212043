package seckill_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestAuditListsHowTheSinkDiffers(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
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

func TestAuditFindsBrokenInvariants(t *testing.T) {
	t.Parallel()
	replace := func(field, old, with string) func(*world.World, string) {
		return func(w *world.World, partition string) {
			w.Redis.Do("HSET", partition+"state", field, strings.Replace(w.Redis.Text("HGET", partition+"state", field), old, with, 1))
		}
	}
	for kind, damage := range map[string]func(w *world.World, partition string){
		"sale":   replace("stea", "9", "nine"),
		"totals": replace("stea", "9", "8"),
		"buyer":  replace("utea\x00ann", "1", "0"),
		"quota":  replace("qtea\x00size", "1", "0"),
		"hold": func(w *world.World, partition string) {
			w.Redis.Do("ZREMRANGEBYSCORE", partition+"due", "1", "(+inf")
		},
	} {
		t.Run(kind, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "tea", Stock: 10, PayWithin: time.Hour})
			s.MustBuy("tea", "ann", seckill.Within(seckill.Quota{Name: "size", Max: 5}))
			s.MustDrain()
			expect.Equal(t, "differences at first", len(s.MustAudit("tea", nil).Differences), 0)

			damage(w, w.Redis.Partition("tea"))

			found := s.MustAudit("tea", nil).Differences
			if len(found) != 1 || found[0].Kind != kind || found[0].Detail == "" {
				t.Fatalf("the audit found %+v", found)
			}
		})
	}
}

func TestAuditSaysThatASaleWasDeleted(t *testing.T) {
	s := world.New(t).Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	order := s.MustBuy("tea", "ann")
	s.MustDrain()
	expect.Err(t, s.DeleteSale(ctx, "tea"), nil)

	found := s.MustAudit("tea", world.Stream(order)).Differences

	expect.Equal(t, "findings", len(found), 1)
	expect.Contains(t, found[0].Kind+": "+found[0].Detail, "sale: the sale was deleted")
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
	t.Parallel()
	for _, wiped := range []bool{false, true} {
		t.Run(fmt.Sprint("wiped ", wiped), func(t *testing.T) {
			w := world.New(t)
			s := startForgetful(w)
			sale := seckill.Sale{ID: "tea", Stock: 10}
			s.MustCreate(sale)
			order := s.MustBuy("tea", "ann")
			s.MustDrain()
			forged, altered := order, order
			forged.UserID = "eve"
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

func TestAuditFindsSavedOrdersWithOtherTimes(t *testing.T) {
	w := world.New(t)
	w.Redis.Freeze()
	s := startForgetful(w)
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

func TestAuditComparesAnOrderThatCameBackMeanwhileWithRedisOwn(t *testing.T) {
	w := world.New(t)
	s := startForgetful(w)
	sale := seckill.Sale{ID: "tea", Stock: 10}
	s.MustCreate(sale)
	order := s.MustBuy("tea", "ann")
	s.MustDrain()
	w.Redis.Wipe()
	s.MustCreate(sale)
	firstPage, restored := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(firstPage)
		<-restored
	})
	auditor := startForgetful(w, seckill.WithHooks(seckill.Hooks{OnProgress: func(context.Context, seckill.Event) { pause() }}))
	var report seckill.AuditReport
	done := world.InBackground(func() (err error) {
		report, err = auditor.Audit(ctx, "tea", world.Stream(slices.Repeat([]seckill.Order{order}, 300)...))
		return err
	})

	<-firstPage
	_, err := s.Restore(ctx, sale, world.Stream(order))
	close(restored)

	expect.Err(t, errors.Join(err, <-done), nil)
	for _, difference := range report.Differences {
		if difference.Kind == "mismatch" {
			t.Fatalf("the audit found %+v", difference)
		}
	}
}

func TestAuditAndRestoreCostTheSameBesideOtherSalesUndeliveredOrders(t *testing.T) {
	w := world.NewCounting(t)
	w.Partitions = 1
	w.Sink.Reject(seckill.Permanent(world.ErrBadRow), func(o seckill.Order) bool { return o.SaleID == "rice" })
	s, sale := w.StartSeller(), seckill.Sale{ID: "tea", Stock: 1}
	s.MustCreate(sale)
	s.MustCreate(seckill.Sale{ID: "rice", Stock: 1e6})
	order := s.MustBuy("tea", "ann")
	costsBeside := func(count int) map[string]world.Cost {
		s.MustBuyMany("rice", fmt.Sprint("parked ", count), count)
		worker := w.Start()
		worker.DrainToParked()
		worker.MustClose()
		s.MustBuyMany("rice", fmt.Sprint("queued ", count), count)
		return map[string]world.Cost{
			"Audit":   w.CostOf(s, func() { expect.Equal(t, "findings", len(s.MustAudit("tea", world.Stream(order)).Differences), 0) }),
			"Restore": w.CostOf(s, func() { s.MustRestore(sale, order) }),
		}
	}

	few, many := costsBeside(3), costsBeside(600)

	for call, cost := range many {
		if cost.Commands > few[call].Commands*3/2 || cost.Bytes > 2*few[call].Bytes {
			t.Errorf("%s takes %+v beside many, and %+v beside a few", call, cost, few[call])
		}
	}
}

func TestAuditKnowsOfOrdersInAQueueThatOutlivedTheirSale(t *testing.T) {
	w := world.New(t)
	s := w.StartSeller()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	seller := w.StartSeller()
	seller.MustBuy("tea", "ann")
	seller.MustClose()

	w.Redis.Do("DEL", w.Redis.Partition("tea")+"state")
	s.AwaitUnits("tea", world.Units{Remaining: 9, Confirmed: 1})

	expect.Equal(t, "findings", fmt.Sprint(s.MustAudit("tea", world.Stream()).Differences), "[]")
}
