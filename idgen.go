package seckill

import (
	"strconv"
	"strings"

	"github.com/seckill/seckill/internal/model"
)

// OrderID identifies an order among all those under one key prefix. Its upper 32 bits are the
// seconds since 2022-01-01 UTC, so IDs run out in 2090, and purchases are then refused. It is too
// large for a JavaScript number, so JSON carries it as a string. IDs can be guessed: use [OwnedBy]
// when one comes from a user.
type OrderID int64

// An ID's bits, from the top:
//
//	0 | 31 seconds | 20 microseconds | 8 shard | 4 index in the block
//	  └─────────── tick ─────────────┘
//
// A block is up to 16 orders that one run of seckill.lua made in one sale. The script gives each block a higher tick than
// the partition's last, and never one behind Redis's clock. The shard is a hash of the sale's ID, and picks the partition.
// So IDs are unique with no counter for each order, and an ID says where its order is stored. Lua's numbers hold a tick
// but not a whole ID, so Go joins the parts, in [model.NewID].

// ParseOrderID reads the form that [OrderID.String] writes: a positive decimal number without sign,
// spaces or leading zeros. Anything else is [ErrInvalid].
func ParseOrderID(text string) (OrderID, error) {
	n, err := strconv.ParseUint(text[:min(len(text), 20)], 10, 63) // its error would copy all the text
	if err != nil || text[0] == '0' {
		return 0, model.Invalidf("order ID %.40q is not a positive decimal number of up to 63 bits", text)
	}
	return OrderID(n), nil
}

// String returns the ID in decimal.
func (id OrderID) String() string { return strconv.FormatInt(int64(id), 10) }

// MarshalText returns the ID in decimal, which JSON quotes.
func (id OrderID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what [ParseOrderID] does, and "0", so that a zero Order survives a round trip.
func (id *OrderID) UnmarshalText(text []byte) error {
	if string(text) == "0" {
		*id = 0
		return nil
	}
	parsed, err := ParseOrderID(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}

// UnmarshalJSON reads a string or a number, without losing a digit of either.
func (id *OrderID) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	if len(text) >= 2 && strings.HasPrefix(text, `"`) && strings.HasSuffix(text, `"`) {
		text = text[1 : len(text)-1]
	}
	return id.UnmarshalText([]byte(text))
}
