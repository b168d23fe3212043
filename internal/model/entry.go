package model

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// EntryID is the ID of an entry in the queue, "milliseconds-sequence", or empty for none.
type EntryID string

func (id EntryID) parts() (ms, sequence uint64) {
	left, right, _ := strings.Cut(string(id), "-")
	ms, _ = strconv.ParseUint(left, 10, 64)
	sequence, _ = strconv.ParseUint(right, 10, 64)
	return ms, sequence
}

// After reports whether id comes later in the queue than other.
func (id EntryID) After(other EntryID) bool {
	ms, sequence := id.parts()
	otherMs, otherSequence := other.parts()
	return cmp.Or(cmp.Compare(ms, otherMs), cmp.Compare(sequence, otherSequence)) > 0
}

// Next returns the lowest ID that is after id.
func (id EntryID) Next() EntryID {
	ms, sequence := id.parts()
	return EntryID(strconv.FormatUint(ms, 10) + "-" + strconv.FormatUint(sequence+1, 10))
}

// Time is when Redis made the entry.
func (id EntryID) Time() time.Time {
	ms, _ := id.parts()
	return FromMillis(int64(ms))
}
