package model

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParkedOrder is an order that the sink refused. It is stored under its ID in hexadecimal, as
// "stage permanent parkedAt reason" FE event. The [Order.Stage] comes first for settle.lua, which never
// lets an earlier state replace or clear a later one.
type ParkedOrder struct {
	Name, Stored string
	Order        Order
	Reason       string
	Permanent    bool
	At           time.Time
	Damaged      []byte // the event, if it cannot be decoded; Order is then zero
}

const maxReasonBytes = 1024

// Park returns the parked form of an order that the sink refused with cause.
func Park(order Order, cause error, at time.Time) ParkedOrder {
	return DecodeParked(order.ID.Hex(), encodeParked(order.Stage(), cause, at, EncodeEvent(order)))
}

// ParkDamaged returns the parked form of what was queued and cannot be decoded. The name must be no order's.
func ParkDamaged(name, event string, at time.Time) ParkedOrder {
	return DecodeParked(name, encodeParked(0, Permanent(ErrDamagedBlock), at, event))
}

func encodeParked(stage int64, cause error, at time.Time, event string) string {
	permanent := 0
	if IsPermanent(cause) {
		permanent = 1
	}
	reason := cause.Error()
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "\uFFFD")
	return fmt.Sprintf("%d %d %d %s", stage, permanent, at.UnixMilli(), reason) + fieldMark + event
}

// DecodeParked reads the stored form.
func DecodeParked(name, stored string) ParkedOrder {
	head, event, found := strings.Cut(stored, fieldMark)
	if !found {
		event = stored
	}
	w := words{rest: head}
	w.next() // the stage, which the event has too
	parked := ParkedOrder{Name: name, Stored: stored, Permanent: w.next() == "1", At: w.time()}
	parked.Reason = w.rest

	order, err := DecodeOrder(event)
	if err == nil && order.ID.Hex() != name {
		err = errors.New("misplaced event")
	}
	if err != nil {
		parked.Permanent, parked.Damaged = true, append([]byte{}, event...)
		parked.Reason = err.Error() + beforeName + strconv.Quote(name)
		return parked
	}
	parked.Order = order
	return parked
}

const beforeName = ", parked as "

// NameOfDamaged returns the name that a damaged entry's Reason ends with, or "".
func NameOfDamaged(reason string) string {
	at := strings.LastIndex(reason, beforeName+`"`)
	if at < 0 {
		return ""
	}
	name, _ := strconv.Unquote(reason[at+len(beforeName):])
	return name
}
