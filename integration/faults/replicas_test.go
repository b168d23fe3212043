package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/extent"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
)

// careful starts an instance that waits for one replica.
func (s *servers) careful(options ...seckill.Option) *seckill.Seckiller {
	s.t.Helper()
	return s.open(s.proxied, append(options, seckill.WithMinReplicas(1), seckill.WithTimeout(callTimeout))...)
}

func (s *servers) eachGroup(do func(*redisd.Group) error) {
	s.t.Helper()
	for _, group := range s.groups {
		must(s.t, do(group))
	}
}

// stageWrites prepares one write of each kind, each in a sale of its own.
func stageWrites(t *testing.T, servers *servers, prefix string) map[string]func() error {
	t.Helper()
	const briefest = 100 * time.Millisecond
	ctx := t.Context()
	refuse := seckill.OrderSinkFunc(func(_ context.Context, orders []seckill.Order) error {
		if slices.ContainsFunc(orders, func(o seckill.Order) bool { return o.UserID == "refused-0" }) {
			return seckill.Permanent(errors.New("refused"))
		}
		return nil
	})
	stager := servers.open(servers.direct, seckill.WithOrderSink(refuse))
	sale := func(name string, payWithin time.Duration) seckill.Sale {
		s := seckill.Sale{ID: prefix + name, Stock: 1000, PayWithin: payWithin}
		must(t, stager.CreateSale(ctx, s))
		return s
	}
	order := func(name, user string, payWithin time.Duration) seckill.OrderID {
		return sell(t, stager, sale(name, payWithin).ID, user, 1)[0].ID
	}
	toBuy, toUpdate, toDelete, toRestore := sale("buy", 0), sale("update", 0), sale("delete", 0), sale("restore", 0)
	toConfirm, toCancel, toRefund := order("confirm", "user", time.Hour), order("cancel", "user", time.Hour), order("refund", "user", 0)
	overdue, confirmed, parked := order("late", "user", briefest), order("again", "user", 0), order("park", "refused", 0)
	key := seckill.IdempotencyKey("key")
	must(t, errOf(stager.Buy(ctx, toBuy.ID, "twice", key)))
	wantErr(t, "Drain", drain(t, stager), seckill.ErrOrdersParked)
	toExpire := sale("expire", briefest)
	must(t, stager.Close(ctx))

	seller := servers.open(servers.direct)
	writes := map[string]func(*seckill.Seckiller) error{
		"CreateSale": func(s *seckill.Seckiller) error {
			return s.CreateSale(ctx, seckill.Sale{ID: prefix + "create", Stock: 1})
		},
		"UpdateSale":   func(s *seckill.Seckiller) error { return errOf(s.UpdateSale(ctx, toUpdate.ID, seckill.SetStock(5))) },
		"DeleteSale":   func(s *seckill.Seckiller) error { return s.DeleteSale(ctx, toDelete.ID) },
		"Restore":      func(s *seckill.Seckiller) error { return errOf(s.Restore(ctx, toRestore, noOrders)) },
		"Buy":          func(s *seckill.Seckiller) error { return errOf(s.Buy(ctx, toBuy.ID, "once")) },
		"Confirm":      func(s *seckill.Seckiller) error { return errOf(s.Confirm(ctx, toConfirm)) },
		"late Confirm": func(s *seckill.Seckiller) error { return errOf(s.Confirm(ctx, overdue, seckill.AllowLate())) },
		"Cancel":       func(s *seckill.Seckiller) error { return errOf(s.Cancel(ctx, toCancel)) },
		"Refund":       func(s *seckill.Seckiller) error { return errOf(s.Refund(ctx, toRefund)) },
		"RetryParked":  func(s *seckill.Seckiller) error { return errOf(s.RetryParked(ctx, parked)) },
		"ExpireDue":    func(s *seckill.Seckiller) error { return expireOne(ctx, seller, s, toExpire.ID) },

		// These change nothing, and yet vouch for a write that replicas may lack.
		"repeated Buy":     func(s *seckill.Seckiller) error { return errOf(s.Buy(ctx, toBuy.ID, "twice", key)) },
		"repeated Confirm": func(s *seckill.Seckiller) error { return errOf(s.Confirm(ctx, confirmed)) },
	}

	// Each has its own instance, or it could spend all its time queued behind another's WAIT.
	staged := map[string]func() error{}
	for name, write := range writes {
		careful := servers.careful()
		staged[name] = func() error { return write(careful) }
	}
	return staged
}

// expireOne places holds until ExpireDue gets to one before a background sweep does.
func expireOne(ctx context.Context, seller, sweeper *seckill.Seckiller, saleID string) error {
	for i := 0; ; i++ {
		order, err := seller.Buy(ctx, saleID, fmt.Sprint("user-", i))
		if err != nil {
			return err
		}
		time.Sleep(time.Until(order.ExpiresAt.Add(time.Millisecond)))
		if n, err := sweeper.ExpireDue(ctx); n > 0 || err != nil {
			return err
		}
	}
}

