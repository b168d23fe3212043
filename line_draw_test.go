package seckill_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// drawn sorts users as an outsider would, from the seed alone.
func drawn(seed string, users []string) []string {
	lot := func(user string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed+":"+user)))[:12] + user }
	return slices.SortedFunc(slices.Values(users), func(a, b string) int { return strings.Compare(lot(a), lot(b)) })
}

func TestTheDrawIsSecretUntilTheOpeningAndThenAnyoneCanCheckIt(t *testing.T) {
	w := world.New(t)
	s, other := w.Start(), w.Start()
	opening := w.Redis.Freeze().Add(time.Hour)
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 300, StartsAt: opening, Line: true})
	users := other.MustJoinMany("gig", "fan", 1400)
	expect.Err(t, s.Leave(ctx, "gig", users[7]), nil)
	expect.Equal(t, "a place before the draw", s.MustJoin("gig", users[7]), seckill.Place{UserID: users[7], Quantity: 1})
	expect.Equal(t, "a repeat", s.MustJoin("gig", users[8]), seckill.Place{UserID: users[8], Quantity: 1})
	s.WantPosition("gig", users[9], 0)

	before := s.MustUpdate("gig", seckill.SetPaused(true))
	expect.Equal(t, "status", fmt.Sprint(before.Line, before.Waiting, before.DrawSeed), "true 1400")
	for i, place := range expect.Collect(t, s.Line(ctx, "gig")) {
		expect.Equal(t, "the line before the draw", place, seckill.Place{UserID: users[i], Quantity: 1})
	}
	expect.Equal(t, "served early", s.MustServe("gig"), 0)

	w.Redis.Set(opening)
	seed := s.MustStatus("gig").DrawSeed
	expect.Equal(t, "the seed's hash", fmt.Sprintf("%x", sha256.Sum256([]byte(seed))), before.DrawHash)
	expect.Equal(t, "a latecomer's position", s.MustJoin("gig", "late").Position, 1401)
	order := append(drawn(seed, users), "late")
	expect.Equal(t, "served while paused", s.MustServe("gig"), 0)
	s.WantLine("gig", order...)

	s.MustUpdate("gig", seckill.SetPaused(false))
	expect.Eventually(t, "the winners reach the sink", func() bool { return len(w.Sink.Orders()) == 300 })
	for i, saved := range slices.SortedFunc(slices.Values(w.Sink.Orders()), world.ByID) {
		expect.Equal(t, "winner", saved.UserID, order[i])
	}
	s.WantLine("gig", order[300:]...)
	s.WantCleanAudit("gig", w.Sink.Orders()...)
}

func TestMovingTheWindowPutsOffADrawButNeverReopensOne(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	now := w.Redis.Freeze()
	startIn := func(d time.Duration) seckill.SaleStatus {
		return s.MustUpdate("gig", seckill.SetWindow(now.Add(d), time.Time{}))
	}
	s.MustCreate(seckill.Sale{ID: "gig", Stock: 1, StartsAt: now.Add(time.Hour), Line: true})
	users := s.MustJoinMany("gig", "fan", 3)
	expect.Equal(t, "the seed of a draw that was put off", startIn(2*time.Hour).DrawSeed, "")

	seed := startIn(0).DrawSeed
	expect.Eventually(t, "the first is served", func() bool { return s.MustStatus("gig").Waiting == 2 })
	expect.Equal(t, "the seed", startIn(time.Hour).DrawSeed, seed)
	for i := range 10 {
		expect.Equal(t, "a latecomer's position", s.MustJoin("gig", world.User(i)).Position, int64(3+i))
	}
	s.MustUpdate("gig", seckill.AddStock(1))
	expect.Equal(t, "served outside the window", s.MustServe("gig"), 0)
	w.Redis.Advance(time.Hour)
	expect.Eventually(t, "the second is served", func() bool { return s.MustPlace("gig", drawn(seed, users)[1]).OrderID != 0 })
}

func TestADrawWhoseSeedWasShownStaysClosedWhenTheClockStepsBack(t *testing.T) {
	w := world.New(t)
	s := w.Start()
	opening := w.Redis.Freeze().Add(time.Second)
	s.MustCreate(seckill.Sale{ID: "gig", StartsAt: opening, Line: true})
	fans := s.MustJoinMany("gig", "fan", 20)
	w.Redis.Set(opening)
	seed := s.MustStatus("gig").DrawSeed
	s.MustJoin("gig", "latecomer")
	want := append(drawn(seed, fans), "latecomer")

	w.Redis.Advance(-time.Hour)

	for i := range 20 {
		want = append(want, world.User(i))
		expect.Equal(t, "the position of one who knows the seed", s.MustJoin("gig", world.User(i)).Position, int64(len(want)))
	}
	expect.Equal(t, "the seed", s.MustUpdate("gig", seckill.SetStartsAt(opening.Add(time.Minute))).DrawSeed, seed)
	s.WantLine("gig", want...)
}

func TestShowingTheSeedIsEnoughToCloseTheDraw(t *testing.T) {
	for name, show := range map[string]func(*world.Instance) string{
		"Status":     func(s *world.Instance) string { return s.MustStatus("gig").DrawSeed },
		"Sales":      func(s *world.Instance) string { return expect.Collect(s.T, s.Sales(ctx))[0].DrawSeed },
		"UpdateSale": func(s *world.Instance) string { return s.MustUpdate("gig").DrawSeed },
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			s := w.Start()
			s.MustCreate(seckill.Sale{ID: "gig", StartsAt: w.Redis.Freeze().Add(time.Second), Line: true})
			s.MustJoinMany("gig", "fan", 5)
			w.Redis.Advance(time.Second)
			expect.Equal(t, "the seed is shown", show(s) != "", true)
			w.Redis.Advance(-time.Hour)
			expect.Equal(t, "position", s.MustJoin("gig", "cheat").Position, 6)
		})
	}
}
