package seckill

import (
	"context"
	"iter"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/recovery"
	"github.com/seckill/seckill/internal/run"
)

// RestoreReport says what [Seckiller.Restore], [Seckiller.Import] or recovery did.
type RestoreReport struct {
	// Added counts orders that the sale lacked, and Updated those that it had in an earlier state.
	Added   int `json:"added"`
	Updated int `json:"updated"`
	// Oversold is how many more units the orders hold than the sale has.
	Oversold int64 `json:"oversold"`
}

// Restore merges saved orders into a sale that Redis has lost, or holds in a stale state. Recovery does that by itself if
// it has an [OrderSource]. Of each order, the state that [Order.Supersedes] the other stands, and what it lacks is filled in.
//
// saved must be what the sink holds, since only the orders that it lacks are queued for the sink again.
// After restoring from any other source, call Restore once more with nil, which queues them all.
//
// Settings that survive are kept, and otherwise sale's are used. The sale is left paused, so that you
// can look at it before you resume it. A deleted sale is [ErrSaleExists].
//
// From the start of a Restore until one has finished, the sale answers [ErrSaleBusy]: after an error or a crash, run it
// again. If Redis did not have the sale, an error leaves nothing behind. An order of another sale is [ErrInvalid], and so is
// one whose ID this library did not make, or that clashes with another's. [Seckiller.Audit] finds those without changing
// anything.
//
// Restore uses about 50 bytes of memory for each order, and reports its progress to the log and to [Hooks].
func (s *Seckiller) Restore(ctx context.Context, sale Sale, saved iter.Seq2[Order, error]) (RestoreReport, error) {
	return s.mergeInto(ctx, "Restore", sale, saved, recovery.Job.Restore)
}

// Import takes over a sale that other code has been selling. It creates the sale if need be, and leaves it paused.
//
// Each order needs a UserID, a Quantity, the State Pending or Confirmed, and your own ID of it as its IdempotencyKey. It keeps its
// times, metadata, quotas and PaymentID, gets an ID, and reaches the sink marked Imported. A zero CreatedAt is now, and a Pending
// order with a zero ExpiresAt has the sale's PayWithin from its CreatedAt. An order that is not valid is [ErrInvalid], and the
// message names it.
//
// Import may be cut short and run again. It adds only the orders that are new, and moves a known one on to any later state.
// An unknown one in a state that holds no units is passed over. The past is not refused: a user over the limit is let in, and a
// surplus is reported as Oversold. Its memory does not grow with the number of orders.
func (s *Seckiller) Import(ctx context.Context, sale Sale, orders iter.Seq2[Order, error]) (RestoreReport, error) {
	return s.mergeInto(ctx, "Import", sale, orders, recovery.Job.Import)
}

func (s *Seckiller) mergeInto(ctx context.Context, op string, sale Sale, orders iter.Seq2[Order, error],
	merge func(recovery.Job, context.Context, model.Settings) (recovery.Restored, error),
) (RestoreReport, error) {
	event := Event{Op: op, SaleID: sale.ID}
	return call(ctx, s, run.Operations, &event, func() (RestoreReport, error) {
		settings, err := sale.settings()
		if err != nil {
			return RestoreReport{}, err
		}
		restored, err := merge(s.newJob(ctx, event, orders), ctx, settings)
		return RestoreReport(restored), err
	})
}

// newJob prepares the work that the event names.
func (s *Seckiller) newJob(ctx context.Context, event Event, orders iter.Seq2[Order, error]) recovery.Job {
	return recovery.Job{
		Store: s.partitionFor(event.SaleID).store, SaleID: event.SaleID, Orders: internalOrders(orders),
		Guard: s.guard("the source of saved orders"), Create: s.recovery.CreateSale, Progress: s.progress(ctx, event),
	}
}
