package seckill

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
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
	isOpen := func() bool { return s.scope.Open.Err() == nil }
	for more := true; more; more = more && isOpen() {
		var err error
		if more, err = s.doShareOfWhatIsDue(p, isOpen); err != nil && isOpen() {
			s.log.Warn("seckill: cannot expire orders or serve lines", err)
		}
	}
}

// doShareOfWhatIsDue reports whether it has got on, and has left something to do.
func (s *Seckiller) doShareOfWhatIsDue(p store.Partition, isOpen func() bool) (more bool, err error) {
	swept, err := p.Sweep(s.scope.Alive, isOpen)
	if err == nil && swept.Expired > 0 {
		swept, err = p.Sweep(s.scope.Alive, isOpen) // for the lines that those units have made due
	}
	// Each line gets one turn, so that a long one does not hold up the others.
	lines, othersAreDue := randomShare(swept.Lines)
	for _, saleID := range lines {
		_, isUnfinished, failure := p.Serve(s.scope.Alive, saleID)
		// A sale that is gone has no line, and one that is stopped is served afterwards.
		if errors.Is(failure, ErrSaleNotFound) || errors.Is(failure, ErrSaleBusy) {
			failure = nil
		}
		more, err = more || isUnfinished || (othersAreDue && failure == nil), cmp.Or(err, failure)
	}
	if more {
		return true, err
	}
	deletions, othersAreDue := randomShare(swept.Deletions)
	for _, saleID := range deletions {
		failure := p.Purge(s.scope.Open, saleID)
		more, err = more || (othersAreDue && failure == nil), cmp.Or(err, failure)
	}
	return more, err
}

// randomShare picks the sales to work on before looking again. Every instance finds the same ones due, and would
// otherwise do them all. The share grows with the list, so that looking again stays a small part of the work.
func randomShare(saleIDs []string) (share []string, isPart bool) {
	const fewest, shares = 32, 16
	size := max(fewest, len(saleIDs)/shares)
	if len(saleIDs) <= size {
		return saleIDs, false
	}
	rand.Shuffle(len(saleIDs), func(i, j int) { saleIDs[i], saleIDs[j] = saleIDs[j], saleIDs[i] })
	return saleIDs[:size], true
}
