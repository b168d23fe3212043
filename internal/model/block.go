package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A block is how Redis stores orders: up to 16 that were made together in one sale. Redis's cost follows the number
// of commands and Lua strings, so a block is one string. It says how its orders were made, and an order that has
// moved on since has a change, in a field of its own. An event, which the queue and replies carry, stands by itself.
//
//	block  = header { FF record } FF
//	header = previous SP name SP createdAt SP expiresAt SP saleStock SP saleID
//	record = index quantity FE userID FE idempotencyKey FE metadata quotas
//	change = stateRank SP createdAt SP updatedAt SP expiresAt SP saleStock SP flags SP paymentID { FE laterField }
//	event  = block [ change ]     with a change, the block has one record
//
// FF and FE are bytes that UTF-8 never has. The names and the index are hexadecimal, other numbers decimal, and
// times Unix milliseconds. previous names the sale's block before this one, or is "-". An expiresAt of 0 is none.
// flags has "w" for a write-off and "i" for an import, or is "-". writes.lua and shortcut.lua write headers, and
// order.lua and change_shortcut.lua changes. An event's header may have 0 for each number that its change replaces.
const (
	recordMark = "\xff"
	fieldMark  = "\xfe"
	hexDigits  = "0123456789abcdef"
	spareMark  = "~"

	// NoBlock stands for the block before a sale's first.
	NoBlock = "-"
	// MaxBlockOrders is how many indexes an ID has room for.
	MaxBlockOrders = 1 << indexBits
	// FullBlockBytes is the size at which a block takes no more orders. A change reads its order's whole block.
	FullBlockBytes = 1024
)

// ErrDamagedBlock is wrapped by every error of decoding a block.
var ErrDamagedBlock = fmt.Errorf("%w: damaged block", ErrSaleDamaged)

// Block is a decoded block.
type Block struct {
	Previous, Name string
	// Made is what the header says of each order.
	Made   Order
	Orders []Order // by index
}

// NewBlock returns an empty block whose header fits the order.
func NewBlock(name string, o Order) Block {
	made := NewOrder(o.CreatedAt, o.ExpiresAt, o.SaleStock)
	made.SaleID = o.SaleID
	return Block{Previous: NoBlock, Name: name, Made: made}
}

// NewOrder returns an order's state and times as it is made.
func NewOrder(createdAt, expiresAt time.Time, saleStock int64) Order {
	made := Order{State: Pending, CreatedAt: createdAt, UpdatedAt: createdAt, ExpiresAt: expiresAt, SaleStock: saleStock}
	if expiresAt.IsZero() {
		made.State = Confirmed
	}
	return made
}

// SpareBlockName names a block for an order whose ID another order has too, as after a wipe with a clock that
// stepped back. There the order keeps its units, though its ID leads to the other.
func SpareBlockName(o Order) string {
	return o.ID.BlockName() + spareMark + Hex(int64(Hash(o.SaleID+"\x00"+o.UserID)))
}

// Find returns the position in Orders of the one with the ID, or where it would be.
func (b *Block) Find(id ID) (int, bool) {
	return slices.BinarySearchFunc(b.Orders, Order{ID: id}, CompareIDs)
}

// Encode returns the stored form, which has none of the changes.
func (b *Block) Encode() string {
	text := AppendHeader(make([]byte, 0, 128*len(b.Orders)), b.Previous, b.Name, &b.Made)
	for i := range b.Orders {
		text = AppendRecord(text, b.Orders[i].ID.Index(), &b.Orders[i].Purchase)
	}
	return string(EndBlock(text))
}

// Change returns what must be stored beside the block for one of its orders, which is nothing if it is as it was made.
func (b *Block) Change(o Order) string {
	made := &b.Made
	if o.State == made.State && o.SaleStock == made.SaleStock && o.PaymentID == "" && !o.WrittenOff && !o.Imported &&
		SameMillis(o.CreatedAt, made.CreatedAt) && SameMillis(o.UpdatedAt, made.CreatedAt) && SameMillis(o.ExpiresAt, made.ExpiresAt) {
		return ""
	}
	change := appendNumbers(make([]byte, 0, 64), int64(o.State.Rank()), Millis(o.CreatedAt), Millis(o.UpdatedAt), Millis(o.ExpiresAt), o.SaleStock)
	if o.WrittenOff {
		change = append(change, 'w')
	}
	if o.Imported {
		change = append(change, 'i')
	}
	if !o.WrittenOff && !o.Imported {
		change = append(change, '-')
	}
	return string(change) + " " + o.PaymentID
}

// SameMillis compares two times as closely as Redis stores them.
func SameMillis(a, b time.Time) bool { return a.UnixMilli() == b.UnixMilli() }

// EncodeEvent returns the event for an order as it stands.
func EncodeEvent(o Order) string {
	block := NewBlock(o.ID.BlockName(), o)
	block.Orders = []Order{o}
	return block.Encode() + block.Change(o)
}

// AppendHeader starts a block.
func AppendHeader(text []byte, previous, name string, made *Order) []byte {
	text = append(append(append(append(text, previous...), ' '), name...), ' ')
	return append(appendNumbers(text, Millis(made.CreatedAt), Millis(made.ExpiresAt), made.SaleStock), made.SaleID...)
}

