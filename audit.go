package seckill

import (
	"context"
	"iter"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
)

// AuditReport says what [Seckiller.Audit] found. With no Differences, all is well.
type AuditReport struct {
	// InRedis and Saved count the orders on each side.
	InRedis int `json:"in_redis"`
	Saved   int `json:"saved"`
	// Changed means that the sale moved during the audit, so that differences may be passing ones.
	Changed bool `json:"changed"`
	// Differences holds up to 1,000, always with a "clash" if there is one. Omitted counts the rest.
	Differences []Difference `json:"differences"`
	Omitted     int          `json:"omitted"`
}

// Difference is one finding of an audit.
type Difference struct {
	// Kind is one of:
	//   - "sale": the sale is missing, deleted, damaged or being restored
	//   - "totals": the sale is oversold, or its counts are not the sums of its orders
	//   - "buyer": a user is over every limit that Redis knows the sale to have had, or their entry
	//     disagrees with their orders
	//   - "quota": a quota is overdrawn, or its count is not the sum over its orders
	//   - "hold": a Pending order would never expire
	//   - "not_in_redis": Redis lacks a saved order
	//   - "not_saved": an order's present state is neither saved nor on its way
	//   - "parked": an order's present state is parked
	//   - "mismatch": a saved order is in a later state than Redis's, or differs from it otherwise
	//   - "clash": a saved order's ID conflicts with another order's, which would stop a Restore
	Kind string `json:"kind"`
	// OrderID is 0 for a finding that is not about one order.
	OrderID OrderID `json:"order_id,omitzero"`
	Detail  string  `json:"detail"`
}

// Audit checks that a sale's counts, buyers and orders in Redis agree with each other and, unless saved
// is nil, with the saved orders. It changes nothing. [Seckiller.Restore] mends what one side has lost;
// an oversold sale or quota, a user over the limit and a clash are yours to settle.
// Orders that are still queued are no finding. For an exact result, pause the sale and drain it first.
//
// A saved order of another sale, or with an ID that this library did not make, is [ErrInvalid]. Audit
// uses about 25 bytes of memory for each order, more for those that Redis lacks, and 100 for each user and
// quota name. It reports its progress as Restore does.
func (s *Seckiller) Audit(ctx context.Context, saleID string, saved iter.Seq2[Order, error]) (AuditReport, error) {
	event := Event{Op: "Audit", SaleID: saleID}
	return call(ctx, s, run.Operations, &event, func() (AuditReport, error) {
		if err := model.CheckSaleID(saleID); err != nil {
			return AuditReport{}, err
		}
		found, err := s.newJob(ctx, event, saved).Audit(ctx)
		report := AuditReport{InRedis: found.InRedis, Saved: found.Saved, Changed: found.Changed, Omitted: found.Omitted}
		for _, d := range found.Differences {
			report.Differences = append(report.Differences, Difference{Kind: d.Kind, OrderID: OrderID(d.OrderID), Detail: d.Detail})
		}
		return report, err
	})
}
