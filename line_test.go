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

// sizes returns the quotas of a shoe that comes in 42 and 43.
func sizes(pairsOf42, pairsOf43 int64) seckill.Quotas {
	return seckill.NewQuotas(seckill.Quota{Name: "42", Max: pairsOf42}, seckill.Quota{Name: "43", Max: pairsOf43})
}

// size takes from one of a sale's own quotas.
func size(name string) seckill.BuyOption { return seckill.Within(seckill.Quota{Name: name}) }

// wantNoTraceOf checks that no place, count or index in Redis mentions any of the texts.
func wantNoTraceOf(w *world.World, texts ...string) {
	w.T.Helper()
	for where, content := range w.Snapshot() {
		for _, text := range texts {
			if strings.Contains(where+content, text) {
				w.T.Fatalf("%q is still in %q: %q", text, where, content)
			}
		}
	}
}

func TestAPlaceBecomesAnOrdinaryOrderAndLastsWhileThatHoldsItsUnits(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	now := w.Redis.Freeze()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 2, PerUserLimit: 4, PayWithin: time.Minute, Line: true})
	expect.Err(t, world.ErrOf(s.Place(ctx, "gig", "ann")), seckill.ErrNotInLine)
	s.MustJoin("gig", "ann", seckill.Quantity(2), quota("floor", 5), seckill.Metadata("row A"))
	s.MustJoin("gig", "ann", seckill.Quantity(2), quota("floor", 5), seckill.Metadata("ignored"))
	s.MustServe("gig")

	ann := s.ServedOrder("gig", "ann")
	expect.Contains(t, ann.IdempotencyKey, "seckill:line:")
	expect.Equal(t, "the order", ann, seckill.Order{
		ID: ann.ID, SaleID: "gig", UserID: "ann", Quantity: 2, State: seckill.Pending, CreatedAt: now, UpdatedAt: now,
		ExpiresAt: now.Add(time.Minute), IdempotencyKey: ann.IdempotencyKey, Metadata: "row A", SaleStock: 2,
		Quotas: seckill.NewQuotas(seckill.Quota{Name: "floor", Max: 5, Units: 2}),
	})
	s.WantQuotas("gig", used{"floor": 2})
	s.MustDrain()
	w.WantSaved(ann)
	w.WantUnchanged(func() {
		expect.Equal(t, "a repeat", s.MustJoin("gig", "ann", seckill.Quantity(2), quota("floor", 5)),
			seckill.Place{UserID: "ann", OrderID: ann.ID, Quantity: 2, Quotas: ann.Quotas, Metadata: "row A"})
		expect.Err(t, s.Leave(ctx, "gig", "ann"), nil)
	})

	s.MustJoin("gig", "bob", seckill.Quantity(2))
	s.MustJoin("gig", "cy")
	w.Redis.Advance(time.Minute)
	expect.Eventually(t, "the expired units reach the next", func() bool { return s.MustPlace("gig", "bob").OrderID != 0 })
	expect.Err(t, world.ErrOf(s.Place(ctx, "gig", "ann")), seckill.ErrNotInLine)
	expect.Equal(t, "the position of one who comes back", s.MustJoin("gig", "ann").Position, 2)

	s.Must(s.Refund(ctx, s.Must(s.Confirm(ctx, s.ServedOrder("gig", "bob").ID)).ID))
	s.MustServe("gig")
	expect.Equal(t, "the second order's metadata", s.ServedOrder("gig", "ann").Metadata, "")
	s.WantLine("gig")
	s.WantUnits("gig", world.Units{Pending: 2})
}