// AppendRecord adds a purchase to a block.
func AppendRecord(text []byte, index int, p *Purchase) []byte {
	text = strconv.AppendInt(append(append(text, recordMark...), hexDigits[index]), int64(p.Quantity), 10)
	text = append(append(text, fieldMark...), p.UserID...)
	text = append(append(text, fieldMark...), p.Key...)
	text = append(append(text, fieldMark...), p.Metadata...)
	return append(text, p.Quotas...)
}

// EndBlock follows the last record.
func EndBlock(text []byte) []byte { return append(text, recordMark...) }

// DecodeBlock reads a block or an event, and fails if any part of it is unreadable.
func DecodeBlock(text string) (Block, error) { return decodeBlock(nil, text, anyIndex) }

// AppendOrders appends the orders of a block or an event.
func AppendOrders(orders []Order, text string) ([]Order, error) {
	block, err := decodeBlock(orders, text, anyIndex)
	if err != nil {
		return orders, err
	}
	return block.Orders, nil
}

// DecodeOrder reads the only order of an event.
func DecodeOrder(event string) (Order, error) {
	var room [1]Order
	block, err := decodeBlock(room[:0], event, anyIndex)
	if err == nil && len(block.Orders) != 1 {
		err = fmt.Errorf("%w: %d orders in place of one", ErrDamagedBlock, len(block.Orders))
	}
	if err != nil {
		return Order{}, err
	}
	return block.Orders[0], nil
}

// DecodeOrderAt reads one order of a block, given its change.
func DecodeOrderAt(block string, index int, change string) (Order, error) {
	var room [1]Order
	found, err := decodeBlock(room[:0], block, index)
	if err != nil {
		return Order{}, err
	}
	if len(found.Orders) == 0 {
		return Order{}, ErrOrderNotFound
	}
	order := found.Orders[0]
	err = order.ApplyChange(change)
	return order, err
}

const anyIndex = -1

// decodeBlock appends to orders, and returns them as the block's.
func decodeBlock(orders []Order, text string, wanted int) (Block, error) {
	header, rest, _ := strings.Cut(text, recordMark)
	block, ok := decodeHeader(header)
	if !ok {
		return Block{}, fmt.Errorf("%w: unreadable header", ErrDamagedBlock)
	}
	records, lastIndex := 0, -1
	for {
		record, after, whole := strings.Cut(rest, recordMark)
		if !whole {
			break
		}
		index := -1
		if record != "" {
			index = strings.IndexByte(hexDigits, record[0])
		}
		if records++; index <= lastIndex {
			return Block{}, fmt.Errorf("%w: record %d is misplaced", ErrDamagedBlock, records)
		}
		if rest, lastIndex = after, index; wanted != anyIndex && wanted != index {
			continue
		}
		order := block.Made
		order.ID |= ID(index)
		if !order.decodeRecord(record[1:]) {
			return Block{}, fmt.Errorf("%w: record %d is unreadable", ErrDamagedBlock, records)
		}
		orders = append(orders, order)
	}
	if records == 0 || (rest != "" && (records > 1 || wanted != anyIndex)) {
		return Block{}, fmt.Errorf("%w: it is cut short", ErrDamagedBlock)
	}
	block.Orders = orders
	if rest == "" {
		return block, nil
	}
	return block, orders[len(orders)-1].ApplyChange(rest)
}

func decodeHeader(header string) (block Block, ok bool) {
	w := words{rest: header}
	block.Previous, block.Name = w.next(), w.next()
	block.Made = NewOrder(w.time(), w.optionalTime(), w.number(0, MaxUnits))
	block.Made.SaleID = w.rest
	block.Made.ID, ok = firstID(block.Name)
	return block, ok && !w.bad && CheckSaleID(w.rest) == nil
}

func (o *Order) decodeRecord(record string) bool {
	quantity, record, _ := strings.Cut(record, fieldMark)
	o.UserID, record, _ = strings.Cut(record, fieldMark)
	o.Key, record, _ = strings.Cut(record, fieldMark)
	return o.decodeWish(quantity, record) && o.Check() == nil
}

// decodeWish is given the quantity, and the metadata with the quotas.
func (p *Purchase) decodeWish(quantity, rest string) bool {
	p.Metadata = rest
	if at := strings.Index(rest, quotaMark); at >= 0 {
		p.Metadata, p.Quotas = rest[:at], Quotas(rest[at:])
	}
	units, err := strconv.Atoi(quantity)
	p.Quantity = units
	return err == nil
}

// ApplyChange brings an order from how it was made to how it stands.
func (o *Order) ApplyChange(change string) error {
	if change == "" {
		return nil
	}
	w := words{rest: change}
	o.State = statesByRank[w.number(0, int64(len(statesByRank)-1))]
	o.CreatedAt, o.UpdatedAt, o.ExpiresAt, o.SaleStock = w.time(), w.time(), w.optionalTime(), w.number(0, MaxUnits)
	flags := w.next()
	o.WrittenOff, o.Imported = strings.Contains(flags, "w"), strings.Contains(flags, "i")
	o.PaymentID, _, _ = strings.Cut(w.rest, fieldMark)
	if w.bad || flags == "" {
		return fmt.Errorf("%w: unreadable change", ErrDamagedBlock)
	}
	return nil
}

// SaleIDOf returns the sale of a block or an event, without decoding it.
func SaleIDOf(text string) string {
	header, _, _ := strings.Cut(text, recordMark)
	w := words{rest: header}
	for range 5 {
		w.next()
	}
	return w.rest
}
