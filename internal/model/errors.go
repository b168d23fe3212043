package model

import (
	"context"
	"errors"
	"fmt"
)

// Package seckill exports and documents these.
var (
	ErrOutOfStock     = errors.New("seckill: out of stock")
	ErrDuplicateOrder = errors.New("seckill: user has already ordered")
	ErrLimitExceeded  = errors.New("seckill: per-user limit exceeded")
	ErrQuotaExceeded  = errors.New("seckill: quota exceeded")
	ErrKeyConflict    = errors.New("seckill: idempotency key or place was taken with another quantity, or with other quotas")
	ErrNotStarted     = errors.New("seckill: sale has not started")
	ErrEnded          = errors.New("seckill: sale has ended")
	ErrPaused         = errors.New("seckill: sale is paused")
	ErrSaleNotFound   = errors.New("seckill: sale not found")
	ErrSaleExists     = errors.New("seckill: sale ID is taken")
	ErrSaleBusy       = errors.New("seckill: sale is busy")
	ErrSaleDamaged    = errors.New("seckill: sale's data in Redis is damaged")
	ErrOrderNotFound  = errors.New("seckill: order not found")
	ErrOrderState     = errors.New("seckill: order's state does not allow this change")
	ErrAlreadyPaid    = errors.New("seckill: order was paid with another payment")
	ErrNotInLine      = errors.New("seckill: user is not in line")
	ErrOrdersParked   = errors.New("seckill: orders are parked")
	ErrInvalid        = errors.New("seckill: invalid argument")
	ErrOverloaded     = errors.New("seckill: too many calls are waiting on Redis")
	ErrOutcomeUnknown = errors.New("seckill: outcome unknown")
	ErrClosed         = errors.New("seckill: closed")

	// ErrTimedOut is not exported: callers match the context's error in it.
	ErrTimedOut = fmt.Errorf("seckill: Redis did not answer in time: %w", context.DeadlineExceeded)
)

// Invalidf returns [ErrInvalid] with a description of the problem.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Unknown returns [ErrOutcomeUnknown] with its cause.
func Unknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }

// Permanent marks a sink's error, which must not be nil, as one that no retry will mend.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err has the mark of [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Outage marks a sink's error, which must not be nil, as no order's fault.
func Outage(err error) error { return outageError{err} }

// IsOutage reports whether err has the mark of [Outage].
func IsOutage(err error) bool { return errors.As(err, new(outageError)) }

type outageError struct{ error }

func (e outageError) Unwrap() error { return e.error }
