package seckill_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/testing/expect"
	"github.com/seckill/seckill/internal/testing/world"
)

func TestErrorCodesAreStable(t *testing.T) {
	for code, err := range map[string]error{
		"out_of_stock":    seckill.ErrOutOfStock,
		"duplicate_order": seckill.ErrDuplicateOrder,
		"limit_exceeded":  seckill.ErrLimitExceeded,
		"key_conflict":    seckill.ErrKeyConflict,
		"not_started":     seckill.ErrNotStarted,
		"ended":           seckill.ErrEnded,
		"paused":          seckill.ErrPaused,
		"sale_not_found":  seckill.ErrSaleNotFound,
		"sale_exists":     seckill.ErrSaleExists,
		"sale_busy":       seckill.ErrSaleBusy,
		"sale_damaged":    seckill.ErrSaleDamaged,
		"order_not_found": seckill.ErrOrderNotFound,
		"order_state":     seckill.ErrOrderState,
		"orders_parked":   seckill.ErrOrdersParked,
		"invalid":         seckill.ErrInvalid,
		"overloaded":      seckill.ErrOverloaded,
		"outcome_unknown": seckill.ErrOutcomeUnknown,
		"closed":          seckill.ErrClosed,
		"canceled":        context.Canceled,
		"timeout":         context.DeadlineExceeded,
		"internal":        world.ErrBadRow,
	} {
		expect.Equal(t, "code", seckill.ErrorCode(err), code)
		expect.Equal(t, "code once wrapped", seckill.ErrorCode(fmt.Errorf("checkout: %w", err)), code)
		// Whatever its cause, a write that may stand must not pass for a refusal.
		expect.Equal(t, "code as a cause", seckill.ErrorCode(fmt.Errorf("%w: %w", seckill.ErrOutcomeUnknown, err)), "outcome_unknown")
	}
	expect.Equal(t, "code of nil", seckill.ErrorCode(nil), "ok")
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
