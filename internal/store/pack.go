package store

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/seckill/seckill/internal/model"
)

// packedPurchases is a batch as shortcut.lua takes it.
type packedPurchases struct {
	fields fields
	args   []string

	// These have the purchases' positions in the batch: by sale, and by block.
	sales  [][]int
	blocks []packedBlock
}

type packedBlock struct {
	positions []int
	records   string
}

// These mark a block in the layout, as in shortcut.lua.
const (
	withQuotas = 32
	mixed      = 64
)

func packPurchases(purchases []model.Purchase) (b packedPurchases) {
	b.sales = groupBySale(len(purchases), func(i int) string { return purchases[i].SaleID })
	b.fields = make(fields, 0, 48*len(purchases)+32)
	b.args = make([]string, 2, 2+len(b.sales)+len(purchases)/model.MaxBlockOrders)
	b.blocks = make([]packedBlock, 0, cap(b.args))
	twins := findTwins(purchases)
	var layout []byte
	var claims blockClaims
	var room [2 * model.FullBlockBytes]byte
	for _, rest := range b.sales {
		saleID := purchases[rest[0]].SaleID
		b.fields = b.fields.add(saleField, saleID)
		for len(rest) > 0 {
			records, size, mark := append(append(room[:0], ' '), saleID...), 0, byte(0)
			start := len(records)
			for ; size < min(len(rest), model.MaxBlockOrders) && len(records)-start < model.FullBlockBytes; size++ {
				p, isTwin := &purchases[rest[size]], twins != nil && twins[rest[size]]
				// A repeated key is looked for in the blocks before its own.
				if isTwin && slices.ContainsFunc(rest[:size], func(other int) bool { return purchases[other].UserID == p.UserID }) {
					break
				}
				if isTwin || p.Quantity != 1 || p.OutOfTurn {
					mark |= mixed
				}
				if p.Quotas != "" {
					mark |= withQuotas
				}
				records, b.fields = model.AppendRecord(records, size, p), b.fields.addIn(buyerField, saleID, p.UserID)
			}
			if mark&withQuotas != 0 {
				mark |= claims.add(len(b.blocks), purchases, rest[:size])
			}
			text := string(model.EndBlock(records))
			block := packedBlock{positions: rest[:size], records: text[start:]}
			b.blocks, b.args, layout, rest = append(b.blocks, block), append(b.args, text), append(layout, byte(size)+mark), rest[size:]
		}
		layout = append(layout, 0)
	}
	inOrder := b.sales[0][:len(purchases)] // the groups are parts of one list
	b.args[0], b.args[1] = string(layout), packDetails(purchases, inOrder, claims.list)
	return b
}

// findTwins marks the purchases whose user has another in the same sale, or returns nil if none has. That spares Redis
// from keeping track of every winner. Its table is on the stack, since a map would cost more than the rest of the packing.
func findTwins(purchases []model.Purchase) (twins []bool) {
	if len(purchases) < 2 {
		return nil
	}
	var table [1024]int16 // positions from 1, by hash; four times the largest batch
	for i := range purchases {
		p := &purchases[i]
		at := int((model.Hash(p.UserID) + model.Hash(p.SaleID)) % uint32(len(table)))
		for table[at] != 0 && (purchases[table[at]-1].UserID != p.UserID || purchases[table[at]-1].SaleID != p.SaleID) {
			at = (at + 1) % len(table)
		}
		if table[at] != 0 {
			if twins == nil {
				twins = make([]bool, len(purchases))
			}
			twins[table[at]-1], twins[i] = true, true
		}
		table[at] = int16(i + 1)
	}
	return twins
}

// packDetails returns batch.lua's DETAILS. Lua reads a missing item as the usual one, so each list ends with its last other.
func packDetails(purchases []model.Purchase, positions []int, claims sparseList) string {
	var quantities, outOfTurn sparseList
	for nth, position := range positions {
		p := &purchases[position]
		if p.Quantity != 1 {
			quantities.text = strconv.AppendInt(quantities.skipTo(nth), int64(p.Quantity), 10)
		}
		if p.OutOfTurn {
			outOfTurn.text = append(outOfTurn.skipTo(nth), "true"...)
		}
	}
	if quantities.items+outOfTurn.items+claims.items == 0 {
		return ""
	}
	return `{"quantities":` + asList(quantities.text) + `,"out_of_turn":` + asList(outOfTurn.text) + `,"claims":` + asList(claims.text) + `}`
}

// blockClaims lists what each block's purchases take of their quotas together, as quotas.lua's take_all has it.
type blockClaims struct {
	list sparseList
	sums []model.Quota // of the block in hand
}

// add adds a block, and returns mixed if a sum cannot stand for its purchases.
func (c *blockClaims) add(block int, purchases []model.Purchase, positions []int) (mark byte) {
	c.sums = c.sums[:0]
	for _, position := range positions {
		for quota := range purchases[position].Quotas.All() {
			at := slices.IndexFunc(c.sums, func(sum model.Quota) bool { return sum.Name == quota.Name })
			if quota.Units != 1 || (at >= 0 && c.sums[at].Max != quota.Max) {
				mark = mixed
			}
			if at < 0 {
				c.sums = append(c.sums, quota)
			} else {
				c.sums[at].Units += quota.Units
			}
		}
	}
	byGroup := func(a, b model.Quota) int { return cmp.Or(cmp.Compare(a.Units, b.Units), cmp.Compare(a.Max, b.Max)) }
	slices.SortFunc(c.sums, byGroup)
	text, opening := c.list.skipTo(block), "[["
	for i, sum := range c.sums {
		if i == 0 || byGroup(sum, c.sums[i-1]) != 0 {
			text = strconv.AppendInt(append(text, opening...), int64(sum.Units), 10)
			text, opening = strconv.AppendInt(append(text, ','), sum.Max, 10), "],["
		}
		text = fields(text).addIn(quotaField, purchases[positions[0]].SaleID, sum.Name)
	}
	c.list.text = append(text, "]]"...)
	return mark
}

// sparseList is a JSON array that has false wherever it was given no item. Each item has a comma before it.
type sparseList struct {
	text  []byte
	items int
}

// skipTo returns the text, ready for the item at a position.
func (l *sparseList) skipTo(position int) []byte {
	for ; l.items < position; l.items++ {
		l.text = append(l.text, ",false"...)
	}
	l.items++
	return append(l.text, ',')
}

func (l *sparseList) setText(position int, text string) {
	l.text = append(appendEscaped(append(l.skipTo(position), '"'), text), '"')
}

// asList returns the JSON array of items that each have a comma before them.
func asList(items []byte) string { return "[" + string(items[min(len(items), 1):]) + "]" }