func TestWhatTheLineRefuses(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 2, PerUserLimit: 2, EndsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	s.MustCreate(seckill.Sale{ID: "plain", Stock: 1})
	s.MustBuy("gig", "ann", seckill.Quantity(2))
	s.MustDrain()
	w.WantUnchanged(func() {
		expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "ann")), seckill.ErrDuplicateOrder)
		expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "bob", seckill.Quantity(3))), seckill.ErrLimitExceeded)
		world.WantInvalid(t, world.ErrOf(s.Join(ctx, "gig", "bob", seckill.IdempotencyKey("k"))), "IdempotencyKey")
		world.WantInvalid(t, world.ErrOf(s.Join(ctx, "gig", "bob", seckill.OutOfTurn())), "OutOfTurn")
		for _, bad := range [][2]string{{"gig", ""}, {"", "bob"}, {"plain", "bob"}, {"unknown", "bob"}} {
			want := map[bool]error{true: seckill.ErrSaleNotFound, false: seckill.ErrInvalid}[bad[0] == "unknown"]
			expect.Err(t, world.ErrOf(s.Join(ctx, bad[0], bad[1])), want)
			expect.Err(t, world.ErrOf(s.Place(ctx, bad[0], bad[1])), want)
			expect.Err(t, s.Leave(ctx, bad[0], bad[1]), want)
			if bad[1] != "" {
				expect.Err(t, world.ErrOf(s.ServeLine(ctx, bad[0])), want)
				expect.Err(t, world.FirstErr(s.Line(ctx, bad[0])), want)
			}
		}
	})
	expect.Equal(t, "code", seckill.ErrorCode(world.ErrOf(s.Place(ctx, "gig", "ann"))), "not_in_line")

	s.MustJoin("gig", "cy")
	w.Redis.Advance(time.Hour)
	expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "bob")), seckill.ErrEnded)
	expect.Equal(t, "a repeat after the end", s.MustJoin("gig", "cy").Position, 1)
}

func TestOnlyASaleWithALineReservesTheLinesKeys(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 5, PerUserLimit: 2, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	s.MustCreate(seckill.Sale{ID: "plain", Stock: 1})
	s.MustJoin("gig", "ann")
	key := seckill.IdempotencyKey("seckill:line:999999999999999")

	world.WantInvalid(t, world.ErrOf(s.Buy(ctx, "gig", "ann", key, seckill.OutOfTurn())), "seckill:line:")

	s.WantPosition("gig", "ann", 0)
	s.WantRefusal(seckill.ErrSaleNotFound, "unknown", "ann", key)
	order := s.MustBuy("plain", "ann", key)
	expect.Equal(t, "a repeat", s.MustBuy("plain", "ann", key), order)
}

func TestAUserWhoJoinsManyTimesAtOnceHasOnePlace(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Line: true})
	_, outcomes := world.Crowd(300, func(i int) (seckill.Order, error) {
		place, err := s.Join(ctx, "gig", world.User(i%3))
		if now, _ := s.Place(ctx, "gig", world.User(i%3)); now != place {
			t.Errorf("Join gave %+v, and Place %+v", place, now)
		}
		return seckill.Order{}, err
	})
	world.WantOutcomes(t, outcomes, world.Tally{"ok": 300})
	expect.Equal(t, "waiting", s.MustStatus("gig").Waiting, 3)
}

func TestDeleteSaleRemovesTheLine(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, StartsAt: w.Redis.Freeze().Add(time.Hour), Line: true})
	s.MustJoinMany("gig", "fan", 5, seckill.Metadata("row A"), quota("floor", 5))
	expect.Err(t, s.DeleteSale(ctx, "gig"), nil)
	wantNoTraceOf(w, "fan-", "floor", "gig\x00")
	expect.Err(t, world.ErrOf(s.Join(ctx, "gig", "ann")), seckill.ErrSaleNotFound)
}

func TestAPlaceShowsItsWishAndAnotherWishConflicts(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", PerUserLimit: 3, Line: true, Quotas: sizes(0, 0)})
	two := seckill.Quantity(2)
	want := seckill.Place{UserID: "ann", Position: 1, Quantity: 2, Metadata: "礼物 1", Quotas: seckill.NewQuotas(seckill.Quota{Name: "42", Units: 2})}
	expect.Equal(t, "Join", s.MustJoin("shoe", "ann", two, size("42"), seckill.Metadata("礼物 1")), want)

	for _, other := range [][]seckill.BuyOption{{two, size("43")}, {size("42")}, {two}, {two, size("42"), quota("phone", 2)}} {
		expect.Err(t, world.ErrOf(s.Join(ctx, "shoe", "ann", other...)), seckill.ErrKeyConflict)
	}
	expect.Equal(t, "a repeat with another Max and metadata", s.MustJoin("shoe", "ann", two, quota("42", 7)), want)
	expect.Equal(t, "Place", s.MustPlace("shoe", "ann"), want)
	expect.Equal(t, "Line", expect.Collect(t, s.Line(ctx, "shoe"))[0], want)

	expect.Err(t, s.Leave(ctx, "shoe", "ann"), nil)
	s.MustJoin("shoe", "ann", size("43"))
	s.MustUpdate("shoe", seckill.AddStock(1), seckill.AddQuota("43", 1))
	s.MustServe("shoe")
	s.WantQuotas("shoe", used{"42": 0, "43": 1})
	expect.Err(t, world.ErrOf(s.Join(ctx, "shoe", "ann", size("42"))), seckill.ErrKeyConflict)
}

