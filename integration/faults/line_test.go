package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/integration/internal/proxy"
	"github.com/seckill/seckill/integration/internal/redisd"
)

const (
	lineSale    = "gig"
	lineWaiting = 3300
	lineRestock = 600 // more than two runs of the script can serve
)

// lineRig is a sale with a long line, and an instance that saves and recovers. Its users may each hold several
// units, so only the line's own records keep one from being served twice.
type lineRig struct {
	*servers
	store
	host  *seckill.Seckiller
	order []string // the line, as it stood at the opening
	stock int
}

func TestLineThroughFaults(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		topology topology
		inject   func(*lineRig)
	}{
		{"replies lost, sends delayed, instances killed", standalone, (*lineRig).breakInstances},
		{"slot migrating", cluster, (*lineRig).migrateSlot},
		{"stale replica promoted", sentinel, (*lineRig).promoteStaleReplica},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := startLineRig(t, c.topology)
			c.inject(r)
			r.restock()
			r.judge()
		})
	}
}

func startLineRig(t *testing.T, shape topology) *lineRig {
	ctx := t.Context()
	r := &lineRig{servers: startServers(t, shape, redisd.Config{FailAfter: 2 * time.Second}), store: startStore(t, database.SQLite)}
	r.proxied.SilenceLimit = callTimeout
	r.host = r.open(r.direct, seckill.WithOrderSink(r.sink))
	// Every third user wants a size of which there is none, and is passed over.
	own := seckill.NewQuotas(seckill.Quota{Name: "size:0"}, seckill.Quota{Name: "size:1", Max: lineWaiting}, seckill.Quota{Name: "size:2", Max: lineWaiting})
	must(t, r.host.CreateSale(ctx, seckill.Sale{ID: lineSale, PerUserLimit: 5, StartsAt: time.Now().Add(time.Hour), Line: true, Quotas: own}))
	failures := make([]error, lineWaiting)
	var joining sync.WaitGroup
	for i := range failures {
		joining.Go(func() {
			size := seckill.Quota{Name: fmt.Sprint("size:", i%3)}
			failures[i] = errOf(r.host.Join(ctx, lineSale, fmt.Sprint(i%3, "-", i), seckill.Within(size)))
		})
	}
	joining.Wait()
	must(t, errors.Join(failures...))
	must(t, errOf(r.host.UpdateSale(ctx, lineSale, seckill.SetWindow(time.Time{}, time.Time{}))))
	for _, place := range collect(t, r.host.Line(ctx, lineSale)) {
		r.order = append(r.order, place.UserID)
	}
	return r
}

// addStock repeats a change that is safe to repeat, since the fault may hide its outcome.
func (r *lineRig) addStock() {
	r.stock += lineRestock
	await(r.t, "the restock", func() error {
		return errOf(r.host.UpdateSale(r.t.Context(), lineSale, seckill.SetStock(int64(r.stock))))
	})
}

// restock returns when the line has taken the new units.
func (r *lineRig) restock() {
	r.addStock()
	r.awaitServed()
}

func (r *lineRig) awaitServed() {
	await(r.t, "the line to be served", func() error {
		status, err := r.host.Status(r.t.Context(), lineSale)
		if err == nil && (status.Confirmed != int64(r.stock) || status.Waiting != int64(lineWaiting-r.stock)) {
			err = fmt.Errorf("%d units of %d are sold, and %d users wait", status.Confirmed, r.stock, status.Waiting)
		}
		return err
	})
}

// breakInstances leaves the serving to children whose scripts go astray, and kills one in the midst of it.
func (r *lineRig) breakInstances() {
	// The units come free only once the host has gone, so that it cannot serve them itself.
	r.stock = 2 * lineRestock
	opening := seckill.SetWindow(time.Now().Add(2*time.Second), time.Time{})
	must(r.t, errOf(r.host.UpdateSale(r.t.Context(), lineSale, seckill.SetStock(int64(r.stock)), opening)))
	must(r.t, r.host.Close(r.t.Context()))
	var struck atomic.Int64
	r.setRule(func(c proxy.Command) proxy.Fate {
		if !isWrite(c) || !c.Mentions(lineSale) {
			return proxy.Pass
		}
		return [...]proxy.Fate{proxy.Pass, proxy.LoseReply, proxy.Pass, proxy.Delay}[struck.Add(1)%4]
	})
	awaitStruck := func(n int64) {
		await(r.t, "scripts to strike", func() error {
			if struck.Load() < n {
				return errors.New("too few came")
			}
			return nil
		})
	}
	first := startProcess(r.t, r.proxied)
	awaitStruck(2)
	first.Kill()
	startProcess(r.t, r.proxied)
	startProcess(r.t, r.proxied)
	awaitStruck(5)
	r.host = r.open(r.direct, seckill.WithOrderSink(r.sink))
	r.awaitServed()
	r.setRule(nil)
	if r.proxies[0].Release() == 0 {
		r.t.Error("no send was delayed")
	}
}

func (r *lineRig) migrateSlot() {
	_, key := r.locate(lineSale)
	migration, err := r.cluster.Migrate(key)
	must(r.t, err)
	r.restock()
	r.addStock()
	must(r.t, migration.MoveKeys(1+rand.N(len(partitionKeys)-1)))
	must(r.t, migration.MoveKeys(1000))
	r.awaitServed()
	must(r.t, migration.Finish())
}

// promoteStaleReplica takes the line back to before some were served, whose orders recovery then brings back.
func (r *lineRig) promoteStaleReplica() {
	r.restock()
	group, _ := r.locate(lineSale)
	must(r.t, group.Primary.Run("SET", "marker", ""))
	await(r.t, "the replica to catch up", func() error {
		reply, err := group.Replicas[0].Do("EXISTS", "marker")
		if found, _ := reply.AsInt64(); err == nil && found == 0 {
			err = errors.New("it is behind")
		}
		return err
	})
	must(r.t, group.CutReplication())
	r.restock()
	group.Primary.Kill()
	must(r.t, group.AwaitPromotion())
	r.awaitServed()
	shop{r.servers, r.store}.awaitBroughtBack(lineRestock)
}

// judge checks that the saved orders are one each for the first in line who could be served, and that the rest wait.
func (r *lineRig) judge() {
	ctx := r.t.Context()
	must(r.t, drain(r.t, r.host))
	var winners, waiting []string
	for _, user := range r.order {
		if user[0] != '0' && len(winners) < r.stock {
			winners = append(winners, user)
		} else {
			waiting = append(waiting, user)
		}
	}
	var saved, listed []string
	for _, order := range collect(r.t, r.sink.Orders(ctx, lineSale)) {
		saved = append(saved, order.UserID)
	}
	for _, place := range collect(r.t, r.host.Line(ctx, lineSale)) {
		listed = append(listed, place.UserID)
	}
	slices.Sort(saved)
	slices.Sort(winners)
	if !slices.Equal(saved, winners) || !slices.Equal(listed, waiting) {
		r.t.Errorf("%d orders are saved and %d users wait, and they are not the first %d and the other %d", len(saved), len(listed), len(winners), len(waiting))
	}
	report, err := r.host.Audit(ctx, lineSale, r.sink.Orders(ctx, lineSale))
	must(r.t, err)
	if len(report.Differences) > 0 {
		r.t.Errorf("the audit found %+v", report.Differences[0])
	}
}
