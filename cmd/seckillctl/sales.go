package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seckill/seckill"
)

func (a *app) create(ctx context.Context, args []string) error {
	if !a.flags.has("stock") {
		return badInput("create needs -stock")
	}
	sale := a.flags.sale
	sale.ID = args[0]
	if !sale.StartsAt.IsZero() && a.asksBeforeOpening(sale) {
		now, err := a.redisTime(ctx)
		if err != nil {
			return err
		}
		if err := a.askIfItOpens(ctx, sale, now); err != nil {
			return err
		}
	}
	if err := a.seckill.CreateSale(ctx, sale); err != nil {
		return err
	}
	return a.show(ctx, args)
}

// asksBeforeOpening spares scripts the question, unless a draw is at stake.
func (a *app) asksBeforeOpening(sale seckill.Sale) bool { return sale.Line || a.attended }

// askIfItOpens guards against a start with the wrong year or zone.
func (a *app) askIfItOpens(ctx context.Context, sale seckill.Sale, now time.Time) error {
	if sale.StartsAt.After(now) {
		return nil
	}
	question := "Open the sale at once?"
	if sale.Line {
		question = "Open the sale at once, and hold its draw, which cannot be undone?"
	}
	return a.ask(ctx, question, table{{"starts", timestamp(sale.StartsAt)}, {"Redis's time", timestamp(now)}})
}

func (a *app) redisTime(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, a.flags.timeout)
	defer cancel()
	clock, err := a.redis.Do(ctx, a.redis.B().Time().Build()).AsIntSlice()
	if err != nil || len(clock) != 2 {
		return time.Time{}, fmt.Errorf("read Redis's clock: %w", cmp.Or(err, errors.ErrUnsupported))
	}
	return time.UnixMicro(clock[0]*1e6 + clock[1]), nil
}

func (a *app) show(ctx context.Context, args []string) error {
	status, err := a.seckill.Status(ctx, args[0])
	if err != nil {
		return err
	}
	return a.print(status, saleTable(status))
}

// A listedSale is a sale's status, or its ID and why it has no status.
type listedSale struct {
	seckill.SaleStatus
	Error string `json:"error,omitempty"`
}

func (a *app) list(ctx context.Context, _ []string) error {
	sales, err := a.listSales(ctx)
	if err != nil && len(sales) == 0 {
		return err
	}
	return cmp.Or(a.print(sales, listTable(sales)), err)
}

// listSales returns the sales that the flags ask for, by ID. With an error, they are those
// of the partitions that could be read.
func (a *app) listSales(ctx context.Context) ([]listedSale, error) {
	if a.flags.endedFor < 0 {
		return nil, badInput("-ended-for cannot be negative")
	}
	a.progress.start("listing")
	sales := []listedSale{}
	var failure error
	for status, err := range a.seckill.Sales(ctx) {
		switch {
		case err != nil && status.ID == "":
			failure = err
		case err != nil && a.flags.onlyEnded():
			fmt.Fprintf(a.stderr, "Sale %s is left out: it is busy or damaged, so its end is not known.\n", cell(status.ID))
		case err != nil:
			sales = append(sales, listedSale{status, seckill.ErrorCode(err)})
		case !a.flags.onlyEnded() || hasEnded(status, a.flags.endedFor):
			sales = append(sales, listedSale{SaleStatus: status})
		}
	}
	slices.SortFunc(sales, func(a, b listedSale) int { return strings.Compare(a.ID, b.ID) })
	return sales, failure
}

