package model

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
)

// LineKeyPrefix starts the idempotency key of each order that a line makes. base.lua has the same.
const LineKeyPrefix = "seckill:line:"

// Place is an event: a user has joined a line, or their place there has ended.
//
//	"P" count SP score SP saleID FF userID FF wish
//	wish = [ quantity FE metadata quotas ]     empty for one unit and nothing else
type Place struct {
	Purchase
	// Count is the partition's change count at the event. Of one user's events, the highest stands.
	Count int64
	// Score orders the line. It is [Ended] if the user has left, or was served.
	Score int64
}

// Ended is the Score of a place that is no more.
const Ended = -1

// EncodeWish returns what somebody in line wants.
func EncodeWish(p *Purchase) string {
	if p.Quantity <= 1 && p.Metadata == "" && p.Quotas == "" {
		return ""
	}
	return Decimal(p.Quantity) + fieldMark + p.Metadata + string(p.Quotas)
}

// DecodeWish fills in what [EncodeWish] wrote.
func (p *Purchase) DecodeWish(wish string) bool {
	quantity, rest, _ := strings.Cut(cmp.Or(wish, "1"), fieldMark)
	return p.decodeWish(quantity, rest)
}

// AppendPlace appends the event.
func AppendPlace(text []byte, place *Place) []byte {
	text = append(appendNumbers(append(text, 'P'), place.Count, place.Score), place.SaleID...)
	text = append(append(text, recordMark...), place.UserID...)
	return append(append(text, recordMark...), EncodeWish(&place.Purchase)...)
}

// DecodePlace reads the event, which line.lua writes too.
func DecodePlace(event string) (place Place, ok bool) {
	rest, isPlace := strings.CutPrefix(event, "P")
	if !isPlace {
		return Place{}, false
	}
	w := words{rest: rest}
	place.Count, place.Score = w.number(0, math.MaxInt64), w.number(Ended, math.MaxInt64)
	place.SaleID, rest, _ = strings.Cut(w.rest, recordMark)
	place.UserID, rest, _ = strings.Cut(rest, recordMark)
	ok = place.DecodeWish(rest) && !w.bad
	return place, ok
}

// NewSeed returns a draw's secret.
func NewSeed() string {
	var secret [32]byte
	_, _ = rand.Read(secret[:]) // it never fails
	return hex.EncodeToString(secret[:])
}

// DrawHash commits to a seed without giving it away.
func DrawHash(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return hex.EncodeToString(sum[:])
}

// DrawScore is the first 12 hexadecimal digits of the SHA-256 of "seed:userID". The lowest stands first.
func DrawScore(seed, userID string) int64 {
	var buffer [256]byte
	sum := sha256.Sum256(append(append(append(buffer[:0], seed...), ':'), userID...))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 16)
}
