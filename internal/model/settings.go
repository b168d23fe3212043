package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Settings is what a host chooses about a sale. It is stored as JSON, in Redis and in a SaleStore, and
// settings.lua reads it too. Times are Unix milliseconds.
type Settings struct {
	ID string `json:"id"`
	// Created is the first Version. A Version is Redis's time, or the last one plus 1 if that is more.
	Created int64 `json:"created"`
	Version int64 `json:"version"`
	Deleted bool  `json:"deleted,omitzero"`
	Paused  bool  `json:"paused,omitzero"`
	// Releases counts the times that an operator has ended recovery's pause or finished a Restore. Neither state is in the
	// settings, so this ends them again if Redis goes back to when they stood.
	Releases int `json:"releases,omitzero"`

	// Stock and Quotas are before write-offs, which are counted from the orders. So the two may come back
	// apart after a loss, and still agree.
	Stock  int64            `json:"stock,omitzero"`
	Quotas map[string]int64 `json:"quotas,omitempty"`

	PerUserLimit int `json:"limit,omitzero"`
	// HighestLimit is the most that any user may have come to hold, if that is above PerUserLimit.
	HighestLimit int `json:"highest_limit,omitzero"`

	PayWithin int64  `json:"pay_within,omitzero"`
	StartsAt  *int64 `json:"starts_at,omitzero"`
	EndsAt    *int64 `json:"ends_at,omitzero"`

	Seed  string `json:"seed,omitzero"`  // of the draw; empty for a sale without a line
	Drawn bool   `json:"drawn,omitzero"` // whatever StartsAt now says
}

// Encode returns the stored form.
func (s Settings) Encode() string {
	text, _ := json.Marshal(s) // no field can fail
	return string(text)
}

// DecodeSettings reads the stored form.
func DecodeSettings(text string) (s Settings, err error) {
	if err := json.Unmarshal([]byte(text), &s); err != nil || CheckSaleID(s.ID) != nil {
		return Settings{}, fmt.Errorf("%w: its settings are unreadable", ErrSaleDamaged)
	}
	return s, nil
}

// Supersedes reports whether s stands, if both are settings of one ID. A sale can be created twice, if Redis
// forgot the first time. The later creation is only start-up code's, so the earlier stands.
func (s Settings) Supersedes(other Settings) bool {
	if order := cmp.Or(cmp.Compare(other.Created, s.Created), cmp.Compare(s.Version, other.Version)); order != 0 {
		return order > 0
	}
	return strings.Compare(s.Encode(), other.Encode()) < 0
}

// Tombstone returns what is kept of a deleted sale.
func (s Settings) Tombstone() Settings {
	return Settings{ID: s.ID, Created: s.Created, Version: s.Version, Deleted: true}
}

// MostPerUser is the most that a user may hold, under the present limit or an earlier one.
func (s Settings) MostPerUser() int64 { return int64(max(s.PerUserLimit, s.HighestLimit)) }

// EndedBy reports whether the sale's window has closed.
func (s Settings) EndedBy(now time.Time) bool { return s.EndsAt != nil && now.UnixMilli() >= *s.EndsAt }

// EncodeBound returns either end of a window, of which a zero time is none.
func EncodeBound(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	ms := t.UnixMilli()
	return &ms
}

// DecodeBound undoes [EncodeBound].
func DecodeBound(ms *int64) time.Time {
	if ms == nil {
		return time.Time{}
	}
	return FromMillis(*ms)
}
