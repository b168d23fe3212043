package model

import (
	"strconv"
	"strings"
	"time"
)

// MaxMillis is the last time that can be stored: the end of the year 9999.
const MaxMillis = 253_402_300_799_999

// FromMillis returns the time that Redis stores as ms.
func FromMillis(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// Decimal returns a number as Redis stores it.
func Decimal[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// words reads stored text whose parts are separated by spaces.
type words struct {
	rest string
	bad  bool // a number was unreadable or out of range
}

func (w *words) next() (word string) {
	word, w.rest, _ = strings.Cut(w.rest, " ")
	return word
}

func (w *words) number(lowest, highest int64) int64 {
	n, err := strconv.ParseInt(w.next(), 10, 64)
	if err != nil || n < lowest || n > highest {
		w.bad = true
		return lowest
	}
	return n
}

func (w *words) time() time.Time { return FromMillis(w.number(0, MaxMillis)) }

// optionalTime reads 0 as none.
func (w *words) optionalTime() time.Time {
	if ms := w.number(0, MaxMillis); ms != 0 {
		return FromMillis(ms)
	}
	return time.Time{}
}

// Hex returns a number that only the scripts compare. Lua parses that form several times faster.
func Hex(n int64) string { return strconv.FormatInt(n, 16) }

// ParseHex reads what [Hex] writes. Anything else is 0.
func ParseHex(text string) int64 {
	n, _ := strconv.ParseInt(text, 16, 64)
	return n
}

// Millis returns a time as Redis stores it, with 0 for none.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// appendNumbers appends each number, and a space.
func appendNumbers(text []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		text = append(strconv.AppendInt(text, n, 10), ' ')
	}
	return text
}
