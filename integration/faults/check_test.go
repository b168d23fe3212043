package faults

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/seckill/seckill"
)

// promise is one thing that the checks hold the library to.
type promise string

const (
	neverOversold  promise = "SQL is never oversold"
	withinLimit    promise = "no user passes the limit"
	withinQuota    promise = "no quota is overdrawn"
	editedOnce     promise = "every edit counts exactly once"
	savedOnce      promise = "every acknowledged write is in SQL exactly once"
	placeKept      promise = "every place is kept until it is used up, once"
	oneVerdict     promise = "every payment has one verdict"
	noFalseFailure promise = "a definite failure takes no effect"
	inAgreement    promise = "Redis and SQL agree"
	linearizable   promise = "the history is linearizable"
	checkable      promise = "the history can be checked in time"

	noFalseAlarm    promise = "a fault that loses nothing is no loss"
	noNeedlessPause promise = "only a loss with no source pauses a sale"
	lossReported    promise = "a loss is reported"
	nothingOversold promise = "nothing is oversold"
	surplusReported promise = "every surplus unit is reported"
)

type violation struct {
	promise promise
	detail  string
}

// evidence is all that is known about a sale once it has come to rest.
type evidence struct {
	sale    seckill.Sale
	calls   []call
	saved   []seckill.Order // from SQL, by ID
	inRedis []seckill.Order // likewise
	ledger  []ledgerEntry

	violations []violation
}

func (e *evidence) broke(p promise, format string, args ...any) {
	e.violations = append(e.violations, violation{p, "sale " + e.sale.ID + ": " + fmt.Sprintf(format, args...)})
}

// judge makes every check on one sale, and adds its counts to the tally.
func (r *round) judge(s *sale, harm harm) []violation {
	r.t.Helper()
	r.operate(s, Request{Op: opStatus})
	e := r.gather(s)
	e.checkBounds()
	e.checkLedger()
	e.checkCauses(harm)
	e.checkAgreement()
	if err := r.audit(s.ID); err != nil {
		e.broke(inAgreement, "%v", err)
	}
	lostOrders, lostChanges := e.losses()
	if harm < losesWrites {
		e.checkRepeats()
		for _, c := range slices.Concat(lostOrders, lostChanges) {
			saved, _ := e.savedOrder(c.Order.ID)
			e.broke(savedOnce, "SQL lacks %v, and has %+v", c, saved)
		}
	}
	if harm < needsRebuild && len(e.violations) == 0 { // the search is slow on a history that is far off
		e.checkLinearizable(func(c call) bool {
			remembered := r.setup.refusalTTL > 0 && c.Code == codeOutOfStock && c.Key == ""
			return remembered || harm == undoesReads && c.isRead()
		})
	}

	r.count(e)
	r.tally.lostOrders += len(lostOrders)
	r.tally.lostChanges += len(lostChanges)
	return e.violations
}

func (r *round) gather(s *sale) *evidence {
	r.t.Helper()
	return &evidence{
		sale:    s.Sale,
		calls:   s.calls,
		saved:   sortByID(collect(r.t, r.sink.Orders(r.t.Context(), s.ID))),
		inRedis: sortByID(collect(r.t, r.operator.Orders(r.t.Context(), s.ID))),
		ledger:  r.ledger(r.t, s.ID),
	}
}

func (r *round) count(e *evidence) {
	r.tally.calls += len(e.calls)
	r.tally.orders += len(e.saved)
	for _, c := range e.calls {
		if c.Code == codeUnknown {
			r.tally.unknown++
		}
	}
}

func (e *evidence) checkBounds() {
	var total int64
	byUser, bySize := map[string]int{}, map[string]int{}
	for _, o := range e.saved {
		if holdsUnits(o.State) {
			total += int64(o.Quantity)
			byUser[o.UserID] += o.Quantity
			bySize[sizeOf(o)] += o.Quantity
		}
	}
	if peak := max(total, peakUnits(e.ledger)); peak > e.sale.Stock {
		e.broke(neverOversold, "it held %d units of %d", peak, e.sale.Stock)
	}
	for size, units := range bySize {
		if size != "" && units > unitsPerSize {
			e.broke(withinQuota, "%s holds %d units", size, units)
		}
	}
	for user, units := range byUser {
		if units > e.sale.PerUserLimit {
			e.broke(withinLimit, "%s holds %d units", user, units)
		}
	}
}

// checkLedger checks that the host's own table saw each order move forward
// only, with no state twice, up to the state that SQL has.
func (e *evidence) checkLedger() {
	latest := map[seckill.OrderID]seckill.Order{}
	for _, entry := range e.ledger {
		if before, seen := latest[entry.order.ID]; seen && !entry.order.Supersedes(before) {
			e.broke(savedOnce, "the ledger has order %d %s after %s", before.ID, entry.order.State, before.State)
		}
		latest[entry.order.ID] = entry.order
	}
	for _, o := range e.saved {
		if latest[o.ID].State != o.State {
			e.broke(savedOnce, "order %d is %s, and %q in the ledger", o.ID, o.State, latest[o.ID].State)
		}
	}
}