func TestMinReplicasCoversEveryWrite(t *testing.T) {
	t.Parallel()
	configs := map[topology]redisd.Config{replicated: redis62, sentinel: valkey, cluster: redis8}
	if extent.Full {
		// On 6.2 scripts ignore min-replicas-to-write, so only WAIT is in the way.
		configs[replicated] = redisd.Config{Engine: redisd.Redis62, Directives: []string{"min-replicas-to-write 1"}}
	}
	for shape, config := range configs {
		t.Run(string(shape), func(t *testing.T) {
			servers := startServers(t, shape, config)
			wantAll := func(writes map[string]func() error, want error) {
				var running sync.WaitGroup
				for name, write := range writes {
					running.Go(func() { wantErr(t, name, write(), want) })
				}
				running.Wait()
			}
			wantAll(stageWrites(t, servers, "in-sync:"), nil)

			writes := stageWrites(t, servers, "cut-off:")
			servers.eachGroup((*redisd.Group).CutReplication)
			wantAll(writes, seckill.ErrOutcomeUnknown)
			// To WAIT, running out of time is just a low count, and the write stays.
			wantRemaining(t, servers.open(servers.direct), "cut-off:buy", 998)

			var sink memorySink
			worker := servers.careful(seckill.WithOrderSink(&sink))
			wantErr(t, "Drain without replicas", within(t.Context(), callTimeout, worker.Drain), context.DeadlineExceeded)
			sink.wantOrders(t, 0)
			servers.eachGroup((*redisd.Group).MendReplication)
			if err := drain(t, worker); !errors.Is(err, seckill.ErrOrdersParked) {
				must(t, err)
			}
			if len(sink.ids) == 0 {
				t.Error("the worker saved nothing once the replicas were back")
			}
		})
	}
}

func TestMinReplicasWaitsOncePerBatch(t *testing.T) {
	t.Parallel()
	const callers = 500
	for _, shape := range []topology{replicated, sentinel, cluster} {
		t.Run(string(shape), func(t *testing.T) {
			servers := startServers(t, shape, redisd.Config{})
			var batches, waits atomic.Int64
			// A long timeout, since a retry on a busy machine would wait again.
			s := servers.open(servers.proxied, seckill.WithMinReplicas(1), seckill.WithTimeout(patience),
				seckill.WithHooks(seckill.Hooks{OnBatch: func(seckill.Event) { batches.Add(1) }}))
			must(t, s.CreateSale(t.Context(), seckill.Sale{ID: "sale", Stock: callers}))
			servers.setRule(func(c proxy.Command) proxy.Fate {
				if c[0] == "WAIT" {
					waits.Add(1)
				}
				return proxy.Pass
			})
			var running sync.WaitGroup
			for i := range callers {
				running.Go(func() { wantErr(t, "Buy", errOf(s.Buy(t.Context(), "sale", fmt.Sprint(i))), nil) })
			}
			running.Wait()
			must(t, s.Close(t.Context()))
			if waits.Load() != batches.Load() || batches.Load() >= callers/2 {
				t.Errorf("%d purchases took %d batches and %d WAITs", callers, batches.Load(), waits.Load())
			}
		})
	}
}

// A retry comes on a new connection, and finds its work done. Were it to write
// nothing, WAIT would have nothing to wait for on Redis 8 and Valkey.
func TestMinReplicasIsNotFooledByAReplay(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Redis8, redisd.Valkey) {
		t.Run(string(engine), func(t *testing.T) {
			servers := startServers(t, replicated, redisd.Config{Engine: engine})
			s := servers.careful()
			must(t, s.CreateSale(t.Context(), seckill.Sale{ID: "sale", Stock: 10}))

			// A frozen replica stays connected, so that WAIT can count it.
			replica := servers.groups[0].Replicas[0]
			must(t, replica.Stop())
			var sends atomic.Int64
			servers.setRule(func(c proxy.Command) proxy.Fate {
				if c.Mentions("buyer") && sends.Add(1) == 1 {
					return proxy.LoseReply
				}
				return proxy.Pass
			})
			key := seckill.IdempotencyKey("key")
			wantErr(t, "a replayed Buy", errOf(s.Buy(t.Context(), "sale", "buyer", key)), seckill.ErrOutcomeUnknown)
			if sends.Load() < 2 {
				t.Error("the purchase was not sent again")
			}
			wantErr(t, "a repeat elsewhere", errOf(servers.careful().Buy(t.Context(), "sale", "buyer", key)), seckill.ErrOutcomeUnknown)

			must(t, replica.Continue())
			must(t, errOf(s.Buy(t.Context(), "sale", "buyer", key)))
			wantRemaining(t, s, "sale", 9)
		})
	}
}

// After a redirect, WAIT must go where the script went. The old shard's replica
// is healthy, and would vouch for a write that it never saw.
func TestMinReplicasFollowsRedirects(t *testing.T) {
	t.Parallel()
	servers := startServers(t, cluster, redis8)
	first := servers.careful()
	must(t, first.CreateSale(t.Context(), seckill.Sale{ID: "sale", Stock: 10}))
	must(t, first.Close(t.Context()))
	_, key := servers.locate("sale")

	for _, redirect := range []string{"ASK", "MOVED"} {
		t.Run(redirect, func(t *testing.T) {
			s := servers.careful() // its map of the slots is about to go stale
			migration, err := servers.cluster.Migrate(key)
			must(t, err)
			must(t, migration.MoveKeys(1000))
			replica := migration.To.Replicas[0]
			must(t, replica.Stop())
			if redirect == "MOVED" {
				must(t, migration.Finish())
			}
			wantErr(t, "Buy without the new shard's replica", errOf(s.Buy(t.Context(), "sale", redirect+"-1")), seckill.ErrOutcomeUnknown)

			must(t, replica.Continue())
			must(t, migration.From.Replicas[0].Stop())
			wantErr(t, "Buy without the old shard's replica", errOf(s.Buy(t.Context(), "sale", redirect+"-2")), nil)
			must(t, migration.From.Replicas[0].Continue())
			must(t, migration.Finish())
		})
	}
	wantRemaining(t, servers.careful(), "sale", 6)
}
