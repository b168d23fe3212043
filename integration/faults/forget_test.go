package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/extent"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
)

// Each test here stages one way for Redis to forget, step by step, with no option but a sink and the library's own waits.

const tea = "tea"

// shop is a Redis deployment and a database, with one sale.
type shop struct {
	*servers
	store
}

// inShop runs a test on the given number of partitions, or in a full run on both.
func inShop(t *testing.T, name string, shape topology, partitions int, test func(*testing.T, shop)) {
	for _, n := range []int{1, 16} {
		if n == partitions || extent.Full {
			t.Run(fmt.Sprint(name, "-", n), func(t *testing.T) {
				s := shop{startServers(t, shape, redisd.Config{}), startStore(t, database.SQLite)}
				s.direct.Partitions, s.proxied.Partitions, s.direct.Hold, s.proxied.Hold = n, n, 0, 0
				test(t, s)
			})
		}
	}
}

// atOnce runs tests that mostly wait side by side, whatever -parallel says.
func atOnce(tests ...func()) {
	var running sync.WaitGroup
	for _, test := range tests {
		running.Go(test)
	}
	running.Wait()
}

func (s shop) withSource() seckill.Option { return seckill.WithOrderSink(s.sink) }

func (s shop) withoutSource() seckill.Option {
	return seckill.WithOrderSink(seckill.OrderSinkFunc(s.sink.SaveOrders))
}

func (s shop) create(through *seckill.Seckiller, stock int64) {
	s.t.Helper()
	must(s.t, through.CreateSale(s.t.Context(), seckill.Sale{ID: tea, Stock: stock}))
}

func (s shop) shutDown(instance *seckill.Seckiller) {
	s.t.Helper()
	must(s.t, drain(s.t, instance))
	must(s.t, instance.Close(s.t.Context()))
}

// freezeReplica leaves the replica with what the primary has now.
func (s shop) freezeReplica() {
	s.t.Helper()
	must(s.t, s.groups[0].AwaitSync())
	must(s.t, s.groups[0].CutReplication())
}

func (s shop) killAndPromote() {
	s.t.Helper()
	s.primary().Kill()
	must(s.t, s.groups[0].Replicas[0].Run("REPLICAOF", "NO", "ONE"))
	must(s.t, s.groups[0].AwaitPromotion())
	s.endpoint.Retarget(s.primary().Addr)
}

