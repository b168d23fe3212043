package store

import (
	"context"
	"slices"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// readParked returns up to room orders whose numbers are above one and up to another, and the last one's number.
func (p Partition) readParked(ctx context.Context, after int64, upTo string, room int) (page []model.ParkedOrder, last int64, err error) {
	r, err := p.read(ctx, readQueueScript, nil, "parked", model.Decimal(after), upTo, model.Decimal(room))
	for err == nil && r.more() {
		last = r.score()
		page = append(page, model.DecodeParked(r.text(), r.text()))
	}
	return page, last, err
}

// EachParked visits the orders that are parked as it starts, in the order in which they were.
func (p Partition) EachParked(ctx context.Context, visit func([]model.ParkedOrder) error) error {
	p, err := p.Steady(ctx)
	if err != nil {
		return err
	}
	queue, err := p.ReadQueueState(ctx)
	for after := int64(0); err == nil && queue.Parked > 0; {
		var page []model.ParkedOrder
		if page, after, err = p.readParked(ctx, after, model.Decimal(queue.lastParked), PageSize); len(page) == 0 {
			break
		}
		err = visit(page)
	}
	return err
}

// parkedCountField is followed by a sale's ID. base.lua has the same.
const parkedCountField = "k"

// HasParked reports whether any of a sale's orders is parked.
func (p Partition) HasParked(ctx context.Context, saleID string) (bool, error) {
	counts, err := p.readFields(ctx, fields{}.add(parkedCountField, saleID))
	return err == nil && counts[0] != "", err
}

// FindParked returns the entries that are parked under a page of names.
func (p Partition) FindParked(ctx context.Context, names []string) (found []model.ParkedOrder, err error) {
	var wanted fields
	for _, name := range names {
		wanted = wanted.add(parkedField, name)
	}
	values, err := p.readFields(ctx, wanted)
	for i, value := range values {
		if value != "" {
			found = append(found, model.DecodeParked(names[i], value))
		}
	}
	return found, err
}

// Park parks a page of orders, unless a later state of one is parked.
func (p Partition) Park(ctx context.Context, page []model.ParkedOrder) error {
	var args []string
	for _, entry := range page {
		args = append(args, entry.Name, entry.Stored)
	}
	_, err := p.settle(ctx, "park", settlement{}, args)
	return err
}

// Requeue moves a page of parked orders back to the queue, each with its sale's present stock, and returns how many
// it moved. Those that are damaged, or have changed since they were read, stay.
func (p Partition) Requeue(ctx context.Context, page []model.ParkedOrder) (int, error) {
	stored := map[model.ID]string{}
	var orders []model.Order
	for _, entry := range page {
		if entry.Damaged == nil {
			stored[entry.Order.ID], orders = entry.Stored, append(orders, entry.Order)
		}
	}
	slices.SortFunc(orders, model.CompareIDs)
	var args []string
	err := p.withSales(ctx, orders, func(order model.Order, sale Sale) {
		order.SaleStock = max(order.SaleStock, sale.Total)
		args = append(args, order.ID.Hex(), stored[order.ID], model.EncodeEvent(order))
	})
	if err != nil || len(args) == 0 {
		return 0, err
	}
	defer run.Signal(p.queued)
	return p.settle(ctx, "requeue", settlement{}, args)
}

// DiscardParked removes a parked entry, and reports false if it is no longer as it was read.
func (p Partition) DiscardParked(ctx context.Context, entry model.ParkedOrder) (bool, error) {
	cleared, err := p.settle(ctx, "discard", settlement{}, []string{entry.Name, entry.Stored})
	return cleared > 0, err
}

// RetryPage is a page of the walk over the parked orders that all instances share.
type RetryPage struct {
	Orders []model.ParkedOrder
	// Last means that the next page starts a new walk.
	Last          bool
	cursor, after int64
}

// retryPageSize keeps a page from growing stale in a slow sink.
const retryPageSize = 128

// ReadRetryPage returns the page at which the walk stands.
func (p Partition) ReadRetryPage(ctx context.Context) (page RetryPage, err error) {
	cursor, err := p.ReadFields(ctx, "#retry_cursor")
	if err != nil {
		return RetryPage{}, err
	}
	page.cursor = parseNumber(cursor[0])
	page.Orders, page.after, err = p.readParked(ctx, page.cursor, "+inf", retryPageSize)
	if page.Last = len(page.Orders) < retryPageSize; page.Last {
		page.after = 0
	}
	return page, err
}

// SettleRetries records the outcomes of a page's orders, and if it is done with, moves the walk on.
func (p Partition) SettleRetries(ctx context.Context, lease Lease, page RetryPage, outcomes []Outcome, isDone bool) error {
	var args []string
	for _, o := range outcomes {
		value := model.Decimal(o.Order.Stage())
		if o.Err != nil {
			value = model.Park(o.Order, o.Err, p.Now()).Stored
		}
		args = append(args, o.Order.ID.Hex(), value)
	}
	if isDone {
		page.cursor = page.after
	}
	_, err := p.settle(ctx, "retried", settlement{Token: lease.token, Cursor: model.Decimal(page.cursor)}, args)
	return err
}
