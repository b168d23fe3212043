package deliver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

const (
	// BetweenRetries is how long the parked orders rest after each walk over them.
	BetweenRetries = 5 * time.Second
	// After a page of which nothing was saved, the sink rests for as long as it worked, within these.
	minRest, maxRest = 10 * time.Millisecond, time.Second
	// maxBarrenPages bounds how much one round reads of parked orders that are all Permanent.
	maxBarrenPages = 16
	// staleAfter is when a page's orders may have been saved by others, and their sale deleted.
	staleAfter = time.Second
)

// Parked is where a partition keeps the orders that the sink has refused.
type Parked interface {
	ReadRetryPage(ctx context.Context) (store.RetryPage, error)
	SettleRetries(ctx context.Context, lease store.Lease, page store.RetryPage, outcomes []store.Outcome, isDone bool) error
}

// Claimant is a [store.Claimant].
type Claimant interface {
	Claim(ctx context.Context) (store.Lease, error)
	Abandon(lease store.Lease)
}

// Retrier offers a partition's parked orders to the sink again. It runs beside the worker, so that a
// hopeless order costs the queue no time. All instances share one walk over the orders, and one at a
// time moves it on, so more instances do not mean more calls.
type Retrier struct {
	caller
	parked   Parked
	claimant Claimant
}

// NewRetrier is given a claimant that takes a lease over after [BetweenRetries].
func NewRetrier(sink *Sink, parked Parked, claimant Claimant) *Retrier {
	return &Retrier{caller: newCaller(sink), parked: parked, claimant: claimant}
}

// Round goes on from wherever the walk stands to its end, if it is this instance's turn. It then leaves the lease to
// stand still, which is the rest between rounds, and gives the others' sinks their turn: they may work where this one does not.
func (r *Retrier) Round() error {
	lease, err := r.claimant.Claim(r.sink.Scope.Open)
	if errors.Is(err, store.ErrLeaseTaken) {
		return nil
	}
	if err != nil {
		return err
	}
	defer r.claimant.Abandon(lease)

	for barren := 0; barren < maxBarrenPages; {
		page, err := r.parked.ReadRetryPage(r.sink.Scope.Open)
		if err != nil {
			return err
		}
		start, orders := time.Now(), retryable(page.Orders)
		// A sink that hangs must not keep the other pages from the other instances.
		slow := time.AfterFunc(BetweenRetries, func() {
			_ = r.parked.SettleRetries(r.sink.Scope.Open, lease, page, nil, true) // or else they take this page too
			lease.Stop()
		})
		outcomes, outage := r.resend(orders)
		wasSlow := !slow.Stop()
		err = errors.Join(outage, r.parked.SettleRetries(r.sink.Scope.Alive, lease, page, outcomes, outage == nil))
		switch {
		case err != nil || page.Last || wasSlow:
			return err
		case len(orders) == 0:
			barren++
		case len(outcomes) == 0:
			run.Pause(r.sink.Scope.Open, min(max(time.Since(start), minRest), maxRest))
		}
	}
	return nil
}

func retryable(page []model.ParkedOrder) (orders []model.Order) {
	for _, parked := range page {
		if !parked.Permanent {
			orders = append(orders, parked.Order)
		}
	}
	slices.SortFunc(orders, model.CompareIDs)
	return orders
}

// resend returns the outcomes that change something: saved, or now Permanent. It stops at an outage.
func (r *Retrier) resend(page []model.Order) (outcomes []store.Outcome, outage error) {
	mayResend := r.checkWhenStale()
	send := func(orders ...model.Order) error {
		orders = slices.DeleteFunc(slices.Clone(orders), func(o model.Order) bool { return !mayResend(o) })
		if len(orders) == 0 {
			return nil
		}
		err := r.save(orders...)
		if err == nil || (len(orders) == 1 && blamesOrder(err) && model.IsPermanent(err)) {
			for _, order := range orders {
				outcomes = append(outcomes, store.Outcome{Order: order, Err: err})
			}
		}
		return err
	}
	for batch := range slices.Chunk(page, MaxBatch) {
		err := send(batch...)
		if err != nil && len(batch) > 1 {
			// Most of them are likely to be bad, so halving would only add calls.
			for i := 0; i < len(batch) && !blamesNoOrder(err); i++ {
				err = send(batch[i])
			}
		}
		if blamesNoOrder(err) {
			return outcomes, err
		}
	}
	return outcomes, nil
}

// checkWhenStale returns [Sink.mayResend] for a page that has just been read. It asks about a sale
// only when what it knows is stale.
func (r *Retrier) checkWhenStale() func(model.Order) bool {
	read, checked := time.Now(), map[string]time.Time{}
	return func(order model.Order) bool {
		if min(time.Since(read), time.Since(checked[order.SaleID])) <= staleAfter {
			return true
		}
		if !r.sink.mayResend(order) {
			return false
		}
		checked[order.SaleID] = time.Now()
		return true
	}
}
