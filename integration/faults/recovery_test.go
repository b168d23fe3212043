package faults

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/seckill/seckill"
)

var (
	snapshotRestored = fault{"restart from an old snapshot", needsRebuild, func(r *round) {
		r.takeSnapshot()
		r.restartRedis()
	}}

	// allRestartedOnSnapshot leaves nobody who could notice, and nothing in memory.
	allRestartedOnSnapshot = fault{"restart from an old snapshot, all instances killed", losesWrites, func(r *round) {
		r.takeSnapshot()
		must(r.t, r.drain()) // so that the sink has something that the snapshot lacks
		r.restartAll()
	}}

	// allLost leaves only the database.
	allLost = fault{"Redis wiped, all instances killed", losesWrites, func(r *round) {
		ctx, id := r.t.Context(), r.victim().ID+"-paused"
		must(r.t, r.operator.CreateSale(ctx, seckill.Sale{ID: id, Stock: stock, Line: true, Quotas: ownSizes(1)}))
		want, err := r.operator.UpdateSale(ctx, id, seckill.SetStock(2), seckill.SetPaused(true), seckill.AddQuota(sizes[0], 1))
		must(r.t, err)
		must(r.t, r.workers[0].tell("Drain"))
		r.restartAll()
		await(r.t, "the saved settings", func() error {
			got, err := r.operator.Status(ctx, id)
			if got.Now = want.Now; err == nil && got != want {
				r.t.Errorf("a sale came back as %+v, want %+v", got, want)
			}
			return err
		})
	}}

	// These three begin with a wipe, since the sales do not wait for the source after a loss that is covered.

	sourceDown = fault{"database down during the rebuild", needsRebuild, func(r *round) {
		r.server.Stop()
		r.restartRedis()
		since := time.Now()
		await(r.t, "the rebuild to fail", func() error {
			if !slices.ContainsFunc(r.losses(), func(l reportedLoss) bool { return l.Err != "" && !l.doubtsOnlyPlaces() }) {
				return errors.New("no failure is reported")
			}
			return nil
		})
		if n := r.victim().count(since, func(c call) bool { return c.Op == opBuy && c.decided() }); n > 0 {
			r.t.Errorf("%d purchases were decided while the source was down", n)
		}
		must(r.t, r.server.Restart(r.t.Context()))
	}}

	rebuilderKilled = fault{"rebuilding instance killed", needsRebuild, func(r *round) {
		rebuilder, release := r.trapRebuild(r.restartRedis)
		rebuilder.Kill()
		release()
		for i := range r.sellers {
			if r.sellers[i].Load() == rebuilder {
				r.startSeller(i)
			}
		}
		if i := slices.Index(r.workers[:], rebuilder); i >= 0 {
			r.startWorker(i)
		}
	}}

	secondLoss = fault{"second loss during the rebuild", needsRebuild, func(r *round) {
		_, release := r.trapRebuild(r.restartRedis)
		r.restartRedis()
		release()
	}}
)

// takeSnapshot returns once the snapshot is out of date.
func (r *round) takeSnapshot() {
	r.t.Helper()
	r.onPrimaries("SAVE")
	r.awaitSelling()
}

// restartRedis uses up the snapshot, if there is one.
func (r *round) restartRedis() {
	r.t.Helper()
	must(r.t, r.primary().Restart())
	must(r.t, os.RemoveAll(filepath.Join(r.primary().Dir, "dump.rdb")))
}

// restartAll kills Redis and every instance in the midst of a purchase, and starts them again.
func (r *round) restartAll() {
	r.t.Helper()
	must(r.t, r.operator.Close(r.t.Context()))
	r.atNextWrite(func() {
		for _, p := range r.processes() {
			p.Kill()
		}
	})
	r.restartRedis()
	r.startInstances()
	r.startOperator()
}

func (r *rig) processes() []*process {
	all := slices.Clone(r.workers[:])
	for i := range r.sellers {
		all = append(all, r.sellers[i].Load())
	}
	return all
}

// trapRebuild causes a loss, and returns the instance that is then halted in the midst of the victim's rebuild.
func (r *round) trapRebuild(lose func()) (rebuilder *process, release func()) {
	r.t.Helper()
	trap := filepath.Join(r.direct.Dir, trapPrefix+r.victim().ID)
	must(r.t, os.WriteFile(trap, nil, 0o600))
	lose()
	await(r.t, "an instance to read the source", func() error {
		pid, err := os.ReadFile(trap)
		for _, p := range r.processes() {
			if string(pid) == fmt.Sprint(p.PID()) {
				rebuilder = p
				return nil
			}
		}
		return errors.Join(err, errors.New("none does"))
	})
	return rebuilder, func() { must(r.t, os.Remove(trap)) }
}

