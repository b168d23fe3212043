package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/seckill/seckill"
)

func (a *app) delete(ctx context.Context, args []string) error {
	switch {
	case a.flags.onlyEnded() == (len(args) > 0):
		return badInput("delete needs either a SALE or -ended")
	case a.flags.onlyEnded():
		return a.deleteEnded(ctx)
	}
	saleID := args[0]
	if !a.flags.yes {
		status, err := a.seckill.Status(ctx, saleID)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "Sale %s is %s, with %d of %d units confirmed.\n", cell(saleID), saleState(status), status.Confirmed, status.Stock)
		if saleState(status) == "open" {
			fmt.Fprintln(a.stderr, "It is STILL SELLING.")
		}
		if err := a.ask(ctx, "Delete "+cell(saleID)+" and its orders from Redis, for good?"); err != nil {
			return err
		}
	}
	a.progress.start("deleting")
	if err := a.seckill.DeleteSale(ctx, saleID); err != nil {
		return err
	}
	return a.print(map[string]string{"deleted": saleID}, table{{"deleted", saleID}})
}

// A deletion is what became of one of several sales.
type deletion struct {
	SaleID  string `json:"sale_id"`
	Deleted bool   `json:"deleted"`
	Error   string `json:"error,omitempty"`
}

var errReopened = errors.New("its end was moved meanwhile")

func (a *app) deleteEnded(ctx context.Context) error {
	sales, err := a.listSales(ctx)
	if err != nil {
		return err
	}
	if len(sales) > 0 {
		if err := a.ask(ctx, "Delete these sales and their orders from Redis, for good?", listTable(sales)); err != nil {
			return err
		}
	}

	deletions, rows := []deletion{}, table{{"SALE", "RESULT"}}
	var deleted int
	var failure error
	for i, sale := range sales {
		a.progress.start(fmt.Sprintf("deleting sale %d of %d", i+1, len(sales)))
		err := a.deleteIfEnded(ctx, sale.ID)
		if err == nil {
			deleted++
			deletions, rows = append(deletions, deletion{SaleID: sale.ID, Deleted: true}), append(rows, []string{sale.ID, "deleted"})
			continue
		}
		reason := strings.TrimPrefix(a.secrets.hide(err.Error()), "seckill: ")
		deletions, rows = append(deletions, deletion{SaleID: sale.ID, Error: reason}), append(rows, []string{sale.ID, reason})
		failure = fmt.Errorf("sale %q: %w", sale.ID, err)
		if !isUnreadable(err) && !errors.Is(err, errReopened) {
			break // the trouble is not this sale's own
		}
	}
	if err := a.print(deletions, rows); err != nil || failure == nil {
		return err
	}
	return fmt.Errorf("deleted %d of %d ended sales; %w", deleted, len(sales), failure)
}

// deleteIfEnded looks again, since the question may have waited long for its answer.
func (a *app) deleteIfEnded(ctx context.Context, saleID string) error {
	status, err := a.seckill.Status(ctx, saleID)
	switch {
	case errors.Is(err, seckill.ErrSaleNotFound):
		return nil // somebody else was quicker
	case err != nil:
		return err
	case !hasEnded(status, a.flags.endedFor):
		return errReopened
	}
	return a.seckill.DeleteSale(ctx, saleID)
}
