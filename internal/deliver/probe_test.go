package deliver

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
)

func TestHangingSinkHoldsTheLeaseOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness()
		r.enqueue("tea", 100)
		r.set(hang)

		_ = r.work(10 * time.Minute)

		r.want("time under the lease", r.leased, timeout+timeout/20)
		r.set(nil)
		r.drainWithin(0)
		r.wantParked()
	})
}

func TestOrdersGoOutOfTurnOnlyAfterAWhile(t *testing.T) {
	for wait, hasWitness := range map[time.Duration]bool{sendAheadAfter: false, sendAheadAfterWithWitness: true} {
		withRig(t, func(r *rig) {
			if hasWitness {
				r.saveWitness()
			}
			orders := r.enqueue("tea", 10)
			outOfTurn := func(call []order) bool { return call[0].ID > orders[0].ID }
			r.set(always(errDown))

			_ = r.work(wait)
			r.want("too early", slices.ContainsFunc(r.calls, outOfTurn), false)
			_ = r.work(3 * time.Second)
			r.want("in the end", slices.ContainsFunc(r.calls, outOfTurn), true)
			r.wantParked()
		})
	}
}

func TestNothingGoesOutOfTurnWhileAnotherInstanceDelivers(t *testing.T) {
	withRig(t, func(r *rig) {
		r.enqueue("tea", 100)
		for range 50 {
			r.set(always(errDown))
			_ = r.work(0)
			for _, call := range r.calls {
				r.want("a call's first order", call[0], r.queue[0])
			}
			r.queue = r.queue[1:]
		}
	})
}

func TestOneGoodSaleAmongBadOnesIsFoundInItsOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness() // which goes bad too
		bad := slices.Concat(r.enqueue("a", 1500), r.enqueue("b", 1), r.enqueue("c", 1), r.enqueue("d", 1))
		r.enqueue("tea", 5)
		r.set(when(func(o order) bool { return o.SaleID != "tea" }, always(errBad)))

		r.drainWithin(5 * time.Second)

		r.wantParked(bad...)
		r.want("saved in order", slices.IsSorted(r.saved), true)
	})
}

func TestGoodOrdersAreFoundAmongTheirSalesBadOnes(t *testing.T) {
	for within, isGood := range map[time.Duration]func(order) bool{
		5 * time.Second: func(o order) bool { return o.ID == 1500 },              // the last is always tried
		time.Minute:     func(o order) bool { return o.ID > 500 && o.ID < 1400 }, // others by chance
	} {
		withRig(t, func(r *rig) {
			r.enqueue("tea", 1500)
			r.set(when(func(o order) bool { return !isGood(o) }, always(errBad)))
			r.drainWithin(within)
		})
	}
}

func TestOrderBlamedAfterAnOutageIsParked(t *testing.T) {
	withRig(t, func(r *rig) {
		orders := r.enqueue("tea", 1)
		r.set(always(errDown))
		_ = r.work(time.Minute)
		r.set(always(model.Permanent(errBad)))
		r.drainWithin(0)
		r.wantParked(orders...)
	})
}

func TestLoneBadOrderIsParkedAfterAnOutage(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness()
		orders := r.enqueue("tea", 1)
		r.set(always(errDown))
		_ = r.work(time.Minute)
		r.set(when(ofSale("tea"), always(errBad)))
		r.drainWithin(time.Second)
		r.wantParked(orders...)
	})
}

func TestDeletedSalesOrderIsNoWitness(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness()
		r.deleteSale("old")
		bad := r.enqueue("tea", 2)[0]
		r.set(when(is(bad), always(errBad)))

		r.drainWithin(5 * time.Second)

		r.wantParked(bad)
		r.want("the deleted sale came again", r.wasOffered(ofSale("old")), false)
	})
}

func TestSaleDeletedDuringAProbeIsNotProbed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.enqueue("tea", 1)
		r.enqueue("rice", 1)
		r.set(always(errDown))
		_ = r.turn()
		r.set(func(context.Context, []order) error {
			r.deleteSale("rice")
			return errDown
		})

		_ = r.turn()

		r.want("the deleted sale came again", r.wasOffered(ofSale("rice")), false)
	})
}
