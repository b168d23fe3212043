package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/seckill/seckill"
)

// The drop is a round's sale with a line and sizes of its own. Each of its users joins once, and then leaves, lets the
// hold expire, or pays twice and has both payments reversed, in any order.
const (
	dropCallers      = 3 // each writes one unit off, so a size never runs out for good
	dropUnitsPerSize = 6
	waitingPerCaller = 6
)

var sizes = []string{"small", "large"}

// newDrop shares a partition with the victim, so that a fault which aims at that hits the line too.
func newDrop(victimID string) *sale {
	s := &sale{Sale: seckill.Sale{Stock: 2*dropUnitsPerSize - 2, PayWithin: 2 * payWithin, Line: true, Quotas: ownSizes(dropUnitsPerSize)}}
	for n := 0; s.ID == "" || shardOf(s.ID) != shardOf(victimID); n++ {
		s.ID = fmt.Sprint(victimID, "-drop-", n)
	}
	return s
}

func ownSizes(units int64) seckill.Quotas {
	return seckill.NewQuotas(seckill.Quota{Name: sizes[0], Max: units}, seckill.Quota{Name: sizes[1], Max: units})
}

// runDropCaller goes on until ctx ends.
func (r *round) runDropCaller(ctx context.Context, caller int, random *rand.Rand) {
	var waiting []string
	var webhooks []Request
	hasWrittenOff := false
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(r.beat)
		p := r.sellers[random.IntN(sellerCount)].Load()
		switch {
		case !p.alive():
		case len(webhooks) > 0:
			if r.drop.call(webhooks[0], p.do).decided() { // a provider repeats the others
				webhooks = webhooks[1:]
			}
		case len(waiting) < waitingPerCaller:
			q := Request{Op: opJoin, User: fmt.Sprint("fan-", caller, "-", n), Quantity: 1, Size: sizes[random.IntN(len(sizes))]}
			if r.drop.call(q, p.do).mayStand() {
				waiting = append(waiting, q.User)
			}
		case random.IntN(12) == 0:
			last := len(waiting) - 1
			r.drop.call(Request{Op: opLeave, User: waiting[last]}, p.do)
			waiting = waiting[:last]
		default:
			c := r.drop.call(Request{Op: opPlace, User: waiting[0]}, p.do)
			if waiting = waiting[1:]; c.Place.OrderID == 0 && c.Code != codeNotInLine {
				waiting = append(waiting, c.User)
			} else if c.Place.OrderID != 0 && random.IntN(6) > 0 {
				webhooks, hasWrittenOff = webhooksFor(c.Place.OrderID, !hasWrittenOff, random), true
			}
		}
	}
}

func webhooksFor(id seckill.OrderID, writeOff bool, random *rand.Rand) (webhooks []Request) {
	for _, op := range []Op{opPay, opReverse} {
		for _, payment := range []string{"card-", "wallet-"} {
			webhooks = append(webhooks, Request{Op: op, OrderID: id, Payment: payment + id.String(), NoRestock: writeOff && op == opReverse})
		}
	}
	if random.IntN(3) == 0 {
		random.Shuffle(len(webhooks), func(i, j int) { webhooks[i], webhooks[j] = webhooks[j], webhooks[i] })
	}
	return webhooks
}

func (r *round) judgeDrop(harm harm) []violation {
	r.t.Helper()
	e := r.gather(r.drop)
	status, err := r.operator.Status(r.t.Context(), r.drop.ID)
	must(r.t, err)
	e.checkDropBounds(status)
	e.checkLedger()
	e.checkAgreement()
	e.checkPayments()
	e.checkPlaces(collect(r.t, r.operator.Line(r.t.Context(), r.drop.ID)), harm != undoesReads)
	if err := r.audit(r.drop.ID); err != nil {
		e.broke(inAgreement, "%v", err)
	}
	r.count(e)
	return e.violations
}

// checkDropBounds checks that the stock and each size are what they were, less their write-offs, and hold no more.
func (e *evidence) checkDropBounds(status seckill.SaleStatus) {
	writtenOff, held := map[string]int64{}, map[string]int64{}
	for _, o := range e.saved {
		for _, name := range []string{"", sizeOf(o)} {
			if o.WrittenOff {
				writtenOff[name]++
			} else if holdsUnits(o.State) {
				held[name]++
			}
		}
	}
	if status.Stock != e.sale.Stock-writtenOff[""] {
		e.broke(editedOnce, "its stock is %d after %d write-offs", status.Stock, writtenOff[""])
	}
	if held[""] > status.Stock || peakUnits(e.ledger) > e.sale.Stock {
		e.broke(neverOversold, "it holds %d units of %d, and held %d", held[""], status.Stock, peakUnits(e.ledger))
	}
	for _, name := range sizes {
		want := seckill.Quota{Name: name, Max: dropUnitsPerSize - writtenOff[name], Units: int(held[name])}
		if !slices.Contains(slices.Collect(status.Quotas.All()), want) || held[name] > want.Max {
			e.broke(withinQuota, "its quotas are %v, and its orders make for %+v", status.Quotas, want)
		}
	}
}

func (e *evidence) savedOrder(id seckill.OrderID) (seckill.Order, bool) {
	if i := slices.IndexFunc(e.saved, func(o seckill.Order) bool { return o.ID == id }); i >= 0 {
		return e.saved[i], true
	}
	return seckill.Order{}, false
}

// checkPayments checks that SQL has each payment's verdict.
func (e *evidence) checkPayments() {
	for _, c := range e.calls {
		o, _ := e.savedOrder(c.OrderID)
		switch {
		case c.Op == opPay && c.decided() && (c.Code == codeOK) != (o.PaymentID == c.Payment):
			e.broke(oneVerdict, "%v, and SQL has %+v", c, o)
		case c.Op == opReverse && c.Code == codeOK && (o.ID == 0 || holdsUnits(o.State) || o.WrittenOff != c.Order.WrittenOff):
			e.broke(savedOnce, "%v, and SQL has %+v", c, o)
		}
	}
}

// checkPlaces checks that whoever has joined and not left either waits or has one order.
func (e *evidence) checkPlaces(line []seckill.Place, readsStand bool) {
	waits, outcomes := map[string]bool{}, map[string]int{}
	for _, place := range line {
		waits[place.UserID] = true
		outcomes[place.UserID]++
	}
	servedAt, mayHaveLeft := map[string]time.Time{}, map[string]bool{}
	for _, o := range e.saved {
		servedAt[o.UserID] = o.CreatedAt
		outcomes[o.UserID]++
	}
	for _, c := range slices.Backward(e.calls) {
		_, isSaved := e.savedOrder(c.Place.OrderID)
		switch n := outcomes[c.User]; {
		case c.Op == opLeave && c.Code == codeOK && (waits[c.User] || servedAt[c.User].After(c.end)):
			e.broke(placeKept, "%v, and the user stayed in line", c)
		case c.Op == opLeave:
			mayHaveLeft[c.User] = c.mayStand()
		case c.Op == opJoin && !c.mayStand() && n > 0:
			e.broke(noFalseFailure, "%v made a place", c)
		case c.Op == opJoin && (n > 1 || n == 0 && c.Code == codeOK && !mayHaveLeft[c.User]):
			e.broke(placeKept, "%v, and the user has %d places and orders", c, n)
		case c.Op == opPlace && c.Place.OrderID != 0 && !isSaved && readsStand:
			e.broke(savedOnce, "SQL lacks the order of %v", c)
		}
	}
}
