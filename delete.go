package seckill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seckill/seckill/internal/model"
	"github.com/seckill/seckill/internal/run"
	"github.com/seckill/seckill/internal/store"
)

// DeleteSale removes a sale, its orders and its line from Redis for good, a page at a time, even if it is still
// selling. It returns [ErrSaleBusy] while any of the orders is pending, queued or parked. The ID stays
// taken, so that start-up code cannot open the sale again. If a call is cut short, any instance finishes its work.
func (s *Seckiller) DeleteSale(ctx context.Context, saleID string) error {
	return s.do(ctx, &Event{Op: "DeleteSale", SaleID: saleID}, func() error {
		if err := model.CheckSaleID(saleID); err != nil {
			return err
		}
		return s.deleteSale(ctx, saleID, func(store.Sale) error { return nil })
	})
}

// deleteSale deletes a sale unless check, which is given the sale as it then stands, returns an error.
func (s *Seckiller) deleteSale(ctx context.Context, saleID string, check func(store.Sale) error) error {
	p := s.partitionFor(saleID).store
	errUnfinished := errors.New("an earlier deletion was cut short")
	_, err := p.EditSale(ctx, saleID, func(sale store.Sale) (store.Edit, error) {
		if sale.Deleted && sale.NewestBlock != "" {
			return store.Edit{}, errUnfinished
		}
		return store.Edit{Settings: sale.Tombstone()}, cmp.Or(sale.Code.Err(), check(sale))
	})
	if err != nil && !errors.Is(err, errUnfinished) {
		return err
	}
	// The host may remove the sale's rows next, and a later save must not bring one back.
	if err := s.recovery.SaveSettings(ctx, p.Index()); err != nil {
		s.log.Warn("seckill: cannot save the sales' settings", err)
	}
	if err := p.Purge(ctx, saleID); err != nil {
		return model.Unknown(fmt.Errorf("the sale is deleted, but its memory is not yet free: %w", err))
	}
	return nil
}

// DeleteEnded deletes each sale whose EndsAt was at least endedFor ago, and returns how many it deleted. It goes on past
// those that [Seckiller.DeleteSale] refuses, and then returns their errors, each with its sale's ID.
func (s *Seckiller) DeleteEnded(ctx context.Context, endedFor time.Duration) (deleted int, err error) {
	return call(ctx, s, run.Operations, &Event{Op: "DeleteEnded"}, func() (int, error) {
		if endedFor < 0 {
			return 0, model.Invalidf("endedFor is %v, and must not be negative", endedFor)
		}
		errNotOver := errors.New("the sale has not been over for long enough")
		check := func(sale store.Sale) error {
			if !sale.EndedBy(sale.Now.Add(-endedFor)) {
				return errNotOver
			}
			return nil
		}
		var refusals []error
		err := s.eachSale(ctx, func(sale store.Sale) error {
			err := check(sale)
			if err == nil {
				err = s.deleteSale(ctx, sale.ID, check) // its window may have been moved since
			}
			switch {
			case err == nil:
				deleted++
			case errors.Is(err, ErrSaleBusy) || errors.Is(err, ErrSaleDamaged):
				refusals = append(refusals, fmt.Errorf("sale %q: %w", sale.ID, err))
			case !errors.Is(err, errNotOver) && !errors.Is(err, ErrSaleNotFound):
				return err
			}
			return nil
		})
		return deleted, errors.Join(append(refusals, err)...)
	})
}