// checkCauses traces every order, and the state it ended in, to a call that
// was allowed to cause it.
func (e *evidence) checkCauses(harm harm) {
	type change struct {
		id seckill.OrderID
		to seckill.State
	}
	type extension struct {
		id    seckill.OrderID
		until int64
	}
	purchases, asked, extended := map[string]call{}, map[change]bool{}, map[extension]bool{}
	for _, c := range e.calls {
		if c.Op == opBuy {
			purchases[c.Tag] = c
		} else if c.Op == opExtend && c.mayStand() {
			extended[extension{c.OrderID, c.Until.UnixMilli()}] = true
		} else if c.mayStand() {
			asked[change{c.OrderID, changes[c.Op].to}] = true
		}
	}
	for _, o := range e.saved {
		c := purchases[o.Metadata]
		switch {
		case !c.mayStand():
			e.broke(noFalseFailure, "order %d comes from %v", o.ID, c)
		case o.UserID != c.User || o.Quantity != c.Quantity || o.IdempotencyKey != c.Key || o.Quotas != seckill.NewQuotas(c.quotas()...):
			e.broke(savedOnce, "%+v is not what %v asked for", o, c)
		}
		if o.ExpiresAt.Sub(o.CreatedAt) != e.sale.PayWithin && !extended[extension{o.ID, o.ExpiresAt.UnixMilli()}] {
			e.broke(noFalseFailure, "no call could have given %+v its deadline", o)
		}
		deadline := o.ExpiresAt
		if harm >= losesWrites { // an extension may be among the losses, and is counted there
			deadline = o.CreatedAt.Add(e.sale.PayWithin)
		}
		if expiredBefore(o, deadline) {
			e.broke(noFalseFailure, "%+v expired early", o)
		}
		if o.State != seckill.Expired && !asked[change{o.ID, o.State}] {
			e.broke(noFalseFailure, "no call could have made order %d %s", o.ID, o.State)
		}
	}
}

func expiredBefore(o seckill.Order, deadline time.Time) bool {
	return o.State == seckill.Expired && o.UpdatedAt.Before(deadline)
}

// checkRepeats checks that no call, and no idempotency key, made two orders.
func (e *evidence) checkRepeats() {
	seen := map[string]seckill.OrderID{}
	for _, o := range e.saved {
		attempt := "call " + o.Metadata
		if o.IdempotencyKey != "" {
			attempt = "key " + o.IdempotencyKey
		}
		if first, repeated := seen[attempt]; repeated {
			e.broke(savedOnce, "%s made the orders %d and %d", attempt, first, o.ID)
		}
		seen[attempt] = o.ID
	}
}

func (e *evidence) checkAgreement() {
	same := func(a, b seckill.Order) bool {
		return a.ID == b.ID && a.State == b.State && a.UserID == b.UserID && a.Quantity == b.Quantity && a.Metadata == b.Metadata &&
			a.Quotas == b.Quotas && a.PaymentID == b.PaymentID && a.WrittenOff == b.WrittenOff && a.ExpiresAt.Equal(b.ExpiresAt)
	}
	if !slices.EqualFunc(e.saved, e.inRedis, same) {
		e.broke(inAgreement, "the %d orders in SQL differ from the %d in Redis", len(e.saved), len(e.inRedis))
	}
}

// losses returns the acknowledged purchases and changes that SQL does not
// reflect, one call for each.
func (e *evidence) losses() (orders, changed []call) {
	final := map[seckill.OrderID]seckill.Order{}
	for _, o := range e.saved {
		final[o.ID] = o
	}
	type write struct {
		op    Op
		id    seckill.OrderID
		until int64
	}
	counted := map[write]bool{}
	for _, c := range e.calls {
		w := write{c.Op, c.Order.ID, c.Until.UnixMilli()}
		if c.Code != codeOK || c.isRead() || counted[w] {
			continue
		}
		counted[w] = true
		o, saved := final[c.Order.ID]
		refundedSince := c.Op == opConfirm && o.State == seckill.Refunded
		switch {
		case c.Op == opBuy && !saved:
			orders = append(orders, c)
		case c.Op == opExtend && (o.ExpiresAt.Before(c.Until) || expiredBefore(o, c.Until)),
			c.Op != opBuy && c.Op != opExtend && o.State != changes[c.Op].to && !refundedSince:
			changed = append(changed, c)
		}
	}
	return orders, changed
}

func (r *rig) audit(saleID string) error {
	report, err := r.operator.Audit(r.t.Context(), saleID, r.sink.Orders(r.t.Context(), saleID))
	if err == nil && (report.Changed || len(report.Differences) > 0) {
		err = fmt.Errorf("the audit of sale %s found %+v", saleID, report)
	}
	return err
}

func sortByID(orders []seckill.Order) []seckill.Order {
	slices.SortFunc(orders, func(a, b seckill.Order) int { return cmp.Compare(a.ID, b.ID) })
	return orders
}
