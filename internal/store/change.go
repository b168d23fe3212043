package store

import (
	"context"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// Action is what a [Change] does.
type Action byte

// The actions, as change_shortcut.lua names them.
const (
	Confirm Action = iota + 1
	ConfirmLate
	Extend
	Cancel
	CancelOff // and write the units off
	Refund
	RefundOff

	again Action = 8 // added if the batch has an earlier change of the same order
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

// ChangeOrders makes the changes in one trip. Those of one order keep their turns.
func (p Partition) ChangeOrders(ctx context.Context, changes []Change) (results []Changed, err error) {
	wanted, actions := make(fields, 0, 40*len(changes)), make([]byte, 0, 2*len(changes))
	var owners, given sparseList
	seen := make(map[model.ID]bool, len(changes))
	for i, c := range changes {
		action := c.Action
		if seen[c.ID] {
			action += again
		}
		seen[c.ID] = true
		wanted, actions = wanted.addOrder(c.ID.BlockName(), c.ID.Index()), append(actions, byte(action), byte(c.ID.Index()))
		if c.Owner != "" {
			owners.setText(i, c.Owner)
		}
		if c.Action == Extend {
			given.setText(i, model.Decimal(c.Until.UnixMilli()))
		} else if c.PaymentID != "" {
			given.setText(i, c.PaymentID)
		}
	}
	var options string
	if owners.items+given.items > 0 {
		options = `{"owners":` + asList(owners.text) + `,"given":` + asList(given.text) + `}`
	}

	err = p.write(ctx, request{script: changeScript, fields: wanted, args: []string{string(actions), options}}, func(r *reply) {
		results = p.readChanges(r, len(changes))
		for i, result := range results {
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

// readChanges reads the reply that change.lua describes.
func (p Partition) readChanges(r *reply, count int) []Changed {
	results, queuedBy := make([]Changed, count), map[int]int{}
	for numbers := r.text(); numbers != ""; numbers = r.text() {
		position, queued, _ := strings.Cut(numbers, " ")
		i := int(parseNumber(position)) - 1
		results[i].Code, results[i].Detail = r.codeAndText()
		results[i].Event, queuedBy[i] = r.text(), int(parseNumber(queued))
	}
	events, plain := r.takeEntry(), 0
	for i := range results {
		result := &results[i]
		if result.Code == 0 {
			result.Code, result.Event, plain = OK, events[plain], plain+1
		} else if result.Event == "+" {
			result.Event = events[queuedBy[i]-1]
		} else if result.Event != "" {
			r.rememberRepeat(result.Event)
		}
		if result.Code == Busy && result.Detail != "" {
			p.Demand(strings.Clone(result.Detail))
		}
	}
	return results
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
			for _, event := range r.takeEntry() {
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
