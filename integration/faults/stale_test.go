package faults

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/redisd"
)

// A sale sells out, a replica that saw none of it is promoted, and the sale
// sells out again, since recovery is off. sqlsink's own guard is then the last one.
func TestStaleReplicaCannotOversellSQL(t *testing.T) {
	t.Parallel()
	const stock = 10
	store := startStore(t, database.MariaDB)
	for _, remedy := range []string{"refund", "restock"} {
		t.Run(remedy, func(t *testing.T) {
			ctx, sale := t.Context(), seckill.Sale{ID: remedy, Stock: stock}
			servers := startServers(t, replicated, redisd.Config{})
			group := servers.groups[0]
			before := servers.open(servers.direct, seckill.WithOrderSink(store.sink), seckill.WithoutRecovery())
			must(t, before.CreateSale(ctx, sale))
			must(t, group.AwaitSync())
			must(t, group.CutReplication())
			sell(t, before, sale.ID, "early", stock)
			must(t, drain(t, before))

			group.Primary.Kill()
			must(t, group.Replicas[0].Run("REPLICAOF", "NO", "ONE"))
			var reported atomic.Int64
			servers.direct.Addresses = []string{group.Replicas[0].Addr}
			after := servers.open(servers.direct, seckill.WithoutRecovery(),
				seckill.WithOrderSink(store.sink), seckill.WithHooks(seckill.Hooks{OnPark: func(seckill.ParkedOrder) { reported.Add(1) }}))
			surplus := sell(t, after, sale.ID, "late", stock)

			wantErr(t, "Drain", drain(t, after), seckill.ErrOrdersParked)
			parked := collect(t, after.ParkedOrders(ctx))
			for _, p := range parked {
				if !strings.HasPrefix(p.Order.UserID, "late") || p.Permanent || p.Reason == "" {
					t.Errorf("parked %+v, want a late order with a plain error", p)
				}
			}
			if peak := peakUnits(store.ledger(t, sale.ID)); peak != stock || len(parked) != stock {
				t.Fatalf("SQL held %d units and %d orders are parked, want %d of each", peak, len(parked), stock)
			}

			report, err := after.Restore(ctx, sale, store.sink.Orders(ctx, sale.ID))
			must(t, err)
			if want := (seckill.RestoreReport{Added: stock, Oversold: stock}); report != want {
				t.Errorf("Restore reported %+v, want %+v", report, want)
			}
			wantRemaining(t, after, sale.ID, -stock)
			if remedy == "refund" {
				for _, order := range surplus {
					must(t, errOf(after.Refund(ctx, order.ID)))
				}
			} else {
				must(t, errOf(after.UpdateSale(ctx, sale.ID, seckill.SetStock(2*stock))))
			}
			must(t, errOf(after.RetryParked(ctx)))
			must(t, drain(t, after))

			audit, err := after.Audit(ctx, sale.ID, store.sink.Orders(ctx, sale.ID))
			must(t, err)
			if len(audit.Differences) > 0 || audit.Saved != 2*stock {
				t.Errorf("the audit found %+v, want %d orders and no difference", audit, 2*stock)
			}
			if reported.Load() < stock {
				t.Errorf("OnPark reported %d orders, want %d", reported.Load(), stock)
			}
			must(t, errOf(after.UpdateSale(ctx, sale.ID, seckill.SetPaused(false))))
			wantErr(t, "Buy", errOf(after.Buy(ctx, sale.ID, "another")), seckill.ErrOutOfStock)
		})
	}
}