func listTable(sales []listedSale) table {
	rows := table{{"SALE", "STATE", "STOCK", "REMAINING", "PENDING", "CONFIRMED", "STARTS", "ENDS"}}
	for _, s := range sales {
		row := []string{s.ID, strings.TrimPrefix(s.Error, "sale_"), "", "", "", "", "", ""}
		if s.Error == "" {
			row = []string{
				s.ID, saleState(s.SaleStatus), number(s.Stock), number(s.Remaining), number(s.Pending), number(s.Confirmed),
				timestamp(s.StartsAt), timestamp(s.EndsAt),
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// hasEnded reports whether the sale closed at least that long ago, by Redis's clock. One that is
// only paused or sold out has not ended, since it may sell again.
func hasEnded(s seckill.SaleStatus, ago time.Duration) bool {
	return !s.EndsAt.IsZero() && s.Now.Sub(s.EndsAt) >= ago
}

// isUnreadable reports whether err is about a sale that exists but has no status.
func isUnreadable(err error) bool {
	return errors.Is(err, seckill.ErrSaleBusy) || errors.Is(err, seckill.ErrSaleDamaged)
}

func (a *app) restock(ctx context.Context, args []string) error {
	var total int64
	if strings.HasPrefix(args[1], "+") || wholeNumber(&total)(args[1]) != nil {
		return badInput("TOTAL is %q; want the sale's new total as a whole number, such as 1000", args[1])
	}
	return a.update(ctx, args[0], append(a.flags.quotaChanges(), seckill.SetStock(total))...)
}

func (a *app) addStock(ctx context.Context, args []string) error {
	var units int64
	if wholeNumber(&units)(args[1]) != nil {
		return badInput("UNITS is %q; want a whole number, such as 100", args[1])
	}
	changes := []seckill.SaleChange{seckill.AddStock(units)}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(a.flags.given["within"]))) {
		changes = append(changes, seckill.AddQuota(name, units))
	}
	err := a.update(ctx, args[0], changes...)
	if errors.Is(err, seckill.ErrOutcomeUnknown) {
		return fmt.Errorf("%w; look at the stock before you repeat this, or the units may be added twice", err)
	}
	return err
}

func (a *app) pause(ctx context.Context, args []string) error {
	return a.update(ctx, args[0], seckill.SetPaused(true))
}

// set changes the settings whose flags were given, all or none.
func (a *app) set(ctx context.Context, args []string) error {
	if a.flags.has("starts") {
		status, err := a.seckill.Status(ctx, args[0])
		if err == nil && status.Now.Before(status.StartsAt) && status.DrawSeed == "" && a.asksBeforeOpening(status.Sale) {
			status.StartsAt = a.flags.sale.StartsAt
			err = a.askIfItOpens(ctx, status.Sale, status.Now)
		}
		if err != nil {
			return err
		}
	}
	changes := a.flags.quotaChanges()
	if a.flags.has("starts") {
		changes = append(changes, seckill.SetStartsAt(a.flags.sale.StartsAt))
	}
	if a.flags.has("ends") {
		changes = append(changes, seckill.SetEndsAt(a.flags.sale.EndsAt))
	}
	if a.flags.has("per-user") {
		changes = append(changes, seckill.SetPerUserLimit(a.flags.sale.PerUserLimit))
	}
	if a.flags.has("pay-within") {
		changes = append(changes, seckill.SetPayWithin(a.flags.sale.PayWithin))
	}
	if len(changes) == 0 {
		return badInput("set needs at least one of -%s", strings.Join(setFlags, ", -"))
	}
	return a.update(ctx, args[0], changes...)
}

func (a *app) update(ctx context.Context, saleID string, changes ...seckill.SaleChange) error {
	status, err := a.seckill.UpdateSale(ctx, saleID, changes...)
	if err != nil {
		return err
	}
	return a.print(status, saleTable(status))
}

func saleTable(s seckill.SaleStatus) table {
	payWithin := ""
	if s.PayWithin > 0 {
		payWithin = s.PayWithin.String()
	}
	return slices.Concat(table{
		{"sale", s.ID},
		{"state", saleState(s)},
		{"stock", number(s.Stock)},
		{"remaining", number(s.Remaining)},
		{"pending", number(s.Pending)},
		{"confirmed", number(s.Confirmed)},
		{"per user", number(s.PerUserLimit)},
		{"pay within", payWithin},
		{"starts", timestamp(s.StartsAt)},
		{"ends", timestamp(s.EndsAt)},
		{"Redis's time", timestamp(s.Now)},
	}, lineRows(s), quotaRows(s.Quotas))
}

// saleState names the first of Buy's checks that would refuse a new buyer.
func saleState(s seckill.SaleStatus) string {
	switch {
	case s.PausedByRecovery:
		return "paused by recovery"
	case s.Paused:
		return "paused"
	case s.Now.Before(s.StartsAt):
		return "not started"
	case hasEnded(s, 0):
		return "ended"
	case s.Remaining <= 0:
		return "sold out"
	}
	return "open"
}
