package migrate

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/seckill/seckill/internal/model"
)

// This file reads the text of formats 1 and 2. The second only adds to the first: quotas, a change's expiresAt, and a line.
//
//	block    = header { FF record } FF
//	header   = count SP tick SP createdAt SP expiresAt SP saleStock SP saleID
//	record   = userID FE index wish
//	wish     = quantity FE change FE idempotencyKey FE metadata { FD units SP max SP quotaName }
//	change   = [ stateRank SP updatedAt SP saleStock [ SP expiresAt ] ]
//	parked   = stage SP permanent SP parkedAt SP reason FE block
//	settings = phase SP stock SP limit SP payWithin SP startsAt SP endsAt [ SP "line" SP seed [ SP "drawn" ] ]
//
// The tick and the index are hexadecimal, and times are Unix milliseconds. A phase is "open", "paused", "restoring" or "deleted".
const (
	recordMark = "\xff"
	fieldMark  = "\xfe"
	quotaMark  = "\xfd"

	tickBits = 51
	// firstLateScore is above every score of a draw. A latecomer's is about the time of joining, in microseconds.
	firstLateScore = 1 << 48
)

var statesByRank = [...]model.State{model.Pending, model.Expired, model.Cancelled, model.Confirmed, model.Refunded}

// numbers reads words, and remembers whether any was unreadable.
type numbers struct{ bad bool }

func (n *numbers) read(word string, lowest, highest int64) int64 {
	number, err := strconv.ParseInt(word, 10, 64)
	if err != nil || number < lowest || number > highest {
		n.bad = true
		return lowest
	}
	return number
}

func (n *numbers) time(word string) time.Time {
	return model.FromMillis(n.read(word, 0, model.MaxMillis))
}

func (n *numbers) bound(word string) *int64 {
	if word == "-" {
		return nil
	}
	ms := n.read(word, math.MinInt64, math.MaxInt64)
	return &ms
}

// count reads a number of which a missing one is 0.
func count(word string) int64 { return new(numbers).read(word, 0, math.MaxInt64) }

// appendOrders appends those of a block's orders that are readable, and reports whether all were.
func appendOrders(orders []model.Order, block string) (_ []model.Order, whole bool) {
	parts := strings.Split(block, recordMark)
	header := strings.SplitN(parts[0], " ", 6)
	if len(header) < 6 || len(parts) < 2 {
		return orders, false
	}
	var n numbers
	var expiresAt time.Time
	if header[3] != "0" {
		expiresAt = n.time(header[3])
	}
	made := model.NewOrder(n.time(header[2]), expiresAt, n.read(header[4], 0, model.MaxUnits))
	made.SaleID = header[5]
	tick, err := strconv.ParseUint(header[1], 16, tickBits)
	if err != nil || tick == 0 || n.bad {
		return orders, false
	}

	before := len(orders)
	for _, record := range parts[1 : len(parts)-1] {
		if order, ok := decodeRecord(made, model.Tick(tick), record); ok {
			orders = append(orders, order)
		}
	}
	return orders, int64(len(orders)-before) == count(header[0])
}

func decodeRecord(order model.Order, tick model.Tick, record string) (_ model.Order, ok bool) {
	if order.UserID, record, _ = strings.Cut(record, fieldMark); record == "" {
		return order, false
	}
	index, err := strconv.ParseUint(record[:1], 16, 4)
	order.ID = model.NewID(tick, model.ShardOf(order.SaleID), int(index))
	change, ok := decodeWish(&order.Purchase, record[1:])
	if err != nil || !ok || change == "" {
		return order, err == nil && ok
	}
	words := strings.Split(change, " ")
	if len(words) < 3 {
		return order, false
	}
	var n numbers
	order.State = statesByRank[n.read(words[0], 0, int64(len(statesByRank)-1))]
	order.UpdatedAt, order.SaleStock = n.time(words[1]), n.read(words[2], 0, model.MaxUnits)
	if len(words) > 3 {
		order.ExpiresAt = n.time(words[3])
	}
	return order, !n.bad
}

// decodeWish fills in a purchase that has its sale and its user.
func decodeWish(p *model.Purchase, wish string) (change string, ok bool) {
	quantity, rest, _ := strings.Cut(wish, fieldMark)
	change, rest, _ = strings.Cut(rest, fieldMark)
	p.Key, p.Metadata, ok = strings.Cut(rest, fieldMark)
	if at := strings.Index(p.Metadata, quotaMark); at >= 0 {
		p.Metadata, p.Quotas = p.Metadata[:at], model.Quotas(p.Metadata[at:])
	}
	var n numbers
	p.Quantity = int(n.read(quantity, 1, math.MaxInt))
	return change, ok && !n.bad && p.Check() == nil
}

// decodePlace keeps the score, which the key of the order that the place leads to will name.
func decodePlace(saleID, userID, score, wish string) (model.Place, bool) {
	number, err := strconv.ParseFloat(score, 64)
	place := model.Place{Purchase: model.Purchase{SaleID: saleID, UserID: userID, Quantity: 1}, Score: int64(number)}
	ok := err == nil && number >= 0 && place.Check() == nil
	if wish != "" && ok {
		_, ok = decodeWish(&place.Purchase, wish)
	}
	return place, ok
}

// limitsOf returns the Max that a latecomer gave for each quota, and when. The latest call's is the name's limit, and the merge takes
// an order's by itself. Those in the draw came before all of them.
func limitsOf(place model.Place) (limits []model.Limit) {
	for quota := range place.Quotas.All() {
		if place.Score >= firstLateScore {
			limits = append(limits, model.Limit{SaleID: place.SaleID, Name: quota.Name, Max: quota.Max, At: model.FromMillis(place.Score / 1000)})
		}
	}
	return limits
}

// decodeParked parks what is unreadable under the given name.
func decodeParked(nameIfDamaged, stored string) model.ParkedOrder {
	head, block, found := strings.Cut(stored, fieldMark)
	words := strings.SplitN(head, " ", 4)
	if !found || len(words) < 4 {
		return model.ParkDamaged(nameIfDamaged, stored, model.FromMillis(0))
	}
	at := new(numbers).time(words[2])
	orders, whole := appendOrders(nil, block)
	if !whole || len(orders) != 1 {
		return model.ParkDamaged(nameIfDamaged, block, at)
	}
	cause := errors.New(words[3])
	if words[1] == "1" {
		cause = model.Permanent(cause)
	}
	return model.Park(orders[0], cause, at)
}

// decodeSettings also returns the phase, which is empty if the settings are unreadable. Their version is below any other, so they
// never undo a change that was made after the migration.
func decodeSettings(id, text string) (s model.Settings, phase string) {
	s = model.Settings{ID: id, Created: 1, Version: 1}
	words := strings.Split(text, " ")
	if len(words) < 6 {
		return s, ""
	}
	if words[0] == "deleted" {
		return s.Tombstone(), words[0]
	}
	var n numbers
	s.Paused, s.Stock, s.PerUserLimit = words[0] != "open", n.read(words[1], 0, model.MaxUnits), int(n.read(words[2], 1, math.MaxInt))
	s.PayWithin, s.StartsAt, s.EndsAt = n.read(words[3], 0, math.MaxInt64), n.bound(words[4]), n.bound(words[5])
	if len(words) >= 8 && words[6] == "line" {
		s.Seed, s.Drawn = words[7], len(words) > 8 && words[8] == "drawn"
	}
	if n.bad {
		return model.Settings{ID: id}, ""
	}
	return s, words[0]
}
