package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// crowdSize is the number of callers, unless a case says otherwise.
	crowdSize = 512

	// ampleStock outlasts any round.
	ampleStock = 1_000_000_000

	// A sold-out round cycles through a few users, since a walk through
	// millions would measure the harness's cache misses. The count is prime, so
	// that the callers, whose ranges start at round numbers, are different users.
	refusedUsers = 4093
	endless      = 1 << 40
)

// A workload is the purchases that every contender of a case makes.
type workload struct {
	sales     saleIDs
	turns     *atomic.Uint64 // counts the calls, if they take the sales in turn and not at random
	users     userIDs
	keys      idempotencyKeys // empty: none; the tutorial has no use for them
	first     bool            // every key is new, and the call says so
	metadata  string          // likewise
	payWithin time.Duration   // the tutorial has no holds
	quotas    quotaMix        // nor quotas
	soldOut   bool            // each sale had one unit, and an early buyer took it
	inRequest bool            // calls have a context that can be cancelled, as a web request's can
	replicas  int             // that must have a purchase before it counts
}

// earlyBuyer is the user who empties a sale before a sold-out round.
const earlyBuyer = "1"

// purchases returns a workload of n users, who all win, on one sale.
func purchases(n int) workload { return workload{sales: newSaleIDs(1), users: newUserIDs(n)} }

// winning returns a workload with more users than a round can serve.
func (b *bench) winning() workload { return purchases(int(b.roundLength.Seconds() * 3e6)) }

func refusals() workload {
	w := purchases(refusedUsers)
	w.soldOut = true
	return w
}

func (w workload) withKeys() workload {
	w.keys = newIdempotencyKeys(w.users.len())
	return w
}

func (w workload) overSales(n int) workload {
	w.sales = newSaleIDs(n)
	return w
}

// overSalesInTurn is harder than overSales: calls that are close in time never share a sale.
func (w workload) overSalesInTurn(n int) workload {
	if n > 1 {
		w.turns = new(atomic.Uint64)
	}
	return w.overSales(n)
}

// saleFor picks the sale of call i.
func (w *workload) saleFor(i int) string {
	if w.turns == nil {
		return w.sales.at(i)
	}
	return w.sales[w.turns.Add(1)%uint64(len(w.sales))]
}

func (w workload) stock() int64 {
	if w.soldOut {
		return 1
	}
	return ampleStock
}

// sold returns the units that are gone from all sales after that many calls.
func (w workload) sold(calls int) int64 {
	if w.soldOut {
		return int64(len(w.sales))
	}
	return int64(calls)
}

// expect reports a difference between what a server holds and what the callers were told.
func expect[N int | int64](what string, got, want N) error {
	if got != want {
		return fmt.Errorf("%s: found %d, expected %d", what, got, want)
	}
	return nil
}

// callContext returns the context for every contender's calls. One that cannot
// end is rueidis's fastest case, and so the hardest test for the library.
func callContext(ctx context.Context) context.Context { return context.WithoutCancel(ctx) }

func (w workload) callContext(ctx context.Context) context.Context {
	if !w.inRequest {
		return callContext(ctx)
	}
	request, cancel := context.WithCancel(callContext(ctx))
	context.AfterFunc(ctx, cancel)
	return request
}