// judgeRecovery checks the promises about losses and surpluses, once the callers have stopped.
func (r *round) judgeRecovery(harm harm) (violations []violation) {
	r.t.Helper()
	losses := r.losses()
	r.tally.pauses = len(r.restored)
	// An instance that never left the roll may have had places, for all that the others know.
	isExcused := func(l reportedLoss) bool { return r.setup.visitors && harm >= changesServer && l.doubtsOnlyPlaces() }
	switch alarms := slices.DeleteFunc(slices.Clone(losses), isExcused); {
	case harm < undoesReads && len(alarms) > 0:
		violations = append(violations, violation{noFalseAlarm, fmt.Sprintf("%+v", alarms)})
	case (harm == needsRebuild || harm == losesWrites) && len(losses) == 0:
		violations = append(violations, violation{lossReported, "no instance reported one"})
	case !r.setup.noSource && len(r.restored) > 0:
		violations = append(violations, violation{noNeedlessPause, fmt.Sprintf("%+v", losses)})
	}
	for _, s := range r.sales {
		e := evidence{sale: s.Sale, calls: s.calls}
		var surplus int64
		for _, loss := range losses {
			if loss.SaleID == s.ID {
				surplus = max(surplus, loss.Oversold)
			}
		}
		oversold := surplus
		if report, wasPaused := r.restored[s.ID]; wasPaused { // until then it may have lacked a refund, and had the resale
			oversold = report.Oversold
		}
		r.tally.surplusUnits += int(oversold)
		if harm != splitsWrites && oversold > 0 {
			e.broke(nothingOversold, "the surplus is %d units", oversold)
		}
		for _, c := range s.calls {
			if -c.Remaining > surplus {
				e.broke(surplusReported, "%d units were reported, but %v", surplus, c)
			}
		}
		if harm == splitsWrites {
			e.inRedis = collect(r.t, r.operator.Orders(r.t.Context(), s.ID))
			e.checkAllKept()
			r.releaseSurplus(s) // what to do about it is the host's choice
		}
		violations = append(violations, e.violations...)
	}
	return violations
}

// checkAllKept allows for an order that two primaries changed in two ways, and that keeps the later state.
func (e *evidence) checkAllKept() {
	for _, c := range e.calls {
		if c.Code != codeOK || c.isRead() {
			continue
		}
		kept := false
		for _, o := range e.inRedis {
			kept = kept || (o.ID == c.Order.ID && !c.Order.Supersedes(o))
		}
		if !kept {
			e.broke(savedOnce, "Redis lacks %v", c)
		}
	}
}

// awaitRecovery waits until every sale sells again, and then until no instance can have anything left to report.
func (r *round) awaitRecovery() {
	r.t.Helper()
	for reported := -1; ; {
		r.awaitSelling()
		now := len(r.losses())
		if now == reported {
			return
		}
		reported = now
		time.Sleep(cmp.Or(r.setup.hold, 2*time.Second) * 3 / 5) // each instance looks twice in a hold
	}
}

// releaseSurplus lets the oldest orders stand, and cancels or refunds those
// that go beyond the stock, their user's limit or their quota.
func (r *round) releaseSurplus(s *sale) {
	r.t.Helper()
	total, byUser, bySize := 0, map[string]int{}, map[string]int{}
	for _, o := range sortByID(collect(r.t, r.operator.Orders(r.t.Context(), s.ID))) {
		switch {
		case !holdsUnits(o.State):
		case int64(total+o.Quantity) <= s.Stock && byUser[o.UserID]+o.Quantity <= s.PerUserLimit &&
			(sizeOf(o) == "" || bySize[sizeOf(o)]+o.Quantity <= unitsPerSize):
			total += o.Quantity
			byUser[o.UserID] += o.Quantity
			bySize[sizeOf(o)] += o.Quantity
		case r.operate(s, Request{Op: opCancel, OrderID: o.ID}).Order.State == seckill.Confirmed:
			r.operate(s, Request{Op: opRefund, OrderID: o.ID})
		}
	}
}
