package seckill_test

import (
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

// These tests are of everyday events, none of which may pause a sale or report a loss.

func TestRoutineIsNoLoss(t *testing.T) {
	t.Parallel()
	type shop struct {
		*world.World
		*world.Recovery
		start func() *world.Instance
		a, b  *world.Instance
	}
	struckOff := func(s *shop) {
		s.Redis.Advance(2 * time.Minute)
		expect.Eventually(s.T, "the silent instance is struck off", func() bool { return s.LongestRoll() == 1 })
	}
	for name, event := range map[string]func(s *shop){
		"a rolling deploy and then a restart of Redis": func(s *shop) {
			for _, old := range []**world.Instance{&s.a, &s.b} {
				next := s.start()
				(*old).MustClose()
				*old = next
			}
			s.Through("tea", s.Restart)
		},
		"autoscaling": func(s *shop) {
			for i := range 3 {
				extra := s.start()
				extra.MustBuy("tea", world.User(i))
				extra.MustClose()
			}
			s.Through("tea", s.Restart)
		},
		"a crash, and a restart of Redis minutes later": func(s *shop) {
			s.b.Kill()
			struckOff(s)
			s.Through("tea", s.Restart)
			s.b = s.start()
		},
		"being struck off": func(s *shop) {
			reconnect := s.b.CutOff()
			struckOff(s)
			reconnect()
		},
		"being struck off, and missing a restart": func(s *shop) {
			reconnect := s.b.CutOff()
			struckOff(s)
			s.Through("tea", s.Restart)
			s.Through("tea", reconnect)
		},
		"an operator who is killed": func(s *shop) {
			operator := s.StartOperator()
			operator.MustUpdate("tea", seckill.AddStock(1))
			operator.Kill()
			s.Through("tea", s.Restart)
		},
		"a new replica": func(s *shop) {
			before, _ := s.Epoch("tea")
			s.AddReplica()
			expect.Eventually(s.T, "the new name is on record", func() bool { return s.Field("tea", "#replid") != "f" })
			after, _ := s.Epoch("tea")
			expect.Equal(s.T, "the generation", after, before)
		},
		"a clean restart of everything": func(s *shop) {
			s.a.MustClose()
			s.b.MustClose()
			s.Restart()
			s.a, s.b = s.start(), s.start()
		},
		"steps of the clock": func(s *shop) {
			for _, step := range []time.Duration{time.Hour, -2 * time.Hour} {
				s.Redis.Advance(step)
				s.a.MustExpireDue()
				s.b.MustExpireDue()
			}
			s.Through("tea", s.Restart)
		},
		"losing only a refusal": func(s *shop) {
			rollBack := s.Redis.Save()
			s.a.WantRefusal(seckill.ErrDuplicateOrder, "tea", "ann")
			rollBack()
		},
	} {
		for _, source := range []string{"no source", "a SaleStore"} {
			t.Run(name+", with "+source, func(t *testing.T) {
				w, r := recovering(t)
				s := &shop{World: w, Recovery: r, start: func() *world.Instance { return r.StartWithStore() }}
				if source == "no source" {
					s.start = func() *world.Instance { return r.StartPlain(seckill.WithOrderSink(w.Sink)) }
				}
				s.a, s.b = s.start(), s.start()
				s.a.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
				raffle := w.CreateNeighbour(s.a, w.Redis.Partition("tea"), seckill.Sale{Stock: 1, Line: true, StartsAt: time.Now().Add(24 * time.Hour)})
				s.a.MustBuy("tea", "ann")
				s.b.MustBuy("tea", "bob")
				s.b.MustJoin(raffle, "bob")
				s.b.MustDrain()

				event(s)

				s.a.MustDrain()
				s.a.MustBuy("tea", "cy")
				s.b.MustBuy("tea", "dee")
				expect.Equal(t, "the raffle is paused", s.b.MustStatus(raffle).Paused, false)
				s.a.MustClose()
				s.b.MustClose()
				r.WantNoLoss()
			})
		}
	}
}

func TestLostRepliesAreNoLoss(t *testing.T) {
	w, r := recovering(t)
	s := r.Start()
	lost := s.Client.LoseReplies()

	w.MakeEveryKindOfWrite(s)
	r.Through("tea", r.Restart)

	expect.Equal(t, "some replies were lost", lost.Load() > 0, true)
	r.WantNoLoss()
}

func TestReplyThatComesAfterACleanRestartIsNoLoss(t *testing.T) {
	_, r := recovering(t)
	s, other := r.StartPlain(), r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	finishBuying := buyWithLateReply(s, "tea", "ann")
	r.Through("tea", r.Restart)

	expect.Err(t, finishBuying(), nil)

	s.MustBuy("tea", "bob")
	other.MustBuy("tea", "cy")
	s.MustClose()
	r.WantNoLoss()
}

func TestComparisonThatFailsAfterACleanRestartIsOnlyLogged(t *testing.T) {
	_, r := recovering(t)
	s := r.Start()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	r.GoDown()

	r.Restart()

	expect.Eventually(t, "the failure is logged", func() bool { return len(s.Log.Lines(world.ErrDatabaseDown.Error())) > 0 })
	s.MustBuy("tea", "ann")
	r.WantNoLoss()
}

func TestOperatorLeavesTheEndOfARollCallToTheApplication(t *testing.T) {
	w, r := recovering(t)
	s := r.StartPlain()
	s.MustCreate(seckill.Sale{ID: "tea", Stock: 10})
	s.MustBuy("tea", "ann")
	reconnect := s.CutOff()
	r.Restart()

	operator := r.StartOperator(seckill.WithTimeout(3 * w.Hold)) // longer than a roll call lasts

	operator.WantUnits("tea", world.Units{Remaining: 9, Confirmed: 1})
	expect.Err(t, world.ErrOf(operator.UpdateSale(ctx, "tea", seckill.AddStock(1))), seckill.ErrSaleBusy)
	reconnect()
	s.MustBuy("tea", "bob")
	r.WantNoLoss()
}
