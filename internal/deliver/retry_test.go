package deliver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

const pageSize = 100

// lot follows retry_turn.lua, over pages that stay as they are.
type lot struct {
	mu            sync.Mutex
	pages         [][]order
	settled       map[model.ID]error
	turns, cursor int
	refused       bool
}

func newLot(orders []order) *lot {
	return &lot{pages: slices.Collect(slices.Chunk(orders, pageSize)), settled: map[model.ID]error{}}
}

func (l *lot) TakeRetryTurn(_ context.Context, seen string) (store.RetryTurn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if token := fmt.Sprint(l.turns); l.turns > 0 && seen != token {
		l.refused = true
		return store.RetryTurn{Token: token}, store.ErrLeaseTaken
	}
	l.turns++
	turn := store.RetryTurn{Token: fmt.Sprint(l.turns), OthersWait: l.refused, Last: l.cursor == len(l.pages)-1}
	for _, o := range l.pages[l.cursor] {
		if err, settled := l.settled[o.ID]; !settled || err != nil {
			turn.Page = append(turn.Page, model.ParkedOrder{Order: o, Permanent: settled})
		}
	}
	l.cursor, l.refused = (l.cursor+1)%len(l.pages), false
	return turn, nil
}

func (l *lot) ReturnRetryTurn(_ context.Context, turn store.RetryTurn) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if turn.Token == fmt.Sprint(l.turns) {
		l.cursor = (l.cursor + len(l.pages) - 1) % len(l.pages)
	}
	return nil
}

func (l *lot) SettleParked(_ context.Context, outcomes []store.Outcome) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range outcomes {
		l.settled[o.Order.ID] = o.Err
	}
	return nil
}

func (l *lot) count() (turns, settled int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.turns, len(l.settled)
}

// startRetrier starts another instance, a little later than the last.
func (r *rig) startRetrier(l *lot, save behaviour) {
	sink := r.newSink(save)
	sink.Scope.Goroutines.Go(func() { RetryParked(sink, l) })
	time.Sleep(37 * time.Millisecond)
}

func TestEveryParkedOrderGetsItsTurn(t *testing.T) {
	withRig(t, func(r *rig) {
		l := newLot(r.make("tea", 10_000))
		r.set(slowly(time.Millisecond, when(func(o order) bool { return o.ID%1000 != 0 }, always(errBad))))
		r.startRetrier(l, r.save)

		time.Sleep(betweenRounds + 10*time.Second)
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
		if calls[20] > calls[1]*11/10 || calls[20] < calls[1]/2 {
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
		time.Sleep(betweenRounds)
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
			time.Sleep(betweenRounds * 3 / 2)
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
		time.Sleep(betweenRounds)
		r.set(nil)

		time.Sleep(betweenRounds)

		turns, _ := l.count()
		r.want("calls and pages read", [2]int{r.callCount(), turns}, [2]int{0, pages + maxBarrenPages})
	})
}

func TestOrdersThatHangDoNotHideOthersNorBringBackADeletedSale(t *testing.T) {
	withRig(t, func(r *rig) {
		hanging, deleted, good := r.make("bad", 3), r.make("old", 1), r.make("tea", 1)
		r.set(when(ofSale("bad"), hang))
		r.startRetrier(newLot(slices.Concat(hanging, deleted, good)), r.save)
		time.Sleep(betweenRounds)

		r.deleteSale("old") // another instance has saved it meanwhile
		time.Sleep(4 * timeout)

		r.want("the good order and the deleted one are saved", [2]bool{r.hasSaved(good[0]), r.hasSaved(deleted[0])}, [2]bool{true, false})
	})
}