func TestJoiningForASizeThatDoesNotExistIsRefused(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 5, PerUserLimit: 2, Line: true, Quotas: sizes(0, 0)})
	w.WantUnchanged(func() {
		wantFull(t, world.ErrOf(s.Join(ctx, "shoe", "ann", size("99"))), "99", 0)
		wantFull(t, world.ErrOf(s.Join(ctx, "shoe", "ann", size("42"), seckill.Quantity(2), quota("phone", 1))), "phone", 1)
	})
	expect.Equal(t, "the position for a size that is sold out", s.MustJoin("shoe", "ann", size("42")).Position, 1)
}

func TestJoiningAndLeavingLeavesNothingBehind(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "shoe", Stock: 5, Line: true, Quotas: sizes(0, 0)})
	for i := range 10 {
		name := fmt.Sprint("made-up-", i)
		expect.Err(t, world.ErrOf(s.Join(ctx, "shoe", "restless", quota(name, 0))), seckill.ErrQuotaExceeded)
		s.MustJoin("shoe", "restless", size("42"), quota(name, 1))
		s.MustServe("shoe")
		expect.Err(t, s.Leave(ctx, "shoe", "restless"), nil)
	}
	wantNoTraceOf(w, "made-up-", "restless")
}

// While a Cluster moves a slot, a script that writes a key which is missing is stopped midway.
func TestALineThatStartsOverKeepsItsKeys(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	s.MustCreate(seckill.Sale{ID: "gig", Line: true})
	keys := func() string { return fmt.Sprint(slices.Sorted(slices.Values(w.Redis.Keys()))) }
	before := keys()
	for i := range 3 {
		s.MustJoin("gig", world.User(i))
		expect.Equal(t, "the keys while somebody waits", keys(), before)
		s.MustUpdate("gig", seckill.AddStock(1))
		s.MustServe("gig")
		s.WantLine("gig")
		expect.Equal(t, "the keys once all are served", keys(), before)
	}
}

func TestAnOrderThatUsesUpTheAllowanceEndsThePlace(t *testing.T) {
	for name, get := range map[string]func(s *world.Instance, expired seckill.OrderID) seckill.Order{
		"out of turn": func(s *world.Instance, _ seckill.OrderID) seckill.Order {
			return s.Must(s.Confirm(ctx, s.MustBuy("shoe", "ann", seckill.OutOfTurn()).ID))
		},
		"another size": func(s *world.Instance, _ seckill.OrderID) seckill.Order {
			return s.Must(s.Confirm(ctx, s.MustBuy("shoe", "ann", size("43")).ID))
		},
		"a late payment": func(s *world.Instance, expired seckill.OrderID) seckill.Order {
			return s.Must(s.Confirm(ctx, expired, seckill.AllowLate()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "shoe", Stock: 5, PayWithin: time.Minute, Line: true, Quotas: sizes(0, 5)})
			expired := s.MustBuy("shoe", "ann").ID
			w.Redis.Advance(time.Minute)
			s.MustExpireDue()
			s.MustJoin("shoe", "ann", size("42"))
			s.MustJoin("shoe", "bob", size("42"))

			order := get(s, expired)

			s.WantLine("shoe", "bob")
			s.Must(s.Refund(ctx, order.ID))
			s.MustUpdate("shoe", seckill.AddQuota("42", 2))
			s.MustServe("shoe")
			expect.Err(t, world.ErrOf(s.Place(ctx, "shoe", "ann")), seckill.ErrNotInLine)
			s.WantUnits("shoe", world.Units{Remaining: 4, Pending: 1})
		})
	}
}
