package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
)

func (a *app) quotas(ctx context.Context, args []string) error {
	saleID, names := args[0], args[1:]
	status, err := a.seckill.Status(ctx, saleID)
	if err != nil {
		return err
	}
	limits := map[string]string{}
	for quota := range status.Quotas.All() {
		limits[quota.Name] = number(quota.Max)
	}
	if len(names) == 0 {
		names, err = a.quotaNames(ctx, status.Sale)
		if err != nil {
			return err
		}
	}
	used := map[string]int64{}
	for page := range slices.Chunk(names, model.MaxSaleQuotas) {
		counts, err := a.seckill.QuotaUsed(ctx, saleID, page...)
		if err != nil {
			return err
		}
		maps.Copy(used, counts)
	}
	rows := table{{"QUOTA", "USED", "MAX"}}
	for _, name := range names {
		rows = append(rows, []string{name, number(used[name]), limits[name]})
	}
	return a.print(used, rows)
}

// quotaNames returns the names that the sale owns or its orders have, sorted.
func (a *app) quotaNames(ctx context.Context, sale seckill.Sale) ([]string, error) {
	names, read := map[string]bool{}, 0
	for quota := range sale.Quotas.All() {
		names[quota.Name] = true
	}
	a.progress.start("reading")
	for order, err := range a.seckill.Orders(ctx, sale.ID) {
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

// quotaRows shows those of an order or of a sale.
func quotaRows(quotas seckill.Quotas) (rows table) {
	for quota := range quotas.All() {
		rows = append(rows, []string{fmt.Sprintf("quota, %d of %d", quota.Units, quota.Max), quota.Name})
	}
	return rows
}
