package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/cmd/seckillctl/internal/orderfile"
)

func (a *app) restore(ctx context.Context, args []string) error {
	sale, err := a.settingsToRestore(ctx, args[0])
	if err != nil {
		return err
	}
	file, input, err := a.open(args[1])
	if err != nil {
		return err
	}
	defer input.Close()

	// The orders are needed twice, to check and to restore. A copy makes sure that
	// both see the same, also when they come from a pipe.
	checked, err := os.CreateTemp("", "seckillctl-*.jsonl")
	if err != nil {
		return err
	}
	// Unix lets an open file be removed, so that not even a kill leaves it behind.
	if os.Remove(checked.Name()) != nil {
		defer os.Remove(checked.Name())
	}
	defer checked.Close()

	if err := a.checkFile(ctx, sale, file, input, checked); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	if _, err := checked.Seek(0, io.SeekStart); err != nil {
		return err
	}

	a.progress.start("restoring")
	report, err := a.seckill.Restore(ctx, sale, copiedOrders(checked))
	if err != nil {
		return err
	}
	// Restore takes the sink to have the file's orders, but an export also holds those that never reached it.
	if !a.flags.fromSink {
		a.progress.start("queueing")
		if _, err := a.seckill.Restore(ctx, sale, nil); err != nil {
			return err
		}
	}
	status, err := a.seckill.Status(ctx, sale.ID)
	if err != nil {
		return fmt.Errorf("the sale is restored, but reading it failed: %w", err)
	}
	a.warnOfSettings(status.Sale, file)
	return a.printRestored(status, report)
}

// checkFile looks for what would stop a Restore, which freezes the sale before
// it reads any order. It writes the orders to checked.
func (a *app) checkFile(ctx context.Context, sale seckill.Sale, file *orderfile.File, input io.Reader, checked io.Writer) error {
	a.progress.start("checking")
	var hadLine bool
	out := bufio.NewWriter(checked)
	encoder := json.NewEncoder(out)
	report, err := a.seckill.Audit(ctx, sale.ID, func(yield func(seckill.Order, error) bool) {
		file.Orders(input)(func(order seckill.Order, err error) bool {
			hadLine = hadLine || cameFromLine(order)
			return yield(order, cmp.Or(err, encoder.Encode(order)))
		})
	})
	if err != nil {
		return file.Blame(err)
	}
	if file.IsExport && a.flags.fromSink {
		return badInput("%s is an export of Redis, whose orders the sink may lack, so leave out -from-sink", file.Name)
	}
	// A line cannot be added afterwards.
	if hadLine && !sale.Line && !a.flags.has("line") {
		return badInput("%s has orders that a line served, so give -line, or -line=false to do without one", file.Name)
	}
	// A query that failed leaves an empty file, and past buyers could then buy again.
	if report.Saved == 0 && !a.flags.allowEmpty {
		return badInput("%s has no orders; if the sale had none, give -allow-empty", file.Name)
	}
	for _, d := range report.Differences {
		if d.Kind == "clash" {
			return file.BlameOrder(d.OrderID, d.Detail)
		}
	}
	return out.Flush()
}

// copiedOrders reads what checkFile wrote.
func copiedOrders(checked io.Reader) iter.Seq2[seckill.Order, error] {
	return func(yield func(seckill.Order, error) bool) {
		for decoder := json.NewDecoder(checked); ; {
			var order seckill.Order
			err := decoder.Decode(&order)
			if errors.Is(err, io.EOF) || !yield(order, err) || err != nil {
				return
			}
		}
	}
}

// settingsToRestore returns the settings in Redis if they can be read, and
// otherwise those of the flags.
func (a *app) settingsToRestore(ctx context.Context, saleID string) (seckill.Sale, error) {
	status, err := a.seckill.Status(ctx, saleID)
	if !errors.Is(err, seckill.ErrSaleNotFound) && !isUnreadable(err) {
		return status.Sale, err
	}
	if !a.flags.has("stock") || !a.flags.has("per-user") || !a.flags.has("pay-within") {
		return seckill.Sale{}, badInput("%v, so restore needs its -stock, -per-user and -pay-within (0 for none), "+
			"and any -starts, -ends, -line and -quota", err)
	}
	sale := a.flags.sale
	sale.ID = saleID
	return sale, nil
}

// warnOfSettings says where the restored sale is not as the flags or the file have it.
func (a *app) warnOfSettings(sale seckill.Sale, file *orderfile.File) {
	given := a.flags.sale
	same := map[string]bool{
		"stock":      given.Stock == sale.Stock,
		"per-user":   given.PerUserLimit == sale.PerUserLimit,
		"starts":     given.StartsAt.Sub(sale.StartsAt).Abs() < time.Millisecond,
		"ends":       given.EndsAt.Sub(sale.EndsAt).Abs() < time.Millisecond,
		"pay-within": (given.PayWithin - sale.PayWithin).Abs() < time.Millisecond,
		"line":       given.Line == sale.Line,
		"quota":      maps.Equal(limitsOf(given), limitsOf(sale)),
	}
	for _, name := range saleFlags {
		if a.flags.has(name) && !same[name] {
			fmt.Fprintf(a.stderr, "-%s is not used: another value survives in Redis, and is kept.\n", name)
		}
	}
	if last := file.Newest.SaleStock; last != 0 && last != sale.Stock {
		fmt.Fprintf(a.stderr, "The stock is %d, but was %d at the file's latest order. If that is wrong, restock before you resume.\n", sale.Stock, last)
	}
}

func limitsOf(sale seckill.Sale) map[string]int64 {
	limits := map[string]int64{}
	for quota := range sale.Quotas.All() {
		limits[quota.Name] = quota.Max
	}
	return limits
}

func (a *app) printRestored(status seckill.SaleStatus, report seckill.RestoreReport) error {
	result := struct {
		seckill.RestoreReport
		Sale seckill.SaleStatus `json:"sale"`
	}{report, status}
	summary := table{{"orders added", number(report.Added)}, {"orders updated", number(report.Updated)}, {"units oversold", number(report.Oversold)}}
	if err := a.print(result, summary, saleTable(status)); err != nil || report.Oversold == 0 {
		return err
	}
	return fmt.Errorf("%w: the sale is restored, but holds more units than its stock", errDiffers)
}
