package model

import (
	"cmp"
	"strings"
	"time"
)

// Merge returns what stands of two copies of one order. Copies may come in any order, and any number of times.
func Merge(stored, other Order) Order {
	merged, displaced := stored, other
	if compareCopies(other, stored) > 0 {
		merged, displaced = other, stored
	}
	// No change touches the purchase, so a copy can only lack a part of it, as a table without the column does.
	merged.Purchase = stored.Purchase
	merged.Key, merged.Metadata = cmp.Or(stored.Key, other.Key), cmp.Or(stored.Metadata, other.Metadata)
	merged.Quotas = cmp.Or(stored.Quotas, other.Quotas)
	merged.Imported = stored.Imported || other.Imported
	if merged.State == displaced.State {
		merged.WrittenOff = merged.WrittenOff || displaced.WrittenOff
	}
	// An order may have ended in a Redis that had lost its extension.
	if merged.State != Pending && isSurelyDueLater(displaced, merged) {
		merged.ExpiresAt = displaced.ExpiresAt
	}
	return merged
}

// isSurelyDueLater allows for rounding, where only one of the copies may have had any.
func isSurelyDueLater(a, b Order) bool {
	lead := Millis(a.ExpiresAt) - Millis(b.ExpiresAt)
	return lead >= time.Second.Milliseconds() || (lead > 0 && a.mayBeRounded() == b.mayBeRounded())
}

// compareCopies is positive if a stands before b. An order can reach one state twice, if Redis forgot the first
// time. The sink keeps the first, so that one stands.
func compareCopies(a, b Order) int {
	return cmp.Or(
		cmp.Compare(a.sureStage(), b.sureStage()),
		compareFlags(a.PaymentID != "", b.PaymentID != ""),
		compareFlags(!a.mayBeRounded(), !b.mayBeRounded()),
		cmp.Compare(b.UpdatedAt.UnixMilli(), a.UpdatedAt.UnixMilli()),
		cmp.Compare(b.CreatedAt.UnixMilli(), a.CreatedAt.UnixMilli()),
		cmp.Compare(b.SaleStock, a.SaleStock),
		strings.Compare(b.PaymentID, a.PaymentID),
	)
}

// mayBeRounded recognises a copy from a database that keeps only whole seconds.
func (o Order) mayBeRounded() bool { return o.CreatedAt.UnixMilli()%1000 == 0 }

// sureStage keeps a deadline that was rounded up from passing for an extension.
func (o Order) sureStage() int64 {
	if o.State == Pending && o.mayBeRounded() {
		return o.Stage() - time.Second.Milliseconds()
	}
	return o.Stage()
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
