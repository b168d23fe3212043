package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/store"
)

// progress is where a move goes on after it was cut short.
type progress struct {
	// Generation is the new partition's. In another, Redis may have lost what had arrived, so the move starts again.
	Generation string `json:"generation"`
	Step       int    `json:"step"`
	Cursor     string `json:"cursor,omitzero"`
	// Seen is how many fields the step's scan has returned.
	Seen int64 `json:"seen,omitzero"`
	// Places is how many have arrived in each line of the page at the cursor.
	Places map[string]int `json:"places,omitempty"`
}

// mover is one attempt at moving an old partition.
type mover struct {
	*Migration
	lease
	progress
	hasProgressed bool
	hasSource     bool
	// saleIDs are those whose orders have arrived since the progress was last recorded.
	saleIDs map[string]bool
}

// run always returns an error, which is [errArrived] if all is well.
func (mv *mover) run(ctx context.Context) (err error) {
	if err := mv.begin(ctx); err != nil {
		return err
	}
	// Each step does a page, and reports whether it has more. The sales start last, so that none runs before it is whole.
	steps := []func(context.Context) (more bool, err error){
		mv.scanning("sales", salesPage, mv.stopSales),
		mv.scanning("blocks", store.PageSize, mv.moveBlocks),
		mv.moveQueue,
		mv.scanning("parked", store.PageSize, mv.moveParked),
		mv.scanning("sales", salesPage, mv.finishSales),
	}
	for mv.Step < len(steps) {
		more, err := steps[mv.Step](ctx)
		if err != nil {
			return err
		}
		if !more {
			mv.progress = progress{Generation: mv.Generation, Step: mv.Step + 1}
		}
		if err := mv.record(ctx); err != nil {
			return err
		}
	}

	if err := mv.into.AwaitLook(ctx); err != nil {
		return err
	}
	if mv.into.Position().Generation != mv.Generation {
		return store.ErrInterrupted
	}
	_, err = mv.hold(ctx, string(arrived))
	return err
}

func (mv *mover) begin(ctx context.Context) error {
	recorded, err := mv.hold(ctx, "")
	if err != nil {
		return err
	}
	if err := mv.into.AwaitLook(ctx); err != nil {
		return err
	}
	if mv.into, err = mv.into.Steady(ctx); err != nil {
		return err
	}
	if json.Unmarshal([]byte(recorded), &mv.progress) != nil || mv.Generation != mv.into.Generation() {
		mv.progress = progress{Generation: mv.into.Generation()}
	}
	look, err := mv.into.Look(ctx, false)
	mv.hasSource, mv.saleIDs = look.Source != "", map[string]bool{}
	return err
}

func (mv *mover) record(ctx context.Context) error {
	text, _ := json.Marshal(mv.progress) // no field can fail
	_, err := mv.hold(ctx, string(text), slices.Collect(maps.Keys(mv.saleIDs))...)
	clear(mv.saleIDs)
	mv.hasProgressed = mv.hasProgressed || err == nil
	return err
}

// scanning returns a step that visits a hash.
func (mv *mover) scanning(hash string, pageSize int, visit func(context.Context, scanned) error) func(context.Context) (bool, error) {
	return func(ctx context.Context) (more bool, err error) {
		page, err := mv.from.scan(ctx, hash, mv.Cursor, pageSize)
		if err == nil {
			err = visit(ctx, page)
		}
		mv.Cursor, mv.Seen, mv.Places = page.next, mv.Seen+int64(len(page.fields)), nil
		// A Redis that does not name its server may have failed over unnoticed. Its scan then has gaps and repeats.
		if page.next == "" && mv.Seen != page.size && mv.server == "-" {
			mv.Seen = 0
			return true, err
		}
		return page.next != "", err
	}
}

func (mv *mover) merge(ctx context.Context, orders []model.Order, how store.Merge) error {
	for _, order := range orders {
		mv.saleIDs[order.SaleID] = true
	}
	return writePages(ctx, &mv.lease, orders, func(p store.Partition, page []model.Order) error {
		_, err := p.MergeOrders(ctx, page, how)
		return err
	})
}

// ordersIn returns what is readable of some blocks, and those that are damaged.
func (mv *mover) ordersIn(blocks []field) (orders []model.Order, damaged []field) {
	for _, block := range blocks {
		var whole bool
		before := len(orders)
		orders, whole = appendOrders(orders, block.value)
		if len(orders) > before && orders[before].ID.Shard() != mv.from.shard {
			orders, whole = orders[:before], false
		}
		if !whole {
			damaged = append(damaged, block)
		}
	}
	return orders, damaged
}

func (mv *mover) moveBlocks(ctx context.Context, page scanned) error {
	orders, damaged := mv.ordersIn(page.blocks())
	if len(damaged) > 0 {
		mv.logger.Warn("seckill: some stored orders are unreadable", "partition", mv.from.base, "blocks", len(damaged))
	}
	defer mv.orders.Add(int64(len(orders)))
	return mv.merge(ctx, orders, store.Merge{})
}

// moveQueue merges the orders too, since the queue may have outlived their blocks.
func (mv *mover) moveQueue(ctx context.Context) (more bool, err error) {
	blocks, err := mv.from.readQueue(ctx, model.EntryID(mv.Cursor))
	if err != nil || len(blocks) == 0 {
		return false, err
	}
	orders, damaged := mv.ordersIn(blocks)
	var parked []model.ParkedOrder
	for i, block := range damaged {
		parked = append(parked, model.ParkDamaged(mv.nameForDamaged(fmt.Sprint("entry:", block.name, ":", i)), block.value, model.EntryID(block.name).Time()))
	}
	if err := mv.merge(ctx, orders, store.Merge{}); err != nil {
		return false, err
	}
	if err := mv.park(ctx, parked); err != nil {
		return false, err
	}
	mv.Cursor = blocks[len(blocks)-1].name
	return true, writePages(ctx, &mv.lease, orders, func(p store.Partition, page []model.Order) error { return p.Enqueue(ctx, page) })
}

// nameForDamaged is unique among all the old partitions, and is no order's.
func (mv *mover) nameForDamaged(name string) string {
	return fmt.Sprintf("old:%d:%s", mv.from.shard, strings.ToValidUTF8(strings.ReplaceAll(name, "\x00", "?"), "?"))
}

func (mv *mover) park(ctx context.Context, parked []model.ParkedOrder) error {
	return writePages(ctx, &mv.lease, parked, func(p store.Partition, page []model.ParkedOrder) error { return p.Park(ctx, page) })
}

func (mv *mover) moveParked(ctx context.Context, page scanned) error {
	var parked []model.ParkedOrder
	var orders []model.Order
	for _, stored := range page.fields {
		if stored.name == "" {
			continue
		}
		entry := decodeParked(mv.nameForDamaged(stored.name), stored.value)
		if parked = append(parked, entry); entry.Damaged == nil && entry.Order.ID.Shard() == mv.from.shard {
			orders = append(orders, entry.Order)
		}
	}
	if err := mv.merge(ctx, orders, store.Merge{}); err != nil {
		return err
	}
	return mv.park(ctx, parked)
}
