package store

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Action is what a [Change] does.
type Action byte

// The actions, as change.lua names them.
const (
	Confirm     Action = 'c'
	ConfirmLate Action = 'l'
	Extend      Action = 'e'
	Cancel      Action = 'x'
	CancelOff   Action = 'X' // and write the units off
	Refund      Action = 'r'
	RefundOff   Action = 'R'
)

// Change asks for an action on an order.
type Change struct {
	ID     model.ID
	Action Action
	// Owner and PaymentID are empty if the call gave none.
	Owner, PaymentID string
	Until            time.Time // for Extend
}

// Changed is what change.lua said to a [Change].
type Changed struct {
	Code Code
	// Detail says which quota was full.
	Detail string
	// Event is the order as it stands, or empty if the caller may not see it.
	Event string
}

// ChangeOrders applies the changes in order, in one trip.
func (p Partition) ChangeOrders(ctx context.Context, changes []Change) (results []Changed, err error) {
	wanted, actions := make(fields, 0, 40*len(changes)), make([]byte, len(changes))
	var owners, payments, deadlines sparseList
	for i, c := range changes {
		wanted, actions[i] = wanted.addOrder(c.ID.BlockName(), c.ID.Index()), byte(c.Action)
		if c.Owner != "" {
			owners.setText(i, c.Owner)
		}
		if c.PaymentID != "" {
			payments.setText(i, c.PaymentID)
		}
		if c.Action == Extend {
			deadlines.text = strconv.AppendInt(deadlines.skipTo(i), c.Until.UnixMilli(), 10)
		}
	}
	var options string
	if owners.items+payments.items+deadlines.items > 0 {
		options = `{"owners":` + asList(owners.text) + `,"payments":` + asList(payments.text) + `,"deadlines":` + asList(deadlines.text) + `}`
	}

	err = p.write(ctx, request{script: changeScript, fields: wanted, args: []string{string(actions), options}}, func(r *reply) {
		results = make([]Changed, len(changes))
		queued := r.takeEntry(2 * len(changes))
		for i := range results {
			result := &results[i]
			result.Code, result.Detail = r.codeAndText()
			if result.Code == Busy && result.Detail != "" {
				p.Demand(strings.Clone(result.Detail))
			}
			if result.Event = r.text(); strings.HasPrefix(result.Event, "+") && len(result.Event) <= len(queued) {
				result.Event, queued = queued[len(result.Event)-1], queued[len(result.Event):]
			} else if result.Event != "" {
				r.rememberRepeat(result.Event)
			}
			isPayment := result.Code == OK && (changes[i].Action == Confirm || changes[i].Action == Extend)
			if result.Event != "" && !isPayment {
				p.config.Reopened(model.SaleIDOf(result.Event))
			}
		}
		if r.isChange {
			run.Signal(p.queued)
		}
	})
	if err != nil {
		p.config.Reopened("")
	}
	return results, err
}

// Swept is what a sweep did, and what it left for its caller.
type Swept struct {
	Expired int
	// Lines are due to be served, and Deletions to be finished. Both have sales' IDs.
	Lines, Deletions []string
}

// sweepMembers agrees with MEMBERS_AT_A_TIME in sweep.lua.
const sweepMembers = 32

// Sweep expires the holds that are overdue, a page at a time, for as long as goOn allows.
func (p Partition) Sweep(ctx context.Context, goOn func() bool) (swept Swept, err error) {
	for seen := int64(sweepMembers); seen == sweepMembers && err == nil; {
		skip := model.Decimal(len(swept.Lines) + len(swept.Deletions))
		err = p.write(ctx, request{script: sweepScript, args: []string{skip}}, func(r *reply) {
			seen = r.number()
			swept.Expired += int(r.number())
			for range r.number() {
				if job, saleID := r.codeAndText(); job == 'L' {
					swept.Lines = append(swept.Lines, saleID)
				} else {
					swept.Deletions = append(swept.Deletions, saleID)
				}
			}
			for _, event := range r.takeEntry(0) {
				p.config.Reopened(model.SaleIDOf(event))
			}
			if r.isChange {
				run.Signal(p.queued)
			}
		})
		if !goOn() {
			break
		}
	}
	return swept, err
}
