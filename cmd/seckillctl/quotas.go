package main

import (
	"context"
	"maps"
	"slices"
)

// maxQuotaNames is the most that one call of QuotaUsed takes.
const maxQuotaNames = 256

func (a *app) quotas(ctx context.Context, args []string) (err error) {
	saleID, names := args[0], args[1:]
	if len(names) == 0 {
		names, err = a.quotaNames(ctx, saleID)
		if err != nil {
			return err
		}
	}
	used := map[string]int64{}
	for page := range slices.Chunk(names, maxQuotaNames) {
		counts, err := a.seckill.QuotaUsed(ctx, saleID, page...)
		if err != nil {
			return err
		}
		maps.Copy(used, counts)
	}
	rows := table{{"QUOTA", "USED"}}
	for _, name := range names {
		rows = append(rows, []string{name, number(used[name])})
	}
	return a.print(used, rows)
}

// quotaNames returns the names that the sale's orders have, sorted.
func (a *app) quotaNames(ctx context.Context, saleID string) ([]string, error) {
	names, read := map[string]bool{}, 0
	a.progress.start("reading")
	for order, err := range a.seckill.Orders(ctx, saleID) {
		if err != nil {
			return nil, err
		}
		for quota := range order.Quotas.All() {
			names[quota.Name] = true
		}
		read++
		a.progress.update(read)
	}
	return slices.Sorted(maps.Keys(names)), nil
}