// rush has n new users buy at once, each until the answer is not one to retry. They must all get the same, and with nil win.
func (s shop) rush(through *seckill.Seckiller, group string, n int, want error) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	answers := make([]error, n)
	var buyers sync.WaitGroup
	for i := range answers {
		buyers.Go(func() {
			for {
				_, answers[i] = through.Buy(ctx, tea, fmt.Sprint(group, "-", i), seckill.IdempotencyKey("click"))
				if ctx.Err() != nil || !slices.Contains([]string{codeUnknown, "sale_busy", "timeout"}, seckill.ErrorCode(answers[i])) {
					return
				}
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	buyers.Wait()
	if others := slices.DeleteFunc(answers, func(err error) bool { return errors.Is(err, want) }); len(others) > 0 {
		s.t.Fatalf("%d of %d %s buyers did not get %v, but for example %v", len(others), n, group, want, others[0])
	}
}

func (s shop) wantSaved(want int) {
	s.t.Helper()
	if got := len(collect(s.t, s.sink.Orders(s.t.Context(), tea))); got != want {
		s.t.Errorf("SQL has %d orders, want %d", got, want)
	}
}

// awaitBroughtBack also shows that Redis did forget.
func (s shop) awaitBroughtBack(orders int) {
	s.t.Helper()
	await(s.t, "the loss to be reported", func() error {
		added := 0
		for _, loss := range s.losses() {
			added += loss.Added
		}
		if added != orders {
			return fmt.Errorf("the reports are %+v, want %d orders added", s.losses(), orders)
		}
		return nil
	})
}

func TestStaleFailoverSellsNothingTwice(t *testing.T) {
	t.Parallel()
	test := func(sink func(shop) seckill.Option) func(*testing.T, shop) {
		return func(t *testing.T, s shop) {
			seller := s.open(s.direct, sink(s))
			s.create(seller, 1000)
			s.rush(seller, "early", 400, nil)
			s.freezeReplica()
			s.rush(seller, "forgotten", 600, nil)

			s.killAndPromote()

			s.rush(seller, "late", 600, seckill.ErrOutOfStock)
			s.awaitBroughtBack(600)
			s.shutDown(seller)
			s.wantSaved(1000)
		}
	}
	atOnce(
		func() { inShop(t, "sqlsink", endpoint, 1, test(shop.withSource)) },
		func() { inShop(t, "no source", endpoint, 16, test(shop.withoutSource)) },
	)
}

// A roll call that could not write would stop payments and the worker, and so keep Redis full.
func TestStaleFailoverOntoAFullRedisEndsItsRollCall(t *testing.T) {
	t.Parallel()
	inShop(t, "sqlsink", endpoint, 1, func(t *testing.T, s shop) {
		seller := s.open(s.direct, s.withSource())
		must(t, seller.CreateSale(t.Context(), seckill.Sale{ID: tea, Stock: 100, PayWithin: time.Hour}))
		s.freezeReplica()
		forgotten := sell(t, seller, tea, "forgotten", 20)
		must(t, s.groups[0].Replicas[0].Run("CONFIG", "SET", "maxmemory", "1"))

		s.killAndPromote()

		await(t, "a payment", func() error { return errOf(seller.Confirm(t.Context(), forgotten[0].ID)) })
		s.awaitBroughtBack(len(forgotten))
		if _, err := seller.Buy(t.Context(), tea, "late"); !strings.Contains(fmt.Sprint(err), "OOM") {
			t.Errorf("a purchase gave %v, so Redis is not full", err)
		}
		s.shutDown(seller)
		if saved := sortByID(collect(t, s.sink.Orders(t.Context(), tea))); len(saved) != len(forgotten) || saved[0].State != seckill.Confirmed {
			t.Errorf("SQL has %+v, want %d orders with the first one paid", saved, len(forgotten))
		}
	})
}

func TestLossThatNobodyRemembersPausesASaleWithNoSource(t *testing.T) {
	t.Parallel()
	inShop(t, "seller gone", endpoint, 1, func(t *testing.T, s shop) {
		seller := s.open(s.direct, s.withoutSource())
		s.create(seller, 100)
		s.rush(seller, "early", 9, nil)
		s.freezeReplica()
		s.rush(seller, "forgotten", 91, nil)
		s.shutDown(seller)

		s.killAndPromote()

		next := s.open(s.direct, s.withoutSource())
		s.rush(next, "late", 100, seckill.ErrPaused)
		await(t, "the pause to be reported", func() error {
			if !slices.ContainsFunc(s.losses(), func(l reportedLoss) bool { return l.SaleID == tea && l.Paused && l.Err != "" }) {
				return fmt.Errorf("the reports are %+v", s.losses())
			}
			return nil
		})
		report, err := next.Restore(t.Context(), seckill.Sale{ID: tea, Stock: 100}, s.sink.Orders(t.Context(), tea))
		if err != nil || report != (seckill.RestoreReport{Added: 91}) {
			t.Errorf("Restore gave %+v and %v, want 91 orders added", report, err)
		}
		must(t, errOf(next.UpdateSale(t.Context(), tea, seckill.SetPaused(false))))
		s.rush(next, "late", 100, seckill.ErrOutOfStock)
	})
}

func TestShutdownJustAfterALossKeepsUnsavedOrders(t *testing.T) {
	t.Parallel()
	test := func(drains bool) func(*testing.T, shop) {
		return func(t *testing.T, s shop) {
			var isUp atomic.Bool
			seller := s.open(s.direct, seckill.WithOrderSink(seckill.OrderSinkFunc(func(ctx context.Context, orders []seckill.Order) error {
				if !isUp.Load() {
					return seckill.Outage(errors.New("the database is down"))
				}
				return s.sink.SaveOrders(ctx, orders)
			})))
			s.create(seller, 100)
			s.onPrimaries("SAVE")
			s.rush(seller, "unsaved", 50, nil)

			must(t, s.primary().Restart())
			isUp.Store(true)

			if drains {
				s.shutDown(seller)
			} else {
				must(t, seller.Close(t.Context()))
				s.shutDown(s.open(s.direct, s.withoutSource()))
			}
			s.wantSaved(50)
			if len(s.losses()) == 0 {
				t.Error("no loss was reported")
			}
		}
	}
	atOnce(
		func() { inShop(t, "Drain and Close", standalone, 1, test(true)) },
		func() { inShop(t, "Close alone", standalone, 16, test(false)) },
	)
}

func TestRollCallWaitsForASellerThatTheRollLacks(t *testing.T) {
	t.Parallel()
	inShop(t, "nothing saved", standalone, 1, func(t *testing.T, s shop) {
		older := s.open(s.direct)
		s.create(older, 100)
		s.onPrimaries("SAVE")
		s.rush(s.open(s.direct), "forgotten", 100, nil)

		must(t, s.primary().Restart())

		s.rush(older, "late", 100, seckill.ErrOutOfStock)
		s.awaitBroughtBack(100)
	})
}

// The snapshot's roll lacks the seller, which comes and goes between two heartbeats of the other instance.
func TestSellerThatLivedForAMomentIsNotForgotten(t *testing.T) {
	t.Parallel()
	inShop(t, "sqlsink", standalone, 1, func(t *testing.T, s shop) {
		older := s.open(s.direct, s.withSource())
		s.create(older, 10)
		s.onPrimaries("SAVE")
		seller := s.open(s.direct, s.withSource())
		s.rush(seller, "forgotten", 10, nil)
		s.shutDown(seller)

		must(t, s.primary().Restart())

		s.rush(older, "late", 10, seckill.ErrOutOfStock)
		s.awaitBroughtBack(10)
	})
}

// Only the seller's memory has the order that Redis loses, and the other instance gets to Redis first.
func TestInstanceThatLostNothingWaitsForOneThatDid(t *testing.T) {
	t.Parallel()
	inShop(t, "seller held up", standalone, 1, func(t *testing.T, s shop) {
		seller, other := s.open(s.proxied), s.open(s.direct, seckill.WithTimeout(time.Second))
		s.create(seller, 1)
		s.onPrimaries("SAVE")
		s.rush(seller, "forgotten", 1, nil)

		s.setRule(func(c proxy.Command) proxy.Fate {
			if c.IsScript() {
				return proxy.Delay
			}
			return proxy.Pass
		})
		must(t, s.primary().Restart())
		if order, err := other.Buy(t.Context(), tea, "bob"); err == nil {
			t.Fatalf("the unit was sold again, as %+v", order)
		}
		s.setRule(nil)
		s.proxies[0].Release()

		s.rush(other, "late", 1, seckill.ErrOutOfStock)
	})
}

// Redis Enterprise allows INFO to clients, and not to scripts. Here the proxy has the scripts ask for a command that does not exist.
func TestRestartIsNoticedWhereScriptsMayNotAskInfo(t *testing.T) {
	t.Parallel()
	test := func(startsAfter bool) func(*testing.T, shop) {
		return func(t *testing.T, s shop) {
			var denied atomic.Int64
			s.setRule(func(c proxy.Command) proxy.Fate {
				for i, word := range c {
					if c[i] = strings.ReplaceAll(word, "call('INFO'", "call('DENIED'"); c[i] != word {
						denied.Add(1)
					}
				}
				return proxy.Pass
			})
			first := s.open(s.proxied, s.withSource())
			s.create(first, 10)
			seller, next := first, first
			if !startsAfter {
				seller = s.open(s.proxied, s.withSource())
			}
			s.onPrimaries("SAVE")
			s.rush(seller, "forgotten", 10, nil)
			s.shutDown(seller)

			s.primary().Kill()
			time.Sleep(time.Second) // a hosted server is not back within milliseconds, as this one would be
			must(t, s.primary().Restart())

			if startsAfter {
				next = s.open(s.proxied, s.withSource())
			}
			s.rush(next, "late", 10, seckill.ErrOutOfStock)
			s.awaitBroughtBack(10)
			if denied.Load() == 0 {
				t.Error("no script asks for INFO in the way that this test knows")
			}
		}
	}
	atOnce(
		func() { inShop(t, "by a new instance", standalone, 1, test(true)) },
		func() { inShop(t, "by an idle one", standalone, 1, test(false)) },
	)
}

func TestFailoverThereAndBackIsNoticedWithNoInstanceRunning(t *testing.T) {
	t.Parallel()
	test := func(sink func(shop) seckill.Option, want error) func(*testing.T, shop) {
		return func(t *testing.T, s shop) {
			group, first := s.groups[0], s.primary()
			seller := s.open(s.direct, sink(s))
			s.create(seller, 10)
			s.freezeReplica()
			s.rush(seller, "forgotten", 10, nil)
			s.shutDown(seller)

			stale := group.Replicas[0]
			must(t, stale.Run("REPLICAOF", "NO", "ONE"))
			must(t, group.AwaitPromotion())
			must(t, first.Run("REPLICAOF", "127.0.0.1", strconv.Itoa(stale.Port)))
			must(t, group.MendReplication())
			must(t, group.HandOver()) // to the process that it was, with the same run ID

			s.rush(s.open(s.direct, sink(s)), "late", 10, want)
			s.wantSaved(10)
		}
	}
	atOnce(
		func() { inShop(t, "sqlsink", replicated, 1, test(shop.withSource, seckill.ErrOutOfStock)) },
		func() { inShop(t, "no source", replicated, 1, test(shop.withoutSource, seckill.ErrPaused)) },
	)
}
