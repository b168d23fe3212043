package faults

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/seckill/seckill"
)

// Op names a method of the library.
type Op string

const (
	opBuy     Op = "Buy"
	opConfirm Op = "Confirm"
	opCancel  Op = "Cancel"
	opRefund  Op = "Refund"
	opExtend  Op = "Extend"
	opOrder   Op = "Order"
	opStatus  Op = "Status"

	// Only an editedSale gets these.
	opEdit     Op = "UpdateSale"
	opWriteOff Op = "Cancel with NoRestock"

	// Only the drop gets these.
	opJoin    Op = "Join"
	opLeave   Op = "Leave"
	opPlace   Op = "Place"
	opPay     Op = "Confirm with PaidWith"
	opReverse Op = "Refund with PaidWith"
)

// changes gives the state that each change starts from and the one it leads to.
var changes = map[Op]struct{ from, to seckill.State }{
	opConfirm: {seckill.Pending, seckill.Confirmed},
	opCancel:  {seckill.Pending, seckill.Cancelled},
	opRefund:  {seckill.Confirmed, seckill.Refunded},
}

// Request is one call for an instance to make.
type Request struct {
	Op              Op
	Sale, User, Key string
	Quantity        int
	Tag             string // a purchase's metadata, unique to the call, so that an order names the call that made it
	Size            string // the name of a purchase's quota, if it has one
	OrderID         seckill.OrderID
	Until           time.Time
	Payment         string
	NoRestock       bool
	OwnSize         bool // the sale has the quota's Max
}

// Result is the library's answer.
type Result struct {
	Code                          string // from seckill.ErrorCode
	Order                         seckill.Order
	Place                         seckill.Place
	Remaining, Pending, Confirmed int64
}

const (
	codeOK          = "ok"
	codeUnknown     = "outcome_unknown"
	codeOutOfStock  = "out_of_stock"
	codeDuplicate   = "duplicate_order"
	codeOverLimit   = "limit_exceeded"
	codeSizeFull    = "quota_exceeded"
	codeWrongState  = "order_state"
	codeNoOrder     = "order_not_found"
	codeAlreadyPaid = "already_paid"
	codeNotInLine   = "not_in_line"
)

func (q Request) run(ctx context.Context, s *seckill.Seckiller) Result {
	var (
		order  seckill.Order
		status seckill.SaleStatus
		place  seckill.Place
		err    error
	)
	switch q.Op {
	case opBuy:
		order, err = s.Buy(ctx, q.Sale, q.User,
			seckill.Quantity(q.Quantity), seckill.IdempotencyKey(q.Key), seckill.Metadata(q.Tag), seckill.Within(q.quotas()...))
	case opConfirm:
		order, err = s.Confirm(ctx, q.OrderID)
	case opCancel:
		order, err = s.Cancel(ctx, q.OrderID)
	case opRefund:
		order, err = s.Refund(ctx, q.OrderID)
	case opExtend:
		order, err = s.Extend(ctx, q.OrderID, q.Until)
	case opWriteOff:
		order, err = s.Cancel(ctx, q.OrderID, seckill.NoRestock())
	case opEdit:
		status, err = s.UpdateSale(ctx, q.Sale, seckill.AddStock(1), seckill.AddQuota(q.Size, 1),
			seckill.SetPerUserLimit(q.Quantity), seckill.SetPayWithin(payWithin+time.Duration(q.Quantity)*time.Millisecond))
	case opJoin:
		place, err = s.Join(ctx, q.Sale, q.User, seckill.Within(q.quotas()...))
	case opLeave:
		err = s.Leave(ctx, q.Sale, q.User)
	case opPlace:
		place, err = s.Place(ctx, q.Sale, q.User)
	case opPay:
		order, err = s.Confirm(ctx, q.OrderID, seckill.PaidWith(q.Payment))
	case opReverse:
		options := []seckill.ChangeOption{seckill.PaidWith(q.Payment)}
		if q.NoRestock {
			options = append(options, seckill.NoRestock())
		}
		order, err = s.Refund(ctx, q.OrderID, options...)
	case opOrder:
		order, err = s.Order(ctx, q.OrderID)
	case opStatus:
		status, err = s.Status(ctx, q.Sale)
	}
	return Result{seckill.ErrorCode(err), order, place, status.Remaining, status.Pending, status.Confirmed}
}

func (q Request) quotas() []seckill.Quota {
	if q.Size == "" {
		return nil
	}
	if q.OwnSize {
		return []seckill.Quota{{Name: q.Size, Units: q.Quantity}}
	}
	return []seckill.Quota{{Name: q.Size, Max: unitsPerSize, Units: q.Quantity}}
}

// sizeOf returns the name of an order's quota, or "".
func sizeOf(o seckill.Order) string {
	for quota := range o.Quotas.All() {
		return quota.Name
	}
	return ""
}

// call is one entry of a sale's history.
type call struct {
	Request
	Result
	start, end time.Time
}

func record(q Request, do func(Request) Result) call {
	start := time.Now()
	result := do(q)
	return call{q, result, start, time.Now()}
}

func (c call) isRead() bool { return c.Op == opOrder || c.Op == opStatus || c.Op == opPlace }

// decided reports whether the answer says something about the sale's orders,
// rather than that a fault or a pause was in the way.
func (c call) decided() bool {
	switch c.Code {
	case codeOK, codeOutOfStock, codeDuplicate, codeOverLimit, codeSizeFull, codeWrongState, codeNoOrder, codeAlreadyPaid, codeNotInLine:
		return true
	}
	return false
}

// mayStand reports whether the call is allowed to have had an effect.
func (c call) mayStand() bool { return c.Code == codeOK || c.Code == codeUnknown }

func (c call) String() string {
	switch c.Op {
	case opBuy:
		return fmt.Sprintf("Buy(%s, %d, %q, key %q, tag %s) = %s %d %s", c.User, c.Quantity, c.Size, c.Key, c.Tag, c.Code, c.Order.ID, c.Order.State)
	case opJoin, opLeave, opPlace:
		return fmt.Sprintf("%s(%s) = %s %d at %s", c.Op, c.User, c.Code, c.Place.OrderID, c.end.Format(time.StampMilli))
	case opStatus:
		return fmt.Sprintf("Status() = %s %d/%d/%d", c.Code, c.Remaining, c.Pending, c.Confirmed)
	}
	return fmt.Sprintf("%s(%d%s) = %s %s", c.Op, c.OrderID, strings.TrimRight(" "+c.Payment, " "), c.Code, c.Order.State)
}

func holdsUnits(state seckill.State) bool {
	return state == seckill.Pending || state == seckill.Confirmed
}
