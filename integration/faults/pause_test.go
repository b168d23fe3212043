package faults

import (
	"context"
	"slices"
	"time"

	"github.com/seckill/seckill"
)

// runOperator does what recovery asks for when it pauses a sale, until ctx ends: it restores the sale from the
// database, and resumes it. Only a loss with no source may give it anything to do.
func (r *round) runOperator(ctx context.Context) {
	for handled := 0; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		for _, loss := range r.losses()[handled:] {
			i := slices.IndexFunc(r.allSales(), func(s seckill.Sale) bool { return s.ID == loss.SaleID })
			if loss.Paused && i >= 0 && r.resume(r.allSales()[i]) != nil {
				break // and try it again
			}
			handled++
		}
	}
}

func (r *round) resume(sale seckill.Sale) error {
	ctx := r.t.Context()
	report, err := r.operator.Restore(ctx, sale, r.sink.Orders(ctx, sale.ID))
	if err != nil {
		return err
	}
	r.restored[sale.ID] = report
	return errOf(r.operator.UpdateSale(ctx, sale.ID, seckill.SetPaused(false)))
}
