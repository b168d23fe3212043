package deliver

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
)

func TestHiccupIsRiddenOutWithTheSameBatch(t *testing.T) {
	withRig(t, func(r *rig) {
		r.enqueue("tea", 10)
		r.set(func(_ context.Context, orders []order) error {
			if len(orders) != 10 || r.callCount() <= 3 {
				return errDown
			}
			return nil
		})
		r.want("error", r.turn(), nil)
		r.want("calls", r.callCount(), 4)
	})
}

func TestFullDatabaseThatSaysOutageParksNothing(t *testing.T) {
	for name, err := range map[string]error{
		"alone":            model.Outage(errDown),
		"inside Permanent": model.Permanent(model.Outage(errDown)),
		"around Permanent": model.Outage(model.Permanent(errDown)),
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.saveWitness()
				orders := r.enqueue("tea", 100)
				r.set(when(ofSale("tea"), always(err))) // it would accept the witness

				r.want("the cause", errors.Is(r.work(time.Minute), errDown), true)

				r.want("calls, one for each turn", r.callCount(), 61)
				for _, call := range r.calls {
					r.want("a call's first order", call[0], orders[0])
				}
				r.set(nil)
				r.drainWithin(0)
				r.wantParked()
				r.want("saved in order", slices.IsSorted(r.saved), true)
			})
		})
	}
}

// Whichever call of a search for a bad order is the first to fail, and whichever the last.
func TestOutageDuringASearchParksNoGoodOrder(t *testing.T) {
	for _, outage := range []error{errDown, model.Outage(errDown)} {
		for first := 1; first < 25; first++ {
			for length := 1; length < 12; length++ {
				withRig(t, func(r *rig) {
					r.saveWitness()
					bad := r.enqueue("tea", 8)[5]
					r.set(func(ctx context.Context, orders []order) error {
						if n := r.callCount(); n >= first && n < first+length {
							return outage
						}
						return when(is(bad), always(errBad))(ctx, orders)
					})
					r.drainWithin(time.Minute)
					r.wantParked(bad)
				})
			}
		}
	}
}

func TestDatabaseThatFillsDuringASearchEndsIt(t *testing.T) {
	for refusals := range 12 {
		withRig(t, func(r *rig) {
			r.saveWitness()
			r.enqueue("tea", 2)
			calls := 0
			r.set(when(ofSale("tea"), func(context.Context, []order) error {
				calls++
				if calls > refusals {
					return model.Outage(errDown)
				}
				return errBad
			}))
			if err := r.turn(); err != nil || calls > refusals {
				r.want("an outage", model.IsOutage(err), true)
				r.want("calls", calls, refusals+1)
			}
		})
	}
}

func TestOrderThatFailsAloneOnlyBetweenWitnessesIsNotParked(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness()
		r.enqueue("tea", 1)
		// Calls 1-4 are the hiccup and 5 the witness; 6 fails alone, and after the witness the outage is back.
		r.set(func(context.Context, []order) error {
			if n := r.callCount(); n == 5 || n == 7 || n > 20 {
				return nil
			}
			return errDown
		})
		r.drainWithin(time.Minute)
		r.wantParked()
	})
}

func TestBlamedOrderNeedsNoWitnessAndNoWaiting(t *testing.T) {
	for _, blame := range []error{model.Permanent(errBad), model.ErrOutOfStock} {
		withRig(t, func(r *rig) {
			orders := r.enqueue("tea", 2)
			r.set(always(blame))
			r.drainWithin(0)
			r.wantParked(orders...)
		})
	}
}

func TestRunOfBadOrdersWaitsOutOneHiccup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness()
		r.set(when(ofSale("bad"), always(errBad)))
		for range 20 {
			r.enqueue("bad", 1)
			r.drainWithin(time.Second)
		}
		r.want("under two hiccups", r.leased < 2*hiccup, true)
	})
}

func TestSinkThatFailsNowAndThenStillGetsPastManyBadOrders(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness()
		bad := r.enqueue("bad", 50)
		r.set(func(ctx context.Context, orders []order) error {
			if r.callCount()%7 == 0 {
				return errDown
			}
			return when(ofSale("bad"), always(errBad))(ctx, orders)
		})
		r.drainWithin(time.Second)
		r.wantParked(bad...)
	})
}

func TestBatchSizeFollowsTheSinksSpeed(t *testing.T) {
	for name, mark := range map[string]func(error) error{"plain": func(err error) error { return err }, "as an outage": model.Outage} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.enqueue("tea", 2000)
				r.set(func(ctx context.Context, orders []order) error {
					if err := slowly(time.Duration(len(orders))*100*time.Millisecond, always(nil))(ctx, orders); err != nil {
						return mark(err)
					}
					return nil
				})
				r.drainWithin(10 * time.Minute)
				r.wantParked()
				r.want("batches fit in the timeout", r.courier.BatchSize() < 100, true)

				r.set(nil)
				r.enqueue("tea", 5000)
				r.drainWithin(0)
				r.want("batch size", r.courier.BatchSize(), MaxBatch)
			})
		})
	}
}

func TestOrderThatHangsTheSinkIsFoundWithShortTimeouts(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness()
		bad := r.enqueue("tea", 1000)[600]
		r.set(when(is(bad), hang))
		r.drainWithin(2 * timeout)
		r.wantParked(bad)
	})
}

func TestSlowSinkKeepsEnoughTimeWhileAHangIsSought(t *testing.T) {
	withRig(t, func(r *rig) {
		r.saveWitness() // while it was still quick
		bad := r.enqueue("tea", 4)[2]
		r.set(slowly(timeout/10, when(is(bad), hang)))
		r.drainWithin(20 * timeout)
		r.wantParked(bad)
	})
}

func TestHopelessSaleIsParkedInWholeBatches(t *testing.T) {
	withRig(t, func(r *rig) {
		var hopeless []order
		for range 1000 {
			hopeless = append(hopeless, r.enqueue("bad", 2)...)
			r.enqueue("tea", 1)
		}
		r.set(slowly(100*time.Millisecond, when(ofSale("bad"), always(model.Permanent(errBad)))))

		r.drainWithin(20 * time.Second) // one by one, it would take minutes

		r.wantParked(hopeless...)
		r.want("the first is parked for good", model.IsPermanent(r.parked[hopeless[0].ID]), true)
		r.want("one of a whole batch is", model.IsPermanent(r.parked[hopeless[len(hopeless)-10].ID]), false)
	})
}

func TestSaleWithGoodOrdersIsNeverHopeless(t *testing.T) {
	withRig(t, func(r *rig) {
		isBad := func(o order) bool { return o.ID%4 == 0 }
		orders := slices.Clone(r.enqueue("tea", 200))
		r.set(slowly(time.Second, when(isBad, always(model.ErrOutOfStock))))
		r.drainWithin(time.Hour)
		r.wantParked(slices.DeleteFunc(orders, func(o order) bool { return !isBad(o) })...)
	})
}

func TestFewOrCheapBadOrdersDoNotMakeASaleHopeless(t *testing.T) {
	for count, latency := range map[int]time.Duration{hopelessOrders - 1: hopelessTime, 5 * hopelessOrders: time.Millisecond} {
		withRig(t, func(r *rig) {
			bad := r.enqueue("tea", 100)[:count]
			r.set(slowly(latency, when(func(o order) bool { return slices.Contains(bad, o) }, always(model.ErrOutOfStock))))
			r.drainWithin(time.Hour)
			r.wantParked(bad...)
		})
	}
}
