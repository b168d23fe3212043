package seckill

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// ExpireDue expires every Pending order that is overdue now, and returns how many this call expired.
// Every instance does so by itself about once a second, so this is mainly for tests.
func (s *Seckiller) ExpireDue(ctx context.Context) (int, error) {
	return call(ctx, s, run.Operations, &Event{Op: "ExpireDue"}, func() (int, error) {
		defer s.refusals.Forget("") // the instance's own sweep may have come first, and not yet have its reply
		var total atomic.Int64
		err := s.eachPartition(func(p *partition) error {
			swept, err := p.store.Sweep(ctx, func() bool { return true })
			total.Add(int64(swept.Expired))
			return err
		})
		return int(total.Load()), err
	})
}

// doWhatIsDue expires a partition's overdue holds, serves its lines, and finishes deletions that were cut short. It
// never waits for the sink. Close waits for the first share of each, and ends the rest.
func (s *Seckiller) doWhatIsDue(p store.Partition) {
	ctx, isOpen := s.scope.Alive, func() bool { return s.scope.Open.Err() == nil }
	swept, err := p.Sweep(ctx, isOpen)
	if err == nil && swept.Expired > 0 {
		swept, err = p.Sweep(ctx, isOpen) // for the lines that those units have made due
	}
	// The lines take turns, so that a long one does not hold up the others.
	for lines, isFirst := swept.Lines, true; len(lines) > 0 && (isFirst || isOpen()); isFirst = false {
		lines = slices.DeleteFunc(lines, func(saleID string) bool {
			_, more, failure := p.Serve(ctx, saleID)
			// A sale that is gone has no line, and one that is stopped is served afterwards.
			if !errors.Is(failure, ErrSaleNotFound) && !errors.Is(failure, ErrSaleBusy) {
				err = cmp.Or(err, failure)
			}
			return !more
		})
	}
	for _, saleID := range swept.Deletions {
		err = cmp.Or(err, p.Purge(s.scope.Open, saleID))
	}
	if err != nil && isOpen() {
		s.log.Warn("seckill: cannot expire orders or serve lines", err)
	}
}
