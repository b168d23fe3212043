package seckill

import (
	"context"
	"errors"
	"net/http"

	"github.com/seckill/seckill/internal/model"
)

// Errors that the methods of a [Seckiller] return, perhaps wrapped.
var (
	// ErrOutOfStock means that fewer units remain than were asked for, once those who wait in the sale's line have had theirs.
	ErrOutOfStock = model.ErrOutOfStock
	// ErrDuplicateOrder means that the user already holds their whole allowance.
	ErrDuplicateOrder = model.ErrDuplicateOrder
	// ErrLimitExceeded means that the quantity is more than the user has left to buy, or that the
	// user has made 1,000 orders in the sale.
	ErrLimitExceeded = model.ErrLimitExceeded
	// ErrQuotaExceeded means that one of the order's quotas has no room. A [*QuotaError] says which.
	ErrQuotaExceeded = model.ErrQuotaExceeded
	// ErrKeyConflict means that the idempotency key made an order, or the user has a place, of another quantity or with other quotas.
	ErrKeyConflict = model.ErrKeyConflict
	// ErrNotStarted means that the sale's StartsAt is still to come.
	ErrNotStarted = model.ErrNotStarted
	// ErrEnded means that the sale's EndsAt has come.
	ErrEnded = model.ErrEnded
	// ErrPaused means that the sale was paused, by [SetPaused], [Seckiller.Restore], [Seckiller.Import] or recovery.
	ErrPaused = model.ErrPaused
	// ErrSaleNotFound means that the sale was never created, or was deleted.
	ErrSaleNotFound = model.ErrSaleNotFound
	// ErrSaleExists means that the ID belongs to a sale. If that was deleted, the error is [ErrSaleNotFound] too.
	ErrSaleExists = model.ErrSaleExists
	// ErrSaleBusy means that the sale is being restored or checked after a loss, that its line is being served, or that
	// it has orders that prevent its deletion. Try again later.
	ErrSaleBusy = model.ErrSaleBusy
	// ErrSaleDamaged means that something other than this library has changed the sale's data in Redis.
	ErrSaleDamaged = model.ErrSaleDamaged
	// ErrOrderNotFound means that no order has the ID, or that [OwnedBy] named another user.
	ErrOrderNotFound = model.ErrOrderNotFound
	// ErrOrderState means that the order's state does not allow the change.
	ErrOrderState = model.ErrOrderState
	// ErrAlreadyPaid means that the order was paid with another payment than [PaidWith] named.
	ErrAlreadyPaid = model.ErrAlreadyPaid
	// ErrNotInLine means that the user has no place in the sale's line.
	ErrNotInLine = model.ErrNotInLine
	// ErrOrdersParked means that the sink has refused orders; see [Seckiller.ParkedOrders].
	ErrOrdersParked = model.ErrOrdersParked
	// ErrInvalid means that an argument or option is out of range. The message names it.
	ErrInvalid = model.ErrInvalid
	// ErrOverloaded means that 65,536 calls of the same kind are already waiting on Redis. Purchases,
	// lookups, changes to orders, and all other calls are counted apart, and a flood for some sales
	// leaves room for the others.
	ErrOverloaded = model.ErrOverloaded
	// ErrOutcomeUnknown means that a write may stand: time ran out or the caller left after it was
	// sent, or too few replicas had it. It wraps the cause too, so test for it first. Repeat the
	// call to learn the outcome; for Buy, with the same [IdempotencyKey].
	ErrOutcomeUnknown = model.ErrOutcomeUnknown
	// ErrClosed means that [Seckiller.Close] has been called.
	ErrClosed = model.ErrClosed
)

// errorCodes starts with ErrOutcomeUnknown, since that may wrap any of the others.
var errorCodes = [...]errorKind{
	{ErrOutcomeUnknown, "outcome_unknown", http.StatusServiceUnavailable},
	{ErrOutOfStock, "out_of_stock", http.StatusConflict},
	{ErrDuplicateOrder, "duplicate_order", http.StatusConflict},
	{ErrLimitExceeded, "limit_exceeded", http.StatusConflict},
	{ErrQuotaExceeded, "quota_exceeded", http.StatusConflict},
	{ErrKeyConflict, "key_conflict", http.StatusUnprocessableEntity},
	{ErrNotStarted, "not_started", http.StatusConflict},
	{ErrEnded, "ended", http.StatusGone},
	{ErrPaused, "paused", http.StatusConflict},
	{ErrSaleExists, "sale_exists", http.StatusConflict},
	{ErrSaleNotFound, "sale_not_found", http.StatusNotFound},
	{ErrSaleBusy, "sale_busy", http.StatusServiceUnavailable},
	{ErrSaleDamaged, "sale_damaged", http.StatusServiceUnavailable},
	{ErrOrderNotFound, "order_not_found", http.StatusNotFound},
	{ErrOrderState, "order_state", http.StatusConflict},
	{ErrAlreadyPaid, "already_paid", http.StatusConflict},
	{ErrNotInLine, "not_in_line", http.StatusNotFound},
	{ErrOrdersParked, "orders_parked", http.StatusInternalServerError},
	{ErrInvalid, "invalid", http.StatusBadRequest},
	{ErrOverloaded, "overloaded", http.StatusServiceUnavailable},
	{ErrClosed, "closed", http.StatusServiceUnavailable},
	{context.Canceled, "canceled", http.StatusServiceUnavailable},
	{context.DeadlineExceeded, "timeout", http.StatusServiceUnavailable},
}

type errorKind struct {
	err    error
	code   string
	status int
}

func kindOf(err error) errorKind {
	if err == nil {
		return errorKind{code: "ok", status: http.StatusOK}
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.err) {
			return known
		}
	}
	return errorKind{code: "internal", status: http.StatusInternalServerError}
}

// ErrorCode returns a short code for err that never changes, for metric labels and JSON. For this
// package's errors it is the name in snake case, such as "out_of_stock" for [ErrOutOfStock]. It is
// "ok" for nil, "canceled" or "timeout" for a context's errors, and "internal" for any other.
func ErrorCode(err error) string { return kindOf(err).code }

// HTTPStatus returns the status with which a web app would answer err: 200 for nil, 400 for [ErrInvalid], 404 for what is not
// found, 409 for a refusal, 410 for [ErrEnded], 422 for [ErrKeyConflict], 503 for what is worth sending again, and otherwise 500.
func HTTPStatus(err error) int { return kindOf(err).status }

// Permanent marks a sink's error as "an order in this batch will never be accepted". The worker
// finds that order and parks it until an operator retries it. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return model.Permanent(err)
}

// Outage marks a sink's error as "no order is at fault", as when the database is full or away. The
// worker keeps the orders queued and in order, parks none, and tries again until the sink recovers. It
// outweighs [Permanent] in the same error. Never use it for an error that an order can cause, or that
// order stops its queue for good. Outage(nil) is nil.
func Outage(err error) error {
	if err == nil {
		return nil
	}
	return model.Outage(err)
}
