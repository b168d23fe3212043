package faults

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/seckill/seckill"
)

// editedSale is a sale whose settings keep changing, beside the round's others, whose checks count on
// a fixed stock. One caller in turn restocks it and one of its sizes, buys a unit and writes that off.
type editedSale struct {
	seckill.Sale
	restocks, unknownRestocks int64
}

// runEditor goes on until ctx ends.
func (r *round) runEditor(ctx context.Context, e *editedSale) {
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(2 * r.beat)
		p := r.sellers[n%sellerCount].Load()
		if !p.alive() {
			continue
		}
		switch p.do(Request{Op: opEdit, Sale: e.ID, Size: sizes[0], Quantity: 1 + n%3}).Code {
		case codeOK:
			e.restocks++
		case codeUnknown:
			e.unknownRestocks++
		}
		bought := p.do(Request{Op: opBuy, Sale: e.ID, User: "editor-" + strconv.Itoa(n), Quantity: 1, Size: sizes[0], OwnSize: true})
		if bought.Code == codeOK {
			p.do(Request{Op: opWriteOff, OrderID: bought.Order.ID})
		}
	}
}

// judgeEdits checks that each restock and each write-off counted once.
func (r *round) judgeEdits(e *editedSale) []violation {
	r.t.Helper()
	status, err := r.operator.Status(r.t.Context(), e.ID)
	must(r.t, err)
	restocks := status.Stock - e.Stock
	for _, o := range collect(r.t, r.sink.Orders(r.t.Context(), e.ID)) {
		if o.WrittenOff {
			restocks++
		}
	}
	if restocks == 0 || restocks < e.restocks || restocks > e.restocks+e.unknownRestocks {
		return []violation{{editedOnce, fmt.Sprintf("the stock of sale %s tells of %d restocks, but %d were acknowledged and %d unknown: %+v; audit: %v",
			e.ID, restocks, e.restocks, e.unknownRestocks, status, r.audit(e.ID))}}
	}
	for size := range status.Quotas.All() {
		if size.Name == sizes[0] && size.Max != status.Stock {
			return []violation{{editedOnce, fmt.Sprintf("sale %s has a stock of %d, and %+v", e.ID, status.Stock, size)}}
		}
	}
	if err := r.audit(e.ID); err != nil {
		return []violation{{inAgreement, err.Error()}}
	}
	return nil
}
