package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seckill/seckill"
)

// pace is how hard and how long the callers push.
type pace struct {
	beat   time.Duration // each caller makes at most one call a beat
	leadIn int           // calls to each sale before the fault
}

var (
	gentle = pace{20 * time.Millisecond, 100}
	brisk  = pace{5 * time.Millisecond, 1500}
)

// round is a few sales on a rig, from their creation to their deletion.
type round struct {
	*rig
	sales    []*sale
	edited   *editedSale                      // nil if the fault may lose settings
	drop     *sale                            // likewise
	restored map[string]seckill.RestoreReport // the sales that recovery paused
	visits   atomic.Int64
	visiting sync.Mutex // whoever holds it keeps visitors away
	pace
	lastWin [sellerCount]atomic.Int64 // when each seller's latest winning call began
	tally   tally
}

// play runs one fault in the middle of new sales. It returns the counts, and
// the promises that were broken.
func (r *rig) play(f fault, pace pace) (tally, []violation) {
	r.t.Helper()
	r.rounds++
	round := &round{rig: r, pace: pace, restored: map[string]seckill.RestoreReport{}, tally: tally{faults: 1}}
	for i := range salesPerRound {
		s := &sale{plain: i%2 == 1, Sale: seckill.Sale{
			ID: fmt.Sprintf("%d-%d", r.rounds, i), Stock: stock, PerUserLimit: perUserLimit, PayWithin: payWithin,
		}}
		if i == 0 {
			s.Quotas = ownSizes(unitsPerSize)
		}
		round.sales = append(round.sales, s)
	}
	if f.harm <= needsRebuild {
		round.edited = &editedSale{Sale: seckill.Sale{ID: fmt.Sprint(r.rounds, "-edited"), Stock: stock, PayWithin: payWithin, Quotas: ownSizes(stock)}}
		round.drop = newDrop(round.victim().ID)
	}
	for _, s := range round.allSales() {
		must(r.t, r.operator.CreateSale(r.t.Context(), s))
	}

	round.underTraffic(r.setup.visitors && f.harm <= needsRebuild && r.rounds%2 == 1, func() {
		round.awaitCalls(pace.leadIn, "the sales to get going", call.decided, round.sales...)
		round.awaitServed(time.Time{})
		f.inject(round)
		mended := time.Now()
		if f.harm >= changesServer {
			round.awaitRecovery()
		}
		round.awaitSelling()
		round.awaitServed(mended)
	})

	violations := round.judgeRecovery(f.harm)
	r.forgetLosses()
	if round.drop != nil { // or its line would go on making holds
		await(r.t, "the drop to pause", func() error {
			return errOf(r.operator.UpdateSale(r.t.Context(), round.drop.ID, seckill.SetPaused(true)))
		})
	}
	for _, s := range round.allSales() {
		round.settle(s)
	}
	await(r.t, "the queue to drain", r.drain)
	if round.edited != nil {
		violations = slices.Concat(violations, round.judgeEdits(round.edited), round.judgeDrop(f.harm))
	}
	for _, s := range round.sales {
		violations = append(violations, round.judge(s, f.harm)...)
	}
	for _, s := range round.allSales() {
		must(r.t, r.operator.DeleteSale(r.t.Context(), s.ID))
	}
	// Once the deletions are saved, no later loss can bring these sales back.
	must(r.t, r.workers[0].tell("Drain"))
	round.tally.visits = int(round.visits.Load())
	return round.tally, violations
}

func (r *round) underTraffic(withVisitors bool, do func()) {
	var callers sync.WaitGroup
	defer callers.Wait()
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	for _, s := range r.sales {
		for i := range callersPerSale {
			random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
			callers.Go(func() { r.runCaller(ctx, s, i%sellerCount, random) })
		}
	}
	if r.edited != nil {
		callers.Go(func() { r.runEditor(ctx, r.edited) })
		for i := range dropCallers {
			random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
			callers.Go(func() { r.runDropCaller(ctx, i, random) })
		}
	}
	if withVisitors {
		random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
		callers.Go(func() { r.runVisitors(ctx, random) })
	}
	callers.Go(func() { r.runOperator(ctx) })
	do()
}

func (r *round) allSales() (all []seckill.Sale) {
	for _, s := range r.sales {
		all = append(all, s.Sale)
	}
	if r.edited != nil {
		all = append(all, r.edited.Sale, r.drop.Sale)
	}
	return all
}

// victim is the sale that a fault aims at, if it cannot hit them all.
func (r *round) victim() *sale { return r.sales[0] }

// awaitCalls waits until n new calls match in each of the sales.
func (r *round) awaitCalls(n int, what string, match func(call) bool, sales ...*sale) {
	r.t.Helper()
	since := time.Now()
	for _, s := range sales {
		await(r.t, what, func() error {
			if got := s.count(since, match); got < n {
				return fmt.Errorf("sale %s had %d of %d", s.ID, got, n)
			}
			return nil
		})
	}
}

// awaitSelling waits until every sale and every seller has new winners.
func (r *round) awaitSelling() {
	r.t.Helper()
	since := time.Now().UnixNano()
	r.awaitCalls(25, "purchases", func(c call) bool { return c.Op == opBuy && c.Code == codeOK }, r.sales...)
	for i := range r.lastWin {
		await(r.t, "every seller to sell", func() error {
			if r.lastWin[i].Load() < since {
				return fmt.Errorf("seller %d has no new winner", i)
			}
			return nil
		})
	}
}

// awaitServed waits until somebody in the drop's line has learnt of their order since the given time.
func (r *round) awaitServed(since time.Time) {
	r.t.Helper()
	await(r.t, "the line to be served", func() error {
		if r.drop != nil && r.drop.count(since, func(c call) bool { return c.Place.OrderID != 0 }) == 0 {
			return errors.New("nobody was")
		}
		return nil
	})
}

// awaitFailures waits until the fault has failed some of the victim's purchases.
func (r *round) awaitFailures() {
	r.t.Helper()
	r.awaitCalls(callersPerSale/2, "purchases to fail", func(c call) bool { return c.Op == opBuy && !c.decided() }, r.victim())
}

// awaitLoss waits until an instance has reported one.
func (r *round) awaitLoss() {
	r.t.Helper()
	await(r.t, "the loss to be reported", func() error {
		if len(r.losses()) == 0 {
			return errors.New("no instance has")
		}
		return nil
	})
}

// settle waits until no order of the sale can change by itself.
func (r *round) settle(s seckill.Sale) {
	r.t.Helper()
	await(r.t, "the last holds to expire", func() error {
		if _, err := r.operator.ExpireDue(r.t.Context()); err != nil {
			return err
		}
		status, err := r.operator.Status(r.t.Context(), s.ID)
		if err == nil && status.Pending != 0 {
			err = fmt.Errorf("sale %s has %d units pending", s.ID, status.Pending)
		}
		return err
	})
}

// operate makes a recorded call as the operator.
func (r *round) operate(s *sale, q Request) call {
	return s.call(q, func(q Request) Result { return q.run(r.t.Context(), r.operator) })
}
