package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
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

var (
	errReopened = errors.New("its end was moved meanwhile")
	// refusedDeletion matches the reasons for which a sale that is running is too busy to be deleted.
	refusedDeletion = regexp.MustCompile(`(units are pending|orders are waiting for the sink|orders are parked)$`)
)

func (a *app) deleteEnded(ctx context.Context) error {
	sales, err := a.listSales(ctx)
	if err != nil {
		return err
	}
	listedAt, err := a.redisTime(ctx)
	if err != nil {
		return err
	}
	var refusals error
	if len(sales) > 0 {
		if err := a.ask(ctx, "Delete these sales and their orders from Redis, for good?", listTable(sales)); err != nil {
			return err
		}
		// A sale that has ended while the question waited was not asked about.
		now, err := a.redisTime(ctx)
		if err != nil {
			return err
		}
		a.progress.start("deleting")
		_, refusals = a.seckill.DeleteEnded(ctx, a.flags.endedFor+max(now.Sub(listedAt), 0))
	}

	deletions, rows := []deletion{}, table{{"SALE", "RESULT"}}
	var deleted int
	var failure error
	reasons := a.whyKept(ctx, sales, refusals)
	for _, sale := range sales {
		err := reasons[sale.ID]
		if err == nil {
			deleted++
			deletions, rows = append(deletions, deletion{SaleID: sale.ID, Deleted: true}), append(rows, []string{sale.ID, "deleted"})
			continue
		}
		reason := strings.TrimPrefix(a.secrets.hide(err.Error()), "seckill: ")
		deletions, rows = append(deletions, deletion{SaleID: sale.ID, Error: reason}), append(rows, []string{sale.ID, reason})
		failure = fmt.Errorf("sale %q: %w", sale.ID, err)
	}
	if err := a.print(deletions, rows); err != nil || failure == nil {
		return err
	}
	return fmt.Errorf("deleted %d of %d ended sales; %w", deleted, len(sales), failure)
}

// whyKept returns the reason for each sale, which is nil for one that is gone. refusals is the error of DeleteEnded.
func (a *app) whyKept(ctx context.Context, sales []listedSale, refusals error) map[string]error {
	reasons := refusalsBySale(refusals)
	var others []string
	for _, sale := range sales {
		if reasons[sale.ID] == nil {
			others = append(others, sale.ID)
		}
	}
	for page := range slices.Chunk(others, model.MaxStatuses) {
		left, err := a.seckill.Statuses(ctx, page...)
		for _, saleID := range page {
			if _, isLeft := left[saleID]; isLeft || err != nil { // which may be about any of them
				reasons[saleID] = a.whyLeft(ctx, saleID, refusals)
			}
		}
	}
	return reasons
}

func refusalsBySale(refusals error) map[string]error {
	bySale := map[string]error{}
	var each interface{ Unwrap() []error }
	if errors.As(refusals, &each) {
		for _, refusal := range each.Unwrap() {
			var saleID string
			if _, err := fmt.Sscanf(refusal.Error(), "sale %q:", &saleID); err == nil {
				bySale[saleID] = errors.Unwrap(refusal)
			}
		}
	}
	return bySale
}

// whyLeft is for a sale that was not refused. It returns nil if that is gone.
func (a *app) whyLeft(ctx context.Context, saleID string, refusals error) error {
	status, err := a.seckill.Status(ctx, saleID)
	switch {
	case errors.Is(err, seckill.ErrSaleNotFound):
		return nil
	case err != nil || refusals != nil && hasEnded(status, a.flags.endedFor):
		return cmp.Or(err, refusals)
	}
	return errReopened
}
