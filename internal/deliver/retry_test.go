package deliver

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

const pageSize = 100

// lot is parked orders in pages that stay as they are, and the lease on the walk over them.
type lot struct {
	mu            sync.Mutex
	pages         [][]order
	settled       map[model.ID]error
	reads, cursor int
	claims        int
	isRenewed     bool
}

func newLot(orders []order) *lot {
	return &lot{pages: slices.Collect(slices.Chunk(orders, pageSize)), settled: map[model.ID]error{}}
}

func (l *lot) count() (reads, settled int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reads, len(l.settled)
}

// claimant is one instance's side of a lot. As [store.Claimant] does, it takes a lease that it has watched stand still.
type claimant struct {
	*lot
	claim, page int // its own last
	watched     int
	since       time.Time
}

func (c *claimant) Claim(context.Context) (store.Lease, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isRenewed {
		return store.Lease{}, store.ErrLeaseTaken
	}
	if c.watched != c.claims {
		c.watched, c.since = c.claims, time.Now()
	}
	if time.Since(c.since) < BetweenRetries {
		return store.Lease{}, store.ErrLeaseTaken
	}
	c.claims, c.isRenewed = c.claims+1, true
	c.claim = c.claims
	return store.Lease{Stop: c.stopRenewing}, nil
}

func (c *claimant) Abandon(lease store.Lease) { lease.Stop() }

func (c *claimant) stopRenewing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isRenewed = c.isRenewed && c.claim != c.claims
}

func (c *claimant) ReadRetryPage(context.Context) (store.RetryPage, error) {
	l := c.lot
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reads, c.page = l.reads+1, l.cursor
	page := store.RetryPage{Last: l.cursor == len(l.pages)-1}
	for _, o := range l.pages[l.cursor] {
		if err, settled := l.settled[o.ID]; !settled || err != nil {
			page.Orders = append(page.Orders, model.ParkedOrder{Order: o, Permanent: settled})
		}
	}
	return page, nil
}

func (c *claimant) SettleRetries(_ context.Context, _ store.Lease, _ store.RetryPage, outcomes []store.Outcome, isDone bool) error {
	l := c.lot
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range outcomes {
		l.settled[o.Order.ID] = o.Err
	}
	if c.claim == l.claims {
		if l.cursor = c.page; isDone {
			l.cursor = (c.page + 1) % len(l.pages)
		}
	}
	return nil
}

const heartbeat = time.Second

// startRetrier starts another instance, a little later than the last. As the library's does, its first round comes
// after [BetweenRetries], and each heartbeat then asks for another.
func (r *rig) startRetrier(l *lot, save behaviour) {
	sink := r.newSink(save)
	own := &claimant{lot: l}
	retrier := NewRetrier(sink, own, own)
	sink.Scope.Goroutines.Go(func() {
		beats := time.NewTicker(heartbeat)
		defer beats.Stop()
		for run.Pause(sink.Scope.Open, BetweenRetries); sink.Scope.Open.Err() == nil; <-beats.C {
			_ = retrier.Round() // an outage is an error
		}
	})
	time.Sleep(37 * time.Millisecond)
}

func TestEveryParkedOrderGetsItsTurn(t *testing.T) {
	withRig(t, func(r *rig) {
		l := newLot(r.make("tea", 10_000))
		r.set(slowly(time.Millisecond, when(func(o order) bool { return o.ID%1000 != 0 }, always(errBad))))
		r.startRetrier(l, r.save)

		time.Sleep(BetweenRetries + 10*time.Second)
		r.want("the sink rests half of the time", r.callCount() < 5500, true)
		time.Sleep(11 * time.Second)

		_, settled := l.count()
		r.want("orders saved", settled, 10)
	})
}

func TestRetriesDoNotGrowWithInstances(t *testing.T) {
	for _, parked := range []int{10, 3000} {
		calls := map[int]int{}
		for _, instances := range []int{1, 20} {
			withRig(t, func(r *rig) {
				l := newLot(r.make("tea", parked))
				r.set(slowly(5*time.Millisecond, always(errBad)))
				for range instances {
					r.startRetrier(l, r.save)
				}
				time.Sleep(2 * time.Minute)
				calls[instances] = r.callCount()
			})
		}
		// A lone instance rests for up to a heartbeat longer.
		if calls[20] > calls[1]*12/10 || calls[20] < calls[1]/2 {
			t.Errorf("with %d parked orders, the calls by number of instances are %v", parked, calls)
		}
	}
}

func TestInstanceWithABrokenSinkDoesNotKeepTheTurn(t *testing.T) {
	for name, broken := range map[string]behaviour{"fails": always(errDown), "says so": always(model.Outage(errDown)), "hangs": hang} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				l := newLot(r.make("tea", 250))
				r.startRetrier(l, broken)
				r.startRetrier(l, r.save)
				time.Sleep(time.Minute)
				_, settled := l.count()
				r.want("orders saved", settled, 250)
			})
		})
	}
}

func TestAcceptableParkedOrdersGoInBatchesWithoutRest(t *testing.T) {
	withRig(t, func(r *rig) {
		r.startRetrier(newLot(r.make("tea", 50*pageSize)), r.save)
		time.Sleep(BetweenRetries)
		r.want("calls", r.callCount(), 50)
	})
}

func TestOutageEndsARoundOfRetries(t *testing.T) {
	for firstOutage := 1; firstOutage <= 2; firstOutage++ {
		withRig(t, func(r *rig) {
			l := newLot(r.make("tea", 1000))
			r.set(func(context.Context, []order) error {
				if r.callCount() < firstOutage {
					return errBad
				}
				return model.Permanent(model.Outage(errDown))
			})
			r.startRetrier(l, r.save)
			time.Sleep(BetweenRetries * 3 / 2)
			_, settled := l.count()
			r.want("calls and orders settled", [2]int{r.callCount(), settled}, [2]int{firstOutage, 0})
		})
	}
}

func TestOrdersThatTurnPermanentAreLeftAloneAndReadSlowly(t *testing.T) {
	withRig(t, func(r *rig) {
		const pages = 3 * maxBarrenPages
		l := newLot(r.make("tea", pages*pageSize))
		r.set(always(model.Permanent(errBad)))
		r.startRetrier(l, r.save)
		time.Sleep(BetweenRetries)
		r.set(nil)

		time.Sleep(BetweenRetries)

		reads, _ := l.count()
		r.want("calls and pages read", [2]int{r.callCount(), reads}, [2]int{0, pages + maxBarrenPages})
	})
}

func TestOrdersThatHangDoNotHideOthersNorBringBackADeletedSale(t *testing.T) {
	withRig(t, func(r *rig) {
		hanging, deleted, good := r.make("bad", 3), r.make("old", 1), r.make("tea", 1)
		r.set(when(ofSale("bad"), hang))
		r.startRetrier(newLot(slices.Concat(hanging, deleted, good)), r.save)
		time.Sleep(BetweenRetries)

		r.deleteSale("old") // another instance has saved it meanwhile
		time.Sleep(4 * timeout)

		r.want("the good order and the deleted one are saved", [2]bool{r.hasSaved(good[0]), r.hasSaved(deleted[0])}, [2]bool{true, false})
	})
}
