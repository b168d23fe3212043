package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// QueueState is the size of the queue, and of the parked orders.
type QueueState struct {
	Queued, Parked int64
	OldestAge      time.Duration
	Oldest, Newest model.EntryID // empty if the queue is
	lastParked     int64         // the number of the order that was parked last
}

// Reaches reports whether the queue still has anything as old as the given entry.
func (q QueueState) Reaches(id model.EntryID) bool { return q.Oldest != "" && !q.Oldest.After(id) }

// ReadQueueState costs the same however long the queue is.
func (p Partition) ReadQueueState(ctx context.Context) (QueueState, error) {
	r, err := p.read(ctx, readQueueScript, nil, "state")
	if err != nil {
		return QueueState{}, err
	}
	q := QueueState{Queued: r.number(), Parked: r.number(), lastParked: r.number(), Oldest: model.EntryID(r.text()), Newest: model.EntryID(r.text())}
	if q.Oldest != "" {
		q.OldestAge = r.now.Sub(queuedAt(q.Oldest, r.text())).Abs()
	}
	return q, nil
}

// queuedAt returns when an entry was made. Once Redis's clock has been ahead, entry IDs stay there
// until it catches up, and the order's own time is better. If that is ahead too, the age is unknown,
// and the size of the step stands in for it so that an alert fires.
func queuedAt(id model.EntryID, eventsIfAhead string) time.Time {
	event, _, _ := strings.Cut(eventsIfAhead, "\x00")
	if block, err := model.DecodeBlock(event); err == nil {
		return block.Orders[0].UpdatedAt
	}
	return id.Time()
}

// Page is a run of entries from the queue.
type Page struct {
	Orders []model.Order
	Last   model.EntryID // empty if the page is

	size    int                 // in orders, before any was dropped
	damaged []model.ParkedOrder // events that cannot be decoded, each named for its place in the queue
}

// Empty reports whether the queue had nothing to read.
func (p Page) Empty() bool { return p.Last == "" }

// QueueHead comes before every entry.
const QueueHead model.EntryID = ""

// ReadQueue reads the entries after one ID and up to another: whole ones, with at most room orders
// unless the first has more.
func (p Partition) ReadQueue(ctx context.Context, after, upTo model.EntryID, room int) (page Page, err error) {
	r, err := p.read(ctx, readQueueScript, nil, "entries", string(after.Next()), string(upTo), model.Decimal(room))
	if err != nil {
		return Page{}, err
	}
	for r.more() {
		page.Last = model.EntryID(r.text())
		for i, event := range strings.Split(r.text(), "\x00") {
			if page.Orders, err = model.AppendOrders(page.Orders, event); err != nil {
				page.damaged = append(page.damaged, model.ParkDamaged("entry:"+string(page.Last)+":"+model.Decimal(i), event, r.now))
			}
		}
	}
	page.size = len(page.Orders) + len(page.damaged)
	return page, nil
}

// DropDeleted takes the orders of deleted sales out of a page.
func (p Partition) DropDeleted(ctx context.Context, page *Page) error {
	var kept []model.Order
	err := p.withSales(ctx, page.Orders, func(order model.Order, sale Sale) {
		if !sale.Deleted {
			kept = append(kept, order)
		}
	})
	page.Orders = kept
	return err
}

// withSales visits each order with its sale as it stands.
func (p Partition) withSales(ctx context.Context, orders []model.Order, visit func(model.Order, Sale)) error {
	return InPages(orders, func(page []model.Order) error {
		ids := make([]string, len(page))
		for i, order := range page {
			ids[i] = order.SaleID
		}
		sales, err := p.ReadSales(ctx, ids)
		for i, sale := range sales {
			visit(page[i], sale)
		}
		return err
	})
}

// EachQueued visits the orders that are in the queue as it starts, up to an entry unless that is empty.
func (p Partition) EachQueued(ctx context.Context, upTo model.EntryID, visit func([]model.Order) error) error {
	queue, err := p.ReadQueueState(ctx)
	if upTo == "" || upTo.After(queue.Newest) {
		upTo = queue.Newest
	}
	for after := QueueHead; err == nil && queue.Reaches(upTo); {
		page, readErr := p.ReadQueue(ctx, after, upTo, PageSize)
		if readErr != nil || page.Empty() {
			return readErr
		}
		after, err = page.Last, InPages(page.Orders, visit)
	}
	return err
}

// Outcome is what became of one order: it was saved if Err is nil, and is to be parked if not.
type Outcome struct {
	Order model.Order
	Err   error
}

// settlement is settle.lua's DETAIL.
type settlement struct {
	Token    string        `json:"token"`
	KeepFrom model.EntryID `json:"keep_from"`
	Trimmed  int           `json:"trimmed"`
	Told     []string      `json:"told"`
	Cursor   string        `json:"cursor"`
}

// settle need not wait for replicas to record a delivery: if a failover undoes that, the orders are delivered again.
func (p Partition) settle(ctx context.Context, action string, detail settlement, orders []string) (moved int, err error) {
	var code Code
	req := request{script: settleScript, args: append([]string{action, toJSON(detail)}, orders...), local: detail.Token != ""}
	err = p.write(ctx, req, func(r *reply) { code, moved = r.code(), int(r.number()) })
	if err == nil && code != OK {
		err = ErrLeaseTaken
	}
	return moved, err
}

// Settle records the outcomes of a page, trims it off the queue, and ends the lease. It returns the
// orders that it has parked.
func (p Partition) Settle(ctx context.Context, lease Lease, page Page, outcomes []Outcome) ([]model.ParkedOrder, error) {
	detail := settlement{Token: lease.token, KeepFrom: page.Last.Next(), Trimmed: page.size, Told: []string{}}
	parked := slices.Clone(page.damaged)
	var orders []string
	for _, entry := range parked {
		orders = append(orders, entry.Name, entry.Stored)
	}
	for _, o := range outcomes {
		if o.Err != nil {
			entry := model.Park(o.Order, o.Err, lease.takenAt)
			parked, orders = append(parked, entry), append(orders, entry.Name, entry.Stored)
		} else if lease.anyParked || len(parked) > 0 {
			orders = append(orders, o.Order.ID.Hex(), model.Decimal(o.Order.Stage()))
		}
		if o.Order.State == model.Pending && strings.HasPrefix(o.Order.Key, model.LineKeyPrefix) {
			detail.Told = append(detail.Told, o.Order.ID.BlockName())
		}
	}
	detail.Told = slices.Compact(detail.Told)
	if _, err := p.settle(ctx, "page", detail, orders); err != nil {
		return nil, err
	}
	return parked, nil
}

// Enqueue queues a page of orders for the sink, as they are given.
func (p Partition) Enqueue(ctx context.Context, orders []model.Order) error {
	var args []string
	for _, order := range orders {
		args = append(args, "", "", model.EncodeEvent(order))
	}
	defer run.Signal(p.queued)
	_, err := p.settle(ctx, "requeue", settlement{}, args)
	return err
}
