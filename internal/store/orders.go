package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/seckill/seckill/internal/model"
)

// FoundOrder is an order as it was read. Each caller decodes their own, which spreads that over the cores.
type FoundOrder struct {
	code          Code
	block, change string
}

// Decode returns the order that was asked for.
func (f FoundOrder) Decode(id model.ID) (model.Order, error) {
	switch {
	case f.code == NotFound || (f.code == OK && f.block == ""):
		return model.Order{}, model.ErrOrderNotFound
	case f.code != OK:
		return model.Order{}, f.code.Err()
	}
	return model.DecodeOrderAt(f.block, id.Index(), f.change)
}

// ReadOrders returns an answer for each ID.
func (p Partition) ReadOrders(ctx context.Context, ids []model.ID) ([]FoundOrder, error) {
	wanted := make(fields, 0, 40*len(ids))
	for _, id := range ids {
		wanted = wanted.addOrder(id.BlockName(), id.Index())
	}
	r, err := p.read(ctx, readOrdersScript, wanted, "orders")
	if err != nil {
		return nil, err
	}
	found := make([]FoundOrder, len(ids))
	for i := range found {
		if found[i] = (FoundOrder{code: r.code(), block: r.text(), change: r.text()}); found[i].code == Busy && found[i].block != "" {
			p.Demand(strings.Clone(model.SaleIDOf(found[i].block)))
		}
	}
	return found, nil
}

// storedBlock is a block with its orders as they stand, and the texts that it was decoded from.
type storedBlock struct {
	model.Block
	text    string
	changes [model.MaxBlockOrders]string // by index
}

// decodeStored reads a block and its changes, as read_orders.lua gives them: of all its orders, or only of one user's.
func decodeStored(text, changes, userID string) (block storedBlock, err error) {
	block.text = text
	if block.Block, err = model.DecodeBlock(text); err != nil {
		return block, err
	}
	if userID != "" {
		block.Orders = slices.DeleteFunc(block.Orders, func(o model.Order) bool { return o.UserID != userID })
	}
	for i := range block.Orders {
		order := &block.Orders[i]
		block.changes[order.ID.Index()], changes, _ = strings.Cut(changes, "\xff")
		if err := order.ApplyChange(block.changes[order.ID.Index()]); err != nil {
			return block, err
		}
	}
	return block, nil
}

// readBlocks returns those of the named blocks that exist.
func (p Partition) readBlocks(ctx context.Context, names []string) (map[string]*storedBlock, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var wanted fields
	for _, name := range names {
		wanted = wanted.add("", name)
	}
	r, err := p.read(ctx, readOrdersScript, wanted, "blocks")
	if err != nil {
		return nil, err
	}
	blocks := make(map[string]*storedBlock, len(names))
	for _, name := range names {
		if text, changes := r.text(), r.text(); text != "" {
			block, err := decodeStored(text, changes, "")
			if err != nil {
				return nil, fmt.Errorf("%w, in field %s of %s", err, name, p.keys[0])
			}
			blocks[name] = &block
		}
	}
	return blocks, nil
}

// ReadNeighbours returns, for each order of a page, all that Redis has in the block of its ID.
func (p Partition) ReadNeighbours(ctx context.Context, orders []model.Order) ([][]model.Order, error) {
	names := make([]string, len(orders))
	for i, order := range orders {
		names[i] = order.ID.BlockName()
	}
	blocks, err := p.readBlocks(ctx, names)
	neighbours := make([][]model.Order, len(orders))
	for i, name := range names {
		if block := blocks[name]; block != nil {
			neighbours[i] = block.Orders
		}
	}
	return neighbours, err
}

// EachBlock visits the blocks that a sale had when it was read, newest first, with their orders as they then stand. It
// follows the chain that they make, so it gives each once or fails. The handle must be [Partition.Steady] since that read.
func (p Partition) EachBlock(ctx context.Context, sale Sale, visit func([]model.Block) error) error {
	for next := sale.NewestBlock; next != "" && next != model.NoBlock; {
		r, err := p.read(ctx, readOrdersScript, fields{}.add(saleField, sale.ID).add("", next), "chain")
		if err != nil {
			return err
		}
		if code := r.code(); code != OK && code != sale.Code {
			return code.Err()
		}
		var page []model.Block
		for r.more() {
			block, err := decodeStored(r.text(), r.text(), "")
			if err != nil || block.Name != next || block.Made.SaleID != sale.ID {
				return fmt.Errorf("%w: field %s of %s is missing or unreadable", model.ErrSaleDamaged, next, p.keys[0])
			}
			page, next = append(page, block.Block), block.Previous
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

// EachOrder is [Partition.EachBlock] for those who need only the orders.
func (p Partition) EachOrder(ctx context.Context, sale Sale, visit func([]model.Order) error) error {
	return p.EachBlock(ctx, sale, func(blocks []model.Block) error {
		var orders []model.Order
		for _, block := range blocks {
			orders = append(orders, block.Orders...)
		}
		return InPages(orders, visit)
	})
}

// SaleUser names a user in a sale.
type SaleUser struct{ SaleID, UserID string }

// UserOrders is a user's blocks as they were read.
type UserOrders struct {
	Code   Code
	blocks []string // each with its changes after it
}

// Decode returns the user's orders, oldest first.
func (u UserOrders) Decode(userID string) (orders []model.Order, err error) {
	for pair := range slices.Chunk(u.blocks, 2) {
		block, err := decodeStored(pair[0], pair[1], userID)
		if err != nil {
			return nil, err
		}
		orders = append(orders, block.Orders...)
	}
	slices.SortFunc(orders, model.CompareIDs)
	return orders, u.Code.Err()
}

// ReadUserOrders returns an answer for each user.
func (p Partition) ReadUserOrders(ctx context.Context, users []SaleUser) ([]UserOrders, error) {
	var wanted fields
	for _, user := range users {
		wanted = wanted.add(saleField, user.SaleID).addIn(buyerField, user.SaleID, user.UserID)
	}
	r, err := p.read(ctx, readOrdersScript, wanted, "users")
	if err != nil {
		return nil, err
	}
	found := make([]UserOrders, len(users))
	for i := range found {
		found[i].Code = r.code()
		count := min(2*int(r.number()), len(r.items))
		found[i].blocks, r.items = r.items[:count], r.items[count:]
		p.noteSale(users[i].SaleID, found[i].Code)
	}
	return found, nil
}

// ReadUnitsHeld returns what Redis counts for each of a page of a sale's users, or -1 if it has no readable count.
func (p Partition) ReadUnitsHeld(ctx context.Context, saleID string, userIDs []string) ([]int64, error) {
	var wanted fields
	for _, userID := range userIDs {
		wanted = wanted.addIn(buyerField, saleID, userID)
	}
	entries, err := p.readFields(ctx, wanted)
	held := make([]int64, len(entries))
	for i, entry := range entries {
		text, _, _ := strings.Cut(entry, " ")
		if held[i] = parseNumber(text); model.Decimal(held[i]) != text {
			held[i] = -1
		}
	}
	return held, err
}

// NotDue returns those of a page of blocks that no sweep would find.
func (p Partition) NotDue(ctx context.Context, names []string) ([]string, error) {
	r, err := p.read(ctx, readQueueScript, nil, append([]string{"not_due"}, names...)...)
	if err != nil {
		return nil, err
	}
	return r.items, nil
}
