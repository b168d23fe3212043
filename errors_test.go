package seckill_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestErrorCodesAndHTTPStatusesAreStable(t *testing.T) {
	type kind struct {
		code   string
		status int
	}
	kindOf := func(err error) kind { return kind{seckill.ErrorCode(err), seckill.HTTPStatus(err)} }
	for want, err := range map[kind]error{
		{"invalid", 400}:         seckill.ErrInvalid,
		{"sale_not_found", 404}:  seckill.ErrSaleNotFound,
		{"order_not_found", 404}: seckill.ErrOrderNotFound,
		{"not_in_line", 404}:     seckill.ErrNotInLine,
		{"out_of_stock", 409}:    seckill.ErrOutOfStock,
		{"duplicate_order", 409}: seckill.ErrDuplicateOrder,
		{"limit_exceeded", 409}:  seckill.ErrLimitExceeded,
		{"quota_exceeded", 409}:  &seckill.QuotaError{Name: "42"},
		{"not_started", 409}:     seckill.ErrNotStarted,
		{"paused", 409}:          seckill.ErrPaused,
		{"sale_exists", 409}:     seckill.ErrSaleExists,
		{"order_state", 409}:     seckill.ErrOrderState,
		{"already_paid", 409}:    seckill.ErrAlreadyPaid,
		{"ended", 410}:           seckill.ErrEnded,
		{"key_conflict", 422}:    seckill.ErrKeyConflict,
		{"orders_parked", 500}:   seckill.ErrOrdersParked,
		{"internal", 500}:        world.ErrBadRow,
		{"sale_busy", 503}:       seckill.ErrSaleBusy,
		{"sale_damaged", 503}:    seckill.ErrSaleDamaged,
		{"overloaded", 503}:      seckill.ErrOverloaded,
		{"outcome_unknown", 503}: seckill.ErrOutcomeUnknown,
		{"closed", 503}:          seckill.ErrClosed,
		{"canceled", 503}:        context.Canceled,
		{"timeout", 503}:         context.DeadlineExceeded,
	} {
		expect.Equal(t, "as it is", kindOf(err), want)
		expect.Equal(t, "once wrapped", kindOf(fmt.Errorf("checkout: %w", err)), want)
		// Whatever its cause, a write that may stand must not pass for a refusal.
		expect.Equal(t, "as a cause", kindOf(fmt.Errorf("%w: %w", seckill.ErrOutcomeUnknown, err)), kind{"outcome_unknown", 503})
	}
	expect.Equal(t, "nil", kindOf(nil), kind{"ok", 200})
}

func TestOutageKeepsItsCause(t *testing.T) {
	err := seckill.Outage(context.DeadlineExceeded)

	expect.Err(t, err, context.DeadlineExceeded)
	expect.Equal(t, "its text", err.Error(), context.DeadlineExceeded.Error())
	expect.Err(t, seckill.Outage(nil), nil)
}

func TestErrKeyConflictNamesBothOfItsCauses(t *testing.T) {
	expect.Contains(t, seckill.ErrKeyConflict.Error(), "another quantity, or with other quotas")
}
