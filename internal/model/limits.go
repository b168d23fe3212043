package model

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"
)

// The longest texts, and the most units. Sums of MaxUnits are far inside the whole numbers that Lua
// holds exactly.
const (
	MaxIDBytes       = 128
	MaxKeyBytes      = 255
	MaxMetadataBytes = 1024
	MaxUnits         = 1_000_000_000_000
)

// The most quotas on one order; and of a sale's own, or in one read.
const (
	MaxQuotas     = 16
	MaxSaleQuotas = 256
)

// MaxStatuses is the most sales that one call of Statuses takes.
const MaxStatuses = 1000

// MinPayWithin is the shortest time to pay. A shorter one is surely a number that was meant as seconds.
const MinPayWithin = 100 * time.Millisecond

// CheckText admits only text that every database can store, and that has none of the bytes which
// separate the fields of a block or a reply.
func CheckText(field, text string, maxBytes int) error {
	switch {
	case text == "":
		return nil
	case len(text) > maxBytes:
		return Invalidf("%s is %d bytes long, and the limit is %d", field, len(text), maxBytes)
	case strings.IndexByte(text, 0) >= 0:
		return Invalidf("%s contains a NUL byte", field)
	case !utf8.ValidString(text):
		return Invalidf("%s is not valid UTF-8", field)
	}
	return nil
}

// CheckID admits short text that is not empty.
func CheckID(field, id string) error {
	if id == "" {
		return Invalidf("%s is empty", field)
	}
	return CheckText(field, id, MaxIDBytes)
}

// CheckSaleID checks a sale's ID.
func CheckSaleID(id string) error { return CheckID("sale ID", id) }

// CheckUserID checks a user's ID.
func CheckUserID(id string) error { return CheckID("user ID", id) }

// CheckUnits admits a count from least to [MaxUnits].
func CheckUnits(field string, units, least int64) error {
	if units < least || units > MaxUnits {
		return Invalidf("%s is %d, and must be from %d to %d", field, units, least, int64(MaxUnits))
	}
	return nil
}

// CheckQuotaName checks a quota's name.
func CheckQuotaName(name string) error { return CheckID("Quota.Name", name) }

// CheckQuota checks a quota whose units have been filled in.
func CheckQuota(name string, most int64, units int) error {
	return cmp.Or(CheckQuotaName(name), CheckUnits("Quota.Max", most, 0), CheckUnits("Quota.Units", int64(units), 1))
}

// CheckTime admits the years that JSON can carry.
func CheckTime(field string, t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return Invalidf("%s is in the year %d, and must be from 1 to 9999", field, year)
	}
	return nil
}

// CheckWindow checks when a sale is open. A zero time is no bound.
func CheckWindow(startsAt, endsAt time.Time) error {
	if err := cmp.Or(CheckTime("StartsAt", startsAt), CheckTime("EndsAt", endsAt)); err != nil {
		return err
	}
	if !startsAt.IsZero() && !endsAt.IsZero() && endsAt.UnixMilli() <= startsAt.UnixMilli() {
		return Invalidf("EndsAt is not after StartsAt")
	}
	return nil
}
