package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/seckill/seckill"
)

func (a *app) resume(ctx context.Context, args []string) error {
	switch {
	case a.flags.all == (len(args) > 0):
		return badInput("resume needs either a SALE or -all")
	case a.flags.all:
		return a.resumeAll(ctx)
	}
	return a.update(ctx, args[0], seckill.SetPaused(false))
}

// resumeAll ends recovery's pauses, and leaves those that a person or the application has made.
func (a *app) resumeAll(ctx context.Context) error {
	sales, err := a.listSales(ctx)
	if err != nil {
		return err
	}
	var stopped error
	sales = slices.DeleteFunc(sales, func(sale listedSale) bool {
		if sale.Error == seckill.ErrorCode(seckill.ErrSaleBusy) {
			stopped = fmt.Errorf("sale %q may yet be paused by recovery: %w", sale.ID, seckill.ErrSaleBusy)
		}
		return !sale.PausedByRecovery
	})
	if len(sales) > 0 && a.attended {
		if err := a.ask(ctx, "Resume these sales, though Redis may have lost some of their orders?", listTable(sales)); err != nil {
			return err
		}
	}

	resumed := []listedSale{}
	for i, sale := range sales {
		a.progress.start(fmt.Sprintf("resuming sale %d of %d", i+1, len(sales)))
		// Somebody may have made the pause their own while the question waited.
		status, err := a.seckill.Status(ctx, sale.ID)
		if err == nil && !status.PausedByRecovery {
			continue
		}
		if err == nil {
			status, err = a.seckill.UpdateSale(ctx, sale.ID, seckill.SetPaused(false))
		}
		if err != nil {
			stopped = fmt.Errorf("resumed %d of %d sales; sale %q: %w", len(resumed), len(sales), sale.ID, err)
			break
		}
		resumed = append(resumed, listedSale{SaleStatus: status})
	}
	if err := a.print(resumed, listTable(resumed)); err != nil {
		return err
	}
	return stopped
}
