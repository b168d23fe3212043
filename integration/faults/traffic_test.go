package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/seckill/seckill"
)

// The sales are small and units keep coming back, so every sale hovers around
// sold out, where mistakes show, for as long as a fault lasts.
const (
	salesPerRound  = 4
	callersPerSale = 8
	usersPerSale   = 30
	stock          = 40
	perUserLimit   = 2
	unitsPerSize   = 8
	payWithin      = 400 * time.Millisecond
)

// sale is one sale under traffic, with its history.
type sale struct {
	seckill.Sale
	plain bool // it has no quotas and no extensions

	mu      sync.Mutex
	calls   []call
	tags    int
	live    []seckill.OrderID // orders last seen holding units
	soldOut bool              // the last purchase found too little stock
}

// call runs the request and adds it to the history.
func (s *sale) call(q Request, do func(Request) Result) call {
	s.mu.Lock()
	s.tags++
	q.Sale, q.Tag, q.OwnSize = s.ID, strconv.Itoa(s.tags), s.Quotas != seckill.Quotas{}
	s.mu.Unlock()

	c := record(q, do)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, c)
	switch {
	case c.Op == opBuy:
		s.soldOut = c.Code == codeOutOfStock
		if holdsUnits(c.Order.State) && !slices.Contains(s.live, c.Order.ID) {
			s.live = append(s.live, c.Order.ID)
		}
	case c.decided() && !holdsUnits(c.Order.State):
		s.live = slices.DeleteFunc(s.live, func(id seckill.OrderID) bool { return id == c.OrderID })
	}
	return c
}

// next chooses what a caller does after its previous call.
func (s *sale) next(random *rand.Rand, previous call) Request {
	if previous.Key != "" && (previous.Code == codeUnknown || random.IntN(10) == 0) {
		return previous.Request // a host retries, or a buyer clicks twice
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	mix := []Op{opBuy, opBuy, opBuy, opBuy, opConfirm, opConfirm, opCancel, opRefund, opOrder, opStatus}
	if !s.plain {
		mix = append(mix, opExtend)
	}
	switch op := mix[random.IntN(len(mix))]; {
	case op == opStatus:
		return Request{Op: op}
	case op == opExtend && len(s.live) > 0:
		newest := s.live[max(0, len(s.live)-callersPerSale):] // the likeliest to be pending
		return Request{Op: op, OrderID: newest[random.IntN(len(newest))], Until: time.Now().Add(payWithin).Truncate(time.Millisecond)}
	case op != opBuy && len(s.live) > 0 && (op != opRefund || s.soldOut):
		return Request{Op: op, OrderID: s.live[random.IntN(len(s.live))]}
	}
	q := Request{Op: opBuy, User: fmt.Sprint("user-", random.IntN(usersPerSale)), Quantity: 1 + random.IntN(perUserLimit)}
	if random.IntN(2) == 0 {
		q.Key = strconv.FormatUint(random.Uint64(), 36)
	}
	if !s.plain {
		q.Size = []string{"", "", sizes[0], sizes[1]}[random.IntN(4)]
	}
	return q
}

// count returns how many calls that began after the given time match.
func (s *sale) count(since time.Time, match func(call) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for _, c := range slices.Backward(s.calls) {
		if c.start.After(since) && match(c) {
			n++
		}
	}
	return n
}

// runCaller calls one seller until ctx ends. All callers start on the same
// beat, so that they race each other and share batches, yet leave the
// processor to the servers in between.
func (r *round) runCaller(ctx context.Context, s *sale, seller int, random *rand.Rand) {
	var previous call
	for ctx.Err() == nil {
		time.Sleep(time.Until(time.Now().Truncate(r.beat).Add(r.beat)))
		if p := r.sellers[seller].Load(); p.alive() {
			previous = s.call(s.next(random, previous), p.do)
			if previous.Op == opBuy && previous.Code == codeOK {
				r.lastWin[seller].Store(previous.start.UnixNano())
			}
		}
	}
}
