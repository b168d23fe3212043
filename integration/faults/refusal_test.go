package faults

import (
	"errors"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
)

func wantDefiniteFailure(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, seckill.ErrOutcomeUnknown) {
		t.Errorf("%s: got %v, want a definite failure", what, err)
	}
}

func TestFullRedisRefusesPurchasesButDrains(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			const stock, sold = 100, 20
			ctx, servers := t.Context(), startServers(t, standalone, redisd.Config{Engine: engine})
			seller := servers.open(servers.direct)
			must(t, seller.CreateSale(ctx, seckill.Sale{ID: "sale", Stock: stock, PayWithin: time.Hour}))
			orders := sell(t, seller, "sale", "early", sold)

			servers.onPrimaries("SCRIPT", "FLUSH") // New has to load them into a full Redis
			servers.onPrimaries("CONFIG", "SET", "maxmemory", "1")
			wantDefiniteFailure(t, "Buy", errOf(seller.Buy(ctx, "sale", "late")))
			wantErr(t, "a second Buy", errOf(seller.Buy(ctx, "sale", orders[0].UserID)), seckill.ErrDuplicateOrder)

			var sink memorySink
			worker := servers.open(servers.direct, seckill.WithOrderSink(&sink))
			must(t, drain(t, worker))
			sink.wantOrders(t, sold)
			wantRemaining(t, worker, "sale", stock-sold)
			must(t, errOf(worker.Order(ctx, orders[0].ID)))
			must(t, errOf(worker.UserOrders(ctx, "sale", orders[0].UserID)))
			if listed := collect(t, worker.Orders(ctx, "sale")); len(listed) != sold {
				t.Errorf("listed %d orders, want %d", len(listed), sold)
			}

			must(t, errOf(worker.Confirm(ctx, orders[0].ID)))
			must(t, errOf(worker.Cancel(ctx, orders[1].ID)))

			servers.onPrimaries("CONFIG", "SET", "maxmemory", "0")
			must(t, errOf(seller.Buy(ctx, "sale", "late")))
			wantRemaining(t, seller, "sale", stock-sold) // one cancelled, one sold
		})
	}
}

// Redis does not undo a script that fails midway, so a purchase that meets the
// wrong type must not have begun to write.
func TestWrongTypeLeavesStockAndBuyersUnchanged(t *testing.T) {
	t.Parallel()
	for _, engine := range redisd.Tested(redisd.Engines...) {
		t.Run(string(engine), func(t *testing.T) {
			ctx, servers := t.Context(), startServers(t, standalone, redisd.Config{Engine: engine})
			s := servers.open(servers.direct)
			for _, name := range []string{"state", "due", "queue"} { // those that a purchase writes
				must(t, s.CreateSale(ctx, seckill.Sale{ID: name, Stock: 10, PayWithin: time.Hour}))
				sell(t, s, name, "early", 1)
				before, err := s.QueueStats(ctx)
				must(t, err)

				_, key := servers.keyOf(name, name)
				servers.onPrimaries("EVAL", "redis.call('RENAME', KEYS[1], 'aside') return redis.call('RPUSH', KEYS[1], 'junk')", "1", key)
				wantDefiniteFailure(t, "Buy with a list as "+name, errOf(s.Buy(ctx, name, "late")))
				servers.onPrimaries("RENAME", "aside", key)

				wantRemaining(t, s, name, 9)
				if after, err := s.QueueStats(ctx); err != nil || after.Queued != before.Queued {
					t.Errorf("with a list as %s, the queue went from %d to %d orders (%v)", name, before.Queued, after.Queued, err)
				}
				must(t, errOf(s.Buy(ctx, name, "late")))
			}
		})
	}
}
